//! The real handlers on the memory twins, with a paused clock.

mod aws_faults;
mod batches;
#[cfg(feature = "corpus")]
mod corpus;
mod credentials;
pub mod dead_letters;
mod events;
mod isolation;
mod jobs;
mod ledger;
mod leftovers;
pub mod lines;
mod lists;
pub mod ordered;
mod outages;
mod outcomes;
mod producers;
mod repairs;
mod returns;
mod steps;
mod traffic;
mod verify;

use std::time::Duration;

use futures::TryStreamExt;
use nixie_core::action::command::Action;
use nixie_core::record::HistoryKind;
use nixie_engine::operator::{Preview, in_sending_order};
use nixie_tests::service::answer;
use nixie_tests::world::{ROUTE, World};

const SECOND: Duration = Duration::from_secs(1);

/// A world whose route `main` has these further settings.
async fn world(settings: &str) -> World {
    World::new(&format!("{ROUTE}allow_plain_http = true\n{settings}")).await
}

/// The same, with a service that rejects everything.
async fn rejecting_world(settings: &str) -> World {
    let world = world(settings).await;
    world.service.always(answer(409, "Number 7 is taken"));
    world
}

async fn kinds(world: &World, id: &str) -> Vec<HistoryKind> {
    world.operator.full_record(id).await.unwrap().history.iter().map(|entry| entry.kind).collect()
}

async fn previews(world: &World, query: &str, action: Action) -> Vec<Preview> {
    let (config, targets) = (world.operator.config().await.unwrap(), in_sending_order(&world.list(query).await));
    world.operator.preview(config.into(), targets, action, "a reason").try_collect().await.unwrap()
}

/// Sends `count` messages of the type, with ids and JSON bodies made from their numbers. Gives the bodies, sorted.
async fn send_many(world: &World, message_type: &str, count: usize) -> Vec<String> {
    let mut bodies: Vec<_> = (0..count).map(|n| format!(r#"{{"of":"{message_type}","n":{n},"unit":"bad"}}"#)).collect();
    let message = |(n, body): (usize, &String)| {
        world.operator.new_message(message_type, Some(&format!("{message_type}-{n}")), body.clone())
    };
    world
        .operator
        .produce(&bodies.iter().enumerate().map(message).collect::<Result<Vec<_>, _>>().unwrap())
        .await
        .unwrap();
    bodies.sort();
    bodies
}

/// Text of any length that no compression would shrink much.
pub fn noise(length: usize) -> String {
    let mut chance = fastrand::Rng::with_seed(length as u64);
    std::iter::repeat_with(|| chance.char('!'..='~')).take(length).collect()
}
