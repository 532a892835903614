//! The last resort: a message that a function cannot process is kept raw in S3.

use nixie_core::text::digest;
use nixie_core::time::Time;
use nixie_core::wire::format;
use nixie_core::wire::message::Received;
use serde::{Deserialize, Serialize};

use crate::fault::{Fault, Result};
use crate::runtime::stage::StageName;
use crate::store::Store;

pub const FOLDER: &str = "quarantine/";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quarantined {
    pub stage: StageName,
    pub at: Time,
    pub why: String,
    pub received: Received,
}

pub(crate) async fn set_aside(store: &Store, stage: StageName, received: &Received, why: &str) -> Result<String> {
    let key = format!("{FOLDER}{}", &digest(&[&received.queue_arn, &received.id])[..20]);
    let kept = Quarantined { stage, at: store.now(), why: why.into(), received: received.clone() };
    store.put_blob(&key, &format::encode(&kept)).await?;
    if let Some(place) = store.ordered_place(received) {
        store.hold_line(&place, Some(&key)).await?;
    }
    Ok(key)
}

pub async fn read(store: &Store, key: &str) -> Result<Option<Quarantined>> {
    if !key.starts_with(FOLDER) {
        return Ok(None);
    }
    store.blob(key).await?.map(|json| format::decode(&json).map_err(Fault::unreadable(key))).transpose()
}
