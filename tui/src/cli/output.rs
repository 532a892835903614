//! The standard streams and files. Results go to standard output, and everything said to a person to standard error.

use std::io::{self, BufWriter, IsTerminal, Read, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use indicatif::{ProgressBar, ProgressStyle};
use nixie_core::text::{is_unprintable, printable, thousands};
use nixie_core::wire::message::MAX_BYTES;
use nixie_document::charset;
use serde::Serialize;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::Usage;

pub struct Out {
    pub json: bool,
    stdout: BufWriter<Pipe>,
    /// The terminal's, if standard output is one.
    width: Option<usize>,
}

/// Standard output. Unless printing is all that a command does, it goes on when its reader has gone, so that its exit
/// status still tells how the work ended.
struct Pipe {
    only_prints: bool,
}

impl Pipe {
    fn unless_closed<T>(&self, result: io::Result<T>, instead: T) -> io::Result<T> {
        match result {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe && !self.only_prints => Ok(instead),
            result => result,
        }
    }
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.unless_closed(io::stdout().write(bytes), bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.unless_closed(io::stdout().flush(), ())
    }
}

impl Out {
    pub fn new(json: bool, only_prints: bool) -> Out {
        let width = io::stdout()
            .is_terminal()
            .then(|| crossterm::terminal::size().map_or(80, |(columns, _)| columns.max(40).into()));
        Out { json, stdout: BufWriter::with_capacity(64 * 1024, Pipe { only_prints }), width }
    }

    /// Control characters show as symbols, so that no message can drive the terminal or forge a line.
    pub fn line(&mut self, text: impl AsRef<str>) -> Result<()> {
        Ok(writeln!(self.stdout, "{}", printable(text.as_ref().trim_end_matches(' ')))?)
    }

    pub fn object(&mut self, value: &impl Serialize) -> Result<()> {
        let json = serde_json::to_string(value)?;
        // JSON lets some characters through that a terminal would act on.
        for piece in json.split_inclusive(is_unprintable) {
            match piece.chars().next_back().filter(|last| is_unprintable(*last)) {
                Some(last) => write!(self.stdout, "{}\\u{:04x}", &piece[..piece.len() - last.len_utf8()], last as u32)?,
                None => self.stdout.write_all(piece.as_bytes())?,
            }
        }
        Ok(writeln!(self.stdout)?)
    }

    /// Exact for a file or a pipe. A terminal gets symbols for what it would otherwise act on.
    pub fn exact(&mut self, bytes: &[u8]) -> Result<()> {
        if self.width.is_none() {
            return Ok(self.stdout.write_all(bytes)?);
        }
        for line in String::from_utf8_lossy(bytes).lines() {
            writeln!(self.stdout, "{}", line.split('\t').map(printable).collect::<Vec<_>>().join("\t"))?;
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        Ok(self.stdout.flush()?)
    }

    pub fn table(&mut self, header: &[&str], rows: &[Vec<String>]) -> Result<()> {
        Columns::default().print(self, header, rows)
    }
}

/// A table that is printed as its rows arrive. The first lot sets the widths.
#[derive(Default)]
pub struct Columns(Vec<usize>);

impl Columns {
    pub fn print(&mut self, out: &mut Out, header: &[&str], rows: &[Vec<String>]) -> Result<()> {
        if self.0.is_empty() && !rows.is_empty() {
            let widest = |at: usize| {
                rows.iter().map(|row| printable(&row[at]).width()).max().unwrap_or(0).clamp(header[at].width(), 48)
            };
            self.0 = (0..header.len()).map(widest).collect();
            self.row(out, header)?;
        }
        rows.iter().try_for_each(|row| self.row(out, row))
    }

    /// Only the last column is ever cut, and only on a terminal: the others get copied into commands.
    fn row(&self, out: &mut Out, cells: &[impl AsRef<str>]) -> Result<()> {
        let Some((last, others)) = cells.split_last() else { return Ok(()) };
        let mut line = String::new();
        for (cell, width) in others.iter().zip(&self.0) {
            let cell = printable(cell.as_ref());
            line.push_str(&cell);
            line.extend(std::iter::repeat_n(' ', width.saturating_sub(cell.width()) + 2));
        }
        let room = out.width.map_or(usize::MAX, |width| width.saturating_sub(line.width()).max(40));
        let last = printable(last.as_ref());
        if last.width() <= room {
            line.push_str(&last);
        } else {
            let mut used = 1;
            line.extend(last.chars().take_while(|c| {
                used += c.width().unwrap_or(0);
                used <= room
            }));
            line.push('…');
        }
        out.line(line)
    }
}

/// Says something to the person. A closed standard error is no reason to stop.
pub fn tell(text: impl AsRef<str>) {
    for line in text.as_ref().lines() {
        writeln!(io::stderr(), "{}", printable(line)).ok();
    }
}

pub fn require_terminal() -> Result<()> {
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        bail!(Usage(
            "the TUI needs a terminal; in a script, use a command such as `nixie list` (see `nixie --help`)".into()
        ));
    }
    Ok(())
}

/// Fails unless there is a person to ask.
pub fn require_person(what: &str) -> Result<()> {
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        bail!(
            "nothing was changed: there is no terminal to ask on; add --yes to {what}, or --dry-run to see what it would do"
        );
    }
    Ok(())
}

