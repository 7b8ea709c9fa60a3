//! Reading, replaying and slicing recordings, against values from Copilot's own resolver.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use threadtrim::ErrorCode;
use threadtrim::recording::{Recording, SliceOptions};

use crate::support::{Home, arg, column, fixture, items, number, read_json, samples, text};

fn tally<'a>(names: impl IntoIterator<Item = &'a str>) -> Value {
    let mut counts = BTreeMap::<&str, u64>::new();
    for name in names {
        *counts.entry(name).or_default() += 1;
    }
    json!(counts)
}

/// Asserts each member of `want` that `got` has too.
#[track_caller]
fn assert_members(got: Value, want: &Value, context: &str) {
    for (key, value) in got.as_object().unwrap() {
        assert_eq!(value, &want[key], "{context}: {key}");
    }
}

fn assert_steps(recording: &Recording, want: &Value, name: &str) {
    let states: Vec<_> = (0..recording.operations().len()).map(|step| recording.state_after(step).unwrap()).collect();
    let hashes: String = states.iter().map(|state| state.text.sha256() + "\n").collect();
    let all: String = Sha256::digest(hashes).iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(all, want["allStepsSha256"], "{name}");
    for want in items(&want["steps"]) {
        let step = number(&want["step"]) as usize;
        let operation = &recording.operations()[step];
        let state = &states[step];
        let got = json!({
            "kind": operation.action.kind(), "logIndex": operation.log_index, "time": operation.time,
            "relativePath": recording.documents()[operation.document].relative_path(), "reason": operation.reason,
            "sha256": state.text.sha256(), "utf16Length": state.text.len(),
            "selection": state.selection.iter().map(|range| [range.start, range.end]).collect::<Vec<_>>(),
        });
        assert_members(got, want, &format!("{name}, step {step}"));
    }
}

fn assert_slice(recording: &Recording, want: &Value, name: &str) {
    let home = Home::new();
    let step = number(&want["step"]) as usize;
    let context = format!("{name}, slice at {step} of {} ms, merged {}", want["windowMs"], want["mergeEdits"]);
    let mut options = SliceOptions::new(number(&want["windowMs"]));
    [options.merge_edits, options.selections, options.reasons] =
        ["mergeEdits", "includeSelection", "includeReasons"].map(|key| want[key] == true);
    let (slice, path) = (recording.slice(step, options).unwrap(), home.path().join("slice.w.json"));
    slice.save(&path, false).unwrap();
    // A recording may hold half of a surrogate pair, which `Value` cannot.
    let saved = std::fs::read_to_string(&path).unwrap();
    let saved = regex::Regex::new(r"\\ud[89a-f]..").unwrap().replace_all(&saved, "?").into_owned();
    let opened = Recording::open(&path).unwrap();
    let log = serde_json::from_str::<Value>(&saved).unwrap()["log"].take();
    for document in opened.documents() {
        let original = recording.find_document(document.relative_path(), step).unwrap();
        assert_eq!(
            document.final_text().sha256(),
            recording.state_of(original, step).unwrap().text.sha256(),
            "{context}"
        );
    }
    if want["orderSensitive"] == true {
        return;
    }
    let documents = opened.documents().iter();
    let documents =
        documents.map(|d| json!({"id": d.id(), "relativePath": d.relative_path(), "sha256": d.final_text().sha256()}));
    let got = json!({"opStart": slice.steps().start, "opEndEx": slice.steps().end, "documents": documents.collect::<Value>()});
    assert_members(got, want, &context);
    let replacements: usize = items(&log).iter().filter_map(|entry| entry["edit"].as_array()).map(Vec::len).sum();
    let kinds = tally(items(&log).iter().map(|entry| text(&entry["kind"])));
    assert_members(json!({"entries": slice.entries(), "kinds": kinds, "replacements": replacements}), want, &context);
    if want["log"].is_array() {
        assert_eq!(log, want["log"], "{context}");
    }
}

