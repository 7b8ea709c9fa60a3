//! Makes one history of a session that was trimmed in place.
//!
//! After a trim the client logs the whole trimmed history again. Here each copy that equals its original is left out, and
//! the original stays in the context. Any other copy, such as a shortened result or a mark, moves to its original's
//! place, where it is sent but not shown. So every turn stands once, and the context keeps its order.

use std::ops::Range;

use foldhash::HashMap;

use crate::model::{Block, BlockIndex, Content, Conversation, Turn, TurnKind, marks};

/// The text of the block that stands for a trim. It is shown, and never sent.
pub const DESCRIPTION: &str = "The history was trimmed in place, with no summary.";

/// One trim, as a reader has added it to a conversation.
pub struct LoggedTrim {
    /// The block that stands for the trim. It has replaced every block of the context before it.
    pub trim: BlockIndex,
    /// The positions of the copies that follow it. They have opened no turn and no step.
    pub copies: Range<usize>,
}

/// Where a block is to stand: at a block of the history, and then by its order in the context. The history's own block
/// has the order 0. `None` leaves the block out.
type Place = Option<(BlockIndex, usize)>;

/// `trims` are in order.
pub fn fold(conversation: &mut Conversation, trims: &[LoggedTrim]) {
    if trims.is_empty() {
        return;
    }
    let mut places: Vec<Place> = conversation.block_indexes().map(|index| Some((index, 0))).collect();
    let digests: Vec<u32> = conversation.blocks.iter().map(Block::digest).collect();
    let mut replaced = HashMap::<BlockIndex, Vec<BlockIndex>>::default();
    for (index, block) in conversation.indexed_blocks() {
        if let Some(summary) = block.compacted_by {
            replaced.entry(summary).or_default().push(index);
        }
    }
    let mut new_prompts = Vec::new();
    // The block that stands for each copy which was left out.
    let mut originals = HashMap::<BlockIndex, BlockIndex>::default();
    for logged in trims {
        let before = replaced.remove(&logged.trim).unwrap_or_default().into_iter();
        let context: Vec<BlockIndex> = before.map(|index| originals.get(&index).copied().unwrap_or(index)).collect();
        let mut matcher = CopyMatcher::new(&conversation.blocks, context, &digests);
        let mut anchor = matcher.context.first().and_then(|&first| places[first]).map_or(logged.trim, |(at, _)| at);
        for (order, copy) in (1..).zip(BlockIndex::each(logged.copies.clone())) {
            let found = matcher.find(&conversation.blocks, copy, digests[copy]);
            if let Some(Match::Same(original) | Match::Shortened(original)) = found {
                anchor = places[original].map_or(anchor, |(at, _)| at);
            }
            match found {
                Some(Match::Same(original)) => {
                    conversation.blocks[original].compacted_by = conversation.blocks[copy].compacted_by;
                    if conversation.blocks[original].enters_at.is_some() {
                        places[original] = Some((anchor, order));
                    }
                    places[copy] = None;
                    originals.insert(copy, original);
                }
                // The log lagged behind, and this is the only line that the block has.
                None if matcher.is_past_the_end(&conversation.blocks) && is_work(&conversation.blocks[copy]) => {
                    anchor = copy;
                    if matches!(conversation.blocks[copy].content, Content::Prompt(_)) {
                        new_prompts.push(copy);
                    }
                }
                _ => {
                    let is_prompt =
                        |index: BlockIndex| matches!(conversation.blocks[index].content, Content::Prompt(_));
                    let has_own_turn = matches!(found, Some(Match::Shortened(original)) if is_prompt(original));
                    let block = &mut conversation.blocks[copy];
                    if let Content::Prompt(text) = &block.content
                        && !has_own_turn
                    {
                        block.content = Content::Interjection(text.clone());
                    }
                    block.enters_at = Some(logged.trim);
                    places[copy] = Some((anchor, order));
                }
            }
        }
    }
    reorder(conversation, &places, &new_prompts);
}

/// Whether a block is something that the user or the model did, and not text of ours or the client's.
fn is_work(block: &Block) -> bool {
    match block.content {
        Content::Prompt(_) => !marks::may_hold_mark(block.text()),
        Content::Tool(_) => true,
        _ => false,
    }
}

#[derive(Clone, Copy)]
enum Match {
    Same(BlockIndex),
    /// The copy is the same call or prompt, with less text.
    Shortened(BlockIndex),
}

/// Finds the originals of a trim's copies, which come in the order of the context.
struct CopyMatcher {
    context: Vec<BlockIndex>,
    /// The position in `context` from which the next original is looked for.
    next: usize,
    by_call_id: HashMap<String, usize>,
    by_digest: HashMap<u32, Vec<usize>>,
    digests: Vec<u32>,
}

