//! Invents an agent's work of a given size, and stores it as a client would.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use threadtrim::Roots;

use super::{Result, sessions};

pub const FORMATS: [&str; 4] = ["claude", "copilot-events", "copilot-chat", "codex"];

const CALLS_IN_A_TURN: usize = 12;

/// An id, a command and its output.
type Call = (String, String, String);

/// Gives the records of a store for some turns.
type Format = fn(Vec<Turn>) -> Vec<Value>;

struct Turn {
    prompt: String,
    calls: Vec<Call>,
    reply: String,
}

pub struct Work(fastrand::Rng);

impl Default for Work {
    fn default() -> Self {
        Self(fastrand::Rng::with_seed(1))
    }
}

impl Work {
    /// Lines of code, from a vocabulary of 20,000 names.
    pub fn code(&mut self, lines: usize) -> String {
        let mut name = || format!("name_{}", self.0.u32(..20_000));
        (0..lines).map(|_| format!("    let {} = compute(\"{}\", &{});\n", name(), name(), name())).collect()
    }

    fn turn(&mut self) -> Turn {
        let call = |_| {
            let id = self.0.u64(..);
            let lines = self.0.usize(5..200);
            (format!("call{id}"), format!("cat src/part{}.rs", id % 500), self.code(lines))
        };
        let calls = (0..CALLS_IN_A_TURN).map(call).collect();
        let reply = format!("That is done, and the tests pass.\n\n```rust\n{}```", self.code(10));
        Turn { prompt: format!("Please carry out step {}.", self.0.u32(..)), calls, reply }
    }

    /// Writes a session of about this size into its client's storage.
    pub fn store(&mut self, roots: &Roots, format: &str, bytes: u64) -> Result<PathBuf> {
        let id = uuid::Uuid::from_u128(self.0.u128(..));
        let (path, write): (PathBuf, Format) = match format {
            "claude" => (roots.claude.join(format!("projects/-app/{id}.jsonl")), as_claude),
            "copilot-events" => (roots.copilot.join(format!("session-state/{id}/events.jsonl")), as_events),
            "codex" => {
                (roots.codex.join(format!("sessions/2026/03/08/rollout-2026-03-08T20-00-00-{id}.jsonl")), as_codex)
            }
            _ => (roots.vscode[0].join(format!("workspaceStorage/app/chatSessions/{id}.jsonl")), as_chat),
        };
        let sample = Work::default().turn();
        let turn_bytes: usize = write(vec![sample]).iter().map(|record| record.to_string().len()).sum();
        let turns = (0..bytes.div_ceil(turn_bytes as u64)).map(|_| self.turn()).collect();
        fs::create_dir_all(path.parent().ok_or("no folder")?)?;
        match format {
            "copilot-events" => fs::write(path.with_file_name("workspace.yaml"), "cwd: /app\n")?,
            "copilot-chat" => {
                fs::write(roots.vscode[0].join("workspaceStorage/app/workspace.json"), r#"{"folder":"file:///app"}"#)?;
            }
            _ => {}
        }
        sessions::write(&path, write(turns))
    }
}

fn as_claude(turns: Vec<Turn>) -> Vec<Value> {
    let mut messages = Vec::new();
    for Turn { prompt, calls, reply } in turns {
        messages.push(("user", json!(prompt)));
        for (id, command, output) in calls {
            messages.push((
                "assistant",
                json!([{"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}]),
            ));
            messages.push(("user", json!([{"type": "tool_result", "tool_use_id": id, "content": output}])));
        }
        messages.push(("assistant", json!([{"type": "text", "text": reply}])));
    }
    let with_copy = |mut entry: Value| {
        if let Some(output) = entry.pointer("/message/content/0/content").cloned() {
            entry["toolUseResult"] = json!({"stdout": output});
        }
        entry
    };
    sessions::claude(messages).map(with_copy).collect()
}

fn as_events(turns: Vec<Turn>) -> Vec<Value> {
    let mut events = Vec::new();
    for Turn { prompt, calls, reply } in turns {
        events.push(("user.message", json!({"content": prompt})));
        for (id, command, output) in calls {
            let call = json!({"toolCallId": id, "name": "bash", "arguments": {"command": command}});
            events.push(("assistant.message", json!({"messageId": id, "content": "", "toolRequests": [call]})));
            let result = json!({"content": output, "detailedContent": output});
            events.push(("tool.execution_complete", json!({"toolCallId": id, "success": true, "result": result})));
        }
        events.push(("assistant.message", json!({"messageId": prompt, "content": reply, "toolRequests": []})));
    }
    sessions::events(events).collect()
}

fn as_chat(turns: Vec<Turn>) -> Vec<Value> {
    let push = |turn: Turn| json!({"kind": 2, "k": ["requests"], "v": [sessions::request(&turn.prompt, turn.calls, &turn.reply)]});
    [sessions::chat([])].into_iter().chain(turns.into_iter().map(push)).collect()
}

fn as_codex(turns: Vec<Turn>) -> Vec<Value> {
    let message =
        |role, kind, text: &str| json!({"type": "message", "role": role, "content": [{"type": kind, "text": text}]});
    let mut lines =
        vec![("session_meta", json!({"id": uuid::Uuid::new_v4().to_string(), "cwd": "/app", "source": "cli"}))];
    for Turn { prompt, calls, reply } in turns {
        lines.push(("event_msg", json!({"type": "task_started"})));
        lines.push(("response_item", message("user", "input_text", &prompt)));
        lines.push(("event_msg", json!({"type": "user_message", "message": prompt})));
        for (id, command, output) in calls {
            let arguments = json!({"cmd": command}).to_string();
            let call = json!({"type": "function_call", "name": "exec_command", "arguments": arguments, "call_id": id});
            lines.push(("response_item", call));
            lines.push(("response_item", json!({"type": "function_call_output", "call_id": id, "output": output})));
        }
        lines.push(("response_item", message("assistant", "output_text", &reply)));
    }
    let line = |(kind, payload)| json!({"timestamp": "2026-03-08T20:00:00.000Z", "type": kind, "payload": payload});
    lines.into_iter().map(line).collect()
}
