//! Writes a clone as a version 3 document. Each edit goes to every copy of the content, so that the prompt shrinks.

mod response;

use std::io::{self, Write};

use foldhash::HashMap;
use rayon::prelude::*;
use serde_json::json;

use self::response::ProseSource;
use super::rendered::{self, PromptForm, RenderedMessage};
use super::request::{self, member};
use super::{BlockLocation, ChatDocument, display, read, tools};
use crate::json::{self, Node, Object};
use crate::model::{Block, BlockIndex, Content, Conversation, Image, ToolCall, ToolPurpose, marks};
use crate::plan::{Fate, Insertion, Plan};
use crate::source::CloneIdentity;

/// Members of a request's metadata that would make Copilot or its server put the original back, run old calls, or take
/// the clone for full.
const STALE_METADATA: [&str; 9] = [
    "responseId",
    "sessionId",
    "statefulMarker",
    "maxToolCallsExceeded",
    "summary",
    "summaries",
    "promptTokens",
    "outputTokens",
    "promptTokenDetails",
];
/// Members of a round that a clone leaves out for the same reasons. A summary that stays is written afresh.
const STALE_IN_ROUND: [&str; 4] = ["statefulMarker", "compaction", "summary", "thinking"];

/// How many requests are edited together, in parallel.
const BATCH: usize = 128;

pub fn write<'a>(
    original: &'a Conversation,
    plan: &'a Plan,
    identity: &CloneIdentity,
    out: &mut dyn Write,
) -> io::Result<()> {
    let chat: &ChatDocument = original.store_data().ok_or(io::ErrorKind::InvalidInput)?;
    let item = |(index, block): (BlockIndex, &'a Block)| PlannedBlock {
        index,
        location: chat.locations[index],
        block,
        fate: &plan.fates[index],
    };
    let items: Vec<PlannedBlock> = original.indexed_blocks().map(item).collect();
    let mut edits: Vec<(RequestEdit, &Node)> = Vec::new();
    for items in items.chunk_by(|a, b| a.block.origin.record == b.block.origin.record) {
        if items.iter().any(|item| item.fate.survives()) {
            edits.push((RequestEdit::new(items, plan), &chat.requests[items[0].block.origin.record]));
        }
    }
    for insertion in &plan.insertions {
        // An insertion goes to the last request that stays and begins before it.
        let after = edits.partition_point(|(edit, _)| edit.items[0].index < insertion.before);
        if let Some((edit, _)) = edits.get_mut(after.saturating_sub(1)) {
            edit.insertions.push(insertion);
        }
    }
    let head = head(chat, identity).to_bytes();
    // The requests are written into the open document in batches, so that the clone is never held whole.
    out.write_all(head.strip_suffix(b"}").unwrap_or(&head))?;
    out.write_all(br#","requests":["#)?;
    for (first, batch) in (0..).step_by(BATCH).zip(edits.chunks(BATCH)) {
        let edited = |(at, (edit, request)): (usize, &(RequestEdit, &Node))| {
            Node::Raw(edit.apply((*request).clone(), &format!("{}-{}", identity.id, first + at)).to_bytes())
        };
        let requests: Vec<Node> = batch.par_iter().enumerate().map(edited).collect();
        for (number, request) in (first..).zip(requests) {
            if number > 0 {
                out.write_all(b",")?;
            }
            request.write(out)?;
        }
    }
    out.write_all(b"]}")
}

/// The clone's document without its requests.
fn head(chat: &ChatDocument, identity: &CloneIdentity) -> Node {
    let now = identity.now.as_millisecond();
    let mut head = chat.head.clone();
    let username = |head: &mut Node, key, default: &str| head.get_str(key).unwrap_or_else(|| default.to_owned());
    let mut clone = Node::new(json!({
        "version": 3,
        "responderUsername": username(&mut head, "responderUsername", "GitHub Copilot"),
        "requesterUsername": username(&mut head, "requesterUsername", ""),
        "sessionId": identity.id.to_string(),
        "creationDate": now,
        "lastMessageDate": now,
        "customTitle": identity.title,
        "initialLocation": "panel",
    }));
    head.remove(&["pendingRequests", "computedTitle", "hasPendingEdits", "isImported"]);
    // What was typed and never sent is no part of the conversation.
    if let Some(input) = head.get("inputState").filter(|input| !input.is_null()) {
        input.set("inputText", Node::new(""));
        input.set("attachments", Node::Array(Vec::new()));
        input.set("selections", Node::Array(Vec::new()));
    }
    if let Some((clone, head)) = clone.as_object().zip(head.as_object()) {
        for (key, value) in head.drain(..) {
            clone.entry(key).or_insert(value);
        }
    }
    clone
}

/// A block, with its place in its request and its fate.
#[derive(Clone, Copy)]
struct PlannedBlock<'a> {
    index: BlockIndex,
    location: BlockLocation,
    block: &'a Block,
    fate: &'a Fate,
}

