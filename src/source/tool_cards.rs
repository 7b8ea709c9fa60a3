//! Reads the calls that are really part of the conversation: todo lists, plans, questions and subagents.
//!
//! The clients give these calls similar arguments, so one reader serves them all, by trying each client's keys.

use serde_json::Value;

use crate::model::{BackgroundNotice, Question, TodoItem, TodoState, ToolCall, ToolCard, ToolPurpose};

/// The most tasks, questions or options that a card lists.
const MAX_ENTRIES: usize = 60;

/// A string itself, or the first string under one of these keys.
fn string_field(value: &Value, keys: &[&str]) -> Option<String> {
    value.as_str().or_else(|| keys.iter().find_map(|key| value.get(key)?.as_str())).map(str::to_owned)
}

/// The first array under one of these keys, cut to the length that a card shows.
fn list_field<'a>(value: &'a Value, keys: &[&str]) -> Option<&'a [Value]> {
    let found = keys.iter().find_map(|key| value.get(key)?.as_array())?;
    Some(&found[..found.len().min(MAX_ENTRIES)])
}

/// The card of a call that has one.
pub fn card(call: &ToolCall) -> Option<ToolCard> {
    let user_words = || call.user_words.as_ref().map(|words| words.get().into_owned());
    let output = || call.output.get().into_owned();
    match call.purpose() {
        ToolPurpose::Todo => todo_items(&call.arguments()).map(ToolCard::Todo),
        ToolPurpose::Plan => {
            let text = string_field(&call.arguments(), &["plan", "planContent", "summary", "file_text"])
                .unwrap_or_else(output);
            Some(ToolCard::Plan { text, user_words: user_words() })
        }
        ToolPurpose::Question => {
            let answers = match user_words() {
                Some(words) => words,
                None if call.failed => String::new(),
                None => output(),
            };
            questions(&call.arguments(), &answers).map(ToolCard::Questions)
        }
        ToolPurpose::Delegate => {
            let task = string_field(&call.arguments(), &["prompt", "query", "message"]).unwrap_or_default();
            Some(ToolCard::Subagent { task })
        }
        _ => None,
    }
}

/// Reads the injected text by which a client reports on work in the background.
pub(crate) fn background_notice(injected: &str) -> BackgroundNotice {
    let unescape = |text: &str| text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&");
    BackgroundNotice {
        summary: between_tags(injected, "summary").map(str::to_owned),
        report: between_tags(injected, "result").map(unescape),
    }
}

/// What stands between a pair of tags, in injected text that is all markup.
fn between_tags<'a>(injected: &'a str, tag: &str) -> Option<&'a str> {
    let (_, rest) = injected.strip_prefix('<')?.split_once(&format!("<{tag}>"))?;
    let (content, _) = rest.rsplit_once(&format!("</{tag}>"))?;
    Some(content)
}

/// The items of a todo list, which is an array of objects or a Markdown checklist.
pub fn todo_items(input: &Value) -> Option<Vec<TodoItem>> {
    if let Some(entries) = list_field(input, &["todos", "todoList", "plan"]) {
        return Some(entries.iter().filter_map(todo_from_object).collect());
    }
    let checklist = string_field(input, &["todos"])?;
    Some(checklist.lines().filter_map(todo_from_markdown).take(MAX_ENTRIES).collect())
}

fn todo_from_object(entry: &Value) -> Option<TodoItem> {
    let text = string_field(entry, &["content", "title", "step"])?;
    let state = match entry["status"].as_str() {
        Some("completed" | "done") => TodoState::Done,
        Some("in_progress" | "in-progress") => TodoState::Active,
        _ => TodoState::Open,
    };
    Some(TodoItem { text, state })
}

/// Reads a line such as `- [x] Write the tests`.
fn todo_from_markdown(line: &str) -> Option<TodoItem> {
    let (tick, text) = line.trim_start().strip_prefix("- [")?.split_once(']')?;
    let state = if tick.eq_ignore_ascii_case("x") { TodoState::Done } else { TodoState::Open };
    Some(TodoItem { text: text.trim().to_owned(), state })
}

/// The questions of a call, with their answers. One client keys its JSON answers by each question's header, and another
/// quotes them in a sentence.
fn questions(input: &Value, answers: &str) -> Option<Vec<Question>> {
    // A call that asks one question has it at the top of its arguments.
    let entries = list_field(input, &["questions"]).unwrap_or(std::slice::from_ref(input));
    let texts: Vec<String> =
        entries.iter().map(|entry| string_field(entry, &["question", "message"])).collect::<Option<_>>()?;
    let json: Value = serde_json::from_str(answers).unwrap_or_default();
    let mut questions = Vec::new();
    for (entry, text) in entries.iter().zip(&texts) {
        let options = list_field(entry, &["options", "choices"]).unwrap_or_default();
        let keyed =
            string_field(entry, &["header"]).and_then(|header| json.get("answers")?.get(header).map(joined_strings));
        questions.push(Question {
            options: options.iter().filter_map(|option| string_field(option, &["label"])).collect(),
            answer: keyed.or_else(|| quoted_answer(answers, text, &texts)).filter(|answer| !answer.is_empty()),
            text: text.clone(),
        });
    }
    // Answers in a form that is not known are shown whole, once.
    if !answers.is_empty() && questions.iter().all(|question| question.answer.is_none()) {
        let whole = if json.is_object() { joined_strings(&json) } else { answers.to_owned() };
        questions.last_mut()?.answer = Some(whole);
    }
    Some(questions)
}

/// The answer to one question in `"question"="answer", "question"="answer".`
fn quoted_answer(answers: &str, question: &str, all: &[String]) -> Option<String> {
    let rest = answers.split_once(&format!("\"{question}\"=\""))?.1;
    let end = all.iter().filter_map(|other| rest.find(&format!(", \"{other}\"="))).min().unwrap_or(rest.len());
    let answer = rest.get(..end)?.trim_end_matches('.');
    Some(answer.strip_suffix('"').unwrap_or(answer).to_owned())
}

/// All strings in a value that are not empty, joined with commas.
fn joined_strings(value: &Value) -> String {
    let mut parts = crate::json::strings(value, &[]);
    parts.retain(|part| !part.is_empty());
    parts.join(", ")
}
