//! Writes a clone as one self-contained rollout: no base, no usage, and none of the context that the client adds again.

use std::io::{self, Write};

use jiff::Timestamp;
use serde_json::json;
use uuid::Uuid;

use super::thread::{MessageMark, SERVER_KEYS, is_typed_by_user};
use super::{CodexLog, markup, tools};
use crate::json::Node;
use crate::model::{ClonePolicy, Content, Conversation, Image, ToolCall, marks};
use crate::plan::{Fate, Insertion, InsertionKind, KeptBlock, OutputRecord, Plan};
use crate::source::calls::UsedCallIds;
use crate::source::{self, CloneIdentity};

/// What a clone takes over from `session_meta`. The rest ties the original to other threads and files.
const INHERITED: [&str; 6] =
    ["model_provider", "base_instructions", "dynamic_tools", "git", "multi_agent_version", "memory_mode"];

pub fn write(original: &Conversation, plan: &Plan, identity: &CloneIdentity, out: &mut dyn Write) -> io::Result<()> {
    let mut writer = CodexWriter {
        log: original.store_data().ok_or(io::ErrorKind::InvalidInput)?,
        out,
        thread: identity.id.to_string(),
        window: original.window,
        ordinal: 0,
        time: identity.now,
        task: None,
        call_ids: UsedCallIds::default(),
    };
    writer.write_header(identity)?;
    for output in plan.output_records(original) {
        match output {
            OutputRecord::Kept(kept) => writer.write_kept(&kept)?,
            OutputRecord::Inserted(insertion) => writer.write_insertion(insertion)?,
        }
    }
    // A clone is as new as its making, whenever its turns took place.
    writer.time = identity.now;
    writer.end_task()
}

/// One turn of the client's.
struct OpenTask {
    id: String,
    has_prompt: bool,
}

struct CodexWriter<'a> {
    log: &'a CodexLog,
    out: &'a mut dyn Write,
    thread: String,
    window: Option<u64>,
    ordinal: u64,
    /// The time of the original item that is being written.
    time: Timestamp,
    task: Option<OpenTask>,
    call_ids: UsedCallIds,
}

fn input_text(text: &str) -> Node {
    Node::new(json!({"type": "input_text", "text": text}))
}

