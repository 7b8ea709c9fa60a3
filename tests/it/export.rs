//! Exports hold the whole session, and session text stays text.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use serde_json::{Value, json};

use crate::support::claude::Log;
use crate::support::{Home, arg, items};

const HOSTILE: &str = "=cmd() <script>alert(1)</script> [a](javascript:alert(1)) ![b](https://site.example/b.png) \
                       <img src=x onerror=y> \u{1b}]0;title\u{7}\u{1b}[2J\n````\n# Broke out\n```";

fn exported(log: &Log, format: &str) -> String {
    let home = Home::new();
    let output = home.command(&["export", arg(&log.store(&home)), "--format", format]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn hostile() -> Log {
    Log::default().prompt(HOSTILE).tool("Bash", json!({"command": HOSTILE}), HOSTILE).reply(HOSTILE)
}

#[test]
fn every_format_covers_the_turns_before_a_compaction() {
    let log = Log::working(2).compact("What went before").prompt("Prompt 3").reply("Reply 3");
    for format in ["markdown", "html", "json"] {
        let page = exported(&log, format);
        assert!(["Reply 1", "output 2 line 19", "What went before", "Reply 3"].iter().all(|part| page.contains(part)));
        assert!(page.to_lowercase().contains("compact"), "{format}");
    }
    assert_eq!(items(&serde_json::from_str::<Value>(&exported(&log, "json")).unwrap()["turns"]).len(), 3);
    assert_eq!(csv::Reader::from_reader(exported(&log, "csv").as_bytes()).records().count(), 3);
}

#[test]
fn html_has_a_chart_and_no_script_link_or_remote_resource() {
    let page = exported(&hostile(), "html");
    assert!(page.contains("<svg") && page.contains("&lt;script&gt;alert(1)"));
    for live in ["<script", "<img", "href=\"javascript", "src=\"", "@import", "url("] {
        assert!(!page.contains(live), "{live}");
    }
}

#[test]
fn markdown_keeps_tool_output_inside_its_fence() {
    let page = exported(&Log::default().prompt("Go").tool("Bash", json!({}), HOSTILE).reply("Done"), "markdown");
    let mut in_code = false;
    let outside = Parser::new(&page).filter(|event| {
        in_code =
            matches!(event, Event::Start(Tag::CodeBlock(_))) || in_code && *event != Event::End(TagEnd::CodeBlock);
        !in_code
    });
    let outside = format!("{:?}", outside.collect::<Vec<_>>());
    assert!(page.contains("Broke out") && !outside.contains("Broke out") && outside.contains("Done"), "{page}");
}

#[test]
fn csv_has_no_formula() {
    let table = exported(&hostile(), "csv");
    let row = csv::Reader::from_reader(table.as_bytes()).records().next().unwrap().unwrap();
    assert!(row.iter().any(|cell| cell.contains("cmd()")) && !row.iter().any(|cell| cell.starts_with('=')), "{row:?}");
}

#[test]
fn no_command_prints_a_sessions_terminal_escapes() {
    let home = Home::new();
    let path = hostile().store(&home);
    let path = arg(&path);
    let commands = [
        &["sessions"][..],
        &["show", path],
        &["search", "onerror"],
        &["clone", path],
        &["export", path, "--format", "markdown"],
    ];
    for args in commands {
        let output = home.command(args).output().unwrap();
        assert!(!output.stdout.is_empty() && !output.stdout.iter().any(|byte| matches!(byte, 0x1b | 7)), "{args:?}");
    }
}

#[test]
fn an_export_never_replaces_its_session() {
    let home = Home::new();
    let path = hostile().store(&home);
    home.fails(&["export", arg(&path), "--format", "csv", "--out", arg(&path), "--force"], "INVALID_REQUEST");
    assert_eq!(std::fs::read_to_string(path).unwrap(), hostile().text());
}
