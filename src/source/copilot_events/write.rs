//! Writes a clone's log. Only what is sent or shown is written, so no hook or snapshot carries removed content along.

use std::io::{self, Write};

use base64::Engine;
use foldhash::HashSet;
use jiff::Timestamp;
use serde_json::json;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::Log;
use super::markup::Message;
use super::thread::{CONTEXT, FIRST_ATTACHMENT, MARK, SUMMARY, TEXT};
use crate::json::Node;
use crate::model::{Content, Conversation, Image, ToolCall, marks};
use crate::plan::{Fate, InsertionKind, KeptBlock, OutputRecord, Plan};
use crate::source::CloneIdentity;

pub fn write(original: &Conversation, plan: &Plan, identity: &CloneIdentity, out: &mut dyn Write) -> io::Result<()> {
    let log: &Log = original.store_data().ok_or(io::ErrorKind::InvalidInput)?;
    let mut writer =
        Writer { original, log, out, parent: None, time: identity.now, step: 0, written: HashSet::default() };
    writer.start(identity)?;
    for passage in plan.output_records(original) {
        match passage {
            OutputRecord::Kept(kept) => writer.group(&kept)?,
            OutputRecord::Inserted(insertion) => writer.insert(insertion.kind, &insertion.text.get())?,
        }
    }
    Ok(())
}

struct Writer<'a> {
    original: &'a Conversation,
    log: &'a Log,
    out: &'a mut dyn Write,
    parent: Option<Uuid>,
    /// That of the original's event which is being written.
    time: Timestamp,
    /// How many replies the present turn has had.
    step: usize,
    /// The ids of the calls and assets so far.
    written: HashSet<String>,
}

