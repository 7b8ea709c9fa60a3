//! How a call ended, in one line: the cause of a failure, a tally, or a short output whole.

use std::sync::LazyLock;

use regex::Regex;

use super::labels::phrase;
use super::pieces;
use crate::summarize::is_error_line;
use crate::text;

/// An output of no more characters is its own outcome.
const SHORT_OUTPUT_CHARS: usize = 100;
/// Each line takes at least one character and the ` / ` after it.
const MOST_SHORT_OUTPUT_LINES: usize = SHORT_OUTPUT_CHARS / 4;
const CAUSE_CHARS: usize = 150;
const TALLY_CHARS: usize = 90;

/// A run ends with its tally, so only so many of the last lines are searched for one.
const CLOSING_LINES: usize = 12;

/// A failure shows near the start or the end of its output. This bounds the work on a huge one.
const SEARCHED_BYTES: usize = 32 << 10;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is a valid constant")
}

/// Lines that describe the run and not its result. A non-zero exit alone is no cause.
static ABOUT_THE_RUN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix) ^(?: (?:error:\ )?exit\ code:?\ -?\d+ | process\ exited\ with\ code\ -?\d+ | command\ exited\ with\ code\ \d+
            | <[^>]*exit\ code[^>]*> | wall\ time.* | chunk\ id:.* | original\ token\ count:.* | total\ output\ lines:.*
            | output: | script\ (?:completed|failed) | shell\ cwd\ was\ reset.* | </?[\w-]+> | [[:punct:]\s]+ )$",
    )
});

/// Words by which a line tells of a failure, where no line has the form of an error message.
static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)error|exception|fail|panic|fatal|denied|not found|no such|cannot|can't|could not|unable|invalid|timed out",
    )
});

/// Lines that announce an error, and leave its cause to another line.
static ANNOUNCEMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i-u)^(?:traceback \(most recent|__+ |[[:punct:]\s]*(?:failures?|errors?|failed|fail)[[:punct:]\s]*$)")
});

/// A finding that needs no word of failure: a linter's `file:line:column: text`, or a line that pytest marks with `E`.
static FINDING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)^(?:[\w./-]+\.\w+:\d+:\d+: |E {3,}\w)"));

/// The closing count of a test run or a linter, or the line by which Git confirms a commit.
static TALLY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix-u) \b\d+\ (?:tests?\ )?(?:passed|passing|failed|failing|failures?|errors?|issues?|problems?)\b
            | \b(?:tests\ run|passed|failed):\ *\d+ | \ball\ (?:tests|checks)\ passed | \bno\ issues\ found
            | \bbuild\ (?:succe|failed) | ^\[[\w/.-]+\ (?:\(root-commit\)\ )?[0-9a-f]{7,}\]\ ",
    )
});

/// The outcome of a call that failed.
pub fn of_failure(output: &str) -> String {
    let searched = searched_text(output);
    let lines: Vec<&str> = telling_lines(&searched).collect();
    if let Some(whole) = whole_if_short(&lines) {
        return format!("failed: {whole}");
    }
    let Some(cause) = cause(&lines) else { return "failed, with no output".to_owned() };
    match tally(&lines).filter(|tally| *tally != cause) {
        Some(tally) => format!("failed: {}; {}", phrase(cause, CAUSE_CHARS), phrase(tally, TALLY_CHARS)),
        None => format!("failed: {}", phrase(cause, CAUSE_CHARS)),
    }
}

/// The outcome of a command that the client did not mark as failed. In a pipe, a failure has no exit code of its own.
pub fn of_command(output: &str) -> Option<String> {
    let searched = searched_text(output);
    // Most outputs need only their end looked at.
    let mut end: Vec<&str> = telling_lines(&searched).rev().take(MOST_SHORT_OUTPUT_LINES + 1).collect();
    end.reverse();
    if let Some(whole) = whole_if_short(&end) {
        return Some(whole);
    }
    let tally = tally(&end).or_else(|| telling_lines(&searched).next().filter(|first| TALLY.is_match(first)));
    let mut error = None;
    if closing(&end).iter().any(|line| is_error_line(line)) {
        let lines: Vec<&str> = telling_lines(&searched).collect();
        error = cause(&lines).filter(|cause| Some(*cause) != tally);
    }
    match (error, tally) {
        (Some(error), Some(tally)) => Some(format!("{}; {}", phrase(error, CAUSE_CHARS), phrase(tally, TALLY_CHARS))),
        (Some(error), None) => Some(phrase(error, CAUSE_CHARS)),
        (None, tally) => tally.map(|tally| phrase(tally, TALLY_CHARS)),
    }
}

