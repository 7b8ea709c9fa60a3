//! Loads a 20 MiB log of keystrokes, seeks in it and slices it: `cargo bench --bench recording [-- LOG]`.
#![allow(clippy::print_stdout)]

use std::error::Error;
use std::hint::black_box;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::json;
use threadtrim::recording::{Recording, SliceOptions};

const RUNS: usize = 5;

fn main() -> Result<(), Box<dyn Error>> {
    let scratch = tempfile::tempdir()?;
    let path = match std::env::args().skip(1).find(|argument| !argument.starts_with("--")) {
        Some(path) => PathBuf::from(path),
        None => write_log(&scratch.path().join("keystrokes.jsonl"))?,
    };
    let load = median(|| Recording::open(&path).map(drop))?;
    let recording = Recording::open(&path)?;
    let steps = recording.operations().len();
    let mut random = fastrand::Rng::with_seed(1);
    let seeks = median(|| {
        for _ in 0..1000 {
            black_box(recording.state_after(random.usize(..steps)).map(|state| state.text.to_utf16()));
        }
        Ok(())
    })?;
    let slice = median(|| recording.slice(steps - 1, SliceOptions::new(u64::MAX)).map(drop))?;

    println!("{} bytes, {steps} steps; medians of {RUNS} runs", std::fs::metadata(&path)?.len());
    println!("load                 {load:>10.1?}");
    println!("1,000 random seeks   {seeks:>10.1?}");
    println!("slice of everything  {slice:>10.1?}");
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    if let Some(peak) = status.lines().find_map(|line| line.strip_prefix("VmHWM:")) {
        println!("peak memory          {:>10}", peak.trim());
    }
    Ok(())
}

fn median(mut work: impl FnMut() -> threadtrim::Result<()>) -> threadtrim::Result<Duration> {
    let mut times = Vec::new();
    for _ in 0..RUNS {
        let start = Instant::now();
        work()?;
        times.push(start.elapsed());
    }
    times.sort();
    Ok(times[RUNS / 2])
}

/// Someone typing in twenty files of a thousand lines, with a selection after each key.
fn write_log(path: &Path) -> std::io::Result<PathBuf> {
    let mut out = BufWriter::new(std::fs::File::create(path)?);
    let mut random = fastrand::Rng::with_seed(1);
    let mut time = 1_750_000_000_000_u64;
    let content: String = (0..1000).map(|line| format!("let value_{line} = compute({line}); // 値\n")).collect();
    let len = content.encode_utf16().count();
    for id in 0..20 {
        writeln!(
            out,
            "{}",
            json!({ "kind": "documentEncountered", "id": id, "time": time, "relativePath": format!("{id}.ts") })
        )?;
        writeln!(out, "{}", json!({ "kind": "setContent", "id": id, "time": time, "content": content }))?;
    }
    let (mut id, mut cursor) = (0, 0);
    for version in 0..123_000 {
        time += random.u64(30..330);
        if random.u8(..30) == 0 {
            (id, cursor) = (random.u8(..20), random.usize(..len));
        }
        let edit = json!([[cursor, cursor, random.lowercase()]]);
        cursor += 1;
        writeln!(out, "{}", json!({ "kind": "changed", "id": id, "time": time, "edit": edit, "v": version }))?;
        writeln!(
            out,
            "{}",
            json!({ "kind": "selectionChanged", "id": id, "time": time, "selection": [[cursor, cursor]] })
        )?;
    }
    out.flush().map(|()| path.to_owned())
}
