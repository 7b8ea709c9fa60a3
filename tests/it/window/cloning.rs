//! The clone panel and what follows it.

use std::path::PathBuf;

use egui::{Key, vec2};
use serde_json::json;

use super::App;
use crate::bands::long;
use crate::support::claude::{self, Log};
use crate::support::provider::{Provider, Reply};
use crate::support::{Home, arg, column, copilot, files_below, items, text, wait_until};

/// The one session that was not there at the start.
fn clone_in(home: &Home) -> Option<PathBuf> {
    let listed = home.json(&["sessions"])["sessions"].take();
    let clone = items(&listed).iter().find(|session| text(&session["title"]).starts_with("Clone: "));
    clone.map(|session| text(&session["path"]).into())
}

fn talk() -> Log {
    (0..8).fold(Log::default(), |log, n| log.prompt("Go").reply(&long(&format!("part{n}"))))
}

#[test]
fn the_panel_previews_and_writes_a_clone_that_knows_its_source() {
    let home = Home::new();
    let mut app = App::on(&home, &Log::working(4).store(&home));
    app.key(Key::C).preset("Minimal").shows("removed").turn(1).key(Key::P).turn(3).key(Key::U);
    app.click("Create clone").shows("The clone is ready").shows("claude --resume");
    assert_eq!(column(&home.show(&clone_in(&home).unwrap())["turns"], "toolCalls"), json!([1, 0, 0]));
    app.click("Open the clone").shows("Cloned from");
}

#[test]
fn a_typed_budget_is_met_or_explained() {
    let home = Home::demo();
    let mut app = App::new(&home);
    app.key(Key::ArrowDown).key(Key::C).fill("Budget in tokens", "2k").key(Key::Enter).shows("smallest possible");
    // A bare number is tokens, as on the command line, and not thousands.
    app.fill("Budget in tokens", "60000").key(Key::Enter).lacks("smallest possible");
    app.fill("Budget in tokens", "60").key(Key::Enter).shows("smallest possible");
    app.fill("Budget in tokens", "60k")
        .key(Key::Enter)
        .lacks("smallest possible")
        .command(Key::Enter)
        .shows("The clone is ready");
    let tokens = home.json(&["show", arg(&clone_in(&home).unwrap()), "--estimator", "model"])["contextTokens"].as_u64();
    assert!((59_000..=60_000).contains(&tokens.unwrap()));
}

#[test]
fn a_running_vs_code_leads_to_saving_a_file() {
    let home = Home::new();
    let chat = copilot::store(&home, &copilot::working(2));
    let out = home.path().join("saved.json");
    home.write("vscode/code.lock", std::process::id().to_string());
    let mut app = App::on(&home, &chat);
    app.key(Key::C)
        .shows("VS Code is running")
        .shows("never saves an imported chat")
        .click("Create clone")
        .click("Save as a file…");
    app.fill("Path", arg(&out)).click("Save").shows("Chat: Import Chat");
    assert_eq!((home.show(&out)["session"]["turnCount"].take(), clone_in(&home)), (json!(2), None));
}

#[test]
fn a_dragged_band_decides_what_is_summarised() {
    let home = Home::new();
    let mut app = App::on(&home, &talk().store(&home));
    app.key(Key::C).preset("Light").click("Summarise older turns");
    let [heavy, standard] =
        ["heavy", "standard"].map(|band| app.control(&format!("End of the {band} band")).rect().center());
    app.drag(standard, standard + vec2(standard.x - heavy.x, 0.0));
    assert_eq!(app.number("End of the standard band"), 75.0);
    app.click("Create clone").shows("The clone is ready").shows("Original\n").shows("Summary\n");
    let replies = claude::blocks(&clone_in(&home).unwrap(), "text");
    assert_eq!(replies.iter().filter(|reply| text(&reply["text"]).len() > 1000).count(), 2);
}

fn with_provider(home: &Home, provider: &Provider) -> App {
    let mut app = App::on(home, &talk().store(home));
    app.command(Key::Comma).click("Summariser").click("OpenAI or compatible").fill("Address", &provider.url);
    app.fill("Model", "small").fill("Key", "typed-secret");
    app
}

#[test]
fn nothing_is_sent_before_consent_and_a_typed_key_is_not_stored() {
    let home = Home::new();
    let provider = Provider::scripted(vec![Reply::summary("Fixed it.")]);
    let mut app = with_provider(&home, &provider);
    app.click("Test connection")
        .shows("answered")
        .click("Done")
        .key(Key::C)
        .preset("Light")
        .click("Summarise older turns");
    let tests = provider.requests().len();
    app.click("Create clone").shows("Send these messages?").shows("127.0.0.1").shows("4 messages");
    assert_eq!(provider.requests().len(), tests);
    app.click("Send").shows("The clone is ready").shows("Fixed it.");
    assert!(provider.requests().len() == tests + 4 && provider.requests()[tests].head.contains("typed-secret"));
    assert!(files_below(home.path()).values().all(|bytes| !String::from_utf8_lossy(bytes).contains("typed-secret")));
}

