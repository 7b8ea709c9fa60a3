//! A session with everything worked out that a frame needs.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::labels::BlockLabel;
use super::outline::SessionOutline;
use super::rows::{TranscriptFilter, TranscriptRows};
use super::series::Series;
use crate::app::fullness::Fullness;
use crate::model::{Block, BlockIndex, Conversation, TurnNumber};
use crate::plan::Planner;
use crate::settings::Setup;
use crate::summarize::Config;
use crate::tokens::{Estimator, Ledger};
use crate::{Progress, Result, secrets, text};

pub struct LoadedSession {
    pub conversation: Arc<Conversation>,
    pub planner: Planner,
    pub outline: SessionOutline,
    /// The transcript with no filter.
    pub rows: Arc<TranscriptRows>,
    /// A label for each block.
    pub labels: Vec<BlockLabel>,
    pub title: String,
    /// The context window that the settings named when the session was read.
    pub window: Option<u64>,
    /// The counts under each estimator, so that switching is instant.
    counts: Vec<EstimatorCounts>,
    secrets: OnceLock<Vec<usize>>,
}

pub struct EstimatorCounts {
    pub ledger: Ledger,
    pub by_step: Series,
    pub by_turn: Series,
    pub per_turn: Series,
}

impl LoadedSession {
    pub fn open(setup: &Setup, config: Config, path: &Path, progress: &Progress) -> Result<Self> {
        let conversation = Arc::new(setup.open(path, progress)?);
        let project = conversation.project_path.as_deref();
        let labels = conversation.blocks.par_iter().map(|block| BlockLabel::new(block, project)).collect();
        let outline = SessionOutline::new(&conversation);
        let count = |&estimator| {
            let ledger = Ledger::new(&conversation, estimator);
            EstimatorCounts {
                by_step: Series::context_by_step(&conversation, &outline, &ledger),
                by_turn: Series::context_by_turn(&conversation, &outline, &ledger),
                per_turn: Series::added_by_turn(&conversation, &outline, &ledger),
                ledger,
            }
        };
        Ok(Self {
            counts: Estimator::ALL.iter().map(count).collect(),
            title: conversation.display_title(),
            rows: Arc::new(TranscriptRows::new(&conversation, &TranscriptFilter::All)),
            planner: Planner::with_config(Arc::clone(&conversation), config),
            window: setup.settings.window,
            secrets: OnceLock::new(),
            conversation,
            outline,
            labels,
        })
    }

    pub fn token_counts(&self, estimator: Estimator) -> &EstimatorCounts {
        &self.counts[estimator as usize]
    }

    pub fn fullness(&self) -> Fullness {
        let ledger = &self.token_counts(Estimator::Model).ledger;
        Fullness { tokens: ledger.context.total(), window: ledger.window, is_guess: !ledger.window_stated }
    }

    /// The number of the turn that a block is listed under.
    pub fn turn_of(&self, block: BlockIndex) -> TurnNumber {
        self.outline.turn_number_at(self.conversation.turn_holding(block))
    }

    /// The number of likely secrets in each block. The first call reads all the text, so it belongs in a job.
    pub fn secrets(&self) -> &[usize] {
        let count = |block: &Block| {
            let texts = [Some(block.text()), block.tool().map(|call| &call.input)];
            texts.into_iter().flatten().map(|said| secrets::count(&text::plain(&said.get()))).sum()
        };
        self.secrets.get_or_init(|| self.conversation.blocks.par_iter().map(count).collect())
    }
}
