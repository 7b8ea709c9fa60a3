//! The `clone` and `discard` commands.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::Context;
use super::args::SessionArgs;
use super::output::table;
use crate::clone::{self, CloneOptions, Cloned, Destination};
use crate::model::recipe::{Budget, parse_percent};
use crate::model::{Conversation, ItemId};
use crate::plan::{Band, Planner, Preset, Recipe, TurnSet};
use crate::settings::Setup;
use crate::summarize::{Choice, Provider};
use crate::{Progress, Result, catalog, report, text};

const REDRAW_EVERY: Duration = Duration::from_millis(80);

pub const EXAMPLES: &str = "\
Examples:
  threadtrim clone 3307b33f --fit 80k --pin 3
  threadtrim clone 3307b33f --fit 40% --cut-item b12 --pin-item b40
  threadtrim clone 3307b33f --stub-tools=75 --dry-run
  threadtrim clone 3307b33f --band 0-50:heavy-compress --band 50-75:compress --keep-prompts
  threadtrim clone chat.jsonl --strip-tools --out slim.json";

#[derive(clap::Args)]
pub struct CloneFlags {
    /// Cut as little as possible to fit this many model tokens, fixed overhead included, or this share: 80k, 40%
    #[arg(long, value_name = "SIZE", help_heading = "What to cut")]
    fit: Option<Budget>,
    /// Start from a ready recipe
    #[arg(long, ignore_case = true, help_heading = "What to cut")]
    preset: Option<Preset>,
    /// Remove calls and results from the oldest PCT% of turns [without =PCT: 100]
    #[arg(long, value_name = "PCT", value_parser = parse_percent, num_args = 0..=1, require_equals = true, default_missing_value = "100", help_heading = "What to cut")]
    strip_tools: Option<f64>,
    /// Keep those calls, but shrink bulky inputs and results to stubs [without =PCT: 100]
    #[arg(long, value_name = "PCT", value_parser = parse_percent, num_args = 0..=1, require_equals = true, default_missing_value = "100", help_heading = "What to cut")]
    stub_tools: Option<f64>,
    /// Cut bulky injected text and attachments from the oldest PCT% of turns [without =PCT: 100]
    #[arg(long, value_name = "PCT", value_parser = parse_percent, num_args = 0..=1, require_equals = true, default_missing_value = "100", help_heading = "What to cut")]
    cut_injected: Option<f64>,
    /// Remove thinking that is only shown; no clone holds any that would be sent
    #[arg(long, help_heading = "What to cut")]
    strip_thinking: bool,
    /// Remove pictures
    #[arg(long, help_heading = "What to cut")]
    strip_images: bool,
    /// Remove Copilot's cancelled requests
    #[arg(long, help_heading = "What to cut")]
    drop_cancelled: bool,
    /// Remove the oldest PCT% of turns, rounded down
    #[arg(long, value_name = "PCT", value_parser = parse_percent, allow_negative_numbers = true, help_heading = "What to cut")]
    drop_oldest: Option<f64>,
    /// Turns that nothing may cut, numbered from 1: 3,7-9
    #[arg(long, value_name = "TURNS", help_heading = "What to cut")]
    pin: Vec<String>,
    /// Turns to leave out
    #[arg(long, value_name = "TURNS", help_heading = "What to cut")]
    drop: Vec<String>,
    /// Blocks that nothing may cut, by their ids in `show --items`: b12,b40.1
    #[arg(long, value_name = "IDS", value_delimiter = ',', help_heading = "What to cut")]
    pin_item: Vec<ItemId>,
    /// Blocks to move into cut files
    #[arg(long, value_name = "IDS", value_delimiter = ',', help_heading = "What to cut")]
    cut_item: Vec<ItemId>,
    /// Blocks to remove for good
    #[arg(long, value_name = "IDS", value_delimiter = ',', help_heading = "What to cut")]
    drop_item: Vec<ItemId>,
    /// Replace recognised secrets, in prompts and cut files too
    #[arg(long, help_heading = "What to cut")]
    redact: bool,
    /// Clone the session as it was at the end of this turn
    #[arg(long, value_name = "TURN", help_heading = "What to cut")]
    up_to: Option<usize>,
    /// Start from the original turns instead of a compaction's summary
    #[arg(long, help_heading = "What to cut")]
    pub restore_compacted: bool,
    /// Summarise the prose in a stretch of 0-100; LEVEL is compress or heavy-compress. Repeatable
    #[arg(long, value_name = "START-END:LEVEL", allow_hyphen_values = true, help_heading = "Summaries")]
    band: Vec<Band>,
    /// Bands leave your own words alone
    #[arg(long, help_heading = "Summaries")]
    keep_prompts: bool,
    /// Bands leave the newest reply alone
    #[arg(long, help_heading = "Summaries")]
    keep_newest_reply: bool,
    /// Bands skip shorter messages [default: 30]
    #[arg(long, value_name = "N", help_heading = "Summaries")]
    min_tokens: Option<u64>,
    /// What writes the summaries [env: LLM_PROVIDER] [default: the saved setting, or offline]
    #[arg(long, ignore_case = true, help_heading = "Summaries")]
    provider: Option<Provider>,
    /// The provider's model
    #[arg(long, value_name = "M", help_heading = "Summaries")]
    model: Option<String>,
    /// The model for long messages
    #[arg(long, value_name = "M", help_heading = "Summaries")]
    large_model: Option<String>,
    /// The address of a compatible server
    #[arg(long, value_name = "URL", help_heading = "Summaries")]
    base_url: Option<String>,
    /// Write a Markdown page with each message before and after
    #[arg(long, help_heading = "Summaries")]
    debug_log: bool,
    /// Instead of "Clone: <title>"
    #[arg(long, value_name = "TEXT", help_heading = "Where it goes")]
    title: Option<String>,
    /// Report, but write no clone. Summaries are still made, and cached
    #[arg(long, help_heading = "Where it goes")]
    dry_run: bool,
    /// Write only this file, instead of into the client's storage
    #[arg(long, value_name = "FILE", conflicts_with = "target_project", help_heading = "Where it goes")]
    pub out: Option<PathBuf>,
    /// With --out, save the cuts in this new or empty folder
    #[arg(long, value_name = "DIR", requires = "out", conflicts_with = "no_cut_files", help_heading = "Where it goes")]
    cut_dir: Option<PathBuf>,
    /// Do not save what is cut
    #[arg(long, help_heading = "Where it goes")]
    no_cut_files: bool,
    /// Let --out replace an existing file, though never the original
    #[arg(long, help_heading = "Where it goes")]
    force: bool,
    /// Make the clone work in another project: a folder, or a name that `projects` lists
    #[arg(long, value_name = "P", help_heading = "Where it goes")]
    target_project: Option<String>,
}

