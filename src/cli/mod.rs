//! The command line.

mod output;
mod recording;

use std::process::ExitCode;

use clap::Parser;

use crate::Roots;

#[derive(Parser)]
struct Cli {
    #[arg(long, global = true)]
    json: bool,
    #[arg(long, global = true)]
    vscode_dir: Option<std::path::PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    #[command(subcommand)]
    Recording(recording::Command),
}

/// Runs the command that the process was started with.
pub fn run() -> ExitCode {
    let cli = Cli::parse();
    let output = output::Output { json: cli.json };
    let mut roots = Roots::under(std::env::var_os("HOME").unwrap_or_default());
    roots.vscode.extend(cli.vscode_dir);
    let Command::Recording(command) = cli.command;
    match recording::run(command, &roots, output) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            output.failure(&error);
            ExitCode::from(error.code().exit_status())
        }
    }
}
