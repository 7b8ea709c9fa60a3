//! Decoded text for the blocks in view. Small blocks are decoded on the spot, and large ones by a job.

use std::sync::Arc;

use foldhash::HashMap;
use serde_json::Value;

use crate::app::job::{Job, Workers};
use crate::model::{Block, BlockIndex, Change, Content, Conversation, ToolCard, ToolPurpose, marks};
use crate::source;

/// Blocks this near to the newest one stay when the cache is emptied. A screen shows fewer.
const NEIGHBOURS: usize = 64;

/// About what an entry takes beside its text.
const ENTRY_BYTES: usize = 256;

/// Decoding this much takes well under a millisecond.
const INSTANT_BYTES: usize = 64 << 10;
/// Past this, the cache starts afresh.
const MAX_CACHE_BYTES: usize = 64 << 20;
const MAX_CHANGES: usize = 12;

/// A block, ready to draw.
#[derive(Default)]
pub struct DecodedBlock {
    /// Its text; for a tool call, the output.
    pub text: String,
    /// A call's arguments, one a line.
    pub arguments: String,
    /// A call's edits, unless there are too many to draw.
    pub changes: Vec<Change>,
    /// Whether a clone or a trim has moved some of a call's arguments into a cut file.
    pub has_cut_arguments: bool,
    /// The call as a todo list, a plan, a question or a report, if it is one.
    pub tool_card: Option<ToolCard>,
    /// A subagent's report in injected text, in Markdown.
    pub late_report: Option<String>,
}

impl DecodedBlock {
    fn new(block: &Block) -> Self {
        let text = block.text().get().into_owned();
        let Some(call) = block.tool() else {
            let is_injected = matches!(block.content, Content::Injected { .. });
            return Self {
                late_report: if is_injected {
                    source::background_notice(&text).report.map(without_usage)
                } else {
                    None
                },
                text,
                ..Self::default()
            };
        };
        let is_cut_notice =
            |line: &str| marks::opening(line).is_some_and(|(_, rest)| rest.contains("holds this call's"));
        let has_cut_arguments = text.lines().next().is_some_and(is_cut_notice);
        let mut changes = call.changes();
        // What is left of an edit without some of its arguments would read as another edit.
        if changes.len() > MAX_CHANGES || has_cut_arguments {
            changes.clear();
        }
        Self {
            text: if call.purpose() == ToolPurpose::Delegate { without_usage(text) } else { text },
            has_cut_arguments,
            arguments: arguments(&call.input.get()),
            changes,
            tool_card: call.card(),
            late_report: None,
        }
    }
}

/// A subagent's report without the counters that a client appends to it in tags.
fn without_usage(mut report: String) -> String {
    if report.trim_end().ends_with("</usage>")
        && let Some(start) = report.rfind("<usage>")
    {
        report.truncate(start);
    }
    report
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

/// The work of decoding a block, in bytes.
pub fn decoding_cost(block: &Block) -> usize {
    block.text().stored().len() + block.tool().map_or(0, |call| call.input.stored().len())
}

/// The decoded blocks of one conversation.
#[derive(Default)]
pub struct TextCache {
    ready: HashMap<BlockIndex, Arc<DecodedBlock>>,
    bytes: usize,
    job: Job<(BlockIndex, DecodedBlock)>,
}

impl TextCache {
    /// The block at `index`, or `None` until its job ends.
    pub fn get(
        &mut self,
        conversation: &Arc<Conversation>,
        index: BlockIndex,
        workers: &Workers,
    ) -> Option<Arc<DecodedBlock>> {
        if let Some(Ok((finished, decoded))) = self.job.poll() {
            self.insert(conversation, finished, decoded);
        }
        if let Some(decoded) = self.ready.get(&index) {
            return Some(decoded.clone());
        }
        let block = &conversation.blocks[index];
        if decoding_cost(block) <= INSTANT_BYTES {
            return Some(self.insert(conversation, index, DecodedBlock::new(block)));
        }
        if !self.job.is_running() {
            let conversation = conversation.clone();
            self.job.start(workers, move |_| Ok((index, DecodedBlock::new(&conversation.blocks[index]))));
        }
        None
    }

    fn insert(&mut self, conversation: &Conversation, index: BlockIndex, decoded: DecodedBlock) -> Arc<DecodedBlock> {
        // Neighbours stay, or two giants in view would evict each other for ever.
        if self.bytes > MAX_CACHE_BYTES {
            self.ready.retain(|kept, _| kept.0.abs_diff(index.0) < NEIGHBOURS);
            self.bytes = 0;
        }
        self.bytes += decoding_cost(&conversation.blocks[index]) + ENTRY_BYTES;
        let decoded = Arc::new(decoded);
        self.ready.insert(index, Arc::clone(&decoded));
        decoded
    }
}
