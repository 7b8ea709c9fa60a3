//! The sample sessions.

use super::App;
use crate::support::{Home, files_below, items, text};

#[test]
fn the_same_clock_gives_the_same_files() {
    let [first, second] = [Home::demo(), Home::demo()].map(|home| files_below(home.path()));
    // Ten Claude sessions, a subagent's log, four chats, two files for each of two workspaces and for a log of events,
    // a Codex thread and a recording.
    assert_eq!(first.len(), 23);
    assert!(first == second);
}

#[test]
fn the_newest_session_has_the_shape_of_a_real_one() {
    let home = Home::demo();
    let id = home.json(&["sessions"])["sessions"][0]["sessionId"].take();
    let shown = home.json(&["show", text(&id), "--steps", "--items"]);
    assert!(items(&shown["turns"]).len() < 10 && items(&shown["steps"]).len() >= 100);
    for label in ["Hidden thinking", "ExitPlanMode", "TodoWrite", "AskUserQuestion", "image/png"] {
        assert!(items(&shown["items"]).iter().any(|item| text(&item["label"]).starts_with(label)), "{label}");
    }
    App::new(&home).key(egui::Key::Enter).turn(4).shows("Picture of ");
}
