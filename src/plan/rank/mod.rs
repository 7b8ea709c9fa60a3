//! One ranking of everything that a budget may cut, the best first. It does not depend on the budget.
//!
//! `docs/cloning.md` gives the formula, and `docs/performance.md` what it scores.

mod candidates;
mod evidence;
mod history;
mod order;
mod split_block;

use std::sync::{Arc, Mutex, PoisonError};

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use self::candidates::Candidate;
use self::evidence::{LineHashes, TermRecency};
use self::history::History;
use self::order::{Queue, Queued};
pub use self::split_block::{ArgumentGroup, SplitBlock};
use super::draft::Draft;
use super::labels::{self, Label};
use super::pieces::PieceKind;
use super::{Protection, protect, tasks};
use crate::Result;
use crate::model::size::TextSize;
use crate::model::{Activity, Block, BlockIndex, Content, ToolPurpose, marks};
use crate::text;

// What each term of the formula weighs.
const OVERLAP: f32 = 1.6;
const REPEAT: f32 = 2.0;

// What a label's kind adds to its priority among the labels.
const CHANGE_LABEL: f32 = 3.0;
const FAILURE_LABEL: f32 = 3.0;
const OUTCOME_LABEL: f32 = 1.0;

/// What a label that says little, such as that of a search, adds to its priority among the parts of blocks.
const MINOR_LABEL: f32 = 2.0;

/// A prompt of no more bytes, such as "yes, both", makes sense only after the question that it answers.
const SHORT_ANSWER_BYTES: usize = 80;

/// So many blocks are taken apart together. More would only take memory.
const BATCH: usize = 512;

/// What can be put back of a block.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BlockPart {
    /// A call without its bulk, a prompt without what was pasted, or a mark in place of an attachment.
    Bare,
    /// The piece of the text at this position.
    Piece(usize),
    Arguments(ArgumentGroup),
    Whole,
}

/// What a label speaks of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Labelled {
    Block(BlockIndex),
    /// The cut of an earlier clone, by its position among the draft's inherited cuts.
    InheritedCut(usize),
}

/// A label as a mark shows it.
#[derive(Debug)]
pub struct LabelLine {
    pub text: String,
    /// The weight of its line in a mark for several cuts.
    pub weight_as_line: u64,
    /// The weight of a whole mark that has only this label.
    pub weight_alone: u64,
}

impl LabelLine {
    pub fn new(number: u32, label: &Label) -> Self {
        let text = label.line();
        Self {
            weight_as_line: TextSize::measure(&format!("#{number} {text}")).weight,
            weight_alone: TextSize::measure(&marks::labelled(number, &text)).weight,
            text,
        }
    }
}

/// Something that can be put back into a clone that holds only what it must.
#[derive(Debug)]
pub enum Ranked {
    Part(BlockIndex, BlockPart),
    Label(Labelled, Box<LabelLine>),
}

#[derive(Debug)]
pub struct Ranking {
    pub order: Vec<Ranked>,
    /// For each block that is whole so far and may be cut.
    pub split_blocks: Vec<Option<SplitBlock>>,
    /// The reads of files that were written anew later.
    pub obsolete_reads: HashSet<BlockIndex>,
    /// The label of the last call on each task, which gives the task's current state.
    pub task_labels: HashMap<BlockIndex, Label>,
}

/// All that a ranking depends on.
#[derive(Debug, PartialEq, Eq)]
struct RankingKey {
    /// For each block that is sent, whether it is whole, and its protection.
    blocks: Vec<Option<(bool, Option<Protection>)>>,
    /// The position and the number of each inherited cut that a mark stands for.
    marked_cuts: Vec<(usize, u32)>,
}

/// The last ranking, since a budget is mostly tried many times on one recipe.
#[derive(Debug, Default)]
pub struct RankingCache(Mutex<Option<(RankingKey, Arc<Ranking>)>>);

/// `marked_cuts` are the positions of the inherited cuts whose labels are ranked too.
pub fn ranking(draft: &Draft, marked_cuts: &[usize]) -> Result<Arc<Ranking>> {
    let state = |index| draft.sends(index).then(|| (draft.is_whole(index), draft.protection[index]));
    let key = RankingKey {
        blocks: draft.conversation.block_indexes().map(state).collect(),
        marked_cuts: marked_cuts.iter().map(|&position| (position, draft.inherited_cuts[position].number)).collect(),
    };
    let cache = || draft.planner.ranking_cache.0.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, ranking)) = cache().as_ref().filter(|(known, _)| *known == key) {
        return Ok(Arc::clone(ranking));
    }
    let ranking = Arc::new(rank(draft, marked_cuts)?);
    *cache() = Some((key, Arc::clone(&ranking)));
    Ok(ranking)
}

