//! Reaches a budget: starts from the least that a clone can hold, and puts back the best of the rest while it fits.
//!
//! The order never depends on the budget, and nothing that is put back makes the clone smaller. Where two budgets first
//! differ, the larger takes a part that the smaller has no room for. So a smaller budget never gives a larger clone.

mod list;
mod runs;
mod slot;

use std::collections::BTreeSet;

use rayon::prelude::*;

use self::list::CallList;
use self::runs::RunMarks;
use self::slot::{Slot, SlotState};
use super::draft::Draft;
use super::insertions::{self, Insertion};
use super::rank::{self, BlockPart, Ranking};
use super::{Fate, Protection, Rule, items, protect};
use crate::model::size::TextSize;
use crate::model::{Block, BlockIndex, Content, TurnIndex, marks};
use crate::{Error, ErrorCode, Result};

/// Fewer are not worth handing to another core.
const SLOTS_IN_A_JOB: usize = 64;

/// A reply of no more tokens costs about what its mark would, so it is never cut by itself.
const TINY_REPLY: u64 = 24;

/// A reply of no more tokens that leads up to a call says little without it.
const LEAD_IN: u64 = 40;

/// How many parts are tried between looks at the cancel flag.
const BATCH: usize = 4096;

pub fn fit(draft: &mut Draft, insertions: &mut Vec<Insertion>, budget: u64) -> Result<()> {
    let cost = |insertions: &[Insertion]| -> u64 {
        insertions.iter().map(|insertion| insertions::tokens(draft, insertion.text.size().weight).total()).sum()
    };
    let present = draft.total() + cost(insertions) + cost(&insertions::explanations(draft, insertions));
    if present <= budget {
        return Ok(());
    }
    let ranking = rank::ranking(draft)?;
    let note = insertions::tokens(draft, marks::standard_note().size().weight).total();
    let mut packer = BudgetPacker::new(draft, &ranking, draft.overhead + cost(insertions) + note);
    let dropped = packer.drop_turns(insertions, budget).map_err(|smallest| {
let smallest = smallest.min(present);
let fixed = draft.overhead;
        let message = format!(
            "cannot fit in {budget} tokens: the smallest possible clone has {smallest}, of which {fixed} are fixed overhead"
        );
        Error::new(ErrorCode::CannotFit, message)
    })?;
    let listed = packer.fill(budget)?;
    insertions.extend(packer.runs.insertions(draft));
    let fates = packer.fates();
    let warning = packer.protection_warning();
    let named = packer.list.named();
    for (index, fate) in fates {
        draft.cut(index, fate);
    }
    for turn in dropped {
        draft.turns[turn].dropped = true;
        let rule = if draft.turns[turn].cancelled { Rule::Cancelled } else { Rule::Turns };
        for index in draft.own_blocks(turn) {
            draft.cut(index, Fate::Drop(rule));
        }
    }
    for (cut, listed) in draft.inherited_cuts.iter_mut().zip(listed) {
        cut.listed = listed;
    }
    draft.listed = named;
    draft.warnings.extend(warning);
    Ok(())
}

/// A clone that is being filled.
struct BudgetPacker<'a> {
    draft: &'a Draft<'a>,
    ranking: &'a Ranking,
    /// One for each block that the clone would send without a budget.
    slots: Vec<Slot<'a>>,
    /// The slot of each of those blocks.
    slot_of: Vec<usize>,
    runs: RunMarks,
    list: CallList<'a>,
    /// Without the list.
    total: u64,
}

impl<'a> BudgetPacker<'a> {
    /// Holds only what no budget may cut. `fixed` is what it costs beside its blocks.
    fn new(draft: &'a Draft<'a>, ranking: &'a Ranking, fixed: u64) -> Self {
        let blocks: Vec<BlockIndex> = draft.sent().collect();
        let mut slot_of = vec![0; draft.fates.len()];
        for (slot, &block) in blocks.iter().enumerate() {
            slot_of[block] = slot;
        }
        let slots = blocks.iter().map(|&block| Slot::new(block, ranking.forms[block].as_ref())).collect();
        let runs = RunMarks::new(&blocks, draft);
        let total = fixed + runs.cost(0..blocks.len(), draft);
        let mut packer = Self { draft, ranking, slots, slot_of, runs, list: CallList::new(ranking), total };
        packer.group_slots();
        for slot in 0..blocks.len() {
            if let Some(part) = packer.required_part(slot) {
                packer.add(slot, part);
            }
        }
        packer
    }

    fn is_short(&self, slot: usize, tokens: u64) -> bool {
        let index = self.slots[slot].block;
        protect::is_prose(self.draft.block(index)) && self.draft.is_whole(index) && self.draft.size(index) <= tokens
    }

