//! The forms that one block can take under a budget.

use std::borrow::Cow;

use super::super::inputs::{self, BulkyArgument, ReducedInput};
use super::super::pieces::{self, Piece, PieceKind, SplitAt};
use super::super::{Fate, Planner, Rule};
use crate::model::size::TextSize;
use crate::model::{Block, BlockIndex, ClonePolicy, Content, Text, marks};

/// A block that is whole so far, taken apart. It holds none of the text, which would be a second copy of the session.
#[derive(Debug)]
pub struct SplitBlock {
    /// Of its text; for a call, of the result.
    pub pieces: Vec<Piece>,
    pub mark: String,
    pub mark_weight: u64,
    /// The bits of the [`ArgumentGroup`]s of bulky arguments that a call has.
    pub groups: usize,
    /// A call's input without the groups whose bits are set in the index, and what that weighs with its line.
    inputs: [Option<Box<(ReducedInput, u64)>>; 4],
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
    /// Also returns a call's bulky arguments. `text` is the block's own, decoded.
    pub fn new(planner: &Planner, index: BlockIndex, text: &str) -> (Self, Vec<BulkyArgument>) {
        let block = &planner.conversation.blocks[index];
        let has_unseen = planner.calibrated.block_tokens[index].non_text > 0;
        let split_at = match &block.content {
            Content::Reply(_) => Some(SplitAt::Paragraphs),
            Content::Tool(call) => (!has_unseen && call.user_words.is_none()).then_some(SplitAt::Lines),
            Content::Summary(_) => Some(SplitAt::Lines),
            _ => matches!(block.policy, ClonePolicy::Divisible | ClonePolicy::Required).then_some(SplitAt::Lines),
        };
        let number = planner.cut_numbers.partial(index);
        let pieces =
            split_at.map_or_else(|| vec![one_piece(block, text)], |split_at| pieces::split(text, split_at, number));
        let mark = marks::mark(number);
        let mark_weight = TextSize::measure(&mark).weight;
        let mut form = Self { pieces, mark, mark_weight, groups: 0, inputs: Default::default() };
        let call = match block.tool() {
            // Saying in its result that an argument is gone would cost a call its pictures.
            Some(call) if !has_unseen => call,
            _ => return (form, Vec::new()),
        };
        let bulky = inputs::bulky(call);
        form.groups = bulky.iter().fold(0, |groups, argument| groups | ArgumentGroup::holding(argument).bit());
        for missing in (1..form.inputs.len()).filter(|missing| missing & !form.groups == 0) {
            let gone = bulky.iter().filter(|argument| ArgumentGroup::holding(argument).bit() & missing != 0);
            let keys: Vec<&str> = gone.map(|argument| argument.key.as_str()).collect();
            form.inputs[missing] = inputs::without(call, &keys, &form.mark).map(|reduced| {
                let weight = reduced.input.size().weight + TextSize::measure(&reduced.line).weight;
                Box::new((reduced, weight))
            });
        }
        (form, bulky)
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
            if kept == [false] { self.mark.clone() } else { pieces::render(&whole(), staying, &self.mark) }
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
