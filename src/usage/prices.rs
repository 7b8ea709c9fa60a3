//! List prices: those that ship with the program, and the user's own, which replace them model by model.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use foldhash::HashMap;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use regex::Regex;
use serde::Deserialize;

use crate::model::usage::UsageRecord;
use crate::{Error, ErrorCode, Result, Roots, files, limits, text};

const BUILT_IN: &str = include_str!("../../assets/prices.json");

const VERSION: u64 = 1;

/// A rate is in dollars for this many tokens.
const TOKENS_PER_RATE: f64 = 1e6;

/// A dollar for each token. A higher rate is a mistake, and sums of such could be infinite.
const HIGHEST_RATE: f64 = 1e6;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PriceFile {
    #[serde(rename = "version")]
    _version: u64,
    /// When the prices were looked up.
    date: Option<Date>,
    /// Where they come from.
    #[serde(rename = "note")]
    _note: Option<String>,
    #[serde(default)]
    models: BTreeMap<String, Vec<Rates>>,
    /// Further names, each with the model whose prices it has.
    #[serde(default)]
    aliases: BTreeMap<String, String>,
}

/// A model's rates, for the requests that meet all of the conditions.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Rates {
    /// Only for requests before this day, in UTC.
    before: Option<Date>,
    /// Only for requests at the faster tier.
    #[serde(default)]
    fast: bool,
    /// Only for requests with more input than this, cached tokens included.
    above_input_tokens: Option<u64>,
    input: f64,
    output: f64,
    cache_read: Option<f64>,
    cache_write: Option<f64>,
    cache_write_1h: Option<f64>,
}

impl Rates {
    fn is_conditional(&self) -> bool {
        self.before.is_some() || self.fast || self.above_input_tokens.is_some()
    }

    fn apply_to(&self, record: &UsageRecord, second: i64) -> bool {
        // A sum of several requests does not say how large each was.
        let is_above = |tokens| record.requests == 1 && record.tokens.all_input() > tokens;
        let is_before =
            |day| Timestamp::from_second(second).is_ok_and(|time| TimeZone::UTC.to_datetime(time).date() < day);
        (record.is_fast || !self.fast)
            && self.above_input_tokens.is_none_or(is_above)
            && self.before.is_none_or(is_before)
    }
}

/// What a request cost, in dollars.
#[derive(Debug, Clone, Copy)]
pub struct Cost {
    /// Of the input that the cache did not have, whether it was then written there or not.
    pub fresh_input: f64,
    pub cache_read: f64,
    pub output: f64,
}

impl Cost {
    pub fn total(self) -> f64 {
        self.fresh_input + self.cache_read + self.output
    }
}

/// The rates of one model. The first that apply to a request count, and the last apply to all.
#[derive(Debug, Clone)]
pub struct ModelPrices(Vec<Rates>);

