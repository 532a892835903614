//! What an action would do to any number of records, by the same decision that the resend function makes.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use nixie_core::action::command::{Action, Request, Target};
use nixie_core::action::{self, Asked, Difference, Standing};
use nixie_core::config::Config;
use nixie_core::record::{Act, HistoryKind, Record, Refusal, Revision};

use super::{Error, Operator, Result};
use crate::facts::Reader;
use crate::fault::FaultKind;
use crate::store::ReturnQueues;

const AT_ONCE: usize = 50;
const CHECK_PATIENCE: Duration = Duration::from_secs(15);

/// What the resend function would answer now.
#[derive(Clone, Debug)]
pub struct Preview {
    pub id: String,
    /// This action's own change to the body, if there would be one.
    pub outcome: Result<Option<Revision>, Refusal>,
    /// With every earlier edit too.
    pub from_original: Option<Difference>,
    pub has_earlier_edits: bool,
    /// The queue that a dead letter would go to.
    pub destination: Option<String>,
    /// The held records that the change would be carried to.
    pub carried_to: Vec<String>,
}

impl Preview {
    fn refused(id: &str, refusal: Refusal) -> Preview {
        Preview {
            id: id.into(),
            outcome: Err(refusal),
            from_original: None,
            has_earlier_edits: false,
            destination: None,
            carried_to: Vec::new(),
        }
    }
}

struct Previewer {
    operator: Operator,
    config: Arc<Config>,
    action: Action,
    reason: Option<String>,
    queues: ReturnQueues,
    /// What the resend function has against the queue that the action names.
    objection: tokio::sync::OnceCell<Option<String>>,
}

impl Operator {
    /// One for each target, in order. It changes nothing, and dropping it cancels the rest. With no `reason`, it goes as
    /// if a fitting one had been given.
    pub fn preview<'r>(
        &self,
        config: Arc<Config>,
        targets: Vec<Target>,
        action: Action,
        reason: impl Into<Option<&'r str>>,
    ) -> BoxStream<'static, Result<Preview>> {
        let (resend, reason) = (action.resend().cloned().unwrap_or_default(), reason.into().map(str::to_owned));
        let (is_resend, (queues, objection)) = (action.resend().is_some(), Default::default());
        let previewer = Arc::new(Previewer { operator: self.gathering(), config, action, reason, queues, objection });
        let lots: Vec<_> = targets.chunks(AT_ONCE).map(<[Target]>::to_vec).collect();
        let previews = stream::iter(lots).map(move |lot| previewer.clone().lot(lot)).buffered(3);
        // A job will have sent the records in front by the time that it reaches one, unless it skips them.
        let mut going = HashSet::new();
        let in_order = move |(preview, standing): (Preview, Standing)| {
            let is_next = matches!(&standing, Standing::Behind(ahead) if going.remove(ahead));
            match action::check_standing(&resend, if is_next { &Standing::First } else { &standing }) {
                Err(refusal) if preview.outcome.is_ok() => Preview::refused(&preview.id, refusal),
                _ => {
                    going.extend((preview.outcome.is_ok() && is_resend).then(|| preview.id.clone()));
                    preview
                }
            }
        };
        previews.map_ok(|lot| stream::iter(lot).map(Ok)).try_flatten().map_ok(in_order).boxed()
    }

    /// Why dead letters could not go back to the queue. Only the resend function knows what it may send to, so where it
    /// cannot be asked, this finds no more than that the queue is missing.
    pub async fn return_queue_problem(&self, queue: &str) -> Result<Option<String>> {
        let (config, queues) = Default::default();
        let reader = Reader { store: &self.store, config: &config, queues: &queues, is_preview: true };
        if let Some(problem) = reader.queue_problem(queue).await? {
            return Ok(Some(problem));
        }
        let ask = async {
            self.answer(&self.submit(Request::CheckQueue { queue: queue.into() }, "").await?, CHECK_PATIENCE).await
        };
        match ask.await {
            Err(Error::Refused(refusal)) => Ok(Some(refusal.to_string())),
            Err(Error::Fault(fault)) if fault.kind != FaultKind::Denied => Err(fault.into()),
            _ => Ok(None),
        }
    }
}

impl Previewer {
    async fn lot(self: Arc<Self>, lot: Vec<Target>) -> Result<Vec<(Preview, Standing)>> {
        let records = self.operator.store.records(lot.iter().map(|target| target.id.as_str())).await?;
        let previews = lot.iter().map(async |target| {
            let previewed = match records.get(&target.id).cloned().transpose()? {
                Some(record) => self.one(&record.value, target).await?,
                None => Err(Refusal::NotFound),
            };
            Ok(previewed.unwrap_or_else(|refusal| (Preview::refused(&target.id, refusal), Standing::First)))
        });
        try_join_all(previews.collect::<Vec<_>>()).await
    }

    /// Leaves it to the caller to judge the record's standing.
    async fn one(&self, record: &Record, target: &Target) -> Result<Result<(Preview, Standing), Refusal>> {
        let (store, config, action) = (&self.operator.store, &*self.config, self.action.for_target(target));
        let fitting = || action::policy(config, &record.summary).reasons.first().cloned().unwrap_or("-".into());
        let act = Act { reason: self.reason.clone().unwrap_or_else(fitting), ..Act::default() };
        let asked = Asked { action: &action, act: &act, seen: target.version };
        let mut read =
            match (Reader { store, config, queues: &self.queues, is_preview: true }).read(record, asked).await? {
                Ok(read) => read,
                Err(refusal) => return Ok(Err(refusal)),
            };
        if let Some(queue) = self.action.resend().and_then(|resend| resend.to.as_ref()) {
            let objection = self.objection.get_or_try_init(|| self.operator.return_queue_problem(queue)).await?;
            read.queue_problem.clone_from(objection);
        }
        let standing = std::mem::take(&mut read.standing);
        Ok(action::decide(record, config, asked, read.facts(store.now())).map(|decision| {
            let fields = action::policy(config, &record.summary).fields;
            let texts = read.texts.as_ref();
            let from_original = texts.and_then(|texts| {
                let first = texts.original_attributes.as_ref().unwrap_or(&texts.attributes);
                let attributes =
                    action::attribute_changes(first, decision.attributes.as_ref().unwrap_or(&texts.attributes));
                Difference::between(&texts.original, decision.body.as_ref().unwrap_or(&texts.body), fields, attributes)
            });
            let starts_afresh = self.action.edit().is_some_and(|edit| edit.from_original);
            let preview = Preview {
                id: record.id().into(),
                outcome: Ok(decision.entry.revision),
                from_original,
                has_earlier_edits: !starts_afresh
                    && texts.is_some_and(|texts| texts.original != texts.body || texts.original_attributes.is_some()),
                carried_to: decision
                    .followers
                    .iter()
                    .filter(|it| it.entry.kind == HistoryKind::Carried)
                    .map(|it| it.next.id().into())
                    .collect(),
                destination: self.action.resend().and(decision.next.detail.destination),
            };
            (preview, standing)
        }))
    }
}
