//! Times the commands on sessions of every format that it writes itself: `cargo bench --bench commands`.
//!
//! It needs 2 GB of disk. Peak memory needs GNU time.
#![allow(clippy::print_stdout)]

mod support;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use support::generate::{Format, Generator};
use support::{RUNS, Result, files_below, median};
use threadtrim::tokens::{Estimator, Ledger};
use threadtrim::{Progress, Roots};

const THREADTRIM: &str = env!("CARGO_BIN_EXE_threadtrim");
const GNU_TIME: &str = "/usr/bin/time";

const HISTORY_BYTES: u64 = 1_000_000_000;
const LARGE_BYTES: u64 = 100_000_000;

/// A Claude log of this size holds a little over a million tokens.
const TRIMMED_BYTES: u64 = 8_000_000;

/// The sizes of the history's sessions, which it takes in turn.
const SIZES: [u64; 5] = [30_000, 100_000, 300_000, 1_000_000, 5_000_000];

fn main() -> Result {
    println!("{:<36}{:>8}{:>8}{:>10}", format!("medians of {RUNS} runs"), "s", "MB/s", "memory");
    history(tempfile::tempdir()?.path())?;
    for format in Format::ALL {
        large_session(tempfile::tempdir()?.path(), format)?;
    }
    trim(tempfile::tempdir()?.path())
}

fn history(folder: &Path) -> Result {
    let mut bench = Bench { roots: Roots::under(folder), bytes: 0, stdin: None };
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
    let bench = Bench { roots, bytes: fs::metadata(&path)?.len(), stdin: None };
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

/// Times the answer to Claude Code's mod beside a clone of the same session. Each run starts without cut files.
fn trim(folder: &Path) -> Result {
    let roots = Roots::under(folder);
    let path = Generator::default().store(&roots, Format::Claude, TRIMMED_BYTES)?;
    let event = folder.join("event.json");
    fs::write(&event, compaction_event(&path)?.to_string())?;
    let data = format!("--data={}", roots.data.display());
    let session = threadtrim::catalog::open(&roots, &path, &Progress::default())?;
    println!("{} tokens of Claude", Ledger::new(&session, Estimator::Model).context.total());
    let mut bench = Bench { roots, bytes: fs::metadata(&path)?.len(), stdin: None };
    bench.report("clone --fit=133k, with cut files", &["clone", &path.display().to_string(), "--fit=133k"], || {})?;
    bench.stdin = Some(event);
    let cuts = path.with_extension("").join("cut");
    let without_cuts = || _ = fs::rename(&cuts, folder.join(fastrand::u64(..).to_string()));
    bench.report("a trim by the plugin", &["plugin", "run", "claude", "--protocol=1", &data], without_cuts)?;
    if cuts.is_dir() { Ok(()) } else { Err("the plugin did not trim".into()) }
}

/// What the mod passes on. It has each result three times: in its call, in its own message, and as it is sent.
fn compaction_event(log: &Path) -> Result<Value> {
    let mut messages = Vec::new();
    let mut api = Vec::new();
    for line in fs::read_to_string(log)?.lines() {
        let line: Value = serde_json::from_str(line)?;
        let content = &line["message"]["content"];
        if content.is_null() || line["isMeta"] == true {
            continue;
        }
        let mut message = json!({"role": line["type"], "text": content.as_str().unwrap_or(""), "handle": line["uuid"]});
        for part in content.as_array().into_iter().flatten() {
            match part["type"].as_str() {
                Some("text") => message["text"] = part["text"].clone(),
                Some("tool_use") => {
                    message["toolUses"] =
                        json!([{"tool_use_id": part["id"], "tool": part["name"], "input": part["input"]}]);
                }
                Some("tool_result") => {
                    let output = &part["content"];
                    message["toolResults"] =
                        json!([{"tool_use_id": part["tool_use_id"], "text": output, "result": output}]);
                }
                _ => {}
            }
        }
        messages.push(message);
        api.push(line["message"].clone());
    }
    Ok(json!({"trigger": "auto", "transcriptPath": log, "messages": messages, "api": api}))
}

struct Bench {
    roots: Roots,
    /// The size of the input.
    bytes: u64,
    /// A file that the command reads as its standard input.
    stdin: Option<PathBuf>,
}

impl Bench {
    fn run(&self, program: &str, args: &[&str]) -> Result {
        let mut command = support::isolated_command(program, &self.roots);
        if let Some(file) = &self.stdin {
            command.stdin(fs::File::open(file)?);
        }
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