/// Whether an outcome tells of a failure.
pub fn is_failure(outcome: &str) -> bool {
    outcome.starts_with("failed") || is_error_line(outcome)
}

/// The start and the end of an output, without colours and without the client's reminders.
fn searched_text(output: &str) -> String {
    let output = pieces::without_reminders(output);
    if output.len() <= 2 * SEARCHED_BYTES {
        return text::plain(&output).into_owned();
    }
    let (start, _) = output.split_at(output.floor_char_boundary(SEARCHED_BYTES));
    let (_, end) = output.split_at(output.floor_char_boundary(output.len() - SEARCHED_BYTES));
    text::plain(&format!("{start}\n{end}")).into_owned()
}

fn telling_lines(output: &str) -> impl DoubleEndedIterator<Item = &str> {
    output.lines().map(str::trim).filter(|line| !line.is_empty() && !ABOUT_THE_RUN.is_match(line))
}

fn whole_if_short(lines: &[&str]) -> Option<String> {
    let length: usize = lines.iter().map(|line| line.len() + " / ".len()).sum();
    (1..=SHORT_OUTPUT_CHARS).contains(&length).then(|| phrase(&lines.join(" / "), SHORT_OUTPUT_CHARS))
}

fn closing<'a>(lines: &'a [&'a str]) -> &'a [&'a str] {
    &lines[lines.len().saturating_sub(CLOSING_LINES)..]
}

/// A line that counts failures says more than one that does not, since a run may print a tally for each of its parts.
fn tally<'a>(lines: &'a [&'a str]) -> Option<&'a str> {
    let mut tallies = closing(lines).iter().copied().rev().filter(|line| TALLY.is_match(line));
    tallies.clone().find(|line| is_error_line(line)).or_else(|| tallies.next())
}

/// The first error message, or else the first complaint, or else the last line.
fn cause<'a>(lines: &[&'a str]) -> Option<&'a str> {
    let mut candidates = lines.iter().copied().filter(|line| !ANNOUNCEMENT.is_match(line));
    let message = candidates.clone().find(|line| is_error_line(line) || is_finding(line));
    message.or_else(|| candidates.clone().find(|line| COMPLAINT.is_match(line))).or_else(|| candidates.next_back())
}

fn is_finding(line: &str) -> bool {
    FINDING.is_match(line) && !line.contains("warning:") && !line.contains("note:")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn noise() -> String {
        (0..40).map(|line| format!("   Compiling crate{line}\n")).collect()
    }

    #[test]
    fn a_failure_gives_its_cause_and_its_tally_and_never_just_its_exit_code() {
        let run =
            format!("Exit code 101\n{}thread 'tabs' panicked at lexer.rs:88\n{}41 passed; 2 failed", noise(), noise());
        assert_eq!(of_failure(&run), "failed: thread 'tabs' panicked at lexer.rs:88; 41 passed; 2 failed");
        let python = format!("Exit code 1\nTraceback (most recent call last):\n{}KeyError: 'shelf'", noise());
        assert_eq!(of_failure(&python), "failed: KeyError: 'shelf'");
        assert_eq!(of_failure("Exit code 1"), "failed, with no output");
    }

    #[test]
    fn a_finding_is_a_better_cause_than_a_heading_or_the_runners_last_word() {
        let lint = format!("{}a.go:1:1: warning: old\nlid.go:8:4: unused value\n[lint] ERROR task failed", noise());
        assert_eq!(of_failure(&lint), "failed: lid.go:8:4: unused value");
        let pytest = format!("{}__ ERROR at setup of test_lid __\nE       fixture 'page' not found", noise());
        assert_eq!(of_failure(&pytest), "failed: E fixture 'page' not found");
    }

    #[test]
    fn a_success_gives_a_tally_a_commit_or_a_short_output() {
        assert_eq!(of_command(&format!("{}43 passed in 2s", noise())).as_deref(), Some("43 passed in 2s"));
        let commit = format!("[main 3f2a91c] Mend the lid\n{}", noise());
        assert_eq!(of_command(&commit).as_deref(), Some("(main 3f2a91c) Mend the lid"));
        assert_eq!(of_command("Wall time: 0.1 seconds\nOutput:\n12\nclean\n").as_deref(), Some("12 / clean"));
        assert_eq!(of_command(&noise()), None);
    }
}
