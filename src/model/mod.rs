//! A session as every client has it: a [`Conversation`] of [`Turn`]s, whose steps are made of [`Block`]s.
//! No I/O and no vendor's fields.

mod archived;
mod block;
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
mod text;
mod tool;
mod tool_card;

use std::any::Any;
use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;

pub(crate) use archived::ArchivedCopy;
pub use block::{Block, Content};
pub(crate) use block::{BlockKind, ClonePolicy, RecordPosition};
pub use image::Image;
pub(crate) use image::excess_pictures;
pub(crate) use index::{BlockIndex, TurnIndex, TurnNumber};
pub use item::ItemId;
pub(crate) use lineage::{BlockTokens, Calibration, SavedCut};
pub(crate) use problem::Diagnostics;
pub use problem::{Problem, ProblemKind};
pub use store::SourceKind;
pub(crate) use store::{FolderSetting, Store};
pub use text::Text;
pub use tool::{Action, ActionKind, Change, ToolCall};
pub(crate) use tool::{ToolPurpose, ToolSchema, patched_file};
pub(crate) use tool_card::{BackgroundNotice, Question, TodoItem, TodoState, ToolCard};

use self::lineage::Lineage;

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
    /// The tokens of the largest request that the file records outside its steps. The window is at least this large.
    pub(crate) largest_request: u64,
    /// The fixed overhead, where the file states it.
    pub(crate) overhead: Option<u64>,
    /// For one of our clones, what its blocks cost in its original.
    pub(crate) inherited_tokens: Vec<BlockTokens>,
    /// For one of our clones, what its `cut` folder holds, sorted by number.
    pub(crate) cuts: Vec<SavedCut>,
    /// How many prompts lie on branches that a rewind left behind.
    pub(crate) rewound_prompts: usize,
    /// The model's window, where the file states it.
    pub(crate) window: Option<u64>,
    pub(crate) store: &'static Store,
    /// Whether the file is a subagent's log, which opens but is not listed.
    pub(crate) is_subagent: bool,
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
        Self {
            id: path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            source: store.source,
            path: path.to_owned(),
            size_bytes: file.len(),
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
            largest_request: 0,
            overhead: None,
            inherited_tokens: Vec::new(),
            cuts: Vec::new(),
            rewound_prompts: 0,
            window: None,
            store,
            is_subagent: false,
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

    /// Adds a block to the last turn. The replies that an earlier clone of ours inserted are known here, for every store.
    pub(crate) fn push(&mut self, mut block: Block) {
        if let Content::Reply(text) = &block.content {
            if marks::is_note(text) {
                block.sent_as = Some(Box::new(marks::standard_note().clone()));
                block.policy = ClonePolicy::Transient;
            } else if text.opens_with(marks::LIST) {
                block.policy = ClonePolicy::Transient;
            } else if text.opens_with(marks::CLOSING_REPLY) {
                block.policy = ClonePolicy::Placeholder;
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
        self.prompt_block(turn).is_some_and(|block| block.compacted_by.is_none())
    }

    /// The calls that a turn made. A subagent counts as one.
    pub fn tool_calls<'a>(&'a self, turn: &Turn) -> impl Iterator<Item = &'a ToolCall> + use<'a> {
        self.blocks_of(turn).iter().filter_map(Block::tool)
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
