//! The ids of tool calls: readers pair results with calls by them, and writers keep them unique.

use foldhash::{HashMap, HashSet};

use crate::model::NO_RESULT;
use crate::model::ToolCall;

/// Gives a call the output of one that never got a result.
pub fn mark_unanswered(call: &mut ToolCall) {
    call.output = NO_RESULT.into();
    call.failed = true;
}

/// The calls that wait for their results, by id. `P` says where the reader has put a call.
pub struct OpenCalls<P> {
    open: HashMap<String, P>,
    /// The ids of all calls, answered or not.
    seen: HashSet<String>,
}

/// What is known of an earlier call with the id of a new one.
pub enum EarlierCall<P> {
    None,
    Closed,
    /// It still waited, and now gets no result: the next result with the id belongs to the new call.
    Displaced(P),
}

impl<P> Default for OpenCalls<P> {
    fn default() -> Self {
        Self { open: HashMap::default(), seen: HashSet::default() }
    }
}

impl<P> OpenCalls<P> {
    pub fn open(&mut self, id: &str, position: P) -> EarlierCall<P> {
        let is_new = self.seen.insert(id.to_owned());
        match self.open.insert(id.to_owned(), position) {
            Some(displaced) => EarlierCall::Displaced(displaced),
            None if is_new => EarlierCall::None,
            None => EarlierCall::Closed,
        }
    }

    /// Closes the call with this id, if it is open, and returns its position.
    pub fn close(&mut self, id: &str) -> Option<P> {
        self.open.remove(id)
    }

    /// Closes every open call, and returns their positions in no particular order.
    pub fn close_all(&mut self) -> Vec<P> {
        std::mem::take(&mut self.open).into_values().collect()
    }

    /// Closes the calls whose positions `keep` rejects.
    pub fn retain(&mut self, keep: impl Fn(&P) -> bool) {
        self.open.retain(|_, position| keep(position));
    }

    pub fn is_open(&self, id: &str) -> bool {
        self.open.contains_key(id)
    }

    pub fn has_seen(&self, id: &str) -> bool {
        self.seen.contains(id)
    }
}

/// The call ids that a clone has used. The APIs refuse a request in which two calls share an id.
#[derive(Default)]
pub struct UsedCallIds(HashSet<String>);

impl UsedCallIds {
    /// Returns `id`, unless it is empty or was used before. Then `new_id` makes another.
    pub fn keep_or_replace(&mut self, id: &str, new_id: impl FnOnce() -> String) -> String {
        if !id.is_empty() && self.0.insert(id.to_owned()) { id.to_owned() } else { new_id() }
    }
}
