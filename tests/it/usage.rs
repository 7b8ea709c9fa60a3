//! The `usage` command: each request counts once, at list prices, by local days.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::claude::{self, Log};
use crate::support::codex::{self, Rollout};
use crate::support::events::{self, Events};
use crate::support::{Home, answer_of, arg, column, copilot, files_below, fixture, items, number, text};

const PROJECT: &str = "claude/projects/-home-dev-app";
const MILLION: u64 = 1_000_000;

/// Uncached input, cache reads, cache writes, output and requests.
fn counts(figures: &Value) -> [u64; 5] {
    ["inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens", "requests"].map(|key| number(&figures[key]))
}

fn usage(home: &Home, options: &[&str]) -> Value {
    home.json(&[&["usage"], options].concat())
}

fn totals(home: &Home) -> Value {
    usage(home, &[])["totals"].take()
}

/// One figure of each row, by the row's key.
fn figures_by(home: &Home, grouping: &str, figure: &str) -> Value {
    let answer = usage(home, &["--by", grouping]);
    items(&answer["rows"]).iter().map(|row| (text(&row["key"]), row[figure].clone())).collect()
}

/// Adds a finished reply with an id and its usage.
fn reply(log: Log, id: &str, usage: Value) -> Log {
    log.reply("Done").message("id", json!(id)).message("stop_reason", json!("end_turn")).message("usage", usage)
}

fn input(tokens: u64) -> Value {
    json!({"input_tokens": tokens})
}

fn asked() -> Log {
    Log::default().prompt("Go")
}

fn as_subagent(mut log: Log) -> Log {
    for entry in &mut log.0 {
        entry["isSidechain"] = json!(true);
    }
    log
}

fn store_subagent(home: &Home, name: &str, log: Log) -> PathBuf {
    home.write(&format!("{PROJECT}/{}/subagents/{name}.jsonl", claude::ID), as_subagent(log).text())
}

/// A file that was only just written is not cached.
fn let_files_settle() {
    std::thread::sleep(std::time::Duration::from_millis(50));
}

/// The figures are those of a count that shares no code with ours.
#[test]
fn the_recorded_sessions_have_their_known_totals() {
    let home = codex::recorded(Home::recorded());
    std::fs::remove_dir_all(home.path().join("vscode")).unwrap();
    let of = |source| counts(&usage(&home, &["--source", source])["totals"]);
    assert_eq!(of("claude"), [240, 698_945, 77_631, 1457, 60]);
    assert_eq!(of("codex"), [199_170, 199_153, 0, 1680, 37]);
    assert_eq!(of("copilot"), [219_129, 219_115, 0, 1460, 31]);

    let whole = totals(&home);
    for grouping in ["day", "month", "project", "model", "session"] {
        let answer = usage(&home, &["--by", grouping]);
        assert_eq!(answer["totals"], whole);
        let sum = |kind: usize| items(&answer["rows"]).iter().map(|row| counts(row)[kind]).sum::<u64>();
        assert_eq!(std::array::from_fn(sum), counts(&whole), "{grouping}");
    }
}

#[test]
fn cloning_and_archiving_change_no_total() {
    let home = codex::recorded(Home::recorded());
    let mut request = copilot::request("Plan the menu", "Soup");
    request["copilotCredits"] = json!(2.5);
    request["completionTokens"] = json!(40);
    copilot::store(&home, &copilot::chat([request]));
    let before = usage(&home, &["--by", "session"]);
    let assert_unchanged = || {
        let after = usage(&home, &["--by", "session"]);
        assert_eq!(after["totals"], before["totals"]);
        assert_eq!(after["missing"], before["missing"]);
    };

    let listed = home.json(&["sessions"]);
    let mut cloned = Vec::new();
    for session in items(&listed["sessions"]).iter().filter(|session| session["turnCount"] != 0) {
        if home.run(&["clone", text(&session["path"])]).0 == 0 && !cloned.contains(&&session["format"]) {
            cloned.push(&session["format"]);
        }
    }
    assert_eq!(cloned.len(), 4, "{cloned:?}");
    assert_unchanged();
    assert_eq!(usage(&home, &["--by", "session"])["rows"], before["rows"]);

    home.json(&["archive", "add", "--all"]);
    assert_unchanged();
    assert_eq!(usage(&home, &["--by", "session"])["rows"], before["rows"]);
}

