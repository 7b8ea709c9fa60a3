//! Turns the live branch into turns and blocks: resolves compactions, and joins each result to its call.

use foldhash::{HashMap, HashSet};

use super::attachment;
use super::calls::{BlockAtLine, CallMatcher, ServerCallChecker};
use super::entry::{ClaudeEntry, EntryRole};
use super::markup::{self, Injection};
use super::tree::{LinkedTree, TreeNode};
use crate::model::{
    Block, BlockIndex, ClonePolicy, Content, Conversation, Diagnostics, ItemId, ProblemKind, RecordPosition, Text,
    ToolPurpose, TurnNumber, Usage,
};
use crate::source::trims::{self, LoggedTrim};

/// A node of the live branch. The order of these is the order in which the nodes are shown.
struct PlacedNode {
    node: usize,
    /// The node whose summary replaced this one.
    compacted_by: Option<usize>,
    /// Whether a compaction preserved the node, so that its recorded usage counts context that is now gone.
    has_stale_usage: bool,
}

/// Fills a conversation with the blocks of the live branch, which are moved out of `entries`.
pub fn assemble(
    links: &LinkedTree,
    entries: &mut [ClaudeEntry],
    conversation: &mut Conversation,
    diagnostics: &mut Diagnostics,
) {
    let nodes = &links.tree.nodes;
    let branch = links.live_branch(diagnostics);
    for node in links.stranded_nodes(&branch, diagnostics).filter(|node| !node.is_copy) {
        conversation.rewound_prompts += usize::from(node.role == EntryRole::Prompt);
        let blocks = node.entry.iter().flat_map(|&entry| &entries[entry].blocks);
        let prose = blocks.filter(|block| matches!(block.content, Content::Prompt(_) | Content::Reply(_)));
        conversation.stranded.extend(prose.map(|block| block.text().clone()));
    }
    let placed_nodes = resolve_compactions(links, &branch, diagnostics);
    conversation.blocks.reserve_exact(entries.iter().map(|entry| entry.blocks.len()).sum());
    let mut assembler = Assembler {
        conversation,
        diagnostics,
        summary_nodes: placed_nodes.iter().filter_map(|placed| placed.compacted_by).collect(),
        summary_blocks: HashMap::default(),
        compacted_blocks: Vec::new(),
        calls: CallMatcher::default(),
        server_calls: ServerCallChecker::default(),
        reply_turns: HashMap::default(),
        reply: None,
        has_request: false,
        regenerated: HashSet::default(),
        trims: Vec::new(),
        is_among_copies: false,
    };
    // The position after the last copy that the newest trim has logged.
    let mut copies_end = 0;
    for (position, placed) in placed_nodes.iter().enumerate() {
        let node = &nodes[placed.node];
        let mut empty = ClaudeEntry::default();
        let entry = node.entry.and_then(|index| entries.get_mut(index)).unwrap_or(&mut empty);
        let later = placed_nodes[position + 1..].iter().map(|placed| nodes[placed.node].role);
        let is_prompt = node.role == EntryRole::Command && entry.opens_turn.unwrap_or_else(|| is_answered(later));
        if node.role == EntryRole::Boundary {
            let following = placed_nodes[position + 1..].iter().map(|placed| &nodes[placed.node]);
            copies_end = last_copy(following).map_or(0, |offset| position + offset + 2);
        }
        assembler.is_among_copies = position < copies_end;
        if is_prompt {
            promote_command(&mut entry.blocks);
        }
        if (is_prompt || node.role == EntryRole::Prompt) && !assembler.is_among_copies {
            assembler.conversation.open_turn(entry.record.time);
        }
        assembler.add(links, placed, entry);
    }
    assembler.finish();
}

struct Assembler<'a> {
    conversation: &'a mut Conversation,
    diagnostics: &'a mut Diagnostics,
    /// The nodes whose summaries replace other nodes.
    summary_nodes: HashSet<usize>,
    /// The block of each of those nodes, once it has been added.
    summary_blocks: HashMap<usize, BlockIndex>,
    /// Each replaced block, with the node of its summary. The summary comes later, so its block is not yet known.
    compacted_blocks: Vec<(BlockIndex, usize)>,
    calls: CallMatcher,
    server_calls: ServerCallChecker,
    /// The turn in which each reply id was seen.
    reply_turns: HashMap<u64, Option<TurnNumber>>,
    /// The reply id of the last step.
    reply: Option<u64>,
    /// Whether a request was made since the start or the last compaction.
    has_request: bool,
    /// The notes on its own state that the client has sent since then. A clone gets each note only once, however
    /// often the original did.
    regenerated: HashSet<u64>,
    trims: Vec<LoggedTrim>,
    /// Whether the entries are the history that the client logs again after a trim.
    is_among_copies: bool,
}

