//! A part of the history, grouped into rows.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use jiff::civil::Date;

use super::history::DailyUsage;
use super::{History, Totals, UsageSession};
use crate::catalog::Project;
use crate::model::SourceKind;
use crate::{Error, Result, text};

/// The key of the sessions whose folder is unknown.
const NO_PROJECT: &str = "(No folder)";

/// What a row stands for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Grouping {
    #[default]
    Day,
    Month,
    Project,
    Model,
    Session,
}

/// Which usage counts. The default takes all.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Filter {
    /// The first day.
    pub since: Option<Date>,
    /// The last day.
    pub until: Option<Date>,
    pub source: Option<SourceKind>,
    /// Only the sessions of these projects.
    pub projects: Option<Vec<Project>>,
    /// Only what the row with this key holds under this grouping.
    pub row: Option<(Grouping, String)>,
}

impl Filter {
    /// Fails if the days are in the wrong order.
    pub fn check(&self) -> Result<()> {
        match self.since.zip(self.until) {
            Some((since, until)) if since > until => {
                Err(Error::invalid(format!("the first day, {since}, is after the last day, {until}")))
            }
            _ => Ok(()),
        }
    }

    fn takes(&self, session: &UsageSession, day: Date) -> bool {
        let is_in = |project: &Project| {
            let is_listed_there = project.folder == session.project_folder;
            project.source == session.source
                && (is_listed_there || Path::new(&project.path) == Path::new(&session.project_path))
        };
        self.since.is_none_or(|since| since <= day)
            && self.until.is_none_or(|until| day <= until)
            && self.source.is_none_or(|source| source == session.source)
            && self.projects.as_ref().is_none_or(|projects| projects.iter().any(is_in))
    }
}

/// Reads a day such as `2026-03-12`.
pub fn parse_day(typed: &str) -> Result<Date> {
    let typed = typed.trim();
    let shown = text::one_line(typed, text::WORD_CHARS);
    // A time of day, or a zone, would be dropped without a word.
    if !typed.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') || !matches!(typed.len(), 8 | 10) {
        return Err(Error::invalid(format!("\"{shown}\" is not a date of the form YYYY-MM-DD")));
    }
    typed.parse().map_err(|cause| Error::invalid(format!("\"{shown}\" is not a date of the form YYYY-MM-DD: {cause}")))
}

#[derive(Debug, Clone)]
pub struct UsageRow {
    /// A day, a month, a project's path, a model's name or a session's id.
    pub key: String,
    /// The session, in a table by session.
    pub session: Option<UsageSession>,
    pub totals: Totals,
}

#[derive(Debug, Clone)]
pub struct UsageTable {
    /// Days and months are in order of time. Other rows are ranked by cost, and then by tokens.
    pub rows: Vec<UsageRow>,
    pub totals: Totals,
    /// The models whose tokens count and whose cost does not, in order of name.
    pub unpriced_models: Vec<String>,
    /// How many sessions have turns and record no usage.
    pub unrecorded_sessions: usize,
}

/// What the sums of one row have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum RowKey<'a> {
    Day(Date),
    /// The month's first day.
    Month(Date),
    Name(&'a str),
    Session(usize),
}

impl History {
    pub fn table(&self, grouping: Grouping, filter: &Filter) -> UsageTable {
        let mut by_key = BTreeMap::<RowKey, Totals>::new();
        let mut totals = Totals::default();
        let mut unpriced_models = BTreeSet::new();
        for sum in self.sums_in(filter) {
            by_key.entry(self.row_key(sum, grouping)).or_default().add(&sum.totals);
            totals.add(&sum.totals);
            if sum.totals.unpriced_tokens > 0 {
                unpriced_models.insert(&self.models[sum.model]);
            }
        }
        let row = |(key, totals): (RowKey, Totals)| {
            let session = if let RowKey::Session(index) = key { Some(self.sessions[index].clone()) } else { None };
            UsageRow { key: self.key_text(key), session, totals }
        };
        let mut rows: Vec<UsageRow> = by_key.into_iter().map(row).collect();
        if !matches!(grouping, Grouping::Day | Grouping::Month) {
            rows.sort_by(|a, b| {
                b.totals.cost_usd.total_cmp(&a.totals.cost_usd).then(b.totals.tokens().cmp(&a.totals.tokens()))
            });
        }
        let unrecorded = self.unrecorded.iter().filter(|(session, day)| filter.takes(&self.sessions[*session], *day));
        UsageTable {
            rows,
            totals,
            unpriced_models: unpriced_models.into_iter().cloned().collect(),
            unrecorded_sessions: if filter.row.is_none() { unrecorded.count() } else { 0 },
        }
    }

    /// The totals of each day that has usage.
    pub fn days(&self, filter: &Filter) -> BTreeMap<Date, Totals> {
        let mut days = BTreeMap::<Date, Totals>::new();
        for sum in self.sums_in(filter) {
            days.entry(sum.day).or_default().add(&sum.totals);
        }
        days
    }

    fn sums_in(&self, filter: &Filter) -> impl Iterator<Item = &DailyUsage> {
        self.sums.iter().filter(|sum| {
            let is_in_row = |(grouping, key): &(Grouping, String)| self.key_text(self.row_key(sum, *grouping)) == *key;
            filter.takes(&self.sessions[sum.session], sum.day) && filter.row.as_ref().is_none_or(is_in_row)
        })
    }

    fn row_key(&self, sum: &DailyUsage, grouping: Grouping) -> RowKey<'_> {
        match grouping {
            Grouping::Day => RowKey::Day(sum.day),
            Grouping::Month => RowKey::Month(sum.day.first_of_month()),
            Grouping::Project => match &*self.sessions[sum.session].project_path {
                "" => RowKey::Name(NO_PROJECT),
                path => RowKey::Name(path),
            },
            Grouping::Model => RowKey::Name(&self.models[sum.model]),
            Grouping::Session => RowKey::Session(sum.session),
        }
    }

    fn key_text(&self, key: RowKey) -> String {
        match key {
            RowKey::Day(day) => day.to_string(),
            RowKey::Month(first_day) => first_day.strftime("%Y-%m").to_string(),
            RowKey::Name(name) => name.to_owned(),
            RowKey::Session(index) => self.sessions[index].id.clone(),
        }
    }
}

impl UsageTable {
    /// A sentence for each thing that the figures leave out.
    pub fn gaps(&self) -> Vec<String> {
        let mut gaps: Vec<String> = unpriced_sentence(&self.unpriced_models).into_iter().collect();
        gaps.extend(self.totals.gaps());
        if self.unrecorded_sessions > 0 {
            gaps.push(format!("No usage is recorded for {}.", text::count(self.unrecorded_sessions, "session")));
        }
        gaps
    }
}

pub(super) fn unpriced_sentence(models: &[String]) -> Option<String> {
    const NAMED: usize = 10;
    let names: Vec<String> = models.iter().take(NAMED).map(|name| text::one_line(name, text::PHRASE_CHARS)).collect();
    let more = if models.len() > NAMED { format!(" and {} more", models.len() - NAMED) } else { String::new() };
    let names = names.join(", ");
    (!models.is_empty()).then(|| format!("Unpriced, so counted in the tokens but not in the cost: {names}{more}."))
}