fn assert_expected(folder: &Path) {
    for (name, want) in read_json(&folder.join("expected.json"))["recordings"].as_object().unwrap() {
        let opened = Recording::open(&folder.join(name));
        if let Some(entry) = want["error"].get("logIndex") {
            let error = opened.unwrap_err();
            assert!(
                error.code() == ErrorCode::Unreadable && error.to_string().contains(&format!("entry {entry}")),
                "{error}"
            );
            continue;
        }
        let recording = opened.unwrap();
        let operations = recording.operations();
        let documents = recording.documents().iter().map(|document| {
            let text = document.final_text();
            json!({"id": document.id(), "relativePath": document.relative_path(), "sha256": text.sha256(), "utf16Length": text.len()})
        });
        let got = json!({
            "entries": recording.entries(), "operations": operations.len(), "documents": documents.collect::<Value>(),
            "uuid": recording.uuid(), "repoRootUri": recording.root_uri(),
            "operationKinds": tally(operations.iter().map(|operation| operation.action.kind())),
            "reasons": tally(operations.iter().filter_map(|operation| operation.reason.as_deref())),
        });
        assert_members(got, want, name);
        for line in want["skippedLines"].as_array().into_iter().flatten() {
            assert!(recording.warnings().concat().contains(&format!("line {line}")), "{name}");
        }
        assert_steps(&recording, want, name);
        for want in items(&want["slices"]) {
            assert_slice(&recording, want, name);
        }
    }
}

#[test]
fn the_made_recordings_match_every_expected_value() {
    assert_expected(&fixture("recordings"));
}

#[test]
#[ignore = "needs THREADTRIM_SAMPLES"]
fn the_public_recordings_match_every_expected_value() {
    assert_expected(&samples("recordings"));
}

#[test]
fn the_edit_between_two_steps_leads_from_one_text_to_the_other() {
    let recording = Recording::open(&fixture("recordings/made/store-restore.w.json")).unwrap();
    let steps = 1..recording.operations().len();
    let mut compared = 0;
    for (from, to) in steps.clone().flat_map(|from| (from..steps.end).map(move |to| (from, to))) {
        let document = recording.operations()[from].document;
        let [before, after] = [from, to].map(|step| recording.state_of(document, step).unwrap().text);
        assert_eq!(
            recording.edit_between(document, from, to).unwrap().applied_to(&before).to_utf16(),
            after.to_utf16()
        );
        compared += usize::from(before.to_utf16() != after.to_utf16());
    }
    assert!(compared > 3);
}

#[test]
fn steps_are_found_by_time_and_by_their_last_change() {
    let log = json!({"log": [
        {"kind": "documentEncountered", "id": 0, "relativePath": "../../a.txt", "time": 100},
        {"kind": "setContent", "id": 0, "content": "a", "time": 100},
        {"kind": "changed", "id": 0, "edit": [[1, 1, "b"]], "time": 200},
        {"kind": "fromTheFuture", "time": 250},
        {"kind": "focused", "id": 0, "time": 300},
    ]});
    let recording = Recording::open(&Home::new().write("a.w.json", log.to_string())).unwrap();
    assert_eq!([99, 150, 250, 301].map(|time| recording.first_step_after(time)), [Some(0), Some(1), Some(2), None]);
    assert_eq!([1, 2].map(|step| recording.last_change_at(step)), [Some(1), Some(1)]);
    assert!(recording.warnings().concat().contains("fromTheFuture"));
}

#[test]
fn the_commands_list_describe_print_and_slice() {
    let home = Home::new();
    let folder = "vscode/User/globalStorage/github.copilot-chat/workspaceRecordings";
    for (path, content) in crate::support::files_below(&fixture("recordings/made/workspaceRecordings")) {
        home.write(&format!("{folder}/{}", path.display()), content);
    }
    let listed = home.json(&["recording", "list"])["recordings"].take();
    assert_eq!(items(&listed).len(), 1, "{listed}");
    let whole = text(&listed[0]["path"]);
    let operations = |path: &Path| number(&home.json(&["recording", "info", arg(path)])["operations"]);
    assert!(operations(whole.as_ref()) > operations(&Path::new(whole).join("current.workspaceRecording.jsonl")));

    let path = fixture("recordings/made/slice-merge.w.json");
    let printed = home.command(&["recording", "text", arg(&path), "--step", "0"]).output().unwrap().stdout;
    assert_eq!(printed, b"x");
    home.fails(&["recording", "text", arg(&path), "--step", "19"], "INVALID_REQUEST");
    home.json(&["recording", "slice", arg(&path), "--step", "18", "--window-ms", "99999", "--out", "cut.w.json"]);
    assert_eq!(column(&home.json(&["recording", "info", "cut.w.json"])["documents"], "relativePath"), json!(["m.txt"]));
}
