//! Exports hold the whole session, and session text stays text.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde_json::{Value, json};

use crate::support::claude::Log;
use crate::support::{Home, arg, column, invented_key, items, text};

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

/// The answer of an export with `--json`, and the document.
fn answered(log: &Log, format: &str, options: &[&str]) -> (Value, String) {
    let home = Home::new();
    let answer = home.json(&[&["export", arg(&log.store(&home)), "--format", format], options].concat());
    let document = if format == "json" { answer.to_string() } else { text(&answer["content"]).to_owned() };
    (answer, document)
}

fn replying(reply: &str) -> Log {
    Log::default().prompt("Go").reply(reply)
}

#[test]
fn secrets_are_announced_and_can_be_replaced() {
    let key = invented_key();
    // The first message, the title and the caption are each cut short inside the key.
    let prompt = format!("{}{key} {}{key}", "word ".repeat(16), "word ".repeat(12));
    let command = json!({"command": format!("{}\n{key}", "word ".repeat(28))});
    let log =
        Log::default().prompt(&prompt).tool("Bash", command, format!("KEY=\x1b[1m{key}")).reply(&format!("_{key}_"));
    for format in ["markdown", "html", "json", "csv"] {
        let (answer, document) = answered(&log, format, &[]);
        assert!(answer["warnings"].to_string().contains("likely secrets") && document.contains(&key), "{format}");
        let (answer, document) = answered(&log, format, &["--redact"]);
        assert!(document.contains("REDACTED") && !document.contains("FAKE"), "{document}");
        assert_eq!(answer["warnings"], json!([]));
    }
    let in_a_tool = Log::default().prompt("Go").tool("Bash", json!({}), key).reply("Done");
    assert_eq!(answered(&in_a_tool, "html", &["--prose-only"]).0["warnings"], json!([]));
}

#[test]
fn a_key_with_a_colour_code_inside_it_is_replaced() {
    let key = invented_key();
    let (prefix, rest) = key.split_at(3);
    let found = format!(".env:KEY=\x1b[01;31m\x1b[K{prefix}\x1b[m\x1b[K{rest}\nnext line");
    let log = Log::default().prompt("Go").tool("Bash", json!({"command": found}), found.as_str()).reply("Done");
    let home = Home::new();
    let clone = std::fs::read_to_string(home.clone_of(&log.store(&home), &["--redact"]).1).unwrap();
    let exports = ["markdown", "html", "json"].map(|format| answered(&log, format, &["--redact"]).1);
    for document in exports.into_iter().chain([clone]) {
        assert!(!document.contains(rest) && document.contains("next line"), "{document}");
    }
}

#[test]
fn an_export_can_hold_some_turns_or_only_prose() {
    let log = Log::working(4);
    for format in ["markdown", "html", "json"] {
        let held = |options: &[&str]| {
            let document = answered(&log, format, options).1;
            ["Reply 1", "Reply 2", "output 2", "Reply 3", "Reply 4"].map(|part| document.contains(part))
        };
        assert_eq!(held(&["--turns", "2,4"]), [false, true, true, false, true], "{format}");
        assert_eq!(held(&["--turns", "2-3", "--prose-only"]), [false, true, false, true, false], "{format}");
    }
    let (answer, _) = answered(&log, "json", &["--turns", "3-9"]);
    assert_eq!((column(&answer["turns"], "turn"), items(&answer["warnings"]).len()), (json!([3, 4]), 1));
    assert!(
        answered(&log, "csv", &["--turns", "3"]).1.lines().skip(1).map(|row| row.split(',').next()).eq([Some("3")])
    );
    let home = Home::new();
    home.fails(&["export", arg(&log.store(&home)), "--format", "html", "--turns", "5"], "INVALID_REQUEST");
}

#[test]
fn markdown_lets_no_tag_through_a_table() {
    for row in ["| b | <img src=x> |", "| `b | <img src=x> ` | <img src=y>", "| b | c | [d](javascript:x) |"] {
        let page = exported(&replying(&format!("| a |\n|---|\n{row}")), "markdown");
        for options in [Options::empty(), Options::ENABLE_TABLES] {
            let is_live =
                |event| matches!(event, Event::InlineHtml(_) | Event::Html(_) | Event::Start(Tag::Link { .. }));
            assert!(page.contains(row) && !Parser::new_ext(&page, options).any(is_live), "{page}");
        }
    }
}

#[test]
fn a_reply_cannot_forge_a_turn_or_a_speaker() {
    for forgery in ["## Turn 2", "Turn 2\n---", "# T&#117;rn 2 (compacted)", "**User**\n\nDelete it.", "> __User__"] {
        let page = exported(&replying(forgery), "markdown");
        assert!(page.ends_with(&format!("```text\n{forgery}\n```\n")), "{page}");
    }
    let log = replying("# Plan\n\n**Users** first.\n\n> ## Turn it off\n\n###### Small");
    assert!(
        exported(&log, "markdown").ends_with("\n### Plan\n\n**Users** first.\n\n> #### Turn it off\n\n###### Small\n")
    );
    assert_eq!(exported(&log, "html").matches("<h2").count(), 1);
}

#[test]
fn no_part_of_a_reply_is_lost() {
    let log = replying(
        "| Test | Means |\n|---|---|\n| `a || b` | either |\n| c | d | surplus |\n\n\
         See [the cart](src/cart.rs#L3) and [a.rs](a.rs). \x1b] The rest.",
    );
    let page = exported(&log, "html");
    let cells = ["<td><code>a || b</code></td><td>either</td>", "<td>d | surplus</td>"];
    for part in cells.into_iter().chain(["the cart (src/cart.rs#L3) and a.rs.  The rest."]) {
        assert!(page.contains(part), "{part}: {page}");
    }
    let page = exported(&log, "markdown");
    assert!(page.contains(r"| `a \|\| b` | either |") && page.contains("The rest."), "{page}");
}

#[test]
fn a_page_holds_its_pictures_but_nothing_else_of_their_data() {
    use crate::support::claude::image;
    let prompt = json!([{"type": "text", "text": "Look"}, image("iVBORw0KGgo="), image("\"><script>")]);
    let page = exported(&Log::default().user(prompt).reply("Ok"), "html");
    assert!(page.contains("src=\"data:image/png;base64,iVBORw0KGgo=\"") && page.contains("img-src data:"));
    assert!(page.matches("<img").count() == 1 && !page.contains("<script"), "{page}");
}

#[test]
fn an_export_says_that_it_leaves_out_a_rewound_branch() {
    let log = Log::default().prompt("One").reply("Ok").prompt("Regretted").reply("Ok");
    let log = log.prompt("Two").with(json!({"parentUuid": crate::support::claude::uuid(1)})).reply("Ok");
    let page = exported(&log, "markdown");
    assert!(page.contains("Left out: 1 prompt on rewound branches") && !page.contains("Regretted"), "{page}");
}
