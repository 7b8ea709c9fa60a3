//! A session as every client has it: a [`Conversation`] of [`Turn`]s, whose steps are made of [`Block`]s.
//! No I/O and no vendor's fields.

mod archived;
mod block;
mod cut;
mod image;
mod index;
mod item;
pub(crate) mod lineage;
pub(crate) mod marks;
pub(crate) mod models;
mod problem;
pub(crate) mod recipe;
pub(crate) mod size;
mod store;
mod subagent;
mod text;
mod tool;
mod tool_card;
pub(crate) mod usage;

use std::any::Any;
use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;

pub(crate) use archived::ArchivedCopy;
pub use block::{Block, Content};
pub(crate) use block::{BlockKind, ClonePolicy, RecordPosition, digest};
pub(crate) use cut::{Activity, CutFile, Mention, SavedCut};
pub use image::Image;
pub(crate) use image::excess_pictures;
pub(crate) use index::{BlockIndex, TurnIndex, TurnNumber};
pub use item::ItemId;
pub(crate) use lineage::{BlockTokens, Calibration};
pub(crate) use problem::Diagnostics;
pub use problem::{Problem, ProblemKind};
pub use store::SourceKind;
pub(crate) use store::{FolderSetting, Store};
pub use text::Text;
pub use tool::{Action, ActionKind, Change, ToolCall};
pub(crate) use tool::{NO_RESULT, ToolPurpose, ToolSchema, patched_file};
pub(crate) use tool_card::{BackgroundNotice, Question, TaskChange, TodoItem, TodoState, ToolCard};

use self::lineage::Lineage;
use self::marks::Inserted;

/// The live branch of one session file, as it was when it was read.
#[derive(Debug)]
#[non_exhaustive]
pub struct Conversation {
    /// The id by which the client knows the session.
    pub id: String,
    /// The client that wrote the session.
    pub source: SourceKind,
    /// The file that the session was read from.
    pub path: PathBuf,
    /// The size of that file.
    pub size_bytes: u64,
    /// The folder that the session worked in.
    pub project_path: Option<String>,
    /// The title that the user or the client gave the session. See also [`Conversation::display_title`].
    pub title: Option<String>,
    /// When the session began.
    pub created: Timestamp,
    /// When the session was last active.
    pub modified: Timestamp,
    /// The model that answered last.
    pub model: Option<String>,
    /// The turns, in order. Together they cover every block.
    pub turns: Vec<Turn>,
    /// The blocks, in the order they are shown. Those [in context](Block::in_context) are also sent in this order.
    pub blocks: Vec<Block>,
    /// What would break or be lost on resume.
    pub problems: Vec<Problem>,
    /// What could not be read.
    pub warnings: Vec<String>,
    /// Where the session came from, if it is one of our clones.
    pub lineage: Option<Lineage>,
    /// The id that the file itself states, which differs from `id` once the file is renamed.
    pub(crate) stated_id: Option<String>,
    /// The unpacked files, if the session was read from the archive.
    pub(crate) archived: Option<Arc<ArchivedCopy>>,
    /// The logs that hold the start of the session, where its own log only continues them.
    pub(crate) earlier_files: Vec<PathBuf>,
    /// The requests to the model, in block order.
    pub(crate) steps: Vec<Step>,
    /// Every request that the file records, also those of other branches and of subagents that it relays.
    pub(crate) usage: usage::UsageLog,
    /// The tokens of the largest request that the file records outside its steps. The window is at least this large.
    pub(crate) largest_request: u64,
    /// The fixed overhead, where the file states it.
    pub(crate) overhead: Option<u64>,
    /// For one of our clones, what its blocks cost in its original.
    pub(crate) inherited_tokens: Vec<BlockTokens>,
    /// For one of our clones, what its `cut` folder holds, sorted by number.
    pub(crate) cuts: Vec<SavedCut>,
    /// Where those cuts can be read.
    pub(crate) cut_folder: Option<PathBuf>,
    /// The secrets that were replaced, if the session was read with `--redact`.
    pub(crate) redactor: Option<Arc<crate::secrets::Redactor>>,
    /// How many prompts lie on branches that a rewind left behind.
    pub(crate) rewound_prompts: usize,
    /// The model's window, where the file states it.
    pub(crate) window: Option<u64>,
    pub(crate) store: &'static Store,
    /// Whether the file is a subagent's log, which opens but is not listed.
    pub(crate) is_subagent: bool,
    /// Whether a program ran the session without a person at the client, as `claude -p` does.
    pub(crate) is_headless: bool,
    /// Whether the client's clean-up passes the session over.
    pub(crate) never_expires: bool,
    /// The size at which the client last compacted the session by itself.
    pub(crate) auto_compacted_at: Option<u64>,
    /// The size at which the client is expected to compact the session by itself. `None` where that is switched off.
    pub(crate) compacts_at: Option<u64>,
    /// The prompts and replies on branches that a rewind or a fault has left behind. Only a search looks at them.
    pub(crate) stranded: Vec<Text>,
    /// Whether a client is known to have the session open.
    pub(crate) is_running: bool,
    /// What the store's writer needs to carry unknown fields into a clone. It never changes once it is set.
    store_data: AssertUnwindSafe<Box<dyn Any + Send + Sync>>,
}

