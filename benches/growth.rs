//! Reads and clones sessions of extreme shapes at two sizes: `cargo bench --bench growth`.
//!
//! Work that is linear takes about ten times as long at ten times the size.
#![allow(clippy::print_stdout)]

mod support;

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use support::builders::claude::{self, Log, PIXEL};
use support::builders::copilot::{self, Request};
use support::builders::events::Events;
use support::{Result, json_lines};
use threadtrim::clone::{self, CloneOptions, Destination};
use threadtrim::plan::{Planner, Preset, Recipe};
use threadtrim::summarize::Summarizer;
use threadtrim::{Roots, catalog};

/// A name, the larger size, and the file of a size.
type Shape = (&'static str, usize, fn(usize) -> String);

const SHAPES: [Shape; 7] = [
    ("results in one Claude entry", 20_000, results_in_one_entry),
    ("lines of one reply, 10 MB", 200_000, one_reply),
    ("images in a turn", 20_000, images),
    ("patches to one request", 100_000, patches),
    ("rounds in one request", 40_000, rounds),
    ("parallel calls in one event", 20_000, parallel_calls),
    ("unclosed pretty records", 100_000, unclosed),
];

fn main() -> Result {
    let scratch = tempfile::tempdir()?;
    let mut fitted = Recipe::default();
    fitted.fit_percent = Some(90.0);
    let recipes = [("plain", Recipe::default()), ("balanced", Preset::Balanced.recipe()), ("--fit 90%", fitted)];
    println!("{:<40}{:>12}{:>12}{:>12}{:>8}", "", "", "a tenth", "all", "ratio");
    for (name, size, file) in SHAPES {
        let paths = [size / 10, size].map(|size| (scratch.path().join(format!("{size}.jsonl")), size));
        paths.iter().try_for_each(|(path, size)| std::fs::write(path, file(*size)))?;
        for (option, recipe) in &recipes {
            let small = time(&paths[0].0, recipe)?;
            let large = time(&paths[1].0, recipe)?;
            let name = format!("{size} {name}");
            println!("{name:<40}{option:>12}{small:>12.1?}{large:>12.1?}{:>8.1}", large.div_duration_f64(small));
        }
    }
    Ok(())
}

/// The shortest of three runs. A budget that cannot be met has been planned all the same.
fn time(path: &Path, recipe: &Recipe) -> Result<Duration> {
    let roots = Roots::under(path.with_extension("home"));
    let mut options = CloneOptions::default();
    options.recipe = recipe.clone();
    options.destination = Destination::File { path: path.with_extension("clone"), replace: true };
    let times = support::times(3, |_| {
        let planner = Planner::new(catalog::open(&roots, path, &Default::default())?);
        match clone::create(&planner, &options, &Summarizer::offline(Default::default()), &roots, &Default::default()) {
            Err(error) if error.code() != threadtrim::ErrorCode::CannotFit => Err(error.into()),
            _ => Ok(()),
        }
    })?;
    Ok(times[0])
}

fn output(n: usize) -> String {
    format!("line {n} of the build, with nothing wrong in it\n").repeat(12)
}

/// Ends a session's first turn, and adds a second one so that there is something to cut.
fn with_second_turn(log: Log) -> String {
    log.reply("Done.").prompt("More").reply("Done.").text()
}

fn results_in_one_entry(size: usize) -> String {
    let call = |n| json!({"type": "tool_use", "id": format!("c{n}"), "name": "Bash", "input": {"command": "make"}});
    let result = |n| json!({"type": "tool_result", "tool_use_id": format!("c{n}"), "content": output(n)});
    let calls = (0..size).map(call).collect();
    let results = (0..size).map(result).collect();
    with_second_turn(Log::default().prompt("Go").reply("").message("content", calls).user(results))
}

fn one_reply(size: usize) -> String {
    let text: String = (0..size).map(|n| format!("Sentence {n} says what became of part_{n}.\n\n")).collect();
    with_second_turn(Log::default().prompt("Go").reply(&text))
}

fn images(size: usize) -> String {
    let mut content = vec![json!({"type": "text", "text": "Look"})];
    content.extend(vec![claude::image(PIXEL); size]);
    with_second_turn(Log::default().user(content.into()))
}

fn patches(size: usize) -> String {
    let start = json!({"kind": 0, "v": copilot::chat([Request::new("Go", false).0])});
    let patch =
        |n| json!({"kind": 2, "k": ["requests", 0, "response"], "v": [{"value": format!("Part {n} is done.\n\n")}]});
    json_lines([start].into_iter().chain((0..size).map(patch)))
}

fn rounds(size: usize) -> String {
    let mut first = Request::new("Go", false);
    for n in 0..size {
        first.tool("run_in_terminal", &json!({"command": format!("make {n}")}), &output(n));
    }
    first.reply("Done.");
    let mut second = Request::new("More", false);
    second.reply("Done.");
    json_lines([json!({"kind": 0, "v": copilot::chat([first.0, second.0])})])
}

fn parallel_calls(size: usize) -> String {
    let call = |n| json!({"toolCallId": format!("c{n}"), "name": "bash", "arguments": {"command": "make"}});
    let calls: Value = (0..size).map(call).collect();
    let mut events = Events::default().prompt("Go").reply("So.").with("toolRequests", calls);
    for n in (0..size).rev() {
        events = events.result(&format!("c{n}"), &output(n));
    }
    events.prompt("More").reply("So.").text()
}

fn unclosed(size: usize) -> String {
    with_second_turn(Log::default().prompt("Go")) + &"{\n  \"type\": [\n".repeat(size)
}
