//! Starts the window, or says why it cannot be shown.

use super::args::SessionArgs;
use crate::settings::Setup;
use crate::{Error, ErrorCode, Result, catalog, recording, ui};

pub fn open(setup: Setup, named: Option<&SessionArgs>, demo: bool) -> Result<()> {
    let locate = |named: &SessionArgs| match std::path::Path::new(&named.session) {
        folder if folder.is_dir() => Ok(recording::locate(folder, &setup.roots())),
        _ => catalog::locate(&setup.roots(), &named.session, named.source),
    };
    let path = named.map(locate).transpose()?;
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    if cfg!(all(unix, not(target_os = "macos")))
        && !["DISPLAY", "WAYLAND_DISPLAY", "WAYLAND_SOCKET"].into_iter().any(is_set)
    {
        return Err(no_window("there is no display"));
    }
    if cfg!(windows) && !is_set(DETACHED) && relaunch_detached() {
        return Ok(());
    }
    let shown = ui::launch(setup, path, demo).map_err(|error| match error {
        eframe::Error::Wgpu(_) => {
            no_window(format_args!("{error}. Another driver may work: set WGPU_BACKEND to vulkan or gl"))
        }
        _ => no_window(error),
    });
    // A process without a console has nowhere else to say why.
    if let Err(error) = &shown
        && is_set(DETACHED)
    {
        ui::alert(&error.to_string());
    }
    shown
}

fn no_window(cause: impl std::fmt::Display) -> Error {
    let commands = "The commands work without it: try `threadtrim sessions`, or `threadtrim --help` for all of them";
    Error::new(ErrorCode::Io, format!("cannot open the window: {cause}. {commands}"))
}

/// Set in the process that shows the window on Windows.
const DETACHED: &str = "THREADTRIM_DETACHED";

/// On Windows this is a console program, so that commands print and shells wait for them. The window runs in a second
/// process with no console, which lets the one that a double click opened close at once.
#[cfg(windows)]
fn relaunch_detached() -> bool {
    use std::os::windows::process::CommandExt;
    use std::process::{Command, Stdio};

    const DETACHED_PROCESS: u32 = 8;
    let spawned = std::env::current_exe().and_then(|program| {
        let mut command = Command::new(program);
        command.args(std::env::args_os().skip(1)).env(DETACHED, "1").creation_flags(DETACHED_PROCESS);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
    });
    spawned.is_ok()
}

#[cfg(not(windows))]
fn relaunch_detached() -> bool {
    false
}
