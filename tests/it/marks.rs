//! What a budget keeps, and what its marks say of the rest.

use serde_json::json;

use crate::client::{STORES, Session, Store, bulk};
use crate::support::claude::{self, Log};
use crate::support::{Home, arg, number};

fn claude_session(home: &Home, log: &Log) -> Session {
    Session { store: Store::Claude, id: claude::ID.into(), path: log.store(home), cut_folder: None }
}

#[test]
fn a_mark_says_what_was_done_and_how_it_ended_and_so_does_the_index() {
    let home = Home::new();
    let failure = format!(
        "Exit code 101\n{}thread 'tabs' panicked at lexer.rs:88\n{}41 passed; 2 failed",
        bulk("x", 30),
        bulk("y", 30)
    );
    let write = json!({"file_path": "/home/dev/app/parser.rs", "content": bulk("parser", 60)});
    let log = Log::default()
        .prompt("Mend the lexer")
        .call("test", "Bash", json!({"command": "cd /home/dev/app && RUST_LOG=off cargo test"}))
        .user(json!([{"type": "tool_result", "tool_use_id": "test", "content": failure, "is_error": true}]))
        .tool("Write", write, "Written.")
        .tool("Bash", json!({"command": "x".repeat(210), "description": "Run it again"}), bulk("z", 60) + "43 passed")
        .tool("mcp__files__replace_content", json!({"relative_path": "lexer.rs", "repl": bulk("new", 40)}), "OK")
        .reply("Mended.");
    let session = claude_session(&home, &log);
    session.work("later", 3);
    let clone = session.fitted(&home, 760);
    let sent = clone.context(&home).join("\n");
    let index = std::fs::read_to_string(clone.cut_folder.unwrap().join("index.md")).unwrap();
    let outcome = "failed: thread 'tabs' panicked at lexer.rs:88; 41 passed; 2 failed";
    assert!(index.contains(&format!("cargo test → {outcome}")), "{index}");
    for label in [outcome, "wrote parser.rs", "edited lexer.rs", "Run it again: xxx", "→ 43 passed"] {
        assert!(sent.contains(label) && index.contains(label), "{label} in {sent}");
    }
    assert!(!sent.contains("RUST_LOG") && sent.contains("range of lines"), "{sent}");
}

#[test]
fn a_label_that_is_shorter_than_a_count_is_shown() {
    for store in STORES {
        let home = Home::new();
        let session = Session::start(&home, store);
        session.add_turn("Build it", "make", &bulk("built", 200), "Done.");
        session.work("a", 6);
        let context = session.fitted(&home, 500).context(&home).join("\n");
        assert!(context.contains(": make]"), "{store:?}: {context}");
    }
}

#[test]
fn the_marks_of_several_generations_join_and_a_strip_takes_their_labels() {
    for store in STORES {
        let home = Home::new();
        let mut session = Session::working(&home, store);
        for room in [4000, 2500, 1200, 500] {
            session = session.fitted(&home, room);
        }
        let context = session.context(&home);
        let is_mark = |text: &String| text.starts_with("[Cut #");
        assert!(!context.windows(2).any(|pair| pair.iter().all(is_mark)), "{store:?}: {context:#?}");
        assert!(context.iter().any(|text| is_mark(text) && text.contains("cat a0.txt")), "{store:?}: {context:#?}");
        assert_eq!(session.cloned(&home, &[]).context(&home).iter().filter(|text| is_mark(text)).count(), 4);
        assert!(!session.cloned(&home, &["--strip-tools"]).all_text().contains("a0.txt"), "{store:?}");
    }
}

#[test]
fn the_open_task_stays_and_a_finished_one_never_looks_open() {
    let home = Home::new();
    let mut log = Log::default().prompt("Mend the kettle");
    for (id, part) in [(1, "spout"), (2, "handle")] {
        log = log.tool("TaskCreate", json!({"subject": format!("Mend the {part}")}), format!("Task #{id} created"));
    }
    let log = log.tool("TaskUpdate", json!({"taskId": "1", "status": "completed"}), "Updated task #1 status");
    let session = claude_session(&home, &log.reply("Listed."));
    session.work("a", 4);
    for room in [4000, 1000] {
        let clone = session.fitted(&home, room);
        let created: Vec<_> =
            claude::blocks(&clone.path, "tool_use").into_iter().filter(|call| call["name"] == "TaskCreate").collect();
        assert_eq!(created.iter().map(|call| &call["input"]["subject"]).collect::<Vec<_>>(), ["Mend the handle"]);
        assert!(clone.log().contains("task #1 Mend the spout → completed"), "{}", clone.log());
    }
}

