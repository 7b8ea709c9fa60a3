//! Plays the part of any of the four clients: starts a session, continues it, forks it and cleans it up.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use uuid::Uuid;

use crate::support::{Home, arg, claude, codex, copilot, events, files_below, text};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Store {
    Claude,
    Codex,
    Events,
    LocalChat,
}

pub const STORES: [Store; 4] = [Store::Claude, Store::Codex, Store::Events, Store::LocalChat];

/// Lines that can be looked for: line 7 opens with `TAG-L7 `.
pub fn bulk(tag: &str, lines: usize) -> String {
    (0..lines).map(|line| format!("{tag}-L{line} flour sugar butter invoice ledger basket supplier oven\n")).collect()
}

#[derive(Debug, Clone)]
pub struct Session {
    pub store: Store,
    pub id: String,
    pub path: PathBuf,
    /// The folder that the session's marks point to.
    pub cut_folder: Option<PathBuf>,
}

impl Session {
    /// A session with one turn, which has no call.
    pub fn start(home: &Home, store: Store) -> Self {
        let (id, path) = match store {
            Store::Claude => (claude::ID, claude::Log::default().prompt("Hello").reply("Hello.").store(home)),
            Store::Codex => (codex::ID, codex::Rollout::default().prompt("Hello").reply("Hello.").store(home)),
            Store::Events => (events::ID, events::Events::default().prompt("Hello").reply("Hello.").store(home)),
            Store::LocalChat => {
                (copilot::ID, copilot::store(home, &copilot::chat([copilot::request("Hello", "Hello.")])))
            }
        };
        Self { store, id: id.to_owned(), path, cut_folder: None }
    }

    /// A session whose turns 2 to 5 have the prompts `Prompt a0` and so on, and the outputs `bulk("a0", 60)` and so on.
    pub fn working(home: &Home, store: Store) -> Self {
        let session = Self::start(home, store);
        session.work("a", 4);
        session
    }

    pub fn work(&self, tag: &str, turns: usize) {
        for turn in 0..turns {
            let tag = format!("{tag}{turn}");
            self.add_turn(&format!("Prompt {tag}"), &format!("cat {tag}.txt"), &bulk(&tag, 60), "Done.");
        }
    }

    /// Adds a prompt, a shell command with its output, and a reply.
    pub fn add_turn(&self, prompt: &str, command: &str, output: &str, reply: &str) {
        let rows = self.rows();
        let known = rows.len();
        let call = format!("call_{}", Uuid::new_v4().simple());
        let mut added = match self.store {
            Store::Claude => {
                let log = claude::Log(rows).prompt(prompt).call(&call, "Bash", json!({"command": command}));
                log.result(&call, output).reply(reply).0.split_off(known)
            }
            Store::Codex => {
                let arguments = json!({"cmd": command}).to_string();
                let log = codex::Rollout(rows).prompt(prompt).item(
                    json!({"type": "function_call", "name": "exec_command", "arguments": arguments, "call_id": call}),
                );
                log.item(json!({"type": "function_call_output", "call_id": call, "output": output}))
                    .reply(reply)
                    .0
                    .split_off(known)
            }
            Store::Events => {
                let log = events::Events(rows).prompt(prompt).call(&call, "bash", json!({"command": command}));
                log.result(&call, output).reply(reply).0.split_off(known)
            }
            Store::LocalChat => return self.add_request(rows, prompt, command, output, reply),
        };
        if self.store == Store::Claude {
            self.give_fresh_ids(&mut added);
        }
        self.append(&added);
    }

    /// The builder numbers its entries from the start of the file, and a clone has kept some of those ids.
    fn give_fresh_ids(&self, entries: &mut [Value]) {
        let mut parent = entries[0]["parentUuid"].clone();
        for entry in entries {
            let uuid = json!(Uuid::new_v4().to_string());
            entry["parentUuid"] = std::mem::replace(&mut parent, uuid.clone());
            entry["sessionId"] = self.id.as_str().into();
            if entry["type"] == "assistant" {
                entry["message"]["id"] = uuid.clone();
            }
            entry["uuid"] = uuid;
        }
    }

