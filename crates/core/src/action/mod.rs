//! What an operator's action does to a record. Clients show this as a preview, and the resend function writes it.
//!
//! [`admit`] comes first, and says which [`Facts`] are worth reading. [`decide`] then has the last word.

mod attributes;
pub mod carry;
pub mod command;
mod compute;
mod difference;
mod edit;
mod policy;
pub mod repair;
#[cfg(test)]
mod tests;

pub use self::attributes::attribute_changes;
pub use self::difference::Difference;
pub use self::edit::{Texts, edit};
pub use self::policy::{Arrived, policy, reread, with_source_named};
use crate::action::command::{Action, MAX_REASON_BYTES, Resend};
use crate::config::Config;
use crate::delivery::attempt::no_route;
use crate::delivery::ledger::Progress;
use crate::record::{Act, Editing, Event, HistoryEntry, Record, Refusal, Resending, Revision, State, transition};
use crate::time::Time;
use crate::wire::content::Stored;
use crate::wire::message::{Attributes, MAX_BYTES};

#[derive(Clone, Copy)]
pub struct Asked<'a> {
    pub action: &'a Action,
    pub act: &'a Act,
    /// The version that the person was looking at.
    pub seen: u32,
}

/// A record that is still `resending` after this gets another ticket. The ledger makes a spare one harmless.
pub const TICKET_PATIENCE: std::time::Duration = crate::time::MINUTE.saturating_mul(10);

/// Where a record stands among the others of its FIFO group.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Standing {
    #[default]
    First,
    /// The nearest open record in front of it.
    Behind(String),
    /// Later ones went while it was archived.
    Overtaken,
}

#[derive(Default)]
pub struct Facts<'a> {
    pub now: Time,
    /// There for an edit.
    pub texts: Option<Texts<'a>>,
    /// A dead letter's attributes before any person changed them, if one has.
    pub original_attributes: Option<&'a Attributes>,
    /// Why the queue that [`admit`] named cannot be sent to.
    pub queue_problem: Option<String>,
    pub standing: Standing,
    /// There, with the texts, if [`may_carry`].
    pub behind: Option<&'a carry::Behind>,
}

#[derive(Debug)]
pub struct Decision {
    pub next: Record,
    pub entry: HistoryEntry,
    /// The edited body, which is not stored yet.
    pub body: Option<String>,
    /// The same for its attributes.
    pub attributes: Option<Attributes>,
    /// What happens to the held records behind it, which must be written first.
    pub followers: Vec<Decision>,
}

impl Decision {
    pub fn attributes_json(&self) -> Option<String> {
        serde_json::to_string(self.attributes.as_ref()?).ok()
    }
}

/// Whether the action lets a changed message of an ordered line go. An edit of a held one does, since that goes by itself.
pub fn may_carry(record: &Record, action: &Action) -> bool {
    let lets_it_go = action.resend().is_some() || (action.edit().is_some() && record.summary.state == State::Held);
    let may_differ = action.edit().is_some() || record.may_be_edited() || record.detail.carry.command.is_some();
    record.summary.ordered().is_some() && lets_it_go && (may_differ || record.detail.carry.rule.is_some())
}

