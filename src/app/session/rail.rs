//! The side rail: the prompts, or what fills the context.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;

use super::Loaded;
use super::names::Name;
use crate::app::env::Env;
use crate::app::job::Job;
use crate::text;
use crate::tokens::Estimator;

/// How many rows a section has until it is opened.
const FIRST_ROWS: usize = 6;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Tab {
    Outline,
    #[default]
    Fill,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Section {
    Tools,
    Servers,
    Files,
    Items,
}

impl Section {
    pub fn title(self) -> &'static str {
        match self {
            Self::Tools => "By tool",
            Self::Servers => "By MCP server",
            Self::Files => "By file",
            Self::Items => "Largest items",
        }
    }

    /// The group that a block counts under.
    fn group_of(self, name: &Name) -> Option<&str> {
        match self {
            Self::Tools if name.is_call => Some(&name.kind),
            Self::Servers => name.server.as_deref(),
            Self::Files if name.is_file => Some(&name.what),
            Self::Tools | Self::Files | Self::Items => None,
        }
    }
}

/// Some blocks, and what they cost.
pub struct Entry {
    pub label: String,
    /// What the label leaves out.
    pub detail: String,
    /// The largest first, and never empty.
    pub blocks: Vec<usize>,
    pub tokens: u64,
    /// Of the largest entry in its section.
    pub share: f32,
}

pub enum Line {
    Heading(Section),
    Group(Section, Entry),
    /// A block in the group that is open.
    Place(Entry),
    Item(Entry),
    /// Opens or closes the rest of a section.
    More(Section, String),
}

/// Everything that decides which lines there are.
#[derive(Clone, Default, PartialEq)]
struct Question {
    estimator: Estimator,
    /// A turn's number. `None` is the whole context.
    turn: Option<usize>,
    whole_sections: BTreeSet<Section>,
    /// By its section and its detail.
    open_group: Option<(Section, String)>,
}

#[derive(Default)]
pub struct Rail {
    pub tab: Tab,
    /// Whether the user has asked for it or put it away. Until then it shows where there is room.
    pub wanted: Option<bool>,
    /// Whether it counts the current turn rather than the whole context.
    pub follows_turn: bool,
    pub lines: Arc<Vec<Line>>,
    question: Question,
    asked: Option<Question>,
    job: Job<Vec<Line>>,
}

impl Rail {
    pub fn toggle_section(&mut self, section: Section) {
        if !self.question.whole_sections.remove(&section) {
            self.question.whole_sections.insert(section);
        }
    }

    pub fn toggle_group(&mut self, section: Section, entry: &Entry) {
        let group = Some((section, entry.detail.clone()));
        self.question.open_group = if self.question.open_group == group { None } else { group };
    }

    /// The session has been read anew, so the lines' indexes no longer hold.
    pub fn outdate(&mut self) {
        self.job.abandon();
        self.lines = Arc::default();
        self.asked = None;
    }

    pub fn poll(&mut self, loaded: &Arc<Loaded>, estimator: Estimator, turn: usize, env: &Env) {
        if let Some(Ok(lines)) = self.job.poll() {
            self.lines = Arc::new(lines);
        }
        self.question.estimator = estimator;
        self.question.turn = self.follows_turn.then_some(turn);
        if !self.job.is_running() && self.asked.as_ref() != Some(&self.question) {
            self.asked = Some(self.question.clone());
            let loaded = Arc::clone(loaded);
            let question = self.question.clone();
            self.job.start(&env.workers, move |_| Ok(question.answer(&loaded)));
        }
    }
}

impl Question {
    fn answer(&self, loaded: &Loaded) -> Vec<Line> {
        let blocks = &loaded.conversation.blocks;
        let sizes = &loaded.counted(self.estimator).ledger.blocks;
        let counts = |block: usize| match self.turn {
            Some(turn) => loaded.turn_of(block) == turn,
            None => blocks[block].in_context(),
        };
        let mut items: Vec<usize> = (0..blocks.len()).filter(|&block| sizes[block] > 0 && counts(block)).collect();
        items.sort_by_key(|&block| Reverse(sizes[block]));
        let item = |block: usize, most: u64| Entry {
            label: loaded.names[block].short(),
            detail: format!("{}, in turn {}", loaded.names[block].full(), loaded.turn_of(block)),
            blocks: vec![block],
            tokens: sizes[block],
            share: sizes[block] as f32 / most as f32,
        };
        let mut lines = Vec::new();
        for section in [Section::Tools, Section::Servers, Section::Files] {
            let groups = groups(section, &items, sizes, loaded);
            let count = groups.len();
            let most = groups.first().map_or(1, |group| group.tokens);
            if count > 0 {
                lines.push(Line::Heading(section));
            }
            for group in groups.into_iter().take(self.shown(section)) {
                let is_open =
                    self.open_group.as_ref().is_some_and(|open| (open.0, &open.1) == (section, &group.detail));
                let places = if is_open { group.blocks.clone() } else { Vec::new() };
                lines.push(Line::Group(section, group));
                for block in places {
                    let mut place = item(block, most);
                    if section == Section::Files {
                        place.label =
                            format!("{}, step {}", loaded.names[block].kind, loaded.outline.step_of(block) + 1);
                    }
                    lines.push(Line::Place(place));
                }
            }
            lines.extend(self.more(section, count, || text::count(count - FIRST_ROWS, "other")));
        }
        if let Some(&largest) = items.first() {
            lines.push(Line::Heading(Section::Items));
            lines.extend(items.iter().take(self.shown(Section::Items)).map(|&at| Line::Item(item(at, sizes[largest]))));
            lines.extend(self.more(Section::Items, items.len(), || format!("All {} items", items.len())));
        }
        lines
    }

    fn shown(&self, section: Section) -> usize {
        if self.whole_sections.contains(&section) { usize::MAX } else { FIRST_ROWS }
    }

    fn more(&self, section: Section, count: usize, label: impl FnOnce() -> String) -> Option<Line> {
        let is_whole = self.whole_sections.contains(&section);
        (count > FIRST_ROWS).then(|| Line::More(section, if is_whole { "Show fewer".to_owned() } else { label() }))
    }
}

/// The largest first.
fn groups(section: Section, items: &[usize], sizes: &[u64], loaded: &Loaded) -> Vec<Entry> {
    let mut members = IndexMap::<&str, Vec<usize>>::new();
    for &block in items {
        if let Some(group) = section.group_of(&loaded.names[block]) {
            members.entry(group).or_default().push(block);
        }
    }
    let total = |blocks: &[usize]| blocks.iter().map(|&block| sizes[block]).sum::<u64>();
    members.sort_by_cached_key(|_, blocks| Reverse(total(blocks)));
    let most = members.first().map_or(1, |(_, blocks)| total(blocks));
    let entry = |(name, blocks): (&str, Vec<usize>)| Entry {
        label: if section == Section::Files { text::last_name(name) } else { name }.to_owned(),
        detail: name.to_owned(),
        tokens: total(&blocks),
        share: total(&blocks) as f32 / most as f32,
        blocks,
    };
    members.into_iter().map(entry).collect()
}
