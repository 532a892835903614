//! Which of a region's queues hold dead letters, and how far it is safe to look into one.

use std::collections::HashMap;

use crate::wire::message::queue_name;

/// Why a queue is taken for a dead-letter queue. Only a redrive policy can be seen from SQS: Lambda, SNS, EventBridge and
/// frameworks keep theirs to themselves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sign {
    None,
    /// Such as `error`, which a live queue can be called too.
    Hint,
    Name,
    Redrive,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Queue {
    pub name: String,
    pub sign: Sign,
    /// The queues whose redrive policies name it.
    pub sources: Vec<String>,
    /// The queue that its own redrive policy names.
    pub moves_to: Option<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Peeking {
    /// And why.
    Never(String),
    /// Only the first few, since nothing may be hidden even for a moment.
    Unhidden,
    /// It can hide some for a moment, to see the ones behind.
    Hiding,
}

/// Each queue is its ARN, and the one in its redrive policy.
pub fn classify(queues: &[(&str, Option<&str>)]) -> Vec<Queue> {
    let mut sources: HashMap<String, Vec<String>> = HashMap::new();
    for (arn, target) in queues {
        if let Some(target) = target {
            sources.entry((*target).into()).or_default().push((*arn).into());
        }
    }
    // A word ends at a mark, at the next word's capital, or at the hash that the CDK adds.
    let word =
        |words| regex::Regex::new(&format!("(?i:(?:{words})(?:queue)?)(?:$|[^A-Za-z]|[A-Z][a-z]|[A-F0-9]{{8}})"));
    let [dead, working, hint] = [
        "dlq|dead[-_]?letters?",
        "replay|redrive|reprocess|work(?:er)?",
        "dead|errors?|fail(?:ed|ures?)?|poison|skipped",
    ]
    .map(|words| word(words).expect("the words make a pattern"));
    let one = |(arn, target): &(&str, Option<&str>)| {
        let (name, sources) = (queue_name(arn), sources.remove(*arn).unwrap_or_default());
        let sign = match () {
            () if !sources.is_empty() => Sign::Redrive,
            () if target.is_some() => Sign::None,
            // `dlq-replay` is where someone works on dead letters, and `replay-dlq` is where they end up.
            () if dead.find_iter(name).last().is_some_and(|it| !working.is_match(&name[it.start()..])) => Sign::Name,
            () if dead.is_match(name) || hint.is_match(name) => Sign::Hint,
            () => Sign::None,
        };
        Queue { name: name.into(), sign, sources, moves_to: target.map(|it| queue_name(it).into()) }
    };
    queues.iter().map(one).collect()
}

impl Queue {
    pub fn peeking(&self) -> Peeking {
        let name = &self.name;
        match &self.moves_to {
            Some(next) => Peeking::Never(format!(
                "{name} has a redrive policy, so one more receive could move a message to {next}; peek at {next}, or import {name}"
            )),
            // A hidden message holds up its FIFO group, and is kept from any consumer that the queue may have.
            None if name.ends_with(".fifo") || self.sign < Sign::Name => Peeking::Unhidden,
            None => Peeking::Hiding,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_sure_dead_letter_queue_that_is_no_fifo_has_messages_hidden() {
        let queues = [
            ("orders", Some("left")),
            ("left", None),
            ("Bill-DLQ", None),
            ("a-dlq.fifo", None),
            ("error", None),
            ("live", None),
        ];
        let found: Vec<_> = classify(&queues).iter().map(|it| (it.sign, it.sources.len(), it.peeking())).collect();
        assert!(matches!(&found[0], (Sign::None, 0, Peeking::Never(why)) if why.contains("peek at left")));
        let rest = [
            (Sign::Redrive, 1, Peeking::Hiding),
            (Sign::Name, 0, Peeking::Hiding),
            (Sign::Name, 0, Peeking::Unhidden),
            (Sign::Hint, 0, Peeking::Unhidden),
            (Sign::None, 0, Peeking::Unhidden),
        ];
        assert_eq!(found[1..], rest);
    }

    #[test]
    fn a_name_counts_by_its_words() {
        for (sign, names) in [
            (Sign::Name, "ordersdlq orders-dlq-prod OrdersDeadLetterQueue App-BillDLQA1B2C3D4-x worker_dead_letters"),
            (Sign::Hint, "dlq-replay-work billing_error failed-jobs"),
            (Sign::None, "handlqueue HANDLQUEUE deadline-reminders failover-events"),
        ] {
            names.split(' ').for_each(|name| assert_eq!(classify(&[(name, None)])[0].sign, sign, "{name}"));
        }
    }
}
