//! The Recordings screen, and its link to a chat.

use egui::Key;
use threadtrim::recording::Recording;

use super::App;
use crate::support::{Home, arg, fixture};

#[test]
fn a_recording_is_stepped_through_compared_and_sliced() {
    let home = Home::new();
    let mut app = App::on(&home, &fixture("recordings/made/slice-merge.w.json"));
    let out = home.path().join("cut.w.json");
    assert_eq!(app.key(Key::Home).shows("only-focused.txt").key(Key::ArrowRight).number("Step"), 1.0);
    assert_eq!(app.key(Key::End).click("Diff").shows("Against step").number("Step"), 18.0);
    app.click("Slice…").click("Save the slice…").fill("Path", arg(&out)).click("Save");
    assert_eq!(Recording::open(&out).unwrap().documents()[0].relative_path(), "m.txt");
}

#[test]
fn any_version_of_a_document_can_be_saved() {
    let home = Home::new();
    let path = fixture("recordings/made/slice-merge.w.json");
    let mut app = App::on(&home, &path);
    let out = home.path().join("version.txt");
    app.key(Key::End).key(Key::ArrowLeft).shows("Copy document").click("Save this version");
    app.fill("Path", arg(&out)).click("Save");
    let expected = Recording::open(&path).unwrap().state_after(17).unwrap().text.to_utf16();
    assert_eq!(std::fs::read_to_string(out).unwrap(), String::from_utf16(&expected).unwrap());
}

#[test]
fn a_turn_leads_to_its_edits_and_back() {
    let home = Home::demo();
    let mut app = App::new(&home);
    app.key(Key::ArrowDown).key(Key::Enter).turn(2).shows("Edits during this turn");
    egui_kittest::kittest::Queryable::get_all_by_label(&app.0, "Edits during this turn").next().unwrap().click();
    app.shows("documents edited").shows("wallet.ts").click("Turn 2: Sounds right. Start with the wallet.");
    assert_eq!(app.shows("Token chart").number("Turn"), 2.0);
}

#[test]
fn a_folder_is_recorded_only_between_start_and_stop() {
    let home = Home::new();
    let file = home.write("work/a.txt", "before");
    let mut app = App::new(&home);
    app.click("Recordings").shows("No recordings yet").click("Record a folder…");
    app.fill("Path", arg(file.parent().unwrap())).click("Choose").shows("Recording now");
    std::fs::write(&file, "before and after").unwrap();
    app.click("Stop").lacks("Recording now").click("Replay").key(Key::End).shows("before and after");
}
