//! The table's key layout. The IAM policies in the template name the partition prefixes.

use nixie_core::record::{FifoPlace, Record, Shelf, State, Summary};
use nixie_core::time::Time;

use crate::ports::{Index, Key, Range};
use crate::runtime::stage::StageName;

/// An index partition takes 1,000 writes a second, so each list is spread over this many.
pub const SHARDS: usize = 16;
pub const ROUTES: &str = "routes";
pub const JOBS: &str = "jobs";
/// In the work index: jobs that are not still, and tombstones whose record is not yet cleared away.
pub const ACTIVE_JOBS: &str = "active-jobs";
pub const PURGING: &str = "purging";
/// In the work index: jobs at rest with text that retention has still to remove.
pub const JOB_TEXTS: &str = "job-texts";
pub const SUMMARY: &str = "summary";

const CONFIG: &str = "config";
const LOG: &str = "job#log";

/// FNV-1a. It is part of the stored format, so it cannot be the standard library's hasher.
fn shard(id: &str) -> usize {
    let hash = id.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    (hash ^ hash >> 16) as usize % SHARDS
}

/// Sorts as the time does. It is below every key that starts with it.
pub fn instant(time: Time) -> String {
    format!("{:014}", time.0.max(0))
}

pub fn partition(partition: impl Into<String>) -> Range {
    Range { partition: partition.into(), ..Range::default() }
}

pub fn indexed(index: Index, name: impl Into<String>) -> Range {
    Range { index: Some(index), ..partition(name) }
}

fn prefixed(name: String, prefix: &str) -> Range {
    Range { from: Some(format!("{prefix}#")), to: Some(format!("{prefix}$")), ..partition(name) }
}

pub fn record(id: &str) -> Key {
    Key::new(format!("record#{id}"), SUMMARY)
}

pub fn record_id(key: &Key) -> &str {
    key.partition.strip_prefix("record#").unwrap_or_default()
}

pub fn history(id: &str, version: u32) -> Key {
    Key::new(record(id).partition, format!("history#{version:010}"))
}

pub fn history_from(id: &str, version: u32) -> Range {
    Range { from: Some(history(id, version).sort), ..prefixed(record(id).partition, "history") }
}

pub fn content(id: &str, sha256: &str) -> Key {
    Key::new(record(id).partition, format!("content#{sha256}"))
}

pub fn list(shelf: Shelf, shard: usize) -> String {
    let name = match shelf {
        Shelf::Open => "open",
        Shelf::Closed => "closed",
        Shelf::Kept => "kept",
    };
    format!("{name}#{shard}")
}

pub fn listed(summary: &Summary) -> Key {
    Key::new(list(summary.state.shelf(), shard(&summary.id)), format!("{}#{}", instant(summary.changed_at), summary.id))
}

pub fn due(shard: usize) -> String {
    format!("due#{shard}")
}

pub fn waiting(shard: usize) -> String {
    format!("waiting#{shard}")
}

pub fn newest_waiting(shard: usize, route: &str, limit: usize) -> Range {
    Range { index: Some(Index::Work), descending: true, limit: Some(limit), ..prefixed(waiting(shard), route) }
}

/// Where the sweep finds a record: by when it is due, or else by its route and age if it is waiting.
pub fn work(record: &Record) -> Option<Key> {
    let Record { summary, detail } = record;
    match (detail.due, summary.state) {
        (Some(at), _) => Some(Key::new(due(shard(&summary.id)), format!("{}#{}", instant(at), summary.id))),
        (None, State::Waiting) => {
            let sort = format!("{}#{}#{}", record.route_name(), instant(detail.sent_at), summary.id);
            Some(Key::new(waiting(shard(&summary.id)), sort))
        }
        (None, State::Delivered) => {
            Some(Key::new(expiring(shard(&summary.id)), format!("{}#{}", instant(detail.keep_until?), summary.id)))
        }
        _ => None,
    }
}

pub fn expiring(shard: usize) -> String {
    format!("expiring#{shard}")
}

pub fn retrying(shard: usize) -> String {
    format!("retrying#{shard}")
}

/// In the work index, by route and age.
pub fn among_retrying(id: &str, route: &str, sent_at: Time) -> Key {
    Key::new(retrying(shard(id)), format!("{route}#{}#{id}", instant(sent_at)))
}

pub fn events(shard: usize) -> String {
    format!("event#{shard}")
}

pub fn traffic(shard: usize) -> String {
    format!("traffic#{shard}")
}

/// A key that no other write has, in one of `shards` partitions that are sorted by time.
pub fn scattered(partition: fn(usize) -> String, shards: usize, at: Time, random: u128) -> Key {
    Key::new(partition((random % shards as u128) as usize), format!("{}#{random:032x}", instant(at)))
}

pub fn line(name: &str) -> Range {
    partition(format!("line#{name}"))
}

/// `list` is one of those in [`super::lines`].
pub fn in_line(name: &str, list: &str, place: &FifoPlace) -> Key {
    Key::new(line(name).partition, format!("{list}#{:0>40}", place.sequence))
}

pub fn ledger(id: &str, generation: u32) -> Key {
    Key::new(format!("ledger#{id}"), format!("{generation:010}"))
}

pub fn receipt(command: &str) -> Key {
    Key::new(format!("receipt#{command}"), "receipt")
}

pub fn job(id: &str) -> Key {
    Key::new(format!("job#{id}"), "job")
}

pub fn latest_jobs(limit: usize) -> Range {
    Range { descending: true, limit: Some(limit), ..indexed(Index::Changes, JOBS) }
}

pub fn job_id(key: &Key) -> &str {
    key.partition.strip_prefix("job#").unwrap_or_default()
}

/// From the SQS id of a returned message to its record.
pub fn link(message_id: &str) -> Key {
    Key::new(format!("link#{message_id}"), "link")
}

pub fn bounces(command: &str) -> Range {
    partition(format!("bounce#{command}"))
}

pub fn health(route: &str) -> Key {
    Key::new(ROUTES, route)
}

pub fn gate(route: &str) -> Key {
    Key::new(format!("limit#{route}"), "gate")
}

pub fn config() -> Key {
    Key::new(CONFIG, "current")
}

pub fn config_history(version: u32) -> Key {
    Key::new(CONFIG, format!("history#{version:010}"))
}

pub fn config_histories() -> Range {
    prefixed(CONFIG.into(), "history")
}

pub fn log_entry(at: Time, command: &str) -> Key {
    Key::new(LOG, format!("entry#{}#{command}", instant(at)))
}

pub fn refresh() -> Key {
    Key::new(LOG, "refresh")
}

pub fn log() -> Range {
    prefixed(LOG.into(), "entry")
}

/// Each function reports in a partition that it may write, and that no message's id can reach.
pub fn access_report(stage: StageName, check: &str) -> Key {
    let partition = if stage == StageName::Send { "ledger#" } else { "record#" };
    Key::new(partition, format!("access#{}#{}", stage.as_str(), nixie_core::text::digest(&[check])))
}
