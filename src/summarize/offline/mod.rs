//! The offline summariser. It keeps the sentences that say most for their length, marks what it leaves out, and lists
//! the anchors that went with it. Every word of a summary is the writer's own.

mod cues;
mod sentences;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use foldhash::{HashMap, HashSet};

pub use self::cues::is_error_line;
use self::sentences::Sentence;
use super::Role;
use super::anchors::{AnchorKind, anchors, is_unspaced};

/// Stands where text was left out.
const GAP: &str = "[…]";
/// A gap with a space on each side.
const GAP_CHARS: usize = 5;
/// Opens the list of anchors from omitted text, which a `]` closes.
const LIST: &str = "[… also:";
/// What the list adds to a closing gap, its entries aside.
const LIST_CHARS: usize = 6;
/// The share of the budget that the list can claim from ordinary sentences.
const LIST_PERCENT: usize = 60;
/// A shorter start of a sentence says nothing.
const SHORTEST_FRAGMENT: usize = 15;

const NEW_WORD_SCORE: f32 = 0.15;
const OPENING_SCORE: f32 = 2.0;
const CUE_SCORE: f32 = 1.5;
const USER_RULE_SCORE: f32 = 8.0;
/// Below 1, so that a full sentence can beat a scrap.
const LENGTH_EXPONENT: f32 = 0.7;

/// At most `percent` of the text's characters, and always fewer than it has. `None` when nothing useful fits.
pub fn extract(text: &str, role: Role, percent: u8) -> Option<String> {
    let budget = text.chars().count().saturating_mul(usize::from(percent.min(99))) / 100;
    let mut draft = Draft::new(text, role, budget);
    draft.choose_sentences();
    if !draft.candidates.iter().any(|candidate| candidate.kept) {
        draft.keep_a_fragment();
    }
    draft.write()
}

/// A distinct word or anchor. It adds to a sentence's score until a kept sentence holds it.
struct Term<'a> {
    text: &'a str,
    score: f32,
    /// Its length as an entry of the list, or 0 for a plain word.
    list_chars: usize,
    covered: bool,
}

struct Candidate<'a> {
    sentence: Sentence<'a>,
    chars: usize,
    /// Where its terms are in [`Draft::mentions`].
    mentions: Range<usize>,
    /// The part of its score that no other sentence can take away.
    bonus: f32,
    is_user_rule: bool,
    kept: bool,
    /// Whether the end of the sentence was cut off.
    is_fragment: bool,
}

struct Draft<'a> {
    candidates: Vec<Candidate<'a>>,
    terms: Vec<Term<'a>>,
    /// Indices of `terms`, sentence after sentence.
    mentions: Vec<usize>,
    budget: usize,
    /// No fewer than the characters that the kept sentences and their gaps take.
    used: usize,
    /// What it would take to list every anchor that no kept sentence holds.
    unlisted_chars: usize,
}

impl<'a> Draft<'a> {
    fn new(text: &'a str, role: Role, budget: usize) -> Self {
        let (mut candidates, mut terms, mut mentions) = (Vec::new(), Vec::new(), Vec::new());
        let mut ids = HashMap::default();
        let mut seen = HashSet::default();
        for sentence in sentences::split(text, budget.saturating_sub(2 * GAP_CHARS)) {
            // Half of a pair of fences would turn the rest of the summary into code.
            let is_eligible = !sentence.text.starts_with("```") && seen.insert(sentence.text);
            let (mut own, mut bonus, mut is_user_rule) = (Vec::new(), 0.0, false);
            if is_eligible {
                let anchors = anchors(sentence.text).into_iter().map(|(kind, anchor)| (Some(kind), anchor));
                own.extend(anchors.chain(words(sentence.text).map(|word| (None, word))).map(|(kind, text)| {
                    *ids.entry((kind.is_some(), text)).or_insert_with(|| {
                        terms.push(Term::new(kind, text));
                        terms.len() - 1
                    })
                }));
                own.sort_unstable();
                own.dedup();
                let is_rule = cues::is_constraint(sentence.text);
                is_user_rule = is_rule && role == Role::User;
                let scores = [
                    (candidates.is_empty(), OPENING_SCORE),
                    (cues::tells_of_trouble(sentence.text), CUE_SCORE),
                    (is_rule, if is_user_rule { USER_RULE_SCORE } else { CUE_SCORE }),
                ];
                bonus = scores.iter().filter(|score| score.0).map(|score| score.1).sum();
            }
            candidates.push(Candidate {
                sentence,
                chars: sentence.text.chars().count(),
                mentions: mentions.len()..mentions.len() + own.len(),
                bonus,
                is_user_rule,
                kept: false,
                is_fragment: false,
            });
            mentions.extend(own);
        }
        let unlisted_chars = terms.iter().map(|term| term.list_chars).sum();
        Self { candidates, terms, mentions, budget, used: GAP.chars().count(), unlisted_chars }
    }

