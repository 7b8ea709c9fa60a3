//! One ranking of everything that a budget may cut, the best first. It does not depend on the budget.
//!
//! `docs/cloning.md` gives the formula, and `docs/performance.md` what it scores.

mod evidence;
mod form;

use std::sync::{Arc, Mutex, PoisonError};

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use self::evidence::{LineHashes, Overlap, TermRecency};
pub use self::form::{ArgumentGroup, SplitBlock};
use super::draft::Draft;
use super::inputs::BulkyArgument;
use super::pieces::PieceKind;
use super::{Protection, insertions};
use crate::Result;
use crate::model::size::TextSize;
use crate::model::{ActionKind, Block, BlockIndex, Content, ToolPurpose};
use crate::summarize::is_error_line;

// What each term of the formula weighs.
const OVERLAP: f32 = 1.6;
const REPEAT: f32 = 2.0;

// What a part's kind adds to its priority.
const LIST_LINE: f32 = 5.0;
/// A call without its bulk.
const BARE: f32 = 0.5;
/// What a call wrote.
const WRITTEN: f32 = 1.0;
/// Any text of a file that the session changed.
const EDITED: f32 = 0.5;
/// The first piece of a block, and the last of a command's output.
const EDGE: f32 = 0.5;
/// Output of commands, searches and unknown tools.
const OUTPUT: f32 = -2.0;
const INJECTED: f32 = -1.0;
/// What an edit replaced, and a read of a file that was written anew since.
const REPLACED: f32 = -3.0;
/// Error lines of a call that failed.
const ERROR: f32 = 2.0;

/// Something on the user's side is worth a mark by itself from this many tokens.
const WORTH_A_MARK: u64 = 150;

/// So many blocks are taken apart together. More would only take memory.
const BATCH: usize = 512;

/// What can be put back into a clone that holds only what it must.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BlockPart {
    /// A call without its bulk, or a mark in place of an attachment.
    Bare,
    Piece(usize),
    Arguments(ArgumentGroup),
    Whole,
    /// An index of the list's lines.
    Line(usize),
}

#[derive(Debug, Clone, Copy)]
pub struct RankedPart {
    pub block: BlockIndex,
    pub part: BlockPart,
    /// All that is protected ranks above all that is not.
    tier: Option<Protection>,
    priority: f32,
}

/// A line of the list: a file or a command, however often it was called.
#[derive(Debug)]
pub struct Line {
    /// The call that it names.
    pub block: BlockIndex,
    pub weight: u64,
}

#[derive(Debug)]
pub struct Ranking {
    pub parts: Vec<RankedPart>,
    /// For each block that is whole so far and may be cut.
    pub forms: Vec<Option<SplitBlock>>,
    pub lines: Vec<Line>,
    /// For each call, the index of the line that it makes needless.
    pub line_of: HashMap<BlockIndex, usize>,
    /// The reads of files that were written anew later.
    pub obsolete: HashSet<BlockIndex>,
}

impl Ranking {
    /// How many units, at its head, are protected.
    pub fn protected_parts(&self) -> usize {
        self.parts.partition_point(|unit| unit.tier.is_some())
    }
}

/// All that a ranking depends on: for each block that is sent, whether it is whole, and its protection.
type RankingKey = Vec<Option<(bool, Option<Protection>)>>;

/// The last ranking, since a budget is mostly tried many times on one recipe.
#[derive(Debug, Default)]
pub struct RankingCache(Mutex<Option<(RankingKey, Arc<Ranking>)>>);

pub fn ranking(draft: &Draft) -> Result<Arc<Ranking>> {
    let state = |index| draft.sends(index).then(|| (draft.is_whole(index), draft.protection[index]));
    let key: RankingKey = draft.conversation.block_indexes().map(state).collect();
    let last = || draft.planner.ranking_cache.0.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, ranking)) = last().as_ref().filter(|(known, _)| *known == key) {
        return Ok(Arc::clone(ranking));
    }
    let ranking = Arc::new(rank(draft)?);
    *last() = Some((key, Arc::clone(&ranking)));
    Ok(ranking)
}

/// A unit before it has a priority.
struct Candidate {
    block: BlockIndex,
    part: BlockPart,
    evidence: Overlap,
    /// What its kind adds to its priority.
    bonus: f32,
}

