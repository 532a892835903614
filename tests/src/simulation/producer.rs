//! Sends the letters: to routes, to nowhere, into other people's dead-letter queues, twice, and under each other's ids.

use std::sync::Arc;
use std::time::Duration;

use nixie_core::delivery::mark::{Internal, Ticket};
use nixie_core::time::{DAY, MINUTE};
use nixie_core::wire::content::INLINE_BYTES;
use nixie_core::wire::message::{ID_ATTRIBUTE, Message, TYPE_ATTRIBUTE};
use nixie_engine::ports::Queues;

use super::letter::{Kind, Letter};
use super::report::Reached;
use super::scene::Scene;
use super::weather::MILLISECOND;

/// Sends `count` letters, in bursts, over about `length`.
pub async fn produce(scene: Arc<Scene>, count: usize, length: Duration) {
    let first = scene.journal().letters.len();
    for _ in 0..count {
        if scene.chance.hits(0.2) {
            scene.pause(MILLISECOND * 100, length * 10 / count.max(10) as u32).await;
        }
        let letter = write(&scene, first, None);
        send(&scene, &letter).await;
        if letter.id.is_some() && scene.strikes(scene.weather.duplicate) {
            tokio::spawn(repeat(scene.clone(), letter));
        }
    }
}

pub fn write(scene: &Scene, first: usize, kind: Option<Kind>) -> Letter {
    let (chance, mut journal) = (&scene.chance, scene.journal());
    let number = journal.letters.len();
    let recent = first + chance.below(number - first + 1);
    let extends_a_line = journal.letters.last().is_some_and(|last| last.in_line) && chance.hits(0.6);
    let kind = match chance.below(100) {
        _ if kind.is_some() => kind.unwrap(),
        _ if extends_a_line => Kind::DeadLetter,
        0..33 => Kind::Plain,
        33..50 => Kind::Keyed,
        50..73 => Kind::Chain,
        73..86 => Kind::Built,
        86..95 => Kind::DeadLetter,
        95..97 => Kind::Stray,
        97..99 => Kind::Forged(recent),
        _ => Kind::Unreadable,
    };
    let is_routed = matches!(kind, Kind::Plain | Kind::Keyed | Kind::Chain | Kind::Built | Kind::Stray);
    let mut letter = Letter {
        number,
        kind,
        id: None,
        taken: chance.hits(scene.weather.taken),
        poison: chance.hits(0.03),
        padding: 0,
        in_line: kind == Kind::DeadLetter && (extends_a_line || chance.hits(0.4)),
        group: (is_routed && chance.hits(scene.weather.in_groups)).then(|| chance.below(2 + number / 15)),
        written: journal.tick(scene.now(), "letter"),
        latin: chance.hits(0.1),
        reported_delivered: false,
        reported_bare: false,
    };
    if let Kind::Trial(_) = kind {
        (letter.taken, letter.poison) = (false, false);
    } else if !letter.message_type().is_empty() && chance.hits(0.7) {
        letter.id = Some(format!("m{}", if chance.hits(0.06) { recent } else { number }));
    }
    if chance.hits(if kind == Kind::Built { 0.05 } else { 0.01 }) {
        letter.padding = INLINE_BYTES;
    }
    journal.by_fingerprint.insert(letter.fingerprint(), number);
    journal.letters.push(letter.clone());
    journal.posts.push(Vec::new());
    letter
}

pub async fn send(scene: &Scene, letter: &Letter) {
    let (urls, mut message) = (&scene.stack.ports.urls, Message::new(letter.body()));
    if let Some(id) = &letter.id {
        message = message.with(ID_ATTRIBUTE, id);
    }
    let url = match letter.kind {
        Kind::DeadLetter if letter.in_line => &scene.ordered,
        Kind::DeadLetter => scene.chance.pick(&[&scene.attached, &scene.imported]),
        Kind::Unreadable => scene.chance.pick(&[&urls.send, &urls.capture, &urls.resend]),
        _ if letter.group.is_some() => &urls.ordered,
        _ => &urls.send,
    };
    message = match letter.kind {
        Kind::DeadLetter if letter.in_line => {
            Message { group: Some("g".into()), deduplication_id: Some(letter.number.to_string()), ..message }
        }
        Kind::DeadLetter => message,
        Kind::Forged(_) | Kind::Unreadable => message.with(Ticket::ATTRIBUTE, "1"),
        _ => message.with(TYPE_ATTRIBUTE, letter.message_type()),
    };
    if let Some(group) = letter.group {
        // A repeat comes under another id, as it would after the five minutes in which SQS drops it.
        let deduplication_id = Some(scene.stack.ports.clock.new_id());
        message = Message { group: Some(format!("g{group}")), deduplication_id, ..message };
    }
    scene.stack.queues.send(url, &[message]).await.unwrap().remove(0).unwrap();
}

/// A repeat is promised to be absorbed while the ledger lasts, so it comes early enough to be handled by then.
async fn repeat(scene: Arc<Scene>, letter: Letter) {
    let longest = scene.chance.pick(&[MINUTE, DAY * 12]);
    scene.pause(longest / 10_000, longest).await;
    scene.reach(Reached::ProducerRepeat);
    send(&scene, &letter).await;
}
