//! Makes turns and steps of a thread, and works out what each compaction left in the context.

use foldhash::{HashMap, HashSet};

use super::Stored;
use super::thread::{Compaction, Entry, Thread, is_words};
use crate::model::{Block, ClonePolicy, Content, Conversation, Diagnostics};
use crate::text;

/// A compaction shortens a long prompt in the middle, so its copy is known by this many characters of its start.
const TELLING_CHARS: usize = 200;

/// Returns the items for the writer.
pub fn assemble(mut thread: Thread, conversation: &mut Conversation, diagnostics: &mut Diagnostics) -> Vec<Stored> {
    thread.close();
    // Damage that a compaction has replaced does not touch a resume.
    let first_live = thread.entries.iter().rposition(|entry| matches!(entry, Entry::Compaction(_))).unwrap_or(0);
    let mut live = Vec::new();
    for (position, entry) in thread.entries.into_iter().enumerate() {
        match entry {
            Entry::Turn(time) => conversation.open_turn(time),
            Entry::Step(usage) => conversation.open_step(usage),
            Entry::Block(block) => {
                live.push(conversation.blocks.len());
                conversation.push(block);
            }
            Entry::Compaction(compaction) => live = compact(compaction, &live, conversation),
            Entry::Problem(kind, line) if position >= first_live => diagnostics.problem(kind, line),
            Entry::Problem(..) => {}
        }
    }
    pass_superseded(&mut conversation.blocks);
    conversation.largest_request = thread.largest_request;
    thread.stored
}

/// Takes the indexes of the blocks in context, and returns those that are afterwards. A prompt that the compaction
/// repeats stays where it was typed, so that it is neither shown nor counted twice.
fn compact(compaction: Compaction, live: &[usize], conversation: &mut Conversation) -> Vec<usize> {
    let earlier = &conversation.blocks;
    let key = |block: &Block| match &block.content {
        Content::Image(image) => Some(format!("{} {}", image.media_type, image.encoded_bytes)),
        Content::Injected { .. } if block.policy == ClonePolicy::Regenerated => None,
        Content::Summary(_) => None,
        _ => Some(text::head(&block.text().get(), TELLING_CHARS).to_owned()),
    };
    let mut by_key = HashMap::<String, Vec<usize>>::default();
    for &index in live.iter().filter(|&&index| earlier[index].tool().is_none()) {
        if let Some(key) = key(&earlier[index]) {
            by_key.entry(key).or_default().push(index);
        }
    }
    let mut staying: HashSet<usize> =
        live.iter().copied().filter(|&index| compaction.keeps_prompts && is_words(&earlier[index])).collect();
    let mut fresh = Vec::new();
    // The newest prompts are the ones that are repeated.
    for block in compaction.blocks.into_iter().rev() {
        match key(&block).and_then(|key| by_key.get_mut(&key)?.pop()) {
            Some(index) => _ = staying.insert(index),
            None => fresh.push(block),
        }
    }
    fresh.reverse();
    let first = earlier.len();
    let summary = first + fresh.iter().position(|block| matches!(block.content, Content::Summary(_))).unwrap_or(0);
    let (kept, forgotten): (Vec<usize>, Vec<usize>) = live.iter().partition(|index| staying.contains(index));
    for index in forgotten {
        conversation.blocks[index].compacted_by = Some(crate::model::BlockIndex(summary));
    }
    for block in fresh {
        conversation.push(block);
    }
    kept.into_iter().chain(first..conversation.blocks.len()).collect()
}

/// The client restates a part of its context whenever that changes, but gives a clone each part only once.
fn pass_superseded(blocks: &mut [Block]) {
    const OPENING_CHARS: usize = 16;
    let mut seen = HashSet::default();
    for block in blocks.iter_mut().rev().filter(|block| block.policy == ClonePolicy::Regenerated) {
        let opening = text::head(&block.text().get(), OPENING_CHARS).to_owned();
        if !seen.insert((block.compacted_by, opening)) {
            block.policy = ClonePolicy::Transient;
        }
    }
}
