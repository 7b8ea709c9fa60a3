//! A plan, with the figures and statements that the screen draws from it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::LoadedSession;
use super::choices::CloneChoices;
use super::kept_lines::KeptLines;
use crate::app::async_cache::AsyncCache;
use crate::app::job::Workers;
use crate::model::{BlockIndex, Content};
use crate::plan::{Fate, Plan, Protection, Recipe, Rule};
use crate::tokens::{Category, Estimator};
use crate::{Progress, Result, text};

/// The cache holds several screens of calls.
const CACHE_CAPACITY: usize = 256;

pub struct ClonePreview {
    pub plan: Plan,
    /// The budget in tokens, if the recipe has one.
    pub budget: Option<u64>,
    /// The clone's size before each block, and after the last.
    totals: Vec<u64>,
    /// The first block of the context that is cloned.
    pub first_block: BlockIndex,
    /// What stays word for word, as a sentence.
    pub kept: String,
    /// What goes into cut files, and the tokens that it saves.
    pub saved: Vec<(String, u64)>,
    /// What no file will hold.
    pub gone: Vec<(String, u64)>,
    /// What the clone holds and the present context does not. With `saved` and `gone`, it accounts for the new size.
    pub added: Vec<(String, u64)>,
    /// Indexes of the plan's cuts, the largest first.
    pub review: Vec<usize>,
    /// How many likely secrets the clone and its cut files would hold, and the first block with one.
    pub secrets: Option<(usize, BlockIndex)>,
    kept_lines: AsyncCache<BlockIndex, KeptLines>,
}

impl ClonePreview {
    pub fn new(loaded: &LoadedSession, choices: &CloneChoices, progress: &Progress) -> Result<Self> {
        let recipe = choices.resolve(loaded)?;
        let plan = loaded.planner.plan_with(&recipe, Estimator::Model, None, progress)?;
        // Our own few lines belong to no block, so they count from the start.
        let mut total = plan.forecast.after.total().saturating_sub(plan.forecast.blocks.iter().sum());
        let mut totals = vec![total];
        for tokens in &plan.forecast.blocks {
            total += tokens;
            totals.push(total);
        }
        let mut review: Vec<usize> = (0..plan.cuts.len()).collect();
        review.sort_by_key(|&cut| Reverse(plan.cuts[cut].tokens));
        let saved = list_saved(loaded, &plan);
        let mut gone = list_lost(loaded, &plan, &recipe);
        let added = balance(&plan, &recipe, &saved, &mut gone);
        Ok(Self {
            budget: recipe.fit,
            first_block: plan.first_block(),
            kept: describe_kept(loaded, &plan, &recipe),
            saved,
            gone,
            added,
            secrets: secrets(loaded, &plan),
            kept_lines: AsyncCache::new(CACHE_CAPACITY),
            totals,
            review,
            plan,
        })
    }

    /// The size of the clone up to a block, which may be the one past the end.
    pub fn tokens_before(&self, block: BlockIndex) -> u64 {
        self.totals[block]
    }

    /// What some blocks cost in the clone.
    pub fn tokens(&self, blocks: Range<BlockIndex>) -> u64 {
        self.totals[blocks.end] - self.totals[blocks.start]
    }

    /// Whether a cut file holds the block.
    pub fn saves(&self, block: BlockIndex) -> bool {
        self.plan.cut_for(block).is_some()
    }

    /// The lines that stay of a block that is shortened. `None` for any other, and until they are worked out.
    pub fn kept_lines(&self, loaded: &LoadedSession, index: BlockIndex, workers: &Workers) -> Option<Arc<KeptLines>> {
        let block = &loaded.conversation.blocks[index];
        let fate = &self.plan.fates[index];
        if !fate.survives() || !self.saves(index) || fate.rule() == Some(Rule::Summaries) {
            return None;
        }
        self.kept_lines.get(index, workers, || {
            let original = block.sent_text().clone();
            let shortened = fate.text_of(block).clone();
            move || KeptLines::new(&original.get(), &shortened.get())
        })
    }
}

