//! Wording that several screens and commands share.

use nixie_core::config::Config;
use nixie_core::delivery::traffic::Traffic;
use nixie_core::job::{Example, JobSummary, Stopped};
use nixie_core::record::{Record, Refusal};
use nixie_core::text::thousands;
use nixie_core::time::{Time, short_duration};
use nixie_core::wire::recipient::Recipient;
use nixie_engine::operator::Error;

pub const REASON_REQUIRED: &str = "A reason is required. It goes on the record with your name.";
pub const QUEUE_REQUIRED: &str = "Name the queue to return it to.";
pub const NO_FINDINGS: &str = "Nothing in their payloads sets some of them apart, so the cause may be in the consumer.";
pub const UNWATCHED: &str = "nixie cannot see whether they fail again: that takes an attached dead-letter queue, and a redrive policy that leads to it.";
pub const DOUBT: &str = "This message may have arrived: it was sent, but no clear answer came back. Sending it again \
                         could create a duplicate, so look in the other system first.";

/// The engine's own words name flags and commands, which mean nothing here.
pub fn refusal(refusal: &Refusal) -> String {
    match refusal {
        Refusal::NotFound => "the record no longer exists".into(),
        Refusal::Changed { state, .. } => format!("someone else changed it first, and it is now {state}"),
        Refusal::Doubtful => "it may have arrived already, so it needs a decision of its own".into(),
        Refusal::ReasonRequired => "a reason is required".into(),
        Refusal::OutOfOrder { ahead } => format!("an earlier message of its FIFO group, {ahead}, has to go first"),
        Refusal::Overtaken => "later messages of its FIFO group went while it was archived".into(),
        Refusal::Carry(shared) => format!("{}; choose whether to change them too", Refusal::shared_words(shared)),
        Refusal::Signed => "the document is signed, and an edit breaks the signature".into(),
        Refusal::NoQueue { meant_for: Some(target) } => {
            format!("it was meant for {target}; name a queue under \"Return to\"")
        }
        Refusal::NoQueue { .. } => "it does not say which queue it came from; name one under \"Return to\"".into(),
        Refusal::Edit(None) => "the edit does not fit the message".into(),
        Refusal::Invalid(_) | Refusal::Edit(_) | Refusal::Queue(_) | Refusal::WrongState(_) | Refusal::Known => {
            refusal.to_string()
        }
    }
}

pub fn example(example: &Example) -> String {
    example.refusal.as_ref().map_or_else(|| example.reason.clone(), refusal)
}

pub fn error(error: &Error, profile: Option<&str>) -> String {
    match error {
        Error::Refused(refused) => refusal(refused),
        _ => crate::session::explain(error, profile),
    }
}

/// The status to put before a reason, unless the reason starts with it.
pub fn status_before(status: Option<u16>, reason: &str) -> String {
    status
        .map(|status| format!("{status} "))
        .filter(|status| !reason.trim_start_matches("HTTP ").starts_with(status))
        .unwrap_or_default()
}

pub fn with_status(status: Option<u16>, reason: &str) -> String {
    status_before(status, reason) + reason
}

/// With a capital letter and a full stop.
pub fn sentence(text: &str) -> String {
    let stop = if text.ends_with(['.', '?', '…']) { "" } else { "." };
    format!("{}{stop}", capitalised(text))
}

pub fn capitalised(text: &str) -> String {
    let mut chars = text.chars();
    chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).collect()
}

/// The route that a record would be resent by, or the queue that it would be returned to, if that is known.
pub fn destination(config: &Config, record: &Record) -> Option<String> {
    let Some(origin) = &record.detail.origin else { return Some(record.summary.place().to_owned()) };
    let source = config.last_source_for(&origin.queue_arn);
    let used = record.detail.destination.clone().filter(|_| !record.summary.state.is_at_rest());
    used.or_else(|| origin.destination(None, source)).map(|queue| Recipient::of(&queue).to_string())
}

/// `38 delivered, 2 failed`.
pub fn results(job: &JobSummary) -> String {
    let counts = [(job.failed.total(), "failed"), (job.skipped.total(), "skipped")];
    let counts = [(job.succeeded, job.success_word())].into_iter().chain(counts.into_iter().filter(|(n, _)| *n > 0));
    counts.map(|(number, word)| format!("{} {word}", thousands(number))).collect::<Vec<_>>().join(", ")
}

/// What nixie can tell of a job's returns.
pub fn returns(job: &JobSummary, now: Time) -> Option<String> {
    match (job.bounced, job.watching_until) {
        (0, Some(until)) => Some(format!(
            "It waits up to {} more, to see whether its first records come back to the dead-letter queue.",
            short_duration(until.since(now))
        )),
        (0, None) => job.unwatched.then(|| UNWATCHED.into()),
        (bounced, _) => Some(format!("{} failed again, and came back as new records.", thousands(bounced))),
    }
}

/// `paused by someone`, or `paused: ` and what went wrong.
pub fn halt(job: &JobSummary) -> String {
    match &job.stopped {
        Some(by @ Stopped::By(_)) => format!("{} {by}", job.state),
        Some(Stopped::Canary(why)) => format!("{}: one of its first records was not delivered: {why}", job.state),
        _ => format!("{}: {}", job.state, job.why),
    }
}

pub fn unreadable(number: usize) -> String {
    format!("{} left out, written by a newer nixie; upgrade this one", thousands(number))
}

/// Deliveries and failures in the last minute, and how many are retrying.
pub fn traffic(Traffic { last_minute, retrying, has_more, .. }: Traffic) -> [String; 3] {
    let more = if has_more { "+" } else { "" };
    [thousands(last_minute.delivered), thousands(last_minute.failed), format!("{}{more}", thousands(retrying))]
}
