//! Codex rollouts, written line by line.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::claude::{self, PIXEL};
use super::{Home, files_below, fixture, items, text};

pub const ID: &str = "c0dec000-0000-4000-8000-000000000001";
pub const DAY: &str = "codex/sessions/2026/03/08";

const SUMMARY: &str = "Another language model started to solve this problem and produced a summary:";

#[derive(Clone)]
pub struct Rollout(pub Vec<Value>);

impl Default for Rollout {
    fn default() -> Self {
        Self::of(ID)
    }
}

pub fn user(text: &str) -> Value {
    json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]})
}

pub fn picture() -> Value {
    json!({"type": "input_image", "image_url": format!("data:image/png;base64,{PIXEL}")})
}

impl Rollout {
    pub fn of(id: &str) -> Self {
        let meta = json!({
            "id": id, "cwd": "/home/dev/shop", "originator": "codex-tui", "cli_version": "0.177.3", "source": "cli",
            "model_provider": "local", "history_mode": "paginated",
        });
        Self(Vec::new()).line("session_meta", meta)
    }

    /// Goes on from the first bytes of another rollout.
    pub fn based_on(mut self, rollout: &str, bytes: impl Into<Value>) -> Self {
        self.0[0]["payload"]["history_base"] = json!({"thread_id": rollout, "end_byte_offset": bytes.into()});
        self
    }

    pub fn line(mut self, kind: &str, payload: Value) -> Self {
        let ordinal = self.0.len();
        self.0.push(
            json!({"timestamp": "2026-03-08T10:00:00.000Z", "ordinal": ordinal, "type": kind, "payload": payload}),
        );
        self
    }

    pub fn item(self, item: Value) -> Self {
        self.line("response_item", item)
    }

    pub fn event(self, event: Value) -> Self {
        self.line("event_msg", event)
    }

    fn shown(self, text: &str) -> Self {
        let item = json!({"type": "UserMessage", "content": [{"type": "text", "text": text}]});
        self.event(json!({"type": "item_completed", "item": item}))
    }

    /// Words within the running turn.
    pub fn typed(self, text: &str) -> Self {
        self.item(user(text)).shown(text)
    }

    pub fn prompt(self, text: &str) -> Self {
        self.event(json!({"type": "task_started"})).typed(text)
    }

    pub fn prompt_with_picture(self, text: &str) -> Self {
        let part = |text| json!({"type": "input_text", "text": text});
        let content = json!([part("<image name=[Image #1]>"), picture(), part("</image>"), part(text)]);
        let message = json!({"type": "message", "role": "user", "content": content});
        self.event(json!({"type": "task_started"})).item(message).shown(text)
    }

    pub fn reply(self, text: &str) -> Self {
        let content = json!([{"type": "output_text", "text": text}]);
        self.item(json!({"type": "message", "id": "msg_1", "role": "assistant", "content": content}))
    }

    pub fn thinking(self, text: &str) -> Self {
        let summary = json!([{"type": "summary_text", "text": text}]);
        self.item(json!({"type": "reasoning", "summary": summary, "encrypted_content": "gAAAA"}))
    }

    /// A call of a function, or a free-form one where the input is a string.
    pub fn tool(self, name: &str, input: Value, output: impl Into<Value>) -> Self {
        let (kind, key, input) = match input {
            Value::String(text) => ("custom_tool_call", "input", text),
            arguments => ("function_call", "arguments", arguments.to_string()),
        };
        let id = format!("call_{}", self.0.len());
        self.item(json!({"type": kind, "id": "fc_1", "name": name, key: input, "call_id": id}))
            .item(json!({"type": format!("{kind}_output"), "call_id": id, "output": output.into()}))
    }

    /// The client repeats what was typed, and then gives the summary. `None` is an encrypted one.
    pub fn compact(self, summary: Option<&str>) -> Self {
        let typed = self.0.windows(2).filter(|pair| pair[1]["payload"]["type"] == "item_completed");
        let mut history: Vec<Value> = typed.map(|pair| pair[0]["payload"].clone()).collect();
        let message = summary.map(|summary| format!("{SUMMARY}\n{summary}"));
        history.push(
            message.as_deref().map_or(json!({"type": "compaction", "encrypted_content": "g".repeat(2000)}), user),
        );
        self.line("compacted", json!({"message": message.unwrap_or_default(), "replacement_history": history}))
    }

    pub fn usage(self, input: u64) -> Self {
        let usage = json!({"input_tokens": input, "output_tokens": 10});
        self.event(json!({"type": "token_count", "info": {"last_token_usage": usage}}))
    }

    pub fn text(&self) -> String {
        self.0.iter().map(|line| format!("{line}\n")).collect()
    }

    pub fn store(&self, home: &Home) -> PathBuf {
        store(home, text(&self.0[0]["payload"]["id"]), self.text())
    }
}

/// `ids` is a thread's id, which that of a rewind may follow.
pub fn store(home: &Home, ids: &str, content: impl AsRef<[u8]>) -> PathBuf {
    home.write(&format!("{DAY}/rollout-2026-03-08T10-00-00-{ids}.jsonl"), content)
}

/// Adds the recorded threads to a home.
pub fn recorded(home: Home) -> Home {
    for (path, content) in files_below(&fixture("codex")) {
        home.write(&format!("codex/{}", path.display()), content);
    }
    home
}

/// Checks the client's rules for a rollout that stands by itself, without the product's reader.
pub fn assert_sound(clone: &Path) {
    let lines = claude::entries(clone);
    let meta = &lines[0]["payload"];
    assert!(
        lines[0]["type"] == "session_meta" && meta["history_mode"] == "paginated" && meta["history_base"].is_null()
    );
    let mut task = None;
    let mut calls = HashSet::new();
    for (ordinal, line) in lines.iter().enumerate().skip(1) {
        let item = &line["payload"];
        let next = lines.get(ordinal + 1).map_or(&Value::Null, |next| &next["payload"]);
        assert!(line["ordinal"] == ordinal && line["timestamp"].is_string(), "{line}");
        assert!(item["id"].is_null() || item["type"] == "compaction", "{line}");
        match text(&item["type"]) {
            "thread_name_updated" | "thread_settings_applied" => assert_eq!(item["thread_id"], meta["id"]),
            "task_started" => assert_eq!(task.replace(&item["turn_id"]), None),
            "task_complete" => assert_eq!(task.take(), Some(&item["turn_id"])),
            "item_completed" => assert!(task == Some(&item["turn_id"]) && item["thread_id"] == meta["id"], "{line}"),
            kind @ ("function_call" | "custom_tool_call") => {
                assert!(calls.insert(text(&item["call_id"])), "{line}");
                assert!(item[if kind == "function_call" { "arguments" } else { "input" }].is_string(), "{line}");
                assert!(next["type"] == format!("{kind}_output") && next["call_id"] == item["call_id"], "{line}");
            }
            "message" => {
                assert!(task.is_some() && item["role"] != "developer" && !items(&item["content"]).is_empty(), "{line}");
                for words in items(&item["content"]).iter().filter_map(|part| part["text"].as_str()) {
                    let is_clients = words.starts_with("Another language model") || words.starts_with('<');
                    let shown = next["item"]["content"][0]["text"].as_str().unwrap_or_default();
                    assert!(!words.trim().is_empty() && (is_clients || shown.contains(words)), "{line}");
                    assert!(!words.starts_with("<environment_context>"), "{line}");
                }
            }
            kind => assert!(!["reasoning", "token_count"].contains(&kind) && line["type"] == "response_item", "{line}"),
        }
    }
    assert_eq!(task, None);
}
