//! RFC 9535 queries. The library cannot be interrupted, so a query's cost is bounded from its text before it runs.

use serde_json_path::JsonPath;

use super::INTO;
use crate::{
    SPACE, SelectError,
    json::View,
    limits,
    select::Budget,
    tree::{Fault, Kind, NodeId, ROOT, Tree},
};

/// The library compiles a regular expression again for each value that it tests.
const REGEX_COST: usize = 200;
const LARGEST_EXACT_INTEGER: f64 = 9_007_199_254_740_991.0;

pub(crate) struct Query {
    whole: JsonPath,
    /// The usual query, a chain of names and indices, is followed in the tree, which spares building a `View`.
    chain: Option<Vec<Link>>,
    /// The query without its last segment, and the member that this segment names.
    addable: Option<(JsonPath, String)>,
    /// Has a wildcard, filter, slice, list or descendant segment.
    pub(super) searches: bool,
    /// RFC 9535 leaves the order of members open, and sorting by parent would not break the order that it does fix.
    may_sort: bool,
    shape: Shape,
}

enum Link {
    Name(String),
    /// From the end if negative.
    Index(isize),
}

/// The parts of a query that multiply its work.
struct Shape {
    /// The product of the lengths of its selector lists, and of the cost of regular expressions.
    factor: usize,
    descendant_segments: u32,
    /// Searches from the root within a filter, each of which runs again for every value tested.
    root_searches: u32,
    segment_starts: Vec<usize>,
}

/// Reads up to `|>` or the end, and returns how far that was.
pub(super) fn parse(text: &str) -> Result<(Query, usize), Fault> {
    let (masked, unclosed) = mask_strings(text);
    let len = masked.find(INTO).unwrap_or(text.len());
    // The library panics if the text ends in the middle of an escape.
    if let Some(at) = unclosed.filter(|at| *at < len) {
        return Err(Fault::new(at, "this quote is never closed; add the other one"));
    }
    let source = if len < text.len() { text[..len].trim_end_matches(SPACE) } else { text };
    let masked = &masked[..source.len()];
    let shape = Shape::of(masked)?;
    let whole = JsonPath::parse(source).map_err(|error| Fault::new(error.position(), explain(error.message())))?;
    refuse_inexact_integers(masked)?;
    let last_segment_start = shape.segment_starts.last().copied().unwrap_or(source.len());
    let (parent, last) = source.split_at(last_segment_start);
    let (masked_parent, masked_last) = masked.split_at(last_segment_start);
    let addable = member_name(last, masked_last)
        .and_then(|name| Some((JsonPath::parse(parent.trim_end_matches(SPACE)).ok()?, name)));
    let may_sort = !masked.contains([',', ':']) && !masked_parent.contains("..");
    let ends = shape.segment_starts.iter().copied().skip(1).chain([source.len()]);
    let chain = shape
        .segment_starts
        .iter()
        .zip(ends)
        .map(|(&start, end)| link(&source[start..end], &masked[start..end]))
        .collect();
    Ok((Query { whole, chain, addable, searches: searches(masked), may_sort, shape }, len))
}

fn explain(message: &str) -> String {
    match message {
        "parser error" => "this is not JSONPath; write $.name, $['odd name'], $.list[0] or $.list[?@.id=='7']".into(),
        _ => message.into(),
    }
}

/// Blanks the inside of every string, keeping offsets, so that punctuation in what is left is syntax. Also gives the
/// offset of a quote that is left open.
fn mask_strings(text: &str) -> (String, Option<usize>) {
    let (mut masked, mut quote, mut escaped, mut last_quote) = (String::new(), None, false, 0);
    for (at, character) in text.char_indices() {
        if quote.is_some() && (escaped || quote != Some(character)) {
            escaped = !escaped && character == '\\';
            masked.extend(std::iter::repeat_n('_', character.len_utf8()));
        } else {
            quote = Some(character).filter(|_| quote.is_none() && matches!(character, '\'' | '"'));
            masked.push(character);
            last_quote = at;
        }
    }
    (masked, quote.map(|_| last_quote))
}

fn searches(masked: &str) -> bool {
    masked.contains(['*', '?', ':', ',']) || masked.contains("..")
}

/// Filters compare numbers as doubles, so a longer id would match its neighbours too.
fn refuse_inexact_integers(masked: &str) -> Result<(), Fault> {
    let mut at = 0;
    for word in masked.split(|character: char| character.is_ascii() && "[]()=<>!&|?,:- \t\r\n".contains(character)) {
        if word.bytes().all(|byte| byte.is_ascii_digit()) && word.parse().is_ok_and(|n: f64| n > LARGEST_EXACT_INTEGER)
        {
            return Err(Fault::new(
                at,
                "this number is too large to compare exactly; select by position or by another member",
            ));
        }
        at += word.len() + 1;
    }
    Ok(())
}

fn link(segment: &str, masked: &str) -> Option<Link> {
    let index = || segment.strip_prefix('[')?.strip_suffix(']')?.parse().ok();
    member_name(segment, masked).map(Link::Name).or_else(|| index().map(Link::Index))
}

