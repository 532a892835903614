//! The editor of a whole document. It splices the document's own text, so what is not typed over stays byte for byte.

use crossterm::event::{KeyCode, KeyEvent};
use nixie_document::{Document, Format};

use crate::widgets::input::{Input, Splice};
use ratatui::layout::{Margin, Rect};

use super::prompt::{Prompt, Purpose};
use crate::app::keys::{Command, Motion};
use crate::app::{Shared, Step, Tone};
use crate::widgets::canvas::{Canvas, padded, row, scrolled, split_bottom};
use crate::widgets::document::scrollbar;
use crate::widgets::pager::{cell_width, find_all};
use crate::widgets::text::{head, span};
use crate::widgets::theme;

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

    pub fn run(&mut self, command: Command, page: usize, shared: &mut Shared) {
        match command {
            Command::Move(motion) => self.go(motion, page),
            Command::Undo => self.undo(),
            Command::Find => shared.open(Prompt::new(Purpose::FindInEditor, Input::selected(&self.sought))),
            Command::Back | Command::EditOutside => {
                shared.step(Step::Close);
                shared.step(Step::Edited { text: self.input.text().into(), is_from_outside: false });
                if command == Command::EditOutside {
                    shared.step(Step::EditOutside);
                }
            }
            _ => {}
        }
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
    pub fn find(&mut self, sought: &str, shared: &mut Shared) {
        self.sought = sought.into();
        let found = find_all(self.input.text(), sought);
        let next = found.iter().find(|found| found.start > self.input.cursor()).or(found.first());
        match next {
            Some(next) => self.input.go_to(next.start),
            None => shared.notify(Tone::Advice, format!("\"{sought}\" is not in the document.")),
        }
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

pub fn draw(canvas: &mut Canvas, body: Rect, editor: &mut Editor) {
    let inside = canvas.frame(body, "Edit the whole document", true);
    let (area, verdict) = split_bottom(inside, 1);
    if let Some(problem) = &editor.problem {
        canvas.line(padded(verdict), span(head(&format!("! {problem}"), padded(verdict).width.into()), theme::CAUTION));
    }
    // One column is kept for the cursor at the end of a full row.
    editor.fit(usize::from(area.width).saturating_sub(3));
    let (height, cursor_row) = (usize::from(area.height), editor.cursor_row());
    editor.top = scrolled(editor.top, cursor_row, editor.row_count(), height);
    canvas.viewport.page = height;
    for at in (editor.top..editor.row_count()).take(height) {
        let (start, text) = editor.row(at);
        let spans = if at == cursor_row {
            let (before, rest) = text.split_at((editor.input.cursor() - start).min(text.len()));
            let (under, after) = rest.split_at(rest.ceil_char_boundary(1));
            let under = if under.is_empty() { " " } else { under };
            vec![span(before, theme::PLAIN), span(under, theme::CURSOR), span(after, theme::PLAIN)]
        } else {
            vec![span(text, theme::PLAIN)]
        };
        canvas.list_row(row(area.inner(Margin::new(1, 0)), at - editor.top), spans, at, false);
    }
    scrollbar(canvas, area, editor.top, editor.row_count());
}
