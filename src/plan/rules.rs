//! What a recipe names outright, and what no clone may hold. Drops come first, so that nothing is shortened and then
//! thrown away.

use super::draft::Draft;
use super::{Fate, Protection, Recipe, Rule, Target, items, protect, trim};
use crate::model::{
    Block, BlockIndex, BlockKind, ClonePolicy, Content, Mention, SavedCut, ToolCall, TurnIndex, TurnNumber,
    excess_pictures, marks,
};
use crate::{Error, Result};

const IMAGE_REMOVED: &str = "[Image removed.]";

const TOOLS_UNLOADED: &str = "[These tools are no longer loaded. Search for one again before you call it.]";

/// A prompt this short could stand in a summary by chance.
const SHORTEST_QUOTE: usize = 12;

pub fn apply(draft: &mut Draft, recipe: &Recipe) -> Result<()> {
    let chosen = items::find(draft, recipe)?;
    pin(draft, &chosen.pinned);
    drop_turns(draft, recipe)?;
    items::check_pinned(draft, &chosen)?;
    leave_out_unsendable(draft, recipe);
    if draft.planner.target == Target::Digest {
        trim::prepare_digest(draft);
    }
    items::drop(draft, &chosen.dropped);
    strip(draft, recipe);
    mend_pictures(draft);
    save_spilled_outputs(draft);
    items::cut(draft, &chosen.cut);
    drop_emptied_marks(draft);
    fill_blank_prompts(draft);
    protect::apply(draft);
    warn_of_encrypted_summary(draft);
    if draft.sent().next().is_none() && draft.turn_count == 0 {
        return Err(Error::invalid("the session has no messages to clone"));
    }
    Ok(())
}

fn pin(draft: &mut Draft, items: &[BlockIndex]) {
    let turns = draft.conversation.turns.iter().zip(&draft.turns);
    let of_turns = turns.filter(|(_, state)| state.pinned).flat_map(|(turn, _)| turn.block_indexes());
    for index in of_turns.chain(items.iter().copied()) {
        draft.protection[index] = Some(Protection::Pinned);
    }
}

fn is_pinned(draft: &Draft, index: BlockIndex) -> bool {
    draft.protection[index] == Some(Protection::Pinned)
}

fn drop_turns(draft: &mut Draft, recipe: &Recipe) -> Result<()> {
    let oldest = (draft.turn_count as f64 * recipe.drop_oldest / 100.0).floor() as usize;
    let mut gone = Vec::new();
    for (at, turn) in draft.conversation.indexed_turns() {
        let state = &draft.turns[at];
        let named = turn.turn_number().filter(|number| recipe.drop.contains(number.0));
        let is_old =
            state.ordinal.is_some_and(|index| index < oldest) && !turn.block_indexes().any(|b| is_pinned(draft, b));
        if let Some(number) = named
            && state.ordinal.is_none()
            && turn.start() < draft.end
        {
            drop_compacted(draft, at, number);
        } else if named.is_some() || is_old {
            for turn in draft.with_cancelled_followers(at) {
                drop_turn(draft, turn, Rule::Turns);
            }
        } else if state.cancelled && recipe.drop_cancelled {
            drop_turn(draft, at, Rule::Cancelled);
        }
        if draft.turns[at].dropped {
            gone.extend(turn.number());
        }
    }
    draft.inherited_cuts.retain(|cut| {
        // A turn that an earlier clone cut whole lies after the turn that holds its mark, and has not been named.
        let is_dropped = !cut.in_cut_turn && gone.binary_search(&cut.turn).is_ok();
        let is_later = recipe.up_to.is_some_and(|last| cut.turn > last || (cut.turn == last && cut.in_cut_turn));
        !is_dropped && !is_later
    });
    if draft.turn_count > 0 && draft.turns.iter().all(|turn| turn.ordinal.is_none() || turn.dropped) {
        return Err(Error::invalid("that would drop every turn; keep at least one"));
    }
    Ok(())
}

fn drop_turn(draft: &mut Draft, turn: TurnIndex, rule: Rule) {
    draft.turns[turn].dropped = true;
    for index in draft.own_blocks(turn) {
        draft.set(index, Fate::Drop(rule));
    }
}

