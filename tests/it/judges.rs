//! Clones, given to the real clients. `THREADTRIM_JUDGES` names the folder of the programs that run them.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::fit::budget;
use crate::support::{Home, arg, claude, codex, column, fixture, items, number, read_json, text};

fn verdict(program: &str, options: &[&str], file: &Path) -> Value {
    let judges = std::env::var_os("THREADTRIM_JUDGES").expect("THREADTRIM_JUDGES is not set");
    let scratch = Home::new();
    let mut command = Command::new(Path::new(&judges).join(program));
    // The judges download their clients into this cache, once.
    command.env("XDG_CACHE_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("judges"));
    let output = command.env("HOME", scratch.path()).args(options).arg(file).output().unwrap();
    assert_ne!(output.status.code(), Some(2), "{program} could not run: {output:?}");
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
}

/// Asserts that Copilot CLI resumes a clone with every prompt that we say it has.
fn continued(home: &Home, clone: &Path) {
    let judged = verdict("cli-judge", &["--client", "copilot", "--strict"], clone.parent().unwrap());
    assert_eq!(judged["ok"], true, "{clone:?}: {}", judged["problems"]);
    let start =
        |prompt: &Value| text(prompt).split_whitespace().collect::<String>().chars().take(40).collect::<String>();
    let mut delivered = items(&judged["prompts"]).iter().map(start);
    for prompt in items(&column(&home.show(clone)["turns"], "prompt")).iter().map(start) {
        assert!(
            delivered.any(|sent| sent.starts_with(&prompt)),
            "{clone:?}: {prompt:?} is not in {}",
            judged["prompts"]
        );
    }
}

/// Asserts that Codex resumes a clone, and both sends and shows every prompt that we say it has.
fn resumed_by_codex(home: &Home, clone: &Path) {
    let judged = verdict("cli-judge", &["--client", "codex", "--strict"], clone);
    assert_eq!(judged["ok"], true, "{clone:?}: {}", judged["problems"]);
    let squeezed = |prompt: &Value| text(prompt).split_whitespace().collect::<String>();
    for list in ["prompts", "shown_prompts"] {
        let mut delivered = items(&judged[list]).iter().map(squeezed);
        for prompt in items(&column(&home.show(clone)["turns"], "prompt")).iter().map(squeezed) {
            let start: String = prompt.chars().take(20).collect();
            assert!(delivered.any(|sent| sent.contains(&start)), "{clone:?}: {start:?} is not in {}", judged[list]);
        }
    }
}

/// Asserts that Claude Code resumes a clone with the prompts and calls that we say it has.
fn resumed(home: &Home, clone: &Path) -> Value {
    let request = home.path().join("request.json");
    let verdict = verdict("resume-judge", &["--strict", "--dump", arg(&request)], clone);
    assert_eq!(verdict["ok"], true, "{clone:?}: {} {}", verdict["problems"], verdict["warnings"]);
    let turns = home.show(clone)["turns"].take();
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    let messages = read_json(&request)["messages"].take();
    let contents =
        items(&messages).iter().filter(|message| message["role"] == "user").map(|message| &message["content"]);
    let blocks = contents.flat_map(|content| content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice));
    let delivered: String =
        blocks.filter_map(|block| block["text"].as_str().or(block.as_str())).map(squeezed).collect();
    let mut rest = delivered.as_str();
    for prompt in items(&column(&turns, "prompt")).iter().map(text).filter(|prompt| !prompt.starts_with('/')) {
        let start: String = squeezed(prompt).chars().take(60).collect();
        rest = rest.split_once(&start).unwrap_or_else(|| panic!("{clone:?}: {prompt:?} was not delivered in order")).1;
    }
    let calls: u64 = items(&turns).iter().map(|turn| number(&turn["toolCalls"])).sum();
    assert!(number(&verdict["tool_calls"]) >= calls, "{clone:?}");
    verdict
}