#[test]
fn the_archive_keeps_the_usage_that_the_client_deletes() {
    let home = codex::recorded(Home::new());
    reply(asked(), "main", input(100)).store(&home);
    let subagent = store_subagent(&home, "agent-a1", reply(asked(), "sub", input(20)));
    let before = usage(&home, &["--by", "session"])["rows"].take();
    home.json(&["archive", "add", "--all"]);
    std::fs::remove_file(subagent).unwrap();
    assert_eq!(usage(&home, &["--by", "session"])["rows"], before);
    for client in ["claude", "codex"] {
        std::fs::remove_dir_all(home.path().join(client)).unwrap();
    }
    assert_eq!(usage(&home, &["--by", "session"])["rows"], before);
}

#[test]
fn a_reply_counts_once_with_its_largest_counts() {
    let home = Home::new();
    let part = |log: Log, output: u64| {
        log.reply("Part")
            .message("id", json!("one"))
            .message("usage", json!({"input_tokens": 7, "output_tokens": output}))
    };
    let log = part(part(part(asked(), 2), 90), 2);
    let log = reply(log, "zeros", json!({"input_tokens": 0, "output_tokens": 0}));
    // A trim logs the history again, and a rewind leaves a branch behind.
    let log = part(log, 90).with(json!({"copyOf": claude::uuid(2)}));
    let log = reply(log.prompt("Again").with(json!({"parentUuid": null})), "two", input(100));
    log.store(&home);
    assert_eq!(counts(&totals(&home)), [107, 0, 0, 90, 2]);
}

#[test]
fn a_fork_is_charged_only_for_what_it_added() {
    let home = Home::new();
    let original = reply(asked(), "shared", input(100));
    original.store(&home);
    let_files_settle();
    home.write(&format!("{PROJECT}/a-fork.jsonl"), reply(original.prompt("More"), "own", input(5)).text());
    assert_eq!(figures_by(&home, "session", "inputTokens"), json!({claude::ID: 100, "a-fork": 5}));
}

#[test]
fn replies_that_share_one_id_are_told_apart_by_their_input() {
    let home = Home::new();
    reply(reply(reply(asked(), "gateway", input(100)), "gateway", input(100)), "gateway", input(150)).store(&home);
    assert_eq!(counts(&totals(&home)), [250, 0, 0, 0, 2]);
}

#[test]
fn subagents_count_for_their_session_wherever_they_are_logged() {
    let home = Home::new();
    let relayed = |log: Log, id: &str, tokens: u64| {
        let line = reply(asked(), id, input(tokens)).0.pop();
        log.entry("progress", json!({"data": {"type": "agent_progress", "message": line}}))
    };
    let log = reply(asked(), "main", input(1));
    let log = reply(log, "inline", input(10)).with(json!({"isSidechain": true}));
    let log = relayed(relayed(log, "only relayed", 100), "nested", 1000);
    log.result("toolu_1", "Report").with(json!({"toolUseResult": {"usage": input(1000)}})).store(&home);
    store_subagent(&home, "workflows/w1/agent-a1", reply(asked(), "nested", input(1000)));
    home.write(&format!("{PROJECT}/agent-a2.jsonl"), as_subagent(reply(asked(), "beside", input(10_000))).text());
    home.write(
        &format!("{PROJECT}/gone/subagents/agent-a3.jsonl"),
        as_subagent(reply(asked(), "lost", input(5))).text(),
    );

    assert_eq!(figures_by(&home, "session", "inputTokens"), json!({claude::ID: 11_111, "gone": 5}));
    assert_eq!(figures_by(&home, "project", "subagentTokens"), json!({"/home/dev/app": 11_115}));
}

