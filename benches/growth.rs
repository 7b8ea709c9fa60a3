//! Reads and clones sessions of extreme shapes at two sizes: `cargo bench --bench growth`.
//!
//! Work that is linear takes about ten times as long at ten times the size.
#![allow(clippy::print_stdout)]

mod support;

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use support::{Result, sessions};
use threadtrim::clone::{self, CloneOptions, Destination};
use threadtrim::plan::{Planner, Preset, Recipe};
use threadtrim::summarize::Summarizer;
use threadtrim::{Roots, catalog};

const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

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

fn lines(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

fn output(n: usize) -> String {
    format!("line {n} of the build, with nothing wrong in it\n").repeat(12)
}

/// A session of two turns, whose first has these messages.
fn claude(first: impl IntoIterator<Item = (&'static str, Value)>) -> String {
    let reply = || ("assistant", json!([{"type": "text", "text": "Done."}]));
    lines(sessions::claude(first.into_iter().chain([reply(), ("user", json!("More")), reply()])))
}

fn results_in_one_entry(size: usize) -> String {
    let call = |n| json!({"type": "tool_use", "id": format!("c{n}"), "name": "Bash", "input": {"command": "make"}});
    let result = |n| json!({"type": "tool_result", "tool_use_id": format!("c{n}"), "content": output(n)});
    claude([
        ("user", json!("Go")),
        ("assistant", (0..size).map(call).collect()),
        ("user", (0..size).map(result).collect()),
    ])
}

fn one_reply(size: usize) -> String {
    let text: String = (0..size).map(|n| format!("Sentence {n} says what became of part_{n}.\n\n")).collect();
    claude([("user", json!("Go")), ("assistant", json!([{"type": "text", "text": text}]))])
}

fn images(size: usize) -> String {
    let image = json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}});
    claude([("user", [json!({"type": "text", "text": "Look"})].into_iter().chain(vec![image; size]).collect())])
}

fn patches(size: usize) -> String {
    let request = json!({"requestId": "r", "message": {"text": "Go", "parts": []}, "response": []});
    let patch =
        |n| json!({"kind": 2, "k": ["requests", 0, "response"], "v": [{"value": format!("Part {n} is done.\n\n")}]});
    lines([sessions::chat([request])].into_iter().chain((0..size).map(patch)))
}

fn rounds(size: usize) -> String {
    let calls = (0..size).map(|n| (format!("c{n}"), format!("make {n}"), output(n)));
    lines([sessions::chat([sessions::request("Go", calls, "Done."), sessions::request("More", [], "Done.")])])
}

fn parallel_calls(size: usize) -> String {
    let call = |n| json!({"toolCallId": format!("c{n}"), "name": "bash", "arguments": {"command": "make"}});
    let reply = |id: &str, calls: Value| {
        ("assistant.message", json!({"messageId": id, "content": "So.", "toolRequests": calls}))
    };
    let result = |n| {
        (
            "tool.execution_complete",
            json!({"toolCallId": format!("c{n}"), "success": true, "result": {"content": output(n)}}),
        )
    };
    let start = [("user.message", json!({"content": "Go"})), reply("a", (0..size).map(call).collect())];
    let end = [("user.message", json!({"content": "More"})), reply("b", json!([]))];
    lines(sessions::events(start.into_iter().chain((0..size).rev().map(result)).chain(end)))
}

fn unclosed(size: usize) -> String {
    claude([("user", json!("Go"))]) + &"{\n  \"type\": [\n".repeat(size)
}
