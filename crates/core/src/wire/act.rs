//! Who did something.

use serde::{Deserialize, Serialize};

use super::format::is_default;
use crate::time::Time;

/// Who asked for something, and why.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Act {
    pub at: Time,
    /// SQS's `SenderId`, which the sender cannot choose.
    pub principal: String,
    /// What the sender's own client called it: usually its ARN.
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: String,
    /// The id of the command or job, by which a second delivery of it recognises its own write.
    pub command: String,
}

impl Act {
    /// The principal, and then the end of the name that its client gave, unless the principal ends with that already.
    /// The principal comes first so that no name can push it off the screen.
    pub fn who(&self) -> String {
        let claimed = self.name.rsplit(['/', ':']).next().unwrap_or_default();
        match &*self.principal {
            "" => claimed.into(),
            principal if claimed.is_empty() || principal.rsplit(':').next() == Some(claimed) => principal.into(),
            principal => format!("{principal} ({claimed})"),
        }
    }
}
