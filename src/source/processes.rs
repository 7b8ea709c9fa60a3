//! Whether the process that a client's lock or status file names is still there. A crash leaves such files behind.

use std::path::Path;
use std::time::UNIX_EPOCH;

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

/// A process starts a moment before it writes its file, but both times are rounded.
const CLOCK_SLACK_SECONDS: u64 = 2;

/// Whether the process that wrote a file still runs. One that started later has only been given the same number.
pub fn wrote_and_runs(pid: u32, file: &Path) -> bool {
    // Where processes cannot be listed, the file is believed.
    let Ok(mut system) = System::new() else { return true };
    let pid = Pid::from_u32(pid);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, ProcessRefreshKind::nothing());
    let Some(process) = system.process(pid).filter(|process| process.status() != ProcessStatus::Zombie) else {
        return false;
    };
    let written =
        file.metadata().and_then(|file| file.modified()).ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    written.is_none_or(|written| process.start_time() <= written.as_secs() + CLOCK_SLACK_SECONDS)
}
