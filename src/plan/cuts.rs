//! The numbers of cuts, and what each cut file is to hold.

use foldhash::HashMap;

use super::Fate;
use super::draft::Draft;
use crate::model::{Block, Content, Conversation, Keeping, marks};

/// One block that loses something to save room.
#[derive(Debug, Clone)]
pub struct PlannedCut {
    pub block: usize,
    pub number: u32,
    /// The `model` tokens that it saves.
    pub tokens: u64,
    /// What the block was before. `None` when the file of an earlier clone already holds it.
    pub uncut: Option<Fate>,
    /// Earlier replies that the same summary stands for.
    pub joined: Vec<usize>,
    /// Whether the clone's list of calls names it.
    pub listed: bool,
}

/// A block's number depends on the session alone, so that a mark costs the same under every recipe, and the numbers of
/// neighbours form a range.
#[derive(Debug)]
pub struct Numbering {
    fresh: Vec<u32>,
    /// For a block of which an earlier clone saved the whole, that cut's number.
    inherited: HashMap<usize, u32>,
    /// Whether the session has our note, and so is a clone with marks.
    pub has_marks: bool,
    /// Whether some of those marks have no file.
    pub has_lost_cuts: bool,
}

impl Numbering {
    pub fn of(conversation: &Conversation) -> Self {
        /// A larger number is no mark of ours, and counting on from it could overflow.
        const LARGEST: u32 = 1 << 30;
        let blocks = &conversation.blocks;
        let has_marks = blocks.iter().any(|block| block.keeping == Keeping::Passing && marks::is_note(block.text()));
        let saved = |number: u32| conversation.cuts.binary_search_by_key(&number, |cut| cut.number).ok();
        let mut last = conversation.cuts.last().map_or(0, |cut| cut.number.min(LARGEST));
        let mut inherited = HashMap::default();
        let mut has_lost_cuts = false;
        for (index, block) in
            blocks.iter().enumerate().filter(|(_, block)| has_marks && marks::may_hold_mark(block.text()))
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
    pub fn fresh(&self, index: usize) -> u32 {
        self.fresh[index]
    }

    /// The block that a cut of this number takes.
    pub fn block(&self, number: u32) -> Option<usize> {
        let index = self.fresh.partition_point(|&fresh| fresh < number);
        (self.fresh.get(index) == Some(&number)).then_some(index)
    }

    /// The number of a cut that takes some of the block's lines.
    pub fn partial(&self, index: usize) -> u32 {
        self.inherited.get(&index).copied().unwrap_or(self.fresh[index])
    }

    pub fn mark(&self, index: usize) -> String {
        marks::mark(self.fresh(index))
    }
}

fn can_be_cut(block: &Block) -> bool {
    block.sent && !matches!(block.content, Content::Thinking(_))
}

pub fn planned(draft: &Draft) -> Vec<PlannedCut> {
    let numbering = &draft.planner.numbering;
    let mut cuts = Vec::new();
    for (index, uncut) in draft.uncut.iter().enumerate() {
        let Some(uncut) = uncut else { continue };
        let joined = draft.joined.get(&index).cloned().unwrap_or_default();
        let whole = draft.size_as(index, uncut) + joined.iter().map(|&at| draft.size_as(at, &Fate::Keep)).sum::<u64>();
        let fresh = numbering.fresh(index);
        let partial = numbering.partial(index);
        let bears_fresh_mark = || draft.fates[index].text_of(draft.block(index)).get().contains(&marks::mark(fresh));
        let is_saved = partial != fresh && draft.fates[index].survives() && !bears_fresh_mark();
        cuts.push(PlannedCut {
            block: index,
            number: if is_saved { partial } else { fresh },
            tokens: whole.saturating_sub(draft.size(index)),
            uncut: (!is_saved).then(|| uncut.clone()),
            joined,
            listed: draft.listed.binary_search(&index).is_ok(),
        });
    }
    cuts
}
