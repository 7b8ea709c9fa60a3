//! Puts the parts and the labels into one order.
//!
//! Labels and old closing replies are few and worth much, so they come early. But each kind gets only a share of any
//! stretch of the order. So however many of them a long session gathers, the newest work keeps its part of a budget.

use super::super::Protection;
use super::Ranked;

/// Where a part or a label waits for its place.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Queue {
    /// Before everything else, the strongest reason first.
    Protected(Protection),
    /// The labels that tell what was done and how it ended.
    Labels,
    /// The start of each turn's closing reply, and the question that a short answer refers to.
    ClosingReplies,
    Work,
    /// After everything else.
    Superseded,
}

impl Queue {
    /// The part of a budget that the queue gets, for as long as it has anything left.
    fn share(self) -> Option<f32> {
        match self {
            Self::Labels => Some(0.25),
            Self::ClosingReplies => Some(0.15),
            Self::Work => Some(0.6),
            Self::Protected(_) | Self::Superseded => None,
        }
    }
}

pub struct Queued {
    pub ranked: Ranked,
    pub queue: Queue,
    /// Orders one queue, the highest first.
    pub priority: f32,
    /// About what it costs.
    pub tokens: u64,
}

/// Of two with the same priority, the one that comes first in `queued` stays first.
pub fn merge(mut queued: Vec<Queued>) -> Vec<Ranked> {
    queued.sort_by(|a, b| a.queue.cmp(&b.queue).then(b.priority.total_cmp(&a.priority)));
    // Each gets the size of the budget at which its queue's share reaches it.
    let mut due = Vec::with_capacity(queued.len());
    let mut current_queue = None;
    let mut spent = 0;
    for Queued { ranked, queue, tokens, .. } in queued {
        if current_queue.replace(queue) != Some(queue) {
            spent = 0;
        }
        spent += tokens;
        let budget = match queue.share() {
            Some(share) => spent as f32 / share,
            None if queue == Queue::Superseded => f32::INFINITY,
            None => f32::NEG_INFINITY,
        };
        due.push((budget, ranked));
    }
    due.sort_by(|(a, _), (b, _)| a.total_cmp(b));
    due.into_iter().map(|(_, ranked)| ranked).collect()
}
