//! Keeps the current record read in full.

use nixie_core::record::Summary;
use nixie_engine::operator::Result;

use super::records::RecordIndex;
use super::{OpenRecord, Request, RequestId, Shared, Topic};

#[derive(Default)]
pub struct Opened {
    /// Stays while a newer version, or another record, is being read.
    record: Option<Box<OpenRecord>>,
    pub error: Option<String>,
    /// The record and version last asked for.
    asked: Option<(RecordIndex, u32)>,
    awaited: Option<RequestId>,
}

impl Opened {
    pub fn ask_again(&mut self) {
        self.asked = None;
    }
}

impl Shared {
    pub fn open_record(&self, index: RecordIndex) -> Option<&OpenRecord> {
        self.opened.record.as_deref().filter(|open| open.summary().id == self.records.get(index).id)
    }

    pub fn open_record_mut(&mut self, index: RecordIndex) -> Option<&mut OpenRecord> {
        self.opened.record.as_deref_mut().filter(|open| open.summary().id == self.records.get(index).id)
    }

    /// Says whether both the record and the config have come, or have failed to.
    pub(super) fn keep_open(&mut self, index: RecordIndex) -> bool {
        let summary = self.records.get(index);
        if self.opened.asked.replace((index, summary.version)) != Some((index, summary.version)) {
            let (id, config) = (summary.id.to_string(), self.stack.config.clone());
            (self.opened.awaited, self.opened.error) =
                (Some(self.ask(|number| Request::Open { number, id, config })), None);
        }
        self.opened.awaited.is_none() && self.stack.has_answered(Topic::Config)
    }

    /// Gives the summary, which can be newer than the list's.
    pub(super) fn opened(&mut self, request: RequestId, record: Result<Box<OpenRecord>>) -> Option<Summary> {
        self.opened.awaited.take_if(|awaited| *awaited == request)?;
        self.is_stale = true;
        let record = self.explained(record).map_err(|error| self.opened.error = Some(error)).ok()?;
        if let Some((_, version)) = &mut self.opened.asked {
            *version = record.summary().version.max(*version);
        }
        Some(self.opened.record.insert(record).summary().clone())
    }
}
