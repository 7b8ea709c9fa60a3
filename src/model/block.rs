//! The smallest piece of a conversation that can be kept or cut.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::marks::{self, Inserted};
use super::{BlockIndex, Image, ItemId, Text, ToolCall, ToolPurpose};
use crate::text;

/// One prompt, reply, thought, tool call or attachment.
#[derive(Debug, Clone)]
pub struct Block {
    /// The block's kind, with its text or its call.
    pub content: Content,
    /// What the model gets, where that differs from what is shown: a slash command's markup.
    pub(crate) sent_as: Option<Box<Text>>,
    /// False for what the client shows but never sends, such as a cancelled call.
    pub(crate) sent: bool,
    /// The [`Content::Summary`] that replaced this block in the context.
    pub(crate) compacted_by: Option<BlockIndex>,
    /// For a shortened copy or a mark that a trim put into the context, that trim. Such a block is sent, but it is no
    /// part of the session's history.
    pub(crate) enters_at: Option<BlockIndex>,
    pub(crate) origin: RecordPosition,
    pub(crate) id: ItemId,
    pub(crate) policy: ClonePolicy,
    /// What injected text is for, such as a skill or a plan. A call has [`ToolCall::purpose`] instead.
    pub(crate) purpose: ToolPurpose,
    /// The length of the encrypted form in which thinking or an encrypted summary is sent. The block's text is then at
    /// most a digest of what the model gets.
    pub(crate) signature_chars: u32,
    /// What the block is, if it is a reply that we put into a clone.
    pub(crate) inserted: Option<Box<Inserted>>,
    /// The number that an earlier clone gave the block, which any cut of it bears.
    pub(crate) cut_number: Option<u32>,
}

/// What a reader knows about how a clone may hold a block.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum ClonePolicy {
    /// Replies and results may be cut in pieces, and anything else stays or goes whole.
    #[default]
    Ordinary,
    /// Injected text that may be cut in pieces.
    Divisible,
    /// Injected text that may be cut in pieces, but whose record cannot be empty, so at least a mark stays.
    Required,
    /// A reply that no model wrote, and that only keeps the user and the model in turn.
    Placeholder,
    /// A note of the client's, or of ours, that was true only at its time. No clone holds it.
    Transient,
    /// No clone holds it, but the client adds it again.
    Regenerated,
    /// The API refuses its form, so a clone holds it as plain text.
    AsPlainText,
    /// A summary that only the model can read. It stays whole, unless its compaction is undone.
    Encrypted,
}

/// Where a block lies in its file. Only its store knows what the two numbers mean.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct RecordPosition {
    pub record: usize,
    pub part: usize,
}

/// The kinds of [`Block`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Content {
    /// What a person typed to open a turn. Empty when they sent only an image.
    Prompt(Text),
    /// What a person typed while the model worked.
    Interjection(Text),
    /// The model's prose, in Markdown.
    Reply(Text),
    /// The model's reasoning. Empty when the client stored only a signature.
    Thinking(Text),
    /// A call together with its result, so that they share a fate.
    Tool(Box<ToolCall>),
    /// A picture or document attached to a prompt.
    Image(Image),
    /// Text that the client added on the user's side.
    Injected {
        /// A few words for a folded card: `Reminder`, `Local command`, `Attached file`.
        label: &'static str,
        /// All of it.
        text: Text,
    },
    /// A compaction's summary. It stands where it is sent, so it precedes the messages that the compaction preserved.
    Summary(Text),
    /// An error that the client showed in place of a reply.
    Notice(Text),
    /// Content of a kind that we do not know, such as a server-side tool, as JSON. It counts as tool traffic.
    Opaque(Text),
}

/// The variant of a block's [`Content`], under its name in JSON answers and in a cut folder's index.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum BlockKind {
    Prompt,
    Interjection,
    Reply,
    Thinking,
    Tool,
    Image,
    Injected,
    Compaction,
    Error,
    #[serde(other)]
    Other,
}

impl std::fmt::Display for BlockKind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        // A formatter is a serializer that writes a variant's name.
        self.serialize(formatter)
    }
}

/// The [`Block::digest`] of a block with this text and, if it is a call, these arguments.
pub(crate) fn digest(arguments: Option<&Text>, text: &Text) -> u32 {
    let mut checksum = crc32fast::Hasher::new();
    for part in arguments.into_iter().chain([text]) {
        // Clients trim a message's ends.
        checksum.update(part.get().trim().as_bytes());
    }
    checksum.finalize()
}

impl Block {
    pub(crate) fn new(content: Content, origin: RecordPosition, id: ItemId) -> Self {
        Self {
            sent: !matches!(content, Content::Notice(_)),
            content,
            sent_as: None,
            compacted_by: None,
            enters_at: None,
            origin,
            id,
            policy: ClonePolicy::Ordinary,
            purpose: ToolPurpose::Other,
            signature_chars: 0,
            inserted: None,
            cut_number: None,
        }
    }

    pub(crate) fn with_policy(self, policy: ClonePolicy) -> Self {
        Self { policy, ..self }
    }

    /// The name by which a recipe picks it.
    pub fn id(&self) -> ItemId {
        self.id
    }

