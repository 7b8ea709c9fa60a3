//! The Usage screen, a session's usage, and subagents as sessions.

use egui::{Key, pos2};
use serde_json::json;

use super::App;
use crate::support::claude::{self, Log};
use crate::support::{Home, codex, items, number, text};

/// A finished reply of a model that costs $1 for a million uncached tokens, and a tenth of that for cached ones.
fn paid(log: Log, id: &str, uncached: u64, cached: u64) -> Log {
    let usage = json!({"input_tokens": uncached, "cache_read_input_tokens": cached});
    let log = log.message("id", json!(id)).message("model", json!("claude-haiku-4-5"));
    log.message("stop_reason", json!("end_turn")).message("usage", usage)
}

/// Stores a session of one request, which is its title.
fn store_session(home: &Home, project: &str, title: &str, day: &str, tokens: u64) {
    let log = paid(Log::default().prompt(title).reply("Done"), title, tokens, 0);
    let lines = log.with(json!({"timestamp": format!("{day}T12:00:00Z")})).text();
    let lines = lines.replace("/home/dev/app", &format!("/home/dev/{project}"));
    home.write(&format!("claude/projects/-home-dev-{project}/{title}.jsonl"), lines);
}

fn spending() -> Home {
    let home = Home::new();
    store_session(&home, "bakery", "Ovens", "2026-03-02", 1_000_000);
    store_session(&home, "shop", "Cart", "2026-03-10", 2_000_000);
    store_session(&home, "shop", "Checkout", "2026-03-11", 4_000_000);
    store_session(&home, "bakery", "Flour", "2026-02-20", 50_000_000);
    home
}

impl App {
    /// The names of the ranking's rows, from the top.
    fn ranking(&self) -> Vec<String> {
        self.text().lines().filter_map(|line| line.strip_prefix("Open ")).map(String::from).collect()
    }
}

#[test]
fn three_clicks_lead_from_the_month_to_what_the_dearest_session_spent_on() {
    let home = spending();
    let mut app = App::new(&home);
    app.click("Usage").shows("$7.00").shows("estimates at the list prices of 20");
    assert_eq!(app.ranking(), ["shop", "bakery"]);
    app.click("Open shop").shows("Sessions in /home/dev/shop").shows("$6.00");
    assert_eq!(app.ranking(), ["Checkout", "Cart"]);
    app.click("Open Checkout").shows("Used 4.0M tokens in 1 request · $4.00 at list prices").shows("COSTLIEST ITEMS");

    app.key(Key::Escape).shows("Sessions in /home/dev/shop").key(Key::Escape);
    app.key(Key::ArrowDown).key(Key::ArrowDown).key(Key::Enter);
    assert_eq!(app.ranking(), ["Ovens"]);
}

#[test]
fn the_days_are_chosen_by_name_by_date_or_on_the_chart() {
    let home = spending();
    let mut app = App::new(&home);
    app.click("Usage").click("By session").click("Last month");
    assert_eq!(app.ranking(), ["Flour"]);
    app.click("All time").shows("$57.00").fill("First day", "2026-03-10").key(Key::Enter);
    assert_eq!(app.ranking(), ["Checkout", "Cart"]);
    app.fill("Last day", "soon").key(Key::Enter).shows("\"soon\" is not a date");
    app.fill("Last day", "2026-03-01").key(Key::Enter).shows("is after the last day");
    app.fill("Last day", "2026-03-11").key(Key::Enter).lacks("is after the last day");

    // The chart now spans two days.
    let chart = app.control("Usage by day").rect();
    let first_bar = pos2(chart.left() + chart.width() / 4.0, chart.center().y);
    app.drag(first_bar, first_bar).shows("Sessions of 2026-03-10");
    assert_eq!(app.ranking(), ["Cart"]);
    app.key(Key::Escape).click("Codex").shows("No usage in these days");
}

