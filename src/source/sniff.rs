//! Tells which store a file belongs to from the keys at its start, which may end in mid-value.

use std::fmt;
use std::io::{self, Read};
use std::path::Path;

use serde::de::{DeserializeSeed, Deserializer, MapAccess, Visitor};

use super::Backend;
use crate::files::TextFile;
use crate::json::Verbatim;
use crate::{Error, Result, json, limits};

/// How much of a file is read for each attempt. One huge value can come before every key that identifies a store.
const ATTEMPT_BYTES: [u64; 3] = [32 << 10, 4 << 20, limits::LINE_BYTES];

/// No store is identified by a longer value.
const MAX_VALUE_BYTES: usize = 80;

/// No store needs more keys than this to recognise a record.
const MAX_KEYS: usize = 64;

/// The keys and JSON values at the start of a record. The members of `v` count as the record's own, because a VS Code
/// log wraps the chat in it.
#[derive(Default)]
pub struct RecordStart(Vec<(String, String)>);

impl RecordStart {
    pub fn has(&self, key: &str) -> bool {
        self.json(key).is_some()
    }

    /// A member's JSON. It is empty when the value is long or cut short.
    pub fn json(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(own, _)| own == key).map(|(_, json)| json.as_str())
    }

    /// A member that is a plain string.
    pub fn string(&self, key: &str) -> Option<&str> {
        self.json(key)?.strip_prefix('"')?.strip_suffix('"')
    }
}

/// The store that recognises a file, and the file from its start again.
pub fn backend_of(path: &Path, file: TextFile) -> Result<(&'static dyn Backend, TextFile)> {
    let TextFile { mut reader, metadata } = file;
    let mut start = Vec::with_capacity(ATTEMPT_BYTES[0] as usize);
    for attempt_bytes in ATTEMPT_BYTES {
        let more = attempt_bytes - start.len() as u64;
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

/// Tries each record in the start of a file, since the first records may be damaged or belong to no store.
fn recognise(start: &[u8]) -> Option<&'static dyn Backend> {
    let mut from = 0;
    for end in memchr::memmem::find_iter(start, b"\n{").chain([start.len()]) {
        // The first record may have such lines inside it. Bounding the others keeps the work linear.
        let record = if from == 0 { start.strip_prefix(b"[").unwrap_or(start) } else { &start[from..end] };
        let mut found = None;
        let keys = KeyReader { start: &mut RecordStart::default(), found: &mut found };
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
struct KeyReader<'a> {
    start: &'a mut RecordStart,
    found: &'a mut Option<&'static dyn Backend>,
}

impl KeyReader<'_> {
    fn is_known(&mut self) -> bool {
        *self.found = super::ALL.into_iter().find(|backend| backend.recognises(self.start));
        self.found.is_some()
    }
}

impl<'de> Visitor<'de> for KeyReader<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
        while self.start.0.len() < MAX_KEYS
            && let Some(key) = map.next_key::<String>()?
        {
            if key == "v" {
                return map.next_value_seed(self);
            }
            self.start.0.push((key, String::new()));
            if self.is_known() {
                break;
            }
            let value: Verbatim = map.next_value()?;
            if let Some((_, json)) = self.start.0.last_mut()
                && value.get().len() <= MAX_VALUE_BYTES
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

impl<'de> DeserializeSeed<'de> for KeyReader<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_map(self)
    }
}
