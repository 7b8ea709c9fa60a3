//! Whether the VS Code that owns a folder of chats is running.

use std::fs;
use std::path::Path;
use std::time::UNIX_EPOCH;

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

use super::discover;
use crate::{files, limits, source};

/// The first word of the program's name, in each edition.
const PROGRAMS: [&str; 5] = ["code", "codium", "vscode", "vscodium", "electron"];

/// Process numbers are reused, so a chain of parents can be a ring.
const DEEPEST_ANCESTRY: usize = 64;

/// A process starts a moment before it writes its lock, but both times are rounded.
const CLOCK_SLACK_SECONDS: u64 = 2;

/// Says how VS Code is known to run, if it does. A crash leaves `code.lock` behind, and the number in it may since have
/// gone to any other program.
pub fn evidence(chats: &Path) -> Option<String> {
    let data = discover::data_folder(chats)?;
    let lock = data.join("code.lock");
    let pid: Pid = files::read_text(&lock, limits::SMALL_FILE_BYTES).ok()?.parse().ok()?;
    // Where processes cannot be listed, the lock is believed.
    let is_held = processes().is_none_or(|system| {
        let edition = first_word(&source::file_name(data));
        let is_editor = |process: &Process| {
            let program = first_word(&process.name().to_string_lossy());
            process.status() != ProcessStatus::Zombie && (PROGRAMS.contains(&program.as_str()) || program == edition)
        };
        if data.ancestors().any(|folder| folder.ends_with(".var/app")) {
            // A Flatpak numbers its processes for itself.
            return system.processes().values().any(is_editor);
        }
        system
            .process(pid)
            .is_some_and(|process| is_editor(process) || (started_us(&system, pid) && predates(process, &lock)))
    });
    is_held.then(|| format!("process {pid}, says {}", lock.display()))
}

fn processes() -> Option<System> {
    let mut system = System::new().ok()?;
    let listed = system.refresh_processes_specifics(ProcessesToUpdate::All, true, ProcessRefreshKind::nothing());
    (listed > 0).then_some(system)
}

/// The first word of a program's name: `code` for both `Code - Insiders.exe` and `.code-wrapped`.
fn first_word(name: &str) -> String {
    name.split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty()).unwrap_or(name).to_lowercase()
}

/// Whether we run inside that process, as in an editor's terminal. That shows an edition whose name we do not know.
fn started_us(system: &System, pid: Pid) -> bool {
    let ancestry = std::iter::successors(sysinfo::get_current_pid().ok(), |child| system.process(*child)?.parent());
    ancestry.take(DEEPEST_ANCESTRY).any(|ancestor| ancestor == pid)
}

/// Whether the process was running when the lock was written.
fn predates(process: &Process, lock: &Path) -> bool {
    let written = fs::metadata(lock).ok().and_then(|lock| lock.modified().ok()?.duration_since(UNIX_EPOCH).ok());
    written.is_none_or(|written| process.start_time() <= written.as_secs() + CLOCK_SLACK_SECONDS)
}
