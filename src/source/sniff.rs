//! Tells which client wrote a file from the keys at its start, which may end in mid-value.

use std::fmt;

use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};

use crate::json;
use crate::model::SourceKind;

/// How much of a file is looked at.
pub const BYTES: usize = 32 * 1024;

/// Fails with the cause when the start is plainly no session.
pub fn source_of(start: &[u8]) -> Result<SourceKind, &'static str> {
    let whole_file = start.len() < BYTES;
    let start = json::trim(start);
    let line_starts = std::iter::once(0).chain(memchr::memmem::find_iter(start, b"\n{").map(|at| at + 1));
    for at in line_starts {
        let record = &start[at..];
        let mut found = None;
        // A record that is cut short or garbled has still shown its first keys.
        let _ = serde_json::Deserializer::from_slice(record.strip_prefix(b"[").unwrap_or(record))
            .deserialize_map(Keys(&mut found));
        if let Some(source) = found {
            return Ok(source);
        }
    }
    match start {
        [] if whole_file => Err("the file is empty"),
        [b'{', 0, ..] => Err("the file seems to be UTF-16 without a byte-order mark; save it as UTF-8"),
        _ if whole_file => Err("not a Claude Code or Copilot Chat session"),
        // One huge record hides the rest. The Claude reader streams, and says so if it finds nothing of its own.
        _ => Ok(SourceKind::Claude),
    }
}

struct Keys<'a>(&'a mut Option<SourceKind>);

impl<'de> Visitor<'de> for Keys<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            *self.0 = match key.as_str() {
                "type" | "parentUuid" | "isSidechain" | "leafUuid" | "message" => Some(SourceKind::Claude),
                "requests" | "responderUsername" | "requesterUsername" | "initialLocation" | "inputState" | "k" => {
                    Some(SourceKind::Copilot)
                }
                // Recordings have these keys too, but with a string and a number.
                "kind" => map.next_value::<u8>().map(|_| Some(SourceKind::Copilot))?,
                "v" => return map.next_value_seed(self),
                _ => map.next_value::<IgnoredAny>().map(|_| None)?,
            };
            if self.0.is_some() {
                break;
            }
        }
        Ok(())
    }
}

impl<'de> serde::de::DeserializeSeed<'de> for Keys<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_map(self)
    }
}
