//! Stubs, budgets, presets, restored compactions and lineage.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::claude::{self, Log};
use crate::support::{Home, arg, column, files_below, fixture, items, number, text};

fn lines(count: usize, line: &str) -> String {
    (0..count).map(|n| format!("{line} {n}\n")).collect()
}

fn measured(home: &Home, session: &Path) -> Value {
    home.json(&["show", arg(session), "--estimator", "model"])
}

/// The budget that leaves this percentage of what lies above the fixed overhead.
pub fn budget(home: &Home, session: &Path, percent: u64) -> String {
    let shown = measured(home, session);
    let fixed = number(&shown["fixedTokens"]);
    let total = number(&shown["contextTokens"]);
    (fixed + (total - fixed) * percent / 100).to_string()
}

fn results(clone: &Path) -> Vec<String> {
    claude::blocks(clone, "tool_result").iter().map(|block| block["content"].to_string()).collect()
}

#[test]
fn every_stub_of_seventy_failing_runs_holds_its_failure_line() {
    let home = Home::new();
    let failure = |n| format!("FAILED tests/test_cart.py::test_total_{n} - AssertionError: 41 != {n}");
    let log = (0..70).fold(Log::default().prompt("Make the tests pass"), |log, n| {
        let output = format!("{}{}\n{}Finished in 2s", lines(60, "test passed"), failure(n), lines(60, "teardown 茶"));
        log.tool("Bash", json!({"command": "pytest"}), output)
    });
    let (answer, clone) = home.clone_of(&log.reply("Still failing").store(&home), &["--stub-tools"]);
    assert!(number(&answer["stats"]["compressionRatio"]) >= 75, "{answer}");
    let stubs = results(&clone);
    assert_eq!(stubs.len(), 70);
    for (n, stub) in stubs.iter().enumerate() {
        assert!(stub.contains(&failure(n)) && stub.contains("Finished in 2s") && stub.contains("Cut"), "{stub}");
    }
}

