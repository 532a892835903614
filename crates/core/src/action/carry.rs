//! Carries a repair along a line.
//!
//! When Insert 3 becomes Insert 9, the Updates of record 3 behind it would overwrite someone else's record. So the person
//! chooses whether the held ones change too, and a change to a key stops later ones that still have the old value.

use std::collections::{BTreeMap, BTreeSet};

use nixie_document::Document;

use super::command::{Place, Resend, Setting};
use super::{Decision, Texts, edit, policy, repair};
use crate::config::{Config, Field};
use crate::record::{Act, Carried, Event, Fields, FifoPlace, Record, Refusal, Revision, Rule, State, Swap, transition};
use crate::text::clip;
use crate::time::Time;
use crate::wire::content::Stored;

/// Longer values are no keys, and a rule has to stay small.
const MAX_KEY_BYTES: usize = 200;
const MAX_SWAPS: usize = 100;

/// What stands behind a record.
#[derive(Default)]
pub struct Behind {
    pub held: Vec<Follower>,
    pub rules: Vec<Rule>,
}

pub struct Follower {
    pub record: Record,
    pub original: String,
    pub body: String,
    /// How many of its carried edits still hold, and its body with only those. `None` if the rest cannot be undone.
    pub undone: Option<(usize, String)>,
}

/// Whether a carried edit still counts, given the record that it came from.
pub fn holds(carried: &Carried, source: Option<&Record>) -> bool {
    source.is_some_and(|it| {
        it.summary.state != State::Archived && it.detail.carry.command.as_ref() == Some(&carried.command)
    })
}

/// A repair that was archived in doubt may have landed, so neither keeping its change nor undoing it is safe.
pub fn stop_for_doubt(carried: &Carried, Record { summary, .. }: &Record) -> Option<Event<'static>> {
    let reason = || format!("Not sent: it has the change to {}, which was archived and may have landed", carried.from);
    (summary.state == State::Archived && summary.doubtful).then(|| Event::Stop { reason: reason(), offered: None })
}

/// What [`Follower::undone`] is read from. An edit can be undone only while nothing else has been made on top of it.
pub fn undo(record: &Record, holds: impl Fn(&Carried) -> bool) -> Option<(usize, &Stored)> {
    let carried = &record.detail.carry.carried;
    let kept = carried.iter().take_while(|it| holds(it)).count();
    let mut void = carried[kept..].iter().rev();
    let body =
        void.try_fold(&record.detail.body, |body, it| (it.after == *body && !holds(it)).then_some(&it.before))?;
    Some((kept, body))
}

/// The values of named fields that differ.
pub fn swaps(original: &str, sent: &str, fields: &[Field]) -> Vec<Swap> {
    let (Ok(original), Ok(sent)) = (Document::parse(original), Document::parse(sent)) else { return Vec::new() };
    let mut swaps = BTreeSet::new();
    for field in fields {
        let (mut old, mut new) = (original.values(&field.path), sent.values(&field.path));
        // With rows added or removed, places no longer pair up, but what went and what came still do.
        if old.len() != new.len() {
            let both: BTreeSet<_> =
                BTreeSet::from_iter(&old).intersection(&new.iter().collect()).map(|it| (*it).clone()).collect();
            [&mut old, &mut new].into_iter().for_each(|values| values.retain(|value| !both.contains(value)));
        }
        let changed = old.into_iter().zip(new).filter(|(old, new)| old != new);
        swaps.extend(changed.map(|(old, new)| Swap { field: field.name.clone(), old, new }));
    }
    swaps.into_iter().collect()
}

/// The part of the latest rule that a message runs into.
pub fn broken(rules: &[Rule], place: &FifoPlace, body: &str, fields: &[Field]) -> Option<Rule> {
    let mut rules = rules.iter().rev().filter(|rule| *place > rule.after).peekable();
    let document = rules.peek().and_then(|_| Document::parse(body).ok())?;
    let has_old =
        |swap: &&Swap| fields.iter().any(|it| it.name == swap.field && document.values(&it.path).contains(&swap.old));
    let part = |rule: &Rule| Rule { swaps: rule.swaps.iter().filter(has_old).cloned().collect(), ..rule.clone() };
    rules.map(part).find(|rule| !rule.swaps.is_empty())
}

