//! The command line.

mod archive;
mod args;
mod browse;
mod clone;
mod output;
mod plugin;
mod recording;
mod resume;
#[cfg(feature = "serve")]
mod serve;
mod usage;
#[cfg(feature = "window")]
mod window;

use std::process::ExitCode;
use std::sync::Arc;

use clap::{CommandFactory, Parser};

use self::args::{Cli, Command, SessionArgs};
use self::output::Output;
use crate::catalog::Needle;
use crate::model::Conversation;
use crate::settings::Setup;
use crate::{Error, Progress, Result, catalog, demo};

/// Runs the command that the process was started with.
pub fn run() -> ExitCode {
    env_logger::Builder::from_env(env_logger::Env::new().filter_or("THREADTRIM_LOG", "off")).init();
    let json = std::env::args_os().take_while(|argument| argument != "--").any(|argument| argument == "--json");
    let output = Output { json };
    let outcome = match Cli::try_parse() {
        Ok(cli) => execute(cli, output),
        Err(error) if json && error.use_stderr() => {
            let message = error.to_string();
            let cause = message.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
            Err(Error::invalid(crate::text::one_line(cause, 400)))
        }
        Err(error) => error.exit(),
    };
    outcome.unwrap_or_else(|error| {
        output.failure(&error);
        ExitCode::from(error.code().exit_status())
    })
}

/// What every command works with.
struct Context {
    setup: Setup,
    output: Output,
    progress: Progress,
}

impl Context {
    fn open(&self, named: &SessionArgs) -> Result<Conversation> {
        self.setup.open(&catalog::locate(&self.setup.roots(), &named.session, named.source)?, &self.progress)
    }

    fn success(
        &self,
        data: &impl serde::Serialize,
        warnings: &[String],
        as_text: impl FnOnce() -> String,
    ) -> Result<()> {
        self.output.success(data, &[&self.setup.warnings, warnings].concat(), as_text)
    }
}

/// Keeps a session in memory until the process ends, which frees it at one stroke. Dropping it piece by piece would take
/// a tenth of a command's time. One from the archive is dropped all the same, since that deletes its unpacked files.
fn leak_until_exit(session: Conversation) -> Arc<Conversation> {
    let session = Arc::new(session);
    if session.archived.is_none() {
        std::mem::forget(Arc::clone(&session));
    }
    session
}

fn execute(cli: Cli, output: Output) -> Result<ExitCode> {
    let scratch = cli.demo.then(demo::Scratch::new).transpose()?;
    let mut setup = match &scratch {
        Some(scratch) => scratch.setup(Setup::process_variables()),
        None => Setup::from_env(cli.folders.clone())?,
    };
    setup.forced_estimator = cli.estimator;
    // The window does this in the background, and a change to the archive is not to be undone as it is made.
    // A client that waits for its plugin must not wait for the archive too.
    let is_exempt = matches!(
        cli.command,
        None | Some(Command::Open(_) | Command::Archive(_) | Command::Plugin(_) | Command::Completions { .. })
    );
    if setup.settings.archive_all && !is_exempt {
        let added = catalog::archive_all(&setup.roots(), &Progress::default());
        setup
            .warnings
            .extend(added.map_or_else(|error| vec![format!("not archived: {error}")], |added| added.all_warnings()));
    }
    // Other commands give these warnings with their answer, if they come to one.
    let mut pending_warnings = setup.warnings.clone();
    if matches!(cli.command, Some(Command::Recording(_) | Command::Completions { .. })) {
        output::warn(&std::mem::take(&mut pending_warnings));
    }
    let outcome = dispatch(cli, Context { setup, output, progress: Progress::default() });
    if outcome.is_err() {
        output::warn(&pending_warnings);
    }
    outcome
}

fn dispatch(cli: Cli, context: Context) -> Result<ExitCode> {
    match cli.command {
        #[cfg(feature = "window")]
        None => window::open(context.setup, None, cli.demo),
        #[cfg(not(feature = "window"))]
        None | Some(Command::Open(_)) => left_out("window"),
        #[cfg(feature = "window")]
        Some(Command::Open(named)) => window::open(context.setup, Some(&named), cli.demo),
        Some(Command::Projects { source }) => browse::projects(&context, source),
        Some(Command::Sessions(scope)) => browse::sessions(&context, &scope),
        Some(Command::Show { session, steps, items }) => {
            browse::show(&context, &session, browse::ShowOptions { steps, items })
        }
        Some(Command::Usage(arguments)) => usage::run(&context, &arguments),
        Some(Command::Clone { session, flags }) => clone::run(&context, &session, *flags),
        Some(Command::Continue(mut arguments)) => {
            // The demo's sessions are gone when this process ends.
            arguments.print |= cli.demo || cli.json;
            return resume::run(&context, *arguments);
        }
        Some(Command::Plugin(_)) if cli.demo => Err(Error::invalid("the demo has no client to put a plugin into")),
        Some(Command::Plugin(command)) => plugin::run(&context, command),
        Some(Command::Discard(named)) => clone::discard(&context, &named),
        Some(Command::Check(named)) => return browse::check(&context, &named),
        Some(Command::Search { text, scope, tools, all_words }) => {
            let needle = if all_words { Needle::words(&text) } else { Needle::new(&text) };
            needle.and_then(|needle| browse::search(&context, &needle, &scope, tools))
        }
        Some(Command::Export { session, format, options, out, force }) => {
            browse::export(&context, &session, format, &options, out.as_deref(), force)
        }
        Some(Command::Archive(command)) => archive::run(&context, command),
        Some(Command::Recording(command)) => recording::run(command, &context.setup.roots(), context.output),
        #[cfg(feature = "serve")]
        Some(Command::Serve { port, token }) => serve::run(context, port, token),
        #[cfg(not(feature = "serve"))]
        Some(Command::Serve { .. }) => left_out("serve"),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "threadtrim", &mut script);
            output::print_exact(&script)
        }
    }?;
    Ok(ExitCode::SUCCESS)
}

#[cfg(not(all(feature = "window", feature = "serve")))]
fn left_out(feature: &str) -> Result<()> {
    Err(Error::invalid(format!("this build has no `{feature}` feature; `threadtrim --help` lists the other commands")))
}
