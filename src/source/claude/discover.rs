//! Finds Claude Code's projects and their sessions.

use std::fs;
use std::io::Read;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::json::lenient::Raw;
use crate::json::stream::{self, LogRecord, LogSink};
use crate::model::Conversation;
use crate::source::{self, Project, SessionFile};
use crate::{Result, Roots, files, limits};

/// How many of a project's logs are opened to find its path.
const LOGS_TRIED: usize = 8;

pub fn projects(roots: &Roots, warnings: &mut Vec<String>) -> Result<Vec<Project>> {
    let folders =
        source::folder_entries(&storage(roots)?, warnings).into_iter().filter(|(_, metadata)| metadata.is_dir());
    let projects = folders.map(|(directory, _)| {
        let folder = source::file_name(&directory);
        let path = project_path(&directory, &folder).unwrap_or_else(|| folder.clone());
        Project::new(&super::STORE, folder, path, vec![directory])
    });
    Ok(projects.collect())
}

/// The folder that holds all projects.
fn storage(roots: &Roots) -> Result<PathBuf> {
    let folder = roots.claude.join("projects");
    if folder.is_dir() {
        return Ok(folder);
    }
    Err(source::missing_folder("Claude Code sessions", folder.display(), "--claude-dir"))
}

pub fn files(directory: &Path, warnings: &mut Vec<String>) -> Vec<SessionFile> {
    let mut files = source::session_files(directory, warnings);
    files.retain(|file| !file.id.starts_with("agent-") && file.id != "sessions-index");
    // The client sets a log aside under such a name when it starts the session's file anew.
    files.retain(|file| !file.id.contains(".orphaned-"));
    files
}

/// The working folder of a project. The folder's name cannot be decoded, so the path comes from a log, preferably a
/// path that encodes to that name.
fn project_path(directory: &Path, folder: &str) -> Option<String> {
    let mut logs: Vec<PathBuf> = fs::read_dir(directory).ok()?.flatten().map(|entry| entry.path()).collect();
    logs.retain(|path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("jsonl")));
    logs.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    let mut first_found = None;
    for (log, cwd) in logs.iter().filter_map(|log| Some((log, find_cwd(log, &|_| true)?))).take(LOGS_TRIED) {
        if folder_name(&cwd) == folder {
            return Some(cwd);
        }
        first_found.get_or_insert((log, cwd));
    }
    // A session that was moved here names its new folder only further down.
    let (log, first) = first_found?;
    find_cwd(log, &|cwd| folder_name(cwd) == folder).or_else(|| renamed_project(&first, folder)).or(Some(first))
}

/// Where a project has gone whose folder of sessions the user has renamed to match, as the client's manual advises.
/// `logged` is the path in its logs.
fn renamed_project(logged: &str, folder: &str) -> Option<String> {
    let root = Path::new(logged).ancestors().last().filter(|root| root.is_absolute())?;
    if Path::new(logged).is_dir() {
        return None;
    }
    // The name cannot be decoded, but only a few of the folders that exist can lead to it.
    let mut due = vec![root.to_owned()];
    while let Some(parent) = due.pop() {
        for path in fs::read_dir(parent).into_iter().flatten().flatten().map(|entry| entry.path()) {
            let Some(text) = path.to_str() else { continue };
            match folder.strip_prefix(&folder_name(text)) {
                Some("") if path.is_dir() => return Some(text.to_owned()),
                Some(rest) if rest.starts_with('-') => due.push(path),
                _ => {}
            }
        }
    }
    None
}

/// Gives a session the folder that its project has been renamed to, if it has.
pub fn follow_renamed_project(session: &mut Conversation, roots: &Roots) {
    let Some(directory) = session.client_path().parent().filter(|directory| is_project(directory, roots)) else {
        return;
    };
    let folder = source::file_name(directory);
    let logged = session.project_path.as_deref().filter(|logged| folder_name(logged) != folder);
    if let Some(renamed) = logged.and_then(|logged| renamed_project(logged, &folder)) {
        session.project_path = Some(renamed);
    }
}

fn is_project(directory: &Path, roots: &Roots) -> bool {
    directory.parent().is_some_and(|projects| files::same_file(projects, &roots.claude.join("projects")))
}

/// The folder for the sessions that work in a path.
pub fn project_folder(project_path: &str, roots: &Roots) -> Result<PathBuf> {
    Ok(storage(roots)?.join(folder_name(project_path)))
}

/// The first folder that the start of a log names and `wanted` accepts.
fn find_cwd(log: &Path, wanted: &(dyn Fn(&str) -> bool + Sync)) -> Option<String> {
    let reader = files::open_text(log, limits::STREAMED_FILE_BYTES).ok()?.reader;
    let mut finder = CwdFinder { wanted, found: None };
    stream::read(log, reader.take(limits::SMALL_FILE_BYTES), &mut finder).ok()?;
    finder.found
}

struct CwdFinder<'a> {
    wanted: &'a (dyn Fn(&str) -> bool + Sync),
    found: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct CwdFields<'a> {
    cwd: Raw<'a>,
    relocated_cwd: Raw<'a>,
}

impl LogSink for CwdFinder<'_> {
    type Fields<'a> = CwdFields<'a>;

    fn take(&mut self, _: LogRecord, line: CwdFields) -> Result<ControlFlow<()>> {
        self.found = line.relocated_cwd.str().or(line.cwd.str()).filter(|cwd| (self.wanted)(cwd)).map(String::from);
        Ok(if self.found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }

    /// Damage is for whoever reads the session to report.
    fn torn(&mut self, _: usize, _: String) {}
}

/// The name that the client gives a project's folder. It holds only letters, digits and dashes.
fn folder_name(path: &str) -> String {
    let dashed = |unit: u16| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from);
    let mut name: String = path.encode_utf16().map(dashed).collect();
    // The client cuts a long name short, and adds the path's hash as Java would compute it, in base 36.
    const LONGEST: usize = 200;
    if name.len() > LONGEST {
        name.truncate(LONGEST);
        name.push('-');
        let hash = path.encode_utf16().fold(0_i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
        let places = std::iter::successors(Some(hash.unsigned_abs()), |rest| (*rest >= 36).then_some(rest / 36));
        let digits: Vec<char> = places.filter_map(|rest| char::from_digit(rest % 36, 36)).collect();
        name.extend(digits.iter().rev());
    }
    name
}

/// The folder for a clone: that of the original if it lies in `projects`, or else that of the project which its entries
/// name.
pub fn clone_home(original: &Conversation, roots: &Roots) -> Result<PathBuf> {
    if let Some(beside) = original.client_path().parent().filter(|beside| is_project(beside, roots)) {
        return Ok(beside.to_owned());
    }
    let Some(cwd) = original.project_path.as_deref().filter(|cwd| !cwd.is_empty()) else {
        return Err(source::no_project_folder(original));
    };
    project_folder(cwd, roots)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folder_names_match_the_clients() {
        assert_eq!(folder_name("/home/dev/café/茶屋🍵"), "-home-dev-caf------");
        let deep = (0..10).fold("/home/dev".to_owned(), |path, n| format!("{path}/deeply-nested-folder-{n:02}"));
        assert!(folder_name(&deep).ends_with("-06-deeply-nested-folder-0-c9jk6r"));
    }
}
