//! Small logs of Copilot's events, built one by one.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::Home;
use super::claude::{PIXEL, uuid};

pub const ID: &str = "e7e27500-0000-4000-8000-000000000001";

#[derive(Debug, Clone)]
pub struct Events(pub Vec<Value>);

impl Default for Events {
    fn default() -> Self {
        let start = json!({
            "sessionId": ID, "version": 1, "producer": "copilot-agent", "copilotVersion": "1.0.102",
            "startTime": "2026-03-08T20:00:00Z", "selectedModel": "gpt-5.4", "context": {"cwd": "/home/dev/app"},
        });
        Self(Vec::new()).event("session.start", start)
    }
}

impl Events {
    /// Turns of a prompt, a shell command with twenty lines of output, and a reply.
    pub fn working(turns: usize) -> Self {
        (1..=turns).fold(Self::default(), |log, n| {
            let output = super::build_output(n);
            let command = json!({"command": format!("make step{n}")});
            log.prompt(&format!("Prompt {n}")).tool("bash", command, &output).reply(&format!("Reply {n}"))
        })
    }

    pub fn event(mut self, kind: &str, data: Value) -> Self {
        let index = self.0.len();
        let parent = self.0.last().map(|last| last["id"].clone());
        let time = jiff::Timestamp::from_second(1_773_000_000 + index as i64).unwrap();
        self.0.push(json!({"type": kind, "data": data, "id": uuid(index), "timestamp": time, "parentId": parent}));
        self
    }

    /// Sets a member of the last event's data.
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0.last_mut().unwrap()["data"][key] = value.into();
        self
    }

    pub fn prompt(self, text: &str) -> Self {
        let sent = format!("<current_datetime>2026-03-08T20:00:00Z</current_datetime>\n\n{text}");
        self.event("user.message", json!({"content": text, "transformedContent": sent}))
    }

    pub fn prompt_with_picture(self, text: &str) -> Self {
        let id = format!("sha256:{:064}", self.0.len());
        let asset = json!({"assetId": id, "type": "image", "mimeType": "image/png", "byteLength": 70, "data": PIXEL});
        let attached =
            json!({"type": "file", "path": "/a.png", "displayName": "a.png", "assetId": id, "mimeType": "image/png"});
        self.event("session.binary_asset", asset).prompt(text).with("attachments", json!([attached]))
    }

    pub fn reply(self, text: &str) -> Self {
        let id = uuid(1_000_000 + self.0.len());
        self.event(
            "assistant.message",
            json!({"messageId": id, "model": "gpt-5.4", "content": text, "toolRequests": []}),
        )
    }

    pub fn call(self, id: &str, name: &str, arguments: Value) -> Self {
        self.reply("").with("toolRequests", json!([{"toolCallId": id, "name": name, "arguments": arguments}]))
    }

    pub fn result(self, id: &str, output: &str) -> Self {
        let result = json!({"content": output, "detailedContent": output});
        self.event("tool.execution_complete", json!({"toolCallId": id, "success": true, "result": result}))
    }

    pub fn tool(self, name: &str, arguments: Value, output: &str) -> Self {
        let id = format!("call_{}", self.0.len());
        self.call(&id, name, arguments).result(&id, output)
    }

    pub fn compaction_starts(self) -> Self {
        self.event("session.compaction_start", json!({}))
    }

    pub fn compaction_ends(self, summary: &str) -> Self {
        self.event("session.compaction_complete", json!({"success": true, "summaryContent": summary}))
    }

    pub fn text(&self) -> String {
        self.0.iter().map(|event| format!("{event}\n")).collect()
    }

    pub fn store(&self, home: &Home) -> PathBuf {
        store(home, self.text())
    }
}

/// Writes a session's folder, and returns its log.
pub fn store(home: &Home, content: impl AsRef<[u8]>) -> PathBuf {
    home.write(&format!("copilot/session-state/{ID}/workspace.yaml"), format!("id: {ID}\ncwd: /home/dev/app\n"));
    home.write(&format!("copilot/session-state/{ID}/events.jsonl"), content)
}

/// Checks, without the product's reader, what the client demands of a clone.
pub fn assert_sound(clone: &std::path::Path) {
    let events = super::claude::entries(clone);
    assert_eq!(events[0]["type"], "session.start");
    let mut parent = Value::Null;
    for event in &events {
        assert_eq!(event["parentId"], parent, "the chain breaks at {event}");
        assert!(super::text(&event["timestamp"]).parse::<jiff::Timestamp>().is_ok(), "{event}");
        let has_reasoning = event["type"] != "session.start" && event.to_string().contains("\"reasoning");
        assert!(!has_reasoning && event.get("agentId").is_none(), "{event}");
        parent = event["id"].clone();
    }
    let of = |kind: &'static str| events.iter().filter(move |event| event["type"] == kind).map(|event| &event["data"]);
    let asked = of("assistant.message").flat_map(|reply| super::items(&reply["toolRequests"]));
    let ids = |call: &Value| call["toolCallId"].clone();
    assert_eq!(asked.map(ids).collect::<Vec<_>>(), of("tool.execution_complete").map(ids).collect::<Vec<_>>());
    let messages: Vec<&Value> =
        events.iter().filter(|event| super::text(&event["type"]).ends_with(".message")).collect();
    assert_eq!([&messages[0]["type"], &messages[messages.len() - 1]["type"]], ["user.message", "assistant.message"]);
}
