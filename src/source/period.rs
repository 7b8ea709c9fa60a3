//! When a session began and when it was last active.

use jiff::Timestamp;

use crate::model::Conversation;

/// The earliest and the latest time among a log's records, which clients do not always write in order.
#[derive(Default)]
pub struct ActivityPeriod(Option<(Timestamp, Timestamp)>);

impl ActivityPeriod {
    pub fn include(&mut self, time: Option<Timestamp>) {
        if let Some(time) = time {
            let (first, last) = self.0.unwrap_or((time, time));
            self.0 = Some((first.min(time), last.max(time)));
        }
    }

    /// A log without any time keeps the times of its file.
    pub fn apply_to(&self, conversation: &mut Conversation) {
        if let Some((first, last)) = self.0 {
            conversation.created = first;
            conversation.modified = last;
        }
    }
}
