//! How long Claude Code keeps a session.

use std::path::Path;

use crate::{Roots, files, limits};

const DEFAULT_DAYS: i64 = 30;

/// `cleanupPeriodDays` from the most specific settings file that has it.
pub fn period_days(roots: &Roots, project: Option<&str>) -> i64 {
    let own = project.map(Path::new).filter(|project| project.is_absolute()).map(|project| project.join(".claude"));
    let of_project = own.iter().flat_map(|own| [own.join("settings.local.json"), own.join("settings.json")]);
    of_project.chain([roots.claude.join("settings.json")]).find_map(|path| period_in(&path)).unwrap_or(DEFAULT_DAYS)
}

/// The period in one settings file. A file that cannot be read is skipped: the client reports that itself.
fn period_in(path: &Path) -> Option<i64> {
    let settings: serde_json::Value =
        serde_json::from_str(&files::read_text(path, limits::SMALL_FILE_BYTES).ok()?).ok()?;
    settings["cleanupPeriodDays"].as_f64().filter(|days| *days >= 0.0).map(|days| days as i64)
}