    /// A few words before a call go with that call. Parts of an unknown kind may be a call and its result, so all from
    /// the first of a step to its last go together.
    fn group_slots(&mut self) {
        let draft = self.draft;
        let conversation = self.draft.conversation;
        let blocks: Vec<BlockIndex> = self.slots.iter().map(|slot| slot.block).collect();
        let mut start = 0;
        for step in blocks.chunk_by(|&a, &b| conversation.steps_begun_by(a) == conversation.steps_begun_by(b)) {
            let is_opaque = |block: &BlockIndex| matches!(draft.block(*block).content, Content::Opaque(_));
            let opaque = step.iter().position(is_opaque).zip(step.iter().rposition(is_opaque));
            let leads_call =
                self.is_short(start, LEAD_IN) && step.get(1).is_some_and(|&next| draft.block(next).tool().is_some());
            let is_spared = draft.protection[step[0]].is_some_and(|reason| reason != Protection::ClosingReply);
            if let Some((first, last)) = opaque.or((leads_call && !is_spared).then_some((0, 1))) {
                self.slots[start + last].grouped_before = start + first..start + last;
                for slot in &mut self.slots[start + first..start + last] {
                    slot.follows_later_slot = true;
                }
            }
            start += step.len();
        }
    }

    /// The part of a slot that must stay.
    fn required_part(&self, slot: usize) -> Option<BlockPart> {
        let index = self.slots[slot].block;
        let block = self.draft.block(index);
        let is_ours = matches!(block.content, Content::Reply(_)) && !protect::is_prose(block);
        let is_mark =
            !block.is_from_model() && block.text().opens_with(marks::MARK) && self.draft.size(index) <= TINY_REPLY;
        match self.draft.protection[index] {
            Some(Protection::Pinned) => Some(BlockPart::Whole),
            Some(Protection::UserWords) => Some(BlockPart::Bare),
            _ if is_ours || is_mark || (self.is_short(slot, TINY_REPLY) && !self.slots[slot].follows_later_slot) => {
                Some(BlockPart::Whole)
            }
            _ if items::is_required(block) || (slot == 0 && self.must_open()) => {
                Some(if self.draft.size(index) <= TINY_REPLY { BlockPart::Whole } else { BlockPart::Bare })
            }
            _ => None,
        }
    }

    /// Whether the first block has to stay so that the clone does not open with the model.
    fn must_open(&self) -> bool {
        let mut blocks = self.slots.iter().map(|slot| self.draft.block(slot.block));
        let is_on_user_side = blocks.next().is_some_and(|first| !first.is_from_model());
        is_on_user_side
            && blocks.find(|block| block.is_from_model() || items::is_required(block)).is_none_or(Block::is_from_model)
    }

    fn size(&self) -> u64 {
        self.total + self.list.cost(self.draft)
    }

    fn set_state(&mut self, at: usize, state: SlotState) {
        let slot = &self.slots[at];
        self.total = self.total + slot.cost(state, self.draft) - slot.cost(slot.state, self.draft);
        if state.is_present != slot.state.is_present {
            let (absent, present) = self.runs.around(at, self.draft);
            self.total = if state.is_present { self.total + present - absent } else { self.total + absent - present };
            self.runs.set(at, state.is_present);
            self.list.set_present(slot.block, state.is_present);
        }
        self.slots[at].state = state;
    }

    /// Puts a part back, whatever it costs.
    fn add(&mut self, at: usize, part: BlockPart) {
        self.try_add(at, part, None);
    }

    /// Puts a part back, unless that breaks the budget or makes the clone smaller.
    fn try_add(&mut self, at: usize, part: BlockPart, budget: Option<u64>) {
        let before = self.size();
        let grouped_before = self.slots[at].grouped_before.clone().map(|other| (other, BlockPart::Whole));
        let parts: Vec<(usize, BlockPart, SlotState)> =
            grouped_before.chain([(at, part)]).map(|(slot, part)| (slot, part, self.slots[slot].state)).collect();
        for &(slot, part, _) in &parts {
            self.set_state(slot, self.slots[slot].with(part));
        }
        let is_taken = budget.is_none_or(|budget| (before..=budget).contains(&self.size()));
        for &(slot, part, earlier) in &parts {
            if is_taken {
                self.slots[slot].state = earlier;
                self.slots[slot].add(part);
            } else {
                self.set_state(slot, earlier);
            }
        }
    }