#[test]
fn advisors_and_compactions_are_added_under_their_own_model() {
    let home = Home::new();
    let iterations = json!([
        {"type": "message", "input_tokens": 100},
        {"type": "advisor_message", "model": "claude-opus-4-8", "input_tokens": 30},
        {"type": "compaction", "input_tokens": 7},
    ]);
    reply(asked(), "one", json!({"input_tokens": 100, "iterations": iterations})).store(&home);
    assert_eq!(figures_by(&home, "model", "inputTokens"), json!({"claude-sonnet-4-5": 107, "claude-opus-4-8": 30}));
}

fn token_count(log: Rollout, last: u64, total: u64) -> Rollout {
    let counts = |input| json!({"input_tokens": input, "cached_input_tokens": 10, "output_tokens": 1});
    log.event(
        json!({"type": "token_count", "info": {"last_token_usage": counts(last), "total_token_usage": counts(total)}}),
    )
}

#[test]
fn codex_repeats_and_replays_count_once_and_equal_threads_twice() {
    const FORK: &str = "c0dec000-0000-4000-8000-000000000002";
    const UNRELATED: &str = "c0dec000-0000-4000-8000-000000000003";
    let home = Home::new();
    let begun =
        |id| token_count(Rollout::of(id).line("turn_context", json!({"model": "gpt-5.4"})).prompt("Go"), 110, 110);
    token_count(begun(codex::ID), 110, 110).event(json!({"type": "token_count", "info": null})).store(&home);
    begun(UNRELATED).store(&home);
    let mut fork = token_count(begun(FORK), 210, 320);
    fork.0[0]["payload"]["forked_from_id"] = json!(codex::ID);
    codex::store(&home, FORK, fork.text().replace("2026-03-08T10", "2026-03-09T10"));

    assert_eq!(figures_by(&home, "session", "inputTokens"), json!({codex::ID: 100, FORK: 200, UNRELATED: 100}));
    assert_eq!(figures_by(&home, "model", "cacheReadTokens"), json!({"gpt-5.4": 30}));
}

fn shutdown(log: Events, input: u64, requests: u64, nano_credits: u64) -> Events {
    let sums = json!({"requests": {"count": requests}, "usage": {"inputTokens": input, "outputTokens": input / 10}});
    log.event("session.shutdown", json!({"modelMetrics": {"gpt-5.4": sums}, "totalNanoAiu": nano_credits}))
}

#[test]
fn copilots_shutdowns_count_whether_they_restart_or_carry_on() {
    let home = Home::new();
    let turn = |log: Events| log.prompt("Go").reply("Done").with("outputTokens", 9);
    let restarting = shutdown(turn(shutdown(turn(Events::default()), 100, 1, 1_000_000_000)), 300, 2, 2_500_000_000);
    restarting.store(&home);
    assert_eq!(counts(&totals(&home)), [400, 0, 0, 40, 3]);
    assert_eq!(totals(&home)["credits"], 3.5);

    let mut carrying = restarting;
    for event in &mut carrying.0 {
        event["data"]["eventsFileSizeBytes"] = json!(1);
    }
    // The last turn has no shutdown, so only its output is known.
    let log = turn(carrying).event("session.usage_checkpoint", json!({"totalNanoAiu": 4_000_000_000_u64}));
    log.store(&home);
    home.write("copilot/session-state/a-fork/events.jsonl", log.text());
    let answer = usage(&home, &["--by", "session"]);
    assert_eq!(counts(&answer["totals"]), [300, 0, 0, 39, 3]);
    assert_eq!(answer["totals"]["credits"], 4.0);
    assert_eq!(answer["missing"]["requestsWithoutInput"], 1);
    assert_eq!(column(&answer["rows"], "key"), json!([events::ID]));
}

