//! Writes a plan as the messages that the mod hands back.
//!
//! Nearly every message is rebuilt from its text, which sheds its thinking and its attachments. A message that is handed
//! back by its handle keeps those, and only so can a picture stay.

use std::ops::Range;

use serde_json::{Value, json};
use uuid::Uuid;

use super::event::{CompactEvent, EventMessage, Role};
use crate::model::{Block, Content, Conversation, ItemId, ToolCall, ToolPurpose};
use crate::plan::{Fate, InsertionKind, OutputRecord, Plan, Rule};
use crate::source::calls::UsedCallIds;
use crate::source::claude::entry::is_valid_id;
use crate::source::claude::markup;
use crate::source::plugin_host::HistoryWriter;
use crate::{Error, Result};

pub struct ClaudeHistory<'a> {
    pub event: CompactEvent<'a>,
    /// The position of the first message whose hidden rows the log may lack.
    pub lagging: usize,
}

/// The newest prompt, as the event and the session have it.
struct NewestPrompt<'a> {
    message: &'a EventMessage<'a>,
    /// The blocks that the message brings along when it is handed back by its handle.
    blocks: Range<usize>,
    has_picture: bool,
    is_lagging: bool,
}

impl ClaudeHistory<'_> {
    fn newest_prompt(&self, session: &Conversation) -> Option<NewestPrompt<'_>> {
        let is_prompt = |block: &Block| block.in_context() && matches!(block.content, Content::Prompt(_));
        let at = session.blocks.iter().rposition(is_prompt)?;
        let prompt = &session.blocks[at];
        let text = prompt.sent_text().get();
        let is_same = |message: &EventMessage| {
            let own = message.text.text();
            let has_same_text = own.trim() == text.trim() || message.typed().as_deref() == Some(text.trim());
            message.role == Role::User && message.tool_results.is_empty() && has_same_text
        };
        let position = self.event.messages.iter().rposition(is_same)?;
        let same_line = |block: &&Block| block.origin.record == prompt.origin.record;
        let start = at - session.blocks[..at].iter().rev().take_while(same_line).count();
        // A later message on the user's side, such as an interruption, is one of its own.
        let later = self.event.messages[position + 1..].iter().take_while(|message| message.role == Role::User);
        let later: Vec<String> = later.map(|message| message.text.text().trim().to_owned()).collect();
        let comes_along = |block: &&Block| {
            let is_own_message = later.iter().any(|text| *text == block.sent_text().get().trim());
            !block.is_from_model() && !is_own_message && !is_our_plan_copy(block)
        };
        let end = at + 1 + session.blocks[at + 1..].iter().take_while(comes_along).count();
        Some(NewestPrompt {
            message: &self.event.messages[position],
            has_picture: session.blocks[start..end]
                .iter()
                .any(|block| block.in_context() && !block.images().is_empty()),
            blocks: start..end,
            is_lagging: position >= self.lagging,
        })
    }
}

