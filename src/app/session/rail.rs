//! The side rail: the prompts, or what fills the context.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;

use super::LoadedSession;
use super::labels::BlockLabel;
use crate::app::env::AppEnv;
use crate::app::job::Job;
use crate::model::{BlockIndex, TurnNumber};
use crate::text;
use crate::tokens::Estimator;

/// How many rows a section has until it is opened.
const COLLAPSED_ROWS: usize = 6;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum RailTab {
    Outline,
    #[default]
    Usage,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RailSection {
    Tools,
    Servers,
    Files,
    Items,
}

impl RailSection {
    pub fn title(self) -> &'static str {
        match self {
            Self::Tools => "By tool",
            Self::Servers => "By MCP server",
            Self::Files => "By file",
            Self::Items => "Largest items",
        }
    }

    /// The group that a block counts under.
    fn group_of(self, name: &BlockLabel) -> Option<&str> {
        match self {
            Self::Tools if name.is_call => Some(&name.kind),
            Self::Servers => name.server.as_deref(),
            Self::Files if name.is_file => Some(&name.subject),
            Self::Tools | Self::Files | Self::Items => None,
        }
    }
}

/// Some blocks, and what they cost.
pub struct RailEntry {
    pub label: String,
    /// What the label leaves out.
    pub detail: String,
    /// The largest block comes first. There is at least one.
    pub blocks: Vec<BlockIndex>,
    pub tokens: u64,
    /// The entry's tokens, as a share of those of the largest entry in its section.
    pub share: f32,
}

pub enum RailRow {
    Heading(RailSection),
    Group(RailSection, RailEntry),
    /// A block in the group that is open.
    GroupMember(RailEntry),
    Item(RailEntry),
    /// Opens or closes the rest of a section.
    More(RailSection, String),
}

/// Everything that decides which lines there are.
#[derive(Clone, Default, PartialEq)]
struct RailQuery {
    estimator: Estimator,
    /// The turn that is counted. `None` is the whole context.
    turn: Option<TurnNumber>,
    /// The sections that show all their rows.
    expanded_sections: BTreeSet<RailSection>,
    /// The group that lists its blocks, named by its section and its `detail`.
    open_group: Option<(RailSection, String)>,
}

#[derive(Default)]
pub struct Rail {
    pub tab: RailTab,
    /// Whether the user has asked for the rail or put it away. Until then it shows where there is room.
    pub wanted: Option<bool>,
    /// Whether it counts the current turn rather than the whole context.
    pub follows_turn: bool,
    pub lines: Arc<Vec<RailRow>>,
    query: RailQuery,
    /// The query that `lines` are, or will be, for.
    requested: Option<RailQuery>,
    job: Job<Vec<RailRow>>,
}

impl Rail {
    pub fn toggle_section(&mut self, section: RailSection) {
        if !self.query.expanded_sections.remove(&section) {
            self.query.expanded_sections.insert(section);
        }
    }

    pub fn toggle_group(&mut self, section: RailSection, entry: &RailEntry) {
        let group = Some((section, entry.detail.clone()));
        self.query.open_group = if self.query.open_group == group { None } else { group };
    }

    /// Forgets the rows. Call it when the session has been read again, since their block indexes no longer hold.
    pub fn invalidate(&mut self) {
        self.job.abandon();
        self.lines = Arc::default();
        self.requested = None;
    }

    pub fn poll(&mut self, loaded: &Arc<LoadedSession>, estimator: Estimator, turn: TurnNumber, env: &AppEnv) {
        if let Some(Ok(lines)) = self.job.poll() {
            self.lines = Arc::new(lines);
        }
        self.query.estimator = estimator;
        self.query.turn = self.follows_turn.then_some(turn);
        if !self.job.is_running() && self.requested.as_ref() != Some(&self.query) {
            self.requested = Some(self.query.clone());
            let loaded = Arc::clone(loaded);
            let query = self.query.clone();
            self.job.start(&env.workers, move |_| Ok(query.rows(&loaded)));
        }
    }
}

