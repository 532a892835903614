//! The editor of a whole document. It splices the document's own text, so what is not typed over stays byte for byte.

use crossterm::event::{KeyCode, KeyEvent};
use nixie_document::layout::Layout;
use nixie_document::{Document, Format};

use crate::widgets::input::{Input, Splice};
use ratatui::layout::{Margin, Rect};

use super::prompt::{Prompt, Purpose};
use crate::app::keys::{Command, Motion};
use crate::app::{Shared, Step, Tone};
use crate::widgets::canvas::{Canvas, padded, row, scrolled, split, split_bottom};
use crate::widgets::document::scrollbar;
use crate::widgets::pager::{cell_width, find_all};
use crate::widgets::text::{head, span};
use crate::widgets::theme;

/// Parsing more than this at every key would slow the typing. The form checks the result in any case.
const CHECKED_BYTES: usize = 128 * 1024;

/// For line numbers.
const GUTTER: usize = 5;

pub struct Editor {
    pub input: Input,
    /// The document's own, for the lines that are added.
    line_end: &'static str,
    undo: Vec<Splice>,
    /// Where each row on the screen starts.
    rows: Vec<usize>,
    /// For each: how far it is indented, and its line's number if it starts one.
    margins: Vec<(usize, Option<usize>)>,
    layout: Option<Layout>,
    complaint: String,
    width: usize,
    pub top: usize,
    pub problem: Option<String>,
    pub sought: String,
}

impl Editor {
    pub fn new(text: String, cursor: usize, complaint: String) -> Editor {
        let line_end = match text.find(['\r', '\n']).map(|at| &text.as_bytes()[at..]) {
            Some([b'\r', b'\n', ..]) => "\r\n",
            Some([b'\r', ..]) => "\r",
            _ => "\n",
        };
        let (input, undo, rows, sought) = (Input::new(text), Vec::new(), Vec::new(), String::new());
        let mut editor = Editor {
            input,
            line_end,
            undo,
            rows,
            margins: Vec::new(),
            layout: None,
            complaint,
            width: 80,
            top: 0,
            problem: None,
            sought,
        };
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
        self.layout = is_checked.then(|| Layout::of(text));
        self.wrap();
    }

    pub fn fit(&mut self, width: usize) {
        if std::mem::replace(&mut self.width, width) != width {
            self.wrap();
        }
    }

    fn wrap(&mut self) {
        let text = self.input.text();
        // A document on one line is broken and indented on the screen only.
        let layout = self.layout.as_ref().filter(|_| text.trim().lines().nth(2).is_none());
        let starts = |layout: &'_ Layout| -> Vec<_> {
            let lines = layout.lines().iter().enumerate();
            lines
                .filter_map(|(at, line)| {
                    Some((layout.tokens(at).first()?.span().start, (usize::from(line.depth) * 2).min(self.width / 3)))
                })
                .collect()
        };
        let mut breaks = layout.map(starts).unwrap_or_default().into_iter().peekable();
        (self.rows, self.margins) = (vec![0], vec![(0, Some(1))]);
        let (mut column, mut indent, mut line) = (0, 0, 1);
        for (at, c) in text.char_indices() {
            let laid_out = breaks.next_if(|(start, _)| *start <= at).filter(|_| column > 0);
            if c == '\n' || (c == '\r' && !text[at..].starts_with("\r\n")) {
                (column, indent, line) = (0, 0, line + 1);
                self.rows.push(at + 1);
                self.margins.push((0, Some(line)));
            } else if c != '\r' {
                if laid_out.is_some() || (column > 0 && indent + column + cell_width(c) > self.width) {
                    (column, indent) = (0, laid_out.map_or(indent, |(_, indent)| indent));
                    self.rows.push(at);
                    self.margins.push((indent, None));
                }
                column += cell_width(c);
            }
        }
    }

    fn coloured(&self, range: std::ops::Range<usize>) -> Vec<crate::widgets::text::Span> {
        let (text, mut at, mut spans) = (self.input.text(), range.start, Vec::new());
        let lines = |layout: &'_ Layout| layout.line_at(range.start)..=layout.line_at(range.end);
        for token in self.layout.iter().flat_map(|layout| lines(layout).flat_map(|line| layout.tokens(line))) {
            let (start, end) = (token.span().start.max(at), token.span().end.min(range.end));
            if start < end {
                spans.extend([span(&text[at..start], theme::PLAIN), span(&text[start..end], theme::token(token.kind))]);
                at = end;
            }
        }
        spans.push(span(&text[at..range.end], theme::PLAIN));
        spans
    }

    pub fn click(&mut self, row: usize, column: usize) {
        self.go_to(row, column.saturating_sub(GUTTER + self.margins.get(row).map_or(0, |(indent, _)| *indent)));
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
    let (complaint, inside) = split(inside, 1);
    canvas.line(padded(complaint), span(head(&editor.complaint, padded(complaint).width.into()), theme::STRONG));
    let (area, verdict) = split_bottom(inside, 1);
    if let Some(problem) = &editor.problem {
        canvas.line(padded(verdict), span(head(&format!("! {problem}"), padded(verdict).width.into()), theme::CAUTION));
    }
    // One column is kept for the cursor at the end of a full row.
    editor.fit(usize::from(area.width).saturating_sub(3 + GUTTER));
    let (height, cursor_row) = (usize::from(area.height), editor.cursor_row());
    editor.top = scrolled(editor.top, cursor_row, editor.row_count(), height);
    canvas.viewport.page = height;
    for at in (editor.top..editor.row_count()).take(height) {
        let (start, text) = editor.row(at);
        let ((indent, number), end) = (editor.margins[at], start + text.len());
        let number = number.map(|number| number.to_string()).unwrap_or_default();
        let mut spans = vec![span(format!("{number:>4} {:indent$}", ""), theme::FAINT)];
        let cursor = if at == cursor_row { editor.input.cursor().min(end) } else { end };
        spans.extend(editor.coloured(start..cursor));
        if at == cursor_row {
            let rest = &text[cursor - start..];
            let under = &rest[..rest.ceil_char_boundary(1)];
            spans.push(span(if under.is_empty() { " " } else { under }, theme::CURSOR));
            spans.extend(editor.coloured(cursor + under.len()..end));
        }
        canvas.list_row(row(area.inner(Margin::new(1, 0)), at - editor.top), spans, at, false);
    }
    scrollbar(canvas, area, editor.top, editor.row_count());
}
