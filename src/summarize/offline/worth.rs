//! What each unit of a message is worth to someone who must continue the conversation.

use foldhash::{HashMap, HashSet};

use super::cues;
use super::outline::{Kind, Unit};
use crate::summarize::Role;
use crate::summarize::anchors::{AnchorKind, anchors, is_unspaced};

const PATH_SCORE: f32 = 3.0;
const IDENTIFIER_SCORE: f32 = 1.5;
const NUMBER_SCORE: f32 = 0.5;
const WORD_SCORE: f32 = 0.2;
/// For telling of a failure, a rule, a result or a reason.
const CUE_SCORE: f32 = 1.5;
/// For the first statement, which mostly says what the message is about.
const OPENING_SCORE: f32 = 3.0;
/// For the last question, which the next message answers.
const QUESTION_SCORE: f32 = 3.0;
/// For an item of a list, whose first words are mostly its point.
const ITEM_SCORE: f32 = 0.5;

/// "Let me read the file" only repeats the tool call that follows it.
const NARRATION_WEIGHT: f32 = 0.15;
/// Code is thick with names, and would crowd out the words that explain it.
const CODE_WEIGHT: f32 = 0.3;
/// A reply works towards its conclusion, so its start counts for this much of its end.
const EARLY_REPLY_WEIGHT: f32 = 0.6;

/// A shorter unit, such as "Done." or "Great!", tells nothing alone.
const SHORTEST_STATEMENT_WORDS: usize = 5;

/// How readily a unit is chosen. Any unit can still be kept for the sake of one that needs it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// Never for its own sake.
    Support,
    /// Only beside a statement.
    Aside,
    Statement,
    /// A rule that the user laid down, which comes before all else.
    Rule,
}

struct Rating {
    standing: Standing,
    /// Indices of [`Worth::terms`].
    terms: Vec<usize>,
    /// The part of the score that no other unit can take away.
    bonus: f32,
    weight: f32,
}

/// Scores that fall as the summary comes to hold a unit's words.
pub struct Worth {
    ratings: Vec<Rating>,
    /// The score of each distinct word and anchor, or 0 once a kept unit holds it.
    terms: Vec<f32>,
}

impl Worth {
    /// `texts` are those of `units`.
    pub fn new(units: &[Unit], texts: &[&str], role: Role) -> Self {
        let mut worth = Self { ratings: Vec::new(), terms: Vec::new() };
        let (mut ids, mut seen) = (HashMap::default(), HashSet::default());
        for (index, (unit, text)) in units.iter().zip(texts).enumerate() {
            let text = text.trim_start();
            let mut rating = rate(unit.kind, text, role);
            if !seen.insert(text) {
                rating.standing = Standing::Support;
            }
            if role == Role::Assistant {
                rating.weight *= EARLY_REPLY_WEIGHT + (1.0 - EARLY_REPLY_WEIGHT) * index as f32 / units.len() as f32;
            }
            let named = anchors(text).into_iter().map(|(kind, anchor)| (Some(kind), anchor));
            for term in named.chain(words(text).map(|word| (None, word))) {
                let id = *ids.entry(term).or_insert(worth.terms.len());
                if id == worth.terms.len() {
                    worth.terms.push(term_score(term.0));
                }
                rating.terms.push(id);
            }
            rating.terms.sort_unstable();
            rating.terms.dedup();
            worth.ratings.push(rating);
        }
        worth.favour_the_ends(units, texts);
        worth
    }

    fn favour_the_ends(&mut self, units: &[Unit], texts: &[&str]) {
        let is_told = |index: &usize| units[*index].kind == Kind::Sentence && self.standing(*index) > Standing::Support;
        let opening = (0..units.len()).filter(is_told).find(|&index| self.standing(index) > Standing::Aside);
        let question = (0..units.len()).rev().filter(is_told).find(|&index| cues::is_question(texts[index]));
        for (index, score) in [(opening, OPENING_SCORE), (question, QUESTION_SCORE)] {
            if let Some(index) = index {
                self.ratings[index].bonus += score;
            }
        }
    }

    pub fn standing(&self, unit: usize) -> Standing {
        self.ratings[unit].standing
    }

    pub fn score(&self, unit: usize) -> f32 {
        let rating = &self.ratings[unit];
        rating.weight * (rating.bonus + rating.terms.iter().map(|id| self.terms[*id]).sum::<f32>())
    }

    /// Notes that the summary holds a unit, so that its words add nothing to the others.
    pub fn cover(&mut self, unit: usize) {
        for id in &self.ratings[unit].terms {
            self.terms[*id] = 0.0;
        }
    }
}

fn rate(kind: Kind, text: &str, role: Role) -> Rating {
    let rating = |standing, bonus, weight| Rating { standing, terms: Vec::new(), bonus, weight };
    match kind {
        Kind::Frame => return rating(Standing::Support, 0.0, 1.0),
        Kind::CodeLine if cues::is_error_line(text) => return rating(Standing::Statement, CUE_SCORE, 1.0),
        Kind::CodeLine => return rating(Standing::Support, 0.0, CODE_WEIGHT),
        Kind::Snippet => return rating(Standing::Statement, 0.0, CODE_WEIGHT),
        Kind::Sentence | Kind::Item | Kind::Row => {}
    }
    let is_rule = cues::is_constraint(text);
    let is_narration = role == Role::Assistant && kind == Kind::Sentence && cues::is_narration(text);
    let is_brief = kind == Kind::Sentence && words(text).nth(SHORTEST_STATEMENT_WORDS - 1).is_none();
    let cues = [is_rule, cues::tells_of_trouble(text), cues::concludes(text)].into_iter().filter(|cue| *cue).count();
    let bonus = cues as f32 * CUE_SCORE + if kind == Kind::Item { ITEM_SCORE } else { 0.0 };
    let standing = if cues::introduces(text) {
        Standing::Support
    } else if is_rule && role == Role::User {
        Standing::Rule
    } else if is_narration || (is_brief && cues == 0) || (role == Role::Assistant && cues::is_question(text)) {
        Standing::Aside
    } else {
        Standing::Statement
    };
    rating(standing, bonus, if is_narration { NARRATION_WEIGHT } else { 1.0 })
}

fn term_score(kind: Option<AnchorKind>) -> f32 {
    match kind {
        Some(AnchorKind::Path) => PATH_SCORE,
        Some(AnchorKind::Identifier) => IDENTIFIER_SCORE,
        Some(AnchorKind::Number) => NUMBER_SCORE,
        None => WORD_SCORE,
    }
}

/// In a script without spaces, each character counts as a word.
fn words(sentence: &str) -> impl Iterator<Item = &str> {
    sentence.split(|c: char| !c.is_alphanumeric()).flat_map(|run| run.split_inclusive(is_unspaced))
}
