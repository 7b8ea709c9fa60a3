//! The `continue` command: from a full session to working in its clone.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use super::Context;
use super::clone::{self, CloneFlags, DefaultSize};
use crate::model::SourceKind;
use crate::source::ResumeCommand;
use crate::{Error, ErrorCode, Result, catalog};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Launch {
    Client,
    PrintOnly,
}

pub fn run(
    context: &Context,
    session: Option<String>,
    source: Option<SourceKind>,
    flags: CloneFlags,
    start: Launch,
) -> Result<ExitCode> {
    let path = match session {
        Some(named) => catalog::locate(&context.setup.roots(), &named, source)?,
        None => newest_here(context, source)?,
    };
    let is_in_storage = flags.out.is_none();
    let cloned = clone::create(context, &path, flags, DefaultSize::Suggested)?;
    match cloned.resume {
        Some(resume) if start == Launch::Client && is_in_storage => start_client(&resume),
        _ => Ok(ExitCode::SUCCESS),
    }
}

fn newest_here(context: &Context, source: Option<SourceKind>) -> Result<PathBuf> {
    let here = std::env::current_dir().map_err(|error| Error::io("find", Path::new("the current folder"), error))?;
    let sessions =
        match catalog::sessions(&context.setup.roots(), source, Some(&here.to_string_lossy()), &context.progress) {
            Ok(found) => found.items,
            Err(error) if error.code() == ErrorCode::NotFound => Vec::new(),
            Err(error) => return Err(error),
        };
    sessions.into_iter().find(|session| session.turn_count > 0).map(|session| session.path).ok_or_else(|| {
        Error::not_found(format!(
            "no session has worked in {}. Run `threadtrim sessions` to find one, and then `threadtrim continue ID`",
            here.display()
        ))
    })
}

fn start_client(resume: &ResumeCommand) -> Result<ExitCode> {
    let failed = |cause: String| {
        Error::new(ErrorCode::Io, format!("the clone is ready, but {cause}. Then run: {}", resume.command_line()))
    };
    if let Some(folder) = resume.folder.as_ref().filter(|folder| !Path::new(folder).is_dir()) {
        return Err(failed(format!("its folder {folder} is gone. Put that back")));
    }
    // npm installs a client on Windows as a script, which is not looked for unless it is named.
    let suffixes: &[&str] = if cfg!(windows) { &["", ".cmd"] } else { &[""] };
    for suffix in suffixes {
        let mut command = Command::new(format!("{}{suffix}", resume.program));
        command.args(&resume.arguments).envs(resume.variable.clone());
        if let Some(folder) = &resume.folder {
            command.current_dir(folder);
        }
        match exec(command) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            outcome => {
                return outcome
                    .map_err(|error| failed(format!("`{}` did not start: {error}. Mend that", resume.program)));
            }
        }
    }
    Err(failed(format!("`{}` is not on the PATH. Install it", resume.program)))
}

/// The client takes this process's place, and with it the terminal and its signals.
#[cfg(unix)]
fn exec(mut command: Command) -> io::Result<ExitCode> {
    Err(std::os::unix::process::CommandExt::exec(&mut command))
}

#[cfg(not(unix))]
fn exec(mut command: Command) -> io::Result<ExitCode> {
    command.status().map(|status| if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
