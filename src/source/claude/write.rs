//! Writes a clone as one unbranched chain. Each line starts from its original, so unknown fields survive.

use std::io::{self, Write};

use bytes::Bytes;
use foldhash::HashMap;
use jiff::Timestamp;
use rayon::prelude::*;
use serde_json::json;
use uuid::Uuid;

use super::chain::ChainWriter;
use super::entry::{ANSWERED, UNANSWERED, is_valid_id};
use super::markup::Injection;
use super::{ClaudeLog, ClaudeRecord};
use crate::json::Node;
use crate::model::{Block, Content, Conversation, Text, ToolCall, ToolPurpose, marks};
use crate::plan::{Fate, Insertion, InsertionKind, KeptBlock, OutputRecord, Plan};
use crate::source::calls::UsedCallIds;
use crate::source::{self, CloneIdentity};

/// How many output records are parsed together, in parallel. More would only take memory.
const BATCH: usize = 128;

pub fn write(original: &Conversation, plan: &Plan, identity: &CloneIdentity, out: &mut dyn Write) -> io::Result<()> {
    let log: &ClaudeLog = original.store_data().ok_or(io::ErrorKind::InvalidInput)?;
    let mut chain = ChainWriter::new(identity, original.created, out);
    chain.slug = log.state.slug_of_clone(identity);
    let has_moved = identity.project_path != log.logged_project_path;
    if log.is_relocated || has_moved {
        chain.cwd = identity.project_path.as_deref();
    }
    let mut writer = ClaudeWriter {
        original,
        log,
        chain,
        reply: None,
        results: Vec::new(),
        awaited: None,
        parsed: HashMap::default(),
        call_ids: UsedCallIds::default(),
        // The old system prompt names the old folder.
        prompt_snapshot: log.state.prompt_snapshot.clone().filter(|_| !has_moved),
        drops_by_name: plan.drops_by_name,
    };
    let outputs = plan.output_records(original);
    let mut batches = outputs.chunks(BATCH);
    let mut current = ParsedBatch::new(batches.next().unwrap_or_default(), &HashMap::default(), log);
    for outputs in batches {
        // Lines are chained on one thread, so the other cores parse the next batch meanwhile.
        let wanted_so_far = current.wanted_results.clone();
        let mut next = ParsedBatch::default();
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| next = ParsedBatch::new(outputs, &wanted_so_far, log));
            writer.write_batch(current)
        })?;
        current = next;
    }
    writer.write_batch(current)?;
    writer.close_reply()?;
    writer.chain.finish(&log.state)
}

/// Some output records, with the original lines that they are written from.
#[derive(Default)]
struct ParsedBatch<'a> {
    outputs: &'a [OutputRecord<'a>],
    /// The line of each output.
    lines: Vec<Node>,
    /// The records that hold the results of the batch's calls, by index, each with the fate of one of those calls.
    wanted_results: HashMap<usize, &'a Fate>,
    /// Those records, less the ones that the batch before has parsed.
    results: Vec<(usize, (Node, Vec<Node>))>,
}

impl<'a> ParsedBatch<'a> {
    fn new(outputs: &'a [OutputRecord<'a>], parsed_before: &HashMap<usize, &Fate>, log: &ClaudeLog) -> Self {
        let mut wanted_results = HashMap::default();
        for output in outputs {
            let OutputRecord::Kept(kept) = output else { continue };
            for (block, fate) in kept {
                if let Some(result) = block.tool().and_then(|call| call.result)
                    && !matches!(fate, Fate::Replace { .. })
                {
                    wanted_results.insert(result.record, *fate);
                }
            }
        }
        let unparsed: Vec<_> = wanted_results.iter().filter(|(index, _)| !parsed_before.contains_key(index)).collect();
        let parse = |(&index, fate): (&usize, &&Fate)| Some((index, split_results(log.records.get(index)?, fate)));
        let results = unparsed.into_par_iter().filter_map(parse).collect();
        let lines = outputs.par_iter().map(|output| parse_original_line(output, log)).collect();
        Self { outputs, lines, wanted_results, results }
    }
}

struct ClaudeWriter<'a> {
    original: &'a Conversation,
    log: &'a ClaudeLog,
    chain: ChainWriter<'a>,
    /// The reply being written: its id in the original, and its new one.
    reply: Option<(Option<u64>, String)>,
    /// The results of that reply's calls, which follow its last line.
    results: Vec<(Node, Option<Timestamp>)>,
    /// The records from the reply's last line up to the earliest of those results.
    awaited: Option<std::ops::Range<usize>>,
    /// The records of the results that are written next, by index, each as a line without content and its parts.
    /// One record may hold thousands of results, so it is parsed only once.
    parsed: HashMap<usize, (Node, Vec<Node>)>,
    call_ids: UsedCallIds,
    /// The line with the system prompt and the tools, until it is written before the first reply.
    prompt_snapshot: Option<Bytes>,
    drops_by_name: bool,
}

