//! The fields of a request that matter here. Any of them may be absent, null or of another type.

use std::borrow::Cow;

use bytes::Bytes;
use foldhash::HashMap;
use serde::Deserialize;

use crate::json::Node;
use crate::json::lenient::{Raw, Shape};

/// A member's JSON. Empty when absent or null.
pub fn member(request: &mut Node, key: &str) -> Bytes {
    request.get(key).map(|value| value.to_bytes()).filter(|json| json != "null").unwrap_or_default()
}

/// Parses JSON, or gives the default.
pub fn parse<'a, T: Deserialize<'a> + Default>(json: &'a [u8]) -> T {
    crate::json::from_bytes(json).unwrap_or_default()
}

/// Whether the user has undone the request. VS Code keeps it in the file, but no longer sends it.
pub fn is_undone(request: &mut Node) -> bool {
    member(request, "isHidden") == "true" || !matches!(&*member(request, "shouldBeRemovedOnSend"), b"" | b"false")
}

/// Whether nobody typed the request: the client made it by itself, or a button or the `/compact` command did.
pub fn is_untyped(request: &mut Node, text: &str) -> bool {
    member(request, "isSystemInitiated") == "true" || !member(request, "confirmation").is_empty() || is_compact(text)
}

pub fn is_compact(text: &str) -> bool {
    text.split_whitespace().next() == Some("/compact")
}

/// Whether VS Code loads the request as cancelled, as it also does one that is pending or waits for input.
pub fn is_cancelled(request: &mut Node) -> bool {
    const PENDING: u64 = 0;
    const CANCELLED: u64 = 2;
    const NEEDS_INPUT: u64 = 4;
    let state = request.get("modelState").map(|state| member(state, "value")).unwrap_or_default();
    let state = parse::<Raw>(&state);
    member(request, "isCanceled") == "true"
        || (state.is_present() && matches!(state.count(), PENDING | CANCELLED | NEEDS_INPUT))
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct RequestMessage<'a> {
    pub text: Raw<'a>,
    pub parts: Shape<'a, MessagePart<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct MessagePart<'a> {
    text: Raw<'a>,
}

/// What was typed, and whether VS Code could load the message.
pub fn prompt(message: &[u8]) -> (String, bool) {
    match parse::<Shape<RequestMessage>>(message) {
        Shape::String(text) => (text.into_owned(), true),
        Shape::Object(message) => {
            let joined = || message.parts.objects().map(|part| part.text.text()).collect();
            (message.text.str().map_or_else(joined, Cow::into_owned), matches!(message.parts, Shape::List(_)))
        }
        _ => (String::new(), false),
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct RequestResult<'a> {
    pub error_details: Shape<'a, ErrorDetails<'a>>,
    pub metadata: Shape<'a, ResultMetadata<'a>>,
    pub usage: Shape<'a, ChatUsage<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct ErrorDetails<'a> {
    pub message: Raw<'a>,
}

impl RequestResult<'_> {
    /// Whether the request failed because the service could not fetch a picture that it had stored.
    pub fn missed_an_attachment(&self) -> bool {
        let message = self.error_details.object().map(|details| details.message.text()).unwrap_or_default();
        ["attachment_not_accessible", "Error while downloading", "Unable to download", "invalid_image_url"]
            .iter()
            .any(|cause| message.contains(cause))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct ChatUsage<'a> {
    pub prompt_tokens: Raw<'a>,
    pub completion_tokens: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct ResultMetadata<'a> {
    pub rendered_user_message: Raw<'a>,
    pub tool_call_rounds: Shape<'a, Round<'a>>,
    pub tool_call_results: Shape<'a, HashMap<String, Raw<'a>>>,
    pub max_tool_calls_exceeded: Raw<'a>,
    pub prompt_tokens: Raw<'a>,
    pub output_tokens: Raw<'a>,
    summary: Shape<'a, RoundSummary<'a>>,
    summaries: Shape<'a, RoundSummary<'a>>,
}

impl<'a> ResultMetadata<'a> {
    pub fn result(&self, call: &str) -> Option<Raw<'a>> {
        self.tool_call_results.object()?.get(call).copied().filter(|result| result.is_present())
    }

    /// The id of the round that this request's summary is anchored at, and its text.
    pub fn summary(&self) -> Option<(Cow<'a, str>, Cow<'a, str>)> {
        let summary = self.summaries.objects().last().or(self.summary.object())?;
        summary.tool_call_round_id.str().zip(summary.text.str())
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct RoundSummary<'a> {
    tool_call_round_id: Raw<'a>,
    text: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Round<'a> {
    pub id: Raw<'a>,
    pub response: Raw<'a>,
    pub tool_calls: Shape<'a, RoundCall<'a>>,
    pub thinking: Shape<'a, Thought<'a>>,
    pub summary: Raw<'a>,
    pub model_id: Raw<'a>,
    /// See `marks::ROLE_KEY`.
    pub threadtrim: Raw<'a>,
    /// See `marks::INSERTED_KEY`.
    pub threadtrim_inserted: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Thought<'a> {
    pub text: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct RoundCall<'a> {
    pub id: Raw<'a>,
    pub name: Raw<'a>,
    pub arguments: Raw<'a>,
}

/// The text of a thought, which is stored as a string or as a list of strings.
pub fn thought_text(value: Raw) -> String {
    value.str().map_or_else(|| value.parse::<Vec<Raw>>().into_iter().map(Raw::text).collect(), Cow::into_owned)
}