fn rank(draft: &Draft) -> Result<Ranking> {
    let conversation = draft.conversation;
    let sent: Vec<BlockIndex> = draft.sent().collect();
    let newest = sent.last().map_or(0, |&last| conversation.steps_begun_by(last));
    let age = |index: BlockIndex| newest - conversation.steps_begun_by(index);
    let term_recency = term_recency(draft, &sent, &age);
    let (obsolete, edited) = files(draft, &sent);
    let file_bonus = |index: BlockIndex| {
        if obsolete.contains(&index) {
            REPLACED
        } else if draft.block(index).tool().is_some_and(|call| edited.contains(call.action().target.as_str())) {
            EDITED
        } else {
            0.0
        }
    };

    // From the newest block back, since a line counts against a piece if a later one shows it too.
    let mut forms: Vec<Option<SplitBlock>> = draft.fates.iter().map(|_| None).collect();
    let mut candidates = Vec::new();
    let mut shown_later = LineHashes::default();
    for batch in sent.rchunks(BATCH) {
        draft.progress.check()?;
        let parts: Vec<_> =
            batch.par_iter().map(|&index| split_block(draft, index, file_bonus(index), &term_recency)).collect();
        for (&index, (form, mut of_block)) in batch.iter().zip(parts).rev() {
            forms[index] = form;
            for candidate in &mut of_block {
                candidate.evidence.compare(&shown_later);
            }
            for mut candidate in of_block {
                let lines = candidate.evidence.take_lines();
                // What an edit replaced is no longer in the file, so it stands in for nothing.
                if candidate.part != BlockPart::Arguments(ArgumentGroup::Replaced) {
                    shown_later.extend(lines);
                }
                candidates.push(candidate);
            }
        }
    }
    drop(shown_later);

    let worth = term_recency.worth(candidates.iter().map(|candidate| &candidate.evidence));
    let unit = |Candidate { block, part, evidence, bonus }| {
        let priority = recency(age(block)) + OVERLAP * evidence.overlap(&worth) - REPEAT * evidence.repeat + bonus;
        RankedPart { block, part, tier: tier(draft, block, part), priority }
    };
    let mut parts: Vec<RankedPart> = candidates.into_par_iter().map(unit).collect();
    for &index in &sent {
        // What is protected goes back at one stroke if it can, and else piece by piece.
        if let Some(tier) =
            draft.protection[index].filter(|tier| !tier.is_user_owned() && *tier != Protection::ClosingReply)
        {
            parts.push(RankedPart { block: index, part: BlockPart::Whole, tier: Some(tier), priority: f32::MAX });
        }
    }
    let (lines, line_of) = list(draft, &sent);
    let line_unit = |(at, line): (usize, &Line)| RankedPart {
        block: line.block,
        part: BlockPart::Line(at),
        tier: None,
        priority: recency(age(line.block)) + LIST_LINE,
    };
    parts.extend(lines.iter().enumerate().map(line_unit));
    // The sort is stable, so the newer of two equals comes first.
    parts.sort_by(|a, b| {
        (a.tier.is_none(), a.tier).cmp(&(b.tier.is_none(), b.tier)).then(b.priority.total_cmp(&a.priority))
    });
    Ok(Ranking { parts, forms, lines, line_of, obsolete })
}

fn recency(age: usize) -> f32 {
    -(2.0 + age as f32).ln()
}

fn tier(draft: &Draft, index: BlockIndex, part: BlockPart) -> Option<Protection> {
    match draft.protection[index]? {
        Protection::ClosingReply if !matches!(part, BlockPart::Piece(0) | BlockPart::Whole) => None,
        // What is left to cut of a call that holds the user's words is only its arguments.
        Protection::UserWords if draft.block(index).purpose() == ToolPurpose::Plan => Some(Protection::Plan),
        Protection::UserWords | Protection::Pinned => None,
        tier => Some(tier),
    }
}

/// What the user and the model wrote, as opposed to what they were shown.
fn written(block: &Block) -> Option<String> {
    match &block.content {
        Content::Prompt(text) | Content::Interjection(text) | Content::Reply(text) => Some(text.get().into_owned()),
        Content::Tool(call) => Some(call.argument_text()),
        _ => None,
    }
}

fn term_recency(draft: &Draft, sent: &[BlockIndex], age: &(impl Fn(BlockIndex) -> usize + Sync)) -> TermRecency {
    let newest_prompt = sent.iter().rfind(|&&index| matches!(draft.block(index).content, Content::Prompt(_)));
    let terms_of =
        |&index: &BlockIndex| written(draft.block(index)).map(|text| evidence::terms(&text).collect::<Vec<u64>>());
    let terms: Vec<Option<Vec<u64>>> = sent.par_iter().map(terms_of).collect();
    let mut term_recency = TermRecency::default();
    for (&index, terms) in sent.iter().zip(terms) {
        // What was asked for last, and what is still to do, stay warm however long the work takes.
        let is_current = Some(&index) == newest_prompt || draft.protection[index] == Some(Protection::Todo);
        term_recency.add(&terms.unwrap_or_default(), if is_current { 0 } else { age(index) });
    }
    term_recency
}

