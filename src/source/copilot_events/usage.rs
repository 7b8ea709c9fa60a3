//! Collects the usage in a session's events.
//!
//! Newer clients record each request. Older ones give only the output of each reply, and the sums when they shut down.

use foldhash::HashMap;
use indexmap::IndexMap;
use serde::Deserialize;

use super::wire::CopilotEvent;
use crate::json::lenient::{Raw, Shape};
use crate::model::usage::{Charge, Coverage, TokenCounts, UsageLog, UsageRecord, request_key};

#[derive(Default)]
pub struct UsageCollector {
    log: UsageLog,
    /// The indexes of each subagent's records, by the subagent's id.
    by_agent: HashMap<String, Vec<usize>>,
    /// The model that the session last chose.
    model: String,
    /// Whether a `session.usage_record` has come. From then on replies and shutdowns only repeat those.
    has_records: bool,
    /// How many records are final. Those after them are all that is known until a shutdown's sums replace them.
    settled: usize,
    /// The sums of the last shutdown, by model.
    sums: HashMap<String, ModelSums>,
    /// The session's charge as it was last stated.
    charged: Charge,
    /// The growth of that charge from each statement to the next, with the model at the time.
    charges: Vec<(String, UsageRecord)>,
}

/// The usage of a whole log.
pub struct CollectedUsage {
    pub log: UsageLog,
    /// The indexes of each subagent's records, by the subagent's id.
    pub by_agent: HashMap<String, Vec<usize>>,
}

#[derive(Clone, Copy, Default)]
struct ModelSums {
    tokens: TokenCounts,
    requests: u32,
}

impl ModelSums {
    /// What was added since an earlier shutdown, unless a count has fallen.
    fn since(self, earlier: Self) -> Option<Self> {
        let tokens = TokenCounts {
            input: self.tokens.input.checked_sub(earlier.tokens.input)?,
            cache_read: self.tokens.cache_read.checked_sub(earlier.tokens.cache_read)?,
            cache_write: self.tokens.cache_write.checked_sub(earlier.tokens.cache_write)?,
            cache_write_1h: 0,
            output: self.tokens.output.checked_sub(earlier.tokens.output)?,
        };
        Some(Self { tokens, requests: self.requests.checked_sub(earlier.requests)? })
    }
}

/// The members that bear on usage, of every type of event.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct UsageData<'a> {
    model: Raw<'a>,
    selected_model: Raw<'a>,
    new_model: Raw<'a>,
    current_model: Raw<'a>,
    parent_tool_call_id: Raw<'a>,
    output_tokens: Raw<'a>,
    usage: Shape<'a, Counts<'a>>,
    compaction_tokens_used: Shape<'a, Counts<'a>>,
    model_metrics: Shape<'a, IndexMap<String, Shape<'a, ModelMetrics<'a>>>>,
    events_file_size_bytes: Raw<'a>,
    total_nano_aiu: Raw<'a>,
    total_premium_requests: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Counts<'a> {
    model: Raw<'a>,
    input_tokens: Raw<'a>,
    cache_read_tokens: Raw<'a>,
    cache_write_tokens: Raw<'a>,
    output_tokens: Raw<'a>,
    accounting: Shape<'a, Accounting<'a>>,
}

impl Counts<'_> {
    fn tokens(&self) -> TokenCounts {
        TokenCounts::from_inclusive(
            self.input_tokens.count_u32(),
            self.cache_read_tokens.count_u32(),
            self.cache_write_tokens.count_u32(),
            self.output_tokens.count_u32(),
        )
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Accounting<'a> {
    usage_id: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ModelMetrics<'a> {
    usage: Shape<'a, Counts<'a>>,
    requests: Shape<'a, RequestCount<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct RequestCount<'a> {
    count: Raw<'a>,
}

/// What identifies an event, also in a fork's copy of it.
fn identity<'a>(event: &CopilotEvent<'a>) -> &'a str {
    if event.id.is_present() { event.id.json() } else { event.data.json() }
}

