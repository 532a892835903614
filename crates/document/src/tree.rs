//! One flat tree for both formats. Nodes are in document order, so a subtree is a range of ids and no walk recurses.

use std::{borrow::Cow, iter, ops::Range, sync::OnceLock};

use super::{
    Format, Malformed,
    decode::{Decoded, Entities, Place},
    json, limits, xml,
};

pub(crate) type NodeId = usize;
pub(crate) const ROOT: NodeId = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Kind {
    /// The parent of XML's root element.
    Document,
    Element,
    Attribute,
    /// A run of text and CDATA sections that touch.
    Text,
    Object,
    Array,
    String,
    Number,
    Boolean,
    Null,
}

#[derive(Debug)]
pub(crate) struct Node<'a> {
    pub kind: Kind,
    /// An XML name with its prefix, or a decoded JSON member name.
    pub name: Cow<'a, str>,
    pub parent: NodeId,
    /// The first id after this node's descendants.
    pub end: NodeId,
    /// The value, without quotes or tags. For `<a/>` it is the empty range before `/>`.
    pub span: Range<usize>,
}

impl Node<'_> {
    pub fn declares_namespace(&self) -> bool {
        self.kind == Kind::Attribute && (self.name == "xmlns" || self.name.starts_with("xmlns:"))
    }

    /// The name that an unprefixed step of a path matches.
    pub fn local_name(&self) -> &str {
        match self.kind {
            Kind::Element | Kind::Attribute if !self.declares_namespace() => {
                self.name.bytes().position(|byte| byte == b':').map_or(&self.name, |colon| &self.name[colon + 1..])
            }
            _ => &self.name,
        }
    }
}

/// A node's place among the siblings that the same step of a path would select.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Rank {
    pub index: u32,
    pub has_namesakes: bool,
}

#[derive(Debug)]
pub(crate) struct Tree<'a> {
    pub text: &'a str,
    pub format: Format,
    pub nodes: Vec<Node<'a>>,
    pub(super) entities: Entities<'a>,
    /// The XML declaration names an encoding other than UTF-8, so only ASCII is sure to arrive as written.
    pub(super) ascii_only: bool,
    pub(super) json_view: OnceLock<json::View>,
    ranks: OnceLock<Vec<Rank>>,
}

impl<'a> Tree<'a> {
    pub fn parse(text: &'a str, format: Format) -> Result<Self, Malformed> {
        if text.len() > limits::DOCUMENT_BYTES {
            let cause = format!("the document is over the limit of {} MiB", limits::DOCUMENT_BYTES >> 20);
            return Err(Malformed::new(format, text, limits::DOCUMENT_BYTES, cause));
        }
        let mut tree = Self {
            text,
            format,
            nodes: Vec::new(),
            entities: Entities::default(),
            ascii_only: false,
            json_view: OnceLock::new(),
            ranks: OnceLock::new(),
        };
        match format {
            Format::Xml => xml::read(&mut tree),
            Format::Json => json::read(&mut tree),
            Format::Text => Err(Fault::new(0, "the text is neither XML nor JSON")),
        }
        .map_err(|fault| Malformed::new(format, text, fault.offset, fault.cause))?;
        Ok(tree)
    }

    pub(super) fn push(&mut self, kind: Kind, name: Cow<'a, str>, parent: NodeId, span: Range<usize>) -> NodeId {
        let id = self.nodes.len();
        self.nodes.push(Node { kind, name, parent, end: id + 1, span });
        id
    }

    /// Attributes come first, then content.
    pub fn children(&self, id: NodeId) -> impl Iterator<Item = NodeId> + Clone {
        let end = self.nodes[id].end;
        let within = move |child: NodeId| (child < end).then_some(child);
        iter::successors(within(id + 1), move |&child| within(self.nodes[child].end))
    }

    pub(super) fn attributes(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        self.children(id).take_while(|&child| self.nodes[child].kind == Kind::Attribute)
    }

    /// The node itself, then its ancestors up to the root.
    pub(super) fn lineage(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        iter::successors(Some(id), |&id| (id != ROOT).then(|| self.nodes[id].parent))
    }

    pub(super) fn is_container(&self, id: NodeId) -> bool {
        match self.nodes[id].kind {
            Kind::Document | Kind::Object | Kind::Array => true,
            Kind::Element => self.children(id).any(|child| self.nodes[child].kind == Kind::Element),
            _ => false,
        }
    }

