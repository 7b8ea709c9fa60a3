//! A plan in the order in which a log is written.

use super::{Fate, Insertion, Plan};
use crate::model::{Block, Conversation};

/// A block that the clone sends, and in what form.
pub type Kept<'a> = (&'a Block, &'a Fate);

/// What a writer turns into one record, or into a few that belong together.
pub enum Passage<'a> {
    /// Neighbours from one record of the original. Never empty.
    Kept(Vec<Kept<'a>>),
    /// A line of ours.
    Inserted(&'a Insertion),
}

impl Plan {
    /// All that the clone sends, in order.
    pub(crate) fn passages<'a>(&'a self, original: &'a Conversation) -> Vec<Passage<'a>> {
        let mut passages = Vec::new();
        let mut insertions = self.insertions.iter().peekable();
        for (index, (block, fate)) in original.blocks.iter().zip(&self.fates).enumerate() {
            while let Some(insertion) = insertions.next_if(|insertion| insertion.before <= index) {
                passages.push(Passage::Inserted(insertion));
            }
            if !block.sent || !fate.survives() {
                continue;
            }
            match passages.last_mut() {
                Some(Passage::Kept(kept)) if share_a_record(kept[0], (block, fate)) => kept.push((block, fate)),
                _ => passages.push(Passage::Kept(vec![(block, fate)])),
            }
        }
        passages.extend(insertions.map(Passage::Inserted));
        passages
    }
}

/// What the user said in a call that is left out is on the user's side, so it leaves the call's record.
fn share_a_record(first: Kept, next: Kept) -> bool {
    let is_words = |(block, fate): Kept| block.tool().is_some() && matches!(fate, Fate::Replace { .. });
    first.0.origin.record == next.0.origin.record && !is_words(first) && !is_words(next)
}
