//! Turns a chat's file into its object: by parsing a document, or by replaying a log of changes.

use std::borrow::Cow;
use std::fmt;
use std::path::Path;

use bytes::Bytes;
use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::Value;
use smol_str::SmolStr;

use crate::files::TextFile;
use crate::json::Verbatim;
use crate::json::lenient::Shape;
use crate::json::records::{self, RecordState, Sink, SplitError};
use crate::json::{self, Node, Object};
use crate::model::{Diagnostics, ProblemKind};
use crate::{Error, Progress, Result, limits, text};

/// The error says why an entry of the log was skipped.
type EntryResult<T> = std::result::Result<T, &'static str>;

/// What an entry does at its path.
#[derive(Clone, Copy)]
enum ChangeKind {
    Set,
    /// Cuts a list to the length in `i`, if there is one, and then appends to it.
    Append,
    Delete,
}

const BAD_PATH: &str = "its path leads to nothing";

/// Reads a chat's file into the object that VS Code would have after loading it.
pub fn load(path: &Path, file: TextFile, diagnostics: &mut Diagnostics, progress: &Progress) -> Result<Node> {
    let length = file.metadata.len();
    if length > limits::DOCUMENT_BYTES {
        let most = limits::DOCUMENT_BYTES >> 30;
        return Err(Error::too_large(path, format_args!("{length} bytes is over the limit of {most} GiB for a chat")));
    }
    let bytes = Bytes::from(file.into_bytes(path)?);
    let ends_its_line = bytes.iter().rfind(|byte| **byte != 0) == Some(&b'\n');
    let (decoded, had_errors) = text::decode_checked(&bytes);
    if had_errors {
        diagnostics.warn("it is not valid UTF-8; the bad bytes read as U+FFFD");
    }
    let mended = json::mend_surrogates(&decoded);
    if matches!(mended, Cow::Owned(_)) {
        diagnostics.problem(ProblemKind::HalfEmoji, None);
    }
    // Nodes share the text that they are read from, so a changed one needs a buffer of its own.
    let changed = (had_errors || matches!(mended, Cow::Owned(_))).then(|| Bytes::from(mended.to_string()));
    let text = changed.as_deref().map_or(mended, text::decode);
    let whole = changed.as_ref().unwrap_or(&bytes);
    let mut log = LogReplayer { whole, state: None, has_start: false, is_log: false, placed: 0, diagnostics, progress };
    records::split(&text, &mut log)?;
    let LogReplayer { state, has_start, is_log, diagnostics, .. } = log;
    let Some(state) = state else {
        let cause = diagnostics.first_warning().map(|warning| format!(" ({warning})")).unwrap_or_default();
        return Err(Error::unreadable(path, format_args!("not a readable Copilot chat{cause}")));
    };
    if !has_start {
        diagnostics.problem(ProblemKind::TornLog, Some(1));
        diagnostics.warn("the log lacks its first entry, so its earliest requests may be missing");
    } else if is_log && !ends_its_line && diagnostics.first_warning().is_none() {
        diagnostics.problem(ProblemKind::TornLog, None);
    }
    Ok(state)
}

type Members<'a> = IndexMap<SmolStr, Verbatim<'a>, foldhash::fast::RandomState>;

/// A document or a log's entry. Requests are nearly all of a file, so they are opened in the pass that finds them.
#[derive(Default)]
struct ChatRecord<'a> {
    members: Members<'a>,
    requests: Option<Shape<'a, Members<'a>>>,
    /// The `v` of an entry of kind 0.
    start: Option<Box<ChatRecord<'a>>>,
}

impl<'de> Deserialize<'de> for ChatRecord<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_map(ChatRecord::default())
    }
}

impl<'de> Visitor<'de> for ChatRecord<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> std::result::Result<Self, A::Error> {
        while let Some(key) = map.next_key::<SmolStr>()? {
            match (key.as_str(), self.json("kind"), self.json("k")) {
                ("requests", ..) | ("v", Some("2"), Some(r#"["requests"]"#)) => self.requests = Some(map.next_value()?),
                ("v", Some("0"), _) => self.start = Some(map.next_value()?),
                _ => {
                    self.members.insert(key, map.next_value()?);
                }
            }
        }
        Ok(self)
    }
}

impl<'a> ChatRecord<'a> {
    fn json(&self, key: &str) -> Option<&'a str> {
        self.members.get(key).map(|value| value.get()).filter(|json| *json != "null")
    }

    fn take_requests(&mut self, whole: &Bytes) -> Option<Node> {
        let request = |item: &Shape<Members>| item.object().map_or(Node::new(Value::Null), |own| object(whole, own));
        Some(Node::Array(self.requests.take()?.list().iter().map(request).collect()))
    }

    fn into_node(mut self, whole: &Bytes) -> Node {
        let mut node = object(whole, &self.members);
        if let Some(requests) = self.take_requests(whole) {
            node.set("requests", requests);
        }
        node
    }
}

fn object(whole: &Bytes, members: &Members) -> Node {
    members.iter().map(|(key, value)| (key.clone(), Node::slice(whole, value.get()))).collect::<Object>().into()
}

/// Applies the records of a file to the chat's object, as VS Code does.
struct LogReplayer<'a> {
    /// The file's text, of which the nodes hold slices.
    whole: &'a Bytes,
    state: Option<Node>,
    /// Whether a record held the whole chat: a document, or a log's first entry.
    has_start: bool,
    is_log: bool,
    /// In a log without its start, how many requests are known to stand at their true index.
    placed: usize,
    diagnostics: &'a mut Diagnostics,
    progress: &'a Progress,
}

