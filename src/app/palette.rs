//! Search across all sessions, which also takes a pasted id or path.

use std::path::PathBuf;

use super::env::AppEnv;
use super::job::Job;
use super::{AppAction, OpenAt};
use crate::app::errors::error_text;
use crate::catalog::{self, Hit, Needle, SessionInfo};
use crate::model::TurnNumber;
use crate::source::ReadDepth;
use crate::{Progress, Result, Roots, archive};

/// More hits than this call for a longer query, not a longer list.
const MAX_LISTED: usize = 200;

#[derive(Default)]
pub struct SearchPalette {
    pub query: String,
    /// Whether tool calls and injected text are searched too.
    pub tools: bool,
    pub selected: usize,
    /// `None` while there is no query, or no answer yet.
    pub results: Option<Result<SearchResults>>,
    /// Enter was pressed before the answer came.
    pub accepted: bool,
    /// The request that `results` are, or will be, for.
    requested: PaletteRequest,
    job: Job<SearchResults>,
}

#[derive(Clone, Default, PartialEq)]
struct PaletteRequest {
    query: String,
    tools: bool,
}

pub struct SearchResults {
    pub hits: Vec<Hit>,
    pub total: usize,
    /// If there is no hit, how many there would be with tools and injected text.
    pub hits_in_tools: usize,
    /// The words to mark.
    pub needle: Option<Needle>,
    /// Whether the first hit is the session that the query names.
    pub first_is_named: bool,
    /// Why a query that looks like an id names no session.
    pub id_error: Option<String>,
}

impl SearchPalette {
    pub fn poll(&mut self, env: &AppEnv) {
        let request = PaletteRequest { query: self.query.trim().to_owned(), tools: self.tools };
        if request != self.requested {
            self.requested = request.clone();
            let roots = env.roots.clone();
            if request.query.is_empty() {
                self.job.abandon();
                self.results = None;
            } else {
                self.job.start(&env.workers, move |progress| look_up(&roots, &request, progress));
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
    pub fn take_choice(&mut self) -> Option<AppAction> {
        let is_up_to_date = !self.job.is_running() && self.query.trim() == self.requested.query;
        if !self.accepted || !is_up_to_date {
            return None;
        }
        self.accepted = false;
        let results = self.results.as_ref()?.as_ref().ok()?;
        let hit = results.hits.get(self.selected)?;
        let is_named = results.first_is_named && self.selected == 0;
        let open_at = if is_named {
            OpenAt::Default
        } else {
            OpenAt::SearchHit(TurnNumber(hit.turn), self.requested.query.clone())
        };
        Some(AppAction::Open(hit.path.clone(), open_at))
    }
}

fn look_up(roots: &Roots, request: &PaletteRequest, progress: &Progress) -> Result<SearchResults> {
    let query = request.query.as_str();
    let located = catalog::locate(roots, query, None).and_then(|path| session_as_hit(roots, path, progress));
    let is_id = catalog::looks_like_id(query);
    let (named, id_error) = match located {
        Ok(hit) if query.len() >= catalog::SHORTEST_PREFIX => (Some(hit), None),
        Err(error) if is_id => (None, Some(error_text(&error))),
        _ => (None, None),
    };
    let is_whole_id = named.as_ref().is_some_and(|hit| query.len() >= hit.session_id.len());
    let needle = if is_whole_id { None } else { Some(Needle::words(query)?) };
    let found = match &needle {
        None => Vec::new(),
        Some(needle) => catalog::search_for(roots, needle, None, None, request.tools, progress)?.items,
    };
    let total = found.len() + usize::from(named.is_some());
    let hits_in_tools = match &needle {
        Some(needle) if total == 0 && !request.tools => {
            catalog::search_for(roots, needle, None, None, true, progress)?.items.len()
        }
        _ => 0,
    };
    let is_named = named.is_some();
    Ok(SearchResults {
        hits: named.into_iter().chain(found).take(MAX_LISTED).collect(),
        total,
        hits_in_tools,
        needle,
        first_is_named: is_named,
        id_error,
    })
}

fn session_as_hit(roots: &Roots, path: PathBuf, progress: &Progress) -> Result<Hit> {
    let mut session = archive::read(roots, &path, ReadDepth::Prompts, progress)?;
    archive::show_as_entry(&mut session);
    Ok(Hit::new(&SessionInfo::of(&session), 1, session.id.clone(), 0..session.id.len()))
}