fn member_name(segment: &str, masked: &str) -> Option<String> {
    if searches(masked) {
        return None;
    }
    if let Some(name) = segment.strip_prefix('.') {
        return Some(name.trim_matches(SPACE).to_owned());
    }
    // With its default leniency, this parser reads strings in either kind of quotes.
    let literal = segment.strip_prefix('[')?.strip_suffix(']')?;
    match jsonc_parser::parse_to_ast(literal, &Default::default(), &Default::default()).ok()?.value? {
        jsonc_parser::ast::Value::StringLit(name) => Some(name.value.into_owned()),
        _ => None,
    }
}

impl Shape {
    fn of(masked: &str) -> Result<Self, Fault> {
        let mut shape = Self {
            factor: if masked.contains("match(") || masked.contains("search(") { REGEX_COST } else { 1 },
            descendant_segments: masked.matches("..").count() as u32,
            root_searches: 0,
            segment_starts: Vec::new(),
        };
        let mut list_lengths = Vec::new();
        for (at, byte) in masked.bytes().enumerate() {
            if list_lengths.is_empty() && matches!(byte, b'.' | b'[') && !masked[..at].ends_with('.') {
                shape.segment_starts.push(at);
            }
            match byte {
                b'[' | b'(' if list_lengths.len() == limits::PATH_NESTING => {
                    return Err(Fault::new(at, format!("brackets can nest at most {} deep", limits::PATH_NESTING)));
                }
                b'[' | b'(' => list_lengths.push(1),
                b',' => list_lengths.last_mut().into_iter().for_each(|length| *length += 1),
                b']' => shape.factor = shape.factor.saturating_mul(list_lengths.pop().unwrap_or(1)),
                b')' => _ = list_lengths.pop(),
                b'$' if at > 0 && searches(embedded_query(&masked[at..])) => shape.root_searches += 1,
                _ => {}
            }
        }
        Ok(shape)
    }

    fn cost(&self, nodes: usize, depth: usize) -> usize {
        let overlap = depth.saturating_pow(self.descendant_segments.saturating_sub(1));
        nodes.saturating_pow(1 + self.root_searches).saturating_mul(overlap).saturating_mul(self.factor)
    }
}

/// The query at the start of the rest of a filter.
fn embedded_query(masked: &str) -> &str {
    let mut depth = 0;
    let end = masked.bytes().position(|byte| {
        let ends = depth == 0 && b"=!<>&|),]".contains(&byte);
        depth += i32::from(byte == b'[') - i32::from(byte == b']');
        ends
    });
    &masked[..end.unwrap_or(masked.len())]
}

impl Query {
    pub(super) fn find(&self, tree: &Tree<'_>, budget: &mut Budget) -> Result<Vec<NodeId>, SelectError> {
        if let Some(chain) = &self.chain {
            return follow(chain, tree, budget);
        }
        let mut found = self.run(&self.whole, tree, budget)?;
        if self.may_sort {
            found.sort_unstable_by_key(|&id| (tree.nodes[id].parent, id));
        }
        Ok(found)
    }

    pub(super) fn addable_name(&self) -> Option<&str> {
        self.addable.as_ref().map(|(_, name)| name.as_str())
    }

    pub(super) fn find_parents(&self, tree: &Tree<'_>, budget: &mut Budget) -> Result<Vec<NodeId>, SelectError> {
        let Some((parent, _)) = &self.addable else { return Ok(Vec::new()) };
        let mut found = match &self.chain {
            Some(chain) => follow(&chain[..chain.len() - 1], tree, budget)?,
            None => self.run(parent, tree, budget)?,
        };
        found.retain(|&id| tree.nodes[id].kind == Kind::Object);
        Ok(found)
    }

    fn run(&self, path: &JsonPath, tree: &Tree<'_>, budget: &mut Budget) -> Result<Vec<NodeId>, SelectError> {
        let view = tree.json_view.get_or_init(|| View::of(tree));
        budget.visit(if self.searches { self.shape.cost(tree.nodes.len(), view.depth) } else { view.depth })?;
        let found = path.query(&view.value);
        if found.len() > tree.nodes.len().max(limits::MATCHES) {
            return Err(SelectError::TooManyMatches);
        }
        Ok(found.into_iter().filter_map(|value| view.id_of(value)).collect())
    }
}

fn follow(chain: &[Link], tree: &Tree<'_>, budget: &mut Budget) -> Result<Vec<NodeId>, SelectError> {
    let mut id = ROOT;
    for link in chain {
        let len = tree.children(id).count();
        budget.visit(len)?;
        let next = match (link, tree.nodes[id].kind) {
            // Of members that share a name, the last counts, as it does in a `View`.
            (Link::Name(name), Kind::Object) => tree.children(id).filter(|&id| tree.nodes[id].name == *name).last(),
            (&Link::Index(index), Kind::Array) => {
                let from_start = usize::try_from(index).ok().or_else(|| len.checked_add_signed(index));
                from_start.and_then(|index| tree.children(id).nth(index))
            }
            _ => None,
        };
        let Some(next) = next else { return Ok(Vec::new()) };
        id = next;
    }
    Ok(vec![id])
}
