//! The members of an event that we read. Any of them may be absent, null or of another type.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer};
use uuid::Uuid;

use crate::json::Verbatim;
use crate::json::lenient::{Raw, Shape};

/// Families of events of which none is ever sent.
const UNSENT_FAMILIES: &str = "agent assistant auto_mode_switch capabilities command commands elicitation exit_plan_mode \
    external_tool hook human_response mcp mcp_app model pending_messages permission prompt_cache_break sampling sandbox \
    session_limits_exhausted skill subagent tool_search ui user_input workflow";

/// The other events that the client's schema has, and that change nothing in what is sent.
const UNSENT: &str = "system.message tool.execution_partial_result tool.execution_progress tool.shell_output";

/// The same for `session.*`, by the first word of their names.
const UNSENT_OF_SESSION: &str = "auto autopilot background canvas completion custom extensions fusion handoff idle indexed \
    info managed mcp memory mode model permission permissions plan quota remote request schedule session skills snapshot \
    task title todos tools truncation usage warning workspace";

/// Whether the client is known to write this type of event and never to send it.
pub fn is_bookkeeping(kind: &str) -> bool {
    let among = |list: &str, word: &str| list.split_ascii_whitespace().any(|known| known == word);
    match kind.split_once('.').unwrap_or((kind, "")) {
        ("session", name) => among(UNSENT_OF_SESSION, name.split(['_', '.']).next().unwrap_or_default()),
        (family, _) => among(UNSENT_FAMILIES, family) || among(UNSENT, kind),
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct CopilotEvent<'a> {
    pub r#type: Raw<'a>,
    pub data: Raw<'a>,
    pub id: Raw<'a>,
    pub agent_id: Raw<'a>,
    timestamp: Raw<'a>,
    /// The client accepts null here but not absence, so unlike a `Raw` this tells the two apart.
    #[serde(deserialize_with = "present")]
    parent_id: Option<Verbatim<'a>>,
}

fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Verbatim<'de>>, D::Error> {
    Verbatim::deserialize(deserializer).map(Some)
}

impl CopilotEvent<'_> {
    pub fn time(&self) -> Option<Timestamp> {
        self.timestamp.str()?.parse().ok()
    }

    /// Whether it has all that the client demands of every event.
    pub fn has_envelope(&self) -> bool {
        let is_uuid = |json: &str| Uuid::try_parse(json.trim_matches('"')).is_ok();
        let has_parent = self.parent_id.is_some_and(|parent| parent.get() == "null" || is_uuid(parent.get()));
        has_parent && is_uuid(self.id.json()) && self.time().is_some() && self.data.json().starts_with('{')
    }
}

/// The `data` of every type of event.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct EventData<'a> {
    pub session_id: Raw<'a>,
    pub producer: Raw<'a>,
    pub version: Raw<'a>,
    pub copilot_version: Raw<'a>,
    pub start_time: Raw<'a>,
    pub context: Shape<'a, SessionContext<'a>>,
    pub cwd: Raw<'a>,
    pub selected_model: Raw<'a>,
    pub new_model: Raw<'a>,
    pub model: Raw<'a>,
    pub content: Raw<'a>,
    pub transformed_content: Raw<'a>,
    pub attachments: Shape<'a, EventAttachment<'a>>,
    pub source: Raw<'a>,
    pub delivery: Raw<'a>,
    pub is_autopilot_continuation: Raw<'a>,
    pub message_id: Raw<'a>,
    pub api_call_id: Raw<'a>,
    pub tool_requests: Shape<'a, ToolRequest<'a>>,
    pub reasoning_text: Raw<'a>,
    pub reasoning_opaque: Raw<'a>,
    pub reasoning_blocks: Shape<'a, Reasoning<'a>>,
    pub output_tokens: Raw<'a>,
    pub parent_tool_call_id: Raw<'a>,
    pub tool_call_id: Raw<'a>,
    pub tool_name: Raw<'a>,
    pub arguments: Raw<'a>,
    pub is_user_requested: Raw<'a>,
    pub success: Raw<'a>,
    pub result: Shape<'a, ToolOutcome<'a>>,
    pub error: Shape<'a, ToolOutcome<'a>>,
    pub message: Raw<'a>,
    pub usage: Shape<'a, CopilotUsage<'a>>,
    pub token_limit: Raw<'a>,
    pub system_tokens: Raw<'a>,
    pub tool_definitions_tokens: Raw<'a>,
    pub summary_content: Raw<'a>,
    pub initial_message: Raw<'a>,
    pub asset_id: Raw<'a>,
    pub name: Raw<'a>,
    pub content_id: Raw<'a>,
    pub prefix: Raw<'a>,
    pub suffix: Raw<'a>,
    /// See `marks::ROLE_KEY`.
    pub threadtrim: Raw<'a>,
    /// See `marks::INSERTED_KEY`.
    pub threadtrim_inserted: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct SessionContext<'a> {
    pub cwd: Raw<'a>,
}

/// An attachment of a prompt or a result, or the asset that one names.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct EventAttachment<'a> {
    pub asset_id: Raw<'a>,
    pub mime_type: Raw<'a>,
    pub data: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct ToolRequest<'a> {
    pub tool_call_id: Raw<'a>,
    pub name: Raw<'a>,
    pub arguments: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Reasoning<'a> {
    pub provider: Raw<'a>,
}

/// A result, or an error.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct ToolOutcome<'a> {
    pub content: Raw<'a>,
    pub message: Raw<'a>,
    pub binary_results_for_llm: Shape<'a, EventAttachment<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct CopilotUsage<'a> {
    pub input_tokens: Raw<'a>,
    pub output_tokens: Raw<'a>,
    pub reasoning_tokens: Raw<'a>,
    pub max_prompt_tokens: Raw<'a>,
    pub interaction_type: Raw<'a>,
}
