//! `nixie send`.

use anyhow::{Context, Result, bail};
use nixie_core::wire::message::ID_ATTRIBUTE;
use nixie_engine::operator::Operator;
use serde_json::json;

use super::Usage;
use super::args::SendArgs;
use super::output::{Out, progress, read_document};

const LOT: usize = 200;

pub async fn run(operator: &Operator, args: &SendArgs, out: &mut Out) -> Result<()> {
    if args.id.is_some() && args.files.len() > 1 {
        bail!(Usage("--id names one message; give one file with it".into()));
    }
    if operator.is_read_only() {
        bail!(nixie_engine::operator::Error::ReadOnly);
    }
    // Every file is checked before any is sent, so that after an error the same command can be run again.
    let mut messages = Vec::with_capacity(args.files.len());
    for file in &args.files {
        let name = file.file_stem().filter(|_| args.ids_from_names).map(|stem| stem.to_string_lossy());
        let message =
            operator.new_message(&args.message_type, args.id.as_deref().or(name.as_deref()), read_document(file)?);
        let message =
            message.and_then(|it| if let Some(group) = &args.group { operator.in_group(it, group) } else { Ok(it) });
        messages
            .push(message.with_context(|| format!("nothing was sent, because SQS would refuse {}", file.display()))?);
    }
    let bar = progress("Sending", Some(messages.len()));
    for (lot, files) in messages.chunks(LOT).zip(args.files.chunks(LOT)) {
        let rest = || format!("{} and the files after it may not have been sent", files[0].display());
        operator.produce(lot).await.with_context(rest)?;
        bar.inc(lot.len() as u64);
        for (message, file) in lot.iter().zip(files) {
            let id = message.attribute(ID_ATTRIBUTE).unwrap_or_default();
            if out.json { out.object(&json!({ "id": id, "file": file.to_string_lossy() })) } else { out.line(id) }?;
        }
        bar.suspend(|| out.flush())?;
    }
    Ok(())
}
