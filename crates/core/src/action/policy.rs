//! Whose policy a record is under. Functions and clients all ask here.

use crate::config::{Config, Policy, Route, Source};
use crate::dead_letter;
use crate::record::{Fields, Record, Summary};
use crate::wire::message::Attributes;

/// That of its route or source, and the last that it had if the config no longer has that.
pub fn policy<'a>(config: &'a Config, summary: &Summary) -> Policy<'a> {
    let Some(name) = summary.source.as_deref() else {
        return config.route_of(&summary.message_type, summary.route.as_deref()).map(Route::policy).unwrap_or_default();
    };
    let queue = summary.queue.as_deref().unwrap_or(name);
    let by_queue = config.last_source_for(queue);
    let by_name = || config.sources.get(name).filter(|_| summary.queue.is_none());
    by_queue.or_else(by_name).map(Source::policy).unwrap_or_default()
}

/// A dead letter with its queue, and the name that the config has for that now, unless it has both already.
pub fn with_source_named(record: &Record, config: &Config) -> Option<Record> {
    let queue = &*record.detail.origin.as_ref()?.queue_arn;
    let (source, queue) = (Some(config.source_name(queue).into()), Some(queue.into()));
    (record.summary.source != source || record.summary.queue != queue)
        .then(|| Record { summary: Summary { source, queue, ..record.summary.clone() }, detail: record.detail.clone() })
}

/// A dead letter as it was found.
pub type Arrived = (String, Attributes);

/// An open record's summary as the config would make it now, given its body.
pub fn reread(record: &Record, config: &Config, body: &str, arrived: Option<Arrived>) -> Summary {
    let mut summary =
        Summary { fields: Fields::of(body, policy(config, &record.summary).fields), ..record.summary.clone() };
    if let Some((origin, (original, attributes))) = record.detail.origin.as_ref().zip(arrived) {
        let letter =
            dead_letter::open(&origin.arrival(original, attributes), config.last_source_for(&origin.queue_arn));
        summary.message_type = letter.message_type.as_str().into();
        summary.set_reason(&letter.reason);
        if record.detail.generation == 0 {
            summary.failed_at = summary.failed_at.min(record.detail.sent_at);
        }
    }
    summary
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_keeps_its_last_policy_until_another_names_it() {
        let route = |name: &str, takes: &str| format!("[routes.{name}]\ntypes = ['{takes}']\nurl = 'http://x/'\n");
        let source = |name: &str| format!("[sources.{name}]\nqueue = 'dlq'\n");
        let strict = format!("{}require_reason = true\n{}require_reason = true", route("r", "T"), source("s"));
        let routed = Summary { message_type: "T".into(), route: Some("r".into()), ..Summary::default() };
        let dead =
            Summary { source: Some("dlq".into()), queue: Some("arn:aws:sqs:r:1:dlq".into()), ..Summary::default() };
        for (now, required) in [
            (strict.clone(), [true, true]),
            (String::new(), [true, true]),
            (route("all", "*"), [true, true]),
            (route("renamed", "T"), [false, true]),
            (source("renamed"), [true, false]),
        ] {
            let mut config = Config::parse(&now).unwrap();
            config.remember(Config::parse(&strict).unwrap());
            assert_eq!([&routed, &dead].map(|summary| policy(&config, summary).require_reason), required, "{now}");
        }
    }
}
