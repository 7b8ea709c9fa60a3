//! Small Copilot chats, workspaces and indexes.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::claude::PIXEL;
use super::{Home, items, read_json, text};

pub const ID: &str = "c0b170f0-0000-4000-8000-000000000001";
pub const WORKSPACE: &str = "abc123";
pub const INDEX_KEY: &str = "chat.ChatSessionStore.index";

/// A request of the oldest kind: a message and Markdown parts.
pub fn request(prompt: &str, reply: &str) -> Value {
    json!({
        "requestId": format!("request_{}", crc32fast::hash(prompt.as_bytes())),
        "message": {"text": prompt, "parts": [{"kind": "text", "text": prompt}]},
        "variableData": {"variables": []},
        "response": [{"kind": "markdownContent", "value": reply}],
        "isCanceled": false,
        "timestamp": 1_773_000_000_000_u64,
    })
}

/// A request of agent mode, with one tool call and the copies that the model is sent.
pub fn agent_request(prompt: &str, output: &str, reply: &str) -> Value {
    let id = format!("call_{}", crc32fast::hash(prompt.as_bytes()));
    let mut request = request(prompt, reply);
    request["response"] = json!([
        {"kind": "toolInvocationSerialized", "toolId": "run_in_terminal", "toolCallId": id, "isComplete": true,
         "invocationMessage": "Running the tool"},
        {"value": reply},
    ]);
    let call = json!({"name": "run_in_terminal", "arguments": r#"{"command":"make"}"#, "id": id});
    request["result"] = json!({"metadata": {
        "renderedUserMessage": [{"type": 1, "text": format!("<userRequest>\n{prompt}\n</userRequest>")}],
        "toolCallRounds": [
            {"id": "one", "response": "", "toolCalls": [call]},
            {"id": "two", "response": reply, "toolCalls": []},
        ],
        "toolCallResults": {id: {"$mid": 20, "content": [{"$mid": 21, "value": output}]}},
    }});
    request
}

/// A request of agent mode, built round by round.
#[derive(Debug, Default)]
pub struct Request(pub Value);

impl Request {
    pub fn new(prompt: &str, with_picture: bool) -> Self {
        let mut asked = request(prompt, "");
        let mut sent = vec![json!({"type": 1, "text": format!("<userRequest>\n{prompt}\n</userRequest>")})];
        if with_picture {
            sent.push(json!({"type": 0, "imageUrl": {"url": format!("data:image/png;base64,{PIXEL}")}}));
            let picture =
                json!({"kind": "image", "name": "a.png", "mimeType": "image/png", "value": {"$base64": PIXEL}});
            asked["variableData"]["variables"] = json!([picture]);
        }
        asked["response"] = json!([]);
        asked["result"] =
            json!({"metadata": {"renderedUserMessage": sent, "toolCallRounds": [], "toolCallResults": {}}});
        Self(asked)
    }

    fn metadata(&mut self, key: &str) -> &mut Value {
        &mut self.0["result"]["metadata"][key]
    }

    /// The id of the next round, and of its call.
    fn next_id(&mut self) -> String {
        let rounds = items(self.metadata("toolCallRounds")).len();
        format!("{}_{rounds}", text(&self.0["requestId"]))
    }

    fn round(&mut self, shown: Value, response: &str, calls: Value) {
        let round = json!({"id": self.next_id(), "response": response, "toolCalls": calls});
        self.metadata("toolCallRounds").as_array_mut().unwrap().push(round);
        self.0["response"].as_array_mut().unwrap().push(shown);
    }

    /// Sets a member of the last round.
    pub fn set_in_round(&mut self, key: &str, value: Value) {
        self.metadata("toolCallRounds").as_array_mut().unwrap().last_mut().unwrap()[key] = value;
    }

    pub fn attach(&mut self, file: &str) {
        let sent = &mut self.metadata("renderedUserMessage")[0]["text"];
        *sent = format!("<attachments>\n{file}\n</attachments>\n{}", text(sent)).into();
    }

    pub fn reply(&mut self, reply: &str) {
        self.round(json!({"value": reply}), reply, json!([]));
    }

    fn call(&mut self, name: &str, input: &Value, output: Value) {
        let id = self.next_id();
        let shown = json!({"kind": "toolInvocationSerialized", "toolId": name, "toolCallId": id, "isComplete": true});
        self.round(shown, "", json!([{"name": name, "arguments": input.to_string(), "id": id}]));
        self.metadata("toolCallResults")[id] = json!({"$mid": 20, "content": [output]});
    }

    pub fn tool(&mut self, name: &str, input: &Value, output: &str) {
        self.call(name, input, json!({"$mid": 21, "value": output}));
    }

    pub fn screenshot(&mut self) {
        self.call(
            "view_image",
            &json!({"filePath": "/a.png"}),
            json!({"$mid": 24, "mimeType": "image/png", "data": PIXEL}),
        );
    }
}

/// Checks, without the product's reader, that a clone pairs each call with a result and holds no thinking.
pub fn assert_sound(clone: &Path) {
    for request in items(&read_json(clone)["requests"]) {
        let metadata = &request["result"]["metadata"];
        for round in metadata["toolCallRounds"].as_array().into_iter().flatten() {
            assert!(round.get("thinking").is_none(), "{round}");
            for call in items(&round["toolCalls"]) {
                assert!(metadata["toolCallResults"].get(text(&call["id"])).is_some(), "{request}");
            }
        }
    }
}

pub fn cancelled(mut request: Value) -> Value {
    request["isCanceled"] = true.into();
    request
}

pub fn chat(requests: impl IntoIterator<Item = Value>) -> Value {
    json!({
        "version": 3, "sessionId": ID, "creationDate": 1_773_000_000_000_u64, "lastMessageDate": 1_773_000_600_000_u64,
        "requesterUsername": "dev", "responderUsername": "GitHub Copilot", "initialLocation": "panel",
        "requests": requests.into_iter().collect::<Value>(),
    })
}

pub fn working(turns: usize) -> Value {
    chat((1..=turns).map(|n| {
        let output = super::build_output(n);
        agent_request(&format!("Prompt {n}"), &output, &format!("Reply {n}"))
    }))
}

/// Creates a workspace with an empty `chatSessions`, and returns the workspace's folder.
pub fn workspace(home: &Home, hash: &str, description: impl AsRef<[u8]>) -> PathBuf {
    let file = home.write(&format!("vscode/User/workspaceStorage/{hash}/workspace.json"), description);
    std::fs::create_dir_all(file.with_file_name("chatSessions")).unwrap();
    file.parent().unwrap().into()
}

pub fn store_as(home: &Home, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path =
        workspace(home, WORKSPACE, r#"{"folder":"file:///Users/dev/myproject"}"#).join("chatSessions").join(name);
    std::fs::write(&path, content).unwrap();
    path
}

pub fn store(home: &Home, chat: &Value) -> PathBuf {
    store_as(home, &format!("{ID}.json"), chat.to_string())
}

/// The database of the workspace that holds a chat.
pub fn database(chat: &Path) -> PathBuf {
    chat.parent().unwrap().with_file_name("state.vscdb")
}

/// Writes an index of chats, each an id and a title, the oldest first.
pub fn write_index(database: &Path, chats: &[(&str, &str)]) {
    let entry = |n: usize, id, title| json!({"sessionId": id, "title": title, "lastMessageDate": n, "timing": {}});
    let entries: serde_json::Map<_, _> =
        chats.iter().enumerate().map(|(n, &(id, title))| (id.to_owned(), entry(n, id, title))).collect();
    let connection = rusqlite::Connection::open(database).unwrap();
    connection.execute("CREATE TABLE ItemTable (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB)", []).unwrap();
    let index = json!({"version": 1, "entries": entries}).to_string();
    connection.execute("INSERT INTO ItemTable VALUES (?1, ?2), ('other', 'kept')", [INDEX_KEY, &index]).unwrap();
}

pub fn stored(database: &Path, key: &str) -> String {
    let connection = rusqlite::Connection::open(database).unwrap();
    connection.query_row("SELECT value FROM ItemTable WHERE key = ?1", [key], |row| row.get(0)).unwrap()
}

pub fn index(database: &Path) -> serde_json::Map<String, Value> {
    serde_json::from_str::<Value>(&stored(database, INDEX_KEY)).unwrap()["entries"].as_object().unwrap().clone()
}
