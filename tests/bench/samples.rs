//! The documents and records that the benchmarks work on.

use nixie_core::record::cause::cause_of;
use nixie_core::record::{Detail, Record, Summary};
use nixie_core::text::digest;
use nixie_core::time::Time;
use nixie_core::wire::content::Stored;
use nixie_sample::documents::consultation;

pub const TYPE: &str = "ConsultationCompleted";

/// A one-line consultation of about this many bytes, whose record number is 7.
pub fn document(bytes: usize) -> String {
    let whole: String = consultation("S-1001", "Insert", 7).lines().map(|line| format!("{} ", line.trim())).collect();
    let (head, tail) = whole.split_at(whole.find("<ItemData").unwrap());
    let mut document = head.to_owned();
    for n in 0.. {
        let item = format!(r#"<ItemData ItemOID="ITEM_{n}" Value="{}"/>"#, n * 7919 % 1000);
        if document.len() + item.len() + tail.len() > bytes {
            break;
        }
        document += &item;
    }
    document + tail
}

/// The `n`th of a set with UUID-like ids, four fields, 40 causes, and reasons that all differ.
pub fn summary(n: usize, at: Time) -> Summary {
    let hash = digest(&[&n.to_string()]);
    let (number, subject, form) =
        ((n % 97).to_string(), format!("S-{}", 1000 + n % 9000), char::from(b'A' + (n % 20) as u8));
    let reason = format!("Record {number} of form {form} is already taken for subject {subject} (request {n})");
    let fields =
        [("transaction-type", "Insert"), ("record-number", &number), ("study", "NX-204"), ("subject", &subject)];
    Summary {
        id: format!("{}-{}-{}-{}-{}", &hash[..8], &hash[8..12], &hash[12..16], &hash[16..20], &hash[20..])
            .as_str()
            .into(),
        version: 1,
        message_type: TYPE.into(),
        route: Some("consultation".into()),
        status: Some(if n % 40 < 20 { 409 } else { 422 }),
        cause: cause_of(&reason).as_str().into(),
        reason: reason.into(),
        failed_at: at,
        changed_at: at,
        attempts: 1,
        fields: fields.into_iter().map(|(name, value)| (name, vec![value])).collect(),
        ..Summary::default()
    }
}

pub fn record(summary: Summary, body: &str) -> Record {
    Record { detail: Detail::new("", Stored::in_table(body), Stored::in_table("{}"), summary.failed_at), summary }
}
