//! One random piece of work, written down as each store would have it.
//!
//! Every line holds a tag that occurs nowhere else, so a test can follow it through files without the product's
//! readers.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use serde_json::{Value, json};

use super::claude::{self, Log, PIXEL};
use super::codex::{self, Rollout};
use super::events::{self, Events};
use super::{Home, copilot};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Step {
    Prompt {
        lines: usize,
        picture: bool,
    },
    Reply(usize),
    Thinking,
    Read {
        file: u8,
        lines: usize,
    },
    Write {
        file: u8,
        lines: usize,
    },
    Shell(usize),
    Screenshot,
    /// The user answers a question of the model's.
    Answer,
    /// The user types while the model works.
    Typed,
    Injected(usize),
    Compaction,
    Cancelled,
}

pub fn steps() -> impl Strategy<Value = Vec<Step>> {
    let step = prop_oneof![
        6 => (1..12_usize, proptest::bool::weighted(0.2)).prop_map(|(lines, picture)| Step::Prompt { lines, picture }),
        6 => (1..40_usize).prop_map(Step::Reply),
        2 => Just(Step::Thinking),
        4 => (0..3_u8, 0..60_usize).prop_map(|(file, lines)| Step::Read { file, lines }),
        2 => (0..3_u8, 0..60_usize).prop_map(|(file, lines)| Step::Write { file, lines }),
        4 => (0..60_usize).prop_map(Step::Shell),
        1 => Just(Step::Screenshot),
        1 => Just(Step::Answer),
        1 => Just(Step::Typed),
        1 => (1..40_usize).prop_map(Step::Injected),
        1 => Just(Step::Compaction),
        1 => Just(Step::Cancelled),
    ];
    proptest::collection::vec(step, 1..30).prop_map(|mut steps| {
        steps.insert(0, Step::Prompt { lines: 1, picture: false });
        steps
    })
}

/// Whose a line is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    User,
    Model,
    Thought,
    Tool,
    Client,
    Summary,
}

const ROLES: [Role; 6] = [Role::User, Role::Model, Role::Thought, Role::Tool, Role::Client, Role::Summary];

/// Names one line.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tag {
    /// Counts the script's prompts.
    pub turn: usize,
    pub step: usize,
    pub role: Role,
    line: usize,
}

/// The tags in any text, be it JSON.
pub fn tags(text: impl AsRef<[u8]>) -> BTreeSet<Tag> {
    let tag = |rest: &str| {
        let numbers: Vec<usize> = rest.split_once('z')?.0.split('x').map(|n| n.parse().ok()).collect::<Option<_>>()?;
        let [turn, step, role, line] = numbers[..] else { return None };
        Some(Tag { turn, step, role: ROLES[role], line })
    };
    String::from_utf8_lossy(text.as_ref()).split(" tag").skip(1).filter_map(tag).collect()
}

/// A step, with the numbers that go into the tags of its lines.
#[derive(Clone, Copy)]
struct NumberedStep {
    turn: usize,
    at: usize,
    step: Step,
}

impl NumberedStep {
    /// Paragraphs of four lines.
    fn text(self, role: Role, lines: usize) -> String {
        let Self { turn, at, .. } = self;
        let role = role as usize;
        let line = |n| {
            let gap = if n % 4 == 3 { "\n" } else { "" };
            format!("Then tag{turn}x{at}x{role}x{n}z moved \"item_{n}\" 🍵 to src/茶{n}.rs as we had agreed.\n{gap}")
        };
        (0..lines).map(line).collect::<String>().trim_end().to_owned()
    }
}

fn numbered(steps: &[Step]) -> impl Iterator<Item = NumberedStep> {
    steps.iter().enumerate().scan(0, |turn, (at, &step)| {
        *turn += usize::from(matches!(step, Step::Prompt { .. }));
        Some(NumberedStep { turn: *turn, at, step })
    })
}

/// A script in one store.
pub struct Stored {
    pub path: PathBuf,
    /// Checks a clone without the product's reader.
    pub assert_sound: fn(&Path),
}

