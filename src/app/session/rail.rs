//! The side rail: the prompts, or what fills the context.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;

use super::LoadedSession;
use super::labels::BlockLabel;
use crate::app::env::AppEnv;
use crate::app::job::Job;
use crate::model::{Block, BlockIndex, ClonePolicy, Content, TurnNumber};
use crate::tokens::Estimator;
use crate::{text, usage};

/// How many rows a section has until it is opened.
const COLLAPSED_ROWS: usize = 5;

pub const FIXED_MEANING: &str = "What the client sends with every request: its system prompt, the definitions of its \
                                 tools, and listings such as your skills. No clone can make this smaller";
pub const INJECTED_MEANING: &str = "Text that the client added to your messages: reminders, files that it attached, \
                                    output of hooks, and the summary of a compaction";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum RailTab {
    Outline,
    #[default]
    Usage,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RailSection {
    // Each block counts under exactly one of these four.
    Fixed,
    Messages,
    Injected,
    Tools,
    // These count the same blocks again.
    Servers,
    Files,
    Items,
}

impl RailSection {
    fn title(self, unit: Unit) -> &'static str {
        match self {
            Self::Fixed => "Fixed",
            Self::Messages => "Messages",
            Self::Injected => "Injected",
            Self::Tools => "Tools",
            Self::Servers => "Of these, by MCP server",
            Self::Files => "Of these, by file",
            Self::Items if unit == Unit::Tokens => "Largest items",
            Self::Items => "Costliest items",
        }
    }

    pub fn meaning(self) -> Option<&'static str> {
        match self {
            Self::Fixed => Some(FIXED_MEANING),
            Self::Injected => Some(INJECTED_MEANING),
            _ => None,
        }
    }

    fn is_part_of_total(self) -> bool {
        self <= Self::Tools
    }
}

/// What blocks are ranked by.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Unit {
    /// Their size.
    Tokens,
    /// Their size, once for each request that carried them. It stands in for the cost where there is none.
    SentTokens,
    /// What those requests paid for them, in billionths of a dollar.
    NanoDollars,
}

impl Unit {
    const NANO: f64 = 1e9;

