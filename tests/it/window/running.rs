//! Sessions that a client has open, their compactions, and getting back to work.

use egui::{Event, Key};
use serde_json::json;

use super::App;
use crate::support::Home;
use crate::support::claude::{self, Log};

/// Claims that this process is a client with the session open.
fn mark_as_running(home: &Home) -> std::path::PathBuf {
    let pid = std::process::id();
    home.write(&format!("claude/sessions/{pid}.json"), json!({"pid": pid, "sessionId": claude::ID}).to_string())
}

#[test]
fn a_running_session_counts_down_to_its_compaction_and_its_open_call_has_not_failed() {
    let home = Home::new();
    let status = mark_as_running(&home);
    let early = Log::default().prompt(&"word ".repeat(80_000)).reply("On it").usage(130_000, 2);
    let mut app = App::on(&home, &early.store(&home));
    app.shows("Running\n").shows("37k tokens left before it is compacted").lacks("Make a smaller clone");
    let late =
        early.prompt(&"more ".repeat(27_000)).call("toolu_open", "Bash", json!({"command": "make"})).usage(165_000, 2);
    late.store(&home);
    app.shows("≈99% full").shows("less than a step").shows("running\n").lacks("failed").lacks("Repair in a clone");
    // The window of a test has no `PATH`, so no client's program can run.
    app.click("Set up the plugin").shows("Not installed").click("Install the plugin for Claude");
    app.shows("is not on the PATH").fill("Share that a trim keeps", "50").key(Key::Enter).click("Done");
    assert_eq!(crate::support::read_json(&home.roots().data.join("settings.json"))["trimShare"], 50);
    app.click("Make a smaller clone").shows("Create clone");
    std::fs::remove_file(status).unwrap();
    app.shows("Repair in a clone").lacks("Running\n");
}

#[test]
fn resume_copies_the_command_by_mouse_and_by_key_and_warns_of_a_missing_folder() {
    let home = Home::new();
    let mut app = App::on(&home, &Log::working(2).store(&home));
    let resumes =
        |copied: Option<String>, id: &str| copied.is_some_and(|line| line.contains(&format!("--resume {id}")));
    app.control("Resume").click();
    assert!(resumes(app.copied(), claude::ID));
    app.shows("The project's folder, /home/dev/app, is gone");
    app.0.event(Event::Copy);
    assert!(resumes(app.copied(), claude::ID));

    app.key(Key::C).click("Create clone").shows("The clone is ready").0.event(Event::Copy);
    let copied = app.copied();
    assert!(resumes(copied.clone(), "") && !resumes(copied, claude::ID), "the dialog's command is the clone's");
    app.click("Done").command(Key::F).write("x").0.event(Event::Copy);
    assert!(!resumes(app.copied(), ""), "a field keeps the keys");
}

#[test]
fn a_compactions_card_lists_what_the_summary_lacks_and_undoes_it() {
    let home = Home::new();
    let edit = |path: &str| json!({"file_path": path, "old_string": "a", "new_string": "b"});
    let log = Log::default().prompt("Paint the harbour lighthouse").tool("Edit", edit("/home/dev/app/lamp.rs"), "Ok");
    let log = log.reply("Painted").prompt("Never touch the ferry timetable");
    let log = log.tool("Edit", edit("/home/dev/app/pier.rs"), "Ok").reply("Agreed");
    let log = log.compact("The user asked to paint the harbour lighthouse, in lamp.rs.").prompt("Next").reply("Yes");
    let mut app = App::on(&home, &log.store(&home));
    app.shows("Go to Never touch the ferry timetable").shows("Go to pier.rs");
    app.lacks("Go to Paint").lacks("Go to lamp.rs");
    app.click("Undo in a clone").click("Create clone").shows("It keeps 3 of the 3 turns.").click("Open the clone");
    app.shows("Cloned from").shows("Never touch the ferry timetable").lacks("Compaction");
}

#[test]
fn the_list_marks_and_filters_running_sessions_and_resumes_a_row() {
    let home = Home::new();
    mark_as_running(&home);
    Log::working(1).call("toolu_open", "Bash", json!({"command": "make"})).store(&home);
    home.write("claude/projects/-b/b.jsonl", Log::default().prompt("Long over").reply("Ok").text());
    let mut app = App::new(&home);
    app.shows("Long over").lacks("problem").click("Running (1)").lacks("Long over").shows("Running\n");
    app.control("Resume").click();
    assert!(app.copied().unwrap().contains(claude::ID));
    app.key(Key::ArrowDown).0.event(Event::Copy);
    assert!(app.copied().unwrap().contains(claude::ID));
}
