//! The `recording` commands.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use serde_json::json;

use super::output::{self, Output};
use crate::recording::{self, RecordOptions, Recorder, Recording, SliceOptions};
use crate::{Error, Result, Roots, text};

/// List, inspect, slice and make workspace recordings.
#[derive(Debug, clap::Subcommand)]
pub enum RecordingCommand {
    /// List Copilot's recordings and Threadtrim's own, newest first.
    List,
    /// Show a recording's steps, bookmarks and documents.
    Info {
        /// A log, a .w.json file, a recording folder, or the folder that was recorded.
        file: PathBuf,
    },
    /// Print a document's exact text after a step.
    #[command(after_help = "Example:\n  threadtrim recording text app.w.json --step 120 --document src/main.rs")]
    Text {
        /// A log, a .w.json file, a recording folder, or the folder that was recorded.
        file: PathBuf,
        /// Counted from 0.
        #[arg(long, value_name = "N")]
        step: usize,
        /// Print this document instead of the one that the step touched.
        #[arg(long, value_name = "PATH")]
        document: Option<String>,
    },
    /// Save the time before a step as a recording of its own.
    #[command(
        after_help = "Example:\n  threadtrim recording slice app-0 --step 120 --window-ms 300000 --out bug.w.json"
    )]
    Slice(SliceArgs),
    /// Record the saves in a folder until Ctrl-C.
    #[command(after_help = "Example:\n  threadtrim recording record .")]
    Record {
        #[command(flatten)]
        folder: FolderArgs,
        /// Record .env and key files too.
        #[arg(long)]
        secret_files: bool,
    },
    /// Mark this moment in a recording that is running.
    Bookmark(FolderArgs),
}

#[derive(Debug, clap::Args)]
pub struct SliceArgs {
    /// A log, a .w.json file, a recording folder, or the folder that was recorded.
    file: PathBuf,
    /// The last step of the slice, counted from 0.
    #[arg(long, value_name = "N")]
    step: usize,
    /// How far back the slice reaches.
    #[arg(long, value_name = "MS")]
    window_ms: u64,
    /// Keep quick edits apart.
    #[arg(long)]
    no_merge: bool,
    /// Keep changes of selection.
    #[arg(long)]
    selections: bool,
    /// Keep the reasons for edits.
    #[arg(long)]
    reasons: bool,
    /// A name that ends in .jsonl gets one entry a line; any other, a .w.json object.
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Replace an existing file, though never the recording itself.
    #[arg(long)]
    force: bool,
}

#[derive(Debug, clap::Args)]
pub struct FolderArgs {
    /// The folder whose files are recorded.
    dir: PathBuf,
    /// Where the recording is kept, instead of among Threadtrim's own files.
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
}

pub fn run(command: RecordingCommand, roots: &Roots, output: Output) -> Result<()> {
    let open = |file: &Path| Recording::open(&recording::locate(file, roots));
    match command {
        RecordingCommand::List => list(roots, output),
        RecordingCommand::Info { file } => info(&open(&file)?, output),
        RecordingCommand::Text { file, step, document } => print_text(&open(&file)?, step, document.as_deref(), output),
        RecordingCommand::Slice(args) => slice(&open(&args.file)?, &args, output),
        RecordingCommand::Record { folder: FolderArgs { dir, out }, secret_files } => {
            record(&dir, &RecordOptions { output: out, secret_files, ..RecordOptions::default() }, roots, output)
        }
        RecordingCommand::Bookmark(FolderArgs { dir, out }) => {
            let folder = Recorder::request_bookmark(&dir, roots, out)?;
            output.success(&json!({ "path": folder.to_string_lossy() }), &[], || "Bookmarked.".into())
        }
    }
}

fn list(roots: &Roots, output: Output) -> Result<()> {
    let listing = recording::list(roots);
    let recordings = listing.recordings.iter().map(|found| {
        json!({
            "path": found.path.to_string_lossy(), "source": found.origin.name(), "projectPath": found.project_path,
            "createdAt": found.started.and_then(rfc3339), "lastModifiedAt": rfc3339(found.modified),
            "sizeBytes": found.size_bytes, "logs": found.logs, "running": found.running,
        })
    });
    output.success(&json!({ "recordings": recordings.collect::<Vec<_>>() }), &listing.warnings, || {
        if listing.recordings.is_empty() {
            return "No recordings. Make one with `threadtrim recording record DIR`.".into();
        }
        let rows = listing.recordings.iter().map(|found| {
            let modified = if found.running { "recording now".into() } else { local_time(found.modified) };
            let project = found.project_path.clone().unwrap_or_default();
            [
                found.origin.name().into(),
                project,
                modified,
                text::bytes(found.size_bytes),
                found.path.display().to_string(),
            ]
        });
        output::table(["SOURCE", "PROJECT", "MODIFIED", ">SIZE", "PATH"], rows)
    })
}

