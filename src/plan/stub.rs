//! Shrinks a tool call to what a reader still needs: its target, its outcome, its errors, its names and its end.

use std::borrow::Cow;
use std::sync::LazyLock;

use indexmap::IndexSet;
use rayon::prelude::*;
use serde_json::Value;

use super::{Fate, Planner, Rule};
use crate::model::{ActionKind, Text, ToolCall};
use crate::summarize::{AnchorKind, anchors, is_error_line};
use crate::text;
use crate::tokens::Estimator;

/// A result or an argument of fewer bytes stays whole.
const SHORT: usize = 400;
/// What stays of the end of a result, and of the start of a bulky argument.
const KEPT: usize = 160;
const LINE_CHARS: usize = 200;
/// How many of the first and of the last error lines stay.
const ERROR_LINES: usize = 5;
/// Names are taken from the start of what is cut, and may fill this share of it, up to a cap.
const NAMES_FROM: usize = 32 * 1024;
const NAMES_SHARE: usize = 12;
const NAMES_BYTES: usize = 360;

pub fn is_short(output: &Text) -> bool {
    output.size().tokens(Estimator::Chars) * 4 < SHORT as u64
}

/// The stub of a read that a later call replaces.
pub fn obsolete() -> &'static Fate {
    static STUB: LazyLock<Fate> = LazyLock::new(|| Fate::Stub {
        input: None,
        output: Some("[Cut: this file is read or written again later.]".into()),
        rule: Rule::ObsoleteReads,
    });
    &STUB
}

/// The shortest stub of a block, if it is a call with something to cut.
pub fn of(planner: &Planner, index: usize) -> Option<&Fate> {
    let stub = || Stubber::new(planner.conversation.blocks[index].tool()?).keeping(0).map(Box::new);
    planner.shortened[index][0].get_or_init(stub).as_deref()
}

/// Makes the stubs of these (turn, block) pairs on every core.
pub fn prepare(planner: &Planner, calls: &[(usize, usize)]) {
    let missing: Vec<_> = calls.iter().filter(|(_, index)| planner.shortened[*index][0].get().is_none()).collect();
    missing.par_iter().for_each(|(_, index)| _ = of(planner, *index));
}

/// Makes stubs of any size for one call.
pub struct Stubber<'a> {
    call: &'a ToolCall,
    output: Cow<'a, str>,
    /// Where each error line that stays lies in the output.
    errors: Vec<(usize, String)>,
    /// Present when bulky.
    arguments: Option<Value>,
}

impl<'a> Stubber<'a> {
    pub fn new(call: &'a ToolCall) -> Self {
        let output = call.output.get();
        // In a file that was read, the word "error" is code.
        let is_source = matches!(call.action().kind, ActionKind::Read { .. }) && !call.failed;
        let errors = if is_source || output.len() < SHORT { Vec::new() } else { error_lines(&output) };
        Self { call, output, errors, arguments: (call.input.stored().len() > SHORT).then(|| call.arguments()) }
    }

    /// The stub with `extra` more bytes of each thing that is cut. `None` if nothing is.
    pub fn keeping(&self, extra: usize) -> Option<Fate> {
        let input = self
            .arguments
            .clone()
            .and_then(|mut arguments| shrink(&mut arguments, extra).then(|| arguments.to_string()));
        let output = self.output(extra).or_else(|| {
            (!self.call.images.is_empty())
                .then(|| format!("{}\n[Cut: {}.]", self.output, text::count(self.call.images.len(), "image")))
        });
        (input.is_some() || output.is_some()).then(|| Fate::Stub {
            input: input.map(Text::from),
            output: output.map(Text::from),
            rule: Rule::Stubs,
        })
    }

    fn output(&self, extra: usize) -> Option<String> {
        let output = self.output.trim_end();
        output.len().checked_sub(SHORT + extra)?;
        let (cut, end) = output.split_at(output.ceil_char_boundary(output.len() - KEPT - extra));
        let to_line = end.find('\n').filter(|&at| at < KEPT / 2).map_or(0, |at| at + 1);
        let (cut, end) = output.split_at(cut.len() + to_line);
        let outcome = if self.call.failed { "The call failed. " } else { "" };
        let mut stub = format!("[{outcome}Cut: {}.", amount(cut));
        let errors: Vec<&str> =
            self.errors.iter().filter(|(at, _)| *at < cut.len()).map(|(_, line)| line.as_str()).collect();
        let errors = errors.join("\n");
        stub += &names(cut, &[&errors, end, &self.call.action().target]);
        stub += "]\n";
        if !errors.is_empty() {
            stub.extend([&errors, "\n[…]\n"]);
        }
        stub += end;
        (stub.len() < output.len()).then_some(stub)
    }
}

fn amount(cut: &str) -> String {
    format!("{}, {}", text::count(cut.lines().count(), "line"), text::bytes(cut.len() as u64))
}

/// The first and the last few distinct error lines.
fn error_lines(output: &str) -> Vec<(usize, String)> {
    let lines = output.split_inclusive('\n');
    let offsets =
        lines.scan(0, |at, line| Some((std::mem::replace(at, *at + line.len()), text::head(line.trim(), 2000))));
    let mut seen = foldhash::HashSet::default();
    let mut found: Vec<_> = offsets.filter(|(_, line)| is_error_line(line) && seen.insert(*line)).collect();
    if found.len() > 2 * ERROR_LINES {
        found.drain(ERROR_LINES..found.len() - ERROR_LINES);
    }
    found.into_iter().map(|(at, line)| (at, text::truncate(line, LINE_CHARS).into_owned())).collect()
}

/// Lists paths, then identifiers, that only the cut text holds.
fn names(cut: &str, kept: &[&str]) -> String {
    let start = cut.get(..cut.floor_char_boundary(NAMES_FROM)).unwrap_or_default();
    let mut found: Vec<_> = anchors(start).into_iter().filter(|(kind, _)| *kind != AnchorKind::Number).collect();
    found.sort_by_key(|(kind, _)| *kind != AnchorKind::Path);
    let distinct: IndexSet<&str, foldhash::fast::RandomState> = found.into_iter().map(|(_, name)| name).collect();
    let room = (cut.len() / NAMES_SHARE).min(NAMES_BYTES);
    let mut list = String::new();
    for name in distinct {
        if list.len() + name.len() < room && !kept.iter().any(|text| text.contains(name)) {
            list.extend([" ", name]);
        }
    }
    if list.is_empty() { list } else { format!(" It named:{list}") }
}

/// Cuts each bulky string, and says whether there was one.
fn shrink(value: &mut Value, extra: usize) -> bool {
    match value {
        Value::String(text) if text.len() > SHORT + extra => {
            let (start, cut) = text.split_at(text.floor_char_boundary(KEPT + extra));
            *text = format!("{start}[… Cut: {}.{}]", amount(cut), names(cut, &[start]));
            true
        }
        Value::Array(items) => items.iter_mut().fold(false, |any, item| shrink(item, extra) | any),
        Value::Object(members) => members.values_mut().fold(false, |any, member| shrink(member, extra) | any),
        _ => false,
    }
}
