//! The real handlers on the memory twins. Run it with tokio's clock paused, and days pass in moments.

use std::sync::Arc;
use std::time::Duration;

use nixie_core::action::command::{Action, Pace, Place, Resend, Setting, Target};
use nixie_core::job::JobSummary;
use nixie_core::query::Query;
use nixie_core::record::{Act, Record, State, Summary};
use nixie_core::time::{DAY, Time};
use nixie_engine::operator::{self, Operator, in_sending_order};
use nixie_engine::ports::Ports;
use nixie_engine::runtime::retry::Retry;
use nixie_engine::store::Store;
use nixie_memory::poller;
use nixie_memory::{MemoryStack, VirtualClock};
use parking_lot::Mutex;
use tokio::task::JoinSet;

use crate::faults::{Call, Fate, Happens, with_fate};
use crate::service::Service;

/// 2027-01-02T08:00:00Z.
pub const START: Time = Time(1_798_876_800_000);

/// A route for the type `T`. Further settings can be appended.
pub const ROUTE: &str = "[routes.main]\ntypes = [\"T\"]\nurl = \"http://service/main\"\n";

pub struct World {
    pub stack: MemoryStack,
    pub service: Service,
    /// It reaches the twins directly: faults are for the functions.
    pub operator: Operator,
    /// What the functions use.
    pub ports: Ports,
    fate: Arc<Mutex<Fate>>,
    functions: JoinSet<()>,
}

impl World {
    /// With two instances of each function, running.
    pub async fn new(config: &str) -> World {
        let stack = MemoryStack::new(Arc::new(VirtualClock::new(START, 1)));
        let fate: Arc<Mutex<Fate>> = Arc::new(Mutex::new(Arc::new(|_| Happens::Works)));
        let current = fate.clone();
        let ports = with_fate(&stack.ports, Arc::new(move |call| current.lock().clone()(call)));
        let operator = Operator::new(stack.ports.clone()).named("arn:aws:iam::000000000000:user/operator");
        // No function runs yet, so none can be asked whether it reads the config.
        let store = Store::new(stack.ports.clone(), Retry::for_operator(ports.clock.clone()));
        store
            .apply_config(config, &Act { at: START, principal: "ADMINISTRATOR".into(), ..Act::default() })
            .await
            .unwrap();
        let mut world = World { stack, service: Service::default(), operator, ports, fate, functions: JoinSet::new() };
        world.restart();
        world
    }

    pub async fn configure(&self, config: &str) {
        self.operator.apply_config(config, "ADMINISTRATOR", "").await.unwrap();
        self.operator.until_in_force().await;
    }

    /// Kills every function wherever it is.
    pub fn kill(&mut self) {
        self.functions = JoinSet::new();
    }

    /// Kills every function, and starts cold ones.
    pub fn restart(&mut self) {
        self.functions = poller::start(&self.ports, self.stack.secrets.clone(), Arc::new(self.service.clone()), 2);
    }

    pub fn fate(&self, fate: impl Fn(Call) -> Happens + Send + Sync + 'static) {
        *self.fate.lock() = Arc::new(fate);
    }

    pub fn heal(&self) {
        self.fate(|_| Happens::Works);
    }

    pub async fn send(&self, message_type: &str, id: &str, body: &str) {
        let message = self.operator.new_message(message_type, Some(id), body.into()).unwrap();
        self.operator.produce(&[message]).await.unwrap();
    }

    pub async fn send_in(&self, group: &str, id: &str, body: &str) {
        let message = self.operator.new_message("T", Some(id), body.into()).unwrap();
        self.operator.produce(&[self.operator.in_group(message, group).unwrap()]).await.unwrap();
    }

    /// Lets virtual time pass.
    pub async fn pass(&self, length: Duration) {
        tokio::time::sleep(length).await;
    }

    /// Lets a long time pass with nothing running, which is quicker. The table's TTL does its work meanwhile.
    pub async fn skip(&mut self, length: Duration) {
        self.kill();
        self.pass(length).await;
        self.stack.table.expire(self.operator.now());
        self.restart();
    }

    pub fn queued(&self) -> usize {
        self.stack.queued()
    }

    /// Until nixie's queues are empty.
    pub async fn settle(&self) {
        until("the queues are empty", DAY, async || (self.queued() == 0).then_some(())).await;
    }

    /// Sends a message of type `T`, and gives its record once everything has settled.
    pub async fn fail(&self, id: &str, body: &str) -> Record {
        self.send("T", id, body).await;
        self.settle().await;
        self.record(id).await
    }

    pub async fn record(&self, id: &str) -> Record {
        self.operator.record(id).await.unwrap()
    }

    pub async fn reaches(&self, id: &str, state: State) -> Record {
        let there = async || self.operator.record(id).await.ok().filter(|record| record.summary.state == state);
        until(&format!("{id} is {state}"), DAY * 10, there).await
    }

    pub async fn list(&self, query: &str) -> Vec<Summary> {
        list(&self.operator, query).await
    }

    /// On the record's current version, with a reason. Returns once everything has settled.
    pub async fn act(&self, id: &str, action: Action) -> operator::Result<Record> {
        self.operator.act(Target::from(&self.record(id).await.summary), action, "a reason").await?;
        self.settle().await;
        Ok(self.record(id).await)
    }

    pub async fn start_job(&self, query: &str, action: Action, pace: Pace) -> String {
        let targets = in_sending_order(&self.list(query).await);
        self.operator.start_job(&targets, action, query, pace, "a reason").await.unwrap()
    }
}

pub async fn list(operator: &Operator, query: &str) -> Vec<Summary> {
    let config = operator.config().await.unwrap();
    let fields: Vec<_> = config.fields().map(|field| field.name.as_str()).collect();
    operator.select(&Query::parse(query, &fields, operator.now()).unwrap(), |_| {}).await.unwrap()
}

pub async fn job_at_rest(operator: &Operator, id: &str, patience: Duration) -> JobSummary {
    until("the job is still", patience, async || Some(operator.job(id).await.unwrap()).filter(JobSummary::is_still))
        .await
}

pub fn resend(settings: &[(&str, &str)]) -> Action {
    let set = settings.iter().map(|(place, value)| Setting::new(Place::parse(place).unwrap(), value));
    Action::Resend(Resend { set: set.collect(), ..Resend::default() })
}

pub fn resend_anyway() -> Action {
    Action::Resend(Resend { may_duplicate: true, ..Resend::default() })
}

/// Waits on a condition, by tokio's clock, and fails the test if it has not come about in time.
pub async fn until<T>(what: &str, patience: Duration, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let started = tokio::time::Instant::now();
    loop {
        if let Some(found) = look().await {
            return found;
        }
        assert!(started.elapsed() < patience, "gave up waiting until {what}");
        tokio::time::sleep((started.elapsed() / 20).max(Duration::from_millis(20))).await;
    }
}
