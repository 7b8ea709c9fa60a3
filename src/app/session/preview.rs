//! A plan, with the figures and statements that the screen draws from it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::Loaded;
use super::remains::Remains;
use super::wish::Wish;
use crate::app::job::Workers;
use crate::app::memo::Memo;
use crate::model::{ClonePolicy, Content};
use crate::plan::{Fate, Plan, PlannedCut, Protection, Recipe, Rule};
use crate::tokens::Estimator;
use crate::{Progress, Result, text};

/// Several screens of calls.
const REMEMBERED_REMAINS: usize = 256;

pub struct Preview {
    pub plan: Plan,
    /// In tokens.
    pub budget: Option<u64>,
    /// The clone's size before each block, and after the last.
    pub totals: Vec<u64>,
    /// The first block of the context that is cloned.
    pub first_block: usize,
    /// What stays word for word, as a sentence.
    pub kept: String,
    /// What goes into cut files, and the tokens that it saves.
    pub saved: Vec<(String, u64)>,
    /// What no file will hold.
    pub gone: Vec<(String, u64)>,
    /// Indexes of the plan's cuts, the largest first.
    pub review: Vec<usize>,
    /// How many likely secrets the clone and its cut files would hold, and the first block with one.
    pub secrets: Option<(usize, usize)>,
    remains: Memo<usize, Remains>,
}

impl Preview {
    pub fn new(loaded: &Loaded, wish: &Wish, progress: &Progress) -> Result<Self> {
        let recipe = wish.resolve(loaded)?;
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
        Ok(Self {
            budget: recipe.fit,
            first_block: plan.fates.iter().position(|fate| !matches!(fate, Fate::Gone)).unwrap_or(0),
            kept: kept(loaded, &plan),
            saved: saved(loaded, &plan),
            gone: gone(loaded, &plan, &recipe),
            secrets: secrets(loaded, &plan),
            remains: Memo::new(REMEMBERED_REMAINS),
            totals,
            review,
            plan,
        })
    }

    /// What some blocks cost in the clone.
    pub fn tokens(&self, blocks: Range<usize>) -> u64 {
        self.totals[blocks.end] - self.totals[blocks.start]
    }

    /// Whether a cut file holds the block.
    pub fn saves(&self, block: usize) -> bool {
        cut_of(&self.plan, block).is_some()
    }

    /// The lines that stay of a block that is shortened. `None` for any other, and until they are worked out.
    pub fn remains(&self, loaded: &Loaded, index: usize, workers: &Workers) -> Option<Arc<Remains>> {
        let block = &loaded.conversation.blocks[index];
        let fate = &self.plan.fates[index];
        if !fate.survives() || !self.saves(index) || fate.rule() == Some(Rule::Summaries) {
            return None;
        }
        self.remains.get(index, workers, || {
            let original = block.sent_text().clone();
            let shortened = fate.text_of(block).clone();
            move || Remains::of(&original.get(), &shortened.get())
        })
    }
}

fn cut_of(plan: &Plan, block: usize) -> Option<&PlannedCut> {
    plan.cuts.get(plan.cuts.binary_search_by_key(&block, |cut| cut.block.0).ok()?)
}

/// `a`, `a and b`, `a, b and c`.
fn listed(mut parts: Vec<String>) -> String {
    let last = parts.pop().unwrap_or_default();
    if parts.is_empty() { last } else { format!("{} and {last}", parts.join(", ")) }
}

