//! Decides what a clone keeps. A [`Planner`] turns a [`Recipe`] into a [`Plan`], which the preview, a dry run and the
//! writers all use. No I/O.

mod bands;
mod budget;
mod cuts;
mod draft;
mod fit;
mod forecast;
mod inputs;
mod insertions;
mod items;
mod labels;
mod outcome;
mod output_records;
mod pasted;
mod pieces;
mod protect;
#[cfg(feature = "window")]
mod queries;
mod rank;
mod rules;
mod stub;
mod tasks;
mod trim;

use std::path::Path;
use std::sync::{Arc, OnceLock};

pub(crate) use bands::Summaries;
pub(crate) use cuts::PlannedCut;
pub use forecast::Forecast;
pub(crate) use insertions::{Insertion, InsertionKind};
pub(crate) use labels::Label;
pub(crate) use output_records::{KeptBlock, OutputRecord};
pub(crate) use protect::Protection;
pub(crate) use trim::Target;

use self::bands::BandTask;
use self::cuts::CutNumbers;
use self::draft::Draft;
pub use crate::model::recipe::{Band, Preset, Recipe, TurnSet, parse_tokens};
use crate::model::{Block, BlockIndex, BlockTokens, Calibration, Conversation, SavedCut, Text, marks};
use crate::summarize::{Config, Task};
use crate::tokens::{self, Breakdown, CalibratedTokens, Counter, Estimator, Ledger};
use crate::{Progress, Result};

/// What becomes of one block.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Fate {
    /// It is copied as it is.
    Keep,
    /// It is not in the context that is cloned: a compaction replaced it, or it is a summary that is undone.
    Gone,
    /// It is left out. A call takes its result with it.
    Drop(Rule),
    /// Other text stands in its place. For a call, that is what the user said in its result.
    Replace {
        /// The new text.
        text: Text,
        /// Why.
        rule: Rule,
    },
    /// A call stays, with shorter arguments or a shorter result. A new result has no pictures.
    Stub {
        /// The new arguments, as JSON.
        input: Option<Text>,
        /// The new result.
        output: Option<Text>,
        /// Why.
        rule: Rule,
    },
}

impl Fate {
    /// Whether the clone holds the block in some form.
    pub fn survives(&self) -> bool {
        !matches!(self, Self::Gone | Self::Drop(_))
    }

    /// The rule that changed the block.
    pub fn rule(&self) -> Option<Rule> {
        match self {
            Self::Keep | Self::Gone => None,
            Self::Drop(rule) | Self::Replace { rule, .. } | Self::Stub { rule, .. } => Some(*rule),
        }
    }

    /// The text that the clone sends for a block that survives; for a call, its result.
    pub fn text_of<'a>(&'a self, block: &'a Block) -> &'a Text {
        match self {
            Self::Replace { text, .. } | Self::Stub { output: Some(text), .. } => text,
            _ => block.sent_text(),
        }
    }

    /// The arguments that the clone sends for a call that survives as one.
    pub(crate) fn input_of<'a>(&'a self, block: &'a Block) -> Option<&'a Text> {
        match self {
            Self::Stub { input: Some(input), .. } => Some(input),
            Self::Replace { .. } => None,
            _ => block.tool().map(|call| &call.input),
        }
    }

    /// What the block at an index costs in the clone.
    fn tokens(&self, index: BlockIndex, block: &Block, calibrated: &CalibratedTokens) -> BlockTokens {
        let weight = || self.text_of(block).size().weight;
        match self {
            _ if !block.sent => BlockTokens::default(),
            Self::Gone | Self::Drop(_) => BlockTokens::default(),
            Self::Keep => calibrated.block_tokens[index],
            Self::Replace { .. } => calibrated.of_changed_block(index, tokens::text_formula(weight())),
            Self::Stub { output, .. } => {
                let input = self.input_of(block).map_or(0, |input| input.size().weight);
                let non_text = if output.is_some() { 0 } else { calibrated.block_tokens[index].non_text };
                BlockTokens { non_text, ..calibrated.of_changed_block(index, tokens::call_formula(input + weight())) }
            }
        }
    }
}

