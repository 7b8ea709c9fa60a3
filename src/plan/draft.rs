//! A plan in the making, which knows its size after every change.

use std::ops::Range;
use std::sync::LazyLock;

use super::note::Note;
use super::{CLOSING_REPLY, Fate, Insertion, InsertionKind, Planner, Recipe, Rule};
use crate::model::{Block, Content, Conversation, Text, TurnKind};
use crate::{Error, Result};

static OPENING: LazyLock<Text> = LazyLock::new(|| "[This session continues earlier work.]".into());
static EMPTIED: LazyLock<Text> = LazyLock::new(|| "[Work omitted.]".into());
static CLOSING: LazyLock<Text> = LazyLock::new(|| CLOSING_REPLY.into());

pub struct Draft<'a> {
    pub planner: &'a Planner,
    pub conversation: &'a Conversation,
    pub fates: Vec<Fate>,
    /// One for each of the conversation's turns.
    pub turns: Vec<TurnState>,
    /// How many numbered turns are in the context that is cloned, before any drop.
    pub turn_count: usize,
    /// Whether a compaction is being undone.
    pub restores: bool,
    /// What dropped work read and changed. Only fitting leaves one.
    pub note: Option<Note<'a>>,
    /// The `model` tokens of each block under its fate.
    sizes: Vec<u64>,
    /// Their sum, with the fixed overhead.
    total: u64,
    /// How many turns have lost everything that the model said in them.
    emptied: u64,
}

pub struct TurnState {
    pub blocks: Range<usize>,
    /// Its index among the numbered turns in context. `None` for any other.
    pub index: Option<usize>,
    /// The index that percentages go by: its own, or that of the turn before it.
    pub rank: usize,
    pub cancelled: bool,
    pub pinned: bool,
    pub dropped: bool,
    /// Whether a band has summarised its replies.
    pub is_summarised: bool,
    /// Of the model's blocks that are sent: how many there were, and how many survive.
    answers: (usize, usize),
}

impl TurnState {
    fn is_emptied(&self) -> bool {
        self.index.is_some() && !self.dropped && matches!(self.answers, (1.., 0))
    }
}

fn is_answer(block: &Block) -> bool {
    block.sent && block.is_from_model()
}

impl<'a> Draft<'a> {
    /// Starts from the context that the recipe clones, with nothing cut.
    pub fn new(planner: &'a Planner, recipe: &Recipe) -> Result<Self> {
        let conversation = planner.conversation();
        let count = conversation.turn_count();
        let named = [recipe.pin.last(), recipe.drop.last(), recipe.up_to];
        if let Some(turn) = named.into_iter().flatten().find(|turn| !(1..=count).contains(turn)) {
            return Err(Error::invalid(format!(
                "there is no turn {turn}: the session has {}",
                crate::text::count(count, "turn")
            )));
        }
        let last = conversation.turns.iter().find(|turn| recipe.up_to.is_some() && turn.number() == recipe.up_to);
        let end = last.map_or(conversation.blocks.len(), |turn| turn.blocks.end);
        let restores =
            recipe.restore_compacted && conversation.blocks.iter().any(|b| b.forgotten_at.is_some_and(|at| at < end));
        let fate = |(index, block): (usize, &Block)| match block.content {
            _ if index >= end && block.forgotten_at.is_none() => Fate::Drop(Rule::Turns),
            _ if index >= end => Fate::Gone,
            Content::Summary(_) if restores => Fate::Gone,
            _ if !restores && block.forgotten_at.is_some_and(|at| at < end) => Fate::Gone,
            _ => Fate::Keep,
        };
        let fates: Vec<Fate> = conversation.blocks.iter().enumerate().map(fate).collect();
        let sizes: Vec<u64> =
            conversation.blocks.iter().zip(&fates).map(|(b, fate)| fate.tokens(b, planner.model)).collect();
        let (mut turns, mut turn_count) = (Vec::with_capacity(conversation.turns.len()), 0_usize);
        for turn in &conversation.turns {
            let mut live = turn.blocks.clone().filter(|&at| fates[at].survives()).map(|at| &conversation.blocks[at]);
            let answers = live.clone().filter(|block| is_answer(block)).count();
            let has_prompt = live.any(|block| matches!(block.content, Content::Prompt(_)));
            let index = (has_prompt && turn.number().is_some()).then_some(turn_count);
            turn_count += usize::from(index.is_some());
            let pinned = turn.number().filter(|&number| recipe.pin.contains(number));
            if let Some(number) = pinned.filter(|&number| !has_prompt || recipe.drop.contains(number)) {
                let cause = if has_prompt || turn.blocks.start >= end {
                    "left out"
                } else {
                    "compacted; add --restore-compacted"
                };
                return Err(Error::invalid(format!("turn {number} is pinned, but also {cause}")));
            }
            turns.push(TurnState {
                blocks: turn.blocks.clone(),
                index,
                rank: turn_count.saturating_sub(1),
                cancelled: has_prompt && turn.kind == TurnKind::Cancelled,
                pinned: pinned.is_some(),
                dropped: false,
                is_summarised: false,
                answers: (answers, answers),
            });
        }
        let total = planner.model.fixed() + sizes.iter().sum::<u64>();
        Ok(Self { planner, conversation, fates, turns, turn_count, restores, note: None, sizes, total, emptied: 0 })
    }

