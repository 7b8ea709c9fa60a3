//! The usage of all sessions, summed by session, model and day. Every table is made from these sums.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::prices::ModelPrices;
use super::{Prices, Totals, dedup};
use crate::catalog::{self, LogFile, SessionInfo, UsageLogs};
use crate::model::SourceKind;
use crate::model::usage::UsageLog;
use crate::{Progress, Result, Roots};

/// The title of a session of which only a subagent's log, or a part in another session's copy, is left.
const LOST_SESSION: &str = "(Session not found)";

/// A session to which usage belongs.
#[derive(Debug, Clone)]
pub struct UsageSession {
    pub id: String,
    pub source: SourceKind,
    pub title: String,
    pub project_path: String,
    /// The folder name of the project that it is listed under.
    pub project_folder: String,
    /// `None` if the session is not listed, and so cannot be opened.
    pub path: Option<PathBuf>,
}

/// What one session used of one model on one day.
#[derive(Debug)]
pub(super) struct DailyUsage {
    /// An index of [`History::sessions`].
    pub session: usize,
    /// An index of [`History::models`].
    pub model: usize,
    pub day: Date,
    pub totals: Totals,
}

#[derive(Debug)]
pub struct History {
    pub sessions: Vec<UsageSession>,
    pub prices: Prices,
    pub warnings: Vec<String>,
    pub(super) models: Vec<String>,
    pub(super) sums: Vec<DailyUsage>,
    /// The sessions that have turns and record no usage, each with its last day.
    pub(super) unrecorded: Vec<(usize, Date)>,
}

impl History {
    /// Reads the usage of one source or of all. Days are those of `zone`.
    pub fn load(roots: &Roots, source: Option<SourceKind>, zone: &TimeZone, progress: &Progress) -> Result<Self> {
        let prices = Prices::load(roots)?;
        let UsageLogs { sessions: mut listed, files, warnings } = catalog::usage_logs(roots, source, progress)?;
        sort_originals_first(&mut listed, &files);
        let mut sessions: Vec<UsageSession> = listed.iter().map(UsageSession::listed).collect();
        let mut owned = assign_logs(files, &mut sessions);
        owned.sort_by_key(|(session, _)| *session);
        let (owners, mut logs): (Vec<usize>, Vec<UsageLog>) = owned.into_iter().unzip();

        let recorded: HashSet<usize> =
            owners.iter().zip(&logs).filter(|(_, log)| !log.records.is_empty()).map(|(owner, _)| *owner).collect();
        let mut calendar = Calendar { zone, last: None };
        let mut unrecorded = Vec::new();
        for (index, session) in listed.iter().enumerate() {
            if session.turn_count > 0 && session.cloned_from.is_none() && !recorded.contains(&index) {
                unrecorded.push((index, calendar.day(session.last_modified_at.as_second())));
            }
        }

        dedup::remove_copies(&mut logs);
        let mut models = IndexMap::<&str, Option<&ModelPrices>>::new();
        let mut sums: Vec<DailyUsage> = Vec::new();
        for (&session, log) in owners.iter().zip(&logs) {
            let mut indexes = Vec::new();
            for name in &log.models {
                let entry = models.entry(name);
                indexes.push(entry.index());
                entry.or_insert_with(|| prices.of(name));
            }
            let first_sum = sums.len();
            for record in &log.records {
                let second = record.time.unwrap_or(log.modified);
                let day = calendar.day(second);
                let model = indexes[record.model as usize];
                let totals = Totals::of_record(record, models[model].map(|prices| prices.cost(record, second).total()));
                // Records come in order of time, so their sum is among the last few if there is one.
                let mut recent = sums[first_sum..].iter_mut().rev().take(4);
                match recent.find(|sum| sum.day == day && sum.model == model) {
                    Some(sum) => sum.totals.add(&totals),
                    None => sums.push(DailyUsage { session, model, day, totals }),
                }
            }
        }
        let models = models.into_keys().map(String::from).collect();
        Ok(Self { sessions, prices, warnings, models, sums, unrecorded })
    }
}

impl UsageSession {
    fn listed(session: &SessionInfo) -> Self {
        Self {
            id: session.session_id.clone(),
            source: session.source,
            title: session.title.clone(),
            project_path: session.project_path.clone(),
            project_folder: session.project.clone(),
            path: Some(session.path.clone()),
        }
    }
}

/// A fork repeats its original's lines with their times, and need not name it. So the age of the files decides which
/// of the two made the requests. What only the archive has is taken to be the older.
fn sort_originals_first(sessions: &mut [SessionInfo], files: &[LogFile]) {
    let birth = |file: &LogFile| [file.metadata.created(), file.metadata.modified()].into_iter().flatten().min();
    let births: HashMap<&Path, Option<SystemTime>> = files.iter().map(|file| (&*file.path, birth(file))).collect();
    sessions.sort_by_cached_key(|session| {
        let birth = births.get(&*session.path).copied().flatten().filter(|_| !session.archived);
        (session.cloned_from.is_some(), session.created_at, birth, session.last_modified_at)
    });
}

/// Gives each log the index of its session. A subagent's belongs to the session that started it, however indirectly.
/// Sessions that are not listed are added.
fn assign_logs(files: Vec<LogFile>, sessions: &mut Vec<UsageSession>) -> Vec<(usize, UsageLog)> {
    let starters = dedup::links(files.iter().flat_map(|file| &file.logs), |log| log.started_by.clone());
    let mut by_path = HashMap::default();
    let mut by_id = HashMap::default();
    for (index, session) in sessions.iter().enumerate() {
        by_path.extend(session.path.clone().map(|path| (path.into_os_string(), index)));
        by_id.entry((session.source, session.id.clone())).or_insert(index);
    }
    let mut owned = Vec::new();
    for file in files {
        // A file's first log is its own. Two listed files can have one id.
        let mut listed_as = by_path.get(file.path.as_os_str()).copied();
        for log in file.logs {
            let owner = listed_as.take().unwrap_or_else(|| {
                let first = log.started_by.as_deref().unwrap_or(&log.session_id);
                let id = dedup::chain(first, &starters).last().unwrap_or(first);
                *by_id.entry((file.store.source, id.to_owned())).or_insert_with(|| {
                    sessions.push(UsageSession {
                        id: id.to_owned(),
                        source: file.store.source,
                        title: LOST_SESSION.to_owned(),
                        project_path: log.project_path.clone().unwrap_or_default(),
                        project_folder: String::new(),
                        path: None,
                    });
                    sessions.len() - 1
                })
            });
            owned.push((owner, log));
        }
    }
    owned
}

/// Finds the local days of times, most of which are close to the one before.
struct Calendar<'a> {
    zone: &'a TimeZone,
    /// The quarter of an hour that was last asked for, and its day.
    last: Option<(i64, Date)>,
}

impl Calendar<'_> {
    fn day(&mut self, second: i64) -> Date {
        /// In every zone, days begin and clocks change on a quarter of an hour.
        const QUARTER_SECONDS: i64 = 15 * 60;
        let quarter = second.div_euclid(QUARTER_SECONDS);
        match self.last {
            Some((last, day)) if last == quarter => day,
            _ => {
                let day = self.zone.to_datetime(Timestamp::from_second(second).unwrap_or_default()).date();
                self.last = Some((quarter, day));
                day
            }
        }
    }
}
