//! Turns requests into blocks. What the model gets comes from the metadata where there is any, so it counts once.

use std::borrow::Cow;
use std::path::Path;

use bytes::Bytes;
use foldhash::HashMap;
use jiff::Timestamp;
use rayon::prelude::*;

use super::display::{self, PartRole, ResponsePart};
use super::rendered::RenderedMessage;
use super::request::{self, RequestResult, ResultMetadata, Round, member, parse};
use super::{BlockLocation, ChatDocument, STORE, replay, tools};
use crate::files::TextFile;
use crate::json::Node;
use crate::json::lenient::{self, Raw, Shape};
use crate::model::{
    Block, ClonePolicy, Content, Conversation, Diagnostics, Image, ProblemKind, RecordPosition, Text, ToolCall,
    ToolPurpose, Usage, marks,
};
use crate::source::ReadDepth;
use crate::{Progress, Result};

/// Fewer requests than this are not worth handing to another core.
const REQUESTS_IN_A_JOB: usize = 64;

/// How many requests have their displayed parts parsed together, in parallel.
const BATCH: usize = 512;

pub fn read(path: &Path, file: TextFile, depth: ReadDepth, progress: &Progress) -> Result<Conversation> {
    let mut conversation = Conversation::new(&STORE, path, &file.metadata);
    let mut diagnostics = Diagnostics::default();
    let mut head = replay::load(path, file, &mut diagnostics, progress)?;
    let mut requests = head.take("requests").map(Node::into_items).unwrap_or_default();
    for (index, request) in requests.iter_mut().enumerate() {
        if request.as_object().is_none() {
            diagnostics.warn(format_args!("request {} was skipped: it is not an object", index + 1));
        }
    }
    let recorded_usage = super::usage::collect(&mut requests);
    requests.retain_mut(|request| request.as_object().is_some_and(|o| !o.is_empty()) && !request::is_undone(request));
    describe(&mut head, &mut requests, &mut conversation);
    conversation.set_usage(recorded_usage);

    let result =
        |request: &mut Node| if depth == ReadDepth::Prompts { Bytes::new() } else { member(request, "result") };
    let stored: Vec<Bytes> = requests.iter_mut().map(result).collect();
    let outcomes: Vec<RequestResult> =
        stored.par_iter().with_min_len(REQUESTS_IN_A_JOB).map(|json| parse(json)).collect();
    let results: Vec<StoredResult> =
        stored.iter().zip(&outcomes).map(|(json, outcome)| StoredResult { json, outcome }).collect();
    let summaries = results.iter().filter_map(|result| result.metadata()?.summary()).collect();
    let links_are_dead = outcomes.last().is_some_and(RequestResult::missed_an_attachment);
    let mut reader =
        ChatReader { conversation, locations: Vec::new(), diagnostics, summaries, request: 0, links_are_dead, depth };
    let displayed_parts = |request: &mut Node| {
        if depth == ReadDepth::Prompts { Vec::new() } else { display::parts(request.get("response")) }
    };
    for (first, batch) in (0..).step_by(BATCH).zip(requests.chunks_mut(BATCH)) {
        progress.check()?;
        let parts: Vec<_> = batch.par_iter_mut().with_min_len(REQUESTS_IN_A_JOB).map(displayed_parts).collect();
        for ((index, request), parts) in (first..).zip(batch).zip(parts) {
            reader.request = index;
            reader.add_request(request, &parts, results[index], results.get(index + 1).copied());
        }
    }
    let ChatReader { mut conversation, locations, diagnostics, .. } = reader;
    conversation.set_store_data(ChatDocument { head, requests, locations });
    diagnostics.attach_to(&mut conversation);
    Ok(conversation)
}

fn time(node: &mut Node, key: &str) -> Option<Timestamp> {
    Timestamp::from_millisecond(parse::<Raw>(&member(node, key)).number()? as i64).ok()
}

/// Fills in the chat's title, id, times, model and window.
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

/// Whether Copilot sends a block to the model, or VS Code only displays it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Delivery {
    Sent,
    DisplayOnly,
}

impl Delivery {
    fn sent_if(condition: bool) -> Self {
        if condition { Self::Sent } else { Self::DisplayOnly }
    }
}

/// A request's `result`, with the bytes it borrows.
#[derive(Clone, Copy)]
struct StoredResult<'a> {
    json: &'a Bytes,
    outcome: &'a RequestResult<'a>,
}

impl<'a> StoredResult<'a> {
    fn metadata(self) -> Option<&'a ResultMetadata<'a>> {
        self.outcome.metadata.object()
    }

    /// At its limit of calls Copilot stops to ask, and runs the last calls in the next request or never.
    fn hit_call_limit(self) -> bool {
        self.metadata().is_some_and(|metadata| metadata.max_tool_calls_exceeded.is_true())
    }