/// Drops what a compaction left of a turn, and its prompt wherever a summary quotes it.
fn drop_compacted(draft: &mut Draft, turn: TurnIndex, number: TurnNumber) {
    drop_turn(draft, turn, Rule::Turns);
    let is_prompt = |index: &BlockIndex| matches!(draft.block(*index).content, Content::Prompt(_));
    let Some(prompt) = draft.own_blocks(turn).find(is_prompt) else { return };
    // A turn that a trim has cut whole is in no summary.
    if draft.block(prompt).compacted_by.is_some_and(|summary| draft.block(summary).is_trim()) {
        return;
    }
    // A writer that keeps the prompt's record for the summary's sake must know that the prompt has to go.
    draft.fates[prompt] = Fate::Drop(Rule::Turns);
    let typed = draft.block(prompt).text().get();
    let summaries: Vec<BlockIndex> =
        draft.sent().filter(|&at| matches!(draft.block(at).content, Content::Summary(_))).collect();
    for index in summaries {
        let summary = draft.fates[index].text_of(draft.block(index)).get().into_owned();
        if typed.trim().len() >= SHORTEST_QUOTE && summary.contains(typed.trim()) {
            let text = summary.replace(typed.trim(), marks::REMOVED).into();
            draft.set(index, Fate::Replace { text, rule: Rule::Turns });
        }
        draft.warnings.push(format!(
            "a compaction has summarised turn {number}, and its summary may still tell of it; to be rid of that, undo \
             the compaction or drop item {}",
            draft.block(index).id
        ));
    }
}

/// Thinking, passing notes, and forms that the API refuses.
fn leave_out_unsendable(draft: &mut Draft, recipe: &Recipe) {
    let keeps_shown_thinking = draft.conversation.store.keeps_thinking;
    for (index, block) in draft.conversation.indexed_blocks() {
        match (&block.content, block.policy) {
            (Content::Thinking(_), _) => {
                let is_stripped = recipe.strip_thinking && !is_pinned(draft, index);
                if block.sent || !keeps_shown_thinking || is_stripped {
                    draft.set(index, Fate::Drop(Rule::Thinking));
                }
            }
            (_, ClonePolicy::Transient | ClonePolicy::Regenerated) => draft.set(index, Fate::Drop(Rule::Passing)),
            // No file tells which tools the next request will have, and the API refuses a reference to one that is gone.
            (Content::Tool(call), _) if call.loaded_tools > 0 => {
                let output = format!("{}\n{TOOLS_UNLOADED}", call.output.get()).trim_start().into();
                draft.set(index, Fate::Stub { input: None, output: Some(output), rule: Rule::Stubs });
            }
            (_, ClonePolicy::AsPlainText) => {
                draft.set(index, Fate::Replace { text: block.text().clone(), rule: Rule::Calls });
            }
            _ => {}
        }
    }
}

/// No option shortens a sealed summary, so the user is told what it costs and how else to go about it.
fn warn_of_encrypted_summary(draft: &mut Draft) {
    let is_encrypted =
        |index: &BlockIndex| draft.block(*index).policy == ClonePolicy::Encrypted && draft.is_whole(*index);
    let Some(index) = draft.sent().rfind(is_encrypted) else { return };
    let can_undo = draft.conversation.blocks.iter().any(|block| block.compacted_by == Some(index));
    let offer = if can_undo { "; undo the compaction to clone what it stands for" } else { "" };
    let tokens = draft.size(index);
    draft.warnings.push(format!(
        "an encrypted compaction of about {tokens} tokens stays whole, and may tell of anything before it{offer}"
    ));
}

fn strip(draft: &mut Draft, recipe: &Recipe) {
    for index in draft.oldest(recipe.strip_tools) {
        let fate = match &draft.block(index).content {
            _ if is_pinned(draft, index) => continue,
            Content::Tool(call) if draft.block(index).sent => user_words_alone(call),
            Content::Tool(_) | Content::Opaque(_) => None,
            // Without an index, nothing tells which of a mark's labels are those of calls.
            Content::Reply(_) if draft.block(index).is_mark() && draft.conversation.cuts.is_empty() => None,
            _ => continue,
        };
        draft.set(index, fate.unwrap_or(Fate::Drop(Rule::Calls)));
    }
    if recipe.strip_images {
        let holders: Vec<BlockIndex> =
            draft.conversation.block_indexes().filter(|&index| has_pictures(draft, index)).collect();
        for index in holders {
            if !is_pinned(draft, index) {
                draft.set(index, without_pictures(draft.block(index), None));
            }
        }
    }
    // Cuts from an earlier clone go the same way as what they were cut from.
    let numbered = draft.conversation.indexed_turns().filter_map(|(at, turn)| Some((turn.number()?, at)));
    let states: foldhash::HashMap<usize, TurnIndex> = numbered.collect();
    for mut cut in std::mem::take(&mut draft.inherited_cuts) {
        let turn = states.get(&cut.turn).copied().unwrap_or_default();
        let is_free = draft.turns.get(turn.0).is_some_and(|turn| !turn.pinned);
        let strips_pictures = is_free && recipe.strip_images;
        if strips_pictures {
            cut.attachments.clear();
        }
        let is_stripped = match cut.kind {
            BlockKind::Tool | BlockKind::Other => {
                is_free
                    && draft.is_among_oldest(turn, recipe.strip_tools)
                    && !cut.holder.is_some_and(|holder| is_pinned(draft, holder))
            }
            BlockKind::Image => strips_pictures,
            _ => false,
        };
        if !is_stripped {
            draft.inherited_cuts.push(cut);
        }
    }
}

