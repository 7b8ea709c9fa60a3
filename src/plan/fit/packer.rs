//! Starts from the least that a clone can hold, and puts back the best of the rest while it fits.
//!
//! The order never depends on the budget, and nothing that is put back makes the clone smaller. Where two budgets first
//! differ, the larger takes a part that the smaller has no room for. So a smaller budget never gives a larger clone.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::super::draft::Draft;
use super::super::insertions::{self, Insertion};
use super::super::rank::{BlockPart, Labelled, Ranked, Ranking};
use super::super::{Fate, Protection, Rule, items, protect};
use super::runs::RunMarks;
use super::slot::{Slot, SlotState};
use crate::Result;
use crate::model::{Block, BlockIndex, ClonePolicy, Content, Mention, TurnIndex, marks};

/// Fewer are not worth handing to another core.
const SLOTS_IN_A_JOB: usize = 64;

/// A reply of no more tokens costs about what its mark would, so it is never cut by itself.
const TINY_REPLY: u64 = 24;

/// A reply of no more tokens that leads up to a call says little without it.
const LEAD_IN: u64 = 40;

/// How many parts are tried between looks at the cancel flag.
const BATCH: usize = 4096;

/// A block that comes back saves at most its label and a mark's heading. A part that exceeds the room by more than
/// this cannot fit, which spares working out the marks.
const MOST_SAVED_ON_MARKS: u64 = 250;

/// No count in a mark is longer, with the words around it.
const LONGEST_COUNT_BYTES: usize = 30;

/// A clone that is being filled.
pub struct BudgetPacker<'a> {
    draft: &'a Draft<'a>,
    ranking: &'a Ranking,
    /// One for each block that the clone would send without a budget.
    slots: Vec<Slot<'a>>,
    /// The position in `slots` of each of those blocks.
    slot_of: Vec<usize>,
    runs: RunMarks<'a>,
    /// The size of the clone without the marks for whole blocks.
    size_without_marks: u64,
}

impl<'a> BudgetPacker<'a> {
    /// Holds only what no budget may cut. `base_tokens` is what the clone costs beside its blocks and marks.
    pub fn new(draft: &'a Draft<'a>, ranking: &'a Ranking, runs: RunMarks<'a>, base_tokens: u64) -> Self {
        let mut slots = Vec::new();
        let mut slot_of = vec![0; draft.fates.len()];
        for index in draft.sent() {
            slot_of[index] = slots.len();
            slots.push(Slot::new(index, ranking.split_blocks[index].as_ref()));
        }
        let mut packer = Self { draft, ranking, slots, slot_of, runs, size_without_marks: base_tokens };
        packer.group_slots();
        for position in 0..packer.slots.len() {
            if let Some(part) = packer.required_part(position) {
                packer.try_add(position, part, None);
            }
        }
        packer.show_short_labels();
        packer
    }

    /// Shows the labels that are shorter than the count which they replace, such as `make` for `1 command`. They must
    /// come before any budget, since [`fill`](Self::fill) takes nothing that makes the clone smaller.
    fn show_short_labels(&mut self) {
        for ranked in &self.ranking.order {
            if let Ranked::Label(subject, label) = ranked
                && label.text.len() <= LONGEST_COUNT_BYTES
            {
                let size_before = self.size();
                self.runs.set_label(*subject, Some(label));
                if self.size() >= size_before {
                    self.runs.set_label(*subject, None);
                }
            }
        }
    }

    fn is_short_reply(&self, position: usize, tokens: u64) -> bool {
        let index = self.slots[position].block;
        protect::is_prose(self.draft.block(index)) && self.draft.is_whole(index) && self.draft.size(index) <= tokens
    }

