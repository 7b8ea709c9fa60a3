//! Makes a clone: plan, summarise, write, read back, publish.

use std::io::Write;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use uuid::Uuid;

use crate::files::{self, Existing, Publication};
use crate::model::lineage::Lineage;
use crate::model::{Content, Conversation, ProblemKind, Store};
use crate::plan::{Forecast, Plan, Planner, Recipe, Summaries};
use crate::source::{self, Depth, Handover, Identity, Installed, Layout, Placed};
use crate::summarize::{self, Outcome, Stats, Status, Summarizer, Task};
use crate::tokens::{Counter, Estimator, Ledger};
use crate::{Error, ErrorCode, Progress, Result, Roots, catalog, text};

/// How to clone.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct CloneOptions {
    /// What to cut.
    pub recipe: Recipe,
    /// The estimator of the report. A budget puts `model` in its place.
    pub estimator: Estimator,
    /// In place of `Clone: <title>`.
    pub title: Option<String>,
    /// Where the clone goes.
    pub destination: Destination,
    /// Do everything, summaries included, but write no clone.
    pub dry_run: bool,
    /// Write a page with each summary beside its original, among our own logs.
    pub debug_log: bool,
}

/// Where a clone goes.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Destination {
    /// Into the client's storage, beside the original.
    #[default]
    Storage,
    /// Into another workspace, named by its folder or its path.
    Project(String),
    /// Into one file, which the client does not list.
    File {
        /// The file.
        path: PathBuf,
        /// Whether an existing file may be replaced. The original never is.
        replace: bool,
    },
}

/// What came of cloning.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Cloned {
    /// The clone's id.
    pub id: String,
    /// Its title.
    pub title: String,
    /// Its size beside the original's.
    pub forecast: Forecast,
    /// What the bands saved. `None` without bands.
    pub compression: Option<Stats>,
    /// The messages in the bands.
    pub tasks: Vec<Task>,
    /// What became of each of them.
    pub outcomes: Vec<Outcome>,
    /// The clone's file. `None` after a dry run.
    pub path: Option<PathBuf>,
    /// The copy of the client's index from before the clone was entered in it.
    pub backup: Option<PathBuf>,
    /// The page of summaries.
    pub debug_log: Option<PathBuf>,
    /// How to continue the clone, in a sentence.
    pub next_step: Option<String>,
    /// The command that continues it, where the client has one.
    pub resume_command: Option<String>,
    /// A link that opens it in an editor, where the client has one.
    pub open_url: Option<String>,
    /// The original's problems that the clone does not have.
    pub mended: Vec<String>,
    /// What was skipped, failed or changed unasked.
    pub warnings: Vec<String>,
}

/// Clones the planner's session. The clone appears whole or not at all, and the original is only read.
///
/// `progress` counts summaries, and can cancel.
pub fn create(
    planner: &Planner,
    options: &CloneOptions,
    summarizer: &Summarizer,
    roots: &Roots,
    progress: &Progress,
) -> Result<Cloned> {
    let original = planner.conversation();
    let title = options.title.as_deref().map(|title| text::one_line(title, 200)).filter(|title| !title.is_empty());
    let title = title.unwrap_or_else(|| format!("Clone: {}", original.display_title()));
    let identity = Identity { id: Uuid::new_v4(), title, now: Timestamp::now() };
    let preview = planner.plan(&options.recipe, options.estimator)?;
    let target = Target::new(original, options, &identity, roots)?;
    let (plan, tasks, outcomes) = summarise(planner, preview, options, summarizer, progress)?;
    let compression = (!options.recipe.bands.is_empty()).then(|| Stats::of(&tasks, &outcomes));
    let debug_log = options.debug_log.then(|| write_log(&tasks, &outcomes, &identity, roots)).transpose()?;
    let mut warnings = original.warnings.clone();
    warnings.extend(check_summaries(&outcomes, summarizer)?);
    warnings.extend(thinking_warning(original, &plan, &options.recipe));
    progress.check()?;

    let mut backup = None;
    if let Some(target) = &target {
        let lineage = Lineage::new(planner, &options.recipe, &plan.forecast, identity.now);
        let staged = target.stage(original, &plan, &identity)?;
        warnings.extend(read_back(&staged, target.log(), &lineage, &plan.forecast, progress)?);
        progress.check()?;
        let remembered = lineage
            .save(&roots.data, identity.id)
            .map_err(|error| warnings.push(format!("the clone has no lineage: {error}")));
        let installed = target.publish(staged, original.store, &identity, roots);
        let installed = installed.inspect_err(|_| _ = remembered.as_ref().map(std::fs::remove_file))?;
        backup = installed.backup;
        warnings.extend(installed.warnings);
    }
    let in_storage = !matches!(options.destination, Destination::File { .. });
    let mended = original.problems.iter().filter(|problem| in_storage || problem.kind != ProblemKind::NotIndexed);
    let handover = target.as_ref().map(|to| original.store.backend().handover(original, &identity, to.placed(), roots));
    let Handover { next_step, resume, url, warnings: cautions } = handover.unwrap_or_default();
    warnings.extend(cautions);
    let id = identity.id.to_string();
    Ok(Cloned {
        next_step: target.is_some().then_some(next_step),
        resume_command: resume.map(|resume| resume.command_line()),
        open_url: url,
        mended: mended.map(|problem| problem.mended()).collect(),
        path: target.map(|target| target.log().to_owned()),
        title: identity.title,
        forecast: plan.forecast,
        id,
        compression,
        tasks,
        outcomes,
        backup,
        debug_log,
        warnings,
    })
}