    fn text(self, amount: u64) -> String {
        match self {
            Self::Tokens | Self::SentTokens => text::tokens(amount),
            Self::NanoDollars => usage::dollars(amount as f64 / Self::NANO),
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
    /// The entry's tokens or its cost.
    pub figure: String,
    /// That figure, as a share of the largest in the entry's section.
    pub share: f32,
}

pub enum RailRow {
    Heading {
        section: RailSection,
        title: &'static str,
        /// Its tokens or its cost, if the section is a part of the total.
        figure: Option<String>,
    },
    /// An amount that belongs to no block.
    Figure {
        label: String,
        meaning: &'static str,
        figure: String,
    },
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
    by_cost: bool,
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
    /// Whether the rail ranks by what the items cost over all requests, rather than by their size.
    pub by_cost: bool,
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
        self.query.by_cost = self.by_cost;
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
    /// The amount by which each block is ranked.
    fn amounts(&self, loaded: &LoadedSession) -> (Unit, Vec<u64>) {
        let costs = loaded.item_costs.iter();
        if !self.by_cost {
            (Unit::Tokens, loaded.token_counts(self.estimator).ledger.blocks.clone())
        } else if costs.clone().any(|cost| cost.cost_usd > 0.0) {
            (Unit::NanoDollars, costs.map(|cost| (cost.cost_usd * Unit::NANO) as u64).collect())
        } else {
            (Unit::SentTokens, costs.map(|cost| cost.tokens).collect())
        }
    }

    fn total_row(&self, total: u64, unit: Unit) -> RailRow {
        let over_all_requests =
            "Over all requests. The system prompt, the output and subagents are not among the items";
        let (label, meaning) = match unit {
            Unit::Tokens => (format!("Total tokens ({})", self.estimator.name()), "The parts below add up to this"),
            Unit::SentTokens => ("Tokens sent for all items".to_owned(), over_all_requests),
            Unit::NanoDollars => ("Messages and calls".to_owned(), over_all_requests),
        };
        RailRow::Figure { label, meaning, figure: unit.text(total) }
    }

    fn build_rows(&self, loaded: &LoadedSession) -> Vec<RailRow> {
        let blocks = &loaded.conversation.blocks;
        let (unit, sizes) = self.amounts(loaded);
        let heading = |section: RailSection, amount: Option<u64>| RailRow::Heading {
            section,
            title: section.title(unit),
            figure: amount.map(|amount| unit.text(amount)),
        };
        let is_counted = |block: BlockIndex| match self.turn {
            Some(turn) => loaded.turn_of(block) == turn && blocks[block].is_history(),
            // What a compaction has replaced was paid for all the same.
            None => self.by_cost || blocks[block].in_context(),
        };
        let mut items: Vec<BlockIndex> =
            loaded.conversation.block_indexes().filter(|&block| sizes[block] > 0 && is_counted(block)).collect();
        items.sort_by_key(|&block| Reverse(sizes[block]));
        let item = |block: BlockIndex, largest: u64| {
            let mut detail = format!("{}, in turn {}", loaded.labels[block].full(), loaded.turn_of(block));
            if self.by_cost {
                let cost = loaded.item_costs[block];
                detail +=
                    &format!(": {} tokens over {}", text::tokens(cost.tokens), text::count(cost.requests, "request"));
            }
            RailEntry {
                label: loaded.labels[block].short(),
                detail,
                blocks: vec![block],
                figure: unit.text(sizes[block]),
                share: sizes[block] as f32 / largest as f32,
            }
        };
        let ledger = &loaded.token_counts(self.estimator).ledger;
        let amount_of = |blocks: &[BlockIndex]| sum(blocks, &sizes);
        let is_whole_context = self.turn.is_none() && !self.by_cost;
        let total = if is_whole_context { ledger.context.total() } else { amount_of(&items) };
        let mut rows = vec![self.total_row(total, unit)];

        let fixed: Vec<BlockIndex> =
            items.iter().copied().filter(|&block| self.section_of(&blocks[block]) == RailSection::Fixed).collect();
        let overhead = if is_whole_context { ledger.context.fixed().saturating_sub(amount_of(&fixed)) } else { 0 };
        let accounted = overhead + amount_of(&items);
        let sections = [
            RailSection::Fixed,
            RailSection::Messages,
            RailSection::Injected,
            RailSection::Tools,
            RailSection::Servers,
            RailSection::Files,
        ];
        for section in sections {
            let groups = self.groups(section, &items, &sizes, unit, loaded);
            let count = groups.len();
            let largest = groups.first().map_or(1, |group| amount_of(&group.blocks));
            let logged = groups.iter().map(|group| amount_of(&group.blocks)).fold(0, u64::saturating_add);
            // As on the chart, what the API counted beyond the log goes with injected text.
            let (unlogged, label, meaning) = match section {
                RailSection::Fixed => (overhead, "System prompt and tools", "The log does not hold this text"),
                RailSection::Injected => (
                    total.saturating_sub(accounted),
                    "Not in the log",
                    "The API counted this much more than the log holds",
                ),
                _ => (0, "", ""),
            };
            if logged + unlogged > 0 {
                rows.push(heading(section, section.is_part_of_total().then_some(logged + unlogged)));
            }
            if unlogged > 0 {
                rows.push(RailRow::Figure { label: label.to_owned(), meaning, figure: unit.text(unlogged) });
            }
            for group in groups.into_iter().take(self.row_limit(section)) {
                let is_open = self
                    .open_group
                    .as_ref()
                    .is_some_and(|(open_section, detail)| *open_section == section && *detail == group.detail);
                let members = if is_open { group.blocks.clone() } else { Vec::new() };
                rows.push(RailRow::Group(section, group));
                for block in members {
                    let mut member = item(block, largest);
                    if section == RailSection::Files {
                        member.label =
                            format!("{}, step {}", loaded.labels[block].kind, loaded.outline.step_of(block) + 1);
                    }
                    rows.push(RailRow::GroupMember(member));
                }
            }
            rows.extend(self.toggle_row(section, count));
            if section == RailSection::Tools && accounted > total {
                rows.push(RailRow::Figure {
                    label: "No longer sent".to_owned(),
                    meaning: "The API counted this much less, since the client leaves out old thinking or results",
                    figure: format!("−{}", unit.text(accounted - total)),
                });
            }
        }
        if let Some(&largest) = items.first() {
            rows.push(heading(RailSection::Items, None));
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

    /// The one section in which a block adds to the total.
    fn section_of(&self, block: &Block) -> RailSection {
        match block.content {
            // Only `model` tokens have a fixed part.
            _ if block.policy == ClonePolicy::Regenerated && self.estimator == Estimator::Model => RailSection::Fixed,
            Content::Injected { .. } | Content::Summary(_) => RailSection::Injected,
            Content::Tool(_) | Content::Opaque(_) => RailSection::Tools,
            _ => RailSection::Messages,
        }
    }

    /// The group of a section that a block counts under.
    fn group_of<'a>(&self, section: RailSection, block: &Block, name: &'a BlockLabel) -> Option<&'a str> {
        match section {
            RailSection::Servers => name.server.as_deref(),
            RailSection::Files => name.is_file.then_some(&name.subject),
            _ => (self.section_of(block) == section).then_some(&name.kind),
        }
    }

    /// Groups blocks for a section, the largest group first.
    fn groups(
        &self,
        section: RailSection,
        items: &[BlockIndex],
        sizes: &[u64],
        unit: Unit,
        loaded: &LoadedSession,
    ) -> Vec<RailEntry> {
        let mut members = IndexMap::<&str, Vec<BlockIndex>>::new();
        for &block in items {
            if let Some(group) = self.group_of(section, &loaded.conversation.blocks[block], &loaded.labels[block]) {
                members.entry(group).or_default().push(block);
            }
        }
        members.sort_by_cached_key(|_, blocks| Reverse(sum(blocks, sizes)));
        let largest = members.first().map_or(1, |(_, blocks)| sum(blocks, sizes));
        let entry = |(name, blocks): (&str, Vec<BlockIndex>)| RailEntry {
            label: if section == RailSection::Files { text::last_name(name) } else { name }.to_owned(),
            detail: name.to_owned(),
            figure: unit.text(sum(&blocks, sizes)),
            share: sum(&blocks, sizes) as f32 / largest as f32,
            blocks,
        };
        members.into_iter().map(entry).collect()
    }
}

fn sum(blocks: &[BlockIndex], sizes: &[u64]) -> u64 {
    blocks.iter().map(|&block| sizes[block]).fold(0, u64::saturating_add)
}