/// The reads of files that were written anew later, and the files that were changed at all.
fn files<'a>(draft: &Draft<'a>, sent: &[BlockIndex]) -> (HashSet<BlockIndex>, HashSet<&'a str>) {
    let mut obsolete = HashSet::default();
    let mut written = HashSet::default();
    let mut edited = HashSet::default();
    for &index in sent.iter().rev() {
        let Some(action) = draft.block(index).tool().filter(|call| !call.failed).map(|call| call.action()) else {
            continue;
        };
        match action.kind {
            ActionKind::Read { .. } if written.contains(action.target.as_str()) => _ = obsolete.insert(index),
            ActionKind::Write => _ = written.insert(action.target.as_str()),
            ActionKind::Edit => _ = edited.insert(action.target.as_str()),
            _ => {}
        }
    }
    (obsolete, edited)
}

/// The form of a block, if it may be cut, and its parts. `bonus` is for all of a call's text.
fn split_block(
    draft: &Draft,
    index: BlockIndex,
    bonus: f32,
    term_recency: &TermRecency,
) -> (Option<SplitBlock>, Vec<Candidate>) {
    let block = draft.block(index);
    let whole = draft.fates[index].text_of(block).get();
    let candidate =
        |part, text: &str, bonus| Candidate { block: index, part, evidence: term_recency.evidence(text), bonus };
    let may_be_cut = match draft.protection[index] {
        Some(Protection::Pinned) => false,
        Some(reason) if reason.is_user_owned() => block.tool().is_some(),
        _ => true,
    };
    if !may_be_cut || !draft.is_whole(index) {
        // It stays as it is or not at all. Its lines still count as shown.
        return (None, vec![candidate(BlockPart::Whole, &whole, if block.tool().is_some() { BARE } else { EDGE })]);
    }
    let (form, bulky) = SplitBlock::new(draft.planner, index, &whole);
    let mut found = Vec::new();
    if let Some(call) = block.tool() {
        found.push(candidate(BlockPart::Bare, &call.action().target, BARE));
    } else if !block.is_from_model() && draft.size(index) >= WORTH_A_MARK {
        found.push(candidate(BlockPart::Bare, "", BARE));
    }
    for group in ArgumentGroup::ALL.into_iter().filter(|group| form.groups & group.bit() != 0) {
        let own = if group == ArgumentGroup::Replaced { REPLACED } else { WRITTEN + bonus };
        let text: String = bulky
            .iter()
            .filter(|argument| ArgumentGroup::holding(argument) == group)
            .map(BulkyArgument::text)
            .collect();
        found.push(candidate(BlockPart::Arguments(group), &text, own));
    }
    let ranked: Vec<usize> = (0..form.pieces.len()).filter(|&at| form.pieces[at].kind == PieceKind::Ranked).collect();
    let purpose = block.purpose();
    let kind = match (&block.content, purpose) {
        (Content::Tool(_), ToolPurpose::Read | ToolPurpose::Edit | ToolPurpose::Write) => bonus,
        (Content::Tool(_), ToolPurpose::Shell | ToolPurpose::Search | ToolPurpose::Other) => OUTPUT,
        (Content::Injected { .. }, _) => INJECTED,
        _ => 0.0,
    };
    for at in &ranked {
        let text = whole.get(form.pieces[*at].bytes.clone()).unwrap_or_default();
        let is_edge = Some(at) == ranked.first() || (purpose == ToolPurpose::Shell && Some(at) == ranked.last());
        let has_error = block.tool().is_some_and(|call| call.failed) && text.lines().any(is_error_line);
        let own = kind + if is_edge { EDGE } else { 0.0 } + if has_error { ERROR } else { 0.0 };
        found.push(candidate(BlockPart::Piece(*at), text, own));
    }
    if ranked.is_empty() && block.tool().is_none() {
        found.push(candidate(BlockPart::Whole, &whole, kind + EDGE));
    }
    (Some(form), found)
}

/// One line for each file and each command. It names the last call that changed the file, or else the last.
fn list(draft: &Draft, sent: &[BlockIndex]) -> (Vec<Line>, HashMap<BlockIndex, usize>) {
    let mut by_target = HashMap::<&str, usize>::default();
    let mut named = Vec::<BlockIndex>::new();
    let mut line_of = HashMap::default();
    let changes = |index: BlockIndex| matches!(draft.block(index).purpose(), ToolPurpose::Edit | ToolPurpose::Write);
    for &index in sent {
        let Some(call) = draft.block(index).tool() else { continue };
        if !changes(index) && !matches!(call.purpose(), ToolPurpose::Read | ToolPurpose::Shell) {
            continue;
        }
        let line = *by_target.entry(&call.action().target).or_insert(named.len());
        match named.get_mut(line) {
            Some(earlier) if changes(index) || !changes(*earlier) => *earlier = index,
            Some(_) => {}
            None => named.push(index),
        }
        line_of.insert(index, line);
    }
    let project = draft.conversation.project_path.as_deref();
    let line = |block: BlockIndex| {
        let text = insertions::list_line(draft.planner.cut_numbers.fresh(block), &draft.block(block).label(project));
        Line { block, weight: TextSize::measure(&text).weight }
    };
    (named.into_iter().map(line).collect(), line_of)
}
