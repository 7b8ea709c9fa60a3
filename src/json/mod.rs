//! Tolerant JSON: lines of any length, strings with half an emoji, and values carried without being parsed.

mod clean;
pub mod lenient;
mod lines;
mod node;
mod string;

pub use clean::{clean, is_indented, minify, values};
pub use lines::Lines;
pub use node::{Node, Object};
pub use string::{Str, mend_surrogates};

/// Cuts the white space and NULs that editors and crashes leave around a value.
pub fn trim(bytes: &[u8]) -> &[u8] {
    let content = |byte: &u8| !byte.is_ascii_whitespace() && *byte != 0;
    match (bytes.iter().position(content), bytes.iter().rposition(content)) {
        (Some(first), Some(last)) => &bytes[first..=last],
        _ => &[],
    }
}

/// Why a record could not be parsed, for a warning that names its line.
pub fn cause(error: &serde_json::Error) -> String {
    if error.is_eof() {
        return "it is cut short".to_owned();
    }
    let message = error.to_string();
    let what = message.rsplit_once(" at line ").map_or(message.as_str(), |(what, _)| what);
    format!("{} at column {}", crate::text::one_line(what, 80), error.column())
}

/// As `serde_json::from_slice`, but checks the UTF-8 in one fast pass instead of value by value.
pub fn from_bytes<'a, T: serde::Deserialize<'a>>(json: &'a [u8]) -> serde_json::Result<T> {
    simdutf8::basic::from_utf8(json).map_or_else(|_| serde_json::from_slice(json), serde_json::from_str)
}
