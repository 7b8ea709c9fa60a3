//! Streams a session's lines, keeping only those that hold conversation.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::json;

use super::entry::{self, ClaudeEntry, EntryReader, EntryRole};
use super::queue::{PromptQueue, SentPrompt};
use super::state::SessionState;
use super::tree::{EntryTree, LinkedTree, MissingParent};
use super::usage::UsageCollector;
use super::wire::ClaudeLine;
use super::{BOOKKEEPING, ClaudeLog, STORE, assemble, subagents};
use crate::files::TextFile;
use crate::json;
use crate::json::records::RecordState;
use crate::json::stream::{self, LogRecord, LogSink};
use crate::model::{Content, Conversation, Diagnostics, ProblemKind};
use crate::source::{self, ActivityPeriod, ReadDepth};
use crate::{Progress, Result};

#[derive(Default)]
pub struct ClaudeReader {
    path: PathBuf,
    progress: Progress,
    depth: ReadDepth,
    pub main: EntryTree,
    /// The entries of subagents, which version 1.0 wrote into the session's own file.
    side: EntryTree,
    pub entries: Vec<ClaudeEntry>,
    kept_bytes: u64,
    diagnostics: Diagnostics,
    /// Whether any line was one that Claude Code writes.
    recognised: bool,
    /// How many records have been read.
    records: usize,
    pub cwd: Option<String>,
    /// The folder that the session last moved to.
    relocated: Option<String>,
    pub model: Option<String>,
    period: ActivityPeriod,
    custom_title: Option<String>,
    /// The session that the custom title is for. Every clone has one.
    titled_id: Option<String>,
    ai_title: Option<String>,
    /// The titles that old versions wrote, each with the hashed uuid of its entry. That entry may lie in another file.
    summaries: Vec<(u64, String)>,
    pub state: SessionState,
    queue: PromptQueue,
    usage: UsageCollector,
    /// The program that wrote the last prompt or reply.
    entrypoint: String,
}

pub fn read(path: &Path, file: TextFile, depth: ReadDepth, progress: &Progress) -> Result<Conversation> {
    read_and_extend(path, file, depth, progress, |_| Ok(()))
}

/// `extend` can add the lines that a running client has not written yet.
pub fn read_and_extend(
    path: &Path,
    file: TextFile,
    depth: ReadDepth,
    progress: &Progress,
    extend: impl FnOnce(&mut ClaudeReader) -> Result<()>,
) -> Result<Conversation> {
    let mut reader =
        ClaudeReader { path: path.to_owned(), depth, progress: progress.clone(), ..ClaudeReader::default() };
    if let Some(line) = stream::read(path, file.reader, &mut reader)? {
        reader.diagnostics.not_utf8(line);
    }
    if !reader.recognised {
        return Err(source::not_a_session(path, reader.diagnostics.first_warning()));
    }
    extend(&mut reader)?;
    Ok(reader.finish(Conversation::new(&STORE, path, &file.metadata)))
}

impl LogSink for ClaudeReader {
    type Fields<'a> = ClaudeLine<'a>;

    fn take(&mut self, record: LogRecord, line: ClaudeLine) -> Result<ControlFlow<()>> {
        self.progress.check()?;
        // What is salvaged from a torn line may be only an inner value of it, which lacks these members.
        let is_whole_line = line.uuid.is_present() && line.session_id.is_present();
        match record.standing {
            RecordState::Salvaged if !is_whole_line => return Ok(ControlFlow::Continue(())),
            RecordState::Spliced => self.diagnostics.problem(ProblemKind::TornLog, Some(record.line)),
            RecordState::Apart | RecordState::Salvaged => {}
        }
        self.records += 1;
        self.read_line(record, &line);
        source::check_memory_limit(&self.path, self.kept_bytes + self.main.bytes() + self.side.bytes())?;
        Ok(ControlFlow::Continue(()))
    }

    fn torn(&mut self, line: usize, cause: String) {
        self.diagnostics.torn(line, cause);
    }
}