/// The plan with the summariser's summaries in it, and the tasks that it still covers.
fn summarise(
    planner: &Planner,
    preview: Plan,
    options: &CloneOptions,
    summarizer: &Summarizer,
    progress: &Progress,
) -> Result<(Plan, Vec<Task>, Vec<Outcome>)> {
    let tasks = planner.tasks(&preview);
    if tasks.is_empty() {
        return Ok((preview, tasks, Vec::new()));
    }
    let mut summarizer = summarizer.clone();
    summarizer.config_mut().min_tokens = options.recipe.min_tokens.unwrap_or(summarizer.config().min_tokens);
    let outcomes = summarizer.run(&tasks, progress)?;
    let plan = planner.plan_with(&options.recipe, options.estimator, Some(&Summaries::new(&tasks, &outcomes)))?;
    // Summaries longer than the preview's can make a budget drop more turns.
    let covered: foldhash::HashSet<usize> = planner.tasks(&plan).iter().map(|task| task.turn).collect();
    let (tasks, outcomes) = tasks.into_iter().zip(outcomes).filter(|(task, _)| covered.contains(&task.turn)).unzip();
    Ok((plan, tasks, outcomes))
}

/// Fails when a provider wrote no summary at all, and otherwise says how many messages stayed whole.
fn check_summaries(outcomes: &[Outcome], summarizer: &Summarizer) -> Result<Option<String>> {
    let failures =
        outcomes.iter().filter_map(|o| if let Status::Failed(cause) = &o.status { Some(cause) } else { None });
    let Some(cause) = failures.clone().next() else { return Ok(None) };
    let messages = text::count(failures.count(), "message");
    if !summarizer.is_offline() && outcomes.iter().all(|outcome| outcome.summary().is_none()) {
        let message = format!("every summary failed ({messages}), so nothing was written. The first: {cause}");
        return Err(Error::new(ErrorCode::ProviderFailed, message));
    }
    Ok(Some(format!("{messages} stayed whole because the summary failed. The first: {cause}")))
}

fn thinking_warning(original: &Conversation, plan: &Plan, recipe: &Recipe) -> Option<String> {
    let mut blocks = original.blocks.iter().zip(&plan.fates);
    let dropped = blocks.any(|(block, fate)| matches!(block.content, Content::Thinking(_)) && fate.rule().is_some());
    let store = original.store;
    (dropped && !recipe.strip_thinking)
        .then(|| format!("thinking was left out: {}", store.thinking_note))
        .filter(|_| !store.keeps_thinking)
}

fn write_log(tasks: &[Task], outcomes: &[Outcome], identity: &Identity, roots: &Roots) -> Result<PathBuf> {
    let folder = roots.data.join("logs");
    files::create_private_dir(&folder)?;
    let path = folder.join(format!("{}.md", identity.id));
    files::write_atomic(&path, Existing::Refuse, summarize::debug_log(tasks, outcomes).as_bytes()).map(|()| path)
}

