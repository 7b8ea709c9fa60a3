//! Sums of usage, and how they read.

use crate::model::usage::{Charge, Coverage, UsageRecord};

/// The sum of some records. A count saturates instead of overflowing.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Totals {
    /// The input that was neither read from the cache nor written to it.
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
    pub requests: u64,
    /// At list prices, of the tokens that have one.
    pub cost_usd: f64,
    /// The tokens of models that have no price.
    pub unpriced_tokens: u64,
    pub subagent_tokens: u64,
    pub subagent_cost_usd: f64,
    pub charge: Charge,
    /// The requests with [`Coverage::EarlyOutput`].
    pub early_output_requests: u64,
    /// The requests with [`Coverage::NoInput`].
    pub no_input_requests: u64,
}

impl Totals {
    /// `cost_usd` is `None` if the record's model has no price.
    pub(super) fn of_record(record: &UsageRecord, cost_usd: Option<f64>) -> Self {
        let tokens = record.tokens;
        let requests = u64::from(record.requests);
        let requests_with = |coverage| if record.coverage == coverage { requests } else { 0 };
        Self {
            input: tokens.input.into(),
            cache_read: tokens.cache_read.into(),
            cache_write: tokens.cache_write.into(),
            output: tokens.output.into(),
            requests,
            cost_usd: cost_usd.unwrap_or(0.0),
            unpriced_tokens: if cost_usd.is_none() { tokens.total() } else { 0 },
            subagent_tokens: if record.is_subagent { tokens.total() } else { 0 },
            subagent_cost_usd: cost_usd.filter(|_| record.is_subagent).unwrap_or(0.0),
            charge: record.charge,
            early_output_requests: requests_with(Coverage::EarlyOutput),
            no_input_requests: requests_with(Coverage::NoInput),
        }
    }

    pub fn add(&mut self, other: &Self) {
        let add = |sum: &mut u64, count: u64| *sum = sum.saturating_add(count);
        add(&mut self.input, other.input);
        add(&mut self.cache_read, other.cache_read);
        add(&mut self.cache_write, other.cache_write);
        add(&mut self.output, other.output);
        add(&mut self.requests, other.requests);
        add(&mut self.unpriced_tokens, other.unpriced_tokens);
        add(&mut self.subagent_tokens, other.subagent_tokens);
        add(&mut self.early_output_requests, other.early_output_requests);
        add(&mut self.no_input_requests, other.no_input_requests);
        self.cost_usd += other.cost_usd;
        self.subagent_cost_usd += other.subagent_cost_usd;
        self.charge.add(other.charge);
    }

    pub fn tokens(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write).saturating_add(self.output)
    }

    pub fn credits(&self) -> f64 {
        self.charge.nano_credits as f64 / Charge::NANO
    }

    pub fn premium_requests(&self) -> f64 {
        self.charge.milli_premium_requests as f64 / Charge::MILLI
    }

    /// `$4.20`, or `$4.20+` if some tokens have no price. Tokens that have none are never shown as free.
    pub fn cost_text(&self) -> String {
        match self.unpriced_tokens {
            _ if self.tokens() == 0 => "-".to_owned(),
            0 => dollars(self.cost_usd),
            unpriced if unpriced == self.tokens() => "unpriced".to_owned(),
            _ => format!("{}+", dollars(self.cost_usd)),
        }
    }

    /// The tokens of each kind.
    pub fn kinds_text(&self) -> String {
        let [input, read, written, output] =
            [self.input, self.cache_read, self.cache_write, self.output].map(crate::text::tokens);
        format!("Input {input}, cache read {read}, cache write {written}, output {output}")
    }

    /// What the client recorded as charged, such as `12.5 credits, 3 premium requests`.
    pub fn charge_text(&self) -> Option<String> {
        let amount = |amount: f64, noun: &str| {
            let rounded = (amount * 100.0).round() / 100.0;
            (amount > 0.0).then(|| format!("{rounded} {noun}{}", if rounded == 1.0 { "" } else { "s" }))
        };
        let amounts = [amount(self.credits(), "credit"), amount(self.premium_requests(), "premium request")];
        amounts.into_iter().flatten().reduce(|credits, requests| format!("{credits}, {requests}"))
    }

    /// A sentence for each way in which the logs say less than was used.
    pub fn gaps(&self) -> Vec<String> {
        let of_all = |requests: u64| format!("{requests} of {}", crate::text::count(self.requests as usize, "request"));
        let mut gaps = Vec::new();
        if self.early_output_requests > 0 {
            let requests = of_all(self.early_output_requests);
            gaps.push(format!("The output of {requests} was logged before the reply ended, so it is too low."));
        }
        if self.no_input_requests > 0 {
            let requests = of_all(self.no_input_requests);
            gaps.push(format!("The input of {requests} is not recorded, so it is left out."));
        }
        gaps
    }
}

/// `$1234.50`, `$0.04`, `<$0.01`.
pub fn dollars(amount: f64) -> String {
    if amount > 0.0 && amount < 0.005 { "<$0.01".to_owned() } else { format!("${amount:.2}") }
}
