//! A recording's steps along one axis, with idle time folded away.

use foldhash::HashMap;

use crate::recording::{Action, Recording};

/// A pause takes this long at most, on the axis and in playback.
const LONGEST_PAUSE_MS: i64 = 1500;
/// A longer pause is marked.
const IDLE_MS: i64 = 60_000;
const MARKED_GAPS: usize = 80;

/// The axis is drawn in this many cells, however many steps there are.
pub const CELLS: usize = 400;

pub struct Timeline {
    /// The folded time of each step, in milliseconds. It rises strictly.
    times: Vec<f64>,
    /// The documents that were edited, in the order of their first edit.
    pub lanes: Vec<Lane>,
    /// The longest pauses: the step after each, and its length in milliseconds.
    pub gaps: Vec<(usize, i64)>,
}

pub struct Lane {
    pub document: usize,
    pub name: String,
    /// Each cell with an edit, and the last such step in it.
    pub cells: Vec<(usize, usize)>,
}

impl Timeline {
    pub fn new(recording: &Recording) -> Self {
        let operations = recording.operations();
        let pause =
            |step: usize| Some(recording.time_of(step)?.saturating_sub(recording.time_of(step.checked_sub(1)?)?));
        let pauses = (0..operations.len()).map(|step| (step, pause(step).unwrap_or(0)));
        let times = pauses.clone().scan(0.0, |time, (_, pause)| {
            *time += pause.min(LONGEST_PAUSE_MS) as f64 + 0.5;
            Some(*time)
        });
        let mut gaps: Vec<_> = pauses.filter(|(_, pause)| *pause > IDLE_MS).collect();
        gaps.sort_by_key(|(_, pause)| std::cmp::Reverse(*pause));
        gaps.truncate(MARKED_GAPS);
        let mut timeline = Self { times: times.collect(), lanes: Vec::new(), gaps };
        let has_edits = operations.iter().any(|operation| matches!(operation.action, Action::Change(_)));
        let mut lane_of = HashMap::default();
        for (step, operation) in operations.iter().enumerate() {
            // A recording without any edit shows its other steps, so that its timeline is not empty.
            if has_edits && !matches!(operation.action, Action::Change(_)) {
                continue;
            }
            let document = operation.document;
            let cell = ((timeline.share(step) * CELLS as f32) as usize).min(CELLS - 1);
            let lane = *lane_of.entry(document).or_insert_with(|| {
                timeline.lanes.push(Lane { document, name: recording.documents()[document].name(), cells: Vec::new() });
                timeline.lanes.len() - 1
            });
            let cells = &mut timeline.lanes[lane].cells;
            cells.pop_if(|(last, _)| *last == cell);
            cells.push((cell, step));
        }
        timeline
    }

    pub fn last_step(&self) -> usize {
        self.times.len().saturating_sub(1)
    }

    pub fn time(&self, step: usize) -> f64 {
        self.times.get(step).or(self.times.last()).copied().unwrap_or(0.0)
    }

    /// The last step at or before a folded time.
    pub fn step_at(&self, time: f64) -> usize {
        self.times.partition_point(|at| *at <= time).saturating_sub(1)
    }

    /// Where a step lies on the axis, from 0 to 1.
    pub fn share(&self, step: usize) -> f32 {
        (self.time(step) / self.time(self.last_step()).max(0.5)) as f32
    }

    pub fn step_at_share(&self, share: f32) -> usize {
        self.step_at(f64::from(share) * self.time(self.last_step()))
    }
}
