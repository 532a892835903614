//! Acting on one record.

use std::time::Duration;

use futures::TryStreamExt;
use nixie_core::action::command::{Action, Request, Resend, Target};
use nixie_core::record::{Record, Refusal, State};
use nixie_core::wire::content::Content;

use super::{Error, Operator, Result, STAGED_EDITS};

impl Operator {
    /// Returns once the resend function has accepted or refused the command.
    pub async fn act(&self, target: Target, action: Action, reason: &str) -> Result<()> {
        self.require_known(&action).await?;
        let mut staged = action.clone();
        if let Some(options) = staged.options_mut()
            && let Some(Content::Text(body)) = &options.body
        {
            let folder = format!("{STAGED_EDITS}{}", self.ports().clock.new_id());
            options.body = Some(self.writer()?.pack(&folder, body).await?);
        }
        let answer = self.command(Request::OnRecord { target: target.clone(), action: staged }, reason).await;
        if answer != Err(Error::Refused(Refusal::Edit(None))) {
            return answer.map(drop);
        }
        // A receipt quotes no body, so the words are worked out here.
        let preview =
            async { self.preview(self.config().await?.into(), vec![target], action, reason).try_next().await };
        let refusal = preview.await.ok().flatten().and_then(|preview| preview.outcome.err());
        Err(refusal.filter(|refusal| matches!(refusal, Refusal::Edit(_))).unwrap_or(Refusal::Edit(None)).into())
    }

    /// The first release would ignore what it does not know, and send the message without it.
    pub(super) async fn require_known(&self, action: &Action) -> Result<()> {
        if action.edit().is_some_and(Resend::is_newer_than_format_1) && self.ask_to_read("").await?.is_none() {
            return Err(super::invalid(
                "the stack's functions are too old for this kind of edit; deploy this version first",
            ));
        }
        Ok(())
    }

    /// Waits until the record has left `resending`, however long that takes.
    pub async fn outcome(&self, id: &str) -> Result<Record> {
        let ended = || async {
            let record = self.store.record(id).await?.map(|record| record.value);
            Ok(Some(record).filter(|record| record.as_ref().is_none_or(|it| it.summary.state != State::Resending)))
        };
        Ok(self.wait_for(Duration::MAX, ended).await?.flatten().ok_or(Refusal::NotFound)?)
    }
}
