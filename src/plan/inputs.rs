//! The bulky arguments of a call. Each stays whole or goes with its key: a client takes what it finds there for the
//! truth, and a model imitates it.

use bytes::Bytes;

use crate::json::lenient::Raw;
use crate::json::{self, Node};
use crate::model::size::TextSize;
use crate::model::{Text, ToolCall, ToolPurpose};
use crate::text;

/// An argument that weighs less stays: some 100 tokens.
const BULKY_WEIGHT: u64 = 10_000;

/// Arguments that weigh so much have at least this many bytes.
const BULKY_BYTES: usize = 100;

/// One bulky argument.
#[derive(Debug)]
pub struct BulkyArgument {
    pub key: String,
    /// Whether it is text that an edit replaced.
    pub is_replaced: bool,
    json: Bytes,
}

impl BulkyArgument {
    /// Its text, or else its JSON.
    pub fn text(&self) -> String {
        let string = json::from_bytes::<Raw>(&self.json).ok().and_then(Raw::str);
        string.unwrap_or_else(|| text::decode(&self.json)).into_owned()
    }
}

fn parsed(call: &ToolCall) -> Node {
    Node::Raw(ToolCall::argument_bytes(&call.input))
}

pub fn bulky(call: &ToolCall) -> Vec<BulkyArgument> {
    if call.input.size().weight < BULKY_WEIGHT {
        return Vec::new();
    }
    let mut input = parsed(call);
    let mut found = Vec::new();
    for (key, value) in input.as_object().into_iter().flatten() {
        let json = value.to_bytes();
        // Without its file, a call would no longer say what it did.
        let is_target = matches!(call.purpose(), ToolPurpose::Read | ToolPurpose::Edit | ToolPurpose::Write)
            && json.len() == call.action().target.len() + 2;
        if json.len() >= BULKY_BYTES && !is_target && TextSize::measure(&text::decode(&json)).weight >= BULKY_WEIGHT {
            found.push(BulkyArgument {
                key: key.to_string(),
                is_replaced: call.schema.replaced.contains(&key.as_str()),
                json,
            });
        }
    }
    found
}

/// A call's arguments without some keys, and the line by which its result says so.
#[derive(Debug, Clone)]
pub struct ReducedInput {
    pub input: Text,
    pub line: String,
}

pub fn without(call: &ToolCall, keys: &[&str], mark: &str) -> Option<ReducedInput> {
    if keys.is_empty() {
        return None;
    }
    let mut input = parsed(call);
    input.remove(keys);
    let is_object = call.input.stored().first() == Some(&b'{');
    Some(ReducedInput {
        input: Text::encoded(input.to_bytes(), if is_object { json::canonical } else { text::decode }),
        line: format!("{mark} holds this call's {}.\n", text::one_line(&keys.join(", "), text::PHRASE_CHARS)),
    })
}