/// A reason for a cut. Savings are listed by it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Rule {
    /// Thinking was removed.
    Thinking,
    /// A picture was removed.
    Images,
    /// A later read or write of the same file made a read obsolete.
    ObsoleteReads,
    /// A call lost some of its result or its arguments.
    Stubs,
    /// Prose was summarised.
    Summaries,
    /// A call was removed.
    Calls,
    /// Text that the client had added was cut.
    Injected,
    /// A cancelled request was removed.
    Cancelled,
    /// A whole turn was removed.
    Turns,
    /// Paragraphs of a reply, or of a compaction's summary, were cut.
    Replies,
    /// The client's reminders that were true only at their time, and what it sent without logging it, were left out.
    /// So were the marks of an earlier clone, which are written anew.
    Passing,
    /// A block was cut or dropped by its id.
    ByHand,
    /// A log or data that was pasted into a prompt was cut.
    Pasted,
}

impl Rule {
    /// A few words for a list of savings.
    pub fn label(self) -> &'static str {
        match self {
            Self::Thinking => "Thinking",
            Self::Images => "Images",
            Self::ObsoleteReads => "Obsolete file reads",
            Self::Stubs => "Tool output, shortened",
            Self::Summaries => "Prose, summarised",
            Self::Calls => "Tool calls, removed",
            Self::Injected => "Injected context",
            Self::Cancelled => "Cancelled requests",
            Self::Turns => "Whole turns",
            Self::Replies => "Replies, shortened",
            Self::Passing => "Reminders that the client added",
            Self::ByHand => "By hand",
            Self::Pasted => "Pasted logs, shortened",
        }
    }
}

/// The fate of every block under one recipe, and the size that results.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Plan {
    /// One for each of [`Conversation::blocks`].
    pub fates: Vec<Fate>,
    /// What the clone will measure when it is read back.
    pub forecast: Forecast,
    /// What the recipe asked for and could not have.
    pub warnings: Vec<String>,
    /// In order.
    pub(crate) insertions: Vec<Insertion>,
    /// What is cut to save room, in block order.
    pub(crate) cuts: Vec<PlannedCut>,
    /// The original's own cuts that the clone takes along.
    pub(crate) inherited_cuts: Vec<SavedCut>,
    /// The number that each block keeps in the clone.
    pub(crate) cut_numbers: Arc<CutNumbers>,
    /// Whether the recipe names turns or items to remove for good. Copies of them must then go too.
    pub(crate) drops_by_name: bool,
    /// Why each block is spared, if it is.
    pub(crate) protection: Vec<Option<Protection>>,
    /// What the clone's blocks cost, in order, and how to count anything else in it.
    pub(crate) block_tokens: Vec<BlockTokens>,
    pub(crate) calibration: Calibration,
    band_tasks: Vec<BandTask>,
}

impl Plan {
    /// Has the note say where the cuts are saved, or that they are not.
    pub(crate) fn point_note_to(&mut self, cut_folder: Option<&Path>) {
        if let Some(note) = self.insertions.iter_mut().find(|insertion| insertion.kind == InsertionKind::Note) {
            note.cut_folder = cut_folder.map(|folder| folder.to_string_lossy().into_owned());
            note.text = marks::note(note.cut_folder.as_deref()).into();
        }
    }
}

/// Plans clones of one session. It remembers stubs, offline summaries and the ranking, so planning again is quick.
#[derive(Debug)]
pub struct Planner {
    conversation: Arc<Conversation>,
    calibrated: CalibratedTokens,
    config: Config,
    target: Target,
    cut_numbers: Arc<CutNumbers>,
    /// The session's context under each estimator.
    contexts: [OnceLock<Breakdown>; 3],
    /// For each block, its stub.
    stubs: Vec<OnceLock<Option<Box<Fate>>>>,
    summary_cache: bands::SummaryCache,
    ranking_cache: rank::RankingCache,
}

impl Planner {
    /// A planner with the default summary sizes. This measures the session.
    pub fn new(conversation: impl Into<Arc<Conversation>>) -> Self {
        Self::with_config(conversation, Config::default())
    }

