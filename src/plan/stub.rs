//! Shrinks old calls to what a reader still needs: the target, the errors and the end. Old injected text leaves a mark.

use std::ops::Range;

use rayon::prelude::*;

use super::draft::Draft;
use super::pieces::{self, PieceKind};
use super::{Fate, Planner, Recipe, Rule, inputs};
use crate::Result;
use crate::model::{BlockIndex, Content, Text, ToolCall, ToolPurpose, marks};
use crate::summarize::is_error_line;

/// A result of fewer bytes stays whole.
const SHORT: usize = 400;
/// About how many bytes stay of the end of a result.
const END: usize = 160;
/// How many of the first and of the last error lines stay.
const ERROR_LINES: usize = 5;
/// Injected text of fewer tokens stays.
const BULKY_INJECTED: u64 = 80;

pub fn apply(draft: &mut Draft, recipe: &Recipe) -> Result<()> {
    let is_open = |draft: &Draft, index: BlockIndex| draft.block(index).sent && draft.protection[index].is_none();
    let mut calls = draft.oldest(recipe.stub_tools);
    calls.retain(|&index| is_open(draft, index) && draft.block(index).tool().is_some());
    let planner = draft.planner;
    let progress = draft.progress;
    let stubs: Vec<Option<&Fate>> =
        calls.par_iter().map(|&index| progress.check().map(|()| cached_stub(planner, index))).collect::<Result<_>>()?;
    for (index, stub) in calls.into_iter().zip(stubs) {
        // Its mark would speak of a picture that was removed for good, if that is all that it cuts.
        let is_picture = !draft.is_whole(index) && draft.block(index).text().stored().len() < SHORT;
        if let Some(stub) = stub.filter(|stub| !is_picture && draft.size_as(index, stub) < draft.size(index)) {
            draft.cut(index, stub.clone());
        }
    }
    for index in draft.oldest(recipe.cut_injected) {
        let is_injected = matches!(draft.block(index).content, Content::Injected { .. });
        if is_injected && is_open(draft, index) && draft.size(index) >= BULKY_INJECTED {
            draft.cut(index, Fate::Replace { text: draft.mark_in_place_of(index).into(), rule: Rule::Injected });
        }
    }
    Ok(())
}

/// The stub of a call that has something to cut.
fn cached_stub(planner: &Planner, index: BlockIndex) -> Option<&Fate> {
    let make = || {
        let call = planner.conversation.blocks[index].tool()?;
        let number = planner.cut_numbers.get(index)?;
        let output = call.output.get();
        let mark = marks::mark(number);
        let mut result = if output.len() < SHORT {
            None
        } else {
            Some(pieces::render(&output, essential_lines(call, &output, number), &mark, &mark))
        };
        if !call.images.is_empty() && !result.as_ref().is_some_and(|result| result.contains(&mark)) {
            result = Some(format!("{output}\n{mark}").trim_start().to_owned());
        }
        with_reduced_input(call, result, &mark, Rule::Stubs).map(Box::new)
    };
    planner.stubs[index].get_or_init(make).as_deref()
}

/// A call of which only the small arguments stay, with `result` for its result.
pub fn bare(call: &ToolCall, result: String, number: u32, rule: Rule) -> Fate {
    with_reduced_input(call, Some(result), &marks::mark(number), rule).expect("a new result is always a change")
}

/// `result` is `None` where it stays whole.
fn with_reduced_input(call: &ToolCall, result: Option<String>, mark: &str, rule: Rule) -> Option<Fate> {
    let bulky = inputs::bulky(call);
    let keys: Vec<&str> = bulky.iter().map(|argument| argument.key.as_str()).collect();
    let Some(reduced) = inputs::without(call, &keys, mark) else {
        return result.map(|result| Fate::Stub { input: None, output: Some(result.into()), rule });
    };
    let output = Text::from(reduced.line + &result.unwrap_or_else(|| call.output.get().into_owned()));
    Some(Fate::Stub { input: Some(reduced.input), output: Some(output), rule })
}

/// The whole lines that stay of a result, in order.
fn essential_lines(call: &ToolCall, output: &str, number: u32) -> Vec<Range<usize>> {
    let mut kept = Vec::new();
    let mut lines = Vec::new();
    // In a file that was read, the word "error" is code, and the end is no outcome.
    let has_outcome = call.purpose() != ToolPurpose::Read || call.failed;
    for (bytes, kind) in pieces::sections(output, number) {
        if kind == PieceKind::Fixed {
            kept.push(bytes);
        } else if kind == PieceKind::Ranked && has_outcome {
            let mut start = bytes.start;
            for line in output.get(bytes).unwrap_or_default().split_inclusive('\n') {
                lines.push((start..start + line.len(), line.trim()));
                start += line.len();
            }
        }
    }
    while lines.pop_if(|(_, line)| line.is_empty()).is_some() {}
    let mut length = 0;
    while let Some((bytes, _)) =
        lines.pop_if(|(bytes, _)| length + bytes.len() <= if length == 0 { SHORT } else { END })
    {
        length += bytes.len();
        kept.push(bytes);
    }
    let mut seen = foldhash::HashSet::default();
    lines.retain(|(_, line)| line.len() <= SHORT && is_error_line(line) && seen.insert(*line));
    if lines.len() > 2 * ERROR_LINES {
        lines.drain(ERROR_LINES..lines.len() - ERROR_LINES);
    }
    kept.extend(lines.into_iter().map(|(bytes, _)| bytes));
    kept.sort_unstable_by_key(|bytes| bytes.start);
    kept
}
