//! Small Claude Code sessions, built entry by entry.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Home;

pub const ID: &str = "c1a0de00-0000-4000-8000-000000000001";

/// A PNG of one pixel.
pub const PIXEL: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

/// Each entry is the child of the one before it, until a test says otherwise.
#[derive(Debug, Clone, Default)]
pub struct Log(pub Vec<Value>);

/// The uuid of the entry at an index.
pub fn uuid(index: usize) -> String {
    format!("00000000-0000-4000-8000-{index:012}")
}

pub fn image(data: &str) -> Value {
    json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}})
}

/// That pixel, padded to so many characters of base64.
pub fn png_of(characters: usize) -> String {
    let start = PIXEL.trim_end_matches('=');
    start.to_owned() + &"A".repeat(characters - start.len())
}

impl Log {
    /// Turns of a prompt, a shell command with twenty lines of output, and a reply.
    pub fn working(turns: usize) -> Self {
        (1..=turns).fold(Self::default(), |log, n| {
            let output = super::build_output(n);
            let command = json!({"command": format!("make step{n}")});
            log.prompt(&format!("Prompt {n}")).tool("Bash", command, output).reply(&format!("Reply {n}"))
        })
    }

    pub fn entry(mut self, kind: &str, fields: Value) -> Self {
        let index = self.0.len();
        let parent = self.0.iter().rev().find_map(|entry| entry.get("uuid"));
        let time = jiff::Timestamp::from_second(1_773_000_000 + index as i64).unwrap();
        self.0.push(json!({
            "parentUuid": parent, "isSidechain": false, "type": kind, "uuid": uuid(index), "timestamp": time,
            "userType": "external", "cwd": "/home/dev/app", "sessionId": ID, "version": "2.1.358",
        }));
        self.with(fields)
    }

    /// Sets members of the last entry.
    pub fn with(mut self, fields: Value) -> Self {
        let last = self.0.last_mut().unwrap().as_object_mut().unwrap();
        last.extend(fields.as_object().unwrap().clone());
        self
    }

    /// A record outside the chain of parents.
    pub fn record(mut self, record: Value) -> Self {
        self.0.push(record);
        self
    }

    pub fn user(self, content: Value) -> Self {
        self.entry("user", json!({"message": {"role": "user", "content": content}}))
    }

    pub fn assistant(self, block: Value) -> Self {
        let id = format!("msg_{}", self.0.len());
        let message = json!({
            "id": id, "type": "message", "role": "assistant", "model": "claude-sonnet-4-5", "content": [block],
        });
        self.entry("assistant", json!({"message": message}))
    }

    pub fn prompt(self, text: &str) -> Self {
        self.user(text.into())
    }

    pub fn reply(self, text: &str) -> Self {
        self.assistant(json!({"type": "text", "text": text}))
    }

    pub fn thinking(self, text: &str) -> Self {
        self.assistant(json!({"type": "thinking", "thinking": text, "signature": "c2lnbmVk"}))
    }

    pub fn call(self, id: &str, name: &str, input: Value) -> Self {
        self.assistant(json!({"type": "tool_use", "id": id, "name": name, "input": input}))
    }

    pub fn result(self, id: &str, content: impl Into<Value>) -> Self {
        self.user(json!([{"type": "tool_result", "tool_use_id": id, "content": content.into()}]))
    }

    pub fn tool(self, name: &str, input: Value, output: impl Into<Value>) -> Self {
        let id = format!("toolu_{}", self.0.len());
        self.call(&id, name, input).result(&id, output)
    }

    /// Sets a member of the last entry's message.
    pub fn message(mut self, key: &str, value: Value) -> Self {
        self.0.last_mut().unwrap()["message"][key] = value;
        self
    }

    pub fn usage(self, input: u64, output: u64) -> Self {
        self.message("usage", json!({"input_tokens": 3, "cache_read_input_tokens": input - 3, "output_tokens": output}))
    }

    pub fn compact(self, summary: &str) -> Self {
        let last = uuid(self.0.len() - 1);
        let boundary = json!({"subtype": "compact_boundary", "parentUuid": null, "logicalParentUuid": last});
        self.entry("system", boundary).prompt(summary).with(json!({"isCompactSummary": true}))
    }

    pub fn text(&self) -> String {
        self.0.iter().map(|entry| format!("{entry}\n")).collect()
    }

    pub fn store(&self, home: &Home) -> PathBuf {
        store(home, self.text())
    }
}

pub fn store(home: &Home, content: impl AsRef<[u8]>) -> PathBuf {
    home.write(&format!("claude/projects/-home-dev-app/{ID}.jsonl"), content)
}

pub fn entries(path: &Path) -> Vec<Value> {
    std::fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The content blocks of one type in a file.
pub fn blocks(path: &Path, kind: &str) -> Vec<Value> {
    let lists = entries(path).into_iter().filter_map(|entry| entry["message"]["content"].as_array().cloned());
    lists.flatten().filter(|block| block["type"] == kind).collect()
}

/// Checks, without the product's reader, what the client and the API demand of a clone.
pub fn assert_sound(clone: &Path) {
    let mut parent = Value::Null;
    let entries = entries(clone);
    for entry in entries.iter().filter(|entry| entry.get("uuid").is_some()) {
        assert_eq!(entry["parentUuid"], parent, "the chain breaks at {entry}");
        assert!(entry["message"]["content"] != json!([]) && entry["message"]["content"] != "", "{entry}");
        parent = entry["uuid"].clone();
    }
    let ids = |kind, key| blocks(clone, kind).iter().map(|block| block[key].clone()).collect::<Vec<_>>();
    assert_eq!(ids("tool_use", "id"), ids("tool_result", "tool_use_id"));
    assert_eq!(blocks(clone, "thinking"), [] as [Value; 0]);
    assert_eq!(entries.iter().rfind(|entry| entry.get("message").is_some()).unwrap()["type"], "assistant");
}
