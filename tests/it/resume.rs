//! `continue`, with a script in place of each client.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Output;

use serde_json::{Value, json};

use crate::support::claude::{self, Log};
use crate::support::events::{self, Events};
use crate::support::{Home, arg, column, items, number, text};

/// A home with a project folder, and a `PATH` that holds nothing but stand-ins.
struct Desk {
    home: Home,
    project: PathBuf,
}

impl Desk {
    fn new() -> Self {
        let home = Home::new();
        let project = home.write("my app/README", "").parent().unwrap().canonicalize().unwrap();
        Self { home, project }
    }

    fn moved_here(&self, log: &str) -> String {
        log.replace("/home/dev/app", arg(&self.project))
    }

    fn with_claude_session(self) -> Self {
        self.store(claude::ID, &Log::working(200));
        self
    }

    fn store(&self, id: &str, log: &Log) {
        let name = arg(&self.project).replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let file = format!("claude/projects/{name}/{id}.jsonl");
        self.home.write(&file, self.moved_here(&log.text()).replace(claude::ID, id));
    }

    /// The id of the session that `continue` clones when it is run in a folder.
    fn chosen(&self, folder: &Path, variables: &[(&str, &str)]) -> Value {
        let mut command = self.home.command(&["continue", "--json"]);
        let output = command.current_dir(folder).envs(variables.iter().copied()).output().unwrap();
        let answer: Value = serde_json::from_slice(&output.stdout).unwrap();
        let Some(clone) = answer["session"]["sessionId"].as_str() else { return answer["error"]["code"].clone() };
        self.home.json(&["show", clone])["session"]["clonedFrom"].take()
    }

    fn install(&self, client: &str) {
        let script =
            self.home.write(&format!("bin/{client}"), "#!/bin/sh\necho \"started in $(pwd) with $*\"\nexit 7\n");
        fs::set_permissions(script, fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn run(&self, args: &[&str]) -> (Option<i32>, String) {
        let mut command = self.home.command(&[&["continue"], args].concat());
        let Output { status, stdout, stderr } =
            command.current_dir(&self.project).env("PATH", self.home.path().join("bin")).output().unwrap();
        (status.code(), String::from_utf8([stdout, stderr].concat()).unwrap())
    }

    fn clone_id(&self) -> String {
        let sessions = self.home.json(&["sessions"])["sessions"].take();
        text(&items(&sessions).iter().find(|session| !session["clonedFrom"].is_null()).unwrap()["sessionId"]).into()
    }
}

#[test]
fn the_newest_session_here_is_slimmed_and_handed_to_its_client() {
    let desk = Desk::new().with_claude_session();
    desk.install("claude");
    let (status, printed) = desk.run(&[]);
    let started = format!("started in {} with --resume {}", desk.project.display(), desk.clone_id());
    assert!(status == Some(7) && printed.contains(&started), "{printed}");
    let [original, clone] = [claude::ID, &desk.clone_id()].map(|id| desk.home.json(&["show", id]));
    assert_eq!(column(&clone["turns"], "prompt"), column(&original["turns"], "prompt"));
    assert!(number(&clone["contextTokens"]) * 3 < number(&original["contextTokens"]) * 2);
}

#[test]
fn a_copilot_session_goes_to_copilot() {
    let desk = Desk::new();
    let log = events::store(&desk.home, desk.moved_here(&Events::working(3).text()));
    fs::write(log.with_file_name("workspace.yaml"), format!("cwd: {}", desk.project.display())).unwrap();
    desk.install("copilot");
    let (_, printed) = desk.run(&["--strip-tools"]);
    assert!(printed.contains(&format!("with --resume {}", desk.clone_id())), "{printed}");
}

#[test]
fn print_and_json_start_nothing() {
    let desk = Desk::new().with_claude_session();
    desk.install("claude");
    for flag in ["--print", "--json"] {
        let (status, printed) = desk.run(&[flag]);
        assert!(
            status == Some(0) && printed.contains("claude --resume") && !printed.contains("started in"),
            "{printed}"
        );
    }
}

#[test]
fn with_no_session_here_or_no_client_it_says_what_to_run() {
    let (status, printed) = Desk::new().run(&[]);
    assert!(status == Some(1) && printed.contains("threadtrim sessions"), "{printed}");
    let desk = Desk::new().with_claude_session();
    let (status, printed) = desk.run(&[]);
    assert!(status == Some(1) && printed.contains("not on the PATH"), "{printed}");
    assert!(printed.contains(&format!("&& claude --resume {}", desk.clone_id())), "{printed}");
}

#[test]
fn a_folder_that_the_client_would_not_look_in_is_part_of_the_command() {
    let home = Home::new();
    let log = home.write(&format!("other/projects/-home-dev-app/{}.jsonl", claude::ID), Log::working(1).text());
    let answer = home.clone_of(&log, &["--claude-dir", "other"]).0;
    assert!(text(&answer["resumeCommand"]).contains("/other claude --resume"), "{answer}");
    assert!(text(&answer["resumeCommand"]).contains("&& CLAUDE_CONFIG_DIR=/"), "{answer}");
}

const NEWER: &str = "c1a0de00-0000-4000-8000-000000000002";

/// A session that is newer than any that `Log` dates by itself.
fn newer(log: Log) -> Log {
    log.reply("Later").with(json!({"timestamp": "2026-06-01T00:00:00Z"}))
}

#[test]
fn a_headless_run_and_an_untouched_clone_are_passed_over() {
    let desk = Desk::new();
    desk.store(claude::ID, &Log::working(20));
    desk.store(NEWER, &newer(Log::default().prompt("Write a commit message").with(json!({"entrypoint": "sdk-cli"}))));
    for _ in 0..2 {
        assert_eq!(desk.chosen(&desk.project, &[]), claude::ID);
    }
}

#[test]
fn the_session_that_it_is_run_from_wins_and_nothing_is_started() {
    let desk = Desk::new();
    desk.store(claude::ID, &Log::working(20));
    desk.store(NEWER, &newer(Log::working(2)));
    assert_eq!(desk.chosen(&desk.project, &[]), NEWER);
    let inside = [("CLAUDE_CODE_SESSION_ID", claude::ID)];
    assert_eq!(desk.chosen(&desk.project, &inside), claude::ID);
    desk.install("claude");
    let output =
        desk.home.command(&["continue"]).envs(inside).env("PATH", desk.home.path().join("bin")).output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(printed.contains("Type `/resume ") && !printed.contains("started in"), "{printed}");
}

#[test]
fn it_looks_in_the_folders_above_but_not_beyond_a_repository() {
    let desk = Desk::new();
    desk.store(claude::ID, &Log::working(2));
    let below = desk.project.join("vendor/lib/src");
    fs::create_dir_all(&below).unwrap();
    assert_eq!(desk.chosen(&below, &[]), claude::ID);
    fs::create_dir(desk.project.join("vendor/lib/.git")).unwrap();
    assert_eq!(desk.chosen(&below, &[]), "NOT_FOUND");
}

#[test]
fn arguments_after_two_dashes_reach_the_client_and_a_fresh_summary_can_be_undone() {
    let desk = Desk::new();
    desk.store(claude::ID, &Log::working(20).compact("So far"));
    desk.install("claude");
    let (_, printed) = desk.run(&["--", "--effort", "high"]);
    assert!(printed.contains(&format!("with --resume {} --effort high", desk.clone_id())), "{printed}");
    assert!(printed.contains("--restore-compacted starts from the original turns"), "{printed}");
}
