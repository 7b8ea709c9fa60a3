//! A session with everything worked out that a frame needs.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use rayon::prelude::*;

use super::compactions::{self, Compaction};
use super::labels::BlockLabel;
use super::outline::SessionOutline;
use super::rows::{TranscriptFilter, TranscriptRows};
use super::series::Series;
use crate::app::fullness::Fullness;
use crate::app::resume::{self, Resume};
use crate::model::{Block, BlockIndex, Conversation, SavedCut, TurnNumber};
use crate::plan::Planner;
use crate::settings::Setup;
use crate::summarize::Config;
use crate::tokens::{CalibratedTokens, Estimator, Ledger};
use crate::usage::{self, ItemCost, Prices};
use crate::{Error, Progress, Result, catalog, cut_folder, files, limits, secrets, text};

/// The pace of a session is judged by so many of its last steps.
const RECENT_STEPS: usize = 20;

pub struct LoadedSession {
    pub conversation: Arc<Conversation>,
    pub planner: Planner,
    pub outline: SessionOutline,
    /// The transcript with no filter.
    pub rows: Arc<TranscriptRows>,
    /// A label for each block.
    pub labels: Vec<BlockLabel>,
    pub title: String,
    /// For a subagent that was opened from its call, the title of the session that has the call.
    pub parent_title: Option<String>,
    pub prices: Result<Prices>,
    /// What each block cost over all the requests that carried it.
    pub item_costs: Vec<ItemCost>,
    pub compactions: HashMap<BlockIndex, Compaction>,
    pub resume: Resume,
    /// The id of the first clone that is saved under the suggested name, which may hold it.
    pub saved_clone_id: uuid::Uuid,
    pub saved_file_name: PathBuf,
    /// Whether the client would keep new turns in a clone that is saved as a file.
    pub can_continue_saved_file: bool,
    /// Whether the session runs in a client that could have our plugin, and does not.
    pub lacks_plugin: bool,

    /// The context window that the settings named when the session was read.
    pub window: Option<u64>,
    /// The counts under each estimator, so that switching is instant.
    counts: Vec<EstimatorCounts>,
    secrets: OnceLock<Vec<usize>>,
    secrets_in_cuts: OnceLock<HashMap<u32, usize>>,
}

pub struct EstimatorCounts {
    pub ledger: Ledger,
    pub by_step: Series,
    pub by_turn: Series,
    pub per_turn: Series,
}

impl LoadedSession {
    pub fn open(setup: &Setup, config: Config, path: &Path, progress: &Progress) -> Result<Self> {
        Ok(Self::new(setup.open(path, progress)?, setup, config))
    }

    /// The work of the subagent that one of this session's calls started.
    pub fn open_subagent(&self, call: BlockIndex, setup: &Setup, config: Config) -> Result<Self> {
        let call = self.conversation.blocks.get(call.0).and_then(Block::tool);
        let subagent = call.and_then(|call| self.conversation.subagent_of(call));
        let mut subagent = subagent.ok_or_else(|| Error::not_found("the subagent's log was not found"))?;
        let window = CalibratedTokens::new(&subagent).calibration.window;
        subagent.compacts_at = catalog::compacts_at(&subagent, window, &setup.roots());
        let subagent = setup.with_chosen_window(subagent);
        Ok(Self { parent_title: Some(self.title.clone()), ..Self::new(subagent, setup, config) })
    }

    fn new(conversation: Conversation, setup: &Setup, config: Config) -> Self {
        let conversation = Arc::new(conversation);
        let project = conversation.project_path.as_deref();
        let labels: Vec<BlockLabel> =
            conversation.blocks.par_iter().map(|block| BlockLabel::new(block, project)).collect();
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
        let counts: Vec<EstimatorCounts> = Estimator::ALL.iter().map(count).collect();
        let model_ledger = &counts[Estimator::Model as usize].ledger;
        let roots = setup.roots();
        let saved_clone_id = uuid::Uuid::new_v4();
        let prices = Prices::load(&roots);
        // Without prices, the items can still be ranked by their tokens.
        let no_prices = Prices::default();
        Self {
            item_costs: usage::item_costs(&conversation, &model_ledger.blocks, prices.as_ref().unwrap_or(&no_prices)),
            prices,
            parent_title: None,
            compactions: compactions::find(&conversation, &labels, model_ledger),

            resume: Resume::for_session(&conversation, &roots),
            saved_clone_id,
            saved_file_name: resume::saved_file_name(&conversation, saved_clone_id, &roots),
            can_continue_saved_file: resume::can_continue_saved_file(&conversation, &roots),
            lacks_plugin: conversation.is_running && {
                let host = conversation.source.plugin_host();
                host.facts().store == conversation.store && !host.is_installed(&roots)
            },
            counts,
            title: conversation.display_title(),
            rows: Arc::new(TranscriptRows::new(&conversation, &TranscriptFilter::All)),
            planner: Planner::with_config(Arc::clone(&conversation), config),
            window: setup.settings.window,
            secrets: OnceLock::new(),
            secrets_in_cuts: OnceLock::new(),
            conversation,
            outline,
            labels,
        }
    }

    /// A subagent that was opened from its call has no log of its own to clone.
    pub fn can_clone(&self) -> bool {
        self.parent_title.is_none()
    }

    pub fn token_counts(&self, estimator: Estimator) -> &EstimatorCounts {
        &self.counts[estimator as usize]
    }

    pub fn fullness(&self) -> Fullness {
        let ledger = &self.token_counts(Estimator::Model).ledger;
        Fullness {
            tokens: ledger.context.total(),
            window: ledger.window,
            compacts_at: self.conversation.compacts_at,
            is_guess: !ledger.window_stated,
        }
    }

    /// How many more steps fit at the recent pace. `None` while the session has not grown.
    pub fn steps_left(&self) -> Option<usize> {
        let steps = &self.token_counts(Estimator::Model).ledger.steps;
        let recent = steps.windows(2).rev().take(RECENT_STEPS);
        // The drop at a compaction says nothing of the pace.
        let growths: Vec<u64> =
            recent.filter_map(|pair| pair[1].context.total().checked_sub(pair[0].context.total())).collect();
        let steps_left = (self.fullness().tokens_left() * growths.len() as u64).checked_div(growths.iter().sum())?;
        usize::try_from(steps_left).ok()
    }

    /// The block itself, or for a copy that a trim made, the block of the history at whose place it stands.
    pub fn shown_block(&self, block: BlockIndex) -> BlockIndex {
        let up_to_it = self.conversation.blocks.get(..=block.0).unwrap_or_default();
        up_to_it.iter().rposition(Block::is_history).map_or(block, BlockIndex)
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

    /// The same for the file of each cut that an earlier clone made, by the cut's number.
    pub fn secrets_in_cuts(&self) -> &HashMap<u32, usize> {
        let count = |cut: &SavedCut| {
            let file = cut_folder::text_file(self.conversation.cut_folder.as_deref()?, cut.number);
            let content = files::read_text(&file, limits::CONVERSATION_BYTES).ok()?;
            Some((cut.number, secrets::count(&text::plain(&content))))
        };
        self.secrets_in_cuts.get_or_init(|| self.conversation.cuts.par_iter().filter_map(count).collect())
    }
}