impl Assembler<'_> {
    fn add(&mut self, links: &LinkedTree, placed: &PlacedNode, entry: &mut ClaudeEntry) {
        let node: &TreeNode = &links.tree.nodes[placed.node];
        let is_retracted = links.is_retracted(placed.node);
        let mut problems = std::mem::take(&mut entry.problems);
        let mut blocks = std::mem::take(&mut entry.blocks);
        for block in blocks.iter_mut().filter(|block| block.policy == ClonePolicy::Regenerated) {
            if !self.regenerated.insert(attachment::replacement_key(block)) {
                block.policy = ClonePolicy::Transient;
            }
        }
        // Before the first request, the client's own notes are part of the fixed overhead.
        blocks.retain(|block| {
            self.has_request || !matches!(block.policy, ClonePolicy::Transient | ClonePolicy::Regenerated)
        });
        let is_trim = self.is_among_copies && node.role == EntryRole::Boundary;
        if is_trim {
            let trim = self.conversation.end();
            self.trims.push(LoggedTrim { trim, copies: trim.next().0..trim.next().0 });
            self.calls.forget_ids();
        }
        if is_trim || self.summary_nodes.contains(&placed.node) {
            self.summary_blocks.insert(placed.node, self.conversation.end());
            self.has_request = false;
            self.regenerated.clear();
            if blocks.is_empty() {
                let id = ItemId::new(0, node.line, 0);
                let text = if is_trim { trims::DESCRIPTION.into() } else { Text::default() };
                blocks.push(Block::new(Content::Summary(text), RecordPosition::default(), id).sent_if(!is_trim));
            }
        }
        if node.role == EntryRole::Reply && !self.is_among_copies {
            let has_own_id = self.count_step(entry, placed);
            if !has_own_id && !blocks.is_empty() {
                problems.push(ProblemKind::ReusedId);
            }
        } else if !blocks.is_empty() || !entry.results.is_empty() {
            self.server_calls.end_message();
        }
        for result in entry.results.drain(..) {
            if let Some(orphan) = self.calls.answer(result, &mut self.conversation.blocks) {
                problems.push(ProblemKind::OrphanResult);
                self.push(orphan, placed);
            }
        }
        for part in entry.server_parts.drain(..) {
            let block = BlockIndex(self.conversation.blocks.len() + part.block_offset);
            self.server_calls.add(part, BlockAtLine { block, line: node.line });
        }
        for mut block in blocks {
            if let Some(call) = block.tool() {
                let is_new_id = self.calls.open(call, BlockAtLine { block: self.conversation.end(), line: node.line });
                if !is_new_id {
                    problems.push(ProblemKind::ReusedId);
                }
            }
            if Injection::Unwrapped.is_kind_of(&block.content) && self.awaits_skill_text() {
                block.purpose = ToolPurpose::Skill;
            }
            block.sent &= !is_retracted;
            self.push(block, placed);
        }
        if let Some(trim) = self.trims.last_mut().filter(|_| self.is_among_copies) {
            trim.copies.end = self.conversation.blocks.len();
        }
        // Damage that is never sent does not touch a resume.
        if placed.compacted_by.is_none() && !is_retracted {
            for kind in problems {
                self.diagnostics.problem(kind, Some(node.line));
            }
        }
    }

    fn push(&mut self, block: Block, placed: &PlacedNode) {
        if let Some(summary_node) = placed.compacted_by {
            self.compacted_blocks.push((self.conversation.end(), summary_node));
        }
        self.conversation.push(block);
    }

    /// Whether the last block invoked a skill or a slash command.
    fn awaits_skill_text(&self) -> bool {
        self.conversation.blocks.last().is_some_and(|last| match &last.content {
            Content::Tool(call) => call.purpose() == ToolPurpose::Skill,
            Content::Prompt(_) => last.sent_as.is_some(),
            _ => false,
        })
    }

    /// Makes one step of the lines of a reply, which all repeat its usage. Returns whether the reply has an id that no
    /// earlier turn used.
    fn count_step(&mut self, entry: &ClaudeEntry, placed: &PlacedNode) -> bool {
        let id = entry.record.reply;
        let turn = self.conversation.turns.last().and_then(|turn| turn.turn_number());
        let usage = if placed.has_stale_usage { Usage { input: None, ..entry.usage } } else { entry.usage };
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
        for (block, summary_node) in self.compacted_blocks {
            let summary = self.summary_blocks.get(&summary_node).expect("every summary is placed, and so has a block");
            blocks[block].compacted_by = Some(*summary);
        }
        for BlockAtLine { block, line } in self.calls.fail_unanswered(blocks) {
            if blocks[block].in_context() {
                self.diagnostics.problem(ProblemKind::MissingResult, Some(line));
            }
        }
        for &block in &self.server_calls.tool_searches {
            blocks[block].policy = ClonePolicy::AsPlainText;
        }
        for BlockAtLine { block, line } in self.server_calls.into_refused() {
            blocks[block].policy = ClonePolicy::AsPlainText;
            if blocks[block].in_context() {
                self.diagnostics.problem(ProblemKind::RefusedToolBlock, Some(line));
            }
        }
        trims::fold(self.conversation, &self.trims);
    }
}

