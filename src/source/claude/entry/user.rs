//! Reads a line on the user's side: a prompt, injected text, results or an attachment.

use serde::Deserialize;

use super::{ANSWERED, EntryReader, EntryRole, ToolResult, is_blank};
use crate::json::lenient::{Raw, Shape};
use crate::model::{Block, ClonePolicy, Content, Image, ItemId, ProblemKind, RecordPosition, Text, ToolPurpose, marks};
use crate::source::ReadDepth;
use crate::source::claude::markup::{self, Injection, TextPiece};
use crate::source::claude::wire::{ApiMessage, ClaudeLine, ContentPart};
use crate::source::claude::{attachment, tools, user_words};

/// Who wrote the text of a user entry.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sender {
    Person,
    /// A person, while the model worked.
    MidTurn,
    Client,
}

#[derive(Default, Deserialize)]
struct MessageOrigin {
    kind: Option<String>,
}

impl EntryReader<'_> {
    pub(super) fn read_user(&mut self, line: &ClaudeLine, message: &ApiMessage) -> EntryRole {
        let parts = || message.content.items();
        let has_results = parts().any(|(_, part)| part.r#type.text() == "tool_result");
        if has_results && self.depth == ReadDepth::Prompts {
            return EntryRole::Results;
        }
        let mut texts: Vec<_> =
            parts().filter(|(_, part)| part.r#type.text() == "text").map(|(_, part)| part.text.text()).collect();
        if let Shape::String(text) = &message.content {
            texts.push(text.clone());
        }
        if texts.iter().any(|text| text.trim().is_empty()) || (texts.is_empty() && parts().next().is_none()) {
            self.entry.problems.push(ProblemKind::EmptyContent);
        }
        if line.is_compact_summary.is_true() {
            self.push(Content::Summary(texts.join("\n").into()), 0);
            return EntryRole::Summary;
        }
        let origin = || line.origin.parse::<MessageOrigin>().kind;
        let sender = if line.threadtrim.text() == marks::TYPED {
            Sender::MidTurn
        } else if line.is_meta.is_true() || origin().is_some_and(|kind| kind != "human") {
            Sender::Client
        } else if has_results {
            Sender::MidTurn
        } else {
            Sender::Person
        };
        self.entry.opens_turn = line.threadtrim.str().map(|role| role == ANSWERED);
        let role_without_text = if has_results { EntryRole::Results } else { EntryRole::OtherUserContent };
        // Our mark for an attachment is a part beside the prompt, or a line that opens no turn. A person may type one too.
        let may_hold_marks = texts.len() > 1 || sender == Sender::Client || line.is_copy();
        let mut pieces = Vec::new();
        for text in &texts {
            if may_hold_marks && marks::numbers(text).is_some() {
                pieces.push(TextPiece::Injected(Injection::CutMark, text));
            } else {
                pieces.extend(markup::split(text));
            }
        }
        let mut role = self.push_user_texts(&pieces, sender, role_without_text);
        for (index, part) in parts() {
            match &*part.r#type.text() {
                "text" => {}
                "tool_result" => self.read_result(part, index),
                "image" | "document" => {
                    if role == EntryRole::OtherUserContent && sender == Sender::Person {
                        role = EntryRole::Prompt;
                        self.push_piece(Content::Prompt(Text::default()), self.entry.blocks.len());
                    }
                    self.push_image(part, index);
                }
                _ => self.push_opaque(part, index),
            }
        }
        // The writer skips these ranges when a stub replaces the output.
        if let [Shape::Object(only)] = message.content.list()
            && !self.entry.results.is_empty()
        {
            let outputs = [only.content, line.tool_use_result].into_iter().filter(|output| output.is_present());
            self.entry.record.outputs = outputs.filter_map(|output| self.range_in_line(output.json())).collect();
            self.entry.record.outputs.sort_by_key(|place| place.start);
        }
        role
    }

    /// Adds the blocks of a user entry's text. Returns the entry's role, which is `role` unless the text changes it.
    fn push_user_texts(&mut self, pieces: &[TextPiece], sender: Sender, mut role: EntryRole) -> EntryRole {
        let typed =
            pieces.iter().filter_map(|piece| if let TextPiece::Typed(text) = piece { Some(*text) } else { None });
        // All typed pieces make one block, which stands where the first of them does.
        let mut typed = Some(typed.collect::<Vec<_>>().join("\n"));
        for (number, piece) in pieces.iter().enumerate() {
            let (kind, text) = match *piece {
                TextPiece::Typed(text) | TextPiece::Command(text) if sender == Sender::Client => {
                    (Injection::Unwrapped, text)
                }
                TextPiece::Command(text) => (Injection::Command, text),
                TextPiece::Injected(kind, text) => (kind, text),
                TextPiece::Typed(_) => {
                    let Some(text) = typed.take() else { continue };
                    if sender == Sender::MidTurn {
                        self.push_piece(Content::Interjection(text.into()), number);
                    } else {
                        role = EntryRole::Prompt;
                        self.push_piece(Content::Prompt(text.into()), number);
                    }
                    continue;
                }
            };
            match (role, kind) {
                (EntryRole::OtherUserContent, Injection::Command) => role = EntryRole::Command,
                (EntryRole::OtherUserContent, Injection::CommandOutput) => role = EntryRole::CommandOutput,
                _ => {}
            }
            let block = self.push_piece(kind.content(text), number);
            // Beside a prompt, what is left of a divided piece would read as typed.
            if pieces.len() == 1 && kind.is_divisible() {
                block.policy = ClonePolicy::Divisible;
            }
            if kind == Injection::TaskNotification {
                block.purpose = ToolPurpose::Delegate;
            } else {
                block.purpose = markup::purpose(text);
            }
        }
        role
    }

    /// Adds one of the pieces into which a user's text falls.
    fn push_piece(&mut self, content: Content, piece: usize) -> &mut Block {
        self.push_as(content, 0, ItemId::new(self.ordinal, 0, piece))
    }

    fn push_image(&mut self, part: &ContentPart, index: usize) {
        if self.depth == ReadDepth::Full {
            let image = self.read_media(part);
            self.push_beside_text(Content::Image(image), index);
        }
    }

    fn read_media(&mut self, part: &ContentPart) -> Image {
        let media = part.source.object();
        let kind = media.and_then(|media| media.media_type.str()).unwrap_or_else(|| part.r#type.text());
        let data = media.filter(|media| media.r#type.text() != "text").map(|media| self.string(media.data));
        Image::from_base64(&kind, data.unwrap_or_default())
    }

    fn read_result(&mut self, part: &ContentPart, index: usize) {
        let content = part.content.json();
        let id = ItemId::new(self.ordinal, index + 1, 0);
        let decoded = user_words::may_be_in(content).then(|| tools::decode_content(content.as_bytes()));
        let user_words = decoded.as_deref().and_then(user_words::find).map(Text::from);
        if self.depth < ReadDepth::Full {
            // A shallow reading has no calls to hold the user's words, and a search must still find them.
            if let Some(user_words) = user_words {
                self.push_as(Content::Interjection(user_words), index, id);
            }
            return;
        }
        let inner: Shape<ContentPart> = if content.starts_with('[') { part.content.parse() } else { Shape::Other };
        let of_type = |wanted: &'static [&str]| inner.objects().filter(|part| wanted.contains(&&*part.r#type.text()));
        let failed = part.is_error.is_true();
        let mut output = Text::encoded(self.owned_bytes(content), tools::decode_content);
        // The API refuses content of another type, a blank text part, and an error that has no text.
        let problem = if !(content.is_empty() || content.starts_with(['"', '['])) {
            Some(ProblemKind::MalformedContent)
        } else if of_type(&["text"]).any(|part| is_blank(part.text))
            || (failed && matches!(content, "" | "\"\"" | "[]"))
        {
            if output.get().trim().is_empty() {
                output = "(no output)".into();
            }
            Some(ProblemKind::EmptyContent)
        } else {
            None
        };
        self.entry.problems.extend(problem);
        let call_id = part.tool_use_id.text().into();
        let mut result =
            ToolResult { id, call_id, user_words, loaded_tools: 0, output, failed, images: Vec::new(), origin: None };
        if problem.is_none() {
            result.origin = Some(RecordPosition { record: self.index, part: index });
            result.images = of_type(&["image", "document"]).map(|part| self.read_media(part)).collect();
            result.loaded_tools = u32::try_from(of_type(&["tool_reference"]).count()).unwrap_or(u32::MAX);
        }
        self.entry.results.push(result);
    }

    pub(super) fn read_attachment(&mut self, line: &ClaudeLine) -> EntryRole {
        let Some(attached) = line.attachment.object() else { return EntryRole::Link };
        let Some((label, policy)) = attachment::classify(attached, line) else { return EntryRole::Link };
        if attached.r#type.text() == "queued_command" && attached.command_mode.str().is_none_or(|mode| mode == "prompt")
        {
            self.push_queued_prompt(attached.prompt);
        } else if self.depth == ReadDepth::Full {
            let text = attachment::text(line, self.json);
            if policy == ClonePolicy::Ordinary || text.len() >= attachment::MIN_TRANSIENT_BYTES {
                let block = self.push(Content::Injected { label, text: text.into() }, 0);
                block.policy = policy;
                block.purpose = match &*attached.r#type.text() {
                    "invoked_skills" => ToolPurpose::Skill,
                    "plan_file_reference" => ToolPurpose::Plan,
                    "queued_command" => ToolPurpose::Delegate,
                    _ => ToolPurpose::Other,
                };
            }
        }
        EntryRole::OtherUserContent
    }

    /// Adds a prompt that was typed while the model worked, and the marks that an earlier clone put in it.
    fn push_queued_prompt(&mut self, prompt: Raw) {
        let parts: Shape<ContentPart> = prompt.parse();
        let texts = parts.objects().filter_map(|part| part.text.str());
        let (cuts, typed): (Vec<_>, Vec<_>) = texts.partition(|text| marks::numbers(text).is_some());
        let typed = if matches!(parts, Shape::List(_)) { typed.join("\n").into() } else { prompt.text() };
        self.push_piece(Content::Interjection((*typed).into()), 0);
        for (number, mark) in (1..).zip(cuts) {
            self.push_piece(Injection::CutMark.content(&mark), number);
        }
        for (index, part) in parts.items().filter(|(_, part)| part.r#type.text() == "image") {
            self.push_image(part, index);
        }
    }

    pub(super) fn read_local_command(&mut self, line: &ClaudeLine) -> EntryRole {
        let text = self.string(line.content);
        self.push(Content::Injected { label: "Local command", text }, 0);
        EntryRole::CommandOutput
    }
}
