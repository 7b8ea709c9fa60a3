//! Decoded text for the blocks in view. Small blocks are decoded on the spot, and large ones by a job.

use std::sync::Arc;

use foldhash::HashMap;
use serde_json::Value;

use crate::app::job::{Job, Workers};
use crate::model::ToolCard;
use crate::model::{Block, Change, Content, Conversation, ToolCall};
use crate::source;
use crate::text;

/// More blocks than a screen shows.
const NEIGHBOURS: usize = 64;

/// About what an entry takes beside its text.
const ENTRY_BYTES: usize = 256;

/// How much of each message is shown in the digest of a subagent's work.
const DIGEST_CHARS: usize = 300;

/// Decoding this much takes well under a millisecond.
const INSTANT_BYTES: usize = 64 << 10;
/// Past this, the cache starts afresh.
const KEPT_BYTES: usize = 64 << 20;
const SUBAGENT_STEPS: usize = 80;
const CHANGES: usize = 12;

/// A block, ready to draw.
#[derive(Default)]
pub struct Decoded {
    /// Its text; for a tool call, the output.
    pub text: String,
    /// A call's arguments, one a line.
    pub arguments: String,
    /// A call's edits, unless there are too many to draw.
    pub changes: Vec<Change>,
    /// What a call's subagent did, one step a line.
    pub subagent: String,
    /// The call as a todo list, a plan, a question or a report, if it is one.
    pub special: Option<ToolCard>,
    /// A subagent's report in injected text, in Markdown.
    pub late_report: Option<String>,
}

impl Decoded {
    fn of(block: &Block) -> Self {
        let text = block.text().get().into_owned();
        let Some(call) = block.tool() else {
            let is_injected = matches!(block.content, Content::Injected { .. });
            return Self {
                late_report: if is_injected { source::background_notice(&text).report } else { None },
                text,
                ..Self::default()
            };
        };
        let changes = Some(call.changes()).filter(|changes| changes.len() <= CHANGES).unwrap_or_default();
        Self {
            text,
            arguments: arguments(&call.input.get()),
            changes,
            subagent: subagent_steps(call),
            special: call.card(),
            late_report: None,
        }
    }
}

/// A call's JSON arguments as `name: value` lines, with strings unescaped.
pub fn arguments(json: &str) -> String {
    let Ok(Value::Object(fields)) = serde_json::from_str(json) else { return json.to_owned() };
    let line = |(name, value): (&String, &Value)| match value {
        Value::String(text) => format!("{name}: {text}\n"),
        other => format!("{name}: {other}\n"),
    };
    fields.iter().map(line).collect()
}

fn subagent_steps(call: &ToolCall) -> String {
    let step = |block: &Block| match &block.content {
        Content::Tool(call) => Some(format!("{} {}\n", call.name, call.action().target)),
        Content::Prompt(said) => Some(format!("Task: {}\n", text::one_line(&said.get(), DIGEST_CHARS))),
        Content::Reply(said) => Some(format!("Reply: {}\n", text::one_line(&said.get(), DIGEST_CHARS))),
        _ => None,
    };
    let mut steps: String = call.subagent.iter().take(SUBAGENT_STEPS).filter_map(step).collect();
    if call.subagent.len() > SUBAGENT_STEPS {
        steps += &format!("… and {}", text::count(call.subagent.len() - SUBAGENT_STEPS, "more step"));
    }
    steps
}

/// The work of decoding a block, in bytes.
pub fn weight(block: &Block) -> usize {
    let own = |block: &Block| block.text().stored().len() + block.tool().map_or(0, |call| call.input.stored().len());
    own(block) + block.tool().map_or(0, |call| call.subagent.iter().take(SUBAGENT_STEPS).map(own).sum())
}

/// The decoded blocks of one conversation.
#[derive(Default)]
pub struct Texts {
    ready: HashMap<usize, Arc<Decoded>>,
    bytes: usize,
    job: Job<(usize, Decoded)>,
}

impl Texts {
    /// The block at `index`, or `None` until its job ends.
    pub fn get(&mut self, conversation: &Arc<Conversation>, index: usize, workers: &Workers) -> Option<Arc<Decoded>> {
        if let Some(Ok((finished, decoded))) = self.job.poll() {
            self.keep(conversation, finished, decoded);
        }
        if let Some(decoded) = self.ready.get(&index) {
            return Some(decoded.clone());
        }
        let block = conversation.blocks.get(index)?;
        if weight(block) <= INSTANT_BYTES {
            return Some(self.keep(conversation, index, Decoded::of(block)));
        }
        if !self.job.is_running() {
            let conversation = conversation.clone();
            self.job.start(workers, move |_| Ok((index, Decoded::of(&conversation.blocks[index]))));
        }
        None
    }

    fn keep(&mut self, conversation: &Conversation, index: usize, decoded: Decoded) -> Arc<Decoded> {
        // Neighbours stay, or two giants in view would evict each other for ever.
        if self.bytes > KEPT_BYTES {
            self.ready.retain(|kept, _| kept.abs_diff(index) < NEIGHBOURS);
            self.bytes = 0;
        }
        self.bytes += conversation.blocks.get(index).map_or(0, weight) + ENTRY_BYTES;
        self.ready.entry(index).insert_entry(Arc::new(decoded)).get().clone()
    }
}