/// Refuses what the record alone rules out, so that nobody corrects an edit only to hear that it was moot. For the
/// resend of a dead letter, it gives the queue.
pub fn admit(record: &Record, config: &Config, asked: Asked) -> Result<Option<String>, Refusal> {
    let summary = &record.summary;
    // A note is true whatever has happened to the record since.
    if !summary.is_unchanged_since(asked.seen) && !matches!(asked.action, Action::Note | Action::Forget) {
        return Err(Refusal::Changed { state: summary.state, version: summary.version });
    }
    let (Action::Resend(options) | Action::Edit(options)) = asked.action else { return Ok(None) };
    // Otherwise a body that was never sent could be confirmed as delivered.
    if summary.doubtful && matches!(asked.action, Action::Edit(_)) {
        let why = "it may have arrived as it is; confirm whether it did, or resend it with the change";
        return Err(Refusal::Invalid(why.into()));
    }
    let bare = Editing { revision: None, may_duplicate: options.may_duplicate };
    let is_replay = asked.action.resend().is_some() && !summary.state.is_open() && options.may_duplicate;
    if is_replay && summary.fifo.is_some() && !options.out_of_order {
        let why = "later messages of its FIFO group may have gone since; add --out-of-order to send it after them";
        return Err(Refusal::Invalid(why.into()));
    } else if !is_replay {
        transition(record, Event::Edit(asked.act.clone(), Box::new(bare)), asked.act.at)?;
    }
    match (&record.detail.origin, asked.action) {
        (Some(origin), Action::Resend(_)) => {
            let source = config.last_source_for(&origin.queue_arn);
            origin.destination(options.to.as_deref(), source).map(Some).ok_or_else(|| match origin.kind.obstacle() {
                Some(why) => Refusal::Invalid(why.into()),
                None => Refusal::NoQueue { meant_for: origin.other_target.clone() },
            })
        }
        _ if options.to.is_some() || options.group.is_some() => {
            Err(Refusal::Invalid("only the resend of a dead letter goes to a queue; leave out --to and --group".into()))
        }
        _ => Ok(None),
    }
}

pub fn decide(record: &Record, config: &Config, asked: Asked, facts: Facts) -> Result<Decision, Refusal> {
    let destination = admit(record, config, asked)?;
    let grouped = in_group(record, asked.action.resend().and_then(|resend| resend.group.as_deref()))?;
    let record = grouped.as_ref().unwrap_or(record);
    let misfit = record.detail.origin.as_ref().zip(destination.as_ref()).and_then(|(it, to)| it.objection_to(to));
    if let Some(problem) = facts.queue_problem.or(misfit) {
        return Err(Refusal::Queue(problem));
    }
    let (act, policy) = (asked.act.clone(), policy(config, &record.summary));
    let (mut revision, mut body, mut attributes) = (None, None, None);
    if let Some((options, texts)) = asked.action.edit().zip(facts.texts) {
        let origin = record.detail.origin.as_ref();
        let start = facts.original_attributes.filter(|_| options.from_original).unwrap_or(texts.attributes);
        let edited = attributes::edited(options, start, origin.is_some(), policy).map_err(Refusal::of_edit)?;
        let mut repaired = edit(options, Texts { attributes: &edited, ..texts }, policy, origin)?;
        if let Some(origin) = origin.filter(|_| edited != *texts.attributes) {
            let sendable =
                origin.message(&repaired.body, texts.envelope, edited.clone()).and_then(|it| it.check(MAX_BYTES));
            sendable.map_err(|why| Refusal::of_edit(format!("the edited message cannot be sent: {why}")))?;
            repaired.changes.extend(attribute_changes(texts.attributes, &edited));
            attributes = Some(edited);
        }
        if repaired.body != texts.body || attributes.is_some() {
            let (before, after) = (record.detail.body.clone(), Stored::beside(&record.folder(), &repaired.body));
            let diff = nixie_document::diff(texts.body, &repaired.body);
            revision = Some((Revision { before, after, fields: repaired.changes, diff }, repaired.fields));
            body = Some(repaired.body);
        }
    }
    let has_carried = !record.detail.carry.carried.is_empty();
    let event = match asked.action {
        Action::Archive => Event::Archive(act),
        Action::Restore => Event::Restore(act),
        Action::Note => Event::Note(act),
        Action::Forget => Event::Forget(act),
        Action::Confirm { delivered } => Event::Confirm { act, delivered: *delivered },
        Action::Edit(edit) if revision.is_none() && !(edit.from_original && has_carried) => {
            return Err(Refusal::Invalid("the edit changes nothing".into()));
        }
        Action::Edit(edit) => Event::Edit(act, Box::new(Editing { revision, may_duplicate: edit.may_duplicate })),
        Action::Resend(resend) => {
            check_standing(resend, &facts.standing)?;
            let resending = Resending {
                editing: Editing { revision, may_duplicate: resend.may_duplicate },
                out_of_order: facts.standing != Standing::First,
                progress: if destination.is_some() { Progress::default() } else { start(record, config, resend)? },
                destination,
                due: facts.now + TICKET_PATIENCE,
            };
            Event::Resend(act, Box::new(resending))
        }
    };
    let (next, entry) = transition(record, event, facts.now)?;
    if policy.require_reason && asked.act.reason.trim().is_empty() {
        return Err(Refusal::ReasonRequired);
    }
    if *asked.action != Action::Note && !policy.allows_reason(&asked.act.reason) {
        return Err(Refusal::Invalid(format!(
            "the reason must start with one of these: {}",
            policy.reasons.join("; ")
        )));
    }
    if asked.act.reason.len() > MAX_REASON_BYTES {
        return Err(Refusal::Invalid(format!("a reason or note is at most {MAX_REASON_BYTES} bytes; shorten it")));
    }
    let mut decision = Decision {
        next: with_source_named(&next, config).unwrap_or(next),
        entry,
        body,
        attributes,
        followers: Vec::new(),
    };
    if let Some(json) = decision.attributes_json() {
        let detail = &mut decision.next.detail;
        let before = std::mem::replace(&mut detail.attributes, Stored::beside(&record.folder(), &json));
        detail.original_attributes =
            detail.original_attributes.take().or(Some(before)).filter(|it| *it != detail.attributes);
    }
    if asked.action.edit().is_some_and(|edit| edit.from_original) {
        decision.next.detail.carry.carried.clear();
    }
    if let (Action::Resend(options) | Action::Edit(options), Some(texts), Some(behind)) =
        (asked.action, facts.texts, facts.behind)
    {
        let sent = decision.body.clone().unwrap_or_else(|| texts.body.into());
        let is_passing = matches!(facts.standing, Standing::Behind(_));
        carry::decide(&mut decision, options, asked.act, [texts.original, &sent], behind, is_passing, config)?;
    }
    Ok(decision)
}