    fn text(self, value: Raw, decode: fn(&[u8]) -> Cow<'_, str>) -> Text {
        Text::encoded(self.json.slice_ref(value.json().as_bytes()), decode)
    }
}

struct ChatReader<'a> {
    conversation: Conversation,
    locations: Vec<BlockLocation>,
    diagnostics: Diagnostics,
    /// Compaction summaries, by the round they are anchored at.
    summaries: HashMap<Cow<'a, str>, Cow<'a, str>>,
    /// The index of the request being read.
    request: usize,
    /// Whether the last request failed on a picture that the service no longer has.
    links_are_dead: bool,
    depth: ReadDepth,
}

impl ChatReader<'_> {
    fn push(&mut self, content: Content, location: BlockLocation, delivery: Delivery) {
        let block = self.block(content, location).sent_if(delivery == Delivery::Sent);
        self.push_block(block, location);
    }

    fn block(&self, content: Content, location: BlockLocation) -> Block {
        Block::new(content, RecordPosition { record: self.request, part: 0 }, location.id(self.request))
    }

    fn push_block(&mut self, block: Block, location: BlockLocation) {
        self.conversation.push(block);
        self.locations.push(location);
    }

    /// Adds the blocks of one request. `next` is the following request's result, which may answer this one's last
    /// calls.
    fn add_request(
        &mut self,
        request: &mut Node,
        parts: &[ResponsePart],
        result: StoredResult,
        next: Option<StoredResult>,
    ) {
        let cancelled = request::is_cancelled(request);
        let (typed, loads) = request::prompt(&member(request, "message"));
        if !loads {
            self.diagnostics.problem(ProblemKind::MalformedContent, None);
        }
        let is_untyped = request::is_untyped(request, &typed);
        let is_compact = request::is_compact(&typed);
        if !is_untyped {
            let started = time(request, "timestamp");
            if cancelled {
                self.conversation.open_cancelled_turn(started);
            } else {
                self.conversation.open_turn(started);
            }
        }
        self.add_prompt(request, typed, result);
        if self.depth == ReadDepth::Prompts {
            return;
        }
        let no_rounds = Shape::Other;
        let rounds = result.metadata().map_or(&no_rounds, |metadata| &metadata.tool_call_rounds);
        let has_calls = rounds.objects().any(|round| round.tool_calls.objects().next().is_some());
        // The JSON of an empty string is two quotes.
        let has_text = rounds.objects().any(|round| round.response.json().len() > 2);
        let has_rounds = rounds.objects().next().is_some();
        let steps_before = self.conversation.steps.len();
        if has_rounds {
            let missing_results = self.add_rounds(rounds, parts, result, next);
            // A request that was cancelled, or that stopped at the limit of calls, is expected to lack results.
            if !cancelled && !result.hit_call_limit() {
                for _ in 0..missing_results {
                    self.diagnostics.problem(ProblemKind::MissingResult, None);
                }
            }
        } else if !parts.is_empty() {
            self.conversation.open_step(Usage::default());
        }
        // A displayed part makes a block only where the rounds have no copy of it.
        let owners = display::owners(parts);
        for (index, part) in parts.iter().enumerate() {
            match part.role {
                PartRole::Thinking if !has_rounds => self.add_displayed_thought(index, part),
                _ if part.is_prose() && !has_text && !display::continues(parts, index) => {
                    let text = display::prose(parts, index);
                    if !text.is_empty() {
                        self.push(
                            Content::Reply(text.into()),
                            BlockLocation::Displayed(index),
                            Delivery::sent_if(!has_rounds),
                        );
                    }
                }
                _ if owners[index] == Some(index) && !has_calls => self.add_displayed_call(parts, index),
                _ => {}
            }
        }
        let error = result.outcome.error_details.object().and_then(|details| details.message.str());
        if let Some(error) = error
            && !cancelled
        {
            self.push(Content::Notice((&*error).into()), BlockLocation::Notice, Delivery::DisplayOnly);
        }
        // The usage of `/compact` counts the context before it, and that of a cancelled request counts rounds that are
        // lost. Neither belongs to a step.
        let usage = usage(request, result);
        match self.conversation.steps[steps_before..].last_mut() {
            Some(last) if !is_compact && (has_rounds || !cancelled) => last.usage = usage,
            _ => self.conversation.largest_request = self.conversation.largest_request.max(usage.input.unwrap_or(0)),
        }
    }

    fn add_prompt(&mut self, request: &mut Node, typed: String, result: StoredResult) {
        let is_untyped = request::is_untyped(request, &typed);
        // VS Code does not send a request that never got a response.
        let sent = ["response", "result"].into_iter().any(|key| request.get(key).is_some_and(|v| !v.is_null()));
        let rendered = match result.metadata() {
            Some(metadata) if self.depth == ReadDepth::Full => {
                RenderedMessage::read(metadata.rendered_user_message.json().as_bytes(), &typed)
            }
            _ => None,
        };
        let sent_as = rendered.as_ref().filter(|r| r.prompt != typed).map(|r| Box::new(r.prompt.as_str().into()));
        let message = if is_untyped {
            let content = Content::Injected { label: "Request by the client", text: typed.into() };
            self.block(content, BlockLocation::Prompt).with_policy(ClonePolicy::Required)
        } else {
            self.block(Content::Prompt(typed.into()), BlockLocation::Prompt)
        };
        self.push_block(Block { sent_as, ..message.sent_if(sent) }, BlockLocation::Prompt);
        if self.depth < ReadDepth::Full {
            return;
        }
        let delivery = Delivery::sent_if(sent);
        let mut attached = attached_images(request);
        let rendered = rendered.unwrap_or_else(|| RenderedMessage {
            images: attached.drain(..).map(Some).collect(),
            ..RenderedMessage::default()
        });
        for (number, mark) in rendered.marks.into_iter().enumerate() {
            self.push(Content::Injected { label: "Cut", text: mark.into() }, BlockLocation::Mark(number), delivery);
        }
        let context = rendered.before + &rendered.after;
        if !context.trim().is_empty() {
            self.push(Content::Injected { label: "Context", text: context.into() }, BlockLocation::Rendered, delivery);
        }
        for (number, inline) in rendered.images.into_iter().enumerate() {
            let image = inline.unwrap_or_else(|| self.linked_image(attached.get(number)));
            self.push(Content::Image(image), BlockLocation::Image(number), delivery);
        }
        for (number, document) in rendered.documents.into_iter().enumerate() {
            self.push(Content::Image(document), BlockLocation::Document(number), delivery);
        }
    }

    /// A picture that is sent as a link. The request's own copy, if it has one, can stand in for it.
    fn linked_image(&mut self, copy: Option<&Image>) -> Image {
        let mut image = copy.cloned().unwrap_or_else(|| Image::from_base64("image/png", Text::default()));
        if self.links_are_dead && image.encoded_bytes == 0 {
            image.flaw = Some(ProblemKind::MissingAttachment);
        } else if self.links_are_dead {
            self.diagnostics.problem(ProblemKind::MissingAttachment, None);
        }
        image
    }

    fn add_displayed_thought(&mut self, index: usize, part: &ResponsePart) {
        if !part.text.trim().is_empty() {
            self.push(
                Content::Thinking(part.text.as_str().into()),
                BlockLocation::DisplayedThinking(index),
                Delivery::DisplayOnly,
            );
        }
    }

    /// Copilot sends a round's thinking again for as long as the model stays the same.
    fn resends_thinking(&self, round: &Round) -> bool {
        let is_current =
            |model: Cow<str>| Some(model.trim_start_matches("copilot/")) == self.conversation.model.as_deref();
        round.thinking.object().is_some() && round.model_id.str().is_some_and(is_current)
    }

    /// Adds a step for each round: one reply of the model, with its calls and their results.
    /// Returns how many calls have no result.
    fn add_rounds(
        &mut self,
        rounds: &Shape<Round>,
        parts: &[ResponsePart],
        result: StoredResult,
        next: Option<StoredResult>,
    ) -> usize {
        // Each displayed thought, with the number of calls before it. They are left out if the rounds' own thoughts are
        // sent, since they are only copies of those.
        let mut thoughts = Vec::new();
        if !rounds.objects().any(|round| self.resends_thinking(round)) {
            let mut tools = 0;
            for (index, part) in parts.iter().enumerate() {
                tools += usize::from(part.role == PartRole::Tool);
                if part.role == PartRole::Thinking && !part.text.trim().is_empty() {
                    thoughts.push((tools, index));
                }
            }
        }
        let shows_thoughts = !thoughts.is_empty();
        let mut thoughts = thoughts.into_iter().peekable();
        let holders = [Some(result), next.filter(|_| result.hit_call_limit())];
        let answer =
            |id: &str| holders.into_iter().flatten().find_map(|holder| Some((holder, holder.metadata()?.result(id)?)));
        let mut missing_results = 0;
        let mut calls_before = 0;
        for (number, round) in rounds.items() {
            if round.threadtrim.text() == marks::TYPED {
                let words = result.text(round.response, lenient::string);
                self.push(Content::Interjection(words), BlockLocation::Round(number), Delivery::Sent);
                continue;
            }
            self.conversation.open_step(Usage::default());
            while let Some((_, index)) = thoughts.next_if(|(tools, _)| *tools <= calls_before) {
                self.add_displayed_thought(index, &parts[index]);
            }
            let calls: Vec<_> =
                round.tool_calls.items().map(|(index, call)| (index, call, answer(&call.id.text()))).collect();
            calls_before += calls.len();
            // Copilot leaves out a round of which no call has a result.
            let sent = calls.is_empty() || calls.iter().any(|(.., answer)| answer.is_some());
            if let Some(thought) = round.thinking.object()
                && !shows_thoughts
            {
                let delivery = Delivery::sent_if(sent && self.resends_thinking(round));
                self.push(
                    Content::Thinking(request::thought_text(thought.text).into()),
                    BlockLocation::Thinking(number),
                    delivery,
                );
            }
            if round.response.str().is_some_and(|text| !text.trim().is_empty()) {
                let location = BlockLocation::Round(number);
                let reply = self.block(Content::Reply(result.text(round.response, lenient::string)), location);
                self.push_block(Block { inserted: round.threadtrim_inserted.parse(), ..reply.sent_if(sent) }, location);
            }
            for (index, call, answer) in calls {
                let input = result.text(call.arguments, tools::decode_arguments);
                let mut call =
                    ToolCall::new(call.id.text().into(), call.name.text().into(), input, &tools::TOOL_SCHEMA);
                match answer {
                    Some((holder, answer)) => {
                        call.output = holder.text(answer, tools::decode_result);
                        (call.failed, call.images) = tools::failure_and_images(answer);
                        call.failed |= tools::has_failed_command(&call);
                        call.user_words =
                            (call.purpose() == ToolPurpose::Question && !call.failed).then(|| call.output.clone());
                    }
                    None => missing_results += 1,
                }
                self.push(
                    Content::Tool(Box::new(call)),
                    BlockLocation::Call(number, index),
                    Delivery::sent_if(answer.is_some()),
                );
            }
            let summary = self.summaries.remove(&*round.id.text()).map(String::from);
            // Older versions keep the summary in the round itself.
            let summary = summary.or_else(|| round.summary.str().map(String::from));
            if let Some(summary) = summary.filter(|summary| !summary.is_empty()) {
                self.conversation.compact_all();
                self.push(Content::Summary(summary.into()), BlockLocation::Summary(number), Delivery::Sent);
            }
        }
        for (_, index) in thoughts {
            self.add_displayed_thought(index, &parts[index]);
        }
        missing_results
    }

    /// Adds a call that is only displayed, and is in no round.
    fn add_displayed_call(&mut self, parts: &[ResponsePart], index: usize) {
        let part = &parts[index];
        let (name, input) = if part.role == PartRole::Tool {
            (if part.tool.is_empty() { "tool" } else { &part.tool }, serde_json::json!({"message": part.text}))
        } else {
            let mut edit = parts.iter().skip(index).take_while(|part| part.role == PartRole::Edit);
            ("edit", serde_json::json!({"filePath": edit.find(|part| !part.text.is_empty()).map(|part| &part.text)}))
        };
        let call = ToolCall::new(part.call_id.clone(), name.to_owned(), input.to_string().into(), &tools::TOOL_SCHEMA);
        self.push(Content::Tool(Box::new(call)), BlockLocation::Displayed(index), Delivery::DisplayOnly);
    }
}