pub fn in_every_store(home: &Home, steps: &[Step]) -> Vec<Stored> {
    vec![
        Stored { path: as_claude(steps).store(home), assert_sound: claude::assert_sound },
        Stored { path: as_events(steps).store(home), assert_sound: events::assert_sound },
        Stored { path: copilot::store(home, &as_chat(steps)), assert_sound: copilot::assert_sound },
        Stored { path: as_codex(steps).store(home), assert_sound: codex::assert_sound },
    ]
}

fn as_claude(steps: &[Step]) -> Log {
    numbered(steps).fold(Log::default(), |log, place| match place.step {
        Step::Prompt { lines, picture: false } => log.prompt(&place.text(Role::User, lines)),
        Step::Prompt { lines, picture: true } => {
            log.user(json!([{"type": "text", "text": place.text(Role::User, lines)}, claude::image(PIXEL)]))
        }
        Step::Reply(lines) => log.reply(&place.text(Role::Model, lines)),
        Step::Thinking => log.thinking(&place.text(Role::Thought, 3)),
        Step::Read { file, lines } => {
            log.tool("Read", json!({"file_path": format!("/f{file}")}), place.text(Role::Tool, lines))
        }
        Step::Write { file, lines } => {
            log.tool("Write", json!({"file_path": format!("/f{file}"), "content": place.text(Role::Tool, lines)}), "Ok")
        }
        Step::Shell(lines) => {
            let output = place.text(Role::Tool, lines);
            log.tool("Bash", json!({"command": "make"}), &*output).with(json!({"toolUseResult": {"stdout": output}}))
        }
        Step::Screenshot => log.tool("Read", json!({"file_path": "/a.png"}), json!([claude::image(PIXEL)])),
        Step::Answer => {
            let answer = format!("User has answered your questions: \"Which?\"=\"{}\".", place.text(Role::User, 1));
            log.tool("AskUserQuestion", json!({"questions": [{"question": "Which?"}]}), answer)
        }
        Step::Typed => {
            let typed = json!({"type": "queued_command", "commandMode": "prompt", "prompt": place.text(Role::User, 2)});
            log.entry("attachment", json!({"attachment": typed}))
        }
        Step::Injected(lines) => log.prompt(&place.text(Role::Client, lines)).with(json!({"isMeta": true})),
        Step::Compaction => log.compact(&place.text(Role::Summary, 10)).reply("Carrying on."),
        Step::Cancelled => log.prompt("[Request interrupted by user]"),
    })
}

fn as_events(steps: &[Step]) -> Events {
    numbered(steps).fold(Events::default(), |log, place| match place.step {
        Step::Prompt { lines, picture: false } => log.prompt(&place.text(Role::User, lines)),
        Step::Prompt { lines, picture: true } => log.prompt_with_picture(&place.text(Role::User, lines)),
        Step::Reply(lines) => log.reply(&place.text(Role::Model, lines)),
        Step::Thinking => log.reply("So.").with("reasoningText", place.text(Role::Thought, 3)),
        Step::Read { file, lines } => {
            log.tool("view", json!({"path": format!("/f{file}")}), &place.text(Role::Tool, lines))
        }
        Step::Write { file, lines } => {
            log.tool("create", json!({"path": format!("/f{file}"), "file_text": place.text(Role::Tool, lines)}), "Ok")
        }
        Step::Shell(lines) => log.tool("bash", json!({"command": "make"}), &place.text(Role::Tool, lines)),
        Step::Screenshot => log.tool("view", json!({"path": "/a.png"}), "Viewed image file successfully."),
        Step::Answer => log.tool("ask_user", json!({"question": "Which?"}), &place.text(Role::User, 1)),
        Step::Typed => log.prompt(&place.text(Role::User, 2)).with("delivery", "steering"),
        Step::Injected(lines) => log.prompt(&place.text(Role::Client, lines)).with("source", "system"),
        Step::Compaction => {
            log.compaction_starts().reply("Carrying on.").compaction_ends(&place.text(Role::Summary, 10))
        }
        Step::Cancelled => log.event("abort", json!({"reason": "user initiated"})),
    })
}