impl Writer<'_> {
    fn event(&mut self, kind: &str, data: Node) -> io::Result<()> {
        let id = Uuid::new_v4();
        let mut event = Node::new(json!({"type": kind}));
        event.set("data", data);
        event.set("id", Node::new(id.to_string()));
        event.set("timestamp", Node::new(format!("{:.3}", self.time)));
        event.set("parentId", Node::new(self.parent.replace(id).map(|parent| parent.to_string())));
        // Older clients take these two for line breaks.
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

    fn start(&mut self, identity: &CloneIdentity) -> io::Result<()> {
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
        if let Some(model) = &self.original.model {
            data.set("selectedModel", Node::new(model.as_str()));
        }
        if let Some(cwd) = &self.original.project_path {
            let mut context = old.take("context").unwrap_or_default();
            context.set("cwd", Node::new(cwd.as_str()));
            data.set("context", context);
        }
        self.event("session.start", data)
    }

    /// Writes what is kept of one original event.
    fn group(&mut self, kept: &[KeptBlock]) -> io::Result<()> {
        let Some(&(first, fate)) = kept.first() else { return Ok(()) };
        let stored = self
            .log
            .events
            .get(first.origin.record)
            .ok_or_else(|| io::Error::other("the session was not read whole"))?;
        self.time = stored.time.unwrap_or(self.time);
        let data = Node::Raw(stored.data.clone());
        let text = || fate.text_of(first).get();
        match &first.content {
            Content::Tool(_) if matches!(fate, Fate::Replace { .. }) => self.aside(&text(), Some(marks::TYPED)),
            Content::Reply(_) | Content::Tool(_) => self.reply(data, kept),
            Content::Summary(_) if text().trim().is_empty() => Ok(()),
            Content::Summary(_) => self.aside(&text(), Some(SUMMARY)),
            Content::Injected { .. } if first.origin.part == TEXT => self.aside(&text(), None),
            _ => self.message(data, kept),
        }
    }

    fn insert(&mut self, kind: InsertionKind, text: &str) -> io::Result<()> {
        match kind {
            InsertionKind::Opening => self.aside(text, None),
            _ => self.step(Node::new(json!({"content": text, "toolRequests": []})), Vec::new()),
        }
    }

    /// Text on the user's side that opens no turn.
    fn aside(&mut self, text: &str, role: Option<&str>) -> io::Result<()> {
        let mut data = match role {
            Some(marks::TYPED) => Node::new(json!({"content": text, "delivery": "steering"})),
            _ => Node::new(json!({"content": text, "source": "system"})),
        };
        if let Some(role) = role {
            data.set(marks::ROLE_KEY, Node::new(role));
        }
        self.event("user.message", data)
    }

    fn message(&mut self, mut old: Node, kept: &[KeptBlock]) -> io::Result<()> {
        let part = |part: usize| kept.iter().copied().find(|(block, _)| block.origin.part == part);
        let is_whole = |(_, fate): KeptBlock| matches!(fate, Fate::Keep);
        let content = old.get_str("content").unwrap_or_default();
        let transformed = old.get_str("transformedContent");
        let message = Message::new(&content, transformed.as_deref());
        let words = part(TEXT).map(|(block, fate)| fate.text_of(block).get()).unwrap_or_default();
        let has_context = !message.before.trim().is_empty() || !message.after.trim().is_empty();
        let keeps_context = part(CONTEXT).map_or(!has_context, is_whole);
        let is_mark =
            |kept: &&KeptBlock| kept.0.origin.part == MARK || (kept.0.origin.part != TEXT && !is_whole(**kept));
        let mut sent: String =
            kept.iter().filter(is_mark).map(|(block, fate)| fate.text_of(block).get() + "\n").collect();
        sent.extend(if keeps_context { [message.before, &words, message.after] } else { ["", &words, ""] });
        let shown = if !part(TEXT).is_some_and(is_whole) {
            &words
        } else if keeps_context {
            &content
        } else {
            message.typed
        };
        let mut attachments = Vec::new();
        for (index, mut attachment) in
            old.take("attachments").map(Node::into_items).unwrap_or_default().into_iter().enumerate()
        {
            let has_bytes = ["assetId", "data"].iter().any(|key| attachment.get(key).is_some_and(|own| !own.is_null()));
            // One without bytes is a file or a selection, which belongs to the context.
            if part(FIRST_ATTACHMENT + index).map_or(keeps_context && !has_bytes, is_whole)
                && attachment.as_object().is_some()
            {
                self.asset(&mut attachment)?;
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
        self.event("user.message", data)
    }

    /// Writes the asset that an attachment names, unless that is done.
    fn asset(&mut self, attachment: &mut Node) -> io::Result<()> {
        let Some(id) = attachment.get_str("assetId") else { return Ok(()) };
        match self.log.assets.get(&id) {
            Some(data) if self.written.insert(id) => self.event("session.binary_asset", Node::Raw(data.clone())),
            _ => Ok(()),
        }
    }

    fn reply(&mut self, mut old: Node, kept: &[KeptBlock]) -> io::Result<()> {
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
            let is_usable = !call.id.is_empty() && self.written.insert(call.id.clone());
            let id = if is_usable { call.id.clone() } else { format!("{prefix}call_{}", Uuid::new_v4().simple()) };
            let arguments = Node::Raw(fate.input_of(block).unwrap_or(&call.input).stored().clone());
            let mut request = stored.get(block.origin.part).cloned().unwrap_or_default();
            // It tells of the arguments, which may have been cut.
            request.remove(&["intentionSummary"]);
            request.set("toolCallId", Node::new(id.as_str()));
            request.set("name", Node::new(call.name.as_str()));
            request.set("arguments", arguments.clone());
            requests.push(request);
            let mut start = Node::new(json!({"toolCallId": id, "toolName": call.name}));
            start.set("arguments", arguments);
            calls.push((start, self.result(&id, call, fate)?));
        }
        let mut data = Node::new(json!({"content": text}));
        data.set("toolRequests", Node::Array(requests));
        for key in ["model", "phase"] {
            if let Some(value) = old.get_str(key) {
                data.set(key, Node::new(value));
            }
        }
        self.step(data, calls)
    }

    fn result(&mut self, id: &str, call: &ToolCall, fate: &Fate) -> io::Result<Node> {
        let (output, images) = match fate {
            Fate::Stub { output: Some(output), .. } => (output, &[][..]),
            _ => (&call.output, call.images.as_slice()),
        };
        let mut data = Node::new(json!({"toolCallId": id, "success": !call.failed}));
        let mut result = Node::new(json!({"content": output.get()}));
        if !images.is_empty() {
            let pictures: Vec<Node> = images.iter().map(|image| self.picture(image)).collect::<io::Result<_>>()?;
            result.set("binaryResultsForLlm", Node::Array(pictures));
        }
        if call.failed {
            data.set("error", Node::new(json!({"message": output.get()})));
        }
        if !call.failed || !images.is_empty() {
            data.set("result", result);
        }
        Ok(data)
    }

    /// Writes a result's picture as an asset, which the client names by its hash, and returns the reference to it.
    fn picture(&mut self, image: &Image) -> io::Result<Node> {
        let data = image.base64().get();
        let bytes = base64::engine::general_purpose::STANDARD.decode(&*data).unwrap_or_default();
        let id = format!("sha256:{}", crate::text::hex(&Sha256::digest(&bytes)));
        let kind = if image.media_type.starts_with("image/") { "image" } else { "resource" };
        let reference =
            Node::new(json!({"type": kind, "assetId": id, "mimeType": image.media_type, "byteLength": bytes.len()}));
        if self.written.insert(id) {
            let mut asset = reference.clone();
            asset.set("data", Node::new(data));
            self.event("session.binary_asset", asset)?;
        }
        Ok(reference)
    }

    /// One call to the model, with the start and the result of each of its calls. VS Code's display needs the frame.
    fn step(&mut self, mut reply: Node, calls: Vec<(Node, Node)>) -> io::Result<()> {
        let frame = Node::new(json!({"turnId": self.step.to_string()}));
        self.step += 1;
        reply.set("messageId", Node::new(Uuid::new_v4().to_string()));
        self.event("assistant.turn_start", frame.clone())?;
        self.event("assistant.message", reply)?;
        let (starts, results): (Vec<Node>, Vec<Node>) = calls.into_iter().unzip();
        starts.into_iter().try_for_each(|start| self.event("tool.execution_start", start))?;
        results.into_iter().try_for_each(|result| self.event("tool.execution_complete", result))?;
        self.event("assistant.turn_end", frame)
    }
}
