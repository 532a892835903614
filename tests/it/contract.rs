//! What the engine relies on from each port. It runs here on the memory twins, and in `stack::shared` on the emulators.

use std::sync::Arc;
use std::time::Duration;

use nixie_core::time::{DAY, Time};
use nixie_core::wire::message::{MAX_BYTES, Message, Received, same_queue};
use nixie_engine::fault::FaultKind;
use nixie_engine::ports::{Blobs, Expect, Index, Item, Key, Put, Queues, Range, Table};
use nixie_memory::{MemoryStack, QueueSettings, VirtualClock};
use nixie_tests::stack::PATIENCE;
use nixie_tests::world::{START, until};

use crate::engine::dead_letters::ten_attributes;

fn put(partition: &str, sort: &str, stamp: &str, expect: Expect) -> Put {
    let item =
        Item { key: Key::new(partition, sort), stamp: stamp.into(), data: format!("data {stamp}"), ..Item::default() };
    Put::new(item, expect)
}

pub async fn table(table: &dyn Table, name: &str) {
    conditions(table, &format!("{name}#conditions")).await;
    ranges(table, &format!("{name}#ranges")).await;
    large_pages(table, &format!("{name}#large")).await;
}

async fn conditions(table: &dyn Table, partition: &str) {
    let stamp = |stamp: &str| Expect::Stamp(stamp.into());
    let mut first = put(partition, "a", "1", Expect::Nothing);
    first.item.detail = Some("\"東\u{0}".into());
    first.item.expires = Some(Time(4_000_000_000_000));
    for (put, applies) in [
        (put(partition, "a", "0", stamp("absent")), false),
        (first.clone(), true),
        (first.clone(), true),
        (put(partition, "a", "2", Expect::Nothing), false),
        (put(partition, "a", "2", stamp("0")), false),
    ] {
        assert_eq!(table.put(std::slice::from_ref(&put)).await.unwrap(), applies, "{put:?}");
    }
    assert_eq!(table.get(&first.item.key).await.unwrap(), Some(first.item));

    let together =
        |expected: &str| [put(partition, "b", "3", Expect::Nothing), put(partition, "a", "3", stamp(expected))];
    assert!(!table.put(&together("stale")).await.unwrap());
    assert_eq!(table.get(&Key::new(partition, "b")).await.unwrap(), None);
    assert!(table.put(&together("1")).await.unwrap() && table.put(&together("1")).await.unwrap());

    let racers: Vec<_> = (0..12)
        .map(|n| {
            [put(partition, "a", &format!("r{n}"), stamp("3")), put(partition, "c", &format!("r{n}"), Expect::Anything)]
        })
        .collect();
    let results = futures::future::join_all(racers.iter().map(|puts| table.put(puts))).await;
    assert_eq!(results.iter().filter(|result| **result == Ok(true)).count(), 1);

    let removing = |expected: &str| [Put::removal(Key::new(partition, "b")), put(partition, "d", "4", stamp(expected))];
    assert!(!table.put(&removing("stale")).await.unwrap());
    assert!(table.get(&Key::new(partition, "b")).await.unwrap().is_some());
    assert!(table.put(&[put(partition, "d", "3", Expect::Nothing)]).await.unwrap());
    assert!(table.put(&removing("3")).await.unwrap() && table.put(&removing("3")).await.unwrap());
    assert_eq!(table.get(&Key::new(partition, "b")).await.unwrap(), None);

    table.delete(&Key::new(partition, "b")).await.unwrap();
    table.delete(&Key::new(partition, "b")).await.unwrap();
    let found = table.get_many(&["a", "b", "c"].map(|sort| Key::new(partition, sort))).await.unwrap();
    assert!(found.len() == 2 && found[0].stamp == found[1].stamp);

    let mut too_large = put(partition, "d", "1", Expect::Anything);
    too_large.item.data = "x".repeat(410_000);
    assert_eq!(table.put(&[too_large]).await.unwrap_err().kind, FaultKind::Invalid);
}

