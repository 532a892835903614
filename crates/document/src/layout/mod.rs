//! Indented lines of coloured tokens, for display only. Any text can be laid out, however malformed.
//!
//! Tokens are ranges of the original text, in order. What they leave out is the BOM and white space that the layout
//! replaces. A line can be as long as the document, and may hold control characters: wrapping and escaping are the
//! caller's.

mod json;
mod xml;

use std::ops::Range;

use super::{Format, SPACE, bom_len};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TokenKind {
    /// Brackets, commas, colons, equals signs and the marks around CDATA.
    Punctuation,
    /// The name of an element.
    Tag,
    /// The name of an attribute or a member.
    Key,
    /// A JSON string or an attribute's value, with its quotes.
    String,
    Number,
    /// `true`, `false` or `null`.
    Literal,
    /// The content of an element, or plain text.
    Text,
    Comment,
    /// The XML declaration, a DOCTYPE or a processing instruction.
    Declaration,
    /// Text that has no place in the format.
    Invalid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token {
    pub kind: TokenKind,
    /// Draw one space before it. Never set at the start of a line.
    pub space_before: bool,
    start: u32,
    end: u32,
}

impl Token {
    /// Never empty, and never holds a line end.
    pub fn span(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line {
    pub depth: u16,
    first_token: u32,
    fold_end: u32,
}

impl Line {
    /// The line that closes what this one opens. Folding hides the lines after this one, up to and including that.
    pub fn fold_end(&self) -> Option<usize> {
        (self.fold_end > 0).then_some(self.fold_end as usize)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    format: Format,
    lines: Vec<Line>,
    tokens: Vec<Token>,
}

impl Layout {
    pub fn of(text: &str) -> Self {
        Self::with_format(text, Format::of(text))
    }

    /// With `Format::Text`, gives the text's own lines.
    pub fn with_format(text: &str, format: Format) -> Self {
        let text = &text[..text.floor_char_boundary(u32::MAX as usize)];
        let layout = Self { format, lines: Vec::new(), tokens: Vec::new() };
        let mut builder = Builder { text, layout, open: Vec::new(), line_is_over: true, space_is_due: false };
        match format {
            Format::Xml => xml::lay_out(&mut builder, bom_len(text)),
            Format::Json => json::lay_out(&mut builder, bom_len(text)),
            Format::Text => builder.plain_lines(bom_len(text)),
        }
        while !builder.open.is_empty() {
            builder.fold_innermost();
        }
        builder.layout
    }

    pub fn format(&self) -> Format {
        self.format
    }

    pub fn lines(&self) -> &[Line] {
        &self.lines
    }

    /// Empty for a blank line, and past the last line.
    pub fn tokens(&self, line: usize) -> &[Token] {
        let first = |line| self.lines.get(line).map_or(self.tokens.len(), |line: &Line| line.first_token as usize);
        &self.tokens[first(line)..first(line.saturating_add(1))]
    }

    /// The line that shows a byte of the text or, if none does, the next one that is shown.
    pub fn line_at(&self, offset: usize) -> usize {
        let token = self.tokens.partition_point(|token| token.end as usize <= offset);
        self.lines.partition_point(|line| line.first_token as usize <= token).saturating_sub(1)
    }
}

struct Builder<'a> {
    text: &'a str,
    layout: Layout,
    /// For each container that is open, the line that opened it and its name.
    open: Vec<(usize, &'a str)>,
    line_is_over: bool,
    space_is_due: bool,
}

impl<'a> Builder<'a> {
    fn end_line(&mut self) {
        self.line_is_over = true;
    }

    fn start_line(&mut self) {
        let depth = self.open.len().try_into().unwrap_or(u16::MAX);
        self.layout.lines.push(Line { depth, first_token: self.layout.tokens.len() as u32, fold_end: 0 });
        (self.line_is_over, self.space_is_due) = (false, false);
    }

    /// Takes a span with no line end in it.
    fn push(&mut self, kind: TokenKind, span: Range<usize>) {
        if span.is_empty() {
            return;
        }
        if self.line_is_over {
            self.start_line();
        }
        let space_before = std::mem::take(&mut self.space_is_due);
        self.layout.tokens.push(Token { kind, space_before, start: span.start as u32, end: span.end as u32 });
    }

    /// Takes a span that may run over several lines, and replaces their indentation with ours.
    fn push_lines(&mut self, kind: TokenKind, span: Range<usize>) {
        let mut start = span.start;
        while let Some(len) = line_len(&self.text[start..span.end]) {
            self.push(kind, start..start + len);
            self.end_line();
            start = span.end - self.text[start + len..span.end].trim_start_matches(SPACE).len();
        }
        self.push(kind, start..span.end);
    }

    fn plain_lines(&mut self, mut start: usize) {
        while start < self.text.len() {
            let end = line_len(&self.text[start..]).map_or(self.text.len(), |len| start + len);
            self.start_line();
            self.push(TokenKind::Text, start..end);
            start = end + if self.text[end..].starts_with("\r\n") { 2 } else { 1 };
        }
    }

    fn last_line(&self) -> usize {
        self.layout.lines.len().saturating_sub(1)
    }

    fn open(&mut self, name: &'a str) {
        self.open.push((self.last_line(), name));
    }

    /// Closes the innermost container with the token at `span`: on the line that opened it, if nothing came between.
    fn close(&mut self, span: Range<usize>) {
        let innermost = self.open.pop();
        self.line_is_over = innermost.is_none_or(|(line, _)| line != self.last_line());
        self.push(TokenKind::Punctuation, span);
        self.open.extend(innermost);
        self.fold_innermost();
    }

    fn fold_innermost(&mut self) {
        let last = self.last_line();
        if let Some((line, _)) = self.open.pop().filter(|&(line, _)| line < last) {
            self.layout.lines[line].fold_end = last as u32;
        }
    }

    /// The offset of the first byte from `start` that `stops` accepts, or the end of the text.
    fn scan(&self, start: usize, stops: impl Fn(u8) -> bool) -> usize {
        self.text.as_bytes()[start..].iter().position(|&byte| stops(byte)).map_or(self.text.len(), |len| start + len)
    }
}

fn line_len(text: &str) -> Option<usize> {
    memchr::memchr2(b'\r', b'\n', text.as_bytes())
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}
