//! The smallest piece of a conversation that can be kept or cut.

use std::sync::LazyLock;

use super::{Text, ToolCall};

/// One prompt, reply, thought, tool call or attachment.
#[derive(Debug, Clone)]
pub struct Block {
    /// What it is.
    pub content: Content,
    /// What the model gets, where that differs from what is shown: a slash command's markup.
    pub(crate) sent_as: Option<Box<Text>>,
    /// False for what the client shows but never sends, such as Copilot's thinking.
    pub(crate) sent: bool,
    /// The index of the [`Content::Summary`] that replaced it.
    pub(crate) forgotten_at: Option<usize>,
    pub(crate) origin: Origin,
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

/// What is known of a picture without drawing it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Image {
    /// Such as `image/png`.
    pub media_type: String,
    /// Its length in base64, which is what the API limits.
    pub encoded_bytes: u64,
    /// Width and height, where the header could be read.
    pub pixels: Option<(u32, u32)>,
}

impl Image {
    pub(crate) fn from_base64(media_type: &str, data: &str) -> Self {
        use base64::Engine;
        // A JPEG's size can follow a thumbnail of up to 64 KiB.
        let start = data.as_bytes().get(..128 * 1024).unwrap_or(data.as_bytes());
        let header = base64::engine::general_purpose::STANDARD.decode(start).unwrap_or_default();
        let size = imagesize::blob_size(&header).ok();
        let pixels = size.and_then(|size| Some((size.width.try_into().ok()?, size.height.try_into().ok()?)));
        Self { media_type: media_type.to_owned(), encoded_bytes: data.len() as u64, pixels }
    }

    /// Whether the API refuses it, and with it every later request of the session.
    pub fn is_oversized(&self) -> bool {
        self.media_type.starts_with("image/")
            && (self.encoded_bytes > 5 << 20 || self.pixels.is_some_and(|(width, height)| width.max(height) > 8000))
    }
}

impl Block {
    pub(crate) fn new(content: Content, origin: Origin) -> Self {
        let sent = !matches!(content, Content::Notice(_));
        Self { content, sent_as: None, sent, forgotten_at: None, origin }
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