    /// Whether the value is text, which may have escapes in it.
    pub(super) fn is_text(&self, id: NodeId) -> bool {
        !matches!(self.nodes[id].kind, Kind::Number | Kind::Boolean | Kind::Null) && !self.is_container(id)
    }

    pub fn raw(&self, id: NodeId) -> &'a str {
        &self.text[self.nodes[id].span.clone()]
    }

    /// A JSON value as it is written, quotes and all.
    pub(super) fn json(&self, id: NodeId) -> &'a str {
        let (span, quotes) = (&self.nodes[id].span, usize::from(self.nodes[id].kind == Kind::String));
        &self.text[span.start - quotes..span.end + quotes]
    }

    /// Each child with all its bytes: its tags, or its name and quotes.
    pub(super) fn outers(&self, parent: NodeId) -> impl Iterator<Item = (NodeId, Range<usize>)> {
        let mut after = self.nodes[parent].span.start + 1;
        self.children(parent).map(move |id| {
            let Node { kind, name, span, .. } = &self.nodes[id];
            let (before, rest) = (&self.text[..span.start], &self.text[span.end..]);
            let outer = match kind {
                Kind::Element => before.rfind('<').unwrap_or(0)..span.end + rest.find('>').map_or(0, |at| at + 1),
                Kind::Attribute => before.rfind(&**name).unwrap_or(0)..span.end + 1,
                Kind::Text => span.clone(),
                _ => {
                    let start =
                        self.text.len() - self.text[after..].trim_start_matches([' ', '\t', '\r', '\n', ',']).len();
                    start..span.end + usize::from(*kind == Kind::String)
                }
            };
            after = outer.end;
            (id, outer)
        })
    }

    pub(super) fn outer(&self, id: NodeId) -> Range<usize> {
        let own = self.outers(self.nodes[id].parent).find(|(child, _)| *child == id);
        own.map_or(self.nodes[id].span.clone(), |(_, outer)| outer)
    }

    pub fn value(&self, id: NodeId) -> Cow<'a, str> {
        let raw = self.raw(id);
        let needs_decoding = match self.nodes[id].kind {
            Kind::String => raw.contains('\\'),
            Kind::Attribute => raw.bytes().any(|byte| matches!(byte, b'&' | b'\t' | b'\r' | b'\n')),
            Kind::Element | Kind::Text => {
                self.is_text(id) && memchr::memchr3(b'&', b'<', b'\r', raw.as_bytes()).is_some()
            }
            _ => false,
        };
        if needs_decoding { self.decode(id, Decoded::default()).text.into() } else { raw.into() }
    }

    /// Appends a node's text. An element gives the text of all its descendants.
    pub(super) fn decode(&self, id: NodeId, mut into: Decoded) -> Decoded {
        let node = &self.nodes[id];
        match node.kind {
            Kind::String => into.push_json(self.raw(id), node.span.start),
            Kind::Attribute => into.push_xml(self.raw(id), node.span.start, Place::Attribute, &self.entities),
            _ => {
                for run in (id..node.end).filter(|&run| self.nodes[run].kind == Kind::Text) {
                    into.push_xml(self.raw(run), self.nodes[run].span.start, Place::Text, &self.entities);
                }
            }
        }
        into
    }

    pub(super) fn rank(&self, id: NodeId) -> Rank {
        self.ranks.get_or_init(|| self.rank_all())[id]
    }

    fn rank_all(&self) -> Vec<Rank> {
        let mut ranks = vec![Rank::default(); self.nodes.len()];
        let mut siblings = Vec::new();
        for parent in 0..self.nodes.len() {
            siblings.clear();
            siblings.extend(self.children(parent).map(|id| {
                let node = &self.nodes[id];
                (((self.format == Format::Xml).then_some(node.kind), node.local_name()), id)
            }));
            siblings.sort_unstable();
            for namesakes in siblings.chunk_by(|a, b| a.0 == b.0) {
                for (index, &(_, id)) in (0..).zip(namesakes) {
                    ranks[id] = Rank { index, has_namesakes: namesakes.len() > 1 };
                }
            }
        }
        ranks
    }
}

/// A `Malformed` before its line and column are worked out.
#[derive(Debug)]
pub(super) struct Fault {
    pub offset: usize,
    pub cause: String,
}

impl Fault {
    pub fn new(offset: usize, cause: impl Into<String>) -> Self {
        Self { offset, cause: cause.into() }
    }

    pub fn too_deep(offset: usize) -> Self {
        Self::new(offset, format!("nesting is deeper than the limit of {} levels", limits::NESTING))
    }
}
