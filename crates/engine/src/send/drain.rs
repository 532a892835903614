//! Sends a line's held records one after another. A trip through a queue for each would be several times slower.

use std::time::Duration;

use nixie_core::config::Config;
use nixie_core::delivery::mark::Ticket;
use nixie_core::record::FifoPlace;

use super::{Outgoing, Sender};
use crate::fault::Result;
use crate::lines::Mover;
use crate::runtime::retry_queue;
use crate::runtime::stage::Invocation;

/// After this long the line goes to the back of the retry queue, so that others get the instance.
const SLICE: Duration = Duration::from_secs(5);

impl Sender {
    /// Without `may_stay` it only releases the first, since the queues that producers use must keep flowing.
    pub(super) async fn drain(
        &self,
        invocation: &Invocation,
        config: &Config,
        place: &FifoPlace,
        may_stay: bool,
    ) -> Result<()> {
        let (store, mut mover, mut has_gone) = (&invocation.store, Mover::new(invocation, config, place), false);
        while let Some(record) = mover.next(has_gone).await? {
            let ticket = Ticket { record: record.value.id().into(), generation: record.value.detail.generation };
            let group = config.route_for(&record.value.summary.message_type).map(|route| route.name.clone());
            if may_stay
                && store.now() < invocation.started + SLICE
                && let Ok(outgoing) = Outgoing::resent(store, record).await
                && let Ok(is_delivered) = self.deliver(invocation, config, &outgoing).await
            {
                has_gone = is_delivered;
                continue;
            }
            return retry_queue::send_ticket(store, ticket, group).await;
        }
        Ok(())
    }
}
