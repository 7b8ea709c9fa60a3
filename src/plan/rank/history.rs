//! What the rest of the session says about a block: how old it is, and whether later work has outdated it.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};

use super::super::draft::Draft;
use crate::model::{ActionKind, Activity, Block, BlockIndex, Content, ToolPurpose};

/// A poll, a look at the clock or a count has fewer bytes than this, with its arguments.
const SMALL_CALL_BYTES: usize = 700;

/// A reminder or a notification has fewer bytes than this.
const SMALL_TEXT_BYTES: usize = 4000;

pub struct History {
    /// For each block, how many steps have followed it. The calls that earlier clones cut count as steps, or else old
    /// work would look younger in every generation.
    ages: Vec<usize>,
    /// The same for each inherited cut that a mark stands for.
    cut_ages: HashMap<usize, usize>,
    /// The reads, edits and writes of a file that was written anew later.
    pub overwritten: HashSet<BlockIndex>,
    /// For each call on a file that the session has changed, the age of the last call on that file.
    pub edited_file_ages: HashMap<BlockIndex, usize>,
    /// Todo lists but for the newest, and whatever recurs later with only its figures changed.
    pub superseded: HashSet<BlockIndex>,
}

impl History {
    pub fn new(draft: &Draft, sent: &[BlockIndex], marked_cuts: &[usize]) -> Self {
        let mut history = Self {
            ages: vec![0; draft.fates.len()],
            cut_ages: HashMap::default(),
            overwritten: HashSet::default(),
            edited_file_ages: HashMap::default(),
            superseded: HashSet::default(),
        };
        history.measure_ages(draft, sent, marked_cuts);
        history.follow_files(draft, sent);
        history.find_superseded(draft, sent);
        history
    }

    pub fn age(&self, index: BlockIndex) -> usize {
        self.ages[index]
    }

    /// The age of the inherited cut at a position.
    pub fn cut_age(&self, position: usize) -> usize {
        self.cut_ages[&position]
    }

    fn measure_ages(&mut self, draft: &Draft, sent: &[BlockIndex], marked_cuts: &[usize]) {
        let conversation = draft.conversation;
        let newest_step = sent.last().map_or(0, |&last| conversation.steps_begun_by(last));
        let mut cuts = marked_cuts.to_vec();
        cuts.sort_by_key(|&position| draft.inherited_cuts[position].holder);
        let mut later_cut_calls = 0;
        for index in conversation.block_indexes().rev() {
            let later_steps = newest_step.saturating_sub(conversation.steps_begun_by(index));
            while let Some(position) = cuts.pop_if(|position| draft.inherited_cuts[*position].holder == Some(index)) {
                self.cut_ages.insert(position, later_steps + later_cut_calls);
                later_cut_calls += usize::from(draft.inherited_cuts[position].activity != Activity::Reply);
            }
            self.ages[index] = later_steps + later_cut_calls;
        }
    }

    fn follow_files(&mut self, draft: &Draft, sent: &[BlockIndex]) {
        let mut calls_on_files = Vec::new();
        for &index in sent.iter().rev() {
            let action = draft.block(index).tool().filter(|call| !call.failed).map(|call| call.action());
            calls_on_files
                .extend(action.filter(|action| action.kind != ActionKind::Other).map(|action| (index, action)));
        }
        let mut written_later = HashSet::default();
        let mut changed = HashSet::default();
        let mut last_use_ages = HashMap::default();
        for &(index, action) in &calls_on_files {
            let file = action.target.as_str();
            if written_later.contains(file) {
                self.overwritten.insert(index);
            }
            if action.kind == ActionKind::Write {
                written_later.insert(file);
            }
            if matches!(action.kind, ActionKind::Edit | ActionKind::Write) {
                changed.insert(file);
            }
            last_use_ages.entry(file).or_insert(self.ages[index]);
        }
        for (index, action) in calls_on_files {
            if changed.contains(action.target.as_str()) {
                self.edited_file_ages.insert(index, last_use_ages[action.target.as_str()]);
            }
        }
    }

    fn find_superseded(&mut self, draft: &Draft, sent: &[BlockIndex]) {
        let mut seen_later = HashSet::default();
        let mut has_later_todo_list = false;
        for &index in sent.iter().rev() {
            let block = draft.block(index);
            let is_superseded = if block.tool().is_some_and(|call| call.purpose() == ToolPurpose::Todo && !call.failed)
            {
                std::mem::replace(&mut has_later_todo_list, true)
            } else if draft.inherited_cut(index).is_some() {
                // An earlier clone has shortened it, and all marks look alike but for their figures.
                false
            } else {
                hash_without_figures(block).is_some_and(|hash| !seen_later.insert(hash))
            };
            if is_superseded {
                self.superseded.insert(index);
            }
        }
    }
}

/// The same for all of a series of polls, counts or notifications. `None` for a block that cannot be one of those.
fn hash_without_figures(block: &Block) -> Option<u64> {
    let text = block.text().stored();
    let parts: [&[u8]; 3] = match &block.content {
        Content::Injected { .. } if text.len() < SMALL_TEXT_BYTES => [b"", b"", text],
        Content::Tool(call)
            if matches!(call.purpose(), ToolPurpose::Shell | ToolPurpose::Other)
                && call.images.is_empty()
                && call.input.stored().len() + text.len() < SMALL_CALL_BYTES =>
        {
            [call.name.as_bytes(), call.input.stored(), text]
        }
        _ => return None,
    };
    let mut hasher = FixedState::default().build_hasher();
    for words in parts.iter().flat_map(|part| part.split(u8::is_ascii_digit)).filter(|words| !words.is_empty()) {
        hasher.write(words);
    }
    Some(hasher.finish())
}
