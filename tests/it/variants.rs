//! The same content, saved as editors, shells and crashes save it, gives the same result.

use serde_json::{Value, json};

use crate::support::claude::{self, Log};
use crate::support::copilot;
use crate::support::events::{self, Events};
use crate::support::{Home, arg, column, fixture, items};

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(bytes).collect()
}

fn reversed(value: Value) -> Value {
    match value {
        Value::Object(members) => members.into_iter().rev().map(|(key, value)| (key, reversed(value))).collect(),
        Value::Array(values) => values.into_iter().map(reversed).collect(),
        other => other,
    }
}

/// `absent` names members that a record may lack, and that a variant sets to null.
fn variants(clean: &str, absent: &[&str]) -> Vec<(&'static str, Vec<u8>)> {
    let records = || serde_json::Deserializer::from_str(clean).into_iter::<Value>().map(Result::unwrap);
    let crlf = clean.replace('\n', "\r\n");
    let with_nulls = |mut record: Value| {
        for key in absent {
            record.as_object_mut().unwrap().entry(*key).or_insert(Value::Null);
        }
        format!("{record}\n")
    };
    vec![
        ("a BOM", format!("\u{feff}{clean}").into()),
        ("UTF-16LE", utf16(&crlf, u16::to_le_bytes)),
        ("UTF-16BE", utf16(clean, u16::to_be_bytes)),
        ("CRLF", crlf.into()),
        ("blank lines", format!("\n \n{}", clean.replace('\n', "\n\n")).into()),
        ("a tail of NULs", format!("{clean}{}", "\0".repeat(4096)).into()),
        ("no last newline", clean.trim_end().into()),
        ("pretty", records().map(|record| format!("{record:#}\n")).collect::<String>().into()),
        ("reordered", records().map(|record| format!("{}\n", reversed(record))).collect::<String>().into()),
        ("nulls", records().map(with_nulls).collect::<String>().into()),
    ]
}

#[test]
fn sessions_read_list_and_clone_the_same_in_every_form() {
    let log = Log::working(2).prompt("Ünïcode 茶 🍵").reply("Ça va").text();
    let changes = format!(
        "{}\n{}\n",
        json!({"kind": 0, "v": copilot::working(1)}),
        json!({"kind": 2, "k": ["requests"], "v": [copilot::request("Ünïcode 茶 🍵", "Ça va")]})
    );
    let forms: [(String, &str, &[&str]); 4] = [
        (Events::working(2).prompt("Ünïcode 茶 🍵").reply("Ça va").text(), "events", &["agentId", "ephemeral"]),
        (log, "claude", &["isMeta", "message", "isCompactSummary", "logicalParentUuid", "toolUseResult"]),
        (copilot::working(2).to_string() + "\n", "chat.json", &["customTitle", "inputState"]),
        (changes, "chat.jsonl", &["i"]),
    ];
    for (clean, name, absent) in forms {
        let result = |bytes: Vec<u8>| {
            let home = Home::new();
            let path = match name {
                "claude" => claude::store(&home, bytes),
                "events" => events::store(&home, bytes),
                _ => copilot::store_as(&home, name, bytes),
            };
            let listed = home.json(&["sessions"])["sessions"].take();
            let found = column(&home.json(&["search", "reply 1"])["hits"], "turn");
            let cloned = home.show(&home.clone_of(&path, &["--stub-tools"]).1)["turns"].take();
            [home.show(&path)["turns"].take(), column(&listed, "turnCount"), column(&listed, "title"), found, cloned]
        };
        let expected = result(clean.clone().into());
        assert_eq!(expected[3], json!([1]));
        for (variant, bytes) in variants(&clean, absent) {
            assert_eq!(result(bytes), expected, "{name} with {variant}");
        }
    }
}

#[test]
fn counts_read_the_same_with_a_point_or_in_quotes() {
    for (input, cancelled) in [(json!(20_000.0), json!(2.0)), (json!("20000"), json!("2"))] {
        let home = Home::new();
        let log = Log::default().prompt("One").reply("Yes").message("usage", json!({"input_tokens": input}));
        assert_eq!(home.show(&log.store(&home))["recordedTokens"], 20_000);
        let mut chat = copilot::working(2);
        chat["requests"][1]["modelState"] = json!({"value": cancelled});
        assert_eq!(column(&home.show(&copilot::store(&home, &chat))["turns"], "cancelled"), json!([false, true]));
    }
}

#[test]
fn workspace_descriptions_read_the_same_in_every_form() {
    for (variant, bytes) in variants("{\"folder\":\"file:///caf%C3%A9\"}\n", &["workspace"]) {
        let home = Home::new();
        copilot::workspace(&home, "odd name [1] ü", bytes);
        assert_eq!(column(&home.json(&["projects"])["projects"], "path"), json!(["/café"]), "{variant}");
    }
}

#[test]
fn recordings_read_the_same_in_every_form() {
    for name in ["unicode.w.json", "restart.workspaceRecording.jsonl"] {
        let home = Home::new();
        let clean = std::fs::read_to_string(fixture("recordings/made").join(name)).unwrap();
        let info = |bytes| home.json(&["recording", "info", arg(&home.write("wrong.txt", bytes))]);
        let expected = info(clean.clone().into_bytes());
        assert!(!items(&expected["documents"]).is_empty());
        for (variant, bytes) in variants(&clean, &["metadata"]) {
            let info = info(bytes);
            assert_eq!(
                [&info["documents"], &info["operations"]],
                [&expected["documents"], &expected["operations"]],
                "{variant}"
            );
        }
    }
}

#[test]
fn the_format_is_told_from_the_content() {
    let home = Home::new();
    let source = |name, content: String| home.show(&home.write(name, content))["session"]["source"].clone();
    assert_eq!(source("a b/session.json", Log::working(1).text()), "claude");
    assert_eq!(source("chat.jsonl", copilot::working(1).to_string()), "copilot");
    assert_eq!(source("exported", json!({"requests": [copilot::request("a", "b")]}).to_string()), "copilot");
    for (name, content) in [("notes.jsonl", "Just notes"), ("package.json", r#"{"name":"x"}"#), ("empty.jsonl", "")] {
        assert!(home.fails(&["show", arg(&home.write(name, content))], "UNREADABLE").contains(name));
    }
}

#[test]
fn a_garbled_line_costs_at_most_itself() {
    let home = Home::new();
    let log = Log::working(3).text();
    let (before, after) = log.split_at(log.find("Reply 2").unwrap());
    for (bytes, is_lost) in [(&b"\xff\xfe"[..], false), (b"\"}]]", true), (b"\n", true)] {
        let shown = home.show(&claude::store(&home, [before.as_bytes(), bytes, after.as_bytes()].concat()));
        assert_eq!(column(&shown["turns"], "toolCalls"), json!([1, 1, 1]), "{bytes:?}");
        assert_eq!(shown["turns"][1]["tokens"]["assistant"] == 0, is_lost, "{bytes:?}");
        assert_ne!(shown["warnings"], json!([]), "{bytes:?}");
    }
    let unknown = Log::working(1).entry("from-the-future", json!({"x": [1]})).prompt("Next").reply("Fine");
    assert_eq!(home.show(&unknown.store(&home))["session"]["turnCount"], 2);
}
