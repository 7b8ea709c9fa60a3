//! Turns the live branch into turns and blocks: resolves compactions, and joins each result to its call.

use foldhash::{HashMap, HashSet};

use super::calls::{Calls, ServerCalls};
use super::entry::{ADDED, COMMAND, Entry, Role};
use super::tree::{Links, Node};
use super::{attachment, markup};
use crate::model::{
    Block, BlockIndex, ClonePolicy, Content, Conversation, Diagnostics, ItemId, ProblemKind, RecordPosition, Text,
    ToolPurpose, Usage,
};

/// A node in the order that it is shown.
struct Slot {
    node: usize,
    /// The node whose summary replaced it.
    forgotten_by: Option<usize>,
    /// Preserved by a compaction, so that its recorded usage counts what is now gone.
    outdated: bool,
}

pub fn assemble(links: &Links, entries: &mut [Entry], conversation: &mut Conversation, diagnostics: &mut Diagnostics) {
    let nodes = &links.tree.nodes;
    let branch = links.live_branch(diagnostics);
    conversation.rewound_prompts = links.left_behind(&branch, diagnostics);
    let slots = resolve_compactions(links, &branch, diagnostics);
    conversation.blocks.reserve_exact(entries.iter().map(|entry| entry.blocks.len()).sum());
    let mut assembly = Assembly {
        conversation,
        diagnostics,
        summaries: slots.iter().filter_map(|slot| Some((slot.forgotten_by?, None))).collect(),
        calls: Calls::default(),
        server_calls: ServerCalls::default(),
        reply_turns: HashMap::default(),
        reply: None,
        has_request: false,
        regenerated: HashSet::default(),
    };
    for (position, slot) in slots.iter().enumerate() {
        let node = &nodes[slot.node];
        let mut empty = Entry::default();
        let entry = node.entry.and_then(|index| entries.get_mut(index)).unwrap_or(&mut empty);
        let later = slots[position + 1..].iter().map(|slot| nodes[slot.node].role);
        let is_prompt = node.role == Role::Command && entry.opens_turn.unwrap_or_else(|| is_answered(later));
        if is_prompt {
            promote_command(&mut entry.blocks);
        }
        if is_prompt || node.role == Role::Prompt {
            assembly.conversation.open_turn(entry.record.time);
        }
        assembly.add(slot, node, entry, links.is_retracted(slot.node));
    }
    assembly.finish();
}

struct Assembly<'a> {
    conversation: &'a mut Conversation,
    diagnostics: &'a mut Diagnostics,
    /// The block of each node that is a compaction's summary, once it is placed.
    summaries: HashMap<usize, Option<usize>>,
    calls: Calls,
    server_calls: ServerCalls,
    /// The turn in which each reply id was seen.
    reply_turns: HashMap<u64, usize>,
    /// The id of the reply that the last step is.
    reply: Option<u64>,
    /// Whether a request was made since the start or the last compaction.
    has_request: bool,
    /// What the client has said of its own state since then. It says each thing again only once, however often it did.
    regenerated: HashSet<u64>,
}

