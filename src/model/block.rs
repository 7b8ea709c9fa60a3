//! The smallest piece of a conversation that can be kept or cut.

use std::sync::LazyLock;

use super::{Image, ItemId, Purpose, Text, ToolCall};
use crate::text;

/// One prompt, reply, thought, tool call or attachment.
#[derive(Debug, Clone)]
pub struct Block {
    /// What it is.
    pub content: Content,
    /// What the model gets, where that differs from what is shown: a slash command's markup.
    pub(crate) sent_as: Option<Box<Text>>,
    /// False for what the client shows but never sends, such as a cancelled call.
    pub(crate) sent: bool,
    /// The index of the [`Content::Summary`] that replaced it.
    pub(crate) forgotten_at: Option<usize>,
    pub(crate) origin: Origin,
    pub(crate) id: ItemId,
    pub(crate) keeping: Keeping,
    /// What injected text is for. A call's own is in its vocabulary.
    pub(crate) purpose: Purpose,
    /// For thinking or a sealed summary, the length of the signature that holds it. The text is at most a summary.
    pub(crate) signature_chars: u32,
}

/// What a reader knows about how a clone may hold a block.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Keeping {
    /// Replies and results may be cut in pieces, and anything else stays or goes whole.
    #[default]
    Usual,
    /// Injected text that may be cut in pieces.
    Divisible,
    /// The same, but its record cannot do without it, so at least a mark stays.
    Required,
    /// A reply that no model wrote.
    Filler,
    /// A passing note of the client's, or of ours. No clone holds it.
    Passing,
    /// No clone holds it, but the client adds it again.
    Regenerated,
    /// The API refuses its form, so a clone holds it as plain text.
    Refused,
    /// A summary that only the model can read. It stays whole, unless its compaction is undone.
    Sealed,
}

/// Where a block lies in its file. Only its source can read this.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Origin {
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

impl Block {
    pub(crate) fn new(content: Content, origin: Origin, id: ItemId) -> Self {
        let sent = !matches!(content, Content::Notice(_));
        let keeping = Keeping::Usual;
        let purpose = Purpose::Other;
        Self { content, sent_as: None, sent, forgotten_at: None, origin, id, keeping, purpose, signature_chars: 0 }
    }

    pub(crate) fn kept(self, keeping: Keeping) -> Self {
        Self { keeping, ..self }
    }

    /// The name by which a recipe picks it.
    pub fn id(&self) -> ItemId {
        self.id
    }

    /// Its kind, as JSON names it.
    pub(crate) fn kind(&self) -> &'static str {
        match self.content {
            Content::Prompt(_) => "prompt",
            Content::Interjection(_) => "interjection",
            Content::Reply(_) => "reply",
            Content::Thinking(_) => "thinking",
            Content::Tool(_) => "tool",
            Content::Image(_) => "image",
            Content::Injected { .. } => "injected",
            Content::Summary(_) => "compaction",
            Content::Notice(_) => "error",
            Content::Opaque(_) => "other",
        }
    }

    /// One line that tells it from its neighbours. Paths leave out the project's folder.
    pub(crate) fn label(&self, project: Option<&str>) -> String {
        let start = |text: &Text| text::one_line(&text.get(), text::TITLE_CHARS);
        match &self.content {
            Content::Tool(call) => {
                let target = text::below(&call.action().target, project.unwrap_or_default());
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

    pub(crate) fn purpose(&self) -> Purpose {
        self.tool().map_or(self.purpose, ToolCall::purpose)
    }

    /// The picture that it is, or those in its result.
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
        self.sent && self.forgotten_at.is_none()
    }

    /// Its text; for a tool call, the output. An image has none.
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

    /// Whether the model produced it.
    pub(crate) fn is_from_model(&self) -> bool {
        matches!(self.content, Content::Reply(_) | Content::Thinking(_) | Content::Tool(_) | Content::Opaque(_))
    }
}
