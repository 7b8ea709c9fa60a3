//! Recording a folder, and replaying what was recorded.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::json;
use threadtrim::recording::{Action, RecordOptions, Recorder, Recording, SliceOptions};

use crate::support::{Home, arg, files_below, seeded};

fn try_start(home: &Home, rotate_bytes: u64) -> threadtrim::Result<Recorder> {
    fs::create_dir_all(home.path().join("work")).unwrap();
    let mut options = RecordOptions::default();
    options.output = Some(output(home));
    options.rotate_bytes = rotate_bytes;
    options.global_gitignore = false;
    Recorder::start(&home.path().join("work"), &home.roots(), &options, || {})
}

fn start(home: &Home) -> Recorder {
    try_start(home, 20 << 20).unwrap()
}

/// Inside the recorded folder, so that every test also shows that it is skipped.
fn output(home: &Home) -> PathBuf {
    home.path().join("work/out")
}

/// The final text of each document that has any.
fn replayed(path: &Path) -> BTreeMap<String, String> {
    let recording = Recording::open(path).unwrap();
    let documents =
        recording.documents().iter().map(|d| (d.name(), String::from_utf16(&d.final_text().to_utf16()).unwrap()));
    let mut texts: BTreeMap<_, _> = documents.collect();
    texts.retain(|_, text| !text.is_empty());
    texts
}

fn texts<const N: usize>(files: [(&str, &str); N]) -> BTreeMap<String, String> {
    files.into_iter().map(|(name, text)| (name.into(), text.into())).collect()
}

#[test]
fn saves_become_minimal_edits_and_repeats_are_not_recorded() {
    let home = Home::new();
    let file = home.write("work/a.txt", "one 🍵 two three");
    let recorder = start(&home);
    for _ in 0..2 {
        // As editors save: a new file, renamed over the old one.
        fs::rename(home.write("saving.tmp", "one 🍵 2 three"), &file).unwrap();
        recorder.sync();
    }
    recorder.bookmark();
    home.write("work/new/b.txt", "born");
    recorder.sync();
    fs::remove_file(home.write("work/a.txt", "")).unwrap();
    recorder.stop().unwrap();
    let recording = Recording::open(&output(&home)).unwrap();
    let mut edits = recording.operations().iter().filter_map(|operation| match &operation.action {
        Action::Change(edit) => Some(edit.replacements()),
        _ => None,
    });
    let first = edits.next().unwrap();
    assert_eq!((first.len(), &first[0].range, &first[0].text[..]), (1, &(7..10), &[u16::from(b'2')][..]));
    assert_eq!((replayed(&output(&home)), recording.bookmarks().len()), (texts([("new/b.txt", "born")]), 1));
}

#[test]
#[cfg(unix)]
fn ignored_binary_oversized_and_outside_files_are_skipped_and_the_log_is_private() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let home = Home::new();
    home.write("work/.gitignore", "*.log\n");
    let recorder = start(&home);
    for name in ["kept.txt", "build.log", ".git/config"] {
        home.write(&format!("work/{name}"), "text");
    }
    home.write("work/picture.png", b"\x89PNG\0\0");
    home.write("work/huge.txt", "a".repeat(3 << 20));
    symlink(home.write("elsewhere/secret.txt", "secret"), home.path().join("work/link.txt")).unwrap();
    symlink(home.path().join("elsewhere"), home.path().join("work/linked")).unwrap();
    recorder.stop().unwrap();
    let mut recorded = replayed(&output(&home));
    recorded.remove(".gitignore");
    assert_eq!(recorded, texts([("kept.txt", "text")]));
    for file in files_below(&output(&home)).keys() {
        assert_eq!(output(&home).join(file).metadata().unwrap().permissions().mode() & 0o077, 0, "{file:?}");
    }
}

#[test]
fn a_second_recorder_is_refused_until_the_first_stops() {
    let home = Home::new();
    let first = start(&home);
    assert!(try_start(&home, 1000).err().unwrap().to_string().contains("already"));
    first.stop().unwrap();
    start(&home).stop().unwrap();
}

#[test]
fn the_next_start_carries_on_after_a_torn_log_a_lost_state_or_a_lost_log() {
    let losses: [fn(&Path); 4] = [
        |_| {},
        |output| {
            let log = output.join("current.workspaceRecording.jsonl");
            fs::File::options().write(true).open(&log).unwrap().set_len(log.metadata().unwrap().len() - 9).unwrap();
        },
        |output| fs::remove_file(output.join("state.json")).unwrap(),
        |output| fs::remove_file(output.join("current.workspaceRecording.jsonl")).unwrap(),
    ];
    for lose in losses {
        let home = Home::new();
        for run in 0..3 {
            home.write("work/b.txt", format!("changed while stopped {run}"));
            let recorder = start(&home);
            for name in ["a", "b"] {
                home.write(&format!("work/{name}.txt"), format!("saved in run {run}"));
            }
            recorder.stop().unwrap();
            let saved = format!("saved in run {run}");
            assert_eq!(replayed(&output(&home)), texts([("a.txt", &saved), ("b.txt", &saved)]));
            lose(&output(&home));
        }
    }
}

