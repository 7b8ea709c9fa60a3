//! One message to shorten, and what became of it.

use std::fmt;
use std::time::Duration;

pub use crate::model::recipe::Level;

/// Who wrote a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    /// The person.
    User,
    /// The model.
    Assistant,
}

impl fmt::Display for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            Self::User => "user",
            Self::Assistant => "assistant",
        })
    }
}

/// One side's prose in one turn.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Task {
    /// The turn's number less one. It is no index of a conversation's turns, which also hold those without a number.
    pub turn: usize,
    /// Who wrote the text.
    pub role: Role,
    /// How hard to shorten it.
    pub level: Level,
    /// The text.
    pub text: String,
}

/// How a task ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Status {
    /// The summary, which has passed every check.
    Done(String),
    /// The text is under [`Config::min_tokens`](super::Config::min_tokens), and stays as it is.
    Skipped,
    /// Why the text stays as it is.
    Failed(String),
}

/// What became of a task.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// How it ended.
    pub status: Status,
    /// Requests made, over all its pieces. The offline summariser counts as one.
    pub attempts: u32,
    /// Time spent on it, waits between attempts included.
    pub elapsed: Duration,
    /// Whether the summary cost no request, because the same text was summarised before.
    pub cached: bool,
    /// The language model that was asked, if any.
    pub model: Option<String>,
}

impl Outcome {
    /// An outcome that took no work.
    pub fn new(status: Status) -> Self {
        Self { status, attempts: 0, elapsed: Duration::ZERO, cached: false, model: None }
    }

    /// The summary, if there is one.
    pub fn summary(&self) -> Option<&str> {
        match &self.status {
            Status::Done(summary) => Some(summary),
            Status::Skipped | Status::Failed(_) => None,
        }
    }
}
