use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

use super::*;
use crate::query::Query;
use crate::time::Time;

type Fault = fn(&mut Value);

const FAULTS: [Fault; 14] = [
    |order| _ = order["customer"].as_object_mut().unwrap().remove("id"),
    |order| order["items"][0]["quantity"] = json!("4"),
    |order| order["items"][0]["quantity"] = json!(-3),
    |order| order["currency"] = json!(order["currency"].as_str().unwrap().to_lowercase()),
    |order| order["country"] = json!("ZZ"),
    |order| order["items"] = json!([]),
    |order| order["placed"] = json!(format!("{}/01/2027", 10 + order["total"].as_u64().unwrap() % 19)),
    |order| order["total"] = Value::Null,
    |order| order["total"] = json!(order["total"].as_u64().unwrap() * 100_000),
    |order| order["customer"]["email"] = json!(order["customer"]["email"].as_str().unwrap().replace('@', ".")),
    |order| _ = order["items"][0].as_object_mut().unwrap().remove("sku"),
    |order| order["version"] = json!(3),
    |order| order["note"] = json!("x".repeat(3000)),
    |order| *order = json!(order.to_string()[..90]),
];

fn order(n: usize, chance: &mut TestRng) -> Value {
    let mut pick = |options: &[&'static str]| options[chance.random_range(0..options.len())];
    let mut order = json!({
        "id": format!("ORD-{n}"), "version": 2, "currency": pick(&["EUR", "EUR", "USD", "GBP"]),
        "country": pick(&["DE", "DE", "DE", "DE", "FR", "GB", "US", "SE"]), "note": pick(&["", "Leave at the door", "Ring twice"]),
        "customer": { "id": n * 7 % 400, "email": format!("{}{n}@example.com", pick(&["buyer", "first.last"])) },
        "placed": format!("2027-01-0{}", 1 + n % 4),
    });
    let item = |chance: &mut TestRng| json!({ "sku": format!("SKU-{}", chance.random_range(100..400)), "quantity": chance.random_range(1..9) });
    order["items"] = (0..chance.random_range(1..4)).map(|_| item(chance)).collect();
    order["total"] = json!(chance.random_range(5..900));
    for (name, share) in [("coupon", 0.15), ("phone", 0.8), ("gift", 0.4)] {
        if chance.random_bool(share) {
            order[name] = json!("yes");
        }
    }
    order
}

/// Each finding's query must select its records and no others.
fn findings(letters: &[(Summary, Payload)]) -> Vec<Finding> {
    let mut profile = Profile::default();
    (0..).zip(letters).for_each(|(n, (summary, payload))| profile.add(n, summary, payload));
    let findings = profile.findings();
    for finding in findings.iter().take(12) {
        let query = Query::parse(finding.query.as_ref().unwrap(), &[], Time(0)).unwrap();
        let selected = (0..)
            .zip(letters)
            .filter(|(_, (summary, payload))| query.matches(summary) && query.matches_payload(payload));
        assert_eq!(selected.map(|(n, _)| n).collect::<Records>(), finding.records, "{:?}", finding.query);
    }
    findings
}

fn letter(message_type: &str, body: String) -> (Summary, Payload) {
    let summary = Summary { message_type: message_type.into(), source: Some("dlq".into()), ..Summary::default() };
    (summary, Payload { body, ..Payload::default() })
}

#[test]
fn the_first_ten_findings_select_planted_faults_exactly() {
    for seed in 0..6 {
        let chance = &mut TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
        let mut faults = FAULTS.to_vec();
        let faults: Vec<_> = (0..7).map(|_| faults.remove(chance.random_range(0..faults.len()))).collect();
        // Even shares, uneven ones, and most with no fault that a payload shows.
        let shares =
            [[1, 1, 1, 1, 1, 1, 1, 0], [30, 20, 12, 8, 5, 3, 2, 0], [6, 5, 4, 3, 3, 2, 1, 60]][seed as usize % 3];
        let lots: Vec<_> = (0..8).flat_map(|fault| std::iter::repeat_n(fault, shares[fault])).collect();
        let planted: Vec<_> = (0..900).map(|_| lots[chance.random_range(0..lots.len())]).collect();
        let letters = planted.iter().enumerate().map(|(n, &fault)| {
            let mut order = order(n, chance);
            faults.get(fault).into_iter().for_each(|fault| fault(&mut order));
            letter("", order.as_str().map_or(order.to_string(), Into::into))
        });
        let findings = findings(&letters.collect::<Vec<_>>());
        let is_found = |fault: &usize| {
            let records: Records = (0..).zip(&planted).filter(|(_, it)| *it == fault).map(|(n, _)| n).collect();
            findings.iter().take(10).any(|finding| finding.records == records)
        };
        let words: Vec<_> = findings.iter().map(|it| (it.records.len(), &it.words)).take(14).collect();
        assert!((0..7).filter(is_found).count() >= 6, "seed {seed}: {words:#?}");
    }
}

#[test]
fn each_type_is_compared_with_its_own_in_xml_and_in_a_tuple() {
    let visit = |n: usize| {
        let weight = if n % 10 == 1 { "heavy".into() } else { (60 + n).to_string() };
        let pulse = if n % 10 == 2 { "" } else { "<Item ItemOID='Pulse' Value='70'/>" };
        letter("Visit", format!("<ODM xmlns='x'><Group><Item ItemOID='Weight' Value='{weight}'/>{pulse}</Group></ODM>"))
    };
    let task = |n: usize| {
        letter("Visit.Bill", json!([[n], if n < 3 { json!({}) } else { json!({ "vat": 1 }) }, {}]).to_string())
    };
    let findings = findings(&(0..40).map(visit).chain((0..40).map(task)).collect::<Vec<_>>());
    let mut queries: Vec<_> =
        findings.iter().take(3).map(|it| (it.query.as_deref().unwrap(), it.records.len())).collect();
    queries.sort();
    assert_eq!(
        queries,
        [
            ("type:visit -type:visit.bill /ODM/Group/Item[@ItemOID='Pulse']:missing", 4),
            ("type:visit -type:visit.bill /ODM/Group/Item[@ItemOID='Weight']/@Value~\"^[a-z]+$\"", 4),
            ("type:visit.bill $[1].vat:missing", 3),
        ]
    );
}

#[test]
fn a_stand_in_for_no_value_is_found_among_ordinary_numbers() {
    let reading = |n: i32| {
        let (temp, battery) = (if n < 5 { -999 } else { n % 37 - 9 }, if n > 290 { 255 } else { 1 + n % 100 });
        letter("", json!({ "temp": temp, "battery": battery }).to_string())
    };
    let findings = findings(&(0..300).map(reading).collect::<Vec<_>>());
    let first = Vec::from_iter(findings.iter().take(3).map(|it| (it.value.as_deref(), it.records.len())));
    assert!(first.contains(&(Some("-999"), 5)) && first.contains(&(Some("255"), 9)), "{first:?}");
}
