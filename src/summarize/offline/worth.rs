//! What each unit of a message is worth to someone who must continue the conversation.

use foldhash::{HashMap, HashSet};

use super::outline::{Kind, Unit};
use super::{cues, sentences};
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
/// A prompt mostly opens with the request, and goes on with what was pasted to explain it.
const REQUEST_SCORE: f32 = 8.0;
/// For the last question, which the next message answers.
const QUESTION_SCORE: f32 = 3.0;
/// For an item of a list, whose first words are mostly its point.
const ITEM_SCORE: f32 = 0.5;

/// Code is thick with names, and would crowd out the words that explain it.
const CODE_WEIGHT: f32 = 0.3;
/// A reply works towards its conclusion, so its start counts for this much of its end.
const EARLY_REPLY_WEIGHT: f32 = 0.6;

/// A shorter sentence that names nothing, such as "Got it.", tells nothing.
const SHORTEST_STATEMENT_WORDS: usize = 5;
/// A shorter unit that ends in a colon says nothing without what follows.
const SHORTEST_INTRODUCTION_WORDS: usize = 14;

/// How readily a unit is chosen. Any unit can still be kept for the sake of one that needs it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// Never for its own sake.
    Support,
    /// Narration, interjections and pasted output: only when the message has nothing else.
    Filler,
    /// A question to the user, which needs a statement beside it.
    Question,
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
        let mut ids = HashMap::default();
        let mut seen = HashSet::default();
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
        worth.favour_the_ends(units, texts, role);
        worth
    }

    fn favour_the_ends(&mut self, units: &[Unit], texts: &[&str], role: Role) {
        let told =
            || (0..units.len()).filter(|&at| units[at].kind == Kind::Sentence && self.standing(at) > Standing::Filler);
        let opening = told().find(|&index| self.standing(index) >= Standing::Statement);
        let question = told().rfind(|&index| cues::is_question(texts[index]));
        let opening_score = if role == Role::User { REQUEST_SCORE } else { OPENING_SCORE };
        for (index, score) in [(opening, opening_score), (question, QUESTION_SCORE)] {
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
    let cues = [is_rule, cues::tells_of_trouble(text), cues::concludes(text)].into_iter().filter(|cue| *cue).count();
    let is_reply = role == Role::Assistant;
    let standing = if cues::introduces(text) && !has_words(text, SHORTEST_INTRODUCTION_WORDS) {
        Standing::Support
    } else if is_rule && !is_reply {
        Standing::Rule
    } else if kind != Kind::Sentence {
        Standing::Statement
    } else if is_reply && cues::is_narration(text) || cues == 0 && says_little(text) {
        Standing::Filler
    } else if is_reply && cues::is_question(text) {
        Standing::Question
    } else {
        Standing::Statement
    };
    rating(standing, cues as f32 * CUE_SCORE + if kind == Kind::Item { ITEM_SCORE } else { 0.0 }, 1.0)
}

/// Whether a line is a word or two, or is code or output that was pasted with no fence.
fn says_little(text: &str) -> bool {
    let is_word = |token: &&str| token.trim_end_matches(',').chars().all(|c| c.is_alphabetic() || is_unspaced(c));
    let tokens = || text.split_whitespace();
    let is_prose = sentences::is_complete(text) || 2 * tokens().filter(is_word).count() >= tokens().count();
    !is_prose || (!has_words(text, SHORTEST_STATEMENT_WORDS) && anchors(text).is_empty())
}

fn has_words(text: &str, least: usize) -> bool {
    words(text).take(least).count() == least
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
