//! The demo's story: taken record numbers, one with Updates behind it, a cause to repair in bulk,
//! an outage that heals, and a doubtful record.

use crate::documents::{consultation, lab_result, shipment};

/// The subject whose first record lands but is answered 504.
pub const DOUBTFUL_SUBJECT: &str = "S-1099";
const SUBJECT_WITH_UPDATES: &str = "S-1005";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Message {
    pub id: String,
    pub message_type: &'static str,
    pub group: Option<&'static str>,
    pub body: String,
}

/// The `nixie.toml` for a partner at `base_url`.
pub fn config(base_url: &str) -> String {
    include_str!("story.toml").replace("{base_url}", base_url.trim_end_matches('/'))
}

/// The story's messages. The partner gives each the same answer whatever order they arrive in.
pub fn messages() -> Vec<Message> {
    let results = (2001..=2046).map(|number| Message {
        id: format!("lab-{number}"),
        message_type: "LabResultReported",
        group: None,
        body: lab_result(number, if number <= 2006 { "mmol/L" } else { "mmol" }),
    });
    let shipments = (301..=305).map(|number| Message {
        id: format!("shipment-{number}"),
        message_type: "ShipmentRequested",
        group: None,
        body: shipment(number),
    });
    let consultations = [
        ("S-1007", "Insert", 4),
        ("S-1008", "Update", 2),
        (DOUBTFUL_SUBJECT, "Insert", 1),
        ("S-1006", "Update", 4),
        ("S-1005", "Insert", 3),
        ("S-1004", "Insert", 1),
        ("S-1003", "Insert", 3),
        ("S-1002", "Insert", 2),
        ("S-1001", "Insert", 3),
    ];
    let consultations = consultations.map(|(subject, transaction_type, number)| Message {
        id: format!("consultation-{subject}"),
        message_type: "ConsultationCompleted",
        group: Some(subject),
        body: consultation(subject, transaction_type, number),
    });
    // Sent as they are, these would overwrite the record 3 that is someone else's.
    let updates = [(1, "131"), (2, "124")].map(|(number, pressure)| Message {
        id: format!("update-{SUBJECT_WITH_UPDATES}-{number}"),
        message_type: "ConsultationCompleted",
        group: Some(SUBJECT_WITH_UPDATES),
        body: consultation(SUBJECT_WITH_UPDATES, "Update", 3).replace("128", pressure),
    });
    let mut messages: Vec<_> = results.chain(shipments).chain(consultations).collect();
    let after = messages.iter().position(|message| message.group == Some(SUBJECT_WITH_UPDATES)).map_or(0, |at| at + 1);
    messages.splice(after..after, updates);
    messages
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::time::Duration;

    use super::*;
    use crate::Partner;

    fn statuses(messages: impl Iterator<Item = Message>, seconds: u64) -> Vec<(u16, usize)> {
        let partner = Partner::new();
        let mut counts = BTreeMap::new();
        for message in messages {
            let path = match message.message_type {
                "ConsultationCompleted" => "/clinical-data",
                "LabResultReported" => "/lab-results",
                _ => "/shipments",
            };
            let reply = partner.handle("POST", path, message.body.as_bytes(), Duration::from_secs(seconds));
            *counts.entry(reply.status).or_default() += 1;
        }
        counts.into_iter().collect()
    }

    #[test]
    fn the_story_is_the_same_in_either_order() {
        let expected = [(200, 4), (201, 6), (404, 1), (409, 5), (422, 40), (503, 5), (504, 1)];
        assert_eq!(statuses(messages().into_iter(), 0), expected);
        assert_eq!(statuses(messages().into_iter().rev(), 0), expected);
    }

    #[test]
    fn one_repair_and_some_patience_leave_only_the_consultations() {
        let repair = |message: Message| Message { body: message.body.replace(r#""mmol""#, r#""mmol/L""#), ..message };
        let expected = [(200, 4), (201, 46), (202, 5), (404, 1), (409, 5), (504, 1)];
        assert_eq!(statuses(messages().into_iter().map(repair), 25), expected);
    }
}