fn as_codex(steps: &[Step]) -> Rollout {
    let context = Rollout::default().item(codex::user("<environment_context>bash</environment_context>"));
    numbered(steps).fold(context, |log, place| match place.step {
        Step::Prompt { lines, picture: false } => log.prompt(&place.text(Role::User, lines)),
        Step::Prompt { lines, picture: true } => log.prompt_with_picture(&place.text(Role::User, lines)),
        Step::Reply(lines) => log.reply(&place.text(Role::Model, lines)),
        Step::Thinking => log.thinking(&place.text(Role::Thought, 3)),
        Step::Read { file, lines } => {
            log.tool("exec_command", json!({"cmd": format!("cat /f{file}")}), place.text(Role::Tool, lines))
        }
        Step::Write { file, lines } => {
            log.tool("apply_patch", format!("*** Add File: /f{file}\n{}", place.text(Role::Tool, lines)).into(), "Ok")
        }
        Step::Shell(lines) => {
            let output = json!([{"type": "input_text", "text": place.text(Role::Tool, lines)}]);
            log.tool("exec", "text(await tools.exec_command({cmd: \"make\"}))".into(), output)
        }
        Step::Screenshot => log.tool("view_image", json!({"path": "/a.png"}), json!([codex::picture()])),
        Step::Answer => {
            let answer = json!({"answers": {"q": {"answers": [place.text(Role::User, 1)]}}}).to_string();
            log.tool("request_user_input", json!({"questions": [{"id": "q", "question": "Which?"}]}), answer)
        }
        Step::Typed => log.typed(&place.text(Role::User, 2)),
        Step::Injected(lines) => log.item(codex::user(&format!(
            "<user_shell_command>\n{}\n</user_shell_command>",
            place.text(Role::Client, lines)
        ))),
        // Every other one is encrypted.
        Step::Compaction => {
            log.compact((place.at % 2 == 0).then_some(&place.text(Role::Summary, 10))).reply("Carrying on.")
        }
        Step::Cancelled => log.item(codex::user("<turn_aborted>The user interrupted.</turn_aborted>")),
    })
}

fn as_chat(steps: &[Step]) -> Value {
    let numbered_steps: Vec<NumberedStep> = numbered(steps).collect();
    copilot::chat(numbered_steps.chunk_by(|a, b| a.turn == b.turn).map(|turn| {
        let mut request = copilot::Request::default();
        for &place in turn {
            match place.step {
                Step::Prompt { lines, picture } => {
                    request = copilot::Request::new(&place.text(Role::User, lines), picture);
                }
                Step::Reply(lines) => request.reply(&place.text(Role::Model, lines)),
                Step::Thinking => {
                    request.reply("So.");
                    request.set_in_round("thinking", json!({"id": "t", "text": place.text(Role::Thought, 3)}));
                }
                Step::Read { file, lines } => {
                    request.tool(
                        "read_file",
                        &json!({"filePath": format!("/f{file}")}),
                        &place.text(Role::Tool, lines),
                    );
                }
                Step::Write { file, lines } => {
                    let input = json!({"filePath": format!("/f{file}"), "content": place.text(Role::Tool, lines)});
                    request.tool("create_file", &input, "Ok");
                }
                Step::Shell(lines) => {
                    request.tool("run_in_terminal", &json!({"command": "make"}), &place.text(Role::Tool, lines));
                }
                Step::Screenshot => request.screenshot(),
                Step::Answer => {
                    request.tool("ask_questions", &json!({"question": "Which?"}), &place.text(Role::User, 1));
                }
                Step::Injected(lines) => request.attach(&place.text(Role::Client, lines)),
                Step::Compaction => {
                    request.reply("Carrying on.");
                    request.set_in_round("summary", place.text(Role::Summary, 10).into());
                }
                // The first request always stands, so that there is something to clone.
                Step::Cancelled => request.0["isCanceled"] = (place.turn > 1).into(),
                // A chat has no place for it.
                Step::Typed => {}
            }
        }
        request.0
    }))
}
