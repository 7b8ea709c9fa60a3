//! A session as every client has it: a [`Conversation`] of [`Turn`]s, whose steps are made of [`Block`]s.
//! No I/O and no vendor's fields.

mod archived;
mod block;
mod image;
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

use std::any::Any;
use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;

pub(crate) use archived::ArchivedCopy;
pub use block::{Block, Content};
pub(crate) use block::{Keeping, Origin};
pub use image::Image;
pub(crate) use image::excess_pictures;
pub use item::ItemId;
pub(crate) use lineage::{Calibration, Price, SavedCut};
pub(crate) use problem::Findings;
pub use problem::{Problem, ProblemKind};
pub use store::SourceKind;
pub(crate) use store::{FolderSetting, Store};
pub use text::Text;
pub use tool::{Action, ActionKind, Change, ToolCall};
pub(crate) use tool::{Purpose, Vocabulary, patched_file};

use self::lineage::Lineage;

/// The live branch of one session file, as it was when it was read.
#[derive(Debug)]
#[non_exhaustive]
pub struct Conversation {
    /// What the client knows it by.
    pub id: String,
    /// The client that wrote it.
    pub source: SourceKind,
    /// The file it was read from.
    pub path: PathBuf,
    /// The size of that file.
    pub size_bytes: u64,
    /// The folder that the session worked in.
    pub project_path: Option<String>,
    /// The title that the user or the client gave it. See also [`Conversation::display_title`].
    pub title: Option<String>,
    /// When it began.
    pub created: Timestamp,
    /// When it was last active.
    pub modified: Timestamp,
    /// The model that answered last.
    pub model: Option<String>,
    /// In order. Together they cover every block.
    pub turns: Vec<Turn>,
    /// In the order they are shown. Those [in context](Block::in_context) are also sent in this order.
    pub blocks: Vec<Block>,
    /// What would break or be lost on resume.
    pub problems: Vec<Problem>,
    /// What could not be read.
    pub warnings: Vec<String>,
    /// Where it came from, if it is one of our clones.
    pub lineage: Option<Lineage>,
    /// The id that the file itself states, which differs from `id` once the file is renamed.
    pub(crate) stated_id: Option<String>,
    /// Its files, if it was read from the archive.
    pub(crate) archived: Option<Arc<ArchivedCopy>>,
    /// The earlier files from which it goes on.
    pub(crate) bases: Vec<PathBuf>,
    /// In block order.
    pub(crate) steps: Vec<Step>,
    /// The largest request that the file records outside its steps.
    pub(crate) peak: u64,
    /// The fixed overhead, where the file states it.
    pub(crate) overhead: Option<u64>,
    /// If it is one of our clones, what its blocks cost in its original.
    pub(crate) inherited: Vec<Price>,
    /// If it is one of our clones, what its `cut` folder holds, by number.
    pub(crate) cuts: Vec<SavedCut>,
    /// How many prompts lie on branches that a rewind left behind.
    pub(crate) rewound_prompts: usize,
    /// The model's window, where the file states it.
    pub(crate) window: Option<u64>,
    pub(crate) store: &'static Store,
    /// Whether the file is a subagent's log, which opens but is not listed.
    pub(crate) is_subagent: bool,
    /// What the store's writer needs to carry unknown fields into a clone. It never changes once it is set.
    native: AssertUnwindSafe<Box<dyn Any + Send + Sync>>,
}

/// A prompt and everything up to the next one.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Turn {
    /// Whether it counts.
    pub kind: TurnKind,
    /// Its place in [`Conversation::blocks`].
    pub blocks: Range<usize>,
    /// When it began.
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
    /// The number shown for it, if it counts.
    pub fn number(&self) -> Option<usize> {
        match self.kind {
            TurnKind::Numbered(number) => Some(number),
            TurnKind::Cancelled | TurnKind::Preamble => None,
        }
    }
}

/// One request to the model. What it produced, and what followed, reach up to the next one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Step {
    /// The request held the context up to, not including, this block.
    pub start: usize,
    pub usage: Usage,
}

