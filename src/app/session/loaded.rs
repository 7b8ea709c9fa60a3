//! A session with everything worked out that a frame needs.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::names::Name;
use super::outline::Outline;
use super::rows::{Filter, Rows};
use super::series::Series;
use crate::app::fullness::Fullness;
use crate::model::{Block, Conversation};
use crate::plan::Planner;
use crate::settings::Setup;
use crate::summarize::Config;
use crate::tokens::{Estimator, Ledger};
use crate::{Progress, Result, secrets, text};

pub struct Loaded {
    pub conversation: Arc<Conversation>,
    pub planner: Planner,
    pub outline: Outline,
    /// The transcript with no filter.
    pub rows: Arc<Rows>,
    /// One for each block.
    pub names: Vec<Name>,
    pub title: String,
    /// The window size of the settings when it was read.
    pub window: Option<u64>,
    /// One for each estimator, so that switching is instant.
    counts: Vec<Counted>,
    secrets: OnceLock<Vec<usize>>,
}

pub struct Counted {
    pub ledger: Ledger,
    pub by_step: Series,
    pub by_turn: Series,
    pub per_turn: Series,
}

impl Loaded {
    pub fn open(setup: &Setup, config: Config, path: &Path, progress: &Progress) -> Result<Self> {
        let conversation = Arc::new(setup.open(path, progress)?);
        let project = conversation.project_path.as_deref();
        let names = conversation.blocks.par_iter().map(|block| Name::of(block, project)).collect();
        let outline = Outline::new(&conversation);
        let count = |&estimator| {
            let ledger = Ledger::new(&conversation, estimator);
            let [by_turn, per_turn] = Series::of_turns(&conversation, &outline, &ledger);
            Counted { by_step: Series::of_steps(&conversation, &outline, &ledger), by_turn, per_turn, ledger }
        };
        Ok(Self {
            counts: Estimator::ALL.iter().map(count).collect(),
            title: conversation.display_title(),
            rows: Arc::new(Rows::new(&conversation, &Filter::All)),
            planner: Planner::with_config(Arc::clone(&conversation), config),
            window: setup.settings.window,
            secrets: OnceLock::new(),
            conversation,
            outline,
            names,
        })
    }

    pub fn counted(&self, estimator: Estimator) -> &Counted {
        &self.counts[estimator as usize]
    }

    pub fn fullness(&self) -> Fullness {
        let ledger = &self.counted(Estimator::Model).ledger;
        Fullness { tokens: ledger.context.total(), window: ledger.window, is_guess: !ledger.window_stated }
    }

    /// The number of the turn that a block goes by, from 1.
    pub fn turn_of(&self, block: usize) -> usize {
        self.outline.turn_number_at(self.conversation.turn_holding(crate::model::BlockIndex(block)).0).max(1)
    }

    /// The likely secrets in each block. The first call reads all the text, so it belongs in a job.
    pub fn secrets(&self) -> &[usize] {
        let count = |block: &Block| {
            let texts = [Some(block.text()), block.tool().map(|call| &call.input)];
            texts.into_iter().flatten().map(|said| secrets::count(&text::plain(&said.get()))).sum()
        };
        self.secrets.get_or_init(|| self.conversation.blocks.par_iter().map(count).collect())
    }
}
