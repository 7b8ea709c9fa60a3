//! Scripts as Copilot's command line would have stored them.

use std::path::Path;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::generator::Generator;
use super::script::{Script, ScriptTool};
use super::{UsageCounter, json_lines, write_dated};
use crate::Result;

const MODEL: &str = "claude-sonnet-4.5";

/// Writes one session below Copilot's folder.
pub fn write(home: &Path, script: &Script) -> Result<()> {
    let mut log = DemoEventLog {
        script,
        generator: script.generator(),
        usage: UsageCounter::new(),
        time: script.time_of(0),
        events: Vec::new(),
    };
    let id = log.generator.uuid();
    log.push(
        "session.start",
        json!({
            "sessionId": id, "version": 1, "producer": "copilot-agent", "copilotVersion": "1.0.102",
            "startTime": log.time, "selectedModel": MODEL, "context": {"cwd": script.project},
        }),
    );
    for (index, turn) in script.turns.iter().enumerate() {
        log.time = script.time_of(index);
        let sent = format!("<current_datetime>{}</current_datetime>\n\n{}", log.time, turn.prompt);
        log.usage.add_text(&sent);
        log.push("user.message", json!({"content": turn.prompt, "transformedContent": sent}));
        for tools in &turn.rounds {
            log.step("", tools);
        }
        let reply = log.generator.reply(turn);
        log.step(&reply, &[]);
    }
    let folder = home.join("session-state").join(&id);
    let description =
        format!("id: {id}\ncwd: {}\nclient_name: github/cli\nname: {}\n", script.project, json!(script.title));
    write_dated(&folder.join("workspace.yaml"), &description, script.ended)?;
    write_dated(&folder.join("events.jsonl"), &json_lines(&log.events), script.ended)
}

struct DemoEventLog<'a> {
    script: &'a Script,
    generator: Generator,
    usage: UsageCounter,
    time: Timestamp,
    events: Vec<Value>,
}

impl DemoEventLog<'_> {
    fn push(&mut self, kind: &str, data: Value) {
        let parent = self.events.last().map(|last| last["id"].clone());
        self.events.push(
            json!({"type": kind, "data": data, "id": self.generator.uuid(), "timestamp": self.time, "parentId": parent}),
        );
    }

    fn step(&mut self, text: &str, tools: &[ScriptTool]) {
        let calls: Vec<(String, (&str, Value))> =
            tools.iter().map(|tool| (self.generator.id("toolu_01"), self.describe(tool))).collect();
        let input = self.usage.tokens();
        self.usage.add_text(text);
        for (_, (_, arguments)) in &calls {
            self.usage.add_call(arguments);
        }
        let usage =
            json!({"inputTokens": input, "outputTokens": self.usage.tokens() - input, "maxPromptTokens": 168_000});
        let requests =
            calls.iter().map(|(id, (name, arguments))| json!({"toolCallId": id, "name": name, "arguments": arguments}));
        let reply = json!({"messageId": self.generator.uuid(), "model": MODEL, "content": text, "toolRequests": requests.collect::<Value>()});
        self.push("assistant.turn_start", json!({"turnId": "0"}));
        self.push("session.usage_record", json!({"usage": usage}));
        self.push("assistant.message", reply);
        for (tool, (id, _)) in tools.iter().zip(calls) {
            let output = self.generator.output(tool).unwrap_or_default();
            self.usage.add_text(&output);
            self.push(
                "tool.execution_complete",
                json!({"toolCallId": id, "success": true, "result": {"content": output}}),
            );
        }
        self.push("assistant.turn_end", json!({"turnId": "0"}));
    }

    /// A tool's name and its arguments.
    fn describe(&self, tool: &ScriptTool) -> (&'static str, Value) {
        let absolute = |path| self.script.absolute(path);
        match tool {
            ScriptTool::Read(path) => ("view", json!({"path": absolute(path)})),
            ScriptTool::Grep(word) => ("grep", json!({"pattern": word})),
            ScriptTool::Write(path) => {
                ("create", json!({"path": absolute(path), "file_text": self.generator.file(path)}))
            }
            ScriptTool::Edit { path, old, new } => {
                ("edit", json!({"path": absolute(path), "old_str": old, "new_str": new}))
            }
            ScriptTool::Shell { command, .. } => ("bash", json!({"command": command})),
            ScriptTool::Agent { task, .. } => ("task", json!({"description": task, "prompt": task})),
        }
    }
}
