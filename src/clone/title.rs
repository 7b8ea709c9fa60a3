//! What a clone is called, and what it remembers its original as.

use crate::model::{Content, Conversation};
use crate::plan::{Fate, Plan};
use crate::text;

const PREFIX: &str = "Clone: ";

/// The most characters of a title.
pub const CHARS: usize = 200;

/// How much of a title must be found in a prompt for the title to count as taken from it.
const TELLING_CHARS: usize = 40;

/// The original's title, unless that repeats a prompt which the user removed for good.
pub fn of_original(original: &Conversation, plan: &Plan) -> String {
    let title = original.display_title();
    let start = text::head(title.trim_start_matches(PREFIX).trim_end_matches(['…', '.']), TELLING_CHARS);
    let mut is_removed = false;
    let mut first_kept = None;
    for ((index, block), fate) in original.indexed_blocks().zip(&plan.fates) {
        let Content::Prompt(typed) = &block.content else { continue };
        let is_saved = plan.cuts.binary_search_by_key(&index, |cut| cut.block).is_ok();
        if fate.rule().is_some() && !is_saved {
            is_removed |= typed.get().split_whitespace().collect::<Vec<_>>().join(" ").contains(start);
        } else if !matches!(fate, Fate::Gone) && !typed.is_blank() {
            first_kept.get_or_insert(typed);
        }
    }
    if !is_removed {
        return title;
    }
    let first_line = first_kept.and_then(|typed| typed.get().trim().lines().next().map(str::to_owned));
    text::one_line(first_line.as_deref().unwrap_or("Untitled"), CHARS)
}

/// The prefix does not stack.
pub fn of_clone(original_title: &str) -> String {
    format!("{PREFIX}{}", original_title.trim_start_matches(PREFIX))
}
