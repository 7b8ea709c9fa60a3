//! What is remembered of a clone.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::recipe::Recipe;
use super::size::Estimator;

/// The origin of a clone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Lineage {
    pub(crate) version: u64,
    /// The id of the session that was cloned.
    pub parent_id: String,
    /// That session's title at the time.
    pub parent_title: String,
    /// That session's file.
    pub parent_path: String,
    /// When the clone was made.
    pub created_at: Timestamp,
    /// The options with which the clone was made.
    pub recipe: Recipe,
    /// The estimator of the two counts.
    pub estimator: Estimator,
    /// The original's context.
    pub original_tokens: u64,
    /// The clone's context when it was made.
    pub cloned_tokens: u64,
    /// A clone records no usage, so it is counted as its original was.
    pub(crate) calibration: Calibration,
}

/// How one session's formula counts relate to the API's. A clone records no usage, so its lineage carries this.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Calibration {
    /// The system prompt, tool definitions and memory files.
    pub overhead: u64,
    /// API tokens for a thousand of the formula's.
    pub permille: u64,
    /// The model's context window.
    pub window: u64,
    /// False when no usage could be trusted and these are the defaults.
    pub anchored: bool,
}

/// What one block costs in `model` tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "[u32; 3]", into = "[u32; 3]")]
pub(crate) struct BlockTokens {
    /// The estimate for the block's text before any calibration. A clone's block is matched to its entry by this value.
    pub formula: u32,
    /// What that text costs after calibration.
    pub text: u32,
    /// What is no text in the file: pictures, documents, hidden thinking and loaded tools.
    pub non_text: u32,
}

impl BlockTokens {
    pub fn total(self) -> u64 {
        u64::from(self.text) + u64::from(self.non_text)
    }
}

impl From<[u32; 3]> for BlockTokens {
    fn from([formula, text, non_text]: [u32; 3]) -> Self {
        Self { formula, text, non_text }
    }
}

impl From<BlockTokens> for [u32; 3] {
    fn from(price: BlockTokens) -> Self {
        [price.formula, price.text, price.non_text]
    }
}
