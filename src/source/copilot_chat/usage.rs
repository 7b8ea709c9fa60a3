//! Collects the usage of a chat. It records the input of only the last call of each turn, so input cannot be totalled.

use jiff::Timestamp;
use memchr::memmem;

use super::request::{RequestResult, member, parse};
use crate::json::Node;
use crate::json::lenient::Raw;
use crate::model::usage::{Charge, Coverage, TokenCounts, UsageLog, UsageRecord, request_key};

/// The usage of all requests, also of those that the user has undone since.
pub fn collect(requests: &mut [Node]) -> UsageLog {
    let mut log = UsageLog::default();
    for request in requests {
        let result = member(request, "result");
        let mut number = |key: &str| parse::<Raw>(&member(request, key)).number();
        let output = number("completionTokens").map_or_else(|| last_output(&result), |tokens| tokens as u32);
        let credits = number("copilotCredits").unwrap_or_default();
        let time = number("timestamp").and_then(|time| Timestamp::from_millisecond(time as i64).ok());
        let charge = Charge {
            nano_credits: (credits * Charge::NANO).round() as u64,
            milli_premium_requests: (multiplier(&result).unwrap_or_default() * Charge::MILLI).round() as u64,
        };
        if output == 0 && charge == Charge::default() {
            continue;
        }
        // A clone keeps the id and the time of each request.
        let key = request_key((request.get_str("requestId"), time));
        let tokens = TokenCounts { output, ..TokenCounts::default() };
        let model = request.get_str("modelId").unwrap_or_default();
        let record = UsageRecord { charge, coverage: Coverage::NoInput, ..UsageRecord::request(key, time, tokens) };
        log.push(model.trim_start_matches("copilot/"), record);
    }
    log
}

/// The output of the turn's last call. A result holds every tool's output, so it is parsed only if it can have a count.
fn last_output(result: &[u8]) -> u32 {
    if memmem::find(result, br#"Tokens""#).is_none() {
        return 0;
    }
    let result: RequestResult = parse(result);
    let in_metadata = result.metadata.object().map_or(0, |metadata| metadata.output_tokens.count_u32());
    in_metadata.max(result.usage.object().map_or(0, |usage| usage.completion_tokens.count_u32()))
}

/// How many premium requests the turn cost, from details such as `GPT-5 • 0.33x`. They follow the tools' output in a
/// result, so searching from its end spares parsing that.
fn multiplier(result: &[u8]) -> Option<f64> {
    const KEY: &[u8] = br#""details""#;
    let after_key = &result[memmem::rfind(result, KEY)? + KEY.len()..];
    let value = after_key.trim_ascii_start().strip_prefix(b":")?;
    let details = serde_json::Deserializer::from_slice(value).into_iter::<String>().next()?.ok()?;
    details.rsplit_once('•')?.1.trim().strip_suffix('x')?.parse().ok()
}
