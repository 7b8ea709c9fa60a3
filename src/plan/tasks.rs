//! Follows tasks that a client keeps in a list of its own, where each call creates or changes one of them.

use foldhash::HashMap;

use super::draft::Draft;
use crate::model::BlockIndex;

/// One task, over all the calls that touched it.
#[derive(Debug, Default)]
pub struct TaskHistory {
    /// `None` where an earlier clone has cut that call.
    pub created_by: Option<BlockIndex>,
    /// The last call that set the status.
    pub last_status_by: Option<BlockIndex>,
    /// Every call, in order.
    pub calls: Vec<BlockIndex>,
    pub subject: String,
    pub status: Option<String>,
    pub is_finished: bool,
}

impl TaskHistory {
    /// The calls that together give the task's current state.
    pub fn current_calls(&self) -> impl Iterator<Item = BlockIndex> {
        self.created_by.into_iter().chain(self.last_status_by)
    }
}

/// The tasks that the calls in a clone touch.
pub fn histories(draft: &Draft) -> Vec<TaskHistory> {
    let mut tasks: Vec<TaskHistory> = Vec::new();
    let mut position_by_id = HashMap::<String, usize>::default();
    for index in draft.sent() {
        let Some(change) = draft.block(index).tool().and_then(|call| call.task_change()) else { continue };
        // A client that has cleared its list uses the ids again.
        if change.is_new || !position_by_id.contains_key(&change.id) {
            position_by_id.insert(change.id.clone(), tasks.len());
            tasks.push(TaskHistory { subject: format!("#{}", change.id), ..TaskHistory::default() });
        }
        let task = &mut tasks[position_by_id[&change.id]];
        task.calls.push(index);
        if change.is_new {
            task.created_by = Some(index);
        }
        if let Some(subject) = change.subject {
            task.subject = format!("#{} {subject}", change.id);
        }
        if change.status.is_some() {
            task.last_status_by = Some(index);
            task.status = change.status;
            task.is_finished = change.finishes;
        }
    }
    tasks
}
