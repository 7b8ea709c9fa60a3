//! Scripts as VS Code would have stored them, in agent mode.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::generator::Generator;
use super::script::{Script, ScriptTool, ScriptTurn};
use super::{UsageCounter, json_lines, write_dated};
use crate::{Error, Result};

/// Writes a workspace for each project below VS Code's `User` folder. Chats alternate between the two formats.
pub fn write(user_folder: &Path, scripts: &[Script]) -> Result<()> {
    let mut workspaces = BTreeMap::<&str, Vec<&Script>>::new();
    for script in scripts {
        workspaces.entry(&script.project).or_default().push(script);
    }
    for (project, scripts) in workspaces {
        let hash = Generator::new(project, 0).uuid().replace('-', "");
        let folder = user_folder.join("workspaceStorage").join(hash);
        let mut index = Map::new();
        for (position, script) in scripts.iter().enumerate() {
            let file_kind = if position % 2 == 0 { ChatFileKind::PatchLog } else { ChatFileKind::Snapshot };
            let id = write_chat(&folder.join("chatSessions"), script, file_kind)?;
            index.insert(id.clone(), index_entry(&id, script));
        }
        let workspace = json!({"folder": format!("file://{project}")});
        write_dated(&folder.join("workspace.json"), &workspace.to_string(), scripts[0].ended)?;
        let database = folder.join("state.vscdb");
        write_index(&database, &index).map_err(|error| Error::io("write", &database, error))?;
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ChatFileKind {
    /// A `.jsonl` file: the empty chat, and then a line that appends each request.
    PatchLog,
    /// A `.json` file with the whole chat.
    Snapshot,
}

/// Returns the chat's id.
fn write_chat(folder: &Path, script: &Script, file_kind: ChatFileKind) -> Result<String> {
    let mut chat = DemoChat { script, generator: script.generator(), usage: UsageCounter::new() };
    let id = chat.generator.uuid();
    let requests = script.turns.iter().enumerate().map(|(index, turn)| chat.request(index, turn));
    let mut session = json!({
        "version": 3, "sessionId": id, "creationDate": script.time_of(0).as_millisecond(), "initialLocation": "panel",
        "requesterUsername": "dev", "responderUsername": "GitHub Copilot", "requests": [],
    });
    if !script.title.is_empty() {
        session["customTitle"] = json!(script.title);
    }
    let (name, content) = if file_kind == ChatFileKind::PatchLog {
        let appends = requests.map(|request| json!({"kind": 2, "k": ["requests"], "v": [request]}));
        let lines: Vec<Value> = std::iter::once(json!({"kind": 0, "v": session})).chain(appends).collect();
        (format!("{id}.jsonl"), json_lines(&lines))
    } else {
        session["requests"] = requests.collect();
        (format!("{id}.json"), session.to_string())
    };
    write_dated(&folder.join(name), &content, script.ended)?;
    Ok(id)
}

fn index_entry(id: &str, script: &Script) -> Value {
    let ended = script.ended.as_millisecond();
    json!({
        "sessionId": id, "title": if script.title.is_empty() { "New Chat" } else { script.title },
        "lastMessageDate": ended, "timing": {"created": script.time_of(0).as_millisecond(), "lastRequestEnded": ended},
        "initialLocation": "panel", "hasPendingEdits": false, "isEmpty": script.turns.is_empty(),
        "isExternal": false, "lastResponseState": 1,
    })
}

fn write_index(database: &Path, entries: &Map<String, Value>) -> rusqlite::Result<()> {
    let connection = rusqlite::Connection::open(database)?;
    connection.execute_batch(
        "PRAGMA synchronous = OFF; CREATE TABLE ItemTable (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB)",
    )?;
    let index = json!({"version": 1, "entries": entries}).to_string();
    connection.execute("INSERT INTO ItemTable VALUES ('chat.ChatSessionStore.index', ?1)", [index]).map(drop)
}

/// One chat being written.
struct DemoChat<'a> {
    script: &'a Script,
    generator: Generator,
    usage: UsageCounter,
}

impl DemoChat<'_> {
    fn request(&mut self, index: usize, turn: &ScriptTurn) -> Value {
        let rendered = format!(
            "<context>\nThe workspace is {}.\n</context>\n<userRequest>\n{}\n</userRequest>\n",
            self.script.project, turn.prompt
        );
        self.usage.add_text(&rendered);

        let mut response = Vec::new();
        response.extend(turn.thinking.map(|text| json!({"kind": "thinking", "value": text, "id": "thinking_0"})));
        let mut rounds = Vec::new();
        let mut results = Map::new();
        for tools in &turn.rounds {
            let mut calls = Vec::new();
            for tool in tools {
                let (name, tool_id, shown, input) = self.describe(tool);
                let id = self.generator.id("toolu_01");
                let output = self.generator.output(tool).unwrap_or_default();
                self.usage.add_call(&input);
                self.usage.add_text(&output);
                response.push(json!({
                    "kind": "toolInvocationSerialized", "invocationMessage": {"value": shown},
                    "pastTenseMessage": {"value": shown}, "isConfirmed": {"type": 1}, "isComplete": true,
                    "source": {"type": "internal", "label": "Built-In"}, "toolCallId": self.generator.uuid(), "toolId": tool_id,
                }));
                calls.push(json!({"name": name, "arguments": input.to_string(), "id": id}));
                results.insert(id, json!({"$mid": 20, "content": [{"$mid": 21, "value": output}]}));
            }
            rounds.push(json!({"response": "", "toolCalls": calls, "toolInputRetry": 0, "id": self.generator.uuid()}));
        }
        let reply = self.generator.reply(turn);
        let sent = self.usage.tokens();
        self.usage.add_text(&reply);
        response.push(json!({"value": reply, "supportThemeIcons": false, "supportHtml": false}));
        rounds.push(json!({"response": reply, "toolCalls": [], "toolInputRetry": 0, "id": self.generator.uuid()}));

        let started = self.script.time_of(index).as_millisecond();
        let length = turn.prompt.encode_utf16().count();
        json!({
            "requestId": format!("request_{}", self.generator.uuid()),
            "responseId": format!("response_{}", self.generator.uuid()),
            "timestamp": started, "modelId": "copilot/claude-sonnet-4.5", "agent": agent(),
            "message": {"text": turn.prompt, "parts": [{
                "kind": "text", "text": turn.prompt, "range": {"start": 0, "endExclusive": length},
                "editorRange": {"startLineNumber": 1, "startColumn": 1, "endLineNumber": 1, "endColumn": length + 1},
            }]},
            "variableData": {"variables": []}, "response": response,
            "modelState": {"value": if turn.cancelled { 2 } else { 1 }, "completedAt": started + 40_000},
            "result": {"timings": {"firstProgress": 900, "totalElapsed": 40_000}, "metadata": {
                "promptTokens": sent, "outputTokens": self.usage.tokens() - sent,
                "renderedUserMessage": [{"type": 1, "text": rendered}],
                "toolCallRounds": rounds, "toolCallResults": results,
            }},
            "followups": [], "contentReferences": [], "codeCitations": [],
        })
    }

    /// A tool's name for the model, its id in VS Code, the line that the chat shows, and its arguments.
    fn describe(&self, tool: &ScriptTool) -> (&'static str, &'static str, String, Value) {
        let absolute = |path| self.script.absolute(path);
        match tool {
            ScriptTool::Read(path) => {
                ("read_file", "copilot_readFile", format!("Read {path}"), json!({"filePath": absolute(path)}))
            }
            ScriptTool::Grep(word) => {
                ("grep_search", "copilot_findTextInFiles", format!("Searched for `{word}`"), json!({"query": word}))
            }
            ScriptTool::Write(path) => {
                let input = json!({"filePath": absolute(path), "content": self.generator.file(path)});
                ("create_file", "copilot_createFile", format!("Created {path}"), input)
            }
            ScriptTool::Edit { path, old, new } => {
                let input = json!({"filePath": absolute(path), "oldString": old, "newString": new});
                ("replace_string_in_file", "copilot_replaceString", format!("Edited {path}"), input)
            }
            ScriptTool::Shell { command, .. } => {
                ("run_in_terminal", "run_in_terminal", format!("Ran `{command}`"), json!({"command": command}))
            }
            ScriptTool::Agent { task, .. } => {
                ("runSubagent", "runSubagent", (*task).to_owned(), json!({"prompt": task}))
            }
        }
    }
}

fn agent() -> Value {
    json!({
        "extensionId": {"value": "GitHub.copilot-chat", "_lower": "github.copilot-chat"},
        "extensionPublisherId": "GitHub", "extensionDisplayName": "GitHub Copilot Chat",
        "id": "github.copilot.editsAgent", "name": "agent", "fullName": "GitHub Copilot", "isDefault": true,
        "metadata": {}, "locations": ["panel"], "modes": ["agent"], "slashCommands": [], "disambiguation": [],
    })
}
