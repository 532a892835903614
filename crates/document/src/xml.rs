//! Builds the tree from XML tokens. Prefixes are kept as written and never resolved, so an undeclared one does no harm.

use xmlparser::{ElementEnd, EntityDefinition, StrSpan, Token, Tokenizer};

use super::{
    SPACE, bom_len,
    decode::Place,
    escape, limits,
    tree::{Fault, Kind, NodeId, ROOT, Tree},
};

pub(super) fn read(tree: &mut Tree<'_>) -> Result<(), Fault> {
    let text = tree.text;
    tree.push(Kind::Document, "".into(), ROOT, 0..text.len());
    let mut reader = Reader { tree, open: ROOT, depth: 0, entity_allowance: limits::ENTITY_BYTES };
    for token in Tokenizer::from(text) {
        reader.take(token.map_err(|error| explain(text, error))?)?;
    }
    if reader.open != ROOT {
        let name = &reader.tree.nodes[reader.open].name;
        return Err(Fault::new(text.len(), format!("the text ends before <{name}> is closed")));
    }
    if tree.nodes.len() == 1 {
        return Err(Fault::new(text.len(), "there is no root element"));
    }
    tree.nodes[ROOT].end = tree.nodes.len();
    Ok(())
}

struct Reader<'t, 'a> {
    tree: &'t mut Tree<'a>,
    open: NodeId,
    depth: usize,
    entity_allowance: usize,
}

impl<'a> Reader<'_, 'a> {
    fn take(&mut self, token: Token<'a>) -> Result<(), Fault> {
        match token {
            Token::Declaration { span, .. } => self.declaration(span)?,
            // The tokenizer takes a declaration for an instruction when a line break follows `<?xml`.
            Token::ProcessingInstruction { target, span, .. } if target.eq_ignore_ascii_case("xml") => {
                self.declaration(span)?;
            }
            Token::DtdStart { external_id, .. } | Token::EmptyDtd { external_id, .. } => {
                self.tree.entities.has_external_subset = external_id.is_some();
            }
            Token::EntityDeclaration { name, definition, span } => {
                let is_parameter = self.tree.text[span.start()..name.start()].contains('%');
                match definition {
                    _ if is_parameter => {}
                    EntityDefinition::EntityValue(value) => self.tree.entities.declare(name.as_str(), Some(&value)),
                    EntityDefinition::ExternalId(_) => self.tree.entities.declare(name.as_str(), None),
                }
            }
            Token::ElementStart { span, .. } => {
                self.depth += 1;
                if self.depth > limits::NESTING {
                    return Err(Fault::too_deep(span.start()));
                }
                self.open = self.tree.push(Kind::Element, span.as_str()[1..].into(), self.open, span.range());
            }
            Token::Attribute { local, value, span, .. } => self.attribute(span.start()..local.end(), value)?,
            Token::ElementEnd { end: ElementEnd::Open, span } => self.tree.nodes[self.open].span.start = span.end(),
            Token::ElementEnd { end: ElementEnd::Empty, span } => {
                self.tree.nodes[self.open].span.start = span.start();
                self.close(span.start());
            }
            Token::ElementEnd { end: ElementEnd::Close(_, local), span } => {
                let (found, expected) = (&self.tree.text[span.start() + 2..local.end()], &self.tree.nodes[self.open]);
                if found != expected.name {
                    return Err(Fault::new(span.start(), format!("expected </{}>, found </{found}>", expected.name)));
                }
                self.close(span.start());
            }
            Token::Text { text } => {
                self.check_references(text, Place::Text)?;
                self.text(text);
            }
            Token::Cdata { span, .. } => self.text(span),
            Token::ProcessingInstruction { .. } | Token::Comment { .. } | Token::DtdEnd { .. } => {}
        }
        Ok(())
    }

    fn declaration(&mut self, span: StrSpan<'_>) -> Result<(), Fault> {
        if span.start() != bom_len(self.tree.text) {
            return Err(Fault::new(span.start(), LATE_DECLARATION));
        }
        self.tree.ascii_only = escape::declares_other_encoding(&span);
        Ok(())
    }

    fn attribute(&mut self, name_span: std::ops::Range<usize>, value: StrSpan<'_>) -> Result<(), Fault> {
        let (at, name) = (name_span.start, &self.tree.text[name_span]);
        let earlier = &self.tree.nodes[self.open + 1..];
        if earlier.len() >= limits::ATTRIBUTES_PER_ELEMENT {
            let limit = limits::ATTRIBUTES_PER_ELEMENT;
            return Err(Fault::new(at, format!("an element has more than the limit of {limit} attributes")));
        }
        if earlier.iter().any(|attribute| attribute.name == name) {
            return Err(Fault::new(at, format!("the attribute {name} is given twice")));
        }
        self.check_references(value, Place::Attribute)?;
        self.tree.push(Kind::Attribute, name.into(), self.open, value.range());
        Ok(())
    }

    fn check_references(&mut self, raw: StrSpan<'_>, place: Place) -> Result<(), Fault> {
        let mut scratch = String::new();
        for at in memchr::memchr_iter(b'&', raw.as_bytes()) {
            scratch.clear();
            let expanded = self.tree.entities.expand(&raw[at..], place, &mut self.entity_allowance, &mut scratch);
            expanded.map_err(|cause| Fault::new(raw.start() + at, cause))?;
        }
        Ok(())
    }

    fn text(&mut self, piece: StrSpan<'_>) {
        match self.tree.nodes.last_mut() {
            Some(run) if run.kind == Kind::Text && run.span.end == piece.start() => run.span.end = piece.end(),
            _ => _ = self.tree.push(Kind::Text, "".into(), self.open, piece.range()),
        }
    }

    fn close(&mut self, content_end: usize) {
        let end = self.tree.nodes.len();
        let element = &mut self.tree.nodes[self.open];
        (element.span.end, element.end) = (content_end, end);
        self.open = element.parent;
        self.depth -= 1;
    }
}