impl RailQuery {
    fn rows(&self, loaded: &LoadedSession) -> Vec<RailRow> {
        let blocks = &loaded.conversation.blocks;
        let sizes = &loaded.token_counts(self.estimator).ledger.blocks;
        let counts = |block: BlockIndex| match self.turn {
            Some(turn) => loaded.turn_of(block) == turn,
            None => blocks[block].in_context(),
        };
        let mut items: Vec<BlockIndex> =
            loaded.conversation.block_indexes().filter(|&block| sizes[block] > 0 && counts(block)).collect();
        items.sort_by_key(|&block| Reverse(sizes[block]));
        let item = |block: BlockIndex, most: u64| RailEntry {
            label: loaded.labels[block].short(),
            detail: format!("{}, in turn {}", loaded.labels[block].full(), loaded.turn_of(block)),
            blocks: vec![block],
            tokens: sizes[block],
            share: sizes[block] as f32 / most as f32,
        };
        let mut lines = Vec::new();
        for section in [RailSection::Tools, RailSection::Servers, RailSection::Files] {
            let groups = groups(section, &items, sizes, loaded);
            let count = groups.len();
            let most = groups.first().map_or(1, |group| group.tokens);
            if count > 0 {
                lines.push(RailRow::Heading(section));
            }
            for group in groups.into_iter().take(self.shown(section)) {
                let is_open = self
                    .open_group
                    .as_ref()
                    .is_some_and(|(open_section, detail)| *open_section == section && *detail == group.detail);
                let members = if is_open { group.blocks.clone() } else { Vec::new() };
                lines.push(RailRow::Group(section, group));
                for block in members {
                    let mut member = item(block, most);
                    if section == RailSection::Files {
                        member.label =
                            format!("{}, step {}", loaded.labels[block].kind, loaded.outline.step_of(block) + 1);
                    }
                    lines.push(RailRow::GroupMember(member));
                }
            }
            lines.extend(self.more(section, count, || text::count(count - COLLAPSED_ROWS, "other")));
        }
        if let Some(&largest) = items.first() {
            lines.push(RailRow::Heading(RailSection::Items));
            lines.extend(
                items.iter().take(self.shown(RailSection::Items)).map(|&at| RailRow::Item(item(at, sizes[largest]))),
            );
            lines.extend(self.more(RailSection::Items, items.len(), || format!("All {} items", items.len())));
        }
        lines
    }

    fn shown(&self, section: RailSection) -> usize {
        if self.expanded_sections.contains(&section) { usize::MAX } else { COLLAPSED_ROWS }
    }

    fn more(&self, section: RailSection, count: usize, label: impl FnOnce() -> String) -> Option<RailRow> {
        let is_whole = self.expanded_sections.contains(&section);
        (count > COLLAPSED_ROWS)
            .then(|| RailRow::More(section, if is_whole { "Show fewer".to_owned() } else { label() }))
    }
}

/// Groups blocks for a section, the largest group first.
fn groups(section: RailSection, items: &[BlockIndex], sizes: &[u64], loaded: &LoadedSession) -> Vec<RailEntry> {
    let mut members = IndexMap::<&str, Vec<BlockIndex>>::new();
    for &block in items {
        if let Some(group) = section.group_of(&loaded.labels[block]) {
            members.entry(group).or_default().push(block);
        }
    }
    let total = |blocks: &[BlockIndex]| blocks.iter().map(|&block| sizes[block]).sum::<u64>();
    members.sort_by_cached_key(|_, blocks| Reverse(total(blocks)));
    let most = members.first().map_or(1, |(_, blocks)| total(blocks));
    let entry = |(name, blocks): (&str, Vec<BlockIndex>)| RailEntry {
        label: if section == RailSection::Files { text::last_name(name) } else { name }.to_owned(),
        detail: name.to_owned(),
        tokens: total(&blocks),
        share: total(&blocks) as f32 / most as f32,
        blocks,
    };
    members.into_iter().map(entry).collect()
}