/// The client keeps a very large output in a file that goes when the original does. So a cut file takes it in.
fn save_spilled_outputs(draft: &mut Draft) {
    for index in draft.sent().collect::<Vec<_>>() {
        if let Some(call) = draft.block(index).tool().filter(|call| call.spilled_output.is_some())
            && draft.is_whole(index)
            && draft.inherited_cut(index).is_none()
        {
            let mark = marks::labelled(draft.planner.cut_numbers.of_cut(index), "a copy of the whole output");
            let output = Some(format!("{}\n{mark}", call.output.get()).into());
            draft.cut(index, Fate::Stub { input: None, output, rule: Rule::Stubs });
        }
    }
}

/// Drops each mark of an earlier clone of whose cuts none is left.
fn drop_emptied_marks(draft: &mut Draft) {
    let holders = |cuts: &[SavedCut]| -> foldhash::HashSet<BlockIndex> {
        cuts.iter().filter(|cut| cut.mention != Mention::None).filter_map(|cut| cut.holder).collect()
    };
    let still_needed = holders(&draft.inherited_cuts);
    for index in holders(&draft.conversation.cuts) {
        if draft.block(index).is_mark() && !still_needed.contains(&index) {
            draft.set(index, Fate::Drop(Rule::Calls));
        }
    }
}

/// What the user said in a call's result, to stand by itself.
fn user_words_alone(call: &ToolCall) -> Option<Fate> {
    let occasion = if call.failed { "on rejecting a call of" } else { "in answer to" };
    let text = format!("[The user said, {occasion} {}:]\n{}", call.name, call.user_words.as_ref()?.get());
    Some(Fate::Replace { text: text.into(), rule: Rule::Calls })
}

fn has_pictures(draft: &Draft, index: BlockIndex) -> bool {
    draft.is_whole(index) && !draft.block(index).images().is_empty()
}

/// A picture, or a call, without its pictures. `mark` stands in their place if they are saved.
fn without_pictures(block: &Block, mark: Option<String>) -> Fate {
    let rule = Rule::Images;
    match (block.tool(), mark) {
        (Some(call), mark) => {
            let output = format!("{}\n{}", call.output.get(), mark.as_deref().unwrap_or(IMAGE_REMOVED));
            Fate::Stub { input: None, output: Some(output.trim_start().into()), rule }
        }
        (None, Some(mark)) => Fate::Replace { text: mark.into(), rule },
        (None, None) => Fate::Drop(rule),
    }
}

/// Takes out the pictures that the API would refuse, whatever is pinned, and those that a plugin cannot hand back.
fn mend_pictures(draft: &mut Draft) {
    let holders: Vec<BlockIndex> = draft.sent().filter(|&index| has_pictures(draft, index)).collect();
    let mut refused =
        excess_pictures(draft.conversation.store, holders.iter().map(|&index| (index, draft.block(index))));
    refused.extend(holders.iter().copied().filter(|&index| draft.block(index).has_flawed_image()));
    let mut pictures: Vec<_> =
        refused.into_iter().map(|index| (index, "a picture that the API would refuse")).collect();
    if draft.planner.target != Target::Clone {
        pictures
            .extend(holders.into_iter().filter(|&index| !is_pinned(draft, index)).map(|index| (index, "a picture")));
    }
    for (index, label) in pictures {
        if !draft.is_whole(index) {
            continue;
        }
        let block = draft.block(index);
        if block.images().iter().any(|image| image.encoded_bytes > 0) {
            let mark = marks::labelled(draft.planner.cut_numbers.of_cut(index), label);
            draft.cut(index, without_pictures(block, Some(mark)));
        } else {
            draft.set(index, without_pictures(block, None));
        }
    }
}

/// A prompt that was only pictures says so once they are gone, since no client takes an empty one.
fn fill_blank_prompts(draft: &mut Draft) {
    for turn in draft.turn_indexes() {
        let own = || draft.own_blocks(turn).take_while(|&index| !draft.block(index).is_from_model());
        let blank =
            own().find(|&index| matches!(&draft.block(index).content, Content::Prompt(text) if text.is_blank()));
        let pictures: Vec<BlockIndex> = own().filter(|&index| !draft.block(index).images().is_empty()).collect();
        if let Some(prompt) = blank.filter(|&prompt| draft.is_whole(prompt))
            && !pictures.is_empty()
            && pictures.iter().all(|&index| !draft.is_whole(index))
        {
            draft.set(prompt, Fate::Replace { text: IMAGE_REMOVED.into(), rule: Rule::Images });
        }
    }
}
