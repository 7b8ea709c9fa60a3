//! A cache whose missing values are computed by a background job, so that a frame can ask for one as it draws.

use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;

use super::job::{Job, Workers};

type Computation<V> = Box<dyn FnOnce() -> V + Send>;

/// Keeps the answers that were asked for lately: at least `capacity`, and at most twice that.
pub struct AsyncCache<K: Send + 'static, V: Send + 'static> {
    capacity: usize,
    state: Mutex<CacheState<K, V>>,
}

struct CacheState<K: Send + 'static, V: Send + 'static> {
    /// A value is `None` while its work is queued or running.
    recent: HashMap<K, Option<Arc<V>>>,
    /// The previous `recent`, which is dropped when the present one is full.
    older: HashMap<K, Option<Arc<V>>>,
    queue: Vec<(K, Computation<V>)>,
    job: Job<Vec<(K, V)>>,
}

impl<K: Copy + Eq + Hash + Send, V: Send> AsyncCache<K, V> {
    pub fn new(capacity: usize) -> Self {
        let state = CacheState {
            recent: HashMap::default(),
            older: HashMap::default(),
            queue: Vec::new(),
            job: Job::default(),
        };
        Self { capacity, state: Mutex::new(state) }
    }

    /// The answer, or `None` until it is there. `prepare` is called only for a key that is new.
    pub fn get<W>(&self, key: K, workers: &Workers, prepare: impl FnOnce() -> W) -> Option<Arc<V>>
    where
        W: FnOnce() -> V + Send + 'static,
    {
        let state = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        for (key, answer) in state.job.poll().and_then(Result::ok).unwrap_or_default() {
            state.recent.insert(key, Some(Arc::new(answer)));
        }
        if !state.recent.contains_key(&key) {
            let known = state.older.remove(&key).flatten();
            if known.is_none() {
                state.queue.push((key, Box::new(prepare())));
            }
            if state.recent.len() >= self.capacity {
                state.older = std::mem::take(&mut state.recent);
            }
            state.recent.insert(key, known);
        }
        if !state.queue.is_empty() && !state.job.is_running() {
            // What was scrolled past long ago is no longer wanted.
            let mut queue = std::mem::take(&mut state.queue);
            queue.retain(|(key, _)| state.recent.contains_key(key));
            state.job.start(workers, |_| Ok(queue.into_iter().map(|(key, work)| (key, work())).collect()));
        }
        state.recent.get(&key).cloned().flatten()
    }
}
