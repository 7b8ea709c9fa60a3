//! Our commands in any order, among the things that clients do: no line is lost, and no key survives a redaction.

use std::collections::BTreeSet;
use std::path::PathBuf;

use proptest::prelude::*;
use proptest::sample::Index;

use crate::client::{STORES, Session, Store, bulk};
use crate::support::{Home, arg, files_below, seeded};

#[derive(Debug, Clone, Copy)]
enum Operation {
    Stub,
    Fit,
    Redact,
    Continue,
    Fork,
    Archive,
    CleanUp,
    Discard,
}

fn operations() -> impl Strategy<Value = Vec<(Operation, Index)>> {
    use Operation::*;
    let weighted = vec![Stub, Fit, Fit, Redact, Continue, Continue, Fork, Archive, Archive, CleanUp, Discard, Discard];
    proptest::collection::vec((proptest::sample::select(weighted), any::<Index>()), 6..14)
}

/// The random part of a key, put together here so that no scanner takes this file for a leak.
fn key_body() -> String {
    "a1B2c3D4e5F6".repeat(3)
}

/// Three lines of each turn, from its prompt and from the middle and the end of its output.
fn lines_in(text: &str) -> BTreeSet<String> {
    let pattern = regex::Regex::new(r"Prompt w\d+\.|w\d+-L(?:20|39) ").unwrap();
    pattern.find_iter(text).map(|found| found.as_str().to_owned()).collect()
}

struct World {
    home: Home,
    sessions: Vec<Session>,
    turns: usize,
}

impl World {
    fn new(store: Store) -> Self {
        let home = Home::new();
        let mut world = Self { sessions: vec![Session::start(&home, store)], home, turns: 0 };
        for _ in 0..3 {
            world.add_turn(0);
        }
        world
    }

    /// The key stands where a label cuts it short, and in the middle of the output.
    fn add_turn(&mut self, session: usize) {
        self.turns += 1;
        let tag = format!("w{}", self.turns);
        let key = format!("ghp_{}", key_body());
        let command = format!("deploy --name {tag}{} --token {key} --force", "x".repeat(45));
        let output = format!("{}token {key}\n{}", bulk(&tag, 40), bulk("rest", 20));
        self.sessions[session].add_turn(&format!("Prompt {tag}."), &command, &output, "Done.");
    }

    /// The lines that each session can reach, in its log or through its marks.
    fn reach_of_sessions(&self) -> Vec<(PathBuf, BTreeSet<String>)> {
        let live = self.sessions.iter().filter(|session| session.path.exists());
        live.map(|session| (session.path.clone(), lines_in(&session.all_text()))).collect()
    }

    /// The lines in any session, or in any entry of the archive.
    fn lines_anywhere(&self) -> BTreeSet<String> {
        let mut lines: BTreeSet<String> = self.reach_of_sessions().into_iter().flat_map(|(_, lines)| lines).collect();
        for entry in files_below(&self.home.roots().data.join("archive")).into_values() {
            lines.extend(lines_in(&String::from_utf8_lossy(&zstd::decode_all(entry.as_slice()).unwrap())));
        }
        lines
    }

    fn clone(&mut self, session: &Session, options: &[&str]) -> Option<Session> {
        let (status, answer) = self.home.run(&[&["clone", arg(&session.path)], options].concat());
        if status != 0 {
            assert_eq!(answer["error"]["code"], "CANNOT_FIT", "{answer}");
            return None;
        }
        let clone = session.named_by(&answer);
        assert!(lines_in(&clone.all_text()).is_superset(&lines_in(&session.all_text())), "{options:?} lost a line");
        self.sessions.push(clone.clone());
        Some(clone)
    }

    fn apply(&mut self, operation: Operation, position: usize) {
        let session = self.sessions[position].clone();
        match operation {
            Operation::Stub => _ = self.clone(&session, &["--stub-tools"]),
            Operation::Fit => {
                let shown = self.home.json(&["show", arg(&session.path), "--estimator", "model"]);
                self.clone(&session, &["--fit", &(shown["fixedTokens"].as_u64().unwrap() + 900).to_string()]);
            }
            Operation::Redact => {
                let clone = self.clone(&session, &["--redact"]).unwrap();
                let lineage =
                    std::fs::read_to_string(self.home.roots().data.join(format!("lineage/{}.json", clone.id)));
                assert!(!(clone.all_text() + &lineage.unwrap()).contains(key_body().get(..16).unwrap()));
            }
            Operation::Continue => self.add_turn(position),
            Operation::Fork => {
                self.sessions.push(session.fork());
                self.add_turn(self.sessions.len() - 1);
            }
            Operation::Archive => _ = self.home.json(&["archive", "add", "--all"]),
            Operation::CleanUp => session.clean_up(),
            // A refusal is a right answer too.
            Operation::Discard => _ = self.home.run(&["discard", arg(&session.path)]),
        }
        self.sessions.retain(|session| session.path.exists());
    }
}

proptest! {
    #![proptest_config(seeded(10))]

    #[test]
    fn no_sequence_of_commands_loses_a_line_or_leaks_a_key(operations in operations()) {
        for store in STORES {
            let mut world = World::new(store);
            for (operation, choice) in &operations {
                // The newest session is the likeliest to be used.
                let Some(last) = world.sessions.len().checked_sub(1) else { break };
                let position = choice.index(2 * last + 1).min(last);
                let lines_before = world.lines_anywhere();
                let reach_before = world.reach_of_sessions();
                world.apply(*operation, position);
                if matches!(operation, Operation::CleanUp) {
                    continue;
                }
                prop_assert!(world.lines_anywhere().is_superset(&lines_before), "{:?} in {:?}", operation, store);
                for (path, reach) in world.reach_of_sessions() {
                    let before = reach_before.iter().find(|(known, _)| *known == path);
                    prop_assert!(before.is_none_or(|(_, before)| reach.is_superset(before)), "{:?} in {:?}", operation, store);
                }
            }
        }
    }
}