fn rank(draft: &Draft, marked_cuts: &[usize]) -> Result<Ranking> {
    let sent: Vec<BlockIndex> = draft.sent().collect();
    let mut history = History::new(draft, &sent, marked_cuts);
    let terms = term_recency(draft, &sent, &history);
    let SplitSession { split_blocks, mut candidates, labels } = split_session(draft, &sent, &history, &terms)?;

    let mut task_labels = HashMap::default();
    let mut never_kept = HashSet::default();
    for task in tasks::histories(draft) {
        history.superseded.extend(&task.calls);
        // By itself, the call that created a finished task would make it look open, and the last would not name it.
        never_kept.extend(task.calls.iter().copied().filter(|_| task.is_finished));
        let subject = labels::phrase(&format!("task {}", task.subject), text::PHRASE_CHARS);
        let outcome = task.status.as_deref().map(|status| labels::phrase(status, text::WORD_CHARS));
        task_labels.extend(task.calls.last().map(|&last| (last, Label { activity: Activity::Task, subject, outcome })));
    }
    candidates.retain(|candidate| !never_kept.contains(&candidate.block));

    let closing_parts = closing_parts(draft, &split_blocks);
    let worth = terms.worth(candidates.iter().map(|candidate| &candidate.overlap));
    let queue_part = |Candidate { block, part, overlap, bonus, tokens }| {
        let queue = match protection_of(draft, block, part) {
            Some(reason) => Queue::Protected(reason),
            None if closing_parts.contains(&(block, piece_of(part))) => Queue::ClosingReplies,
            None if history.superseded.contains(&block) => Queue::Superseded,
            None => Queue::Work,
        };
        let priority = match queue {
            // The question at the end of a reply counts as one step newer, so it goes ahead of that reply's start.
            Queue::ClosingReplies if piece_of(part) != Some(0) => recency(history.age(block).saturating_sub(1)),
            // Strictly the newest first, so that a claim does not stay while a later one that corrects it is cut.
            Queue::ClosingReplies => recency(history.age(block)),
            _ => {
                // The text of a file that is being edited is needed again, however long ago it was read.
                let is_text = part != BlockPart::Bare;
                let file_age = history.edited_file_ages.get(&block).copied().filter(|_| is_text);
                let recency = recency(history.age(block)).midpoint(recency(file_age.unwrap_or(history.age(block))));
                recency + OVERLAP * overlap.score(&worth) - REPEAT * overlap.repeat + bonus
            }
        };
        Queued { ranked: Ranked::Part(block, part), queue, priority, tokens }
    };
    let mut queued: Vec<Queued> = candidates.into_par_iter().map(queue_part).collect();
    for &index in sent.iter().rev() {
        // What is protected goes back at one stroke if it can, and else piece by piece.
        if let Some(reason) = draft.protection[index]
            && !reason.is_user_owned()
            && reason != Protection::ClosingReply
        {
            let ranked = Ranked::Part(index, BlockPart::Whole);
            queued.push(Queued { ranked, queue: Queue::Protected(reason), priority: f32::MAX, tokens: 0 });
        }
    }
    queued.extend(queue_labels(draft, labels, &task_labels, marked_cuts, &history));

    let is_read = |index: &BlockIndex| draft.block(*index).purpose() == ToolPurpose::Read;
    let obsolete_reads = history.overwritten.into_iter().filter(is_read).collect();
    Ok(Ranking { order: order::merge(queued), split_blocks, obsolete_reads, task_labels })
}

fn recency(age: usize) -> f32 {
    -(2.0 + age as f32).ln()
}

/// Every block of a clone, taken apart. The candidates and the labels run from the newest block back.
struct SplitSession {
    split_blocks: Vec<Option<SplitBlock>>,
    candidates: Vec<Candidate>,
    labels: Vec<(BlockIndex, Label)>,
}

/// Goes from the newest block back, since a line counts against a piece if a later piece shows it too.
fn split_session(draft: &Draft, sent: &[BlockIndex], history: &History, terms: &TermRecency) -> Result<SplitSession> {
    let split_blocks = draft.fates.iter().map(|_| None).collect();
    let mut session = SplitSession { split_blocks, candidates: Vec::new(), labels: Vec::new() };
    let mut shown_later = LineHashes::default();
    for batch in sent.rchunks(BATCH) {
        draft.progress.check()?;
        let blocks: Vec<_> =
            batch.par_iter().map(|&index| candidates::of_block(draft, index, history, terms)).collect();
        for (&index, mut block) in batch.iter().zip(blocks).rev() {
            session.split_blocks[index] = block.split;
            session.labels.push((index, block.label));
            for candidate in &mut block.candidates {
                candidate.overlap.compare(&shown_later);
            }
            for mut candidate in block.candidates {
                let lines = candidate.overlap.take_lines();
                // What an edit replaced is no longer in the file, so it stands in for nothing.
                if candidate.part != BlockPart::Arguments(ArgumentGroup::Replaced) {
                    shown_later.extend(lines);
                }
                session.candidates.push(candidate);
            }
        }
    }
    Ok(session)
}

/// The protection that holds for one part of a block.
fn protection_of(draft: &Draft, index: BlockIndex, part: BlockPart) -> Option<Protection> {
    match draft.protection[index]? {
        Protection::ClosingReply if piece_of(part) != Some(0) => None,
        // What is left to cut of a call that holds the user's words is only its arguments.
        Protection::UserWords if draft.block(index).purpose() == ToolPurpose::Plan => Some(Protection::Plan),
        Protection::UserWords | Protection::Pinned => None,
        reason => Some(reason),
    }
}