impl ClaudeReader {
    /// Reads a line as if it stood at the end of the log.
    pub fn append(&mut self, line: &serde_json::Value) {
        let json = line.to_string();
        let fields: ClaudeLine = serde_json::from_str(&json).expect("the line was just written");
        self.records += 1;
        let record = LogRecord { line: self.records, json: &json, had_half_emoji: false, standing: RecordState::Apart };
        self.read_line(record, &fields);
    }
    fn read_line(&mut self, record: LogRecord, line: &ClaudeLine) {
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
            "permission-mode" => self.state.permission_mode = title(line.permission_mode),
            "agent-setting" => self.state.agent = title(line.agent_setting),
            "queue-operation" if self.depth > ReadDepth::Prompts => self.queue.change(line, self.records),
            "last-prompt" => self.main.set_leaf_pointer(line),
            "relocated" => self.relocated = title(line.relocated_cwd).or(self.relocated.take()),
            kind if BOOKKEEPING.contains(&kind) => {}
            kind if line.uuid.is_present() || matches!(kind, "user" | "assistant") => {
                self.read_chained_line(record, line);
            }
            _ if line.r#type.is_present() && line.session_id.is_present() => {}
            _ => return,
        }
        self.recognised = true;
    }

    /// Reads a line that is part of the tree, as opposed to bookkeeping.
    fn read_chained_line(&mut self, record: LogRecord, line: &ClaudeLine) {
        let LogRecord { line: number, json, had_half_emoji, .. } = record;
        let (role, mut entry) = EntryReader::read(json, line, self.entries.len(), self.records, self.depth);
        entry.usage_record = self.usage.add_line(line);
        let is_side = line.is_sidechain.is_true();
        if self.cwd.is_none() {
            self.cwd = line.cwd.str().map(String::from);
        }
        if role == EntryRole::Unknown && line.message.object().is_some() {
            let kind = crate::text::one_line(&line.r#type.text(), crate::text::WORD_CHARS);
            self.diagnostics.warn(format_args!("line {number} was skipped: its type \"{kind}\" is unknown"));
        }
        if !is_side {
            self.note_state(line, json, role, &entry);
        }
        if role == EntryRole::Reply && !is_side && self.depth == ReadDepth::Full && !line.is_copy() {
            self.model = line.message.object().and_then(|message| message.model.str()).map(String::from);
        }
        let reply = entry.record.reply;
        let mut index = None;
        if !matches!(role, EntryRole::Progress | EntryRole::Unknown) {
            let time = line.timestamp.str().and_then(|time| time.parse::<Timestamp>().ok());
            self.period.include(time);
            let has_queued_prompt = role == EntryRole::Results && !is_side && self.queue.awaits_results();
            if has_queued_prompt {
                self.queue.place_after(self.entries.len());
            }
            if role != EntryRole::Link
                && (self.depth == ReadDepth::Full || !entry.blocks.is_empty() || has_queued_prompt)
            {
                entry.record.time = time;
                if had_half_emoji {
                    entry.problems.push(ProblemKind::HalfEmoji);
                }
                self.kept_bytes += (json.len() + size_of::<ClaudeEntry>() + size_of_val(&*entry.blocks)) as u64;
                index = Some(self.entries.len());
                self.entries.push(entry);
            }
        }
        let tree = if is_side { &mut self.side } else { &mut self.main };
        let replaced = tree.add(line, number, role, index, reply);
        // The client sometimes writes a line twice, which is harmless as long as the copies agree.
        if let Some(replaced) = replaced
            && let Some(index) = index
        {
            let texts = |entry: &ClaudeEntry| {
                entry.blocks.iter().map(|block| block.text().get().into_owned()).collect::<Vec<_>>()
            };
            let earlier = std::mem::take(&mut self.entries[replaced]);
            if texts(&earlier) != texts(&self.entries[index]) {
                self.entries[index].problems.push(ProblemKind::ReusedId);
                self.diagnostics
                    .warn(format_args!("line {number} reuses the uuid of an earlier entry, and replaces it"));
            }
        }
    }

    /// Notes what a line of the main conversation says about the session as a whole.
    fn note_state(&mut self, line: &ClaudeLine, json: &str, role: EntryRole, entry: &ClaudeEntry) {
        if role == EntryRole::Prompt {
            self.queue.end_turn();
            line.entrypoint.text().as_ref().clone_into(&mut self.entrypoint);
        }
        for block in entry.blocks.iter().filter(|block| matches!(block.content, Content::Interjection(_))) {
            self.queue.note_attachment(&block.text().get());
        }
        if self.depth < ReadDepth::Full {
            return;
        }
        if let Some(slug) = line.slug.str().filter(|slug| self.state.slug.as_deref() != Some(slug)) {
            self.state.slug = Some(slug.into_owned());
        }
        let attachment = line.attachment.object().filter(|_| line.r#type.text() == "attachment");
        if attachment.is_some_and(|attachment| attachment.r#type.text() == "prompt_snapshot") {
            self.state.prompt_snapshot = Some(json.to_owned().into());
        }
    }

    /// Reads a prompt from the queue as the attachment that a newer client would have logged for it.
    fn add_queued_prompt(&mut self, prompt: SentPrompt) {
        let Some(results) = prompt.entry else { return };
        let attachment = json!({"type": "queued_command", "commandMode": "prompt", "prompt": prompt.text});
        let json = json!({"type": "attachment", "attachment": attachment}).to_string();
        let line: ClaudeLine = serde_json::from_str(&json).expect("the line was just written");
        let (_, mut entry) = EntryReader::read(&json, &line, self.entries.len(), prompt.ordinal, self.depth);
        self.entries[results].blocks.append(&mut entry.blocks);
        self.entries.push(entry);
    }

    fn finish(mut self, mut conversation: Conversation) -> Conversation {
        for prompt in std::mem::take(&mut self.queue).into_unlogged() {
            self.add_queued_prompt(prompt);
        }
        conversation.is_headless = self.entrypoint == "sdk-cli";
        conversation.never_expires = self.entrypoint == "claude-desktop";
        conversation.auto_compacted_at = self.main.auto_compacted_at();
        // A subagent's own file marks every line as a sidechain.
        let is_subagent = self.main.nodes.is_empty() && !self.side.nodes.is_empty();
        if is_subagent {
            std::mem::swap(&mut self.main, &mut self.side);
        }
        let own_summary =
            self.summaries.into_iter().rfind(|(leaf, _)| self.main.contains(*leaf)).map(|(_, title)| title);
        conversation.title = self.custom_title.or(self.ai_title).or(own_summary);
        conversation.stated_id = self.titled_id;
        let is_relocated = self.relocated.is_some();
        conversation.project_path = self.relocated.or(self.cwd);
        conversation.model = self.model;
        conversation.is_subagent = is_subagent;
        self.period.apply_to(&mut conversation);
        self.usage.attach_to(&mut conversation);
        let main = LinkedTree::new(&self.main, MissingParent::UsePreviousNode);
        assemble::assemble(&main, &mut self.entries, &mut conversation, &mut self.diagnostics);
        if self.depth == ReadDepth::Full {
            let side = LinkedTree::new(&self.side, MissingParent::StartNewTree);
            subagents::attach_inline(&side, &mut self.entries, &mut conversation);
        }
        conversation.title = conversation.title.take().or_else(|| plan_title(&conversation));
        let records = self.entries.into_iter().map(|entry| entry.record).collect();
        conversation.set_store_data(ClaudeLog {
            records,
            is_relocated,
            logged_project_path: conversation.project_path.clone(),
            state: self.state,
        });
        self.diagnostics.attach_to(&mut conversation);
        conversation
    }
}

/// The heading of the plan that a session carries out. Such a session opens with a fixed line, which makes a poor
/// title.
fn plan_title(conversation: &Conversation) -> Option<String> {
    let prompt = conversation.turns.iter().find_map(|turn| conversation.prompt_block(turn))?.text().get();
    let plan = prompt.trim_start().strip_prefix("Implement the following plan:")?;
    let heading = plan.lines().find(|line| line.starts_with('#')).or(plan.trim_start().lines().next())?;
    Some(heading.trim_start_matches('#').trim().to_owned()).filter(|heading| !heading.is_empty())
}
