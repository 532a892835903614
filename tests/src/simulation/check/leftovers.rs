//! Nothing from a body or a reply outlives its record, or its delivery.

use nixie_engine::runtime::quarantine;

use super::super::report::Breach;
use super::super::scene::Scene;

/// For when nothing is on its way, and the sweep has had its turn.
pub fn leftovers(scene: &Scene) {
    let mut journal = scene.journal();
    let items = scene.stack.table.items().into_iter();
    let mut stored: Vec<_> =
        items.map(|item| (format!("{:?}", item.key), item.data + &item.detail.unwrap_or_default())).collect();
    let blobs = scene.stack.blobs.0.lock();
    let blobs = blobs.iter().filter(|(key, _)| !key.starts_with(quarantine::FOLDER));
    stored.extend(blobs.map(|(key, bytes)| (key.clone(), String::from_utf8_lossy(bytes).into())));

    let on_record: Vec<_> = journal.records().map(|record| &record.detail.fingerprint).collect();
    let mut breaches = Vec::new();
    for letter in journal.letters.iter().filter(|letter| !on_record.contains(&&letter.fingerprint())) {
        let places = stored.iter().filter(|(_, text)| letter.is_quoted_in(text));
        breaches
            .extend(places.map(|(place, _)| (Breach::Leaked, format!("letter {} is still in {place}", letter.number))));
    }
    journal.breaches.extend(breaches);
}