    fn add_request(&self, mut rows: Vec<Value>, prompt: &str, command: &str, output: &str, reply: &str) {
        let mut request = copilot::agent_request(prompt, output, reply);
        let call = &mut request["result"]["metadata"]["toolCallRounds"][0]["toolCalls"][0];
        call["arguments"] = json!({"command": command}).to_string().into();
        if rows[0].get("kind").is_some() {
            return self.append(&[json!({"kind": 2, "k": ["requests"], "v": [request]})]);
        }
        rows[0]["requests"].as_array_mut().unwrap().push(request);
        fs::write(&self.path, rows[0].to_string()).unwrap();
    }

    pub fn append(&self, rows: &[Value]) {
        let mut log = fs::File::options().append(true).open(&self.path).unwrap();
        for row in rows {
            writeln!(log, "{row}").unwrap();
        }
    }

    pub fn rows(&self) -> Vec<Value> {
        serde_json::Deserializer::from_str(&self.log()).into_iter().map(Result::unwrap).collect()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.path).unwrap()
    }

    /// The same rows under another id, without the session's folder.
    pub fn fork(&self) -> Self {
        let id = Uuid::new_v4().to_string();
        let path = PathBuf::from(arg(&self.path).replace(&self.id, &id));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut log = self.log();
        for key in ["sessionId", "id", "thread_id"] {
            log = log.replace(&format!("\"{key}\":\"{}\"", self.id), &format!("\"{key}\":\"{id}\""));
        }
        fs::write(&path, log).unwrap();
        Self { id, path, ..self.clone() }
    }

    /// Deletes the session with its own folder, as its client does.
    pub fn clean_up(&self) {
        fs::remove_file(&self.path).unwrap();
        if let Some(folder) = self.own_folder().filter(|folder| folder.exists() && self.store != Store::LocalChat) {
            fs::remove_dir_all(folder).unwrap();
        }
    }

    pub fn own_folder(&self) -> Option<&Path> {
        let folder = if self.store == Store::Events { &self.path } else { self.cut_folder.as_ref()? };
        folder.parent().filter(|folder| folder.ends_with(&self.id))
    }

    pub fn cloned(&self, home: &Home, options: &[&str]) -> Self {
        self.named_by(&home.clone_of(&self.path, options).0)
    }

    /// The clone that an answer of `clone` tells of.
    pub fn named_by(&self, answer: &Value) -> Self {
        Self {
            store: self.store,
            id: text(&answer["session"]["sessionId"]).to_owned(),
            path: text(&answer["sessionPath"]).into(),
            cut_folder: answer["cutFolder"].as_str().map(PathBuf::from),
        }
    }

    /// A clone with so many tokens above the overhead.
    pub fn fitted(&self, home: &Home, room: u64) -> Self {
        let shown = home.json(&["show", arg(&self.path), "--estimator", "model"]);
        self.cloned(home, &["--fit", &(shown["fixedTokens"].as_u64().unwrap() + room).to_string()])
    }

    /// The text of every file in the cut folder.
    pub fn cut_text(&self) -> String {
        let files = self.cut_folder.iter().flat_map(|folder| files_below(folder).into_values());
        files.map(|content| String::from_utf8_lossy(&content).into_owned()).collect()
    }

    /// The log and the cut folder.
    pub fn all_text(&self) -> String {
        self.log() + &self.cut_text()
    }

    /// The text of each block in context, as the product reads it.
    pub fn context(&self, home: &Home) -> Vec<String> {
        let session = crate::properties::open(home, &self.path).unwrap();
        session.blocks.iter().filter(|block| block.in_context()).map(|block| block.text().get().into_owned()).collect()
    }
}
