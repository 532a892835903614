//! Ways for text to leave the TUI: the clipboard, a file, and the person's own editor.

use std::io::{self, Write};

use crossterm::Command;
use crossterm::clipboard::CopyToClipboard;
use nixie_core::text::count;
use tokio::io::AsyncWriteExt;

/// Terminals drop a sequence of more than about 100,000 bytes, and base64 adds a third.
const MOST_COPIED: usize = 74_000;
/// GNU screen passes on only short sequences.
const SCREEN_PIECE: usize = 76;

#[derive(Clone, Copy)]
enum Multiplexer {
    Tmux,
    Screen,
}

/// By OSC 52, which works over SSH.
pub fn copy(terminal: &mut impl Write, what: &str, text: &str) -> Result<String, String> {
    let is_set = |name| std::env::var_os(name).is_some();
    let multiplexer = is_set("TMUX").then_some(Multiplexer::Tmux).or(is_set("STY").then_some(Multiplexer::Screen));
    let sequence = clipboard_sequence(text, multiplexer)
        .ok_or(format!("the {what} is too large to copy. S saves it to a file"))?;
    let written = terminal.write_all(sequence.as_bytes()).and_then(|()| terminal.flush());
    written.map_err(|error| format!("cannot copy: {error}"))?;
    Ok(format!("Copied the {what}. If your terminal does not allow that, S saves to a file."))
}

fn clipboard_sequence(text: &str, multiplexer: Option<Multiplexer>) -> Option<String> {
    let mut plain = String::new();
    CopyToClipboard::to_clipboard_from(Some(text).filter(|text| text.len() <= MOST_COPIED)?)
        .write_ansi(&mut plain)
        .ok()?;
    // Inside a wrapper, the usual terminator would end the wrapper.
    let plain = plain.replace("\x1b\\", "\x07");
    Some(match multiplexer {
        None => plain,
        // Its settings decide which of the two tmux acts on.
        Some(Multiplexer::Tmux) => format!("{plain}\x1bPtmux;\x1b{plain}\x1b\\"),
        Some(Multiplexer::Screen) => {
            let pieces = plain.as_bytes().chunks(SCREEN_PIECE).map(String::from_utf8_lossy);
            pieces.map(|piece| format!("\x1bP{piece}\x1b\\")).collect()
        }
    })
}

/// Only to a new file, which only its owner can read.
pub async fn save(path: &str, bytes: &[u8]) -> Result<String, String> {
    let in_home = path.strip_prefix("~/").and_then(|rest| Some(dirs::home_dir()?.join(rest)));
    let saved = async {
        let path = std::path::absolute(in_home.unwrap_or(path.into()))?;
        let mut options = tokio::fs::OpenOptions::new();
        #[cfg(unix)]
        options.mode(0o600);
        let mut file = options.write(true).create_new(true).open(&path).await?;
        file.write_all(bytes).await?;
        file.flush().await?;
        Ok(format!("Saved {} to {}", count(bytes.len(), "byte"), path.display()))
    };
    saved.await.map_err(|error: io::Error| match error.kind() {
        io::ErrorKind::AlreadyExists => format!("there is already a file called {path}; choose another name"),
        _ => format!("cannot save to {path}: {error}"),
    })
}

pub async fn edit(text: &str, extension: &str) -> Result<String, String> {
    let chosen = ["VISUAL", "EDITOR"].into_iter().filter_map(|name| std::env::var(name).ok()).find(|it| !it.is_empty());
    let editor = chosen.unwrap_or(if cfg!(windows) { "notepad" } else { "vi" }.into());
    let words =
        shell_words::split(&if cfg!(windows) { editor.replace('\\', "/") } else { editor.clone() }).unwrap_or_default();
    let (program, arguments) =
        words.split_first().ok_or(format!("cannot make sense of the editor command `{editor}`"))?;
    let edited = async {
        let file =
            tempfile::Builder::new().prefix("nixie-").suffix(&format!(".{extension}")).tempfile()?.into_temp_path();
        tokio::fs::write(&file, text).await?;
        let status =
            tokio::process::Command::new(program).args(arguments).arg(&file).kill_on_drop(true).status().await?;
        if !status.success() {
            return Err(io::Error::other(status.to_string()));
        }
        tokio::fs::read_to_string(&file).await
    };
    let edited =
        edited.await.map_err(|error| format!("the editor `{program}` failed, so nothing is changed: {error}"))?;
    Ok(with_line_ends_of(text, edited))
}

/// Undoes what editors do unasked: ending the last line, and changing the kind of line end.
fn with_line_ends_of(original: &str, mut edited: String) -> String {
    let (lines, crlf_lines) = (original.matches('\n').count(), original.matches("\r\n").count());
    if crlf_lines == lines && lines > 0 {
        edited = edited.replace("\r\n", "\n").replace('\n', "\r\n");
    } else if !original.contains('\r') {
        edited = edited.replace("\r\n", "\n");
    }
    if !original.ends_with('\n') && edited.ends_with('\n') {
        edited.pop();
        if edited.ends_with('\r') && !original.ends_with('\r') {
            edited.pop();
        }
    }
    edited
}

/// Only its owner can read a temporary file, and a reason can name a subject.
pub fn keep_reasons(file: &std::path::Path, reasons: &[String]) -> std::io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    std::fs::create_dir_all(folder)?;
    let new = tempfile::NamedTempFile::new_in(folder)?;
    std::fs::write(&new, reasons.join("\n"))?;
    Ok(new.persist(file).map(drop)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_editor_changes_no_line_ends_unasked() {
        for (original, edited, kept) in [
            ("a", "b\n", "b"),
            ("a\r\nb", "a\nc\n", "a\r\nc"),
            ("a\nb\n", "a\r\nc\r\n", "a\nc\n"),
            ("a\r\nb\nc\n", "a\r\nb\nd\n", "a\r\nb\nd\n"),
            ("MSH\rPID\r", "MSH\rPV1\r\n", "MSH\rPV1\r"),
        ] {
            assert_eq!(with_line_ends_of(original, edited.into()), kept);
        }
    }

    #[test]
    fn a_copy_is_encoded_wrapped_and_bounded() {
        assert_eq!(clipboard_sequence("\x1b", None).unwrap(), "\x1b]52;c;Gw==\x07");
        assert_eq!(clipboard_sequence("\x1b", Some(Multiplexer::Screen)).unwrap(), "\x1bP\x1b]52;c;Gw==\x07\x1b\\");
        assert!(copy(&mut Vec::new(), "document", &"x".repeat(MOST_COPIED + 1)).unwrap_err().contains("too large"));
    }

    #[tokio::test]
    async fn saving_never_overwrites() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.xml").display().to_string();
        save(&path, b"first").await.unwrap();
        assert!(save(&path, b"second").await.unwrap_err().contains("already a file"));
        assert_eq!(std::fs::read(&path).unwrap(), b"first");
    }
}
