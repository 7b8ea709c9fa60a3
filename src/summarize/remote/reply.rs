//! Reading the text out of a reply that reports no error. HTTP 200 alone does not make it whole.

use serde_json::Value;

use super::failure::{FailureKind, RequestFailure};
use super::prompt::ModelPrompt;

/// A chat completion, from OpenAI, OpenRouter or a compatible server.
pub fn chat_completion_text(reply: &Value, prompt: &ModelPrompt) -> Result<String, RequestFailure> {
    let choice = &reply["choices"][0];
    let message = &choice["message"];
    if !choice.is_object() {
        return Err(no_message());
    }
    if message["refusal"].as_str().is_some_and(|refusal| !refusal.is_empty()) {
        return Err(RequestFailure::unusable("the model refused"));
    }
    check_ending(&choice["finish_reason"])?;
    // Some servers cut the input to their window and answer as if all were well. 0 means that they did not count.
    if let Some(read @ 1..) = reply["usage"]["prompt_tokens"].as_u64()
        && read < prompt.fewest_tokens()
    {
        let reason = format!("the server read only {read} tokens of the message; raise its context window");
        return Err(RequestFailure::unusable(reason));
    }
    Ok(text_of(&message["content"]))
}

/// A reply of Anthropic's messages API.
pub fn anthropic_text(reply: &Value) -> Result<String, RequestFailure> {
    if !reply["content"].is_array() {
        return Err(no_message());
    }
    check_ending(&reply["stop_reason"])?;
    Ok(text_of(&reply["content"]))
}

/// A reply of Ollama's own API.
pub fn ollama_text(reply: &Value) -> Result<String, RequestFailure> {
    if !reply["message"].is_object() {
        return Err(no_message());
    }
    check_ending(&reply["done_reason"])?;
    Ok(text_of(&reply["message"]["content"]))
}

fn no_message() -> RequestFailure {
    RequestFailure::new(FailureKind::BadRequest, "the reply holds no message (check the provider and the base URL)")
}

/// Fails unless the reply's stop reason says that the model finished by itself.
pub fn check_ending(ending: &Value) -> Result<(), RequestFailure> {
    let reason = match ending.as_str().unwrap_or("no reason given") {
        "stop" | "end_turn" | "stop_sequence" => return Ok(()),
        cut @ ("length" | "max_tokens" | "model_context_window_exceeded") => format!("the summary was cut off ({cut})"),
        refusal @ ("content_filter" | "refusal") => format!("the model refused ({refusal})"),
        other => format!("the reply did not end cleanly ({other})"),
    };
    Err(RequestFailure::unusable(reason))
}

/// A string, or the text blocks of a list. Thinking blocks are passed over.
fn text_of(content: &Value) -> String {
    match content {
        Value::Array(blocks) => {
            blocks.iter().filter(|block| block["type"] == "text").filter_map(|block| block["text"].as_str()).collect()
        }
        _ => content.as_str().unwrap_or_default().to_owned(),
    }
}
