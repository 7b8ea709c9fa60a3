//! The offline summariser. It keeps the sentences, list items and table rows that say most for their length, each with
//! its heading, and marks what it leaves out. Every word of a summary is the writer's own.

mod scores;
mod segments;
mod sentences;
mod wording;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use self::scores::{Priority, Scores};
use self::segments::{Segment, SegmentKind, slice};
pub use self::wording::is_error_line;
use super::Role;

/// Stands where text was left out.
const GAP: &str = "[…]";
/// A gap with the space before it.
const GAP_CHARS: usize = 4;
/// The most that stands between two segments: an empty line.
const SEPARATOR_CHARS: usize = 2;
/// When the budget holds no whole statement, one may take the first of these shares of the message that holds any.
/// Steps keep a small budget from ending in a longer statement than a larger one does.
const OVERRUN_PERCENTS: [usize; 4] = [20, 35, 50, 70];
/// A shorter start of a sentence says nothing.
const SHORTEST_FRAGMENT: usize = 15;
/// Below 1, so that a full sentence can beat a scrap.
const LENGTH_EXPONENT: f32 = 0.7;

/// At most `percent` of the text's characters, or one statement alone if none fits in that. Always shorter than
/// the text, and `None` when nothing useful is.
pub fn extract(text: &str, role: Role, percent: u8) -> Option<String> {
    let chars = text.chars().count();
    let share = |percent: usize| chars.saturating_mul(percent) / 100;
    let budget = share(usize::from(percent.min(99)));
    let mut builder = SummaryBuilder::new(text, role);
    let mut limits = std::iter::once(budget).chain(OVERRUN_PERCENTS.map(share));
    if let Some(statement) = limits.find_map(|limit| builder.best_statement(limit)) {
        builder.keep(&builder.with_dependencies(statement));
        builder.fill(budget, Priority::Question);
    } else {
        builder.fill(budget, Priority::LastResort);
    }
    if builder.kept.contains(&true) { Some(builder.write()) } else { builder.fragment(budget) }
}

/// A segment's place in the queue. The greatest rank is chosen first, and the fields are compared from top to bottom.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    is_users_rule: bool,
    /// The segment's score relative to its length. Floats are not `Ord`, but the bits of positive ones sort as they do.
    density_bits: u32,
    /// The earlier segment wins a tie.
    segment: Reverse<usize>,
}

/// A message's segments and which of them the summary keeps so far. Each list has one entry for each segment.
struct SummaryBuilder<'a> {
    message: &'a str,
    segments: Vec<Segment>,
    texts: Vec<&'a str>,
    /// How many characters each segment adds to the summary, not counting gap marks.
    chars: Vec<usize>,
    scores: Scores,
    kept: Vec<bool>,
    /// An upper bound on the characters that the kept segments and the gap marks take.
    used: usize,
}

impl<'a> SummaryBuilder<'a> {
    fn new(message: &'a str, role: Role) -> Self {
        let segments = segments::split(message);
        let texts: Vec<&str> = segments.iter().map(|segment| segment.text_in(message)).collect();
        let chars = texts.iter().map(|text| text.chars().count() + SEPARATOR_CHARS).collect();
        let scores = Scores::new(&segments, &texts, role);
        let kept = vec![false; segments.len()];
        Self { message, segments, texts, chars, scores, kept, used: GAP_CHARS }
    }

    /// A segment and all the segments that it needs, except those that are kept already.
    fn with_dependencies(&self, segment: usize) -> Vec<usize> {
        let mut group = Vec::new();
        let mut next = Some(segment);
        while let Some(index) = next
            && !self.kept[index]
        {
            group.push(index);
            group.extend(self.segments[index].closing_fence);
            next = self.segments[index].needs;
        }
        group
    }

    /// Gives `None` for a segment that is kept already, or that is not worth keeping for its own sake.
    fn rank(&self, segment: usize) -> Option<Rank> {
        let priority = self.scores.priority(segment);
        if self.kept[segment] || priority == Priority::DependencyOnly || self.scores.score(segment) <= 0.0 {
            return None;
        }
        let group = self.with_dependencies(segment);
        let score: f32 = group.iter().map(|&segment| self.scores.score(segment)).sum();
        let chars: usize = group.iter().map(|&segment| self.chars[segment]).sum();
        let density = score / ((chars + GAP_CHARS) as f32).powf(LENGTH_EXPONENT);
        Some(Rank {
            is_users_rule: priority == Priority::Rule,
            density_bits: density.to_bits(),
            segment: Reverse(segment),
        })
    }