impl PlannedBlock<'_> {
    fn is_untouched(&self) -> bool {
        matches!(self.fate, Fate::Keep)
    }

    /// Whether the block belongs in the clone's rounds. What Copilot skips is left out, because removing a call could
    /// make Copilot send it.
    fn is_sent(&self) -> bool {
        self.block.sent && self.fate.survives()
    }

    /// Whether the block stays as a call, rather than as the words that the user said in it.
    fn is_call(&self) -> bool {
        self.block.tool().is_some() && matches!(self.fate, Fate::Keep | Fate::Stub { .. })
    }

    fn is_on_user_side(&self) -> bool {
        matches!(
            self.location,
            BlockLocation::Prompt
                | BlockLocation::Rendered
                | BlockLocation::Image(_)
                | BlockLocation::Document(_)
                | BlockLocation::Mark(_)
        )
    }

    /// Whether a mark before the prompt stands for the block.
    fn is_mark(&self) -> bool {
        match self.location {
            BlockLocation::Mark(_) => self.fate.survives(),
            BlockLocation::Rendered | BlockLocation::Image(_) | BlockLocation::Document(_) => {
                matches!(self.fate, Fate::Replace { .. })
            }
            _ => false,
        }
    }

    fn text(&self) -> String {
        self.fate.text_of(self.block).get().into_owned()
    }
}

/// What the plan does to one request.
struct RequestEdit<'a> {
    /// The request's blocks, of which the first is always its prompt.
    items: &'a [PlannedBlock<'a>],
    by_location: HashMap<BlockLocation, PlannedBlock<'a>>,
    /// The replies of ours that go into the request.
    insertions: Vec<&'a Insertion>,
    /// Whether the user dropped something by name, which no displayed copy may bring back.
    drops_by_name: bool,
}