#[test]
fn a_local_chat_gives_its_output_and_what_it_was_charged() {
    let home = Home::new();
    let mut credited = copilot::request("One", "Done");
    credited["copilotCredits"] = json!(1.25);
    credited["completionTokens"] = json!(70);
    let mut undone = copilot::request("Two", "Done");
    undone["result"] = json!({"metadata": {"promptTokens": 900, "outputTokens": 5}, "details": "Claude Opus 4.5 • 3x"});
    undone["isHidden"] = json!(true);
    copilot::store(&home, &copilot::chat([credited, undone, copilot::request("Three", "Done")]));
    let totals = totals(&home);
    assert_eq!(counts(&totals), [0, 0, 0, 75, 2]);
    assert_eq!([&totals["credits"], &totals["premiumRequests"]], [1.25, 3.0]);
}

fn cost_of(home: &Home, model: &str, time: &str, usage: Value) -> f64 {
    reply(asked(), "one", usage).message("model", json!(model)).with(json!({"timestamp": time})).store(home);
    totals(home)["costUsd"].as_f64().unwrap()
}

#[test]
fn costs_follow_the_kind_of_token_the_tier_and_the_date() {
    let home = Home::new();
    let cost = |model, usage| cost_of(&home, model, "2026-06-01T00:00:00Z", usage);
    let of_every_kind = json!({
        "input_tokens": 1000, "cache_read_input_tokens": 100_000, "cache_creation_input_tokens": 30_000,
        "cache_creation": {"ephemeral_1h_input_tokens": 10_000}, "output_tokens": 2000,
    });
    // $0.003 of input, $0.03 read, $0.075 written for five minutes, $0.06 for an hour, and $0.03 of output.
    assert_eq!(cost("claude-sonnet-4-5-20250929", of_every_kind), 0.198);
    assert_eq!(cost("claude-sonnet-4-5", input(200_000)), 0.6);
    assert_eq!(cost("claude-sonnet-4-5", input(250_000)), 1.5);
    assert_eq!(cost("claude-opus-4-8", json!({"input_tokens": MILLION, "speed": "fast"})), 10.0);
    assert_eq!(cost("claude-opus-4-6", input(MILLION)), 5.0);
    assert_eq!(cost_of(&home, "claude-opus-4-6", "2026-03-12T23:59:59Z", input(MILLION)), 10.0);
}

#[test]
fn what_is_unpriced_or_missing_is_said() {
    let home = Home::new();
    let log = reply(reply(asked(), "known", input(100_000)), "new", input(500)).message("model", json!("house-model"));
    log.reply("Begun").message("usage", json!({"output_tokens": 2})).store(&home);
    home.write(&format!("{PROJECT}/silent.jsonl"), Log::working(1).text());
    let answer = usage(&home, &[]);
    assert_eq!(answer["unpricedModels"], json!(["house-model"]));
    assert_eq!(answer["totals"]["inputTokens"], 100_500);
    assert_eq!(answer["totals"]["unpricedTokens"], 500);
    let missing = json!({"requestsWithEarlyOutput": 1, "requestsWithoutInput": 0, "sessionsWithoutUsage": 1});
    assert_eq!(answer["missing"], missing);

    let printed = String::from_utf8(home.command(&["usage", "--by", "model"]).output().unwrap().stdout).unwrap();
    let line =
        |start: &str| printed.lines().find(|line| line.starts_with(start)).unwrap_or_else(|| panic!("{printed}"));
    assert!(line("house-model").ends_with("unpriced") && line("Total").ends_with("$0.30+"), "{printed}");
    assert!(line("Costs are estimates at the list prices").contains(text(&answer["pricesDate"])));
    assert!(line("No usage is recorded").contains("1 session"));
}

fn write_prices(home: &Home, content: impl AsRef<[u8]>) -> PathBuf {
    let path = home.roots().data.join("prices.json");
    home.write(arg(path.strip_prefix(home.path()).unwrap()), content)
}

