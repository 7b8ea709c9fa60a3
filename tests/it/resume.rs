//! `continue`, with a script in place of each client.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Output;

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
        let name = arg(&self.project).replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let file = format!("claude/projects/{name}/{}.jsonl", claude::ID);
        self.home.write(&file, self.moved_here(&Log::working(200).text()));
        self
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