/// A prompt and everything up to the next one.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Turn {
    /// What opened the turn, and so whether it has a number.
    pub kind: TurnKind,
    /// The turn's place in [`Conversation::blocks`].
    pub blocks: Range<usize>,
    /// When the turn began.
    pub time: Option<Timestamp>,
}

/// What opened a [`Turn`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum TurnKind {
    /// A prompt that a person typed, numbered from 1.
    Numbered(usize),
    /// A request that was cancelled: shown, but not counted.
    Cancelled,
    /// Whatever stands before the first prompt.
    Preamble,
}

impl Turn {
    /// The number shown for the turn, counted from 1. The preamble and cancelled requests have none.
    pub fn number(&self) -> Option<usize> {
        match self.kind {
            TurnKind::Numbered(number) => Some(number),
            TurnKind::Cancelled | TurnKind::Preamble => None,
        }
    }

    /// [`number`](Self::number), with its type.
    pub(crate) fn turn_number(&self) -> Option<TurnNumber> {
        self.number().map(TurnNumber)
    }

    pub(crate) fn block_indexes(&self) -> impl DoubleEndedIterator<Item = BlockIndex> + Clone + use<> {
        BlockIndex::each(self.blocks.clone())
    }

    /// The turn's first block.
    pub(crate) fn start(&self) -> BlockIndex {
        BlockIndex(self.blocks.start)
    }

    /// The first block after the turn.
    pub(crate) fn end(&self) -> BlockIndex {
        BlockIndex(self.blocks.end)
    }
}

/// One request to the model. What it produced, and what followed, reach up to the next one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Step {
    /// The request held the context up to, not including, this block.
    pub start: BlockIndex,
    pub usage: Usage,
}

/// What the API counted for one request, as far as the file records it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Usage {
    /// The size of the request, cached tokens included.
    pub input: Option<u64>,
    /// The size of the reply, thinking included. Some clients record it before the reply has ended.
    pub output: u64,
    pub thinking: Option<u64>,
}

impl Usage {
    /// An input of zero means that the client recorded nothing.
    pub fn new(input: u64, output: u64) -> Self {
        Self { input: (input > 0).then_some(input), output, thinking: None }
    }
}

/// The first message of a chat that has none.
pub(crate) const NO_MESSAGES: &str = "(No messages)";

impl Conversation {
    /// A conversation with nothing in it yet.
    pub(crate) fn new(store: &'static Store, path: &Path, file: &std::fs::Metadata) -> Self {
        let modified = file.modified().ok().and_then(|time| time.try_into().ok()).unwrap_or_default();
        Self { size_bytes: file.len(), ..Self::empty(store, path, modified) }
    }

    fn empty(store: &'static Store, path: &Path, modified: Timestamp) -> Self {
        Self {
            id: path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            source: store.source,
            path: path.to_owned(),
            size_bytes: 0,
            project_path: None,
            title: None,
            created: modified,
            modified,
            model: None,
            turns: Vec::new(),
            blocks: Vec::new(),
            problems: Vec::new(),
            warnings: Vec::new(),
            lineage: None,
            stated_id: None,
            archived: None,
            earlier_files: Vec::new(),
            steps: Vec::new(),
            usage: usage::UsageLog::default(),
            largest_request: 0,
            overhead: None,
            inherited_tokens: Vec::new(),
            cuts: Vec::new(),
            cut_folder: None,
            redactor: None,
            rewound_prompts: 0,
            window: None,
            store,
            is_subagent: false,
            is_headless: false,
            never_expires: false,
            auto_compacted_at: None,
            stranded: Vec::new(),
            compacts_at: None,
            is_running: false,
            store_data: AssertUnwindSafe(Box::new(())),
        }
    }

    /// Where the log can be read, with its side files around it. For an archived session, that is an unpacked copy.
    pub(crate) fn readable_path(&self) -> &Path {
        self.archived.as_ref().map_or(&self.path, |copy| &copy.log)
    }

    /// Where the client keeps the log. For an archived session, the file may no longer be there.
    pub(crate) fn client_path(&self) -> &Path {
        self.archived.as_ref().map_or(&self.path, |copy| &copy.origin)
    }

    pub(crate) fn set_store_data(&mut self, store_data: impl Any + Send + Sync) {
        self.store_data = AssertUnwindSafe(Box::new(store_data));
    }

