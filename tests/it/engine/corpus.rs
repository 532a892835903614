//! Real documents, from the folder that NIXIE_CORPUS names, survive capture, edit and resend byte for byte.

use nixie_core::action::command::{Action, Resend};
use nixie_core::wire::content::Content;
use nixie_document::{Document, Format};
use nixie_tests::world::resend;

use super::rejecting_world;

const MARKER: &str = "nixie-was-here";

#[tokio::test(start_paused = true)]
async fn every_usable_payload_survives_the_whole_trip() {
    let folder =
        std::path::Path::new(&std::env::var("NIXIE_CORPUS").expect("NIXIE_CORPUS names the corpus")).join("payloads");
    let (mut by_path, mut whole) = (0, 0);
    for file in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let is_payload = file.extension().is_some_and(|extension| extension != "md" && extension != "tsv");
        // What is not UTF-8 cannot be an SQS body.
        let Some(body) = std::fs::read_to_string(&file).ok().filter(|_| is_payload) else { continue };
        let world = rejecting_world("").await;
        world.fail("m", &body).await;
        world.act("m", resend(&[])).await.unwrap();

        let (edit, expected) = match Document::parse(&body) {
            Ok(document) => {
                let paths = if document.format() == Format::Xml { &["//@*", "//text()"][..] } else { &["$..*"] };
                let mut matches = paths.iter().flat_map(|path| document.select(&path.parse().unwrap()).unwrap());
                let is_plain_text = |span: &std::ops::Range<usize>| {
                    document.format() == Format::Xml || body[..span.start].ends_with('"')
                };
                let place = matches.find(|found| {
                    is_plain_text(&found.span)
                        && !found.value.trim().is_empty()
                        && body[found.span.clone()] == found.value
                });
                let place = place.unwrap_or_else(|| panic!("nothing to edit in {file:?}"));
                by_path += 1;
                (
                    resend(&[(&place.path, MARKER)]),
                    [&body[..place.span.start], MARKER, &body[place.span.end..]].concat(),
                )
            }
            Err(_) => {
                whole += 1;
                let edited = format!("{body}{MARKER}");
                (Action::Resend(Resend { body: Some(Content::Text(edited.clone())), ..Resend::default() }), edited)
            }
        };
        let record = world.act("m", edit).await.unwrap_or_else(|error| panic!("{file:?}: {error}"));
        assert!(world.service.bodies() == [&*body, &body, &expected], "{file:?}");
        assert!(world.operator.text("m", &record.detail.original).await.unwrap() == body, "{file:?}");
    }
    assert!(by_path >= 30 && whole >= 4, "{by_path} edited by path, {whole} whole");
}
