//! The browser, the palette and what the window remembers.

use egui::Key;
use serde_json::json;

use super::App;
use crate::support::Home;
use crate::support::claude::{self, Log};
use crate::support::copilot::{self, chat, request};

fn both() -> Home {
    let home = Home::new();
    Log::working(3).store(&home);
    copilot::store(&home, &chat([request("Ask Copilot", "Its answer"), request("And again", "A needle")]));
    copilot::store_as(&home, "empty.json", chat([]).to_string());
    home
}

#[test]
fn the_source_toggle_stands_above_the_projects_and_reloads_them() {
    let home = both();
    let mut app = App::new(&home);
    assert!(app.control("Copilot").rect().bottom() <= app.control("Project").rect().top());
    app.shows("CC\n").lacks("CP\n").click("Project").shows("/home/dev/app").lacks("myproject").key(Key::Escape);
    app.click("Copilot").shows("CP\n").lacks("CC\n").shows("Ask Copilot");
    app.click("Project").shows("/Users/dev/myproject").lacks("/home/dev/app");
}

#[test]
fn rows_sort_and_filter_and_empty_chats_can_be_hidden() {
    let home = both();
    let mut app = App::new(&home);
    let empty_is_first = |app: &App| app.text().find("(No messages)") < app.text().find("Ask Copilot");
    let before = empty_is_first(app.click("Copilot").shows("(No messages)").click("Turns"));
    assert_ne!(empty_is_first(app.click("Turns")), before);
    app.click("Hide empty chats").lacks("(No messages)").shows("Ask Copilot");
    app.fill("Filter", "zebra").shows("No session matches").click("Show all sessions").shows("Ask Copilot");
}

#[test]
fn details_and_clone_open_a_session_of_either_source() {
    let home = both();
    let mut app = App::new(&home);
    for (source, reply) in [("Claude", "Reply 1"), ("Copilot", "Its answer")] {
        app.click(source).fill("Filter", if source == "Claude" { "Prompt" } else { "Ask" });
        app.click("Details").shows(reply).lacks("Create clone").click("Back");
        app.click("Clone").shows("Create clone").click("Back");
    }
}

#[test]
fn a_pasted_id_opens_its_session_whatever_the_source() {
    let home = both();
    let mut app = App::new(&home);
    app.command(Key::K).write(copilot::ID).key(Key::Enter).shows("Its answer").shows("CP\n");
    app.command(Key::K).command(Key::A).write(claude::ID).key(Key::Enter).shows("Reply 1").shows("CC\n");
    app.command(Key::K)
        .command(Key::A)
        .write("0badc0de-0000-4000-8000-000000000000")
        .shows("0badc0de")
        .shows("session has the id");
}

#[test]
fn a_search_hit_leads_to_its_turn() {
    let home = both();
    let mut app = App::new(&home);
    app.command(Key::K).write("NEEDLE").shows("Turn 2").key(Key::Enter).shows("And again");
    assert_eq!(app.number("Turn"), 2.0);
}

#[test]
fn a_hit_opens_on_its_words_though_a_preamble_comes_first_and_they_lie_deep() {
    let home = Home::new();
    let deep = format!("{}The quince is ripe, and so is the medlar.", "Nothing to see.\n\n".repeat(900));
    let log = Log::default().prompt("Caveat").with(json!({"isMeta": true})).prompt("A medlar?").reply("No");
    log.prompt("Again").reply(&(deep + &"More.\n\n".repeat(900))).prompt("Bye").reply("Bye").store(&home);
    let mut app = App::new(&home);
    app.command(Key::K).write("medlar quince").shows("1 hit").key(Key::Enter).shows("The quince is ripe");
    assert_eq!(app.number("Turn"), 2.0);
}

#[test]
fn model_tokens_are_offered_once_and_fullness_sorts() {
    let home = Home::new();
    Log::working(1).usage(42_000, 2).store(&home);
    home.write("claude/projects/-b/b.jsonl", Log::default().prompt("Fuller").reply("Ok").usage(90_000, 2).text());
    let mut app = App::new(&home);
    let fuller_is_first = |app: &App| app.text().find("≈54%") < app.text().find("≈25%");
    assert!(fuller_is_first(app.shows("≈54%").click("Full")) && !fuller_is_first(app.click("Full")));
    app.shows("but the model is really sent").click("Keep words").lacks("but the model is really sent");
    App::new(&home).shows("≈54%").lacks("but the model is really sent");
}

#[test]
fn a_missing_source_names_its_folder_and_offers_the_demo() {
    let home = Home::new();
    let mut app = App::new(&home);
    app.shows(home.path().file_name().unwrap().to_str().unwrap()).click("Look at the demo");
    app.shows("Move checkout to the new payments API");
    assert!(!home.roots().claude.exists());
}

#[test]
fn a_new_session_appears_by_itself() {
    let home = both();
    let mut app = App::new(&home);
    home.write("claude/projects/-new/fresh.jsonl", Log::default().prompt("Just started").reply("Ok").text());
    app.shows("Just started");
}

#[test]
fn the_source_and_the_estimator_are_remembered() {
    let home = both();
    App::new(&home).click("Copilot").click("Chars");
    App::new(&home).shows("Ask Copilot").shows("Tokens (chars)");
    assert_eq!(home.json(&["show", claude::ID])["estimator"], json!("chars"));
}

#[test]
fn an_idle_window_asks_for_no_repaint() {
    let home = both();
    let mut app = App::new(&home);
    for key in [Key::ArrowDown, Key::Enter, Key::C] {
        app.key(key).0.run_steps(40);
        let delay = app.0.output().viewport_output[&egui::ViewportId::ROOT].repaint_delay;
        assert_eq!(delay, std::time::Duration::MAX, "after {key:?}: {:?}", app.0.ctx.repaint_causes());
    }
}

#[test]
fn all_sources_are_listed_together_and_remembered_and_projects_can_be_searched() {
    let home = both();
    App::new(&home).click("All").shows("CC\n").shows("CP\n");
    let mut app = App::new(&home);
    app.shows("CC\n").shows("CP\n").click("Project").fill("Project search", "MYPRO").lacks("/home/dev/app");
    app.click("/Users/dev/myproject  (2)").shows("Ask Copilot").lacks("CC\n").lacks("Project search");
}

#[test]
fn a_search_that_matches_only_in_tools_offers_those_hits() {
    let home = both();
    let mut app = App::new(&home);
    app.command(Key::K).write("\"output 2 line\"").shows("No prompt or reply matches");
    app.click("Show 1 hit in tools and injected text").shows("Turn 2 of ");
}