const LATE_DECLARATION: &str = "nothing may come before the XML declaration, not even white space";

fn explain(text: &str, error: xmlparser::Error) -> Fault {
    use xmlparser::{Error::*, StreamError::*};
    let (part, cause) = match error {
        InvalidDeclaration(cause, _) => ("the XML declaration", cause),
        InvalidComment(cause, _) => ("a comment", cause),
        InvalidPI(cause, _) => ("a processing instruction", cause),
        InvalidDoctype(cause, _) | InvalidEntity(cause, _) => ("the DOCTYPE", cause),
        InvalidElement(cause, _) => ("a tag", cause),
        InvalidAttribute(cause, _) => ("an attribute", cause),
        InvalidCdata(cause, _) => ("a CDATA section", cause),
        InvalidCharData(cause, _) => ("text", cause),
        UnknownToken(position) => {
            let offset = offset_of(text, position);
            let is_declaration = text[offset..].trim_start_matches(SPACE).starts_with("<?xml");
            return Fault::new(
                offset,
                if is_declaration { LATE_DECLARATION } else { "this text does not belong here" },
            );
        }
    };
    let (position, cause) = match cause {
        NonXmlChar(found, at) => (at, format!("XML does not allow the character U+{:04X}", u32::from(found))),
        InvalidChar(found, wanted, at) => {
            (at, format!("expected '{}', found '{}'", wanted as char, found.escape_ascii()))
        }
        InvalidCharMultiple(found, _, at) => (at, format!("unexpected '{}'", found.escape_ascii())),
        InvalidQuote(_, at) => (at, "expected a quotation mark".to_owned()),
        InvalidSpace(_, at) => (at, "expected a space".to_owned()),
        InvalidString(wanted, at) => (at, format!("expected '{wanted}'")),
        other => (error.pos(), other.to_string()),
    };
    Fault::new(offset_of(text, position), format!("{cause} in {part}"))
}

fn offset_of(text: &str, position: xmlparser::TextPos) -> usize {
    let line_start: usize = text.split_inclusive('\n').take(position.row as usize - 1).map(str::len).sum();
    text[line_start..].char_indices().nth(position.col as usize - 1).map_or(text.len(), |(at, _)| line_start + at)
}
