//! What a message costs: the real handlers' requests and capacity units, counted on the memory twins.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use nixie_core::time::MINUTE;
use nixie_engine::capture::CaptureStage;
use nixie_engine::commands::ResendStage;
use nixie_engine::fault::Result;
use nixie_engine::ports::{Index, Item, Key, Page, Ports, Put, Range, Table};
use nixie_engine::runtime::stage::Stage;
use nixie_engine::send::SendStage;
use nixie_memory::poller::poll_once;
use nixie_tests::faults::{Api, Happens};
use nixie_tests::service::answer;
use nixie_tests::world::{World, resend};
use parking_lot::Mutex;

use crate::measure::{figure, heading, row};
use crate::samples::{TYPE, document};

/// US dollars a million, in us-east-1: an SQS request, a Lambda call, a write unit and a read unit.
const PRICES: [f64; 4] = [0.40, 0.20, 0.625, 0.125];
const MESSAGES: usize = 100;

/// In the order of `PRICES`, and then the table's requests.
type Meter = Arc<Mutex<[f64; 5]>>;

struct MeteredTable {
    inner: Arc<dyn Table>,
    meter: Meter,
}

fn size(item: &Item, with_detail: bool) -> usize {
    let keys = [None, Some(Index::Changes), Some(Index::Work)].into_iter().filter_map(|view| item.key_in(view));
    let keys: usize = keys.map(|key| key.partition.len() + key.sort.len() + 20).sum();
    keys + item.data.len() + if with_detail { item.detail.as_ref().map_or(0, String::len) + 60 } else { 0 }
}

impl MeteredTable {
    fn count(&self, write_units: usize, read_bytes: impl IntoIterator<Item = usize>) {
        let mut meter = self.meter.lock();
        meter[2] += write_units as f64;
        meter[3] += read_bytes.into_iter().map(|bytes| bytes.div_ceil(4096).max(1)).sum::<usize>() as f64;
        meter[4] += 1.0;
    }
}

#[async_trait]
impl Table for MeteredTable {
    async fn get(&self, key: &Key) -> Result<Option<Item>> {
        self.inner.get(key).await.inspect(|item| self.count(0, [item.as_ref().map_or(0, |item| size(item, true))]))
    }

    async fn get_many(&self, keys: &[Key]) -> Result<Vec<Item>> {
        self.inner.get_many(keys).await.inspect(|items| self.count(0, items.iter().map(|item| size(item, true))))
    }

    /// A transaction costs double. An index is charged for each entry that is added, and each that is removed.
    async fn put(&self, puts: &[Put]) -> Result<bool> {
        let mut units = 0;
        for Put { item, .. } in puts {
            let old = self.inner.get(&item.key).await?;
            let versions = || old.iter().chain([item]);
            units += versions().map(|item| size(item, true)).max().unwrap().div_ceil(1024) * puts.len().min(2);
            units += versions()
                .map(|item| (item.changes.iter().chain(&item.work).count()) * size(item, false).div_ceil(1024))
                .sum::<usize>();
        }
        self.count(units, []);
        self.inner.put(puts).await
    }

    async fn delete(&self, key: &Key) -> Result<()> {
        self.count(1, []);
        self.inner.delete(key).await
    }

    async fn query(&self, range: &Range) -> Result<Page> {
        self.inner
            .query(range)
            .await
            .inspect(|page| self.count(0, [page.items.iter().map(|item| size(item, true)).sum()]))
    }
}

pub fn run() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    heading(
        "One 4 KB message",
        &["SQS requests", "Lambda calls", "Write units", "Read units", "Table requests", "USD a million"],
    );
    runtime.block_on(async {
        measure(&[("Delivered", 200)]).await;
        measure(&[("Failed and captured", 409), ("Then repaired and delivered", 200)]).await;
    });
}

/// One message a second, so that nothing is shared within a batch. A second round repairs what the first left.
async fn measure(rounds: &[(&str, u16)]) {
    let mut world = World::new(&nixie_sample::story::config("http://service")).await;
    world.kill();
    let meter = Meter::default();
    let counter = meter.clone();
    world.fate(move |call| {
        counter.lock()[0] += f64::from(call.api == Api::Queues);
        Happens::Works
    });
    let ports = Ports {
        table: Arc::new(MeteredTable { inner: world.stack.table.clone(), meter: meter.clone() }),
        ..world.ports.clone()
    };
    let send = SendStage::new(ports.clone(), world.stack.secrets.clone(), Arc::new(world.service.clone()));
    let stages: [&dyn Stage; 3] = [&ResendStage::new(ports.clone()), &send, &CaptureStage::new(ports.clone())];
    for (round, (label, status)) in rounds.iter().enumerate() {
        world.service.always(answer(*status, "<Response IsTransactionSuccessful=\"1\"/>"));
        for id in (0..MESSAGES).map(|n| n.to_string()) {
            let begin = async {
                match round {
                    0 => world.send(TYPE, &id, &document(4096)).await,
                    _ => world
                        .operator
                        .act((&world.record(&id).await.summary).into(), resend(&[("record-number", "8")]), "bench")
                        .await
                        .unwrap(),
                }
            };
            let work = async {
                world.pass(MINUTE / 60).await;
                for (stage, url) in stages.map(|stage| (stage, stage.name().queue(&ports.urls))) {
                    if !world.stack.queues.contents(url).is_empty() {
                        poll_once(stage, url, Duration::ZERO).await.unwrap();
                        meter.lock()[1] += 1.0;
                    }
                }
            };
            tokio::join!(begin, work);
            // The producer's or the operator's own send.
            meter.lock()[0] += 1.0;
        }
        assert_eq!((world.queued(), world.service.count_of(*status)), (0, MESSAGES));
        let each = std::mem::take(&mut *meter.lock()).map(|total| total / MESSAGES as f64);
        row(
            label,
            each.into_iter()
                .map(figure)
                .chain([format!("{:.2}", each.iter().zip(PRICES).map(|(count, price)| count * price).sum::<f64>())]),
        );
    }
}