    fn new_terms(&self, index: usize) -> impl Iterator<Item = &Term<'a>> {
        let mentions = &self.mentions[self.candidates[index].mentions.clone()];
        mentions.iter().map(|id| &self.terms[*id]).filter(|term| !term.covered)
    }

    /// The user's rules come before all else. Then the score for its length, whose bits order as the number does.
    fn rank(&self, index: usize) -> Option<(bool, u32, Reverse<usize>)> {
        let candidate = &self.candidates[index];
        let score = candidate.bonus + self.new_terms(index).map(|term| term.score).sum::<f32>();
        let density = score / ((candidate.chars + GAP_CHARS) as f32).powf(LENGTH_EXPONENT);
        (score > 0.0).then_some((candidate.is_user_rule, density.to_bits(), Reverse(index)))
    }

    /// Takes the best sentence that fits, again and again. Ranks only fall, so one is refreshed only when on top.
    fn choose_sentences(&mut self) {
        let mut queue: BinaryHeap<_> = (0..self.candidates.len()).filter_map(|index| self.rank(index)).collect();
        while let Some(stale @ (.., Reverse(index))) = queue.pop() {
            match self.rank(index) {
                Some(rank) if rank == stale => self.keep_if_it_fits(index),
                fallen => queue.extend(fallen),
            }
        }
    }

    fn keep_if_it_fits(&mut self, index: usize) {
        let candidate = &self.candidates[index];
        // A sentence splits a gap in two, shortens one, or closes one.
        let is_open =
            |neighbour: Option<usize>| neighbour.and_then(|at| self.candidates.get(at)).is_some_and(|c| !c.kept);
        let used = match (is_open(index.checked_sub(1)), is_open(Some(index + 1))) {
            (true, true) => self.used + candidate.chars + GAP_CHARS,
            _ => self.used + candidate.chars + 1,
        };
        let unlisted = self.unlisted_chars - self.new_terms(index).map(|term| term.list_chars).sum::<usize>();
        let reserved = if candidate.is_user_rule { 0 } else { self.list_room(unlisted) };
        if used + reserved <= self.budget {
            for id in &self.mentions[candidate.mentions.clone()] {
                self.terms[*id].covered = true;
            }
            self.candidates[index].kept = true;
            (self.used, self.unlisted_chars) = (used, unlisted);
        }
    }

    fn list_room(&self, entries: usize) -> usize {
        if entries == 0 { 0 } else { (entries + LIST_CHARS + GAP_CHARS).min(self.budget * LIST_PERCENT / 100) }
    }

    /// When no whole sentence fits, keeps the start of the first. Never of a rule, since half a rule can mislead.
    fn keep_a_fragment(&mut self) {
        let room = self.budget.saturating_sub(self.used + 1 + self.list_room(self.unlisted_chars));
        let Some(first) = self.candidates.first_mut() else { return };
        let fragment = sentences::start(first.sentence.text, room).trim_end();
        if fragment.chars().count() < SHORTEST_FRAGMENT || first.is_user_rule || first.mentions.is_empty() {
            return;
        }
        let held = anchors(fragment);
        for id in &self.mentions[first.mentions.clone()] {
            let term = &mut self.terms[*id];
            term.covered = held.iter().any(|anchor| anchor.1 == term.text);
        }
        (first.sentence.text, first.kept, first.is_fragment) = (fragment, true, true);
    }

    fn write(&self) -> Option<String> {
        let mut summary = String::new();
        let mut in_gap = false;
        for Candidate { sentence, kept, is_fragment, .. } in &self.candidates {
            if *kept {
                match (in_gap, summary.is_empty()) {
                    (true, true) => summary.extend([GAP, " "]),
                    (true, false) => summary.extend([" ", GAP, if sentence.joint == "\n" { "\n" } else { " " }]),
                    (false, false) => summary += sentence.joint,
                    (false, true) => {}
                }
                summary += sentence.text;
            }
            in_gap = !kept || *is_fragment;
        }
        let space = if summary.is_empty() { "" } else { " " };
        let taken = summary.chars().count() + space.len() + GAP.chars().count() + LIST_CHARS;
        let listed = self.list(self.budget.saturating_sub(taken));
        if !listed.is_empty() {
            summary.extend([space, LIST, " ", &listed.join(" "), "]"]);
        } else if in_gap && !summary.is_empty() {
            summary.extend([space, GAP]);
        }
        (!summary.is_empty()).then_some(summary)
    }

    /// The omitted anchors that are worth most for their length and fit in `room`, in the order of the text.
    fn list(&self, mut room: usize) -> Vec<&'a str> {
        let omitted = self.terms.iter().enumerate().filter(|(_, term)| term.list_chars > 0 && !term.covered);
        let mut omitted: Vec<_> = omitted.collect();
        omitted.sort_by_key(|(_, term)| Reverse((term.score / term.list_chars as f32).to_bits()));
        omitted.retain(|(_, term)| room.checked_sub(term.list_chars).inspect(|left| room = *left).is_some());
        omitted.sort_by_key(|(order, _)| *order);
        omitted.into_iter().map(|(_, term)| term.text).collect()
    }
}

