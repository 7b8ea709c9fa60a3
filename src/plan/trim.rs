//! The plans and budgets of the plugins, which trim a session while its client runs.

use super::budget::LEAST_ROOM;
use super::draft::Draft;
use super::{Fate, Plan, Planner, Protection, Recipe, Rule};
use crate::model::{BlockIndex, Content};
use crate::tokens::Estimator;
use crate::{Error, ErrorCode, Progress, Result};

/// The most that a trim keeps above the overhead, unless what is protected needs more.
const MOST_KEPT: u64 = 100_000;

/// A trim keeps no more than this, in percent, for the sake of what is protected. More would soon need the next trim.
const LARGEST_SHARE: u64 = 60;

/// A prompt that is larger than this is mostly something pasted, which can be cut.
const TYPED_PROMPT_TOKENS: u64 = 500;

/// About the first piece of a closing reply, which is all of it that is protected.
const REPLY_START_TOKENS: u64 = 500;

/// About what the shortest mark costs. Each turn needs one once its work is cut.
const MARK_TOKENS: u64 = 30;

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
    /// Plans a trim that keeps `percent` of what the recipe leaves above the overhead. That budget is raised to keep every
    /// prompt and some of the work, for as long as the trim still makes room. The recipe is given the budget.
    pub(crate) fn plan_trim(&self, recipe: &mut Recipe, percent: u8, progress: &Progress) -> Result<Plan> {
        let draft = self.draft(recipe, progress)?;
        let conversation = draft.total() - draft.overhead;
        let share = (conversation * u64::from(percent) / 100).min(MOST_KEPT);
        let limit = share.max(conversation * LARGEST_SHARE / 100);
        let room = LEAST_ROOM.max(share / 2) + draft.turn_count as u64 * MARK_TOKENS;
        let budget_with = |prompt_tokens: u64| {
            let size = |index: BlockIndex| match (&draft.block(index).content, draft.protection[index]) {
                (_, None) => 0,
                (Content::Prompt(_), Some(Protection::UserWords)) => draft.size(index).min(prompt_tokens),
                (_, Some(Protection::ClosingReply)) => draft.size(index).min(REPLY_START_TOKENS),
                _ => draft.size(index),
            };
            draft.overhead + (draft.sent().map(size).sum::<u64>() + room).clamp(share, limit)
        };
        for budget in [budget_with(TYPED_PROMPT_TOKENS), budget_with(u64::MAX)] {
            recipe.fit = Some(budget);
            match self.plan_with(recipe, Estimator::Model, None, progress) {
                Ok(plan) if plan.forecast.turns_after == plan.forecast.turns_before => return Ok(plan),
                Err(error) if error.code() != ErrorCode::CannotFit => return Err(error),
                _ => {}
            }
        }
        Err(Error::new(ErrorCode::CannotFit, "there is too little to cut beside your own words"))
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
