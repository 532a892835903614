//! What is refused, so that no document or path can exhaust time, memory or the stack.

pub const DOCUMENT_BYTES: usize = 4 << 20;
/// Elements within elements, or JSON containers within containers.
pub const NESTING: usize = 128;
pub const ATTRIBUTES_PER_ELEMENT: usize = 256;
/// The text that a document's own entities expand to, in all.
pub const ENTITY_BYTES: usize = 1 << 20;
pub const ENTITY_NESTING: usize = 8;

pub const PATH_BYTES: usize = 4096;
/// Brackets within brackets. The JSONPath parser backtracks, so each level multiplies its time.
pub const PATH_NESTING: usize = 8;
/// Parts joined by `|>`.
pub const PATH_STAGES: usize = 4;

pub const MATCHES: usize = 100_000;
/// Nodes visited by one selection, or by one call of `apply`.
pub const WORK: usize = 20_000_000;
/// The values, exact paths and labels that one selection returns, or the text that one call of `apply` writes.
pub const RESULT_BYTES: usize = 32 << 20;