impl UsageCollector {
    pub fn add_event(&mut self, kind: &str, event: &CopilotEvent) {
        match kind {
            "session.start" | "session.resume" | "session.model_change" if !event.agent_id.is_present() => {
                let data: UsageData = event.data.parse();
                if let Some(model) = data.new_model.str().or(data.selected_model.str()) {
                    self.model = model.into_owned();
                }
            }
            "session.usage_record" => self.add_record(event, &event.data.parse()),
            "assistant.message" if !self.has_records => self.add_reply(event, &event.data.parse()),
            "session.compaction_complete" if !self.has_records => {
                if let Some(counts) = event.data.parse::<UsageData>().compaction_tokens_used.object() {
                    let request = UsageRecord::request(request_key(identity(event)), event.time(), counts.tokens());
                    self.push(event, counts.model, request);
                }
            }
            "session.usage_checkpoint" => self.add_charge(event, &event.data.parse()),
            "session.shutdown" => self.add_shutdown(event, &event.data.parse()),
            _ => {}
        }
    }

    fn push(&mut self, event: &CopilotEvent, model: Raw, mut record: UsageRecord) {
        if record.tokens.total() == 0 {
            return;
        }
        record.is_subagent |= event.agent_id.is_present();
        let index = self.log.push(model.str().as_deref().unwrap_or(&self.model), record);
        if let Some(agent) = event.agent_id.str() {
            self.by_agent.entry(agent.into_owned()).or_default().push(index);
        }
    }

    fn add_record(&mut self, event: &CopilotEvent, data: &UsageData) {
        let Some(counts) = data.usage.object() else { return };
        self.has_records = true;
        let usage_id = counts.accounting.object().map(|accounting| accounting.usage_id);
        let key = request_key(usage_id.filter(|id| !id.text().is_empty()).map_or(identity(event), Raw::json));
        self.push(event, counts.model, UsageRecord::request(key, event.time(), counts.tokens()));
    }

    fn add_reply(&mut self, event: &CopilotEvent, data: &UsageData) {
        let tokens = TokenCounts { output: data.output_tokens.count_u32(), ..TokenCounts::default() };
        let reply = UsageRecord {
            coverage: Coverage::NoInput,
            is_subagent: data.parent_tool_call_id.is_present(),
            ..UsageRecord::request(request_key(identity(event)), event.time(), tokens)
        };
        self.push(event, data.model, reply);
    }

    fn add_shutdown(&mut self, event: &CopilotEvent, data: &UsageData) {
        self.add_charge(event, data);
        // The clients that state the size of the log go on counting after a resume. Older ones start from zero.
        let is_cumulative = data.events_file_size_bytes.is_present();
        if !is_cumulative {
            self.charged = Charge::default();
        }
        let metrics = data.model_metrics.object().filter(|metrics| !metrics.is_empty());
        let Some(metrics) = metrics.filter(|_| !self.has_records) else { return };
        self.log.records.truncate(self.settled);
        self.by_agent.clear();
        for (model, metrics) in metrics {
            let Some(metrics) = metrics.object() else { continue };
            let sums = ModelSums {
                tokens: metrics.usage.object().map(Counts::tokens).unwrap_or_default(),
                requests: metrics.requests.object().map_or(0, |requests| requests.count.count_u32()),
            };
            let earlier = self.sums.insert(model.clone(), sums).filter(|_| is_cumulative);
            let ModelSums { tokens, requests } = earlier.and_then(|earlier| sums.since(earlier)).unwrap_or(sums);
            if tokens.total() > 0 {
                let key = request_key((identity(event), model));
                self.log.push(model, UsageRecord { requests, ..UsageRecord::request(key, event.time(), tokens) });
            }
        }
        self.settled = self.log.records.len();
    }

    /// Takes a statement of the charge so far. One that has fallen has started again from zero.
    fn add_charge(&mut self, event: &CopilotEvent, data: &UsageData) {
        let growth = |stated: Option<f64>, last: &mut u64| {
            let Some(stated) = stated.map(|stated| stated.round() as u64) else { return 0 };
            stated.checked_sub(std::mem::replace(last, stated)).unwrap_or(stated)
        };
        let premium_requests = data.total_premium_requests.number().map(|requests| requests * Charge::MILLI);
        let charge = Charge {
            nano_credits: growth(data.total_nano_aiu.number(), &mut self.charged.nano_credits),
            milli_premium_requests: growth(premium_requests, &mut self.charged.milli_premium_requests),
        };
        if charge != Charge::default() {
            let request = UsageRecord::request(request_key(identity(event)), event.time(), TokenCounts::default());
            let model = data.current_model.str().map_or_else(|| self.model.clone(), String::from);
            self.charges.push((model, UsageRecord { requests: 0, charge, ..request }));
        }
    }

    pub fn finish(mut self) -> CollectedUsage {
        for (model, charge) in self.charges {
            self.log.push(&model, charge);
        }
        CollectedUsage { log: self.log, by_agent: self.by_agent }
    }
}