impl CloneFlags {
    /// Whether they say how much to cut.
    pub fn has_size(&self) -> bool {
        let shares = [self.strip_tools, self.stub_tools, self.cut_injected, self.drop_oldest];
        self.fit.is_some() || self.preset.is_some() || !self.band.is_empty() || shares.iter().any(Option::is_some)
    }

    /// The preset, with each flag that was given in place of its part.
    pub fn recipe(&self) -> Result<Recipe> {
        let preset = self.preset.map(Preset::recipe).unwrap_or_default();
        let turns = |lists: &[String]| lists.join(",").parse::<TurnSet>();
        let recipe = Recipe {
            strip_tools: self.strip_tools.unwrap_or(preset.strip_tools),
            stub_tools: self.stub_tools.unwrap_or(preset.stub_tools),
            strip_thinking: self.strip_thinking || preset.strip_thinking,
            strip_images: self.strip_images || preset.strip_images,
            drop_cancelled: self.drop_cancelled || preset.drop_cancelled,
            drop_oldest: self.drop_oldest.unwrap_or_default(),
            bands: if self.band.is_empty() { preset.bands } else { self.band.clone() },
            keep_prompts: self.keep_prompts || preset.keep_prompts,
            min_tokens: self.min_tokens,
            fit: if let Some(Budget::Tokens(tokens)) = self.fit { Some(tokens) } else { None },
            fit_percent: if let Some(Budget::Percent(percent)) = self.fit { Some(percent) } else { None },
            cut_injected: self.cut_injected.unwrap_or(preset.cut_injected),
            // A band that is asked for by name covers all that it names.
            keep_newest_reply: self.keep_newest_reply || (preset.keep_newest_reply && self.band.is_empty()),
            pin_items: self.pin_item.iter().copied().collect(),
            cut_items: self.cut_item.iter().copied().collect(),
            drop_items: self.drop_item.iter().copied().collect(),
            pin: turns(&self.pin)?,
            drop: turns(&self.drop)?,
            up_to: self.up_to,
            restore_compacted: self.restore_compacted,
        };
        recipe.validate().map(|()| recipe)
    }
}

/// The size of a clone whose flags name none.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DefaultSize {
    Whole,
    Suggested,
}

pub fn run(context: &Context, named: &SessionArgs, flags: CloneFlags) -> Result<()> {
    // A bad flag is reported before the session is looked for.
    flags.recipe()?;
    let path = catalog::locate(&context.setup.roots(), &named.session, named.source)?;
    let session = open(context, &path, &flags)?;
    report(context, &create(context, session, flags, DefaultSize::Whole)?)
}

/// Reads the session that is to be cloned. From here on, Ctrl-C cancels the work and leaves nothing behind.
pub fn open(context: &Context, path: &Path, flags: &CloneFlags) -> Result<Arc<Conversation>> {
    let interrupted = context.progress.clone();
    // Without the handler, Ctrl-C still ends the process, and a clone is still whole or absent.
    let _ = ctrlc::set_handler(move || interrupted.cancel());
    let open = if flags.redact { Setup::open_redacted } else { Setup::open };
    open(&context.setup, path, &context.progress).map(super::leak_until_exit)
}

