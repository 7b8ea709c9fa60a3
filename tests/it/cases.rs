//! Inputs of real shapes, in `fixtures/cases`, each with its right result.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::{Home, arg, claude, column, copilot, fixture, items, number, read_json, text};

/// One input, stored where its client would keep it.
struct Case {
    home: Home,
    path: PathBuf,
    /// The contents of `input.expect.json`, if there is one.
    expected: Value,
}

impl Case {
    fn new(relative: &str) -> Self {
        let home = Home::new();
        let input = fixture("cases").join(relative);
        let content = fs::read_to_string(&input).unwrap();
        let path = match content.contains("\"parentUuid\"") {
            true => claude::store(&home, content),
            false => {
                copilot::store_as(&home, &format!("{}.{}", copilot::ID, input.extension().unwrap().display()), content)
            }
        };
        let expectations = input.with_extension("expect.json");
        Self { home, path, expected: if expectations.exists() { read_json(&expectations) } else { Value::Null } }
    }

    fn report(number: u32) -> Self {
        let folders = fs::read_dir(fixture("cases/reports")).unwrap().map(|entry| entry.unwrap().file_name());
        let name = folders.into_iter().find(|name| name.to_str().unwrap().starts_with(&format!("{number:02}-")));
        Self::new(&format!("reports/{}/input.jsonl", name.unwrap().display()))
    }

    fn shown(&self) -> Value {
        self.home.json(&["show", arg(&self.path), "--estimator", "model"])
    }

    fn thinking(&self) -> u64 {
        items(&self.shown()["turns"]).iter().map(|turn| number(&turn["tokens"]["thinking"])).sum()
    }

    fn cloned(&self, options: &[&str]) -> (Value, PathBuf) {
        self.home.clone_of(&self.path, &[options, &["--estimator", "model"]].concat())
    }

    fn clone_holds(&self, options: &[&str], wanted: &str) -> bool {
        holds(&self.cloned(options).1, wanted)
    }

    fn finds(&self, words: &str) -> bool {
        self.home.json(&["search", words])["hits"] != json!([])
    }

    fn problems(&self, session: &Path) -> Value {
        column(&self.home.run(&["check", arg(session)]).1["problems"], "kind")
    }

    /// Asserts that a clone is sound, and has the prompts and texts that are expected.
    #[track_caller]
    fn assert_keeps(&self, clone: &Path) {
        assert_eq!(column(&self.home.show(clone)["turns"], "prompt"), self.expected["prompts"]);
        assert_eq!(self.problems(clone), json!([]));
        for (key, is_held) in [("keep", true), ("gone", false)] {
            for wanted in self.expected[key].as_array().into_iter().flatten() {
                assert_eq!(holds(clone, text(wanted)), is_held, "{wanted}");
            }
        }
    }

    /// The least budget that can be met.
    fn smallest(&self, options: &[&str]) -> u64 {
        let refusal = self.home.fails(&[&["clone", arg(&self.path), "--fit", "1"], options].concat(), "CANNOT_FIT");
        refusal.split_once(" has ").unwrap().1.split_once(", of").unwrap().0.parse().unwrap()
    }
}

fn holds(file: &Path, wanted: &str) -> bool {
    fs::read_to_string(file).unwrap().contains(json!(wanted).to_string().trim_matches('"'))
}

#[track_caller]
fn assert_near(tokens: &Value, right: u64) {
    assert!(number(tokens).abs_diff(right) * 20 <= right, "{tokens} is not within 5% of {right}");
}

#[test]
fn what_the_api_would_refuse_is_found_and_mended() {
    let kinds = [
        (1, "refused-tool-block"),
        (2, "refused-tool-block"),
        (3, "refused-tool-block"),
        (4, "refused-tool-block"),
        (5, "false-attachment"),
        (6, "too-many-images"),
        (7, "false-attachment"),
        (8, "torn-log"),
        (13, "missing-attachment"),
        (15, "oversized-image"),
        (17, "torn-log"),
    ];
    for (report, kind) in kinds {
        let case = Case::report(report);
        let problems = case.problems(&case.path);
        assert!(items(&problems).contains(&kind.into()), "{report}: {problems}");
        let (answer, clone) = case.cloned(&[]);
        assert_eq!(items(&answer["mended"]).len(), items(&problems).len(), "{report}");
        case.assert_keeps(&clone);
        if case.shown()["session"]["source"] == "claude" {
            claude::assert_sound(&clone);
        }
    }
}

#[test]
fn a_mended_call_has_a_name_and_an_id_that_the_api_takes() {
    for report in 1..=4 {
        let case = Case::report(report);
        let clone = case.cloned(&[]).1;
        for call in claude::blocks(&clone, "tool_use") {
            let is_plain = text(&call["id"]).chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
            assert!(is_plain && text(&call["name"]).len() <= 200, "{call}");
        }
        assert_eq!(claude::blocks(&clone, "server_tool_use"), [] as [Value; 0], "{report}");
    }
}