#[test]
fn a_bad_price_file_is_named_until_it_is_mended() {
    let home = spending();
    let prices = home.roots().data.join("prices.json");
    std::fs::create_dir_all(&home.roots().data).unwrap();
    std::fs::write(&prices, "{").unwrap();
    let mut app = App::new(&home);
    app.click("Usage").shows("The usage cannot be shown").shows("prices.json");
    let doubled = json!({"version": 1, "models": {"claude-haiku-4-5": [{"input": 2, "output": 2}]}});
    std::fs::write(&prices, doubled.to_string()).unwrap();
    app.click("Try again").shows("$14.00");
}

#[test]
fn an_early_result_costs_more_than_a_larger_late_one() {
    let home = Home::new();
    let read = |log: Log, name: &str, words: usize, uncached: u64, cached: u64| {
        let call = log.call(name, "Read", json!({"file_path": format!("/home/dev/app/{name}")}));
        paid(call, name, uncached, cached).result(name, "word ".repeat(words))
    };
    let mut log = read(Log::default().prompt("Go"), "early.txt", 20_000, 30_000, 0);
    log = paid(log.reply("Read it"), "first", 20_000, 30_000);
    for step in 1..=40 {
        log = paid(log.prompt("On").reply("Yes"), &format!("step{step}"), 10, 50_000 + 10 * (step - 1));
    }
    log = read(log.prompt("More"), "late.txt", 30_000, 10, 50_400);
    let mut app = App::on(&home, &paid(log.reply("Done"), "last", 30_000, 50_410).store(&home));
    let first_file = |app: &App| app.text().lines().find(|line| line.ends_with(".txt ×1")).unwrap().to_owned();
    assert_eq!(first_file(&app), "late.txt ×1");
    // About 20,000 tokens: once uncached for $0.02, and then 42 times cached for $0.002.
    app.click("By cost").shows("over 43 requests").shows("$0.10").shows("$0.03");
    assert_eq!(first_file(&app), "early.txt ×1");
}

/// Version 1.0 wrote subagents into the session's own log.
fn with_inline_subagent() -> Log {
    let log = paid(Log::default().prompt("Go").call("toolu_1", "Task", json!({"prompt": "Look around"})), "a", 100, 0);
    let log = log.prompt("Look around").with(json!({"isSidechain": true, "parentUuid": null}));
    let log = paid(log.reply("Found it"), "b", 2_000_000, 0).with(json!({"isSidechain": true}));
    paid(log.result("toolu_1", "Found it").with(json!({"parentUuid": claude::uuid(1)})).reply("Done"), "c", 200, 0)
}

#[test]
fn a_subagent_of_any_client_opens_as_a_session_with_its_own_usage() {
    let home = codex::recorded(Home::recorded());
    // The harness fails on letters that our fonts lack, which this project's path has.
    std::fs::remove_dir_all(home.roots().claude.join("projects/-home-dev-caf------")).unwrap();
    with_inline_subagent().store(&home);
    let rows = home.json(&["usage", "--by", "session"])["rows"].take();
    let listed = home.json(&["sessions"])["sessions"].take();
    for id in [claude::ID, "7f7eb0dc", "01a2ae21-d3bc", "af99973f"] {
        let row = items(&rows).iter().find(|row| text(&row["key"]).starts_with(id)).unwrap();
        let session = items(&listed).iter().find(|session| session["sessionId"] == row["key"]).unwrap();
        let subagents = match number(&row["subagentTokens"]) as f64 {
            tokens if tokens >= 1e6 => format!("{:.1}M", tokens / 1e6),
            tokens if tokens >= 1e4 => format!("{:.0}k", tokens / 1e3),
            tokens => format!("{:.1}k", tokens / 1e3),
        };
        let mut app = App::on(&home, text(&session["path"]).as_ref());
        app.shows(&format!("in {} requests", row["requests"])).shows(&format!("of which subagents {subagents}"));
        // With the chart folded away, the call is in view.
        app.key(Key::F).click("Open the subagent").shows("Subagent of").shows(&format!("Used {subagents} tokens"));
        app.key(Key::C).key(Key::X).lacks("Create clone").lacks("Clone up to here");
        app.key(Key::Escape).lacks("Subagent of").shows("Open the subagent");
    }
}
