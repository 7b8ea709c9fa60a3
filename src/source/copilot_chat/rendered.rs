//! `renderedUserMessage`: the prompt as the model gets it, inside the context that Copilot adds.

use std::ops::Range;

use serde::Deserialize;

use crate::json::Node;
use crate::json::lenient::{Raw, Shape};
use crate::model::Image;

const OPEN: &str = "<userRequest>\n";
const CLOSE: &str = "\n</userRequest>";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Part<'a> {
    text: Raw<'a>,
    image_url: Shape<'a, ImageUrl<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ImageUrl<'a> {
    url: Raw<'a>,
}

pub struct Rendered {
    pub before: String,
    pub prompt: String,
    pub after: String,
    pub images: Vec<Image>,
}

impl Rendered {
    pub fn read(json: &[u8], typed: &str) -> Option<Self> {
        let (mut text, images) = match serde_json::from_slice::<Shape<Part>>(json).ok()? {
            Shape::String(text) => (text.into_owned(), Vec::new()),
            parts @ Shape::List(_) => {
                let images = parts.objects().filter_map(|part| Some(image(&part.image_url.object()?.url.text())));
                (parts.objects().map(|part| part.text.text()).collect(), images.collect())
            }
            _ => return None,
        };
        let place = locate(&text, typed);
        let after = text.split_off(place.end);
        let prompt = text.split_off(place.start);
        Some(Self { before: text, prompt, after, images })
    }
}

/// Copilot rewrites references in a prompt, so its tags can be the only guide.
fn locate(text: &str, typed: &str) -> Range<usize> {
    let at = |start: usize| start..start + typed.len();
    let exact = text.rfind(&format!("{OPEN}{typed}{CLOSE}")).map(|start| at(start + OPEN.len()));
    let tagged = || Some(text.find(OPEN)? + OPEN.len()..text.rfind(CLOSE)?).filter(|place| place.start <= place.end);
    let whole = 0..text.len();
    if text == typed { whole } else { exact.or_else(tagged).or_else(|| text.rfind(typed).map(at)).unwrap_or(whole) }
}

fn image(url: &str) -> Image {
    let inline = url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
    let (media_type, data) = inline.unwrap_or(("image/png", ""));
    Image::from_base64(media_type, data)
}

/// Puts `text` in place of the message's text, and keeps the pictures that `keeps_image` names.
pub fn rewrite(message: &mut Node, text: String, keeps_image: impl Fn(usize) -> bool) {
    let Some(parts) = message.as_array() else { return *message = Node::new(text) };
    let mut images = 0..;
    parts.retain_mut(|part| match part.get("imageUrl") {
        Some(_) => images.next().is_some_and(&keeps_image),
        None => part.get("text").is_none(),
    });
    parts.insert(0, Node::new(serde_json::json!({"type": 1, "text": text})));
}