impl CopyMatcher {
    fn new(blocks: &[Block], context: Vec<BlockIndex>, digests: &[u32]) -> Self {
        let mut by_call_id = HashMap::default();
        let mut by_digest = HashMap::<u32, Vec<usize>>::default();
        for (position, &index) in context.iter().enumerate().filter(|(_, index)| blocks[**index].sent) {
            match blocks[index].tool() {
                Some(call) => _ = by_call_id.insert(call.id.clone(), position),
                None => by_digest.entry(digests[index]).or_default().push(position),
            }
        }
        let digests = context.iter().map(|&index| digests[index]).collect();
        Self { context, next: 0, by_call_id, by_digest, digests }
    }

    fn find(&mut self, blocks: &[Block], copy: BlockIndex, digest: u32) -> Option<Match> {
        let copy = &blocks[copy];
        let (position, is_same) = match copy.tool() {
            Some(call) => {
                let position = self.by_call_id.get(&call.id).copied().filter(|&position| position >= self.next)?;
                let has_same_pictures = blocks[self.context[position]].images().len() == call.images.len();
                (position, self.digests[position] == digest && has_same_pictures)
            }
            None => match self.same_text(blocks, copy, digest) {
                Some(position) => (position, true),
                None => (self.longer_prompt(blocks, copy)?, false),
            },
        };
        self.next = position + 1;
        let original = self.context[position];
        Some(if is_same { Match::Same(original) } else { Match::Shortened(original) })
    }

    /// Only typed words are looked for beyond the turn, since a short reply or a reminder may recur in any turn.
    fn same_text(&self, blocks: &[Block], copy: &Block, digest: u32) -> Option<usize> {
        let positions = self.by_digest.get(&digest)?;
        let mut later = positions.iter().copied().filter(|&position| position >= self.next);
        let position = later.find(|&position| is_same_kind(&blocks[self.context[position]], copy))?;
        let is_prompt = |index: &BlockIndex| matches!(blocks[*index].content, Content::Prompt(_));
        (is_typed(copy) || !self.context[self.next..position].iter().any(is_prompt)).then_some(position)
    }

    /// The prompt from which a pasted log was cut to give the copy.
    fn longer_prompt(&self, blocks: &[Block], copy: &Block) -> Option<usize> {
        if !is_typed(copy) || !marks::may_hold_mark(copy.text()) {
            return None;
        }
        let text = copy.text().get();
        let kept_lines: Vec<&str> = text.lines().filter(|line| marks::named_by(line).is_none()).collect();
        (self.next..self.context.len()).find(|&position| {
            let original = &blocks[self.context[position]];
            let whole = if is_typed(original) { original.text().get() } else { return false };
            whole.len() > text.len() && kept_lines.iter().all(|line| whole.contains(line))
        })
    }

    /// Whether no prompt of the context is left to be matched.
    fn is_past_the_end(&self, blocks: &[Block]) -> bool {
        !self.context[self.next..].iter().any(|&index| matches!(blocks[index].content, Content::Prompt(_)))
    }
}

fn is_typed(block: &Block) -> bool {
    matches!(block.content, Content::Prompt(_) | Content::Interjection(_))
}

/// A rebuilt message is logged as a prompt, whatever it was on the user's side.
fn is_same_kind(original: &Block, copy: &Block) -> bool {
    let is_rebuilt_text = is_typed(copy) && !original.is_from_model() && original.images().is_empty();
    original.kind() == copy.kind() || is_rebuilt_text
}

/// Puts the blocks in their places, and renumbers all that points to them. Each of `new_prompts` opens a turn.
fn reorder(conversation: &mut Conversation, places: &[Place], new_prompts: &[BlockIndex]) {
    let blocks = std::mem::take(&mut conversation.blocks).into_iter().zip(places);
    let mut placed: Vec<_> = blocks.filter_map(|(block, place)| Some(((*place)?, block))).collect();
    placed.sort_by_key(|(place, _)| *place);
    let (places, blocks): (Vec<_>, Vec<_>) = placed.into_iter().unzip();
    let moved = |index: BlockIndex| BlockIndex(places.partition_point(|place| *place < (index, 0)));
    conversation.blocks = blocks;
    for block in &mut conversation.blocks {
        block.compacted_by = block.compacted_by.map(moved);
        block.enters_at = block.enters_at.map(moved);
    }
    for step in &mut conversation.steps {
        step.start = moved(step.start);
    }
    let turns = &mut conversation.turns;
    turns.extend(new_prompts.iter().map(|prompt| Turn {
        kind: TurnKind::Numbered(0),
        blocks: prompt.0..prompt.0,
        time: None,
    }));
    turns.sort_by_key(Turn::start);
    let mut end = conversation.blocks.len();
    for turn in turns.iter_mut().rev() {
        let start = moved(turn.start()).0;
        turn.blocks = start..std::mem::replace(&mut end, start);
    }
    for (number, turn) in (1..).zip(turns.iter_mut().filter(|turn| turn.number().is_some())) {
        turn.kind = TurnKind::Numbered(number);
    }
}