impl<'a> Term<'a> {
    fn new(kind: Option<AnchorKind>, text: &'a str) -> Self {
        let score = match kind {
            Some(AnchorKind::Path) => 3.0,
            Some(AnchorKind::Identifier) => 2.0,
            Some(AnchorKind::Number) => 1.0,
            None => NEW_WORD_SCORE,
        };
        Self { text, score, list_chars: kind.map_or(0, |_| text.chars().count() + 1), covered: false }
    }
}

/// In a script without spaces, each character counts as a word.
fn words(sentence: &str) -> impl Iterator<Item = &str> {
    sentence.split(|c: char| !c.is_alphanumeric()).flat_map(|run| run.split_inclusive(is_unspaced))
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
    fn anchors_of_omitted_sentences_are_listed() {
        let text = format!(
            "The build failed. {FILLER}After a long and winding search through everything we came upon src/tax.rs \
             and in the very middle of it the function round_half which is called 12 times."
        );
        assert_eq!(
            extract(&text, Role::Assistant, 15).unwrap(),
            "The build failed. [… also: src/tax.rs round_half 12]"
        );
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
        assert_eq!(extract("Please tidy up the wording of the opening page.", Role::User, 10), None);
        assert_eq!(
            extract("You must delete the old tables once the backup has been checked twice", Role::User, 50),
            None
        );
    }

    #[test]
    fn fences_are_never_left_open() {
        let text = format!("```rust\nlet total_price = 3;\n```\n{FILLER}");
        let summary = extract(&text, Role::Assistant, 35).unwrap();
        assert!(summary.contains("let total_price = 3;") && !summary.contains("```"), "{summary}");
    }

    proptest! {
        #[test]
        fn a_summary_fits_its_budget_and_repeats(
            text in "([a-z]{1,9} |[a-z]{2}_[a-z]{2} |src/[a-z]\\.rs|[0-9]{1,3}|never |[.,:`]|\\. |\n|。|\\PC){0,200}",
            percent in 0..=255u8,
        ) {
            let summary = extract(&text, Role::User, percent);
            prop_assert_eq!(&summary, &extract(&text, Role::User, percent));
            if let Some(summary) = summary {
                prop_assert!(summary.chars().count() <= text.chars().count() * usize::from(percent.min(99)) / 100);
            }
        }
    }
}
