//! Blocks that a recipe picks by their ids. What is asked for by name overrides all protection.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::draft::Draft;
use super::labels::Label;
use super::{Fate, Protection, Recipe, Rule, stub};
use crate::error::Hint;
use crate::model::{Block, BlockIndex, ClonePolicy, Content, ItemId, marks};
use crate::{Error, Result};

/// The blocks that the recipe names.
#[derive(Default)]
pub struct ChosenBlocks {
    pub pinned: Vec<BlockIndex>,
    pub cut: Vec<BlockIndex>,
    pub dropped: Vec<BlockIndex>,
}

pub fn find(draft: &Draft, recipe: &Recipe) -> Result<ChosenBlocks> {
    if recipe.pin_items.is_empty() && recipe.cut_items.is_empty() && recipe.drop_items.is_empty() {
        return Ok(ChosenBlocks::default());
    }
    let by_id: HashMap<ItemId, BlockIndex> =
        draft.conversation.indexed_blocks().map(|(index, block)| (block.id, index)).collect();
    let indexes = |ids: &BTreeSet<ItemId>| {
        let mut found = Vec::new();
        for id in ids {
            match by_id.get(id) {
                None => return Err(Error::invalid(format!("the session has no item {id}")).with_hint(Hint::ListItems)),
                Some(&index) if matches!(draft.fates[index], Fate::Gone) => {
                    return Err(Error::invalid(format!("item {id} is not in the context that is cloned")));
                }
                Some(&index) => found.extend(with_partners(draft, index)),
            }
        }
        Ok(found)
    };
    Ok(ChosenBlocks {
        pinned: indexes(&recipe.pin_items)?,
        cut: indexes(&recipe.cut_items)?,
        dropped: indexes(&recipe.drop_items)?,
    })
}

/// Parts of an unknown kind may be a call and its result, so those of a step share a fate.
fn with_partners(draft: &Draft, index: BlockIndex) -> Vec<BlockIndex> {
    let conversation = draft.conversation;
    let is_opaque = |at: BlockIndex| matches!(conversation.blocks[at].content, Content::Opaque(_));
    if !is_opaque(index) {
        return vec![index];
    }
    let turn = conversation.turns[conversation.turn_holding(index)].block_indexes();
    turn.filter(|&at| is_opaque(at) && conversation.steps_begun_by(at) == conversation.steps_begun_by(index)).collect()
}

pub fn check_pinned(draft: &mut Draft, chosen: &ChosenBlocks) -> Result<()> {
    for &index in &chosen.pinned {
        let block = draft.block(index);
        if !draft.fates[index].survives() {
            return Err(Error::invalid(format!("item {} is pinned, but its turn is left out", block.id)));
        }
        let is_passing = matches!(block.policy, ClonePolicy::Transient | ClonePolicy::Regenerated);
        if is_passing || (block.sent && matches!(block.content, Content::Thinking(_))) {
            draft.warnings.push(format!("item {} is pinned, but no clone can hold it", block.id));
        }
    }
    Ok(())
}

/// Whether a block's record needs some text in its place.
pub fn is_required(block: &Block) -> bool {
    matches!(block.content, Content::Prompt(_) | Content::Summary(_)) || block.policy == ClonePolicy::Required
}

pub fn drop(draft: &mut Draft, indexes: &[BlockIndex]) {
    for &index in indexes {
        let block = draft.block(index);
        let rule = Rule::ByHand;
        let fate =
            if is_required(block) { Fate::Replace { text: marks::REMOVED.into(), rule } } else { Fate::Drop(rule) };
        draft.set(index, fate);
        // What an earlier clone cut from it goes with it.
        draft.inherited_cuts.retain(|cut| cut.holder != Some(index));
    }
}

pub fn cut(draft: &mut Draft, indexes: &[BlockIndex]) {
    for &index in indexes {
        let block = draft.block(index);
        let rule = Rule::ByHand;
        // A mark is a cut already.
        if !draft.sends(index) || block.is_mark() {
            continue;
        }
        let number = draft.planner.cut_numbers.of_cut(index);
        let fate = match &block.content {
            _ if block.policy == ClonePolicy::Encrypted => {
                draft.warnings.push(format!("item {} is encrypted, so no cut file can hold it and it stays", block.id));
                continue;
            }
            Content::Tool(call) if !matches!(draft.fates[index], Fate::Replace { .. }) => {
                stub::bare(call, draft.mark_in_place_of(index), number, rule)
            }
            // A mark by itself would not open a turn.
            Content::Prompt(_) | Content::Interjection(_) => {
                Fate::Replace { text: format!("{} holds this message.", marks::mark(number)).into(), rule }
            }
            Content::Reply(_) | Content::Tool(_) => {
                let label = Label::of_block(draft.conversation, index);
                Fate::Replace { text: marks::labelled(number, &label.line()).into(), rule }
            }
            _ => Fate::Replace { text: draft.mark_in_place_of(index).into(), rule },
        };
        draft.cut(index, fate);
        // It is as the user wants it now, so no other rule touches it.
        draft.protection[index] = Some(Protection::Pinned);
    }
}