impl<'a> ClaudeWriter<'a> {
    fn record(&self, index: usize) -> io::Result<&'a ClaudeRecord> {
        self.log.records.get(index).ok_or_else(source::not_read_whole)
    }

    fn write_batch(&mut self, batch: ParsedBatch) -> io::Result<()> {
        self.parsed.retain(|index, _| batch.wanted_results.contains_key(index));
        self.parsed.extend(batch.results);
        for (output, line) in batch.outputs.iter().zip(batch.lines) {
            match output {
                OutputRecord::Kept(kept) => self.write_kept(line, kept)?,
                OutputRecord::Inserted(insertion) => self.write_insertion(insertion)?,
            }
        }
        Ok(())
    }

    /// Writes what is kept of one original line.
    fn write_kept(&mut self, mut line: Node, kept: &[KeptBlock]) -> io::Result<()> {
        let is_blank_summary =
            |block: &Block| matches!(&block.content, Content::Summary(text) if text.get().trim().is_empty());
        let kept: &[KeptBlock] =
            &kept.iter().copied().filter(|(block, _)| !is_blank_summary(block)).collect::<Vec<_>>();
        let first = match kept {
            [] => return Ok(()),
            [(block, Fate::Replace { text, .. })] if block.tool().is_some() => return self.write_user_words(text),
            [(first, _), ..] => first,
        };
        let record = self.record(first.origin.record)?;
        let untouched = record.whole == Some(kept.len()) && kept.iter().all(|(_, fate)| matches!(fate, Fate::Keep));
        let kind = line.get_str("type");
        if kind.as_deref() == Some("assistant") {
            return self.write_reply_line(line, record, kept);
        }
        // The client logs whatever a trim hands it as a prompt, and only its members for a copy say otherwise.
        let is_from_trim = kind.as_deref() == Some("user") && !first.is_history();
        if !untouched || is_from_trim {
            if kind.as_deref() == Some("user") {
                rebuild_user_line(&mut line, kept);
            } else if any_content(kept, |content| matches!(content, Content::Interjection(_) | Content::Image(_))) {
                rebuild_queued_prompt(&mut line, kept);
            } else {
                // Other attachments have no place for text of ours, so a user line replaces them.
                let text: String = kept.iter().map(|(block, fate)| fate.text_of(block).get()).collect();
                line = self.meta_line(&text);
            }
        }
        // Whether a slash command opens a turn depends on what follows it, and that may have been cut.
        if kept.iter().any(|(block, _)| matches!(block.content, Content::Prompt(_)) && block.sent_as.is_some()) {
            line.set(marks::ROLE_KEY, Node::new(ANSWERED));
        } else if any_content(kept, |content| Injection::Command.is_kind_of(content)) {
            line.set(marks::ROLE_KEY, Node::new(UNANSWERED));
        }
        self.close_reply()?;
        self.chain.push(line, record.time).map(drop)
    }

    /// A line with text on the user's side that opens no turn.
    fn meta_line(&self, text: &str) -> Node {
        let mut line = self.new_line("user");
        line.set("isMeta", Node::new(true));
        set_content(&mut line, Node::new(json!([{"type": "text", "text": text}])));
        line
    }

    /// Writes what the user said in the result of a call that is left out.
    fn write_user_words(&mut self, text: &Text) -> io::Result<()> {
        self.close_reply()?;
        let mut line = self.meta_line(&text.get());
        line.set(marks::ROLE_KEY, Node::new(marks::TYPED));
        self.chain.push(line, None).map(drop)
    }

    /// Writes one line of a reply. The results of its calls wait until the reply is closed.
    fn write_reply_line(&mut self, mut line: Node, record: &ClaudeRecord, kept: &[KeptBlock]) -> io::Result<()> {
        // Calls that wait for their results belong to one reply with this line, unless the results came in between.
        // In a trimmed session, a shortened copy lies further down the log than the lines that follow it.
        let position = kept[0].0.origin.record;
        let follows_a_result = self.awaited.as_ref().is_some_and(|awaited| !awaited.contains(&position));
        let has_same_id = record.reply.is_some() && self.reply.as_ref().is_some_and(|(id, _)| *id == record.reply);
        let continues_reply = if self.awaited.is_some() { !follows_a_result } else { has_same_id };
        if !continues_reply {
            self.close_reply()?;
        }
        let mut parts = take_content(&mut line);
        let mut rebuilt = Vec::new();
        let mut results = Vec::new();
        for &(block, fate) in kept {
            let Some(call) = block.tool() else {
                rebuilt.extend(plain_part((block, fate), &parts));
                continue;
            };
            let id = self.call_id(call);
            let mut part = parts.get_mut(block.origin.part).map(std::mem::take).unwrap_or_default();
            let input = if let Fate::Stub { input: Some(input), .. } = fate { input } else { &call.input };
            part.set("id", Node::new(id.as_str()));
            part.set("name", Node::new(call.name.as_str()));
            part.set("input", Node::Raw(input.stored().clone()));
            rebuilt.push(part);
            results.push(self.result_line(call, &id, fate)?);
        }
        set_content(&mut line, Node::Array(rebuilt));
        let uuid = self.push_reply(line, record.reply, record.time)?;
        for (mut result, time) in results {
            result.set("sourceToolAssistantUUID", Node::new(uuid.to_string()));
            self.results.push((result, time));
        }
        let result_records = kept.iter().filter_map(|(block, _)| Some(block.tool()?.result?.record));
        self.awaited =
            result_records.chain(self.awaited.take().map(|awaited| awaited.end)).min().map(|result| position..result);
        Ok(())
    }

    fn push_reply(&mut self, mut line: Node, id: Option<u64>, time: Option<Timestamp>) -> io::Result<Uuid> {
        if let Some(snapshot) = self.prompt_snapshot.take() {
            self.chain.push(Node::Raw(snapshot), None)?;
        }
        let is_rebuilt = line.get_str("madeBy").as_deref() == Some("other");
        let (_, new_id) = self.reply.get_or_insert_with(|| (id, format!("msg_{}", self.chain.new_uuid().simple())));
        if let Some(message) = line.get("message") {
            message.set("id", Node::new(new_id.as_str()));
            message.set("role", Node::new("assistant"));
            if let Some(model) = self.original.model.as_deref().filter(|_| is_rebuilt) {
                message.set("model", Node::new(model));
            }
            // The client trusts the newest count that is not zero, and would compact a clone that is no longer full.
            const NO_USAGE: &str =
                r#"{"input_tokens":0,"cache_creation_input_tokens":0,"cache_read_input_tokens":0,"output_tokens":0}"#;
            message.set("usage", Node::Raw(NO_USAGE.into()));
        }
        self.chain.push(line, time)
    }

    /// Ends the current reply, and writes the results of its calls.
    fn close_reply(&mut self) -> io::Result<()> {
        self.reply = None;
        self.awaited = None;
        for (line, time) in self.results.drain(..) {
            self.chain.push(line, time)?;
        }
        Ok(())
    }

    /// The call's own id, unless the API would refuse it.
    fn call_id(&mut self, call: &ToolCall) -> String {
        let mut new_id = || format!("toolu_{}", self.chain.new_uuid().simple());
        if is_valid_id(&call.id) { self.call_ids.keep_or_replace(&call.id, new_id) } else { new_id() }
    }

    /// The line that holds a call's result under the id `id`, and the time of that line.
    fn result_line(&mut self, call: &ToolCall, id: &str, fate: &Fate) -> io::Result<(Node, Option<Timestamp>)> {
        let (mut line, mut part, time) = match call.result {
            Some(origin) => {
                let record = self.record(origin.record)?;
                let (line, mut parts) =
                    self.parsed.remove(&origin.record).unwrap_or_else(|| split_results(record, fate));
                let part = parts.get_mut(origin.part).map(std::mem::take).unwrap_or_default();
                if parts.len() > 1 {
                    self.parsed.insert(origin.record, (line.clone(), parts));
                }
                (line, part, record.time)
            }
            None => (self.new_line("user"), Node::new(json!({"type": "tool_result", "is_error": call.failed})), None),
        };
        let rewritten = match fate {
            Fate::Stub { output: Some(output), .. } => Some(output),
            _ => call.result.is_none().then_some(&call.output),
        };
        if let Some(output) = rewritten {
            part.set("content", Node::new(output.get()));
        }
        // The client's own copy of the output, images included. That of an edit holds the whole file, which the user may
        // have removed with its read.
        let may_hold_dropped = self.drops_by_name && matches!(call.purpose(), ToolPurpose::Edit | ToolPurpose::Write);
        if !matches!(fate, Fate::Keep) || may_hold_dropped {
            line.remove(&["toolUseResult", "mcpMeta"]);
        }
        part.set("tool_use_id", Node::new(id));
        set_content(&mut line, Node::Array(vec![part]));
        Ok((line, time))
    }

    fn new_line(&self, role: &str) -> Node {
        let mut line = Node::new(json!({"type": role, "userType": "external", "message": {"role": role}}));
        if let Some(cwd) = &self.original.project_path {
            line.set("cwd", Node::new(cwd.as_str()));
        }
        line
    }

    fn write_insertion(&mut self, insertion: &Insertion) -> io::Result<()> {
        self.close_reply()?;
        if insertion.kind == InsertionKind::Opening {
            let line = self.meta_line(&insertion.text.get());
            return self.chain.push(line, None).map(drop);
        }
        let parts = Node::new(json!([{"type": "text", "text": insertion.text.get()}]));
        let mut line = self.new_line("assistant");
        let model = self.original.model.as_deref().unwrap_or("<synthetic>");
        line.set(
            "message",
            Node::new(json!({"model": model, "type": "message", "stop_reason": "end_turn", "stop_sequence": null})),
        );
        set_content(&mut line, parts);
        line.set(marks::INSERTED_KEY, Node::new(json!(insertion.member())));
        self.push_reply(line, None, None)?;
        self.close_reply()
    }
}

