//! Codex's threads: read as the client resumes them, and cloned into one rollout.

mod shapes;
mod state;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use threadtrim::model::{Content, Conversation};

use crate::properties::open;
use crate::support::codex::{self, ID, Rollout, assert_sound, user};
use crate::support::{
    Home, arg, claude, column, files_below, fixture, invented_key, items, number, read_json, resume_command, text,
};

const FORK: &str = "c0dec000-0000-4000-8000-000000000002";
const CODE_MODE: &str = "01a2ae1f";

fn recorded() -> Home {
    codex::recorded(Home::new())
}

fn prompts(home: &Home, session: &Path) -> Value {
    column(&home.show(session)["turns"], "prompt")
}

fn path_of(home: &Home, id: &str) -> PathBuf {
    text(&home.json(&["show", id])["session"]["path"]).into()
}

fn kinds(session: &Conversation, wanted: fn(&Content) -> bool) -> Vec<String> {
    session.blocks.iter().filter(|block| wanted(&block.content)).map(|block| block.text().get().into()).collect()
}

fn problems(home: &Home, session: &Path) -> Value {
    column(&home.run(&["check", arg(session)]).1["problems"], "kind")
}

fn two_turns() -> Rollout {
    Rollout::default().prompt("One").reply("First").prompt("Two").reply("Second")
}

#[test]
fn the_recorded_threads_are_as_expected() {
    let home = recorded();
    let expected = read_json(&fixture("codex/expected.json"));
    let listed = home.json(&["sessions", "--source", "codex", "--project", "/home/dev/shop"]);
    assert_eq!(
        (items(&listed["sessions"]).len(), &listed["warnings"]),
        (items(&expected["sessions"]).len(), &json!([]))
    );
    for expected in items(&expected["sessions"]) {
        let name = &expected["name"];
        let info = items(&listed["sessions"]).iter().find(|info| info["sessionId"] == expected["session_id"]).unwrap();
        let title = if expected["title"].is_null() { &expected["prompts"][0] } else { &expected["title"] };
        assert_eq!(
            [&info["title"], &info["turnCount"], &info["format"]],
            [title, &expected["turn_count"], &json!("codex")]
        );
        assert!(Path::new(text(&info["path"])).ends_with(text(&expected["file"])), "{name}");

        let session = open(&home, text(&info["path"]).as_ref()).unwrap();
        assert!(session.problems.is_empty() && session.warnings.is_empty(), "{name}");
        assert_eq!(&session.display_title(), title);
        let shown = home.show(&session.path);
        let in_context = items(&shown["turns"]).iter().filter(|turn| turn["inContext"] == true).cloned().collect();
        let calls = || session.blocks.iter().filter_map(|block| Some((block, block.tool()?)));
        let pictures = kinds(&session, |content| matches!(content, Content::Image(_))).len();
        let found = json!({
            "prompts": column(&shown["turns"], "prompt"),
            "prompts_in_context": column(&in_context, "prompt"),
            "tool_calls": calls().map(|(_, call)| call.name.as_str()).collect::<Vec<_>>(),
            "tool_call_count_in_context": calls().filter(|(block, _)| block.in_context()).count(),
            "mid_turn_prompts": kinds(&session, |content| matches!(content, Content::Interjection(_))),
            "compactions": kinds(&session, |content| matches!(content, Content::Summary(_))).len(),
            "subagents": calls().filter(|(_, call)| !call.subagent.is_empty()).count(),
            "images": pictures + calls().map(|(_, call)| call.images.len()).sum::<usize>(),
            "interrupts": kinds(&session, |content| matches!(content, Content::Injected { label: "Interrupt", .. })).len(),
            "cwd": session.project_path,
        });
        for (key, value) in found.as_object().unwrap() {
            assert_eq!(value, &expected[key], "{name}: {key}");
        }
        assert_eq!(shown["rewoundPrompts"], items(&expected["abandoned_prompts"]).len(), "{name}");
        assert_eq!(shown["windowStated"], true);
        let measured = home.json(&["show", arg(&session.path), "--estimator", "model"]);
        assert!(number(&measured["contextTokens"]).abs_diff(number(&measured["recordedTokens"])) < 100, "{name}");
    }
}

