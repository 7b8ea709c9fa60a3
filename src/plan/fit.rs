//! Reaches a budget by the cheapest losses first, oldest first.
//!
//! The order of cuts never depends on the budget, which only says where to stop. So a smaller budget never gives a
//! larger clone.

use std::ops::ControlFlow::{self, Break, Continue};

use rayon::prelude::*;

use super::draft::Draft;
use super::note::Note;
use super::stub::{self, Stubber};
use super::{Fate, Planner, Rule, rules};
use crate::model::{Block, Content};
use crate::summarize::{Level, Role, extract};
use crate::tokens::Estimator;
use crate::{Error, ErrorCode, Result};

/// Stubs and summaries are made this many at a time, on every core, since most are never needed.
const BATCH: usize = 256;

pub fn fit(draft: &mut Draft, budget: u64) -> Result<()> {
    draft.note = Some(Note::new(draft.conversation.project_path.as_deref()));
    let mut blocks = draft.cuttable();
    blocks.retain(|&(_, index)| draft.conversation.blocks[index].sent);
    if (Ladder { draft, budget }).descend(&blocks).is_break() {
        return Ok(());
    }
    let (smallest, fixed) = (draft.total(), draft.planner.model.fixed());
    let message = format!(
        "cannot fit in {budget} tokens: the smallest possible clone has {smallest}, of which {fixed} are fixed overhead"
    );
    Err(Error::new(ErrorCode::CannotFit, message))
}

struct Ladder<'a, 'b> {
    draft: &'a mut Draft<'b>,
    budget: u64,
}

/// Breaks once the clone fits.
type Step = ControlFlow<()>;

