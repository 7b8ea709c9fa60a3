//! The numbers of cuts, and what each cut file is to hold.

use foldhash::HashMap;

use super::Fate;
use super::draft::Draft;
use crate::model::{Block, BlockIndex, ClonePolicy, Content, Conversation, marks};

/// One block that loses something to save room.
#[derive(Debug, Clone)]
pub struct PlannedCut {
    pub block: BlockIndex,
    pub number: u32,
    /// The `model` tokens that it saves.
    pub tokens: u64,
    /// What the block was before. `None` when the file of an earlier clone already holds it.
    pub before_cut: Option<Fate>,
    /// Earlier replies that the same summary stands for.
    pub summarised_with: Vec<BlockIndex>,
    /// Whether the clone's list of calls names it.
    pub listed: bool,
}

/// A block's number depends on the session alone, so that a mark costs the same under every recipe, and the numbers of
/// neighbours form a range.
#[derive(Debug)]
pub struct CutNumbers {
    fresh: Vec<u32>,
    /// For a block of which an earlier clone saved the whole, that cut's number.
    inherited: HashMap<BlockIndex, u32>,
    /// Whether the session has our note, and so is a clone with marks.
    pub has_marks: bool,
    /// Whether some of those marks have no file.
    pub has_lost_cuts: bool,
}

impl CutNumbers {
    pub fn new(conversation: &Conversation) -> Self {
        /// A larger number is no mark of ours, and counting on from it could overflow.
        const LARGEST: u32 = 1 << 30;
        let blocks = &conversation.blocks;
        let has_marks =
            blocks.iter().any(|block| block.policy == ClonePolicy::Transient && marks::is_note(block.text()));
        let saved = |number: u32| conversation.cuts.binary_search_by_key(&number, |cut| cut.number).ok();
        let mut last = conversation.cuts.last().map_or(0, |cut| cut.number.min(LARGEST));
        let mut inherited = HashMap::default();
        let mut has_lost_cuts = false;
        for (index, block) in
            conversation.indexed_blocks().filter(|(_, block)| has_marks && marks::may_hold_mark(block.text()))
        {
            let named: Vec<_> = block.text().get().lines().filter_map(marks::named_by).collect();
            for numbers in named.iter().filter(|numbers| *numbers.end() < LARGEST) {
                last = last.max(*numbers.end());
                has_lost_cuts |= saved(*numbers.end()).is_none();
            }
            // A result may merely quote a mark, so the cut must be of this very block.
            let own =
                named.first().filter(|first| named.iter().all(|other| other == *first) && first.start() == first.end());
            if let Some(cut) = own.and_then(|own| saved(*own.start())).map(|at| &conversation.cuts[at])
                && !cut.summarised
                && cut.kind == block.kind()
                && (block.tool().is_none() || cut.label == block.label(conversation.project_path.as_deref()))
            {
                inherited.insert(index, cut.number);
            }
        }
        let mut fresh = Vec::with_capacity(blocks.len());
        for block in blocks {
            last += u32::from(can_be_cut(block));
            fresh.push(last);
        }
        Self { fresh, inherited, has_marks, has_lost_cuts }
    }

    /// The number of a cut that takes the whole block, or whatever it has become.
    pub fn fresh(&self, index: BlockIndex) -> u32 {
        self.fresh[index]
    }

    /// The block that a cut of this number takes.
    pub fn block(&self, number: u32) -> Option<BlockIndex> {
        let position = self.fresh.partition_point(|&fresh| fresh < number);
        (self.fresh.get(position) == Some(&number)).then_some(BlockIndex(position))
    }

    /// The number of a cut that takes some of the block's lines.
    pub fn partial(&self, index: BlockIndex) -> u32 {
        self.inherited.get(&index).copied().unwrap_or(self.fresh[index])
    }

    pub fn mark(&self, index: BlockIndex) -> String {
        marks::mark(self.fresh(index))
    }
}

fn can_be_cut(block: &Block) -> bool {
    block.sent && !matches!(block.content, Content::Thinking(_))
}

pub fn planned(draft: &Draft) -> Vec<PlannedCut> {
    let cut_numbers = &draft.planner.cut_numbers;
    let mut cuts = Vec::new();
    for index in draft.conversation.block_indexes() {
        let Some(before_cut) = &draft.before_cut[index] else { continue };
        let summarised_with = draft.summarised_with.get(&index).cloned().unwrap_or_default();
        let whole = draft.size_as(index, before_cut)
            + summarised_with.iter().map(|&at| draft.size_as(at, &Fate::Keep)).sum::<u64>();
        let fresh = cut_numbers.fresh(index);
        let partial = cut_numbers.partial(index);
        let bears_fresh_mark = || draft.fates[index].text_of(draft.block(index)).get().contains(&marks::mark(fresh));
        let is_saved = partial != fresh && draft.fates[index].survives() && !bears_fresh_mark();
        cuts.push(PlannedCut {
            block: index,
            number: if is_saved { partial } else { fresh },
            tokens: whole.saturating_sub(draft.size(index)),
            before_cut: (!is_saved).then(|| before_cut.clone()),
            summarised_with,
            listed: draft.listed.binary_search(&index).is_ok(),
        });
    }
    cuts
}