fn kept(loaded: &Loaded, plan: &Plan) -> String {
    let mut prompts = 0;
    let mut answers = 0;
    let mut chosen = 0;
    // For each reason of the second tier, whether everything that it covers stays.
    let mut spared = BTreeMap::<Protection, bool>::new();
    for (index, block) in loaded.conversation.blocks.iter().enumerate() {
        let (fate, Some(reason)) = (&plan.fates[index], plan.protection[index]) else { continue };
        let is_whole = matches!(fate, Fate::Keep);
        match (&block.content, reason) {
            (Content::Prompt(_) | Content::Interjection(_), _) => prompts += usize::from(is_whole),
            // An answer stays as text where its call goes.
            (Content::Tool(_), Protection::UserWords) => {
                answers += usize::from(fate.survives() && fate.rule() != Some(Rule::ByHand));
            }
            (_, Protection::Pinned) => chosen += usize::from(is_whole),
            (_, Protection::UserWords | Protection::ClosingReply) => {}
            _ => *spared.entry(reason).or_insert(true) &= is_whole,
        }
    }
    let counts = [(prompts, "prompt"), (answers, "answer")].into_iter().filter(|(count, _)| *count > 0);
    let words = listed(counts.map(|(count, noun)| text::count(count, noun)).collect());
    let mut parts = Vec::from_iter((!words.is_empty()).then(|| format!("your {words}")));
    parts.extend(spared.into_iter().filter(|(_, stays)| *stays).map(|(reason, _)| reason.label().to_owned()));
    if chosen > 0 {
        parts.push(format!("{} that you chose", text::count(chosen, "item")));
    }
    text::sentence(&if parts.is_empty() { "nothing stays word for word".to_owned() } else { listed(parts) })
}

fn saved(loaded: &Loaded, plan: &Plan) -> Vec<(String, u64)> {
    let mut kinds = BTreeMap::<(&str, &str), (usize, u64)>::new();
    for cut in &plan.cuts {
        let block = &loaded.conversation.blocks[cut.block];
        let fate = &plan.fates[cut.block];
        let kind = match &block.content {
            _ if fate.rule() == Some(Rule::Summaries) => ("Summarised: ", "message"),
            _ if !block.images().is_empty() => ("", "picture"),
            Content::Tool(_) if fate.survives() => ("All or part of ", "tool result"),
            Content::Tool(_) | Content::Opaque(_) => ("", "whole tool call"),
            Content::Injected { .. } | Content::Summary(_) => ("", "injected text"),
            _ => ("All or part of ", "message"),
        };
        let (count, tokens) = kinds.entry(kind).or_default();
        *count = *count + 1;
        *tokens = *tokens + cut.tokens;
    }
    let line = |((lead, noun), (count, tokens))| (format!("{lead}{}", text::count(count, noun)), tokens);
    let mut lines: Vec<(String, u64)> = kinds.into_iter().map(line).collect();
    lines.sort_by_key(|(_, tokens)| Reverse(*tokens));
    lines
}

fn gone(loaded: &Loaded, plan: &Plan, recipe: &Recipe) -> Vec<(String, u64)> {
    let sizes = &loaded.counted(Estimator::Model).ledger.blocks;
    let forecast = &plan.forecast;
    let mut lost: BTreeMap<Rule, u64> =
        forecast.savings.iter().copied().filter(|(rule, _)| *rule == Rule::Passing).collect();
    for (index, block) in loaded.conversation.blocks.iter().enumerate() {
        let was_cloned = block.sent && (recipe.restore_compacted || block.compacted_by.is_none());
        let cut = cut_of(plan, index);
        // What a cut block lost before it was cut, such as its pictures, is in no file.
        let rule = match cut {
            Some(cut) => cut.before_cut.as_ref().and_then(Fate::rule),
            None => plan.fates[index].rule(),
        };
        if was_cloned && let Some(rule) = rule.filter(|rule| !matches!(rule, Rule::Passing | Rule::Summaries)) {
            let held = forecast.blocks[index] + cut.map_or(0, |cut| cut.tokens);
            if block.policy != ClonePolicy::Placeholder {
                *lost.entry(rule).or_default() += sizes[index].saturating_sub(held);
            }
        }
    }
    let label = |rule: Rule| match rule {
        Rule::Turns => format!(
            "{} of {}",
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

fn secrets(loaded: &Loaded, plan: &Plan) -> Option<(usize, usize)> {
    let is_held = |index: usize| match &plan.fates[index] {
        _ if cut_of(plan, index).is_some() => true,
        Fate::Keep | Fate::Stub { .. } | Fate::Drop(Rule::Summaries) => true,
        Fate::Replace { text, .. } => crate::secrets::count(&text.get()) > 0,
        Fate::Gone | Fate::Drop(_) => false,
    };
    let counts = loaded.secrets();
    let holders: Vec<usize> = (0..counts.len()).filter(|&index| counts[index] > 0 && is_held(index)).collect();
    Some((holders.iter().map(|&index| counts[index]).sum(), *holders.first()?))
}