#[test]
#[cfg(unix)]
fn the_command_records_by_itself_and_survives_a_kill() {
    use std::process::Stdio;

    use crate::support::{Running, signal, wait_until};
    let home = Home::new();
    home.write("work/a.txt", "start");
    for (round, ending) in ["KILL", "INT"].into_iter().enumerate() {
        let mut command = home.command(&["recording", "record", "work", "--out", "work/out"]);
        let mut running = Running(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        let mut saves = 0;
        wait_until(|| {
            // Saved again now and then, since the first save may come before the recorder has started.
            if saves % 200 == 0 {
                home.write("work/a.txt", format!("round{round} {}", "!".repeat(saves / 200)));
            }
            saves += 1;
            Recording::open(&output(&home)).is_ok()
                && replayed(&output(&home)).get("a.txt").is_some_and(|text| text.starts_with(&format!("round{round}")))
        });
        signal(&running.0, ending);
        assert_eq!(running.0.wait().unwrap().success(), ending == "INT");
    }
    assert_eq!(replayed(&output(&home))["a.txt"], fs::read_to_string(home.path().join("work/a.txt")).unwrap());
}

fn pieces() -> impl Strategy<Value = Vec<&'static str>> {
    proptest::collection::vec(proptest::sample::select(&["a", "word ", "🍵", "🍶", "茶", "\r\n", "\n", "é"]), 0..12)
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn random_saves_replay_to_the_files_and_so_does_every_slice(
        saves in proptest::collection::vec((0..3_usize, any::<[Index; 2]>(), pieces()), 1..25),
        rotate_bytes in proptest::sample::select(&[600_u64, 20 << 20]),
        (window_ms, merge_edits) in (0..200_u64, any::<bool>()),
    ) {
let home = Home::new();
let mut files = [vec!["茶"], vec![], vec![]];
        let recorder = try_start(&home, rotate_bytes).unwrap();
        for (file, ends, inserted) in saves {
            let [a, b] = ends.map(|end| end.index(files[file].len() + 1));
            files[file].splice(a.min(b)..a.max(b).min(a.min(b) + 3), inserted);
            home.write(&format!("work/{file} ü.txt"), files[file].concat());
            recorder.sync();
        }
        recorder.stop().unwrap();
        let on_disk = files_below(&home.path().join("work")).into_iter().filter(|(path, text)| !path.starts_with("out") && !text.is_empty());
        let on_disk = on_disk.map(|(path, text)| (path.display().to_string(), String::from_utf8(text).unwrap()));
        prop_assert_eq!(replayed(&output(&home)), on_disk.collect());

let recording = Recording::open(&output(&home)).unwrap();
let cut = home.path().join("cut.w.json");
        let mut options = SliceOptions::new(window_ms);
        options.merge_edits = merge_edits;
        for step in 0..recording.operations().len() {
            recording.slice(step, options).unwrap().save(&cut, true).unwrap();
            let slice = Recording::open(&cut).unwrap();
            for name in slice.documents().iter().map(|document| document.relative_path()) {
                let [got, want] = [(&slice, slice.operations().len() - 1), (&recording, step)]
                    .map(|(from, step)| from.state_of(from.find_document(name, step).unwrap(), step).unwrap().text);
                prop_assert_eq!(got.to_utf16(), want.to_utf16());
            }
        }
    }
}

#[test]
fn a_full_log_rotates_while_running_and_each_log_opens_alone() {
    let home = Home::new();
    let recorder = try_start(&home, 2000).unwrap();
    for save in 0..60 {
        home.write("work/a.txt", format!("save {save} {}", "x".repeat(save)));
        recorder.sync();
    }
    let logs: Vec<_> =
        files_below(&output(&home)).into_keys().filter(|name| name.extension().is_some_and(|e| e == "jsonl")).collect();
    recorder.stop().unwrap();
    assert!(logs.len() >= 3, "{logs:?}");
    for log in &logs {
        replayed(&output(&home).join(log));
    }
    assert!(replayed(&output(&home))["a.txt"].starts_with("save 59"));
}

/// A text of about 100 KB in which every seventh line names the round.
fn version(round: usize) -> String {
    (0..700).map(|line| format!("{:>4} {line:<140}\n", if line % 7 == 0 { round * 1111 % 9973 } else { 0 })).collect()
}

