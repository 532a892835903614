//! Text with a cursor. It holds exactly the bytes that it was given, line ends included.

use std::ops::Range;

use crossterm::event::KeyEvent;
use unicode_segmentation::GraphemeCursor;

use crate::app::keys;

#[derive(Clone, Default)]
pub struct Input {
    text: String,
    cursor: usize,
    /// The next thing typed replaces it all.
    pub selected: bool,
}

/// What an edit did, and so how to undo it.
#[derive(Clone)]
pub struct Splice {
    pub inserted: Range<usize>,
    pub removed: String,
}

impl Input {
    pub fn new(text: impl Into<String>) -> Input {
        let text = text.into();
        Input { cursor: text.len(), text, selected: false }
    }

    pub fn selected(text: impl Into<String>) -> Input {
        Input { selected: true, ..Input::new(text) }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn cursor(&self) -> usize {
        self.cursor
    }

    pub fn go_to(&mut self, offset: usize) {
        (self.cursor, self.selected) = (self.text.floor_char_boundary(offset), false);
    }

    pub fn replace(&mut self, range: Range<usize>, text: &str) -> Splice {
        let range = if std::mem::take(&mut self.selected) { 0..self.text.len() } else { range };
        let removed = self.text[range.clone()].to_owned();
        self.text.replace_range(range.clone(), text);
        self.cursor = range.start + text.len();
        Splice { inserted: range.start..self.cursor, removed }
    }

    pub fn insert(&mut self, text: &str) -> Splice {
        self.replace(self.cursor..self.cursor, text)
    }

    /// For a field of one line. A value copied from a spreadsheet comes with a line end.
    pub fn paste(&mut self, text: &str) {
        self.insert(&text.trim_matches(['\r', '\n']).replace("\r\n", " ").replace(char::is_control, " "));
    }

    /// Takes the text after this one in the list, or its first.
    pub fn take_next_of(&mut self, texts: &[String]) {
        let next = texts.iter().position(|text| *text == self.text).map_or(0, |at| (at + 1) % texts.len());
        *self = Input::selected(texts.get(next).cloned().unwrap_or_default());
    }

    pub fn line_start(&self) -> usize {
        memchr::memrchr2(b'\r', b'\n', &self.text.as_bytes()[..self.cursor]).map_or(0, |at| at + 1)
    }

    fn line_end(&self) -> usize {
        memchr::memchr2(b'\r', b'\n', &self.text.as_bytes()[self.cursor..])
            .map_or(self.text.len(), |at| self.cursor + at)
    }

    /// Gives the edit, if the key made one.
    pub fn press(&mut self, key: KeyEvent) -> Option<Splice> {
        if let Some(c) = keys::typed(key) {
            return Some(self.insert(c.encode_utf8(&mut [0; 4])));
        }
        let (text, cursor) = (&self.text, self.cursor);
        let graphemes = || GraphemeCursor::new(cursor, text.len(), true);
        let before = graphemes().prev_boundary(text, 0).ok().flatten().unwrap_or(0);
        let after = graphemes().next_boundary(text, 0).ok().flatten().unwrap_or(text.len());
        let word_start = || text[..cursor].trim_end().trim_end_matches(|c: char| !c.is_whitespace()).len();
        match &*keys::name(key) {
            "Backspace" | "Ctrl-H" => return Some(self.replace(before..cursor, "")),
            "Delete" => return Some(self.replace(cursor..after, "")),
            "Ctrl-W" => return Some(self.replace(word_start()..cursor, "")),
            "Ctrl-U" => return Some(self.replace(self.line_start()..cursor, "")),
            "Ctrl-K" => return Some(self.replace(cursor..self.line_end(), "")),
            "Left" => self.go_to(before),
            "Right" => self.go_to(after),
            "Home" | "Ctrl-A" => self.go_to(self.line_start()),
            "End" | "Ctrl-E" => self.go_to(self.line_end()),
            _ => {}
        }
        None
    }
}
