//! The figures that tune summarising, and their `COMPRESSION_*` variables.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use super::{EnvLookup, Level, non_blank};
use crate::{Error, Result, tokens};

const LONGEST_TIMEOUT_MS: u64 = 3_600_000;

/// Targets, thresholds and the queue's limits. Tokens here are always `ceil(characters / 4)`.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Config {
    /// Requests in flight at once.
    pub concurrency: usize,
    /// Tries for each request, the first included.
    pub max_attempts: u32,
    /// Messages with fewer tokens are left alone.
    pub min_tokens: u64,
    /// How long the first attempt may take.
    pub timeout_initial: Duration,
    /// Each further attempt may take this many times as long as the one before.
    pub timeout_increment: f64,
    /// Messages with more tokens go to the large model, if one is chosen.
    pub thinking_threshold: u64,
    /// The percentage of a message that [`Level::HeavyCompress`] aims to keep.
    pub target_heavy: u8,
    /// The percentage of a message that [`Level::Compress`] aims to keep.
    pub target_standard: u8,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            concurrency: 3,
            max_attempts: 3,
            min_tokens: 30,
            timeout_initial: Duration::from_secs(20),
            timeout_increment: 1.5,
            thinking_threshold: 500,
            target_heavy: 10,
            target_standard: 35,
        }
    }
}

impl Config {
    /// The defaults, changed by any `COMPRESSION_*` variable. A bad value is an error that names its variable.
    pub fn from_env(env: &dyn Fn(&str) -> Option<String>) -> Result<Self> {
        let default = Self::default();
        let tokens = 0..=u64::from(u32::MAX);
        Ok(Self {
            concurrency: read(env, "CONCURRENCY", 1..=64)?.unwrap_or(default.concurrency),
            max_attempts: read(env, "MAX_ATTEMPTS", 1..=20)?.unwrap_or(default.max_attempts),
            min_tokens: read(env, "MIN_TOKENS", tokens.clone())?.unwrap_or(default.min_tokens),
            timeout_initial: read(env, "TIMEOUT_INITIAL", 1..=LONGEST_TIMEOUT_MS)?
                .map_or(default.timeout_initial, Duration::from_millis),
            timeout_increment: read(env, "TIMEOUT_INCREMENT", 1.0..=10.0)?.unwrap_or(default.timeout_increment),
            thinking_threshold: read(env, "THINKING_THRESHOLD", tokens)?.unwrap_or(default.thinking_threshold),
            target_heavy: read(env, "TARGET_HEAVY", 1..=99)?.unwrap_or(default.target_heavy),
            target_standard: read(env, "TARGET_STANDARD", 1..=99)?.unwrap_or(default.target_standard),
        })
    }

    /// The percentage of a message's characters that a level aims to keep.
    pub fn percent(&self, level: Level) -> u8 {
        match level {
            Level::Compress => self.target_standard,
            Level::HeavyCompress => self.target_heavy,
        }
    }

    /// Whether a message is too short to summarise.
    pub(crate) fn skips(&self, text: &str) -> bool {
        tokens::by_chars(text) < self.min_tokens || text.trim().is_empty()
    }

    /// How long an attempt may take. Attempts are counted from 1.
    pub(super) fn timeout(&self, attempt: u32) -> Duration {
        let longest = Duration::from_millis(LONGEST_TIMEOUT_MS);
        let growth = self.timeout_increment.powf(f64::from(attempt.saturating_sub(1)));
        Duration::try_from_secs_f64(self.timeout_initial.as_secs_f64() * growth).unwrap_or(longest).min(longest)
    }
}

/// Reads `COMPRESSION_{suffix}`, which must be unset or a number in `range`.
fn read<T: FromStr + PartialOrd + Display>(
    env: EnvLookup,
    suffix: &str,
    range: RangeInclusive<T>,
) -> Result<Option<T>> {
    let name = format!("COMPRESSION_{suffix}");
    let Some(text) = non_blank(env(&name)) else { return Ok(None) };
    match text.parse() {
        Ok(value) if range.contains(&value) => Ok(Some(value)),
        _ => Err(Error::invalid(format!(
            "{name} must be a number from {} to {}, not {text:?}",
            range.start(),
            range.end()
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timeouts_grow_up_to_an_hour() {
        let config = Config::default();
        assert_eq!([1, 2, 3, 20, u32::MAX].map(|attempt| config.timeout(attempt).as_secs()), [20, 30, 45, 3600, 3600]);
    }
}
