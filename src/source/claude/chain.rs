//! The unbranched chain that the lines of a clone form.

use std::io::{self, Write};

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use uuid::Uuid;

use crate::json::Node;
use crate::source::Identity;

/// Fields that point into the original, or would tie the clone to it.
const STALE_FIELDS: [&str; 7] = [
    "logicalParentUuid",
    "slug",
    "session_id",
    "agentId",
    "forkedFrom",
    "interruptedMessageId",
    "retractedMessageUuids",
];

/// Gives lines their uuids, parents and rising times.
pub struct Chain<'a> {
    identity: &'a Identity,
    out: &'a mut dyn Write,
    random: fastrand::Rng,
    parent: Option<Uuid>,
    time: Timestamp,
    /// The newest line. It waits, because the last one takes the present time, which puts the clone first in the picker.
    held: Option<Node>,
    /// In place of the folder that each line names.
    pub cwd: Option<&'a str>,
}

impl<'a> Chain<'a> {
    pub fn new(identity: &'a Identity, start: Timestamp, out: &'a mut dyn Write) -> Self {
        let (high, low) = identity.id.as_u64_pair();
        let time = start.checked_sub(SignedDuration::from_millis(1)).unwrap_or(start);
        Self { identity, out, random: fastrand::Rng::with_seed(high ^ low), parent: None, time, held: None, cwd: None }
    }

    pub fn uuid(&mut self) -> Uuid {
        uuid::Builder::from_random_bytes(self.random.u128(..).to_le_bytes()).into_uuid()
    }

    fn advance(&mut self, wanted: Option<Timestamp>) -> Node {
        let next = self.time.checked_add(SignedDuration::from_millis(1)).unwrap_or(self.time);
        self.time = wanted.map_or(next, |wanted| wanted.max(next));
        Node::new(format!("{:.3}", self.time))
    }

    pub fn push(&mut self, mut line: Node, time: Option<Timestamp>) -> io::Result<Uuid> {
        let uuid = self.uuid();
        line.remove(&STALE_FIELDS);
        line.set("parentUuid", Node::new(self.parent.replace(uuid).map(|parent| parent.to_string())));
        line.set("uuid", Node::new(uuid.to_string()));
        line.set("sessionId", Node::new(self.identity.id.to_string()));
        line.set("isSidechain", Node::new(false));
        line.set("entrypoint", Node::new("cli"));
        line.set("timestamp", self.advance(time));
        if let Some(cwd) = self.cwd {
            line.set("cwd", Node::new(cwd));
        }
        self.held.replace(line).map_or(Ok(()), |line| self.emit(&line))?;
        Ok(uuid)
    }

    fn emit(&mut self, line: &Node) -> io::Result<()> {
        line.write(self.out)?;
        self.out.write_all(b"\n")
    }

    pub fn finish(mut self) -> io::Result<()> {
        if let Some(mut last) = self.held.take() {
            last.set("timestamp", self.advance(Some(self.identity.now)));
            self.emit(&last)?;
        }
        // The picker reads only the ends of a file.
        let Identity { id, title, .. } = self.identity;
        self.emit(&Node::new(json!({"type": "custom-title", "customTitle": title, "sessionId": id.to_string()})))
    }
}