#[test]
fn a_bulky_argument_goes_whole_and_the_result_says_so() {
    let home = Home::new();
    let input = json!({"file_path": "/app/big.rs", "content": lines(500, "// 🍵 code")});
    let path = Log::default().prompt("Write it").tool("Write", input, "Written").reply("Done").store(&home);
    let clone = home.clone_of(&path, &["--stub-tools"]).1;
    assert_eq!(claude::blocks(&clone, "tool_use")[0]["input"], json!({"file_path": "/app/big.rs"}));
    assert_eq!(results(&clone), [r#""[Cut #2] holds this call's content.\nWritten""#]);
}

#[test]
fn a_read_that_was_repeated_or_overwritten_goes_before_an_older_one() {
    let read = |log: Log, file| log.tool("Read", json!({"file_path": file}), lines(200, &format!("source of {file}")));
    let start = read(read(Log::default().prompt("One"), "/app/old.rs"), "/app/a.rs");
    let rewritten = json!({"file_path": "/app/a.rs", "content": lines(200, "a new version")});
    for log in [read(start.clone(), "/app/a.rs"), start.tool("Write", rewritten, "Written")] {
        let home = Home::new();
        let path = log.reply("Done").store(&home);
        let kept = results(&home.clone_of(&path, &["--fit", &budget(&home, &path, 75)]).1);
        assert!(!kept[0].contains("[Cut #") && kept[1].contains("[Cut #"), "{kept:?}");
    }
}

#[test]
fn one_prompt_with_200_calls_fits_closely() {
    let home = Home::new();
    let log = (0..200).fold(Log::default().prompt("Do it all"), |log, n| {
        log.tool("Bash", json!({"command": format!("step {n}")}), lines(80, "plain output"))
    });
    let path = log.reply("Done").store(&home);
    for percent in [90, 50, 10, 3] {
        let budget = budget(&home, &path, percent);
        let (answer, clone) = home.clone_of(&path, &["--fit", &budget]);
        let short = budget.parse::<u64>().unwrap().checked_sub(number(&answer["stats"]["clonedTokens"]));
        assert!(short.is_some_and(|short| short < 500), "{percent}%: {answer}");
        assert_eq!(answer["estimator"], "model");
        claude::assert_sound(&clone);
    }
}

#[test]
fn the_smallest_size_keeps_the_first_and_newest_turn_and_saves_the_rest() {
    let home = Home::new();
    let log = (1..=6).fold(Log::default(), |log, n| {
        let name = if n % 2 == 0 { "Edit" } else { "Read" };
        let prompt = format!("{n}{}", " please".repeat(60));
        log.prompt(&prompt).tool(name, json!({"file_path": format!("/app/file{n}.rs")}), lines(50, "text")).reply("Ok")
    });
    let path = log.store(&home);
    let refusal = home.fails(&["clone", arg(&path), "--fit", "100"], "CANNOT_FIT").replace(',', "");
    let sizes = refusal.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse::<u64>().ok());
    let smallest = sizes.max().unwrap();
    home.fails(&["clone", arg(&path), "--fit", &(smallest - 1).to_string()], "CANNOT_FIT");
    let (answer, clone) = home.clone_of(&path, &["--fit", &smallest.to_string()]);
    let prompts = column(&home.show(&clone)["turns"], "prompt");
    assert_eq!(items(&prompts).iter().map(|prompt| &text(prompt)[..1]).collect::<Vec<_>>(), ["1", "6"]);
    let written = fs::read_to_string(Path::new(text(&answer["cutFolder"])).join("index.md")).unwrap();
    assert!(written.contains("file3.rs") && written.contains("file4.rs"), "{written}");
}

#[test]
fn each_preset_cuts_more_than_the_one_before_and_keeps_the_prompts() {
    let home = Home::demo();
    let sessions = home.json(&["sessions", "--source", "claude"])["sessions"].take();
    let longest = items(&sessions).iter().max_by_key(|session| number(&session["sizeBytes"])).unwrap();
    let path = Path::new(text(&longest["path"]));
    let original = measured(&home, path);
    assert!(number(&longest["turnCount"]) >= 5 && number(&original["contextTokens"]) > 150_000);
    let sizes = ["light", "balanced", "minimal"].map(|preset| {
        let shown = measured(&home, &home.clone_of(path, &["--preset", preset]).1);
        assert_eq!(column(&shown["turns"], "prompt"), column(&original["turns"], "prompt"), "{preset}");
        number(&shown["contextTokens"])
    });
    assert!(number(&original["contextTokens"]) > sizes[0] && sizes[0] > sizes[1] && sizes[1] > sizes[2], "{sizes:?}");
}

#[test]
fn a_share_short_of_all_spares_the_newest_turn() {
    let home = Home::new();
    let path = Log::working(3).store(&home);
    for (option, kept) in [("--stub-tools=90", true), ("--strip-tools=90", true), ("--stub-tools", false)] {
        let clone = fs::read_to_string(home.clone_of(&path, &[option]).1).unwrap();
        assert!(!clone.contains("output 2 line 5 "), "{option}");
        assert_eq!(clone.contains("output 3 line 5 "), kept, "{option}");
    }
}

#[test]
fn a_compaction_is_kept_unless_it_is_undone() {
    let home = Home::new();
    let path = Log::working(2).compact("The client's summary").prompt("After").reply("Sure").store(&home);
    assert_eq!(column(&home.show(&path)["turns"], "inContext"), json!([false, false, true]));
    let cloned = |options| {
        let (_, clone) = home.clone_of(&path, options);
        claude::assert_sound(&clone);
        (column(&home.show(&clone)["turns"], "prompt"), fs::read_to_string(clone).unwrap().contains("client's summary"))
    };
    assert_eq!(cloned(&[]), (json!(["After"]), true));
    assert_eq!(cloned(&["--restore-compacted"]), (json!(["Prompt 1", "Prompt 2", "After"]), false));
}

#[test]
fn a_clone_knows_its_source_and_recipe() {
    let home = Home::new();
    let (_, clone) = home.clone_of(&Log::working(3).store(&home), &["--strip-tools=50"]);
    let lineage = &home.show(&clone)["lineage"];
    assert_eq!(
        (&lineage["parentId"], &lineage["recipe"]["stripTools"]),
        (&json!(claude::ID), &json!(50.0)),
        "{lineage}"
    );
}

#[test]
fn a_stored_clone_with_lineage_v2_and_cut_index_v1_keeps_its_size_and_hands_its_cuts_on() {
    let home = Home::new();
    let id = "c1a0de00-0000-4000-8000-000000000002";
    let sample = fixture("stored/clone-v2");
    let session = format!("claude/projects/-home-dev-app/{id}");
    home.write(&format!("threadtrim/lineage/{id}.json"), fs::read(sample.join("lineage.json")).unwrap());
    for (name, content) in files_below(&sample.join("cut")) {
        home.write(&format!("{session}/cut/{}", name.display()), content);
    }
    let path = home.write(&format!("{session}.jsonl"), fs::read(sample.join("log.jsonl")).unwrap());
    let shown = measured(&home, &path);
    assert_eq!(
        [&shown["contextTokens"], &shown["lineage"]["parentTitle"]],
        [&json!(20_296), &json!("Count the crates.")]
    );
    let answer = home.clone_of(&path, &[]).0;
    let cuts = |folder: &Path| {
        let mut files = files_below(folder);
        files.retain(|name, _| !name.to_string_lossy().starts_with("index."));
        files
    };
    assert!(cuts(text(&answer["cutFolder"]).as_ref()) == cuts(&sample.join("cut")));
    assert!(home.fails(&["discard", id], "INVALID_REQUEST").contains("the last copy"));
}

#[test]
fn a_stored_clone_with_lineage_v3_and_cut_index_v2_knows_which_turn_each_cut_belongs_to() {
    let home = Home::new();
    let id = "c1a0de00-0000-4000-8000-000000000003";
    let sample = fixture("stored/clone-v3");
    let session = format!("claude/projects/-home-dev-app/{id}");
    home.write(&format!("threadtrim/lineage/{id}.json"), fs::read(sample.join("lineage.json")).unwrap());
    for (name, content) in files_below(&sample.join("cut")) {
        home.write(&format!("{session}/cut/{}", name.display()), content);
    }
    let path = home.write(&format!("{session}.jsonl"), fs::read(sample.join("log.jsonl")).unwrap());
    let shown = measured(&home, &path);
    assert_eq!(shown["contextTokens"], shown["lineage"]["clonedTokens"]);
    let answer = home.clone_of(&path, &["--drop", "1"]).0;
    let cuts = files_below(text(&answer["cutFolder"]).as_ref());
    let cuts: String = cuts.values().map(|content| String::from_utf8_lossy(content)).collect();
    assert!(cuts.contains("jars of flour") && !cuts.contains("crates"), "{cuts}");
}
