//! Turns the live branch into turns and blocks: resolves compactions, and joins each result to its call.

use foldhash::{HashMap, HashSet};

use super::entry::{COMMAND, Entry, Role, ToolResult};
use super::markup;
use super::tree::Links;
use crate::model::{Block, Content, Conversation, Findings, Origin, ProblemKind, Text, ToolCall, Usage};

/// A node in the order that it is shown.
struct Slot {
    node: usize,
    /// The node whose summary replaced it.
    forgotten_by: Option<usize>,
    /// Preserved by a compaction, so that its recorded usage counts what is now gone.
    outdated: bool,
}

/// Stands in for the result of a call that has none, so that the model still knows what was tried.
const NO_RESULT: &str = "(no result was recorded)";

pub fn assemble(links: &Links, entries: &mut [Entry], conversation: &mut Conversation, findings: &mut Findings) {
    let nodes = &links.tree.nodes;
    let slots = resolve_compactions(links, &links.live_branch(findings), findings);
    let summaries: HashSet<usize> = slots.iter().filter_map(|slot| slot.forgotten_by).collect();
    let mut summary_blocks = HashMap::default();
    let mut calls = Calls::default();
    let mut replies = Replies::default();
    conversation.blocks.reserve_exact(entries.iter().map(|entry| entry.blocks.len()).sum());
    for (position, slot) in slots.iter().enumerate() {
        let node = &nodes[slot.node];
        let mut empty = Entry::default();
        let entry = node.entry.and_then(|index| entries.get_mut(index)).unwrap_or(&mut empty);
        // Damage that a compaction has summarised away does not touch a resume.
        let mut report = |kind| {
            if slot.forgotten_by.is_none() {
                findings.problem(kind, Some(node.line));
            }
        };
        entry.defects.iter().for_each(|&kind| report(kind));
        let mut blocks = std::mem::take(&mut entry.blocks);
        let later = slots[position + 1..].iter().map(|slot| nodes[slot.node].role);
        if node.role == Role::Prompt || (node.role == Role::Command && is_answered(later)) {
            conversation.open_turn(false, entry.record.time);
            blocks.iter_mut().filter(|_| node.role == Role::Command).any(promote_command);
        }
        if summaries.contains(&slot.node) {
            summary_blocks.insert(slot.node, conversation.blocks.len());
            if blocks.is_empty() {
                blocks.push(Block::new(Content::Summary(Text::default()), Origin::default()));
            }
        }
        if node.role == Role::Reply && !replies.note(entry, slot.outdated, conversation) && !blocks.is_empty() {
            report(ProblemKind::ReusedId);
        }
        for result in entry.results.drain(..) {
            if result.images.iter().any(|image| image.is_oversized()) {
                report(ProblemKind::OversizedImage);
            }
            if let Some(orphan) = calls.answer(result, &mut conversation.blocks) {
                report(ProblemKind::OrphanResult);
                conversation.push(Block { forgotten_at: slot.forgotten_by, ..orphan });
            }
        }
        for block in blocks {
            if matches!(&block.content, Content::Image(image) if image.is_oversized()) {
                report(ProblemKind::OversizedImage);
            }
            if block.tool().is_some_and(|call| !calls.open(call, conversation.blocks.len(), node.line)) {
                report(ProblemKind::ReusedId);
            }
            conversation.push(Block { forgotten_at: slot.forgotten_by, ..block });
        }
    }
    for (index, line) in calls.close(&mut conversation.blocks) {
        if conversation.blocks[index].forgotten_at.is_none() {
            findings.problem(ProblemKind::MissingResult, Some(line));
        }
    }
    // Until here `forgotten_at` has held the summary's node.
    for block in &mut conversation.blocks {
        block.forgotten_at = block.forgotten_at.and_then(|node| summary_blocks.get(&node).copied());
    }
}