async fn pages(table: &dyn Table, mut range: Range) -> Vec<Vec<Item>> {
    let mut pages = Vec::new();
    loop {
        let page = table.query(&range).await.unwrap();
        pages.push(page.items);
        let Some(next) = page.next else { return pages };
        range.after = Some(next);
    }
}

async fn ranges(table: &dyn Table, partition: &str) {
    for n in 0..7 {
        let mut put = put(partition, &n.to_string(), "1", Expect::Anything);
        put.item.detail = Some("not in an index".into());
        put.item.changes = Some(Key::new(partition, (9 - n).to_string()));
        put.item.work = (n % 2 == 0).then(|| Key::new(partition, n.to_string()));
        table.put(&[put]).await.unwrap();
    }
    table.put(&[put(partition, "6", "2", Expect::Anything)]).await.unwrap();
    let all = Range { partition: partition.into(), limit: Some(2), ..Range::default() };
    let bound = |sort: &str| Some(sort.to_owned());
    for (range, expected) in [
        (all.clone(), "0123456"),
        (Range { from: bound("2"), to: bound("5"), descending: true, ..all.clone() }, "5432"),
        (Range { index: Some(Index::Changes), ..all.clone() }, "543210"),
        (Range { index: Some(Index::Changes), from: bound("6"), descending: true, ..all.clone() }, "0123"),
        (Range { index: Some(Index::Work), to: bound("3"), ..all.clone() }, "02"),
    ] {
        let sorts = |items: &Vec<Item>| items.iter().map(|item| item.key.sort.as_str()).collect::<String>();
        let look = async || Some(pages(table, range.clone()).await.concat()).filter(|items| sorts(items) == expected);
        let items = until(&format!("{range:?} gives {expected}"), Duration::from_secs(20), look).await;
        assert_eq!((items[0].detail.is_some(), &*items[0].data), (range.index.is_none(), "data 1"));
    }
}

async fn large_pages(table: &dyn Table, partition: &str) {
    for n in 0..6 {
        let mut put = put(partition, &n.to_string(), "1", Expect::Anything);
        put.item.data = "x".repeat(390_000);
        table.put(&[put]).await.unwrap();
    }
    assert_eq!(pages(table, Range { partition: partition.into(), ..Range::default() }).await.concat().len(), 6);
}

async fn receive(queues: &dyn Queues, url: &str) -> Vec<Received> {
    until("a message arrives", PATIENCE, async || {
        Some(queues.receive(url, Duration::from_secs(1), None).await.unwrap()).filter(|batch| !batch.is_empty())
    })
    .await
}

