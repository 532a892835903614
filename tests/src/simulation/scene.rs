//! What the whole cast of one run shares.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use nixie_core::time::{DAY, Time};
use nixie_memory::{MemoryStack, QueueSettings, VirtualClock};
use parking_lot::{Mutex, MutexGuard};

use super::Settings;
use super::chance::Chance;
use super::journal::Journal;
use super::partner::Partner;
use super::report::Reached;
use super::weather::Weather;
use super::wire::LaggingIndex;

pub const START: Time = Time(1_800_000_000_000);

pub struct Scene {
    /// The twins themselves, with no faults.
    pub stack: MemoryStack,
    pub index: LaggingIndex,
    pub partner: Partner,
    pub chance: Chance,
    pub weather: Weather,
    /// Other people's queues: three of dead letters, of which `ordered` is FIFO, and the two that those go back to.
    pub attached: String,
    pub imported: String,
    pub ordered: String,
    pub homes: [String; 2],
    journal: Mutex<Journal>,
    spell: Mutex<Spell>,
    trace: bool,
}

#[derive(Default)]
pub struct Spell {
    /// The faults have stopped for good.
    pub calm: bool,
    /// No function can run before this.
    pub dark_until: Time,
}

impl Scene {
    pub fn new(seed: u64, settings: Settings) -> Arc<Scene> {
        let chance = Chance::new(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let stack = MemoryStack::new(Arc::new(VirtualClock::new(START, !seed)));
        // What expires in a queue that nixie has not been pointed at yet is not nixie's loss.
        let lasting = QueueSettings { retention: DAY * 1000, ..QueueSettings::default() };
        let redriven =
            QueueSettings { visibility: Duration::from_secs(5), dead_letter_queue: Some("attached"), ..lasting };
        Arc::new(Scene {
            attached: stack.queues.create("attached", QueueSettings::default()),
            imported: stack.queues.create("imported", lasting),
            ordered: stack.queues.create("ordered.fifo", lasting),
            homes: ["orders", "orders.fifo"].map(|name| stack.queues.create(name, redriven)),
            partner: Partner::new(&stack),
            weather: Weather::choose(&chance),
            index: LaggingIndex::default(),
            journal: Mutex::default(),
            spell: Mutex::default(),
            trace: settings.trace,
            stack,
            chance,
        })
    }

    /// The true time, which nobody in the cast has.
    pub fn now(&self) -> Time {
        self.stack.ports.clock.now()
    }

    pub fn journal(&self) -> MutexGuard<'_, Journal> {
        self.journal.lock()
    }

    pub fn spell(&self) -> MutexGuard<'_, Spell> {
        self.spell.lock()
    }

    /// Whether a fault of this likelihood strikes now.
    pub fn strikes(&self, probability: f64) -> bool {
        !self.spell().calm && self.chance.hits(probability)
    }

    pub fn reach(&self, state: Reached) {
        self.journal().reach(state);
    }

    pub async fn pause(&self, shortest: Duration, longest: Duration) {
        tokio::time::sleep(self.chance.length(shortest, longest)).await;
    }

    pub fn trace(&self, event: fmt::Arguments) {
        if self.trace {
            println!(
                "{:>12.3} {}",
                self.now().since(START).as_secs_f64(),
                nixie_core::text::clip(&event.to_string(), 1500)
            );
        }
    }
}
