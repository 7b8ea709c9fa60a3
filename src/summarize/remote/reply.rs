//! Reading the text out of a reply that reports no error. HTTP 200 alone does not make it whole.

use serde_json::Value;

use super::failure::{Failure, Kind};
use super::prompt::Prompt;

/// A chat completion, from OpenAI, OpenRouter or a compatible server.
pub fn of_chat(reply: &Value, prompt: &Prompt) -> Result<String, Failure> {
    let choice = &reply["choices"][0];
    let message = &choice["message"];
    expect_shape(choice.is_object())?;
    if message["refusal"].as_str().is_some_and(|refusal| !refusal.is_empty()) {
        return Err(Failure::unusable("the model refused"));
    }
    check_ending(&choice["finish_reason"])?;
    // Some servers cut the input to their window and answer as if all were well. 0 means that they did not count.
    if let Some(read @ 1..) = reply["usage"]["prompt_tokens"].as_u64()
        && read < prompt.fewest_tokens()
    {
        let reason = format!("the server read only {read} tokens of the message; raise its context window");
        return Err(Failure::unusable(reason));
    }
    Ok(text_of(&message["content"]))
}

/// A reply of Anthropic's messages API.
pub fn of_messages(reply: &Value) -> Result<String, Failure> {
    expect_shape(reply["content"].is_array())?;
    check_ending(&reply["stop_reason"])?;
    Ok(text_of(&reply["content"]))
}

/// A reply of Ollama's own API.
pub fn of_ollama(reply: &Value) -> Result<String, Failure> {
    expect_shape(reply["message"].is_object())?;
    check_ending(&reply["done_reason"])?;
    Ok(text_of(&reply["message"]["content"]))
}

fn expect_shape(has_shape: bool) -> Result<(), Failure> {
    let reason = "the reply holds no message (check the provider and the base URL)";
    if has_shape { Ok(()) } else { Err(Failure::new(Kind::BadRequest, reason)) }
}

pub fn check_ending(ending: &Value) -> Result<(), Failure> {
    Err(Failure::unusable(match ending.as_str().unwrap_or("no reason given") {
        "stop" | "end_turn" | "stop_sequence" => return Ok(()),
        cut @ ("length" | "max_tokens" | "model_context_window_exceeded") => format!("the summary was cut off ({cut})"),
        refusal @ ("content_filter" | "refusal") => format!("the model refused ({refusal})"),
        other => format!("the reply did not end cleanly ({other})"),
    }))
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
