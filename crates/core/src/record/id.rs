//! A record's id.

use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};
use smallstr::SmallString;

/// Any text. Most are SQS's UUIDs, which fit without an allocation.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Id(SmallString<[u8; 36]>);

impl Default for Id {
    fn default() -> Self {
        "".into()
    }
}

impl From<&str> for Id {
    fn from(text: &str) -> Self {
        Id(text.into())
    }
}

impl Deref for Id {
    type Target = str;
    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
