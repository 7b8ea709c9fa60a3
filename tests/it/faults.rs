//! Kills, full disks, locks and hostile files. Originals stay, a clone is whole or absent, and the index is valid.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};
use threadtrim::plan::Planner;
use threadtrim::summarize::Summarizer;

use crate::support::claude::{self, Log};
use crate::support::copilot;
use crate::support::{Home, answer_of, arg, column, files_below, items, text};

fn both(home: &Home, turns: usize) -> [PathBuf; 2] {
    let chat = copilot::store(home, &copilot::working(turns));
    copilot::write_index(&copilot::database(&chat), &[(copilot::ID, "Original")]);
    [Log::working(turns).store(home), chat]
}

/// The files beside a session that its client would take for sessions.
fn siblings(session: &Path) -> Vec<PathBuf> {
    let files = session.parent().unwrap().read_dir().unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path != session && (arg(path).ends_with(".json") || arg(path).ends_with(".jsonl"))).collect()
}

/// The command, started by a shell after `limits`.
fn limited(home: &Home, limits: &str, args: &[&str]) -> Value {
    let inner = home.command(args);
    let mut shell = Command::new("/bin/sh");
    shell.env_clear().envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell.args(["-c", &format!("{limits}; exec \"$@\" --json"), "sh"]).arg(inner.get_program()).args(args);
    answer_of(shell.current_dir(home.path()))
}

#[test]
fn two_hundred_kills_leave_whole_clones_or_none() {
    let home = Home::new();
    let mut random = fastrand::Rng::with_seed(7);
    let [_, chat] = both(&home, 12).map(|path| {
        let original = fs::read(&path).unwrap();
        let started = Instant::now();
        home.clone_of(&path, &["--stub-tools"]);
        // The clock only spreads the kills over a run.
        let run = started.elapsed();
        for _ in 0..100 {
            let mut child = home
                .command(&["clone", arg(&path), "--stub-tools"])
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap();
            std::thread::sleep(run.mul_f64(random.f64() * 1.1));
            child.kill().unwrap();
            child.wait().unwrap();
        }
        assert_eq!(fs::read(&path).unwrap(), original);
        for clone in siblings(&path) {
            let read = threadtrim::catalog::open(&home.roots(), &clone, &Default::default()).unwrap();
            assert_eq!((read.turn_count(), read.blocks.last().unwrap().text().get().as_ref()), (12, "Reply 12"));
        }
        home.clone_of(&path, &[]);
        path
    });
    let index = copilot::index(&copilot::database(&chat));
    let files = format!("{:?}{chat:?}", siblings(&chat));
    assert!(index.contains_key(copilot::ID) && index.keys().all(|id| files.contains(id)));
}

/// A limit on the size of files makes writes fail as a full disk does.
#[test]
fn a_full_disk_is_named_and_leaves_nothing() {
    let home = Home::new();
    for path in both(&home, 40) {
        let before = files_below(home.path());
        let answer = limited(&home, "trap '' XFSZ; ulimit -f 8", &["clone", arg(&path)]);
        assert_eq!(answer["error"]["code"], "IO_ERROR", "{answer}");
        assert!(text(&answer["error"]["message"]).contains(arg(path.parent().unwrap())), "{answer}");
        assert!(files_below(home.path()) == before);
    }
}

#[test]
fn a_folder_that_cannot_be_written_is_named() {
    let home = Home::new();
    let [path, _] = both(&home, 1);
    let read_only = home.path().join("read-only");
    let file = home.write("a-file", "");
    fs::create_dir(&read_only).unwrap();
    fs::set_permissions(&read_only, PermissionsExt::from_mode(0o500)).unwrap();
    // Permissions do not bind root.
    let binds = tempfile::tempfile_in(&read_only).is_err();
    for folder in [Some(file), binds.then_some(read_only)].into_iter().flatten() {
        let refusal = home.fails(&["clone", arg(&path), "--out", arg(&folder.join("clone.jsonl"))], "IO_ERROR");
        assert!(refusal.contains(arg(&folder)), "{refusal}");
    }
}

#[test]
fn a_locked_or_corrupt_index_is_left_alone_and_no_clone_appears() {
    let home = Home::new();
    let [_, chat] = both(&home, 2);
    let database = copilot::database(&chat);
    let holder = rusqlite::Connection::open(&database).unwrap();
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    home.fails(&["clone", arg(&chat)], "VSCODE_LOCKED");
    holder.execute_batch("UPDATE ItemTable SET value = '{\"entries\":' WHERE key != 'other'; COMMIT").unwrap();
    for content in [fs::read(&database).unwrap(), b"not a database, though it is long enough to be one".repeat(9)] {
        fs::write(&database, &content).unwrap();
        assert!(home.fails(&["clone", arg(&chat)], "IO_ERROR").contains("state.vscdb"));
        assert_eq!((fs::read(&database).unwrap() == content, siblings(&chat)), (true, vec![]));
        assert_eq!(items(&home.json(&["sessions", "--source", "copilot"])["sessions"]).len(), 1);
    }
}

#[test]
fn a_source_that_grows_or_vanishes_is_cloned_as_it_was_read() {
    let changes: [fn(&Path); 2] =
        [|path| fs::write(path, Log::working(9).text()).unwrap(), |path| fs::remove_file(path).unwrap()];
    for change in changes {
        let home = Home::new();
        for path in both(&home, 3) {
            let planner = Planner::new(threadtrim::catalog::open(&home.roots(), &path, &Default::default()).unwrap());
            change(&path);
            let summarizer = Summarizer::offline(Default::default());
            let cloned = threadtrim::clone::create(
                &planner,
                &Default::default(),
                &summarizer,
                &home.roots(),
                &Default::default(),
            );
            assert_eq!(column(&home.show(&cloned.unwrap().path.unwrap())["turns"], "toolCalls"), json!([1, 1, 1]));
        }
    }
}

