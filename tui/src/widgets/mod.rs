//! The parts that screens and dialogs are made of.

pub mod canvas;
pub mod document;
pub mod field;
pub mod input;
pub mod pager;
pub mod text;
pub mod theme;

/// A step forwards or back through `count` things, round the ends.
pub fn cycled(position: usize, step: isize, count: usize) -> usize {
    (position as isize + step).rem_euclid(count as isize) as usize
}
