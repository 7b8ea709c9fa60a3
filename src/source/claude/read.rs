//! Streams a session's lines, keeping only those that hold conversation.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use jiff::Timestamp;

use super::entry::{self, Entry, EntryReader, Line, Role};
use super::tree::{Links, Tree};
use super::{Log, assemble, subagents};
use crate::files::TextFile;
use crate::json::{self, Lines};
use crate::model::{Conversation, Findings, ProblemKind, SourceKind};
use crate::source::{Depth, Native};
use crate::{Error, Progress, Result, limits};

#[derive(Default)]
struct Reader {
    depth: Depth,
    main: Tree,
    /// Subagents, as version 1.0 wrote them into the session's own file.
    side: Tree,
    entries: Vec<Entry>,
    kept_bytes: u64,
    findings: Findings,
    recognised: bool,
    cwd: Option<String>,
    model: Option<String>,
    times: Option<(Timestamp, Timestamp)>,
    custom_title: Option<String>,
    /// The session that the custom title is for. Every clone has one.
    titled_id: Option<String>,
    ai_title: Option<String>,
    /// Old titles, each with the entry it is for, which may lie in another file.
    summaries: Vec<(u64, String)>,
}

pub fn read(path: &Path, file: TextFile, depth: Depth, progress: &Progress) -> Result<Conversation> {
    let mut reader = Reader { depth, ..Reader::default() };
    let failed = |error| Error::reading(path, &error);
    let mut source = BufReader::with_capacity(256, file.reader);
    if json::is_indented(source.fill_buf().map_err(failed)?) {
        if file.metadata.len() > limits::DOCUMENT_BYTES {
            return Err(Error::too_large(
                path,
                "pretty-printed, and too large to read whole; save it with an entry a line",
            ));
        }
        let mut whole = Vec::new();
        source.read_to_end(&mut whole).map_err(failed)?;
        for (number, value) in json::values(&String::from_utf8_lossy(&whole)) {
            match value {
                Ok(value) => reader.line(number, &json::minify(value.as_bytes())),
                Err(error) => reader.findings.torn(number, json::cause(&error)),
            }
        }
    } else {
        let mut lines = Lines::new(source, limits::LINE_BYTES);
        while let Some(line) = lines.next_line().map_err(failed)? {
            progress.check()?;
            match line.bytes {
                Some(bytes) => reader.line(line.number, bytes),
                None => reader.findings.torn(line.number, format_args!("it is over {} MiB", limits::LINE_BYTES >> 20)),
            }
            if reader.kept_bytes + reader.main.bytes() + reader.side.bytes() > limits::CONVERSATION_BYTES {
                return Err(Error::too_large(
                    path,
                    format_args!("over {} GiB of conversation", limits::CONVERSATION_BYTES >> 30),
                ));
            }
        }
    }
    if !reader.recognised {
        let cause = reader.findings.first_warning().map(|warning| format!(" ({warning})")).unwrap_or_default();
        return Err(Error::unreadable(path, format_args!("not a Claude Code or Copilot Chat session{cause}")));
    }
    Ok(reader.finish(Conversation::new(SourceKind::Claude, path, &file.metadata, Native::Claude(Log::default()))))
}

