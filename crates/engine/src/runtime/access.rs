//! `nixie doctor`'s check from the inside: resend, send and capture each try what they need, and pass the check on.

use nixie_core::config::Config;
use nixie_core::delivery::mark::{AccessCheck, Internal};

use crate::fault::Result;
use crate::runtime::stage::{Invocation, Stage, StageName};
use crate::store::AccessReport;

pub(crate) async fn run(stage: &dyn Stage, invocation: &Invocation, check: &AccessCheck) -> Result<()> {
    let store = &invocation.store;
    if let Some(text) = &check.config {
        let problems = Config::parse(text).err().into_iter().flat_map(|error| error.0).map(|problem| problem.message);
        let report = AccessReport { problems: problems.collect(), has_read_config: true };
        return store.save_access_report(stage.name(), &check.check, &report).await;
    }
    let mut problems = stage.access_problems(invocation).await;
    let blob = "bodies/access-check";
    let mut tried =
        vec![store.config().await.map(drop), store.put_blob(blob, "ok").await, store.blob(blob).await.map(drop)];
    let next = match stage.name() {
        StageName::Resend => Some(&store.ports.urls.send),
        StageName::Send => Some(&store.ports.urls.capture),
        StageName::Capture => None,
    };
    if let Some(url) = next {
        tried.push(store.enqueue(url, check.to_message()).await.map(drop));
    }
    problems.extend(tried.into_iter().filter_map(|result| Some(result.err()?.message)));
    store.save_access_report(stage.name(), &check.check, &AccessReport { problems, has_read_config: false }).await
}