/// A dead letter with the group that a person gave it, unless it has one.
fn in_group(record: &Record, group: Option<&str>) -> Result<Option<Record>, Refusal> {
    let Some(group) = group else { return Ok(None) };
    if !(1..=128).contains(&group.len()) || !group.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Refusal::Invalid("a group is 1 to 128 ASCII letters, digits and punctuation marks".into()));
    }
    let mut record = record.clone();
    record.detail.origin.iter_mut().for_each(|origin| _ = origin.group.get_or_insert_with(|| group.into()));
    Ok(Some(record))
}

pub fn check_standing(resend: &Resend, standing: &Standing) -> Result<(), Refusal> {
    match standing {
        Standing::Behind(ahead) if !resend.out_of_order => Err(Refusal::OutOfOrder { ahead: ahead.clone() }),
        Standing::Overtaken if !resend.out_of_order => Err(Refusal::Overtaken),
        _ => Ok(()),
    }
}

/// Where on its route the resend starts.
fn start(record: &Record, config: &Config, resend: &Resend) -> Result<Progress, Refusal> {
    let message_type = &record.summary.message_type;
    let no_route = || Refusal::Invalid(format!("{}; add a route to the config first", no_route(message_type)));
    match record.detail.progress.repinned(config.route_for(message_type).ok_or_else(no_route)?) {
        (_, Some(step)) if !resend.may_duplicate => Err(Refusal::Invalid(format!(
            "step {step} succeeded, but its route no longer has it, so it could be repeated; put it back in the config, or resend with --may-duplicate"
        ))),
        (progress, _) => Ok(progress),
    }
}