impl Assembly<'_> {
    fn add(&mut self, slot: &Slot, node: &Node, entry: &mut Entry, is_retracted: bool) {
        let mut problems = std::mem::take(&mut entry.defects);
        let mut blocks = std::mem::take(&mut entry.blocks);
        for block in blocks.iter_mut().filter(|block| block.policy == ClonePolicy::Regenerated) {
            if !self.regenerated.insert(attachment::identity(block)) {
                block.policy = ClonePolicy::Transient;
            }
        }
        // Before the first request, the client's own notes are part of the fixed overhead.
        blocks.retain(|block| {
            self.has_request || !matches!(block.policy, ClonePolicy::Transient | ClonePolicy::Regenerated)
        });
        if let Some(place) = self.summaries.get_mut(&slot.node) {
            *place = Some(self.conversation.blocks.len());
            self.has_request = false;
            self.regenerated.clear();
            if blocks.is_empty() {
                let id = ItemId::new(0, node.line, 0);
                blocks.push(Block::new(Content::Summary(Text::default()), RecordPosition::default(), id));
            }
        }
        if node.role == Role::Reply {
            if !self.note_reply(entry, slot) && !blocks.is_empty() {
                problems.push(ProblemKind::ReusedId);
            }
        } else if !blocks.is_empty() || !entry.results.is_empty() {
            self.server_calls.end_message();
        }
        for result in entry.results.drain(..) {
            if let Some(orphan) = self.calls.answer(result, &mut self.conversation.blocks) {
                problems.push(ProblemKind::OrphanResult);
                self.conversation.push(Block { compacted_by: slot.forgotten_by.map(BlockIndex), ..orphan });
            }
        }
        for part in entry.server_parts.drain(..) {
            let block = self.conversation.blocks.len() + part.block;
            self.server_calls.add(part, block, node.line);
        }
        for mut block in blocks {
            if block.tool().is_some_and(|call| !self.calls.open(call, self.conversation.blocks.len(), node.line)) {
                problems.push(ProblemKind::ReusedId);
            }
            if matches!(block.content, Content::Injected { label: ADDED, .. }) && self.awaits_skill_text() {
                block.purpose = ToolPurpose::Skill;
            }
            block.sent &= !is_retracted;
            self.conversation.push(Block { compacted_by: slot.forgotten_by.map(BlockIndex), ..block });
        }
        // Damage that is never sent does not touch a resume.
        if slot.forgotten_by.is_none() && !is_retracted {
            for kind in problems {
                self.diagnostics.problem(kind, Some(node.line));
            }
        }
    }

    /// Whether the last block invoked a skill or a slash command.
    fn awaits_skill_text(&self) -> bool {
        self.conversation.blocks.last().is_some_and(|last| match &last.content {
            Content::Tool(call) => call.purpose() == ToolPurpose::Skill,
            Content::Prompt(_) => last.sent_as.is_some(),
            _ => false,
        })
    }

    /// Makes one step of the lines of a reply, which all repeat its usage. Returns whether it has an id of its own.
    fn note_reply(&mut self, entry: &Entry, slot: &Slot) -> bool {
        let id = entry.record.reply;
        let turn = self.conversation.turn_count();
        let usage = if slot.outdated { Usage { input: None, ..entry.usage } } else { entry.usage };
        let is_own = id.is_some_and(|id| *self.reply_turns.entry(id).or_insert(turn) == turn);
        // Some gateways give every reply one id, or none. Then a new count is what tells a new request.
        let continues = |last: Usage| match last.input.zip(usage.input) {
            Some((last, new)) => last == new,
            None => is_own,
        };
        match self.conversation.steps.last_mut() {
            Some(last) if self.has_request && self.reply == id && continues(last.usage) => {
                last.usage = Usage { input: usage.input.or(last.usage.input), ..usage };
            }
            _ => self.conversation.open_step(usage),
        }
        if self.reply != id {
            self.server_calls.end_message();
        }
        self.reply = id;
        self.has_request = true;
        is_own
    }

    fn finish(self) {
        let blocks = &mut self.conversation.blocks;
        for (index, line) in self.calls.close(blocks) {
            if blocks[index].in_context() {
                self.diagnostics.problem(ProblemKind::MissingResult, Some(line));
            }
        }
        for (index, line) in self.server_calls.refused() {
            blocks[index].policy = ClonePolicy::AsPlainText;
            if blocks[index].in_context() {
                self.diagnostics.problem(ProblemKind::RefusedToolBlock, Some(line));
            }
        }
        // Until here `compacted_by` has held the summary's node.
        for block in blocks {
            block.compacted_by = block.compacted_by.and_then(|node| self.summaries.get(&node.0)?.map(BlockIndex));
        }
    }
}

/// Marks what each compaction replaced, and moves its summary ahead of the messages that are sent after it.
fn resolve_compactions(links: &Links, branch: &[usize], diagnostics: &mut Diagnostics) -> Vec<Slot> {
    let role = |node: usize| links.tree.nodes[node].role;
    let mut slots: Vec<Slot> = Vec::with_capacity(branch.len());
    let mut first_live = 0;
    let mut placed = None;
    for (position, &node) in branch.iter().enumerate() {
        if role(node) != Role::Boundary {
            if placed != Some(node) {
                slots.push(Slot { node, forgotten_by: None, outdated: false });
            }
            continue;
        }
        let mut after = branch[position + 1..]
            .iter()
            .copied()
            .take_while(|&next| !matches!(role(next), Role::Reply | Role::Boundary));
        let summary = after.find(|&next| role(next) == Role::Summary).unwrap_or(node);
        placed = Some(summary);
        let preserved = links.preserved(node, diagnostics);
        let kept: HashSet<usize> = preserved.nodes.into_iter().collect();
        let mut first_kept = None;
        for (index, slot) in
            slots.iter_mut().enumerate().skip(first_live).filter(|(_, slot)| slot.forgotten_by.is_none())
        {
            if kept.contains(&slot.node) {
                first_kept.get_or_insert(index);
                slot.outdated = !preserved.before_summary;
            } else {
                slot.forgotten_by = Some(summary);
            }
        }
        first_live = first_kept.unwrap_or(slots.len());
        let at = if preserved.before_summary { slots.len() } else { first_live };
        slots.insert(at, Slot { node: summary, forgotten_by: None, outdated: false });
    }
    slots
}

/// Whether the model speaks before the client or the user does.
fn is_answered(mut later: impl Iterator<Item = Role>) -> bool {
    later.find(|role| !matches!(role, Role::Aside | Role::Link | Role::Progress | Role::Unknown)) == Some(Role::Reply)
}

/// Makes the first slash command among an entry's blocks its prompt.
fn promote_command(blocks: &mut [Block]) {
    for block in blocks {
        if let Content::Injected { label: COMMAND, text } = &block.content {
            block.sent_as = Some(Box::new(text.clone()));
            block.content = Content::Prompt(markup::command_line(&text.get()).into());
            return;
        }
    }
}
