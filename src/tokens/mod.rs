//! The estimators. Nothing else counts tokens.

mod calibration;
mod ledger;

#[doc(hidden)]
pub use calibration::{Growth, growth};
pub use ledger::{Breakdown, Category, Ledger, TurnTokens};

pub use crate::model::size::Estimator;
use crate::model::{Block, Calibration, Content, Image, Text};

/// The `chars` estimate of a text: `ceil(characters / 4)`.
pub(crate) fn by_chars(text: &str) -> u64 {
    (text.chars().count() as u64).div_ceil(4)
}

/// What the API adds around a tool call with its result, and around any other block. Fitted with [`Size`].
const CALL_FRAME: u64 = 75;
const TEXT_FRAME: u64 = 6;

/// An estimator with one session's calibration.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Counter {
    pub estimator: Estimator,
    pub calibration: Calibration,
}

impl Counter {
    /// `model` before any calibration.
    pub const FORMULA: Self = Self { estimator: Estimator::Model, calibration: Calibration::NEUTRAL };

    /// What every request holds beside the conversation. Only `model` counts it.
    pub fn fixed(self) -> u64 {
        if self.estimator == Estimator::Model { self.calibration.overhead } else { 0 }
    }

    /// The size of a block if it is sent.
    pub fn block(self, block: &Block) -> u64 {
        match &block.content {
            Content::Tool(call) => self.call(&call.input, &call.output, &call.images),
            Content::Image(image) => self.framed(0, image_tokens(image)),
            _ => self.text(block.sent_text()),
        }
    }

    pub fn text(self, text: &Text) -> u64 {
        match text.size().tokens(self.estimator) {
            0 => 0,
            tokens => self.framed(tokens, TEXT_FRAME),
        }
    }

    pub fn call(self, input: &Text, output: &Text, images: &[Image]) -> u64 {
        let text = input.size().tokens(self.estimator) + output.size().tokens(self.estimator);
        self.framed(text, CALL_FRAME + images.iter().map(image_tokens).sum::<u64>())
    }

    /// Each block is rounded alone, so that sizes add up the same way in a forecast and in the clone.
    fn framed(self, text: u64, not_text: u64) -> u64 {
        match self.estimator {
            Estimator::Model => ((text + not_text) * self.calibration.permille).div_ceil(1000),
            Estimator::Words | Estimator::Chars => text,
        }
    }
}

/// Anthropic's rule: a token for 750 pixels, after scaling down to about 1,600 tokens.
fn image_tokens(image: &Image) -> u64 {
    const MOST: u64 = 1600;
    image.pixels.map_or(MOST, |(width, height)| (u64::from(width) * u64::from(height)).div_ceil(750).min(MOST))
}
