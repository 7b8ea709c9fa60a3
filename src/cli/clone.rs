//! The `clone` command.

use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::Context;
use super::args::Session;
use super::output::table;
use crate::clone::{self, CloneOptions, Cloned, Destination};
use crate::plan::{Band, Planner, Preset, Recipe, TurnSet, parse_tokens};
use crate::summarize::{Choice, Provider};
use crate::{Progress, Result, report, text};

pub const EXAMPLES: &str = "\
Examples:
  threadtrim clone 3307b33f --fit 80k --pin 3
  threadtrim clone 3307b33f --stub-tools=75 --dry-run
  threadtrim clone 3307b33f --band 0-50:heavy-compress --band 50-75:compress --keep-prompts
  threadtrim clone chat.jsonl --strip-tools --out slim.json";

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    session: Session,
    /// Cut as little as possible to fit this many model tokens, fixed overhead included: 80000, 80k
    #[arg(long, value_name = "TOKENS", value_parser = parse_tokens, help_heading = "What to cut")]
    fit: Option<u64>,
    /// Start from a ready recipe
    #[arg(long, help_heading = "What to cut")]
    preset: Option<Preset>,
    /// Remove calls and results from the oldest PCT% of turns [default: 100]
    #[arg(long, value_name = "PCT", num_args = 0..=1, require_equals = true, default_missing_value = "100", help_heading = "What to cut")]
    strip_tools: Option<f64>,
    /// Keep those calls, but shrink bulky inputs and results to stubs [default: 100]
    #[arg(long, value_name = "PCT", num_args = 0..=1, require_equals = true, default_missing_value = "100", help_heading = "What to cut")]
    stub_tools: Option<f64>,
    /// Remove thinking; a Claude clone never has any
    #[arg(long, help_heading = "What to cut")]
    strip_thinking: bool,
    /// Remove pictures
    #[arg(long, help_heading = "What to cut")]
    strip_images: bool,
    /// Remove Copilot's cancelled requests
    #[arg(long, help_heading = "What to cut")]
    drop_cancelled: bool,
    /// Remove the oldest PCT% of turns, rounded down
    #[arg(long, value_name = "PCT", allow_negative_numbers = true, help_heading = "What to cut")]
    drop_oldest: Option<f64>,
    /// Turns that nothing may cut, numbered from 1: 3,7-9
    #[arg(long, value_name = "TURNS", help_heading = "What to cut")]
    pin: Vec<String>,
    /// Turns to leave out
    #[arg(long, value_name = "TURNS", help_heading = "What to cut")]
    drop: Vec<String>,
    /// Clone the session as it was at the end of this turn
    #[arg(long, value_name = "TURN", help_heading = "What to cut")]
    up_to: Option<usize>,
    /// Start from the original turns instead of a compaction's summary
    #[arg(long, help_heading = "What to cut")]
    restore_compacted: bool,
    /// Summarise the prose in a stretch of 0-100; LEVEL is compress or heavy-compress. Repeatable
    #[arg(long, value_name = "START-END:LEVEL", allow_hyphen_values = true, help_heading = "Summaries")]
    band: Vec<Band>,
    /// Bands leave your own words alone
    #[arg(long, help_heading = "Summaries")]
    keep_prompts: bool,
    /// Bands skip shorter messages [default: 30]
    #[arg(long, value_name = "N", help_heading = "Summaries")]
    min_tokens: Option<u64>,
    /// What writes the summaries [env: LLM_PROVIDER] [default: the saved setting, or offline]
    #[arg(long, help_heading = "Summaries")]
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
    out: Option<PathBuf>,
    /// Let --out replace an existing file, though never the original
    #[arg(long, help_heading = "Where it goes")]
    force: bool,
    /// Copilot: put the clone in another workspace, named by its folder or its path
    #[arg(long, value_name = "P", help_heading = "Where it goes")]
    target_project: Option<String>,
}

impl Flags {
    /// The preset, with each flag that was given in place of its part.
    fn recipe(&self) -> Result<Recipe> {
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
            fit: self.fit,
            pin: turns(&self.pin)?,
            drop: turns(&self.drop)?,
            up_to: self.up_to,
            restore_compacted: self.restore_compacted,
        };
        recipe.validate().map(|()| recipe)
    }
}

pub fn run(context: &Context, flags: Flags) -> Result<()> {
    let recipe = flags.recipe()?;
    let choice = Choice {
        provider: flags.provider,
        model: flags.model,
        large_model: flags.large_model,
        base_url: flags.base_url,
    };
    let summarizer = context.setup.summarizer_for(&recipe, &choice)?;
    let destination = match (flags.out, flags.target_project) {
        (Some(path), _) => Destination::File { path, replace: flags.force },
        (None, Some(project)) => Destination::Project(project),
        (None, None) => Destination::Storage,
    };
    let (estimator, title, dry_run, debug_log) =
        (context.setup.estimator(), flags.title, flags.dry_run, flags.debug_log);
    let options = CloneOptions { recipe, estimator, title, destination, dry_run, debug_log };
    let interrupted = context.progress.clone();
    // Without the handler, Ctrl-C still ends the process, and a clone is still whole or absent.
    let _ = ctrlc::set_handler(move || interrupted.cancel());
    let planner = Planner::with_config(context.open(&flags.session)?, summarizer.config().clone());
    let work = || clone::create(&planner, &options, &summarizer, &context.setup.roots(), &context.progress);
    let cloned = match summarizer.destination() {
        Some(host) => with_bar(&host, &context.progress, work),
        None => work(),
    }?;
    context.success(&report::clone(&cloned), &cloned.warnings, || describe(&cloned))
}

/// The bar shows only on a terminal.
fn with_bar<T>(host: &str, progress: &Progress, work: impl FnOnce() -> T) -> T {
    let style =
        ProgressStyle::with_template("{msg} {bar:30} {pos}/{len}").unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::no_length().with_style(style).with_message(format!("Summarising through {host}"));
    let (running, ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while ended.recv_timeout(Duration::from_millis(80)) == Err(RecvTimeoutError::Timeout) {
                if let (done, total @ 1..) = progress.steps() {
                    bar.set_length(total as u64);
                    bar.set_position(done as u64);
                }
            }
            bar.finish_and_clear();
        });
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
        let (done, skipped, failed) = (stats.messages_compressed, stats.messages_skipped, stats.messages_failed);
        format!("Summaries: {done} written, {skipped} too short, {failed} failed")
    }));
    lines.extend(cloned.mended.iter().map(|mended| format!("Mended: {mended}")));
    let paths = [("Log", &cloned.debug_log), ("Backup", &cloned.backup), ("Clone", &cloned.path)];
    lines.extend(paths.into_iter().filter_map(|(name, path)| Some(format!("{name}: {}", path.as_ref()?.display()))));
    lines.push(cloned.next_step.clone().unwrap_or_else(|| "A dry run: no clone was written.".to_owned()));
    lines.extend(cloned.resume_command.iter().map(|command| format!("  {command}")));
    lines.join("\n")
}
