//! Decides what a clone keeps. A [`Planner`] turns a [`Recipe`] into a [`Plan`], which the preview, a dry run and the
//! writers all use. No I/O.

mod bands;
mod draft;
mod fit;
mod forecast;
mod note;
mod rules;
mod stub;

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

pub(crate) use bands::Summaries;
pub use forecast::Forecast;

use self::bands::BandTask;
use self::draft::Draft;
use crate::Result;
pub use crate::model::recipe::{Band, Preset, Recipe, TurnSet, parse_tokens};
use crate::model::{Block, Calibration, Conversation, Text};
use crate::summarize::{Config, Task};
use crate::tokens::{Counter, Estimator, Ledger};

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
    /// Other text stands in its place.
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

    fn tokens(&self, block: &Block, counter: Counter) -> u64 {
        match (self, block.tool()) {
            _ if !block.sent || !self.survives() => 0,
            (Self::Stub { input, output, .. }, Some(call)) => {
                let images = if output.is_some() { &[] } else { call.images.as_slice() };
                counter.call(input.as_ref().unwrap_or(&call.input), self.text_of(block), images)
            }
            (Self::Replace { text, .. }, _) => counter.text(text),
            _ => counter.block(block),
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
    /// A call was shrunk to a stub.
    Stubs,
    /// Prose was summarised.
    Summaries,
    /// A call was removed.
    Calls,
    /// Text that the client had added was removed.
    Injected,
    /// A cancelled request was removed.
    Cancelled,
    /// A whole turn was removed.
    Turns,
}

impl Rule {
    /// A few words for a list of savings.
    pub fn label(self) -> &'static str {
        match self {
            Self::Thinking => "Thinking",
            Self::Images => "Images",
            Self::ObsoleteReads => "Obsolete file reads",
            Self::Stubs => "Tool output, stubbed",
            Self::Summaries => "Prose, summarised",
            Self::Calls => "Tool calls, removed",
            Self::Injected => "Injected context",
            Self::Cancelled => "Cancelled requests",
            Self::Turns => "Whole turns",
        }
    }
}

/// A line of ours in the clone.
#[derive(Debug, Clone)]
pub(crate) struct Insertion {
    /// The index of the block that it precedes.
    pub before: usize,
    pub kind: InsertionKind,
    pub text: Text,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum InsertionKind {
    /// On the user's side, where a clone would start with a reply.
    Opening,
    /// The files that dropped work read and changed.
    Note,
    /// Where a prompt would have no reply.
    Placeholder,
}

/// The placeholder that ends a clone which would end on a prompt or a result.
pub(crate) const CLOSING_REPLY: &str = "[No reply yet.]";

/// The fate of every block under one recipe, and the size that results.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Plan {
    /// One for each of [`Conversation::blocks`].
    pub fates: Vec<Fate>,
    /// What the clone will measure when it is read back.
    pub forecast: Forecast,
    /// In order.
    pub(crate) insertions: Vec<Insertion>,
    band_tasks: Vec<BandTask>,
}

/// Plans clones of one session. It remembers stubs and offline summaries, so planning again is quick.
#[derive(Debug)]
pub struct Planner {
    conversation: Arc<Conversation>,
    /// The session's `model` estimator.
    model: Counter,
    config: Config,
    /// For each block, its stub or its summaries.
    shortened: Vec<[OnceLock<Option<Box<Fate>>>; 2]>,
    previews: bands::Previews,
}

impl Planner {
    /// A planner with the default summary sizes. This measures the session.
    pub fn new(conversation: impl Into<Arc<Conversation>>) -> Self {
        Self::with_config(conversation, Config::default())
    }

    /// A planner whose summaries have the sizes of `config`.
    pub fn with_config(conversation: impl Into<Arc<Conversation>>, config: Config) -> Self {
        let conversation = conversation.into();
        Ledger::measure(&conversation);
        let model = Counter { estimator: Estimator::Model, calibration: Calibration::of(&conversation) };
        let shortened = conversation.blocks.par_iter().map(|_| Default::default()).collect();
        Self { conversation, model, config, shortened, previews: bands::Previews::default() }
    }

    /// The session.
    pub fn conversation(&self) -> &Conversation {
        &self.conversation
    }

    pub(crate) fn calibration(&self) -> Calibration {
        self.model.calibration
    }

    /// Plans a clone, with the offline summariser standing in for any other. A budget puts `model` in force.
    ///
    /// Fails with `INVALID_REQUEST` for a recipe that is unsound or leaves nothing, and with `CANNOT_FIT`.
    pub fn plan(&self, recipe: &Recipe, estimator: Estimator) -> Result<Plan> {
        self.plan_with(recipe, estimator, None)
    }

    pub(crate) fn plan_with(
        &self,
        recipe: &Recipe,
        estimator: Estimator,
        summaries: Option<&Summaries>,
    ) -> Result<Plan> {
        recipe.validate()?;
        let mut draft = Draft::new(self, recipe)?;
        rules::apply(&mut draft, recipe)?;
        let mut band_tasks = bands::apply(&mut draft, recipe, summaries);
        if let Some(budget) = recipe.fit.or(draft.restores.then_some(self.model.calibration.window / 4 * 3)) {
            fit::fit(&mut draft, budget)?;
        }
        band_tasks.retain(|task| !draft.turns[task.turn].dropped);
        let insertions = draft.insertions();
        let counter = Counter { estimator: recipe.estimator(estimator), ..self.model };
        let forecast = Forecast::new(&draft, &insertions, counter);
        Ok(Plan { fates: draft.fates, forecast, insertions, band_tasks })
    }

    /// The messages that the plan's bands cover, those too short to summarise included.
    pub fn tasks(&self, plan: &Plan) -> Vec<Task> {
        plan.band_tasks.iter().map(|task| task.with_text(&self.conversation)).collect()
    }
}
