//! Loads a 20 MiB log of keystrokes, seeks in it and slices it: `cargo bench --bench recording [-- LOG]`.
#![allow(clippy::print_stdout)]

mod support;

use std::hint::black_box;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use serde_json::json;
use support::{RUNS, median};
use threadtrim::recording::{Recording, SliceOptions};

fn main() -> support::Result {
    let scratch = tempfile::tempdir()?;
    let path = match support::paths().pop() {
        Some(path) => path,
        None => write_log(&scratch.path().join("keystrokes.jsonl"))?,
    };
    let load = median(|| Ok(Recording::open(&path).map(drop)?))?;
    let recording = Recording::open(&path)?;
    let steps = recording.operations().len();
    let mut random = fastrand::Rng::with_seed(1);
    let seeks = median(|| {
        for _ in 0..1000 {
            black_box(recording.state_after(random.usize(..steps)).map(|state| state.text.to_utf16()));
        }
        Ok(())
    })?;
    let slice = median(|| Ok(recording.slice(steps - 1, SliceOptions::new(u64::MAX)).map(drop)?))?;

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
    let mut id = 0;
    let mut cursor = 0;
    for version in 0..123_000 {
        time += random.u64(30..330);
        if random.u8(..30) == 0 {
            id = random.u8(..20);
            cursor = random.usize(..len);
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
