//! Text that many records repeat, held once.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};

/// Labels come from messages, so the pool has to stop growing somewhere. Past this, new ones are simply not shared.
const POOL_LIMIT: usize = 4096;

thread_local! {
    static POOL: RefCell<HashMap<Box<str>, Label>> = RefCell::default();
}

/// A route name, message type or cause: one pointer wide, so that a million summaries fit in memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Label(Arc<String>);

impl From<&str> for Label {
    fn from(text: &str) -> Self {
        POOL.with_borrow_mut(|pool| {
            if let Some(label) = pool.get(text) {
                return label.clone();
            }
            let label = Label(Arc::new(text.to_owned()));
            if pool.len() < POOL_LIMIT {
                pool.insert(text.into(), label.clone());
            }
            label
        })
    }
}

impl Deref for Label {
    type Target = str;
    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<'de> Deserialize<'de> for Label {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(compact_str::CompactString::deserialize(deserializer)?.as_str().into())
    }
}
