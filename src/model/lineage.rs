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
    /// Its title at the time.
    pub parent_title: String,
    /// Its file.
    pub parent_path: String,
    /// When the clone was made.
    pub created_at: Timestamp,
    /// How.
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
