//! Collects the usage in a rollout's own lines.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Deserialize;

use super::header::RolloutHeader;
use super::rollouts::RolloutListing;
use crate::json::lenient::{Raw, Shape};
use crate::model::Conversation;
use crate::model::usage::{TokenCounts, UsageLog, UsageRecord, request_key};

#[derive(Default)]
pub struct UsageCollector {
    log: UsageLog,
    model: String,
    is_fast: bool,
    is_subagent: bool,
    /// Whether a `token_usage_record` has come. From then on the `token_count` events only repeat those.
    has_records: bool,
}

/// The members that bear on usage, of every type of payload.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct UsagePayload<'a> {
    forked_from_id: Raw<'a>,
    model: Raw<'a>,
    service_tier: Raw<'a>,
    response_id: Raw<'a>,
    usage: Shape<'a, Counts<'a>>,
    info: Shape<'a, RunningCounts<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct RunningCounts<'a> {
    last_token_usage: Shape<'a, Counts<'a>>,
    total_token_usage: Shape<'a, Counts<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Counts<'a> {
    input_tokens: Raw<'a>,
    cached_input_tokens: Raw<'a>,
    cache_write_input_tokens: Raw<'a>,
    output_tokens: Raw<'a>,
}

impl Counts<'_> {
    fn tokens(&self) -> TokenCounts {
        TokenCounts::from_inclusive(
            self.input_tokens.count_u32(),
            self.cached_input_tokens.count_u32(),
            self.cache_write_input_tokens.count_u32(),
            self.output_tokens.count_u32(),
        )
    }
}

impl UsageCollector {
    /// Takes the payload of the rollout's own `session_meta`.
    pub fn set_header(&mut self, payload: Raw, header: &RolloutHeader) {
        let meta: UsagePayload = payload.parse();
        self.log.forked_from = meta.forked_from_id.str().map(|id| id.to_ascii_lowercase());
        self.log.started_by = header.parent.as_ref().filter(|_| header.is_subagent).map(|id| id.to_ascii_lowercase());
        self.is_subagent = header.is_subagent;
    }

    pub fn set_model(&mut self, model: Raw) {
        if let Some(model) = model.str() {
            self.model = model.into_owned();
        }
    }

    /// Takes the settings of a `thread_settings_applied` event.
    pub fn add_settings(&mut self, thread_settings: Raw) {
        let settings: UsagePayload = thread_settings.parse();
        self.set_model(settings.model);
        self.is_fast = matches!(&*settings.service_tier.text(), "priority" | "fast");
    }

    /// Takes the payload of a `token_usage_record`.
    pub fn add_record(&mut self, payload: Raw, time: Option<Timestamp>) {
        let record: UsagePayload = payload.parse();
        let Some(counts) = record.usage.object() else { return };
        self.has_records = true;
        let identity = record.response_id.str().filter(|id| !id.is_empty()).unwrap_or(payload.json().into());
        let request = self.request(request_key(identity), time, counts.tokens());
        self.log.push(record.model.str().as_deref().unwrap_or(&self.model), request);
    }

    /// Takes the payload of a `token_count` event. It has no id, but its repeats and a fork's copies of it all have
    /// the same running total.
    pub fn add_token_count(&mut self, payload: Raw, time: Option<Timestamp>) {
        if self.has_records {
            return;
        }
        let event: UsagePayload = payload.parse();
        let Some(info) = event.info.object() else { return };
        let tokens = info.last_token_usage.object().map(Counts::tokens).unwrap_or_default();
        // A running total can outgrow a request's count, so its text is compared.
        let total =
            info.total_token_usage.object().map(|total| (total.input_tokens.json(), total.output_tokens.json()));
        let key = request_key((total, tokens));
        if tokens.total() > 0 && self.log.records.last().is_none_or(|last| last.key != key) {
            let request = UsageRecord { is_key_local: true, ..self.request(key, time, tokens) };
            self.log.push(&self.model, request);
        }
    }

    fn request(&self, key: u64, time: Option<Timestamp>, tokens: TokenCounts) -> UsageRecord {
        UsageRecord { is_fast: self.is_fast, is_subagent: self.is_subagent, ..UsageRecord::request(key, time, tokens) }
    }

    pub fn attach_to(self, conversation: &mut Conversation) {
        conversation.set_usage(self.log);
    }
}

/// Every rollout, and so also those of subagents and those that a rewind has left behind.
pub fn all_logs(home: &Path) -> Vec<PathBuf> {
    RolloutListing::read(home, &mut Vec::new()).rollouts.into_iter().map(|rollout| rollout.path).collect()
}
