//! Turns requests into blocks. What the model gets comes from the metadata where there is any, so it counts once.

use std::borrow::Cow;
use std::path::Path;

use bytes::Bytes;
use foldhash::HashMap;
use jiff::Timestamp;
use rayon::prelude::*;

use super::display::{self, Part, Role};
use super::rendered::Rendered;
use super::request::{self, Metadata, Outcome, Round, member, parse};
use super::{Chat, Place, STORE, replay, tools};
use crate::files::TextFile;
use crate::json::Node;
use crate::json::lenient::{self, Raw, Shape};
use crate::model::{Block, Content, Conversation, Findings, Image, Origin, ProblemKind, Text, ToolCall, Usage};
use crate::source::Depth;
use crate::{Progress, Result};

/// Requests whose shown parts are parsed at once, on every core.
const BATCH: usize = 512;

pub fn read(path: &Path, file: TextFile, depth: Depth, progress: &Progress) -> Result<Conversation> {
    let mut conversation = Conversation::new(&STORE, path, &file.metadata);
    let mut findings = Findings::default();
    let mut head = replay::load(path, file, &mut findings, progress)?;
    let mut requests = head.take("requests").map(Node::into_items).unwrap_or_default();
    requests.retain_mut(|request| request.as_object().is_some_and(|o| !o.is_empty()) && !request::is_undone(request));
    describe(&mut head, &mut requests, &mut conversation);

    let result = |request: &mut Node| if depth == Depth::Prompts { Bytes::new() } else { member(request, "result") };
    let stored: Vec<Bytes> = requests.iter_mut().map(result).collect();
    let outcomes: Vec<Outcome> = stored.par_iter().with_min_len(64).map(|json| parse(json)).collect();
    let results: Vec<Stored> = stored.iter().zip(&outcomes).map(|(json, outcome)| Stored { json, outcome }).collect();
    let summaries = results.iter().filter_map(|result| result.metadata()?.summary()).collect();
    let mut reader = Reader { conversation, places: Vec::new(), findings, summaries, remembered_from: 0, depth };
    let shown = |request: &mut Node| display::parts(request.get("response").filter(|_| depth != Depth::Prompts));
    for (first, batch) in (0..).step_by(BATCH).zip(requests.chunks_mut(BATCH)) {
        progress.check()?;
        let parts: Vec<_> = batch.par_iter_mut().with_min_len(64).map(shown).collect();
        for ((index, request), parts) in (first..).zip(batch).zip(parts) {
            reader.request(request, &parts, results[index], results.get(index + 1).copied());
        }
    }
    let Reader { mut conversation, places, findings, .. } = reader;
    conversation.set_native(Chat { head, requests, places });
    findings.attach_to(&mut conversation);
    Ok(conversation)
}

fn time(node: &mut Node, key: &str) -> Option<Timestamp> {
    Timestamp::from_millisecond(parse::<Raw>(&member(node, key)).number()? as i64).ok()
}

fn describe(head: &mut Node, requests: &mut [Node], conversation: &mut Conversation) {
    let title = head.get_str("customTitle").or_else(|| head.get_str("computedTitle"));
    conversation.title = title.filter(|title| !title.trim().is_empty());
    conversation.stated_id = head.get_str("sessionId");
    let times: Vec<Timestamp> = requests.iter_mut().filter_map(|request| time(request, "timestamp")).collect();
    let created = time(head, "creationDate").or(times.first().copied());
    let modified = times.into_iter().chain(time(head, "lastMessageDate")).max().or(created);
    conversation.modified = modified.unwrap_or(conversation.modified);
    conversation.created = created.unwrap_or(conversation.modified);
    let model = requests.iter_mut().rev().find_map(|request| request.get_str("modelId"));
    conversation.model = model.map(|model| model.trim_start_matches("copilot/").to_owned());
    let selected = ["inputState", "selectedModel", "metadata"].into_iter().try_fold(head, Node::get);
    let window = selected.map(|model| parse::<Raw>(&member(model, "maxInputTokens")).count());
    conversation.window = window.filter(|&window| window > 0);
}

/// A request's `result`, with the bytes it borrows.
#[derive(Clone, Copy)]
struct Stored<'a> {
    json: &'a Bytes,
    outcome: &'a Outcome<'a>,
}

impl<'a> Stored<'a> {
    fn metadata(self) -> Option<&'a Metadata<'a>> {
        self.outcome.metadata.object()
    }

    fn text(self, value: Raw, decode: fn(&[u8]) -> Cow<'_, str>) -> Text {
        Text::encoded(self.json.slice_ref(value.json().as_bytes()), decode)
    }
}