#[test]
fn every_recorded_thread_clones_soundly_and_nothing_else_is_touched() {
    let home = recorded();
    let before = files_below(&home.roots().codex);
    for path in items(&column(&home.json(&["sessions"])["sessions"], "path")).iter().map(text).map(Path::new) {
        for options in [&[][..], &["--strip-tools", "--strip-images"], &["--stub-tools"], &["--restore-compacted"]] {
            let (answer, clone) = home.clone_of(path, options);
            assert_sound(&clone);
            assert_eq!(prompts(&home, &clone), prompts(&home, path), "{path:?} {options:?}");
            assert!(
                resume_command(&answer).contains(&format!("codex resume {}", text(&answer["session"]["sessionId"])))
            );
            assert!(text(&home.show(&clone)["session"]["title"]).starts_with("Clone: "));
            home.json(&["discard", text(&answer["session"]["sessionId"])]);
        }
    }
    assert_eq!(files_below(&home.roots().codex), before);
}

#[test]
fn an_encrypted_compaction_is_kept_whole_and_counted_or_else_undone() {
    let home = Home::new();
    let log = two_turns().usage(9000).compact(None).prompt("Three").reply("Third").usage(14_000);
    let path =
        log.tool("exec_command", json!({"cmd": "make"}), "A line of output\n".repeat(900)).reply("Done").store(&home);
    let sealed = |path: &Path| {
        let listed = home.json(&["show", arg(path), "--items", "--estimator", "model"])["items"].take();
        items(&listed).iter().find(|item| item["kind"] == "compaction").cloned()
    };
    let item = sealed(&path).unwrap();
    assert!((4800..5200).contains(&number(&item["tokens"])), "{item}");
    for options in [&["--fit", "15000"][..], &["--cut-item", text(&item["id"])], &["--preset", "minimal"]] {
        let (answer, clone) = home.clone_of(&path, options);
        assert!(answer["warnings"].to_string().contains("undo the compaction"), "{answer}");
        assert!(fs::read_to_string(&clone).unwrap().contains(&"g".repeat(2000)));
        assert_eq!(sealed(&clone).unwrap()["tokens"], item["tokens"]);
    }
    home.fails(&["clone", arg(&path), "--fit", "12000"], "CANNOT_FIT");
    let restored = fs::read_to_string(home.clone_of(&path, &["--restore-compacted"]).1).unwrap();
    assert!(restored.contains("Second") && !restored.contains("encrypted_content"));
    let dropped = fs::read_to_string(home.clone_of(&path, &["--drop-item", text(&item["id"])]).1).unwrap();
    assert!(!dropped.contains("Second") && !dropped.contains("encrypted_content"));
}

#[test]
fn a_compaction_without_a_history_keeps_the_prompts_and_its_message() {
    let home = Home::new();
    let path = two_turns().line("compacted", json!({"message": "So far: two answers."})).prompt("Three").store(&home);
    let clone = home.clone_of(&path, &[]).1;
    assert_eq!(prompts(&home, &clone), json!(["One", "Two", "Three"]));
    let written = fs::read_to_string(clone).unwrap();
    assert!(written.contains("So far: two answers.") && !written.contains("Second"));
}

#[test]
fn a_rollback_takes_its_turns_and_the_interrupt_before_them() {
    let home = Home::new();
    let log = Rollout::default().prompt("One").item(user("<turn_aborted>Stopped</turn_aborted>")).prompt("Two");
    let log = log.reply("Second").prompt("Three").event(json!({"type": "thread_rolled_back", "num_turns": 2}));
    let path = log.prompt("Four").store(&home);
    assert_eq!((prompts(&home, &path), &home.show(&path)["rewoundPrompts"]), (json!(["One", "Four"]), &json!(2)));
    assert_eq!(open(&home, &path).unwrap().blocks.len(), 2);
}

#[test]
fn markup_is_a_prompt_only_where_the_client_showed_it() {
    let home = Home::new();
    let markup = "<goal_context>Win</goal_context>";
    let editor = "# Context from my IDE setup:\n\n## My request for Codex:\nFix it";
    let path = Rollout::default().item(user(markup)).prompt(markup).reply("Hm").prompt(editor).store(&home);
    let clone = home.clone_of(&path, &[]).1;
    assert_eq!([prompts(&home, &path), prompts(&home, &clone)], [json!([markup, "Fix it"]), json!([markup, "Fix it"])]);
    assert!(fs::read_to_string(clone).unwrap().contains("my IDE setup"));
}

