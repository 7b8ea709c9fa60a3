//! Writes a clone as a version 3 document. Each edit goes to every copy of the content, so that the prompt shrinks.

use std::io::{self, Write};

use foldhash::HashMap;
use rayon::prelude::*;
use serde_json::json;

use super::display::{self, Part, Role};
use super::rendered::{self, Rendered};
use super::request::{self, member};
use super::{Chat, Place, read};
use crate::json::{Node, Object};
use crate::model::{Block, Conversation, ToolCall};
use crate::plan::{Fate, Plan};
use crate::source::Identity;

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
const STALE_IN_ROUND: [&str; 3] = ["statefulMarker", "compaction", "summary"];

pub fn write(original: &Conversation, plan: &Plan, identity: &Identity, out: &mut dyn Write) -> io::Result<()> {
    let chat: &Chat = original.native().ok_or(io::ErrorKind::InvalidInput)?;
    let mut edits = Vec::new();
    for (turn, request) in original.turns.iter().zip(&chat.requests) {
        let items = turn.blocks.clone().map(|i| Item {
            place: chat.places[i],
            block: &original.blocks[i],
            fate: &plan.fates[i],
        });
        let note = plan.insertions.iter().find(|note| turn.blocks.contains(&note.before.saturating_sub(1)));
        let edit = Edit { items: items.collect(), note: note.map(|note| note.text.get().into_owned()) };
        if edit.items.iter().any(|item| item.fate.survives()) {
            edits.push((edit, request));
        }
    }
    let edits = edits.par_iter().with_min_len(64).enumerate();
    let requests = edits.map(|(n, (edit, request))| edit.apply((*request).clone(), &format!("{}-{n}", identity.id)));
    let requests = requests.collect();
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
    if let Some((clone, head)) = clone.as_object().zip(head.as_object()) {
        head.drain(..).for_each(|(key, value)| _ = clone.entry(key).or_insert(value));
    }
    clone.set("requests", Node::Array(requests));
    clone.write(out)
}

#[derive(Clone, Copy)]
struct Item<'a> {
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

    fn text(&self) -> String {
        self.fate.text_of(self.block).get().into_owned()
    }
}

/// What the plan does to one request.
struct Edit<'a> {
    items: Vec<Item<'a>>,
    /// A reply of ours that comes before the model's.
    note: Option<String>,
}

