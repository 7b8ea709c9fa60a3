//! Calls that are really part of the conversation. Clients name their arguments alike, so they are read by shape.

use serde_json::Value;

use crate::model::{BackgroundNotice, Question, TodoItem, TodoState, ToolCall, ToolCard, ToolPurpose};

/// A card lists no more than this.
const MOST_ENTRIES: usize = 60;

/// A string itself, or the first string under one of these keys.
fn field(value: &Value, keys: &[&str]) -> Option<String> {
    value.as_str().or_else(|| keys.iter().find_map(|key| value.get(key)?.as_str())).map(str::to_owned)
}

fn list<'a>(value: &'a Value, keys: &[&str]) -> Option<&'a [Value]> {
    let found = keys.iter().find_map(|key| value.get(key)?.as_array())?;
    found.get(..found.len().min(MOST_ENTRIES))
}

/// The card of a call that has one.
pub fn card(call: &ToolCall) -> Option<ToolCard> {
    let user_words = || call.user_words.as_ref().map(|words| words.get().into_owned());
    let output = || call.output.get().into_owned();
    match call.purpose() {
        ToolPurpose::Todo => tasks(&call.arguments()).map(ToolCard::Todo),
        ToolPurpose::Plan => {
            let text = field(&call.arguments(), &["plan", "planContent", "summary"]).unwrap_or_else(output);
            Some(ToolCard::Plan { text, user_words: user_words() })
        }
        ToolPurpose::Question => {
            let answers = user_words().or_else(|| (!call.failed).then(output));
            questions(&call.arguments(), &answers.unwrap_or_default()).map(ToolCard::Questions)
        }
        ToolPurpose::Delegate => {
            let task = field(&call.arguments(), &["prompt", "query", "message"]).unwrap_or_default();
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

fn tasks(input: &Value) -> Option<Vec<TodoItem>> {
    let task = |entry: &Value| {
        let state = match entry.get("status").and_then(Value::as_str) {
            Some("completed" | "done") => TodoState::Done,
            Some("in_progress" | "in-progress") => TodoState::Active,
            _ => TodoState::Open,
        };
        Some(TodoItem { text: field(entry, &["content", "title", "step"])?, state })
    };
    if let Some(entries) = list(input, &["todos", "todoList", "plan"]) {
        return Some(entries.iter().filter_map(task).collect());
    }
    // One client writes its list in Markdown.
    let ticked = |line: &str| {
        let (tick, text) = line.trim_start().strip_prefix("- [")?.split_once(']')?;
        let state = if tick.eq_ignore_ascii_case("x") { TodoState::Done } else { TodoState::Open };
        Some(TodoItem { text: text.trim().to_owned(), state })
    };
    Some(field(input, &["todos"])?.lines().filter_map(ticked).take(MOST_ENTRIES).collect())
}

fn questions(input: &Value, answers: &str) -> Option<Vec<Question>> {
    let entries = list(input, &["questions"]).unwrap_or(std::slice::from_ref(input));
    let texts: Vec<String> =
        entries.iter().map(|entry| field(entry, &["question", "message"])).collect::<Option<_>>()?;
    let json: Value = serde_json::from_str(answers).unwrap_or_default();
    let mut questions = Vec::new();
    for (entry, text) in entries.iter().zip(&texts) {
        let options = list(entry, &["options", "choices"]).unwrap_or_default();
        let keyed = field(entry, &["header"]).and_then(|header| json.get("answers")?.get(header).map(strings));
        questions.push(Question {
            options: options.iter().filter_map(|option| field(option, &["label"])).collect(),
            answer: keyed.or_else(|| quoted_answer(answers, text, &texts)).filter(|answer| !answer.is_empty()),
            text: text.clone(),
        });
    }
    // Answers in a form that is not known are shown whole, once.
    if !answers.is_empty() && questions.iter().all(|question| question.answer.is_none()) {
        questions.last_mut()?.answer = Some(if json.is_object() { strings(&json) } else { answers.to_owned() });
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

fn strings(value: &Value) -> String {
    let mut parts = crate::json::strings(value, &[]);
    parts.retain(|part| !part.is_empty());
    parts.join(", ")
}
