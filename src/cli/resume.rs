//! The `continue` command: from a full session to working in its clone.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use super::Context;
use super::clone::{self, CloneFlags, DefaultSize};
use crate::catalog::{self, CallingClient, SessionInfo};
use crate::clone::Cloned;
use crate::model::{Content, Conversation, SourceKind};
use crate::source::{self, ResumeCommand};
use crate::{Error, ErrorCode, Result, lineage, text};

pub const EXAMPLES: &str = "\
Examples:
  threadtrim continue
  threadtrim continue 3307b33f --fit 40% --print
  threadtrim continue -- --effort high";

#[derive(clap::Args)]
pub struct ContinueArgs {
    /// An id, a unique prefix of one, or a file's path [default: the one that this is run from, or this folder's newest]
    session: Option<String>,
    /// Look only in this client
    #[arg(long, ignore_case = true)]
    source: Option<SourceKind>,
    /// Print the command that continues the clone, and start nothing
    #[arg(long)]
    pub print: bool,
    #[command(flatten)]
    flags: CloneFlags,
    /// Passed on to the client
    #[arg(last = true, value_name = "CLIENT_ARGUMENTS")]
    client_arguments: Vec<String>,
}

pub fn run(context: &Context, arguments: ContinueArgs) -> Result<ExitCode> {
    let ContinueArgs { session, source, print, mut flags, client_arguments } = arguments;
    // A bad flag is reported before the session is looked for.
    flags.recipe()?;
    let roots = context.setup.roots();
    let callers = CallingClient::all(&*context.setup.variables);
    let can_ask = !context.output.json && callers.is_empty() && io::stdin().is_terminal() && io::stderr().is_terminal();
    let mut notices = Vec::new();
    let path = match session {
        Some(named) => catalog::locate(&roots, &named, source)?,
        None => match newest_of_callers(context, &callers, source) {
            Some(path) => path,
            None => choose_in_this_folder(context, source, can_ask, &mut notices)?,
        },
    };
    let original = clone::open(context, &path, &flags)?;
    if !flags.restore_compacted && was_just_compacted(&original) {
        let fact = format!("{} has just replaced this session's history with a summary", original.store.client);
        if can_ask {
            let answer = ask(&format!("{fact}. Start from the original turns instead? [Y/n]"))?;
            flags.restore_compacted = !answer.to_lowercase().starts_with('n');
        } else {
            notices.push(format!("{fact}; --restore-compacted starts from the original turns instead"));
        }
    }
    let is_slim_already = !flags.has_size() && lineage::of_untouched_clone(&roots.data, &original).is_some();
    if is_slim_already {
        notices.push("this session is a clone that was never continued, so it was not cut again".to_owned());
    }
    let size = if is_slim_already { DefaultSize::Whole } else { DefaultSize::Suggested };
    let is_in_storage = flags.out.is_none();
    let store = original.store;
    let mut cloned = clone::create(context, original, flags, size)?;
    cloned.warnings.append(&mut notices);
    if is_in_storage && client_arguments.is_empty() && callers.iter().any(|caller| caller.store == store) {
        offer_to_switch(&mut cloned);
    }
    pass_on(client_arguments, &mut cloned);
    clone::report(context, &cloned)?;
    match &cloned.resume {
        Some(resume) if !print && is_in_storage && callers.is_empty() => start_client(resume),
        _ => Ok(ExitCode::SUCCESS),
    }
}

/// The session of the client that runs this command. Where one client has started another, the inner one wrote last.
fn newest_of_callers(context: &Context, callers: &[CallingClient], source: Option<SourceKind>) -> Option<PathBuf> {
    let wanted = callers.iter().filter(|caller| source.is_none_or(|source| source == caller.store.source));
    let logs = wanted.filter_map(|caller| caller.log(&context.setup.roots()));
    logs.max_by_key(|log| log.metadata().and_then(|file| file.modified()).ok())
}