impl<'a> Edit<'a> {
    fn find(&self, place: Place) -> Option<Item<'a>> {
        self.items.iter().copied().find(|item| item.place == place)
    }

    fn keeps(&self, place: Place) -> bool {
        self.find(place).is_none_or(|item| item.fate.survives())
    }

    fn apply(&self, mut request: Node, fresh_id: &str) -> Node {
        request.remove(&["promptTokens", "completionTokens", "promptTokenDetails"]);
        let (typed, loads) = request::prompt(&member(&mut request, "message"));
        let summarised = self.find(Place::Prompt).filter(|item| matches!(item.fate, Fate::Replace { .. }));
        if summarised.is_some() || !loads || !member(&mut request, "message").starts_with(b"{") {
            request.set("message", message(&summarised.map_or_else(|| typed.clone(), |item| item.text())));
        }
        match read::variables(&mut request) {
            Some(variables) => {
                let mut images = 0..;
                variables
                    .retain_mut(|v| !read::is_image(v) || images.next().is_some_and(|n| self.keeps(Place::Image(n))));
            }
            None => request.set("variableData", Node::new(json!({"variables": []}))),
        }
        let mut has_rounds = false;
        if let Some(result) = request.get("result") {
            result.remove(&["usage"]);
            if let Some(metadata) = result.get("metadata").filter(|metadata| !metadata.is_null()) {
                metadata.remove(&STALE_METADATA);
                self.rendered(metadata, &typed);
                has_rounds = self.rounds(metadata, fresh_id);
            }
        }
        let is_list =
            request.get("response").is_none_or(|response| response.is_null() || response.as_array().is_some());
        if !is_list || self.note.is_some() || !self.items.iter().all(Item::is_untouched) {
            let parts = display::parts(request.get("response"));
            if !parts.is_empty() || self.note.is_some() {
                request.set("response", Node::Array(self.response(parts, has_rounds)));
            }
        }
        request
    }

    fn rendered(&self, metadata: &mut Node, typed: &str) {
        let is_user = |item: &&Item| matches!(item.place, Place::Prompt | Place::Rendered | Place::Image(_));
        let Some(prompt) = self.find(Place::Prompt) else { return };
        if !prompt.fate.survives() {
            return metadata.remove(&["renderedUserMessage"]);
        }
        if self.items.iter().filter(is_user).all(Item::is_untouched) {
            return;
        }
        let Some(message) = metadata.get("renderedUserMessage") else { return };
        let Some(Rendered { before, after, .. }) = Rendered::read(&message.to_bytes(), typed) else { return };
        let text = if self.keeps(Place::Rendered) { before + &prompt.text() + &after } else { prompt.text() };
        rendered::rewrite(message, text, |image| self.keeps(Place::Image(image)));
    }

    /// Returns whether the request has rounds.
    fn rounds(&self, metadata: &mut Node, fresh_id: &str) -> bool {
        let stored = metadata.get("toolCallRounds").map(|rounds| rounds.clone().into_items()).unwrap_or_default();
        if stored.is_empty() {
            return false;
        }
        let mut by_round: HashMap<usize, Vec<Item>> = HashMap::default();
        for item in self.items.iter().filter(|item| item.is_sent()) {
            if let Place::Round(round) | Place::Call(round, _) | Place::Summary(round) = item.place {
                by_round.entry(round).or_default().push(*item);
            }
        }
        let plain_round =
            |text: &str| Node::new(json!({"response": text, "toolCalls": [], "toolInputRetry": 0, "id": fresh_id}));
        let mut rounds: Vec<Node> = self.note.as_deref().map(plain_round).into_iter().collect();
        let mut results = Object::default();
        let keeps_thinking = self.keeps(Place::Thinking);
        for (number, mut round) in stored.into_iter().enumerate() {
            let Some(items) = by_round.remove(&number) else { continue };
            round.remove(&STALE_IN_ROUND);
            if !keeps_thinking {
                round.remove(&["thinking"]);
            }
            let stored_calls = round.get("toolCalls").map(|calls| calls.clone().into_items()).unwrap_or_default();
            let (mut text, mut calls) = (String::new(), Vec::new());
            for item in items {
                match (item.place, item.block.tool()) {
                    (Place::Call(_, index), Some(call)) => {
                        let (node, result) = call_with_result(stored_calls[index].clone(), call, item.fate);
                        calls.push(node);
                        results.insert(call.id.clone(), result);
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
            rounds.push(round);
        }
        // With no round at all, Copilot would send the display instead.
        if rounds.is_empty() {
            rounds.push(plain_round(""));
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
        let keeps_thinking = self.keeps(Place::Thinking);
        let keeps_a_call = self.items.iter().any(|item| item.block.tool().is_some() && item.fate.survives());
        // The display does not say which round its prose came from, so changed prose is laid out afresh.
        let afresh = has_rounds && self.changes_prose();
        let texts = self.items.iter().filter(|item| afresh && item.fate.survives());
        let mut texts = texts
            .filter_map(|item| if let Place::Round(n) = item.place { Some((n, item.text())) } else { None })
            .peekable();
        let mut shown = Shown::default();
        shown.parts.extend(self.note.iter().map(|note| Part::markdown(format!("{note}\n\n"))));
        let mut prose = None;
        for (index, mut part) in parts.drain(..).enumerate() {
            let call = owners[index].and_then(|owner| calls.get(&owner));
            if let Some(Place::Call(round, _)) = call.map(|call| call.place) {
                while let Some((_, text)) = texts.next_if(|(number, _)| *number <= round) {
                    shown.push_apart(Part::markdown(text));
                }
            }
            if part.is_prose() && !continues[index] {
                prose = self.find(Place::Shown(index));
            }
            let keep = match (part.role, prose.map(|item| item.fate), call.map(|call| call.fate)) {
                (Role::Thinking, ..) => keeps_thinking,
                (Role::Prepare, _, None) => keeps_a_call,
                (Role::Tool, _, Some(Fate::Stub { .. })) => {
                    part.node.remove(&["resultDetails", "toolSpecificData"]);
                    true
                }
                (Role::Edit, _, Some(Fate::Stub { input, .. })) => input.is_none(),
                (Role::Tool | Role::Prepare | Role::Edit, _, fate) => fate.is_none_or(Fate::survives),
                (Role::Other, ..) => true,
                (_, Some(Fate::Replace { text, .. }), _) if !continues[index] => {
                    part.set_text(text.get().into_owned());
                    true
                }
                (_, fate, _) => !afresh && fate.is_none_or(|fate| matches!(fate, Fate::Keep)),
            };
            shown.push_if(keep, part);
        }
        texts.for_each(|(_, text)| shown.push_apart(Part::markdown(text)));
        shown.finish()
    }
}

/// The parts of a new `response`.
#[derive(Default)]
struct Shown {
    parts: Vec<Part>,
    /// Whether something was left out since the last part.
    gap: bool,
}

impl Shown {
    fn push_if(&mut self, keep: bool, mut part: Part) {
        let was_only_a_fence = part.role == Role::Markdown && part.fenced && part.text.trim().is_empty();
        if !keep || was_only_a_fence {
            self.gap = true;
            return;
        }
        if part.role == Role::Markdown && part.fenced {
            part.set_text(part.text.clone());
        }
        // VS Code joins neighbouring Markdown with nothing in between.
        if part.role != Role::Thinking
            && std::mem::take(&mut self.gap)
            && part.is_prose()
            && let Some(last) = self.parts.iter_mut().rfind(|last| last.role != Role::Thinking)
            && last.role == Role::Markdown
            && !last.text.ends_with("\n\n")
        {
            last.set_text(format!("{}\n\n", last.text));
        }
        self.parts.push(part);
    }

    fn push_apart(&mut self, part: Part) {
        self.gap = true;
        self.push_if(true, part);
    }

    /// Puts the fences back around the edits that had them.
    fn finish(self) -> Vec<Node> {
        let (mut nodes, mut open) = (Vec::new(), false);
        let fence = || Part::markdown("\n```\n".to_owned()).node;
        for part in self.parts {
            let inside = part.role == Role::Edit && part.fenced;
            if inside != std::mem::replace(&mut open, inside) {
                nodes.push(fence());
            }
            nodes.push(part.node);
        }
        nodes.extend(open.then(fence));
        nodes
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
            result = Node::new(json!({"$mid": 20, "content": [{"$mid": 21, "value": output.get()}]}));
            if call.failed {
                result.set("hasError", Node::new(true));
            }
        }
    }
    (node, result)
}
