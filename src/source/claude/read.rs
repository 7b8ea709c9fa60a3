//! Streams a session's lines, keeping only those that hold conversation.

use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::entry::{self, Entry, EntryReader, Role};
use super::tree::{Links, Tree};
use super::wire::Line;
use super::{BOOKKEEPING, Log, STORE, assemble, subagents};
use crate::files::TextFile;
use crate::json;
use crate::json::records::Standing;
use crate::json::stream::{self, Record, Sink};
use crate::model::{Conversation, Diagnostics, ProblemKind};
use crate::source::{self, Period, ReadDepth};
use crate::{Progress, Result};

#[derive(Default)]
struct Reader {
    path: PathBuf,
    progress: Progress,
    depth: ReadDepth,
    main: Tree,
    /// Subagents, as version 1.0 wrote them into the session's own file.
    side: Tree,
    entries: Vec<Entry>,
    kept_bytes: u64,
    diagnostics: Diagnostics,
    recognised: bool,
    /// How many records have been read.
    records: usize,
    cwd: Option<String>,
    /// The folder that the session last moved to.
    relocated: Option<String>,
    model: Option<String>,
    period: Period,
    custom_title: Option<String>,
    /// The session that the custom title is for. Every clone has one.
    titled_id: Option<String>,
    ai_title: Option<String>,
    /// Old titles, each with the entry it is for, which may lie in another file.
    summaries: Vec<(u64, String)>,
}

pub fn read(path: &Path, file: TextFile, depth: ReadDepth, progress: &Progress) -> Result<Conversation> {
    let mut reader = Reader { path: path.to_owned(), depth, progress: progress.clone(), ..Reader::default() };
    if let Some(line) = stream::read(path, file.reader, &mut reader)? {
        reader.diagnostics.not_utf8(line);
    }
    if !reader.recognised {
        return Err(source::not_a_session(path, reader.diagnostics.first_warning()));
    }
    Ok(reader.finish(Conversation::new(&STORE, path, &file.metadata)))
}

impl Sink for Reader {
    type Fields<'a> = Line<'a>;

    fn take(&mut self, record: Record, line: Line) -> Result<()> {
        self.progress.check()?;
        match record.standing {
            Standing::Salvaged if !(line.uuid.is_present() && line.session_id.is_present()) => return Ok(()),
            Standing::Spliced => self.diagnostics.problem(ProblemKind::TornLog, Some(record.line)),
            Standing::Apart | Standing::Salvaged => {}
        }
        self.records += 1;
        self.line(record, &line);
        source::check_kept(&self.path, self.kept_bytes + self.main.bytes() + self.side.bytes())
    }

    fn torn(&mut self, line: usize, cause: String) {
        self.diagnostics.torn(line, cause);
    }
}

impl Reader {
    fn line(&mut self, record: Record, line: &Line) {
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
            "last-prompt" => self.main.point(line),
            "relocated" => self.relocated = title(line.relocated_cwd).or(self.relocated.take()),
            kind if BOOKKEEPING.contains(&kind) => {}
            kind if line.uuid.is_present() || matches!(kind, "user" | "assistant") => self.chained(record, line),
            _ if line.r#type.is_present() && line.session_id.is_present() => {}
            _ => return,
        }
        self.recognised = true;
    }

    fn chained(&mut self, record: Record, line: &Line) {
        let Record { line: number, json, had_half_emoji, .. } = record;
        let (role, mut entry) = EntryReader::read(json, line, self.entries.len(), self.records, self.depth);
        let is_side = line.is_sidechain.is_true();
        if self.cwd.is_none() {
            self.cwd = line.cwd.str().map(String::from);
        }
        if role == Role::Unknown && line.message.object().is_some() {
            let kind = crate::text::one_line(&line.r#type.text(), crate::text::WORD_CHARS);
            self.diagnostics.warn(format_args!("line {number} was skipped: its type \"{kind}\" is unknown"));
        }
        if role == Role::Reply && !is_side && self.depth == ReadDepth::Full {
            self.model = line.message.object().and_then(|message| message.model.str()).map(String::from);
        }
        let reply = entry.record.reply;
        let mut index = None;
        if !matches!(role, Role::Progress | Role::Unknown) {
            let time = line.timestamp.str().and_then(|time| time.parse::<Timestamp>().ok());
            self.period.include(time);
            if role != Role::Link && (self.depth == ReadDepth::Full || !entry.blocks.is_empty()) {
                entry.record.time = time;
                if had_half_emoji {
                    entry.defects.push(ProblemKind::HalfEmoji);
                }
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
                self.diagnostics
                    .warn(format_args!("line {number} reuses the uuid of an earlier entry, and replaces it"));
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
        let is_relocated = self.relocated.is_some();
        conversation.project_path = self.relocated.or(self.cwd);
        conversation.model = self.model;
        self.period.date(&mut conversation);
        assemble::assemble(&Links::new(&self.main, true), &mut self.entries, &mut conversation, &mut self.diagnostics);
        if self.depth == ReadDepth::Full {
            subagents::attach_inline(&Links::new(&self.side, false), &mut self.entries, &mut conversation);
        }
        conversation.title = conversation.title.take().or_else(|| plan_title(&conversation));
        let records = self.entries.into_iter().map(|entry| entry.record).collect();
        conversation.set_store_data(Log { records, is_relocated });
        conversation.is_subagent = is_subagent;
        self.diagnostics.attach_to(&mut conversation);
        conversation
    }
}

/// A session that carries out a plan opens with a fixed line, so the plan's heading says more.
fn plan_title(conversation: &Conversation) -> Option<String> {
    let prompt = conversation.turns.iter().find_map(|turn| conversation.prompt_block(turn))?.text().get();
    let plan = prompt.trim_start().strip_prefix("Implement the following plan:")?;
    let heading = plan.lines().find(|line| line.starts_with('#')).or(plan.trim_start().lines().next())?;
    Some(heading.trim_start_matches('#').trim().to_owned()).filter(|heading| !heading.is_empty())
}