struct Reader<'a> {
    conversation: Conversation,
    places: Vec<Place>,
    findings: Findings,
    /// Compaction summaries, by the round they are anchored at.
    summaries: HashMap<Cow<'a, str>, Cow<'a, str>>,
    /// The first block that no summary has replaced.
    remembered_from: usize,
    depth: Depth,
}

impl Reader<'_> {
    fn push(&mut self, content: Content, place: Place, sent: bool) {
        self.conversation.push(Block::new(content, Origin::default()).sent_if(sent));
        self.places.push(place);
    }

    fn request(&mut self, request: &mut Node, parts: &[Part], result: Stored, next: Option<Stored>) {
        let cancelled = request::is_cancelled(request);
        self.conversation.open_turn(cancelled, time(request, "timestamp"));
        let answered = ["response", "result"].into_iter().any(|key| request.get(key).is_some_and(|v| !v.is_null()));
        self.prompt(request, result, answered);
        if self.depth == Depth::Prompts {
            return;
        }
        let no_rounds = Shape::Other;
        let rounds = result.metadata().map_or(&no_rounds, |metadata| &metadata.tool_call_rounds);
        let has_calls = rounds.objects().any(|round| round.tool_calls.objects().next().is_some());
        let has_text = rounds.objects().any(|round| round.response.json().len() > 2);
        let has_rounds = rounds.objects().next().is_some();
        let last_call =
            if has_rounds { self.rounds(rounds, parts, result, next, cancelled) } else { self.places.len() };
        let owners = display::owners(parts);
        for (index, part) in parts.iter().enumerate() {
            match part.role {
                Role::Thinking if !has_rounds => self.thought(part),
                _ if part.is_prose() && !has_text && !display::continues(parts, index) => {
                    let text = display::prose(parts, index);
                    if !text.is_empty() {
                        self.push(Content::Reply(text.into()), Place::Shown(index), !has_rounds);
                    }
                }
                _ if owners[index] == Some(index) && !has_calls => self.shown_tool(parts, index),
                _ => {}
            }
        }
        let error = result.outcome.error_details.object().and_then(|details| details.message.str());
        if let Some(error) = error.filter(|_| !cancelled) {
            self.push(Content::Notice((&*error).into()), Place::Notice, false);
        }
        self.usage(request, result, last_call);
    }

    fn prompt(&mut self, request: &mut Node, result: Stored, sent: bool) {
        let (typed, loads) = request::prompt(&member(request, "message"));
        if !loads {
            self.findings.problem(ProblemKind::MalformedContent, None);
        }
        let rendered = result.metadata().filter(|_| self.depth == Depth::Full).map(|m| m.rendered_user_message.json());
        let rendered = rendered.and_then(|json| Rendered::read(json.as_bytes(), &typed));
        let sent_as = rendered.as_ref().filter(|r| r.prompt != typed).map(|r| Box::new(r.prompt.as_str().into()));
        let prompt = Block::new(Content::Prompt(typed.into()), Origin::default()).sent_if(sent);
        self.conversation.push(Block { sent_as, ..prompt });
        self.places.push(Place::Prompt);
        let images = match rendered {
            Some(Rendered { before, after, images, .. }) => {
                let text = before + &after;
                if !text.trim().is_empty() {
                    self.push(Content::Injected { label: "Context", text: text.into() }, Place::Rendered, sent);
                }
                images
            }
            None if self.depth == Depth::Full => attached_images(request),
            None => Vec::new(),
        };
        for (index, image) in images.into_iter().enumerate() {
            if image.is_oversized() {
                self.findings.problem(ProblemKind::OversizedImage, None);
            }
            self.push(Content::Image(image), Place::Image(index), sent);
        }
    }

    fn thought(&mut self, part: &Part) {
        if !part.text.trim().is_empty() {
            self.push(Content::Thinking(part.text.as_str().into()), Place::Thinking, false);
        }
    }

    /// Returns the index of the first block that the request's last call to the model produced.
    fn rounds(
        &mut self,
        rounds: &Shape<Round>,
        parts: &[Part],
        result: Stored,
        next: Option<Stored>,
        cancelled: bool,
    ) -> usize {
        let tools_before = parts.iter().scan(0, |tools, part| {
            *tools += usize::from(part.role == Role::Tool);
            Some((*tools, part))
        });
        let is_thought = |part: &Part| part.role == Role::Thinking && !part.text.trim().is_empty();
        let mut thoughts = tools_before.filter(|(_, part)| is_thought(part)).peekable();
        let shows_thoughts = thoughts.peek().is_some();
        let overflow = next.filter(|_| result.metadata().is_some_and(|m| m.max_tool_calls_exceeded.is_true()));
        let (mut calls_before, mut last_call) = (0, 0);
        for (number, round) in rounds.items() {
            last_call = self.places.len();
            while let Some((_, part)) = thoughts.next_if(|(tools, _)| *tools <= calls_before) {
                self.thought(part);
            }
            if let Some(thought) = round.thinking.object().filter(|_| !shows_thoughts) {
                self.push(Content::Thinking(request::joined(thought.text).into()), Place::Thinking, false);
            }
            let answer = |id: &str| {
                [Some(result), overflow].into_iter().flatten().find_map(|r| Some((r, r.metadata()?.result(id)?)))
            };
            let calls: Vec<_> =
                round.tool_calls.items().map(|(index, call)| (index, call, answer(&call.id.text()))).collect();
            calls_before += calls.len();
            if round.response.str().is_some_and(|text| !text.trim().is_empty()) {
                let sent = calls.is_empty() || calls.iter().any(|(.., answer)| answer.is_some());
                self.push(Content::Reply(result.text(round.response, lenient::string)), Place::Round(number), sent);
            }
            for (index, call, answer) in calls {
                let input = result.text(call.arguments, tools::decode_arguments);
                let mut call = ToolCall::new(call.id.text().into(), call.name.text().into(), input, &tools::VOCABULARY);
                match answer {
                    Some((holder, answer)) => {
                        call.output = holder.text(answer, tools::decode_result);
                        (call.failed, call.images) = tools::marks(answer);
                    }
                    None if cancelled => {}
                    None => self.findings.problem(ProblemKind::MissingResult, None),
                }
                self.push(Content::Tool(Box::new(call)), Place::Call(number, index), answer.is_some());
            }
            let summary = self.summaries.remove(&*round.id.text()).map(String::from);
            if let Some(summary) = summary.or_else(|| round.summary.str().map(String::from)).filter(|s| !s.is_empty()) {
                let at = self.places.len();
                let replaced =
                    self.conversation.blocks.iter_mut().skip(std::mem::replace(&mut self.remembered_from, at));
                replaced.for_each(|block| block.forgotten_at = Some(at));
                self.push(Content::Summary(summary.into()), Place::Summary(number), true);
            }
        }
        thoughts.for_each(|(_, part)| self.thought(part));
        last_call
    }

    /// A call that only the display remembers.
    fn shown_tool(&mut self, parts: &[Part], index: usize) {
        let part = &parts[index];
        let (name, input) = if part.role == Role::Tool {
            (if part.tool.is_empty() { "tool" } else { &part.tool }, serde_json::json!({"message": part.text}))
        } else {
            let mut edit = parts.iter().skip(index).take_while(|part| part.role == Role::Edit);
            ("edit", serde_json::json!({"filePath": edit.find(|part| !part.text.is_empty()).map(|part| &part.text)}))
        };
        let call = ToolCall::new(part.call_id.clone(), name.to_owned(), input.to_string().into(), &tools::VOCABULARY);
        self.push(Content::Tool(Box::new(call)), Place::Shown(index), false);
    }

    /// Versions of Copilot put the counts in three places.
    fn usage(&mut self, request: &mut Node, result: Stored, before: usize) {
        let mut own = |key| parse::<Raw>(&member(request, key)).count();
        let counts = [
            result.metadata().map(|metadata| (metadata.prompt_tokens.count(), metadata.output_tokens.count())),
            result.outcome.usage.object().map(|usage| (usage.prompt_tokens.count(), usage.completion_tokens.count())),
            Some((own("promptTokens"), own("completionTokens"))),
        ];
        if let Some((input, output)) = counts.into_iter().flatten().find(|(input, _)| *input > 0) {
            self.conversation.usage.push(Usage { before, input, output });
        }
    }
}

/// The attachments of a request.
pub fn variables(request: &mut Node) -> Option<&mut Vec<Node>> {
    request.get("variableData")?.get("variables")?.as_array()
}

pub fn is_image(variable: &mut Node) -> bool {
    member(variable, "kind") == "\"image\"" || member(variable, "isImage") == "true"
}

fn attached_images(request: &mut Node) -> Vec<Image> {
    let images = variables(request).into_iter().flatten().filter_map(|variable| is_image(variable).then_some(variable));
    images
        .map(|image| Image::from_base64(&image.get_str("mimeType").unwrap_or_else(|| "image/png".into()), ""))
        .collect()
}
