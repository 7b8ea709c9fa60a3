//! One block, split into the parts that a budget can keep or cut one by one.

use std::borrow::Cow;
use std::ops::Range;

use super::super::inputs::{self, BulkyArgument, ReducedInput};
use super::super::labels::Label;
use super::super::pieces::{self, Piece, PieceKind, SplitAt};
use super::super::{Fate, Planner, Rule, pasted};
use crate::model::size::TextSize;
use crate::model::{Block, BlockIndex, ClonePolicy, Content, Text, marks};

/// Some 20 tokens. Cutting a result must save more than this.
const SLACK_WEIGHT: u64 = 2000;

/// A block that is whole so far, taken apart. It holds none of the text, which would be a second copy of the session.
#[derive(Debug)]
pub struct SplitBlock {
    /// Of its text; for a call, of the result.
    pub pieces: Vec<Piece>,
    /// The mark for the first gap in the text, which says what was cut, and the one for every other gap.
    first_mark: WeighedMark,
    later_mark: WeighedMark,
    /// The bits of the [`ArgumentGroup`]s of bulky arguments that a call has.
    pub groups: usize,
    /// A call's input without the groups whose bits are set in the index, and what that weighs with its line.
    inputs: [Option<Box<(ReducedInput, u64)>>; 4],
}

#[derive(Debug)]
struct WeighedMark {
    text: String,
    weight: u64,
}

impl WeighedMark {
    fn new(text: String) -> Self {
        Self { weight: TextSize::measure(&text).weight, text }
    }
}

/// The bulky arguments of a call stay or go in two groups.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ArgumentGroup {
    Current,
    /// Text that an edit replaced.
    Replaced,
}

impl ArgumentGroup {
    pub const ALL: [Self; 2] = [Self::Current, Self::Replaced];

    pub fn bit(self) -> usize {
        1 << self as usize
    }

    pub fn holding(argument: &BulkyArgument) -> Self {
        if argument.is_replaced { Self::Replaced } else { Self::Current }
    }
}

impl SplitBlock {
    /// Splits a prompt around what was pasted into it. `None` for a prompt that is all typed.
    pub fn of_prompt(planner: &Planner, index: BlockIndex, text: &str) -> Option<Self> {
        let block = &planner.conversation.blocks[index];
        // A slash command is sent inside the client's markup, which must stay whole.
        let pasted = if block.sent_as.is_none() { pasted::find(text) } else { Vec::new() };
        if pasted.is_empty() {
            return None;
        }
        let number = planner.cut_numbers.of_cut(index);
        let lines: usize = pasted.iter().map(|run| text.get(run.clone()).unwrap_or_default().lines().count()).sum();
        let was_shortened = planner.conversation.cuts.iter().any(|cut| cut.number == number);
        let size = if was_shortened { String::new() } else { format!(" of {}", crate::text::count(lines, "line")) };
        let mut first_mark = marks::labelled(number, &format!("part of a pasted log{size}"));
        let has_typed_words = pasted.iter().map(Range::len).sum::<usize>() < text.trim().len();
        if !has_typed_words {
            // A mark by itself would not open a turn.
            first_mark += " stood here.";
        }
        Some(Self::without_arguments(pieces::split_prompt(text, &pasted, number), first_mark, number))
    }

    fn without_arguments(pieces: Vec<Piece>, first_mark: String, number: u32) -> Self {
        Self {
            pieces,
            first_mark: WeighedMark::new(first_mark),
            later_mark: WeighedMark::new(marks::mark(number)),
            groups: 0,
            inputs: Default::default(),
        }
    }