/// Where the history that a trim has logged again ends, among the nodes after a boundary. `None` for a summary. The client
/// can put attachments of its own before the copies and between them.
fn last_copy<'a>(after_boundary: impl Iterator<Item = &'a TreeNode>) -> Option<usize> {
    let is_attached = |role| matches!(role, EntryRole::Link | EntryRole::Progress | EntryRole::OtherUserContent);
    let logged_again = after_boundary.take_while(|node| node.is_copy || is_attached(node.role));
    logged_again.enumerate().filter(|(_, node)| node.is_copy).map(|(offset, _)| offset).last()
}

/// Marks what each compaction replaced, and moves its summary ahead of the messages that are sent after it.
fn resolve_compactions(links: &LinkedTree, branch: &[usize], diagnostics: &mut Diagnostics) -> Vec<PlacedNode> {
    let role = |node: usize| links.tree.nodes[node].role;
    let mut placed_nodes: Vec<PlacedNode> = Vec::with_capacity(branch.len());
    let mut first_live = 0;
    // The summary that was last moved ahead, and so must be skipped where the branch has it.
    let mut moved_summary = None;
    for (position, &node) in branch.iter().enumerate() {
        if role(node) != EntryRole::Boundary {
            if moved_summary != Some(node) {
                placed_nodes.push(PlacedNode { node, compacted_by: None, has_stale_usage: false });
            }
            continue;
        }
        let mut after = branch[position + 1..]
            .iter()
            .copied()
            .take_while(|&next| !matches!(role(next), EntryRole::Reply | EntryRole::Boundary));
        // What follows a trim may hold the copy of an earlier summary.
        let is_trim = last_copy(branch[position + 1..].iter().map(|&next| &links.tree.nodes[next])).is_some();
        // A boundary that has lost its summary stands for an empty one.
        let summary = after.find(|&next| role(next) == EntryRole::Summary && !is_trim).unwrap_or(node);
        moved_summary = Some(summary);
        let preserved = links.preserved(node, diagnostics);
        let kept: HashSet<usize> = preserved.nodes.into_iter().collect();
        let mut first_kept = None;
        for (index, placed) in placed_nodes.iter_mut().enumerate().skip(first_live) {
            if placed.compacted_by.is_some() {
                continue;
            }
            if kept.contains(&placed.node) {
                first_kept.get_or_insert(index);
                placed.has_stale_usage = !preserved.before_summary;
            } else {
                placed.compacted_by = Some(summary);
            }
        }
        first_live = first_kept.unwrap_or(placed_nodes.len());
        let at = if preserved.before_summary { placed_nodes.len() } else { first_live };
        placed_nodes.insert(at, PlacedNode { node: summary, compacted_by: None, has_stale_usage: false });
    }
    placed_nodes
}

/// Whether a reply follows before any output of the client or any words of the user.
fn is_answered(mut later: impl Iterator<Item = EntryRole>) -> bool {
    later.find(|role| {
        !matches!(role, EntryRole::OtherUserContent | EntryRole::Link | EntryRole::Progress | EntryRole::Unknown)
    }) == Some(EntryRole::Reply)
}

/// Makes the first slash command among an entry's blocks its prompt.
fn promote_command(blocks: &mut [Block]) {
    for block in blocks {
        if Injection::Command.is_kind_of(&block.content) {
            let text = block.text().clone();
            block.content = Content::Prompt(markup::command_line(&text.get()).into());
            block.sent_as = Some(Box::new(text));
            return;
        }
    }
}
