//! The scripts under `assets/demo`, one instruction a line.
//!
//! | Line | Meaning |
//! |---|---|
//! | `= title \| project \| minutes ago \| bulk` | a new session; `bulk` scales its tool output, in percent |
//! | `> text`, `~ text`, `: text` | a prompt, thinking, one line of the reply |
//! | `+` | the model goes on without a prompt, after thinking that is hidden |
//! | `call name \| arguments as JSON \| result` | any other tool, called before the turn's other tools |
//! | `read a, b`, `grep word`, `write path`, `edit path \| old \| new` | file tools; reads on one line are parallel |
//! | `run`, `pass`, `unanswered command`, `fail command \| error` | shell commands |
//! | `agent task \| answer`, `image`, `cancel`, `compact summary` | the rest |

use jiff::{SignedDuration, Timestamp};

use super::generator::Generator;

/// One session.
pub struct Script {
    pub title: &'static str,
    /// The project's absolute path.
    pub project: String,
    pub ended: Timestamp,
    pub turns: Vec<ScriptTurn>,
    size_percent: usize,
}

/// A prompt and what follows it, or a continuation of the same turn.
#[derive(Default)]
pub struct ScriptTurn {
    /// The prompt is empty in a continuation.
    pub prompt: &'static str,
    pub calls: Vec<LiteralCall>,
    pub has_image: bool,
    pub cancelled: bool,
    pub thinking: Option<&'static str>,
    /// The calls of each request to the model.
    pub rounds: Vec<Vec<ScriptTool>>,
    pub reply: String,
    /// The summary of a compaction that follows the turn.
    pub compaction: Option<&'static str>,
}

/// A call of any tool, which the script spells out in full.
pub struct LiteralCall {
    pub name: &'static str,
    pub input: serde_json::Value,
    pub output: &'static str,
}

/// A tool call. Paths are relative to the project.
pub enum ScriptTool {
    Read(&'static str),
    Grep(&'static str),
    Write(&'static str),
    Edit { path: &'static str, old: String, new: String },
    Shell { command: &'static str, outcome: ShellResult },
    Agent { task: &'static str, answer: &'static str },
}

/// How a shell command ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ShellResult {
    Log,
    TestsPass,
    TestsFail(&'static str),
    /// The client died first, so the file has a call with no result.
    Unanswered,
}

impl Script {
    /// Time from one prompt to the next.
    const TURN: SignedDuration = SignedDuration::from_secs(220);

    /// When the turn at `index` began.
    pub fn time_of(&self, index: usize) -> Timestamp {
        let turns_left = i32::try_from(self.turns.len().saturating_sub(index)).unwrap_or(0);
        self.ended.checked_sub(Self::TURN * turns_left).unwrap_or(self.ended)
    }

    /// The source of this session's ids and tool output.
    pub fn generator(&self) -> Generator {
        Generator::new(self.title, self.size_percent)
    }

    /// The absolute form of a path in the project.
    pub fn absolute(&self, path: &str) -> String {
        format!("{}/{path}", self.project)
    }
}

/// Reads the sessions of one script file.
pub fn parse(text: &'static str, now: Timestamp) -> Vec<Script> {
    let mut scripts = Vec::<Script>::new();
    for line in text.lines() {
        let (word, rest) = line.split_once(' ').unwrap_or((line, ""));
        match (word, scripts.last_mut()) {
            ("=", _) => scripts.push(header(rest, now)),
            (">" | "+", Some(script)) => script.turns.push(ScriptTurn { prompt: rest, ..ScriptTurn::default() }),
            (_, script) => {
                if let Some(turn) = script.and_then(|script| script.turns.last_mut()) {
                    apply_instruction(turn, word, rest);
                }
            }
        }
    }
    scripts
}

fn header(line: &'static str, now: Timestamp) -> Script {
    let mut fields = line.split('|').map(str::trim);
    let [title, project, minutes_ago, bulk] = std::array::from_fn(|_| fields.next().unwrap_or_default());
    Script {
        title,
        project: format!("/home/dev/{project}"),
        ended: now.checked_sub(SignedDuration::from_mins(minutes_ago.parse().unwrap_or(0))).unwrap_or(now),
        turns: Vec::new(),
        size_percent: bulk.parse().unwrap_or(100),
    }
}

fn apply_instruction(turn: &mut ScriptTurn, word: &str, rest: &'static str) {
    let mut fields = rest.split(" | ");
    let [first, second, third] = std::array::from_fn(|_| fields.next().unwrap_or_default());
    let shell = |outcome| vec![ScriptTool::Shell { command: first, outcome }];
    match word {
        ":" if turn.reply.is_empty() => turn.reply.push_str(rest),
        ":" => turn.reply.extend(["\n", rest]),
        "~" => turn.thinking = Some(rest),
        "call" => {
            let input = serde_json::from_str(second).expect("a script gives a call's arguments as JSON");
            turn.calls.push(LiteralCall { name: first, input, output: third });
        }
        "image" => turn.has_image = true,
        "cancel" => turn.cancelled = true,
        "compact" => turn.compaction = Some(rest),
        "read" => turn.rounds.push(rest.split(", ").map(ScriptTool::Read).collect()),
        "grep" => turn.rounds.push(vec![ScriptTool::Grep(rest)]),
        "write" => turn.rounds.push(vec![ScriptTool::Write(rest)]),
        "edit" => {
            let [old, new] = [second, third].map(|code| code.replace("\\n", "\n"));
            turn.rounds.push(vec![ScriptTool::Edit { path: first, old, new }]);
        }
        "agent" => turn.rounds.push(vec![ScriptTool::Agent { task: first, answer: second }]),
        "run" => turn.rounds.push(shell(ShellResult::Log)),
        "pass" => turn.rounds.push(shell(ShellResult::TestsPass)),
        "fail" => turn.rounds.push(shell(ShellResult::TestsFail(second))),
        "unanswered" => turn.rounds.push(shell(ShellResult::Unanswered)),
        _ => unreachable!("the scripts are built in, and have no instruction {word:?}"),
    }
}
