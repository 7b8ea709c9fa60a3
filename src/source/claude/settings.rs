//! The few of Claude Code's settings that matter to us.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::{Roots, files, limits};

const DEFAULT_CLEANUP_DAYS: i64 = 30;

/// What the client sets aside of its window for a reply and for a margin. It compacts when the rest is full.
pub const RESERVED_TOKENS: u64 = 33_000;

/// A value from the most specific settings file that has it. A file that cannot be read is skipped: the client reports
/// that itself.
pub fn setting<T>(roots: &Roots, project: Option<&str>, read: impl Fn(&Value) -> Option<T>) -> Option<T> {
    let own = project.map(Path::new).filter(|project| project.is_absolute()).map(|project| project.join(".claude"));
    let of_project = own.iter().flat_map(|own| [own.join("settings.local.json"), own.join("settings.json")]);
    of_project.chain([roots.claude.join("settings.json")]).find_map(|path| {
        let text = files::read_text(&path, limits::SMALL_FILE_BYTES).ok()?;
        read(&serde_json::from_str(&text).ok()?)
    })
}

/// After how many idle days the client deletes a session.
pub fn cleanup_days(roots: &Roots, project: Option<&str>) -> i64 {
    let days = setting(roots, project, |settings| settings["cleanupPeriodDays"].as_f64().filter(|days| *days >= 0.0));
    days.map_or(DEFAULT_CLEANUP_DAYS, |days| days as i64)
}

/// Where the client compacts by itself, given the model's window. `None` where that is switched off.
pub fn compacts_at(roots: &Roots, project: Option<&str>, window: u64) -> Option<u64> {
    if setting(roots, project, |settings| settings["autoCompactEnabled"].as_bool()) == Some(false) {
        return None;
    }
    let chosen = setting(roots, project, |settings| settings["autoCompactWindow"].as_u64());
    Some(chosen.map_or(window, |chosen| chosen.min(window)).saturating_sub(RESERVED_TOKENS))
}

/// The folder in which the client keeps a project's plans.
pub fn plans_folder(roots: &Roots, project: Option<&str>) -> PathBuf {
    let chosen = setting(roots, project, |settings| settings["plansDirectory"].as_str().map(PathBuf::from));
    match chosen.zip(project) {
        Some((chosen, project)) => Path::new(project).join(chosen),
        None => roots.claude.join("plans"),
    }
}
