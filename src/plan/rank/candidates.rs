//! The parts of one block that a budget can put back, and what their kind adds to their priority.

use super::super::Protection;
use super::super::draft::Draft;
use super::super::inputs::BulkyArgument;
use super::super::labels::Label;
use super::super::pieces::PieceKind;
use super::evidence::{Overlap, TermRecency};
use super::history::History;
use super::{ArgumentGroup, BlockPart, SplitBlock};
use crate::model::{Block, BlockIndex, Content, ToolPurpose};
use crate::summarize::is_error_line;

/// A call without its bulk.
const BARE: f32 = 0.5;
/// What a call wrote.
const WRITTEN: f32 = 1.5;
/// Any text of a file that the session changed.
const EDITED: f32 = 1.0;
/// The first piece of a block, and the last of a command's output.
const EDGE: f32 = 0.5;
/// Output of commands, searches and unknown tools, and what was pasted into a prompt.
const OUTPUT: f32 = -2.0;
/// The result of an edit, which mostly repeats the edit.
const ECHO: f32 = -1.0;
const INJECTED: f32 = -1.0;
/// Text that is no longer in any file: what an edit replaced, an earlier version, or the diff of a deleted file.
const REPLACED: f32 = -3.0;
/// Error lines of a call that failed.
const ERROR: f32 = 2.0;

/// Something on the user's side is worth a mark by itself from this many tokens.
const WORTH_A_MARK: u64 = 150;

/// A part before it has a priority.
pub struct Candidate {
    pub block: BlockIndex,
    pub part: BlockPart,
    pub overlap: Overlap,
    /// What the part's kind adds to its priority.
    pub bonus: f32,
    /// About what the part costs.
    pub tokens: u64,
}

/// All that the ranking needs of one block.
pub struct BlockCandidates {
    /// `None` for a block that stays as it is or not at all.
    pub split: Option<SplitBlock>,
    pub label: Label,
    pub candidates: Vec<Candidate>,
}

pub fn of_block(draft: &Draft, index: BlockIndex, history: &History, terms: &TermRecency) -> BlockCandidates {
    let block = draft.block(index);
    let text = draft.fates[index].text_of(block).get();
    let label = Label::of_changed_block(draft.conversation, index, &draft.fates[index]);
    let mut candidates = Vec::new();
    let mut add = |part, text: &str, bonus| {
        let tokens = if part == BlockPart::Bare { BARE_TOKENS } else { text.len() as u64 / BYTES_PER_TOKEN };
        candidates.push(Candidate { block: index, part, overlap: terms.overlap_of(text), bonus, tokens });
    };
    let split = match (&block.content, draft.protection[index]) {
        _ if !draft.is_whole(index) => None,
        (_, Some(Protection::Pinned)) => None,
        (Content::Prompt(_) | Content::Interjection(_), _) => {
            SplitBlock::of_prompt(draft.planner, index, &text).map(|split| (split, Vec::new()))
        }
        (Content::Image(_), Some(Protection::UserWords)) => None,
        _ => Some(SplitBlock::new(draft.planner, index, &text, &label)),
    };
    let Some((split, bulky)) = split else {
        // The block's lines still count as shown.
        add(BlockPart::Whole, &text, if block.tool().is_some() { BARE } else { EDGE });
        return BlockCandidates { split: None, label, candidates };
    };

    if let Some(call) = block.tool() {
        add(BlockPart::Bare, &call.action().target, BARE);
    } else if !block.is_from_model() && draft.size(index) >= WORTH_A_MARK {
        add(BlockPart::Bare, "", BARE);
    }
    let file_bonus = if history.overwritten.contains(&index) {
        REPLACED
    } else if history.edited_file_ages.contains_key(&index) {
        EDITED
    } else {
        0.0
    };
    for group in ArgumentGroup::ALL.into_iter().filter(|group| split.groups & group.bit() != 0) {
        let arguments = bulky.iter().filter(|argument| ArgumentGroup::holding(argument) == group);
        let bonus = if group == ArgumentGroup::Replaced { REPLACED } else { WRITTEN + file_bonus };
        add(BlockPart::Arguments(group), &arguments.map(BulkyArgument::text).collect::<String>(), bonus);
    }

    let text_bonus = text_bonus(block, file_bonus);
    let is_command = block.purpose() == ToolPurpose::Shell || matches!(block.content, Content::Prompt(_));
    let has_failed = block.tool().is_some_and(|call| call.failed);
    let deletes_file = is_command && text.contains("\ndeleted file mode ");
    let ranked: Vec<usize> = (0..split.pieces.len()).filter(|&at| split.pieces[at].kind == PieceKind::Ranked).collect();
    for position in &ranked {
        let piece = text.get(split.pieces[*position].bytes.clone()).unwrap_or_default();
        let mut bonus = text_bonus;
        if Some(position) == ranked.first() || (is_command && Some(position) == ranked.last()) {
            bonus += EDGE;
        }
        if has_failed && piece.lines().any(is_error_line) {
            bonus += ERROR;
        }
        if deletes_file && piece.lines().all(|line| line.starts_with('-')) {
            bonus += REPLACED;
        }
        add(BlockPart::Piece(*position), piece, bonus);
    }
    if ranked.is_empty() && block.tool().is_none() {
        add(BlockPart::Whole, &text, text_bonus + EDGE);
    }
    BlockCandidates { split: Some(split), label, candidates }
}

/// Rough sizes. They only decide how labels and closing replies are spread among the other parts.
const BARE_TOKENS: u64 = 120;
const BYTES_PER_TOKEN: u64 = 3;

/// What the kind of a block adds to every piece of its text.
fn text_bonus(block: &Block, file_bonus: f32) -> f32 {
    match (&block.content, block.purpose()) {
        (Content::Tool(call), ToolPurpose::Edit | ToolPurpose::Write) if !call.failed => file_bonus + ECHO,
        (Content::Tool(_), ToolPurpose::Read) => file_bonus,
        (Content::Tool(_), ToolPurpose::Shell | ToolPurpose::Search | ToolPurpose::Other) => OUTPUT,
        (Content::Prompt(_) | Content::Interjection(_), _) => OUTPUT,
        (Content::Injected { .. }, _) => INJECTED,
        _ => 0.0,
    }
}