/// Asserts that VS Code opens a clone with its prompts, and with no warning that the original lacks.
fn opened(home: &Home, original: &Path, clone: &Path, options: &[&str]) -> Value {
    let judged = verdict("vscode-judge/run", options, clone);
    // On a slow run, Node warns of a module that VS Code itself uses, and the judge takes that for an error.
    let is_nodes = |problem: &Value| text(problem).contains("[DEP0040] DeprecationWarning");
    assert!(items(&judged["problems"]).iter().all(is_nodes), "{clone:?}: {}", judged["problems"]);
    assert_eq!(judged["prompts"], column(&home.show(clone)["turns"], "prompt"), "{original:?}");
    if judged["warnings"] != json!([]) {
        let old = verdict("vscode-judge/run", options, original)["warnings"].take();
        assert!(items(&judged["warnings"]).iter().all(|warning| items(&old).contains(warning)), "{judged}");
    }
    judged
}

/// The sessions of a format that have turns, the longest first.
fn sessions(home: &Home, format: &str) -> Vec<PathBuf> {
    let mut listed = items(&home.json(&["sessions"])["sessions"]).to_vec();
    listed.retain(|session| session["turnCount"] != 0 && session["format"] == format);
    listed.sort_by_key(|session| std::cmp::Reverse(number(&session["sizeBytes"])));
    listed.iter().map(|session| text(&session["path"]).into()).collect()
}

fn plain_recipes(home: &Home, session: &Path) {
    let stripped = resumed(home, &home.clone_of(session, &["--strip-tools", "--strip-thinking"]).1);
    assert_eq!([&stripped["tool_calls"], &stripped["thinking_blocks"]], [0, 0], "{session:?}");
    resumed(home, &home.clone_of(session, &["--strip-tools=50"]).1);
    resumed(home, &home.clone_of(session, &["--drop-oldest", "40"]).1);
}

// Each probe gives a judge a file that its client wrote, so it fails only where the judge cannot run.

#[test]
#[ignore = "needs THREADTRIM_JUDGES"]
fn probe_claude() {
    let home = Home::recorded();
    assert_ne!(verdict("resume-judge", &[], &sessions(&home, "claude")[0])["client_version"], "");
}

#[test]
#[ignore = "needs THREADTRIM_JUDGES"]
fn probe_copilot() {
    assert_eq!(verdict("cli-judge", &["--client", "copilot"], &fixture("copilot-events/clone"))["ok"], true);
}

#[test]
#[ignore = "needs THREADTRIM_JUDGES"]
fn probe_vscode() {
    let home = Home::recorded();
    assert_eq!(verdict("vscode-judge/run", &[], &sessions(&home, "copilot-chat")[0])["ok"], true);
}

#[test]
#[ignore = "needs THREADTRIM_JUDGES"]
fn probe_codex() {
    let home = codex::recorded(Home::new());
    assert_eq!(verdict("cli-judge", &["--client", "codex"], &sessions(&home, "codex")[1])["ok"], true);
}

const SUMMARISED: [&str; 2] = ["--band", "0-100:heavy-compress"];

#[test]
#[ignore = "needs THREADTRIM_JUDGES"]
fn quick_claude_resumes_a_fitted_and_a_summarised_clone() {
    let home = Home::demo();
    let session = &sessions(&home, "claude")[0];
    let (answer, clone) = home.clone_of(session, &SUMMARISED);
    assert!(number(&answer["stats"]["compression"]["messagesCompressed"]) > 2);
    resumed(&home, &clone);
    resumed(&home, &home.clone_of(session, &["--fit", "80k"]).1);
}

#[test]
#[ignore = "needs THREADTRIM_JUDGES"]
fn quick_copilot_resumes_a_fitted_and_a_summarised_clone() {
    let home = Home::demo();
    let session = &sessions(&home, "copilot-events")[0];
    continued(&home, &home.clone_of(session, &SUMMARISED).1);
    continued(&home, &home.clone_of(session, &["--fit", &budget(&home, session, 40)]).1);
}

