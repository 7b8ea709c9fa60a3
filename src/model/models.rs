//! What is known of current models by their names.

use super::{Conversation, SourceKind};

/// How a model counts, and how much it takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Model {
    /// `None` for a model that is not in the table. Gateways and settings can lower it, so it is always a guess.
    pub window: Option<u64>,
    /// Whether it has the tokenizer and the picture patches that came with Claude Opus 4.7.
    pub is_dense: bool,
    /// Whether it has OpenAI's tokenizer.
    pub is_gpt: bool,
    /// Whether the service leaves the thinking of earlier turns out of a request, though the client sends it.
    pub forgets_thinking: bool,
    /// The most bytes of one result that the model gets, where its client shortens longer ones.
    pub result_bytes: Option<usize>,
}

/// Codex takes the middle out of a longer result.
const CODEX_RESULT_BYTES: usize = 48_000;

const MILLION: u64 = 1_000_000;

/// A family, the first version that the row holds for, its window, and whether it is dense. The first match counts.
const MODELS: [(&str, (u32, u32), u64, bool); 11] = [
    ("haiku", (5, 5), MILLION, true),
    ("opus", (4, 7), MILLION, true),
    ("sonnet", (5, 0), MILLION, true),
    ("fable", (0, 0), MILLION, true),
    ("opus", (0, 0), 200_000, false),
    ("sonnet", (0, 0), 200_000, false),
    ("haiku", (0, 0), 200_000, false),
    ("gpt", (5, 0), 272_000, false),
    ("gpt", (0, 0), 128_000, false),
    ("gemini", (2, 0), MILLION, false),
    ("grok", (0, 0), 256_000, false),
];

impl Model {
    /// The model that answered last, as the session's client uses it.
    pub fn of_session(conversation: &Conversation) -> Self {
        let name = conversation.model.as_deref().unwrap_or_default();
        let model = Self::named(name);
        if conversation.source != SourceKind::Codex {
            return model;
        }
        let forgets_thinking = version(name, "gpt").is_some_and(|version| version < (5, 6));
        Self { forgets_thinking, result_bytes: Some(CODEX_RESULT_BYTES), ..model }
    }
    /// Takes names such as `claude-opus-4-8`, `claude-opus-4.8` and `us.anthropic.claude-sonnet-4-5-20250929-v1:0`.
    pub fn named(name: &str) -> Self {
        let name = name.to_ascii_lowercase();
        let row = MODELS.iter().find(|(family, first, ..)| version(&name, family).is_some_and(|own| own >= *first));
        let mut model = Self {
            window: row.map(|&(.., window, _)| window),
            is_dense: row.is_some_and(|&(.., is_dense)| is_dense),
            is_gpt: row.is_some_and(|&(family, ..)| family == "gpt"),
            forgets_thinking: false,
            result_bytes: None,
        };
        if name.ends_with("[1m]") {
            model.window = Some(MILLION);
        }
        model
    }
}

/// The two numbers after the family's name. A date is no version.
fn version(name: &str, family: &str) -> Option<(u32, u32)> {
    let after = name.split_once(family)?.1.split(['-', '.', '[', '@']).skip(1);
    // A longer number is a date.
    let mut numbers = after.take_while(|part| part.len() <= 2).map_while(|part| part.parse().ok());
    Some((numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_follows_the_version_and_not_the_date() {
        let window = |name| Model::named(name).window.map(|window| window / 1000);
        let large = ["claude-opus-4-7", "claude-opus-5.5", "claude-fable-5", "claude-sonnet-5", "claude-opus-4-6[1m]"];
        assert_eq!(large.map(window), [Some(1000); 5]);
        let small =
            ["claude-opus-4-6", "claude-opus-4-20250514", "claude-3-opus-20240229", "claude-sonnet-4-5-20250929"];
        assert_eq!(small.map(window), [Some(200); 4]);
        assert_eq!(["gpt-5.4-mini", "gpt-4o", "llama"].map(window), [Some(272), Some(128), None]);
    }
}