    fn best_statement(&self, budget: usize) -> Option<usize> {
        let statements =
            (0..self.segments.len()).filter(|&segment| self.scores.priority(segment) >= Priority::Statement);
        let fitting = statements.filter(|&segment| self.used_with(&self.with_dependencies(segment)) <= budget);
        fitting.filter_map(|segment| self.rank(segment)).max().map(|best| best.segment.0)
    }

    /// Keeps taking the best segment that fits in the budget and has at least the priority `lowest`.
    ///
    /// Keeping a segment changes the ranks of others. A rank falls when the summary comes to hold the same words, so it
    /// is computed again when it reaches the top of the queue. A rank rises when the segment that it needs is kept, so
    /// the dependants of a kept segment are queued again.
    fn fill(&mut self, budget: usize, lowest: Priority) {
        let mut dependants = vec![Vec::new(); self.segments.len()];
        for (index, segment) in self.segments.iter().enumerate() {
            if let Some(needed) = segment.needs {
                dependants[needed].push(index);
            }
        }
        let mut queue: BinaryHeap<Rank> = (0..self.segments.len()).filter_map(|segment| self.rank(segment)).collect();
        while let Some(queued) = queue.pop() {
            let Reverse(segment) = queued.segment;
            let rank = self.rank(segment);
            if rank != Some(queued) {
                queue.extend(rank);
                continue;
            }
            let group = self.with_dependencies(segment);
            if self.scores.priority(segment) >= lowest && self.used_with(&group) <= budget {
                self.keep(&group);
                queue
                    .extend(group.iter().flat_map(|&kept| &dependants[kept]).filter_map(|&segment| self.rank(segment)));
            }
        }
    }

    /// What `used` would be with these segments too. Each one splits a gap in two, shortens one, or closes one.
    fn used_with(&self, group: &[usize]) -> usize {
        let mut used = self.used;
        for (added, &segment) in group.iter().enumerate() {
            let is_left_out = |other: &usize| self.kept.get(*other) == Some(&false) && !group[..added].contains(other);
            let neighbours = [segment.checked_sub(1), Some(segment + 1)];
            let gaps_beside = neighbours.into_iter().flatten().filter(is_left_out).count();
            used = used + self.chars[segment] + gaps_beside * GAP_CHARS - GAP_CHARS;
        }
        used
    }

    fn keep(&mut self, group: &[usize]) {
        self.used = self.used_with(group);
        for &segment in group {
            self.kept[segment] = true;
            self.scores.mark_kept(segment);
        }
    }

    /// The start of a text that has no whole sentence to choose. A rule is never cut, since half a rule can mislead.
    fn fragment(&self, budget: usize) -> Option<String> {
        let first = self.segments.first()?;
        let text = self.texts.first()?;
        if first.kind != SegmentKind::Sentence
            || sentences::is_complete(text)
            || self.scores.priority(0) == Priority::Rule
        {
            return None;
        }
        let start = sentences::start(text.trim_start(), budget.saturating_sub(GAP_CHARS)).trim_end();
        (start.chars().count() >= SHORTEST_FRAGMENT).then(|| format!("{start} {GAP}"))
    }

    fn write(&self) -> String {
        let mut summary = String::new();
        let mut previous = None;
        for segment in (0..self.segments.len()).filter(|&segment| self.kept[segment]) {
            if segment > previous.map_or(0, |previous| previous + 1) {
                summary.extend([self.before_gap(previous), GAP]);
            }
            if !summary.is_empty() {
                summary += self.separator(previous, segment);
            }
            summary += self.texts[segment];
            previous = Some(segment);
        }
        if self.kept.last() == Some(&false) {
            summary.extend([self.before_gap(previous), GAP]);
        }
        summary
    }

