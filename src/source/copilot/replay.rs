//! Turns a chat's file into its object: by parsing a document, or by replaying a log of changes.

use std::borrow::Cow;
use std::fmt;
use std::io::Read;
use std::path::Path;

use bytes::Bytes;
use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::files::TextFile;
use crate::json::lenient::Shape;
use crate::json::{self, Node, Object};
use crate::model::{Findings, ProblemKind};
use crate::{Error, Progress, Result, limits};

pub fn load(path: &Path, mut file: TextFile, findings: &mut Findings, progress: &Progress) -> Result<Node> {
    let length = file.metadata.len();
    if length > limits::DOCUMENT_BYTES {
        let most = limits::DOCUMENT_BYTES >> 30;
        return Err(Error::too_large(path, format_args!("{length} bytes is over the limit of {most} GiB for a chat")));
    }
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(length as usize + 1).map_err(|_| Error::too_large(path, "not enough memory"))?;
    file.reader.read_to_end(&mut bytes).map_err(|error| Error::reading(path, &error))?;
    let ends_its_line = bytes.iter().rfind(|byte| **byte != 0) == Some(&b'\n');
    let bytes = Bytes::from(bytes);
    let cleaned = json::clean(&bytes);
    if cleaned.had_invalid_utf8 {
        findings.warn("it is not valid UTF-8; the bad bytes read as U+FFFD");
    }
    if cleaned.had_half_emoji {
        findings.problem(ProblemKind::HalfEmoji, None);
    }
    let whole = match &cleaned.text {
        Cow::Borrowed(_) => bytes.clone(),
        Cow::Owned(text) => Bytes::from(text.clone()),
    };
    let text = match &cleaned.text {
        Cow::Borrowed(text) => text,
        Cow::Owned(_) => std::str::from_utf8(&whole).unwrap_or_default(),
    };
    let mut log = Log { whole: &whole, state: None, has_start: false, is_log: false, findings };
    for (line, record) in records(text) {
        progress.check()?;
        match record {
            Ok(record) => log.apply(line, record),
            Err(error) => log.findings.torn(line, json::cause(&error)),
        }
    }
    let Log { state, has_start, is_log, findings, .. } = log;
    let Some(state) = state else {
        let cause = findings.first_warning().map(|warning| format!(" ({warning})")).unwrap_or_default();
        return Err(Error::unreadable(path, format_args!("not a readable Copilot chat{cause}")));
    };
    if !has_start {
        findings.problem(ProblemKind::TornLog, Some(1));
        findings.warn("the log lacks its first entry, so its earliest requests may be missing");
    } else if is_log && !ends_its_line && findings.first_warning().is_none() {
        findings.problem(ProblemKind::TornLog, None);
    }
    Ok(state)
}

fn records(text: &str) -> Box<dyn Iterator<Item = (usize, serde_json::Result<Record<'_>>)> + '_> {
    if !json::is_indented(text.as_bytes()) {
        return Box::new(lines(text).map(|(line, json)| (line, serde_json::from_str(json))));
    }
    // Nearly always it is one document, and looking for its end first would read it twice.
    match serde_json::from_str(text) {
        Ok(document) => Box::new([(1, Ok(document))].into_iter()),
        Err(_) => {
            Box::new(json::values(text).into_iter().map(|(line, json)| (line, json.and_then(serde_json::from_str))))
        }
    }
}

fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]);
    let lines = ends.map(move |end| text.get(std::mem::replace(&mut start, end + 1)..end).unwrap_or_default());
    let trimmed = lines.map(|line| line.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\0' | '\u{FEFF}')));
    (1..).zip(trimmed).filter(|(_, line)| !line.is_empty())
}

type Members<'a> = IndexMap<String, &'a RawValue, foldhash::fast::RandomState>;

/// A document or a log's entry. Requests are nearly all of a file, so they are opened in the pass that finds them.
#[derive(Default)]
struct Record<'a> {
    members: Members<'a>,
    requests: Option<Shape<'a, Members<'a>>>,
    /// The `v` of an entry of kind 0.
    start: Option<Box<Record<'a>>>,
}

impl<'de> Deserialize<'de> for Record<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_map(Record::default())
    }
}

