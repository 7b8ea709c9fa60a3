//! Tells which store a file belongs to from the keys at its start, which may end in mid-value.

use std::fmt;
use std::io::{self, Read};
use std::path::Path;

use serde::de::{DeserializeSeed, Deserializer, MapAccess, Visitor};

use super::Backend;
use crate::files::TextFile;
use crate::json::Verbatim;
use crate::{Error, Result, json, limits};

/// How much of a file is looked at, in turn: one huge value can hide every key that tells.
const LOOKS: [u64; 3] = [32 << 10, 4 << 20, limits::LINE_BYTES];

/// Longer values tell no store from another.
const VALUE_BYTES: usize = 80;

/// No store needs more keys of one record.
const KEYS: usize = 64;

/// The members of a record, as far as they could be read. Those of a member `v` count as its own.
#[derive(Default)]
pub struct Opening(Vec<(String, String)>);

impl Opening {
    pub fn has(&self, key: &str) -> bool {
        self.json(key).is_some()
    }

    /// A member's JSON. Empty when it is long or cut short.
    pub fn json(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(own, _)| own == key).map(|(_, json)| json.as_str())
    }

    /// A member that is a plain string.
    pub fn name(&self, key: &str) -> Option<&str> {
        self.json(key)?.strip_prefix('"')?.strip_suffix('"')
    }
}

/// The store that recognises a file, and the file from its start again.
pub fn backend_of(path: &Path, file: TextFile) -> Result<(&'static dyn Backend, TextFile)> {
    let TextFile { mut reader, metadata } = file;
    let mut start = Vec::with_capacity(LOOKS[0] as usize);
    for look in LOOKS {
        let more = look - start.len() as u64;
        let read = reader.by_ref().take(more).read_to_end(&mut start).map_err(|error| Error::reading(path, &error))?;
        if let Some(backend) = recognise(json::trim(&start)) {
            return Ok((backend, TextFile { reader: Box::new(io::Cursor::new(start).chain(reader)), metadata }));
        }
        if (read as u64) < more {
            break;
        }
    }
    if json::trim(&start).is_empty() {
        return Err(Error::unreadable(path, "the file is empty"));
    }
    Err(super::not_a_session(path, None))
}

fn recognise(start: &[u8]) -> Option<&'static dyn Backend> {
    let mut from = 0;
    for end in memchr::memmem::find_iter(start, b"\n{").chain([start.len()]) {
        // The first record may have such lines inside it. Bounding the others keeps the work linear.
        let record = if from == 0 { start.strip_prefix(b"[").unwrap_or(start) } else { &start[from..end] };
        let mut found = None;
        let keys = Keys { opening: &mut Opening::default(), found: &mut found };
        // A record that is cut short or garbled has still shown its first keys.
        let _ = keys.deserialize(&mut serde_json::Deserializer::from_slice(record));
        if found.is_some() {
            return found;
        }
        from = end + 1;
    }
    None
}

/// Reads members until a store recognises them.
struct Keys<'a> {
    opening: &'a mut Opening,
    found: &'a mut Option<&'static dyn Backend>,
}

impl Keys<'_> {
    fn is_known(&mut self) -> bool {
        *self.found = super::ALL.into_iter().find(|backend| backend.recognises(self.opening));
        self.found.is_some()
    }
}

impl<'de> Visitor<'de> for Keys<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
        while self.opening.0.len() < KEYS
            && let Some(key) = map.next_key::<String>()?
        {
            if key == "v" {
                return map.next_value_seed(self);
            }
            self.opening.0.push((key, String::new()));
            if self.is_known() {
                break;
            }
            let value: Verbatim = map.next_value()?;
            if let Some((_, json)) = self.opening.0.last_mut()
                && value.get().len() <= VALUE_BYTES
            {
                json.push_str(value.get());
            }
            if self.is_known() {
                break;
            }
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Keys<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_map(self)
    }
}
