//! Runs the sample partner, and writes the demo's story to files.

use std::fs;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::Parser;
use nixie_sample::{Partner, serve, story};
use tokio::net::TcpListener;

#[derive(Parser)]
#[command(about, version)]
enum Command {
    /// Serve the partner on the loopback interface, and print its URL
    Serve {
        /// 0 picks a free port
        #[arg(long)]
        port: u16,
    },
    /// Write DIR/nixie.toml, and the messages under DIR/messages/TYPE/, in a folder for each group
    Write {
        dir: PathBuf,
        /// Where the partner is served
        #[arg(long)]
        url: String,
    },
}

#[tokio::main]
async fn main() -> Result<()> {
    match Command::parse() {
        Command::Serve { port } => {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
            let listener = listener.with_context(|| format!("cannot listen on port {port}"))?;
            println!("http://{}", listener.local_addr()?);
            Ok(serve(Arc::new(Partner::new()), listener).await?)
        }
        Command::Write { dir, url } => {
            write(&dir, "nixie.toml", &story::config(&url))?;
            story::messages().into_iter().try_for_each(|message| {
                let extension = if message.body.starts_with('<') { "xml" } else { "json" };
                let folder = dir.join("messages").join(message.message_type).join(message.group.unwrap_or_default());
                write(&folder, &format!("{}.{extension}", message.id), &message.body)
            })
        }
    }
}

fn write(folder: &Path, name: &str, text: &str) -> Result<()> {
    let path = folder.join(name);
    let written = fs::create_dir_all(folder).and_then(|()| fs::write(&path, text));
    written.with_context(|| format!("cannot write {}", path.display()))
}
