//! One process's connection to AWS, on which any call can fail in any way, and the process can die.

mod index;
mod ports;

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures::future::{Either, select};
use nixie_core::time::{MINUTE, Time};
use nixie_engine::fault::{Fault, Result};
use nixie_engine::ports::{Clock, Ports};
use parking_lot::Mutex;
use tokio::sync::Notify;

pub use self::index::LaggingIndex;
use super::journal::Tick;
use super::report::Reached;
use super::scene::Scene;
use super::weather::{MILLISECOND, SECOND};

#[derive(Clone, Copy, Debug)]
enum Api {
    Table,
    Queues,
    Blobs,
    Secrets,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mishap {
    Throttle,
    LostReply,
    Hang,
    /// Reported as failed, and applied some time later, even if the process has died by then.
    Straggle,
    CrashBefore,
    CrashAfter,
}

pub struct Wire {
    pub scene: Arc<Scene>,
    principal: String,
    /// What this process's clock is ahead by, in milliseconds.
    offset: i64,
    /// For each API, trouble that lasts: retries would absorb nearly every fault that came alone.
    spells: Mutex<[Option<(Mishap, Time)>; 4]>,
    killed: Notify,
    invocation: AtomicU64,
}

impl Wire {
    pub fn new(scene: &Arc<Scene>, principal: &str) -> Arc<Wire> {
        let skew = scene.weather.skew.as_millis() as i64;
        let offset = scene.chance.pick(&[-skew / 2, 0, skew / 2]);
        Arc::new(Wire {
            scene: scene.clone(),
            principal: principal.into(),
            offset,
            spells: Mutex::default(),
            killed: Notify::new(),
            invocation: AtomicU64::default(),
        })
    }

    pub fn ports(self: &Arc<Self>) -> Ports {
        let urls = self.scene.stack.ports.urls.clone();
        Ports {
            table: self.clone(),
            queues: self.clone(),
            blobs: self.clone(),
            recipients: Arc::new(nixie_engine::ports::NoRecipients),
            clock: self.clone(),
            urls,
        }
    }

    /// When the work that is running began, which also tells it from any other.
    pub fn invocation(&self) -> Tick {
        self.invocation.load(Ordering::Relaxed)
    }

    /// Runs `work` until the process dies: at a call, at `limit`, or at whatever it is waiting for at a random moment.
    pub async fn survive<T>(&self, mut limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        self.invocation.store(self.scene.journal().tick(self.scene.now(), ""), Ordering::Relaxed);
        if self.scene.strikes(self.scene.weather.crash * 5.0) {
            limit = self.scene.chance.length(MILLISECOND, limit);
        }
        if let Ok(Either::Left((done, _))) =
            tokio::time::timeout(limit, select(pin!(work), pin!(self.killed.notified()))).await
        {
            return Some(done);
        }
        self.scene.reach(Reached::Crash);
        self.scene.trace(format_args!("{} died", self.principal));
        None
    }

    pub async fn die<T>(&self) -> T {
        self.killed.notify_one();
        pending().await
    }

    fn mishap(&self, api: Api) -> Option<Mishap> {
        use Mishap::*;
        let (scene, now) = (&self.scene, self.scene.now());
        let mut journal = scene.journal();
        journal.report.aws_calls += 1;
        journal.tick(now, "");
        let spell = &mut self.spells.lock()[api as usize];
        if let Some((mishap, _)) = spell.filter(|(_, until)| *until > now) {
            return Some(mishap);
        }
        if scene.strikes(scene.weather.crash) {
            return Some(scene.chance.pick(&[CrashBefore, CrashAfter]));
        }
        let mishaps = [Throttle, Throttle, LostReply, LostReply, Hang, Straggle];
        let mishap = scene.strikes(scene.weather.aws_fault).then(|| scene.chance.pick(&mishaps))?;
        if scene.chance.hits(0.2) {
            *spell = Some((mishap, now + scene.chance.length(MILLISECOND * 200, SECOND * 30)));
        }
        Some(mishap)
    }

    async fn travel(&self) {
        if self.scene.chance.hits(self.scene.weather.aws_delay) {
            let longest = if self.scene.strikes(0.05) { SECOND * 6 } else { MILLISECOND * 100 };
            self.scene.pause(MILLISECOND, longest).await;
        }
    }

    async fn read<T>(&self, api: Api, real: impl Future<Output = Result<T>>) -> Result<T> {
        self.suffer(self.mishap(api), real).await
    }

    async fn write<T: Send + 'static>(
        &self,
        api: Api,
        real: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let mishap = self.mishap(api);
        if mishap != Some(Mishap::Straggle) {
            return self.suffer(mishap, real).await;
        }
        self.scene.reach(Reached::StragglingWrite);
        let delay = self.scene.chance.length(MILLISECOND * 10, MINUTE * 2);
        tokio::spawn(async move {
            tokio::time::sleep(delay).await;
            real.await
        });
        Err(Fault::passing("the connection was reset"))
    }

    async fn suffer<T>(&self, mishap: Option<Mishap>, real: impl Future<Output = Result<T>>) -> Result<T> {
        self.travel().await;
        match mishap {
            Some(Mishap::CrashBefore) => return self.die().await,
            Some(Mishap::Throttle | Mishap::Straggle) => {
                self.scene.reach(Reached::Throttle);
                return Err(Fault::turned_away("throttled"));
            }
            Some(Mishap::Hang) => {
                self.scene.reach(Reached::Hang);
                return pending().await;
            }
            _ => {}
        }
        let result = real.await;
        self.travel().await;
        match mishap {
            Some(Mishap::CrashAfter) => self.die().await,
            Some(_) => {
                self.scene.reach(Reached::LostReply);
                Err(Fault::passing("the reply was lost"))
            }
            None => result,
        }
    }
}

impl Clock for Wire {
    fn now(&self) -> Time {
        Time(self.scene.now().0 + self.offset)
    }

    fn random(&self) -> u128 {
        self.scene.stack.ports.clock.random()
    }
}