#[test]
#[ignore = "needs THREADTRIM_JUDGES"]
fn quick_codex_resumes_a_fitted_and_a_summarised_clone() {
    let home = Home::demo();
    let session = &sessions(&home, "codex")[0];
    resumed_by_codex(&home, &home.clone_of(session, &SUMMARISED).1);
    resumed_by_codex(&home, &home.clone_of(session, &["--fit", &budget(&home, session, 40)]).1);
}

#[test]
#[ignore = "needs THREADTRIM_JUDGES"]
fn quick_vscode_opens_a_fitted_and_a_summarised_clone() {
    let home = Home::demo();
    let chat = &sessions(&home, "copilot-chat")[0];
    opened(&home, chat, &home.clone_of(chat, &["--fit", &budget(&home, chat, 40)]).1, &[]);

    let (answer, clone) = home.clone_of(chat, &SUMMARISED);
    assert!(number(&answer["stats"]["compression"]["messagesCompressed"]) > 0);
    let original = threadtrim::catalog::open(&home.roots(), chat, &Default::default()).unwrap();
    let replies = original.blocks.iter().filter(|block| matches!(block.content, threadtrim::model::Content::Reply(_)));
    let longest = json!(replies.map(|block| block.text().get()).max_by_key(|reply| reply.len())).to_string();
    let holds = |verdict: Value| verdict["history"].to_string().contains(longest.trim_matches('"'));
    assert!(holds(verdict("vscode-judge/run", &["--full"], chat)));
    assert!(!holds(opened(&home, chat, &clone, &["--full"])));
}

#[test]
#[ignore = "needs THREADTRIM_JUDGES"]
fn recorded_claude_sessions() {
    let home = Home::recorded();
    for session in sessions(&home, "claude") {
        plain_recipes(&home, &session);
        resumed(&home, &home.clone_of(&session, &["--stub-tools", "--restore-compacted"]).1);
    }
}

#[test]
#[ignore = "needs THREADTRIM_JUDGES and THREADTRIM_SAMPLES"]
fn other_peoples_claude_sessions() {
    for sample in crate::samples::whole_public_sessions() {
        let home = Home::new();
        let session = claude::store(&home, std::fs::read(&sample).unwrap());
        if home.show(&session)["session"]["turnCount"] != 0 {
            plain_recipes(&home, &session);
            resumed(&home, &home.clone_of(&session, &["--stub-tools", "--band", "0-100:compress"]).1);
        }
    }
}

#[test]
#[ignore = "needs THREADTRIM_JUDGES"]
fn mended_claude_sessions() {
    for (_, log, _) in crate::reports::damaged() {
        let home = Home::new();
        resumed(&home, &home.clone_of(&claude::store(&home, log), &[]).1);
    }
}

#[test]
#[ignore = "needs THREADTRIM_JUDGES"]
fn the_bytes_sent_fall_in_step_with_the_forecast() {
    let home = Home::demo();
    // A plain clone has no thinking, which takes tokens and hardly any bytes.
    let session = &home.clone_of(&sessions(&home, "claude")[0], &[]).1;
    let sent = |percent| {
        let clone = home.clone_of(session, &["--fit", &budget(&home, session, percent)]).1;
        number(&resumed(&home, &clone)["history_bytes"])
    };
    let whole = sent(100);
    for percent in [75, 50, 25] {
        let share = sent(percent) * 100 / whole;
        assert!(share.abs_diff(percent) <= 10, "{share}% for {percent}%");
    }
}

#[test]
#[ignore = "needs THREADTRIM_JUDGES"]
fn recorded_copilot_chats() {
    let home = Home::recorded();
    for chat in sessions(&home, "copilot-chat") {
        let stripped = home.clone_of(&chat, &["--strip-tools"]).1;
        for options in [&[][..], &["--import"]] {
            let judged = opened(&home, &chat, &stripped, options);
            assert!(
                items(&judged["history"]).iter().all(|turn| turn["toolResults"].as_u64().unwrap_or(0) == 0),
                "{judged}"
            );
        }
        opened(&home, &chat, &home.clone_of(&chat, &["--stub-tools"]).1, &[]);
    }
}