fn info(recording: &Recording, output: Output) -> Result<()> {
    let operations = recording.operations();
    let mut steps = vec![0_usize; recording.documents().len()];
    for operation in operations {
        steps[operation.document] += 1;
    }
    let documents = || recording.documents().iter().zip(&steps).zip(recording::deleted_documents(recording));
    let span = recording.time_of(0).zip(recording.time_of(operations.len().saturating_sub(1)));
    let step_before = |bookmark: &recording::Bookmark| bookmark.operations_before.checked_sub(1);

    let bookmarks =
        recording.bookmarks().iter().map(|mark| json!({ "time": rfc3339(mark.time), "step": step_before(mark) }));
    let listed = documents().map(|((document, steps), deleted)| {
        json!({
            "id": document.id(), "relativePath": document.relative_path(), "sha256": document.final_text().sha256(),
            "utf16Length": document.final_text().len(), "operations": steps, "deleted": deleted,
        })
    });
    // Hashing every document is worth it only for JSON.
    let listed: Vec<_> = if output.json { listed.collect() } else { Vec::new() };
    let data = json!({
        "uuid": recording.uuid(), "repoRootUri": recording.root_uri(), "entries": recording.entries(),
        "operations": operations.len(), "startedAt": span.and_then(|(start, _)| rfc3339(start)),
        "endedAt": span.and_then(|(_, end)| rfc3339(end)), "bookmarks": bookmarks.collect::<Vec<_>>(),
        "documents": listed,
    });
    output.success(&data, recording.warnings(), || {
        let mut lines =
            vec![format!("{} in {}", text::count(operations.len(), "step"), text::count(steps.len(), "document"))];
        lines.extend(recording.root_uri().map(|uri| format!("Folder    {}", recording::root_path(uri))));
        lines.extend(span.map(|(start, end)| format!("Time      {} to {}", local_time(start), local_time(end))));
        lines.extend(recording.bookmarks().iter().map(|mark| {
            let place = step_before(mark).map_or("before the first step".into(), |step| format!("after step {step}"));
            format!("Bookmark  {}, {place}", local_time(mark.time))
        }));
        let rows = documents().map(|((document, steps), deleted)| {
            let length = if deleted { "deleted".into() } else { document.final_text().len().to_string() };
            [steps.to_string(), length, document.name()]
        });
        format!("{}\n\n{}", lines.join("\n"), output::table([">STEPS", ">LENGTH", "DOCUMENT"], rows))
    })
}

fn print_text(recording: &Recording, step: usize, path: Option<&str>, output: Output) -> Result<()> {
    let touched = recording.operation(step)?.document;
    let document = match path {
        Some(path) => recording.find_document(path, step).ok_or_else(|| {
            Error::not_found(format!("the recording has no document {path}; `recording info` lists them"))
        })?,
        None => touched,
    };
    let state = recording.state_of(document, step).expect("the step and the document were both found above");
    let content = state.text.to_string();
    let selection: Vec<_> = state.selection.iter().map(|range| [range.start, range.end]).collect();
    let data = json!({
        "step": step, "relativePath": recording.documents()[document].relative_path(), "stateId": state.state_id,
        "selection": selection, "text": content,
    });
    output.success(&data, recording.warnings(), String::new)?;
    if output.json {
        return Ok(());
    }
    // A file or a pipe gets the exact text. A terminal would obey the escapes in it.
    let printed = if io::stdout().is_terminal() { text::plain(&content) } else { content.as_str().into() };
    output::print_exact(printed.as_bytes())
}

fn slice(recording: &Recording, args: &SliceArgs, output: Output) -> Result<()> {
    let options = SliceOptions {
        window_ms: args.window_ms,
        merge_edits: !args.no_merge,
        selections: args.selections,
        reasons: args.reasons,
    };
    let slice = recording.slice(args.step, options)?;
    slice.save(&args.out, args.force)?;
    let steps = slice.steps();
    let data = json!({ "path": args.out.to_string_lossy(), "opStart": steps.start, "opEndEx": steps.end, "entries": slice.entries() });
    output.success(&data, recording.warnings(), || {
        format!("Saved steps {} to {} as {}", steps.start, args.step, args.out.display())
    })
}

fn record(dir: &Path, options: &RecordOptions, roots: &Roots, output: Output) -> Result<()> {
    enum Notification {
        CtrlC,
        StatusChanged,
    }
    let (status_sender, notifications) = mpsc::channel();
    let ctrl_c_sender = status_sender.clone();
    ctrlc::set_handler(move || drop(ctrl_c_sender.send(Notification::CtrlC)))
        .map_err(|error| Error::io("listen for", Path::new("Ctrl-C"), error))?;
    let recorder = Recorder::start(dir, roots, options, move || drop(status_sender.send(Notification::StatusChanged)))?;
    let folder = recorder.output().to_owned();
    output::note(&format!(
        "Recording {} in {} to {}\nCtrl-C stops. `threadtrim recording bookmark` marks a moment.",
        text::count(recorder.status().files, "file"),
        recorder.root().display(),
        folder.display(),
    ));
    let mut shown = 0;
    loop {
        let status = recorder.status();
        if !output.json {
            // The line that counts the unlisted warnings is final only at the end.
            for warning in status.warnings.iter().take(recording::LISTED_WARNINGS).skip(shown) {
                output::note(&format!("warning: {warning}"));
                shown += 1;
            }
        }
        if status.ended || !matches!(notifications.recv(), Ok(Notification::StatusChanged)) {
            break;
        }
    }
    let status = recorder.stop()?;
    let data = json!({ "path": folder.to_string_lossy(), "files": status.files, "changes": status.changes, "bookmarks": status.bookmarks });
    output.success(&data, status.warnings.get(shown..).unwrap_or_default(), || {
        format!("Recorded {} in {}", text::count(status.changes, "change"), folder.display())
    })
}

fn rfc3339(unix_ms: i64) -> Option<String> {
    jiff::Timestamp::from_millisecond(unix_ms).ok().map(|time| time.to_string())
}

fn local_time(unix_ms: i64) -> String {
    let time = jiff::Timestamp::from_millisecond(unix_ms).unwrap_or_default();
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}