/// Both queues are empty, and keep messages 14 days.
pub async fn queues(queues: &dyn Queues, standard: &str, fifo: &str) {
    for message in [ten_attributes(), Message::new("\"\r\n東".repeat(MAX_BYTES / 8))] {
        let id = queues.send(standard, std::slice::from_ref(&message)).await.unwrap().remove(0).unwrap();
        let first = receive(queues, standard).await.remove(0);
        assert!(first.message == message && same_queue(&first.queue_arn, standard));
        assert_eq!((&first.id, first.receive_count, first.sender.is_empty()), (&id, 1, false));
        assert!(queues.receive(standard, Duration::ZERO, None).await.unwrap().is_empty());
        let info = queues.describe(standard).await.unwrap();
        assert_eq!((info.visible, info.hidden, info.retention, info.dead_letter_queue), (0, 1, DAY * 14, None));
        assert!(queues.list().await.unwrap().iter().any(|listed| same_queue(listed, standard)));

        queues.hide(standard, &first.receipt_handle, Duration::from_secs(1)).await.unwrap();
        let again = receive(queues, standard).await.remove(0);
        assert_eq!((again.id, again.receive_count, again.sent_at), (id, 2, first.sent_at));
        queues.delete(standard, &[again.receipt_handle]).await.unwrap();
        assert_eq!(queues.describe(standard).await.unwrap().hidden, 0);
    }
    let missing = format!("{standard}-missing");
    assert_eq!(queues.describe(&missing).await.unwrap_err().kind, FaultKind::Missing);
    assert_eq!(queues.send(&missing, &[Message::new("x")]).await.unwrap_err().kind, FaultKind::Missing);

    let in_group = |body: &str, key: &str| Message {
        group: Some("g".into()),
        deduplication_id: Some(key.into()),
        ..Message::new(body)
    };
    for message in [in_group("first", "1"), in_group("swallowed", "1"), in_group("second", "2")] {
        queues.send(fifo, &[message]).await.unwrap().remove(0).unwrap();
    }
    let mut received = Vec::new();
    while received.len() < 2 {
        let batch = receive(queues, fifo).await;
        queues.delete(fifo, &batch.iter().map(|each| each.receipt_handle.clone()).collect::<Vec<_>>()).await.unwrap();
        received.extend(batch);
    }
    let seen: Vec<_> = received.iter().map(|each| (&*each.message.body, each.message.group.as_deref())).collect();
    assert_eq!(seen, [("first", Some("g")), ("second", Some("g"))]);
    assert!(
        received.iter().map(|each| each.sequence.as_ref().unwrap().parse::<u128>().unwrap()).is_sorted_by(|a, b| a < b)
    );
}

pub async fn blobs(blobs: &dyn Blobs, name: &str) {
    let key = |leaf: &str| format!("bodies/{name}/{leaf}");
    assert_eq!(blobs.get(&key("a")).await.unwrap(), None);
    for leaf in ["b", "a", "c"] {
        blobs.put(&key(leaf), b"\0\xff").await.unwrap();
    }
    blobs.delete(&key("c")).await.unwrap();
    blobs.delete(&key("c")).await.unwrap();
    assert_eq!(blobs.get(&key("a")).await.unwrap(), Some(b"\0\xff".into()));
    assert_eq!(blobs.list(&key(""), None).await.unwrap(), [key("a"), key("b")]);
    assert_eq!(blobs.list(&key(""), Some(&key("a"))).await.unwrap(), [key("b")]);
}

fn twins() -> MemoryStack {
    MemoryStack::new(Arc::new(VirtualClock::new(START, 1)))
}

#[tokio::test(start_paused = true)]
async fn the_memory_twins_keep_the_contract() {
    let stack = twins();
    table(&*stack.table, "t").await;
    let [standard, fifo] = ["standard", "ordered.fifo"].map(|name| stack.queues.create(name, QueueSettings::default()));
    queues(&*stack.queues, &standard, &fifo).await;
    blobs(&*stack.blobs, "t").await;
}

#[tokio::test(start_paused = true)]
async fn the_memory_twins_hold_the_limits_that_the_emulators_let_pass() {
    let stack = twins();
    let (queues, url) = (&stack.queues, &stack.ports.urls.send);
    for message in
        [ten_attributes().with("eleventh", "x"), Message::new("\u{ffff}"), Message::new("x").with("empty", "")]
    {
        assert!(queues.send(url, &[message]).await.unwrap()[0].is_err());
    }
    assert!(queues.send(url, &[Message::new("x".repeat(MAX_BYTES)).with("a", "b")]).await.is_err());
    assert!(queues.send(url, &vec![Message::new("x"); 11]).await.is_err());
    queues.send(url, &[Message::new("x")]).await.unwrap();
    tokio::time::sleep(DAY * 15).await;
    assert_eq!(queues.contents(url), []);

    let mut long_key = put("p", "s", "1", Expect::Anything);
    long_key.item.changes = Some(Key::new("p", "x".repeat(1025)));
    assert!(stack.table.put(&[long_key]).await.is_err());
    assert!(
        stack.table.put(&[put("p", "s", "1", Expect::Anything), put("p", "s", "2", Expect::Anything)]).await.is_err()
    );
}
