//! Times `usage` beside `sessions` on a history that it writes itself: `cargo bench --bench usage`.
#![allow(clippy::print_stdout)]

mod support;

use std::fs;
use std::process::Stdio;

use serde_json::json;
use support::builders::claude::Log;
use support::{RUNS, Result, median};
use threadtrim::Roots;

const THREADTRIM: &str = env!("CARGO_BIN_EXE_threadtrim");

const SESSIONS: usize = 500;
const REQUESTS_IN_A_SESSION: u64 = 200;

fn main() -> Result {
    let folder = tempfile::tempdir()?;
    let roots = Roots::under(folder.path());
    let project = roots.claude.join("projects/-home-dev-app");
    fs::create_dir_all(&project)?;
    let log = session().text();
    for number in 0..SESSIONS {
        // Equal ids would make every session a copy of the first.
        fs::write(project.join(format!("{number}.jsonl")), log.replace("msg_", &format!("msg_{number}_")))?;
    }
    let requests = SESSIONS as u64 * REQUESTS_IN_A_SESSION;
    println!("{requests} requests in {} MB, medians of {RUNS} runs", SESSIONS * log.len() / 1_000_000);

    let run = |command: &str| -> Result {
        let status =
            support::isolated_command(THREADTRIM, &roots).args([command, "--json"]).stdout(Stdio::null()).status()?;
        if status.success() { Ok(()) } else { Err(format!("{command}: {status}").into()) }
    };
    for command in ["sessions", "usage"] {
        let cold = median(|| {
            // Renamed, since deleting it would be timed too.
            _ = fs::rename(&roots.cache, folder.path().join(fastrand::u64(..).to_string()));
            run(command)
        })?;
        let cached = median(|| run(command))?;
        println!("  {command:<10}no cache {:.3} s, cached {:.3} s", cold.as_secs_f64(), cached.as_secs_f64());
    }
    Ok(())
}

fn session() -> Log {
    let output = "a line of the build's output\n".repeat(150);
    (1..=REQUESTS_IN_A_SESSION).fold(Log::default().prompt("Build it"), |log, step| {
        let id = format!("toolu_{step}");
        log.call(&id, "Bash", json!({"command": "make"})).usage(20_000 + 900 * step, 60).result(&id, &*output)
    })
}