/// The position of the piece that a part is. A block that is not split is its own first piece.
fn piece_of(part: BlockPart) -> Option<usize> {
    match part {
        BlockPart::Piece(position) => Some(position),
        BlockPart::Whole => Some(0),
        BlockPart::Bare | BlockPart::Arguments(_) => None,
    }
}

/// The first piece of each turn's closing reply, and its last piece too where a short answer follows.
fn closing_parts(draft: &Draft, split_blocks: &[Option<SplitBlock>]) -> HashSet<(BlockIndex, Option<usize>)> {
    let conversation = draft.conversation;
    let mut parts = HashSet::default();
    for index in protect::closing_replies(draft) {
        parts.insert((index, Some(0)));
        let next_turn = conversation.turns.get(conversation.turn_holding(index).0 + 1);
        let next_prompt = next_turn.and_then(|turn| conversation.prompt_block(turn));
        if next_prompt.is_some_and(|prompt| prompt.text().stored().len() <= SHORT_ANSWER_BYTES)
            && let Some(split) = &split_blocks[index]
            && let Some(last) = split.pieces.iter().rposition(|piece| piece.kind == PieceKind::Ranked)
        {
            parts.insert((index, Some(last)));
        }
    }
    parts
}

/// Queues the labels of the blocks, which come newest first, and those of the earlier clones' cuts.
fn queue_labels(
    draft: &Draft,
    block_labels: Vec<(BlockIndex, Label)>,
    task_labels: &HashMap<BlockIndex, Label>,
    marked_cuts: &[usize],
    history: &History,
) -> Vec<Queued> {
    let mut labels = Vec::new();
    for (index, label) in block_labels {
        let label = match task_labels.get(&index) {
            Some(task_label) => task_label.clone(),
            None if history.superseded.contains(&index) || Activity::of_block(draft.block(index)).is_none() => continue,
            None => label,
        };
        labels.push((history.age(index), Labelled::Block(index), draft.planner.cut_numbers.of_cut(index), label));
    }
    for &position in marked_cuts.iter().rev() {
        let cut = &draft.inherited_cuts[position];
        labels.push((history.cut_age(position), Labelled::InheritedCut(position), cut.number, Label::of_cut(cut)));
    }
    labels.sort_by_key(|(age, ..)| *age);

    let mut queued = Vec::new();
    let mut said_later = HashSet::default();
    for (age, subject, number, label) in labels {
        let line = LabelLine::new(number, &label);
        let is_repeat = !said_later.insert(line.text.clone());
        let (queue, bonus) = match label.activity {
            // The first words of a reply, or a todo list that has changed since, would say too little or mislead.
            Activity::Reply => continue,
            Activity::Task if label.outcome.is_none() => continue,
            // Without it, a mark would name a later success and hide the failure or the edit before it.
            _ if is_repeat && (label.is_failure() || label.activity == Activity::Edit) => {
                (Queue::Labels, OUTCOME_LABEL)
            }
            _ if is_repeat => (Queue::Work, 0.0),
            _ if label.is_failure() => (Queue::Labels, FAILURE_LABEL),
            Activity::Edit | Activity::Task | Activity::Prompt => (Queue::Labels, CHANGE_LABEL),
            Activity::Command if label.outcome.is_some() => (Queue::Labels, OUTCOME_LABEL),
            Activity::Command | Activity::Read => (Queue::Labels, 0.0),
            _ => (Queue::Work, MINOR_LABEL),
        };
        let tokens = line.weight_as_line / 100;
        queued.push(Queued {
            ranked: Ranked::Label(subject, Box::new(line)),
            queue,
            priority: recency(age) + bonus,
            tokens,
        });
    }
    queued
}

/// What the user and the model wrote, as opposed to what they were shown.
fn written(block: &Block) -> Option<String> {
    match &block.content {
        Content::Prompt(text) | Content::Interjection(text) | Content::Reply(text) => Some(text.get().into_owned()),
        Content::Tool(call) => Some(call.argument_text()),
        _ => None,
    }
}

fn term_recency(draft: &Draft, sent: &[BlockIndex], history: &History) -> TermRecency {
    let newest_prompt = sent.iter().rfind(|&&index| matches!(draft.block(index).content, Content::Prompt(_)));
    let terms_of = |&index: &BlockIndex| -> Vec<u64> {
        written(draft.block(index)).map(|text| evidence::terms(&text)).unwrap_or_default()
    };
    let terms: Vec<Vec<u64>> = sent.par_iter().map(terms_of).collect();
    let mut recency = TermRecency::default();
    for (&index, terms) in sent.iter().zip(terms) {
        // What was asked for last, and what is still to do, stay current however long the work takes.
        let is_current = Some(&index) == newest_prompt || draft.protection[index] == Some(Protection::Todo);
        recency.add(&terms, if is_current { 0 } else { history.age(index) });
    }
    recency
}