/// Joins words as `a`, `a and b`, `a, b and c`.
fn join_with_and(mut parts: Vec<String>) -> String {
    let last = parts.pop().unwrap_or_default();
    if parts.is_empty() { last } else { format!("{} and {last}", parts.join(", ")) }
}

/// Says in a sentence what the plan keeps word for word.
fn describe_kept(loaded: &LoadedSession, plan: &Plan, recipe: &Recipe) -> String {
    let mut prompts = 0;
    let mut answers = 0;
    let mut shortened_prompts = 0;
    // A tight budget overrides the weaker protections. This says for each whether everything that it covers stays.
    let mut spared = BTreeMap::<Protection, bool>::new();
    for (index, block) in loaded.conversation.indexed_blocks() {
        let Some(reason) = plan.protection[index] else { continue };
        let fate = &plan.fates[index];
        let is_whole = matches!(fate, Fate::Keep);
        match (&block.content, reason) {
            _ if fate.rule() == Some(Rule::Pasted) => shortened_prompts += 1,
            (Content::Prompt(_) | Content::Interjection(_), _) => prompts += usize::from(is_whole),
            // An answer stays as text where its call goes.
            (Content::Tool(_), Protection::UserWords) => {
                answers += usize::from(fate.survives() && fate.rule() != Some(Rule::ByHand));
            }
            (_, Protection::Pinned | Protection::UserWords | Protection::ClosingReply) => {}
            _ => *spared.entry(reason).or_insert(true) &= is_whole,
        }
    }
    let counts = [(prompts, "prompt"), (answers, "answer")].into_iter().filter(|(count, _)| *count > 0);
    let words = join_with_and(counts.map(|(count, noun)| text::count(count, noun)).collect());
    let mut parts = Vec::new();
    if !words.is_empty() {
        parts.push(format!("your {words}"));
    }
    if shortened_prompts > 0 {
        parts.push(format!("the prose of {} with pasted logs", text::count(shortened_prompts, "prompt")));
    }
    parts.extend(spared.into_iter().filter(|(_, stays)| *stays).map(|(reason, _)| reason.label().to_owned()));
    let kept_turns = (1..=loaded.outline.turn_count()).filter(|&turn| recipe.pin.contains(turn)).count();
    let chosen = [(kept_turns, "turn"), (recipe.pin_items.len(), "item")].into_iter().filter(|(count, _)| *count > 0);
    parts.extend(chosen.map(|(count, noun)| format!("{} that you chose to keep", text::count(count, noun))));
    text::sentence(&if parts.is_empty() { "nothing stays word for word".to_owned() } else { join_with_and(parts) })
}

/// Lists what goes into cut files by kind, each with its tokens, the largest first.
fn list_saved(loaded: &LoadedSession, plan: &Plan) -> Vec<(String, u64)> {
    let mut kinds = BTreeMap::<(&str, &str), (usize, u64)>::new();
    for cut in &plan.cuts {
        let block = &loaded.conversation.blocks[cut.block];
        let fate = &plan.fates[cut.block];
        let kind = match &block.content {
            _ if fate.rule() == Some(Rule::Summaries) => ("Summarised: ", "message"),
            _ if fate.rule() == Some(Rule::Pasted) => ("Logs pasted into ", "prompt"),
            _ if block.images().iter().any(|image| image.pages.is_some()) => ("", "document"),
            _ if !block.images().is_empty() => ("", "picture"),
            Content::Tool(_) if fate.survives() => ("All or part of ", "tool result"),
            Content::Tool(_) | Content::Opaque(_) => ("", "whole tool call"),
            Content::Injected { .. } | Content::Summary(_) => ("", "injected text"),
            _ => ("All or part of ", "message"),
        };
        let (count, tokens) = kinds.entry(kind).or_default();
        *count += 1;
        *tokens += cut.tokens;
    }
    let line = |((lead, noun), (count, tokens))| (format!("{lead}{}", text::count(count, noun)), tokens);
    let mut lines: Vec<(String, u64)> = kinds.into_iter().map(line).collect();
    lines.sort_by_key(|(_, tokens)| Reverse(*tokens));
    lines
}

