//! The members of a line that we read. Any of them may be absent, null or of another type.

use serde::Deserialize;

use crate::json::lenient::{Raw, Shape};
use crate::model::Usage;

/// The fields that we read, of every type of line.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct ClaudeLine<'a> {
    pub r#type: Raw<'a>,
    pub subtype: Raw<'a>,
    pub uuid: Raw<'a>,
    pub session_id: Raw<'a>,
    pub parent_uuid: Raw<'a>,
    pub logical_parent_uuid: Raw<'a>,
    pub is_sidechain: Raw<'a>,
    pub timestamp: Raw<'a>,
    pub cwd: Raw<'a>,
    pub message: Shape<'a, ApiMessage<'a>>,
    /// The client's own copy of a result.
    pub tool_use_result: Raw<'a>,
    /// What a `progress` line reports.
    pub data: Raw<'a>,
    pub compact_metadata: Raw<'a>,
    pub leaf_uuid: Raw<'a>,
    pub explicit: Raw<'a>,
    pub custom_title: Raw<'a>,
    pub ai_title: Raw<'a>,
    pub summary: Raw<'a>,
    pub is_meta: Raw<'a>,
    pub is_compact_summary: Raw<'a>,
    pub is_api_error_message: Raw<'a>,
    pub origin: Raw<'a>,
    pub content: Raw<'a>,
    pub attachment: Shape<'a, ClaudeAttachment<'a>>,
    pub rendered: Raw<'a>,
    pub relocated_cwd: Raw<'a>,
    pub retracted_message_uuids: Raw<'a>,
    /// See `marks::ROLE_KEY`.
    pub threadtrim: Raw<'a>,
    /// See `marks::INSERTED_KEY`.
    pub threadtrim_inserted: Raw<'a>,
    pub entrypoint: Raw<'a>,
    pub slug: Raw<'a>,
    pub permission_mode: Raw<'a>,
    pub agent_setting: Raw<'a>,
    /// What a `queue-operation` line does.
    pub operation: Raw<'a>,
    /// The uuid of the line that this one repeats after a trim.
    pub copy_of: Raw<'a>,
    pub row_source: Raw<'a>,
    pub made_by: Raw<'a>,
}

impl ClaudeLine<'_> {
    /// Whether the line repeats an earlier one, or was built from what a plugin supplied.
    pub fn is_copy(&self) -> bool {
        self.copy_of.is_present() || self.row_source.text() == "hook" || self.made_by.text() == "other"
    }
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct ApiMessage<'a> {
    pub model: Raw<'a>,
    pub id: Raw<'a>,
    pub content: Shape<'a, ContentPart<'a>>,
    pub stop_reason: Raw<'a>,
    pub usage: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct ContentPart<'a> {
    pub text: Raw<'a>,
    pub r#type: Raw<'a>,
    pub thinking: Raw<'a>,
    pub signature: Raw<'a>,
    /// The encrypted content of redacted thinking.
    pub data: Raw<'a>,
    pub id: Raw<'a>,
    pub name: Raw<'a>,
    pub input: Raw<'a>,
    pub tool_use_id: Raw<'a>,
    pub content: Raw<'a>,
    pub is_error: Raw<'a>,
    pub source: Shape<'a, MediaSource<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct MediaSource<'a> {
    pub r#type: Raw<'a>,
    pub media_type: Raw<'a>,
    pub data: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct ClaudeAttachment<'a> {
    pub r#type: Raw<'a>,
    pub prompt: Raw<'a>,
    pub command_mode: Raw<'a>,
    pub is_initial: Raw<'a>,
    pub hook_event: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct ApiUsage<'a> {
    pub r#type: Raw<'a>,
    /// An advisor's iteration names its own.
    pub model: Raw<'a>,
    pub speed: Raw<'a>,
    pub input_tokens: Raw<'a>,
    pub cache_creation_input_tokens: Raw<'a>,
    pub cache_creation: Shape<'a, CacheWrites<'a>>,
    pub cache_read_input_tokens: Raw<'a>,
    pub output_tokens: Raw<'a>,
    output_tokens_details: Shape<'a, OutputTokenDetails<'a>>,
    pub iterations: Shape<'a, Box<ApiUsage<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct CacheWrites<'a> {
    pub ephemeral_1h_input_tokens: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct OutputTokenDetails<'a> {
    thinking_tokens: Raw<'a>,
}

impl ApiMessage<'_> {
    pub fn usage(&self) -> Usage {
        let all: ApiUsage = self.usage.parse();
        let thinking = all.output_tokens_details.object().map(|details| details.thinking_tokens);
        // With iterations the counts at the top are sums, and the context is that of the model's last.
        let last = all.iterations.objects().filter(|counts| counts.r#type.text() == "message").last();
        let counts = last.map_or(&all, |last| last);
        let input = [counts.input_tokens, counts.cache_creation_input_tokens, counts.cache_read_input_tokens];
        Usage {
            thinking: thinking.filter(|tokens| tokens.is_present()).map(Raw::count),
            ..Usage::new(input.map(Raw::count).iter().sum(), counts.output_tokens.count())
        }
    }
}
