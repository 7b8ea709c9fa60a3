//! The Usage screen: a range of days, their chart, and a ranking whose rows lead to sessions.

pub mod period;
pub mod view;

use std::sync::Arc;

use self::period::Period;
use self::view::{UsageQuery, UsageView};
use super::Visibility;
use super::env::AppEnv;
use super::errors::error_sentence;
use super::job::Job;
use crate::Progress;
use crate::usage::{self, Filter, History};

/// One end of the range of days.
#[derive(Clone, Copy)]
pub enum RangeEnd {
    First,
    Last,
}

#[derive(Default)]
pub struct UsageScreen {
    /// What the user has asked for. `view` catches up with it.
    pub query: UsageQuery,
    pub view: Option<Arc<UsageView>>,
    /// Why the usage could not be read.
    pub failure: Option<String>,
    /// Why the date that was last typed was not taken.
    pub date_error: Option<String>,
    /// The row that keys act on.
    pub selected: Option<usize>,
    history: Option<Arc<History>>,
    /// Whether the logs have been read since the screen was last hidden.
    is_fresh: bool,
    /// The query that `view` is, or will be, for.
    requested: Option<UsageQuery>,
    reading: Job<History>,
    building: Job<UsageView>,
}

impl UsageScreen {
    pub fn progress(&self) -> Option<&Progress> {
        self.reading.progress()
    }

    pub fn warnings(&self) -> &[String] {
        self.history.as_ref().map_or(&[], |history| &history.warnings)
    }

    pub fn refresh(&mut self) {
        self.is_fresh = false;
    }

    pub fn choose_period(&mut self, period: Period) {
        self.query.period = period;
        self.date_error = None;
    }

    /// Takes a typed date for one end of the range, or says why not.
    pub fn type_day(&mut self, end: RangeEnd, typed: &str, env: &AppEnv) {
        let (mut since, mut until) = self.query.period.days(env.now().date());
        let checked = usage::parse_day(typed).and_then(|day| {
            match end {
                RangeEnd::First => since = Some(day),
                RangeEnd::Last => until = Some(day),
            }
            Filter { since, until, ..Filter::default() }.check()
        });
        match checked {
            Ok(()) => self.choose_period(Period::Custom { since, until }),
            Err(error) => self.date_error = Some(error_sentence(&error)),
        }
    }

    pub fn poll(&mut self, env: &AppEnv, visibility: Visibility) {
        match self.reading.poll() {
            Some(Ok(history)) => {
                self.history = Some(Arc::new(history));
                self.failure = None;
                self.requested = None;
            }
            Some(Err(error)) => self.failure = Some(error_sentence(&error)),
            None => {}
        }
        if let Some(Ok(view)) = self.building.poll() {
            if self.view.as_ref().is_none_or(|old| old.query != view.query || old.rows.len() > view.rows.len()) {
                self.selected = None;
            }
            self.view = Some(Arc::new(view));
        }
        if visibility == Visibility::Hidden {
            self.is_fresh = false;
            return;
        }
        if !self.is_fresh && !self.reading.is_running() {
            self.is_fresh = true;
            let roots = env.roots.clone();
            let zone = env.now().time_zone().clone();
            self.reading.start(&env.workers, move |progress| History::load(&roots, None, &zone, progress));
        }
        if let Some(history) = self.history.clone()
            && self.requested.as_ref() != Some(&self.query)
        {
            self.requested = Some(self.query.clone());
            let query = self.query.clone();
            let today = env.now().date();
            self.building.start(&env.workers, move |_| Ok(UsageView::new(&history, query, today)));
        }
    }
}
