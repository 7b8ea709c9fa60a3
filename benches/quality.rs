//! Measures estimates and summaries on the demo, and apart from it on the sessions in some folders:
//! `cargo bench --bench quality [-- FOLDER…]`.
#![allow(clippy::print_stdout)]

mod support;

use std::collections::HashSet;
use std::path::PathBuf;

use support::Result;
use threadtrim::plan::{Planner, Recipe};
use threadtrim::summarize::{Level, Role, Summarizer, Task, anchors};
use threadtrim::tokens::{Estimator, growth};
use threadtrim::{Roots, catalog};

fn main() -> Result {
    let scratch = tempfile::tempdir()?;
    let roots = Roots::under(scratch.path());
    threadtrim::write_demo(&roots, "2026-03-12T15:00:00Z".parse()?)?;
    let demo =
        catalog::sessions(&roots, None, None, &Default::default())?.items.into_iter().map(|session| session.path);
    let given: Vec<PathBuf> = support::paths().iter().flat_map(|folder| support::files_below(folder)).collect();
    for (name, paths) in [("The demo", demo.collect()), ("The given sessions", given)] {
        let sessions = paths.iter().flat_map(|path| catalog::open(&roots, path, &Default::default()));
        let planners: Vec<_> = sessions.filter(|session| session.turn_count() > 0).map(Planner::new).collect();
        if !planners.is_empty() {
            println!("\n{name}: {}", planners.len());
            estimates(&planners);
            summaries(&planners)?;
        }
    }
    Ok(())
}

fn estimates(planners: &[Planner]) {
    let error = |estimate: u64, actual: u64| estimate.abs_diff(actual) as f64 * 100.0 / actual as f64;
    let sorted = |mut errors: Vec<f64>| {
        errors.sort_by(f64::total_cmp);
        errors
    };
    for estimator in [Estimator::Model, Estimator::Chars, Estimator::Words] {
        let steps = planners.iter().flat_map(|planner| growth(planner.conversation(), estimator));
        let errors = sorted(steps.map(|step| error(step.predicted, step.actual)).collect());
        if let Some(median) = errors.get(errors.len() / 2) {
            println!("{estimator:?}: a step's growth is off by {median:.1}% at the median of {}", errors.len());
        }
    }
}

/// How many of some things survived.
#[derive(Default, Clone, Copy)]
struct Share {
    kept: usize,
    all: usize,
}

impl Share {
    fn count<T: Eq + std::hash::Hash>(&mut self, things: impl Iterator<Item = T>, survives: impl Fn(&T) -> bool) {
        let things: HashSet<T> = things.collect();
        self.kept += things.iter().filter(|thing| survives(thing)).count();
        self.all += things.len();
    }
}

impl std::fmt::Display for Share {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{:.0}% of {}", self.kept as f64 * 100.0 / self.all.max(1) as f64, self.all)
    }
}

/// The messages are those that a band over everything would summarise. One with no summary keeps nothing here.
fn summaries(planners: &[Planner]) -> Result {
    let mut recipe = Recipe::default();
    recipe.bands.push("0-100:compress".parse()?);
    let mut messages: Vec<(Role, String)> = Vec::new();
    for planner in planners {
        let tasks = planner.tasks(&planner.plan(&recipe, Estimator::Chars)?).into_iter();
        messages.extend(tasks.filter(|task| task.text.chars().count() >= 120).map(|task| (task.role, task.text)));
    }
    for (level, percent) in [(Level::Compress, 35), (Level::HeavyCompress, 10)] {
        let tasks: Vec<_> =
            messages.iter().map(|(role, text)| Task { turn: 0, role: *role, level, text: text.clone() }).collect();
        let outcomes = Summarizer::offline(Default::default()).run(&tasks, &Default::default())?;
        let mut offline = Share::default();
        let mut truncated = Share::default();
        for (Task { text, .. }, outcome) in tasks.iter().zip(&outcomes) {
            let start: String = text.chars().take(text.chars().count() * percent / 100).collect();
            for (share, shorter) in
                [(&mut offline, outcome.summary().unwrap_or_default()), (&mut truncated, start.as_str())]
            {
                share.count(anchors(text).into_iter().map(|anchor| anchor.1), |anchor| shorter.contains(*anchor));
            }
        }
        println!(
            "{} summaries at {percent}% keep {offline} paths, identifiers and numbers; truncation {truncated}",
            tasks.len()
        );
    }
    Ok(())
}
