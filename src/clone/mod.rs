//! Makes a clone: plan, summarise, write, read back, publish.

mod discard;
mod publish;
mod target;
pub(crate) mod title;

use std::path::PathBuf;

use jiff::Timestamp;
use uuid::Uuid;

pub use self::discard::discard;
pub(crate) use self::discard::discard_with_reasons;
use self::publish::{PlannedClone, Published};
use self::target::CloneTarget;
use crate::files::{self, Existing};
use crate::lineage::{self, LineageFile};
use crate::model::lineage::Lineage;
use crate::model::{Block, Content, Conversation, ItemId, ProblemKind};
use crate::plan::{Fate, Forecast, Plan, PlannedCut, Planner, Recipe, Rule, Summaries};
use crate::source::{CloneIdentity, Placement, ResumeCommand};
use crate::summarize::{self, Outcome, Stats, Status, Summarizer, Task};
use crate::tokens::Estimator;
use crate::{Error, ErrorCode, Progress, Result, Roots, catalog, cut_folder, text};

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
    /// Do not save what is cut. The clone's marks then point nowhere.
    pub no_cut_files: bool,
    /// Replace recognised secrets, in prompts and cut files too.
    pub redact: bool,
    /// For a clone that goes into one file, the new or empty folder in which its cuts are saved.
    pub cut_folder: Option<PathBuf>,
    /// The clone's id, where it had to be chosen beforehand for the name of its file.
    pub(crate) id: Option<Uuid>,
}

/// Where a clone goes.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Destination {
    /// Into the client's storage, beside the original.
    #[default]
    Storage,
    /// Into another project, named by its folder or its path.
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
    /// The folder of its cut files, if it has any.
    pub cut_folder: Option<PathBuf>,
    /// What was cut to save room, in the session's order.
    pub cuts: Vec<Cut>,
    pub(crate) resume: Option<ResumeCommand>,
    /// Whether typing `/resume ID` in a running client continues the clone with its settings.
    pub(crate) resumes_in_place: bool,
}

/// Something that a clone lacks to save room.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cut {
    /// The number in its mark.
    pub number: u32,
    /// The original's block.
    pub item: ItemId,
    /// The `model` tokens that it saves.
    pub tokens: u64,
    /// The file that holds the whole block, where one was written.
    pub path: Option<PathBuf>,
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
    if options.cut_folder.is_some() && !matches!(options.destination, Destination::File { .. }) {
        return Err(Error::invalid("only a clone that goes into one file can have its cut folder chosen"));
    }
    let original = planner.conversation();
    if !options.redact || original.redactor.is_some() {
        return create_from(planner, options, summarizer, roots, progress);
    }
    // Planning from a session that has no secrets keeps them out of every summary, cut file and title.
    let mut session = catalog::open_redacted(roots, &original.path, progress)?;
    session.window = original.window;
    create_from(&Planner::with_config(session, summarizer.config().clone()), options, summarizer, roots, progress)
}