    /// What the store's reader left for its writer, if it is of this type.
    pub(crate) fn store_data<T: Any>(&self) -> Option<&T> {
        self.store_data.0.downcast_ref()
    }

    /// Begins a numbered turn. The blocks pushed from now on belong to it.
    pub(crate) fn open_turn(&mut self, time: Option<Timestamp>) {
        self.push_turn(TurnKind::Numbered(self.turn_count() + 1), time);
    }

    /// Begins a request that was cancelled. The blocks pushed from now on belong to it.
    pub(crate) fn open_cancelled_turn(&mut self, time: Option<Timestamp>) {
        self.push_turn(TurnKind::Cancelled, time);
    }

    fn push_turn(&mut self, kind: TurnKind, time: Option<Timestamp>) {
        let start = self.blocks.len();
        self.turns.push(Turn { kind, blocks: start..start, time });
    }

    /// Begins a step. The model's blocks that are pushed next belong to it.
    pub(crate) fn open_step(&mut self, usage: Usage) {
        self.steps.push(Step { start: self.end(), usage });
    }

    /// The index after the last block, which the next block pushed will get.
    pub(crate) fn end(&self) -> BlockIndex {
        BlockIndex(self.blocks.len())
    }

    pub(crate) fn block_indexes(&self) -> impl DoubleEndedIterator<Item = BlockIndex> + Clone + use<> {
        BlockIndex::each(0..self.blocks.len())
    }

    /// Every block, with its index.
    pub(crate) fn indexed_blocks(&self) -> impl DoubleEndedIterator<Item = (BlockIndex, &Block)> + Clone {
        BlockIndex::each(0..self.blocks.len()).zip(&self.blocks)
    }

    /// Every turn, with its index.
    pub(crate) fn indexed_turns(&self) -> impl DoubleEndedIterator<Item = (TurnIndex, &Turn)> + Clone {
        TurnIndex::each(0..self.turns.len()).zip(&self.turns)
    }

    /// How many steps had begun by a block. Two blocks are in one step if they give the same count.
    pub(crate) fn steps_begun_by(&self, block: BlockIndex) -> usize {
        self.steps.partition_point(|step| step.start <= block)
    }

    /// The number of the turn that holds a block, or else of the last turn before it that has a number.
    pub(crate) fn turn_number_at(&self, block: BlockIndex) -> Option<TurnNumber> {
        let turns_so_far = self.turn_holding(block).0 + 1;
        self.turns.iter().take(turns_so_far).rev().find_map(Turn::turn_number)
    }

    /// The log, and the other logs and folders that the session comes from or cannot do without.
    pub(crate) fn source_files(&self) -> Vec<PathBuf> {
        let mut files = vec![self.path.clone(), self.client_path().to_owned()];
        files.extend(self.cut_folder.clone());
        files.extend(self.earlier_files.iter().cloned());
        files.extend(self.archived.iter().flat_map(|copy| copy.client_files.iter().cloned()));
        files.extend(self.lineage.iter().map(|lineage| PathBuf::from(&lineage.parent_path)));
        files
    }

    /// In a session that a client has open, the calls of the last step that have no result yet are no fault.
    pub(crate) fn set_running(&mut self, is_running: bool) {
        self.is_running = is_running;
        let in_flight = self.block_indexes().filter(|&index| self.is_in_flight(index)).count();
        for problem in self.problems.iter_mut().filter(|problem| problem.kind == ProblemKind::MissingResult) {
            problem.count = problem.count.saturating_sub(in_flight);
        }
        self.problems.retain(|problem| problem.count > 0);
    }

    /// Whether a block is a call that a running client is still carrying out.
    pub(crate) fn is_in_flight(&self, index: BlockIndex) -> bool {
        self.is_running
            && self.steps.last().is_some_and(|last| index >= last.start)
            && self.turns.last().is_some_and(|last| index >= last.start())
            && self.blocks[index].tool().is_some_and(ToolCall::is_unanswered)
    }

    /// The folder that our newest note in the session names for its cuts.
    pub(crate) fn noted_cut_folder(&self) -> Option<&str> {
        let notes = self.blocks.iter().filter(|block| block.is_note());
        // The list that followed the note of release 49ba23b names the same folder.
        match notes.max_by_key(|block| (block.in_context(), block.enters_at))?.inserted.as_deref()? {
            Inserted::Note { cut_folder } => cut_folder.as_deref(),
            _ => None,
        }
    }

    /// The folder that holds the cuts of the digest in the context. In a clone or a fork it is the original's.
    pub(crate) fn digest_folder(&self) -> Option<PathBuf> {
        let digest = self.blocks.iter().rfind(|block| block.in_context() && block.is_digest())?;
        marks::folder_of_digest(&digest.text().get()).map(PathBuf::from)
    }

