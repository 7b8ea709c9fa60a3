//! Times planning for a session of a million tokens: `cargo bench --bench planner [-- SESSION]`.
#![allow(clippy::print_stdout)]

mod support;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;
use support::Result;
use support::builders::claude::Log;
use support::generate::Generator;
use threadtrim::plan::{Planner, Recipe};
use threadtrim::tokens::Estimator;
use threadtrim::{Roots, catalog};

const STEPS: usize = 900;
const STEPS_IN_A_TURN: usize = 30;

fn main() -> Result {
    let scratch = tempfile::tempdir()?;
    let path = support::paths().pop().map_or_else(|| long_session(scratch.path()), Ok)?;
    let open = || catalog::open(&Roots::under(scratch.path()), &path, &Default::default()).map(Arc::new);
    let plan = |planner: &Planner, percent: usize| {
        let mut recipe = Recipe::default();
        recipe.fit_percent = Some(percent as f64);
        planner.plan(&recipe, Estimator::Model)
    };
    // Each is read afresh, since a text remembers its size.
    let sessions = (0..support::RUNS).map(|_| open()).collect::<threadtrim::Result<Vec<_>>>()?;
    let first = support::times(support::RUNS, |run| Ok(plan(&Planner::new(sessions[run].clone()), 50).map(drop)?))?;
    let planner = Planner::new(open()?);
    println!(
        "{} tokens in {} blocks",
        plan(&planner, 50)?.forecast.before.total(),
        planner.conversation().blocks.len()
    );
    let again = support::times(90, |run| Ok(plan(&planner, 99 - run).map(drop)?))?;
    println!("{:<36}{:>10}{:>10}", "", "median", "longest");
    for (name, times) in [("measuring, and the first plan", first), ("a new budget, from 99% to 10%", again)] {
        println!("{name:<36}{:>10.2?}{:>10.2?}", times[times.len() / 2], times[times.len() - 1]);
    }
    Ok(())
}

/// Few turns of many steps, which read, edit and run.
fn long_session(folder: &Path) -> Result<PathBuf> {
    let mut generator = Generator::default();
    let mut code = |lines| generator.code(lines);
    let mut log = Log::default();
    for step in 0..STEPS {
        if step % STEPS_IN_A_TURN == 0 {
            log = log.prompt(&format!("Please carry on with:\n{}", code(2)));
        }
        let file = format!("/app/src/part{}.rs", step % 140);
        let (name, input, output) = match step % 3 {
            0 => ("Read", json!({"file_path": file}), code(100)),
            1 => ("Edit", json!({"file_path": file, "old_string": code(6), "new_string": code(10)}), "Updated".into()),
            _ => ("Bash", json!({"command": format!("cargo test part{step}")}), code(40)),
        };
        let id = format!("call{step}");
        let narration = json!({"type": "text", "text": format!("Next is step {step}.")});
        let call = json!({"type": "tool_use", "id": id, "name": name, "input": input});
        log = log.reply("").message("content", json!([narration, call])).result(&id, output);
    }
    let path = folder.join("long.jsonl");
    std::fs::write(&path, log.reply("Done.").text())?;
    Ok(path)
}
