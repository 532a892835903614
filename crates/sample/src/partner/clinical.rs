//! `/clinical-data`: ODM-style XML, whose record numbers are a primary key within each subject.

use std::collections::HashSet;

use roxmltree::{Document, Node};

use super::Reply;
use crate::documents::escape;
use crate::story::DOUBTFUL_SUBJECT;

const NUMBER: &str = "ItemGroupRepeatKey";
const TRANSACTION: &str = "TransactionType";

#[derive(Debug)]
pub(super) struct Register {
    records: HashSet<(String, u32)>,
    timed_out: bool,
}

impl Default for Register {
    fn default() -> Self {
        let records = (1001..=1008).flat_map(|subject| (1..=3).map(move |number| (format!("S-{subject}"), number)));
        Self { records: records.collect(), timed_out: false }
    }
}

struct Refusal {
    status: u16,
    location: String,
    message: String,
}

impl Refusal {
    fn of_document(message: &str) -> Self {
        Self { status: 400, location: "/".into(), message: message.into() }
    }

    fn of_attribute(status: u16, attribute: &str, problem: &str) -> Self {
        Self { status, location: format!("//ItemGroupData/@{attribute}"), message: format!("{attribute}: {problem}") }
    }
}

impl Register {
    pub(super) fn submit(&mut self, body: &[u8]) -> Reply {
        let inserted = match self.check(body) {
            Ok(inserted) => inserted,
            Err(Refusal { status, location, message }) => {
                let message = escape(&message);
                let error = format!(r#"ErrorOriginLocation="{location}" ErrorClientResponseMessage="{message}""#);
                return response(status, &format!(r#"IsTransactionSuccessful="0" {error}"#));
            }
        };
        let times_out = !self.timed_out && inserted.iter().any(|(subject, _)| subject == DOUBTFUL_SUBJECT);
        self.records.extend(inserted);
        if times_out {
            self.timed_out = true;
            let body = "<html><body><h1>504 Gateway Time-out</h1></body></html>\n".into();
            return Reply { status: 504, content_type: "text/html", body };
        }
        response(200, r#"IsTransactionSuccessful="1""#)
    }

    /// Returns the records that a document adds. Nothing is stored here, so a document lands whole or not at all.
    fn check(&self, body: &[u8]) -> Result<HashSet<(String, u32)>, Refusal> {
        let document = str::from_utf8(body).ok().and_then(|text| Document::parse(text).ok());
        let document = document.ok_or_else(|| Refusal::of_document("The document is not well-formed UTF-8 XML"))?;
        let groups: Vec<_> = document.descendants().filter(|node| node.has_tag_name("ItemGroupData")).collect();
        if groups.is_empty() {
            return Err(Refusal::of_document("The document has no ItemGroupData"));
        }
        let mut inserted = HashSet::new();
        for group in groups {
            let key = key_of(group)?;
            let number = key.1;
            let exists = self.records.contains(&key) || inserted.contains(&key);
            match (group.attribute(TRANSACTION), exists) {
                (Some("Insert"), false) => _ = inserted.insert(key),
                (Some("Update"), true) => {}
                (Some("Insert"), true) => {
                    return Err(Refusal::of_attribute(
                        409,
                        NUMBER,
                        &format!("record number {number} is already taken"),
                    ));
                }
                (Some("Update"), false) => {
                    return Err(Refusal::of_attribute(404, TRANSACTION, &format!("no record {number} to update")));
                }
                _ => return Err(Refusal::of_attribute(400, TRANSACTION, "must be Insert or Update")),
            }
        }
        Ok(inserted)
    }
}

fn key_of(group: Node) -> Result<(String, u32), Refusal> {
    let subject = group.ancestors().find_map(|node| node.attribute("SubjectKey"));
    let subject = subject.ok_or_else(|| Refusal::of_document("The document has no SubjectKey"))?;
    let number = group.attribute(NUMBER).and_then(|text| text.parse().ok()).filter(|number| *number > 0);
    let number = number.ok_or_else(|| Refusal::of_attribute(400, NUMBER, "must be a whole number from 1"))?;
    Ok((subject.into(), number))
}

fn response(status: u16, attributes: &str) -> Reply {
    Reply { status, content_type: "text/xml", body: format!("<Response {attributes}/>\n") }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::documents::consultation;

    fn status(register: &mut Register, subject: &str, transaction_type: &str, number: u32) -> u16 {
        register.submit(consultation(subject, transaction_type, number).as_bytes()).status
    }

    #[test]
    fn a_number_is_inserted_once_and_updated_only_afterwards() {
        let mut register = Register::default();
        let statuses = ["Update", "Insert", "Insert", "Update"].map(|kind| status(&mut register, "S-1", kind, 7));
        assert_eq!(statuses, [404, 200, 409, 200]);
        assert_eq!(status(&mut register, "S-2", "Insert", 7), 200);
    }

    #[test]
    fn a_refusal_names_the_attribute_but_no_free_number() {
        let reply = Register::default().submit(consultation("S-1001", "Insert", 2).as_bytes());
        let expected = concat!(
            r#"<Response IsTransactionSuccessful="0" ErrorOriginLocation="//ItemGroupData/@ItemGroupRepeatKey" "#,
            r#"ErrorClientResponseMessage="ItemGroupRepeatKey: record number 2 is already taken"/>"#,
        );
        assert_eq!((reply.status, reply.body.trim_end()), (409, expected));
    }

    #[test]
    fn the_record_answered_504_has_landed() {
        let mut register = Register::default();
        let statuses = [1, 1, 2].map(|number| status(&mut register, DOUBTFUL_SUBJECT, "Insert", number));
        assert_eq!(statuses, [504, 409, 200]);
    }

    #[test]
    fn a_document_with_one_bad_record_stores_none() {
        let mut register = Register::default();
        let group = r#"<ItemGroupData ItemGroupRepeatKey="1" TransactionType="Insert"/>"#;
        let twice = format!(r#"<SubjectData SubjectKey="S-1">{group}{group}</SubjectData>"#);
        assert_eq!(register.submit(twice.as_bytes()).status, 409);
        assert_eq!(status(&mut register, "S-1", "Insert", 1), 200);
    }

    #[test]
    fn unreadable_documents_get_400() {
        let bodies =
            ["<ODM".into(), "<ODM/>".into(), consultation("S-1", "Upsert", 1), consultation("S-1", "Insert", "x")];
        for body in bodies {
            assert_eq!(Register::default().submit(body.as_bytes()).status, 400, "{body}");
        }
    }
}