fn any_content(kept: &[KeptBlock], predicate: fn(&Content) -> bool) -> bool {
    kept.iter().any(|(block, _)| predicate(&block.content))
}

/// Replaces the content of a user line with what is kept of it.
fn rebuild_user_line(line: &mut Node, kept: &[KeptBlock]) {
    let parts = take_content(line);
    let content = match kept {
        [(block @ Block { content: Content::Prompt(_), .. }, fate)] => Node::new(fate.text_of(block).get()),
        _ => Node::Array(kept.iter().filter_map(|&kept| plain_part(kept, &parts)).collect()),
    };
    set_content(line, content);
    line.remove(&["toolUseResult", "sourceToolAssistantUUID", "imagePasteIds", "planContent"]);
    // Text that shared its entry with a result would open a turn once it stands alone.
    if !any_content(kept, |content| matches!(content, Content::Prompt(_) | Content::Summary(_))) {
        line.set("isMeta", Node::new(true));
    }
    if any_content(kept, |content| matches!(content, Content::Interjection(_))) {
        line.set(marks::ROLE_KEY, Node::new(marks::TYPED));
    }
}

/// Replaces a prompt that was typed mid-turn, which the client stores as an attachment, with what is kept of it.
fn rebuild_queued_prompt(line: &mut Node, kept: &[KeptBlock]) {
    // This member is a second copy of the whole prompt.
    line.remove(&["rendered"]);
    if let Some(attachment) = line.get("attachment") {
        let parts = attachment.take("prompt").map(Node::into_items).unwrap_or_default();
        let rebuilt = kept.iter().filter_map(|&kept| plain_part(kept, &parts)).collect();
        attachment.set("prompt", Node::Array(rebuilt));
    }
}

