//! Everything about one record.

use nixie_core::destination::http::reply::Reply;
use nixie_core::record::{FifoPlace, HistoryEntry, Record, Refusal, Summary};
use nixie_core::wire::content::Stored;
use nixie_core::wire::message::Attributes;

use super::{Operator, Result};
use crate::capture::read_attributes;
use crate::facts::original_of;

#[derive(Clone, Debug)]
pub struct FullRecord {
    pub record: Record,
    /// Oldest first, up to the record's version.
    pub history: Vec<HistoryEntry>,
    /// As it would be resent now.
    pub body: String,
    /// The body before any person changed it, unless that is its body still.
    pub original: Option<String>,
    pub attributes: Attributes,
}

impl FullRecord {
    pub fn unedited(&self) -> &str {
        self.original.as_ref().unwrap_or(&self.body)
    }

    /// The service's latest reply.
    pub fn reply(&self) -> Option<&Reply> {
        let version = self.record.detail.reply_version?;
        self.history.iter().find(|entry| entry.version == version)?.calls.last_reply()
    }
}

impl Operator {
    pub async fn record(&self, id: &str) -> Result<Record> {
        Ok(self.store.record(id).await?.ok_or(Refusal::NotFound)?.value)
    }

    /// The open records behind a place in an ordered line.
    pub async fn behind(&self, place: &FifoPlace) -> Result<Vec<Summary>> {
        self.summaries(&self.store.behind(place).await?).await
    }

    pub async fn full_record(&self, id: &str) -> Result<FullRecord> {
        let record = self.record(id).await?;
        let store = &self.store;
        let (mut history, body, attributes) = futures::try_join!(
            store.history(&record, 1),
            store.text(id, &record.detail.body),
            read_attributes(store, &record, &record.detail.attributes)
        )?;
        history.retain(|entry| entry.version <= record.summary.version);
        let original = original_of(store, &record, &history).await?;
        Ok(FullRecord { record, history, body, original, attributes })
    }

    /// One of the record's other bodies: its original, or either side of a revision.
    pub async fn text(&self, id: &str, stored: &Stored) -> Result<String> {
        Ok(self.store.text(id, stored).await?)
    }
}
