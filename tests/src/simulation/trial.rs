//! With no other fault, healthy messages must get past bad ones on their own route, and past a slow route.

use std::sync::Arc;
use std::time::Duration;

use nixie_core::time::MINUTE;
use tokio::time::sleep;

use super::letter::Kind;
use super::producer::{send, write};
use super::report::{Breach, Reached};
use super::scene::Scene;
use super::weather::SECOND;

pub async fn run(scene: Arc<Scene>) {
    let route = scene.chance.pick(&["trial", "keyed-trial", "slow-trial"]);
    if route == "slow-trial" {
        produce(&scene, route, 90, false).await;
        // No invocation can end during a call, so the first slow ones do hold the queue.
        sleep(SECOND * 15).await;
        return require_delivered(&scene, "trial", SECOND * 3, Reached::PassedSlowRoute).await;
    }
    produce(&scene, route, 20, true).await;
    scene.pause(MINUTE, MINUTE * 20).await;
    for _ in 0..8 {
        require_delivered(&scene, route, SECOND * 90, Reached::PassedPoison).await;
    }
}

async fn produce(scene: &Scene, route: &'static str, count: usize, poison: bool) -> Vec<usize> {
    let mut numbers = Vec::new();
    for _ in 0..count {
        let letter = write(scene, 0, Some(Kind::Trial(route)));
        scene.journal().letters[letter.number].poison = poison;
        send(scene, &letter).await;
        numbers.push(letter.number);
    }
    numbers
}

async fn require_delivered(scene: &Scene, route: &'static str, within: Duration, reached: Reached) {
    let numbers = produce(scene, route, 2, false).await;
    sleep(within).await;
    let mut journal = scene.journal();
    match numbers.into_iter().find(|number| !journal.posts[*number].iter().any(|post| post.applied)) {
        Some(number) => {
            journal.breaches.push((Breach::Starved, format!("letter {number} waited over {within:?} on {route}")))
        }
        None => journal.reach(reached),
    }
}
