//! CSV that a spreadsheet opens as text, and never as a formula.

use std::borrow::Cow;

use anyhow::Result;
use nixie_core::text::{clip, is_unprintable, printable};

/// A spreadsheet's cell holds 32,767 characters.
const MAX_CELL_BYTES: usize = 32_000;

pub fn csv_row(cells: impl AsRef<[String]>) -> Result<Vec<u8>> {
    // All quoted, so that a spreadsheet set to split at semicolons cannot start a cell in the middle of one.
    let mut writer = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::Always)
        .terminator(csv::Terminator::CRLF)
        .from_writer(Vec::new());
    writer.write_record(cells.as_ref().iter().map(|cell| inert(cell).into_owned()))?;
    Ok(writer.into_inner()?)
}

/// Text that a spreadsheet will show and not run.
fn inert(cell: &str) -> Cow<'_, str> {
    let mut cell = clip(cell, MAX_CELL_BYTES);
    if cell.chars().any(|c| c != '\n' && is_unprintable(c)) {
        cell = cell.lines().map(printable).collect::<Vec<_>>().join("\n").into();
    }
    if cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) {
        format!("'{cell}").into()
    } else {
        cell
    }
}