#[test]
#[ignore = "needs THREADTRIM_JUDGES"]
fn a_mended_and_restored_copilot_chat() {
    let home = Home::recorded();
    let chat = sessions(&home, "copilot-chat").into_iter().find(|chat| chat.extension().unwrap() == "jsonl").unwrap();
    std::fs::File::options().append(true).open(&chat).unwrap().write_all(br#"{"kind":1,"k":["cu"#).unwrap();
    let (answer, clone) = home.clone_of(&chat, &["--restore-compacted"]);
    assert_ne!(answer["mended"], json!([]));
    opened(&home, &chat, &clone, &[]);
}

fn every_kind_of_clone(home: &Home, session: &Path, continued: fn(&Home, &Path)) {
    for options in [&["--strip-tools"][..], &["--stub-tools"], &SUMMARISED, &["--restore-compacted"]] {
        continued(home, &home.clone_of(session, options).1);
    }
    // The shortest sessions are smaller than the note that a budget would add.
    let (_, answer) = home.run(&["clone", arg(session), "--fit", &budget(home, session, 60)]);
    if answer["error"]["code"] != "CANNOT_FIT" {
        continued(home, text(&answer["sessionPath"]).as_ref());
    }
}

#[test]
#[ignore = "needs THREADTRIM_JUDGES"]
fn recorded_copilot_sessions() {
    let home = Home::recorded();
    crate::events::from_vs_code(&home);
    for session in &sessions(&home, "copilot-events") {
        every_kind_of_clone(&home, session, continued);
    }
}

#[test]
#[ignore = "needs THREADTRIM_JUDGES"]
fn mended_copilot_sessions() {
    for log in crate::events::refused() {
        let home = Home::new();
        continued(&home, &home.clone_of(&log.store(&home), &[]).1);
    }
}

fn fitted(home: &Home, session: &Path) -> PathBuf {
    home.clone_of(session, &["--fit", &budget(home, session, 25)]).1
}

#[test]
#[ignore = "needs THREADTRIM_JUDGES and THREADTRIM_SAMPLES"]
fn long_sessions() {
    for (_, home, path) in crate::long::stored("claude") {
        resumed(&home, &fitted(&home, &path));
    }
    for (_, home, path) in crate::long::stored("copilot-cli") {
        every_kind_of_clone(&home, &path, continued);
    }
    for (_, home, path) in crate::long::stored("codex") {
        every_kind_of_clone(&home, &path, resumed_by_codex);
    }
}

#[test]
#[ignore = "needs THREADTRIM_JUDGES and THREADTRIM_SAMPLES"]
fn long_local_chats() {
    for (_, home, path) in crate::long::stored("copilot") {
        opened(&home, &path, &fitted(&home, &path), &[]);
    }
}

#[test]
#[ignore = "needs THREADTRIM_JUDGES"]
fn recorded_codex_threads() {
    let home = codex::recorded(Home::new());
    for session in &sessions(&home, "codex") {
        every_kind_of_clone(&home, session, resumed_by_codex);
    }
}

#[test]
#[ignore = "needs THREADTRIM_JUDGES"]
fn mended_codex_threads() {
    for (log, _) in crate::codex::damaged() {
        let home = Home::new();
        resumed_by_codex(&home, &home.clone_of(&codex::store(&home, codex::ID, log), &[]).1);
    }
}

#[test]
#[ignore = "needs THREADTRIM_JUDGES"]
fn a_claude_session_that_was_restored_from_the_archive() {
    let home = Home::recorded();
    home.json(&["archive", "add", "7f7eb0dc"]);
    std::fs::remove_dir_all(home.roots().claude).unwrap();
    let restored = home.json(&["archive", "restore", "7f7eb0dc"]);
    let judged = verdict("resume-judge", &[], text(&restored["sessionPath"]).as_ref());
    assert_eq!(judged["ok"], true, "{}", judged["problems"]);
    assert_eq!(items(&judged["prompts"]).len(), items(&home.json(&["show", "7f7eb0dc"])["turns"]).len());
}
