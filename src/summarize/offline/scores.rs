//! What each segment of a message is worth to someone who must continue the conversation.

use foldhash::{HashMap, HashSet};

use super::segments::{Segment, SegmentKind};
use super::{sentences, wording};
use crate::summarize::Role;
use crate::summarize::anchors::{AnchorKind, anchors, is_unspaced};

const PATH_SCORE: f32 = 3.0;
const IDENTIFIER_SCORE: f32 = 1.5;
const NUMBER_SCORE: f32 = 0.5;
const WORD_SCORE: f32 = 0.2;
/// For telling of a failure, a rule, a result or a reason.
const WORDING_SCORE: f32 = 1.5;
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
/// A shorter segment that ends in a colon says nothing without what follows.
const SHORTEST_INTRODUCTION_WORDS: usize = 14;

/// How readily a segment is chosen. Any segment can still be kept for the sake of one that needs it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// The segment is kept only because another one needs it.
    DependencyOnly,
    /// Narration, interjections and pasted output are kept only when the message has nothing else.
    LastResort,
    /// A question to the user, which needs a statement beside it.
    Question,
    Statement,
    /// A rule that the user laid down, which comes before all else.
    Rule,
}

struct Rating {
    priority: Priority,
    /// Indices of [`Scores::terms`].
    terms: Vec<usize>,
    /// The part of the score that no other segment can take away.
    bonus: f32,
    weight: f32,
}

/// Scores that fall as the summary comes to hold a segment's words.
pub struct Scores {
    ratings: Vec<Rating>,
    /// The score of each distinct word and anchor, or 0 once a kept segment holds it.
    terms: Vec<f32>,
}

impl Scores {
    /// `texts` are those of `segments`.
    pub fn new(segments: &[Segment], texts: &[&str], role: Role) -> Self {
        let mut scores = Self { ratings: Vec::new(), terms: Vec::new() };
        let mut ids = HashMap::default();
        let mut seen = HashSet::default();
        for (index, (segment, text)) in segments.iter().zip(texts).enumerate() {
            let text = text.trim_start();
            let mut rating = rate(segment.kind, text, role);
            if !seen.insert(text) {
                rating.priority = Priority::DependencyOnly;
            }
            if role == Role::Assistant {
                rating.weight *= EARLY_REPLY_WEIGHT + (1.0 - EARLY_REPLY_WEIGHT) * index as f32 / segments.len() as f32;
            }
            let anchor_terms = anchors(text).into_iter().map(|(kind, anchor)| (Some(kind), anchor));
            let word_terms = words(text).map(|word| (None, word));
            for (kind, term) in anchor_terms.chain(word_terms) {
                let next_id = scores.terms.len();
                let id = *ids.entry((kind, term)).or_insert(next_id);
                if id == next_id {
                    scores.terms.push(term_score(kind));
                }
                rating.terms.push(id);
            }
            rating.terms.sort_unstable();
            rating.terms.dedup();
            scores.ratings.push(rating);
        }
        scores.favour_the_ends(segments, texts, role);
        scores
    }

    /// Gives a bonus to the first statement and to the last question.
    fn favour_the_ends(&mut self, segments: &[Segment], texts: &[&str], role: Role) {
        let sentences: Vec<usize> = (0..segments.len())
            .filter(|&index| {
                segments[index].kind == SegmentKind::Sentence && self.priority(index) > Priority::LastResort
            })
            .collect();
        if let Some(&opening) = sentences.iter().find(|&&index| self.priority(index) >= Priority::Statement) {
            self.ratings[opening].bonus += if role == Role::User { REQUEST_SCORE } else { OPENING_SCORE };
        }
        if let Some(&question) = sentences.iter().rfind(|&&index| wording::is_question(texts[index])) {
            self.ratings[question].bonus += QUESTION_SCORE;
        }
    }

    pub fn priority(&self, segment: usize) -> Priority {
        self.ratings[segment].priority
    }

    pub fn score(&self, segment: usize) -> f32 {
        let rating = &self.ratings[segment];
        rating.weight * (rating.bonus + rating.terms.iter().map(|id| self.terms[*id]).sum::<f32>())
    }

    /// Notes that the summary holds a segment, so that its words add nothing to the others.
    pub fn mark_kept(&mut self, segment: usize) {
        for id in &self.ratings[segment].terms {
            self.terms[*id] = 0.0;
        }
    }
}

fn rate(kind: SegmentKind, text: &str, role: Role) -> Rating {
    let rating = |priority, bonus, weight| Rating { priority, terms: Vec::new(), bonus, weight };
    match kind {
        SegmentKind::Structure => return rating(Priority::DependencyOnly, 0.0, 1.0),
        SegmentKind::CodeLine if wording::is_error_line(text) => {
            return rating(Priority::Statement, WORDING_SCORE, 1.0);
        }
        SegmentKind::CodeLine => return rating(Priority::DependencyOnly, 0.0, CODE_WEIGHT),
        SegmentKind::Snippet => return rating(Priority::Statement, 0.0, CODE_WEIGHT),
        SegmentKind::Sentence | SegmentKind::Item | SegmentKind::Row => {}
    }
    let is_rule = wording::is_constraint(text);
    let signals = [is_rule, wording::mentions_failure(text), wording::is_conclusion(text)];
    let signal_count = signals.into_iter().filter(|is_present| *is_present).count();
    let is_reply = role == Role::Assistant;
    let priority = if wording::is_introduction(text) && !has_words(text, SHORTEST_INTRODUCTION_WORDS) {
        Priority::DependencyOnly
    } else if is_rule && !is_reply {
        Priority::Rule
    } else if kind != SegmentKind::Sentence {
        Priority::Statement
    } else if (is_reply && wording::is_narration(text)) || (signal_count == 0 && says_little(text)) {
        Priority::LastResort
    } else if is_reply && wording::is_question(text) {
        Priority::Question
    } else {
        Priority::Statement
    };
    let item_bonus = if kind == SegmentKind::Item { ITEM_SCORE } else { 0.0 };
    rating(priority, signal_count as f32 * WORDING_SCORE + item_bonus, 1.0)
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