impl ModelPrices {
    /// `second` is the time of the request, in seconds since 1970.
    pub fn cost(&self, record: &UsageRecord, second: i64) -> Cost {
        let rates = self.0.iter().find(|rates| rates.apply_to(record, second)).expect("the last rates apply to all");
        let tokens = record.tokens;
        let cost = |tokens: u32, rate: f64| f64::from(tokens) * rate / TOKENS_PER_RATE;
        let write_rate = rates.cache_write.unwrap_or(rates.input);
        Cost {
            fresh_input: cost(tokens.input, rates.input)
                + cost(tokens.cache_write.saturating_sub(tokens.cache_write_1h), write_rate)
                + cost(tokens.cache_write_1h, rates.cache_write_1h.unwrap_or(write_rate)),
            cache_read: cost(tokens.cache_read, rates.cache_read.unwrap_or(rates.input)),
            output: cost(tokens.output, rates.output),
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Prices {
    /// When the prices that ship with the program were looked up.
    pub date: Date,
    /// The user's file, if there is one.
    pub own_file: Option<PathBuf>,
    /// By [normalised](normalise) name.
    models: HashMap<String, ModelPrices>,
    aliases: HashMap<String, String>,
}

impl Prices {
    /// Where the user's own prices are looked for.
    pub fn own_path(roots: &Roots) -> PathBuf {
        roots.data.join("prices.json")
    }

    /// Fails if the user's file is there and is not sound.
    pub fn load(roots: &Roots) -> Result<Self> {
        let mut prices = Self::built_in();
        let path = Self::own_path(roots);
        match files::read_text(&path, limits::SMALL_FILE_BYTES) {
            Ok(json) => {
                prices.add(&json).map_err(|cause| Error::invalid(format!("{}: {cause}", path.display())))?;
                prices.own_file = Some(path);
            }
            Err(error) if error.code() == ErrorCode::NotFound => {}
            Err(error) => return Err(error),
        }
        Ok(prices)
    }

    fn built_in() -> Self {
        let mut prices = Self::default();
        let date = prices.add(BUILT_IN).expect("a test reads the built-in prices");
        Self { date: date.expect("the built-in prices have a date"), ..prices }
    }

    /// Adds the prices of a file, and returns its date.
    fn add(&mut self, json: &str) -> Result<Option<Date>, String> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let cause = |error: serde_json::Error| text::one_line(&error.to_string(), text::TITLE_CHARS);
        let Versioned { version } = serde_json::from_str(json).map_err(cause)?;
        if version != VERSION {
            return Err(format!("it has version {version}, and this Threadtrim reads version {VERSION}"));
        }
        let file: PriceFile = serde_json::from_str(json).map_err(cause)?;
        let shown = |name: &str| text::one_line(name, text::PHRASE_CHARS);
        for (name, rates) in file.models {
            check(&rates).map_err(|cause| format!("the model {} {cause}", shown(&name)))?;
            self.aliases.remove(&normalise(&name));
            self.models.insert(normalise(&name), ModelPrices(rates));
        }
        for (alias, model) in file.aliases {
            if !self.models.contains_key(&normalise(&model)) {
                return Err(format!("the alias {} names {}, which has no prices", shown(&alias), shown(&model)));
            }
            self.aliases.insert(normalise(&alias), normalise(&model));
        }
        Ok(file.date)
    }

    /// The prices of a model as a log names it.
    pub fn of(&self, model: &str) -> Option<&ModelPrices> {
        // What gateways and clouds put around a model's name: a path or a region before it, and a date, a revision or a
        // window after it.
        static AFFIXES: LazyLock<Regex> = LazyLock::new(|| {
            let pattern =
                r"^.*(?:/|anthropic-)|(?:[-@][0-9]{8}|-[0-9]{4}-[0-9]{2}-[0-9]{2})?(?:-v[0-9]:[0-9])?(?:\[1m\])?$";
            Regex::new(pattern).expect("the pattern is a valid constant")
        });
        let find = |name: &str| self.models.get(self.aliases.get(name).map_or(name, String::as_str));
        let name = normalise(model);
        find(&name).or_else(|| find(&AFFIXES.replace_all(&name, "")))
    }

    /// The sentence that says what a cost is.
    pub fn disclaimer(&self) -> String {
        let own = self.own_file.as_ref().map(|path| format!(" and those in {}", path.display())).unwrap_or_default();
        format!("Costs are estimates at the list prices of {}{own}, not a bill.", self.date)
    }
}

/// Clients write `4.5` or `4-5`.
fn normalise(name: &str) -> String {
    name.to_ascii_lowercase().replace('.', "-")
}

/// The error completes "the model NAME …".
fn check(all_rates: &[Rates]) -> Result<(), String> {
    if all_rates.last().is_none_or(Rates::is_conditional) {
        return Err("must end with rates that have no condition".to_owned());
    }
    for rates in all_rates {
        let given = [Some(rates.input), Some(rates.output), rates.cache_read, rates.cache_write, rates.cache_write_1h];
        if let Some(rate) = given.into_iter().flatten().find(|rate| !(0.0..=HIGHEST_RATE).contains(rate)) {
            return Err(format!("has the rate {rate:?}, which is not between 0 and {HIGHEST_RATE}"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_is_found_under_the_names_that_clients_give_it() {
        let prices = Prices::built_in();
        let input_rate = |name| prices.of(name).map(|model| model.0.last().unwrap().input);
        let sonnets = [
            "claude-sonnet-4.5",
            "claude-sonnet-4-5-20250929",
            "claude-sonnet-4-20250514",
            "claude-sonnet-4-5@20250929",
            "claude-sonnet-4-6[1m]",
            "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
            "anthropic/Claude-Sonnet-4.5",
        ];
        assert_eq!(sonnets.map(input_rate), [Some(3.0); 7]);
        assert_eq!(["gpt-5-codex", "gpt-4o-2024-08-06"].map(input_rate), [Some(1.25), Some(2.5)]);
        assert_eq!(["claude-sonnet-4-9", "gpt-5-turbo", "auto", ""].map(input_rate), [None; 4]);
    }
}