impl Reader {
    fn line(&mut self, number: usize, bytes: &[u8]) {
        let cleaned = json::clean(bytes);
        let line = match serde_json::from_str::<Line>(&cleaned.text) {
            Ok(line) if cleaned.text.starts_with('{') => line,
            Ok(_) => return self.findings.torn(number, "it is not an object"),
            Err(error) => return self.findings.torn(number, json::cause(&error)),
        };
        let title = |raw: json::lenient::Raw| raw.str().filter(|title| !title.trim().is_empty()).map(String::from);
        match &*line.r#type.text() {
            "custom-title" => {
                self.custom_title = title(line.custom_title);
                self.titled_id = line.session_id.str().map(String::from);
            }
            "ai-title" => self.ai_title = title(line.ai_title),
            "summary" => {
                self.summaries.extend(title(line.summary).map(|text| (entry::hash(&line.leaf_uuid.text()), text)));
            }
            "last-prompt" => self.main.point(&line),
            "queue-operation" | "file-history-snapshot" | "mode" | "permission-mode" => {}
            kind if line.uuid.is_present() || matches!(kind, "user" | "assistant") => {
                if cleaned.had_invalid_utf8 {
                    self.findings.warn(format_args!("line {number} is not valid UTF-8; the bad bytes read as U+FFFD"));
                }
                self.chained(number, &cleaned.text, &line, cleaned.had_half_emoji);
            }
            _ => return self.recognised |= line.r#type.is_present() && cleaned.text.contains("\"sessionId\""),
        }
        self.recognised = true;
    }

    fn chained(&mut self, number: usize, json: &str, line: &Line, had_half_emoji: bool) {
        let (role, mut entry) = EntryReader::read(json, line, self.entries.len(), self.depth);
        let is_side = line.is_sidechain.is_true();
        if self.cwd.is_none() {
            self.cwd = line.cwd.str().map(String::from);
        }
        if role == Role::Unknown && line.message.object().is_some() {
            let kind = crate::text::one_line(&line.r#type.text(), 40);
            self.findings.warn(format_args!("line {number} was skipped: its type \"{kind}\" is unknown"));
        }
        if role == Role::Reply && !is_side && self.depth == Depth::Full {
            self.model = line.message.object().and_then(|message| message.model.str()).map(String::from);
        }
        let reply = entry.record.reply;
        let mut index = None;
        if !matches!(role, Role::Progress | Role::Unknown) {
            let time = line.timestamp.str().and_then(|time| time.parse::<Timestamp>().ok());
            self.times = time
                .map(|time| self.times.map_or((time, time), |(first, last)| (first.min(time), last.max(time))))
                .or(self.times);
            if role != Role::Link && (self.depth == Depth::Full || !entry.blocks.is_empty()) {
                entry.record.time = time;
                entry.defects.extend(had_half_emoji.then_some(ProblemKind::HalfEmoji));
                self.kept_bytes += (json.len() + size_of::<Entry>() + size_of_val(&*entry.blocks)) as u64;
                index = Some(self.entries.len());
                self.entries.push(entry);
            }
        }
        let tree = if is_side { &mut self.side } else { &mut self.main };
        if let (Some(replaced), Some(index)) = (tree.add(line, number, role, index, reply), index) {
            let texts =
                |entry: &Entry| entry.blocks.iter().map(|block| block.text().get().into_owned()).collect::<Vec<_>>();
            let earlier = std::mem::take(&mut self.entries[replaced]);
            if texts(&earlier) != texts(&self.entries[index]) {
                self.entries[index].defects.push(ProblemKind::ReusedId);
                self.findings.warn(format_args!("line {number} reuses the uuid of an earlier entry, and replaces it"));
            }
        }
    }

    fn finish(mut self, mut conversation: Conversation) -> Conversation {
        let is_subagent = self.main.nodes.is_empty() && !self.side.nodes.is_empty();
        if is_subagent {
            std::mem::swap(&mut self.main, &mut self.side);
        }
        let own_summary = self.summaries.into_iter().rfind(|(leaf, _)| self.main.has(*leaf)).map(|(_, title)| title);
        conversation.title = self.custom_title.or(self.ai_title).or(own_summary);
        conversation.stated_id = self.titled_id;
        conversation.project_path = self.cwd;
        conversation.model = self.model;
        if let Some((first, last)) = self.times {
            (conversation.created, conversation.modified) = (first, last);
        }
        assemble::assemble(&Links::new(&self.main, true), &mut self.entries, &mut conversation, &mut self.findings);
        if self.depth == Depth::Full {
            subagents::attach_inline(&Links::new(&self.side, false), &mut self.entries, &mut conversation);
        }
        let records = self.entries.into_iter().map(|entry| entry.record).collect();
        conversation.native = Native::Claude(Log { records, is_subagent });
        self.findings.attach_to(&mut conversation);
        conversation
    }
}