fn create_from(
    planner: &Planner,
    options: &CloneOptions,
    summarizer: &Summarizer,
    roots: &Roots,
    progress: &Progress,
) -> Result<Cloned> {
    let original = planner.conversation();
    let preview = planner.plan_with(&options.recipe, options.estimator, None, progress)?;
    let parent_title = title::of_original(original, &preview);
    let typed = options.title.as_deref().unwrap_or_default();
    let typed = original.redactor.as_ref().map_or(typed.into(), |redactor| redactor.redact(typed));
    let chosen = Some(text::one_line(&typed, title::CHARS)).filter(|title| !title.is_empty());
    let title = chosen.unwrap_or_else(|| title::of_clone(&parent_title));
    let project_path = match &options.destination {
        Destination::Project(name) => Some(catalog::project_path(roots, original.source, name)?),
        _ => original.project_path.clone(),
    };
    let identity =
        CloneIdentity { id: options.id.unwrap_or_else(Uuid::new_v4), title, now: Timestamp::now(), project_path };
    let target = CloneTarget::new(original, options, &identity, roots)?;
    let (mut plan, tasks, outcomes) = summarise(planner, preview, options, summarizer, progress)?;
    let debug_log = options.debug_log.then(|| write_log(&tasks, &outcomes, &identity, roots)).transpose()?;
    let mut warnings = [original.warnings.as_slice(), &plan.warnings].concat();
    warnings.extend(check_summaries(&outcomes, summarizer)?);
    warnings.extend(thinking_warning(original, &plan, &options.recipe));
    warnings.extend(digest_warning(original, &options.recipe));
    progress.check()?;

    let has_cuts = !options.no_cut_files && plan.cuts.len() + plan.inherited_cuts.len() > 0;
    let cut_folder = if has_cuts { target.as_ref().and_then(CloneTarget::cut_folder) } else { None };
    let mut published = Published::default();
    if let Some(target) = &target {
        plan.point_note_to(cut_folder.as_deref());
        let lineage = lineage_file(original, parent_title, &options.recipe, &plan, identity.now, roots);
        let planned = PlannedClone { original, plan: &plan, identity: &identity, cut_folder: cut_folder.as_deref() };
        published = planned.publish(target, lineage, roots, progress)?;
    }
    let Published { resume_instructions, backup, warnings: later_warnings } = published;
    warnings.extend(later_warnings);
    if original.redactor.as_ref().is_some_and(|redactor| redactor.count() == 0) {
        warnings.push("no secret was recognised, so nothing was redacted".to_owned());
    }
    let is_listed = match &target {
        Some(target) => matches!(target.placement(), Placement::Storage),
        None => !matches!(options.destination, Destination::File { .. }),
    };
    let mended = original.problems.iter().filter(|problem| is_listed || problem.kind != ProblemKind::NotIndexed);
    let cut = |cut: &PlannedCut| Cut {
        number: cut.number,
        item: original.blocks[cut.block].id,
        tokens: cut.tokens,
        path: cut_folder.as_ref().map(|folder| cut_folder::text_file(folder, cut.number)),
    };
    Ok(Cloned {
        id: identity.id.to_string(),
        title: identity.title,
        compression: (!options.recipe.bands.is_empty()).then(|| Stats::of(&tasks, &outcomes)),
        next_step: target.is_some().then_some(resume_instructions.next_step),
        resume_command: resume_instructions.resume.as_ref().map(ResumeCommand::command_line),
        resume: resume_instructions.resume,
        resumes_in_place: resume_instructions.resumes_in_place,
        open_url: resume_instructions.url,
        mended: mended.map(|problem| problem.mended()).collect(),
        path: target.map(|target| target.log().to_owned()),
        cuts: plan.cuts.iter().map(cut).collect(),
        forecast: plan.forecast,
        cut_folder,
        tasks,
        outcomes,
        backup,
        debug_log,
        warnings,
    })
}

fn lineage_file(
    original: &Conversation,
    parent_title: String,
    recipe: &Recipe,
    plan: &Plan,
    now: Timestamp,
    roots: &Roots,
) -> LineageFile {
    let lineage = Lineage {
        version: lineage::VERSION,
        parent_id: original.id.clone(),
        parent_title,
        parent_path: std::path::absolute(&original.path)
            .as_ref()
            .unwrap_or(&original.path)
            .to_string_lossy()
            .into_owned(),
        created_at: now,
        recipe: recipe.clone(),
        estimator: plan.forecast.estimator,
        original_tokens: plan.forecast.before.total(),
        cloned_tokens: plan.forecast.after.total(),
        calibration: plan.calibration,
    };
    let untouched = lineage::of_untouched_clone(&roots.data, original);
    let earlier_sources = untouched.iter().flat_map(LineageFile::sources).map(str::to_owned).collect();
    LineageFile {
        lineage,
        block_tokens: plan.block_tokens.clone(),
        fingerprint: None,
        files: Vec::new(),
        earlier_sources,
    }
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
    let plan =
        planner.plan_with(&options.recipe, options.estimator, Some(&Summaries::new(&tasks, &outcomes)), progress)?;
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
    let is_left_out = |(block, fate): (&Block, &Fate)| {
        matches!(block.content, Content::Thinking(_)) && fate.rule() == Some(Rule::Thinking)
    };
    let is_unasked = !recipe.strip_thinking && original.blocks.iter().zip(&plan.fates).any(is_left_out);
    is_unasked.then(|| format!("thinking was left out: {}", original.store.thinking_explanation))
}

/// A digest names its folder in its own text, so the clone cannot be given a copy of it.
fn digest_warning(original: &Conversation, recipe: &Recipe) -> Option<String> {
    let folder = original.digest_folder().filter(|folder| !recipe.restore_compacted && folder.is_dir())?;
    let secrets = if original.redactor.is_some() { ". Nothing in it was redacted" } else { "" };
    Some(format!("the clone reads the cuts of its digest from {}, so keep that folder{secrets}", folder.display()))
}

fn write_log(tasks: &[Task], outcomes: &[Outcome], identity: &CloneIdentity, roots: &Roots) -> Result<PathBuf> {
    let folder = roots.data.join("logs");
    files::create_private_dir(&folder)?;
    let path = folder.join(format!("{}.md", identity.id));
    files::write_atomic(&path, Existing::Refuse, summarize::debug_log(tasks, outcomes).as_bytes()).map(|()| path)
}
