//! Writes a clone's log. Only what is sent or shown is written, so no hook or snapshot carries removed content along.

use std::io::{self, Write};

use base64::Engine;
use foldhash::HashSet;
use jiff::Timestamp;
use serde_json::json;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::markup::PromptMarkup;
use super::thread::{CONTEXT, FIRST_ATTACHMENT, MARK, SUMMARY, TEXT};
use super::wire::EventData;
use super::{EventLog, settings};
use crate::json::Node;
use crate::model::{Content, Conversation, Image, ToolCall, ToolPurpose, marks};
use crate::plan::{Fate, Insertion, InsertionKind, KeptBlock, OutputRecord, Plan};
use crate::source::calls::UsedCallIds;
use crate::source::{self, CloneIdentity};

/// The kinds of text on the user's side that open no turn.
#[derive(Clone, Copy)]
enum SideMessage {
    TypedMidTurn,
    Summary,
    Skill,
    Injected,
}

pub fn write(original: &Conversation, plan: &Plan, identity: &CloneIdentity, out: &mut dyn Write) -> io::Result<()> {
    let log: &EventLog = original.store_data().ok_or(io::ErrorKind::InvalidInput)?;
    let mut writer = EventLogWriter {
        original,
        log,
        out,
        parent: None,
        time: identity.now,
        step: 0,

        call_ids: UsedCallIds::default(),
        written_assets: HashSet::default(),
    };
    writer.write_start(identity)?;
    for output in plan.output_records(original) {
        match output {
            OutputRecord::Kept(kept) => writer.write_kept(&kept)?,
            OutputRecord::Inserted(insertion) => writer.write_insertion(insertion)?,
        }
    }
    Ok(())
}

struct EventLogWriter<'a> {
    original: &'a Conversation,
    log: &'a EventLog,
    out: &'a mut dyn Write,
    parent: Option<Uuid>,
    /// The time of the original event that is being written.
    time: Timestamp,
    /// How many replies the present turn has had.
    step: usize,
    call_ids: UsedCallIds,
    /// The ids of the assets that the clone has so far.
    written_assets: HashSet<String>,
}

