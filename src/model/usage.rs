//! What a log records of the requests that were made, on every branch, for counting usage.

use std::hash::{BuildHasher, Hash};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The model of a request whose log names none.
const UNKNOWN_MODEL: &str = "(unknown)";

/// The tokens of one request. Except for `cache_write_1h`, no count includes another.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TokenCounts {
    /// The input that was neither read from the cache nor written to it.
    pub input: u32,
    pub cache_read: u32,
    pub cache_write: u32,
    /// The part of `cache_write` that is kept for an hour, which costs more.
    pub cache_write_1h: u32,
    pub output: u32,
}

impl TokenCounts {
    /// From the counts of a client whose input includes the cache's reads and writes.
    pub fn from_inclusive(all_input: u32, cache_read: u32, cache_write: u32, output: u32) -> Self {
        let input = all_input.saturating_sub(cache_read).saturating_sub(cache_write);
        Self { input, cache_read, cache_write, cache_write_1h: 0, output }
    }

    /// The size of the request, cached tokens included.
    pub fn all_input(self) -> u64 {
        u64::from(self.input) + u64::from(self.cache_read) + u64::from(self.cache_write)
    }

    pub fn total(self) -> u64 {
        self.all_input() + u64::from(self.output)
    }
}

/// How much of a request's usage its log has.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Coverage {
    #[default]
    Whole,
    /// The output was counted when the reply had only begun.
    EarlyOutput,
    /// The input is not recorded, and the output may not be either.
    NoInput,
}

/// What a client says that it charged, in its own units.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Charge {
    /// Billionths of a credit.
    pub nano_credits: u64,
    /// Thousandths of a premium request.
    pub milli_premium_requests: u64,
}

impl Charge {
    pub const NANO: f64 = 1e9;
    pub const MILLI: f64 = 1e3;

    pub fn add(&mut self, other: Self) {
        self.nano_credits = self.nano_credits.saturating_add(other.nano_credits);
        self.milli_premium_requests = self.milli_premium_requests.saturating_add(other.milli_premium_requests);
    }
}

/// One request, or the sum of several where a client records only that.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct UsageRecord {
    /// Every copy of the request has the same key, in whichever log it lies. See [`request_key`].
    pub key: u64,
    /// Whether the key is unique only among the forks of one session.
    pub is_key_local: bool,
    /// In seconds since 1970.
    pub time: Option<i64>,
    /// An index of [`UsageLog::models`].
    pub model: u32,
    pub tokens: TokenCounts,
    /// It is 0 for a record that holds only a charge.
    pub requests: u32,
    pub charge: Charge,
    pub coverage: Coverage,
    /// Whether the request ran at the dearer, faster tier.
    pub is_fast: bool,
    pub is_subagent: bool,
}

impl UsageRecord {
    /// One request, whose model [`UsageLog::push`] fills in.
    pub fn request(key: u64, time: Option<Timestamp>, tokens: TokenCounts) -> Self {
        Self { key, time: time.map(Timestamp::as_second), tokens, requests: 1, ..Self::default() }
    }
}

/// The key of a request, from whatever identifies it in its store.
pub fn request_key(identity: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(identity)
}

/// The usage in the lines of one file. The lines that it takes over from earlier files are left to those.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct UsageLog {
    /// The id of the session or the subagent that wrote the file.
    pub session_id: String,
    /// For a subagent, the session or the subagent that started it.
    pub started_by: Option<String>,
    pub forked_from: Option<String>,
    pub project_path: Option<String>,
    /// When the log was last active, in seconds since 1970. It stands in for the time of a record that has none.
    pub modified: i64,
    pub models: Vec<String>,
    pub records: Vec<UsageRecord>,
}

impl UsageLog {
    /// Adds a record of a model, and returns the record's index.
    pub fn push(&mut self, model: &str, record: UsageRecord) -> usize {
        /// A log has a handful of models. Looking no further back keeps the work linear for one that has millions.
        const MODELS_COMPARED: usize = 32;
        let model = if model.is_empty() { UNKNOWN_MODEL } else { model };
        let known = self.models.iter().enumerate().rev().take(MODELS_COMPARED).find(|(_, name)| *name == model);
        let index = known.map(|(index, _)| index).unwrap_or_else(|| {
            self.models.push(model.to_owned());
            self.models.len() - 1
        });
        self.records.push(UsageRecord { model: index as u32, ..record });
        self.records.len() - 1
    }

    pub fn model_of(&self, record: &UsageRecord) -> &str {
        &self.models[record.model as usize]
    }

    /// A log of the same session with only the records at some indexes.
    pub fn subset(&self, indexes: impl IntoIterator<Item = usize>) -> Self {
        let mut subset = Self { session_id: self.session_id.clone(), modified: self.modified, ..Self::default() };
        for index in indexes {
            let record = self.records[index];
            subset.push(self.model_of(&record), record);
        }
        subset
    }
}

impl super::Conversation {
    /// Takes the usage that a reader has collected. The id, the project and the times must be final.
    pub(crate) fn set_usage(&mut self, usage: UsageLog) {
        self.usage = UsageLog {
            session_id: self.id.clone(),
            project_path: self.project_path.clone(),
            modified: self.modified.as_second(),
            ..usage
        };
    }
}
