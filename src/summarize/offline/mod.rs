//! The offline summariser. It keeps the sentences, list items and table rows that say most for their length, each with
//! its heading, and marks what it leaves out. Every word of a summary is the writer's own.

mod cues;
mod outline;
mod sentences;
mod worth;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

pub use self::cues::is_error_line;
use self::outline::{Kind, Unit};
use self::worth::{Standing, Worth};
use super::Role;

/// Stands where text was left out.
const GAP: &str = "[…]";
/// A gap with the space before it.
const GAP_CHARS: usize = 4;
/// The most that stands between two units: an empty line.
const JOINT_CHARS: usize = 2;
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
    let mut draft = Draft::new(text, role);
    let mut rooms = std::iter::once(budget).chain(OVERRUN_PERCENTS.map(share));
    if let Some(statement) = rooms.find_map(|room| draft.best_statement(room)) {
        draft.keep(&draft.bundle(statement));
        draft.fill(budget, Standing::Question);
    } else {
        draft.fill(budget, Standing::Filler);
    }
    if draft.kept.contains(&true) { Some(draft.write()) } else { draft.fragment(budget) }
}

/// The greater is chosen first. Its fields are compared in their order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    is_users_rule: bool,
    /// The score for the length. The bits of a positive float order as the number does.
    density_bits: u32,
    /// The earlier unit wins a tie.
    unit: Reverse<usize>,
}

struct Draft<'a> {
    message: &'a str,
    units: Vec<Unit>,
    texts: Vec<&'a str>,
    /// What each unit adds to the summary, gaps aside.
    chars: Vec<usize>,
    worth: Worth,
    kept: Vec<bool>,
    /// No fewer than the characters that the kept units and the gaps take.
    used: usize,
}

impl<'a> Draft<'a> {
    fn new(message: &'a str, role: Role) -> Self {
        let units = outline::units(message);
        let texts: Vec<&str> = units.iter().map(|unit| message.get(unit.range.clone()).unwrap_or_default()).collect();
        let chars = texts.iter().map(|text| text.chars().count() + JOINT_CHARS).collect();
        let worth = Worth::new(&units, &texts, role);
        let kept = vec![false; units.len()];
        Self { message, units, texts, chars, worth, kept, used: GAP_CHARS }
    }

    /// A unit and all that it needs, less what is kept already.
    fn bundle(&self, unit: usize) -> Vec<usize> {
        let chain = std::iter::successors(Some(unit), |&unit| self.units[unit].needs);
        let missing = chain.take_while(|&unit| !self.kept[unit]);
        missing.flat_map(|unit| [Some(unit), self.units[unit].closer]).flatten().collect()
    }

    fn rank(&self, unit: usize) -> Option<Rank> {
        let standing = self.worth.standing(unit);
        if self.kept[unit] || standing == Standing::Support || self.worth.score(unit) <= 0.0 {
            return None;
        }
        let bundle = self.bundle(unit);
        let score: f32 = bundle.iter().map(|&unit| self.worth.score(unit)).sum();
        let chars: usize = bundle.iter().map(|&unit| self.chars[unit]).sum();
        let density = score / ((chars + GAP_CHARS) as f32).powf(LENGTH_EXPONENT);
        Some(Rank { is_users_rule: standing == Standing::Rule, density_bits: density.to_bits(), unit: Reverse(unit) })
    }

    fn best_statement(&self, budget: usize) -> Option<usize> {
        let statements = (0..self.units.len()).filter(|&unit| self.worth.standing(unit) >= Standing::Statement);
        let fitting = statements.filter(|&unit| self.used_with(&self.bundle(unit)) <= budget);
        fitting.filter_map(|unit| self.rank(unit)).max().map(|best| best.unit.0)
    }

    /// Takes the best unit that fits and stands no lower than `lowest`, again and again. A rank is refreshed when
    /// it comes to the top, since it may have fallen, and when what its unit needs is kept, since it rises then.
    fn fill(&mut self, budget: usize, lowest: Standing) {
        let mut dependants = vec![Vec::new(); self.units.len()];
        for (index, unit) in self.units.iter().enumerate() {
            if let Some(needed) = unit.needs {
                dependants[needed].push(index);
            }
        }
        let mut queue: BinaryHeap<Rank> = (0..self.units.len()).filter_map(|unit| self.rank(unit)).collect();
        while let Some(queued) = queue.pop() {
            let Reverse(unit) = queued.unit;
            let rank = self.rank(unit);
            if rank != Some(queued) {
                queue.extend(rank);
                continue;
            }
            let bundle = self.bundle(unit);
            if self.worth.standing(unit) >= lowest && self.used_with(&bundle) <= budget {
                self.keep(&bundle);
                queue.extend(bundle.iter().flat_map(|&kept| &dependants[kept]).filter_map(|&unit| self.rank(unit)));
            }
        }
    }

