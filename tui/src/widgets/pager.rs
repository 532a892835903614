//! A document or a reply, laid out for open: wrapped rows, folds, a search and a cursor.

use std::collections::BTreeSet;
use std::ops::Range;

use nixie_core::text::is_unprintable;
use nixie_document::layout::Layout;
use unicode_width::UnicodeWidthChar;

const INDENT: usize = 2;
const HANGING_INDENT: usize = 4;

/// The columns that a character takes once it has been made printable.
pub fn cell_width(c: char) -> usize {
    if c.is_ascii() || is_unprintable(c) { 1 } else { c.width().unwrap_or(1) }
}

/// Ignores the case of ASCII letters.
pub fn find_all(text: &str, sought: &str) -> Vec<Range<usize>> {
    if sought.is_empty() {
        return Vec::new();
    }
    let (text, sought) = (text.to_ascii_lowercase(), sought.to_ascii_lowercase());
    memchr::memmem::find_iter(text.as_bytes(), &sought).map(|at| at..at + sought.len()).collect()
}

/// One row on the screen: all or part of a line of the layout.
pub struct Row {
    pub line: usize,
    pub indent: usize,
    pub span: Range<usize>,
}

pub struct Pager {
    pub text: String,
    pub layout: Layout,
    /// Where the editable fields are written, in order, and their labels.
    pub fields: Vec<(Range<usize>, String)>,
    /// What the service complained of.
    pub located: Option<Range<usize>>,
    pub is_searched: bool,
    pub matches: Vec<Range<usize>>,
    pub current_match: usize,
    folded: BTreeSet<usize>,
    rows: Vec<Row>,
    width: usize,
    pub cursor: usize,
    /// `None` until it is drawn after a jump, when the cursor is put in the middle.
    pub top: Option<usize>,
    /// The byte to put the cursor on once the width is known.
    aim: Option<usize>,
}

impl Pager {
    pub fn new(text: String, fields: Vec<(Range<usize>, String)>, aim: usize) -> Pager {
        Pager {
            layout: Layout::of(&text),
            text,
            fields,
            located: None,
            is_searched: false,
            matches: Vec::new(),
            current_match: 0,
            folded: BTreeSet::new(),
            rows: Vec::new(),
            width: 0,
            cursor: 0,
            top: None,
            aim: Some(aim),
        }
    }

    pub fn pointing_at(self, located: Option<Range<usize>>) -> Pager {
        Pager { located, ..self }
    }

    /// The first byte of the cursor's line.
    pub fn line_start(&self) -> usize {
        self.layout.tokens(self.layout.line_at(self.offset())).first().map_or(0, |token| token.span().start)
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    pub fn is_folded(&self, line: usize) -> bool {
        self.folded.contains(&line)
    }

    fn offset(&self) -> usize {
        self.aim.or(self.rows.get(self.cursor).map(|row| row.span.start)).unwrap_or(0)
    }

    pub fn fit(&mut self, width: usize) {
        if std::mem::replace(&mut self.width, width.max(1)) != self.width {
            self.wrap(self.offset());
            self.aim = None;
        }
    }

    /// Leaves the cursor on the row that shows `offset`.
    fn wrap(&mut self, offset: usize) {
        let mut rows = Vec::new();
        let mut line = 0;
        while let Some(laid_out) = self.layout.lines().get(line) {
            self.wrap_line(line, (usize::from(laid_out.depth) * INDENT).min(self.width / 3), &mut rows);
            line = laid_out.fold_end().filter(|_| self.is_folded(line)).unwrap_or(line) + 1;
        }
        self.rows = rows;
        self.put_cursor(offset);
    }

    fn put_cursor(&mut self, offset: usize) {
        self.cursor = self.rows.partition_point(|row| row.span.start <= offset).saturating_sub(1);
    }

    /// Breaks between attributes where it can, and between the words of a long value.
    fn wrap_line(&self, line: usize, first_indent: usize, rows: &mut Vec<Row>) {
        let tokens = self.layout.tokens(line);
        let blank = rows.last().map_or(0, |row| row.span.end);
        let mut start = tokens.first().map_or(blank, |token| token.span().start);
        let (mut indent, mut column, mut gap) = (first_indent, first_indent, None);
        for token in tokens {
            let span = token.span();
            if token.space_before {
                column += 1;
                gap = Some((span.start, column));
            }
            for (at, c) in self.text[span.clone()].char_indices().map(|(at, c)| (span.start + at, c)) {
                while column + cell_width(c) > self.width && at > start {
                    let (end, used) = gap.take().filter(|(end, _)| *end > start).unwrap_or((at, column));
                    rows.push(Row { line, indent, span: start..end });
                    indent = (first_indent + HANGING_INDENT).min(self.width / 2);
                    (start, column) = (end, indent + column - used);
                }
                column += cell_width(c);
                if c == ' ' && span.len() > self.width / 2 {
                    gap = Some((at + 1, column));
                }
            }
        }
        rows.push(Row { line, indent, span: start..tokens.last().map_or(blank, |token| token.span().end) });
    }

    /// The folds that would hide a line, innermost first.
    fn enclosing(&self, line: usize) -> impl Iterator<Item = usize> {
        let lines = self.layout.lines();
        (0..line).rev().filter(move |&start| lines[start].fold_end().is_some_and(|end| end >= line))
    }

    /// Folds what the cursor's line opens, or else what holds it.
    pub fn toggle_fold(&mut self) {
        let Some(&Row { line, .. }) = self.rows.get(self.cursor) else { return };
        let own = self.layout.lines()[line].fold_end().map(|_| line);
        let Some(line) = own.or_else(|| self.enclosing(line).next()) else { return };
        if !self.folded.remove(&line) {
            self.folded.insert(line);
        }
        self.wrap(self.layout.tokens(line).first().map_or(0, |token| token.span().start));
    }

    pub fn toggle_all_folds(&mut self) {
        let foldable = self.layout.lines().iter().enumerate().filter(|(_, it)| it.depth > 0 && it.fold_end().is_some());
        self.folded = if self.folded.is_empty() { foldable.map(|(line, _)| line).collect() } else { BTreeSet::new() };
        self.wrap(self.offset());
    }

    fn reveal(&mut self, offset: usize) {
        self.top = None;
        if self.aim.is_some() {
            self.aim = Some(offset);
        } else if self.folded.is_empty() {
            self.put_cursor(offset);
        } else {
            for fold in self.enclosing(self.layout.line_at(offset)).collect::<Vec<_>>() {
                self.folded.remove(&fold);
            }
            self.wrap(offset);
        }
    }

    pub fn find(&mut self, sought: &str) {
        (self.is_searched, self.matches) = (!sought.is_empty(), find_all(&self.text, sought));
        self.current_match = self.matches.partition_point(|found| found.start < self.offset());
        self.next_match(0);
    }

    pub fn next_match(&mut self, step: isize) {
        if !self.matches.is_empty() {
            self.current_match = super::cycled(self.current_match, step, self.matches.len());
            self.reveal(self.matches[self.current_match].start);
        }
    }

    pub fn next_field(&mut self) {
        let after = self.rows.get(self.cursor).map_or(0, |row| row.span.end);
        if let Some((span, _)) = self.fields.iter().find(|(span, _)| span.start >= after).or(self.fields.first()) {
            self.reveal(span.start);
        }
    }
}
