//! What the benchmarks share.
#![allow(dead_code, reason = "each benchmark uses a part")]

pub mod sessions;
pub mod work;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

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

/// The times of `runs` runs, the shortest first. The work gets the run's number.
pub fn times(runs: usize, mut work: impl FnMut(usize) -> Result) -> Result<Vec<Duration>> {
    let timed = |run| {
        let start = Instant::now();
        work(run).map(|()| start.elapsed())
    };
    let mut times = (0..runs).map(timed).collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok(times)
}

pub fn median(mut work: impl FnMut() -> Result) -> Result<Duration> {
    Ok(times(RUNS, |_| work())?[RUNS / 2])
}
