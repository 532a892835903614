//! A worksheet file as rows of text, from its headings on.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use calamine::{DataRef, Reader, Xlsx};

const MAX_BYTES: u64 = 64 << 20;
/// A small .xlsx can unpack to far more than any worksheet needs.
const MAX_CELLS: usize = 5_000_000;
const MAX_COLUMNS: usize = 256;
/// How far down the headings can be.
const TITLE_ROWS: usize = 20;

/// With its number as the spreadsheet shows it.
type Row = (usize, Vec<String>);

pub struct Grid {
    pub header: Row,
    pub rows: Vec<Row>,
    /// Its cells are split by semicolons, as they are where 1,5 is one and a half.
    pub has_decimal_commas: bool,
}

pub fn read(file: &Path) -> Result<Grid> {
    ensure!(std::fs::metadata(file)?.len() <= MAX_BYTES, "it is over 64 MiB; split it");
    let no_header = "no row near the top has the heading id and another; keep the headings that the sheet came with";
    if super::is_xlsx(file) {
        return from_header(xlsx(file)?.into_iter(), false).context(no_header);
    }
    let bytes = std::fs::read(file)?;
    let text = nixie_document::charset::read_document(&bytes)
        .context("it is not UTF-8 text; save it as \"CSV UTF-8\" or as .xlsx")?;
    let text = text.trim_start_matches('\u{feff}');
    b",;\t".iter().find_map(|&delimiter| from_header(csv(text, delimiter), delimiter == b';')).context(no_header)
}

fn from_header(mut rows: impl Iterator<Item = Row>, has_decimal_commas: bool) -> Option<Grid> {
    let is_header = |(_, cells): &Row| cells.len() > 1 && cells.iter().any(|cell| cell.eq_ignore_ascii_case("id"));
    let header = rows.by_ref().take(TITLE_ROWS).find(is_header)?;
    Some(Grid { header, rows: rows.collect(), has_decimal_commas })
}

fn csv(text: &str, delimiter: u8) -> impl Iterator<Item = Row> {
    let reader =
        csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes());
    let mut row = 0;
    reader.into_records().map_while(Result::ok).map(move |record| {
        // The reader passes over empty lines, and a spreadsheet counts them.
        let (before, rest) =
            text.split_at_checked(record.position().map_or(0, |at| at.byte() as usize)).unwrap_or_default();
        let rest = rest.strip_prefix('\n').filter(|_| before.ends_with('\r')).unwrap_or(rest);
        row += 1 + rest[..rest.len() - rest.trim_start_matches(['\r', '\n']).len()].matches('\n').count();
        // We put an apostrophe before what would start a formula.
        let as_typed = |cell: &str| {
            cell.strip_prefix('\'').filter(|it| it.starts_with(['=', '+', '-', '@'])).unwrap_or(cell).to_owned()
        };
        (row, record.iter().map(|cell| as_typed(cell.trim())).collect())
    })
}

fn xlsx(file: &Path) -> Result<Vec<Row>> {
    let mut book: Xlsx<_> =
        calamine::open_workbook(file).context("it is no .xlsx workbook; save it as one, with no password")?;
    let first = book.sheet_names().into_iter().next().context("it has no sheet")?;
    let (mut cells, mut rows, mut count) = (book.worksheet_cells_reader(&first)?, Vec::<Row>::new(), 0);
    while let Some(cell) = cells.next_cell_with_formula_metadata()? {
        let (row, column) = (cell.pos.0 as usize + 1, cell.pos.1 as usize);
        let text = match &cell.value {
            DataRef::Empty if cell.formula.is_none() => continue,
            DataRef::DateTime(time) => match time.to_ymd_hms_milli() {
                (year, month, day, 0, 0, 0, _) => format!("{year:04}-{month:02}-{day:02}"),
                (year, month, day, hour, minute, second, _) => {
                    format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}")
                }
            },
            // A spreadsheet shows 15 digits, and has lost those of a longer whole number.
            DataRef::Float(number) if number.abs() >= 1e15 => "#NUM!".into(),
            DataRef::Float(number) => format!("{number:.14e}").parse().unwrap_or(*number).to_string(),
            other => calamine::Data::from(other.clone()).to_string().trim().into(),
        };
        // A program can write a formula without working it out.
        let text = if text.is_empty() && cell.formula.is_some() { super::cell::NO_RESULT.into() } else { text };
        count += 1 + text.len() / 64;
        ensure!(
            column < MAX_COLUMNS && count <= MAX_CELLS,
            "it has over {MAX_COLUMNS} columns or {MAX_CELLS} cells; split it"
        );
        if rows.last().is_none_or(|(last, _)| *last != row) {
            rows.push((row, Vec::new()));
        }
        if let Some((_, cells)) = rows.last_mut() {
            cells.resize(column, String::new());
            cells.push(text);
        }
    }
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_formula_with_no_result_is_not_an_empty_cell() {
        let (mut book, folder) = (rust_xlsxwriter::Workbook::new(), tempfile::tempdir().unwrap());
        let sheet = book.add_worksheet().set_formula_result_default("");
        sheet.write_row(0, 0, ["id", "dose"]).unwrap().write(1, 0, "a").unwrap().write_formula(1, 1, "=1+1").unwrap();
        let file = folder.path().join("sheet.xlsx");
        book.save(&file).unwrap();
        assert_eq!(read(&file).unwrap().rows, [(2, vec!["a".into(), super::super::cell::NO_RESULT.into()])]);
    }
}
