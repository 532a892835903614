//! Lambda and SQS at their worst: deliveries that repeat, come late or out of order, and instances that die.

use std::sync::Arc;

use nixie_core::time::{DAY, HOUR, MINUTE};
use nixie_core::wire::message::Received;
use nixie_engine::capture::CaptureStage;
use nixie_engine::commands::ResendStage;
use nixie_engine::ports::{Clock, Queues};
use nixie_engine::runtime::stage::{Input, Stage, StageName, run_batch};
use nixie_engine::send::SendStage;

use super::report::Reached;
use super::scene::Scene;
use super::weather::{MILLISECOND, SECOND};
use super::wire::Wire;

const RETENTION: std::time::Duration = DAY.saturating_mul(14);

/// One instance of a function after another, for ever.
pub async fn serve(scene: Arc<Scene>, name: StageName, url: String) {
    loop {
        let wire = Wire::new(&scene, name.as_str());
        let stage: Box<dyn Stage> = match name {
            StageName::Send => Box::new(SendStage::new(wire.ports(), wire.clone(), wire.clone())),
            StageName::Capture => Box::new(CaptureStage::new(wire.ports())),
            StageName::Resend => Box::new(ResendStage::new(wire.ports())),
        };
        while invoke(&wire, &*stage, &url).await.is_some() {}
    }
}

/// `None` if the instance died.
async fn invoke(wire: &Wire, stage: &dyn Stage, url: &str) -> Option<()> {
    let (scene, queues) = (&wire.scene, &wire.scene.stack.queues);
    let mut received = queues.receive(url, DAY * 100, None).await.unwrap();
    let dark_for = scene.spell().dark_until.since(scene.now());
    if !dark_for.is_zero() {
        tokio::time::sleep(dark_for).await;
        return Some(());
    }
    let is_fifo = url.ends_with(".fifo");
    if !is_fifo {
        scene.chance.shuffle(&mut received);
    }
    // Or a part of a batch would pass the rest.
    let is_late = is_fifo && scene.strikes(scene.weather.late);
    let mut batch: Vec<Input> = Vec::new();
    for mut received in received {
        let handle = received.receipt_handle.clone();
        if scene.now().since(received.sent_at) > RETENTION {
            queues.delete(url, &[handle]).await.unwrap();
        } else if !is_fifo && received.receive_count > 8 && scene.chance.hits(0.3) {
            // What comes back again and again is polling, and at full speed it would be most of the run's cost.
            queues.hide(url, &handle, SECOND * 60).await.unwrap();
        } else if is_late
            || batch.iter().any(|input| input.received.id == received.id)
            || (!is_fifo && scene.strikes(scene.weather.late))
        {
            scene.reach(Reached::LateDelivery);
            let delay = SECOND * scene.chance.length(SECOND, MINUTE * 20).as_secs() as u32;
            queues.hide(url, &handle, delay).await.unwrap();
        } else {
            duplicate(scene, url, &received);
            received.sender = scene.journal().senders.get(&received.id).cloned().unwrap_or_default();
            scene.trace(format_args!("receive {} #{}: {}", received.id, received.receive_count, received.message.body));
            batch.push(received.into());
        }
    }
    // An invocation takes time even when none of its calls does.
    scene.pause(MILLISECOND, MILLISECOND * 50).await;
    let timeout = scene.weather.function_timeout;
    let report = wire.survive(timeout, run_batch(stage, &batch, wire.now() + timeout)).await?;
    for Input { received, .. } in batch.iter().filter(|input| !report.unfinished.contains(&input.received.id)) {
        if scene.strikes(scene.weather.duplicate / 2.0) {
            scene.reach(Reached::IgnoredDelete);
        } else {
            queues.delete(url, std::slice::from_ref(&received.receipt_handle)).await.unwrap();
        }
    }
    Some(())
}

/// The copy comes at once, to race this one, or at any time until the message expires. Its count may start again.
/// A FIFO queue makes no copies, but a delete that fails brings a message back there too.
fn duplicate(scene: &Scene, url: &str, received: &Received) {
    // Copies of copies must die out, even of a message that is received every few seconds.
    if received.sequence.is_some()
        || !scene.strikes(scene.weather.duplicate / f64::from(received.receive_count).powi(2))
    {
        return;
    }
    scene.reach(Reached::DuplicateDelivery);
    let (shortest, longest) = scene.chance.pick(&[(MILLISECOND, SECOND), (SECOND, HOUR), (HOUR * 12, RETENTION)]);
    let copy = Received { receive_count: scene.chance.pick(&[0, received.receive_count]), ..received.clone() };
    scene.stack.queues.place(url, copy, scene.chance.length(shortest, longest)).unwrap();
}

/// One scheduled sweep. An instance is kept until it dies, as its config is dear to parse.
pub struct Sweeper(Arc<Wire>, ResendStage);

impl Sweeper {
    pub fn new(scene: &Arc<Scene>) -> Sweeper {
        let wire = Wire::new(scene, "sweep");
        let stage = ResendStage::new(wire.ports());
        Sweeper(wire, stage)
    }

    pub async fn sweep(&mut self) {
        let Sweeper(wire, stage) = &*self;
        let timeout = wire.scene.weather.function_timeout;
        wire.scene.trace(format_args!("sweep"));
        if wire.survive(timeout, stage.sweep(wire.now() + timeout)).await.is_none() {
            *self = Sweeper::new(&wire.scene);
        }
    }
}
