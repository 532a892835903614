//! One attempt at a message: from its ledger entry to the next thing to do.

use std::time::Duration;

use super::ledger::{Call, Ending, Entry, Phase, Pin, Verdict};
use super::{Stop, Why};
use crate::config::{Outcome, Route, Step};
use crate::time::{CLOCKS_APART, Time};
use crate::wire::message::TYPE_ATTRIBUTE;

/// How often a copy of a message looks whether another copy's call has ended.
const LOOK_AGAIN: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub fingerprint: &'a str,
    pub message_type: &'a str,
    pub route: Option<&'a Route>,
    /// Why it cannot be sent by any route.
    pub objection: Option<&'a str>,
    /// Its record no longer waits for this attempt.
    pub is_superseded: bool,
    /// When the producer or a person sent it.
    pub sent_at: Time,
    pub now: Time,
}

/// What the ledger says about a message that has just been received.
#[derive(Debug, PartialEq, Eq)]
pub enum Start {
    /// Its id belongs to another message.
    Conflict,
    /// The attempt has ended, but its ending may not have been reported yet.
    Ended(Ending),
    Superseded,
    /// Another copy of it is making a call.
    Wait(Duration),
    Go,
}

#[derive(Debug)]
pub enum Next<'a> {
    Call(&'a Route, &'a Step),
    Stop(Stop),
}

/// How a write of the ledger went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Written {
    Yes,
    /// Another copy of the message wrote first.
    Beaten,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AfterClose {
    /// Nobody needs to hear: it was delivered, and has no record.
    Finish,
    Report,
    /// The entry may still hold replies, and a later copy would take its claim for a call in doubt.
    AskCaptureToClose,
    /// The other copy's entry counts.
    Reload,
    /// Another copy could still deliver it, so the ending counts only once the ledger has it.
    TryAgain,
}

#[derive(Clone, Debug)]
pub struct Attempt {
    pub entry: Entry,
    /// As it was last read or written.
    stored: Entry,
    /// The step that the ledger shows as claimed by us. With one, a call has been made or was about to be.
    claim: Option<String>,
}

impl Attempt {
    pub fn new(mut entry: Entry) -> Attempt {
        entry.progress.setbacks.count += std::mem::take(&mut entry.waits);
        Attempt { stored: entry.clone(), entry, claim: None }
    }

    pub fn start(&mut self, facts: Facts) -> Start {
        // Taking over calls again only on an idempotent route, so there the holder must be gone by the slowest clock.
        let is_idempotent = self.entry.progress.pin.as_ref().is_some_and(|pin| pin.idempotent);
        let now = if is_idempotent { facts.now - CLOCKS_APART } else { facts.now };
        match self.entry.phase.clone() {
            _ if self.entry.fingerprint != facts.fingerprint => Start::Conflict,
            Phase::Closed(ending) => Start::Ended(ending),
            _ if facts.is_superseded => Start::Superseded,
            Phase::Claimed { until, .. } if until > now => Start::Wait(until.since(now).min(LOOK_AGAIN)),
            // Its holder has died, perhaps after the call left.
            Phase::Claimed { step, since, .. } => {
                let (at, reason) =
                    (since.unwrap_or(facts.sent_at), "The send function stopped in the middle of the call");
                self.note(Call {
                    at,
                    step,
                    outcome: Outcome::Unknown,
                    reason: reason.into(),
                    reply: None,
                    interrupted: true,
                });
                Start::Go
            }
            Phase::Open => Start::Go,
        }
    }