/// What happens to a held record that has become the first in line.
pub enum Turn {
    Go,
    /// It is looked at again after this.
    Undo(Box<Decision>),
    Stop(Event<'static>),
}

/// `undone` and `body` are as in [`Follower`]. `is_muddled` if an edit came from a record that went with other changes.
pub fn turn(first: &Follower, is_muddled: bool, rules: &[Rule], config: &Config, now: Time) -> Result<Turn, Refusal> {
    let Record { summary, detail } = &first.record;
    let Some((kept, body)) = first.undone.as_ref().filter(|_| !is_muddled) else {
        let reason = "Not sent: a change that was carried to it no longer holds, and could not be undone".into();
        return Ok(Turn::Stop(Event::Stop { reason, offered: None }));
    };
    if *kept < detail.carry.carried.len() {
        let carried = detail.carry.carried[..*kept].to_vec();
        return Ok(Turn::Undo(Box::new(revise(first, body.clone(), carried, None, config, now)?)));
    }
    let offered = summary.ordered().and_then(|place| broken(rules, place, body, policy(config, summary).fields));
    let Some(rule) = offered else { return Ok(Turn::Go) };
    let Swap { field, old, new } = &rule.swaps[0];
    let reason = format!("Not sent: its {field} is {old}, which became {new} in the repair of {}", rule.record);
    Ok(Turn::Stop(Event::Stop { reason, offered: Some(rule) }))
}

/// Completes the decision for a record that is to go with `sent` in place of `original`. `is_passing` if it goes
/// ahead of an open record.
pub(super) fn decide(
    decision: &mut Decision,
    options: &Resend,
    act: &Act,
    [original, sent]: [&str; 2],
    behind: &Behind,
    is_passing: bool,
    config: &Config,
) -> Result<(), Refusal> {
    let (source, now) = (&mut decision.next, decision.entry.at);
    let fields = policy(config, &source.summary).fields;
    let swaps = swaps(original, sent, fields);
    let chosen = options.carry.iter().map(|name| Ok(repair::named(name, fields)?.name.as_str()));
    let chosen = chosen.collect::<Result<Vec<_>, String>>().map_err(Refusal::Invalid)?;
    let mut shared = BTreeMap::new();
    for follower in &behind.held {
        let Record { summary, detail } = &follower.record;
        let refuse = |why: String| Refusal::of_edit(format!("the change cannot be carried to {}: {why}", summary.id));
        let (kept, start) = follower.undone.as_ref().ok_or_else(|| {
            Refusal::Invalid(format!(
                "{} was edited after a change was carried to it; edit it from the original first",
                summary.id
            ))
        })?;
        let mut set = Vec::new();
        for (field, settings) in settings(&swaps, follower, start, is_passing && *kept > 0, config) {
            *shared.entry(field.clone()).or_default() += 1;
            set.extend(if chosen.contains(&&*field) { settings.map_err(refuse)? } else { Vec::new() });
        }
        let (mut carried, mut body) = (detail.carry.carried[..*kept].to_vec(), start.clone());
        if !set.is_empty() {
            let change = Resend { set, break_signature: options.break_signature, ..Resend::default() };
            let (original, attributes) = (&follower.original, &Default::default());
            let texts = Texts { body: start, original, given: None, envelope: "", attributes };
            body = edit(&change, texts, policy(config, summary), None).map_err(|why| refuse(why.to_string()))?.body;
            let [before, after] = [start, &body].map(|text| Stored::beside(&follower.record.folder(), text));
            carried.push(Carried { from: source.id().into(), command: act.command.clone(), before, after });
        }
        if carried != detail.carry.carried {
            decision.followers.push(revise(follower, body, carried, Some(act.clone()), config, now)?);
        }
    }
    if !shared.is_empty() && chosen.is_empty() && !options.no_carry {
        return Err(Refusal::Carry(shared.into_iter().collect()));
    }
    let is_new_key = |swap: &Swap| {
        fields.iter().any(|field| field.key && field.name == swap.field)
            && swap.old.len().max(swap.new.len()) <= MAX_KEY_BYTES
            && !behind.rules.iter().any(|rule| rule.swaps.contains(swap))
    };
    let keys: Vec<_> = swaps.into_iter().filter(is_new_key).collect();
    if keys.len() > MAX_SWAPS {
        return Err(Refusal::Invalid(format!("one repair changes at most {MAX_SWAPS} keys")));
    }
    let last = behind.held.last().map_or(&source.summary, |it| &it.record.summary).ordered().cloned();
    let rule = last.filter(|_| !keys.is_empty()).map(|after| Rule { record: source.id().into(), swaps: keys, after });
    (source.detail.carry.rule, source.detail.carry.command) = (rule, (!chosen.is_empty()).then(|| act.command.clone()));
    Ok(())
}

/// For each field that carrying would change in `start`, how. Places are matched by their original values. With
/// `is_borrowed`, a value that is right already counts too, since it was carried from a record that may never go.
fn settings(
    swaps: &[Swap],
    follower: &Follower,
    start: &str,
    is_borrowed: bool,
    config: &Config,
) -> Vec<(String, Result<Vec<Setting>, String>)> {
    let (Ok(original), Ok(start)) = (Document::parse(&follower.original), Document::parse(start)) else {
        return Vec::new();
    };
    let of_field = |field: &Field| -> Result<Vec<Setting>, String> {
        let (was, places) = (original.values(&field.path), start.select(&field.path).unwrap_or_default());
        let mut settings = Vec::new();
        for (at, place) in places.iter().enumerate() {
            let old = if was.len() == places.len() { &was[at] } else { &place.value };
            let mut fitting = swaps.iter().filter(|swap| swap.field == field.name && swap.old == *old);
            match (fitting.next(), fitting.next()) {
                (Some(_), Some(_)) => return Err(format!("\"{}\" became more than one value", clip(old, 60))),
                (Some(swap), None) if swap.new != place.value || is_borrowed => {
                    let named =
                        if places.len() == 1 { Place::Field(field.name.clone()) } else { Place::parse(&place.path)? };
                    settings.push(Setting::new(named, &swap.new));
                }
                _ => {}
            }
        }
        Ok(settings)
    };
    let fields = policy(config, &follower.record.summary).fields.iter();
    fields
        .map(|field| (field.name.clone(), of_field(field)))
        .filter(|(_, it)| it.as_ref().map_or(true, |it| !it.is_empty()))
        .collect()
}

fn revise(
    Follower { record, body: before, .. }: &Follower,
    body: String,
    carried: Vec<Carried>,
    act: Option<Act>,
    config: &Config,
    now: Time,
) -> Result<Decision, Refusal> {
    let (fields, body) = (policy(config, &record.summary).fields, Some(body).filter(|body| body != before));
    let revision = body.as_ref().map(|body| {
        let revision = Revision {
            before: record.detail.body.clone(),
            after: Stored::beside(&record.folder(), body),
            fields: repair::field_changes(before, body, fields),
            diff: nixie_document::diff(before, body),
        };
        Box::new((revision, Fields::of(body, fields)))
    });
    let (next, entry) = transition(record, Event::Carry { act, carried, revision }, now)?;
    Ok(Decision { next, entry, body, attributes: None, followers: Vec::new() })
}
