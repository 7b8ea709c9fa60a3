//! Tolerant JSON: logs in any layout, strings with half an emoji, and values carried without being parsed.

mod batches;
pub mod lenient;
mod node;
pub mod records;
pub mod stream;
mod string;
mod verbatim;

use serde_json::Value;

pub use node::{Node, Object};
pub use string::{Str, mend_surrogates};
pub use verbatim::Verbatim;

/// Cuts the white space and NULs that editors and crashes leave around a value.
pub fn trim(bytes: &[u8]) -> &[u8] {
    let start = bytes.iter().position(|&byte| is_content(byte)).unwrap_or(bytes.len());
    trim_end(&bytes[start..])
}

fn trim_end(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|&byte| is_content(byte)).map_or(0, |last| last + 1)]
}

fn is_content(byte: u8) -> bool {
    !byte.is_ascii_whitespace() && byte != 0
}

/// As `serde_json::from_slice`, but checks the UTF-8 in one fast pass instead of value by value.
pub fn from_bytes<'a, T: serde::Deserialize<'a>>(json: &'a [u8]) -> serde_json::Result<T> {
    serde_json::from_str(simdutf8::basic::from_utf8(json).map_err(serde::de::Error::custom)?)
}

/// Removes the white space between the tokens of valid JSON.
pub fn minify(json: &[u8]) -> Vec<u8> {
    let mut in_string = false;
    let mut escaped = false;
    let mut kept = Vec::with_capacity(json.len());
    for &byte in json {
        if byte == b'"' && !escaped {
            in_string = !in_string;
        }
        escaped = in_string && byte == b'\\' && !escaped;
        if in_string || !byte.is_ascii_whitespace() {
            kept.push(byte);
        }
    }
    kept
}

/// The strings in a value, in order, but for those under a key in `skipped`.
pub fn strings<'a>(value: &'a Value, skipped: &[&str]) -> Vec<&'a str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(|item| strings(item, skipped)).collect(),
        Value::Object(members) => {
            let wanted = members.iter().filter(|(key, _)| !skipped.contains(&key.as_str()));
            wanted.flat_map(|(_, member)| strings(member, skipped)).collect()
        }
        _ => Vec::new(),
    }
}

/// JSON in one spelling, so that its size does not depend on what saved the file.
pub fn canonical(json: &[u8]) -> std::borrow::Cow<'_, str> {
    serde_json::from_slice::<Value>(json).map_or_else(|_| crate::text::decode(json), |value| value.to_string().into())
}
