//! The rows in which forms and confirmations ask for something.

use super::text::{Line, Span, cell, head, span};
use super::theme;

/// Plain "Reason" is the service's.
pub const REASON: &str = "Your reason";
pub const RETURN_TO: &str = "Return to";

/// A row of a form.
pub fn labelled(label: &str, indent: usize, is_focused: bool, value: Vec<Span>) -> Line {
    let (pointer, style) = if is_focused { ("▸", theme::KEY) } else { (" ", theme::PLAIN) };
    [vec![span(format!("{pointer} {}  ", cell(label, indent)), style)], value].concat().into()
}

pub fn reason_placeholder(is_required: bool) -> &'static str {
    if is_required { "required: why, for the record" } else { "optional: why, for the record" }
}

pub fn queue_placeholder(is_required: bool) -> &'static str {
    if is_required { "required: a queue's name or URL" } else { "optional: another queue's name or URL" }
}

pub fn recent(reasons: &[String], columns: usize) -> Option<Span> {
    (!reasons.is_empty()).then(|| span(head(&format!("↓ recent: {}", reasons.join(" · ")), columns), theme::FAINT))
}