impl<'a> RequestEdit<'a> {
    fn new(items: &'a [PlannedBlock<'a>], plan: &Plan) -> Self {
        let by_location = items.iter().map(|item| (item.location, *item)).collect();
        Self { items, by_location, insertions: Vec::new(), drops_by_name: plan.drops_by_name }
    }

    /// Whether what is displayed for a block may hold a dropped file. An edit is often displayed as the whole new file.
    fn may_display_dropped_text(&self, item: &PlannedBlock) -> bool {
        self.drops_by_name && item.is_call() && matches!(item.block.purpose(), ToolPurpose::Edit | ToolPurpose::Write)
    }

    fn find(&self, location: BlockLocation) -> Option<PlannedBlock<'a>> {
        self.by_location.get(&location).copied()
    }

    /// The picture or document at a place, if it stays.
    fn attachment(&self, location: BlockLocation) -> Option<&'a Image> {
        self.find(location).filter(PlannedBlock::is_untouched)?.block.images().first()
    }

    /// Edits a request. `fresh_id` is the stem of the ids of any rounds that are added.
    fn apply(&self, mut request: Node, fresh_id: &str) -> Node {
        request.remove(&["promptTokens", "completionTokens", "promptTokenDetails"]);
        let (typed, loads) = request::prompt(&member(&mut request, "message"));
        let prompt = self.items[0];
        match prompt.fate {
            Fate::Replace { .. } => request.set("message", message(&prompt.text())),
            // The request stays only to hold a compaction's summary.
            Fate::Drop(_) => request.set("message", message(marks::REMOVED)),
            _ if !loads || !member(&mut request, "message").starts_with(b"{") => {
                request.set("message", message(&typed));
            }
            _ => {}
        }
        if matches!(prompt.block.content, Content::Injected { .. }) && !prompt.is_untouched() {
            request.set("isSystemInitiated", Node::new(true));
        }
        self.edit_variables(&mut request);
        // Marks go into the rendered message, which lies in the result, so a request with marks needs a result.
        let has_marks = self.items.iter().any(|item| item.is_mark() && item.block.sent);
        if has_marks && member(&mut request, "result").is_empty() {
            request.set("result", Node::default());
        }
        let mut has_rounds = false;
        if let Some(result) = request.get("result").filter(|result| !result.is_null()) {
            result.remove(&["usage"]);
            let mut metadata = result.take("metadata").filter(|metadata| !metadata.is_null()).unwrap_or_default();
            metadata.remove(&STALE_METADATA);
            self.edit_rendered_message(&mut metadata, &typed);
            has_rounds = self.rebuild_rounds(&mut metadata, fresh_id);
            result.set("metadata", metadata);
        }
        let is_list =
            request.get("response").is_none_or(|response| response.is_null() || response.as_array().is_some());
        let displays_the_same = |item: &PlannedBlock| item.is_untouched() && !self.may_display_dropped_text(item);
        if !is_list || !self.insertions.is_empty() || !self.items.iter().all(displays_the_same) {
            let parts = display::parts(request.get("response"));
            if !parts.is_empty() || !self.insertions.is_empty() {
                let is_changed = has_rounds && self.changes_prose();
                let prose_source = if is_changed { ProseSource::Rounds } else { ProseSource::Display };
                request.set("response", Node::Array(self.rebuild_response(parts, prose_source)));
            }
        }
        request
    }

    /// Edits the attachments as VS Code keeps them. They hold a copy of what was rendered.
    fn edit_variables(&self, request: &mut Node) {
        let Some(variables) = read::variables(request) else {
            request.set("variableData", Node::new(json!({"variables": []})));
            return;
        };
        let is_context =
            |item: &&PlannedBlock| matches!(item.location, BlockLocation::Rendered | BlockLocation::Document(_));
        let keeps_context = self.items.iter().filter(is_context).all(PlannedBlock::is_untouched);
        let mut images = 0;
        for mut variable in std::mem::take(variables) {
            let mut image = None;
            if read::is_image(&mut variable) {
                image = self.find(BlockLocation::Image(images));
                images += 1;
            }
            if image.map_or(keeps_context, |image| image.is_untouched()) {
                variables.push(variable);
            }
        }
    }

    /// Edits `renderedUserMessage`, which is the prompt as the model gets it.
    fn edit_rendered_message(&self, metadata: &mut Node, typed: &str) {
        let prompt = self.items[0];
        if !prompt.fate.survives() {
            metadata.remove(&["renderedUserMessage"]);
            return;
        }
        let user_side = || self.items.iter().take_while(|item| item.is_on_user_side());
        let marks: String = user_side().filter(|item| item.is_mark()).map(|item| item.text() + "\n").collect();
        let stored = metadata.get("renderedUserMessage").map(|message| message.to_bytes());
        let Some(RenderedMessage { before, after, .. }) = stored.and_then(|json| RenderedMessage::read(&json, typed))
        else {
            if !marks.is_empty() {
                // Copilot no longer renders this message itself, so the pictures that stay must be in it.
                let pictures = user_side()
                    .filter_map(|item| self.attachment(item.location))
                    .map(|image| json!({"type": 0, "imageUrl": {"url": rendered::data_url(image)}}));
                let text = json!({"type": 1, "text": marks + &prompt.text()});
                metadata.set("renderedUserMessage", Node::new(pictures.chain([text]).collect::<Vec<_>>()));
            }
            return;
        };
        let Some(message) = metadata.get("renderedUserMessage") else { return };
        rendered::keep_attachments(message, |location| self.attachment(location));
        if !user_side().all(PlannedBlock::is_untouched) {
            let keeps_context = self.find(BlockLocation::Rendered).is_none_or(|item| item.is_untouched());
            let text = if keeps_context { before + &prompt.text() + &after } else { prompt.text() };
            let form = if text == prompt.text() { PromptForm::Bare } else { PromptForm::InContext };
            rendered::set_text(message, marks + &text, form);
        }
    }

    /// Rebuilds the rounds and their results from what stays. Returns whether the request has rounds.
    fn rebuild_rounds(&self, metadata: &mut Node, fresh_id: &str) -> bool {
        let stored = metadata.get("toolCallRounds").map(|rounds| rounds.clone().into_items()).unwrap_or_default();
        if stored.iter().all(|round| round.clone().as_object().is_none()) {
            return false;
        }
        let plain_round = |text: &str, number: usize| {
            Node::new(
                json!({"response": text, "toolCalls": [], "toolInputRetry": 0, "id": format!("{fresh_id}-{number}")}),
            )
        };
        let mut rounds = Vec::new();
        let inserted_round = |insertion: &Insertion, number: usize| {
            let mut round = plain_round(&insertion.text.get(), number);
            round.set(marks::INSERTED_KEY, Node::new(json!(insertion.member())));
            round
        };
        let mut results = Object::default();
        let mut insertions = self.insertions.iter().peekable();
        let sent: Vec<PlannedBlock> =
            self.items.iter().copied().filter(|i| i.is_sent() && i.location.round().is_some()).collect();
        for items in sent.chunk_by(|a, b| a.location.round() == b.location.round()) {
            while let Some(insertion) = insertions.next_if(|insertion| insertion.before <= items[0].index) {
                rounds.push(inserted_round(insertion, rounds.len()));
            }
            let mut round =
                items[0].location.round().and_then(|number| stored.get(number)).cloned().unwrap_or_default();
            round.remove(&STALE_IN_ROUND);
            let stored_calls = round.get("toolCalls").map(|calls| calls.clone().into_items()).unwrap_or_default();
            let mut text = String::new();
            let mut calls = Vec::new();
            let mut words = Vec::new();
            for item in items {
                match (item.location, item.block.tool()) {
                    (BlockLocation::Call(..), _) if !item.is_call() => words.push(item.text()),
                    (BlockLocation::Call(_, index), Some(call)) => {
                        let (node, result) = call_with_result(stored_calls[index].clone(), call, item.fate);
                        calls.push(node);
                        results.insert(call.id.as_str().into(), result);
                    }
                    (BlockLocation::Summary(_), _) => {
                        let id = round.get_str("id").unwrap_or_else(|| format!("{fresh_id}-summary"));
                        let summary = json!({"toolCallRoundId": id, "text": item.text()});
                        round.set("id", Node::new(id));
                        metadata.set("summaries", Node::new(json!([summary])));
                        metadata.set("summary", Node::new(summary));
                    }
                    _ => text = item.text(),
                }
            }
            round.set("response", Node::new(text));
            round.set("toolCalls", Node::Array(calls));
            if words.len() < items.len() {
                rounds.push(round);
            }
            // A request has no place for the user in its middle, so their words stand as a round.
            for text in words {
                let mut round = plain_round(&text, rounds.len());
                round.set(marks::ROLE_KEY, Node::new(marks::TYPED));
                rounds.push(round);
            }
        }
        for insertion in insertions {
            rounds.push(inserted_round(insertion, rounds.len()));
        }
        // With no round at all, Copilot would send the display instead.
        if rounds.is_empty() {
            rounds.push(plain_round("", 0));
        }
        metadata.set("toolCallRounds", Node::Array(rounds));
        metadata.set("toolCallResults", results.into());
        if self.changes_prose() {
            metadata.remove(&["codeBlocks"]);
        }
        true
    }

    fn changes_prose(&self) -> bool {
        self.items.iter().any(|item| matches!(item.location, BlockLocation::Round(_)) && !item.is_untouched())
    }
}

