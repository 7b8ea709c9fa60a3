//! Finds what the user typed inside a tool's result. The wording around it varies by version.

/// How the result of a question opens.
const ANSWERED: [&str; 3] =
    ["User has answered your question", "Your questions have been answered", "The user answered"];
const AFTER_ANSWERS: &str = " You can now continue with ";

/// How the result of a rejected call opens, and what leads up to the reason in it.
const REJECTED: [&str; 2] = ["The user doesn", "Permission "];
const BEFORE_REASON: [&str; 2] = ["the user said:", "reason for the rejection:"];
const AFTER_REASON: [&str; 2] = ["\n\nNote: ", "\n<system-reminder>"];

/// Whether a stored result is worth decoding for [`find`].
pub fn may_be_in(json: &str) -> bool {
    /// Room for the JSON around a first text part.
    const START: usize = 96;
    let start = json.get(..json.floor_char_boundary(START)).unwrap_or_default();
    ANSWERED.iter().chain(&REJECTED).any(|prefix| start.contains(prefix))
}

/// The answers with their questions, or the reason for a rejection.
pub fn find(output: &str) -> Option<&str> {
    let words = if ANSWERED.iter().any(|prefix| output.starts_with(prefix)) {
        let answers = output.split_once(':')?.1;
        answers.rsplit_once(AFTER_ANSWERS).map_or(answers, |(answers, _)| answers)
    } else if REJECTED.iter().any(|prefix| output.starts_with(prefix)) {
        let reason = BEFORE_REASON.iter().find_map(|lead| output.split_once(lead))?.1;
        AFTER_REASON.iter().fold(reason, |reason, end| reason.rsplit_once(end).map_or(reason, |(words, _)| words))
    } else {
        return None;
    };
    Some(words.trim()).filter(|words| !words.is_empty())
}