impl<'de> Visitor<'de> for Record<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> std::result::Result<Self, A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match (key.as_str(), self.json("kind"), self.json("k")) {
                ("requests", ..) | ("v", Some("2"), Some(r#"["requests"]"#)) => self.requests = Some(map.next_value()?),
                ("v", Some("0"), _) => self.start = Some(map.next_value()?),
                _ => _ = self.members.insert(key, map.next_value()?),
            }
        }
        Ok(self)
    }
}

impl<'a> Record<'a> {
    fn json(&self, key: &str) -> Option<&'a str> {
        self.members.get(key).map(|value| value.get()).filter(|json| *json != "null")
    }

    fn take_requests(&mut self, whole: &Bytes) -> Option<Node> {
        Some(Node::Array(self.requests.take()?.list().iter().map(|item| object(whole, item.object())).collect()))
    }

    fn into_node(mut self, whole: &Bytes) -> Node {
        let mut node = object(whole, Some(&self.members));
        if let Some(requests) = self.take_requests(whole) {
            node.set("requests", requests);
        }
        node
    }
}

fn object(whole: &Bytes, members: Option<&Members>) -> Node {
    let members = members.into_iter().flatten();
    members.map(|(key, value)| (key.clone(), Node::slice(whole, value.get()))).collect::<Object>().into()
}

struct Log<'a> {
    whole: &'a Bytes,
    state: Option<Node>,
    has_start: bool,
    is_log: bool,
    findings: &'a mut Findings,
}

impl Log<'_> {
    fn apply(&mut self, line: usize, mut record: Record) {
        let Some(kind) = record.json("kind") else {
            if self.is_log || self.has_start {
                return self.findings.torn(line, "it is not an entry of the log");
            }
            if record.requests.is_some() || record.json("responderUsername").is_some() {
                (self.state, self.has_start) = (Some(record.into_node(self.whole)), true);
            }
            return;
        };
        self.is_log = true;
        let value = record.start.take().map(|start| start.into_node(self.whole));
        let value = value.or_else(|| record.take_requests(self.whole));
        let value = value.or_else(|| record.members.get("v").map(|json| Node::slice(self.whole, json.get())));
        let done = match kind {
            "0" => value.map(|state| (self.state, self.has_start) = (Some(state), true)).ok_or("it has no value"),
            "1" | "2" | "3" => self.change(kind, &record, value),
            _ => Err("its kind is unknown"),
        };
        if let Err(cause) = done {
            self.findings.torn(line, cause);
        }
    }

    fn change(&mut self, kind: &str, record: &Record, value: Option<Node>) -> std::result::Result<(), &'static str> {
        let keys: Vec<Value> = record.json("k").and_then(|k| serde_json::from_str(k).ok()).ok_or("it has no path")?;
        if keys.len() > limits::PATH_DEPTH {
            return Err("its path is too deep");
        }
        let (last, parents) = keys.split_last().ok_or("its path is empty")?;
        let parent = parents.iter().try_fold(self.state.get_or_insert_default(), child)?;
        match (kind, value) {
            ("1", Some(value)) => *child(parent, last)? = value,
            ("2", value) => {
                let list = child(parent, last)?;
                let mut items = std::mem::take(list).into_items();
                items.truncate(record.json("i").and_then(|length| length.parse().ok()).unwrap_or(usize::MAX));
                items.extend(value.map(Node::into_items).unwrap_or_default());
                *list = Node::Array(items);
            }
            _ => match last.as_str() {
                Some(key) => _ = parent.take(key),
                None => *child(parent, last)? = Node::new(Value::Null),
            },
        }
        Ok(())
    }
}

/// A list grows by one item at most, which stands in for a request whose own line was lost.
fn child<'a>(parent: &'a mut Node, key: &Value) -> std::result::Result<&'a mut Node, &'static str> {
    const ASTRAY: &str = "its path leads to nothing";
    if let Some(key) = key.as_str() {
        if parent.as_object().is_none() && parent.as_array().is_none() {
            *parent = Node::default();
        }
        return Ok(parent.as_object().ok_or(ASTRAY)?.entry(key.to_owned()).or_default());
    }
    let index = key.as_u64().and_then(|index| usize::try_from(index).ok()).ok_or(ASTRAY)?;
    if parent.as_object().is_some_and(|members| members.is_empty()) {
        *parent = Node::Array(Vec::new());
    }
    let items = parent.as_array().ok_or(ASTRAY)?;
    if index == items.len() {
        items.push(Node::default());
    }
    items.get_mut(index).ok_or(ASTRAY)
}
