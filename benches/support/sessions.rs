//! Writes sessions for the benchmarks.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

pub fn write(path: &Path, records: impl IntoIterator<Item = Value>) -> super::Result<PathBuf> {
    let mut out = BufWriter::new(std::fs::File::create(path)?);
    records.into_iter().try_for_each(|record| writeln!(out, "{record}"))?;
    Ok(out.flush().map(|()| path.to_owned())?)
}

/// Claude Code's entries for messages, each a role and its content.
pub fn claude<'a>(messages: impl IntoIterator<Item = (&'a str, Value)>) -> impl Iterator<Item = Value> {
    messages.into_iter().enumerate().map(|(n, (role, content))| {
        let message = json!({"id": format!("m{n}"), "role": role, "content": content});
        let parent = n.checked_sub(1).map(|n| n.to_string());
        json!({"type": role, "uuid": n.to_string(), "parentUuid": parent, "cwd": "/app", "sessionId": "s", "message": message})
    })
}

/// Copilot's events, each a type and its data, after the one that starts a session.
pub fn events<'a>(events: impl IntoIterator<Item = (&'a str, Value)>) -> impl Iterator<Item = Value> {
    const TIME: &str = "2026-03-08T20:00:00Z";
    let id = |n: usize| uuid::Uuid::from_u128(n as u128).to_string();
    let start = json!({
        "sessionId": id(0), "version": 1, "producer": "copilot-agent", "copilotVersion": "1.0.102", "startTime": TIME,
        "context": {"cwd": "/app"},
    });
    [("session.start", start)].into_iter().chain(events).enumerate().map(move |(n, (kind, data))| {
        json!({"type": kind, "data": data, "id": id(n), "timestamp": TIME, "parentId": n.checked_sub(1).map(id)})
    })
}

/// The first record of a chat in VS Code's Local store.
pub fn chat(requests: impl IntoIterator<Item = Value>) -> Value {
    let requests: Value = requests.into_iter().collect();
    json!({"kind": 0, "v": {"version": 3, "sessionId": "s", "responderUsername": "GitHub Copilot", "requests": requests}})
}

/// A request of such a chat, with one round for each call. A call is an id, a command and its output.
pub fn request(prompt: &str, calls: impl IntoIterator<Item = (String, String, String)>, reply: &str) -> Value {
    let mut shown = Vec::new();
    let mut rounds = Vec::new();
    let mut results = serde_json::Map::new();
    for (id, command, output) in calls {
        shown.push(json!({"kind": "toolInvocationSerialized", "toolId": "run_in_terminal", "toolCallId": id}));
        let call = json!({"name": "run_in_terminal", "arguments": json!({"command": command}).to_string(), "id": id});
        rounds.push(json!({"id": id, "response": "", "toolCalls": [call]}));
        results.insert(id, json!({"$mid": 20, "content": [{"$mid": 21, "value": output}]}));
    }
    shown.push(json!({"value": reply}));
    rounds.push(json!({"id": "last", "response": reply, "toolCalls": []}));
    let metadata = json!({"toolCallRounds": rounds, "toolCallResults": results});
    json!({"requestId": prompt, "message": {"text": prompt, "parts": []}, "response": shown, "result": {"metadata": metadata}})
}