/// Lists what is removed for good by rule, each with its tokens, the largest first.
fn list_lost(loaded: &LoadedSession, plan: &Plan, recipe: &Recipe) -> Vec<(String, u64)> {
    let sizes = &loaded.token_counts(Estimator::Model).ledger.blocks;
    let forecast = &plan.forecast;
    let mut lost = plan.permanent_losses(&loaded.conversation, recipe, sizes);
    // A client stops sending old thinking by itself, so a clone saves only what is still sent.
    if let Some(thinking) = lost.get_mut(&Rule::Thinking) {
        *thinking = (*thinking).min(forecast.before.get(Category::Thinking));
    }
    let label = |rule: Rule| match rule {
        Rule::Turns => format!(
            "{} of {} in the context",
            forecast.turns_before - forecast.turns_after,
            text::count(forecast.turns_before, "turn")
        ),
        Rule::ByHand => format!("{} that you dropped", text::count(recipe.drop_items.len(), "item")),
        _ => rule.label().to_owned(),
    };
    let mut lines: Vec<_> =
        lost.into_iter().filter(|(_, tokens)| *tokens > 0).map(|(rule, tokens)| (label(rule), tokens)).collect();
    lines.sort_by_key(|(_, tokens)| Reverse(*tokens));
    lines
}

/// Lists what the clone adds, and completes `gone`, so that all the lists lead from the present size to the clone's.
fn balance(plan: &Plan, recipe: &Recipe, saved: &[(String, u64)], gone: &mut Vec<(String, u64)>) -> Vec<(String, u64)> {
    /// A difference of fewer tokens comes from rounding, or from the marks inside shortened results.
    const SMALL_DIFFERENCE: u64 = 200;
    let forecast = &plan.forecast;
    let removed: u64 = saved.iter().chain(gone.iter()).map(|(_, tokens)| tokens).sum();
    let Some(growth) = (forecast.after.total() + removed).checked_sub(forecast.before.total()) else {
        gone.push(("Other text that the client added".to_owned(), forecast.removed() - removed));
        return Vec::new();
    };
    let inserted = forecast.after.total().saturating_sub(forecast.after.fixed() + forecast.blocks.iter().sum::<u64>());
    let notes = if growth < inserted + SMALL_DIFFERENCE { growth } else { inserted };
    let restores = recipe.restore_compacted || recipe.up_to.is_some();
    let rest = if restores { "Turns from before the compaction" } else { "Text that the client no longer sent" };
    let lines = [(rest, growth - notes), ("Notes that tell the agent of the cuts", notes)];
    lines.into_iter().filter(|(_, tokens)| *tokens > 0).map(|(name, tokens)| (name.to_owned(), tokens)).collect()
}

fn secrets(loaded: &LoadedSession, plan: &Plan) -> Option<(usize, BlockIndex)> {
    let is_held = |index: BlockIndex| match &plan.fates[index] {
        _ if plan.cut_for(index).is_some() => true,
        Fate::Keep | Fate::Stub { .. } | Fate::Drop(Rule::Summaries) => true,
        Fate::Replace { text, .. } => crate::secrets::count(&text.get()) > 0,
        Fate::Gone | Fate::Drop(_) => false,
    };
    let in_blocks = loaded.conversation.block_indexes().zip(loaded.secrets().iter().copied());
    let mut found: Vec<(BlockIndex, usize)> = in_blocks.filter(|&(index, count)| count > 0 && is_held(index)).collect();
    for cut in &plan.inherited_cuts {
        if let Some(&count @ 1..) = loaded.secrets_in_cuts().get(&cut.number) {
            // A cut whose mark is gone too has no place of its own to go to.
            found.push((cut.holder.unwrap_or(BlockIndex(0)), count));
        }
    }
    let first = found.iter().map(|&(index, _)| index).min()?;
    Some((found.iter().map(|(_, count)| count).sum(), first))
}
