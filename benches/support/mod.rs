//! What the benchmarks share.
#![allow(dead_code, reason = "each benchmark uses a part")]

/// The tests' builders of sessions, and their mock provider.
#[path = "../../tests/it/support/mod.rs"]
#[allow(clippy::panic, clippy::unwrap_used, reason = "it is test code")]
pub mod builders;
pub mod generate;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::Value;
use threadtrim::Roots;

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

pub const RUNS: usize = 7;

/// The paths after `--`. Cargo adds flags of its own.
pub fn paths() -> Vec<PathBuf> {
    std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).map(PathBuf::from).collect()
}

pub fn files_below(folder: &Path) -> Vec<PathBuf> {
    let entries = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten();
    entries.map(ignore::DirEntry::into_path).filter(|path| path.is_file()).collect()
}

/// One JSON value a line.
pub fn json_lines(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

/// A command whose environment names nothing but these folders.
pub fn isolated_command(program: &str, roots: &Roots) -> Command {
    builders::isolated_command(program, &roots.data, roots)
}

/// The times of `runs` runs, the shortest first. The work gets the run's number.
pub fn times(runs: usize, mut work: impl FnMut(usize) -> Result) -> Result<Vec<Duration>> {
    let mut times = Vec::new();
    for run in 0..runs {
        let start = Instant::now();
        work(run)?;
        times.push(start.elapsed());
    }
    times.sort();
    Ok(times)
}

pub fn median(mut work: impl FnMut() -> Result) -> Result<Duration> {
    Ok(times(RUNS, |_| work())?[RUNS / 2])
}