/// A clone with a problem is an error. One of another size than forecast is a warning.
fn read_back(
    staged: &Publication,
    log: &Path,
    lineage: &Lineage,
    forecast: &Forecast,
    progress: &Progress,
) -> Result<Option<String>> {
    let unsound = |cause: &dyn std::fmt::Display| {
        Error::io("write", log, format_args!("the clone failed its check, so it was discarded: {cause}"))
    };
    let clone = source::read(staged.staged_log(), Depth::Full, progress);
    let clone = clone.map_err(|error| if error.code() == ErrorCode::Cancelled { error } else { unsound(&error) })?;
    if let Some(problem) = clone.problems.first() {
        return Err(unsound(problem));
    }
    let turns = clone.turns.iter().filter(|turn| turn.number().is_some() && clone.in_context(turn)).count();
    if turns != forecast.turns_after {
        return Err(unsound(&format_args!("it has {turns} turns, not {}", forecast.turns_after)));
    }
    Ledger::measure(&clone);
    let counter = Counter { estimator: forecast.estimator, calibration: lineage.calibration };
    let (measured, expected) = (Ledger::counted(&clone, counter).context.total(), forecast.after.total());
    Ok((measured != expected).then(|| format!("the clone measures {measured} tokens, not the {expected} forecast")))
}

/// Where a clone will lie.
enum Target {
    Storage { home: PathBuf, layout: Layout },
    File { path: PathBuf, existing: Existing },
}

impl Target {
    /// Finds out what can be found out before any summary is paid for. `None` for a dry run.
    fn new(
        original: &Conversation,
        options: &CloneOptions,
        identity: &Identity,
        roots: &Roots,
    ) -> Result<Option<Self>> {
        let (store, backend) = (original.store, original.store.backend());
        let home = match &options.destination {
            Destination::Project(_) if !store.moves => {
                return Err(Error::invalid(format!(
                    "a {} session cannot be cloned into another project",
                    store.client
                )));
            }
            Destination::Project(name) => catalog::place_of(roots, store, name)?,
            _ if options.dry_run => return Ok(None),
            Destination::Storage => backend.home_of(original, roots)?,
            Destination::File { path, replace } => {
                let existing = files::check_destination(path, &original.path, *replace)?;
                return Ok(Some(Self::File { path: path.clone(), existing }));
            }
        };
        if options.dry_run {
            return Ok(None);
        }
        backend.check_ready(&home)?;
        Ok(Some(Self::Storage { layout: backend.layout(&home, &identity.id.to_string(), roots), home }))
    }

    fn log(&self) -> &Path {
        match self {
            Self::Storage { layout, .. } => &layout.log,
            Self::File { path, .. } => path,
        }
    }

    fn placed(&self) -> Placed<'_> {
        match self {
            Self::Storage { .. } => Placed::Storage,
            Self::File { path, .. } => Placed::File(path),
        }
    }

    fn stage(&self, original: &Conversation, plan: &Plan, identity: &Identity) -> Result<Publication<'_>> {
        let backend = original.store.backend();
        let log = |out: &mut dyn Write| backend.write(original, plan, identity, out);
        let (home, layout) = match self {
            Self::File { path, existing } => return Publication::stage(path, None, *existing, log),
            Self::Storage { home, layout } => (home, layout),
        };
        files::create_private_dir(home)?;
        files::sweep_staged(home);
        let companions = backend.companions(original, identity);
        let folder = (!companions.is_empty()).then_some(layout.folder.as_path());
        let staged = Publication::stage(&layout.log, folder, Existing::Refuse, log)?;
        for (name, content) in companions {
            let path = layout.folder.join(name);
            staged.add(&path, content.as_bytes())?.sync_all().map_err(|error| Error::io("write", &path, error))?;
        }
        Ok(staged)
    }

    fn publish(&self, staged: Publication, store: &Store, identity: &Identity, roots: &Roots) -> Result<Installed> {
        match self {
            Self::File { .. } => staged.publish(|| Ok(())).map(|()| Installed::default()),
            Self::Storage { home, .. } => store.backend().install(staged, home, identity, roots),
        }
    }
}
