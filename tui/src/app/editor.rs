//! The editor of a whole document. It splices the document's own text, so what is not typed over stays byte for byte.

use crossterm::event::{KeyCode, KeyEvent};
use nixie_core::document::{Document, Format};

use super::input::{Input, Splice};
use super::keys::Motion;
use super::pager::{cell_width, find_all};

/// Parsing more than this at every key would slow the typing. The form checks the result in any case.
const CHECKED_BYTES: usize = 128 * 1024;

pub struct Editor {
    pub input: Input,
    /// The document's own, for the lines that are added.
    line_end: &'static str,
    undo: Vec<Splice>,
    /// Where each row on the screen starts.
    rows: Vec<usize>,
    width: usize,
    pub top: usize,
    pub problem: Option<String>,
    pub sought: String,
}

impl Editor {
    pub fn new(text: String, cursor: usize) -> Editor {
        let line_end = match text.find(['\r', '\n']).map(|at| &text.as_bytes()[at..]) {
            Some([b'\r', b'\n', ..]) => "\r\n",
            Some([b'\r', ..]) => "\r",
            _ => "\n",
        };
        let (input, undo, rows, sought) = (Input::new(text), Vec::new(), Vec::new(), String::new());
        let mut editor = Editor { input, line_end, undo, rows, width: 80, top: 0, problem: None, sought };
        editor.input.go_to(cursor);
        editor.changed();
        editor
    }

    pub fn press(&mut self, key: KeyEvent) {
        let edit = match key.code {
            KeyCode::Enter => Some(self.input.insert(self.line_end)),
            KeyCode::Tab => Some(self.input.insert("\t")),
            _ => self.input.press(key),
        };
        if let Some(edit) = edit {
            self.undo.push(edit);
            self.changed();
        }
    }

    /// Terminals paste every line end as CR.
    pub fn paste(&mut self, text: &str) {
        let text = text.replace("\r\n", "\n").replace('\r', "\n").replace('\n', self.line_end);
        self.undo.push(self.input.insert(&text));
        self.changed();
    }

    pub fn undo(&mut self) {
        if let Some(Splice { inserted, removed }) = self.undo.pop() {
            self.input.replace(inserted, &removed);
            self.changed();
        }
    }

    /// Goes to the next place that has the text, if any has.
    pub fn find(&mut self, sought: &str) -> bool {
        self.sought = sought.into();
        let found = find_all(self.input.text(), sought);
        let next = found.iter().find(|found| found.start > self.input.cursor()).or(found.first());
        next.inspect(|next| self.input.go_to(next.start)).is_some()
    }

    fn changed(&mut self) {
        let text = self.input.text();
        let is_checked = text.len() <= CHECKED_BYTES && Format::of(text) != Format::Text;
        self.problem = is_checked.then(|| Document::parse(text).err()).flatten().map(|problem| problem.to_string());
        self.wrap();
    }

    pub fn fit(&mut self, width: usize) {
        if std::mem::replace(&mut self.width, width) != width {
            self.wrap();
        }
    }

    fn wrap(&mut self) {
        let text = self.input.text();
        self.rows = vec![0];
        let mut column = 0;
        for (at, c) in text.char_indices() {
            if c == '\n' || (c == '\r' && !text[at..].starts_with("\r\n")) {
                self.rows.push(at + 1);
                column = 0;
            } else if c != '\r' {
                if column > 0 && column + cell_width(c) > self.width {
                    self.rows.push(at);
                    column = 0;
                }
                column += cell_width(c);
            }
        }
    }

    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    /// Where the row starts, and its text without a line end.
    pub fn row(&self, row: usize) -> (usize, &str) {
        let text = self.input.text();
        let end = self.rows.get(row + 1).copied().unwrap_or(text.len());
        (self.rows[row], text[self.rows[row]..end].trim_end_matches(['\r', '\n']))
    }

    pub fn cursor_row(&self) -> usize {
        self.rows.partition_point(|&start| start <= self.input.cursor()) - 1
    }

    pub fn go(&mut self, motion: Motion, page: usize) {
        let (start, _) = self.row(self.cursor_row());
        let column = self.input.text()[start..self.input.cursor()].chars().map(cell_width).sum();
        self.go_to(motion.apply(self.cursor_row(), self.rows.len(), page), column);
    }

    pub fn go_to(&mut self, row: usize, column: usize) {
        let row = row.min(self.rows.len() - 1);
        let (start, text) = self.row(row);
        let mut reached = 0;
        let within = text.char_indices().find(|&(_, c)| {
            reached += cell_width(c);
            reached > column
        });
        let offset = start + within.map_or(text.len(), |(at, _)| at);
        // The end of a wrapped row is the start of the next.
        self.input.go_to(if self.rows.get(row + 1) == Some(&offset) { offset - 1 } else { offset });
    }
}