    pub fn next<'a>(&mut self, facts: Facts<'a>) -> Next<'a> {
        match self.next_step(facts) {
            Ok(Some((route, step))) => Next::Call(route, step),
            Ok(None) => Next::Stop(Stop::End(Verdict::Delivered, Why { reason: String::new(), ..self.last_error() })),
            Err(stop) => Next::Stop(stop),
        }
    }

    fn next_step<'a>(&mut self, facts: Facts<'a>) -> Result<Option<(&'a Route, &'a Step)>, Stop> {
        if self.entry.progress.in_doubt.is_some() && !self.may_repeat(facts.route) {
            return Err(Stop::End(Verdict::Unknown, self.last_error()));
        }
        let route = facts.route.ok_or_else(|| Stop::failed(no_route(facts.message_type)))?;
        self.entry.progress.unpin_if_free(route);
        if let Some(reason) = facts.objection.map(str::to_owned).or_else(|| self.entry.progress.misfit(route)) {
            return Err(Stop::failed(reason));
        }
        self.require_live_key(route, facts)?;
        if self.entry.not_before > facts.now {
            return Err(Stop::Wait(self.entry.not_before.since(facts.now), self.last_error()));
        }
        let progress = &mut self.entry.progress;
        let names = progress.pin.as_ref().map_or_else(|| Pin::of(route).steps, |pin| pin.steps.clone());
        for step in names.iter().filter_map(|name| route.step(name)) {
            if progress.done.contains_key(&step.name) {
                continue;
            }
            let Some(when) = &step.when else { return Ok(Some((route, step))) };
            if let Some(earlier) = progress.unread.iter().find(|earlier| when.value.split('.').next() == Some(earlier))
            {
                let name = &step.name;
                return Err(Stop::failed(format!(
                    "Step {name} depends on the reply to step {earlier}, which could not be read"
                )));
            }
            if when.holds(progress.value(&when.value)) {
                return Ok(Some((route, step)));
            }
            progress.done.insert(step.name.clone(), Default::default());
        }
        Ok(None)
    }

    pub fn require_live_key(&self, route: &Route, facts: Facts) -> Result<(), Stop> {
        if !self.entry.progress.key_has_expired(route, facts.sent_at, facts.now) {
            return Ok(());
        }
        Err(Stop::End(
            Verdict::Unknown,
            self.last_error().after("Gave up retrying, as the service may have forgotten the key"),
        ))
    }

    fn may_repeat(&self, route: Option<&Route>) -> bool {
        route.is_some_and(|route| self.entry.progress.may_repeat(route))
    }

    /// Whether our claim keeps every other copy from calling. Where a call may be repeated, a copy can take over.
    fn is_fenced(&self, route: Option<&Route>) -> bool {
        self.claim.is_some() && !self.may_repeat(route)
    }

    pub fn has_called(&self) -> bool {
        self.claim.is_some()
    }

    /// What must be in the ledger before `step` is called. An immediate retry needs nothing while it is fenced.
    pub fn claim(&self, route: &Route, step: &Step, now: Time, until: Time) -> Option<Entry> {
        if self.claim.as_ref() == Some(&step.name) && self.is_fenced(Some(route)) {
            return None;
        }
        let mut entry = self.entry.clone();
        // One call that the service may not recognise again is enough, whatever the route becomes later.
        entry.progress.pin.get_or_insert_with(|| Pin::of(route)).idempotent &= route.idempotent;
        entry.phase = Phase::Claimed { step: step.name.clone(), since: Some(now), until };
        Some(entry)
    }

    pub fn claimed(&mut self, step: &Step, entry: Entry) {
        *self = Attempt { claim: Some(step.name.clone()), ..Attempt::new(entry) };
    }

    pub fn note(&mut self, call: Call) {
        match call.outcome {
            Outcome::Unknown => self.entry.progress.doubt(&call.step, call.at),
            // The same key was accepted, so the step has landed exactly once.
            Outcome::Delivered => self.entry.progress.clear_doubt(),
            Outcome::Rejected | Outcome::Retry => {}
        }
        self.entry.calls.push(call);
    }

    pub fn last_error(&self) -> Why {
        let reason = self.entry.calls.kept.last().map(|call| call.reason.clone());
        let status = self.entry.calls.last_reply().map(|reply| reply.status);
        Why { reason: reason.unwrap_or_else(|| "An earlier call may have landed".into()), status }
    }

    /// What to write before the message goes back to its queue: our claim given up, and whatever we have learnt.
    pub fn release(&self) -> Option<Entry> {
        (self.claim.is_some() || self.entry != self.stored).then(|| Entry { phase: Phase::Open, ..self.entry.clone() })
    }

    /// Ends the attempt, and gives what to write. A first delivery has no record, so nothing of it is kept.
    pub fn close(&mut self, ending: &Ending, has_record: bool) -> Entry {
        self.entry.phase = Phase::Closed(ending.clone());
        self.entry.needs_mark = has_record || ending.verdict != Verdict::Delivered;
        if self.entry.needs_mark { self.entry.clone() } else { self.entry.without_evidence() }
    }

    /// Whether our ending must replace the entry of a copy that took over, or that would go on calling.
    pub fn overrules(&self, verdict: Verdict) -> bool {
        verdict == Verdict::Delivered && self.has_called()
    }

    pub fn after_close(&self, verdict: Verdict, written: Written, route: Option<&Route>) -> AfterClose {
        match written {
            Written::Yes if self.entry.needs_mark => AfterClose::Report,
            Written::Yes => AfterClose::Finish,
            // The other copy has reported `unknown`, and the record must hear that it landed.
            Written::Beaten if self.overrules(verdict) => AfterClose::Report,
            Written::Beaten => AfterClose::Reload,
            Written::Failed if self.overrules(verdict) && !self.entry.needs_mark => AfterClose::AskCaptureToClose,
            Written::Failed if self.overrules(verdict) => AfterClose::Report,
            // A parked message is released later, and our claim would not stop that.
            Written::Failed if self.is_fenced(route) && verdict != Verdict::Waiting => AfterClose::Report,
            Written::Failed => AfterClose::TryAgain,
        }
    }

    /// The step that succeeded under our claim, if one did. Should the claim be lost, it must still never be repeated.
    pub fn succeeded_under_claim(&self) -> Option<&str> {
        self.claim.as_deref().filter(|step| self.entry.progress.done.contains_key(*step))
    }
}

