//! A script as Claude Code 2.1 would have logged it.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::generator::Generator;
use super::script::{LiteralCall, Script, ScriptTool, ScriptTurn, ShellResult};
use super::{UsageCounter, json_lines, write_dated};
use crate::Result;

const SCREENSHOT: &[u8] = include_bytes!("../../assets/demo/phone.png");
/// What a hidden thought costs, as the length of its signature.
const SIGNATURE_BYTES: usize = 900;

/// Writes the session and the logs of its subagents below Claude Code's config folder.
pub fn write(config: &Path, script: &Script) -> Result<()> {
    let mut generator = script.generator();
    let id = generator.uuid();
    let mut log = DemoClaudeLog::new(script, &id, generator, None);
    for (index, turn) in script.turns.iter().enumerate() {
        log.clock = script.time_of(index);
        log.turn(turn, script.turns.get(index + 1));
    }
    log.entries.push(json!({"type": "ai-title", "aiTitle": script.title, "sessionId": id}));

    let folder = config.join("projects").join(script.project.replace(|c: char| !c.is_ascii_alphanumeric(), "-"));
    for (agent, entries) in &log.subagents {
        let path = folder.join(&id).join("subagents").join(format!("agent-{agent}.jsonl"));
        write_dated(&path, &json_lines(entries), script.ended)?;
    }
    write_dated(&folder.join(format!("{id}.jsonl")), &json_lines(&log.entries), script.ended)
}

#[derive(Clone, Copy)]
enum DemoThinking {
    Shown(&'static str),
    /// The log has only a long signature, and no text.
    Hidden,
}

impl DemoThinking {
    fn text(self) -> &'static str {
        match self {
            Self::Shown(text) => text,
            Self::Hidden => "",
        }
    }
}

/// One chain of entries being written.
struct DemoClaudeLog<'a> {
    script: &'a Script,
    session_id: &'a str,
    /// Set in a subagent's log.
    agent_id: Option<String>,
    generator: Generator,
    usage: UsageCounter,
    clock: Timestamp,
    /// The uuid of the latest entry.
    leaf: Option<String>,
    /// What the model says before its next call.
    narration: Option<String>,
    entries: Vec<Value>,
    subagents: Vec<(String, Vec<Value>)>,
}

impl<'a> DemoClaudeLog<'a> {
    fn new(script: &'a Script, session_id: &'a str, generator: Generator, agent_id: Option<String>) -> Self {
        Self {
            script,
            session_id,
            agent_id,
            generator,
            usage: UsageCounter::new(),
            clock: script.ended,
            leaf: None,
            narration: None,
            entries: Vec::new(),
            subagents: Vec::new(),
        }
    }

    fn prompt(&mut self, turn: &ScriptTurn) {
        self.usage.add_text(turn.prompt);
        let content = if turn.has_image {
            let source = json!({"type": "base64", "media_type": "image/png", "data": STANDARD.encode(SCREENSHOT)});
            json!([{"type": "text", "text": turn.prompt}, {"type": "image", "source": source}])
        } else {
            json!(turn.prompt)
        };
        self.push(json!({"type": "user", "message": {"role": "user", "content": content}}));
    }

    fn turn(&mut self, turn: &ScriptTurn, next: Option<&ScriptTurn>) {
        let mut thinking = turn.thinking.map(DemoThinking::Shown);
        if turn.prompt.is_empty() {
            thinking = thinking.or(Some(DemoThinking::Hidden));
        } else {
            self.prompt(turn);
        }
        for LiteralCall { name, input, output } in &turn.calls {
            let id = self.generator.id("toolu_01");

            self.reply(
                thinking.take(),
                vec![json!({"type": "tool_use", "id": id, "name": name, "input": input})],
                "tool_use",
            );
            self.usage.add_text(output);
            let result = json!({"tool_use_id": id, "type": "tool_result", "content": output});
            self.push(json!({"type": "user", "message": {"role": "user", "content": [result]}}));
        }
        for round in &turn.rounds {
            self.round(thinking.take(), round);
        }
        let reply = self.generator.reply(turn);
        if next.is_some_and(|next| next.prompt.is_empty()) {
            self.narration = Some(reply);
        } else if !reply.is_empty() {
            self.reply(thinking, vec![json!({"type": "text", "text": reply})], "end_turn");
        }
        if let Some(summary) = turn.compaction {
            self.compact(summary);
        }
    }

    fn round(&mut self, thinking: Option<DemoThinking>, tools: &[ScriptTool]) {
        let calls: Vec<Value> = tools.iter().map(|tool| self.call(tool)).collect();
        let uuids = self.reply(thinking, calls.clone(), "tool_use");
        for ((tool, call), uuid) in tools.iter().zip(calls).zip(uuids) {
            let Some(output) = self.generator.output(tool) else { continue };
            self.usage.add_text(&output);
            let failed = matches!(tool, ScriptTool::Shell { outcome: ShellResult::TestsFail(_), .. });
            let result =
                json!({"tool_use_id": call["id"], "type": "tool_result", "content": output, "is_error": failed});
            let mut entry = json!({"type": "user", "message": {"role": "user", "content": [result]}});
            if let ScriptTool::Agent { task, answer } = tool {
                entry["toolUseResult"] = json!({"status": "completed", "agentId": self.subagent(task, answer)});
            }
            // Each parallel result hangs off its own call.
            self.leaf = Some(uuid);
            self.push(entry);
        }
    }

