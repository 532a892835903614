//! The latest news, on the status line.

use std::time::Duration;

use nixie_core::time::Time;

use super::Shared;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Good,
    /// About the key that was just pressed, and gone at the next.
    Advice,
    Bad,
}

pub struct Notice {
    pub tone: Tone,
    pub text: String,
    since: Time,
}

impl Shared {
    /// Good news does not push out bad news before it can be read.
    pub fn notify(&mut self, tone: Tone, text: impl Into<String>) {
        let is_unread = |notice: &Notice| notice.tone == Tone::Bad && self.now.since(notice.since).as_secs() < 3;
        if tone != Tone::Good || !self.notice.as_ref().is_some_and(is_unread) {
            self.notice = Some(Notice { tone, text: text.into(), since: self.now });
            self.is_stale = true;
        }
    }

    pub(super) fn dismiss_notice(&mut self, any: bool) {
        self.notice.take_if(|notice| any || notice.tone == Tone::Advice);
    }

    pub(super) fn expire_notice(&mut self) {
        let lasts = |notice: &Notice| Duration::from_secs(if notice.tone == Tone::Bad { 30 } else { 8 });
        self.is_stale |= self.notice.take_if(|notice| self.now >= notice.since + lasts(notice)).is_some();
    }
}
