//! The budget that a recipe names, and the one that we suggest.

use super::draft::Draft;
use super::{Protection, Recipe};
use crate::model::recipe::Budget;
use crate::tokens::Estimator;

/// Room for our note and marks, and for a little of the work, beside what is protected.
pub const LEAST_ROOM: u64 = 2000;

/// Budgets are suggested in steps of this size.
const STEP: u64 = 1000;

/// The most that leaves a client room to go on without compacting at once.
fn largest_advisable(draft: &Draft) -> u64 {
    draft.planner.calibrated.calibration.window / 4 * 3
}

pub fn requested(draft: &Draft, recipe: &Recipe) -> Option<u64> {
    let share = |percent: f64| Budget::Percent(percent).in_tokens(draft.planner.context(Estimator::Model).total());
    recipe.fit.or(recipe.fit_percent.map(share)).or(draft.undoes_compaction.then(|| largest_advisable(draft)))
}

pub fn suggested(draft: &Draft) -> u64 {
    let size_of = |spared: &dyn Fn(Protection) -> bool| -> u64 {
        let blocks = draft.sent().filter(|&index| draft.protection[index].is_some_and(spared));
        draft.overhead + LEAST_ROOM + blocks.map(|index| draft.size(index)).sum::<u64>()
    };
    let half = draft.overhead.midpoint(draft.total());
    let wanted = half.max(size_of(&|_| true)).min(largest_advisable(draft));
    wanted.max(size_of(&Protection::is_user_owned)).next_multiple_of(STEP)
}
