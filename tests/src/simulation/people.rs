//! Operators. They work from lists that are out of date and get in each other's way, but confirm only what is true.

use std::sync::Arc;

use futures::future::join_all;
use nixie_core::action::command::{Action, Control, Pace, Resend, Setting, Target};
use nixie_core::query::Query;
use nixie_core::record::{Refusal, State, Summary};
use nixie_core::time::{MINUTE, Time};
use nixie_engine::operator::{Error, Operator, Result, in_sending_order};

use super::journal::Order;
use super::letter::number_in;
use super::report::Reached;
use super::routes::{Routes, operation};
use super::scene::Scene;
use super::weather::{MILLISECOND, SECOND};
use super::wire::Wire;

pub struct Person {
    scene: Arc<Scene>,
    principal: String,
    wire: Arc<Wire>,
    pub operator: Operator,
}

impl Person {
    pub fn new(scene: &Arc<Scene>, name: &str) -> Person {
        let principal = format!("AROA:{name}");
        let wire = Wire::new(scene, &principal);
        Person { scene: scene.clone(), principal, operator: Operator::new(wire.ports()).named(name), wire }
    }

    pub async fn work(mut self, until: Time) {
        loop {
            self.scene.pause(SECOND * 4, SECOND * 40).await;
            if self.scene.now() >= until {
                return;
            }
            if self.wire.survive(until.since(self.scene.now()), self.round()).await.is_none() {
                self = Person::new(&self.scene, self.operator.name());
            }
        }
    }

    async fn round(&self) -> Result<()> {
        let chance = &self.scene.chance;
        match chance.below(20) {
            0 | 19 => self.import().await,
            1 => self.empty_quarantine().await,
            2 => self.switch_route().await,
            3 | 4 => self.steer_job(None).await,
            5..=8 => self.start_job().await,
            _ => {
                let mut listed = self
                    .list(chance.pick(&["", "", "", "", "", "state:archived,resolved", "state:held,archived"]))
                    .await?;
                listed.truncate(8);
                join_all(listed.iter().map(|summary| self.act_on(summary))).await;
                Ok(())
            }
        }
    }

    async fn list(&self, query: &str) -> Result<Vec<Summary>> {
        let mut listed = self.operator.select(&Query::parse(query, &[], self.operator.now()).unwrap(), |_| {}).await?;
        self.scene.chance.shuffle(&mut listed);
        Ok(listed)
    }

    async fn act_on(&self, summary: &Summary) {
        let chance = &self.scene.chance;
        self.scene.pause(MILLISECOND * 100, SECOND * 10).await;
        let action = match chance.below(14) {
            0 | 12 => Action::Note,
            13 => Action::Edit(self.options(0.3)),
            1 => Action::Archive,
            2..=6 if summary.doubtful => match self.ask_the_partner(summary).await {
                Some(delivered) => Action::Confirm { delivered },
                None => return,
            },
            _ if summary.state == State::Resolved && summary.fifo.is_some() => Action::Forget,
            2..=7 if summary.state == State::Held => Action::Edit(self.options(0.0)),
            _ if summary.state == State::Archived => Action::Restore,
            _ => Action::Resend(self.options(if summary.doubtful { 0.6 } else { 0.03 })),
        };
        let (target, place) = (Target::from(summary), self.note(&action, &[summary.into()], false));
        let answer = self.operator.act(target, action, &place.to_string()).await;
        match &answer {
            Err(Error::Refused(Refusal::Changed { .. })) => self.scene.reach(Reached::RefusedAsChanged),
            Err(Error::Refused(Refusal::Carry(_))) => self.scene.reach(Reached::AskedToCarry),
            Err(Error::Refused(Refusal::Doubtful)) => self.scene.reach(Reached::RefusedAsDoubtful),
            Err(Error::Refused(Refusal::OutOfOrder { .. })) => self.scene.reach(Reached::RefusedAsOutOfOrder),
            _ => {}
        }
        self.scene.journal().orders[place].answer = Some(answer);
    }

