//! The requests whose size a session records, each with the blocks that it was the first to hold.

use std::ops::RangeInclusive;

use rayon::prelude::*;

use super::{Estimator, formula, plain_size};
use crate::model::models::Model;
use crate::model::{BlockIndex, Content, Conversation};

/// Tokenizers differ by less than this. Anything beyond it has another cause.
pub const PERMILLE: RangeInclusive<u64> = 500..=2500;

/// The formula's own weight, in tokens of growth, against what a session shows.
const PRIOR: u64 = 3000;

/// A step for which the session records usage.
pub struct Request {
    /// An index of the conversation's steps.
    pub step: usize,
    /// What the API counted.
    pub input: u64,
    /// By how much that exceeds the request before. `None` for the first, and the first after a compaction.
    pub growth: Option<i64>,
    /// What was added since the request before, or else all that the request held.
    pub blocks: Vec<BlockIndex>,
}

pub fn recorded(conversation: &Conversation) -> Vec<Request> {
    let blocks = &conversation.blocks;
    let mut requests = Vec::new();
    let mut context: Vec<BlockIndex> = Vec::new();
    // How many blocks of the context an earlier request already held.
    let mut already_sent = 0;
    // The copies that each trim puts into the context.
    let mut entering = foldhash::HashMap::<BlockIndex, Vec<BlockIndex>>::default();
    let mut next_block = BlockIndex(0);
    let mut previous_input: Option<u64> = None;
    for (step, recorded) in conversation.steps.iter().enumerate() {
        let Some(input) = recorded.usage.input else { continue };
        for index in BlockIndex::each(next_block.0..recorded.start.0) {
            let block = &blocks[index];
            if matches!(block.content, Content::Summary(_)) {
                context.retain(|&earlier| blocks[earlier].compacted_by != Some(index));
                context.extend(entering.remove(&index).unwrap_or_default());
                already_sent = 0;
                previous_input = None;
            }
            if let Some(trim) = block.enters_at {
                entering.entry(trim).or_default().extend(block.sent.then_some(index));
            } else if block.sent && block.compacted_by.is_none_or(|summary| summary > index) {
                context.push(index);
            }
        }
        let growth = previous_input.map(|previous| input as i64 - previous as i64);
        requests.push(Request { step, input, growth, blocks: context[already_sent..].to_vec() });
        already_sent = context.len();
        next_block = recorded.start;
        previous_input = Some(input);
    }
    requests
}

impl Request {
    /// The formula and the real size of the request's new text, where nothing else of unknown size came with it.
    fn text_growth(&self, conversation: &Conversation, model: Model) -> Option<(u64, u64)> {
        let mut actual = u64::try_from(self.growth?).ok()?;
        let mut expected = 0;
        for &index in &self.blocks {
            let block = &conversation.blocks[index];
            let ends_thinking = model.forgets_thinking && matches!(block.content, Content::Prompt(_));
            if ends_thinking || formula::of_attachments(block, model) > 0 {
                return None;
            }
            if block.signature_chars > 0 {
                let step = conversation.steps.get(conversation.steps_begun_by(index).checked_sub(1)?)?;
                actual = actual.checked_sub(step.usage.thinking?)?;
            }
            expected += formula::of_text(block, model);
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
pub fn learn_permille(requests: &[Request], conversation: &Conversation, model: Model, guess: u64) -> u64 {
    // This is the first to ask for the size of most texts, so it does the measuring.
    let growths: Vec<_> = requests.par_iter().filter_map(|request| request.text_growth(conversation, model)).collect();
    let mut ratio = Ratio::new(guess);
    for growth in growths {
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
    let model = Model::of_session(conversation);
    let mut ratio = Ratio::new(formula::usual_permille(model));
    let mut growth = Vec::new();
    for request in recorded(conversation) {
        let Some((expected, actual @ 1..)) = request.text_growth(conversation, model) else { continue };
        let blocks = request.blocks.iter().map(|&index| &conversation.blocks[index]);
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
