//! Inside a turn: steps, the rail, choices by hand, and the cards of special calls.

use egui::{Key, vec2};
use serde_json::json;

use super::App;
use crate::support::claude::Log;
use crate::support::{Home, items, text};

/// One turn of 13 steps, of which the fifth is by far the largest.
fn one_long_turn() -> Log {
    let mut log = Log::default().prompt("Go");
    for n in 1..=12 {
        let output: String = (0..if n == 5 { 400 } else { 40 }).map(|line| format!("job{n} says {line}\n")).collect();
        log = log.tool("Bash", json!({"command": format!("make job{n}")}), output);
    }
    log.reply("All done")
}

#[test]
fn the_chart_and_the_keys_move_by_step_and_zoom() {
    let home = Home::new();
    let mut app = App::on(&home, &one_long_turn().store(&home));
    assert_eq!(app.number("Step"), 13.0);
    assert_eq!(app.key(Key::Home).key(Key::ArrowRight).number("Step"), 2.0);
    let chart = app.control("Token chart").rect();
    let fifth = chart.left_center() + vec2(chart.width() * 4.5 / 13.0, 0.0);
    app.0.hover_at(fifth);
    app.shows("Step 5 · ");
    assert_eq!(app.drag(fifth, fifth).shows("job5 says 0").number("Step"), 5.0);
    let edge = chart.right_center() - vec2(2.0, 0.0);
    assert!(app.key(Key::Plus).key(Key::Plus).drag(edge, edge).number("Step") < 10.0);
    assert_eq!(app.click("Reset zoom").drag(edge, edge).number("Step"), 13.0);
    app.click("Fold").lacks("Token chart");
    App::new(&home).key(Key::Enter).shows("Unfold").lacks("Token chart");
}

#[test]
fn the_rail_leads_to_the_largest_item_and_choices_by_mouse_and_key_reach_the_clone() {
    let home = Home::new();
    let mut app = App::on(&home, &one_long_turn().store(&home));
    let largest = "Bash make job5, in turn 1";
    assert_eq!(app.shows("Bash ×12").click(largest).number("Step"), 5.0);
    app.click(&format!("Keep {largest}")).preset("Light").shows("kept by you").click("Bash make job5");
    app.key(Key::ArrowDown)
        .key(Key::X)
        .shows("cut by you")
        .key(Key::ArrowDown)
        .key(Key::Delete)
        .shows("dropped by you");
    app.hover("Bash make job8").click("Cut Bash make job8").click("Create clone").shows("The clone is ready");
    let listed = home.json(&["sessions"])["sessions"].take();
    let clone = items(&listed).iter().find(|session| !session["clonedFrom"].is_null()).unwrap();
    let clone = std::fs::read_to_string(text(&clone["path"])).unwrap();
    assert!(clone.contains("job5 says 200") && clone.contains("make job6"), "{clone}");
    assert!(["job6 says", "make job7", "job8 says"].iter().all(|gone| !clone.contains(gone)), "{clone}");
}

#[test]
fn the_rail_folds_away_in_a_narrow_window_until_it_is_asked_for() {
    let home = Home::new();
    let mut app = App::on(&home, &Log::working(9).store(&home));
    app.0.set_size(vec2(900.0, 600.0));
    app.settle();
    assert_eq!(app.lacks("What fills it").key(Key::O).click("Go to turn 4").number("Turn"), 4.0);
}

