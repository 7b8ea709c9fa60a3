//! The lines of ours in a clone.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use super::draft::Draft;
use super::{Fate, Target};
use crate::model::marks::Inserted;
use crate::model::{Block, BlockIndex, BlockTokens, Content, Text, marks};
use crate::tokens;

static OPENING: LazyLock<Text> = LazyLock::new(|| "[This session continues earlier work.]".into());
static EMPTIED: LazyLock<Text> = LazyLock::new(|| "[Work omitted.]".into());
static CLOSING: LazyLock<Text> = LazyLock::new(|| marks::CLOSING_REPLY.into());

/// A line of ours. All but an opening are replies.
#[derive(Debug, Clone)]
pub struct Insertion {
    /// The block that the line precedes.
    pub before: BlockIndex,
    pub kind: InsertionKind,
    pub text: Text,
    /// For a mark, the numbers of the cuts that it stands for.
    pub cuts: Option<RangeInclusive<u32>>,
    /// For the note, where the cuts are saved.
    pub cut_folder: Option<String>,
}

/// In the order in which those at one place stand.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum InsertionKind {
    /// On the user's side, where a clone would start with a reply.
    Opening,
    /// Explains the marks. Its text is the standard one until the clone's place is known.
    Note,
    /// Stands for a run of blocks that were cut whole.
    Mark,
    /// Where a prompt would have no reply.
    Placeholder,
}

impl Insertion {
    pub fn new(before: BlockIndex, kind: InsertionKind, text: Text) -> Self {
        Self { before, kind, text, cuts: None, cut_folder: None }
    }

    /// The value of [`marks::INSERTED_KEY`] on the insertion's record.
    pub fn member(&self) -> Inserted {
        match self.kind {
            InsertionKind::Note => Inserted::Note { cut_folder: self.cut_folder.clone() },
            InsertionKind::Mark => Inserted::Mark,
            InsertionKind::Opening | InsertionKind::Placeholder => Inserted::Placeholder,
        }
    }
}

/// What a text of ours with this weight costs.
pub fn tokens(draft: &Draft, weight: u64) -> BlockTokens {
    draft.planner.calibrated.of_new_text(tokens::text_formula(weight))
}

/// What keeps the user and the model in turn, for a client that demands it. A budget marks what it removes, so it never
/// makes another of these necessary.
pub fn required(draft: &Draft) -> Vec<Insertion> {
    let mut insertions = Vec::new();
    if !draft.conversation.store.needs_alternating_roles {
        return insertions;
    }
    let is_user_words =
        |index: BlockIndex| draft.block(index).tool().is_some() && matches!(draft.fates[index], Fate::Replace { .. });
    let is_answer = |index: BlockIndex| draft.block(index).is_from_model() && !is_user_words(index);
    if let Some(first) = draft.sent().next().filter(|&first| is_answer(first)) {
        insertions.push(Insertion::new(first, InsertionKind::Opening, OPENING.clone()));
    }
    for (turn, state) in draft.conversation.turns.iter().zip(&draft.turns) {
        if state.ordinal.is_none() || state.dropped {
            continue;
        }
        let mut awaits_reply = true;
        let first = turn.block_indexes().find(|&index| draft.block(index).sent && draft.block(index).is_from_model());
        if let Some(first) = first
            && !turn.block_indexes().any(|index| draft.sends(index) && is_answer(index))
        {
            insertions.push(Insertion::new(first, InsertionKind::Placeholder, EMPTIED.clone()));
            awaits_reply = false;
        }
        // What the user said in a call that is gone stands as a message of its own. An editor shows the message before it as
        // cancelled unless a reply lies between the two.
        for index in turn.block_indexes().filter(|&index| draft.sends(index) && draft.block(index).is_from_model()) {
            if is_user_words(index) && awaits_reply {
                insertions.push(Insertion::new(index, InsertionKind::Placeholder, EMPTIED.clone()));
            }
            awaits_reply = is_user_words(index);
        }
    }
    if draft.planner.target == Target::Clone
        && let Some(last) = draft.sent().next_back()
        && !matches!(draft.block(last).content, Content::Reply(_))
        && insertions.last().is_none_or(|insertion| insertion.before <= last)
    {
        insertions.push(Insertion::new(last.next(), InsertionKind::Placeholder, CLOSING.clone()));
    }
    insertions
}

/// The note, if the clone has marks as it stands. It opens the first reply.
pub fn note(draft: &Draft, others: &[Insertion]) -> Option<Insertion> {
    let has_marks = draft.before_cut.iter().any(Option::is_some) || has_earlier_marks(draft);
    if !has_marks {
        return None;
    }
    let first_answer = draft.sent().find(|&index| draft.block(index).is_from_model());
    let ours = others.iter().filter(|other| other.kind != InsertionKind::Opening).map(|other| other.before);
    let after_all = || draft.sent().next_back().map_or(BlockIndex(0), BlockIndex::next);
    let before = first_answer.into_iter().chain(ours).min().unwrap_or_else(after_all);
    Some(Insertion::new(before, InsertionKind::Note, marks::standard_note().clone()))
}

/// Whether the note of an earlier clone or trim was part of the context that is cloned.
fn has_earlier_marks(draft: &Draft) -> bool {
    let was_cloned =
        |(index, block): (BlockIndex, &Block)| block.is_note() && !matches!(draft.fates[index], Fate::Gone);
    !draft.inherited_cuts.is_empty() || draft.conversation.indexed_blocks().any(was_cloned)
}

/// Adds the note, and puts all insertions in order.
pub fn finish(draft: &Draft, insertions: &mut Vec<Insertion>) {
    insertions.extend(note(draft, insertions));
    insertions.sort_by_key(|insertion| (insertion.before, insertion.kind));
}

/// What some insertions cost together.
pub fn cost<'a>(draft: &Draft, insertions: impl IntoIterator<Item = &'a Insertion>) -> u64 {
    insertions.into_iter().map(|insertion| tokens(draft, insertion.text.size().weight).total()).sum()
}

/// What everything that the clone sends costs, in order.
pub fn block_tokens(draft: &Draft, insertions: &[Insertion]) -> Vec<BlockTokens> {
    let ours = insertions.iter().map(|insertion| (insertion.before, tokens(draft, insertion.text.size().weight)));
    let mut placed: Vec<(BlockIndex, BlockTokens)> =
        ours.chain(draft.sent().map(|index| (index, draft.block_tokens[index]))).collect();
    placed.sort_by_key(|(place, _)| *place);
    placed.into_iter().map(|(_, tokens)| tokens).filter(|tokens| tokens.total() > 0).collect()
}