/// The original line of an output record, parsed as deep as it will be edited.
fn parse_original_line(output: &OutputRecord, log: &ClaudeLog) -> Node {
    let OutputRecord::Kept(kept) = output else { return Node::default() };
    let Some(record) = log.records.get(kept[0].0.origin.record) else { return Node::default() };
    let mut line = Node::Raw(record.json.clone());
    let parts = line.get("message").and_then(|message| message.get("content")).and_then(Node::as_array);
    for part in parts.into_iter().flatten() {
        part.as_object();
    }
    line
}

/// Takes the parts out of a line.
fn take_content(line: &mut Node) -> Vec<Node> {
    let content = line.get("message").and_then(|message| message.get("content"));
    content.map(|content| std::mem::replace(content, Node::Array(Vec::new())).into_items()).unwrap_or_default()
}

/// Splits a record of results into a line without content and its parts. `fate` is the fate of one of those results.
fn split_results(record: &ClaudeRecord, fate: &Fate) -> (Node, Vec<Node>) {
    let is_replaced = matches!(fate, Fate::Stub { output: Some(_), .. }) && !record.outputs.is_empty();
    let mut line = Node::Raw(if is_replaced { record.without_outputs() } else { record.json.clone() });
    let mut parts = take_content(&mut line);
    // Each result gets a line of its own, and the client's copy of an output does not say which one it is of.
    if parts.iter_mut().filter_map(|part| part.get("tool_use_id")).count() > 1 {
        line.remove(&["toolUseResult", "mcpMeta"]);
    }
    (line, parts)
}

fn set_content(line: &mut Node, content: Node) {
    if let Some(message) = line.get("message") {
        message.set("content", content);
    }
}

/// The content part for a block that is not a tool call. A blank text gives none, because the API refuses it.
fn plain_part((block, fate): KeptBlock, original: &[Node]) -> Option<Node> {
    let stored = original.get(block.origin.part);
    match (&block.content, fate) {
        (Content::Image(_) | Content::Opaque(_), Fate::Keep) => stored.cloned(),
        // Narration is stored as thinking, and must not be copied so.
        (Content::Reply(_), Fate::Keep) if stored.is_some_and(is_text) => stored.cloned(),
        _ => {
            let text = fate.text_of(block).get();
            (!text.trim().is_empty()).then(|| Node::new(json!({"type": "text", "text": text})))
        }
    }
}

fn is_text(part: &Node) -> bool {
    part.clone().get_str("type").as_deref() == Some("text")
}
