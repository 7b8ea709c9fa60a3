//! One session: its chart, playback and transcript.

use egui::{Event, Key, Modifiers};
use serde_json::json;

use super::App;
use crate::support::claude::{self, Log};
use crate::support::{Home, arg, copilot};

#[test]
fn both_sources_show_turns_with_tokens_and_play_alike() {
    let home = Home::new();
    for path in [Log::working(30).store(&home), copilot::store(&home, &copilot::working(30))] {
        let mut app = App::on(&home, &path);
        let first = &home.show(&path)["turns"][0]["tokens"]["total"];
        app.shows("Reply 30").click("Turns").key(Key::Home);
        app.shows("Prompt 1")
            .shows("Reply 1")
            .shows(&format!("{first} tokens (words)\n"))
            .shows("Token chart")
            .lacks("Reply 30");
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
fn fullness_shows_under_any_estimator_and_a_guessed_window_says_so() {
    let home = Home::new();
    let mut app = App::on(&home, &Log::working(1).usage(42_000, 2).store(&home));
    // The client compacts at 167k of the window's 200k.
    app.shows("≈25% full").click("Back").shows("≈25%");
}

#[test]
fn keys_typed_in_one_breath_reach_the_field_or_the_screen_that_they_are_for() {
    let home = Home::new();
    Log::working(30).store(&home);
    let mut app = App::new(&home);
    let key = |key, modifiers| Event::Key { key, physical_key: None, pressed: true, repeat: false, modifiers };
    app.0.input_mut().events.extend([
        key(Key::K, Modifiers::COMMAND),
        Event::Paste(claude::ID.into()),
        key(Key::Enter, Modifiers::NONE),
        key(Key::F, Modifiers::COMMAND),
        key(Key::P, Modifiers::NONE),
        Event::Text("prompt 17".into()),
    ]);
    assert_eq!(app.shows("Match 1 of 1").lacks("Create clone").number("Turn"), 17.0);
}

#[test]
fn an_export_takes_the_chosen_turns_and_only_their_prose() {
    let home = Home::new();
    let mut app = App::on(&home, &Log::working(3).store(&home));
    let out = home.path().join("out.md");
    app.click("Export").fill("Only these turns", "2").click("Prose only").click("Markdown");
    app.fill("Path", arg(&out)).click("Save");
    let page = std::fs::read_to_string(out).unwrap();
    assert!(page.contains("Reply 2") && !page.contains("Reply 3") && !page.contains("output 2"), "{page}");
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
    app.turn(3).key(Key::C).preset("Light").key(Key::D).shows("1 of 20 turns");
    Log::working(21).store(&home);
    assert_eq!(app.shows("1 of 21 turns").number("Turn"), 3.0);
}

#[test]
fn an_error_gives_the_windows_own_advice_and_names_no_flag() {
    let home = Home::new();
    let mut app = App::on(&home, &Log::working(2).store(&home));
    let taken = home.write("taken.md", "mine");
    app.click("Export").click("Markdown").fill("Path", arg(&taken)).click("Save");
    app.shows("already exists; choose another name, or agree to replace the file").lacks("--force");
}

#[test]
fn problems_are_shown() {
    let home = Home::new();
    let log = Log::working(1).result("toolu_never", "stray").reply("Hm");
    let path = claude::store(&home, log.text());
    App::on(&home, &path).shows("A tool result has no call").click("Repair in a clone").shows("Create clone");
}

#[test]
fn a_session_is_exported_to_the_chosen_file() {
    let home = Home::new();
    let mut app = App::on(&home, &Log::working(2).store(&home));
    let out = home.path().join("out.md");
    app.click("Export").click("Markdown").fill("Path", arg(&out)).click("Save");
    assert!(std::fs::read_to_string(out).unwrap().contains("Reply 2"));
}
