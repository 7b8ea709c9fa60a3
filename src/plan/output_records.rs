//! A plan in the order in which a log is written.

use super::{Fate, Insertion, Plan};
use crate::model::{Block, Conversation};

/// A block that the clone sends, and in what form.
pub type KeptBlock<'a> = (&'a Block, &'a Fate);

/// What a writer turns into one record, or into a few that belong together.
pub enum OutputRecord<'a> {
    /// Neighbours from one record of the original. Never empty.
    Kept(Vec<KeptBlock<'a>>),
    /// A line of ours.
    Inserted(&'a Insertion),
}

impl Plan {
    /// All that the clone sends, in order.
    pub(crate) fn output_records<'a>(&'a self, original: &'a Conversation) -> Vec<OutputRecord<'a>> {
        let mut records = Vec::new();
        let mut insertions = self.insertions.iter().peekable();
        for ((index, block), fate) in original.indexed_blocks().zip(&self.fates) {
            while let Some(insertion) = insertions.next_if(|insertion| insertion.before <= index) {
                records.push(OutputRecord::Inserted(insertion));
            }
            if !block.sent || !fate.survives() {
                continue;
            }
            match records.last_mut() {
                Some(OutputRecord::Kept(kept)) if share_a_record(kept[0], (block, fate)) => kept.push((block, fate)),
                _ => records.push(OutputRecord::Kept(vec![(block, fate)])),
            }
        }
        records.extend(insertions.map(OutputRecord::Inserted));
        records
    }
}

/// What the user said in a call that is left out is on the user's side, so it leaves the call's record.
fn share_a_record(first: KeptBlock, next: KeptBlock) -> bool {
    let is_words = |(block, fate): KeptBlock| block.tool().is_some() && matches!(fate, Fate::Replace { .. });
    first.0.origin.record == next.0.origin.record && !is_words(first) && !is_words(next)
}
