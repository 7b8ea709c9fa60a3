//! Puts a subagent's work, which has a rollout of its own, under the call that started it.

use std::cell::LazyCell;

use foldhash::HashSet;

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
    let Conversation { id, path, blocks, warnings, .. } = conversation;
    let around = LazyCell::new(|| rollouts::related(path));
    let seen = HashSet::from_iter([id.clone()]);
    SubagentFinder { rollouts: &|| around.as_slice(), seen, warnings, progress }.attach(blocks, 0);
}

impl SubagentFinder<'_> {
    fn attach(&mut self, blocks: &mut [Block], depth: usize) {
        for block in blocks {
            let Content::Tool(call) = &mut block.content else { continue };
            let Some(id) = started_by(call) else { continue };
            if depth == MAX_SUBAGENT_DEPTH || !self.seen.insert(id.clone()) {
                continue;
            }
            let Some(path) = rollouts::current_file((self.rollouts)(), &id) else { continue };
            match source::read(&path, ReadDepth::Full, self.progress) {
                Ok(agent) => call.subagent = agent.blocks,
                Err(error) if error.code() == ErrorCode::Cancelled => return,
                Err(error) => self.warnings.push(format!("a subagent is not shown: {error}")),
            }
            self.attach(&mut call.subagent, depth + 1);
        }
    }
}

/// The thread of the subagent that a call started.
fn started_by(call: &ToolCall) -> Option<String> {
    if call.name != "spawn_agent" {
        return None;
    }
    let answer: serde_json::Value = serde_json::from_str(&call.output.get()).ok()?;
    answer["agent_id"].as_str().map(str::to_ascii_lowercase)
}
