use super::*;
use crate::action::command::{Place, Setting};
use crate::record::{Detail, HistoryKind, State, Summary};
use crate::wire::message::Attributes;

const ORIGINAL: &str = "<a n='1' grade='SEVERE'/>";
const EDITED: &str = "<a n='1' grade='MILD'/>";

fn failed() -> Record {
    let detail = Detail::new("f", Stored::in_table(ORIGINAL), Stored::in_table("{}"), Time(0));
    Record { summary: Summary { version: 1, message_type: "T".into(), ..Summary::default() }, detail }
}

fn decided(record: &Record, action: &Action, seen: u32, facts: Facts) -> Result<Decision, Refusal> {
    let config = Config::parse("[routes.r]\ntypes = ['T']\nurl = 'http://x/'").unwrap();
    decide(record, &config, Asked { action, act: &Act { reason: "why".into(), ..Act::default() }, seen }, facts)
}

fn texts<'a>(original: &'a str, body: &'a str, attributes: &'a Attributes) -> Facts<'a> {
    Facts { texts: Some(Texts { body, original, given: None, envelope: "", attributes }), ..Facts::default() }
}

fn set_n() -> Resend {
    Resend { set: vec![Setting::new(Place::parse("/a/@n").unwrap(), "2")], ..Resend::default() }
}

#[test]
fn only_a_note_leaves_a_record_as_a_colleague_saw_it() {
    let after =
        |record: &Record, action| decided(record, &action, record.summary.version, Facts::default()).unwrap().next;
    let noted = after(&after(&failed(), Action::Note), Action::Note);
    let restored = after(&after(&after(&failed(), Action::Archive), Action::Restore), Action::Note);
    for (record, seen, goes) in [(&noted, 1, true), (&noted, 4, false), (&restored, 1, false), (&restored, 3, true)] {
        assert_eq!(decided(record, &Action::Archive, seen, Facts::default()).is_ok(), goes, "{seen}");
    }
}

#[test]
fn an_edit_starts_from_the_last_or_from_the_original() {
    let none = Attributes::new();
    for (resend, body) in [
        (set_n(), "<a n='2' grade='MILD'/>"),
        (Resend { from_original: true, ..set_n() }, "<a n='2' grade='SEVERE'/>"),
        (Resend { from_original: true, ..Resend::default() }, ORIGINAL),
    ] {
        let decision = decided(&failed(), &Action::Resend(resend), 1, texts(ORIGINAL, EDITED, &none));
        assert_eq!(decision.unwrap().body.unwrap(), body);
    }
}

#[test]
fn a_saved_edit_goes_nowhere_by_itself_and_waits_for_doubt_to_be_settled() {
    let none = Attributes::new();
    let edit = |doubtful| {
        let mut waiting = failed();
        (waiting.summary.state, waiting.summary.doubtful) = (State::Waiting, doubtful);
        let edit = Action::Edit(Resend { may_duplicate: true, ..set_n() });
        decided(&waiting, &edit, 1, texts(ORIGINAL, ORIGINAL, &none))
    };
    assert!(edit(true).unwrap_err().to_string().contains("may have arrived as it is"));
    let Decision { next, entry, .. } = edit(false).unwrap();
    assert_eq!((next.summary.state, entry.kind), (State::Failed, HistoryKind::Edited));
}

#[test]
fn a_fifo_queue_is_not_asked_again_once_a_slow_clock_could_hide_the_end_of_its_window() {
    let route = crate::config::Route::to_queue("orders.fifo", None);
    assert!(route.key_lifetime() + crate::time::MINUTE * 3 < crate::time::MINUTE * 5);
}

#[test]
fn passing_others_of_a_line_is_a_choice_and_goes_in_the_history() {
    for (standing, refusal) in [
        (Standing::Behind("m0".into()), Refusal::OutOfOrder { ahead: "m0".into() }),
        (Standing::Overtaken, Refusal::Overtaken),
    ] {
        let resend = |out_of_order| {
            let facts = Facts { standing: standing.clone(), ..Facts::default() };
            decided(&failed(), &Action::Resend(Resend { out_of_order, ..Resend::default() }), 1, facts)
        };
        assert_eq!(resend(false).unwrap_err(), refusal);
        assert_eq!(resend(true).unwrap().entry.detail, "Resent out of order");
    }
}

#[test]
fn a_signature_is_broken_only_by_choice() {
    let none = Attributes::new();
    let signed = "<a n='1'><s:Signature xmlns:s='http://www.w3.org/2000/09/xmldsig#'>\
        <s:SignatureValue>b2xk</s:SignatureValue></s:Signature></a>";
    let run = |edit, given| {
        let texts = Texts { body: signed, original: signed, given, envelope: "", attributes: &none };
        super::edit(&edit, texts, Default::default(), None).map(drop)
    };
    assert_eq!(run(set_n(), None), Err(Refusal::Signed));
    assert_eq!(run(Resend { break_signature: true, ..set_n() }, None), Ok(()));
    let edited = signed.replace("'1'", "'2'");
    let signed_again = edited.replace("b2xk", "bmV3");
    assert_eq!(run(Resend::default(), Some(&edited)), Err(Refusal::Signed));
    assert_eq!(run(Resend::default(), Some(&signed_again)), Ok(()));
}
