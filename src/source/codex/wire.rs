//! The members of a rollout's lines that we read. Any of them may be absent, null or of another type.

use jiff::Timestamp;
use serde::Deserialize;

use crate::json::lenient::{Raw, Shape};

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct RolloutLine<'a> {
    pub r#type: Raw<'a>,
    pub ordinal: Raw<'a>,
    pub payload: Raw<'a>,
    timestamp: Raw<'a>,
    /// See `marks::ROLE_KEY`.
    pub threadtrim: Raw<'a>,
}

impl RolloutLine<'_> {
    pub fn time(&self) -> Option<Timestamp> {
        self.timestamp.str()?.parse().ok()
    }
}

/// The payload of `session_meta`, or of `turn_context`.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct SessionMeta<'a> {
    pub id: Raw<'a>,
    pub timestamp: Raw<'a>,
    pub cwd: Raw<'a>,
    pub originator: Raw<'a>,
    pub cli_version: Raw<'a>,
    pub source: Raw<'a>,
    pub parent_thread_id: Raw<'a>,
    pub history_mode: Raw<'a>,
    pub history_base: Raw<'a>,
    pub model: Raw<'a>,
    pub model_provider: Raw<'a>,
}

/// A history item: what the model is sent.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct HistoryItem<'a> {
    /// See `marks::INSERTED_KEY`.
    #[serde(rename = "threadtrimInserted")]
    pub inserted: Raw<'a>,
    pub r#type: Raw<'a>,
    pub role: Raw<'a>,
    pub content: Raw<'a>,
    pub summary: Raw<'a>,
    pub encrypted_content: Raw<'a>,
    pub name: Raw<'a>,
    pub call_id: Raw<'a>,
    pub arguments: Raw<'a>,
    pub input: Raw<'a>,
    pub action: Raw<'a>,
    pub output: Raw<'a>,
    pub namespace: Raw<'a>,
    /// The base64 of a generated picture, and the prompt for it.
    pub result: Raw<'a>,
    pub revised_prompt: Raw<'a>,
    #[serde(rename = "internal_chat_message_metadata_passthrough")]
    pub metadata: Raw<'a>,
}

/// What an `item_completed` event displays.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct DisplayedItem<'a> {
    pub r#type: Raw<'a>,
    pub id: Raw<'a>,
    pub content: Raw<'a>,
    pub exit_code: Raw<'a>,
    pub agent_thread_id: Raw<'a>,
}

/// A part of a message, of a result or of a summary of reasoning.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct ItemPart<'a> {
    pub text: Raw<'a>,
    pub image_url: Raw<'a>,
    pub encrypted_content: Raw<'a>,
    /// Early clients wrapped a result in an object.
    pub content: Raw<'a>,
}

pub type ItemParts<'a> = Shape<'a, ItemPart<'a>>;

/// The payload of `event_msg`, or of `compacted`.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct EventPayload<'a> {
    pub r#type: Raw<'a>,
    pub message: Raw<'a>,
    pub item: Shape<'a, DisplayedItem<'a>>,
    pub event_id: Raw<'a>,
    pub agent_thread_id: Raw<'a>,
    pub exit_code: Raw<'a>,
    pub thread_id: Raw<'a>,
    pub thread_settings: Raw<'a>,
    pub info: Shape<'a, TokenInfo<'a>>,
    pub model_context_window: Raw<'a>,
    pub num_turns: Raw<'a>,
    pub thread_name: Raw<'a>,
    pub replacement_history: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct TokenInfo<'a> {
    pub last_token_usage: Shape<'a, CodexUsage<'a>>,
    pub model_context_window: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct CodexUsage<'a> {
    pub input_tokens: Raw<'a>,
    pub output_tokens: Raw<'a>,
    pub reasoning_output_tokens: Raw<'a>,
}

/// The text of a member that is a string or a list of parts.
pub fn decode_text(json: &[u8]) -> std::borrow::Cow<'_, str> {
    match crate::json::from_bytes::<ItemParts>(json).unwrap_or_default() {
        Shape::String(text) => text,
        Shape::Object(wrapped) => wrapped.content.text(),
        parts => parts.objects().filter_map(|part| part.text.str()).collect::<Vec<_>>().join("\n").into(),
    }
}
