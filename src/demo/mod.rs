//! Invented sessions in the real file formats, for a first look and for tests.
//!
//! The conversations are scripts under `assets/demo`. [`generator`] makes up what their tools print.

mod claude;
mod codex;
mod copilot;
mod copilot_events;
mod generator;
mod recording;
mod script;

use std::path::Path;

use jiff::Timestamp;

use crate::files::{self, Existing};
use crate::settings::{Setup, Variables};
use crate::{Result, Roots};

const CLAUDE_SCRIPTS: [&str; 2] =
    [include_str!("../../assets/demo/checkout.txt"), include_str!("../../assets/demo/claude.txt")];
const CODEX_SCRIPTS: &str = include_str!("../../assets/demo/codex.txt");
const COPILOT_SCRIPTS: &str = include_str!("../../assets/demo/copilot.txt");
const COPILOT_EVENTS_SCRIPTS: &str = include_str!("../../assets/demo/copilot-events.txt");

/// Writes the sample sessions below `roots`, the newest a few minutes before `now`. Equal times give equal files.
pub fn write(roots: &Roots, now: Timestamp) -> Result<()> {
    let scripts: Vec<_> = CLAUDE_SCRIPTS.into_iter().flat_map(|text| script::parse(text, now)).collect();
    for script in &scripts {
        claude::write(&roots.claude, script)?;
    }
    recording::write(roots, scripts.first().expect("the demo has a Claude Code script"))?;
    if let Some(user_folder) = roots.vscode.first() {
        copilot::write(user_folder, &script::parse(COPILOT_SCRIPTS, now))?;
    }
    for script in script::parse(CODEX_SCRIPTS, now) {
        codex::write(&roots.codex, &script)?;
    }
    for script in script::parse(COPILOT_EVENTS_SCRIPTS, now) {
        copilot_events::write(&roots.copilot, &script)?;
    }
    Ok(())
}

/// The sample sessions in a temporary folder, which goes when this is dropped.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("threadtrim-demo-").tempdir();
        let folder = folder.map_err(|error| crate::Error::io("create a folder in", &std::env::temp_dir(), error))?;
        write(&Roots::under(folder.path()), Timestamp::now())?;
        Ok(Self(folder))
    }

    /// It shares nothing with the user's own folders or settings. `variables` let a provider be tried on it.
    pub fn setup(&self, variables: Variables) -> Setup {
        Setup { variables, ..Setup::isolated(Roots::under(self.0.path())) }
    }
}

/// Writes a new file with its folders, dated as if the client had written it.
fn write_dated(path: &Path, content: &str, modified: Timestamp) -> Result<()> {
    if let Some(folder) = path.parent() {
        files::create_private_dir(folder)?;
    }
    files::Staged::write(path, |out| out.write_all(content.as_bytes()))?.publish_unsynced(Existing::Refuse)?;
    let modified = modified.try_into().unwrap_or(std::time::UNIX_EPOCH);
    let dated = std::fs::File::options().write(true).open(path).and_then(|file| file.set_modified(modified));
    dated.map_err(|error| crate::Error::io("write", path, error))
}

/// One JSON value a line.
fn json_lines(values: &[serde_json::Value]) -> String {
    values.iter().map(|value| format!("{value}\n")).collect()
}

/// The usage that an API would report as a conversation grows.
struct UsageCounter {
    tokens: f64,
}

impl UsageCounter {
    /// The tokens of the system prompt and the tool definitions.
    const OVERHEAD_TOKENS: f64 = 18_000.0;
    /// The tokens of a call's name, id and markup.
    const CALL_TOKENS: f64 = 70.0;
    const BYTES_PER_TOKEN: f64 = 3.3;

    fn new() -> Self {
        Self { tokens: Self::OVERHEAD_TOKENS }
    }

    fn add_text(&mut self, text: &str) {
        self.tokens += text.len() as f64 / Self::BYTES_PER_TOKEN;
    }

    fn add_call(&mut self, input: &serde_json::Value) {
        self.add_text(&input.to_string());
        self.tokens += Self::CALL_TOKENS;
    }

    fn tokens(&self) -> u64 {
        self.tokens as u64
    }
}
