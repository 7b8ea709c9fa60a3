//! Scripts as Codex would have stored them.

use std::path::Path;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::generator::Generator;
use super::script::{Script, ScriptTool, ScriptTurn, ShellResult};
use super::{UsageCounter, json_lines, write_dated};
use crate::Result;

const MODEL: &str = "gpt-5.5";
const WINDOW: u64 = 258_400;

/// Writes one thread below Codex's folder.
pub fn write(home: &Path, script: &Script) -> Result<()> {
    let mut generator = script.generator();
    let began = script.time_of(0);
    let id = generator.uuid();
    let mut log = DemoRollout { id: &id, generator, usage: UsageCounter::new(), time: began, lines: Vec::new() };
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

struct DemoRollout<'a> {
    id: &'a str,
    generator: Generator,
    usage: UsageCounter,
    time: Timestamp,
    lines: Vec<Value>,
}

impl DemoRollout<'_> {
    fn push(&mut self, kind: &str, payload: Value) {
        self.lines.push(json!({"timestamp": self.time, "ordinal": self.lines.len(), "type": kind, "payload": payload}));
    }

    fn message(&mut self, role: &str, part: &str, text: &str) {
        self.usage.add_text(text);
        self.push("response_item", json!({"type": "message", "role": role, "content": [{"type": part, "text": text}]}));
    }

    fn item_completed(&mut self, task: &str, kind: &str, part: Value) {
        let item = json!({"type": kind, "id": self.generator.uuid(), "content": [part]});
        self.push("event_msg", json!({"type": "item_completed", "thread_id": self.id, "turn_id": task, "item": item}));
    }

    /// Records the request that was sent when the conversation had `input` tokens.
    fn token_count(&mut self, input: u64) {
        let total = self.usage.tokens();
        let usage = json!({"input_tokens": input, "output_tokens": total - input, "total_tokens": total});
        let info = json!({"last_token_usage": usage, "model_context_window": WINDOW});
        self.push("event_msg", json!({"type": "token_count", "info": info}));
    }

    fn turn(&mut self, turn: &ScriptTurn, project: &str) {
        let task = self.generator.uuid();
        self.push("event_msg", json!({"type": "task_started", "turn_id": task, "model_context_window": WINDOW}));
        self.push("turn_context", json!({"cwd": project, "model": MODEL}));
        self.message("user", "input_text", turn.prompt);
        self.item_completed(&task, "UserMessage", json!({"type": "text", "text": turn.prompt}));
        if let Some(thought) = turn.thinking {
            let summary = json!([{"type": "summary_text", "text": thought}]);
            self.push("response_item", json!({"type": "reasoning", "summary": summary}));
        }
        for tools in &turn.rounds {
            self.round(tools);
        }
        let input = self.usage.tokens();
        let reply = self.generator.reply(turn);
        self.message("assistant", "output_text", &reply);
        self.item_completed(&task, "AgentMessage", json!({"type": "Text", "text": reply}));
        self.token_count(input);
        self.push("event_msg", json!({"type": "task_complete", "turn_id": task}));
    }

    fn round(&mut self, tools: &[ScriptTool]) {
        let input = self.usage.tokens();
        let mut results = Vec::new();
        for tool in tools {
            let mut call = self.describe(tool);
            let id = self.generator.id("call_");
            self.usage.add_call(&call);
            let code = u8::from(matches!(tool, ScriptTool::Shell { outcome: ShellResult::TestsFail(_), .. }));
            let output = format!("Exit code: {code}\nOutput:\n{}", self.generator.output(tool).unwrap_or_default());
            results.push((format!("{}_output", call["type"].as_str().unwrap_or_default()), id.clone(), output));
            call["call_id"] = id.into();
            self.push("response_item", call);
        }
        self.token_count(input);
        for (kind, id, output) in results {
            self.usage.add_text(&output);
            self.push("response_item", json!({"type": kind, "call_id": id, "output": output}));
        }
    }

    /// Codex does everything by a command or a patch.
    fn describe(&self, tool: &ScriptTool) -> Value {
        let function =
            |name, arguments: Value| json!({"type": "function_call", "name": name, "arguments": arguments.to_string()});
        let command = |line: &str| function("exec_command", json!({"cmd": line}));
        let patch = |body: String| json!({"type": "custom_tool_call", "name": "apply_patch", "input": format!("*** Begin Patch\n{body}*** End Patch")});
        let signed = |sign: char, text: &str| text.lines().map(|line| format!("{sign}{line}\n")).collect::<String>();
        match tool {
            ScriptTool::Read(path) => command(&format!("nl -ba {path}")),
            ScriptTool::Grep(word) => command(&format!("rg -n {word}")),
            ScriptTool::Write(path) => {
                patch(format!("*** Add File: {path}\n{}", signed('+', &self.generator.file(path))))
            }
            ScriptTool::Edit { path, old, new } => {
                patch(format!("*** Update File: {path}\n@@\n{}{}", signed('-', old), signed('+', new)))
            }
            ScriptTool::Shell { command: line, .. } => command(line),
            ScriptTool::Agent { task, .. } => function("spawn_agent", json!({"message": task})),
        }
    }
}
