//! Blocks that a recipe picks by their ids. What is asked for by name overrides all protection.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::draft::Draft;
use super::{Fate, Protected, Recipe, Rule, stub};
use crate::model::{Block, Content, ItemId, Keeping, marks};
use crate::{Error, Result};

/// Indexes of blocks.
#[derive(Default)]
pub struct Chosen {
    pub pinned: Vec<usize>,
    pub cut: Vec<usize>,
    pub dropped: Vec<usize>,
}

pub fn find(draft: &Draft, recipe: &Recipe) -> Result<Chosen> {
    if recipe.pin_items.is_empty() && recipe.cut_items.is_empty() && recipe.drop_items.is_empty() {
        return Ok(Chosen::default());
    }
    let by_id: HashMap<ItemId, usize> = draft.conversation.blocks.iter().map(Block::id).zip(0..).collect();
    let indexes = |ids: &BTreeSet<ItemId>| {
        let mut found = Vec::new();
        for id in ids {
            match by_id.get(id) {
                None => return Err(Error::invalid(format!("the session has no item {id}; `show --items` lists them"))),
                Some(&index) if matches!(draft.fates[index], Fate::Gone) => {
                    return Err(Error::invalid(format!("item {id} is not in the context that is cloned")));
                }
                Some(&index) => found.extend(with_partners(draft, index)),
            }
        }
        Ok(found)
    };
    Ok(Chosen {
        pinned: indexes(&recipe.pin_items)?,
        cut: indexes(&recipe.cut_items)?,
        dropped: indexes(&recipe.drop_items)?,
    })
}

/// Parts of an unknown kind may be a call and its result, so those of a step share a fate.
fn with_partners(draft: &Draft, index: usize) -> Vec<usize> {
    let conversation = draft.conversation;
    let is_opaque = |at: usize| matches!(conversation.blocks[at].content, Content::Opaque(_));
    if !is_opaque(index) {
        return vec![index];
    }
    let turn = draft.turns[conversation.turn_of(index)].blocks.clone();
    turn.filter(|&at| is_opaque(at) && conversation.steps_up_to(at) == conversation.steps_up_to(index)).collect()
}

pub fn check_pinned(draft: &mut Draft, chosen: &Chosen) -> Result<()> {
    for &index in &chosen.pinned {
        let block = draft.block(index);
        if !draft.fates[index].survives() {
            return Err(Error::invalid(format!("item {} is pinned, but its turn is left out", block.id)));
        }
        let is_passing = matches!(block.keeping, Keeping::Passing | Keeping::Regenerated);
        if is_passing || (block.sent && matches!(block.content, Content::Thinking(_))) {
            draft.warnings.push(format!("item {} is pinned, but no clone can hold it", block.id));
        }
    }
    Ok(())
}

/// Whether a block's record needs some text in its place.
pub fn is_required(block: &Block) -> bool {
    matches!(block.content, Content::Prompt(_) | Content::Summary(_)) || block.keeping == Keeping::Required
}

pub fn drop(draft: &mut Draft, indexes: &[usize]) {
    for &index in indexes {
        let block = draft.block(index);
        let rule = Rule::ByHand;
        let fate =
            if is_required(block) { Fate::Replace { text: marks::REMOVED.into(), rule } } else { Fate::Drop(rule) };
        draft.set(index, fate);
        // What an earlier clone cut from it goes with it.
        for numbers in block.text().get().lines().filter_map(marks::named_by) {
            draft.carried.retain(|cut| !numbers.contains(&cut.number));
        }
    }
}

pub fn cut(draft: &mut Draft, indexes: &[usize]) {
    for &index in indexes {
        let block = draft.block(index);
        let rule = Rule::ByHand;
        let mark = draft.planner.numbering.mark(index);
        let fate = match &block.content {
            _ if !draft.sends(index) => continue,
            _ if block.keeping == Keeping::Sealed => {
                draft.warnings.push(format!("item {} is encrypted, so no cut file can hold it and it stays", block.id));
                continue;
            }
            Content::Tool(call) if !matches!(draft.fates[index], Fate::Replace { .. }) => stub::bare(call, &mark, rule),
            // A mark by itself would not open a turn.
            Content::Prompt(_) | Content::Interjection(_) => {
                Fate::Replace { text: format!("{mark} holds this message.").into(), rule }
            }
            _ => Fate::Replace { text: mark.into(), rule },
        };
        draft.cut(index, fate);
        // It is as the user wants it now, so no other rule touches it.
        draft.protection[index] = Some(Protected::Pinned);
    }
}
