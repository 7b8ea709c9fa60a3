//! Puts a subagent's work, which has a rollout of its own, under the call that started it.

use std::cell::LazyCell;

use foldhash::{HashMap, HashSet};

use super::CodexLog;
use super::rollouts::{self, Rollout};
use crate::model::{Block, Content, Conversation, ToolCall};
use crate::source::{self, ReadDepth};
use crate::{ErrorCode, Progress};

/// The deepest nesting of subagents that is shown.
const MAX_SUBAGENT_DEPTH: usize = 8;

struct SubagentFinder<'a> {
    /// Lists the rollouts on first use, since most sessions have no subagent.
    rollouts: &'a dyn Fn() -> &'a [Rollout],
    /// The threads that are shown already.
    seen: HashSet<String>,
    warnings: &'a mut Vec<String>,
    progress: &'a Progress,
}

pub fn attach(conversation: &mut Conversation, progress: &Progress) {
    let linked = linked_threads(conversation);
    let Conversation { id, path, blocks, warnings, .. } = conversation;
    let around = LazyCell::new(|| rollouts::related(path));
    let seen = HashSet::from_iter([id.clone()]);
    SubagentFinder { rollouts: &|| around.as_slice(), seen, warnings, progress }.attach(blocks, &linked, 0);
}

/// The threads that events name for the calls of a conversation, by call id.
fn linked_threads(conversation: &Conversation) -> HashMap<String, String> {
    conversation.store_data::<CodexLog>().map(|log| log.subagents.clone()).unwrap_or_default()
}

impl SubagentFinder<'_> {
    fn attach(&mut self, blocks: &mut [Block], linked: &HashMap<String, String>, depth: usize) {
        for block in blocks {
            let Content::Tool(call) = &mut block.content else { continue };
            let Some(id) = started_by(call, linked) else { continue };
            if depth == MAX_SUBAGENT_DEPTH || !self.seen.insert(id.clone()) {
                continue;
            }
            let Some(path) = rollouts::current_file((self.rollouts)(), &id) else { continue };
            match source::read(&path, ReadDepth::Full, self.progress) {
                Ok(mut agent) => {
                    let linked = linked_threads(&agent);
                    self.attach(&mut agent.blocks, &linked, depth + 1);
                    call.attach_subagent(agent);
                }
                Err(error) if error.code() == ErrorCode::Cancelled => return,
                Err(error) => self.warnings.push(format!("a subagent is not shown: {error}")),
            }
        }
    }
}

/// The thread of the subagent that a call started. Version 1 of the tools names it in the result, and version 2 in an
/// event.
fn started_by(call: &ToolCall, linked: &HashMap<String, String>) -> Option<String> {
    if call.name != "spawn_agent" {
        return None;
    }
    if let Some(thread) = linked.get(&call.id) {
        return Some(thread.clone());
    }
    let answer: serde_json::Value = serde_json::from_str(&call.output.get()).ok()?;
    answer["agent_id"].as_str().map(str::to_ascii_lowercase)
}