    /// Where a turn stands, from 0 up to 100.
    pub fn position(&self, turn: usize) -> f64 {
        (self.turns[turn].rank * 100) as f64 / self.turn_count.max(1) as f64
    }

    /// Whether a turn is in the oldest `percent`. Short of 100, that spares the newest of several turns.
    pub fn is_among_oldest(&self, turn: usize, percent: f64) -> bool {
        let is_newest = self.turn_count > 1 && self.turns[turn].rank + 1 == self.turn_count;
        self.position(turn) < percent && (percent >= 100.0 || !is_newest)
    }

    /// Each surviving block of the turns that are not pinned, oldest first, with its turn.
    pub fn cuttable(&self) -> Vec<(usize, usize)> {
        let open = self.turns.iter().enumerate().filter(|(_, turn)| !turn.pinned && !turn.dropped);
        let blocks = open.flat_map(|(index, turn)| turn.blocks.clone().map(move |block| (index, block)));
        blocks.filter(|&(_, block)| self.fates[block].survives()).collect()
    }

    pub fn size(&self, block: usize) -> u64 {
        self.sizes[block]
    }

    pub fn size_as(&self, block: usize, fate: &Fate) -> u64 {
        fate.tokens(&self.conversation.blocks[block], self.planner.model)
    }

    /// Changes the fate of a block that survives so far.
    pub fn set(&mut self, turn: usize, index: usize, fate: Fate) {
        if !self.fates[index].survives() {
            return;
        }
        let block = &self.conversation.blocks[index];
        let size = self.size_as(index, &fate);
        self.total = self.total - std::mem::replace(&mut self.sizes[index], size) + size;
        if !fate.survives() {
            self.update(turn, |state| state.answers.1 -= usize::from(is_answer(block)));
            if let Some((note, call)) = self.note.as_mut().zip(block.tool()) {
                note.add(call);
            }
        }
        self.fates[index] = fate;
    }

    fn update(&mut self, turn: usize, change: impl FnOnce(&mut TurnState)) {
        let state = &mut self.turns[turn];
        self.emptied -= u64::from(state.is_emptied());
        change(state);
        self.emptied += u64::from(state.is_emptied());
    }

    /// Drops a turn, with the cancelled requests that follow it. A compaction's summary belongs to no turn.
    pub fn drop_turn(&mut self, turn: usize, rule: Rule) {
        let followers = self.turns[turn + 1..].iter().take_while(|next| next.cancelled && rule == Rule::Turns).count();
        for turn in turn..=turn + followers {
            self.update(turn, |state| state.dropped = true);
            for block in self.turns[turn].blocks.clone() {
                if !matches!(self.conversation.blocks[block].content, Content::Summary(_)) {
                    self.set(turn, block, Fate::Drop(rule));
                }
            }
        }
    }

    /// The clone's size in `model` tokens.
    pub fn total(&self) -> u64 {
        self.total + self.insertions().iter().map(|insertion| self.planner.model.text(&insertion.text)).sum::<u64>()
    }

    /// Whether the clone is within a budget. The exact size is worked out only when a quick bound cannot tell.
    pub fn fits(&self, budget: u64) -> bool {
        let model = self.planner.model;
        let note = self.note.as_ref().and_then(Note::text).map_or(0, |text| model.text(text));
        let placeholders = if self.alternates() { self.emptied.saturating_sub(1) * model.text(&EMPTIED) } else { 0 };
        self.total + note + placeholders <= budget && self.total() <= budget
    }

    fn alternates(&self) -> bool {
        self.conversation.store.alternates
    }

    pub fn insertions(&self) -> Vec<Insertion> {
        let blocks = &self.conversation.blocks;
        let is_sent = |index: &usize| blocks[*index].sent && self.fates[*index].survives();
        let insertion = |before, kind, text: &Text| Insertion { before, kind, text: text.clone() };
        let mut note = self.note.as_ref().and_then(Note::text);
        let mut insertions = Vec::new();
        for turn in self.turns.iter().filter(|turn| turn.index.is_some() && !turn.dropped) {
            let first_answer = || turn.blocks.clone().find(|&at| blocks[at].is_from_model()).unwrap_or(turn.blocks.end);
            if let Some(note) = note.take() {
                insertions.push(insertion(first_answer(), InsertionKind::Note, note));
            } else if turn.is_emptied() && self.alternates() {
                insertions.push(insertion(first_answer(), InsertionKind::Placeholder, &EMPTIED));
            }
        }
        if !self.alternates() {
            return insertions;
        }
        if let Some(first) = (0..blocks.len()).find(is_sent).filter(|&first| blocks[first].is_from_model()) {
            insertions.insert(0, insertion(first, InsertionKind::Opening, &OPENING));
        }
        if let Some(last) = (0..blocks.len()).rfind(is_sent)
            && !matches!(blocks[last].content, Content::Reply(_))
            && insertions.last().is_none_or(|insertion| insertion.before <= last)
        {
            insertions.push(insertion(last + 1, InsertionKind::Placeholder, &CLOSING));
        }
        insertions
    }
}
