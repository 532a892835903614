fn main() -> anyhow::Result<()> {
    tokio::runtime::Runtime::new()?.block_on(nixie::demo::run(false))
}
