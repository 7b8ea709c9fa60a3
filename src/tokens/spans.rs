//! The requests whose size a session records, each with the blocks that it was the first to hold.

use std::ops::RangeInclusive;

use super::{Estimator, formula, plain_size};
use crate::model::models::Model;
use crate::model::{Content, Conversation};

/// Tokenizers differ by less than this. Anything beyond it has another cause.
pub const PERMILLE: RangeInclusive<u64> = 500..=2500;

/// The formula's own weight, in tokens of growth, against what a session shows.
const PRIOR: u64 = 3000;

pub struct Span {
    /// An index of the conversation's steps.
    pub step: usize,
    /// What the API counted.
    pub input: u64,
    /// By how much that exceeds the request before. `None` for the first, and the first after a compaction.
    pub growth: Option<i64>,
    /// What was added since the request before, or else all that the request held.
    pub blocks: Vec<usize>,
}

pub fn of(conversation: &Conversation) -> Vec<Span> {
    let blocks = &conversation.blocks;
    let mut spans: Vec<Span> = Vec::new();
    // The blocks in context so far, of which those from `counted` on are in no span yet.
    let mut live = Vec::new();
    let mut counted = 0;
    let mut next = 0;
    let mut previous: Option<u64> = None;
    for (step, recorded) in conversation.steps.iter().enumerate() {
        let Some(input) = recorded.usage.input else { continue };
        for (index, block) in blocks.iter().enumerate().take(recorded.start).skip(next) {
            if matches!(block.content, Content::Summary(_)) {
                live.retain(|&earlier: &usize| blocks[earlier].forgotten_at != Some(index));
                counted = 0;
                previous = None;
            }
            if block.sent && block.forgotten_at.is_none_or(|at| at > index) {
                live.push(index);
            }
        }
        let growth = previous.map(|previous| input as i64 - previous as i64);
        spans.push(Span { step, input, growth, blocks: live[counted..].to_vec() });
        counted = live.len();
        next = recorded.start;
        previous = Some(input);
    }
    spans
}

impl Span {
    /// The formula and the real size of its text, where nothing else of unknown size came with it.
    fn text_growth(&self, conversation: &Conversation, model: Model) -> Option<(u64, u64)> {
        let mut actual = u64::try_from(self.growth?).ok()?;
        let mut expected = 0;
        for &index in &self.blocks {
            let block = &conversation.blocks[index];
            if formula::of_attachments(block, model) > 0 {
                return None;
            }
            if block.signature_chars > 0 {
                let step = conversation.steps.get(conversation.steps_up_to(index).checked_sub(1)?)?;
                actual = actual.checked_sub(step.usage.thinking?)?;
            }
            expected += formula::of_text(block);
        }
        Some((expected, actual))
    }
}

/// The running ratio of a session's tokens to the formula's.
struct Ratio {
    expected: u64,
    actual: u64,
}

impl Ratio {
    fn new(permille: u64) -> Self {
        Self { expected: PRIOR, actual: PRIOR * permille / 1000 }
    }

    /// A step far from its formula holds something that the file does not, and says nothing of the text.
    fn learn(&mut self, (expected, actual): (u64, u64)) {
        if (expected / 3..=expected * 2).contains(&actual) {
            self.expected += expected;
            self.actual += actual;
        }
    }

    fn permille(&self) -> u64 {
        (self.actual * 1000 / self.expected).clamp(*PERMILLE.start(), *PERMILLE.end())
    }
}

/// The session's tokens for a thousand of the formula's, starting from a guess.
pub fn learn_permille(spans: &[Span], conversation: &Conversation, model: Model, guess: u64) -> u64 {
    let mut ratio = Ratio::new(guess);
    for growth in spans.iter().filter_map(|span| span.text_growth(conversation, model)) {
        ratio.learn(growth);
    }
    ratio.permille()
}

/// The growth from one request to the next, and what an estimator made of it from earlier requests alone.
#[derive(Debug, Clone, Copy)]
pub struct Growth {
    /// By the estimator.
    pub predicted: u64,
    /// By the API.
    pub actual: u64,
}

/// Replays the requests of a session that added only text, for measuring an estimator.
pub fn growth(conversation: &Conversation, estimator: Estimator) -> Vec<Growth> {
    let model = Model::named(conversation.model.as_deref().unwrap_or_default());
    let mut ratio = Ratio::new(formula::usual_permille(model));
    let mut growth = Vec::new();
    for span in of(conversation) {
        let Some((expected, actual @ 1..)) = span.text_growth(conversation, model) else { continue };
        let blocks = span.blocks.iter().map(|&index| &conversation.blocks[index]);
        let predicted = match estimator {
            Estimator::Model => expected * ratio.permille() / 1000,
            plain => {
                blocks.map(|block| plain_size(block.tool().map(|call| &call.input), block.sent_text(), plain)).sum()
            }
        };
        growth.push(Growth { predicted, actual });
        ratio.learn((expected, actual));
    }
    growth
}