/// A request's `message` with this text. VS Code counts positions in UTF-16 code units.
fn message(text: &str) -> Node {
    let units = |text: &str| text.encode_utf16().count();
    let last_line = text.rsplit('\n').next().unwrap_or_default();
    let editor_range = json!({
        "startLineNumber": 1,
        "startColumn": 1,
        "endLineNumber": text.split('\n').count(),
        "endColumn": units(last_line) + 1,
    });
    let range = json!({"start": 0, "endExclusive": units(text)});
    Node::new(
        json!({"text": text, "parts": [{"kind": "text", "text": text, "range": range, "editorRange": editor_range}]}),
    )
}

/// A call's entry in its round, and its result, both as its fate leaves them.
fn call_with_result(mut node: Node, call: &ToolCall, fate: &Fate) -> (Node, Node) {
    let mut result = Node::Raw(call.output.stored().clone());
    if let Fate::Stub { input, output, .. } = fate {
        if let Some(input) = input {
            node.set("arguments", Node::new(input.get()));
        }
        if let Some(output) = output {
            // `$mid` tells VS Code which class to revive: a tool's result, and a text part.
            result = Node::new(json!({"$mid": 20, "content": [{"$mid": 21, "value": output.get()}]}));
            // A command that exited with an error has failed too, but its result is not marked.
            let (is_marked, _) = tools::failure_and_images(json::from_bytes(call.output.stored()).unwrap_or_default());
            if is_marked {
                result.set("hasError", Node::new(true));
            }
        }
    }
    (node, result)
}