    /// A few words before a call go with that call. Opaque blocks may be a call and its result, so everything from a
    /// step's first opaque block to its last is kept or cut together.
    fn group_slots(&mut self) {
        let draft = self.draft;
        let step_of = |index: BlockIndex| draft.conversation.steps_begun_by(index);
        let is_opaque = |index: &BlockIndex| matches!(draft.block(*index).content, Content::Opaque(_));
        let blocks: Vec<BlockIndex> = self.slots.iter().map(|slot| slot.block).collect();
        let mut start = 0;
        for step in blocks.chunk_by(|&a, &b| step_of(a) == step_of(b)) {
            let leads_up_to_call = self.is_short_reply(start, LEAD_IN)
                && step.get(1).is_some_and(|&next| draft.block(next).tool().is_some());
            let is_spared = draft.protection[step[0]].is_some_and(|reason| reason != Protection::ClosingReply);
            let opaque = step.iter().position(is_opaque).zip(step.iter().rposition(is_opaque));
            if let Some((first, last)) = opaque.or((leads_up_to_call && !is_spared).then_some((0, 1))) {
                self.slots[start + last].grouped_before = start + first..start + last;
                for slot in &mut self.slots[start + first..start + last] {
                    slot.follows_later_slot = true;
                }
            }
            start += step.len();
        }
    }

    /// The part of a slot that must stay.
    fn required_part(&self, position: usize) -> Option<BlockPart> {
        let index = self.slots[position].block;
        let block = self.draft.block(index);
        let is_tiny = self.draft.size(index) <= TINY_REPLY;
        let is_placeholder = block.policy == ClonePolicy::Placeholder;
        let is_tiny_mark = is_tiny && block.text().opens_with(marks::MARK) && block.tool().is_none();
        let is_tiny_reply = self.is_short_reply(position, TINY_REPLY) && !self.slots[position].follows_later_slot;
        match self.draft.protection[index] {
            Some(Protection::Pinned) => Some(BlockPart::Whole),
            Some(Protection::UserWords) => Some(BlockPart::Bare),
            _ if is_placeholder || is_tiny_mark || is_tiny_reply => Some(BlockPart::Whole),
            _ if items::is_required(block) || (position == 0 && self.must_keep_opening()) => {
                Some(if is_tiny { BlockPart::Whole } else { BlockPart::Bare })
            }
            _ => None,
        }
    }

    /// Whether the first block has to stay so that the clone does not open with the model.
    fn must_keep_opening(&self) -> bool {
        let first = self.slots[0].block;
        let mut later = self.draft.conversation.indexed_blocks().skip(first.next().0);
        // An old mark is not sent, but a new one will stand in its place.
        let decides = |(index, block): &(BlockIndex, &Block)| {
            block.is_mark() || (self.draft.sends(*index) && (block.is_from_model() || items::is_required(block)))
        };
        !self.draft.block(first).is_from_model() && later.find(decides).is_none_or(|(_, block)| block.is_from_model())
    }

    fn size(&self) -> u64 {
        self.size_without_marks + self.runs.cost()
    }

    fn set_state(&mut self, position: usize, state: SlotState) {
        let slot = &mut self.slots[position];
        self.size_without_marks += slot.cost(state, self.draft);
        self.size_without_marks -= slot.cost(slot.state, self.draft);
        if state.is_present != slot.state.is_present {
            self.runs.set_present(slot.block, state.is_present);
        }
        slot.state = state;
    }

    /// Puts a part back, with the slots that are grouped with it, unless that breaks the budget or makes the clone smaller.
    fn try_add(&mut self, position: usize, part: BlockPart, budget: Option<u64>) {
        let size_before = self.size();
        let slot = &self.slots[position];
        let growth = slot.cost(slot.with(part), self.draft).saturating_sub(slot.cost(slot.state, self.draft));
        if budget.is_some_and(|budget| size_before + growth > budget + MOST_SAVED_ON_MARKS) {
            return;
        }
        let grouped = slot.grouped_before.clone().map(|other| (other, BlockPart::Whole));
        let mut changes = Vec::new();
        for (position, part) in grouped.chain([(position, part)]) {
            changes.push((position, part, self.slots[position].state));
            self.set_state(position, self.slots[position].with(part));
        }
        let fits = budget.is_none_or(|budget| (size_before..=budget).contains(&self.size()));
        for (position, part, state_before) in changes {
            if fits {
                self.slots[position].confirm(part);
            } else {
                self.set_state(position, state_before);
            }
        }
    }

