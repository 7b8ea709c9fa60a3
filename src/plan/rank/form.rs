//! The forms that one block can take under a budget.

use super::super::inputs::{self, Bulky, Reduced};
use super::super::pieces::{self, Grain, Kind, Piece};
use super::super::{Fate, Planner, Rule};
use crate::model::size::Size;
use crate::model::{Block, Content, Keeping, Text, marks};

/// A block that is whole so far, taken apart.
#[derive(Debug)]
pub struct Form {
    /// Its text; for a call, the result.
    pub text: String,
    pub pieces: Vec<Piece>,
    pub mark: String,
    pub mark_weight: u64,
    /// The text of a call's bulky arguments, by [`Group`].
    pub arguments: [Option<String>; 2],
    /// A call's input without the groups whose bits are set in the index, and what that weighs with its line.
    inputs: [Option<(Reduced, u64)>; 4],
}

/// The bulky arguments of a call stay or go in two groups.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Group {
    Current,
    /// Text that an edit replaced.
    Replaced,
}

impl Group {
    pub const ALL: [Self; 2] = [Self::Current, Self::Replaced];

    pub fn bit(self) -> usize {
        1 << self as usize
    }

    fn of(argument: &Bulky) -> Self {
        if argument.is_replaced { Self::Replaced } else { Self::Current }
    }
}

impl Form {
    pub fn new(planner: &Planner, index: usize) -> Self {
        let block = &planner.conversation.blocks[index];
        let text = block.sent_text().get().into_owned();
        let has_unseen = planner.account.prices[index].unseen > 0;
        let grain = match &block.content {
            Content::Reply(_) => Some(Grain::Paragraphs),
            Content::Tool(call) => (!has_unseen && call.said.is_none()).then_some(Grain::Lines),
            Content::Summary(_) => Some(Grain::Lines),
            _ => matches!(block.keeping, Keeping::Divisible | Keeping::Required).then_some(Grain::Lines),
        };
        let number = planner.numbering.partial(index);
        let pieces = grain.map_or_else(|| vec![one_piece(block, &text)], |grain| pieces::split(&text, grain, number));
        let mark = marks::mark(number);
        let mark_weight = Size::of(&mark).weight;
        let mut form = Self { text, pieces, mark, mark_weight, arguments: [None, None], inputs: Default::default() };
        // Saying in its result that an argument is gone would cost a call its pictures.
        if let Some(call) = block.tool().filter(|_| !has_unseen) {
            let bulky = inputs::bulky(call);
            for argument in &bulky {
                form.arguments[Group::of(argument) as usize].get_or_insert_default().push_str(&argument.text());
            }
            for missing in
                (1..form.inputs.len()).filter(|missing| missing & !form.all_groups() == 0).collect::<Vec<_>>()
            {
                let gone = bulky.iter().filter(|argument| Group::of(argument).bit() & missing != 0);
                let keys: Vec<&str> = gone.map(|argument| argument.key.as_str()).collect();
                form.inputs[missing] = inputs::without(call, &keys, &form.mark).map(|reduced| {
                    let weight = reduced.input.size().weight + Size::of(&reduced.line).weight;
                    (reduced, weight)
                });
            }
        }
        form
    }

    /// The bits of the groups that it has.
    pub fn all_groups(&self) -> usize {
        Group::ALL.into_iter().filter(|&group| self.arguments[group as usize].is_some()).map(Group::bit).sum()
    }

    pub fn text_of(&self, piece: &Piece) -> &str {
        self.text.get(piece.bytes.clone()).unwrap_or_default()
    }

    /// The weight of a call's input without some groups, with the line that says so.
    pub fn input_weight(&self, missing: usize) -> Option<u64> {
        self.inputs[missing].as_ref().map(|(_, weight)| *weight)
    }

    /// The block without some groups of arguments, and with only the pieces in `kept`, if that is not all of them.
    pub fn fate(&self, block: &Block, kept: Option<&[bool]>, missing: usize, rule: Rule) -> Fate {
        let shortened = kept.map(|kept| {
            let staying = self.pieces.iter().zip(kept).filter(|(_, kept)| **kept).map(|(piece, _)| piece.bytes.clone());
            // A picture has no text that could be seen to be missing.
            if kept == [false] { self.mark.clone() } else { pieces::render(&self.text, staying, &self.mark) }
        });
        match (&self.inputs[missing], shortened) {
            (None, None) => Fate::Keep,
            (None, Some(text)) if block.tool().is_none() => Fate::Replace { text: text.into(), rule },
            (None, Some(text)) => Fate::Stub { input: None, output: Some(text.into()), rule },
            (Some((reduced, _)), text) => {
                let output = Text::from(format!("{}{}", reduced.line, text.as_deref().unwrap_or(&self.text)));
                Fate::Stub { input: Some(reduced.input.clone()), output: Some(output), rule }
            }
        }
    }
}

fn one_piece(block: &Block, text: &str) -> Piece {
    let holds_words = block.tool().is_some_and(|call| call.said.is_some());
    let kind = if holds_words { Kind::Fixed } else { Kind::Ranked };
    Piece { bytes: 0..text.len(), weight: block.sent_text().size().weight, kind }
}
