//! Joins a session and a recording that cover one project at one time.

use std::ops::Range;
use std::path::PathBuf;

use foldhash::HashMap;

use crate::model::{Conversation, TurnIndex, TurnNumber};
use crate::recording::{self, Action, Recording};
use crate::source::{self, ReadDepth};
use crate::{Progress, Result, Roots, catalog, text};

/// Some stores date only the start of a request, so the newest turn is given this long.
const LAST_TURN_MS: i64 = 10 * 60 * 1000;

/// How many recordings or sessions are opened to look for a match.
const CANDIDATES: usize = 8;

/// Whether one folder is, or holds, the other. A remote workspace's host does not count.
fn overlap(project: &str, recorded: &str) -> bool {
    let plain = |path: &str| {
        let local = path.split_once(":/").filter(|(host, _)| host.len() > 1).map_or(path, |(_, rest)| rest);
        format!("{}/", local.replace('\\', "/").trim_matches('/').to_lowercase())
    };
    let project = plain(project);
    let recorded = plain(recorded);
    project.starts_with(&recorded) || recorded.starts_with(&project)
}

/// For each turn during which something was edited: its index, and its steps from the first edit to the last.
fn edits(conversation: &Conversation, recording: &Recording) -> Vec<(TurnIndex, Range<usize>)> {
    let operations = recording.operations();
    let step = |time| recording.first_step_after(time).unwrap_or(operations.len());
    let starts: Vec<_> =
        conversation.indexed_turns().filter_map(|(index, turn)| Some((index, turn.time?.as_millisecond()))).collect();
    let ends =
        starts.iter().skip(1).map(|(_, time)| *time).chain([conversation.modified.as_millisecond() + LAST_TURN_MS]);
    let mut found = Vec::new();
    for (&(turn, start), end) in starts.iter().zip(ends) {
        let mut changes = (step(start)..step(end)).filter(|&at| matches!(operations[at].action, Action::Change(_)));
        if let Some(first) = changes.next() {
            let last = changes.next_back().unwrap_or(first);
            found.push((turn, first..last + 1));
        }
    }
    found
}

/// For each turn, the recording that saw its edits, and their steps.
pub type TurnEdits = HashMap<TurnIndex, (PathBuf, Range<usize>)>;

pub fn edits_by_turn(conversation: &Conversation, roots: &Roots, progress: &Progress) -> Result<TurnEdits> {
    let start = conversation.created.as_millisecond();
    let end = conversation.modified.as_millisecond() + LAST_TURN_MS;
    let covers = |found: &recording::Summary| {
        let folders = conversation.project_path.as_ref().zip(found.project_path.as_ref());
        folders.is_some_and(|(project, recorded)| overlap(project, recorded))
            && found.modified >= start
            && found.started.is_none_or(|started| started <= end)
    };
    let mut links = TurnEdits::default();
    for found in recording::list(roots).recordings.into_iter().filter(covers).take(CANDIDATES) {
        progress.check()?;
        // The Recordings screen is where a damaged one is reported.
        let Ok(recording) = Recording::open_with(&found.path, progress) else { continue };
        for (turn, steps) in edits(conversation, &recording) {
            links.entry(turn).or_insert((found.path.clone(), steps));
        }
    }
    Ok(links)
}

/// A chat turn on a recording's timeline.
pub struct TurnMark {
    pub steps: Range<usize>,
    pub session: PathBuf,
    /// The turn's number. Its index would depend on how deeply the session was read.
    pub turn: TurnNumber,
    pub label: String,
}

/// The chat turns that edited files during a recording, in the order of their steps.
/// Clones are left out, since they repeat their originals' turns.
pub fn turn_marks(recording: &Recording, roots: &Roots, progress: &Progress) -> Result<Vec<TurnMark>> {
    let last_step = recording.operations().len().saturating_sub(1);
    let Some(start) = recording.time_of(0) else { return Ok(Vec::new()) };
    let Some(end) = recording.time_of(last_step) else { return Ok(Vec::new()) };
    let Some(folder) = recording.root_uri().map(recording::root_path) else { return Ok(Vec::new()) };
    let mut projects = catalog::projects(roots, None)?.items;
    projects.retain(|project| overlap(&project.path, &folder));
    let mut sessions = catalog::stream(roots, &projects, catalog::Detail::Plain, progress, &|_| {})?.items;
    sessions.retain(|session| {
        let created = session.created_at.as_millisecond();
        let modified = session.last_modified_at.as_millisecond();
        session.cloned_from.is_none() && created <= end && modified + LAST_TURN_MS >= start
    });
    let mut marks = Vec::new();
    for found in sessions.iter().take(CANDIDATES) {
        let Ok(session) = source::read(&found.path, ReadDepth::Prompts, progress) else { continue };
        for (index, steps) in edits(&session, recording) {
            let turn = &session.turns[index];
            let name = turn.number().map_or("Request".into(), |number| format!("Turn {number}"));
            let label = format!("{name}: {}", text::one_line(&session.prompt(turn), 70));
            let number = session.turn_number_at(turn.start()).unwrap_or(TurnNumber::FIRST);
            marks.push(TurnMark { steps, session: session.path.clone(), turn: number, label });
        }
    }
    marks.sort_by_key(|mark| mark.steps.start);
    Ok(marks)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_overlap_across_spellings_but_not_namesakes() {
        assert!(
            overlap(r"C:\Code\app", "c:/code/app") && overlap("box:/srv/app", "/srv/app") && overlap("/a/b/c", "/a/b")
        );
        assert!(!overlap("/a/app2", "/a/app"));
    }
}
