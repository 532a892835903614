//! The body that an edit makes.

use super::repair::{self, Repaired};
use crate::action::command::Resend;
use crate::config::Policy;
use crate::dead_letter::{self, Origin};
use crate::record::{Fields, Refusal};
use crate::wire::message::{Attributes, MAX_BYTES};

/// A record's texts. The last two are needed only for a dead letter.
#[derive(Clone, Copy, Debug)]
pub struct Texts<'a> {
    pub body: &'a str,
    /// The body before any person changed it.
    pub original: &'a str,
    /// The whole new body that came with the edit.
    pub given: Option<&'a str>,
    pub envelope: &'a str,
    pub attributes: &'a Attributes,
}

pub fn edit(edit: &Resend, texts: Texts, policy: Policy, origin: Option<&Origin>) -> Result<Repaired, Refusal> {
    let start = if edit.from_original { texts.original } else { texts.body };
    let mut repaired = match texts.given {
        Some(_) if !edit.set.is_empty() => Err("give either a whole body or values to set, not both".into()),
        Some(given) => repair::replace(start, given.into(), policy),
        // No policy forbids sending what the producer sent.
        None if edit.set.is_empty() => {
            Ok(Repaired { body: start.into(), changes: Vec::new(), fields: Fields::of(start, policy.fields) })
        }
        None => repair::set(start, &edit.set, edit.all_matches, policy),
    }
    .map_err(Refusal::of_edit)?;
    if edit.from_original && texts.body != texts.original {
        // The history tells each version from the one before it.
        repaired.changes = repair::field_changes(texts.body, &repaired.body, policy.fields);
    }
    if repaired.body == texts.body || repaired.body == texts.original {
        return Ok(repaired);
    }
    if let Some(origin) = origin {
        dead_letter::check_editable(&[texts.original, texts.envelope], texts.attributes).map_err(Refusal::Invalid)?;
        let message = origin.message(&repaired.body, texts.envelope, texts.attributes.clone());
        let sendable = message.and_then(|message| message.check(MAX_BYTES));
        sendable.map_err(|why| Refusal::of_edit(format!("the edited message cannot be sent: {why}")))?;
    }
    if !edit.break_signature && keeps_a_signature(texts.original, &repaired.body) {
        return Err(Refusal::Signed);
    }
    Ok(repaired)
}

/// Whether an XML signature of the original is still there, in whatever layer. A document that was signed again has none.
fn keeps_a_signature(original: &str, edited: &str) -> bool {
    let mut signatures = original.split("SignatureValue").skip(1).step_by(2);
    original.contains("xmldsig#") && signatures.any(|signature| edited.contains(signature))
}
