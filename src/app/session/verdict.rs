//! What a clone makes of a block, in a few words.

use super::preview::Preview;
use super::remains::Remains;
use super::wish::Pick;
use crate::plan::{Fate, Protection, Rule};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Chosen,
    Protection,
    /// In a cut file.
    Saved,
    Lost,
    Neutral,
}

pub fn of(preview: &Preview, block: usize, picked: Option<Pick>, remains: Option<&Remains>) -> Option<(String, Tone)> {
    let (words, tone) = match (picked, &preview.plan.fates[block]) {
        (_, Fate::Gone) => ("not in the context", Tone::Neutral),
        (Some(Pick::Keep), Fate::Keep) => ("kept by you", Tone::Chosen),
        (Some(Pick::Cut), _) if preview.saves(block) => ("cut by you", Tone::Saved),
        (Some(Pick::Drop), _) => ("dropped by you", Tone::Lost),
        (_, Fate::Keep) => (protected(preview.plan.protection[block]?), Tone::Protection),
        (_, Fate::Drop(Rule::Summaries)) => ("in the summary below", Tone::Saved),
        (_, Fate::Replace { rule: Rule::Summaries, .. }) => ("summarised", Tone::Saved),
        (_, Fate::Drop(_)) if preview.saves(block) => ("cut whole", Tone::Saved),
        _ if preview.saves(block) => (remains.map_or("cut", |remains| &remains.summary), Tone::Saved),
        (_, Fate::Drop(Rule::Passing | Rule::Thinking)) => ("in no clone", Tone::Neutral),
        (_, Fate::Drop(_)) => ("removed for good", Tone::Lost),
        (_, fate) if fate.rule() == Some(Rule::Images) => ("picture removed", Tone::Lost),
        _ if preview.plan.protection[block] == Some(Protection::UserWords) => ("your words are kept", Tone::Protection),
        _ => ("shortened", Tone::Lost),
    };
    Some((words.to_owned(), tone))
}

fn protected(reason: Protection) -> &'static str {
    match reason {
        Protection::Pinned => "pinned",
        Protection::UserWords => "always kept",
        Protection::NewestReply | Protection::NewestResults => "the newest is kept",
        Protection::Summary | Protection::ClosingReply => "kept",
        Protection::Plan | Protection::Todo | Protection::Report | Protection::Skill => "the latest is kept",
    }
}
