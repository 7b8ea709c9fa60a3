//! Invents an agent's work of a given size, and stores it as a client would.

use std::fs;
use std::path::PathBuf;

use serde_json::json;
use threadtrim::Roots;

use super::builders::claude::Log;
use super::builders::codex::Rollout;
use super::builders::copilot::{self, Request};
use super::builders::events::Events;
use super::{Result, json_lines};

const CALLS_IN_A_TURN: usize = 12;

#[derive(Clone, Copy)]
pub enum Format {
    Claude,
    CopilotEvents,
    CopilotChat,
    Codex,
}

impl Format {
    pub const ALL: [Self; 4] = [Self::Claude, Self::CopilotEvents, Self::CopilotChat, Self::Codex];

    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::CopilotEvents => "copilot-events",
            Self::CopilotChat => "copilot-chat",
            Self::Codex => "codex",
        }
    }

    /// Where the client keeps the session with this id.
    fn path(self, roots: &Roots, id: &str) -> PathBuf {
        match self {
            Self::Claude => roots.claude.join(format!("projects/-app/{id}.jsonl")),
            Self::CopilotEvents => roots.copilot.join(format!("session-state/{id}/events.jsonl")),
            Self::CopilotChat => roots.vscode[0].join(format!("workspaceStorage/app/chatSessions/{id}.jsonl")),
            Self::Codex => roots.codex.join(format!("sessions/2026/03/08/rollout-2026-03-08T20-00-00-{id}.jsonl")),
        }
    }

    fn file_content(self, id: &str, turns: &[Turn]) -> String {
        match self {
            Self::Claude => as_claude(turns),
            Self::CopilotEvents => as_events(turns),
            Self::CopilotChat => as_chat(turns),
            Self::Codex => as_codex(id, turns),
        }
    }
}

struct Turn {
    prompt: String,
    calls: Vec<ShellCall>,
    reply: String,
}

struct ShellCall {
    command: String,
    output: String,
}

/// Gives the same text in every run.
pub struct Generator(fastrand::Rng);

impl Default for Generator {
    fn default() -> Self {
        Self(fastrand::Rng::with_seed(1))
    }
}

impl Generator {
    /// Lines of code, from a vocabulary of 20,000 names.
    pub fn code(&mut self, lines: usize) -> String {
        let mut name = || format!("name_{}", self.0.u32(..20_000));
        (0..lines).map(|_| format!("    let {} = compute(\"{}\", &{});\n", name(), name(), name())).collect()
    }

    fn call(&mut self) -> ShellCall {
        let command = format!("cat src/part{}.rs", self.0.u64(..) % 500);
        let lines = self.0.usize(5..200);
        ShellCall { command, output: self.code(lines) }
    }

    fn turn(&mut self) -> Turn {
        let calls = (0..CALLS_IN_A_TURN).map(|_| self.call()).collect();
        let reply = format!("That is done, and the tests pass.\n\n```rust\n{}```", self.code(10));
        Turn { prompt: format!("Please carry out step {}.", self.0.u32(..)), calls, reply }
    }

    /// Writes a session of about this size into its client's storage.
    pub fn store(&mut self, roots: &Roots, format: Format, bytes: u64) -> Result<PathBuf> {
        let id = uuid::Uuid::from_u128(self.0.u128(..)).to_string();
        let turn_bytes = format.file_content(&id, &[Self::default().turn()]).len() as u64;
        let turns: Vec<Turn> = (0..bytes.div_ceil(turn_bytes)).map(|_| self.turn()).collect();
        let path = format.path(roots, &id);
        fs::create_dir_all(path.parent().ok_or("no folder")?)?;
        match format {
            Format::CopilotEvents => fs::write(path.with_file_name("workspace.yaml"), "cwd: /app\n")?,
            Format::CopilotChat => {
                fs::write(roots.vscode[0].join("workspaceStorage/app/workspace.json"), r#"{"folder":"file:///app"}"#)?;
            }
            Format::Claude | Format::Codex => {}
        }
        fs::write(&path, format.file_content(&id, &turns))?;
        Ok(path)
    }
}

fn as_claude(turns: &[Turn]) -> String {
    let mut log = Log::default();
    for turn in turns {
        log = log.prompt(&turn.prompt);
        for ShellCall { command, output } in &turn.calls {
            // Claude Code keeps a second copy of each output.
            let copy = json!({"toolUseResult": {"stdout": output}});
            log = log.tool("Bash", json!({"command": command}), output.as_str()).with(copy);
        }
        log = log.reply(&turn.reply);
    }
    log.text()
}

fn as_events(turns: &[Turn]) -> String {
    let mut events = Events::default();
    for turn in turns {
        events = events.prompt(&turn.prompt);
        for ShellCall { command, output } in &turn.calls {
            events = events.tool("bash", json!({"command": command}), output);
        }
        events = events.reply(&turn.reply);
    }
    events.text()
}

fn as_chat(turns: &[Turn]) -> String {
    let mut records = vec![json!({"kind": 0, "v": copilot::chat([])})];
    for turn in turns {
        let mut request = Request::new(&turn.prompt, false);
        for ShellCall { command, output } in &turn.calls {
            request.tool("run_in_terminal", &json!({"command": command}), output);
        }
        request.reply(&turn.reply);
        records.push(json!({"kind": 2, "k": ["requests"], "v": [request.0]}));
    }
    json_lines(records)
}

fn as_codex(id: &str, turns: &[Turn]) -> String {
    let mut rollout = Rollout::of(id);
    for turn in turns {
        rollout = rollout.prompt(&turn.prompt);
        for ShellCall { command, output } in &turn.calls {
            rollout = rollout.tool("exec_command", json!({"cmd": command}), output.as_str());
        }
        rollout = rollout.reply(&turn.reply);
    }
    rollout.text()
}
