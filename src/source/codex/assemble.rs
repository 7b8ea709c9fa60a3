//! Makes turns and steps of a thread, and works out what each compaction left in the context.

use foldhash::{HashMap, HashSet};

use super::StoredItem;
use super::thread::{CodexCompaction, CodexThread, is_typed_by_user};
use crate::model::{Block, BlockIndex, ClonePolicy, Content, Conversation, Diagnostics};
use crate::text;

/// A compaction shortens a long prompt in the middle, so its copy is known by this many characters of its start.
const KEY_CHARS: usize = 200;

/// Fills a conversation from a thread, and returns the stored items for the writer.
pub fn assemble(
    mut thread: CodexThread,
    conversation: &mut Conversation,
    diagnostics: &mut Diagnostics,
) -> Vec<StoredItem> {
    thread.close();
    // The blocks that the last compaction left in the context, and the first block after that compaction.
    let mut live = Vec::new();
    let mut first_new = BlockIndex(0);
    thread.builder.build(conversation, diagnostics, |compaction, conversation| {
        live.extend(BlockIndex::each(first_new.0..conversation.blocks.len()));
        live = compact(compaction, &live, conversation);
        first_new = conversation.end();
    });
    mark_superseded(&mut conversation.blocks);
    conversation.largest_request = thread.largest_request;
    thread.stored
}

/// Applies a compaction to the blocks in `live`, and returns the blocks that are in context afterwards. A prompt that
/// the compaction repeats stays where it was typed, so that it is neither shown nor counted twice.
fn compact(compaction: CodexCompaction, live: &[BlockIndex], conversation: &mut Conversation) -> Vec<BlockIndex> {
    let earlier = &conversation.blocks;
    // Two blocks with the same key are taken for copies of each other.
    let key = |block: &Block| match &block.content {
        Content::Image(image) => Some(format!("{} {}", image.media_type, image.encoded_bytes)),
        Content::Injected { .. } if block.policy == ClonePolicy::Regenerated => None,
        Content::Summary(_) => None,
        _ => Some(text::head(&block.text().get(), KEY_CHARS).to_owned()),
    };
    let mut by_key = HashMap::<String, Vec<BlockIndex>>::default();
    for &index in live.iter().filter(|&&index| earlier[index].tool().is_none()) {
        if let Some(key) = key(&earlier[index]) {
            by_key.entry(key).or_default().push(index);
        }
    }
    let mut staying: HashSet<BlockIndex> =
        live.iter().copied().filter(|&index| compaction.keeps_prompts && is_typed_by_user(&earlier[index])).collect();
    let mut fresh = Vec::new();
    // The newest prompts are the ones that are repeated.
    for block in compaction.blocks.into_iter().rev() {
        match key(&block).and_then(|key| by_key.get_mut(&key)?.pop()) {
            Some(index) => {
                staying.insert(index);
            }
            None => fresh.push(block),
        }
    }
    fresh.reverse();
    let first = earlier.len();
    let summary_offset = fresh.iter().position(|block| matches!(block.content, Content::Summary(_))).unwrap_or(0);
    let summary = BlockIndex(first + summary_offset);
    let (kept, replaced): (Vec<BlockIndex>, Vec<BlockIndex>) = live.iter().partition(|index| staying.contains(index));
    for index in replaced {
        conversation.blocks[index].compacted_by = Some(summary);
    }
    for block in fresh {
        conversation.push(block);
    }
    kept.into_iter().chain(BlockIndex::each(first..conversation.blocks.len())).collect()
}

/// Marks all but the last of each kind of regenerated block as transient. The client restates a part of its context
/// whenever that changes, but gives a clone each part only once.
fn mark_superseded(blocks: &mut [Block]) {
    const PREFIX_CHARS: usize = 16;
    let mut seen = HashSet::default();
    for block in blocks.iter_mut().rev().filter(|block| block.policy == ClonePolicy::Regenerated) {
        let prefix = text::head(&block.text().get(), PREFIX_CHARS).to_owned();
        if !seen.insert((block.compacted_by, prefix)) {
            block.policy = ClonePolicy::Transient;
        }
    }
}
