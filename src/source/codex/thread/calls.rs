//! Reads tool calls, and joins their results to them.

use bytes::Bytes;

use super::{CodexThread, SourceItem, picture};
use crate::json;
use crate::json::lenient::{self, Raw};
use crate::model::{Content, Image, ProblemKind, RecordPosition, Text, ToolCall, ToolPurpose};
use crate::source::codex::tools;
use crate::source::codex::wire::{HistoryItem, ItemParts};

/// A script often prints only the output of its commands, so their exit codes come from the events that display them.
pub(super) struct RunningScript {
    call_id: String,
    has_failed_command: bool,
}

impl CodexThread {
    pub(super) fn add_call(&mut self, source: &SourceItem, item: &HistoryItem) {
        let kind = item.r#type.text();
        let id = item.call_id.text().into_owned();
        let object = |json: Bytes| Text::encoded(json, json::canonical);
        let input = match &*kind {
            "custom_tool_call" if item.input.text().is_empty() => object("{}".into()),
            "custom_tool_call" => object(format!(r#"{{"{}":{}}}"#, tools::FREE_FORM, item.input.json()).into()),
            "local_shell_call" if item.action.is_present() => object(source.slice(item.action)),
            _ if item.arguments.json().starts_with('"') => Text::encoded(source.slice(item.arguments), lenient::string),
            _ => {
                self.add_problem(ProblemKind::MalformedContent, source.position);
                object(if item.arguments.is_present() { source.slice(item.arguments) } else { "{}".into() })
            }
        };
        if kind == "custom_tool_call" {
            self.free_form_calls.insert(id.clone());
        } else {
            self.free_form_calls.remove(&id);
        }
        let unnamed = if kind == "local_shell_call" { "shell" } else { "unknown" };
        let name = item.name.str().map_or_else(|| unnamed.to_owned(), String::from);
        let schema = tools::schema(&name, item);
        let call = ToolCall::new(id, name, input, schema);
        self.running_script = (matches!(&*call.name, "exec" | "wait") && call.purpose() == ToolPurpose::Shell)
            .then(|| RunningScript { call_id: call.id.clone(), has_failed_command: false });
        self.enter_step();
        self.builder.push_call(source.block(Content::Tool(Box::new(call)), 0), source.position.line);
    }

    pub(super) fn add_result(&mut self, source: &SourceItem, item: &HistoryItem) {
        self.is_in_step = false;
        let id = item.call_id.text();
        let Some(call_position) = self.builder.calls.close(&id) else {
            self.add_problem(ProblemKind::OrphanResult, source.position);
            let mut lone = ToolCall::new(id.into_owned(), "unknown".to_owned(), "{}".into(), &tools::TOOL_SCHEMA);
            lone.output = source.text(item.output);
            self.push(source.block(Content::Tool(Box::new(lone)), 0).sent_if(false));
            return;
        };
        let is_free_form = self.free_form_calls.remove(&*id);
        if is_free_form != (item.r#type.text() == "custom_tool_call_output") {
            self.add_problem(ProblemKind::RefusedToolBlock, source.position);
        }
        let call = self.builder.call_mut(call_position);
        call.output = source.text(item.output);
        if item.output.json().starts_with('[') {
            let parts: ItemParts = item.output.parse();
            call.images = parts.objects().filter_map(|part| part.image_url.str()).map(|url| picture(&url)).collect();
        }
        if item.output.json().starts_with(['"', '[']) {
            call.result = Some(RecordPosition { record: source.record, part: 0 });
        }
        let script = self.running_script.take_if(|script| script.call_id == id);
        call.failed = tools::has_failed(call) || script.is_some_and(|script| script.has_failed_command);
        call.user_words = tools::user_words(call);
    }

    /// Takes the exit code of a command that the client displayed.
    pub fn add_exit_code(&mut self, code: Raw) {
        if let Some(script) = &mut self.running_script {
            script.has_failed_command |= code.number().is_some_and(|code| code != 0.0);
        }
    }

    /// Adds a picture that the service drew, as a call whose result it is.
    pub(super) fn add_generated_picture(&mut self, source: &SourceItem, item: &HistoryItem) {
        let input = serde_json::json!({"prompt": item.revised_prompt.text()}).to_string();
        let input = Text::encoded(input.into(), json::canonical);
        let mut call = ToolCall::new(String::new(), "image_generation".to_owned(), input, &tools::TOOL_SCHEMA);
        if let Some(data) = item.result.str().filter(|data| !data.is_empty()) {
            let known = [("/9j/", "image/jpeg"), ("UklGR", "image/webp")];
            let media_type = known.iter().find(|(start, _)| data.starts_with(start)).map_or("image/png", |it| it.1);
            call.images.push(Image::from_base64(media_type, Text::encoded(source.slice(item.result), lenient::string)));
        }
        self.push_model_block(source.block(Content::Tool(Box::new(call)), 0));
    }
}
