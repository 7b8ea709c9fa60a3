//! The figures of the Usage screen, worked out so that a frame only draws them.

use std::path::PathBuf;

use jiff::ToSpan;
use jiff::civil::Date;

use super::period::Period;
use crate::model::SourceKind;
use crate::text;
use crate::usage::{Filter, Grouping, History, Totals, UsageRow};

/// What the bars and the ranking go by.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Measure {
    #[default]
    Cost,
    Tokens,
}

impl Measure {
    pub fn of(self, totals: &Totals) -> f64 {
        match self {
            Self::Cost => totals.cost_usd,
            Self::Tokens => totals.tokens() as f64,
        }
    }
}

/// A project, a model or a day whose sessions are listed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OpenRow {
    pub grouping: Grouping,
    pub key: String,
}

/// Everything that decides what the screen shows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UsageQuery {
    pub period: Period,
    pub source: Option<SourceKind>,
    pub measure: Measure,
    /// What is ranked while no row is open.
    pub grouping: Grouping,
    pub open_row: Option<OpenRow>,
}

impl Default for UsageQuery {
    fn default() -> Self {
        Self {
            period: Period::default(),
            source: None,
            measure: Measure::default(),
            grouping: Grouping::Project,
            open_row: None,
        }
    }
}

/// Where a click on a row leads.
#[derive(Clone)]
pub enum RowTarget {
    Sessions(OpenRow),
    Session(PathBuf),
    /// The row is of a session whose own log is gone.
    Nowhere,
}

pub struct RankedRow {
    pub name: String,
    /// A project's path, or a session's project.
    pub detail: String,
    pub source: Option<SourceKind>,
    pub totals: Totals,
    /// The row's part of the total, by the measure.
    pub share: f32,
    pub target: RowTarget,
}

/// The usage of one day.
pub struct DayBar {
    pub day: Date,
    /// How many days after the chart's first it is.
    pub offset: f64,
    pub totals: Totals,
}

pub struct UsageView {
    pub query: UsageQuery,
    pub totals: Totals,
    pub rows: Vec<RankedRow>,
    /// The days that have usage, in order.
    pub bars: Vec<DayBar>,
    pub first_day: Date,
    /// How many days the chart spans.
    pub day_count: f64,
    /// What the costs are, and what the figures leave out.
    pub notes: Vec<String>,
}

impl UsageView {
    pub fn new(history: &History, query: UsageQuery, today: Date) -> Self {
        let (since, until) = query.period.days(today);
        let row = query.open_row.clone().map(|OpenRow { grouping, key }| (grouping, key));
        let mut filter = Filter { since, until, source: query.source, projects: None, row };
        let grouping = if query.open_row.is_some() { Grouping::Session } else { query.grouping };
        let table = history.table(grouping, &filter);
        let notes = [history.prices.disclaimer()].into_iter().chain(table.gaps()).collect();
        let whole = query.measure.of(&table.totals);
        let rank = |row: UsageRow| {
            let share = if whole > 0.0 { query.measure.of(&row.totals) / whole } else { 0.0 };
            RankedRow::new(row, grouping, share as f32)
        };
        let mut rows: Vec<RankedRow> = table.rows.into_iter().map(rank).collect();
        rows.sort_by(|a, b| b.share.total_cmp(&a.share));

        // A day that is open stays among the others.
        filter.row.take_if(|(grouping, _)| *grouping == Grouping::Day);
        let days = history.days(&filter);
        let first_day = since.or(days.keys().next().copied()).or(until).unwrap_or(today);
        let last_day = until.or(days.keys().last().copied()).unwrap_or(today);
        let offset = |day: Date| (first_day.duration_until(day).as_hours() / 24) as f64;
        let bars = days.into_iter().map(|(day, totals)| DayBar { day, offset: offset(day), totals }).collect();
        Self { totals: table.totals, rows, bars, first_day, day_count: offset(last_day).max(0.0) + 1.0, notes, query }
    }

    /// The day that lies so many days after the chart's first.
    pub fn day_at(&self, offset: f64) -> Date {
        self.first_day.saturating_add((offset.clamp(0.0, self.day_count - 1.0) as i64).days())
    }

    /// The bar at a position on the axis of days, where the first day reaches from 0 to 1.
    pub fn bar_at(&self, position: f64) -> Option<&DayBar> {
        let index = self.bars.binary_search_by(|bar| bar.offset.total_cmp(&position.floor())).ok()?;
        Some(&self.bars[index])
    }
}

impl RankedRow {
    fn new(row: UsageRow, grouping: Grouping, share: f32) -> Self {
        let UsageRow { key, session, totals } = row;
        let line = |text: &str| text::one_line(text, text::TITLE_CHARS);
        if let Some(session) = session {
            return Self {
                name: line(&session.title),
                detail: line(text::last_name(&session.project_path)),
                source: Some(session.source),
                totals,
                share,
                target: session.path.map_or(RowTarget::Nowhere, RowTarget::Session),
            };
        }
        let is_project = grouping == Grouping::Project;
        Self {
            name: line(if is_project { text::last_name(&key) } else { &key }),
            detail: if is_project { line(&key) } else { String::new() },
            source: None,
            totals,
            share,
            target: RowTarget::Sessions(OpenRow { grouping, key }),
        }
    }
}
