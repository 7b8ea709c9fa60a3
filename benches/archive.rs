//! Sizes and times the archive: `cargo bench --bench archive [-- FOLDER]`.
//!
//! FOLDER holds sample sessions of any store, which are laid out as their clients would keep them and archived. The
//! times are for a gigabyte of copies of the demo.
#![allow(clippy::print_stdout)]

mod support;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use support::{RUNS, Result, files_below, isolated_command, median};
use threadtrim::Roots;
use uuid::Uuid;

const THREADTRIM: &str = env!("CARGO_BIN_EXE_threadtrim");

const HISTORY_BYTES: u64 = 1_000_000_000;

fn main() -> Result {
    for samples in support::paths() {
        sizes(&samples)?;
    }
    times()
}

fn run(roots: &Roots, args: &[&str]) -> Result {
    let status = isolated_command(THREADTRIM, roots).args(args).arg("--json").stdout(Stdio::null()).status()?;
    if status.success() { Ok(()) } else { Err(format!("{args:?} failed").into()) }
}

fn bytes_below(folder: &Path) -> u64 {
    files_below(folder).iter().flat_map(fs::metadata).map(|file| file.len()).sum()
}

/// Copies a log to where its client would keep a new session.
fn store(roots: &Roots, format: &str, log: &Path) -> Result<u64> {
    let id = Uuid::new_v4();
    let path: PathBuf = match format {
        "claude" => roots.claude.join(format!("projects/-samples/{id}.jsonl")),
        "codex" => roots.codex.join(format!("sessions/2026/01/01/rollout-2026-01-01T00-00-00-{id}.jsonl")),
        "copilot-events" => roots.copilot.join(format!("session-state/{id}/events.jsonl")),
        _ => roots.vscode[0].join(format!("globalStorage/emptyWindowChatSessions/{id}.json")),
    };
    fs::create_dir_all(path.parent().ok_or("no folder")?)?;
    Ok(fs::copy(log, path)?)
}

/// The name of a log's store, if it is a session.
fn format_of(roots: &Roots, log: &Path) -> Result<Option<String>> {
    let output = isolated_command(THREADTRIM, roots).args(["show", "--json"]).arg(log).output()?;
    let shown: serde_json::Value = serde_json::from_slice(&output.stdout)?;
    Ok(shown["session"]["format"].as_str().map(String::from))
}

fn sizes(samples: &Path) -> Result {
    let scratch = tempfile::tempdir()?;
    let roots = Roots::under(scratch.path());
    let mut plain = BTreeMap::<String, u64>::new();
    for log in files_below(samples) {
        if let Some(format) = format_of(&roots, &log)? {
            let bytes = store(&roots, &format, &log)?;
            *plain.entry(format).or_default() += bytes;
        }
    }
    run(&roots, &["archive", "add", "--all"])?;
    let all = (String::new(), plain.values().sum());
    for (format, bytes) in plain.into_iter().chain([all]) {
        let packed = bytes_below(&roots.data.join("archive").join(&format));
        let name = if format.is_empty() { "all" } else { &format };
        println!("{name:<16}{bytes:>12} bytes archive to{packed:>10}, {:.1}%", 100.0 * packed as f64 / bytes as f64);
    }
    Ok(())
}

fn times() -> Result {
    let scratch = tempfile::tempdir()?;
    let roots = Roots::under(scratch.path());
    threadtrim::write_demo(&roots, jiff::Timestamp::now())?;
    let demo = threadtrim::catalog::sessions(&roots, None, None, &Default::default())?.items;
    let mut bytes = 0;
    let mut count = demo.len();
    for session in demo.iter().cycle() {
        bytes += store(&roots, &session.format, &session.path)?;
        count += 1;
        if bytes > HISTORY_BYTES {
            break;
        }
    }
    let list = || run(&roots, &["sessions"]);
    let add = || run(&roots, &["archive", "add", "--all"]);
    list()?;
    let without = median(list)?;
    let first = support::times(1, |_| add())?[0];
    let again = median(add)?;
    let with = median(list)?;
    println!("{count} sessions, {} MB; medians of {RUNS} runs", bytes / 1_000_000);
    println!("{:<40}{first:.1?}", "archive add --all, the first time");
    println!("{:<40}{without:.1?}", "sessions, cached, with no archive");
    println!("{:<40}{with:.1?}", "sessions, cached, with the archive");
    println!(
        "{:<40}{again:.1?}, {:.2} times the first listing",
        "archive add --all, unchanged",
        again.div_duration_f64(without)
    );
    Ok(())
}