fn choose_in_this_folder(
    context: &Context,
    source: Option<SourceKind>,
    can_ask: bool,
    notices: &mut Vec<String>,
) -> Result<PathBuf> {
    let here = std::env::current_dir().map_err(|error| Error::io("find", Path::new("the current folder"), error))?;
    let sessions = catalog::sessions_to_continue(&context.setup.roots(), source, &here, &context.progress)?;
    let newest = sessions.first().expect("finding no session is an error");
    let running: Vec<&SessionInfo> = sessions.iter().filter(|session| session.running).collect();
    if running.len() > 1 {
        if can_ask {
            return ask_which(&running);
        }
        let ids: Vec<_> = running.iter().map(|session| text::short_id(&session.session_id)).collect();
        notices.push(format!("several sessions are running here ({}), and the newest was taken", ids.join(", ")));
    }
    Ok(newest.path.clone())
}

fn ask_which(running: &[&SessionInfo]) -> Result<PathBuf> {
    let mut question = "Several sessions are running here:\n".to_owned();
    for (number, session) in (1..).zip(running) {
        let title = text::one_line(&session.title, text::TITLE_CHARS);
        question +=
            &format!("  {number}  {} {}  {title}\n", session.source.label(), text::short_id(&session.session_id));
    }
    let answer = ask(&format!("{question}Which one? [1]"))?;
    let number = if answer.is_empty() { Some(1) } else { answer.parse::<usize>().ok() };
    let chosen = number.and_then(|number| running.get(number.checked_sub(1)?));
    chosen.map(|session| session.path.clone()).ok_or_else(|| {
        Error::invalid(format!(
            "{} is no number from 1 to {}",
            text::one_line(&answer, text::WORD_CHARS),
            running.len()
        ))
    })
}

fn ask(question: &str) -> Result<String> {
    let mut answer = String::new();
    write!(io::stderr(), "{question} ")
        .and_then(|()| io::stdin().read_line(&mut answer))
        .map_err(|error| Error::io("read", Path::new("the answer"), error))?;
    Ok(answer.trim().to_owned())
}

/// Whether the client has summarised the session, and the user has typed no prompt since.
fn was_just_compacted(session: &Conversation) -> bool {
    let mut newest_first = session.blocks.iter().rev();
    let newest = newest_first.find(|block| matches!(block.content, Content::Prompt(_) | Content::Summary(_)));
    let has_originals = session.blocks.iter().any(|block| block.compacted_by.is_some());
    has_originals && newest.is_some_and(|block| matches!(block.content, Content::Summary(_)) && !block.is_trim())
}

/// Tells a user who is inside the clone's client how to get to the clone from there.
fn offer_to_switch(cloned: &mut Cloned) {
    if cloned.resume.is_none() {
        return;
    }
    cloned.next_step = Some(if cloned.resumes_in_place {
        format!("Type `/resume {}` here to switch to it. Or quit, and run:", cloned.id)
    } else {
        "To switch to it with the same settings, quit and run:".to_owned()
    });
}

fn pass_on(client_arguments: Vec<String>, cloned: &mut Cloned) {
    match &mut cloned.resume {
        Some(resume) => {
            resume.arguments.extend(client_arguments);
            cloned.resume_command = Some(resume.command_line());
        }
        None if client_arguments.is_empty() => {}
        None => {
            cloned.warnings.push("the arguments after -- were not used: no command continues this clone".to_owned());
        }
    }
}

fn start_client(resume: &ResumeCommand) -> Result<ExitCode> {
    let failed = |cause: String| {
        Error::new(ErrorCode::Io, format!("the clone is ready, but {cause}. Then run: {}", resume.command_line()))
    };
    if let Some(folder) = resume.folder.as_ref().filter(|folder| !Path::new(folder).is_dir()) {
        return Err(failed(format!("its folder {folder} is gone. Put that back")));
    }
    for name in source::program_file_names(resume.program) {
        let mut command = Command::new(name);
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
