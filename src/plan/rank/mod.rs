//! One ranking of everything that a budget may cut, the best first. It does not depend on the budget.
//!
//! `docs/cloning.md` gives the formula, and `docs/performance.md` what it scores.

mod evidence;
mod form;

use std::sync::{Arc, Mutex, PoisonError};

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use self::evidence::{Evidence, Heat, Shown};
pub use self::form::{Form, Group};
use super::draft::Draft;
use super::inputs::Bulky;
use super::pieces::Kind;
use super::{Protected, insertions};
use crate::Result;
use crate::model::size::Size;
use crate::model::{ActionKind, Block, Content, Purpose};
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
pub enum Part {
    /// A call without its bulk, or a mark in place of an attachment.
    Bare,
    Piece(usize),
    Arguments(Group),
    Whole,
    /// An index of the list's lines.
    Line(usize),
}

#[derive(Debug, Clone, Copy)]
pub struct Unit {
    pub block: usize,
    pub part: Part,
    /// All that is protected ranks above all that is not.
    tier: Option<Protected>,
    priority: f32,
}

/// A line of the list: a file or a command, however often it was called.
#[derive(Debug)]
pub struct Line {
    /// The call that it names.
    pub block: usize,
    pub weight: u64,
}

#[derive(Debug)]
pub struct Ranking {
    pub units: Vec<Unit>,
    /// For each block that is whole so far and may be cut.
    pub forms: Vec<Option<Form>>,
    pub lines: Vec<Line>,
    /// For each call, the index of the line that it makes needless.
    pub line_of: HashMap<usize, usize>,
    /// The reads of files that were written anew later.
    pub obsolete: HashSet<usize>,
}

impl Ranking {
    /// How many units, at its head, are protected.
    pub fn protected_units(&self) -> usize {
        self.units.partition_point(|unit| unit.tier.is_some())
    }
}

/// All that a ranking depends on: for each block that is sent, whether it is whole, and its protection.
type Basis = Vec<Option<(bool, Option<Protected>)>>;

/// The last ranking, since a budget is mostly tried many times on one recipe.
#[derive(Debug, Default)]
pub struct Rankings(Mutex<Option<(Basis, Arc<Ranking>)>>);

pub fn of(draft: &Draft) -> Result<Arc<Ranking>> {
    let state = |index| draft.sends(index).then(|| (draft.is_whole(index), draft.protection[index]));
    let basis: Basis = (0..draft.fates.len()).map(state).collect();
    let last = || draft.planner.rankings.0.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, ranking)) = last().as_ref().filter(|(known, _)| *known == basis) {
        return Ok(Arc::clone(ranking));
    }
    let ranking = Arc::new(rank(draft)?);
    *last() = Some((basis, Arc::clone(&ranking)));
    Ok(ranking)
}

/// A unit before it has a priority.
struct Candidate {
    block: usize,
    part: Part,
    evidence: Evidence,
    /// What its kind adds to its priority.
    bonus: f32,
}

fn rank(draft: &Draft) -> Result<Ranking> {
    let conversation = draft.conversation;
    let sent: Vec<usize> = draft.sent().collect();
    let newest = sent.last().map_or(0, |&last| conversation.steps_up_to(last));
    let age = |index: usize| newest - conversation.steps_up_to(index);
    let heat = heat(draft, &sent, &age);
    let (obsolete, edited) = files(draft, &sent);
    let file_bonus = |index: usize| {
        if obsolete.contains(&index) {
            REPLACED
        } else if draft.block(index).tool().is_some_and(|call| edited.contains(call.action().target.as_str())) {
            EDITED
        } else {
            0.0
        }
    };

    // From the newest block back, since a line counts against a piece if a later one shows it too.
    let mut forms: Vec<Option<Form>> = draft.fates.iter().map(|_| None).collect();
    let mut candidates = Vec::new();
    let mut shown_later = Shown::default();
    for batch in sent.rchunks(BATCH) {
        draft.progress.check()?;
        let parts: Vec<_> = batch.par_iter().map(|&index| take_apart(draft, index, file_bonus(index), &heat)).collect();
        for (&index, (form, mut of_block)) in batch.iter().zip(parts).rev() {
            forms[index] = form;
            for candidate in &mut of_block {
                candidate.evidence.compare(&shown_later);
            }
            for mut candidate in of_block {
                let lines = candidate.evidence.take_lines();
                // What an edit replaced is no longer in the file, so it stands in for nothing.
                if candidate.part != Part::Arguments(Group::Replaced) {
                    shown_later.extend(lines);
                }
                candidates.push(candidate);
            }
        }
    }
    drop(shown_later);

    let worth = heat.worth(candidates.iter().map(|candidate| &candidate.evidence));
    let unit = |Candidate { block, part, evidence, bonus }| {
        let priority = recency(age(block)) + OVERLAP * evidence.overlap(&worth) - REPEAT * evidence.repeat + bonus;
        Unit { block, part, tier: tier(draft, block, part), priority }
    };
    let mut units: Vec<Unit> = candidates.into_par_iter().map(unit).collect();
    for &index in &sent {
        // What is protected goes back at one stroke if it can, and else piece by piece.
        if let Some(tier) =
            draft.protection[index].filter(|tier| !tier.is_first_tier() && *tier != Protected::ClosingReply)
        {
            units.push(Unit { block: index, part: Part::Whole, tier: Some(tier), priority: f32::MAX });
        }
    }
    let (lines, line_of) = list(draft, &sent);
    let line_unit = |(at, line): (usize, &Line)| Unit {
        block: line.block,
        part: Part::Line(at),
        tier: None,
        priority: recency(age(line.block)) + LIST_LINE,
    };
    units.extend(lines.iter().enumerate().map(line_unit));
    // The sort is stable, so the newer of two equals comes first.
    units.sort_by(|a, b| {
        (a.tier.is_none(), a.tier).cmp(&(b.tier.is_none(), b.tier)).then(b.priority.total_cmp(&a.priority))
    });
    Ok(Ranking { units, forms, lines, line_of, obsolete })
}

