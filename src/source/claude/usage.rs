//! Collects the usage in a log. The client writes each part of a reply on a line of its own, and each repeats the counts.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use rayon::prelude::*;
use serde::Deserialize;

use super::wire::{ApiMessage, ApiUsage, ClaudeLine};
use crate::json::lenient::{Raw, Shape};
use crate::model::Conversation;
use crate::model::usage::{Coverage, TokenCounts, UsageLog, UsageRecord, request_key};
use crate::source;

/// The most output that the API counts when a reply begins.
const EARLY_OUTPUT_TOKENS: u32 = 30;

/// The types of iteration whose tokens the counts of their reply leave out.
const SEPARATE_ITERATIONS: [&str; 2] = ["advisor_message", "compaction"];

/// The folder, inside a session's own, that holds the logs of its subagents.
const SUBAGENTS: &str = "subagents";

/// What the client adds to the name of a log that it sets aside.
const ORPHANED: &str = ".orphaned-";

#[derive(Default)]
pub struct UsageCollector {
    log: UsageLog,
    /// The newest record of each reply, by the key of the reply's id.
    replies: HashMap<u64, SeenReply>,
    /// The session that a subagent's lines name.
    logged_session: Option<String>,
}

#[derive(Clone, Copy)]
struct SeenReply {
    record: usize,
    has_ended: bool,
}

/// The `data` of a `progress` line, which may relay a line of a subagent.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ProgressData<'a> {
    message: Shape<'a, RelayedLine<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct RelayedLine<'a> {
    r#type: Raw<'a>,
    uuid: Raw<'a>,
    message: Shape<'a, ApiMessage<'a>>,
}

impl UsageCollector {
    /// Takes any line. Returns the index of the record of the line's reply, if it has usage.
    pub fn add_line(&mut self, line: &ClaudeLine) -> Option<usize> {
        match line.r#type.json() {
            r#""assistant""# => {
                let is_subagent = line.is_sidechain.is_true();
                if is_subagent && self.logged_session.is_none() {
                    self.logged_session = line.session_id.str().map(String::from);
                }
                self.add_reply(line.message.object()?, line.uuid, line.timestamp, is_subagent)
            }
            // Nearly all progress is that of hooks and commands, and is not worth parsing.
            r#""progress""# if line.data.json().contains(r#""usage""#) => {
                let data: ProgressData = line.data.parse();
                let relayed = data.message.object().filter(|relayed| relayed.r#type.text() == "assistant")?;
                self.add_reply(relayed.message.object()?, relayed.uuid, line.timestamp, true)
            }
            _ => None,
        }
    }

    fn add_reply(&mut self, message: &ApiMessage, uuid: Raw, time: Raw, is_subagent: bool) -> Option<usize> {
        let usage: ApiUsage = message.usage.parse();
        let id = message.id.str().filter(|id| !id.is_empty()).unwrap_or_else(|| uuid.text());
        let has_ended = message.stop_reason.is_present();
        let is_fast = usage.speed.text() == "fast";
        let mut add = |number: usize, counts: &ApiUsage| {
            let tokens = token_counts(counts);
            let is_early = number == 0 && !has_ended && tokens.output <= EARLY_OUTPUT_TOKENS;
            let record = UsageRecord {
                coverage: if is_early { Coverage::EarlyOutput } else { Coverage::Whole },
                is_fast,
                is_subagent,
                ..UsageRecord::request(request_key((&id, number)), None, tokens)
            };
            let model = counts.model.str().unwrap_or_else(|| message.model.text());
            (tokens.total() > 0).then(|| self.add_record(record, &model, time, has_ended))
        };
        let reply = add(0, &usage);
        let separate =
            usage.iterations.objects().filter(|counts| SEPARATE_ITERATIONS.contains(&&*counts.r#type.text()));
        for (number, counts) in (1..).zip(separate) {
            add(number, counts);
        }
        reply
    }

    /// Keeps the largest counts of a reply, since its output grows from line to line.
    fn add_record(&mut self, mut record: UsageRecord, model: &str, time: Raw, has_ended: bool) -> usize {
        let reply_key = record.key;
        if let Some(seen) = self.replies.get_mut(&reply_key) {
            let earlier = &mut self.log.records[seen.record];
            if !seen.has_ended || earlier.tokens.all_input() == record.tokens.all_input() {
                if record.tokens.total() >= earlier.tokens.total() && (has_ended || !seen.has_ended) {
                    *earlier = UsageRecord { key: earlier.key, time: earlier.time, model: earlier.model, ..record };
                }
                seen.has_ended |= has_ended;
                return seen.record;
            }
            // An early line of a reply that has ended, written again.
            if !has_ended {
                return seen.record;
            }
            // Some gateways give every reply one id. Then another input is what tells another request.
            record.key = request_key((reply_key, record.tokens.all_input()));
        }
        record.time = time.text().parse().ok().map(jiff::Timestamp::as_second);
        let index = self.log.push(model, record);
        self.replies.insert(reply_key, SeenReply { record: index, has_ended });
        index
    }

    pub fn attach_to(mut self, conversation: &mut Conversation) {
        if conversation.is_subagent {
            let subagents = conversation.path.ancestors().find(|folder| folder.ends_with(SUBAGENTS));
            self.log.started_by = subagents.and_then(Path::parent).map(source::file_name).or(self.logged_session);
        }
        conversation.set_usage(self.log);
        if let Some((session_id, _)) = conversation.id.split_once(ORPHANED) {
            conversation.usage.session_id = session_id.to_owned();
        }
    }
}

fn token_counts(usage: &ApiUsage) -> TokenCounts {
    let cache_write = usage.cache_creation_input_tokens.count_u32();
    let for_an_hour = usage.cache_creation.object().map_or(0, |split| split.ephemeral_1h_input_tokens.count_u32());
    TokenCounts {
        input: usage.input_tokens.count_u32(),
        cache_read: usage.cache_read_input_tokens.count_u32(),
        cache_write,
        cache_write_1h: for_an_hour.min(cache_write),
        output: usage.output_tokens.count_u32(),
    }
}

/// The logs of subagents, and those that the client has set aside.
pub fn unlisted_logs(home: &Path) -> Vec<PathBuf> {
    let projects: Vec<PathBuf> = entries(&home.join("projects")).map(|entry| entry.path()).collect();
    projects.par_iter().flat_map_iter(|project| unlisted_logs_in(project)).collect()
}

fn unlisted_logs_in(project: &Path) -> Vec<PathBuf> {
    let mut logs = Vec::new();
    let mut folders = Vec::new();
    for entry in entries(project) {
        let name = entry.file_name();
        let name = name.to_string_lossy();
        if !name.ends_with(".jsonl") {
            folders.push(entry.path().join(SUBAGENTS));
        } else if name.starts_with("agent-") || name.contains(ORPHANED) {
            logs.push(entry.path());
        }
    }
    while let Some(folder) = folders.pop() {
        for entry in entries(&folder) {
            let name = entry.file_name();
            let name = name.to_string_lossy();
            if name.starts_with("agent-") && name.ends_with(".jsonl") {
                logs.push(entry.path());
            } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(entry.path());
            }
        }
    }
    logs
}

/// Most sessions have no folder of subagents, so one that cannot be listed is no fault.
fn entries(folder: &Path) -> impl Iterator<Item = std::fs::DirEntry> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten()
}
