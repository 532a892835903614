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
    let one = |(arn, target): &(&str, Option<&str>)| {
        let (name, sources) = (queue_name(arn), sources.remove(*arn).unwrap_or_default());
        let letters = name.to_lowercase().replace(['-', '_'], "");
        let has = |words: &[&str]| words.iter().any(|word| letters.contains(word));
        let sign = match () {
            () if !sources.is_empty() => Sign::Redrive,
            () if target.is_some() => Sign::None,
            () if has(&["dlq", "deadletter"]) => Sign::Name,
            () if has(&["dead", "error", "fail", "poison", "skipped"]) => Sign::Hint,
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
}
