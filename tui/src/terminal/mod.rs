//! The terminal and the loop.

use crate::session::Session;

pub async fn run(_session: Session) -> anyhow::Result<()> {
    anyhow::bail!("the TUI is not built yet")
}