/// The counts of the request's last call to the model. Versions of Copilot put them in three places.
fn usage(request: &mut Node, result: StoredResult) -> Usage {
    let mut own = |key| parse::<Raw>(&member(request, key)).count();
    let counts = [
        result.metadata().map(|metadata| (metadata.prompt_tokens.count(), metadata.output_tokens.count())),
        result.outcome.usage.object().map(|usage| (usage.prompt_tokens.count(), usage.completion_tokens.count())),
        Some((own("promptTokens"), own("completionTokens"))),
    ];
    let (input, output) = counts.into_iter().flatten().find(|(input, _)| *input > 0).unwrap_or_default();
    Usage::new(input, output)
}

/// The attachments of a request.
pub fn variables(request: &mut Node) -> Option<&mut Vec<Node>> {
    request.get("variableData")?.get("variables")?.as_array()
}

pub fn is_image(variable: &mut Node) -> bool {
    member(variable, "kind") == "\"image\"" || member(variable, "isImage") == "true"
}

fn attached_images(request: &mut Node) -> Vec<Image> {
    let mut images = Vec::new();
    for variable in variables(request).into_iter().flatten() {
        if is_image(variable) {
            let media_type = variable.get_str("mimeType").unwrap_or_else(|| "image/png".into());
            let data = variable.get("value").and_then(|value| value.get_str("$base64"));
            images.push(Image::from_base64(&media_type, data.unwrap_or_default().into()));
        }
    }
    images
}
