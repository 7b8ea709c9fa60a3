//! The lines of ours in a clone.

use std::sync::LazyLock;

use super::Fate;
use super::draft::Draft;
use crate::model::{BlockIndex, BlockTokens, Content, Text, marks};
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
}

/// In the order in which those at one place stand.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum InsertionKind {
    /// On the user's side, where a clone would start with a reply.
    Opening,
    /// Explains the marks. Its text is the standard one until the clone's place is known.
    Note,
    /// Names the calls that were cut whole.
    List,
    /// Marks the place of blocks that were cut whole.
    Run,
    /// Where a prompt would have no reply.
    Placeholder,
}

impl Insertion {
    pub fn new(before: BlockIndex, kind: InsertionKind, text: Text) -> Self {
        Self { before, kind, text }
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
    let is_answer = |index: BlockIndex| {
        let block = draft.block(index);
        block.is_from_model() && !(block.tool().is_some() && matches!(draft.fates[index], Fate::Replace { .. }))
    };
    if let Some(first) = draft.sent().next().filter(|&first| is_answer(first)) {
        insertions.push(Insertion::new(first, InsertionKind::Opening, OPENING.clone()));
    }
    for (turn, state) in draft.conversation.turns.iter().zip(&draft.turns) {
        if state.ordinal.is_none() || state.dropped {
            continue;
        }
        let first = turn.block_indexes().find(|&index| draft.block(index).sent && draft.block(index).is_from_model());
        if let Some(first) = first
            && !turn.block_indexes().any(|index| draft.sends(index) && is_answer(index))
        {
            insertions.push(Insertion::new(first, InsertionKind::Placeholder, EMPTIED.clone()));
        }
    }
    if let Some(last) = draft.sent().next_back()
        && !matches!(draft.block(last).content, Content::Reply(_))
        && insertions.last().is_none_or(|insertion| insertion.before <= last)
    {
        insertions.push(Insertion::new(last.next(), InsertionKind::Placeholder, CLOSING.clone()));
    }
    insertions
}

/// The line by which the list names a cut.
pub fn list_line(number: u32, label: &str) -> String {
    format!("#{number} {label}")
}

/// The note, and the list, that the clone needs as it stands. They open the first reply.
pub fn explanations(draft: &Draft, others: &[Insertion]) -> Vec<Insertion> {
    let is_cut = draft.before_cut.iter().any(Option::is_some);
    if !is_cut && !draft.planner.cut_numbers.has_marks {
        return Vec::new();
    }
    let is_answer = |index: &BlockIndex| draft.block(*index).is_from_model();
    let ours = others.iter().filter(|insertion| insertion.kind != InsertionKind::Opening).map(|other| other.before);
    let after_all = || draft.sent().next_back().map_or(BlockIndex(0), BlockIndex::next);
    let before = draft.sent().find(is_answer).into_iter().chain(ours).min().unwrap_or_else(after_all);
    let mut insertions = vec![Insertion::new(before, InsertionKind::Note, marks::standard_note().clone())];
    let project = draft.conversation.project_path.as_deref();
    let inherited_cuts =
        draft.inherited_cuts.iter().filter(|cut| cut.listed).map(|cut| list_line(cut.number, &cut.label));
    let own =
        draft.listed.iter().map(|&at| list_line(draft.planner.cut_numbers.fresh(at), &draft.block(at).label(project)));
    let lines: Vec<String> = inherited_cuts.chain(own).collect();
    if !lines.is_empty() {
        let text = format!("{}\n{}\n{}", marks::LIST, lines.join("\n"), marks::LIST_END);
        insertions.push(Insertion::new(before, InsertionKind::List, text.into()));
    }
    insertions
}

/// Adds the note and the list, and puts all insertions in order.
pub fn explain(draft: &Draft, insertions: &mut Vec<Insertion>) {
    insertions.extend(explanations(draft, insertions));
    insertions.sort_by_key(|insertion| (insertion.before, insertion.kind));
}

/// What everything that the clone sends costs, in order.
pub fn block_tokens(draft: &Draft, insertions: &[Insertion]) -> Vec<BlockTokens> {
    let ours = insertions.iter().map(|insertion| (insertion.before, tokens(draft, insertion.text.size().weight)));
    let mut placed: Vec<(BlockIndex, BlockTokens)> =
        ours.chain(draft.sent().map(|index| (index, draft.block_tokens[index]))).collect();
    placed.sort_by_key(|(place, _)| *place);
    placed.into_iter().map(|(_, tokens)| tokens).filter(|tokens| tokens.total() > 0).collect()
}
