//! The numbers of cuts, and what each cut file is to hold.

use super::draft::{BlockMention, Draft};
use super::labels::Label;
use super::{Fate, Target};
use crate::model::{Block, BlockIndex, ClonePolicy, Content, Conversation, Mention, marks};

/// A larger number is no mark of ours, and counting on from it could overflow.
const LARGEST_NUMBER: u32 = 1 << 30;

/// One block that loses something to save room.
#[derive(Debug, Clone)]
pub struct PlannedCut {
    pub block: BlockIndex,
    pub number: u32,
    /// The `model` tokens that the cut saves.
    pub tokens: u64,
    /// What the block was before. `None` when the file of an earlier clone already holds all of it.
    pub before_cut: Option<Fate>,
    /// Earlier replies that the same summary stands for.
    pub summarised_with: Vec<BlockIndex>,
    pub mention: Mention,
    /// The label that a budget gave the block. Without a budget, a label is made only if the cut is saved.
    pub label: Option<Label>,
}

/// The number that each block's cut would bear.
///
/// A number depends on the session alone, so that a mark costs the same under every recipe and neighbours form a range.
/// A block keeps its number in a clone, so that a later cut of it joins the range of the earlier cuts around it.
#[derive(Debug)]
pub struct CutNumbers(Vec<Option<u32>>);

impl CutNumbers {
    pub fn new(conversation: &Conversation, target: Target) -> Self {
        let mut numbers: Vec<Option<u32>> = conversation.blocks.iter().map(|block| block.cut_number).collect();
        let mut last = highest_in_use(conversation, target);
        // Each digest is made from the whole history again. Numbered in plain order, a cut keeps its file in the next.
        let comes_first = |block: &Block| block.in_context() || target == Target::Digest;
        // The context comes first, so that its marks are short. The rest is cut only when a compaction is undone.
        for wants_first in [true, false] {
            for (number, block) in numbers.iter_mut().zip(&conversation.blocks) {
                if number.is_none() && can_be_cut(block) && comes_first(block) == wants_first {
                    last += 1;
                    *number = Some(last);
                }
            }
        }
        Self(numbers)
    }

    /// `None` for a block that no rule cuts.
    pub fn get(&self, index: BlockIndex) -> Option<u32> {
        self.0[index]
    }

    /// The number of a block that is being cut.
    pub fn of_cut(&self, index: BlockIndex) -> u32 {
        self.0[index].expect("every block that a clone can send has a number")
    }

    /// The block that a cut of this number takes.
    pub fn block(&self, number: u32) -> Option<BlockIndex> {
        self.0.iter().position(|own| *own == Some(number)).map(BlockIndex)
    }
}

fn can_be_cut(block: &Block) -> bool {
    let is_left_out = matches!(block.policy, ClonePolicy::Transient | ClonePolicy::Regenerated);
    block.sent && !is_left_out && !matches!(block.content, Content::Thinking(_))
}

/// The marks are read too, since those of a clone that saved no files are in no index.
fn highest_in_use(conversation: &Conversation, target: Target) -> u32 {
    let mut used: Vec<u32> = conversation.cuts.iter().map(|cut| cut.number).collect();
    used.extend(conversation.blocks.iter().filter_map(|block| block.cut_number));
    let has_note = conversation.has_note();
    let has_our_marks = |block: &&Block| if block.is_digest() { target != Target::Digest } else { has_note };
    for block in conversation.blocks.iter().filter(has_our_marks).filter(|block| marks::may_hold_mark(block.text())) {
        used.extend(block.text().get().lines().filter_map(marks::named_by).map(|numbers| *numbers.end()));
    }
    used.into_iter().filter(|&number| number < LARGEST_NUMBER).max().unwrap_or(0)
}

/// The cuts that a draft makes, in block order.
pub fn planned(draft: &mut Draft) -> Vec<PlannedCut> {
    let mut cuts = Vec::new();
    for index in draft.conversation.block_indexes() {
        let Some(before_cut) = draft.before_cut[index].take() else { continue };
        let summarised_with = draft.summarised_with.remove(&index).unwrap_or_default();
        let size_of_others: u64 = summarised_with.iter().map(|&other| draft.size_as(other, &Fate::Keep)).sum();
        let tokens = (draft.size_as(index, &before_cut) + size_of_others).saturating_sub(draft.size(index));
        let number = draft.planner.cut_numbers.of_cut(index);
        let BlockMention { mention, label } = draft.mentions.remove(&index).unwrap_or_default();
        let earlier = draft.inherited_cut(index);
        if let Some(position) = earlier {
            draft.inherited_cuts[position].mention = mention;
            draft.inherited_cuts[position].tokens += tokens;
        }
        let before_cut = earlier.is_none().then_some(before_cut);
        cuts.push(PlannedCut { block: index, number, tokens, before_cut, summarised_with, mention, label });
    }
    cuts
}
