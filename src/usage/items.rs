//! What each block cost over all the requests that carried it.
//!
//! A request's input cost is shared among its blocks by their size. The blocks that are new in it pay for the input that
//! the cache did not have, as far as their size goes, and the older blocks share the rest.

use std::ops::Range;

use foldhash::HashMap;

use super::Prices;
use super::prices::Cost;
use crate::model::usage::TokenCounts;
use crate::model::{Block, BlockIndex, Conversation};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct ItemCost {
    /// How many requests carried the block.
    pub requests: usize,
    /// Its size, once for each of them.
    pub tokens: u64,
    /// Its share of the input cost of those among them that have a recorded input and a price.
    pub cost_usd: f64,
}

/// What a token of one request cost, in dollars.
#[derive(Clone, Copy, Default)]
struct TokenPrices {
    /// In a block that the request was the first to carry.
    new: f64,
    old: f64,
}

impl TokenPrices {
    fn new(tokens: TokenCounts, cost: Cost, new_tokens: u64) -> Self {
        let per_token = |cost: f64, tokens: f64| if tokens > 0.0 { cost / tokens } else { 0.0 };
        let all = tokens.all_input() as f64;
        let cached = f64::from(tokens.cache_read);
        let fresh = all - cached;
        let new = (new_tokens as f64).min(all);
        let new_cost = new.min(fresh) * per_token(cost.fresh_input, fresh)
            + (new - fresh).max(0.0) * per_token(cost.cache_read, cached);
        let old_cost = (cost.fresh_input + cost.cache_read - new_cost).max(0.0);
        Self { new: per_token(new_cost, new_tokens as f64), old: per_token(old_cost, all - new) }
    }
}

/// The cost of each block. `sizes` are the blocks' tokens under the `model` estimator.
pub fn item_costs(session: &Conversation, sizes: &[u64], prices: &Prices) -> Vec<ItemCost> {
    let carriers: Vec<Range<usize>> =
        session.indexed_blocks().map(|(index, block)| carrying_steps(session, index, block)).collect();
    let mut new_tokens = vec![0; session.steps.len()];
    for (steps, size) in carriers.iter().zip(sizes).filter(|(steps, _)| !steps.is_empty()) {
        new_tokens[steps.start] += size;
    }
    let step_prices = step_prices(session, &new_tokens, prices);
    // What an old token cost over all steps before each.
    let mut running = vec![0.0];
    for (step, prices) in step_prices.iter().enumerate() {
        running.push(running[step] + prices.old);
    }
    let cost = |(steps, &size): (&Range<usize>, &u64)| {
        if steps.is_empty() {
            return ItemCost::default();
        }
        let per_token = step_prices[steps.start].new + running[steps.end] - running[steps.start + 1];
        let tokens = size.saturating_mul(steps.len() as u64);
        ItemCost { requests: steps.len(), tokens, cost_usd: size as f64 * per_token }
    };
    carriers.iter().zip(sizes).map(cost).collect()
}

/// The steps whose requests held a block: those after it entered the context, and before a summary replaced it.
fn carrying_steps(session: &Conversation, index: BlockIndex, block: &Block) -> Range<usize> {
    if !block.sent {
        return 0..0;
    }
    let first = session.steps_begun_by(block.enters_at.unwrap_or(index));
    first..block.compacted_by.map_or(session.steps.len(), |summary| session.steps_begun_by(summary))
}

fn step_prices(session: &Conversation, new_tokens: &[u64], prices: &Prices) -> Vec<TokenPrices> {
    let log = &session.usage;
    let model_prices: Vec<_> = log.models.iter().map(|model| prices.of(model)).collect();
    // A step and its record are known by the size of their request, which grows from each to the next.
    let own_records = log.records.iter().filter(|record| session.is_subagent || !record.is_subagent);
    let by_size: HashMap<u64, _> = own_records.map(|record| (record.tokens.all_input(), record)).collect();
    let price = |input: Option<u64>, new_tokens: u64| {
        let record = *by_size.get(&input?)?;
        let cost = model_prices[record.model as usize]?.cost(record, record.time.unwrap_or(log.modified));
        Some(TokenPrices::new(record.tokens, cost, new_tokens))
    };
    session.steps.iter().zip(new_tokens).map(|(step, &new)| price(step.usage.input, new).unwrap_or_default()).collect()
}
