//! Leaves each request in one log, though forks, resumed copies, clones and the archive repeat it.

use std::collections::hash_map::Entry;

use foldhash::HashMap;

use crate::model::usage::{UsageLog, UsageRecord, request_key};

/// The longest chain of forks or subagents that is followed. It also ends a loop.
const LONGEST_CHAIN: usize = 1000;

/// `first`, and then each id that `links` leads to.
pub fn chain<'a>(first: &'a str, links: &'a HashMap<String, String>) -> impl Iterator<Item = &'a str> {
    std::iter::successors(Some(first), |id| links.get(*id).map(String::as_str)).take(LONGEST_CHAIN)
}

/// For each log whose `link` names another session, that session.
pub fn links<'a>(
    logs: impl IntoIterator<Item = &'a UsageLog>,
    link: impl Fn(&UsageLog) -> Option<String>,
) -> HashMap<String, String> {
    logs.into_iter().filter_map(|log| Some((log.session_id.clone(), link(log)?))).collect()
}

/// A request stays in the first log that has it, unless that replays it at a later time. It gets the largest counts of
/// any copy.
pub fn remove_copies(logs: &mut [UsageLog]) {
    let forks = links(&*logs, |log| log.forked_from.clone());
    let count = logs.iter().map(|log| log.records.len()).sum();
    // The index of the log, and that of the record in it. They are small so that the table is.
    let mut kept = HashMap::<u64, (u32, u32)>::with_capacity_and_hasher(count, Default::default());
    for log in 0..logs.len() {
        let family = request_key(chain(&logs[log].session_id, &forks).last());
        for index in 0..logs[log].records.len() {
            let record = &logs[log].records[index];
            let key = if record.is_key_local { request_key((family, record.key)) } else { record.key };
            let mut entry = match kept.entry(key) {
                Entry::Occupied(entry) => entry,
                Entry::Vacant(entry) => {
                    entry.insert((log as u32, index as u32));
                    continue;
                }
            };
            let mut copy = (log, index);
            let mut original = (entry.get().0 as usize, entry.get().1 as usize);
            // Only where keys are local does a copy get a time of its own. Elsewhere times differ by chance.
            let kept_time = logs[original.0].records[original.1].time;
            if record.is_key_local && record.time.is_some() && record.time < kept_time {
                entry.insert((log as u32, index as u32));
                std::mem::swap(&mut copy, &mut original);
            }
            let copy = std::mem::take(&mut logs[copy.0].records[copy.1]);
            let original = &mut logs[original.0].records[original.1];
            if copy.tokens.total() > original.tokens.total() {
                *original = UsageRecord { time: original.time, model: original.model, ..copy };
            }
        }
    }
    if kept.len() < count {
        for log in logs {
            log.records.retain(|record| *record != UsageRecord::default());
        }
    }
}