#[test]
fn of_summed_usage_the_last_iteration_is_the_context() {
    let case = Case::report(9);
    assert_near(&case.shown()["contextTokens"], number(&case.expected["tokens"]));
    case.cloned(&["--fit", case.expected["fit"].to_string().trim_matches('"')]);
}

#[test]
fn turns_that_hang_off_a_second_compaction_are_shown_found_and_restored() {
    let case = Case::report(10);
    assert_eq!(column(&case.shown()["turns"], "prompt"), case.expected["prompts"]);
    assert!(items(&case.expected["prompts"]).iter().all(|prompt| case.finds(text(prompt))));
    case.assert_keeps(&case.cloned(&["--restore-compacted"]).1);
}

#[test]
fn words_typed_into_a_result_are_found_and_survive_every_recipe() {
    let rejection = Case::report(11);
    let said = [text(&rejection.expected["said"]).to_owned()];
    let typed =
        ["In the existing ledger table, never in a new database", "never push to main, always open a pull request"];
    for (case, words) in [(rejection, &said[..]), (Case::new("planning/user-words.jsonl"), &typed.map(String::from))] {
        let presets = ["light", "balanced", "minimal"].map(|preset| vec!["--preset", preset]);
        let budget = (case.smallest(&[]) + 100).to_string();
        for options in presets.into_iter().chain([vec!["--strip-tools"], vec!["--stub-tools"], vec!["--fit", &budget]])
        {
            assert!(words.iter().all(|words| case.clone_holds(&options, words)), "{options:?}");
        }
        assert!(words.iter().all(|words| case.finds(&words[..30])));
    }
}

#[test]
fn a_line_separator_and_inline_pictures_are_no_damage() {
    for (report, option) in [(12, "--strip-tools"), (16, "--strip-images")] {
        let case = Case::report(report);
        assert_eq!(case.problems(&case.path), json!([]));
        case.assert_keeps(&case.cloned(&[option]).1);
    }
}

#[test]
fn requests_that_nobody_typed_are_no_turns_and_can_be_cut() {
    let case = Case::report(14);
    assert_eq!(column(&case.shown()["turns"], "prompt"), case.expected["prompts"]);
    let clone = case.cloned(&["--preset", "minimal"]).1;
    case.assert_keeps(&clone);
    assert!(!holds(&clone, text(&case.expected["bulk"])));
}

#[test]
fn a_chat_that_was_killed_renamed_or_full_of_file_chips_reads_as_it_was_shown() {
    let killed = Case::report(18);
    assert_eq!(column(&killed.shown()["turns"], "prompt"), killed.expected["prompts"]);
    assert!(killed.clone_holds(&[], "Eleven."));

    let renamed = Case::report(19);
    copilot::write_index(&copilot::database(&renamed.path), &[(copilot::ID, "Apiary rota, final")]);
    assert_eq!(renamed.cloned(&[]).0["session"]["customTitle"], "Clone: Apiary rota, final");

    let chips = Case::report(20);
    let clone = chips.cloned(&["--strip-tools"]).1;
    let page = chips.home.command(&["export", arg(&clone), "--format", "markdown"]).output().unwrap().stdout;
    let page = String::from_utf8(page).unwrap().replace('`', "");
    assert!(page.contains("It is in yield.py, called from report.py once a week."), "{page}");
}

#[test]
fn a_request_that_is_no_object_costs_only_itself_with_a_warning() {
    let home = Home::new();
    let chat = copilot::chat([copilot::request("One", "Yes"), json!(7), copilot::request("Two", "No")]);
    let shown = home.show(&copilot::store(&home, &chat));
    assert_eq!(column(&shown["turns"], "prompt"), json!(["One", "Two"]));
    assert!(shown["warnings"].to_string().contains("request"), "{}", shown["warnings"]);
}

#[test]
fn hidden_thinking_is_not_overhead_and_leaves_with_a_clone() {
    let signed = Case::new("numbers/thinking-signature.jsonl");
    assert_near(&signed.shown()["fixedTokens"], 20_000);
    assert_near(&signed.thinking().into(), 48_000);
    assert_eq!(column(&signed.cloned(&["--fit", "25k"]).0["savings"], "rule"), json!(["thinking"]));

    let counted = Case::new("numbers/thinking-counted.jsonl");
    assert_near(&counted.shown()["contextTokens"], 319_000);
    assert_near(&counted.cloned(&[]).0["stats"]["clonedTokens"], 79_000);

    let chat = Case::new("numbers/copilot-thinking.json");
    assert!(chat.thinking() > 10_000);
    copilot::assert_sound(&chat.cloned(&[]).1);
}

#[test]
fn listings_documents_and_pictures_are_not_overhead() {
    for name in ["skill-listings", "pdf"] {
        assert_near(&Case::new(&format!("numbers/{name}.jsonl")).shown()["fixedTokens"], 20_000);
    }
    assert_near(&Case::new("numbers/image.jsonl").cloned(&["--strip-images"]).0["stats"]["removedTokens"], 3900);
    let chat = Case::new("numbers/copilot-pdf.json");
    let (answer, clone) = chat.cloned(&["--strip-images"]);
    assert!(
        number(&answer["stats"]["removedTokens"]) > 1000 && fs::metadata(clone).unwrap().len() < 10_000,
        "{answer}"
    );
}

