//! Writes a clone as a version 3 document. Each edit goes to every copy of the content, so that the prompt shrinks.

use std::io::{self, Write};

use foldhash::HashMap;
use rayon::prelude::*;
use serde_json::json;

use super::display::{self, Part, Role};
use super::rendered::{self, Rendered};
use super::request::{self, member};
use super::shown::Shown;
use super::{Chat, Place, read};
use crate::json::{Node, Object};
use crate::model::{Block, Content, Conversation, Image, ToolCall, marks};
use crate::plan::{Fate, Insertion, Plan};
use crate::source::CloneIdentity;

/// These would make Copilot or its server put the original back, run old calls, or take the clone for full.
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
const STALE_IN_ROUND: [&str; 4] = ["statefulMarker", "compaction", "summary", "thinking"];

/// So many requests are edited together, on every core.
const BATCH: usize = 128;

pub fn write<'a>(
    original: &'a Conversation,
    plan: &'a Plan,
    identity: &CloneIdentity,
    out: &mut dyn Write,
) -> io::Result<()> {
    let chat: &Chat = original.store_data().ok_or(io::ErrorKind::InvalidInput)?;
    let item =
        |(index, block): (usize, &'a Block)| Item { index, place: chat.places[index], block, fate: &plan.fates[index] };
    let items: Vec<Item> = original.blocks.iter().enumerate().map(item).collect();
    let mut edits: Vec<(Edit, &Node)> = Vec::new();
    for items in items.chunk_by(|a, b| a.block.origin.record == b.block.origin.record) {
        if items.iter().any(|item| item.fate.survives()) {
            edits.push((Edit::new(items), &chat.requests[items[0].block.origin.record]));
        }
    }
    for insertion in &plan.insertions {
        // It goes to the last request that stays and begins before it.
        let after = edits.partition_point(|(edit, _)| edit.items[0].index < insertion.before.0);
        if let Some((edit, _)) = edits.get_mut(after.saturating_sub(1)) {
            edit.insertions.push(insertion);
        }
    }
    let head = head(chat, identity).to_bytes();
    // The requests are written into the open document in batches, so that the clone is never held whole.
    out.write_all(head.strip_suffix(b"}").unwrap_or(&head))?;
    out.write_all(br#","requests":["#)?;
    for (first, batch) in (0..).step_by(BATCH).zip(edits.chunks(BATCH)) {
        let edited = |(at, (edit, request)): (usize, &(Edit, &Node))| {
            Node::Raw(edit.apply((*request).clone(), &format!("{}-{}", identity.id, first + at)).to_bytes())
        };
        let requests: Vec<Node> = batch.par_iter().enumerate().map(edited).collect();
        for (number, request) in (first..).zip(requests) {
            out.write_all(if number == 0 { b"" } else { b"," })?;
            request.write(out)?;
        }
    }
    out.write_all(b"]}")
}

/// The clone's document without its requests.
fn head(chat: &Chat, identity: &CloneIdentity) -> Node {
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

#[derive(Clone, Copy)]
struct Item<'a> {
    /// Of the block.
    index: usize,
    place: Place,
    block: &'a Block,
    fate: &'a Fate,
}

impl Item<'_> {
    fn is_untouched(&self) -> bool {
        matches!(self.fate, Fate::Keep)
    }

    /// Whether it belongs in the rounds. What Copilot skips is left out, or removing a call could bring it back.
    fn is_sent(&self) -> bool {
        self.block.sent && self.fate.survives()
    }

    /// Whether it stays as a call, rather than as the words that the user said in it.
    fn is_call(&self) -> bool {
        self.block.tool().is_some() && matches!(self.fate, Fate::Keep | Fate::Stub { .. })
    }

    fn is_on_user_side(&self) -> bool {
        matches!(self.place, Place::Prompt | Place::Rendered | Place::Image(_) | Place::Document(_) | Place::Mark(_))
    }

    /// Whether a mark stands for it before the prompt.
    fn is_mark(&self) -> bool {
        match self.place {
            Place::Mark(_) => self.fate.survives(),
            Place::Rendered | Place::Image(_) | Place::Document(_) => matches!(self.fate, Fate::Replace { .. }),
            _ => false,
        }
    }

    fn text(&self) -> String {
        self.fate.text_of(self.block).get().into_owned()
    }
}

/// What the plan does to one request.
struct Edit<'a> {
    /// Never empty.
    items: &'a [Item<'a>],
    by_place: HashMap<Place, Item<'a>>,
    /// Replies of ours.
    insertions: Vec<&'a Insertion>,
}

