//! One run: a few busy spells with lulls between them, then calm, then the verdict.

use std::sync::Arc;
use std::time::Duration;

use nixie_core::record::{Act, State};
use nixie_core::time::{DAY, HOUR, MINUTE, Time};
use nixie_engine::operator::Operator;
use nixie_engine::runtime::retry::Retry;
use nixie_engine::runtime::stage::StageName;
use nixie_engine::store::Store;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::lambda::{Sweeper, serve};
use super::letter::Kind;
use super::people::Person;
use super::producer::{produce, send, write};
use super::report::{Breach, Failure, Reached, Report};
use super::routes::Routes;
use super::scene::{START, Scene};
use super::weather::{SECOND, TOLERATED_SKEW};
use super::{Settings, check, trial};

/// Once all is well, what is still on its way after this is stranded. It is well under any `give_up_after` of days.
const PATIENCE: Duration = HOUR.saturating_mul(12);

struct Story {
    scene: Arc<Scene>,
    /// With no faults, for the administrator and the checker.
    store: Store,
    routes: Routes,
    sweeper: Sweeper,
    cast: JoinSet<()>,
    had_blackout: bool,
}

pub async fn tell(seed: u64, settings: Settings) -> Report {
    let scene = Scene::new(seed, settings);
    let ports = scene.stack.ports.clone();
    let store = Store::new(ports.clone(), Retry::for_operator(ports.clock.clone()));
    let (routes, sweeper) = (Routes::choose(&scene.chance), Sweeper::new(&scene));
    let mut story = Story { scene: scene.clone(), store, routes, sweeper, cast: JoinSet::new(), had_blackout: false };
    scene.trace(format_args!("{:?}", scene.weather));
    if scene.weather.skew > TOLERATED_SKEW {
        scene.reach(Reached::WideSkew);
    }
    story.apply_config().await;
    for (name, instances) in [(StageName::Send, 3), (StageName::Capture, 2), (StageName::Resend, 2)] {
        for _ in 0..instances {
            story.cast.spawn(serve(scene.clone(), name, name.queue(&ports.urls).into()));
        }
    }
    for _ in 0..2 {
        story.cast.spawn(serve(scene.clone(), StageName::Send, ports.urls.retry.clone()));
        story.cast.spawn(serve(scene.clone(), StageName::Send, ports.urls.ordered.clone()));
    }
    story.cast.spawn(serve(scene.clone(), StageName::Capture, scene.attached.clone()));

    let first = settings.messages * 2 / 3;
    for count in [first, settings.messages - first, 0] {
        story.busy_spell(count).await;
        if count > 0 {
            story.lull().await;
        }
    }
    story.calm().await;
    story.verdict(seed, settings).await
}

impl Story {
    async fn apply_config(&self) {
        self.store.apply_config(&self.routes.text(self.scene.weather.has_keys), &Act::default()).await.unwrap();
    }

    async fn busy_spell(&mut self, messages: usize) {
        let scene = self.scene.clone();
        let length = scene.chance.length(MINUTE, MINUTE * 3);
        let (until, mut next_sweep) = (scene.now() + length, scene.now());
        self.cast.spawn(produce(scene.clone(), messages, length));
        for name in ["day", "night"] {
            self.cast.spawn(Person::new(&scene, name).work(until));
        }
        while scene.now() < until {
            scene.pause(SECOND, SECOND * 15).await;
            self.meddle().await;
            if scene.now() >= next_sweep {
                next_sweep = scene.now() + MINUTE;
                self.sweeper.sweep().await;
            }
        }
    }

    async fn meddle(&mut self) {
        let scene = &self.scene;
        scene.partner.publish_token(&scene.stack);
        if scene.chance.hits(0.03) {
            scene.reach(Reached::RotatedSecret);
            scene.partner.rotate_token();
        }
        if scene.chance.hits(0.02) {
            self.outage(scene.chance.length(SECOND * 5, MINUTE * 2));
        }
        if scene.weather.changing_config && scene.chance.hits(0.4) {
            scene.reach(Reached::ConfigChange);
            let message_type = self.routes.change(&scene.chance);
            scene.trace(format_args!("the route for {message_type} changes"));
            self.apply_config().await;
        }
    }

    fn outage(&self, length: Duration) {
        let status = self.scene.chance.pick(&[None, Some(503), Some(504)]);
        *self.scene.partner.outage.lock() = (self.scene.now() + length, status);
    }

    async fn lull(&mut self) {
        let scene = self.scene.clone();
        match scene.chance.below(6) {
            // Long enough for what is queued to be near the end of its retention, and no longer.
            0 if !self.had_blackout => {
                scene.reach(Reached::Blackout);
                let length = scene.chance.pick(&[DAY * 2, DAY * 13 + HOUR]);
                (self.had_blackout, scene.spell().dark_until) = (true, scene.now() + length);
                sleep(length).await;
            }
            1 | 2 => {
                scene.reach(Reached::OutageOfDays);
                let length = scene.chance.length(DAY * 2, DAY * 9);
                self.outage(length);
                self.pass(scene.now() + length).await;
            }
            _ => self.pass(scene.now() + scene.chance.length(MINUTE, MINUTE * 30)).await,
        }
    }

