//! Acting on one record, and seeing first what an action would do to any number.

use std::sync::Arc;
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use nixie_core::command::{Action, Request, Target};
use nixie_core::config::Config;
use nixie_core::content::Content;
use nixie_core::record::{Act, Record, Refusal, Revision, State};

use super::{Operator, Result, STAGED};
use crate::decide::decide;

const PREVIEWS_AT_ONCE: usize = 50;

/// What the resend function would answer now.
#[derive(Clone, Debug)]
pub struct Preview {
    pub id: String,
    /// The change to the body, if there would be one.
    pub outcome: Result<Option<Revision>, Refusal>,
    /// The queue that a dead letter would go to.
    pub destination: Option<String>,
}

impl Operator {
    /// Returns once the resend function has accepted or refused the command.
    pub async fn act(&self, target: Target, mut action: Action, reason: &str) -> Result<()> {
        if let Action::Resend(resend) = &mut action
            && let Some(Content::Text(body)) = &resend.body
        {
            resend.body = Some(self.writer()?.pack(STAGED, body).await?);
        }
        self.command(Request::OnRecord { target, action }, reason).await.map(drop)
    }

    /// Waits until the record has left `resending`, however long that takes.
    pub async fn outcome(&self, id: &str) -> Result<Record> {
        let ended = || async {
            let record = self.store.record(id).await?.map(|record| record.value);
            Ok(Some(record).filter(|record| record.as_ref().is_none_or(|it| it.summary.state != State::Resending)))
        };
        Ok(self.wait_for(Duration::MAX, ended).await?.flatten().ok_or(Refusal::NotFound)?)
    }

    /// One for each target, in order. It changes nothing, and dropping it cancels the rest.
    pub fn preview(
        &self,
        config: Arc<Config>,
        targets: Vec<Target>,
        action: Action,
        reason: &str,
    ) -> BoxStream<'static, Result<Preview>> {
        let shared =
            Arc::new((self.store.gathering(), config, action, Act { reason: reason.into(), ..Act::default() }));
        let lots: Vec<_> = targets.chunks(PREVIEWS_AT_ONCE).map(<[Target]>::to_vec).collect();
        let preview_lot = move |lot: Vec<Target>| {
            let shared = shared.clone();
            async move {
                let (store, config, action, act) = &*shared;
                let records = store.records(lot.iter().map(|target| target.id.as_str())).await?;
                let previews = lot.iter().map(async |target| {
                    let decided = match records.get(&target.id).cloned().transpose()?.map(|record| record.value) {
                        None => Err(Refusal::NotFound),
                        Some(Record { summary, .. }) if summary.version != target.version => {
                            Err(Refusal::Changed { state: summary.state, version: summary.version })
                        }
                        Some(record) => decide(store, config, &record, action, act, store.now()).await?,
                    };
                    let destination =
                        decided.as_ref().ok().and_then(|decision| decision.next.detail.destination.clone());
                    Ok(Preview {
                        id: target.id.clone(),
                        outcome: decided.map(|decision| decision.entry.revision),
                        destination,
                    })
                });
                Ok::<_, super::Error>(stream::iter(futures::future::join_all(previews.collect::<Vec<_>>()).await))
            }
        };
        stream::iter(lots).map(preview_lot).buffered(3).try_flatten().boxed()
    }
}