#[test]
fn the_window_follows_the_model_and_what_was_recorded() {
    let window = |name| number(&Case::new(name).shown()["windowTokens"]);
    assert_eq!([window("numbers/window-1m.jsonl"), window("numbers/window-200k.jsonl")], [1_000_000, 200_000]);
    assert!(window("reading/copilot-compact.json") >= 141_000);
}

#[test]
fn a_cancelled_request_without_rounds_is_no_anchor() {
    assert_near(&Case::new("numbers/copilot-cancelled.json").shown()["contextTokens"], 14_000);
}

#[test]
fn narration_is_a_reply_and_a_retracted_reply_is_not_sent() {
    let narration = Case::new("reading/narration.jsonl");
    assert!(narration.finds("backed up to"));
    let replies = claude::blocks(&narration.cloned(&["--strip-thinking"]).1, "text");
    assert!(text(&replies[0]["text"]).starts_with("I backed up to"), "{replies:?}");

    let retracted = Case::new("reading/retracted.jsonl");
    assert!(!retracted.clone_holds(&[], "RETRACTED") && retracted.clone_holds(&[], "The real answer."));
}

#[test]
fn a_server_result_without_its_call_is_mended() {
    let case = Case::new("reading/advisor-orphan.jsonl");
    assert_eq!(items(&case.problems(&case.path)).len(), 1);
    let clone = case.cloned(&[]).1;
    assert!(claude::blocks(&clone, "advisor_tool_result").is_empty() && holds(&clone, "Advice."));
}

#[test]
fn healthy_sessions_raise_no_alarm() {
    for name in ["copilot-compact.json", "copilot-continue.json", "command-then-exit.jsonl"] {
        let case = Case::new(&format!("reading/{name}"));
        assert_eq!(case.problems(&case.path), json!([]), "{name}");
        assert_eq!(case.problems(&case.cloned(&["--preset", "minimal"]).1), json!([]), "{name}");
    }
}

#[test]
fn a_session_is_named_by_where_it_moved_and_by_its_plan() {
    let moved = Case::new("reading/relocated.jsonl");
    assert_eq!(moved.shown()["session"]["projectPath"], "/home/dev/shop");
    let command = moved.cloned(&[]).0["resumeCommand"].take();
    assert!(text(&command).contains("/home/dev/shop") && !text(&command).contains("worktree"), "{command}");
    let title = Case::new("reading/plan-title.jsonl").shown()["session"]["title"].take();
    assert!(text(&title).ends_with("Add a loyalty card to the tea shop"), "{title}");
}

#[test]
fn every_budget_ends_on_a_picture_that_was_read_twice() {
    let case = Case::new("planning/picture-read-twice.jsonl");
    let whole = number(&case.shown()["contextTokens"]);
    for budget in (case.smallest(&[])..whole).step_by(97).chain([whole - 100]) {
        assert!(number(&case.cloned(&["--fit", &budget.to_string()]).0["stats"]["clonedTokens"]) <= budget);
    }
}

#[test]
fn a_preset_cuts_old_copies_of_an_attachment() {
    let answer = Case::new("planning/copilot-attachments.json").cloned(&["--preset", "balanced"]).0;
    let injected = items(&answer["savings"]).iter().find(|saving| saving["rule"] == "injected");
    assert!(number(&injected.unwrap()["tokens"]) > 10_000, "{answer}");
}

#[test]
fn a_prompt_that_copilot_reworded_measures_the_same_without_its_context() {
    let home = Home::new();
    let mut request = copilot::Request::new("Fix it (See the attachments above.)", false);
    request.0["message"] = json!({"text": "Fix it", "parts": []});
    request.attach(&"a line of the attached file\n".repeat(200));
    request.reply("Done");
    let path = copilot::store(&home, &copilot::chat([request.0]));
    let (answer, clone) = home.clone_of(&path, &["--cut-injected", "--estimator", "model"]);
    assert_eq!(
        home.json(&["show", arg(&clone), "--estimator", "model"])["contextTokens"],
        answer["stats"]["clonedTokens"]
    );
    assert!(holds(&clone, "(See the attachments above.)") && !holds(&clone, "a line of"));
}

#[test]
fn arguments_that_are_not_cut_keep_their_bytes() {
    let clone = Case::new("planning/big-number.jsonl");
    let written = fs::read_to_string(clone.cloned(&["--stub-tools"]).1).unwrap();
    assert!(written.contains(r#""input":{"id":123456789012345678901234567890}"#), "{written}");
}

#[test]
fn a_band_never_raises_the_smallest_size() {
    let case = Case::new("planning/band-floor.jsonl");
    for band in ["0-100:compress", "0-100:heavy-compress", "50-100:compress"] {
        assert!(case.smallest(&["--band", band]) <= case.smallest(&[]), "{band}");
    }
}