    /// Leaves out cancelled requests, and then turns other than the first and the newest, until the rest fits. Returns
    /// those turns, or else the smallest size that was reached.
    fn drop_turns(&mut self, insertions: &mut Vec<Insertion>, budget: u64) -> std::result::Result<Vec<TurnIndex>, u64> {
        let draft = self.draft;
        let live = || draft.turn_indexes().filter(|&turn| !draft.turns[turn].dropped);
        let numbered: Vec<TurnIndex> = live().filter(|&turn| draft.turns[turn].ordinal.is_some()).collect();
        let cancelled = live().filter(|&turn| draft.turns[turn].cancelled && !numbered.is_empty());
        let middle = numbered.iter().copied().skip(1).take(numbered.len().saturating_sub(2));
        let is_free = |turn: &TurnIndex| {
            !draft.own_blocks(*turn).any(|index| draft.protection[index] == Some(Protection::Pinned))
        };
        let mut dropped = Vec::new();
        let mut smallest = self.size();
        for turn in cancelled.chain(middle).filter(is_free) {
            if self.size() <= budget {
                break;
            }
            for index in draft.own_blocks(turn).filter(|&index| draft.sends(index)) {
                let slot = self.slot_of[index];
                self.set_state(slot, SlotState::default());
                self.slots[slot].is_dropped = true;
            }
            let blocks = draft.conversation.turns[turn].start()..draft.conversation.turns[turn].end();
            for placeholder in
                insertions.extract_if(.., |insertion| blocks.start < insertion.before && insertion.before < blocks.end)
            {
                self.total -= insertions::tokens(draft, placeholder.text.size().weight).total();
            }
            dropped.push(turn);
            smallest = smallest.min(self.size());
        }
        if self.size() <= budget { Ok(dropped) } else { Err(smallest) }
    }

    /// Returns which of the carried cuts the list still names.
    fn fill(&mut self, budget: u64) -> Result<Vec<bool>> {
        let mut listed = vec![false; self.draft.inherited_cuts.len()];
        let last_line = self.ranking.parts.iter().rposition(|unit| matches!(unit.part, BlockPart::Line(_)));
        // The lines of an earlier clone are older than any of this one's.
        let (better, worse) =
            self.ranking.parts.split_at(last_line.map_or(self.ranking.protected_parts(), |at| at + 1));
        self.fill_with(better, budget)?;
        for (cut, listed) in self.draft.inherited_cuts.iter().zip(&mut listed).rev().filter(|(cut, _)| cut.listed) {
            let weight = TextSize::measure(&insertions::list_line(cut.number, &cut.label)).weight;
            self.list.carry(weight, true);
            *listed = self.size() <= budget;
            if !*listed {
                self.list.carry(weight, false);
            }
        }
        self.fill_with(worse, budget).map(|()| listed)
    }

    fn fill_with(&mut self, parts: &[rank::RankedPart], budget: u64) -> Result<()> {
        for batch in parts.chunks(BATCH) {
            self.draft.progress.check()?;
            for unit in batch {
                let at = self.slot_of[unit.block];
                let slot = &self.slots[at];
                if let BlockPart::Line(line) = unit.part {
                    self.list.set_wanted(line, true);
                    self.list.set_wanted(line, self.size() <= budget);
                } else if !slot.is_dropped && !slot.follows_later_slot && slot.with(unit.part) != slot.state {
                    self.try_add(at, unit.part, Some(budget));
                }
            }
        }
        Ok(())
    }

    /// The new fate of each block that loses something, but for those of dropped turns.
    fn fates(&self) -> Vec<(BlockIndex, Fate)> {
        let fate = |slot: &Slot| {
            let is_present = slot.state.is_present;
            let rule = match self.draft.block(slot.block).content {
                Content::Tool(_) if self.ranking.obsolete.contains(&slot.block) => Rule::ObsoleteReads,
                Content::Tool(_) if is_present => Rule::Stubs,
                Content::Tool(_) | Content::Opaque(_) => Rule::Calls,
                Content::Image(_) => Rule::Images,
                Content::Injected { .. } => Rule::Injected,
                _ => Rule::Replies,
            };
            Some((slot.block, if is_present { slot.shortened(self.draft, rule)? } else { Fate::Drop(rule) }))
        };
        self.slots
            .par_iter()
            .with_min_len(SLOTS_IN_A_JOB)
            .filter(|slot| !slot.is_dropped && !slot.is_whole())
            .filter_map(fate)
            .collect()
    }

    /// Names what was protected and still had to give way.
    fn protection_warning(&self) -> Option<String> {
        let mut reasons = BTreeSet::new();
        for slot in self.slots.iter().filter(|slot| !slot.is_dropped && !slot.follows_later_slot) {
            match self.draft.protection[slot.block] {
                Some(Protection::ClosingReply) if slot.has_piece(0) => {}
                Some(reason) if !reason.is_user_owned() && !slot.is_whole() => _ = reasons.insert(reason),
                _ => {}
            }
        }
        let labels: Vec<&str> = reasons.into_iter().map(Protection::label).collect();
        (!labels.is_empty()).then(|| format!("the budget left no room for all of {}", labels.join(", ")))
    }
}
