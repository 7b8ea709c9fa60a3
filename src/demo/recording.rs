//! A workspace recording of the edits that a script makes, at the times of their turns.

use foldhash::HashMap;
use serde_json::{Value, json};

use super::script::{Script, ScriptTool};
use crate::{Result, Roots, recording, text};

struct DemoRecording {
    entries: Vec<Value>,
    /// Each document's number and text.
    documents: HashMap<&'static str, (usize, String)>,
    time: i64,
}

pub fn write(roots: &Roots, script: &Script) -> Result<()> {
    let time = script.time_of(0).as_millisecond();
    let mut generator = script.generator();
    let root = format!("file://{}", script.project);
    let header = json!({"documentType": "workspaceRecording@1.0", "kind": "header", "repoRootUri": root, "time": time, "uuid": generator.uuid()});
    let mut log = DemoRecording { entries: vec![header], documents: HashMap::default(), time };
    for (index, turn) in script.turns.iter().enumerate() {
        log.time = script.time_of(index).as_millisecond() + 20_000;
        for tool in turn.rounds.iter().flatten() {
            match tool {
                ScriptTool::Edit { path, old, new } => log.replace(path, &generator.file(path), old, new),
                ScriptTool::Write(path) => {
                    let start_of_file = generator.file(path).lines().take(40).collect::<Vec<_>>().join("\n");
                    log.replace(path, "", "", &start_of_file);
                }
                ScriptTool::Shell { outcome: super::script::ShellResult::TestsFail(_), .. } => {
                    log.entries.push(json!({"kind": "bookmark", "time": log.time}));
                }
                _ => {}
            }
        }
    }
    let folder = recording::own_folder(roots).join(format!("{}-demo", text::last_name(&script.project)));
    super::write_dated(&folder.join("current.workspaceRecording.jsonl"), &super::json_lines(&log.entries), script.ended)
}

impl DemoRecording {
    fn push(&mut self, kind: &str, id: usize, mut fields: Value, pause_ms: i64) {
        self.time += pause_ms;
        fields["kind"] = kind.into();
        fields["id"] = id.into();
        fields["time"] = self.time.into();
        self.entries.push(fields);
    }

    /// Selects the old code, and streams the new in its place a few words at a time.
    fn replace(&mut self, path: &'static str, first_text: &str, old: &str, new: &str) {
        let (id, mut text) = self.documents.remove(path).unwrap_or_else(|| {
            let id = self.documents.len();
            self.push("documentEncountered", id, json!({"relativePath": path}), 400);
            self.push("setContent", id, json!({"content": first_text}), 0);
            (id, first_text.to_owned())
        });
        let units = |text: &str| text.encode_utf16().count();
        // The invented files do not hold the code that a script replaces, so there the new code is only added.
        let (at, old, new) = match text.find(old) {
            Some(at) => (at, old, new.to_owned()),
            None => {
                let some_block = text.match_indices("{\n").nth(self.entries.len() % 4);
                let at = some_block.map_or(0, |(at, opening)| at + opening.len());
                (at, "", format!("  {new}\n"))
            }
        };
        let mut start = units(text.split_at(at).0);
        let mut end = start + units(old);
        self.push("selectionChanged", id, json!({"selection": [[start, end]]}), 600);
        let is_whole_file = old.is_empty() && new.len() > 400;
        let words_per_edit = if is_whole_file { 24 } else { 2 };
        let all_words: Vec<&str> = new.split_inclusive(' ').collect();
        for words in all_words.chunks(words_per_edit) {
            let piece = words.concat();
            self.push("changed", id, json!({"edit": [[start, end, piece]]}), 350);
            start += units(&piece);
            end = start;
        }
        self.push("selectionChanged", id, json!({"selection": [[start, start]]}), 10);
        text.replace_range(at..at + old.len(), &new);
        self.documents.insert(path, (id, text));
    }
}
