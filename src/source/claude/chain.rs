//! The unbranched chain that the lines of a clone form.

use std::io::{self, Write};

use bytes::Bytes;
use jiff::{SignedDuration, Timestamp};
use rayon::prelude::*;
use serde_json::json;
use uuid::Uuid;

use super::state::SessionState;
use crate::json::Node;
use crate::source::CloneIdentity;

/// Fields that point into the original, or would tie the clone to it.
const STALE_FIELDS: [&str; 10] = [
    "copyOf",
    "rowSource",
    "madeBy",
    "logicalParentUuid",
    "slug",
    "session_id",
    "agentId",
    "forkedFrom",
    "interruptedMessageId",
    "retractedMessageUuids",
];

/// How many lines are serialised together, in parallel. With fewer, the threads spend their time waking up.
const BATCH: usize = 1024;

/// Gives lines their uuids, parents and rising times.
pub struct ChainWriter<'a> {
    identity: &'a CloneIdentity,
    out: &'a mut dyn Write,
    random: fastrand::Rng,
    parent: Option<Uuid>,
    time: Timestamp,
    /// The lines that are not yet written. The newest line is always among them, because `finish` changes its time.
    waiting: Vec<ChainedLine>,
    /// A folder that replaces the one that each line names.
    pub cwd: Option<&'a str>,
    /// The name of the clone's plan file, which each line gives.
    pub slug: Option<String>,
}

/// A line, with its place in the chain.
struct ChainedLine {
    line: Node,
    uuid: Uuid,
    parent: Option<Uuid>,
    time: Timestamp,
}

impl<'a> ChainWriter<'a> {
    pub fn new(identity: &'a CloneIdentity, start: Timestamp, out: &'a mut dyn Write) -> Self {
        let (high, low) = identity.id.as_u64_pair();
        let time = start.checked_sub(SignedDuration::from_millis(1)).unwrap_or(start);
        let random = fastrand::Rng::with_seed(high ^ low);
        Self { identity, out, random, parent: None, time, waiting: Vec::new(), cwd: None, slug: None }
    }

    pub fn new_uuid(&mut self) -> Uuid {
        uuid::Builder::from_random_bytes(self.random.u128(..).to_le_bytes()).into_uuid()
    }

    /// The time for the next line: `wanted`, or a millisecond after the last line if that is later.
    fn next_time(&mut self, wanted: Option<Timestamp>) -> Timestamp {
        let next = self.time.checked_add(SignedDuration::from_millis(1)).unwrap_or(self.time);
        self.time = wanted.map_or(next, |wanted| wanted.max(next));
        self.time
    }

    /// Adds a line to the end of the chain, and returns its new uuid.
    pub fn push(&mut self, line: Node, time: Option<Timestamp>) -> io::Result<Uuid> {
        if self.waiting.len() == BATCH {
            self.write_waiting()?;
        }
        let uuid = self.new_uuid();
        let link = ChainedLine { line, uuid, parent: self.parent.replace(uuid), time: self.next_time(time) };
        self.waiting.push(link);
        Ok(uuid)
    }

    fn write_waiting(&mut self) -> io::Result<()> {
        let session = Node::new(self.identity.id.to_string());
        let cwd = self.cwd.map(Node::new);
        let slug = self.slug.as_deref().map(Node::new);
        let finish = |ChainedLine { mut line, uuid, parent, time }| {
            line.remove(&STALE_FIELDS);
            line.set("parentUuid", Node::new(parent.map(|parent| parent.to_string())));
            line.set("uuid", Node::new(uuid.to_string()));
            line.set("sessionId", session.clone());
            line.set("isSidechain", Node::Raw("false".into()));
            // The clone is to be resumed from the command line, whichever program made the original.
            line.set("entrypoint", Node::Raw("\"cli\"".into()));
            line.set("timestamp", Node::new(format!("{time:.3}")));
            if let Some(cwd) = &cwd {
                line.set("cwd", cwd.clone());
            }
            if let Some(slug) = &slug {
                line.set("slug", slug.clone());
            }
            line.to_bytes()
        };
        let lines: Vec<Bytes> = self.waiting.par_drain(..).map(finish).collect();
        for line in lines {
            self.out.write_all(&line)?;
            self.out.write_all(b"\n")?;
        }
        Ok(())
    }

    /// Ends the chain, and adds the lines that give the clone its settings and its title.
    pub fn finish(mut self, state: &SessionState) -> io::Result<()> {
        // The present time on its last line puts the clone first in the picker.
        let now = self.next_time(Some(self.identity.now));
        if let Some(last) = self.waiting.last_mut() {
            last.time = now;
        }
        self.write_waiting()?;
        let settings = [
            ("permission-mode", "permissionMode", &state.permission_mode),
            ("agent-setting", "agentSetting", &state.agent),
        ];
        for (kind, key, value) in settings.into_iter().filter(|(.., value)| value.is_some()) {
            writeln!(self.out, "{}", json!({"type": kind, key: value, "sessionId": self.identity.id.to_string()}))?;
        }
        // The client's session picker reads only the ends of a file, so the title goes last.
        let CloneIdentity { id, title, .. } = self.identity;
        writeln!(self.out, "{}", json!({"type": "custom-title", "customTitle": title, "sessionId": id.to_string()}))
    }
}
