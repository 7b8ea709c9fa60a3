//! Scripts as Codex would have stored them.

use std::path::Path;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::filler::Filler;
use super::script::{Outcome, Script, Tool, Turn};
use super::{Meter, json_lines, write_dated};
use crate::Result;

const MODEL: &str = "gpt-5.5";
const WINDOW: u64 = 258_400;

/// Writes one thread below Codex's folder.
pub fn write(home: &Path, script: &Script) -> Result<()> {
    let mut filler = script.filler();
    let began = script.time_of(0);
    let id = filler.uuid();
    let mut log = Log { id: &id, filler, meter: Meter::new(), time: began, lines: Vec::new() };
    log.push(
        "session_meta",
        json!({
            "id": id, "timestamp": began, "cwd": script.project, "originator": "codex-tui", "cli_version": "0.177.3",
            "source": "cli", "model_provider": "openai", "history_mode": "paginated",
        }),
    );
    log.push("event_msg", json!({"type": "thread_name_updated", "thread_id": id, "thread_name": script.title}));
    for (index, turn) in script.turns.iter().enumerate() {
        log.time = script.time_of(index);
        log.turn(turn, &script.project);
    }
    let name = began.strftime("sessions/%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S");
    write_dated(&home.join(format!("{name}-{id}.jsonl")), &json_lines(&log.lines), script.ended)
}

struct Log<'a> {
    id: &'a str,
    filler: Filler,
    meter: Meter,
    time: Timestamp,
    lines: Vec<Value>,
}

impl Log<'_> {
    fn push(&mut self, kind: &str, payload: Value) {
        self.lines.push(json!({"timestamp": self.time, "ordinal": self.lines.len(), "type": kind, "payload": payload}));
    }

    fn message(&mut self, role: &str, part: &str, text: &str) {
        self.meter.add_text(text);
        self.push("response_item", json!({"type": "message", "role": role, "content": [{"type": part, "text": text}]}));
    }

    fn display(&mut self, task: &str, kind: &str, part: Value) {
        let item = json!({"type": kind, "id": self.filler.uuid(), "content": [part]});
        self.push("event_msg", json!({"type": "item_completed", "thread_id": self.id, "turn_id": task, "item": item}));
    }

    /// Records the request that was sent when the meter stood at `input`.
    fn count(&mut self, input: u64) {
        let total = self.meter.tokens();
        let usage = json!({"input_tokens": input, "output_tokens": total - input, "total_tokens": total});
        let info = json!({"last_token_usage": usage, "model_context_window": WINDOW});
        self.push("event_msg", json!({"type": "token_count", "info": info}));
    }

    fn turn(&mut self, turn: &Turn, project: &str) {
        let task = self.filler.uuid();
        self.push("event_msg", json!({"type": "task_started", "turn_id": task, "model_context_window": WINDOW}));
        self.push("turn_context", json!({"cwd": project, "model": MODEL}));
        self.message("user", "input_text", turn.prompt);
        self.display(&task, "UserMessage", json!({"type": "text", "text": turn.prompt}));
        if let Some(thought) = turn.thinking {
            let summary = json!([{"type": "summary_text", "text": thought}]);
            self.push("response_item", json!({"type": "reasoning", "summary": summary}));
        }
        for tools in &turn.rounds {
            self.round(tools);
        }
        let input = self.meter.tokens();
        let reply = self.filler.reply(turn);
        self.message("assistant", "output_text", &reply);
        self.display(&task, "AgentMessage", json!({"type": "Text", "text": reply}));
        self.count(input);
        self.push("event_msg", json!({"type": "task_complete", "turn_id": task}));
    }

    fn round(&mut self, tools: &[Tool]) {
        let input = self.meter.tokens();
        let mut results = Vec::new();
        for tool in tools {
            let mut call = self.describe(tool);
            let id = self.filler.id("call_");
            self.meter.add_call(&call);
            let code = u8::from(matches!(tool, Tool::Shell { outcome: Outcome::TestsFail(_), .. }));
            let output = format!("Exit code: {code}\nOutput:\n{}", self.filler.output(tool).unwrap_or_default());
            results.push((format!("{}_output", call["type"].as_str().unwrap_or_default()), id.clone(), output));
            call["call_id"] = id.into();
            self.push("response_item", call);
        }
        self.count(input);
        for (kind, id, output) in results {
            self.meter.add_text(&output);
            self.push("response_item", json!({"type": kind, "call_id": id, "output": output}));
        }
    }

    /// Codex does everything by a command or a patch.
    fn describe(&self, tool: &Tool) -> Value {
        let function =
            |name, arguments: Value| json!({"type": "function_call", "name": name, "arguments": arguments.to_string()});
        let command = |line: &str| function("exec_command", json!({"cmd": line}));
        let patch = |body: String| json!({"type": "custom_tool_call", "name": "apply_patch", "input": format!("*** Begin Patch\n{body}*** End Patch")});
        let signed = |sign: char, text: &str| text.lines().map(|line| format!("{sign}{line}\n")).collect::<String>();
        match tool {
            Tool::Read(path) => command(&format!("nl -ba {path}")),
            Tool::Grep(word) => command(&format!("rg -n {word}")),
            Tool::Write(path) => patch(format!("*** Add File: {path}\n{}", signed('+', &self.filler.file(path)))),
            Tool::Edit { path, old, new } => {
                patch(format!("*** Update File: {path}\n@@\n{}{}", signed('-', old), signed('+', new)))
            }
            Tool::Shell { command: line, .. } => command(line),
            Tool::Agent { task, .. } => function("spawn_agent", json!({"message": task})),
        }
    }
}
