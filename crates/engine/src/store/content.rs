//! Bodies: beside their record in the table when small, and in S3 when not. Each is checked against its hash when read.

use nixie_core::text::sha256;
use nixie_core::wire::content::{Content, INLINE_BYTES, Stored};
use serde::{Deserialize, Serialize};

use super::{Store, keys};
use crate::fault::{Fault, FaultKind, Result};
use crate::ports::{Expect, Put};

#[derive(Serialize, Deserialize)]
struct TextItem<T> {
    text: T,
}

impl Store {
    /// Makes text fit to go in a command or an item, by putting it in `folder` if it is large.
    pub async fn pack(&self, folder: &str, text: &str) -> Result<Content> {
        if text.len() <= INLINE_BYTES {
            Ok(Content::Text(text.into()))
        } else {
            self.put_in(folder, text).await.map(Content::Stored)
        }
    }

    pub async fn put_in(&self, folder: &str, text: &str) -> Result<Stored> {
        let stored = Stored::in_bucket(folder, text);
        self.put_blob(stored.key.as_deref().unwrap_or_default(), text).await?;
        Ok(stored)
    }

    /// For content that no purge can remove, or whose caller allows for one.
    pub async fn unpack(&self, content: &Content) -> Result<String> {
        match content {
            Content::Text(text) => Ok(text.clone()),
            Content::Stored(stored) => self.text_in_bucket(stored).await,
        }
    }

    pub async fn text_in_bucket(&self, stored: &Stored) -> Result<String> {
        let key = stored.key.as_deref().ok_or_else(|| Fault::invalid("a stored body does not say where it is"))?;
        checked(self.blob(key).await?, stored, key)
    }

    /// Reads one of a record's bodies.
    pub async fn text(&self, id: &str, stored: &Stored) -> Result<String> {
        let text = match &stored.key {
            Some(key) => self.blob(key).await?,
            None => self
                .read::<TextItem<String>>("a body", &keys::content(id, &stored.sha256))
                .await?
                .map(|item| item.value.text),
        };
        if text.is_none() {
            self.require_unpurged(id).await?;
        }
        checked(text, stored, stored.key.as_deref().unwrap_or(id))
    }

    /// The writes that put small content beside its record. A transaction may name each item only once.
    pub(crate) fn content_puts<'a>(&self, id: &str, contents: impl IntoIterator<Item = &'a Content>) -> Vec<Put> {
        let mut puts: Vec<Put> = Vec::new();
        for content in contents {
            let Content::Text(text) = content else { continue };
            let key = keys::content(id, &sha256(text.as_bytes()));
            if puts.iter().all(|put| put.item.key != key) {
                puts.push(Put::new(self.item(key, &TextItem { text }), Expect::Anything));
            }
        }
        puts
    }

    pub async fn put_blob(&self, key: &str, text: &str) -> Result<()> {
        self.retry.step("write to the bucket", || self.ports.blobs.put(key, text.as_bytes())).await
    }

    pub async fn blob(&self, key: &str) -> Result<Option<String>> {
        let bytes = self.retry.step("read from the bucket", || self.ports.blobs.get(key)).await?;
        let not_text = |_| {
            Fault::new(FaultKind::Invalid, format!("{key} is not the text that nixie wrote; restore it from a backup"))
        };
        bytes.map(|bytes| String::from_utf8(bytes).map_err(not_text)).transpose()
    }

    pub async fn delete_blob(&self, key: &str) -> Result<()> {
        self.retry.step("delete from the bucket", || self.ports.blobs.delete(key)).await
    }

    /// Up to 1,000 keys.
    pub async fn blob_keys(&self, prefix: &str, after: Option<&str>) -> Result<Vec<String>> {
        self.retry.step("list the bucket", || self.ports.blobs.list(prefix, after)).await
    }
}

fn checked(text: Option<String>, stored: &Stored, place: &str) -> Result<String> {
    let wrong = match text {
        Some(text) if sha256(text.as_bytes()) == stored.sha256 => return Ok(text),
        Some(_) => "has been altered",
        None => "is missing",
    };
    Err(Fault::invalid(format!("the stored body of {place} {wrong}; restore it from a backup")))
}