/// What the API counted for one request, as far as the file records it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Usage {
    /// Cached tokens included.
    pub input: Option<u64>,
    /// Thinking included. Some clients record it before the reply has ended.
    pub output: u64,
    pub thinking: Option<u64>,
}

impl Usage {
    /// A count of zero is no count.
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
            bases: Vec::new(),
            steps: Vec::new(),
            peak: 0,
            overhead: None,
            inherited: Vec::new(),
            cuts: Vec::new(),
            rewound_prompts: 0,
            window: None,
            store,
            is_subagent: false,
            native: AssertUnwindSafe(Box::new(())),
        }
    }

    /// Where its log can be read, with its other files around it.
    pub(crate) fn log(&self) -> &Path {
        self.archived.as_ref().map_or(&self.path, |copy| &copy.log)
    }

    /// Where its log lies, or lay before only the archive had it.
    pub(crate) fn origin(&self) -> &Path {
        self.archived.as_ref().map_or(&self.path, |copy| &copy.origin)
    }

    pub(crate) fn set_native(&mut self, native: impl Any + Send + Sync) {
        self.native = AssertUnwindSafe(Box::new(native));
    }

    /// What the reader left, if it is of this type.
    pub(crate) fn native<T: Any>(&self) -> Option<&T> {
        self.native.0.downcast_ref()
    }

    /// Begins a turn. The blocks pushed from now on belong to it.
    pub(crate) fn open_turn(&mut self, cancelled: bool, time: Option<Timestamp>) {
        let kind = if cancelled { TurnKind::Cancelled } else { TurnKind::Numbered(self.turn_count() + 1) };
        self.turns.push(Turn { kind, blocks: self.blocks.len()..self.blocks.len(), time });
    }

    /// Begins a step. The model's blocks that are pushed next belong to it.
    pub(crate) fn open_step(&mut self, usage: Usage) {
        self.steps.push(Step { start: self.blocks.len(), usage });
    }

    /// How many steps had begun by a block. It is the index of the next one.
    pub(crate) fn steps_up_to(&self, block: usize) -> usize {
        self.steps.partition_point(|step| step.start <= block)
    }

    /// The number of the turn that holds a block, or of the last one before it that has a number.
    pub(crate) fn number_at(&self, block: usize) -> Option<usize> {
        self.turns.iter().take(self.turn_of(block) + 1).rev().find_map(Turn::number)
    }

    /// Adds a block to the last turn. The replies that an earlier clone of ours inserted are known here, for every store.
    pub(crate) fn push(&mut self, mut block: Block) {
        if let Content::Reply(text) = &block.content {
            if marks::is_note(text) {
                block.sent_as = Some(Box::new(marks::standard_note().clone()));
                block.keeping = Keeping::Passing;
            } else if text.opens_with(marks::LIST) {
                block.keeping = Keeping::Passing;
            } else if text.opens_with(marks::CLOSING_REPLY) {
                block.keeping = Keeping::Filler;
            }
        }
        self.blocks.push(block);
        match self.turns.last_mut() {
            Some(turn) => turn.blocks.end = self.blocks.len(),
            None => self.turns.push(Turn { kind: TurnKind::Preamble, blocks: 0..1, time: None }),
        }
    }

    /// Has the summary that is pushed next replace every block since the last such summary, and that one too.
    pub(crate) fn forget_all(&mut self) {
        let summary = self.blocks.len();
        for block in self.blocks.iter_mut().rev().take_while(|block| block.forgotten_at.is_none()) {
            block.forgotten_at = Some(summary);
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

    /// The index in [`turns`](Self::turns) of the turn that holds a block.
    pub(crate) fn turn_of(&self, block: usize) -> usize {
        self.turns.partition_point(|turn| turn.blocks.end <= block)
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
        self.prompt_block(turn).is_some_and(|block| block.forgotten_at.is_none())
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
        self.title
            .clone()
            .or_else(first_line)
            .map_or_else(|| NO_MESSAGES.to_owned(), |t| crate::text::one_line(&t, crate::text::TITLE_CHARS))
    }
}
