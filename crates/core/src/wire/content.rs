//! Bodies and other bulky values: carried inline when small, and by reference when not.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use crate::text::sha256;

/// Small enough that several fit one command or item, even when JSON's escapes double them.
pub const INLINE_BYTES: usize = 32 * 1024;

/// Text that was put away, with the hash that proves it came back unchanged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stored {
    pub sha256: String,
    pub len: usize,
    /// The S3 key. Without one, the text is in the table beside its record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}

impl Stored {
    pub fn in_table(text: &str) -> Stored {
        Stored { sha256: sha256(text.as_bytes()), len: text.len(), key: None }
    }

    /// Where a record's text goes: in the table if it is small, and else in the record's `folder`.
    pub fn beside(folder: &str, text: &str) -> Stored {
        if text.len() <= INLINE_BYTES { Stored::in_table(text) } else { Stored::in_bucket(folder, text) }
    }

    pub fn in_bucket(folder: &str, text: &str) -> Stored {
        let stored = Stored::in_table(text);
        Stored { key: Some(format!("{folder}/{}", stored.sha256)), ..stored }
    }
}

/// Text in a command or a ledger entry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Text(String),
    Stored(Stored),
}

impl Content {
    /// Where the text is, or will be once it is written beside its record.
    pub fn reference(&self) -> Stored {
        match self {
            Content::Text(text) => Stored::in_table(text),
            Content::Stored(stored) => stored.clone(),
        }
    }
}

/// Any bytes. Plain text is stored readable, and the rest as base64.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Spelling", try_from = "Spelling")]
pub struct Bytes(pub Vec<u8>);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Spelling {
    Text(String),
    Base64(String),
}

impl From<Bytes> for Spelling {
    fn from(bytes: Bytes) -> Self {
        match str::from_utf8(&bytes.0) {
            // JSON takes six bytes for a control character, which would defeat the size limits.
            Ok(text) if text.chars().all(crate::wire::message::is_legal) => Spelling::Text(text.to_owned()),
            _ => Spelling::Base64(BASE64_STANDARD.encode(&bytes.0)),
        }
    }
}

impl TryFrom<Spelling> for Bytes {
    type Error = base64::DecodeError;
    fn try_from(spelling: Spelling) -> Result<Self, Self::Error> {
        match spelling {
            Spelling::Text(text) => Ok(Bytes(text.into_bytes())),
            Spelling::Base64(text) => BASE64_STANDARD.decode(text).map(Bytes),
        }
    }
}
