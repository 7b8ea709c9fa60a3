//! Reaches a budget, and writes the marks for the blocks that are cut whole.

mod packer;
mod prefix_sums;
mod runs;
mod slot;

use self::packer::BudgetPacker;
use self::runs::RunMarks;
use super::draft::Draft;
use super::insertions::{self, Insertion};
use super::labels::Label;
use super::rank::{self, LabelLine, Labelled};
use super::{Fate, Rule};
use crate::model::{Mention, marks};
use crate::{Error, ErrorCode, Result};

/// Without a budget, or within it, the marks of an earlier clone are written again with the labels that they had.
pub fn apply(draft: &mut Draft, insertions: &mut Vec<Insertion>, budget: Option<u64>) -> Result<()> {
    let marked_cuts = take_old_marks(draft);
    let (old_marks, old_mentions) = marks_as_they_were(draft, &marked_cuts);
    let note = insertions::note(draft, insertions);
    let size = draft.total() + insertions::cost(draft, insertions.iter().chain(&old_marks).chain(&note));
    match budget {
        Some(budget) if size > budget => cut_to_budget(draft, insertions, &marked_cuts, budget, size),
        _ => {
            insertions.extend(old_marks);
            record_mentions(draft, old_mentions);
            Ok(())
        }
    }
}

/// Drops the marks that an earlier clone put in the place of whole blocks, and returns the positions, among the inherited
/// cuts, of those that they stood for.
fn take_old_marks(draft: &mut Draft) -> Vec<usize> {
    let mut marked_cuts = Vec::new();
    let mut old_marks = Vec::new();
    for (position, cut) in draft.inherited_cuts.iter().enumerate() {
        if let Some(holder) = cut.holder
            && cut.mention != Mention::None
            && draft.block(holder).is_mark()
            && draft.sends(holder)
        {
            marked_cuts.push(position);
            old_marks.push(holder);
        }
    }
    for index in old_marks {
        draft.set(index, Fate::Drop(Rule::Passing));
    }
    marked_cuts
}

fn marks_as_they_were(draft: &Draft, marked_cuts: &[usize]) -> (Vec<Insertion>, Vec<(Labelled, Mention)>) {
    if marked_cuts.is_empty() {
        return (Vec::new(), Vec::new());
    }
    let mut labels = Vec::new();
    for &position in marked_cuts {
        let cut = &draft.inherited_cuts[position];
        if cut.mention == Mention::Labelled {
            labels.push((Labelled::InheritedCut(position), LabelLine::new(cut.number, &Label::of_cut(cut))));
        }
    }
    let mut runs = RunMarks::new(draft, marked_cuts);
    for index in draft.sent() {
        runs.set_present(index, true);
    }
    for (subject, label) in &labels {
        runs.set_label(*subject, Some(label));
    }
    runs.finish()
}

fn record_mentions(draft: &mut Draft, mentions: Vec<(Labelled, Mention)>) {
    for cut in &mut draft.inherited_cuts {
        cut.mention = Mention::None;
    }
    for (subject, mention) in mentions {
        match subject {
            Labelled::Block(index) => draft.mentions.entry(index).or_default().mention = mention,
            Labelled::InheritedCut(position) => draft.inherited_cuts[position].mention = mention,
        }
    }
}

/// `present_size` is the size of the clone without the budget.
fn cut_to_budget(
    draft: &mut Draft,
    insertions: &mut Vec<Insertion>,
    marked_cuts: &[usize],
    budget: u64,
    present_size: u64,
) -> Result<()> {
    let ranking = rank::ranking(draft, marked_cuts)?;
    let note = insertions::tokens(draft, marks::standard_note().size().weight).total();
    let base_tokens = draft.overhead + insertions::cost(draft, insertions.iter()) + note;
    let mut packer = BudgetPacker::new(draft, &ranking, RunMarks::new(draft, marked_cuts), base_tokens);
    let dropped_turns = packer.drop_turns(insertions, budget).map_err(|smallest| {
        let smallest = smallest.min(present_size);
        let overhead = draft.overhead;
        let message = format!(
            "cannot fit in {budget} tokens: the smallest possible clone has {smallest}, of which {overhead} are fixed overhead"
        );
        Error::new(ErrorCode::CannotFit, message)
    })?;
    packer.fill(budget)?;
    let (marks, mentions) = packer.marks();
    let fates = packer.fates();
    let warning = packer.protection_warning();

    insertions.extend(marks);
    for (index, fate) in fates {
        draft.cut(index, fate);
    }
    for turn in dropped_turns {
        draft.turns[turn].dropped = true;
        let rule = if draft.turns[turn].cancelled { Rule::Cancelled } else { Rule::Turns };
        for index in draft.own_blocks(turn) {
            draft.cut(index, Fate::Drop(rule));
        }
    }
    record_mentions(draft, mentions);
    // A task's label needs all the calls that touched it, so only the ranking can make it.
    for (&index, label) in &ranking.task_labels {
        draft.mentions.entry(index).or_default().label = Some(label.clone());
    }
    draft.warnings.extend(warning);
    Ok(())
}