    /// A planner whose summaries have the sizes of `config`.
    pub fn with_config(conversation: impl Into<Arc<Conversation>>, config: Config) -> Self {
        Self::for_target(conversation.into(), config, Target::Clone)
    }

    pub(crate) fn for_target(conversation: Arc<Conversation>, config: Config, target: Target) -> Self {
        Self {
            target,
            calibrated: CalibratedTokens::new(&conversation),
            cut_numbers: Arc::new(CutNumbers::new(&conversation, target)),
            contexts: Default::default(),
            stubs: conversation.blocks.iter().map(|_| OnceLock::new()).collect(),
            summary_cache: bands::SummaryCache::default(),
            ranking_cache: rank::RankingCache::default(),
            conversation,
            config,
        }
    }

    /// The session.
    pub fn conversation(&self) -> &Conversation {
        &self.conversation
    }

    /// The block that a clone of this session holds as the cut of this number.
    pub(crate) fn block_of_cut(&self, number: u32) -> Option<BlockIndex> {
        self.cut_numbers.block(number)
    }

    fn context(&self, estimator: Estimator) -> Breakdown {
        let count =
            || Ledger::with_counter(&self.conversation, Counter { estimator, calibrated: &self.calibrated }).context;
        *self.contexts[estimator as usize].get_or_init(count)
    }

    /// Plans a clone, with the offline summariser standing in for any other. A budget puts `model` in force.
    ///
    /// Fails with `INVALID_REQUEST` for a recipe that is unsound or leaves nothing, and with `CANNOT_FIT`.
    pub fn plan(&self, recipe: &Recipe, estimator: Estimator) -> Result<Plan> {
        self.plan_with(recipe, estimator, None, &Progress::default())
    }

    pub(crate) fn plan_with(
        &self,
        recipe: &Recipe,
        estimator: Estimator,
        summaries: Option<&Summaries>,
        progress: &Progress,
    ) -> Result<Plan> {
        let mut draft = self.draft(recipe, progress)?;
        stub::apply(&mut draft, recipe)?;
        let mut band_tasks = bands::apply(&mut draft, recipe, summaries)?;
        let mut insertions = insertions::required(&draft);
        let budget = budget::requested(&draft, recipe);
        fit::apply(&mut draft, &mut insertions, budget)?;
        insertions::finish(&draft, &mut insertions);
        band_tasks.retain(|task| !draft.turns[task.turn].dropped);
        let forecast = Forecast::new(&draft, &insertions, recipe.estimator(estimator));
        Ok(Plan {
            cuts: cuts::planned(&mut draft),
            block_tokens: insertions::block_tokens(&draft, &insertions),
            calibration: Calibration { overhead: draft.overhead, ..self.calibrated.calibration },
            cut_numbers: Arc::clone(&self.cut_numbers),
            drops_by_name: !recipe.drop.is_empty() || !recipe.drop_items.is_empty() || recipe.drop_oldest > 0.0,
            fates: draft.fates,
            warnings: draft.warnings,
            inherited_cuts: draft.inherited_cuts,
            protection: draft.protection,
            forecast,
            insertions,
            band_tasks,
        })
    }

    /// The context that a recipe clones, less what it names outright.
    fn draft<'a>(&'a self, recipe: &Recipe, progress: &'a Progress) -> Result<Draft<'a>> {
        recipe.validate()?;
        let mut draft = Draft::new(self, recipe, progress)?;
        rules::apply(&mut draft, recipe)?;
        Ok(draft)
    }

    /// A budget for a recipe: half of what it leaves above the overhead, but room for all that is protected.
    pub fn suggested_budget(&self, recipe: &Recipe) -> Result<u64> {
        self.draft(recipe, &Progress::default()).map(|draft| budget::suggested(&draft))
    }

    /// The messages that the plan's bands cover, those too short to summarise included.
    pub fn tasks(&self, plan: &Plan) -> Vec<Task> {
        plan.band_tasks.iter().map(|task| task.with_text(&self.conversation)).collect()
    }
}