#[test]
fn clones_made_at_once_are_all_indexed() {
    let home = Home::new();
    let [_, chat] = both(&home, 2);
    std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(|| home.clone_of(&chat, &[]))));
    assert_eq!((copilot::index(&copilot::database(&chat)).len(), siblings(&chat).len()), (5, 4));
}

#[test]
fn everything_written_is_private_whatever_the_umask() {
    let home = Home::new();
    let sessions = both(&home, 2);
    let before = files_below(home.path());
    for path in &sessions {
        limited(&home, "umask 0", &["clone", arg(path), "--band", "0-100:compress", "--debug-log"]);
    }
    limited(&home, "umask 0", &["search", "reply"]);
    let written: Vec<_> = files_below(home.path()).into_keys().filter(|path| !before.contains_key(path)).collect();
    assert!(written.len() >= 7, "{written:?}");
    for path in written {
        assert_eq!(home.path().join(&path).metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn pipes_and_link_loops_do_not_stall_a_listing() {
    let home = Home::new();
    for path in both(&home, 1) {
        assert!(Command::new("mkfifo").arg(path.with_file_name("pipe.jsonl")).status().unwrap().success());
        symlink("loop.jsonl", path.with_file_name("loop.jsonl")).unwrap();
        symlink("..", path.with_file_name("up")).unwrap();
        home.fails(&["show", arg(&path.with_file_name("pipe.jsonl"))], "UNREADABLE");
    }
    symlink("circle", home.roots().claude.join("projects/circle")).unwrap();
    assert_eq!(items(&home.json(&["sessions"])["sessions"]).len(), 2);
    assert_eq!(items(&home.json(&["search", "reply 1"])["hits"]).len(), 2);
}

#[test]
#[cfg(target_os = "linux")]
fn input_past_a_limit_is_refused_or_skipped_under_a_cap_on_memory_and_time() {
    let home = Home::new();
    let show = |path: &Path| {
        limited(&home, "ulimit -d 600000; ulimit -t 60; export RAYON_NUM_THREADS=2", &["show", arg(path)])
    };
    let sized = |path: PathBuf, bytes: u64| {
        fs::File::options().write(true).open(&path).unwrap().set_len(bytes).unwrap();
        path
    };
    let start = json!({"kind": 0, "v": copilot::working(1)});
    let deep = format!("{}{}", "[".repeat(200_000), "]".repeat(200_000));
    let changes = [
        json!({"kind": 1, "k": ["requests", 4_000_000_000_u64], "v": {}}).to_string(),
        json!({"kind": 2, "k": ["requests"], "i": 4_000_000_000_u64}).to_string(),
        json!({"kind": 1, "k": vec!["a"; 100_000], "v": 1}).to_string(),
        format!(r#"{{"kind":1,"k":["requests",0,"response"],"v":{deep}}}"#),
    ];
    for change in changes {
        let shown = show(&copilot::store_as(&home, "log.jsonl", format!("{start}\n{change}\n")));
        assert_eq!(shown["session"]["turnCount"], 1, "{shown}");
    }
    let nested = Log::working(1).call("deep", "Bash", "DEEP".into()).text().replace("\"DEEP\"", &deep);
    assert_eq!(show(&claude::store(&home, nested))["session"]["turnCount"], 1);
    assert_eq!(show(&sized(Log::working(1).store(&home), 65 << 30))["error"]["code"], "TOO_LARGE");
    assert_eq!(show(&sized(copilot::store(&home, &copilot::working(1)), 3 << 30))["error"]["code"], "TOO_LARGE");
}

#[test]
fn corrupt_settings_are_set_aside_with_a_message() {
    let home = Home::new();
    let [path, _] = both(&home, 1);
    home.write("threadtrim/settings.json", "{ half");
    assert!(home.show(&path)["warnings"].to_string().contains("settings.json"));
    assert_eq!(files_below(&home.roots().data).into_values().collect::<Vec<_>>(), [b"{ half"]);
    assert_eq!(home.show(&path)["warnings"], json!([]));
}

#[test]
fn a_bad_setting_costs_only_itself() {
    let home = Home::new();
    let [path, _] = both(&home, 1);
    let elsewhere = home.write("elsewhere/projects/-only-here/notes.txt", "");
    let folders = json!({"claudeDir": elsewhere.ancestors().nth(3), "vscodeDir": 7});
    let settings = json!({"version": 1, "theme": "sepia", "estimator": "chars", "window": {}, "folders": folders});
    let file = home.write("threadtrim/settings.json", settings.to_string());
    let shown = home.show(&path);
    let warnings = shown["warnings"].to_string();
    assert!(["theme is", "window is", "folders.vscodeDir is"].iter().all(|key| warnings.contains(key)), "{warnings}");
    assert_eq!((&shown["estimator"], crate::support::read_json(&file)), (&json!("chars"), settings));
    let mut listing = home.command(&["sessions", "--source", "claude", "--json"]);
    assert_eq!(answer_of(listing.env_remove("CLAUDE_CONFIG_DIR"))["sessions"], json!([]));
}