pub fn ask(question: &str) -> Result<()> {
    write!(io::stderr(), "{} [y/N] ", printable(question))?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    if !matches!(&*answer.trim().to_lowercase(), "y" | "yes") {
        bail!("nothing was changed");
    }
    Ok(())
}

/// Shows only on a terminal, and goes away when it is dropped. With no total it counts up.
pub fn progress(what: &str, total: Option<usize>) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) => (ProgressBar::new(total as u64), "{prefix} {bar:30} {human_pos}/{human_len} {wide_msg}"),
        None => (ProgressBar::new_spinner(), "{spinner} {prefix} {human_pos} {wide_msg}"),
    };
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = bar.with_style(style).with_prefix(what.to_owned()).with_finish(indicatif::ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(150));
    }
    bar
}

/// A file as UTF-8, byte for byte. `-` is standard input.
pub fn read_text(path: &Path, max_bytes: usize) -> Result<String> {
    let bytes = read_bytes(path, max_bytes)?;
    String::from_utf8(bytes).map_err(|error| not_utf8(path, error.as_bytes(), "save it as UTF-8"))
}

/// A message's body: UTF-8, or what its byte order mark or XML declaration says.
pub fn read_document(path: &Path) -> Result<String> {
    // UTF-16 takes up to twice the bytes.
    let bytes = read_bytes(path, MAX_BYTES * 2 + 2).map_err(|error| match error.is::<io::Error>() {
        true => error,
        false => over_the_limit(path, MAX_BYTES),
    })?;
    match charset::read_document(&bytes) {
        Some(text) if text.len() > MAX_BYTES => Err(over_the_limit(path, MAX_BYTES)),
        Some(text) => Ok(text.into()),
        None => Err(not_utf8(path, &bytes, "save it as UTF-8, or name its encoding in an XML declaration")),
    }
}

fn not_utf8(path: &Path, bytes: &[u8], advice: &str) -> anyhow::Error {
    let line = bytes.utf8_chunks().next().map_or(0, |chunk| chunk.valid().matches('\n').count()) + 1;
    anyhow!("{} is not UTF-8 text (line {line}); {advice}", path.display())
}

fn over_the_limit(path: &Path, max_bytes: usize) -> anyhow::Error {
    anyhow!("{} is over the limit of {} bytes; make it smaller", path.display(), thousands(max_bytes))
}

fn read_bytes(path: &Path, max_bytes: usize) -> Result<Vec<u8>> {
    let name = path.display();
    let source: io::Result<Box<dyn Read>> = if path == Path::new("-") {
        Ok(Box::new(io::stdin()))
    } else {
        std::fs::File::open(path).map(|file| Box::new(file) as _)
    };
    let mut bytes = Vec::new();
    source
        .and_then(|source| source.take(max_bytes as u64 + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {name}"))?;
    if bytes.len() > max_bytes { Err(over_the_limit(path, max_bytes)) } else { Ok(bytes) }
}
