//! Repairs of rows, with no raw text. Each `press` is every key but the text typed.

use nixie_tests::service::answer;
use nixie_tests::world::{ROUTE, World};

use super::desk::{Desk, NUMBER_FIELD};
use super::screens::snapshot;

fn rows(terms: &[&str]) -> String {
    let row = |(n, term)| {
        format!(
            "\n  <row n='{}'>\n    <item ItemOID='TERM' Value='{term}'/>\n    <item ItemOID='SEV' Value='Mild'/>\n  </row>",
            n + 1
        )
    };
    format!("<log>{}\n</log>", terms.iter().enumerate().map(row).collect::<String>())
}

const TERMS: [&str; 5] = ["Cough", "Fever", "Rash", "Nausea", "Itch"];

async fn failing_at(location: &str, settings: &str, others: &[&[&str]]) -> World {
    let world = World::new(&format!("{ROUTE}{settings}")).await;
    world.service.always(answer(
        409,
        format!("<Response ErrorOriginLocation='{location}' ErrorClientResponseMessage='Not valid'/>"),
    ));
    for (n, terms) in others.iter().enumerate() {
        world.fail(&format!("other-{n}"), &rows(terms)).await;
    }
    world.fail("m", &rows(&TERMS)).await;
    world.service.always(answer(200, "ok"));
    world
}

#[tokio::test(start_paused = true)]
async fn the_place_that_the_reply_names_is_changed_removed_or_added_to_in_a_few_keys() {
    let (all, third) = (
        rows(&TERMS),
        "\n  <row n='3'>\n    <item ItemOID='TERM' Value='Rash'/>\n    <item ItemOID='SEV' Value='Mild'/>",
    );
    let changed = |new: String| all.replace(third, &new);
    for (location, before, typed, after, expected) in [
        ("/log/row[3]", "e", "9", "Enter Enter", changed(third.replace("'3'", "'9'"))),
        ("/log/row[3]/item[2]", "e", "MILD", "Enter Enter", changed(third.replace("Mild", "MILD"))),
        ("/log/row[3]", "Enter x", "", "Enter", all.replace(&format!("{third}\n  </row>"), "")),
        ("/log/row[3]/missing", "Enter a", "<end/>", "Enter Enter", changed(format!("{third}\n    <end/>"))),
    ] {
        let world = failing_at(location, NUMBER_FIELD, &[]).await;
        let mut desk = Desk::at(&world.operator).await;
        desk.press(before).await;
        desk.write(typed);
        desk.until("“Rash").await;
        desk.sees("Not valid");
        desk.press(after).await;
        desk.until("m was delivered").await;
        assert_eq!(world.service.accepted(), [expected]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_removal_reaches_the_whole_cause_by_what_the_row_holds() {
    let world = failing_at("/log/row[3]", "", &[&["Rash", "Cough"], &["Cough", "Fever", "Itch"]]).await;
    let mut desk = Desk::at(&world.operator).await;
    desk.press("Enter").await;
    snapshot(&mut desk, "located");
    desk.press("x").await;
    snapshot(&mut desk, "removal");
    desk.press("Ctrl-G").await;
    desk.until("2 of 3 can go ahead").await;
    desk.sees("the row “Rash” → (nothing) ×2");
    desk.press("y").await;
    desk.until("2 delivered").await;
    assert!(world.service.accepted().iter().all(|body| !body.contains("Rash") && body.contains("Cough")));
}

#[tokio::test(start_paused = true)]
async fn only_a_listed_reason_is_taken_and_down_offers_them() {
    let world = failing_at("/log/row[3]", "reasons = ['Entry error', 'Site query']", &[]).await;
    let refusal = world.act("m", nixie_tests::world::resend(&[])).await.unwrap_err().to_string();
    assert!(refusal.ends_with("Entry error; Site query"), "{refusal}");
    let mut desk = Desk::at(&world.operator).await;
    desk.press("Enter x Down Down Enter").await;
    desk.until("m was delivered").await;
    assert_eq!(world.operator.full_record("m").await.unwrap().history[1].act.as_ref().unwrap().reason, "Site query");
}

#[tokio::test(start_paused = true)]
async fn a_worksheet_that_comes_back_is_one_job_with_each_rows_own_value() {
    let world = World::new(&format!("{ROUTE}{NUMBER_FIELD}")).await;
    world.service.script(|request| answer(if request.text().contains("'0'") { 409 } else { 200 }, ""));
    for id in ["a", "b", "c"] {
        world.fail(id, &format!("<row id='{id}' n='0'/>")).await;
    }
    let (mut desk, file) = (Desk::at(&world.operator).await, tempfile::NamedTempFile::new().unwrap());
    for (text, shown) in [
        ("ID;Number\r\na;7\r\n\r\na;8\r\n", "row 4: a is in row 2 too"),
        ("\u{feff}Site 7\n\nID;Number\na;7,0\nb;\nc;9\n", "2 of 2 can go ahead"),
    ] {
        std::fs::write(&file, text).unwrap();
        desk.press("Esc I").await;
        desk.write(file.path().to_str().unwrap());
        desk.press("Enter").await;
        desk.until(shown).await;
    }
    desk.press("y").await;
    desk.until("2 delivered").await;
    assert_eq!(world.service.accepted(), ["<row id='a' n='7'/>", "<row id='c' n='9'/>"]);
}