impl Sink<'_> for LogReplayer<'_> {
    fn take(&mut self, found: records::Record) -> Result<(), SplitError> {
        self.progress.check()?;
        let record: ChatRecord = serde_json::from_str(found.json)?;
        match found.standing {
            RecordState::Salvaged if record.json("kind").is_none() || record.json("k").is_none() => return Ok(()),
            RecordState::Spliced => self.diagnostics.problem(ProblemKind::TornLog, Some(found.line)),
            RecordState::Apart | RecordState::Salvaged => {}
        }
        self.apply(found.line, record);
        Ok(())
    }

    fn torn(&mut self, line: usize, cause: String) {
        self.diagnostics.torn(line, cause);
    }
}

impl LogReplayer<'_> {
    fn apply(&mut self, line: usize, mut record: ChatRecord) {
        let Some(kind) = record.json("kind") else {
            if self.is_log || self.has_start {
                self.diagnostics.torn(line, "it is not an entry of the log");
                return;
            }
            if record.requests.is_some() || record.json("responderUsername").is_some() {
                self.state = Some(record.into_node(self.whole));
                self.has_start = true;
            }
            return;
        };
        self.is_log = true;
        let value = record.start.take().map(|start| start.into_node(self.whole));
        let value = value.or_else(|| record.take_requests(self.whole));
        let value = value.or_else(|| record.members.get("v").map(|json| Node::slice(self.whole, json.get())));
        let done = match kind {
            "0" => self.start(value),
            "1" => self.change(ChangeKind::Set, &record, value),
            "2" => self.change(ChangeKind::Append, &record, value),
            "3" => self.change(ChangeKind::Delete, &record, value),
            _ => Err("its kind is unknown"),
        };
        if let Err(cause) = done {
            self.diagnostics.torn(line, cause);
        }
    }

    /// Applies an entry that holds the whole chat.
    fn start(&mut self, value: Option<Node>) -> EntryResult<()> {
        self.state = Some(value.ok_or("it has no value")?);
        self.has_start = true;
        Ok(())
    }

    /// Pads the requests of a log that has lost its start, once an entry shows that there are `length` of them. The
    /// lost ones go before those that were added since, so that each reply still finds its prompt.
    fn make_room(&mut self, length: u64) -> EntryResult<()> {
        let length = usize::try_from(length).ok().filter(|&length| length <= limits::LIST_ITEMS).ok_or(BAD_PATH)?;
        let list = child(self.state.get_or_insert_default(), &"requests".into())?;
        let mut requests = std::mem::take(list).into_items();
        if length >= requests.len().max(1) {
            let at = self.placed.min(requests.len());
            let lost = length - requests.len();
            requests.splice(at..at, std::iter::repeat_n(Node::Raw(Bytes::from_static(b"{}")), lost));
            self.placed = length;
        }
        *list = Node::Array(requests);
        Ok(())
    }

    fn change(&mut self, kind: ChangeKind, record: &ChatRecord, value: Option<Node>) -> EntryResult<()> {
        let keys: Vec<Value> = record.json("k").and_then(|k| serde_json::from_str(k).ok()).ok_or("it has no path")?;
        if keys.len() > limits::PATH_DEPTH {
            return Err("its path is too deep");
        }
        let (last, parents) = keys.split_last().ok_or("its path is empty")?;
        if !self.has_start && keys[0] == "requests" {
            let length = match keys.get(1) {
                Some(index) => index.as_u64().map(|index| index.saturating_add(1)),
                None => record.json("i").and_then(|length| length.parse().ok()),
            };
            self.make_room(length.unwrap_or(0))?;
        }
        let parent = parents.iter().try_fold(self.state.get_or_insert_default(), child)?;
        match (kind, value) {
            (ChangeKind::Set, Some(value)) => *child(parent, last)? = value,
            (ChangeKind::Append, value) => {
                let list = child(parent, last)?;
                let mut items = std::mem::take(list).into_items();
                items.truncate(record.json("i").and_then(|length| length.parse().ok()).unwrap_or(usize::MAX));
                items.extend(value.map(Node::into_items).unwrap_or_default());
                *list = Node::Array(items);
            }
            // JSON has no `undefined`, so setting a member to it is logged without a value.
            (ChangeKind::Delete, _) | (ChangeKind::Set, None) => match last.as_str() {
                Some(key) => parent.remove(&[key]),
                None => *child(parent, last)? = Node::new(Value::Null),
            },
        }
        Ok(())
    }
}

/// The member or item at `key`, which is made if it is missing. A list grows by one item at most, which stands in for a
/// request whose own line was lost.
fn child<'a>(parent: &'a mut Node, key: &Value) -> EntryResult<&'a mut Node> {
    if let Some(key) = key.as_str() {
        if parent.as_object().is_none() && parent.as_array().is_none() {
            *parent = Node::default();
        }
        return Ok(parent.as_object().ok_or(BAD_PATH)?.entry(key.into()).or_default());
    }
    let index = key.as_u64().and_then(|index| usize::try_from(index).ok()).ok_or(BAD_PATH)?;
    if parent.as_object().is_some_and(|members| members.is_empty()) {
        *parent = Node::Array(Vec::new());
    }
    let items = parent.as_array().ok_or(BAD_PATH)?;
    if index == items.len() {
        items.push(Node::default());
    }
    items.get_mut(index).ok_or(BAD_PATH)
}
