//! Patches in OpenAI's `apply_patch` form, which both Codex and Copilot use.

use serde_json::json;

use crate::model::{Action, ActionKind, Change, patched_file};

/// An edit of the patch's file. Where it has several, the target lists them: the first whole, and the others without
/// the folders that all of them share.
pub fn action(patch: &str) -> Action {
    let mut seen = foldhash::HashSet::default();
    let files: Vec<&str> = patch.lines().filter_map(patched_file).filter(|file| seen.insert(*file)).collect();
    let target = files.split_first().map(|(first, others)| {
        let folders = first.rmatch_indices(['/', '\\']).filter_map(|(at, _)| first.get(..=at));
        let mut shared = folders.filter(|folder| others.iter().all(|other| other.starts_with(folder)));
        let shared = shared.next().unwrap_or_default();
        let shortened = others.iter().map(|other| other.strip_prefix(shared).unwrap_or(other));
        [*first].into_iter().chain(shortened).collect::<Vec<_>>().join(", ")
    });
    Action::on(ActionKind::Edit, &json!({"files": target}), &["files"])
}

/// One change for each hunk, with the lines around it.
pub fn changes(patch: &str) -> Vec<Change> {
    let lines: Vec<&str> = patch.lines().collect();
    let hunks = lines.split(|line| line.starts_with("@@") || line.starts_with("*** ")).filter(|hunk| !hunk.is_empty());
    let side = |hunk: &[&str], sign: char| {
        hunk.iter().filter_map(|line| line.strip_prefix([sign, ' '])).collect::<Vec<_>>().join("\n")
    };
    hunks.map(|hunk| Change { old: side(hunk, '-'), new: side(hunk, '+') }).collect()
}
