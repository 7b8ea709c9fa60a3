//! The cuts that a recipe names outright. Drops come first, so that nothing is shortened and then thrown away.

use foldhash::{HashMap, HashSet};

use super::draft::Draft;
use super::{Fate, Recipe, Rule, stub};
use crate::model::{ActionKind, Content, Image};
use crate::{Error, Result};

const IMAGE_REMOVED: &str = "[Image removed.]";

pub fn apply(draft: &mut Draft, recipe: &Recipe) -> Result<()> {
    drop_turns(draft, recipe)?;
    let blocks = &draft.conversation.blocks;
    let keeps_thinking = draft.conversation.store.keeps_thinking;
    for turn in 0..draft.turns.len() {
        let free = !draft.turns[turn].pinned;
        let strips_tools = free && draft.is_among_oldest(turn, recipe.strip_tools);
        let unwanted = |image: &Image| image.is_oversized() || (free && recipe.strip_images);
        for index in draft.turns[turn].blocks.clone() {
            match &blocks[index].content {
                Content::Thinking(_) if !keeps_thinking || (free && recipe.strip_thinking) => {
                    draft.set(turn, index, Fate::Drop(Rule::Thinking));
                }
                Content::Tool(_) | Content::Opaque(_) if strips_tools => {
                    draft.set(turn, index, Fate::Drop(Rule::Calls));
                }
                Content::Tool(call) if call.images.iter().any(unwanted) => remove_images(draft, turn, index),
                Content::Image(image) if unwanted(image) => remove_images(draft, turn, index),
                _ => {}
            }
        }
    }
    if recipe.stub_tools > 0.0 {
        let mut calls = draft.cuttable();
        calls.retain(|&(turn, index)| draft.is_among_oldest(turn, recipe.stub_tools) && blocks[index].tool().is_some());
        stub::prepare(draft.planner, &calls);
        let obsolete = obsolete_reads(draft);
        for (turn, index) in calls {
            let stub = if obsolete.contains(&index) { Some(stub::obsolete()) } else { stub::of(draft.planner, index) };
            if let Some(stub) = stub.filter(|stub| draft.size_as(index, stub) < draft.size(index)) {
                draft.set(turn, index, stub.clone());
            }
        }
    }
    Ok(())
}

fn drop_turns(draft: &mut Draft, recipe: &Recipe) -> Result<()> {
    let oldest = (draft.turn_count as f64 * recipe.drop_oldest / 100.0).floor() as usize;
    for (at, turn) in draft.conversation.turns.iter().enumerate() {
        let state = &draft.turns[at];
        let named = turn.number().is_some_and(|number| recipe.drop.contains(number));
        if state.index.is_some_and(|index| named || index < oldest) && !state.pinned {
            draft.drop_turn(at, Rule::Turns);
        } else if state.cancelled && recipe.drop_cancelled {
            draft.drop_turn(at, Rule::Cancelled);
        }
    }
    if draft.turn_count > 0 && draft.turns.iter().all(|turn| turn.index.is_none() || turn.dropped) {
        return Err(Error::invalid("that would drop every turn; keep at least one"));
    }
    let is_content = |block: &crate::model::Block| block.sent && !matches!(block.content, Content::Thinking(_));
    if draft.turn_count == 0
        && !draft.conversation.blocks.iter().zip(&draft.fates).any(|(b, f)| is_content(b) && f.survives())
    {
        return Err(Error::invalid("the session has no messages to clone"));
    }
    Ok(())
}

/// Removes a picture, or those of a result. A prompt that was only a picture says so instead.
pub fn remove_images(draft: &mut Draft, turn: usize, index: usize) {
    let blocks = &draft.conversation.blocks;
    let rule = Rule::Images;
    if let Some(call) = blocks[index].tool() {
        let output = format!("{}\n{IMAGE_REMOVED}", call.output.get()).trim_start().into();
        return draft.set(turn, index, Fate::Stub { input: None, output: Some(output), rule });
    }
    draft.set(turn, index, Fate::Drop(rule));
    let is_blank = |at: &usize| matches!(&blocks[*at].content, Content::Prompt(text) if text.is_blank());
    if let Some(prompt) = draft.turns[turn].blocks.clone().find(is_blank) {
        draft.set(turn, prompt, Fate::Replace { text: IMAGE_REMOVED.into(), rule });
    }
}

/// The reads whose lines a later read shows again, or whose file was written anew, by a call that the clone holds.
pub fn obsolete_reads(draft: &Draft) -> HashSet<usize> {
    let mut later: HashMap<&str, Vec<(u64, u64)>> = HashMap::default();
    let mut obsolete = HashSet::default();
    for (index, block) in draft.conversation.blocks.iter().enumerate().rev() {
        let Some(call) = block.tool().filter(|call| block.sent && !call.failed && draft.fates[index].survives()) else {
            continue;
        };
        let action = call.action();
        let (first, last) = match action.kind {
            ActionKind::Read { first, last } => (first, last),
            ActionKind::Write => (0, u64::MAX),
            ActionKind::Edit | ActionKind::Other => continue,
        };
        let shown = later.entry(&action.target).or_default();
        if shown.iter().any(|&(from, to)| from <= first && last <= to) {
            obsolete.extend((action.kind != ActionKind::Write).then_some(index));
        // A client answers a repeated read with a short line that points back to the earlier one.
        } else if shown.len() < 32 && (action.kind == ActionKind::Write || !stub::is_short(&call.output)) {
            shown.push((first, last));
        }
    }
    obsolete
}