    /// Also returns a call's bulky arguments. `text` is the block's own, decoded.
    pub fn new(planner: &Planner, index: BlockIndex, text: &str, label: &Label) -> (Self, Vec<BulkyArgument>) {
        let block = &planner.conversation.blocks[index];
        let has_unseen = planner.calibrated.block_tokens[index].non_text > 0;
        let split_at = match &block.content {
            Content::Reply(_) if !block.is_mark() => Some(SplitAt::Paragraphs),
            Content::Tool(call) => (!has_unseen && call.user_words.is_none()).then_some(SplitAt::Lines),
            Content::Summary(_) => Some(SplitAt::Lines),
            _ => matches!(block.policy, ClonePolicy::Divisible | ClonePolicy::Required).then_some(SplitAt::Lines),
        };
        let number = planner.cut_numbers.of_cut(index);
        let pieces = match split_at {
            Some(split_at) => pieces::split(text, split_at, number),
            None => vec![one_piece(block, text)],
        };
        let mut split = Self::without_arguments(pieces, label.mark_inside(block, number), number);
        // A result that is about as short as its mark stays.
        if block.tool().is_some() && !has_unseen && block.text().size().weight <= split.first_mark.weight + SLACK_WEIGHT
        {
            for piece in &mut split.pieces {
                piece.kind = PieceKind::Fixed;
            }
        }
        let call = match block.tool() {
            // Saying in its result that an argument is gone would cost a call its pictures.
            Some(call) if !has_unseen => call,
            _ => return (split, Vec::new()),
        };
        let bulky = inputs::bulky(call);
        split.groups = bulky.iter().fold(0, |groups, argument| groups | ArgumentGroup::holding(argument).bit());
        for missing in (1..split.inputs.len()).filter(|missing| missing & !split.groups == 0) {
            let gone = bulky.iter().filter(|argument| ArgumentGroup::holding(argument).bit() & missing != 0);
            let keys: Vec<&str> = gone.map(|argument| argument.key.as_str()).collect();
            split.inputs[missing] = inputs::without(call, &keys, &split.later_mark.text).map(|reduced| {
                let weight = reduced.input.size().weight + TextSize::measure(&reduced.line).weight;
                Box::new((reduced, weight))
            });
        }
        (split, bulky)
    }

    /// What the marks for so many gaps weigh.
    pub fn weight_of_marks(&self, gaps: u64) -> u64 {
        gaps.checked_sub(1).map_or(0, |later_gaps| self.first_mark.weight + later_gaps * self.later_mark.weight)
    }

    /// The weight of a call's input without some groups, with the line that says so.
    pub fn input_weight(&self, missing: usize) -> Option<u64> {
        self.inputs[missing].as_deref().map(|(_, weight)| *weight)
    }

    /// The block without some groups of arguments, and with only the pieces in `kept`, if that is not all of them.
    pub fn fate(&self, block: &Block, kept: Option<&[bool]>, missing: usize, rule: Rule) -> Fate {
        let whole = || block.sent_text().get();
        let shortened = kept.map(|kept| {
            let staying = self.pieces.iter().zip(kept).filter(|(_, kept)| **kept).map(|(piece, _)| piece.bytes.clone());
            // A picture has no text that could be seen to be missing.
            if kept == [false] {
                self.first_mark.text.clone()
            } else {
                pieces::render(&whole(), staying, &self.first_mark.text, &self.later_mark.text)
            }
        });
        match (self.inputs[missing].as_deref(), shortened) {
            (None, None) => Fate::Keep,
            (None, Some(text)) if block.tool().is_none() => Fate::Replace { text: text.into(), rule },
            (None, Some(text)) => Fate::Stub { input: None, output: Some(text.into()), rule },
            (Some((reduced, _)), text) => {
                let output = Text::from(format!("{}{}", reduced.line, text.map_or_else(whole, Cow::Owned)));
                Fate::Stub { input: Some(reduced.input.clone()), output: Some(output), rule }
            }
        }
    }
}

fn one_piece(block: &Block, text: &str) -> Piece {
    let holds_words = block.tool().is_some_and(|call| call.user_words.is_some());
    let kind = if holds_words { PieceKind::Fixed } else { PieceKind::Ranked };
    Piece { bytes: 0..text.len(), weight: block.sent_text().size().weight, kind }
}
