//! Which sessions a Claude Code has open. Each running client names its session in `sessions/PID.json`.

use foldhash::HashSet;
use serde::Deserialize;

use crate::source::{self, processes};
use crate::{Roots, files, limits};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClientStatus {
    pid: u32,
    session_id: String,
}

pub fn session_ids(roots: &Roots) -> HashSet<String> {
    let mut ids = HashSet::default();
    for (path, _) in source::folder_entries(&roots.claude.join("sessions"), &mut Vec::new()) {
        if let Ok(text) = files::read_text(&path, limits::SMALL_FILE_BYTES)
            && let Ok(status) = serde_json::from_str::<ClientStatus>(&text)
            && processes::wrote_and_runs(status.pid, &path)
        {
            ids.insert(status.session_id);
        }
    }
    ids
}