#[test]
fn a_bulky_patch_goes_to_a_cut_file_beside_the_rollout() {
    let home = Home::new();
    let patch =
        format!("*** Begin Patch\n*** Add File: menu.txt\n{}*** End Patch", "+green tea costs three\n".repeat(200));
    let log = Rollout::default().prompt("One").tool("apply_patch", patch.as_str().into(), "Exit code: 1\nOutput:\nNo");
    let path = log.reply("First").prompt("Two").reply("Second").store(&home);
    let session = open(&home, &path).unwrap();
    let call = session.blocks.iter().find_map(|block| block.tool()).unwrap();
    assert!(call.failed && call.action().target == "menu.txt" && call.changes()[0].new.starts_with("green tea"));

    let (answer, clone) = home.clone_of(&path, &["--stub-tools"]);
    let folder = clone.with_file_name(text(&answer["session"]["sessionId"]));
    assert_eq!(answer["cutFolder"], arg(&folder.join("cut")));
    assert!(fs::read_to_string(text(&answer["cuts"][0]["path"])).unwrap().contains(&patch));
    assert!(!fs::read_to_string(&clone).unwrap().contains("green tea"));
    assert_eq!(path_of(&home, arg(&folder)), clone);
}

#[test]
fn compressed_and_archived_threads_read_as_the_plain_ones() {
    let home = recorded();
    let describe = || {
        let listed = home.json(&["sessions", "--source", "codex"]);
        assert_eq!(listed["warnings"], json!([]));
        let turns =
            |info: &Value| (info["title"].clone(), home.json(&["show", text(&info["sessionId"])])["turns"].take());
        items(&listed["sessions"]).iter().map(turns).collect::<Vec<_>>()
    };
    let plain = describe();
    let sessions = home.roots().codex.join("sessions");
    let rollouts = files_below(&sessions);
    for (name, content) in &rollouts {
        let packed = zstd::encode_all(content.as_slice(), 1).unwrap();
        home.write(&format!("codex/archived_sessions/{}.zst", name.file_name().unwrap().display()), packed);
    }
    assert_eq!(describe(), plain, "a plain file hides its twin");
    fs::remove_dir_all(&sessions).unwrap();
    assert_eq!(describe(), plain);
    assert!(home.clone_of(&path_of(&home, CODE_MODE), &["--redact"]).1.starts_with(sessions));
}

#[test]
fn a_broken_base_is_named_and_the_rest_is_read() {
    let length = two_turns().text().len();
    let cases: [(&str, Value, &str); 5] = [
        ("c0dec000-0000-4000-8000-00000000dead", length.into(), "is missing"),
        (FORK, 0.into(), "in a loop"),
        (ID, (length - 7).into(), "where no line ends"),
        (ID, u64::MAX.into(), "where no line ends"),
        (ID, (-1).into(), "an unreadable offset"),
    ];
    for (base, offset, cause) in cases {
        let home = Home::new();
        two_turns().store(&home);
        let fork = Rollout::of(FORK).based_on(base, offset).prompt("Three").reply("Third").store(&home);
        let listed = home.json(&["sessions", "--source", "codex"]);
        assert!(items(&listed["sessions"]).len() == 2 && listed["warnings"].to_string().contains(cause), "{listed}");
        assert_eq!(problems(&home, &fork), json!(["broken-base"]));
        assert_eq!(prompts(&home, &home.clone_of(&fork, &[]).1), json!(["Three"]));
    }
}

#[test]
fn two_rollouts_that_go_on_from_each_other_end() {
    let home = Home::new();
    let first = Rollout::default().based_on(FORK, 0).prompt("One");
    let second = Rollout::of(FORK).based_on(ID, first.text().len()).prompt("Two").store(&home);
    first.store(&home);
    assert_eq!((prompts(&home, &second), problems(&home, &second)), (json!(["One", "Two"]), json!(["broken-base"])));
}

