//! Times the commands beside `cat`: `cargo bench --bench commands [-- HISTORY SESSION…]`.
//!
//! HISTORY holds `claude/projects` and `vscode/User`. Without it, a gigabyte of copies of the demo stands in. Peak
//! memory needs GNU time. `CCUSAGE` may name that program, to time it too.
#![allow(clippy::print_stdout)]

mod support;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use support::{RUNS, Result, files_below, median};
use threadtrim::Roots;

const THREADTRIM: &str = env!("CARGO_BIN_EXE_threadtrim");
const GNU_TIME: &str = "/usr/bin/time";

struct Bench {
    history: Roots,
    own: Roots,
}

fn main() -> Result {
    let (scratch, mut paths) = (tempfile::tempdir()?, support::paths());
    let history = if paths.is_empty() { copies_of_the_demo(&scratch.path().join("history"))? } else { paths.remove(0) };
    let bench = Bench { history: Roots::under(&history), own: Roots::under(scratch.path()) };
    let files = files_below(&history);
    let cat = median(|| bench.run("cat", &files))?;
    let bytes: u64 = files.iter().flat_map(fs::metadata).map(|file| file.len()).sum();
    println!("medians of {RUNS} runs; cat reads {} files, {} MB, in {cat:.0?}", files.len(), bytes / 1_000_000);

    bench.report("sessions, no cache", cat, true, &["sessions", "--json"])?;
    bench.report("sessions, Claude only, no cache", cat, true, &["sessions", "--source", "claude", "--json"])?;
    if let Ok(ccusage) = std::env::var("CCUSAGE") {
        println!(
            "{:<40}{:>6} ms",
            "ccusage",
            median(|| bench.run(&ccusage, &["session", "--json", "--offline"]))?.as_millis()
        );
    }
    bench.report("search, no cache", cat, true, &["search", "quokka", "--json"])?;
    bench.report("sessions, cached", cat, false, &["sessions", "--json"])?;
    bench.report("search, cached", cat, false, &["search", "quokka", "--json"])?;
    let clone = scratch.path().join("clone").display().to_string();
    for path in &paths {
        let name =
            format!("{} MB {}", fs::metadata(path)?.len() / 1_000_000, path.file_name().unwrap_or_default().display());
        let path = path.display().to_string();
        println!("{name}");
        bench.report("  show", cat, false, &["show", &path, "--json"])?;
        bench.report(
            "  clone --strip-tools",
            cat,
            false,
            &["clone", &path, "--strip-tools", "--out", &clone, "--force"],
        )?;
    }
    Ok(())
}

impl Bench {
    fn run(&self, program: &str, args: &[impl AsRef<OsStr>]) -> Result {
        let mut command = Command::new(program);
        command.args(args).env("HOME", &self.own.data).env("THREADTRIM_HOME", &self.own.data);
        command.env("CLAUDE_CONFIG_DIR", &self.history.claude).env("VSCODE_STORAGE_PATH", &self.history.vscode[0]);
        let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status()?;
        if status.success() { Ok(()) } else { Err(format!("{program}: {status}").into()) }
    }

    fn report(&self, name: &str, cat: Duration, is_cold: bool, args: &[&str]) -> Result {
        // Renamed, since deleting it would be timed too.
        let set_aside =
            || is_cold.then(|| fs::rename(&self.own.cache, self.own.data.join(fastrand::u64(..).to_string())));
        let time = median(|| {
            set_aside();
            self.run(THREADTRIM, args)
        })?;
        set_aside();
        let record = tempfile::NamedTempFile::new()?;
        let timed = [&["-f", "%M", "-o", &record.path().display().to_string(), THREADTRIM], args]
            .concat()
            .into_iter()
            .map(str::to_owned)
            .collect::<Vec<_>>();
        let peak =
            self.run(GNU_TIME, &timed).ok().and_then(|()| fs::read_to_string(&record).ok()?.trim().parse::<u64>().ok());
        let peak = peak.map(|kib| format!("{} MiB", kib / 1024)).unwrap_or_default();
        println!("{name:<40}{:>6} ms{:>8.2} × cat{peak:>10}", time.as_millis(), time.div_duration_f64(cat));
        Ok(())
    }
}

fn copies_of_the_demo(folder: &Path) -> Result<PathBuf> {
    let roots = Roots::under(folder);
    threadtrim::write_demo(&roots, jiff::Timestamp::now())?;
    let sessions = threadtrim::catalog::sessions(&roots, None, None, &Default::default())?.items;
    let mut bytes = 0;
    for session in sessions.iter().cycle() {
        let copy = session.path.with_file_name(uuid::Uuid::new_v4().to_string());
        bytes += fs::copy(&session.path, copy.with_extension(session.path.extension().unwrap_or_default()))?;
        if bytes > 1_000_000_000 {
            break;
        }
    }
    Ok(folder.into())
}