    /// What goes before a gap mark. After a heading, a row or code the mark gets its own line, or it would join them.
    fn before_gap(&self, previous: Option<usize>) -> &'static str {
        match previous.map(|segment| self.segments[segment].kind) {
            None => "",
            Some(SegmentKind::Sentence | SegmentKind::Item) => " ",
            Some(SegmentKind::Row | SegmentKind::Snippet | SegmentKind::CodeLine | SegmentKind::Structure) => "\n",
        }
    }

    /// The break that stood before a segment, or a line's end if the gap before it held one.
    fn separator(&self, previous: Option<usize>, segment: usize) -> &'static str {
        let start = previous.map_or(0, |previous| self.segments[previous].range.end);
        let between = slice(self.message, start..self.segments[segment].range.start);
        let (_, space_before) = between.split_at(between.trim_end().len());
        if previous.is_none() && self.segments[segment].kind == SegmentKind::Sentence {
            " "
        } else if space_before.matches('\n').count() >= 2 {
            "\n\n"
        } else if between.contains('\n') {
            "\n"
        } else if between.is_empty() {
            ""
        } else {
            " "
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SMALL_TALK: &str = "That is roughly how the afternoon went, as far as anybody here can remember it now. \
        We talked it over at some length and then went round the same points again. \
        There was a good deal more to say about the weather and about lunch. ";

    #[test]
    fn a_users_rule_outlives_everything_else() {
        let text = format!("{SMALL_TALK}Look at src/cart.rs and total_price. Never touch the tax table. {SMALL_TALK}");
        assert_eq!(extract(&text, Role::User, 7).unwrap(), "[…] Never touch the tax table. […]");
        let roomier = extract(&text, Role::User, 15).unwrap();
        assert_eq!(roomier, "[…] Look at src/cart.rs and total_price. Never touch the tax table. […]");
    }

    #[test]
    fn names_are_kept_only_in_their_sentences() {
        let text = format!(
            "The build failed. {SMALL_TALK}After a long and winding search through everything we came upon src/tax.rs \
             and in the very middle of it the function round_half which is called 12 times."
        );
        assert_eq!(extract(&text, Role::Assistant, 15).unwrap(), "The build failed. […]");
    }

    #[test]
    fn a_row_comes_with_its_head_and_an_item_with_its_heading() {
        let table = "Results:\n\n| Suite | State |\n|---|---|\n| cart | fine |\n| tax.rs | 2 failed |\n| rest | fine |";
        assert_eq!(
            extract(&format!("{table}\n\n{SMALL_TALK}"), Role::Assistant, 25).unwrap(),
            "Results:\n\n| Suite | State |\n|---|---|\n[…]\n| tax.rs | 2 failed |\n[…]"
        );
        let list = "## Left to do\n\n- Tidy up a little\n- Move round_half to src/tax.rs\n- Have a rest";
        assert_eq!(
            extract(&format!("{list}\n\n{SMALL_TALK}"), Role::Assistant, 20).unwrap(),
            "## Left to do\n[…]\n- Move round_half to src/tax.rs […]"
        );
    }

    #[test]
    fn a_result_beats_narration_and_stays_whole_past_the_budget() {
        let text = "Let me look at src/cart.rs and src/tax.rs first.\n\nNow run the tests:\n\nDone. \
            The total is rounded once, at the end.";
        assert_eq!(extract(text, Role::Assistant, 10).unwrap(), "[…] The total is rounded once, at the end.");
    }

    #[test]
    fn text_without_spaces_is_summarised() {
        let text = "今天我们讨论了很多关于项目进度和人员安排的事情。大家都觉得目前的情况还算可以接受。不要修改src/税率.rs。\
            后来又聊了一些别的话题比如天气和午饭。下午的会议推迟到了明天上午再继续进行。";
        let summary = extract(text, Role::User, 35).unwrap();
        assert_eq!(summary, "[…] 不要修改src/税率.rs。 […]");
        assert_eq!(extract(&"ภาษาไทย".repeat(20), Role::User, 20).unwrap(), format!("{}ภาษ […]", "ภาษาไทย".repeat(3)));
    }

    #[test]
    fn nothing_useful_gives_nothing() {
        assert_eq!(extract("", Role::User, 35), None);
        assert_eq!(extract("Please tidy up the wording of the opening page.", Role::User, 50), None);
        assert_eq!(
            extract("You must delete the old tables once the backup has been checked twice", Role::User, 50),
            None
        );
    }

    #[test]
    fn a_log_keeps_its_errors_inside_their_fences() {
        let noise = "compiling one more part of the whole\n".repeat(12);
        let text = format!("It prints:\n```text\n{noise}error: no rate for 2026\n{noise}```");
        let summary = extract(&text, Role::User, 10).unwrap();
        assert_eq!(summary, "It prints:\n```text\n[…]\nerror: no rate for 2026\n[…]\n```");
    }

    proptest! {
        #[test]
        fn a_summary_is_shorter_and_repeats(
            text in "([a-z]{1,9} |[a-z]{2}_[a-z]{2} |src/[a-z]\\.rs|[0-9]{1,3}|never |[.,:`]|\\. |\n|。|\\PC\
                |\n- |\n# |\n```\n|\n\\|a\\|\n\\|-\\|\n\\|){0,200}",
            percent in 0..=255u8,
        ) {
            let summary = extract(&text, Role::User, percent);
            prop_assert_eq!(&summary, &extract(&text, Role::User, percent));
            if let Some(summary) = summary {
                let most = usize::from(percent).clamp(OVERRUN_PERCENTS[3], 99);
                prop_assert!(summary.chars().count() <= text.chars().count() * most / 100);
            }
        }
    }
}
