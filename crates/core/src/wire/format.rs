//! How everything that nixie stores or queues is written: a JSON object that begins with its format version.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub const VERSION: u32 = 1;
const CURRENT_PREFIX: &str = "{\"format\":1,";

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum FormatError {
    #[error("it was written in format {0}, and this nixie reads format {VERSION}; upgrade nixie")]
    Newer(u32),
    /// Carries only the position: serde's own message can quote a body, and this one goes to logs.
    #[error("it is not in nixie's format (line {line}, column {column})")]
    Invalid { line: usize, column: usize },
}

#[derive(Serialize)]
struct Versioned<'a, T> {
    format: u32,
    #[serde(flatten)]
    value: &'a T,
}

/// The result is always legal in an SQS message. `T` must serialise as an object with string keys.
pub fn encode<T: Serialize>(value: &T) -> String {
    let json = serde_json::to_string(&Versioned { format: VERSION, value }).expect("stored types are JSON objects");
    // JSON allows these two raw, and SQS does not.
    if json.contains('\u{fffe}') || json.contains('\u{ffff}') {
        json.replace('\u{fffe}', "\\ufffe").replace('\u{ffff}', "\\uffff")
    } else {
        json
    }
}

pub fn decode<T: DeserializeOwned>(json: &str) -> Result<T, FormatError> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    let invalid = |error: serde_json::Error| FormatError::Invalid { line: error.line(), column: error.column() };
    if !json.starts_with(CURRENT_PREFIX) {
        let Header { format } = serde_json::from_str(json).map_err(invalid)?;
        if format > VERSION {
            return Err(FormatError::Newer(format));
        }
    }
    serde_json::from_str(json).map_err(invalid)
}

/// For `skip_serializing_if`: most optional members are absent from most items.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Note {
        text: String,
    }

    #[test]
    fn text_that_sqs_refuses_is_escaped_and_reads_back() {
        let note = Note { text: "\0\u{fffe}\u{ffff}".into() };
        let json = encode(&note);
        assert!(json.starts_with(CURRENT_PREFIX));
        assert_eq!(crate::wire::message::check_body(&json), Ok(()));
        assert_eq!(decode(&json), Ok(note));
    }

    #[test]
    fn a_newer_format_is_named_not_guessed_at() {
        assert_eq!(decode::<Note>(r#"{"format":12,"text":"x"}"#), Err(FormatError::Newer(12)));
        assert!(matches!(decode::<Note>(r#"{"text":"x"}"#), Err(FormatError::Invalid { .. })));
    }
}