    /// Leaves out cancelled requests, and then turns other than the first and the newest, until the rest fits. Returns
    /// those turns, or else the smallest size that was reached.
    pub fn drop_turns(&mut self, insertions: &mut Vec<Insertion>, budget: u64) -> Result<Vec<TurnIndex>, u64> {
        let draft = self.draft;
        let live = || draft.turn_indexes().filter(|&turn| !draft.turns[turn].dropped);
        let numbered: Vec<TurnIndex> = live().filter(|&turn| draft.turns[turn].ordinal.is_some()).collect();
        let cancelled = live().filter(|&turn| draft.turns[turn].cancelled && !numbered.is_empty());
        let middle = numbered.iter().copied().skip(1).take(numbered.len().saturating_sub(2));
        let has_pin = |turn| draft.own_blocks(turn).any(|index| draft.protection[index] == Some(Protection::Pinned));
        let mut dropped = Vec::new();
        let mut smallest = self.size();
        for turn in cancelled.chain(middle).filter(|&turn| !has_pin(turn)) {
            if self.size() <= budget {
                break;
            }
            for index in draft.own_blocks(turn).filter(|&index| draft.sends(index)) {
                let position = self.slot_of[index];
                self.set_state(position, SlotState::default());
                self.slots[position].is_dropped = true;
            }
            let blocks = draft.conversation.turns[turn].start().next()..draft.conversation.turns[turn].end();
            let placeholders: Vec<_> =
                insertions.extract_if(.., |insertion| blocks.contains(&insertion.before)).collect();
            self.size_without_marks -= insertions::cost(draft, &placeholders);
            dropped.push(turn);
            smallest = smallest.min(self.size());
        }
        if self.size() <= budget { Ok(dropped) } else { Err(smallest) }
    }

    /// Goes through the ranking, and takes whatever still fits.
    pub fn fill(&mut self, budget: u64) -> Result<()> {
        for batch in self.ranking.order.chunks(BATCH) {
            self.draft.progress.check()?;
            for ranked in batch {
                match ranked {
                    Ranked::Part(index, part) => {
                        let position = self.slot_of[*index];
                        let slot = &self.slots[position];
                        if !slot.is_dropped && !slot.follows_later_slot && slot.with(*part) != slot.state {
                            self.try_add(position, *part, Some(budget));
                        }
                    }
                    Ranked::Label(subject, label) => {
                        let size_before = self.size();
                        self.runs.set_label(*subject, Some(label));
                        if !(size_before..=budget).contains(&self.size()) {
                            self.runs.set_label(*subject, None);
                        }
                    }
                }
            }
        }
        Ok(())
    }

    pub fn marks(&self) -> (Vec<Insertion>, Vec<(Labelled, Mention)>) {
        let (marks, mentions) = self.runs.finish();
        debug_assert_eq!(insertions::cost(self.draft, &marks), self.runs.cost(), "the marks cost what was planned");
        (marks, mentions)
    }

    /// The new fate of each block that loses something, but for those of dropped turns.
    pub fn fates(&self) -> Vec<(BlockIndex, Fate)> {
        let fate = |slot: &Slot| {
            let is_present = slot.state.is_present;
            let rule = match self.draft.block(slot.block).content {
                Content::Tool(_) if self.ranking.obsolete_reads.contains(&slot.block) => Rule::ObsoleteReads,
                Content::Tool(_) if is_present => Rule::Stubs,
                Content::Tool(_) | Content::Opaque(_) => Rule::Calls,
                Content::Image(_) => Rule::Images,
                Content::Injected { .. } => Rule::Injected,
                Content::Prompt(_) | Content::Interjection(_) => Rule::Pasted,
                _ => Rule::Replies,
            };
            let fate = if is_present { slot.shortened(self.draft, rule)? } else { Fate::Drop(rule) };
            Some((slot.block, fate))
        };
        let changed =
            self.slots.par_iter().with_min_len(SLOTS_IN_A_JOB).filter(|slot| !slot.is_dropped && !slot.is_whole());
        changed.filter_map(fate).collect()
    }

    /// Names what was protected and still had to give way.
    pub fn protection_warning(&self) -> Option<String> {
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
