//! Strings that may hold half of a surrogate pair, which `String` refuses and real files contain.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::de::{Deserialize, Deserializer, Error, Visitor};

use crate::text;

/// A JSON string in which each lone surrogate reads as U+FFFD.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Str<'a>(pub Cow<'a, str>);

impl Deref for Str<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Str<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(StrVisitor)
    }
}

struct StrVisitor;

impl<'de> Visitor<'de> for StrVisitor {
    type Value = Str<'de>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_borrowed_bytes<E: Error>(self, bytes: &'de [u8]) -> Result<Self::Value, E> {
        Ok(Str(from_wtf8(bytes)))
    }

    fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<Self::Value, E> {
        Ok(Str(Cow::Owned(from_wtf8(bytes).into_owned())))
    }
}

/// Decodes a string's bytes. serde_json hands over a lone surrogate as three bytes, starting `ED A0` or above.
fn from_wtf8(bytes: &[u8]) -> Cow<'_, str> {
    let mut mended = Cow::Borrowed(bytes);
    for at in memchr::memchr_iter(0xED, bytes) {
        if let Some([_, 0xA0..=0xFF, _]) = bytes.get(at..at + 3) {
            mended.to_mut()[at..at + 3].copy_from_slice("\u{FFFD}".as_bytes());
        }
    }
    match mended {
        Cow::Borrowed(bytes) => text::decode(bytes),
        Cow::Owned(bytes) => Cow::Owned(text::decode(&bytes).into_owned()),
    }
}

const ESCAPE_BYTES: usize = r"\uD83C".len();

/// Rewrites each lone surrogate escape in JSON text as `\ufffd`. Borrows when there is none.
pub fn mend_surrogates(text: &str) -> Cow<'_, str> {
    let json = text.as_bytes();
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + ESCAPE_BYTES)?.strip_prefix("\\u")?, 16).ok();
    let mut mended = Cow::Borrowed(text);
    let mut paired = None;
    static ESCAPE: LazyLock<Finder> = LazyLock::new(|| Finder::new(b"\\u"));
    for at in ESCAPE.find_iter(json) {
        let Some(surrogate @ 0xD800..=0xDFFF) = unit(at) else { continue };
        let escaped = json[..at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1;
        if escaped || paired == Some(at) {
            continue;
        }
        if surrogate < 0xDC00 && matches!(unit(at + ESCAPE_BYTES), Some(0xDC00..=0xDFFF)) {
            paired = Some(at + ESCAPE_BYTES);
        } else {
            mended.to_mut().replace_range(at..at + ESCAPE_BYTES, "\\ufffd");
        }
    }
    mended
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_an_emoji_reads_as_one_replacement_character() {
        let text: Str = serde_json::from_str(r#""a\ud83d b\ud83c\udf75 \udf75한""#).unwrap();
        assert_eq!(&*text, "a\u{FFFD} b🍵 \u{FFFD}한");
    }

    #[test]
    fn only_lone_surrogates_are_mended() {
        let sound = r#""\ud83c\udf75 \\ud83d \u00e9""#;
        assert!(matches!(mend_surrogates(sound), Cow::Borrowed(_)));
        assert_eq!(&*mend_surrogates(r#""\ud83d\ud83c\udf75\\\udf75""#), r#""\ufffd\ud83c\udf75\\\ufffd""#);
    }
}
