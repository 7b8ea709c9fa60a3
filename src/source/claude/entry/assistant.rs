//! Reads a line of a reply: text, thinking and calls.

use bytes::Bytes;

use super::{EntryReader, EntryRole, ServerToolPart, hash, is_blank, is_valid_id};
use crate::json;
use crate::json::lenient::Shape;
use crate::model::{ClonePolicy, Content, ItemId, ProblemKind, Text, ToolCall, marks};
use crate::source::ReadDepth;
use crate::source::claude::wire::{ApiMessage, ClaudeLine, ContentPart};
use crate::source::claude::{narration, tools};

/// The longest name of a tool that the API takes.
const NAME_CHARS: usize = 200;

impl EntryReader<'_> {
    pub(super) fn read_assistant(&mut self, line: &ClaudeLine, message: &ApiMessage) -> EntryRole {
        self.entry.record.reply = message.id.str().map(|id| hash(&id));
        let is_error = line.is_api_error_message.is_true();
        let closes = message.content.objects().any(|part| part.text.json().trim_matches('"') == marks::CLOSING_REPLY);
        let is_rebuilt = line.made_by.text() == "other";
        let role = if is_error || closes || (message.model.text() == "<synthetic>" && !is_rebuilt) {
            EntryRole::SyntheticReply
        } else {
            EntryRole::Reply
        };
        if self.depth == ReadDepth::Prompts {
            return role;
        }
        let prose = if is_error { Content::Notice } else { Content::Reply };
        match &message.content {
            Shape::String(text) if !text.trim().is_empty() => {
                self.push(prose(text.as_ref().into()), 0);
            }
            Shape::List(parts) if !parts.is_empty() => {}
            _ => self.entry.problems.push(ProblemKind::EmptyContent),
        }
        for (index, part) in message.content.items() {
            let content = match &*part.r#type.text() {
                // Models do write blank text before a call, and the client leaves it out.
                "text" if is_blank(part.text) => {
                    if part.text.text().is_empty() {
                        self.entry.problems.push(ProblemKind::EmptyContent);
                    }
                    continue;
                }
                "text" => prose(self.string(part.text)),
                "thinking" if !is_blank(part.thinking) && narration::is_narration(&part.signature.text()) => {
                    prose(self.string(part.thinking))
                }
                _ if self.depth < ReadDepth::Full => continue,
                "thinking" | "redacted_thinking" => {
                    let text = self.string(part.thinking);
                    let signature = part.signature.json().len() + part.data.json().len();
                    let block = self.push(Content::Thinking(text), index);
                    block.signature_chars = signature.try_into().unwrap_or(u32::MAX);
                    continue;
                }
                "tool_use" => Content::Tool(Box::new(self.read_call(part))),
                _ => {
                    self.push_server_part(part, index);
                    continue;
                }
            };
            let block = self.push(content, index);
            block.inserted = line.threadtrim_inserted.parse();
            if role == EntryRole::SyntheticReply {
                block.policy = ClonePolicy::Placeholder;
            }
        }
        if self.depth == ReadDepth::Full {
            self.entry.usage = message.usage();
        }
        role
    }

    /// Adds a part of a reply that is neither text, thinking nor a client's call, and notes it if it is a server
    /// tool's.
    fn push_server_part(&mut self, part: &ContentPart, index: usize) {
        let kind = part.r#type.text();
        let block_offset = self.entry.blocks.len();
        self.push_opaque(part, index);
        if let Some(opaque) = self.entry.blocks.last_mut() {
            opaque.id = ItemId::new(self.ordinal, index, 0);
        }
        let is_call = kind.ends_with("tool_use");
        if is_call || kind.ends_with("tool_result") {
            let call_id = if is_call { part.id.text() } else { part.tool_use_id.text() }.into_owned();
            let is_valid = match &*kind {
                // The API wants its own form of id, and has a separate type of result for each server tool.
                "server_tool_use" => {
                    call_id.starts_with("srvtoolu_") && is_valid_id(&call_id) && !call_id.contains('-')
                }
                other => other != "tool_result",
            };
            let refers_to_tools = kind == "tool_search_tool_result";
            self.entry.server_parts.push(ServerToolPart { block_offset, call_id, is_call, is_valid, refers_to_tools });
        }
    }

    fn read_call(&mut self, part: &ContentPart) -> ToolCall {
        let name = part.name.str().filter(|name| !name.is_empty());
        let stored = part.input.json();
        if name.is_none() || !stored.starts_with('{') {
            self.entry.problems.push(ProblemKind::MalformedContent);
        }
        // The API takes only an object as input, so any other value is wrapped in one.
        let input = match stored.bytes().next() {
            Some(b'{') => self.owned_bytes(stored),
            Some(_) => format!("{{\"input\":{stored}}}").into(),
            None => Bytes::from_static(b"{}"),
        };
        let id = part.id.text();
        let name = name.unwrap_or("unknown".into());
        let fitting = crate::text::head(&name, NAME_CHARS);
        if fitting.len() < name.len() || !is_valid_id(&id) {
            self.entry.problems.push(ProblemKind::RefusedToolBlock);
        }
        ToolCall::new(id.into(), fitting.to_owned(), Text::encoded(input, json::canonical), &tools::TOOL_SCHEMA)
    }
}