#[test]
fn a_stored_price_file_replaces_and_adds_models() {
    let home = Home::new();
    let path = write_prices(&home, std::fs::read(fixture("stored/prices-v1.json")).unwrap());
    let cost = |model, usage| cost_of(&home, model, "2026-06-01T00:00:00Z", usage);
    assert_eq!(cost("claude-sonnet-4.5", json!({"cache_read_input_tokens": MILLION})), 1.0);
    assert_eq!(cost("claude-opus-4-8", input(MILLION)), 5.0);
    assert_eq!(cost("house-model-latest", input(MILLION)), 2.0);
    assert_eq!(cost("house-model", input(3 * MILLION)), 18.0);
    assert_eq!(cost_of(&home, "house-model", "2025-06-01T00:00:00Z", input(MILLION)), 8.0);
    assert_eq!(Path::new(text(&usage(&home, &[])["pricesFile"])), path);
}

#[test]
fn a_bad_price_file_or_date_is_an_error_that_names_the_cause() {
    let home = Home::recorded();
    for (options, cause) in [
        (&["--since", "yesterday"][..], "\"yesterday\" is not a date"),
        (&["--until", "2026-02-30"], "\"2026-02-30\" is not a date"),
        (&["--since", "2026-03-01T10:00"], "YYYY-MM-DD"),
        (&["--since", "2026-03-02", "--until", "2026-03-01"], "is after the last day"),
    ] {
        let message = home.fails(&[&["usage"], options].concat(), "INVALID_REQUEST");
        assert!(message.contains(cause), "{message}");
    }
    home.fails(&["usage", "--project", "no-such-project"], "NOT_FOUND");
    let with_rates = |rates: Value| json!({"version": 1, "models": {"mine": rates}}).to_string();
    for (content, cause) in [
        ("{\"version\": 1,".to_owned(), "line 1"),
        ("{}".to_owned(), "missing field `version`"),
        (json!({"version": 2, "rates": []}).to_string(), "it has version 2"),
        (json!({"version": 1, "aliases": {"mine": "nobody"}}).to_string(), "nobody, which has no prices"),
        (with_rates(json!([{"input": 1}])), "missing field `output`"),
        (with_rates(json!([{"input": 1, "output": 1, "cacheReed": 1}])), "unknown field `cacheReed`"),
        (with_rates(json!([{"input": -1, "output": 1}])), "mine has the rate -1"),
        (with_rates(json!([{"input": 1, "output": 1e308}])), "mine has the rate 1e308"),
        (with_rates(json!([{"fast": true, "input": 1, "output": 1}])), "no condition"),
        (with_rates(json!([])), "no condition"),
    ] {
        let path = write_prices(&home, content);
        let message = home.fails(&["usage"], "INVALID_REQUEST");
        assert!(message.contains(arg(&path)) && message.contains(cause), "{message}");
    }
}

#[test]
fn days_are_local_across_a_change_of_clocks() {
    let home = Home::new();
    // In New York, 1 November 2026 lasts from 04:00 UTC until 05:00 UTC on the next day.
    let times = ["2026-11-01T03:59:59Z", "2026-11-01T04:00:00Z", "2026-11-02T04:59:59Z", "2026-11-02T05:00:00Z"];
    let at = |log, time: &&str| reply(log, time, input(1)).with(json!({"timestamp": time}));
    times.iter().fold(asked(), at).store(&home);
    let requests = |options: &[&str]| -> Value {
        let mut command = home.command(&[&["usage", "--json"], options].concat());
        let answer = answer_of(command.env("TZ", "EST5EDT,M3.2.0,M11.1.0"));
        items(&answer["rows"]).iter().map(|row| (text(&row["key"]), row["requests"].clone())).collect()
    };
    assert_eq!(requests(&[]), json!({"2026-10-31": 1, "2026-11-01": 2, "2026-11-02": 1}));
    assert_eq!(requests(&["--by", "month"]), json!({"2026-10": 1, "2026-11": 3}));
    assert_eq!(requests(&["--since", "2026-11-01", "--until", "2026-11-01"]), json!({"2026-11-01": 2}));
}