#[test]
fn a_small_log_of_scattered_edits_opens_and_is_continued() {
    let home = Home::new();
    start(&home).stop().unwrap();
    // Each save touches every part of the text, so a copy of each version would take 250 MB.
    let saves = 1000;
    let places = 250;
    let spacing = 400;
    let text = |save: usize| format!("{}{}", save % 10, "-".repeat(spacing - 1)).repeat(places);
    let log = output(&home).join("current.workspaceRecording.jsonl");
    let mut lines = vec![
        fs::read_to_string(&log).unwrap(),
        json!({"kind": "documentEncountered", "id": 0, "time": 1, "relativePath": "a.txt"}).to_string(),
        json!({"kind": "setContent", "id": 0, "time": 1, "content": text(0)}).to_string(),
    ];
    for save in 1..=saves {
        let edit: Vec<_> =
            (0..places).map(|at| format!(r#"[{},{},"{}"]"#, at * spacing, at * spacing + 1, save % 10)).collect();
        lines.push(format!(r#"{{"kind":"changed","id":0,"time":1,"edit":[{}]}}"#, edit.join(",")));
        lines.push(json!({"kind": "storeContent", "id": 0, "time": 1, "contentId": save.to_string()}).to_string());
    }
    lines.push(json!({"kind": "restoreContent", "id": 0, "time": 1, "contentId": "777"}).to_string());
    fs::write(&log, lines.join("\n")).unwrap();
    home.write("work/a.txt", text(777));
    let status = start(&home).stop().unwrap();
    assert_eq!((status.changes, status.warnings), (0, vec![]));
    let recording = Recording::open(&log).unwrap();
    assert!([1, 333, 998].into_iter().all(|step| recording.state_after(step).unwrap().text.to_string() == text(step)));
}

#[test]
fn returns_to_earlier_texts_become_restores_only_while_a_reader_can_afford_them() {
    let home = Home::new();
    let recorder = start(&home);
    let rounds = || (0..10).chain(0..10);
    for round in rounds() {
        home.write("work/a.txt", version(round));
        recorder.sync();
    }
    recorder.stop().unwrap();
    let recording = Recording::open(&output(&home)).unwrap();
    let restores = recording.operations().iter().filter(|operation| matches!(operation.action, Action::Restore(_)));
    assert!((1..5).contains(&restores.count()));
    let steps = 0..recording.operations().len();
    let mut seen: Vec<String> = steps.map(|step| recording.state_after(step).unwrap().text.to_string()).collect();
    seen.dedup();
    assert!(seen.into_iter().eq(rounds().map(version)));
}

#[test]
fn a_log_that_is_only_too_large_is_archived_and_not_set_aside() {
    let home = Home::new();
    start(&home).stop().unwrap();
    let log = output(&home).join("current.workspaceRecording.jsonl");
    fs::File::options().write(true).open(log).unwrap().set_len(2 << 30).unwrap();
    assert!(start(&home).stop().unwrap().warnings[0].contains("archived"));
    let names: Vec<_> = fs::read_dir(output(&home)).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert!(names.iter().any(|name| name.to_str().unwrap().starts_with("0.")), "{names:?}");
}

#[test]
fn secret_files_are_skipped_with_a_warning_unless_asked_for() {
    let home = Home::new();
    let private_key = format!("-----BEGIN {} KEY-----\n{}\n", "PRIVATE", "FAKE".repeat(16));
    for (name, text) in [(".env", "A=FAKE"), ("tls/site.pem", "FAKE"), ("deploy", &private_key), (".env.example", "A=")]
    {
        home.write(&format!("work/{name}"), text);
    }
    let warnings = start(&home).stop().unwrap().warnings;
    assert!(warnings.len() == 3 && warnings.iter().all(|warning| warning.contains("--secret-files")), "{warnings:?}");
    assert_eq!(replayed(&output(&home)), texts([(".env.example", "A=")]));

    let mut options = RecordOptions::default();
    options.output = Some(output(&home));
    options.global_gitignore = false;
    options.secret_files = true;
    Recorder::start(&home.path().join("work"), &home.roots(), &options, || {}).unwrap().stop().unwrap();
    assert_eq!(replayed(&output(&home)).len(), 4);
}

#[test]
fn a_gitignore_holds_while_it_is_absent_or_empty_and_until_it_says_otherwise() {
    let home = Home::new();
    let rules = home.write("work/.gitignore", "*.log\nprivate/\n");
    home.write("work/deep/old.log", "hidden");
    home.write("work/private/a.txt", "hidden");
    let recorder = start(&home);
    fs::remove_file(&rules).unwrap();
    home.write("work/new/new.log", "hidden");
    recorder.sync();
    fs::write(&rules, "").unwrap();
    recorder.sync();
    assert!(files_below(&output(&home)).values().all(|bytes| !String::from_utf8_lossy(bytes).contains("hidden")));
    fs::write(&rules, "*.log\n").unwrap();
    recorder.stop().unwrap();
    assert_eq!(replayed(&output(&home)), texts([(".gitignore", "*.log\n"), ("private/a.txt", "hidden")]));
}

#[test]
fn utf16_is_recorded_and_utf8_keeps_its_mark() {
    let home = Home::new();
    let units = || "\u{FEFF}tea 🍵".encode_utf16();
    home.write("work/le.txt", units().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    home.write("work/be.txt", units().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
    home.write("work/8.txt", "\u{FEFF}tea");
    start(&home).stop().unwrap();
    assert_eq!(replayed(&output(&home)), texts([("8.txt", "\u{FEFF}tea"), ("be.txt", "tea 🍵"), ("le.txt", "tea 🍵")]));
}

#[test]
#[cfg(unix)]
fn a_file_that_can_no_longer_be_recorded_does_not_replay_its_old_text() {
    let home = Home::new();
    for name in ["binary", "huge", "latin", "link"] {
        home.write(&format!("work/{name}"), "old");
    }
    let recorder = start(&home);
    home.write("work/binary", b"\0\x01");
    home.write("work/huge", "a".repeat(3 << 20));
    home.write("work/latin", b"th\xE9");
    std::os::unix::fs::symlink("binary", home.path().join("link")).unwrap();
    fs::rename(home.path().join("link"), home.path().join("work/link")).unwrap();
    let status = recorder.stop().unwrap();
    assert_eq!((replayed(&output(&home)), status.files, status.warnings.len()), (texts([]), 0, 4));
    home.write("work/binary", "text again");
    assert_eq!(start(&home).stop().unwrap().changes, 1);
    assert_eq!(replayed(&output(&home)), texts([("binary", "text again")]));
}

#[test]
fn warnings_past_a_hundred_are_counted() {
    let home = Home::new();
    for file in 0..130 {
        home.write(&format!("work/{file}.txt"), b"th\xE9");
    }
    let status = start(&home).stop().unwrap();
    assert_eq!((status.warning_count, &status.warnings[100..]), (130, &["and 30 more warnings".to_owned()][..]));
}

#[test]
fn archives_replay_by_time_though_their_numbers_restart() {
    let home = Home::new();
    let archives = [("1.2026-01-01T09", "first"), ("2.2026-01-01T10", "second"), ("0.2999-01-01T10", "third")];
    for (name, text) in archives {
        home.write("work/a.txt", text);
        start(&home).stop().unwrap();
        let archive = output(&home).join(format!("{name}-00-00.000Z.workspaceRecording.jsonl"));
        fs::rename(output(&home).join("current.workspaceRecording.jsonl"), archive).unwrap();
    }
    assert_eq!(replayed(&output(&home))["a.txt"], "third");
    // Our own next archive must follow one that is dated ahead of the clock.
    let recorder = try_start(&home, 1).unwrap();
    for (name, text) in [("a.txt", "fourth"), ("b.txt", "other")] {
        home.write(&format!("work/{name}"), text);
        recorder.sync();
    }
    recorder.stop().unwrap();
    assert_eq!(replayed(&output(&home))["a.txt"], "fourth");
}

#[test]
fn commands_take_the_recorded_folder_even_once_it_is_gone() {
    let home = Home::new();
    let work = fs::canonicalize(home.write("my work/a.txt", "tea").parent().unwrap()).unwrap();
    let mut options = RecordOptions::default();
    options.global_gitignore = false;
    Recorder::start(&work, &home.roots(), &options, || {}).unwrap().stop().unwrap();
    assert_eq!(home.json(&["recording", "text", "my work/", "--step", "0"])["text"], "tea");
    fs::remove_dir_all(&work).unwrap();
    // On Windows a canonical path has a prefix that nobody types.
    let typed = arg(&work).trim_start_matches(r"\\?\");
    assert_eq!(home.json(&["recording", "info", typed])["operations"], 1);
    home.fails(&["recording", "info", "threadtrim"], "UNREADABLE");
}

#[test]
fn copilots_recordings_are_listed_when_the_root_is_its_workspace_storage() {
    let home = Home::new();
    start(&home).stop().unwrap();
    let log = fs::read(output(&home).join("current.workspaceRecording.jsonl")).unwrap();
    let folder = "vscode/User/globalStorage/github.copilot-chat/workspaceRecordings/work-0";
    home.write(&format!("{folder}/current.workspaceRecording.jsonl"), log);
    let listed = home.json(&["recording", "list", "--vscode-dir", "vscode/User/workspaceStorage"]);
    assert_eq!(listed["recordings"][0]["source"], "copilot");
}