fn recency(age: usize) -> f32 {
    -(2.0 + age as f32).ln()
}

fn tier(draft: &Draft, index: usize, part: Part) -> Option<Protected> {
    match draft.protection[index]? {
        Protected::ClosingReply if !matches!(part, Part::Piece(0) | Part::Whole) => None,
        // What is left to cut of a call that holds the user's words is only its arguments.
        Protected::Words if draft.block(index).purpose() == Purpose::Plan => Some(Protected::Plan),
        Protected::Words | Protected::Pinned => None,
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

fn heat(draft: &Draft, sent: &[usize], age: &(impl Fn(usize) -> usize + Sync)) -> Heat {
    let newest_prompt = sent.iter().rfind(|&&index| matches!(draft.block(index).content, Content::Prompt(_)));
    let terms_of =
        |&index: &usize| written(draft.block(index)).map(|text| evidence::terms(&text).collect::<Vec<u64>>());
    let terms: Vec<Option<Vec<u64>>> = sent.par_iter().map(terms_of).collect();
    let mut heat = Heat::default();
    for (&index, terms) in sent.iter().zip(terms) {
        // What was asked for last, and what is still to do, stay warm however long the work takes.
        let is_current = Some(&index) == newest_prompt || draft.protection[index] == Some(Protected::Todo);
        heat.add(&terms.unwrap_or_default(), if is_current { 0 } else { age(index) });
    }
    heat
}

/// The reads of files that were written anew later, and the files that were changed at all.
fn files<'a>(draft: &Draft<'a>, sent: &[usize]) -> (HashSet<usize>, HashSet<&'a str>) {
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
fn take_apart(draft: &Draft, index: usize, bonus: f32, heat: &Heat) -> (Option<Form>, Vec<Candidate>) {
    let block = draft.block(index);
    let whole = draft.fates[index].text_of(block).get();
    let candidate = |part, text: &str, bonus| Candidate { block: index, part, evidence: heat.evidence(text), bonus };
    let may_be_cut = match draft.protection[index] {
        Some(Protected::Pinned) => false,
        Some(reason) if reason.is_first_tier() => block.tool().is_some(),
        _ => true,
    };
    if !may_be_cut || !draft.is_whole(index) {
        // It stays as it is or not at all. Its lines still count as shown.
        return (None, vec![candidate(Part::Whole, &whole, if block.tool().is_some() { BARE } else { EDGE })]);
    }
    let (form, bulky) = Form::new(draft.planner, index, &whole);
    let mut found = Vec::new();
    if let Some(call) = block.tool() {
        found.push(candidate(Part::Bare, &call.action().target, BARE));
    } else if !block.is_from_model() && draft.size(index) >= WORTH_A_MARK {
        found.push(candidate(Part::Bare, "", BARE));
    }
    for group in Group::ALL.into_iter().filter(|group| form.groups & group.bit() != 0) {
        let own = if group == Group::Replaced { REPLACED } else { WRITTEN + bonus };
        let text: String = bulky.iter().filter(|argument| Group::of(argument) == group).map(Bulky::text).collect();
        found.push(candidate(Part::Arguments(group), &text, own));
    }
    let ranked: Vec<usize> = (0..form.pieces.len()).filter(|&at| form.pieces[at].kind == Kind::Ranked).collect();
    let purpose = block.purpose();
    let kind = match (&block.content, purpose) {
        (Content::Tool(_), Purpose::Read | Purpose::Edit | Purpose::Write) => bonus,
        (Content::Tool(_), Purpose::Shell | Purpose::Search | Purpose::Other) => OUTPUT,
        (Content::Injected { .. }, _) => INJECTED,
        _ => 0.0,
    };
    for at in &ranked {
        let text = whole.get(form.pieces[*at].bytes.clone()).unwrap_or_default();
        let is_edge = Some(at) == ranked.first() || (purpose == Purpose::Shell && Some(at) == ranked.last());
        let has_error = block.tool().is_some_and(|call| call.failed) && text.lines().any(is_error_line);
        let own = kind + if is_edge { EDGE } else { 0.0 } + if has_error { ERROR } else { 0.0 };
        found.push(candidate(Part::Piece(*at), text, own));
    }
    if ranked.is_empty() && block.tool().is_none() {
        found.push(candidate(Part::Whole, &whole, kind + EDGE));
    }
    (Some(form), found)
}

/// One line for each file and each command. It names the last call that changed the file, or else the last.
fn list(draft: &Draft, sent: &[usize]) -> (Vec<Line>, HashMap<usize, usize>) {
    let mut by_target = HashMap::<&str, usize>::default();
    let mut named = Vec::<usize>::new();
    let mut line_of = HashMap::default();
    let changes = |index: usize| matches!(draft.block(index).purpose(), Purpose::Edit | Purpose::Write);
    for &index in sent {
        let Some(call) = draft.block(index).tool() else { continue };
        if !changes(index) && !matches!(call.purpose(), Purpose::Read | Purpose::Shell) {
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
    let line = |block: usize| {
        let text = insertions::list_line(draft.planner.numbering.fresh(block), &draft.block(block).label(project));
        Line { block, weight: Size::of(&text).weight }
    };
    (named.into_iter().map(line).collect(), line_of)
}
