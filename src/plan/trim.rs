//! The plans and budgets of the plugins, which trim a session while its client runs.

use super::budget::LEAST_ROOM;
use super::draft::Draft;
use super::{Fate, Plan, Planner, Protection, Recipe, Rule};
use crate::model::{BlockIndex, Content};
use crate::tokens::Estimator;
use crate::{ErrorCode, Progress, Result};

/// The most that a trim keeps above the overhead, unless what is protected needs more.
const MOST_KEPT: u64 = 100_000;

/// A trim keeps no more than this, in percent, for the sake of what is protected. More would soon need the next trim.
const LARGEST_SHARE: u64 = 60;

/// A prompt that is larger than this is mostly something pasted, which can be cut.
const TYPED_PROMPT_TOKENS: u64 = 500;

/// A digest takes one part in this many of the window.
const DIGESTS_IN_A_WINDOW: u64 = 10;

/// What a plan is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Clone,
    /// A history that takes the place of a running session's. The model goes on from its end, and it holds only the
    /// pictures that are pinned.
    History,
    /// One text that tells of everything that a compaction's summary has replaced.
    Digest,
}

impl Planner {
    /// The budget that keeps `percent` of what the recipe leaves above the overhead. It is raised to keep every prompt,
    /// for as long as the trim still makes room.
    pub(crate) fn trim_budget(&self, recipe: &Recipe, percent: u8, progress: &Progress) -> Result<u64> {
        let draft = self.draft(recipe, progress)?;
        let conversation = draft.total() - draft.overhead;
        let share = (conversation * u64::from(percent) / 100).min(MOST_KEPT);
        let limit = share.max(conversation * LARGEST_SHARE / 100);
        let budget_with = |prompt_tokens: u64| {
            let size = |index: BlockIndex| match (&draft.block(index).content, draft.protection[index]) {
                (_, None) => 0,
                (Content::Prompt(_), Some(Protection::UserWords)) => draft.size(index).min(prompt_tokens),
                _ => draft.size(index),
            };
            let needed = draft.sent().map(size).sum::<u64>() + LEAST_ROOM.max(share / 2);
            draft.overhead + needed.clamp(share, limit)
        };
        let usual = budget_with(TYPED_PROMPT_TOKENS);
        let with_whole_prompts = budget_with(u64::MAX);
        if usual == with_whole_prompts {
            return Ok(usual);
        }
        match self.plan_with(&Recipe { fit: Some(usual), ..recipe.clone() }, Estimator::Model, None, progress) {
            Ok(Plan { forecast, .. }) if forecast.turns_after == forecast.turns_before => Ok(usual),
            Err(error) if error.code() != ErrorCode::CannotFit => Err(error),
            _ => Ok(with_whole_prompts),
        }
    }

    /// The budget of a digest. The prompts that the client sends itself are part of the plan, but not of the digest.
    pub(crate) fn digest_budget(&self, recipe: &Recipe, progress: &Progress) -> Result<u64> {
        let draft = self.draft(recipe, progress)?;
        let sent_by_client = draft.sent().filter(|&index| draft.block(index).in_context());
        let sent_by_client: u64 = sent_by_client.map(|index| draft.size(index)).sum();
        Ok(draft.overhead + sent_by_client + self.calibrated.calibration.window / DIGESTS_IN_A_WINDOW)
    }
}

/// Leaves out of a digest what the client still sends, and the digests that came before. A prompt stays in the plan,
/// since it holds its turn together.
pub(super) fn prepare_digest(draft: &mut Draft) {
    for (index, block) in draft.conversation.indexed_blocks() {
        let is_prompt = matches!(block.content, Content::Prompt(_));
        if block.is_digest() || (block.in_context() && !is_prompt) {
            draft.set(index, Fate::Drop(Rule::Passing));
        }
    }
}
