//! The `plugin` commands.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde_json::json;

use super::{Context, output};
use crate::model::SourceKind;
use crate::plugin::{self, Status};
use crate::settings::Setup;
use crate::{Error, Result, text};

#[derive(clap::Subcommand)]
pub enum PluginCommand {
    /// Put the plugin into a client, through that client's own plugin commands
    Install {
        #[arg(ignore_case = true)]
        client: SourceKind,
    },
    /// Take the plugin out of a client
    Remove {
        #[arg(ignore_case = true)]
        client: SourceKind,
    },
    /// Say for each client whether the plugin is installed, can load, and how it last ran
    Status,
    /// What an installed plugin calls, with its event on stdin
    #[command(hide = true)]
    Run {
        client: SourceKind,
        #[arg(long)]
        protocol: u64,
        /// Threadtrim's own folder, as it was when the plugin was installed
        #[arg(long)]
        data: PathBuf,
    },
}

pub fn run(context: &Context, command: PluginCommand) -> Result<()> {
    match command {
        PluginCommand::Install { client } => {
            let status = plugin::install(&context.setup, client)?;
            let warnings = Vec::from_iter(status.problem.clone());
            context.success(&status, &warnings, || format!("Installed. {}", client.plugin_description()))
        }
        PluginCommand::Remove { client } => {
            let status = plugin::remove(&context.setup, client)?;
            context.success(&status, &[], || format!("{} is without the plugin from its next start.", client.label()))
        }
        PluginCommand::Status => {
            let clients = plugin::status(&context.setup);
            context.success(&json!({"clients": clients}), &[], || clients.iter().map(describe).collect())
        }
        PluginCommand::Run { client, protocol, data } => {
            let mut event = Vec::new();
            io::stdin().read_to_end(&mut event).map_err(|error| Error::io("read", Path::new("the event"), error))?;
            // The client's environment need not be the one in which the plugin was installed.
            let mut usual = context.setup.usual.clone();
            usual.data = data;
            let setup = Setup { forced: context.setup.forced.clone(), ..Setup::isolated(usual) };
            let answer = plugin::answer(&setup, client, protocol, &text::decode(&event), &context.progress);
            output::print_exact(format!("{answer}\n").as_bytes())
        }
    }
}

fn describe(status: &Status) -> String {
    let mut lines =
        format!("{}: {}\n", status.client.label(), if status.installed { "installed" } else { "not installed" });
    if let Some(problem) = &status.problem {
        lines += &format!("  It cannot run: {problem}\n");
    }
    match &status.last_run {
        Some(run) => lines += &format!("  Last run, {}: {}\n", text::local_time(run.time), run.message),
        None if status.installed => lines += "  It has not run yet.\n",
        None => {}
    }
    lines
}
