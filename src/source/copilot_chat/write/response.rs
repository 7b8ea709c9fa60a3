//! Edits what VS Code displays of a request, so that it agrees with what the clone sends to the model.

use foldhash::HashMap;

use super::super::BlockLocation;
use super::super::display::{self, PartRole, ResponsePart};
use super::super::response_builder::ResponseBuilder;
use super::{PlannedBlock, RequestEdit};
use crate::json::Node;
use crate::model::{BlockIndex, Content, Text};
use crate::plan::Fate;

impl<'a> RequestEdit<'a> {
    /// For the index of each displayed part that stands for a call, that call's block. It is found by its id, or else
    /// by its position.
    fn displayed_calls(&self, parts: &[ResponsePart], owners: &[Option<usize>]) -> HashMap<usize, PlannedBlock<'a>> {
        let calls: Vec<PlannedBlock> =
            self.items.iter().copied().filter(|item| matches!(item.location, BlockLocation::Call(..))).collect();
        let own_id = |item: &PlannedBlock<'a>| Some(item.block.tool()?.id.split("__vscode").next()?.to_owned());
        let by_id: HashMap<String, PlannedBlock> =
            calls.iter().filter_map(|item| Some((own_id(item)?, *item))).collect();
        let standing = (0..parts.len()).filter(|&index| owners[index] == Some(index));
        let matched = standing.enumerate().filter_map(|(position, index)| {
            let named = parts[index].call_id.split("__vscode").next().and_then(|id| by_id.get(id));
            let item = named.or(calls.get(position)).or(calls.last()).copied();
            Some((index, item.or_else(|| self.find(BlockLocation::Displayed(index)))?))
        });
        matched.collect()
    }

    /// The displayed parts of the clone's request.
    pub(super) fn rebuild_response(&self, mut parts: Vec<ResponsePart>, prose_source: ProseSource) -> Vec<Node> {
        let owners = display::owners(&parts);
        let calls = self.displayed_calls(&parts, &owners);
        let continues: Vec<bool> = (0..parts.len()).map(|index| display::continues(&parts, index)).collect();
        let is_thought = |item: &&PlannedBlock| matches!(item.block.content, Content::Thinking(_));
        let keeps_thinking = self.items.iter().filter(is_thought).all(|item| item.fate.survives());
        let keeps_a_call = self.items.iter().any(PlannedBlock::is_call);
        let uses_rounds = prose_source == ProseSource::Rounds;
        let round_texts = self
            .items
            .iter()
            .filter(|item| uses_rounds && item.fate.survives() && matches!(item.location, BlockLocation::Round(_)));
        let ours = self.insertions.iter().map(|insertion| (insertion.before, insertion.text.get().into_owned()));
        let mut texts: Vec<(BlockIndex, String)> =
            ours.chain(round_texts.map(|item| (item.index, item.text()))).collect();
        texts.sort_by_key(|(index, _)| *index);
        let mut texts = texts.into_iter().peekable();
        let first_answer =
            self.items.iter().find(|item| !item.is_on_user_side()).map_or(BlockIndex(0), |item| item.index);
        let mut response = ResponseBuilder::default();
        let mut prose = None;
        for (index, mut part) in parts.drain(..).enumerate() {
            let call = owners[index].and_then(|owner| calls.get(&owner));
            if part.is_prose() && !continues[index] {
                prose = self.find(BlockLocation::Displayed(index));
            }
            let reached = call.or(prose.as_ref()).map_or(first_answer, |item| item.index);
            while let Some((_, text)) = texts.next_if(|(before, _)| *before <= reached) {
                response.push_apart(ResponsePart::markdown(text));
            }
            let prose_fate = prose.map(|item| item.fate);
            let may_hold_dropped = call.is_some_and(|call| self.may_display_dropped_text(call));
            let action = match part.role {
                PartRole::Edit if may_hold_dropped => PartAction::Remove,
                PartRole::Tool if may_hold_dropped => PartAction::RemoveDetails,
                PartRole::Other => PartAction::Keep,
                PartRole::Thinking => PartAction::keep_if(keeps_thinking),
                PartRole::Prepare if call.is_none() => PartAction::keep_if(keeps_a_call),
                PartRole::Prepare | PartRole::Tool | PartRole::Edit => tool_part_action(part.role, call),
                PartRole::Markdown | PartRole::Reference => match prose_fate {
                    // The first part of a run of prose takes the text of the whole run.
                    Some(Fate::Replace { text, .. }) if !continues[index] => PartAction::ReplaceText(text),
                    None | Some(Fate::Keep) => PartAction::keep_if(!uses_rounds),
                    Some(_) => PartAction::Remove,
                },
            };
            match action {
                PartAction::Keep => response.push(part),
                PartAction::Remove => response.skip(),
                PartAction::RemoveDetails => {
                    part.node.remove(&["resultDetails", "toolSpecificData"]);
                    response.push(part);
                }
                PartAction::ReplaceText(text) => {
                    part.set_text(text.get().into_owned());
                    response.push(part);
                }
            }
        }
        for (_, text) in texts {
            response.push_apart(ResponsePart::markdown(text));
        }
        response.finish()
    }
}

/// Where the prose that a clone displays comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ProseSource {
    Display,
    /// The display does not say which round its prose came from, so prose that has changed is laid out afresh.
    Rounds,
}

/// What a clone does with one displayed part of a response.
enum PartAction<'a> {
    Keep,
    Remove,
    /// Keep a tool's part without its copies of the call's input and output.
    RemoveDetails,
    ReplaceText(&'a Text),
}

impl PartAction<'_> {
    fn keep_if(condition: bool) -> Self {
        if condition { Self::Keep } else { Self::Remove }
    }
}

/// The action for a part that shows a call, its announcement or its edit.
fn tool_part_action(role: PartRole, call: Option<&PlannedBlock>) -> PartAction<'static> {
    let Some(call) = call else { return PartAction::Keep };
    match (role, call.fate) {
        (PartRole::Tool, Fate::Stub { .. }) => PartAction::RemoveDetails,
        // The edit is a copy of the call's input, so it goes when the input is cut.
        (PartRole::Edit, Fate::Stub { input, .. }) => PartAction::keep_if(input.is_none()),
        _ => PartAction::keep_if(call.is_call()),
    }
}