impl EventLogWriter<'_> {
    fn write_event(&mut self, kind: &str, data: Node) -> io::Result<()> {
        let id = Uuid::new_v4();
        let mut event = Node::new(json!({"type": kind}));
        event.set("data", data);
        event.set("id", Node::new(id.to_string()));
        event.set("timestamp", Node::new(format!("{:.3}", self.time)));
        event.set("parentId", Node::new(self.parent.replace(id).map(|parent| parent.to_string())));
        // Older clients take these two characters for line breaks, so they are escaped.
        const SEPARATORS: [char; 2] = ['\u{2028}', '\u{2029}'];
        let json = event.to_bytes();
        let mut line = crate::text::decode(&json);
        for separator in SEPARATORS {
            if !line.is_ascii() && line.contains(separator) {
                line = line.replace(separator, &format!("\\u{:04x}", u32::from(separator))).into();
            }
        }
        writeln!(self.out, "{line}")
    }

    fn write_start(&mut self, identity: &CloneIdentity) -> io::Result<()> {
        let mut old = Node::Raw(self.log.start.clone());
        let mut string = |key: &str, default: &str| old.get_str(key).unwrap_or_else(|| default.to_owned());
        let mut data = Node::new(json!({
            "sessionId": identity.id.to_string(),
            "version": 1,
            "producer": string("producer", "copilot-agent"),
            "copilotVersion": string("copilotVersion", "unknown"),
            "startTime": format!("{:.3}", identity.now),
        }));
        if let Some(version) = old.take("version").filter(|version| version.to_bytes().iter().all(u8::is_ascii_digit)) {
            data.set("version", version);
        }
        let log = self.log;
        for (key, value) in &log.settings.start {
            data.set(key, Node::new(value.clone()));
        }
        let is_moved = identity.project_path != self.original.project_path;
        if let Some(cwd) = &identity.project_path {
            // The rest of the context describes the original's repository.
            let mut context = old.take("context").filter(|_| !is_moved).unwrap_or_default();
            context.set("cwd", Node::new(cwd.as_str()));
            data.set("context", context);
        }
        self.write_event("session.start", data)?;
        for data in &log.settings.tool_activations {
            self.write_event(settings::TOOLS, Node::Raw(data.clone()))?;
        }
        for (&kind, data) in &log.settings.events {
            // What the user allowed in one project does not hold for another.
            if kind != settings::PERMISSIONS || !is_moved {
                self.write_event(kind, Node::Raw(data.clone()))?;
            }
        }
        Ok(())
    }

    /// Writes what is kept of one original event.
    fn write_kept(&mut self, kept: &[KeptBlock]) -> io::Result<()> {
        let Some(&(first, fate)) = kept.first() else { return Ok(()) };
        let stored = self.log.events.get(first.origin.record).ok_or_else(source::not_read_whole)?;
        self.time = stored.time.unwrap_or(self.time);
        let data = Node::Raw(stored.data.clone());
        let text = || fate.text_of(first).get();
        match &first.content {
            Content::Tool(_) if matches!(fate, Fate::Replace { .. }) => {
                self.write_side_message(&text(), SideMessage::TypedMidTurn)
            }
            Content::Reply(_) | Content::Tool(_) => self.write_reply(data, kept),
            Content::Summary(_) if text().trim().is_empty() => Ok(()),
            Content::Summary(_) => self.write_side_message(&text(), SideMessage::Summary),
            Content::Injected { .. } if first.purpose == ToolPurpose::Skill => {
                self.write_side_message(&text(), SideMessage::Skill)
            }
            Content::Injected { .. } if first.origin.part == TEXT => {
                self.write_side_message(&text(), SideMessage::Injected)
            }
            _ => self.write_user_message(data, kept),
        }
    }

    fn write_insertion(&mut self, insertion: &Insertion) -> io::Result<()> {
        let text = &*insertion.text.get();
        match insertion.kind {
            InsertionKind::Opening => self.write_side_message(text, SideMessage::Injected),
            _ => self.write_step(
                Node::new(json!({"content": text, "toolRequests": [], marks::INSERTED_KEY: insertion.member()})),
                Vec::new(),
            ),
        }
    }

    /// Writes text on the user's side that opens no turn.
    fn write_side_message(&mut self, text: &str, kind: SideMessage) -> io::Result<()> {
        let data = match kind {
            SideMessage::TypedMidTurn => {
                json!({"content": text, "delivery": "steering", marks::ROLE_KEY: marks::TYPED})
            }
            SideMessage::Summary => json!({"content": text, "source": "system", marks::ROLE_KEY: SUMMARY}),
            SideMessage::Skill => json!({"content": text, "source": "skill-context"}),
            SideMessage::Injected => json!({"content": text, "source": "system"}),
        };
        self.write_event("user.message", Node::new(data))
    }

    fn write_user_message(&mut self, mut old: Node, kept: &[KeptBlock]) -> io::Result<()> {
        let part = |part: usize| kept.iter().copied().find(|(block, _)| block.origin.part == part);
        let is_whole = |(_, fate): KeptBlock| matches!(fate, Fate::Keep);
        let content = old.get_str("content").unwrap_or_default();
        let transformed = old.get_str("transformedContent");
        let message = PromptMarkup::new(&content, transformed.as_deref());
        let words = part(TEXT).map(|(block, fate)| fate.text_of(block).get()).unwrap_or_default();
        let has_context = !message.before.trim().is_empty() || !message.after.trim().is_empty();
        let keeps_context = part(CONTEXT).map_or(!has_context, is_whole);
        // `sent` is what the model gets: our marks for what was cut, then the words inside their context.
        let mut sent = String::new();
        for &(block, fate) in kept {
            let is_cut_attachment = block.origin.part != TEXT && !is_whole((block, fate));
            if block.origin.part == MARK || is_cut_attachment {
                sent.extend([&fate.text_of(block).get(), "\n"]);
            }
        }
        if keeps_context {
            sent.extend([message.before, &words, message.after]);
        } else {
            sent.push_str(&words);
        }
        // `shown` is what the client displays.
        let shown = if !part(TEXT).is_some_and(is_whole) {
            &words
        } else if keeps_context {
            &content
        } else {
            message.typed
        };
        let mut attachments = Vec::new();
        let old_attachments = old.take("attachments").map(Node::into_items).unwrap_or_default();
        for (index, mut attachment) in old_attachments.into_iter().enumerate() {
            let has_bytes = ["assetId", "data"].iter().any(|key| attachment.get(key).is_some_and(|own| !own.is_null()));
            // An attachment without bytes is a file or a selection, which belongs to the context.
            let is_kept = part(FIRST_ATTACHMENT + index).map_or(keeps_context && !has_bytes, is_whole);
            if is_kept && attachment.as_object().is_some() {
                self.write_asset(&mut attachment)?;
                attachments.push(attachment);
            }
        }
        let is_empty = sent.trim().is_empty() && attachments.is_empty();
        let mut data = Node::new(json!({"content": if is_empty { marks::REMOVED } else { shown }}));
        if sent != shown && !is_empty {
            data.set("transformedContent", Node::new(sent));
        }
        if !attachments.is_empty() {
            data.set("attachments", Node::Array(attachments));
        }
        if part(TEXT).is_some_and(|(block, _)| matches!(block.content, Content::Prompt(_))) {
            self.step = 0;
        } else {
            data.set("delivery", Node::new("steering"));
            data.set(marks::ROLE_KEY, Node::new(marks::TYPED));
        }
        self.write_event("user.message", data)
    }

    /// Writes the asset that an attachment names, unless that is done.
    fn write_asset(&mut self, attachment: &mut Node) -> io::Result<()> {
        let Some(id) = attachment.get_str("assetId") else { return Ok(()) };
        match self.log.assets.get(&id) {
            Some(data) if self.written_assets.insert(id) => {
                self.write_event("session.binary_asset", Node::Raw(data.clone()))
            }
            _ => Ok(()),
        }
    }

    fn write_reply(&mut self, mut old: Node, kept: &[KeptBlock]) -> io::Result<()> {
        let stored = old.take("toolRequests").map(Node::into_items).unwrap_or_default();
        let mut text = String::new();
        let mut requests = Vec::new();
        let mut calls = Vec::new();
        for &(block, fate) in kept {
            let Some(call) = block.tool() else {
                text = fate.text_of(block).get().into_owned();
                continue;
            };
            // The prefix marks a free-form call.
            let prefix = if call.id.starts_with("custom_") { "custom_" } else { "" };
            let id = self.call_ids.keep_or_replace(&call.id, || format!("{prefix}call_{}", Uuid::new_v4().simple()));
            let arguments = Node::Raw(fate.input_of(block).unwrap_or(&call.input).stored().clone());
            let mut request = stored.get(block.origin.part).cloned().unwrap_or_default();
            // This member describes the arguments, which may have been cut.
            request.remove(&["intentionSummary"]);
            request.set("toolCallId", Node::new(id.as_str()));
            request.set("name", Node::new(call.name.as_str()));
            request.set("arguments", arguments.clone());
            requests.push(request);
            let mut start = Node::new(json!({"toolCallId": id, "toolName": call.name}));
            start.set("arguments", arguments);
            calls.push((start, self.result_data(&id, call, fate)?));
        }
        let mut data = Node::new(json!({"content": text}));
        data.set("toolRequests", Node::Array(requests));
        if let Some(inserted) = kept.iter().find_map(|(block, _)| block.inserted.as_deref()) {
            data.set(marks::INSERTED_KEY, Node::new(json!(inserted)));
        }
        for key in ["model", "phase"] {
            if let Some(value) = old.get_str(key) {
                data.set(key, Node::new(value));
            }
        }
        self.write_step(data, calls)
    }

    /// The `data` of the event that completes a call.
    fn result_data(&mut self, id: &str, call: &ToolCall, fate: &Fate) -> io::Result<Node> {
        let (output, images) = match fate {
            Fate::Stub { output: Some(output), .. } => (output, &[][..]),
            _ => (&call.output, call.images.as_slice()),
        };
        // A command that exits with an error has failed, though the client logs its call as a success.
        let logged = call.result.and_then(|origin| self.log.events.get(origin.record));
        let logged = logged.and_then(|event| crate::json::from_bytes::<EventData>(&event.data).ok());
        let is_success = logged.map_or(!call.failed, |data| data.success.is_true());
        let mut data = Node::new(json!({"toolCallId": id, "success": is_success}));
        let mut result = Node::new(json!({"content": output.get()}));
        if !images.is_empty() {
            let pictures: Vec<Node> =
                images.iter().map(|image| self.write_picture(image)).collect::<io::Result<_>>()?;
            result.set("binaryResultsForLlm", Node::Array(pictures));
        }
        if !is_success {
            data.set("error", Node::new(json!({"message": output.get()})));
        }
        if is_success || !images.is_empty() {
            data.set("result", result);
        }
        Ok(data)
    }

    /// Writes a result's picture as an asset, which the client names by its hash, and returns the reference to it.
    fn write_picture(&mut self, image: &Image) -> io::Result<Node> {
        let data = image.base64().get();
        let bytes = base64::engine::general_purpose::STANDARD.decode(&*data).unwrap_or_default();
        let id = format!("sha256:{}", crate::text::hex(&Sha256::digest(&bytes)));
        let kind = if image.media_type.starts_with("image/") { "image" } else { "resource" };
        let reference =
            Node::new(json!({"type": kind, "assetId": id, "mimeType": image.media_type, "byteLength": bytes.len()}));
        if self.written_assets.insert(id) {
            let mut asset = reference.clone();
            asset.set("data", Node::new(data));
            self.write_event("session.binary_asset", asset)?;
        }
        Ok(reference)
    }

    /// Writes one request to the model, with the start and the result of each of its calls. VS Code displays them only
    /// between `turn_start` and `turn_end`.
    fn write_step(&mut self, mut reply: Node, calls: Vec<(Node, Node)>) -> io::Result<()> {
        let frame = Node::new(json!({"turnId": self.step.to_string()}));
        self.step += 1;
        reply.set("messageId", Node::new(Uuid::new_v4().to_string()));
        self.write_event("assistant.turn_start", frame.clone())?;
        self.write_event("assistant.message", reply)?;
        let (starts, results): (Vec<Node>, Vec<Node>) = calls.into_iter().unzip();
        for start in starts {
            self.write_event("tool.execution_start", start)?;
        }
        for result in results {
            self.write_event("tool.execution_complete", result)?;
        }
        self.write_event("assistant.turn_end", frame)
    }
}
