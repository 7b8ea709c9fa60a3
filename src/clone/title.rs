//! What a clone is called, and what it remembers its original as.

use crate::model::{Content, Conversation};
use crate::plan::{Fate, Plan};
use crate::text;

const PREFIX: &str = "Clone";

/// The most characters of a title.
pub const CHARS: usize = 200;

/// How much of a title must be found in a prompt for the title to count as taken from it.
const TELLING_CHARS: usize = 40;

/// Whether a title was taken from a prompt.
pub fn repeats(title: &str, prompt: &str) -> bool {
    let start = text::head(split_generation(title).1.trim_end_matches(['…', '.']), TELLING_CHARS);
    prompt.split_whitespace().collect::<Vec<_>>().join(" ").contains(start)
}

/// The original's title, unless that repeats a prompt which the user removed for good.
pub fn of_original(original: &Conversation, plan: &Plan) -> String {
    let title = original.display_title();

    let mut is_removed = false;
    let mut first_kept = None;
    for ((index, block), fate) in original.indexed_blocks().zip(&plan.fates) {
        let Content::Prompt(typed) = &block.content else { continue };

        let is_saved = plan.cuts.binary_search_by_key(&index, |cut| cut.block).is_ok();
        if fate.rule().is_some() && !is_saved {
            is_removed |= repeats(&title, &typed.get());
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

/// How many generations of clones a title tells of, and the title of the first original.
fn split_generation(title: &str) -> (u32, &str) {
    let split = || {
        let (number, rest) = title.strip_prefix(PREFIX)?.split_once(": ")?;
        let generation = if number.is_empty() { 1 } else { number.strip_prefix(' ')?.parse().ok()? };
        Some((generation, rest))
    };
    split().unwrap_or((0, title))
}

/// `Clone: title`, then `Clone 2: title`, so that a client's picker tells the generations apart.
pub fn of_clone(original_title: &str) -> String {
    match split_generation(original_title) {
        (0, title) => format!("{PREFIX}: {title}"),
        (generation, title) => format!("{PREFIX} {}: {title}", generation.saturating_add(1)),
    }
}
