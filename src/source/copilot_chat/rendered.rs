//! `renderedUserMessage`: the prompt as the model gets it, inside the context that Copilot adds.

use std::borrow::Cow;
use std::ops::Range;

use serde::Deserialize;

use super::BlockLocation;
use crate::json::Node;
use crate::json::lenient::{Raw, Shape};
use crate::model::{Image, marks};

const OPEN: &str = "<userRequest>\n";
const CLOSE: &str = "\n</userRequest>";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct RenderedPart<'a> {
    text: Raw<'a>,
    image_url: Shape<'a, ImageUrl<'a>>,
    document_data: Shape<'a, RenderedDocument<'a>>,
    /// [`marks::ROLE_KEY`]
    threadtrim: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ImageUrl<'a> {
    url: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct RenderedDocument<'a> {
    media_type: Raw<'a>,
    data: Raw<'a>,
}

#[derive(Default)]
pub struct RenderedMessage {
    /// The marks that one of our clones has in place of attachments that were cut.
    pub marks: Vec<String>,
    pub before: String,
    pub prompt: String,
    pub after: String,
    /// The pictures, with `None` for one that is only a link to GitHub's copy.
    pub images: Vec<Option<Image>>,
    pub documents: Vec<Image>,
}

impl RenderedMessage {
    pub fn read(json: &[u8], typed: &str) -> Option<Self> {
        let parts = serde_json::from_slice::<Shape<RenderedPart>>(json).ok()?;
        let whole = match &parts {
            Shape::String(text) => text.clone(),
            Shape::List(_) => Cow::Owned(parts.objects().map(|part| part.text.text()).collect()),
            _ => return None,
        };
        let (marks, text) = marks::leading(&whole, typed);
        let is_bare = parts.objects().any(|part| part.threadtrim.text() == marks::TYPED);
        let range = if is_bare { 0..text.len() } else { locate(text, typed) };
        let document =
            |data: &RenderedDocument| Image::from_base64(&data.media_type.text(), (*data.data.text()).into());
        Some(Self {
            marks: marks.into_iter().map(str::to_owned).collect(),
            before: text.get(..range.start)?.to_owned(),
            after: text.get(range.end..)?.to_owned(),
            prompt: text.get(range)?.to_owned(),
            images: parts
                .objects()
                .filter_map(|part| Some(inline_image(&part.image_url.object()?.url.text())))
                .collect(),
            documents: parts.objects().filter_map(|part| part.document_data.object()).map(document).collect(),
        })
    }
}

/// Where the prompt lies in the rendered text. Copilot rewrites references in a prompt, so the tags around it can be
/// the only guide.
fn locate(text: &str, typed: &str) -> Range<usize> {
    if text == typed {
        return 0..text.len();
    }
    let typed_at = |start: usize| start..start + typed.len();
    if let Some(start) = text.rfind(&format!("{OPEN}{typed}{CLOSE}")) {
        return typed_at(start + OPEN.len());
    }
    if let Some(open) = text.find(OPEN)
        && let Some(close) = text.rfind(CLOSE)
        && open + OPEN.len() <= close
    {
        return open + OPEN.len()..close;
    }
    text.rfind(typed).map_or(0..text.len(), typed_at)
}

pub fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type, image.base64().get())
}

fn inline_image(url: &str) -> Option<Image> {
    let (media_type, data) = url.strip_prefix("data:")?.split_once(";base64,")?;
    Some(Image::from_base64(media_type, data.into()))
}

/// Keeps the pictures and documents that `kept` returns. A link can expire, so a picture at hand takes its place.
pub fn keep_attachments<'a>(message: &mut Node, kept: impl Fn(BlockLocation) -> Option<&'a Image>) {
    let Some(parts) = message.as_array() else { return };
    let mut images = 0;
    let mut documents = 0;
    for mut part in std::mem::take(parts) {
        if let Some(link) = part.get("imageUrl").filter(|link| !link.is_null()) {
            images += 1;
            let Some(image) = kept(BlockLocation::Image(images - 1)) else { continue };
            if image.encoded_bytes > 0 && !link.get_str("url").is_some_and(|url| url.starts_with("data:")) {
                link.set("url", Node::new(data_url(image)));
            }
        } else if part.get("documentData").is_some_and(|data| !data.is_null()) {
            documents += 1;
            if kept(BlockLocation::Document(documents - 1)).is_none() {
                continue;
            }
        }
        parts.push(part);
    }
}

/// How a prompt stands in its rendered message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PromptForm {
    InContext,
    /// It has no context, and so no tags that say where it is. A mark of ours tells the reader so.
    Bare,
}

/// Puts `text` in place of all the message's text.
pub fn set_text(message: &mut Node, text: String, form: PromptForm) {
    let Some(parts) = message.as_array() else {
        *message = Node::new(text);
        return;
    };
    parts.retain_mut(|part| part.get("text").is_none());
    let part = parts.insert_mut(0, Node::new(serde_json::json!({"type": 1, "text": text})));
    if form == PromptForm::Bare {
        part.set(marks::ROLE_KEY, Node::new(marks::TYPED));
    }
}
