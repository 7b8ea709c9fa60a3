//! What a run of summaries achieved: in figures, and message by message.

use serde::Serialize;

use super::{Outcome, Status, Task};
use crate::{text, tokens};

/// The `stats.compression` of a clone. Tokens are `ceil(characters / 4)`, over the messages that were not skipped.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Stats {
    /// Messages replaced by a summary.
    pub messages_compressed: usize,
    /// Messages too short to summarise.
    pub messages_skipped: usize,
    /// Messages that stayed whole because their summary failed.
    pub messages_failed: usize,
    /// Tokens before.
    pub original_tokens: u64,
    /// Tokens after. A failed message counts in full.
    pub compressed_tokens: u64,
    /// The difference.
    pub tokens_removed: u64,
    /// The difference as a rounded percentage of the tokens before.
    pub reduction_percent: u64,
}

impl Stats {
    /// Adds up tasks and their outcomes, which are in the same order.
    pub fn of(tasks: &[Task], outcomes: &[Outcome]) -> Self {
        let mut stats = Self::default();
        for (task, outcome) in tasks.iter().zip(outcomes) {
            match outcome.status {
                Status::Done(_) => stats.messages_compressed += 1,
                Status::Failed(_) => stats.messages_failed += 1,
                Status::Skipped => {
                    stats.messages_skipped += 1;
                    continue;
                }
            }
            stats.original_tokens += tokens::by_chars(&task.text);
            stats.compressed_tokens += tokens::by_chars(outcome.summary().unwrap_or(&task.text));
        }
        stats.tokens_removed = stats.original_tokens.saturating_sub(stats.compressed_tokens);
        let rounded = stats.tokens_removed * 100 + stats.original_tokens / 2;
        stats.reduction_percent = rounded.checked_div(stats.original_tokens).unwrap_or(0);
        stats
    }
}

/// A Markdown page with each task's text before and after, its status, attempts and time.
pub fn debug_log(tasks: &[Task], outcomes: &[Outcome]) -> String {
    let stats = Stats::of(tasks, outcomes);
    let mut log = format!(
        "# Summaries\n\n{} compressed, {} skipped, {} failed. {} tokens became {} ({}% less), at four characters a token.\n",
        stats.messages_compressed,
        stats.messages_skipped,
        stats.messages_failed,
        stats.original_tokens,
        stats.compressed_tokens,
        stats.reduction_percent,
    );
    for (task, outcome) in tasks.iter().zip(outcomes) {
        let status = match outcome.status {
            Status::Done(_) if outcome.cached => "compressed (from the cache)",
            Status::Done(_) => "compressed",
            Status::Skipped => "skipped (too short)",
            Status::Failed(_) => "failed",
        };
        log += &format!("\n## Turn {}, {}\n\n- Status: {status}\n- Level: {}\n", task.turn + 1, task.role, task.level);
        if let Some(model) = &outcome.model {
            log += &format!("- Model: `{}`\n", text::one_line(model, text::TITLE_CHARS).replace('`', "'"));
        }
        log += &format!("- Attempts: {}\n- Time: {} ms\n", outcome.attempts, outcome.elapsed.as_millis());
        let sized = |heading, text| section(&format!("{heading} ({} tokens)", tokens::by_chars(text)), text);
        log += &sized("Before", &task.text);
        match &outcome.status {
            Status::Done(summary) => log += &sized("After", summary),
            Status::Failed(reason) => log += &section("Why it stayed whole", reason),
            Status::Skipped => {}
        }
    }
    log
}

fn section(heading: &str, body: &str) -> String {
    format!("\n### {heading}\n\n{}", text::fenced("text", body))
}