    /// The new record number is one more than the order's place, so that a body shows who asked for it.
    fn options(&self, may_duplicate: f64) -> Resend {
        let (chance, number) = (&self.scene.chance, self.scene.journal().orders.len() + 1);
        let set = chance.hits(0.6).then(|| Setting::field("record", &number.to_string()));
        let choice = chance.below(5);
        Resend {
            carry: (choice < 3).then(|| "record".into()).into_iter().collect(),
            no_carry: choice == 3,
            set: set.into_iter().collect(),
            from_original: chance.hits(0.1),
            may_duplicate: chance.hits(may_duplicate),
            out_of_order: chance.hits(0.1),
            ..Resend::default()
        }
    }

    /// Whether the doubted call landed.
    async fn ask_the_partner(&self, summary: &Summary) -> Option<bool> {
        let record = self.operator.record(&summary.id).await.ok()?;
        let journal = self.scene.journal();
        let letter = *journal.by_fingerprint.get(&record.detail.fingerprint)?;
        if summary.source.is_some() {
            return Some(journal.returns.iter().any(|(_, body)| number_in(body, "letter") == Some(letter)));
        }
        let Some(doubted) = operation(&record.detail.doubted_step?) else { return Some(true) };
        Some(journal.posts[letter].iter().any(|post| post.applied && post.operation == doubted))
    }

    fn note(&self, action: &Action, targets: &[Target], is_job: bool) -> usize {
        let targets = targets.iter().map(|target| (target.id.clone(), target.version)).collect();
        let (mut journal, principal, action) = (self.scene.journal(), self.principal.clone(), action.clone());
        let tick = journal.tick(self.scene.now(), "order");
        journal.orders.push(Order { tick, principal, action, targets, is_job, answer: None });
        journal.orders.len() - 1
    }

    async fn start_job(&self) -> Result<()> {
        let chance = &self.scene.chance;
        let (query, archives) = chance.pick(&[
            ("", false),
            ("state:failed", false),
            ("state:failed", false),
            ("", true),
            ("state:open", true),
        ]);
        self.start_job_on(query, archives).await
    }

    pub async fn start_job_on(&self, query: &str, archives: bool) -> Result<()> {
        let (chance, targets) = (&self.scene.chance, in_sending_order(&self.list(query).await?));
        if targets.is_empty() {
            return Ok(());
        }
        let action = if archives { Action::Archive } else { Action::Resend(self.options(0.3)) };
        let pace = Pace { rate: chance.pick(&[2.0, 50.0]), canaries: chance.pick(&[0, 1, 3]) };
        let place = self.note(&action, &targets, true);
        let job = self.operator.start_job(&targets, action, query, pace, &place.to_string()).await;
        self.scene.journal().orders[place].answer = Some(job.clone().map(drop));
        if chance.hits(0.3) { self.steer_job(Some(job?)).await } else { Ok(()) }
    }

    async fn steer_job(&self, own: Option<String>) -> Result<()> {
        let mut jobs: Vec<_> = self.operator.jobs().await?.into_iter().map(|job| job.id).collect();
        self.scene.chance.shuffle(&mut jobs);
        let Some(job) = own.or(jobs.pop()) else { return Ok(()) };
        let control = self.scene.chance.pick(&[Control::Pause, Control::Resume, Control::Resume, Control::Cancel]);
        self.operator.control_job(&job, control, "").await
    }

    async fn switch_route(&self) -> Result<()> {
        let route = self.scene.chance.pick(&Routes::names().collect::<Vec<_>>());
        self.operator.pause_route(&route, "").await?;
        self.scene.pause(SECOND, MINUTE).await;
        self.operator.resume_route(&route, "").await
    }

    pub async fn import(&self) -> Result<()> {
        for queue in [&self.scene.ordered, &self.scene.imported] {
            if !self.scene.stack.queues.contents(queue).is_empty() {
                self.operator.import(queue, None, "import", &|_| {}).await?;
            }
        }
        Ok(())
    }

    /// What this version cannot read is refused, and stays there.
    pub async fn empty_quarantine(&self) -> Result<()> {
        let keys = self.operator.quarantine_keys(None).await?;
        join_all(keys.iter().map(|key| self.operator.restore_quarantined(key, ""))).await;
        Ok(())
    }
}
