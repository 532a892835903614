//! The whole flow in one process.

pub async fn run(_read_only: bool) -> anyhow::Result<()> {
    anyhow::bail!("the demo is not built yet")
}