pub fn create(
    context: &Context,
    session: Arc<Conversation>,
    flags: CloneFlags,
    default_size: DefaultSize,
) -> Result<Cloned> {
    let recipe = flags.recipe()?;
    let suggests = default_size == DefaultSize::Suggested && !flags.has_size();
    let CloneFlags { provider, model, large_model, base_url, title, dry_run, debug_log, no_cut_files, redact, .. } =
        flags;
    let choice = Choice { provider, model, large_model, base_url };
    let summarizer = context.setup.summarizer_for(&recipe, &choice)?;
    let destination = match (flags.out, flags.target_project) {
        (Some(path), _) => Destination::File { path, replace: flags.force },
        (None, Some(project)) => Destination::Project(project),
        (None, None) => Destination::Storage,
    };
    let estimator = context.setup.estimator();
    let mut options = CloneOptions {
        recipe,
        estimator,
        title,
        destination,
        dry_run,
        debug_log,
        no_cut_files,
        redact,
        cut_folder: flags.cut_dir,
        id: None,
    };

    let planner = Planner::with_config(session, summarizer.config().clone());
    if suggests {
        options.recipe.fit = Some(planner.suggested_budget(&options.recipe)?);
    }
    let work = || clone::create(&planner, &options, &summarizer, &context.setup.roots(), &context.progress);
    let mut cloned = match summarizer.destination() {
        Some(host) => with_bar(&host, &context.progress, work),
        None => work(),
    }?;
    if options.recipe.bands.is_empty() && choice != Choice::default() {
        cloned
            .warnings
            .push("the provider was not used: only --band and the presets that have bands summarise".to_owned());
    }
    Ok(cloned)
}

pub fn report(context: &Context, cloned: &Cloned) -> Result<()> {
    context.success(&report::clone(cloned), &cloned.warnings, || describe(cloned))
}

pub fn discard(context: &Context, named: &SessionArgs) -> Result<()> {
    let roots = context.setup.roots();
    let path = catalog::locate(&roots, &named.session, named.source)?;
    let discarded = clone::discard_with_reasons(&roots, &path, &context.progress)?;
    report_deleted(context, &discarded.deleted, &discarded.kept)
}

pub fn report_deleted(context: &Context, deleted: &[PathBuf], warnings: &[String]) -> Result<()> {
    let paths: Vec<_> = deleted.iter().map(|path| path.to_string_lossy()).collect();
    let as_text = || paths.iter().map(|path| format!("Deleted {path}\n")).collect();
    context.success(&serde_json::json!({"deleted": paths}), warnings, as_text)
}

/// The bar shows only on a terminal.
fn with_bar<T>(host: &str, progress: &Progress, work: impl FnOnce() -> T) -> T {
    let style = ProgressStyle::with_template("{msg} {bar:30} {pos}/{len}").expect("the template is a valid constant");
    let bar = ProgressBar::no_length().with_style(style).with_message(format!("Summarising through {host}"));
    let (running, ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while ended.recv_timeout(REDRAW_EVERY) == Err(RecvTimeoutError::Timeout) {
                if let (done, total @ 1..) = progress.steps() {
                    bar.set_length(total as u64);
                    bar.set_position(done as u64);
                }
            }
            bar.finish_and_clear();
        });
        // Dropped when the work returns or panics, which ends the bar's thread.
        let _running = running;
        work()
    })
}

fn describe(cloned: &Cloned) -> String {
    let forecast = &cloned.forecast;
    let mut lines = vec![
        cloned.title.clone(),
        format!(
            "{} → {} tokens ({}), {}% removed; {} of {} kept",
            forecast.before.total(),
            forecast.after.total(),
            forecast.estimator.name(),
            forecast.percent_removed(),
            forecast.turns_after,
            text::count(forecast.turns_before, "turn"),
        ),
    ];
    if !forecast.savings.is_empty() {
        let rows = forecast.savings.iter().map(|(rule, tokens)| [tokens.to_string(), rule.label().to_owned()]);
        lines.push(format!("\n{}", table([">SAVED", "BY"], rows)));
    }
    lines.extend(cloned.compression.map(|stats| {
        let done = stats.messages_compressed;
        let skipped = stats.messages_skipped;
        let failed = stats.messages_failed;
        format!("Summaries: {done} written, {skipped} too short, {failed} failed")
    }));
    if !cloned.cuts.is_empty() {
        let cuts = text::count(cloned.cuts.len(), "cut");
        lines.push(match (&cloned.cut_folder, &cloned.path) {
            (Some(folder), _) => format!("{cuts}, saved whole in {}", folder.display()),
            (None, Some(_)) => format!("{cuts}, not saved: only the original has them"),
            (None, None) => cuts,
        });
    }
    lines.extend(cloned.mended.iter().map(|mended| format!("Mended: {mended}")));
    let paths = [("Log", &cloned.debug_log), ("Backup", &cloned.backup), ("Clone", &cloned.path)];
    lines.extend(paths.into_iter().filter_map(|(name, path)| Some(format!("{name}: {}", path.as_ref()?.display()))));
    lines.push(cloned.next_step.clone().unwrap_or_else(|| "A dry run: no clone was written.".to_owned()));
    lines.extend(cloned.resume_command.iter().map(|command| format!("  {command}")));
    lines.extend(cloned.open_url.iter().map(|url| format!("  {url}")));
    lines.join("\n")
}