    /// Whether the session has our note, and so has marks.
    pub(crate) fn has_note(&self) -> bool {
        self.blocks.iter().any(Block::is_note)
    }

    /// Tells a reply of ours whose record lacks our member. Its whole text must match, and so must its place.
    fn recognise_inserted(&self, text: &Text) -> Option<Inserted> {
        let previous = || self.blocks.iter().rev().take_while(|block| !matches!(block.content, Content::Summary(_)));
        if let Some(note) = marks::parse_note(text) {
            return (!previous().any(Block::is_from_model)).then_some(note);
        }
        if marks::is_released_list(text) {
            return self.blocks.last().filter(|last| last.is_note())?.inserted.as_deref().cloned();
        }
        (text.opens_with(marks::CLOSING_REPLY) && text.get() == marks::CLOSING_REPLY).then_some(Inserted::Placeholder)
    }

    /// Adds a block to the last turn. What a reply of ours means for a clone is settled here, for every store.
    pub(crate) fn push(&mut self, mut block: Block) {
        if let Content::Reply(text) = &block.content {
            let is_list = block.inserted.is_none() && marks::is_released_list(text);
            block.inserted = block.inserted.take().or_else(|| self.recognise_inserted(text).map(Box::new));
            match block.inserted.as_deref() {
                Some(Inserted::Note { .. }) => {
                    block.policy = ClonePolicy::Transient;
                    block.sent_as = (!is_list).then(|| Box::new(marks::counted_as(text)));
                }
                Some(Inserted::Placeholder) => block.policy = ClonePolicy::Placeholder,
                Some(Inserted::Mark) => block.policy = ClonePolicy::Ordinary,
                None => {}
            }
        }
        self.blocks.push(block);
        match self.turns.last_mut() {
            Some(turn) => turn.blocks.end = self.blocks.len(),
            None => self.turns.push(Turn { kind: TurnKind::Preamble, blocks: 0..1, time: None }),
        }
    }

    /// Records that the summary which is pushed next replaces the whole context, an earlier summary included.
    pub(crate) fn compact_all(&mut self) {
        let summary = self.end();
        for block in self.blocks.iter_mut().rev().take_while(|block| block.compacted_by.is_none()) {
            block.compacted_by = Some(summary);
        }
    }

    /// The number of turns that count: neither the preamble nor cancelled requests.
    pub fn turn_count(&self) -> usize {
        self.turns.iter().rev().find_map(Turn::number).unwrap_or(0)
    }

    /// The blocks of one of this conversation's turns.
    pub fn blocks_of(&self, turn: &Turn) -> &[Block] {
        self.blocks.get(turn.blocks.clone()).unwrap_or_default()
    }

    /// The turn that holds a block. Past the last block, that is the index after the last turn.
    pub(crate) fn turn_holding(&self, block: BlockIndex) -> TurnIndex {
        TurnIndex(self.turns.partition_point(|turn| turn.end() <= block))
    }

    /// The block with what was typed. A preamble has none.
    pub(crate) fn prompt_block(&self, turn: &Turn) -> Option<&Block> {
        self.blocks_of(turn).iter().find(|block| matches!(block.content, Content::Prompt(_)))
    }

    /// What was typed to open a turn, whole.
    pub fn prompt(&self, turn: &Turn) -> String {
        self.prompt_block(turn).map(|block| block.text().get().into_owned()).unwrap_or_default()
    }

    /// Whether no compaction has summarised the turn's prompt.
    pub fn in_context(&self, turn: &Turn) -> bool {
        let is_prompt = |block: &&Block| matches!(block.content, Content::Prompt(_));
        self.blocks_of(turn).iter().filter(is_prompt).any(|block| block.compacted_by.is_none())
    }

    /// The calls that a turn made. A subagent counts as one.
    pub fn tool_calls<'a>(&'a self, turn: &Turn) -> impl Iterator<Item = &'a ToolCall> + use<'a> {
        self.blocks_of(turn).iter().filter(|block| block.is_history()).filter_map(Block::tool)
    }

    fn first_prompt(&self) -> Option<String> {
        self.turns.iter().map(|turn| self.prompt(turn)).find(|prompt| !prompt.trim().is_empty())
    }

    /// The first prompt in at most 100 characters.
    pub fn first_message(&self) -> String {
        self.first_prompt().map_or_else(|| NO_MESSAGES.to_owned(), |prompt| crate::text::truncate(&prompt, 100).into())
    }

    /// The title, or else the first line of the first prompt.
    pub fn display_title(&self) -> String {
        let first_line = || self.first_prompt()?.trim().lines().next().map(str::to_owned);
        match self.title.clone().or_else(first_line) {
            Some(title) => crate::text::one_line(&title, crate::text::TITLE_CHARS),
            None => NO_MESSAGES.to_owned(),
        }
    }
}
