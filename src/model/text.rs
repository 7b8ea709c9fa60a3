//! Text that stays in the file's own encoding until somebody needs it.

use std::borrow::Cow;
use std::fmt;
use std::sync::OnceLock;

use bytes::Bytes;

use super::size::{Estimator, TextSize};
use crate::text;

/// Turns a stored value into the text that the model reads.
pub(crate) type Decoder = fn(&[u8]) -> Cow<'_, str>;

/// A piece of session text. It shares the bytes that were read, so cloning is cheap and a session is held once.
#[derive(Clone)]
pub struct Text {
    stored: Bytes,
    decode: Decoder,
    size: OnceLock<TextSize>,
}

impl Text {
    pub(crate) fn encoded(stored: Bytes, decode: Decoder) -> Self {
        Self { stored, decode, size: OnceLock::new() }
    }

    /// Decodes the text. The work grows with its length, so keep the result.
    pub fn get(&self) -> Cow<'_, str> {
        (self.decode)(&self.stored)
    }

    /// The value as its source stored it. Its length bounds the work of [`get`](Self::get).
    pub(crate) fn stored(&self) -> &Bytes {
        &self.stored
    }

    /// Whether it starts with some plain ASCII, without decoding it. A quote before that is JSON's.
    pub(crate) fn opens_with(&self, ascii: &str) -> bool {
        self.stored.strip_prefix(b"\"").unwrap_or(&self.stored).starts_with(ascii.as_bytes())
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.size().tokens(Estimator::Words) == 0
    }

    /// Measured on first use.
    pub(crate) fn size(&self) -> TextSize {
        *self.size.get_or_init(|| TextSize::measure(&self.get()))
    }
}

impl Default for Text {
    fn default() -> Self {
        Self::encoded(Bytes::new(), text::decode)
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        // A session has many thousands, and their spare capacity would add up.
        Self::encoded(text.into_bytes().into_boxed_slice().into(), text::decode)
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        text::truncate(&self.get(), 80).fmt(formatter)
    }
}