#[test]
fn lines_are_counted_where_an_editor_has_moved_a_bases_bytes() {
    let home = recorded();
    let parent = path_of(&home, "01a2ae21-8336");
    let fork = path_of(&home, "01a2ae21-d3bc");
    let clean = prompts(&home, &fork);
    fs::write(&parent, format!("\u{FEFF}{}", fs::read_to_string(&parent).unwrap().replace('\n', "\r\n"))).unwrap();
    assert_eq!((prompts(&home, &fork), problems(&home, &fork)), (clean, json!(["broken-base"])));
}

#[test]
fn the_caches_follow_a_base_that_goes_and_comes_back() {
    let home = recorded();
    let parent = path_of(&home, "01a2ae21-8336");
    let content = fs::read(&parent).unwrap();
    let aside = home.path().join("aside");
    let hits = || column(&home.json(&["search", "raise it to 4"])["hits"], "title");
    assert_eq!(hits(), json!(["Scone prices: round 2", "Flour research"]));
    fs::rename(&parent, aside).unwrap();
    assert_eq!(hits(), json!([]));
    fs::write(&parent, content).unwrap();
    assert_eq!(items(&hits()).len(), 2);
}

#[test]
fn a_secret_in_a_base_is_redacted_too() {
    let home = Home::new();
    let parent = Rollout::default().prompt(&format!("Use {}", invented_key())).reply("First");
    let fork = Rollout::of(FORK).based_on(ID, parent.text().len()).prompt("Two").store(&home);
    parent.prompt("Only the parent's").store(&home);
    let clone = home.clone_of(&fork, &["--redact"]).1;
    assert_eq!(items(&prompts(&home, &clone)).len(), 2);
    assert!(!fs::read_to_string(clone).unwrap().contains(&invented_key()));
}

#[test]
fn a_compression_bomb_or_a_torn_frame_costs_only_its_own_thread() {
    let start = zstd::encode_all(Rollout::of(FORK).prompt("One").text().as_bytes(), 1).unwrap();
    let zeros = zstd::encode_all(vec![b'x'; 8 << 20].as_slice(), 1).unwrap();
    let bomb = [start.clone(), zeros.repeat(100)].concat();
    let torn = start[..start.len() / 2].to_vec();
    for (content, code, cause) in [(bomb, "TOO_LARGE", "unpacks to over"), (torn, "IO_ERROR", "compression is damaged")]
    {
        let home = Home::new();
        two_turns().store(&home);
        let path = home.write(&format!("{}/rollout-2026-03-08T10-00-00-{FORK}.jsonl.zst", codex::DAY), content);
        assert!(home.fails(&["show", arg(&path)], code).contains(cause));
        let listed = home.json(&["sessions", "--source", "codex"]);
        assert!(
            column(&listed["sessions"], "sessionId") == json!([ID]) && listed["warnings"].to_string().contains(cause)
        );
    }
}

/// Rollouts that the client refuses or patches, each with the problem that `check` names.
pub fn damaged() -> Vec<(String, &'static str)> {
    let call = |arguments: Value| json!({"type": "function_call", "name": "exec_command", "call_id": "a", "arguments": arguments});
    let result = |kind: &str| json!({"type": kind, "call_id": "a", "output": "Ok"});
    let answered = |log: Rollout| log.item(call("{}".into())).item(result("function_call_output"));
    vec![
        (two_turns().item(call("{}".into())).text(), "missing-result"),
        (two_turns().item(result("function_call_output")).text(), "orphan-result"),
        (two_turns().item(call("{}".into())).item(result("custom_tool_call_output")).text(), "refused-tool-block"),
        (two_turns().item(call(json!({"cmd": "ls"}))).item(result("function_call_output")).text(), "malformed-content"),
        (answered(answered(two_turns())).text(), "reused-id"),
        (two_turns().text().replace("\"ordinal\":3,", "\"ordinal\":2,"), "reused-id"),
        (two_turns().text().replace("\"ordinal\":8,", ""), "refused-event"),
        (two_turns().text().replace("\"originator\":\"codex-tui\",", ""), "refused-event"),
        (two_turns().text().replace(ID, FORK), "refused-event"),
        (two_turns().text().replace("Second", "\\ud83c"), "half-emoji"),
        (two_turns().text() + "{\"timestamp\":\"20", "torn-log"),
        (two_turns().usage(246_000).text(), "stale-usage"),
    ]
}