    /// What `used` would be with these units too. Each one splits a gap in two, shortens one, or closes one.
    fn used_with(&self, bundle: &[usize]) -> usize {
        let mut used = self.used;
        for (added, &unit) in bundle.iter().enumerate() {
            let is_left_out = |other: &usize| self.kept.get(*other) == Some(&false) && !bundle[..added].contains(other);
            let gaps_beside = [unit.checked_sub(1), Some(unit + 1)].into_iter().flatten().filter(is_left_out).count();
            used = used + self.chars[unit] + gaps_beside * GAP_CHARS - GAP_CHARS;
        }
        used
    }

    fn keep(&mut self, bundle: &[usize]) {
        self.used = self.used_with(bundle);
        for &unit in bundle {
            self.kept[unit] = true;
            self.worth.cover(unit);
        }
    }

    /// The start of a text that has no sentences to choose from. Never of a rule, since half a rule can mislead.
    fn fragment(&self, budget: usize) -> Option<String> {
        let first = self.units.first()?;
        let text = self.texts.first()?;
        if first.kind != Kind::Sentence || sentences::is_complete(text) || self.worth.standing(0) == Standing::Rule {
            return None;
        }
        let start = sentences::start(text.trim_start(), budget.saturating_sub(GAP_CHARS)).trim_end();
        (start.chars().count() >= SHORTEST_FRAGMENT).then(|| format!("{start} {GAP}"))
    }

    fn write(&self) -> String {
        let mut summary = String::new();
        let mut previous = None;
        for unit in (0..self.units.len()).filter(|&unit| self.kept[unit]) {
            if unit > previous.map_or(0, |previous| previous + 1) {
                summary.extend([self.before_gap(previous), GAP]);
            }
            if !summary.is_empty() {
                summary += self.joint(previous, unit);
            }
            summary += self.texts[unit];
            previous = Some(unit);
        }
        if self.kept.last() == Some(&false) {
            summary.extend([self.before_gap(previous), GAP]);
        }
        summary
    }

    /// A mark on the line of a heading, a row or code would become part of it.
    fn before_gap(&self, previous: Option<usize>) -> &'static str {
        match previous.map(|unit| self.units[unit].kind) {
            None => "",
            Some(Kind::Sentence | Kind::Item) => " ",
            Some(Kind::Row | Kind::Snippet | Kind::CodeLine | Kind::Frame) => "\n",
        }
    }

    /// The break that stood before a unit, or a line's end if the gap before it held one.
    fn joint(&self, previous: Option<usize>, unit: usize) -> &'static str {
        let start = previous.map_or(0, |previous| self.units[previous].range.end);
        let between = self.message.get(start..self.units[unit].range.start).unwrap_or_default();
        let space_before = between.strip_prefix(between.trim_end()).unwrap_or_default();
        let is_prose = |unit: usize| self.units[unit].kind == Kind::Sentence;
        match space_before.matches('\n').count() {
            _ if previous.is_none() && is_prose(unit) => " ",
            2.. => "\n\n",
            0 if between.is_empty() => "",
            0 if !between.contains('\n') => " ",
            _ => "\n",
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const FILLER: &str = "That is roughly how the afternoon went, as far as anybody here can remember it now. \
        We talked it over at some length and then went round the same points again. \
        There was a good deal more to say about the weather and about lunch. ";

    #[test]
    fn a_users_rule_outlives_everything_else() {
        let text = format!("{FILLER}Look at src/cart.rs and total_price. Never touch the tax table. {FILLER}");
        assert_eq!(extract(&text, Role::User, 7).unwrap(), "[…] Never touch the tax table. […]");
        let roomier = extract(&text, Role::User, 15).unwrap();
        assert_eq!(roomier, "[…] Look at src/cart.rs and total_price. Never touch the tax table. […]");
    }

    #[test]
    fn names_are_kept_only_in_their_sentences() {
        let text = format!(
            "The build failed. {FILLER}After a long and winding search through everything we came upon src/tax.rs \
             and in the very middle of it the function round_half which is called 12 times."
        );
        assert_eq!(extract(&text, Role::Assistant, 15).unwrap(), "The build failed. […]");
    }

    #[test]
    fn a_row_comes_with_its_head_and_an_item_with_its_heading() {
        let table = "Results:\n\n| Suite | State |\n|---|---|\n| cart | fine |\n| tax.rs | 2 failed |\n| rest | fine |";
        assert_eq!(
            extract(&format!("{table}\n\n{FILLER}"), Role::Assistant, 25).unwrap(),
            "Results:\n\n| Suite | State |\n|---|---|\n[…]\n| tax.rs | 2 failed |\n[…]"
        );
        let list = "## Left to do\n\n- Tidy up a little\n- Move round_half to src/tax.rs\n- Have a rest";
        assert_eq!(
            extract(&format!("{list}\n\n{FILLER}"), Role::Assistant, 20).unwrap(),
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
