//! A subagent's work, which lies under the call that started it and can be shown as a session of its own.

use std::sync::Arc;

use jiff::Timestamp;

use super::usage::UsageLog;
use super::{Block, Conversation, Step, ToolCall, Turn};

/// What a subagent's conversation has beside its blocks, which are in [`ToolCall::subagent`].
#[derive(Debug)]
pub(crate) struct SubagentRun {
    id: String,
    turns: Vec<Turn>,
    steps: Vec<Step>,
    model: Option<String>,
    window: Option<u64>,
    created: Timestamp,
    modified: Timestamp,
    usage: UsageLog,
}

impl ToolCall {
    /// Puts a subagent's conversation under the call.
    pub(crate) fn attach_subagent(&mut self, agent: Conversation) {
        let Conversation { id, blocks, turns, steps, model, window, created, modified, usage, .. } = agent;
        self.subagent = blocks;
        self.subagent_run = Some(Arc::new(SubagentRun { id, turns, steps, model, window, created, modified, usage }));
    }
}

impl Conversation {
    /// An empty conversation for a subagent of this one.
    pub(crate) fn new_subagent(&self) -> Self {
        let mut agent = Self::empty(self.store, &self.path, self.modified);
        agent.id.clone_from(&self.id);
        agent.project_path.clone_from(&self.project_path);
        agent.created = self.created;
        agent.is_subagent = true;
        agent
    }

    /// The work of the subagent that one of this conversation's calls started. It can be shown, but not cloned.
    pub(crate) fn subagent_of(&self, call: &ToolCall) -> Option<Self> {
        let run = call.subagent_run.as_deref()?;
        let mut agent = self.new_subagent();
        agent.id.clone_from(&run.id);
        agent.title = call.description();
        agent.blocks.clone_from(&call.subagent);
        agent.turns.clone_from(&run.turns);
        agent.steps.clone_from(&run.steps);
        agent.model.clone_from(&run.model);
        agent.window = run.window;
        agent.created = run.created;
        agent.modified = run.modified;
        agent.usage.clone_from(&run.usage);
        Some(agent)
    }

    /// The usage of the subagents under this conversation's calls, and of theirs.
    pub(crate) fn subagent_usage(&self) -> Vec<&UsageLog> {
        let mut logs = Vec::new();
        let mut due: Vec<&[Block]> = vec![&self.blocks];
        while let Some(blocks) = due.pop() {
            for call in blocks.iter().filter_map(Block::tool) {
                logs.extend(call.subagent_run.as_deref().map(|run| &run.usage));
                due.push(&call.subagent);
            }
        }
        logs
    }
}