#[test]
fn check_names_each_kind_of_damage_and_a_clone_mends_it() {
    for (log, kind) in damaged() {
        let home = Home::new();
        let path = codex::store(&home, ID, &log);
        assert_eq!(problems(&home, &path), json!([kind]), "{log}");
        let clone = home.clone_of(&path, &[]).1;
        assert_sound(&clone);
        assert_eq!((problems(&home, &clone), prompts(&home, &clone)), (json!([]), json!(["One", "Two"])));
    }
}

#[test]
fn the_first_clients_bare_items_are_read() {
    let home = Home::new();
    let header = json!({"id": ID, "timestamp": "2025-06-01T10:00:00Z", "instructions": null});
    let call = json!({"type": "local_shell_call", "call_id": "a", "action": {"command": ["bash", "-lc", "ls -a"]}});
    let result = json!({"type": "function_call_output", "call_id": "a", "output": "menu.txt"});
    let lines = Rollout(vec![header, json!({"record_type": "state"}), user("One"), call, result]);
    let session = open(&home, &codex::store(&home, ID, lines.text())).unwrap();
    let call = session.blocks[1].tool().unwrap();
    assert_eq!(
        [session.first_message(), call.action().target.clone(), call.output.get().into()],
        ["One", "ls -a", "menu.txt"]
    );
}

#[test]
fn a_missing_folder_is_mentioned_only_when_it_was_asked_for() {
    let home = Home::new();
    claude::Log::working(1).store(&home);
    assert!(!home.json(&["sessions"])["warnings"].to_string().contains("Codex"));
    assert!(home.json(&["sessions", "--codex-dir", "elsewhere"])["warnings"].to_string().contains("no Codex sessions"));
    assert!(home.fails(&["sessions", "--source", "codex"], "SOURCE_UNAVAILABLE").contains("--codex-dir"));
}

#[test]
fn search_and_export_cover_the_live_branch() {
    let home = recorded();
    let hits = |args: &[&str]| column(&home.json(&[&["search"], args].concat())["hits"], "title");
    assert_eq!([hits(&["remember the jam"]), hits(&["Close on Saturdays"])], [json!(["List suppliers"]), json!([])]);
    assert_eq!([hits(&["order 7:"]), hits(&["order 7:", "--tools"])], [json!([]), json!(["Check logo colour"])]);
    let exported = home.json(&["export", "01a2ae21-d3bc", "--format", "md"]);
    assert!(["Raise it to 4.", "two more sacks"].iter().all(|words| text(&exported["content"]).contains(words)));
}

#[test]
fn a_clone_that_was_forked_or_rewound_is_not_discarded() {
    for is_rewind in [false, true] {
        let home = Home::new();
        let (answer, clone) = home.clone_of(&two_turns().store(&home), &[]);
        let id = text(&answer["session"]["sessionId"]);
        let length = fs::metadata(&clone).unwrap().len();
        let (thread, name) = if is_rewind { (id, format!("{id}_{FORK}")) } else { (FORK, FORK.to_owned()) };
        codex::store(&home, &name, Rollout::of(thread).based_on(id, length).text());
        home.fails(&["discard", arg(&clone)], "INVALID_REQUEST");
        assert!(clone.is_file());
    }
}

#[cfg(unix)]
#[test]
fn continue_starts_codex_on_the_clone_in_its_folder() {
    use std::os::unix::fs::PermissionsExt;
    let home = Home::new();
    let folder = home.path().canonicalize().unwrap();
    codex::store(&home, ID, two_turns().text().replace("/home/dev/shop", arg(&folder)));
    let stand_in = home.write("bin/codex", "#!/bin/sh\necho \"$PWD $*\" > started\n");
    fs::set_permissions(&stand_in, fs::Permissions::from_mode(0o700)).unwrap();
    let output = home.command(&["continue"]).env("PATH", stand_in.parent().unwrap()).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("picker lists the clone once"), "{output:?}");
    let newest = &home.json(&["sessions"])["sessions"][0];
    assert_eq!(newest["clonedFrom"], ID);
    let expected = format!("{} resume {}\n", folder.display(), text(&newest["sessionId"]));
    assert_eq!(fs::read_to_string(folder.join("started")).unwrap(), expected);
}