/// Marks what each compaction replaced, and moves its summary ahead of the messages that are sent after it.
fn resolve_compactions(links: &Links, branch: &[usize], findings: &mut Findings) -> Vec<Slot> {
    let role = |node: usize| links.tree.nodes[node].role;
    let mut slots: Vec<Slot> = Vec::with_capacity(branch.len());
    let (mut first_live, mut placed) = (0, None);
    for (position, &node) in branch.iter().enumerate() {
        if role(node) != Role::Boundary {
            slots.extend((placed != Some(node)).then_some(Slot { node, forgotten_by: None, outdated: false }));
            continue;
        }
        let mut after = branch[position + 1..]
            .iter()
            .copied()
            .take_while(|&next| !matches!(role(next), Role::Reply | Role::Boundary));
        let summary = after.find(|&next| role(next) == Role::Summary).unwrap_or(node);
        placed = Some(summary);
        let preserved = links.preserved(node, findings);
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

fn promote_command(block: &mut Block) -> bool {
    let Content::Injected { label: COMMAND, text } = &block.content else { return false };
    block.sent_as = Some(Box::new(text.clone()));
    block.content = Content::Prompt(markup::command_line(&text.get()).into());
    true
}

/// Counts each reply's usage once, though every line of the reply repeats it.
#[derive(Default)]
struct Replies {
    /// The turn in which each reply id was seen.
    turns: HashMap<u64, usize>,
    counted: Option<u64>,
}

impl Replies {
    /// Returns whether the reply has an id of its own.
    fn note(&mut self, entry: &Entry, outdated: bool, conversation: &mut Conversation) -> bool {
        let id = entry.record.reply;
        if let Some((input, output)) = entry.usage.filter(|_| !outdated) {
            let repeated =
                conversation.usage.pop_if(|last| self.counted == id && (id.is_some() || last.input == input));
            let before =
                repeated.filter(|last| last.input == input).map_or(conversation.blocks.len(), |last| last.before);
            conversation.usage.push(Usage { before, input, output });
            self.counted = id;
        }
        let turn = conversation.turn_count();
        id.is_some_and(|id| *self.turns.entry(id).or_insert(turn) == turn)
    }
}

/// Joins results to calls.
#[derive(Default)]
pub struct Calls {
    /// The block and line of each call, until its result comes.
    open: HashMap<String, Option<(usize, usize)>>,
    displaced: Vec<(usize, usize)>,
}

impl Calls {
    /// Returns whether the call's id is new.
    pub fn open(&mut self, call: &ToolCall, block: usize, line: usize) -> bool {
        let earlier = self.open.insert(call.id.clone(), Some((block, line)));
        self.displaced.extend(earlier.flatten());
        earlier.is_none()
    }

    /// Returns a block to show the result in, if it answers no call.
    pub fn answer(&mut self, result: ToolResult, blocks: &mut [Block]) -> Option<Block> {
        let ToolResult { call_id, output, failed, images, origin } = result;
        let waiting = self.open.get_mut(&call_id).and_then(Option::take).and_then(|(index, _)| blocks.get_mut(index));
        let fill = |call: &mut ToolCall| {
            (call.output, call.failed, call.images, call.result) = (output, failed, images, origin);
        };
        if let Some(Block { content: Content::Tool(call), .. }) = waiting {
            fill(call);
            return None;
        }
        let mut call = ToolCall::new(call_id, "Result".to_owned(), "{}".into(), &super::tools::VOCABULARY);
        fill(&mut call);
        Some(Block::new(Content::Tool(Box::new(call)), origin.unwrap_or_default()).sent_if(false))
    }

    /// Fails the calls that never got a result, and returns the block and line of each.
    pub fn close(mut self, blocks: &mut [Block]) -> Vec<(usize, usize)> {
        self.displaced.extend(self.open.into_values().flatten());
        for &(index, _) in &self.displaced {
            if let Some(Block { content: Content::Tool(call), .. }) = blocks.get_mut(index) {
                (call.output, call.failed) = (NO_RESULT.into(), true);
            }
        }
        self.displaced
    }
}
