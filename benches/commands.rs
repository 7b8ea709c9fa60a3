//! Times the commands on sessions of every format that it writes itself: `cargo bench --bench commands`.
//!
//! It needs 2 GB of disk. Peak memory needs GNU time.
#![allow(clippy::print_stdout)]

mod support;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use support::generate::{Format, Generator};
use support::{RUNS, Result, files_below, median};
use threadtrim::Roots;

const THREADTRIM: &str = env!("CARGO_BIN_EXE_threadtrim");
const GNU_TIME: &str = "/usr/bin/time";

const HISTORY_BYTES: u64 = 1_000_000_000;
const LARGE_BYTES: u64 = 100_000_000;

/// The sizes of the history's sessions, which it takes in turn.
const SIZES: [u64; 5] = [30_000, 100_000, 300_000, 1_000_000, 5_000_000];

fn main() -> Result {
    println!("{:<36}{:>8}{:>8}{:>10}", format!("medians of {RUNS} runs"), "s", "MB/s", "memory");
    history(tempfile::tempdir()?.path())?;
    for format in Format::ALL {
        large_session(tempfile::tempdir()?.path(), format)?;
    }
    Ok(())
}

fn history(folder: &Path) -> Result {
    let mut bench = Bench { roots: Roots::under(folder), bytes: 0 };
    let mut generator = Generator::default();
    for (format, size) in SIZES.iter().flat_map(|&size| Format::ALL.map(|format| (format, size))).cycle() {
        bench.bytes += fs::metadata(generator.store(&bench.roots, format, size)?)?.len();
        if bench.bytes >= HISTORY_BYTES {
            break;
        }
    }
    let files = files_below(folder);
    println!("a history of {} MB in {} files", bench.bytes / 1_000_000, files.len());
    let read = |path: &PathBuf| std::io::copy(&mut fs::File::open(path)?, &mut std::io::sink()).map(drop);
    bench.print("reading it", median(|| Ok(files.iter().try_for_each(read)?))?, None);
    // Renamed, since deleting it would be timed too.
    let without_cache = || _ = fs::rename(&bench.roots.cache, folder.join(fastrand::u64(..).to_string()));
    for args in [&["sessions", "--json"][..], &["search", "quokka", "--json"]] {
        bench.report(&format!("{}, no cache", args[0]), args, without_cache)?;
        bench.report(&format!("{}, cached", args[0]), args, || {})?;
    }
    Ok(())
}

fn large_session(folder: &Path, format: Format) -> Result {
    let roots = Roots::under(folder);
    let path = Generator::default().store(&roots, format, LARGE_BYTES)?;
    let bench = Bench { roots, bytes: fs::metadata(&path)?.len() };
    println!("{} MB of {}", bench.bytes / 1_000_000, format.name());
    let out = folder.join("clone");
    bench.print("copying it", median(|| Ok(fs::copy(&path, &out).map(drop)?))?, None);
    let path = path.display().to_string();
    let out = out.display().to_string();
    bench.report("show", &["show", &path, "--json"], || {})?;
    for recipe in ["--strip-tools", "--stub-tools", "--fit=200k"] {
        bench.report(&format!("clone {recipe} --out"), &["clone", &path, recipe, "--out", &out, "--force"], || {})?;
    }
    bench.report("clone --fit=200k, with cut files", &["clone", &path, "--fit=200k"], || {})
}

struct Bench {
    roots: Roots,
    /// The size of the input.
    bytes: u64,
}

impl Bench {
    fn run(&self, program: &str, args: &[&str]) -> Result {
        let mut command = support::isolated_command(program, &self.roots);
        let status = command.args(args).stdout(Stdio::null()).stderr(Stdio::null()).status()?;
        if status.success() { Ok(()) } else { Err(format!("{program} {args:?}: {status}").into()) }
    }

    fn report(&self, name: &str, args: &[&str], prepare: impl Fn()) -> Result {
        let time = median(|| {
            prepare();
            self.run(THREADTRIM, args)
        })?;
        prepare();
        self.print(name, time, self.peak_kib(args).ok());
        Ok(())
    }

    fn peak_kib(&self, args: &[&str]) -> Result<u64> {
        let record = tempfile::NamedTempFile::new()?;
        self.run(GNU_TIME, &[&["-f", "%M", "-o", &record.path().display().to_string(), THREADTRIM], args].concat())?;
        Ok(fs::read_to_string(&record)?.trim().parse()?)
    }

    fn print(&self, name: &str, time: Duration, peak_kib: Option<u64>) {
        let seconds = time.as_secs_f64();
        let peak = peak_kib.map(|kib| format!("{} MiB", kib / 1024));
        println!(
            "  {name:<34}{seconds:>8.2}{:>8.0}{:>10}",
            self.bytes as f64 / 1e6 / seconds,
            peak.unwrap_or_default()
        );
    }
}