impl<'a> Edit<'a> {
    fn new(items: &'a [Item<'a>]) -> Self {
        Self { items, by_place: items.iter().map(|item| (item.place, *item)).collect(), insertions: Vec::new() }
    }

    fn find(&self, place: Place) -> Option<Item<'a>> {
        self.by_place.get(&place).copied()
    }

    /// The picture or document at a place, if it stays.
    fn attachment(&self, place: Place) -> Option<&'a Image> {
        self.find(place).filter(Item::is_untouched)?.block.images().first()
    }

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
        self.variables(&mut request);
        if self.items.iter().any(|item| item.is_mark() && item.block.sent) && member(&mut request, "result").is_empty()
        {
            request.set("result", Node::default());
        }
        let mut has_rounds = false;
        if let Some(result) = request.get("result").filter(|result| !result.is_null()) {
            result.remove(&["usage"]);
            let mut metadata = result.take("metadata").filter(|metadata| !metadata.is_null()).unwrap_or_default();
            metadata.remove(&STALE_METADATA);
            self.rendered(&mut metadata, &typed);
            has_rounds = self.rounds(&mut metadata, fresh_id);
            result.set("metadata", metadata);
        }
        let is_list =
            request.get("response").is_none_or(|response| response.is_null() || response.as_array().is_some());
        if !is_list || !self.insertions.is_empty() || !self.items.iter().all(Item::is_untouched) {
            let parts = display::parts(request.get("response"));
            if !parts.is_empty() || !self.insertions.is_empty() {
                request.set("response", Node::Array(self.response(parts, has_rounds)));
            }
        }
        request
    }

    /// The attachments as VS Code keeps them. They hold a copy of what was rendered.
    fn variables(&self, request: &mut Node) {
        let Some(variables) = read::variables(request) else {
            return request.set("variableData", Node::new(json!({"variables": []})));
        };
        let is_context = |item: &&Item| matches!(item.place, Place::Rendered | Place::Document(_));
        let keeps_context = self.items.iter().filter(is_context).all(Item::is_untouched);
        let mut images = 0;
        for mut variable in std::mem::take(variables) {
            let is_image = read::is_image(&mut variable);
            let image = is_image.then(|| self.find(Place::Image(images))).flatten();
            images += usize::from(is_image);
            if image.map_or(keeps_context, |image| image.is_untouched()) {
                variables.push(variable);
            }
        }
    }

    fn rendered(&self, metadata: &mut Node, typed: &str) {
        let prompt = self.items[0];
        if !prompt.fate.survives() {
            return metadata.remove(&["renderedUserMessage"]);
        }
        let user_side = || self.items.iter().take_while(|item| item.is_on_user_side());
        let marks: String = user_side().filter(|item| item.is_mark()).map(|item| item.text() + "\n").collect();
        let stored = metadata.get("renderedUserMessage").map(|message| message.to_bytes());
        let Some(Rendered { before, after, .. }) = stored.and_then(|json| Rendered::read(&json, typed)) else {
            if !marks.is_empty() {
                // Copilot no longer renders this message itself, so the pictures that stay must be in it.
                let pictures = user_side().filter_map(|item| self.attachment(item.place)).map(|image| {
                    json!({"type": 0, "imageUrl": {"url": format!("data:{};base64,{}", image.media_type, image.base64().get())}})
                });
                let text = json!({"type": 1, "text": marks + &prompt.text()});
                metadata.set("renderedUserMessage", Node::new(pictures.chain([text]).collect::<Vec<_>>()));
            }
            return;
        };
        let Some(message) = metadata.get("renderedUserMessage") else { return };
        rendered::keep_attachments(message, |place| self.attachment(place));
        if !user_side().all(Item::is_untouched) {
            let keeps_context = self.find(Place::Rendered).is_none_or(|item| item.is_untouched());
            let text = if keeps_context { before + &prompt.text() + &after } else { prompt.text() };
            let is_bare = text == prompt.text();
            rendered::set_text(message, marks + &text, is_bare);
        }
    }

    /// Returns whether the request has rounds.
    fn rounds(&self, metadata: &mut Node, fresh_id: &str) -> bool {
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
        let mut results = Object::default();
        let mut insertions = self.insertions.iter().peekable();
        let sent: Vec<Item> = self.items.iter().copied().filter(|i| i.is_sent() && i.place.round().is_some()).collect();
        for items in sent.chunk_by(|a, b| a.place.round() == b.place.round()) {
            while let Some(insertion) = insertions.next_if(|insertion| insertion.before.0 <= items[0].index) {
                rounds.push(plain_round(&insertion.text.get(), rounds.len()));
            }
            let mut round = items[0].place.round().and_then(|number| stored.get(number)).cloned().unwrap_or_default();
            round.remove(&STALE_IN_ROUND);
            let stored_calls = round.get("toolCalls").map(|calls| calls.clone().into_items()).unwrap_or_default();
            let mut text = String::new();
            let mut calls = Vec::new();
            let mut words = Vec::new();
            for item in items {
                match (item.place, item.block.tool()) {
                    (Place::Call(..), _) if !item.is_call() => words.push(item.text()),
                    (Place::Call(_, index), Some(call)) => {
                        let (node, result) = call_with_result(stored_calls[index].clone(), call, item.fate);
                        calls.push(node);
                        results.insert(call.id.as_str().into(), result);
                    }
                    (Place::Summary(_), _) => {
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
                rounds.push_mut(plain_round(&text, rounds.len())).set(marks::ROLE_KEY, Node::new(marks::TYPED));
            }
        }
        for insertion in insertions {
            rounds.push(plain_round(&insertion.text.get(), rounds.len()));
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
        self.items.iter().any(|item| matches!(item.place, Place::Round(_)) && !item.is_untouched())
    }

    /// The item that each part standing for tool traffic shows: by its id, or else by its position.
    fn shown_calls(&self, parts: &[Part], owners: &[Option<usize>]) -> HashMap<usize, Item<'a>> {
        let calls: Vec<Item> =
            self.items.iter().copied().filter(|item| matches!(item.place, Place::Call(..))).collect();
        let own_id = |item: &Item<'a>| Some(item.block.tool()?.id.split("__vscode").next()?.to_owned());
        let by_id: HashMap<String, Item> = calls.iter().filter_map(|item| Some((own_id(item)?, *item))).collect();
        let standing = (0..parts.len()).filter(|&index| owners[index] == Some(index));
        let matched = standing.enumerate().filter_map(|(position, index)| {
            let named = parts[index].call_id.split("__vscode").next().and_then(|id| by_id.get(id));
            let item = named.or(calls.get(position)).or(calls.last()).copied();
            Some((index, item.or_else(|| self.find(Place::Shown(index)))?))
        });
        matched.collect()
    }

    fn response(&self, mut parts: Vec<Part>, has_rounds: bool) -> Vec<Node> {
        let owners = display::owners(&parts);
        let calls = self.shown_calls(&parts, &owners);
        let continues: Vec<bool> = (0..parts.len()).map(|index| display::continues(&parts, index)).collect();
        let is_thought = |item: &&Item| matches!(item.block.content, Content::Thinking(_));
        let keeps_thinking = self.items.iter().filter(is_thought).all(|item| item.fate.survives());
        let keeps_a_call = self.items.iter().any(Item::is_call);
        // The display does not say which round its prose came from, so changed prose is laid out afresh.
        let afresh = has_rounds && self.changes_prose();
        let relaid =
            self.items.iter().filter(|item| afresh && item.fate.survives() && matches!(item.place, Place::Round(_)));
        let ours = self.insertions.iter().map(|insertion| (insertion.before.0, insertion.text.get().into_owned()));
        let mut texts: Vec<(usize, String)> = ours.chain(relaid.map(|item| (item.index, item.text()))).collect();
        texts.sort_by_key(|(index, _)| *index);
        let mut texts = texts.into_iter().peekable();
        let first_answer = self.items.iter().find(|item| !item.is_on_user_side()).map_or(0, |item| item.index);
        let mut shown = Shown::default();
        let mut prose = None;
        for (index, mut part) in parts.drain(..).enumerate() {
            let call = owners[index].and_then(|owner| calls.get(&owner));
            if part.is_prose() && !continues[index] {
                prose = self.find(Place::Shown(index));
            }
            let reached = call.or(prose.as_ref()).map_or(first_answer, |item| item.index);
            while let Some((_, text)) = texts.next_if(|(before, _)| *before <= reached) {
                shown.push_apart(Part::markdown(text));
            }
            let keep = match (part.role, prose.map(|item| item.fate), call.map(|call| call.fate)) {
                (Role::Thinking, ..) => keeps_thinking,
                (Role::Prepare, _, None) => keeps_a_call,
                (Role::Tool, _, Some(Fate::Stub { .. })) => {
                    part.node.remove(&["resultDetails", "toolSpecificData"]);
                    true
                }
                (Role::Edit, _, Some(Fate::Stub { input, .. })) => input.is_none(),
                (Role::Tool | Role::Prepare | Role::Edit, ..) => call.is_none_or(Item::is_call),
                (Role::Other, ..) => true,
                (_, Some(Fate::Replace { text, .. }), _) if !continues[index] => {
                    part.set_text(text.get().into_owned());
                    true
                }
                (_, fate, _) => !afresh && fate.is_none_or(|fate| matches!(fate, Fate::Keep)),
            };
            shown.push_if(keep, part);
        }
        for (_, text) in texts {
            shown.push_apart(Part::markdown(text));
        }
        shown.finish()
    }
}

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

fn call_with_result(mut node: Node, call: &ToolCall, fate: &Fate) -> (Node, Node) {
    let mut result = Node::Raw(call.output.stored().clone());
    if let Fate::Stub { input, output, .. } = fate {
        if let Some(input) = input {
            node.set("arguments", Node::new(input.get()));
        }
        if let Some(output) = output {
            // `$mid` tells VS Code which class to revive: a tool's result, and a text part.
            result = Node::new(json!({"$mid": 20, "content": [{"$mid": 21, "value": output.get()}]}));
            if call.failed {
                result.set("hasError", Node::new(true));
            }
        }
    }
    (node, result)
}