#[test]
fn a_project_has_the_figures_of_its_row() {
    let home = codex::recorded(Home::recorded());
    let rows = usage(&home, &["--by", "project"])["rows"].take();
    assert!(items(&rows).len() > 3);
    assert!(items(&rows).is_sorted_by(|a, b| a["costUsd"].as_f64() >= b["costUsd"].as_f64()));
    for key in ["/home/dev/shop", "/home/dev/bakery"] {
        let row = items(&rows).iter().find(|row| row["key"] == key).unwrap();
        assert_eq!(counts(&usage(&home, &["--project", key])["totals"]), counts(row));
    }
}

#[test]
fn damage_costs_its_own_lines_and_absurd_counts_do_not_overflow() {
    let home = Home::new();
    let absurd = json!({
        "input_tokens": u64::MAX, "cache_read_input_tokens": 1e300, "cache_creation_input_tokens": -5,
        "cache_creation": {"ephemeral_1h_input_tokens": 99}, "output_tokens": [1],
    });
    let log =
        reply(reply(asked(), "one", absurd.clone()), "two", absurd).with(json!({"timestamp": "9999-12-30T00:00:00Z"}));
    log.store(&home);
    let most = u64::from(u32::MAX);
    assert_eq!(counts(&totals(&home)), [2 * most, 2 * most, 0, 0, 2]);
    shutdown(shutdown(Events::default().prompt("Go"), u64::MAX, u64::MAX, u64::MAX), 1, 1, u64::MAX).store(&home);
    assert!(totals(&home)["costUsd"].as_f64().unwrap() > 0.0);

    let home = Home::new();
    reply(asked(), "main", input(1)).store(&home);
    let whole = as_subagent(reply(reply(reply(asked(), "a", input(10)), "b", input(100)), "c", input(1000))).text();
    let mut lines: Vec<&str> = whole.lines().collect();
    lines[2] = &lines[2][..60];
    home.write(&format!("{PROJECT}/{}/subagents/agent-a1.jsonl", claude::ID), lines.join("\n"));
    let_files_settle();
    for reading in ["first", "cached"] {
        let answer = usage(&home, &[]);
        assert_eq!(answer["totals"]["inputTokens"], 1011, "{reading}");
        let about_it = |warning: &&Value| text(warning).contains("agent-a1.jsonl") && text(warning).contains("line 3");
        assert_eq!(items(&answer["warnings"]).iter().filter(about_it).count(), 1, "{reading}: {answer}");
    }
}

#[test]
fn the_listing_caches_the_usage_and_the_cache_follows_the_files() {
    let home = Home::new();
    let cache = home.roots().cache.join("usage");
    let log = reply(asked(), "one", input(1));
    let path = log.store(&home);
    let_files_settle();
    home.json(&["sessions"]);
    let listed = files_below(&home.roots().cache);
    assert!(cache.is_file());
    assert_eq!(totals(&home)["inputTokens"], 1);
    assert!(files_below(&home.roots().cache) == listed);

    reply(log, "two", input(10)).store(&home);
    store_subagent(&home, "agent-a1", reply(asked(), "three", input(100)));
    let_files_settle();
    assert_eq!(totals(&home)["inputTokens"], 111);
    store_subagent(&home, "agent-a1", reply(asked(), "three", input(200)));
    assert_eq!(totals(&home)["inputTokens"], 211);
    std::fs::write(&cache, "damaged").unwrap();
    assert_eq!(totals(&home)["inputTokens"], 211);

    std::fs::remove_dir_all(path.with_extension("")).unwrap();
    std::fs::remove_file(path).unwrap();
    home.json(&["sessions"]);
    assert!(!String::from_utf8_lossy(&std::fs::read(&cache).unwrap()).contains(claude::ID));
}