    pub(crate) fn kind(&self) -> BlockKind {
        match self.content {
            Content::Prompt(_) => BlockKind::Prompt,
            Content::Interjection(_) => BlockKind::Interjection,
            Content::Reply(_) => BlockKind::Reply,
            Content::Thinking(_) => BlockKind::Thinking,
            Content::Tool(_) => BlockKind::Tool,
            Content::Image(_) => BlockKind::Image,
            Content::Injected { .. } => BlockKind::Injected,
            Content::Summary(_) => BlockKind::Compaction,
            Content::Notice(_) => BlockKind::Error,
            Content::Opaque(_) => BlockKind::Other,
        }
    }

    /// One line that tells the block from its neighbours. Paths leave out the project's folder.
    pub(crate) fn label(&self, project: Option<&str>) -> String {
        let start = |text: &Text| text::one_line(&text.get(), text::TITLE_CHARS);
        match &self.content {
            Content::Tool(call) => {
                let target = text::relative_to(&call.action().target, project.unwrap_or_default());
                text::one_line(&format!("{} {target}", call.name), text::TITLE_CHARS)
            }
            Content::Image(Image { media_type, pixels: Some((width, height)), .. }) => {
                text::one_line(&format!("{media_type} {width}×{height}"), text::TITLE_CHARS)
            }
            Content::Image(image) => text::one_line(&image.media_type, text::TITLE_CHARS),
            Content::Injected { label, .. } => (*label).to_owned(),
            Content::Thinking(text) if text.is_blank() => "Hidden thinking".to_owned(),
            _ => start(self.text()),
        }
    }

    pub(crate) fn purpose(&self) -> ToolPurpose {
        self.tool().map_or(self.purpose, ToolCall::purpose)
    }

    /// The block's picture, or the pictures in a call's result.
    pub(crate) fn images(&self) -> &[Image] {
        match &self.content {
            Content::Tool(call) => &call.images,
            Content::Image(image) => std::slice::from_ref(image),
            _ => &[],
        }
    }

    pub(crate) fn has_flawed_image(&self) -> bool {
        self.images().iter().any(|image| image.flaw.is_some())
    }

    pub(crate) fn sent_if(self, sent: bool) -> Self {
        Self { sent, ..self }
    }

    /// Whether the client would send it if the session were resumed now.
    pub fn in_context(&self) -> bool {
        self.sent && self.compacted_by.is_none()
    }

    /// The block's text; for a tool call, the output. An image has none.
    pub fn text(&self) -> &Text {
        static NONE: LazyLock<Text> = LazyLock::new(Text::default);
        match &self.content {
            Content::Prompt(text)
            | Content::Interjection(text)
            | Content::Reply(text)
            | Content::Thinking(text)
            | Content::Injected { text, .. }
            | Content::Summary(text)
            | Content::Notice(text)
            | Content::Opaque(text) => text,
            Content::Tool(call) => &call.output,
            Content::Image(_) => &NONE,
        }
    }

    /// The text that the model gets.
    pub(crate) fn sent_text(&self) -> &Text {
        self.sent_as.as_deref().unwrap_or_else(|| self.text())
    }

    /// The call, if it is one.
    pub fn tool(&self) -> Option<&ToolCall> {
        match &self.content {
            Content::Tool(call) => Some(call),
            _ => None,
        }
    }

    /// Whether the block stands for a trim: a compaction for which a plugin supplied the history in place of a summary.
    pub(crate) fn is_trim(&self) -> bool {
        matches!(self.content, Content::Summary(_)) && !self.sent
    }

    /// Whether the block is part of what happened in the session, and not a copy that a trim made.
    pub(crate) fn is_history(&self) -> bool {
        self.enters_at.is_none()
    }

    /// Whether a client can add such a block to a session in which the user does nothing but open it and leave.
    pub(crate) fn is_from_client(&self) -> bool {
        match self.content {
            Content::Injected { label, .. } => !label.starts_with("Shell"),
            Content::Notice(_) => true,
            _ => self.policy == ClonePolicy::Placeholder,
        }
    }

    /// Whether the block is our note that explains the marks.
    pub(crate) fn is_note(&self) -> bool {
        matches!(self.inserted.as_deref(), Some(Inserted::Note { .. }))
    }

    /// Whether the block is a digest, which our hook has added after a compaction.
    pub(crate) fn is_digest(&self) -> bool {
        matches!(&self.content, Content::Injected { text, .. } if text.opens_with(marks::NOTE_OPENING))
    }

    /// Whether the block is a mark of ours, in the place of blocks that were cut whole.
    pub(crate) fn is_mark(&self) -> bool {
        self.inserted.as_deref() == Some(&Inserted::Mark)
    }

    /// A checksum of what the block sends, which stays the same however a client saves the session again.
    pub(crate) fn digest(&self) -> u32 {
        digest(self.tool().map(|call| &call.input), self.sent_text())
    }

    /// Whether the model produced it.
    pub(crate) fn is_from_model(&self) -> bool {
        matches!(self.content, Content::Reply(_) | Content::Thinking(_) | Content::Tool(_) | Content::Opaque(_))
    }
}
