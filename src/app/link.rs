//! Joins a session and a recording that cover one project at one time.

use std::ops::Range;
use std::path::PathBuf;

use foldhash::HashMap;

use crate::model::Conversation;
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
fn edits(conversation: &Conversation, recording: &Recording) -> Vec<(usize, Range<usize>)> {
    let operations = recording.operations();
    let step = |time| recording.first_step_after(time).unwrap_or(operations.len());
    let starts: Vec<_> =
        (0..).zip(&conversation.turns).filter_map(|(at, turn)| Some((at, turn.time?.as_millisecond()))).collect();
    let ends =
        starts.iter().skip(1).map(|(_, time)| *time).chain([conversation.modified.as_millisecond() + LAST_TURN_MS]);
    let found = starts.iter().zip(ends).filter_map(|(&(turn, start), end)| {
        let mut changes = (step(start)..step(end)).filter(|&at| matches!(operations[at].action, Action::Change(_)));
        let first = changes.next()?;
        Some((turn, first..changes.next_back().unwrap_or(first) + 1))
    });
    found.collect()
}

/// By the index of a turn: the recording that saw its edits, and their steps.
pub type TurnEdits = HashMap<usize, (PathBuf, Range<usize>)>;

pub fn recordings_of(conversation: &Conversation, roots: &Roots, progress: &Progress) -> Result<TurnEdits> {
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
        for (turn, steps) in
            Recording::open_with(&found.path, progress).iter().flat_map(|opened| edits(conversation, opened))
        {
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
    pub turn: usize,
    pub label: String,
}

/// In the order of their steps. Clones are left out, since they repeat their originals' turns.
pub fn turns_of(recording: &Recording, roots: &Roots, progress: &Progress) -> Result<Vec<TurnMark>> {
    let span = recording.time_of(0).zip(recording.time_of(recording.operations().len().saturating_sub(1)));
    let Some(((start, end), folder)) = span.zip(recording.root_uri().map(recording::root_path)) else {
        return Ok(Vec::new());
    };
    let mut projects = catalog::projects(roots, None)?.items;
    projects.retain(|project| overlap(&project.path, &folder));
    let mut sessions = catalog::stream(roots, &projects, catalog::Detail::Plain, progress, &|_| {})?.items;
    sessions.retain(|session| {
        let created = session.created_at.as_millisecond();
        let modified = session.last_modified_at.as_millisecond();
        session.cloned_from.is_none() && created <= end && modified + LAST_TURN_MS >= start
    });
    let mut marks = Vec::new();
    for session in sessions
        .iter()
        .take(CANDIDATES)
        .filter_map(|found| source::read(&found.path, ReadDepth::Prompts, progress).ok())
    {
        marks.extend(edits(&session, recording).into_iter().map(|(turn, steps)| {
            let name = session.turns[turn].number().map_or("Request".into(), |number| format!("Turn {number}"));
            let label = format!("{name}: {}", text::one_line(&session.prompt(&session.turns[turn]), 70));
            let turn = session.turn_number_at(session.turns[turn].start()).map_or(1, |number| number.0);
            TurnMark { steps, session: session.path.clone(), turn, label }
        }));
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
