//! The `recording` commands.

use super::output::Output;
use crate::{Result, Roots};

/// List, inspect, slice and make workspace recordings.
#[derive(Debug, clap::Subcommand)]
pub enum Command {}

pub fn run(command: Command, _roots: &Roots, _output: Output) -> Result<()> {
    match command {}
}