    fn call(&mut self, tool: &ScriptTool) -> Value {
        let absolute = |path| self.script.absolute(path);
        let (name, input) = match tool {
            ScriptTool::Read(path) => ("Read", json!({"file_path": absolute(path)})),
            ScriptTool::Grep(word) => ("Grep", json!({"pattern": word, "output_mode": "content"})),
            ScriptTool::Write(path) => {
                ("Write", json!({"file_path": absolute(path), "content": self.generator.file(path)}))
            }
            ScriptTool::Edit { path, old, new } => {
                ("Edit", json!({"file_path": absolute(path), "old_string": old, "new_string": new}))
            }
            ScriptTool::Shell { command, .. } => ("Bash", json!({"command": command})),
            ScriptTool::Agent { task, .. } => {
                ("Agent", json!({"description": task, "prompt": task, "subagent_type": "general-purpose"}))
            }
        };
        json!({"type": "tool_use", "id": self.generator.id("toolu_01"), "name": name, "input": input})
    }

    /// Writes one reply, a line for each block, and returns the uuids of the lines of `blocks`.
    fn reply(&mut self, thinking: Option<DemoThinking>, blocks: Vec<Value>, stop_reason: &str) -> Vec<String> {
        let sent = self.usage.tokens();
        let id = self.generator.id("msg_01");
        let mut signature = self.generator.uuid();
        match thinking {
            Some(DemoThinking::Shown(text)) => self.usage.add_text(text),
            Some(DemoThinking::Hidden) => {
                signature = signature.repeat(SIGNATURE_BYTES / signature.len());
                self.usage.add_text(&signature);
            }
            None => {}
        }
        let narration = self.narration.take().map(|text| json!({"type": "text", "text": text}));
        for block in narration.iter().chain(&blocks) {
            match block["text"].as_str() {
                Some(text) => self.usage.add_text(text),
                None => self.usage.add_call(&block["input"]),
            }
        }
        let usage = json!({
            "input_tokens": 4, "cache_creation_input_tokens": 600, "cache_read_input_tokens": sent - 604,
            "output_tokens": self.usage.tokens() - sent,
        });
        let signature = STANDARD.encode(signature);
        let mut line = |block: Value| {
            self.push(json!({"type": "assistant", "message": {
                "id": id, "type": "message", "role": "assistant", "model": "claude-sonnet-4-5",
                "content": [block], "stop_reason": stop_reason, "stop_sequence": null, "usage": usage,
            }}))
        };
        if let Some(thinking) = thinking {
            line(json!({"type": "thinking", "thinking": thinking.text(), "signature": signature}));
        }
        if let Some(narration) = narration {
            line(narration);
        }
        blocks.into_iter().map(line).collect()
    }

    fn subagent(&mut self, task: &'static str, answer: &str) -> String {
        let agent = self.generator.id("a");
        let mut log = DemoClaudeLog::new(self.script, self.session_id, Generator::new(task, 50), Some(agent.clone()));
        log.clock = self.clock;
        let rounds = vec![vec![ScriptTool::Grep("paidAt")], vec![ScriptTool::Read("src/email/receipt.ts")]];
        log.turn(&ScriptTurn { prompt: task, rounds, reply: answer.to_owned(), ..ScriptTurn::default() }, None);
        self.subagents.push((agent.clone(), log.entries));
        agent
    }

    fn compact(&mut self, summary: &str) {
        let earlier = self.leaf.take();
        self.push(json!({
            "type": "system", "subtype": "compact_boundary", "content": "Conversation compacted", "level": "info",
            "logicalParentUuid": earlier, "compactMetadata": {"trigger": "manual", "preTokens": self.usage.tokens()},
        }));
        let content = format!("This session is being continued from a previous conversation. Summary:\n\n{summary}");
        self.usage = UsageCounter::new();
        self.usage.add_text(&content);
        self.push(json!({
            "type": "user", "message": {"role": "user", "content": content},
            "isCompactSummary": true, "isVisibleInTranscriptOnly": true,
        }));
    }

    /// Chains an entry to the latest one, and returns its uuid.
    fn push(&mut self, mut entry: Value) -> String {
        let uuid = self.generator.uuid();
        self.clock = self.clock.checked_add(SignedDuration::from_secs(7)).unwrap_or(self.clock);
        let envelope = [
            ("parentUuid", json!(self.leaf.replace(uuid.clone()))),
            ("isSidechain", json!(self.agent_id.is_some())),
            ("uuid", json!(uuid)),
            ("timestamp", json!(format!("{:.3}", self.clock))),
            ("userType", json!("external")),
            ("entrypoint", json!("cli")),
            ("cwd", json!(self.script.project)),
            ("sessionId", json!(self.session_id)),
            ("version", json!("2.1.358")),
            ("gitBranch", json!("main")),
        ];
        for (key, value) in envelope.into_iter().chain(self.agent_id.as_ref().map(|id| ("agentId", json!(id)))) {
            entry[key] = value;
        }
        self.entries.push(entry);
        uuid
    }
}