pub fn no_route(message_type: &str) -> String {
    match message_type {
        "" => format!("No route takes it: the message has no {TYPE_ATTRIBUTE} attribute"),
        _ => format!("No route takes the message type {message_type}"),
    }
}

#[cfg(test)]
mod tests {
    use super::super::test_route;
    use super::*;
    use crate::time::DAY;

    const NOW: Time = Time(1_000_000_000);

    fn facts(route: &Route) -> Facts<'_> {
        let route = Some(route);
        Facts {
            fingerprint: "",
            message_type: "T",
            route,
            objection: None,
            is_superseded: false,
            sent_at: NOW,
            now: NOW,
        }
    }

    fn claiming(route: &Route, until: Time) -> Attempt {
        let mut attempt = Attempt::new(Entry::default());
        attempt.claimed(&route.steps[0], attempt.claim(route, &route.steps[0], NOW, until).unwrap());
        attempt
    }

    /// The name of the step to call, or the verdict.
    fn next(attempt: &mut Attempt, facts: Facts) -> String {
        match attempt.next(facts) {
            Next::Call(_, step) => step.name.clone(),
            Next::Stop(Stop::End(verdict, _)) => format!("{verdict:?}"),
            Next::Stop(Stop::Wait(wait, _)) => format!("{wait:?}"),
        }
    }

    #[test]
    fn a_claim_holds_off_other_copies_and_once_it_lapses_only_an_idempotent_route_calls_again() {
        let (plain, keyed) = (test_route(""), test_route("idempotent = true"));
        for (then, now, later, expected) in [
            (&plain, &plain, Duration::ZERO, "Unknown"),
            (&keyed, &keyed, CLOCKS_APART, "send"),
            (&plain, &keyed, Duration::ZERO, "Unknown"),
            (&keyed, &plain, CLOCKS_APART, "Unknown"),
            (&keyed, &keyed, DAY, "Unknown"),
        ] {
            let mut copy = Attempt::new(claiming(then, NOW + LOOK_AGAIN * 2).entry);
            assert_eq!(copy.start(facts(now)), Start::Wait(LOOK_AGAIN));
            let lapsed = Facts { now: NOW + LOOK_AGAIN * 2 + later, ..facts(now) };
            let early = Facts { now: lapsed.now.min(NOW + LOOK_AGAIN * 2 + CLOCKS_APART) - LOOK_AGAIN, ..lapsed };
            assert_eq!(copy.start(early), Start::Wait(LOOK_AGAIN));
            assert_eq!((copy.start(lapsed), &*next(&mut copy, lapsed)), (Start::Go, expected));
        }
    }

    #[test]
    fn an_entry_that_is_anothers_or_closed_or_superseded_leads_to_no_call() {
        let (route, mut attempt) = (test_route(""), Attempt::new(Entry::default()));
        assert_eq!(attempt.start(Facts { fingerprint: "other", ..facts(&route) }), Start::Conflict);
        assert_eq!(attempt.start(Facts { is_superseded: true, ..facts(&route) }), Start::Superseded);
        let ending = Ending { verdict: Verdict::Failed, at: NOW, reason: "No".into(), status: None };
        attempt.close(&ending, false);
        assert_eq!(attempt.start(facts(&route)), Start::Ended(ending));
    }

    #[test]
    fn the_next_step_is_the_first_that_is_not_done_and_is_wanted() {
        let route = test_route(
            "steps = [{ name = 'a', url = 'http://x/', keep = { k = '$.k' } },
                { name = 'b', url = 'http://x/', when = { value = 'a.k' } }, { name = 'c', url = 'http://x/' }]",
        );
        let kept = || [("k".to_owned(), "v".to_owned())].into();
        type Change<'a> = &'a dyn Fn(&mut Entry);
        let cases: [(Change, &str); 6] = [
            (&|_| {}, "a"),
            (&|entry| entry.not_before = NOW + LOOK_AGAIN, "10s"),
            (&|entry| entry.progress.done = [("a".into(), kept())].into(), "b"),
            (&|entry| entry.progress.done = [("a".into(), [].into())].into(), "c"),
            (
                &|entry| {
                    (entry.progress.done, entry.progress.unread) = ([("a".into(), [].into())].into(), vec!["a".into()])
                },
                "Failed",
            ),
            (&|entry| entry.progress.done = ["a", "b", "c"].map(|name| (name.into(), kept())).into(), "Delivered"),
        ];
        for (change, expected) in cases {
            let mut attempt = Attempt::new(Entry::default());
            change(&mut attempt.entry);
            assert_eq!(next(&mut attempt, facts(&route)), expected);
        }
    }

    #[test]
    fn an_immediate_retry_claims_again_only_where_another_copy_could_have_taken_over() {
        for (settings, claims_again) in [("", false), ("idempotent = true", true)] {
            let route = test_route(settings);
            assert_eq!(claiming(&route, NOW).claim(&route, &route.steps[0], NOW, NOW).is_some(), claims_again);
        }
    }

    #[test]
    fn an_ending_that_the_ledger_lacks_is_reported_only_if_no_other_copy_can_contradict_it() {
        use {AfterClose::*, Verdict::*};
        let (plain, keyed) = (test_route(""), test_route("idempotent = true"));
        for (route, has_called, has_record, verdict, written, expected) in [
            (&plain, true, false, Delivered, Written::Yes, Finish),
            (&plain, true, true, Delivered, Written::Yes, Report),
            (&plain, true, false, Failed, Written::Yes, Report),
            (&plain, true, false, Delivered, Written::Beaten, Report),
            (&plain, true, false, Failed, Written::Beaten, Reload),
            (&keyed, true, false, Delivered, Written::Failed, AskCaptureToClose),
            (&keyed, true, true, Delivered, Written::Failed, Report),
            (&plain, true, false, Failed, Written::Failed, Report),
            (&keyed, true, false, Failed, Written::Failed, TryAgain),
            (&plain, true, false, Waiting, Written::Failed, TryAgain),
            (&plain, false, false, Failed, Written::Failed, TryAgain),
        ] {
            let mut attempt = if has_called { claiming(route, NOW) } else { Attempt::new(Entry::default()) };
            attempt.close(&Ending { verdict, at: NOW, reason: String::new(), status: None }, has_record);
            assert_eq!(attempt.after_close(verdict, written, Some(route)), expected, "{verdict:?} {written:?}");
        }
    }
}