impl CodexWriter<'_> {
    fn write_line(&mut self, kind: &str, payload: Node, mark: Option<MessageMark>) -> io::Result<()> {
        let mut line =
            Node::new(json!({"timestamp": format!("{:.3}", self.time), "ordinal": self.ordinal, "type": kind}));
        line.set("payload", payload);
        if let Some(mark) = mark {
            line.set(marks::ROLE_KEY, Node::new(mark.as_str()));
        }
        self.ordinal += 1;
        line.write(self.out)?;
        writeln!(self.out)
    }

    fn write_event(&mut self, payload: serde_json::Value) -> io::Result<()> {
        self.write_line("event_msg", Node::new(payload), None)
    }

    fn write_header(&mut self, identity: &CloneIdentity) -> io::Result<()> {
        let mut old = Node::Raw(self.log.meta.clone());
        let mut meta = Node::new(json!({
            "id": self.thread,
            "timestamp": format!("{:.3}", identity.now),
            "cwd": identity.project_path.as_deref().unwrap_or("."),
            "originator": old.get_str("originator").as_deref().unwrap_or("codex_cli_rs"),
            "cli_version": old.get_str("cli_version").as_deref().unwrap_or("0.0.0"),
            "source": "cli",
            "history_mode": "paginated",
        }));
        if let Some(version) = &self.log.settings.multi_agent_version {
            meta.set("multi_agent_version", Node::new(version.as_str()));
        }
        for key in INHERITED {
            if let Some(value) = old.take(key) {
                meta.set(key, value);
            }
        }
        self.write_line("session_meta", meta, None)?;
        if let Some(settings) = self.log.clone_settings(identity).event {
            self.write_event(
                json!({"type": "thread_settings_applied", "thread_id": self.thread, "thread_settings": settings}),
            )?;
        }
        // The client keeps titles in its index, which we leave alone. This one is for our own listing.
        self.write_event(
            json!({"type": "thread_name_updated", "thread_id": self.thread, "thread_name": identity.title}),
        )
    }

    /// The running task, which is begun if there is none.
    fn running_task(&mut self) -> io::Result<&mut OpenTask> {
        let task = match self.task.take() {
            Some(running) => running,
            None => {
                let id = Uuid::new_v4().to_string();
                self.write_event(json!({"type": "task_started", "turn_id": id, "model_context_window": self.window}))?;
                OpenTask { id, has_prompt: false }
            }
        };
        Ok(self.task.insert(task))
    }

    fn end_task(&mut self) -> io::Result<()> {
        let Some(task) = self.task.take() else { return Ok(()) };
        self.write_event(json!({"type": "task_complete", "turn_id": task.id}))
    }

    fn write_item(&mut self, mut item: Node, mark: Option<MessageMark>) -> io::Result<()> {
        self.running_task()?;
        item.remove(&SERVER_KEYS);
        self.write_line("response_item", item, mark)
    }

    /// Writes the event by which the client displays a message. Without it the model has the message, but the user does
    /// not see it.
    fn write_display_event(&mut self, kind: &str, part: serde_json::Value) -> io::Result<()> {
        let turn = self.running_task()?.id.clone();
        let item = json!({"type": kind, "id": Uuid::new_v4().to_string(), "content": [part]});
        self.write_event(json!({"type": "item_completed", "thread_id": self.thread, "turn_id": turn, "item": item}))
    }

    fn stored_item(&self, record: usize) -> io::Result<Node> {
        let stored = self.log.items.get(record).ok_or_else(source::not_read_whole)?;
        Ok(Node::Raw(stored.json.clone()))
    }

    /// Writes what is kept of one original item.
    fn write_kept(&mut self, kept: &[KeptBlock]) -> io::Result<()> {
        let Some(&(first, fate)) = kept.first() else { return Ok(()) };
        let mut old = self.stored_item(first.origin.record)?;
        self.time = self.log.items.get(first.origin.record).and_then(|stored| stored.time).unwrap_or(self.time);
        let text = || fate.text_of(first).get();
        let is_from_agent = old.get_str("type").as_deref() == Some("agent_message");
        match (&first.content, fate) {
            (_, Fate::Keep) if is_from_agent => self.write_item(old, None),
            _ if is_from_agent => {
                old.set("content", Node::Array(vec![input_text(&text())]));
                self.write_item(old, None)
            }
            (Content::Tool(_), Fate::Replace { .. }) => {
                self.write_user_parts(vec![input_text(&text())], &[&text()], Some(MessageMark::TypedMidTurn))
            }
            (Content::Tool(call), _) => self.write_call(old, call, fate),
            (Content::Opaque(_), Fate::Keep) => self.write_item(old, None),
            (Content::Summary(_), Fate::Keep) if first.policy == ClonePolicy::Encrypted => {
                // Unlike a reply's, its id needs no reasoning beside it.
                self.running_task()?;
                self.write_line("response_item", old, None)
            }
            (Content::Reply(_), _) => self.write_reply(old, &text()),
            (Content::Opaque(_), _) => self.write_reply(Node::default(), &text()),
            _ => self.write_user_message(&old.take("content").map(Node::into_items).unwrap_or_default(), kept),
        }
    }

    fn write_insertion(&mut self, insertion: &Insertion) -> io::Result<()> {
        let text = &*insertion.text.get();
        match insertion.kind {
            InsertionKind::Opening => {
                let note = markup::as_note(text);
                self.write_user_parts(vec![input_text(&note)], &[&note], None)
            }
            _ => self.write_reply(Node::new(json!({marks::INSERTED_KEY: insertion.member()})), text),
        }
    }

    /// Writes a user message, and displays the texts in `shown` as typed.
    fn write_user_parts(&mut self, parts: Vec<Node>, shown: &[&str], mark: Option<MessageMark>) -> io::Result<()> {
        let mut message = Node::new(json!({"type": "message", "role": "user"}));
        message.set("content", Node::Array(parts));
        self.write_item(message, mark)?;
        if shown.is_empty() {
            return Ok(());
        }
        self.write_display_event("UserMessage", json!({"type": "text", "text": shown.join("\n")}))
    }

    /// Writes what is kept of a user message whose original had the parts in `old`.
    fn write_user_message(&mut self, old: &[Node], kept: &[KeptBlock]) -> io::Result<()> {
        let mut parts = Vec::new();
        let mut ours = Vec::new();
        for &(block, fate) in kept.iter().filter(|(block, _)| !is_typed_by_user(block)) {
            let text = fate.text_of(block).get();
            match (&block.content, fate) {
                (Content::Image(_), Fate::Keep) => {
                    parts.extend(picture_with_tags(old, block.origin.part.saturating_sub(1)));
                }
                (Content::Summary(_), _) => parts.push(input_text(&markup::as_summary(&text))),
                _ => {
                    let note = markup::as_note(&text);
                    parts.push(input_text(&note));
                    if markup::our_note(&note).is_some() || markup::is_heartbeat(&note) {
                        ours.push(note);
                    }
                }
            }
        }
        // The client takes any text that is not its own for a prompt, so ours is shown like one.
        let mut shown: Vec<&str> = ours.iter().map(String::as_str).collect();
        let has_picture = kept.iter().any(|(block, fate)| !block.images().is_empty() && matches!(fate, Fate::Keep));
        let Some(&(block, fate)) = kept.iter().find(|(block, _)| is_typed_by_user(block)) else {
            return self.write_user_parts(parts, &shown, has_picture.then_some(MessageMark::PicturesOnly));
        };
        let mut words = fate.text_of(block).get();
        if words.trim().is_empty() && !has_picture {
            words = marks::REMOVED.into();
        }
        if !words.trim().is_empty() {
            parts.push(input_text(&words));
        }
        let is_prompt = matches!(block.content, Content::Prompt(_));
        if is_prompt {
            if self.task.as_ref().is_some_and(|task| task.has_prompt) {
                self.end_task()?;
            }
            self.running_task()?.has_prompt = true;
        }
        shown.push(&words);
        self.write_user_parts(parts, &shown, (!is_prompt).then_some(MessageMark::TypedMidTurn))
    }

    fn write_reply(&mut self, mut message: Node, text: &str) -> io::Result<()> {
        message.set("type", Node::new("message"));
        message.set("role", Node::new("assistant"));
        message.set("content", Node::new(json!([{"type": "output_text", "text": text}])));
        self.write_item(message, None)?;
        self.write_display_event("AgentMessage", json!({"type": "Text", "text": text}))
    }

    /// Writes a call and, straight after it, its result.
    fn write_call(&mut self, mut item: Node, call: &ToolCall, fate: &Fate) -> io::Result<()> {
        // The service knows a picture that it drew by an id, which needs its reasoning. As a function's result it needs
        // neither.
        if item.get_str("type").as_deref() == Some("image_generation_call") {
            item = Node::default();
        }
        let id = self.call_ids.keep_or_replace(&call.id, || format!("call_{}", Uuid::new_v4().simple()));
        let input = if let Fate::Stub { input: Some(input), .. } = fate { input } else { &call.input };
        let kind = if item.get_str("type").as_deref() == Some("custom_tool_call") {
            let text = Node::Raw(input.stored().clone()).get_str(tools::FREE_FORM);
            item.set("input", Node::new(text.unwrap_or_default()));
            "custom_tool_call"
        } else {
            // An old `local_shell_call` becomes the function that took its place.
            item.remove(&["action"]);
            item.set("arguments", Node::new(input.get()));
            "function_call"
        };
        item.set("type", Node::new(kind));
        item.set("name", Node::new(call.name.as_str()));
        item.set("call_id", Node::new(id.as_str()));
        self.write_item(item, None)?;

        let mut result = call.result.map(|origin| self.stored_item(origin.record)).transpose()?.unwrap_or_default();
        result.set("type", Node::new(format!("{kind}_output")));
        result.set("call_id", Node::new(id));
        match fate {
            Fate::Stub { output: Some(output), .. } => result.set("output", Node::new(output.get())),
            _ if call.result.is_none() && !call.images.is_empty() => {
                let url = |image: &Image| format!("data:{};base64,{}", image.media_type, image.base64().get());
                let parts = call.images.iter().map(|image| json!({"type": "input_image", "image_url": url(image)}));
                result.set("output", Node::new(parts.collect::<Vec<_>>()));
            }
            _ if call.result.is_none() => result.set("output", Node::new(call.output.get())),
            _ => {}
        }
        self.write_item(result, None)
    }
}

/// The picture at an index of a message's parts, with the tags that name it.
fn picture_with_tags(parts: &[Node], index: usize) -> Vec<Node> {
    let is_picture_tag =
        |part: &Node| part.clone().get_str("text").is_some_and(|text| markup::is_picture_tag(text.trim()));
    match index.checked_sub(1).and_then(|before| parts.get(before..=index + 1)) {
        Some(three @ [open, _, close]) if is_picture_tag(open) && is_picture_tag(close) => three.to_vec(),
        _ => parts.get(index).cloned().into_iter().collect(),
    }
}
