//! What the mod passes on when the client is about to compact.

use std::borrow::Cow;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use crate::json::lenient::{Raw, Shape};
use crate::source::claude::markup::{self, TextPiece};
use crate::source::claude::tools;
use crate::source::claude::wire::{ApiMessage, ContentPart};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct CompactEvent<'a> {
    pub trigger: String,
    pub transcript_path: PathBuf,
    /// One for each row that the user can see. Attachments, skills and prompts typed in mid-turn are not among them.
    pub messages: Vec<EventMessage<'a>>,
    /// The same conversation as it is sent, which has those too.
    #[serde(default)]
    api: Vec<ApiMessage<'a>>,
}

#[derive(Deserialize, PartialEq, Eq, Clone, Copy)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    User,
    Assistant,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct EventMessage<'a> {
    pub role: Role,
    /// The uuid of the message's line.
    pub handle: String,
    #[serde(default)]
    pub text: Raw<'a>,
    #[serde(default)]
    pub tool_uses: Vec<EventCall<'a>>,
    #[serde(default)]
    pub tool_results: Vec<EventResult<'a>>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub struct EventCall<'a> {
    pub tool_use_id: String,
    pub tool: String,
    pub input: Raw<'a>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub struct EventResult<'a> {
    pub tool_use_id: String,
    pub text: Raw<'a>,
    #[serde(default, rename = "isError")]
    pub is_error: bool,
}

/// What is sent together with a message, though the event's form of that message does not show it.
#[derive(Default)]
pub struct HiddenContent {
    /// Content parts, as the API has them.
    pub pictures: Vec<Value>,
    pub mid_turn_prompts: Vec<String>,
    pub skills: Vec<String>,
}

impl EventMessage<'_> {
    /// What a person may have typed in the message.
    pub fn typed(&self) -> Option<String> {
        let text = self.text.text();
        let pieces = if self.role == Role::User { markup::split(&text) } else { Vec::new() };
        pieces.into_iter().find_map(|piece| match piece {
            TextPiece::Typed(typed) => Some(typed.trim().to_owned()),
            _ => None,
        })
    }
}

impl CompactEvent<'_> {
    /// The pictures that were sent with the newest prompt of this text.
    pub fn pictures_of_prompt(&self, prompt: &str) -> Vec<Value> {
        let is_prompt = |part: &ContentPart| part.text.str().is_some_and(|text| text.trim() == prompt.trim());
        let message = self.api.iter().rfind(|message| message.content.objects().any(is_prompt));
        message.map(|message| pictures(&message.content)).unwrap_or_default()
    }

    /// What rides on the result of a call. The client puts it inside the result, or after it in the same message.
    pub fn hidden_in_result(&self, call_id: &str) -> HiddenContent {
        let is_result = |part: &&ContentPart| part.tool_use_id.text() == call_id;
        let mut hidden = HiddenContent::default();
        let found =
            self.api.iter().rev().find_map(|message| Some((message, message.content.objects().find(is_result)?)));
        let Some((message, result)) = found else { return hidden };
        hidden.pictures = pictures(&result.content.parse());
        let output = tools::decode_content(result.content.json().as_bytes());
        let own_output = self.messages.iter().rev().flat_map(|message| &message.tool_results);
        let own_output = own_output.filter(|own| own.tool_use_id == call_id).map(|own| own.text.text()).next();
        // The output itself may quote the client's words, and must not pass for something that the user typed.
        let quoted = mid_turn_prompts(&own_output.unwrap_or_default());
        let mut texts: Vec<Cow<str>> = vec![output];
        texts.extend(message.content.objects().filter_map(|part| part.text.str()));
        for text in texts {
            hidden.mid_turn_prompts.extend(mid_turn_prompts(&text).into_iter().filter(|typed| !quoted.contains(typed)));
            if text.starts_with(markup::SKILL_OPENING) {
                hidden.skills.push(text.into_owned());
            }
        }
        hidden
    }
}

fn pictures(content: &Shape<ContentPart>) -> Vec<Value> {
    let mut pictures = Vec::new();
    for part in content.objects().filter(|part| matches!(&*part.r#type.text(), "image" | "document")) {
        if let Some(source) = part.source.object() {
            let source = serde_json::json!({
                "type": source.r#type.text(),
                "media_type": source.media_type.text(),
                "data": source.data.text(),
            });
            pictures.push(serde_json::json!({"type": part.r#type.text(), "source": source}));
        }
    }
    pictures
}

/// The prompts in the reminders by which the client passes on what the user typed while the model worked.
fn mid_turn_prompts(text: &str) -> Vec<String> {
    const OPENING: &str = "<system-reminder>\nThe user sent a new message while you were working:\n";
    /// How the client's advice to the model opens, in the releases that we know. Unknown advice stays with the prompt.
    const ADVICE: [&str; 2] =
        ["\n\nThis is how Claude Code surfaces", "\n\nIMPORTANT: After completing your current task"];
    let prompt = |after_opening: &str| {
        let end = ADVICE.iter().find_map(|advice| after_opening.rfind(advice));
        let end = end.or_else(|| after_opening.find(markup::REMINDER_END)).unwrap_or(after_opening.len());
        let (typed, _advice) = after_opening.split_at(end);
        typed.trim().to_owned()
    };
    text.split(OPENING).skip(1).map(prompt).collect()
}