impl HistoryWriter for ClaudeHistory<'_> {
    fn is_automatic(&self) -> bool {
        self.event.trigger != "manual"
    }

    fn pinned(&self, session: &Conversation) -> Vec<ItemId> {
        let Some(prompt) = self.newest_prompt(session).filter(|prompt| prompt.has_picture) else { return Vec::new() };
        session.blocks[prompt.blocks].iter().filter(|block| block.in_context()).map(Block::id).collect()
    }

    fn write(&self, session: &Conversation, plan: &Plan) -> Result<Value> {
        let is_uncut = |fate: &Fate| matches!(fate, Fate::Keep | Fate::Gone | Fate::Drop(Rule::Passing));
        let by_handle = self.newest_prompt(session).filter(|prompt| {
            (prompt.has_picture || prompt.is_lagging) && plan.fates[prompt.blocks.clone()].iter().all(is_uncut)
        });
        let newest_plan = session.blocks.iter().rfind(|block| is_our_plan_copy(block));
        let mut list = MessageList::default();
        let mut is_handle_written = false;
        for record in plan.output_records(session) {
            let kept = match record {
                OutputRecord::Kept(kept) => kept,
                OutputRecord::Inserted(line) if line.kind == InsertionKind::Opening => {
                    list.say(Role::User, &markup::as_reminder(&line.text.get()));
                    continue;
                }
                OutputRecord::Inserted(line) => {
                    list.say(Role::Assistant, &line.text.get());
                    continue;
                }
            };
            for (block, fate) in kept {
                let comes_along = |prompt: &&NewestPrompt| {
                    session.blocks[prompt.blocks.clone()].iter().any(|own| std::ptr::eq(own, block))
                };
                if let Some(prompt) = by_handle.as_ref().filter(comes_along) {
                    if !std::mem::replace(&mut is_handle_written, true) {
                        list.keep(prompt.message);
                    }
                } else if !is_our_plan_copy(block) || newest_plan.is_some_and(|newest| std::ptr::eq(newest, block)) {
                    list.rebuild(block, fate)?;
                }
            }
        }
        let awaits_reply = self.event.messages.last().is_some_and(|last| last.role == Role::User);
        if awaits_reply && list.last_role != Some(Role::User) {
            return Err(Error::invalid("the newest results alone are too large for the model to go on from"));
        }
        Ok(Value::Array(list.messages))
    }
}

/// Whether a block is the plan file as a trim has added it. Only the newest copy is true.
fn is_our_plan_copy(block: &Block) -> bool {
    block.purpose == ToolPurpose::Plan && matches!(block.content, Content::Injected { .. })
}

#[derive(Default)]
struct MessageList {
    messages: Vec<Value>,
    last_role: Option<Role>,
    call_ids: UsedCallIds,
}

impl MessageList {
    fn push(&mut self, role: Role, mut message: Value) {
        message["role"] = json!(if role == Role::User { "user" } else { "assistant" });
        self.messages.push(message);
        self.last_role = Some(role);
    }

    /// The API refuses a blank text.
    fn say(&mut self, role: Role, text: &str) {
        if !text.trim().is_empty() {
            self.push(role, json!({"text": text, "toolUses": []}));
        }
    }

    fn keep(&mut self, message: &EventMessage) {
        self.push(message.role, json!({"text": message.text.text(), "toolUses": [], "handle": message.handle}));
    }

    fn rebuild(&mut self, block: &Block, fate: &Fate) -> Result<()> {
        let text = fate.text_of(block).get();
        match (&block.content, fate) {
            (Content::Image(_), Fate::Keep) => return Err(Error::invalid("a picture could be neither kept nor saved")),
            (Content::Tool(_), Fate::Replace { .. }) => self.say(Role::User, &text),
            (Content::Tool(call), _) => self.call(call, fate.input_of(block).unwrap_or(&call.input).stored(), &text),
            (Content::Reply(_) | Content::Opaque(_), _) => self.say(Role::Assistant, &text),
            // The client logs a rebuilt message as a prompt. Only for a text that equals its original can a reader tell.
            (Content::Prompt(_) | Content::Interjection(_) | Content::Image(_), _)
            | (Content::Summary(_), Fate::Keep) => {
                self.say(Role::User, &text);
            }
            _ if crate::model::marks::numbers(&text).is_some() => self.say(Role::User, &text),
            _ if text.trim().is_empty() => {}
            _ => self.say(Role::User, &markup::as_reminder(&text)),
        }
        Ok(())
    }

    fn call(&mut self, call: &ToolCall, input: &[u8], output: &str) {
        let new_id = || format!("toolu_{}", Uuid::new_v4().simple());
        let id = if is_valid_id(&call.id) { self.call_ids.keep_or_replace(&call.id, new_id) } else { new_id() };
        let input: Value = serde_json::from_slice(input).unwrap_or_else(|_| json!({}));
        self.push(
            Role::Assistant,
            json!({"text": "", "toolUses": [{"tool_use_id": id, "tool": call.name, "input": input}]}),
        );
        let result = json!({"tool_use_id": id, "text": output, "isError": call.failed});
        self.push(Role::User, json!({"text": "", "toolUses": [], "toolResults": [result]}));
    }
}
