//! Tolerant JSON: lines of any length, strings with half an emoji, and values carried without being parsed.

mod lines;
mod string;

pub use lines::{Line, Lines};
pub use string::{Str, mend_surrogates};

/// Cuts the white space and NULs that editors and crashes leave around a value.
pub fn trim(bytes: &[u8]) -> &[u8] {
    let content = |byte: &u8| !byte.is_ascii_whitespace() && *byte != 0;
    match (bytes.iter().position(content), bytes.iter().rposition(content)) {
        (Some(first), Some(last)) => &bytes[first..=last],
        _ => &[],
    }
}