#[test]
fn polls_and_old_todo_lists_go_before_source() {
    let home = Home::new();
    let mut log = Log::default().prompt("Watch").tool("Read", json!({"file_path": "/spout.rs"}), bulk("spout", 30));
    for round in 0..12 {
        log = log.tool("TaskOutput", json!({"task_id": "b7"}), format!("Still running after {round} s"));
        log =
            log.tool("TodoWrite", json!({"todos": [{"content": format!("Step {round}"), "status": "pending"}]}), "Ok");
    }
    let clone = claude_session(&home, &log.reply("It passes.")).fitted(&home, 1300);
    let sent = clone.log();
    assert!(sent.contains("spout-L15 ") && sent.contains("Step 11") && !sent.contains("Step 2"), "{sent}");
}

#[test]
fn a_short_answer_keeps_its_question() {
    let home = Home::new();
    let paragraphs: Vec<String> = (0..20).map(|number| bulk(&format!("p{number}"), 15)).collect();
    let reply = format!("{}\nShall I drop the old table, or the index too?", paragraphs.join("\n"));
    let session =
        claude_session(&home, &Log::default().prompt("Plan it").reply(&reply).prompt("yes, both").reply("Done."));
    session.work("a", 8);
    let sent = session.fitted(&home, 2500).log();
    assert!(sent.contains("Shall I drop") && !sent.contains("p15-L7 "), "{sent}");
}

#[test]
fn a_pasted_log_is_cut_from_between_typed_lines_in_every_generation() {
    let log: String = (0..600).map(|n| format!("2026-03-01T02:00:{:02}Z INFO import batch={n} ok\n", n % 60)).collect();
    for store in STORES {
        for (before, after) in [("The import fails. Its log:\n", "Never touch the orders table."), ("", "")] {
            let home = Home::new();
            let session = Session::start(&home, store);
            session.add_turn(&format!("{before}{log}{after}"), "true", "", "I will look.");
            session.work("a", 1);
            let clone = session.fitted(&home, 6000).fitted(&home, 600);
            let sent = clone.context(&home).join("\n");
            assert!(sent.contains(before) && sent.contains(after) && sent.contains("pasted log"), "{store:?}: {sent}");
            assert!(!sent.contains("batch=300 ") && clone.cut_text().contains(log.trim()), "{store:?}");
            assert_eq!(home.show(&clone.path)["session"]["turnCount"], 3);
        }
    }
}

#[test]
fn the_newest_work_keeps_its_share_over_twenty_generations() {
    let home = Home::new();
    let mut session = Session::start(&home, Store::Claude);
    let mut kept = Vec::new();
    for generation in 0..20 {
        for turn in 0..6 {
            let tag = format!("g{generation}t{turn}");
            let output: String =
                (0..90).map(|line| format!("{tag}-L{line} {tag}word{line} butter invoice\n")).collect();
            session.add_turn(&format!("Prompt {tag}"), &format!("cat {tag}"), &output, &bulk(&format!("r{tag}"), 12));
        }
        session = session.fitted(&home, 12_000);
        kept.push(session.context(&home).concat().matches(&format!("\ng{generation}t")).count());
    }
    assert!(kept[19] * 3 >= kept[0] && kept[0] > 100, "{kept:?}");
}

#[test]
fn a_clone_has_the_overhead_of_its_original_after_an_unexplained_jump() {
    let home = Home::new();
    let mut log = Log::default();
    for turn in 0..8 {
        let input = 18_000 + turn * 1100 + if turn >= 4 { 20_000 } else { 0 };
        log = log.prompt("Go on").reply(&bulk(&format!("r{turn}"), 60)).usage(input, 1000);
    }
    let session = claude_session(&home, &log);
    let fixed =
        |session: &Session| number(&home.json(&["show", arg(&session.path), "--estimator", "model"])["fixedTokens"]);
    assert_eq!(fixed(&session.fitted(&home, 3000)), fixed(&session));
}

#[test]
fn an_answer_whose_call_is_stripped_still_follows_a_reply() {
    let home = Home::new();
    let mut log = Log::default().prompt("Pick for me");
    for answer in ["blue", "round"] {
        log = log.tool("AskUserQuestion", json!({"questions": []}), format!("It is {answer}"));
    }
    let context = claude_session(&home, &log.reply("Picked.")).cloned(&home, &["--strip-tools"]).context(&home);
    let is_ours: Vec<bool> = context.iter().map(|text| text == "[Work omitted.]").collect();
    assert_eq!(is_ours, [false, true, false, true, false, false], "{context:?}");
}