#[test]
fn cancel_ends_a_run_that_waits_for_its_provider() {
    let home = Home::new();
    let provider = Provider::scripted(vec![Reply::Silent]);
    let mut app = with_provider(&home, &provider);
    app.click("Done").key(Key::C).preset("Light").click("Summarise older turns").click("Create clone");
    app.control("Send").click();
    app.shows("Summarising 0 of 4");
    wait_until(|| !provider.requests().is_empty());
    app.click("Cancel").shows("Create clone").lacks("No clone was written");
    assert_eq!(clone_in(&home), None);
}

#[test]
fn a_share_is_met_each_cut_is_reviewed_and_the_recipe_is_remembered() {
    let home = Home::demo();
    let mut app = App::new(&home);
    app.key(Key::C).key(Key::B).write("40%").key(Key::Enter).shows("40%\n").shows("Your 6 prompts and 1 answer");
    app.key(Key::V).shows("Cut 1 of ").key(Key::ArrowDown).shows("Cut 2 of ").shows("cut whole");
    app.click("Back").key(Key::C).shows("40%\n").command(Key::Enter).shows("The clone is ready");
    let clone = home.show(&clone_in(&home).unwrap())["lineage"].take();
    let share = clone["clonedTokens"].as_f64().unwrap() / clone["originalTokens"].as_f64().unwrap();
    assert!((0.39..=0.4).contains(&share), "{share}");
}

#[test]
fn a_likely_secret_is_pointed_out_and_redacted_on_request() {
    let home = Home::new();
    let key = crate::support::invented_key();
    let mut app = App::on(&home, &Log::working(1).prompt(&format!("Use {key}")).reply("Ok").store(&home));
    app.key(Key::C)
        .shows("1 likely secret, in turn 2")
        .click("Redact")
        .click("Create clone")
        .shows("The clone is ready");
    let clone = std::fs::read_to_string(clone_in(&home).unwrap()).unwrap();
    assert!(clone.contains("[REDACTED]") && !clone.contains(&key));
}

#[test]
fn a_secret_in_the_cut_file_of_an_earlier_clone_is_counted() {
    let home = Home::new();
    let key = crate::support::invented_key();
    let output = format!("{0}{key}\n{0}", "another line of settings\n".repeat(200));
    let log = Log::working(1).prompt("Show the settings").tool("Bash", json!({"command": "env"}), output);
    let original = log.reply("Shown").prompt("Thanks").reply("Welcome").store(&home);
    let (_, clone) = home.clone_of(&original, &["--stub-tools"]);
    assert!(!std::fs::read_to_string(&clone).unwrap().contains(&key));
    App::on(&home, &clone).key(Key::C).shows("1 likely secret, in turn 2");
}

#[test]
fn a_clone_offers_its_command_and_its_cuts_and_can_be_discarded() {
    let home = Home::new();
    let original = Log::working(4).store(&home);
    let (_, clone) = home.clone_of(&original, &["--stub-tools=25"]);
    let mut app = App::new(&home);
    let menu = "More for Clone: Prompt 1";
    app.click(menu)
        .click("Show the cuts")
        .shows("claude --resume")
        .shows("output 1 line 10")
        .click("Show in the original");
    assert_eq!(app.shows("output 1 line 10").number("Turn"), 1.0);
    app.click("Back").click(menu).click("Discard…").click("Cancel");
    assert!(clone.exists());
    app.click(menu).click("Discard…").key(Key::Enter).lacks("Discard this clone?");
    assert!(clone.exists(), "Enter must cancel");
    app.click(menu).click("Discard…").click("Discard it").shows("Discarded the clone").shows("1 session in");
    assert!(!clone.exists() && original.exists());
}

#[test]
fn a_saved_clone_has_its_cuts_beside_it_and_one_cut_by_hand_is_the_only_one() {
    let home = Home::new();
    let mut app = App::on(&home, &Log::working(6).store(&home));
    let out = home.path().join("saved.jsonl");
    let earlier = home.write("saved-cuts/1.txt", "another clone's");
    app.key(Key::ArrowUp).key(Key::X).shows("Review the cut").click("Save as…").fill("Path", arg(&out)).click("Save");
    app.shows("in the folder saved-cuts-2, beside the file").lacks("clone's path");
    app.click("Where the files are").shows("Copy clone's path");
    let folder = home.path().join("saved-cuts-2");
    let cuts = files_below(&folder).into_iter().filter(|(name, _)| name.extension().is_some_and(|end| end == "txt"));
    let cuts: Vec<String> = cuts.map(|(_, bytes)| String::from_utf8(bytes).unwrap()).collect();
    assert!(matches!(cuts.as_slice(), [only] if only.contains("output 6 line 10")), "{cuts:?}");
    assert!(std::fs::read_to_string(out).unwrap().contains("saved-cuts-2"));
    assert_eq!(std::fs::read_to_string(earlier).unwrap(), "another clone's");
}

#[test]
fn keeping_a_reviewed_cut_moves_the_transcript_on_to_the_next() {
    let home = Home::new();
    let mut app = App::on(&home, &Log::working(6).store(&home));
    let first = app.key(Key::C).preset("Light").key(Key::V).shows("Cut 1 of 3").number("Turn");
    assert_ne!(app.key(Key::K).shows("Cut 1 of 2").number("Turn"), first);
    app.key(Key::V).shows("1 item that you chose to keep");
}