impl<'b> Ladder<'_, 'b> {
    fn descend(&mut self, blocks: &[(usize, usize)]) -> Step {
        self.check()?;
        let all = &self.draft.conversation.blocks;
        let only = |wanted: fn(&Content) -> bool| -> Vec<_> {
            blocks.iter().copied().filter(|&(_, index)| wanted(&all[index].content)).collect()
        };
        let calls = only(|content| matches!(content, Content::Tool(_)));
        let replies = only(|content| matches!(content, Content::Reply(_)));
        self.leftovers(blocks)?;
        self.stubs(&calls)?;
        self.summaries(&replies, Level::Compress)?;
        self.remove(&only(|content| matches!(content, Content::Tool(_) | Content::Opaque(_))), Rule::Calls)?;
        self.remove(&only(|content| matches!(content, Content::Injected { .. })), Rule::Injected)?;
        self.summaries(&replies, Level::HeavyCompress)?;
        self.summaries(&only(|content| matches!(content, Content::Summary(_))), Level::Compress)?;
        self.turns()
    }

    fn check(&self) -> Step {
        if self.draft.fits(self.budget) { Break(()) } else { Continue(()) }
    }

    fn block(&self, index: usize) -> &'b Block {
        &self.draft.conversation.blocks[index]
    }

    /// Pictures and obsolete reads. Thinking that would be sent is gone already.
    fn leftovers(&mut self, blocks: &[(usize, usize)]) -> Step {
        let obsolete = rules::obsolete_reads(self.draft);
        for &(turn, index) in blocks {
            let is_whole = matches!(self.draft.fates[index], Fate::Keep);
            match &self.block(index).content {
                Content::Tool(call) if obsolete.contains(&index) => {
                    self.shorten(turn, index, stub::obsolete(), || {
                        let stubber = Stubber::new(call);
                        move |extra| stubber.keeping(extra * 16)
                    })?;
                    continue;
                }
                Content::Tool(call) if is_whole && !call.images.is_empty() => {
                    rules::remove_images(self.draft, turn, index);
                }
                Content::Image(_) => rules::remove_images(self.draft, turn, index),
                _ => continue,
            }
            self.check()?;
        }
        Continue(())
    }

    fn stubs(&mut self, calls: &[(usize, usize)]) -> Step {
        let planner = self.draft.planner;
        for batch in calls.chunks(BATCH) {
            stub::prepare(planner, batch);
            for &(turn, index) in batch {
                let Some((stub, call)) = stub::of(planner, index).zip(self.block(index).tool()) else { continue };
                self.shorten(turn, index, stub, || {
                    let stubber = Stubber::new(call);
                    move |extra| stubber.keeping(extra * 16)
                })?;
            }
        }
        Continue(())
    }

    fn summaries(&mut self, blocks: &[(usize, usize)], level: Level) -> Step {
        let planner = self.draft.planner;
        let percent = planner.config.percent(level);
        let slot = |index: usize| &planner.shortened[index][usize::from(level == Level::HeavyCompress)];
        let shortest =
            |index: usize| slot(index).get_or_init(|| summary(planner, index, percent).map(Box::new)).as_deref();
        for batch in blocks.chunks(BATCH) {
            let missing: Vec<_> = batch.iter().filter(|(_, index)| slot(*index).get().is_none()).collect();
            missing.par_iter().for_each(|(_, index)| _ = shortest(*index));
            for &(turn, index) in batch {
                // A band's summary stands for several blocks, and is not ours to replace.
                let Some(fate) = shortest(index).filter(|_| !self.draft.turns[turn].is_summarised) else { continue };
                let longer = |extra: usize| {
                    summary(planner, index, percent.checked_add(extra.try_into().ok()?).filter(|p| *p < 100)?)
                };
                self.shorten(turn, index, fate, || longer)?;
            }
        }
        Continue(())
    }

    /// Gives a block its shortest form. If that is more than enough, takes the longest form that still fits: `forms`
    /// gives one for each number from 1, ever longer, until nothing would be cut.
    fn shorten<F: Fn(usize) -> Option<Fate>>(
        &mut self,
        turn: usize,
        index: usize,
        shortest: &Fate,
        forms: impl FnOnce() -> F,
    ) -> Step {
        let (before, after) = (self.draft.size(index), self.draft.size_as(index, shortest));
        if after >= before {
            return Continue(());
        }
        self.draft.set(turn, index, shortest.clone());
        if self.check().is_continue() {
            return Continue(());
        }
        let room = after + (self.budget - self.draft.total());
        let forms = forms();
        // Doubles, then halves the gap, so the work grows with what is kept and not with what is cut.
        let (mut low, mut high) = (0_usize, None);
        while high.is_none_or(|high: usize| high - low > 1 + low / 200) {
            let extra = high.map_or(low * 2 + 1, |high| low.midpoint(high));
            match forms(extra).map(|fate| (self.draft.size_as(index, &fate), fate)).filter(|(size, _)| *size <= room) {
                Some((size, fate)) => {
                    low = extra;
                    if size > self.draft.size(index) {
                        self.draft.set(turn, index, fate);
                    }
                }
                None => high = Some(extra),
            }
        }
        Break(())
    }

    fn remove(&mut self, blocks: &[(usize, usize)], rule: Rule) -> Step {
        for &(turn, index) in blocks {
            if !matches!(self.block(index).content, Content::Opaque(_)) {
                self.draft.set(turn, index, Fate::Drop(rule));
            } else if self.draft.fates[index].survives() {
                // Unknown parts may be a call and its result, so those of a turn go together.
                for other in self.draft.turns[turn].blocks.clone() {
                    if matches!(self.block(other).content, Content::Opaque(_)) {
                        self.draft.set(turn, other, Fate::Drop(rule));
                    }
                }
            }
            self.check()?;
        }
        Continue(())
    }

    /// Cancelled requests, then turns other than the first and the newest.
    fn turns(&mut self) -> Step {
        let live = self.draft.turns.iter().enumerate().filter(|(_, turn)| !turn.dropped);
        let cancelled: Vec<usize> = live.clone().filter(|(_, turn)| turn.cancelled).map(|(at, _)| at).collect();
        let mut numbered: Vec<usize> = live.filter(|(_, turn)| turn.index.is_some()).map(|(at, _)| at).collect();
        for turn in cancelled.into_iter().filter(|_| !numbered.is_empty()) {
            self.draft.drop_turn(turn, Rule::Cancelled);
            self.check()?;
        }
        numbered.pop();
        for turn in numbered.into_iter().skip(1) {
            if !self.draft.turns[turn].pinned {
                self.draft.drop_turn(turn, Rule::Turns);
                self.check()?;
            }
        }
        Continue(())
    }
}

fn summary(planner: &Planner, index: usize, percent: u8) -> Option<Fate> {
    let text = planner.conversation.blocks[index].text();
    if text.size().tokens(Estimator::Chars) < planner.config.min_tokens {
        return None;
    }
    extract(&text.get(), Role::Assistant, percent)
        .map(|text| Fate::Replace { text: text.into(), rule: Rule::Summaries })
}
