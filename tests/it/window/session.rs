//! One session: its chart, playback and transcript.

use egui::Key;
use serde_json::json;

use super::App;
use crate::support::claude::{self, Log};
use crate::support::{Home, arg, copilot};

/// AC-34 to AC-38, TC-12.
#[test]
fn both_sources_show_turns_with_tokens_and_play_alike() {
    let home = Home::new();
    for path in [Log::working(30).store(&home), copilot::store(&home, &copilot::working(30))] {
        let mut app = App::on(&home, &path);
        let first = &home.show(&path)["turns"][0]["tokens"]["total"];
        app.shows("Prompt 1").shows("Reply 1").shows(&format!("{first}\n")).shows("Token chart").lacks("Reply 30");
        assert_eq!(app.click("Next turn").number("Turn"), 2.0);
        assert_eq!(app.key(Key::End).shows("Reply 30").lacks("Reply 1\n").number("Turn"), 30.0);
        assert_eq!(app.click("Previous turn").key(Key::ArrowLeft).number("Turn"), 28.0);
        app.key(Key::Space).0.run_steps(100);
        assert_eq!(app.shows("Play\n").number("Turn"), 30.0);
        let middle = app.click("Per turn").control("Token chart").rect().center();
        assert!((14.0..=17.0).contains(&app.drag(middle, middle).number("Turn")));
    }
}

#[test]
fn a_tool_line_opens_in_place_without_terminal_escapes() {
    let home = Home::new();
    let log = Log::default().prompt("Go").tool("Bash", json!({"command": "make all"}), "\u{1b}[31mred alert\u{1b}[0m");
    let mut app = App::on(&home, &log.reply("Done").store(&home));
    app.lacks("red alert").click("Bash make all").shows("red alert").lacks("[31m");
}

#[test]
fn recorded_usage_is_offered_under_words() {
    let home = Home::new();
    let mut app = App::on(&home, &Log::working(1).usage(42_000, 2).store(&home));
    app.shows("The API recorded 42k").click("Use model tokens").shows("of 200k").lacks("The API recorded");
}

#[test]
fn find_goes_to_the_matching_turn() {
    let home = Home::new();
    let mut app = App::on(&home, &Log::working(30).store(&home));
    app.command(Key::F).write("reply 17").shows("Match 1 of 1");
    assert_eq!(app.number("Turn"), 17.0);
}

#[test]
fn a_growing_session_keeps_the_place_and_the_recipe() {
    let home = Home::new();
    let mut app = App::on(&home, &Log::working(20).store(&home));
    app.key(Key::ArrowRight).key(Key::ArrowRight).key(Key::C).key(Key::D).shows("Drops 1 of 20 turns");
    Log::working(21).store(&home);
    assert_eq!(app.shows("Drops 1 of 21 turns").number("Turn"), 3.0);
}

#[test]
fn problems_are_shown() {
    let home = Home::new();
    let log = Log::working(1).result("toolu_never", "stray").reply("Hm");
    let path = claude::store(&home, log.text());
    App::on(&home, &path).shows("A tool result has no call").click("Mend in a clone").shows("Create clone");
}

#[test]
fn a_session_is_exported_to_the_chosen_file() {
    let home = Home::new();
    let (mut app, out) = (App::on(&home, &Log::working(2).store(&home)), home.path().join("out.md"));
    app.click("Export").click("Markdown").fill("Path", arg(&out)).click("Save");
    assert!(std::fs::read_to_string(out).unwrap().contains("Reply 2"));
}
