//! Mends a call with an argument whose name the API refuses, and with it every later request of the thread.

use bytes::Bytes;
use serde_json::Value;

use super::wire::HistoryItem;
use crate::json::Node;
use crate::text;

const LONGEST_NAME_CHARS: usize = 256;

/// Such a name is a model's runaway output, so its start is enough.
const KEPT_CHARS: usize = 64;

/// The item with its overlong names shortened, if it has any. `json` is the text that `item` was read from.
pub fn with_short_names(json: &Bytes, item: &HistoryItem) -> Option<Bytes> {
    if item.arguments.json().len() <= LONGEST_NAME_CHARS {
        return None;
    }
    // A function's arguments are JSON in a string, and those of a search for tools are an object.
    let in_string = item.arguments.str();
    let mut arguments: Value = serde_json::from_str(in_string.as_deref().unwrap_or(item.arguments.json())).ok()?;
    if !shorten_names(&mut arguments) {
        return None;
    }
    let mut mended = Node::Raw(json.clone());
    mended.set("arguments", if in_string.is_some() { Node::new(arguments.to_string()) } else { Node::new(arguments) });
    Some(mended.to_bytes())
}

/// Returns whether any name was too long.
fn shorten_names(value: &mut Value) -> bool {
    let mut is_changed = false;
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| is_changed |= shorten_names(item)),
        Value::Object(members) => {
            for (mut name, mut member) in std::mem::take(members) {
                is_changed |= shorten_names(&mut member);
                if name.chars().count() > LONGEST_NAME_CHARS {
                    name = text::head(&name, KEPT_CHARS).to_owned();
                    is_changed = true;
                }
                members.insert(name, member);
            }
        }
        _ => {}
    }
    is_changed
}
