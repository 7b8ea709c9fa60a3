//! Reads the cut folders of release 49ba23b, whose index does not say which block a cut belongs to. Only the wording of
//! the marks does.

use super::index::IndexedCut;
use crate::model::marks::{self, Inserted};
use crate::model::{Activity, BlockIndex, BlockKind, Content, Conversation, Mention, SavedCut};

/// `indexed` is sorted by number. The clone's own marks come first in the log, so the first block to claim a cut has it.
pub fn attach(indexed: Vec<IndexedCut>, session: &mut Conversation) {
    let listed: Vec<bool> = indexed.iter().map(|indexed| indexed.listed).collect();
    let mut cuts: Vec<SavedCut> = indexed.into_iter().map(|indexed| indexed.cut).collect();
    for cut in &mut cuts {
        cut.activity = match cut.kind {
            BlockKind::Prompt | BlockKind::Interjection => Activity::Prompt,
            BlockKind::Reply => Activity::Reply,
            _ => Activity::OtherCall,
        };
    }
    for index in session.block_indexes() {
        let block = &session.blocks[index];
        if block.inserted.is_some() || !marks::may_hold_mark(block.text()) {
            continue;
        }
        let whole_mark = marks::numbers(&block.text().get()).filter(|_| matches!(block.content, Content::Reply(_)));
        match whole_mark {
            Some(numbers) => {
                let start = cuts.partition_point(|cut| cut.number < *numbers.start());
                let end = cuts.partition_point(|cut| cut.number <= *numbers.end()).max(start);
                if claim_run(&mut cuts, start..end, &listed, index) {
                    session.blocks[index].inserted = Some(Box::new(Inserted::Mark));
                }
            }
            None => claim_lines(&mut cuts, session, index),
        }
    }
    session.cuts = cuts;
}

/// Gives a mark the cuts at some positions, and returns whether any was still free.
fn claim_run(cuts: &mut [SavedCut], positions: std::ops::Range<usize>, listed: &[bool], mark: BlockIndex) -> bool {
    if positions.is_empty() || cuts[positions.clone()].iter().any(|cut| cut.holder.is_some()) {
        return false;
    }
    // A mark's numbers start at the model's first block, so the prompt of a turn that was cut whole can lie before them.
    let is_users_side = |cut: &&SavedCut| {
        cut.holder.is_none()
            && cut.turn == cuts[positions.start].turn
            && matches!(cut.kind, BlockKind::Prompt | BlockKind::Injected | BlockKind::Image)
    };
    let start = positions.start - cuts[..positions.start].iter().rev().take_while(is_users_side).count();
    let mut in_cut_turn = false;
    for position in start..positions.end {
        let cut = &mut cuts[position];
        in_cut_turn |= cut.kind == BlockKind::Prompt;
        cut.in_cut_turn = in_cut_turn;
        if !matches!(cut.kind, BlockKind::Injected | BlockKind::Image) {
            cut.holder = Some(mark);
            cut.mention = if listed[position] { Mention::Labelled } else { Mention::Counted };
        }
    }
    true
}

/// Gives a block the cuts whose marks stand among its lines, where they were cut from a block like it.
fn claim_lines(cuts: &mut [SavedCut], session: &mut Conversation, index: BlockIndex) {
    let block = &session.blocks[index];
    let label = block.tool().map(|_| block.label(session.project_path.as_deref()));
    let mut first_claimed = None;
    for numbers in block.text().get().lines().filter_map(marks::named_by) {
        let Ok(position) = cuts.binary_search_by_key(numbers.start(), |cut| cut.number) else { continue };
        let cut = &mut cuts[position];
        if cut.holder.is_none() && cut.kind == block.kind() && label.as_ref().is_none_or(|label| *label == cut.label) {
            cut.holder = Some(index);
            cut.activity = Activity::of_block(block).unwrap_or_default();
            first_claimed.get_or_insert(cut.number);
        }
    }
    session.blocks[index].cut_number = first_claimed;
}
