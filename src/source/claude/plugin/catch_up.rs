//! Reads a running session: its log, and from the event whatever the client has not logged yet.
//!
//! The log knows what each block costs and who wrote it, but it can lag behind. The event says where the conversation
//! really ends.

use foldhash::HashSet;
use serde_json::{Value, json};
use uuid::Uuid;

use super::event::{CompactEvent, EventMessage, Role};
use crate::model::Conversation;
use crate::source::ReadDepth;
use crate::source::claude::read::{self, ClaudeReader};
use crate::source::claude::{markup, settings};
use crate::{Error, Progress, Result, Roots, files, limits, text};

/// Also returns the position of the first message whose hidden rows the log may lack.
pub fn read_session(event: &CompactEvent, roots: &Roots, progress: &Progress) -> Result<(Conversation, usize)> {
    let path = &event.transcript_path;
    let file = files::open_log(path, limits::STREAMED_FILE_BYTES)?;
    let mut lagging = 0;
    let session = read::read_and_extend(path, file, ReadDepth::Full, progress, |reader| {
        let last_logged = event.messages.iter().rposition(|message| reader.main.node_of(&message.handle).is_some());
        lagging = last_logged.ok_or_else(|| differs("any of the messages"))?;
        let mut tail = LogTail::after(reader, event, &event.messages[lagging]);
        tail.add_hidden_rows(&event.messages[lagging]);
        for message in &event.messages[lagging + 1..] {
            tail.add_message(message);
            tail.add_hidden_rows(message);
        }
        tail.add_plan(roots);
        tail.finish();
        Ok(())
    })?;
    check_complete(event, &session)?;
    Ok((session, lagging))
}

/// Adds lines to what was read of a log.
struct LogTail<'a> {
    reader: &'a mut ClaudeReader,
    event: &'a CompactEvent<'a>,
    /// The uuid of the newest line.
    leaf: String,
    /// The texts of the hidden rows since the last reply, so that none is added twice.
    hidden_texts: HashSet<String>,
    /// The id of the reply that is being added.
    reply_id: Option<String>,
}

impl<'a> LogTail<'a> {
    /// Goes on from a logged message and its hidden rows. Anything later in the log was rewound.
    fn after(reader: &'a mut ClaudeReader, event: &'a CompactEvent, message: &EventMessage) -> Self {
        let visible: HashSet<usize> =
            event.messages.iter().filter_map(|own| reader.main.node_of(&own.handle)).collect();
        let nodes = reader.main.with_hidden_followers(&message.handle, |node| visible.contains(&node));
        let entries = nodes.iter().skip(1).filter_map(|&node| reader.main.nodes[node].entry);
        let blocks = entries.flat_map(|entry| &reader.entries[entry].blocks);
        let hidden_texts = blocks.map(|block| block.text().get().trim().to_owned()).collect();
        let leaf = Uuid::new_v4().to_string();
        reader.main.alias(*nodes.last().expect("the message is logged"), &leaf);
        Self { reader, event, leaf, hidden_texts, reply_id: None }
    }

    fn push(&mut self, mut line: Value) {
        let uuid = Uuid::new_v4().to_string();
        line["uuid"] = json!(uuid);
        line["parentUuid"] = json!(std::mem::replace(&mut self.leaf, uuid));
        self.reader.append(&line);
    }

    fn add_message(&mut self, message: &EventMessage) {
        let text = message.text.text();
        let mut content = Vec::new();
        for result in &message.tool_results {
            let mut parts = self.event.hidden_in_result(&result.tool_use_id).pictures;
            let output = result.text.text();
            parts.extend((!output.trim().is_empty()).then(|| json!({"type": "text", "text": output})));
            let id = &result.tool_use_id;
            content
                .push(json!({"type": "tool_result", "tool_use_id": id, "content": parts, "is_error": result.is_error}));
        }
        if message.role == Role::User && message.tool_results.is_empty() {
            content.extend(self.event.pictures_of_prompt(&text));
        }
        if !text.trim().is_empty() {
            content.push(json!({"type": "text", "text": text}));
        }
        for call in &message.tool_uses {
            let input: Value = call.input.parse();
            content.push(json!({"type": "tool_use", "id": call.tool_use_id, "name": call.tool, "input": input}));
        }
        // Thinking comes as a message with nothing in it.
        if content.is_empty() {
            return;
        }
        if message.role == Role::User {
            self.reply_id = None;
            return self.push(json!({"type": "user", "message": {"role": "user", "content": content}}));
        }
        self.hidden_texts.clear();
        let id = self.reply_id.get_or_insert_with(|| message.handle.clone()).clone();
        let model = self.reader.model.clone();
        self.push(json!({"type": "assistant", "message": {"role": "assistant", "id": id, "model": model, "content": content}}));
    }

    fn add_hidden_rows(&mut self, message: &EventMessage) {
        for result in &message.tool_results {
            let hidden = self.event.hidden_in_result(&result.tool_use_id);
            for skill in hidden.skills {
                if self.hidden_texts.insert(skill.trim().to_owned()) {
                    self.push(json!({"type": "user", "isMeta": true, "message": {"role": "user", "content": skill}}));
                }
            }
            for prompt in hidden.mid_turn_prompts {
                if self.hidden_texts.insert(prompt.clone()) {
                    let attachment = json!({"type": "queued_command", "commandMode": "prompt", "prompt": prompt});
                    self.push(json!({"type": "attachment", "attachment": attachment}));
                }
            }
        }
    }

    /// The client sends its plan file again after its own summary, but not after a trim.
    fn add_plan(&mut self, roots: &Roots) {
        let Some(slug) = &self.reader.state.slug else { return };
        let folder = settings::plans_folder(roots, self.reader.cwd.as_deref());
        let path = folder.join(format!("{}.md", text::last_name(slug)));
        let Ok(plan) = files::read_text(&path, limits::SMALL_FILE_BYTES) else { return };
        let text = markup::as_reminder(&format!("{}: {}\n\n{plan}", markup::PLAN_OPENING, path.display()));
        self.push(json!({"type": "user", "isMeta": true, "message": {"role": "user", "content": text}}));
    }

    fn finish(self) {
        self.reader.append(&json!({"type": "last-prompt", "leafUuid": self.leaf, "explicit": true}));
    }
}

/// Fails unless the session has every call and every prompt that the client has. Otherwise a trim would lose them.
fn check_complete(event: &CompactEvent, session: &Conversation) -> Result<()> {
    let context = || session.blocks.iter().filter(|block| block.in_context());
    let call_ids: HashSet<&str> = context().filter_map(|block| Some(block.tool()?.id.as_str())).collect();
    let mut results = event.messages.iter().flat_map(|message| &message.tool_results);
    if let Some(result) = results.find(|result| !call_ids.contains(result.tool_use_id.as_str())) {
        return Err(differs(&format!("the call {}", text::one_line(&result.tool_use_id, text::WORD_CHARS))));
    }
    let users_side: String =
        context().filter(|block| !block.is_from_model()).map(|block| block.sent_text().get()).collect();
    for typed in event.messages.iter().filter_map(EventMessage::typed) {
        let first_line = typed.lines().next().unwrap_or_default().trim();
        if memchr::memmem::find(users_side.as_bytes(), first_line.as_bytes()).is_none() {
            return Err(differs(&format!("the prompt \"{}\"", text::one_line(first_line, text::WORD_CHARS))));
        }
    }
    Ok(())
}

fn differs(missing: &str) -> Error {
    Error::invalid(format!("the session's log does not have {missing} that the client has"))
}
