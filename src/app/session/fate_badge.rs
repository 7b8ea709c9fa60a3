//! What a clone makes of a block, in a few words.

use super::choices::BlockChoice;
use super::kept_lines::KeptLines;
use super::preview::ClonePreview;
use crate::model::BlockIndex;
use crate::plan::{Fate, Protection, Rule};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BadgeTone {
    /// The user chose to keep the block.
    Chosen,
    /// The plan protects the block.
    Protected,
    /// A cut file holds what the clone lacks.
    Saved,
    /// No file holds what the clone lacks.
    Lost,
    Neutral,
}

/// The badge of a block in the preview. A block that simply stays has none.
pub fn for_block(
    preview: &ClonePreview,
    block: BlockIndex,
    chosen: Option<BlockChoice>,
    kept_lines: Option<&KeptLines>,
) -> Option<(String, BadgeTone)> {
    let (words, tone) = match (chosen, &preview.plan.fates[block]) {
        (_, Fate::Gone) => ("no longer sent", BadgeTone::Neutral),
        (Some(BlockChoice::Keep), Fate::Keep) => ("kept by you", BadgeTone::Chosen),
        (Some(BlockChoice::Cut), _) if preview.saves(block) => ("cut by you", BadgeTone::Saved),
        (Some(BlockChoice::Drop), _) => ("dropped by you", BadgeTone::Lost),
        (_, Fate::Keep) => (protected(preview.plan.protection[block]?), BadgeTone::Protected),
        (_, Fate::Drop(Rule::Summaries)) => ("in the summary below", BadgeTone::Saved),
        (_, Fate::Replace { rule: Rule::Summaries, .. }) => ("summarised", BadgeTone::Saved),
        (_, Fate::Drop(_)) if preview.saves(block) => ("cut whole", BadgeTone::Saved),
        _ if preview.saves(block) => (kept_lines.map_or("cut", |kept_lines| &kept_lines.summary), BadgeTone::Saved),
        (_, Fate::Drop(Rule::Passing | Rule::Thinking)) => ("clones leave this out", BadgeTone::Neutral),
        (_, Fate::Drop(_)) => ("removed for good", BadgeTone::Lost),
        (_, fate) if fate.rule() == Some(Rule::Images) => ("picture removed", BadgeTone::Lost),
        _ if preview.plan.protection[block] == Some(Protection::UserWords) => {
            ("your words are kept", BadgeTone::Protected)
        }
        _ => ("shortened", BadgeTone::Lost),
    };
    Some((words.to_owned(), tone))
}

fn protected(reason: Protection) -> &'static str {
    match reason {
        Protection::Pinned => "kept by you",
        Protection::UserWords => "typed prose is never cut",
        Protection::NewestReply | Protection::NewestResults => "the newest is kept",
        Protection::Summary | Protection::ClosingReply => "kept",
        Protection::Plan | Protection::Todo | Protection::Report | Protection::Skill => "the latest is kept",
    }
}
