use super::*;
use crate::delivery::ledger::{Calls, Ending, Pin, Verdict};
use crate::delivery::mark::Mark;

fn mark(generation: u32, verdict: Verdict) -> Mark {
    let pin = Pin { route: "r".into(), idempotent: false, steps: vec!["one".into()] };
    let in_doubt = (verdict == Verdict::Unknown).then(|| "one".into());
    Mark {
        id: "m".into(),
        generation,
        fingerprint: "f".into(),
        message_type: "T".into(),
        route: Some("r".into()),
        ending: Ending { verdict, at: Time(1), reason: "Number 7 is taken".into(), status: Some(409) },
        calls: Calls::default(),
        progress: Progress { pin: Some(pin), in_doubt, ..Progress::default() },
        not_before: Time(0),
        snapshot: None,
        arrival: None,
        keep_until: None,
    }
}

fn step(record: &Record, event: Event) -> Result<Record, Refusal> {
    transition(record, event, Time(5)).map(|(next, _)| next)
}

fn captured(mark: &Mark) -> Record {
    let detail = Detail::new("f", Stored::in_table("body"), Stored::in_table("{}"), Time(0));
    step(&Record::unwritten(Summary::default(), detail), Event::Marked(mark, None)).unwrap()
}

fn resend(may_duplicate: bool) -> Event<'static> {
    Event::Resend(
        Act::default(),
        Box::new(Resending { editing: Editing { revision: None, may_duplicate }, ..Resending::default() }),
    )
}

#[test]
fn a_failed_resend_is_the_same_record_with_one_more_attempt() {
    let first = captured(&mark(0, Verdict::Failed));
    assert_eq!((first.summary.version, first.summary.attempts, &*first.summary.cause), (1, 1, "Number # is taken"));
    let resending = step(&first, resend(false)).unwrap();
    assert_eq!(step(&resending, resend(false)), Err(Refusal::WrongState(State::Resending)));
    let again = step(&resending, Event::Marked(&mark(1, Verdict::Failed), None)).unwrap();
    assert_eq!((again.summary.state, again.summary.attempts, again.summary.version), (State::Failed, 2, 3));
    assert!(again.summary.changed_at > resending.summary.changed_at);
}

#[test]
fn a_mark_applies_once_and_only_to_its_own_generation() {
    let failed = captured(&mark(0, Verdict::Failed));
    assert_eq!(step(&failed, Event::Marked(&mark(0, Verdict::Failed), None)), Err(Refusal::Known));
    let resending = step(&failed, resend(false)).unwrap();
    assert_eq!(step(&resending, Event::Marked(&mark(0, Verdict::Failed), None)), Err(Refusal::Known));
}

#[test]
fn doubt_outlasts_later_attempts_until_a_person_confirms() {
    let unknown = captured(&mark(0, Verdict::Unknown));
    assert_eq!(step(&unknown, resend(false)), Err(Refusal::Doubtful));
    let resending = step(&unknown, resend(true)).unwrap();
    assert_eq!(resending.detail.key_generation, 0);
    let rejected = step(&resending, Event::Marked(&mark(1, Verdict::Failed), None)).unwrap();
    assert_eq!(step(&rejected, resend(false)), Err(Refusal::Doubtful));
    let cleared = step(&rejected, Event::Confirm { act: Act::default(), delivered: false }).unwrap();
    assert_eq!(step(&cleared, resend(false)).unwrap().detail.key_generation, 2);
}

#[test]
fn a_late_success_is_recorded_once_and_blocks_resends() {
    let resending = step(&captured(&mark(0, Verdict::Unknown)), resend(true)).unwrap();
    let late = mark(0, Verdict::Delivered);
    let (resolved, entry) = transition(&resending, Event::Marked(&late, None), Time(9)).unwrap();
    assert_eq!(entry.kind, HistoryKind::LateSuccess);
    assert_eq!(step(&resolved, resend(false)), Err(Refusal::WrongState(State::Resolved)));
    assert_eq!(step(&resolved, Event::Marked(&late, None)), Err(Refusal::Known));
}

#[test]
fn confirming_a_middle_step_leaves_the_rest_to_run() {
    let mut unknown = mark(0, Verdict::Unknown);
    let confirm = || Event::Confirm { act: Act::default(), delivered: true };
    assert_eq!(step(&captured(&unknown), confirm()).unwrap().summary.state, State::Resolved);
    unknown.progress.pin.as_mut().unwrap().steps.push("two".into());
    let confirmed = step(&captured(&unknown), confirm()).unwrap();
    assert_eq!(confirmed.summary.state, State::Failed);
    assert_eq!(confirmed.detail.progress.remaining().collect::<Vec<_>>(), ["two"]);
}

#[test]
fn restore_brings_doubt_back_with_the_record() {
    let archived = step(&captured(&mark(0, Verdict::Unknown)), Event::Archive(Act::default())).unwrap();
    assert_eq!(step(&archived, resend(false)), Err(Refusal::WrongState(State::Archived)));
    assert_eq!(step(&archived, Event::Restore(Act::default())).unwrap().summary.state, State::Unknown);
}

#[test]
fn fields_keep_distinct_values_and_read_back() {
    let fields: Fields = [("n", vec!["1", "2", "1"]), ("none", vec![]), ("blank", vec![""]), ("s", vec!["a\x1eb"])]
        .into_iter()
        .collect();
    let json = serde_json::to_string(&fields).unwrap();
    assert_eq!(json, r#"{"n":["1","2"],"blank":"","s":"a␞b"}"#);
    assert_eq!(serde_json::from_str::<Fields>(&json).unwrap(), fields);
    assert_eq!(fields.display("n"), "1, 2");
}
