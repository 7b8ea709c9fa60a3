//! Search across all sessions, which also takes a pasted id or path.

use std::path::PathBuf;

use super::env::Env;
use super::job::Job;
use super::{Action, Arrival};
use crate::catalog::{self, Hit, Needle, SessionInfo};
use crate::source::ReadDepth;
use crate::{Progress, Result, Roots, archive};

/// More hits than this call for a longer query, not a longer list.
const LISTED: usize = 200;

#[derive(Default)]
pub struct Palette {
    pub query: String,
    pub tools: bool,
    pub selected: usize,
    /// `None` while there is no query, or no answer yet.
    pub results: Option<Result<Results>>,
    /// Enter was pressed before the answer came.
    pub accepted: bool,
    asked: (String, bool),
    job: Job<Results>,
}

pub struct Results {
    pub hits: Vec<Hit>,
    pub total: usize,
    /// The words to mark.
    pub needle: Option<Needle>,
    /// Whether the first hit is the session that the query names.
    pub named: bool,
    /// Why a query that looks like an id names no session.
    pub unnamed: Option<String>,
}

impl Palette {
    pub fn poll(&mut self, env: &Env) {
        if (self.query.trim(), self.tools) != (&self.asked.0, self.asked.1) {
            self.asked = (self.query.trim().to_owned(), self.tools);
            let roots = env.roots.clone();
            let (query, tools) = self.asked.clone();
            if query.is_empty() {
                self.job.abandon();
                self.results = None;
            } else {
                self.job.start(&env.workers, move |progress| look_up(&roots, &query, tools, progress));
            }
        }
        if let Some(results) = self.job.poll() {
            self.results = Some(results);
            self.selected = 0;
        }
    }

    pub fn progress(&self) -> Option<&Progress> {
        self.job.progress()
    }

    /// Whether the answer that Enter has accepted is still to come.
    pub fn is_leaving(&self) -> bool {
        self.accepted && self.job.is_running()
    }

    /// What the selected hit opens, once it has been accepted and is up to date.
    pub fn take_choice(&mut self) -> Option<Action> {
        if self.job.is_running() || self.query.trim() != self.asked.0 || !std::mem::take(&mut self.accepted) {
            return None;
        }
        let results = self.results.as_ref()?.as_ref().ok()?;
        let hit = results.hits.get(self.selected)?;
        let is_named = results.named && self.selected == 0;
        let arrival = if is_named { Arrival::Usual } else { Arrival::Hit(hit.turn, self.asked.0.clone()) };
        Some(Action::Open(hit.path.clone(), arrival))
    }
}

fn look_up(roots: &Roots, query: &str, tools: bool, progress: &Progress) -> Result<Results> {
    let located = catalog::locate(roots, query, None).and_then(|path| named(roots, path, progress));
    let is_id = catalog::looks_like_id(query);
    let (named, unnamed) = match located {
        Ok(hit) if query.len() >= catalog::SHORTEST_PREFIX => (Some(hit), None),
        Err(error) if is_id => (None, Some(error.to_string())),
        _ => (None, None),
    };
    let is_whole_id = named.as_ref().is_some_and(|hit| query.len() >= hit.session_id.len());
    let needle = if is_whole_id { None } else { Some(Needle::words(query)?) };
    let found = match &needle {
        None => Vec::new(),
        Some(needle) => catalog::search_for(roots, needle, None, None, tools, progress)?.items,
    };
    let total = found.len() + usize::from(named.is_some());
    let is_named = named.is_some();
    Ok(Results { hits: named.into_iter().chain(found).take(LISTED).collect(), total, needle, named: is_named, unnamed })
}

fn named(roots: &Roots, path: PathBuf, progress: &Progress) -> Result<Hit> {
    let mut session = archive::read(roots, &path, ReadDepth::Prompts, progress)?;
    archive::show_as_entry(&mut session);
    Ok(Hit::new(&SessionInfo::of(&session), 1, session.id.clone(), 0..session.id.len()))
}
