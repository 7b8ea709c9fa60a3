//! Reads recordings from disk.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::build::RecordingBuilder;
use super::{Recording, parse};
use crate::{Error, Progress, Result, files, limits};

/// How the name of every log in a recording folder ends.
pub const LOG_SUFFIX: &str = ".workspaceRecording.jsonl";

/// The log that a recorder appends to.
pub const CURRENT_LOG: &str = "current.workspaceRecording.jsonl";

/// How much of a file is read to tell what it is.
const HEAD_BYTES: u64 = 128 * 1024;

impl Recording {
    /// Reads a log, a `.w.json` file, or a recording folder with its archives. The content tells the format.
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_with(path, &Progress::default())
    }

    /// Counts the logs as they are read, and can be cancelled.
    pub(crate) fn open_with(path: &Path, progress: &Progress) -> Result<Self> {
        let is_folder = path.is_dir();
        let sources = if is_folder { logs_in(path)? } else { vec![path.to_owned()] };
        if sources.is_empty() {
            return Err(Error::unreadable(path, format_args!("not a recording folder: it has no *{LOG_SUFFIX} file")));
        }
        let bytes: u64 = sources.iter().filter_map(|log| fs::metadata(log).ok()).map(|metadata| metadata.len()).sum();
        if bytes > limits::RECORDING_BYTES {
            let advice = if is_folder { "; open its logs one at a time" } else { "" };
            let limit = limits::RECORDING_BYTES;
            return Err(Error::too_large(path, format_args!("{bytes} bytes is over the limit of {limit}{advice}")));
        }
        progress.start(sources.len());
        let mut builder = RecordingBuilder::default();
        let mut warnings = Vec::new();
        for log in &sources {
            // A crash can leave a log with nothing whole in it, which must not cost the folder its other logs.
            if is_folder && sources.len() > 1 && head(log).is_ok_and(|head| has_no_entry(&head)) {
                warnings.push(format!("{}: skipped, since it holds no entry", log.display()));
            } else {
                warnings.extend(read_log(log, &mut builder, progress)?);
            }
            progress.advance();
        }
        Ok(Self { warnings, sources, ..builder.finish() })
    }
}

/// Feeds one file to the builder, and returns its warnings.
pub fn read_log(path: &Path, builder: &mut RecordingBuilder, progress: &Progress) -> Result<Vec<String>> {
    let file = files::open_text(path, limits::RECORDING_BYTES)?;
    if file.metadata.len() > limits::SMALL_FILE_BYTES && !sniff(path) {
        return Err(Error::unreadable(path, "not a workspace recording"));
    }
    let bytes = file.into_bytes(path)?;
    let (text, had_errors) = crate::text::decode_checked(&bytes);
    let mut warnings = Vec::new();
    if had_errors {
        warnings.push("bytes that are not UTF-8 were read as U+FFFD".to_owned());
    }
    builder.begin_log(text.len());
    let parsed = parse::entries_pipelined(&text, |entry, index| {
        progress.check()?;
        builder.push(entry, index)
    });
    let report = parsed.map_err(|error| Error::new(error.code(), format!("{}: {error}", path.display())))?;
    warnings.extend(report.warnings);
    Ok(warnings.iter().map(|warning| format!("{}: {warning}", path.display())).collect())
}

/// A folder's archives by time, then its current log. Only regular files count.
pub fn logs_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).map_err(|error| Error::reading(folder, &error))?;
    let is_log = |path: &PathBuf| (path.ends_with(CURRENT_LOG) || archive_number(path).is_some()) && path.is_file();
    let mut logs: Vec<_> = entries.flatten().map(|entry| entry.path()).filter(is_log).collect();
    // Copilot can number from 0 again, so the number decides only between equal times.
    logs.sort_by_cached_key(|log| (log.ends_with(CURRENT_LOG), archive_time(log), archive_number(log), log.clone()));
    Ok(logs)
}

/// The number that an archive's name starts with.
pub fn archive_number(log: &Path) -> Option<u64> {
    log.file_name()?.to_str()?.strip_suffix(LOG_SUFFIX)?.split('.').next()?.parse().ok()
}

/// The time in an archive's name, in Unix milliseconds.
pub fn archive_time(log: &Path) -> Option<i64> {
    let (_, stamp) = log.file_name()?.to_str()?.strip_suffix(LOG_SUFFIX)?.split_once('.')?;
    let (date, time) = stamp.split_once('T')?;
    Some(format!("{date}T{}", time.replace('-', ":")).parse::<jiff::Timestamp>().ok()?.as_millisecond())
}

/// The start of a file, as UTF-8.
pub fn head(path: &Path) -> Result<Vec<u8>> {
    let mut head = Vec::new();
    let file = files::open_text(path, u64::MAX)?;
    file.reader.take(HEAD_BYTES).read_to_end(&mut head).map_err(|error| Error::reading(path, &error))?;
    Ok(head)
}

/// Whether `head` is all of its log, and holds no whole entry.
fn has_no_entry(head: &[u8]) -> bool {
    let mut found = false;
    let _ = parse::entries(&String::from_utf8_lossy(head), |_, _| {
        found = true;
        Ok(())
    });
    !found && (head.len() as u64) < HEAD_BYTES
}

/// Whether a file or folder is a recording. Reads only the start of a file, and never waits on a pipe.
pub fn sniff(path: &Path) -> bool {
    // Inside a string these quotes would be escaped, so a chat that merely quotes a recording does not match.
    static MARK: LazyLock<Regex> = LazyLock::new(|| {
        let kinds = "documentEncountered|applicationStart|log-origin";
        let pattern =
            format!(r#"(?-u)"(documentType"\s*:\s*"workspaceRecording@|kind"\s*:\s*"({kinds})"|scoreCategory"\s*:)"#);
        Regex::new(&pattern).expect("the pattern is a constant, and the tests compile it")
    });
    if path.is_dir() {
        return logs_in(path).is_ok_and(|logs| !logs.is_empty());
    }
    head(path).is_ok_and(|head| MARK.is_match(&head))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recordings_are_told_from_chats_by_content() {
        let made = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/recordings/made");
        for name in ["unicode.w.json", "truncated.workspaceRecording.jsonl", "workspaceRecordings/demo-0"] {
            assert!(sniff(&made.join(name)), "{name}");
        }
        let folder = tempfile::tempdir().unwrap();
        let chat = folder.path().join("chat.w.json");
        let quoted = fs::read_to_string(made.join("unicode.w.json")).unwrap();
        fs::write(&chat, serde_json::json!({ "type": "user", "message": { "content": quoted } }).to_string()).unwrap();
        assert!(!sniff(&chat) && !sniff(folder.path()) && !sniff(&made.join("absent")));
    }
}
