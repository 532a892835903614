//! Reading: lists, searches and the live feed.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::TryStreamExt;
use nixie_core::action::command::Action;
use nixie_core::query::Query;
use nixie_core::record::State;
use nixie_core::time::{MINUTE, Time};
use nixie_engine::operator::{Operator, Update};
use nixie_tests::faults::{Happens, with_fate};

use super::{SECOND, noise, rejecting_world, send_many};

#[tokio::test(start_paused = true)]
async fn a_list_has_every_record_once_and_the_newest_first() {
    let world = rejecting_world("").await;
    world.service.always(nixie_tests::service::answer(409, "").after(SECOND / 100));
    send_many(&world, "T", 2000).await;
    world.settle().await;
    let found: Vec<_> = world.operator.search(&Query::default()).try_collect().await.unwrap();
    let times: Vec<_> = found.iter().flat_map(|found| &found.matches).map(|summary| summary.changed_at).collect();
    assert!(times.len() == 2000 && times.is_sorted_by(|a, b| a >= b) && times[0] > times[1999]);
}

#[tokio::test(start_paused = true)]
async fn a_body_search_reads_small_and_large_bodies_and_stops_when_dropped() {
    let world = rejecting_world("").await;
    send_many(&world, "T", 500).await;
    world.fail("large", &format!("{} Needle", noise(200_000))).await;
    let ids = async |query| {
        world.list(query).await.into_iter().map(|summary| summary.id.to_string()).collect::<Vec<String>>()
    };
    assert_eq!(
        (ids("body:needle").await, ids(r#"body:"\"n\":417,""#).await),
        (vec!["large".into()], vec!["T-417".into()])
    );

    let reads = Arc::new(AtomicUsize::new(0));
    let counter = reads.clone();
    let counted = with_fate(
        &world.stack.ports,
        Arc::new(move |_| {
            counter.fetch_add(1, Ordering::Relaxed);
            Happens::Slowly(SECOND / 50)
        }),
    );
    let mut search = Operator::new(counted).search(&Query::parse("body:x", &[], Time(0)).unwrap());
    assert!(search.try_next().await.unwrap().unwrap().searched > 0);
    drop(search);
    world.pass(MINUTE).await;
    assert!(reads.load(Ordering::Relaxed) < 150, "{reads:?}");
}

#[tokio::test(start_paused = true)]
async fn the_feed_loads_what_is_open_follows_changes_and_then_goes_quiet() {
    let world = rejecting_world("").await;
    send_many(&world, "T", 300).await;
    world.pass(MINUTE).await;
    let (mut feed, mut states) = (world.operator.feed(), HashMap::new());
    let mut follow = async |seconds: u32| {
        let (until, mut last_size) = (tokio::time::Instant::now() + SECOND * seconds, 0);
        while tokio::time::Instant::now() < until {
            let (Update::Loaded(summaries) | Update::Changed(summaries)) = feed.next().await.unwrap() else { continue };
            last_size = summaries.len();
            states.extend(summaries.into_iter().map(|summary| (summary.id.to_string(), summary.state)));
        }
        (states.values().filter(|state| **state == State::Failed).count(), last_size)
    };
    assert_eq!(follow(3).await.0, 300);
    // The client is away for longer than the overlap, as a laptop is when it sleeps.
    world.act("T-1", Action::Archive).await.unwrap();
    world.act("T-2", Action::Archive).await.unwrap();
    world.fail("new", "x").await;
    world.pass(MINUTE * 10).await;
    assert_eq!(follow(2).await.0, 299);
    assert_eq!(follow(60).await, (299, 0));
}
