//! Measures estimates, summaries and fitted clones on the demo, and apart from it on the sessions in some folders:
//! `cargo bench --bench quality [-- FOLDER…]`.
#![allow(clippy::print_stdout)]

mod support;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use support::Result;
use threadtrim::clone::{CloneOptions, Destination};
use threadtrim::model::{Content, Conversation};
use threadtrim::plan::{Planner, Recipe};
use threadtrim::summarize::{AnchorKind, Level, Role, Summarizer, Task, anchors, is_error_line};
use threadtrim::tokens::{Estimator, Ledger, growth};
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
            fits(&planners, &roots, &scratch.path().join("clone"))?;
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
        let sessions = || planners.iter().map(Planner::conversation);
        let ledgers = sessions().map(|session| Ledger::new(session, estimator));
        let sizes =
            sorted(ledgers.filter_map(|ledger| Some(error(ledger.context.total(), ledger.recorded?))).collect());
        let steps = sessions().flat_map(|session| growth(session, estimator));
        let steps = sorted(steps.map(|step| error(step.predicted, step.actual)).collect());
        if let (Some(worst), Some(step)) = (sizes.last(), steps.get(steps.len() / 2)) {
            let (size, sizes, steps) = (sizes[sizes.len() / 2], sizes.len(), steps.len());
            println!(
                "{estimator:?}: size off by {size:.1}%, at worst {worst:.1}% ({sizes}); growth by {step:.1}% ({steps})"
            );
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
        let [mut offline, mut truncated] = [Share::default(); 2];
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

/// Everything that the model is sent.
fn context(session: &Conversation) -> String {
    let texts = session.blocks.iter().filter(|block| block.in_context()).map(|block| match &block.content {
        Content::Tool(call) => {
            let arguments = serde_json::from_str::<serde_json::Value>(&call.input.get()).unwrap_or_default();
            let values = arguments
                .as_object()
                .into_iter()
                .flat_map(|members| members.values())
                .filter_map(|value| value.as_str());
            values.chain([call.output.get().as_ref()]).collect::<Vec<_>>().join("\n")
        }
        _ => block.text().get().into_owned(),
    });
    texts.collect::<Vec<_>>().join("\n")
}

/// Only sessions in which dropping old turns can reach the size are compared.
fn fits(planners: &[Planner], roots: &Roots, file: &Path) -> Result {
    let (mut shares, mut compared) = ([[Share::default(); 4]; 2], 0);
    for planner in planners {
        let size = |recipe: &Recipe| planner.plan(recipe, Estimator::Model).map(|plan| plan.forecast);
        let before = size(&Recipe::default())?.before;
        let (mut fitted, budget) = (Recipe::default(), before.fixed().midpoint(before.total()));
        fitted.fit = Some(budget);
        let mut dropping = (1..100).map(|percent| {
            let mut recipe = Recipe::default();
            recipe.drop_oldest = f64::from(percent);
            recipe
        });
        let dropping = dropping.find(|recipe| size(recipe).is_ok_and(|forecast| forecast.after.total() <= budget));
        let Some(dropping) = dropping.filter(|_| size(&fitted).is_ok()) else { continue };
        let (session, original) = (planner.conversation(), context(planner.conversation()));
        compared += 1;
        for ([paths, identifiers, errors, prompts], recipe) in shares.iter_mut().zip([fitted, dropping]) {
            let mut options = CloneOptions::default();
            (options.recipe, options.destination) = (recipe, Destination::File { path: file.into(), replace: true });
            threadtrim::clone::create(
                planner,
                &options,
                &Summarizer::offline(Default::default()),
                roots,
                &Default::default(),
            )?;
            let clone = context(&catalog::open(roots, file, &Default::default())?);
            let of =
                |kind| anchors(&original).into_iter().filter(move |anchor| anchor.0 == kind).map(|anchor| anchor.1);
            paths.count(of(AnchorKind::Path), |path| clone.contains(path));
            identifiers.count(of(AnchorKind::Identifier), |name| clone.contains(name));
            errors
                .count(original.lines().map(str::trim).filter(|line| is_error_line(line)), |line| clone.contains(line));
            let typed = session.turns.iter().filter(|turn| session.in_context(turn)).map(|turn| session.prompt(turn));
            prompts.count(typed, |prompt| clone.contains(prompt));
        }
    }
    for (name, [paths, identifiers, errors, prompts]) in ["fit", "dropping turns"].into_iter().zip(shares) {
        println!(
            "{compared} halved, {name}: paths {paths}, identifiers {identifiers}, error lines {errors}, prompts {prompts}"
        );
    }
    Ok(())
}