    /// The schedule misses ever more sweeps, or a day would cost as much as all the rest of the run.
    async fn pass(&mut self, until: Time) {
        let mut step = MINUTE * 3;
        while self.scene.now() < until {
            sleep(step.min(until.since(self.scene.now()))).await;
            self.expire();
            self.sweeper.sweep().await;
            step = (step * 8).min(DAY * 4);
        }
    }

    /// DynamoDB's TTL, at its promptest.
    fn expire(&self) {
        if self.scene.now().since(START) > HOUR {
            self.scene.stack.table.expire(self.scene.now());
        }
    }

    async fn calm(&mut self) {
        let scene = self.scene.clone();
        scene.spell().calm = true;
        scene.partner.publish_token(&scene.stack);
        *scene.partner.outage.lock() = (START, None);
        self.cure_poison();
        // A pause that is still in a queue must not come after the resume.
        sleep(MINUTE * 30).await;
        for route in Routes::names() {
            let mut health = self.store.health(&route).await.unwrap();
            if health.value.paused.take().is_some() {
                self.store.save_health(&route, &mut health, Vec::new()).await.unwrap();
            }
        }
        let person = Person::new(&scene, "cy");
        // Enough dead letters at once for a job to have some left after its canaries.
        if scene.chance.hits(0.2) {
            for _ in 0..12 {
                send(&scene, &write(&scene, 0, Some(Kind::DeadLetter))).await;
            }
            sleep(MINUTE).await;
            person.start_job_on("source:attache,attache-2", false).await.ok();
        }
        person.import().await.ok();
        person.empty_quarantine().await.ok();
        self.settle().await;
        // A wrong clock delays a probe, and a function that ends so soon cannot make a slow call.
        if scene.weather.skew <= TOLERATED_SKEW && scene.weather.function_timeout >= MINUTE && scene.chance.hits(0.3) {
            let trial = tokio::spawn(trial::run(scene.clone()));
            while !trial.is_finished() {
                sleep(MINUTE).await;
                self.sweeper.sweep().await;
            }
            trial.await.unwrap();
            self.cure_poison();
            sleep(MINUTE * 20).await;
            self.settle().await;
        }
        // The last stray copies and repeats arrive, and then everything that can expire does.
        self.pass(scene.now() + MINUTE).await;
        sleep(DAY * 16).await;
        for _ in 0..2 {
            self.sweeper.sweep().await;
            sleep(MINUTE * 2).await;
        }
        // Before the TTL has removed what should never have waited for it.
        check::leftovers(&scene);
        self.expire();
        sleep(DAY * 16).await;
        let before = scene.stack.table.items().len();
        self.expire();
        (scene.stack.table.items().len()..before).for_each(|_| scene.reach(Reached::ItemExpired));
        self.settle().await;
    }

    fn cure_poison(&self) {
        self.scene.journal().letters.iter_mut().for_each(|letter| letter.poison = false);
    }

    /// Sweeps until nothing is on its way. What is left then is the checker's to find.
    async fn settle(&mut self) {
        let (started, mut step) = (self.scene.now(), MINUTE);
        let is_moving = |state| matches!(state, State::Resending | State::Waiting);
        while self.scene.now().since(started) < PATIENCE {
            let is_queued = !self.scene.stack.queues.contents(&self.store.ports.urls.ordered).is_empty();
            let moving = is_queued || self.scene.journal().records().any(|record| is_moving(record.summary.state));
            if !moving && Operator::new(self.store.ports.clone()).jobs().await.unwrap().iter().all(|job| job.is_still())
            {
                break;
            }
            self.sweeper.sweep().await;
            sleep(step).await;
            step = (step * 2).min(MINUTE * 8);
        }
        let still_moving = self
            .scene
            .journal()
            .records()
            .filter(|record| is_moving(record.summary.state))
            .map(|record| (Breach::Stranded, format!("{} is still {}", record.id(), record.summary.state)))
            .collect::<Vec<_>>();
        self.scene.journal().breaches.extend(still_moving);
    }

    async fn verdict(mut self, seed: u64, settings: Settings) -> Report {
        let mut journal = std::mem::take(&mut *self.scene.journal());
        while let Some(ended) = self.cast.try_join_next() {
            journal.breaches.extend(ended.err().map(|panic| (Breach::Panicked, panic.to_string())));
        }
        self.cast.abort_all();
        check::all(&self.scene, &self.store, &mut journal).await;
        let (messages, mut breaches) = (journal.letters.len(), journal.breaches);
        breaches.sort();
        breaches.dedup();
        let failures = (!breaches.is_empty())
            .then_some(Failure { seed, messages: settings.messages, breaches })
            .into_iter()
            .collect();
        Report { seeds: 1, messages, simulated: self.scene.now().since(START), failures, ..journal.report }
    }
}
