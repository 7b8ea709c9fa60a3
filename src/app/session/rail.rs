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

/// Everything that decides which rows there are.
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
    /// Whether the rail counts the current turn rather than the whole context.
    pub follows_turn: bool,
    pub rows: Arc<Vec<RailRow>>,
    query: RailQuery,
    /// The query that `rows` are, or will be, for.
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
        self.rows = Arc::default();
        self.requested = None;
    }

    pub fn poll(&mut self, loaded: &Arc<LoadedSession>, estimator: Estimator, turn: TurnNumber, env: &AppEnv) {
        if let Some(Ok(rows)) = self.job.poll() {
            self.rows = Arc::new(rows);
        }
        self.query.estimator = estimator;
        self.query.turn = self.follows_turn.then_some(turn);
        if !self.job.is_running() && self.requested.as_ref() != Some(&self.query) {
            self.requested = Some(self.query.clone());
            let loaded = Arc::clone(loaded);
            let query = self.query.clone();
            self.job.start(&env.workers, move |_| Ok(query.build_rows(&loaded)));
        }
    }
}

impl RailQuery {
    fn build_rows(&self, loaded: &LoadedSession) -> Vec<RailRow> {
        let blocks = &loaded.conversation.blocks;
        let sizes = &loaded.token_counts(self.estimator).ledger.blocks;
        let is_counted = |block: BlockIndex| match self.turn {
            Some(turn) => loaded.turn_of(block) == turn,
            None => blocks[block].in_context(),
        };
        let mut items: Vec<BlockIndex> =
            loaded.conversation.block_indexes().filter(|&block| sizes[block] > 0 && is_counted(block)).collect();
        items.sort_by_key(|&block| Reverse(sizes[block]));
        let item = |block: BlockIndex, largest_tokens: u64| RailEntry {
            label: loaded.labels[block].short(),
            detail: format!("{}, in turn {}", loaded.labels[block].full(), loaded.turn_of(block)),
            blocks: vec![block],
            tokens: sizes[block],
            share: sizes[block] as f32 / largest_tokens as f32,
        };
        let mut rows = Vec::new();
        for section in [RailSection::Tools, RailSection::Servers, RailSection::Files] {
            let groups = groups(section, &items, sizes, loaded);
            let count = groups.len();
            let largest_tokens = groups.first().map_or(1, |group| group.tokens);
            if count > 0 {
                rows.push(RailRow::Heading(section));
            }
            for group in groups.into_iter().take(self.row_limit(section)) {
                let is_open = self
                    .open_group
                    .as_ref()
                    .is_some_and(|(open_section, detail)| *open_section == section && *detail == group.detail);
                let members = if is_open { group.blocks.clone() } else { Vec::new() };
                rows.push(RailRow::Group(section, group));
                for block in members {
                    let mut member = item(block, largest_tokens);
                    if section == RailSection::Files {
                        member.label =
                            format!("{}, step {}", loaded.labels[block].kind, loaded.outline.step_of(block) + 1);
                    }
                    rows.push(RailRow::GroupMember(member));
                }
            }
            rows.extend(self.toggle_row(section, count));
        }
        if let Some(&largest) = items.first() {
            rows.push(RailRow::Heading(RailSection::Items));
            for &block in items.iter().take(self.row_limit(RailSection::Items)) {
                rows.push(RailRow::Item(item(block, sizes[largest])));
            }
            rows.extend(self.toggle_row(RailSection::Items, items.len()));
        }
        rows
    }

    /// The most rows that a section lists.
    fn row_limit(&self, section: RailSection) -> usize {
        if self.expanded_sections.contains(&section) { usize::MAX } else { COLLAPSED_ROWS }
    }

    /// The row that expands or collapses a section of `count` rows, if it has more than it shows at first.
    fn toggle_row(&self, section: RailSection, count: usize) -> Option<RailRow> {
        if count <= COLLAPSED_ROWS {
            return None;
        }
        let label = if self.expanded_sections.contains(&section) {
            "Show fewer".to_owned()
        } else if section == RailSection::Items {
            format!("All {count} items")
        } else {
            text::count(count - COLLAPSED_ROWS, "other")
        };
        Some(RailRow::More(section, label))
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
    let largest_tokens = members.first().map_or(1, |(_, blocks)| total(blocks));
    let entry = |(name, blocks): (&str, Vec<BlockIndex>)| RailEntry {
        label: if section == RailSection::Files { text::last_name(name) } else { name }.to_owned(),
        detail: name.to_owned(),
        tokens: total(&blocks),
        share: total(&blocks) as f32 / largest_tokens as f32,
        blocks,
    };
    members.into_iter().map(entry).collect()
}