#[test]
fn special_calls_are_drawn_as_what_they_are_and_filters_hide_the_rest() {
    let home = Home::new();
    let todos =
        json!({"todos": [{"content": "Pick", "status": "completed"}, {"content": "Press", "status": "pending"}]});
    let questions = json!({"questions": [{"question": "Which fruit?"}, {"question": "When?"}]});
    let answers = r#"User has answered your questions: "Which fruit?"="Quince", "When?"="In May"."#;
    let log = Log::default().prompt("Go").thinking("").tool("TodoWrite", todos, "Ok");
    let log = log.tool("AskUserQuestion", questions, answers).tool("ExitPlanMode", json!({"plan": "# Harvest"}), "Ok");
    let log = log.tool("mcp__plugin_orchard_inventory_server__count_crates", json!({}), "41").reply("Done");
    let mut app = App::on(&home, &log.store(&home));
    app.key(Key::O).shows("To do, 1 of 2 done").shows("Quince\n").shows("In May\n").shows("Harvest\n");
    app.shows("count_crates\n").lacks("Thinking").lacks("{");
    app.click("Messages").lacks("To do").lacks("count_crates").shows("Quince").shows("Done");
    app.click("Tool").click("TodoWrite ×1").shows("To do").lacks("Quince");
}

#[test]
fn a_late_report_is_named_by_its_summary_and_drawn_as_prose() {
    let home = Home::new();
    let note = "<task-notification><summary>Audit done</summary><result>**1** &lt; 2</result></task-notification>";
    let mut app = App::on(&home, &Log::working(1).prompt(note).reply("Ok").store(&home));
    app.shows("Audit done\n").click("Task notification").shows("1 < 2").lacks("<result>");
}

#[test]
fn the_end_stays_in_view_when_the_transcript_narrows() {
    let home = Home::new();
    let mut app = App::on(&home, &Log::working(9).prompt("Go").reply(&"word ".repeat(400)).reply("Last").store(&home));
    app.0.set_size(vec2(900.0, 600.0));
    app.key(Key::C);
    let last = egui_kittest::kittest::Queryable::get_all_by_value(&app.0, "Last").next().unwrap().rect();
    assert!(last.bottom() < 574.0, "{last:?}");
}

#[test]
fn a_long_prompt_folds_and_a_false_picture_is_named() {
    let home = Home::new();
    let prompt = json!({"type": "text", "text": "A line.\n".repeat(40) + "The end."});
    let log = Log::default().user(json!([prompt, crate::support::claude::image("AAAA")])).reply("Ok");
    let mut app = App::on(&home, &log.store(&home));
    app.key(Key::O).shows("cannot be drawn").lacks("The end.").click("Show all 328 B").shows("The end.");
}

#[test]
fn lines_say_what_their_calls_did() {
    let home = Home::new();
    let command = format!("cd /home/dev/{}app && make jam", "deep/".repeat(40));
    let lines = |word: &str| (0..200).map(|line| format!("let {word}{line} = {line};\n")).collect::<String>();
    let edit = json!({"file_path": "/home/dev/app/jam.rs", "old_string": lines("old"), "new_string": lines("new")});
    let log = Log::default().prompt("Go").tool("Bash", json!({"command": command}), "Ok").reply("Next");
    let log = log.tool("Edit", edit, "Ok").reply("Then");
    let log = log.tool("Task", json!({"prompt": "Look"}), "All is well\n<usage>total_tokens: 9</usage>");
    let original = log.reply("Done").prompt("Bye").reply("Bye").store(&home);
    let mut app = App::on(&home, &original);
    app.shows("All is well").lacks("<usage>").key(Key::Home).shows("Bash make jam\n").lacks("1 tool call\n");
    let (_, clone) = home.clone_of(&original, &["--stub-tools=50"]);
    App::on(&home, &clone).key(Key::Home).shows("the edit's text was cut");
}

#[test]
fn the_legend_follows_the_reader_and_the_rail_accounts_for_the_overhead() {
    let home = Home::new();
    let mut app = App::on(&home, &Log::default().prompt("Go").reply("Ok").usage(40_000, 2).store(&home));
    app.click("Model").shows("Total tokens (model)\n").shows("System prompt and tools\n").shows("You ×1");
    let mut app = App::on(
        &home,
        &Log::default()
            .prompt("Hi")
            .reply("Hello")
            .prompt("Go")
            .tool("Bash", json!({}), "Ok")
            .reply("Done")
            .store(&home),
    );
    app.key(Key::O).shows("Tools\n").key(Key::Home).lacks("Tools\n");
}
