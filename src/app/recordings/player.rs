//! One open recording: the step that is shown, playback and slicing.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::page::DocumentPage;
use super::timeline::Timeline;
use crate::app::OpenAt;
use crate::app::env::AppEnv;
use crate::app::job::Job;
use crate::app::path_prompt::ChosenPath;
use crate::app::recording_links::{self, TurnMark};
use crate::recording::{self, Recording, SliceOptions};
use crate::{Progress, Result, files, text};

// What a player starts with: four times as fast as it happened, and a slice of five minutes.
const FIRST_SPEED: u32 = 4;
const FIRST_SLICE_MS: u64 = 5 * 60_000;

/// A recording with its timeline.
pub struct LoadedRecording {
    pub recording: Recording,
    pub timeline: Timeline,
    pub title: String,
    path: PathBuf,
}

impl LoadedRecording {
    pub fn open(path: &Path, progress: &Progress) -> Result<Self> {
        let recording = Recording::open_with(path, progress)?;
        let named = match recording.root_uri() {
            Some(root) if path.is_dir() => recording::root_path(root),
            _ => path.display().to_string(),
        };
        Ok(Self {
            timeline: Timeline::new(&recording),
            title: text::one_line(text::last_name(&named), text::PHRASE_CHARS),
            path: path.to_owned(),
            recording,
        })
    }

    pub fn facts(&self) -> String {
        let recording = &self.recording;
        let counts = [
            (recording.operations().len(), "step"),
            (recording.documents().len(), "document"),
            (recording.bookmarks().len(), "bookmark"),
        ];
        let folder = recording.root_uri().map(|uri| text::one_line(&recording::root_path(uri), text::TITLE_CHARS));
        folder.into_iter().chain(counts.map(|(count, noun)| text::count(count, noun))).collect::<Vec<_>>().join(" · ")
    }
}

pub struct Player {
    pub replay: Arc<LoadedRecording>,
    pub step: usize,
    /// The step that the page compares with. `None` shows the document.
    pub base: Option<usize>,
    /// While playing, the folded time that has been reached.
    pub playing: Option<f64>,
    pub speed: u32,
    pub page: DocumentPage,
    /// Whether the page should scroll to its latest edit.
    pub page_is_new: bool,
    pub turns: Vec<TurnMark>,
    pub slice: SliceOptions,
    /// Whether the slice's options are on show.
    pub is_slicing: bool,
    pub came_from_turn: bool,
    /// The `step` and the `base` for which the page was last requested.
    paged: Option<(usize, Option<usize>)>,
    paging: Job<DocumentPage>,
    linking: Job<Vec<TurnMark>>,
    saving: Job<String>,
}

impl Player {
    pub fn new(replay: LoadedRecording, open_at: OpenAt, env: &AppEnv) -> Self {
        let first_edit = replay.timeline.lanes.first().and_then(|lane| lane.cells.first()).map_or(0, |(_, step)| *step);
        let (step, base) = match open_at {
            OpenAt::Steps(steps) => {
                (steps.end.saturating_sub(1).min(replay.timeline.last_step()), Some(steps.start.saturating_sub(1)))
            }
            _ => (first_edit, None),
        };
        let mut player = Self {
            replay: Arc::new(replay),
            step,
            base,
            playing: None,
            speed: FIRST_SPEED,
            page: DocumentPage::default(),
            page_is_new: false,
            turns: Vec::new(),
            slice: SliceOptions::new(FIRST_SLICE_MS),
            is_slicing: false,
            came_from_turn: base.is_some(),
            paged: None,
            paging: Job::default(),
            linking: Job::default(),
            saving: Job::default(),
        };
        let replay = Arc::clone(&player.replay);
        let roots = env.roots.clone();
        player
            .linking
            .start(&env.workers, move |progress| recording_links::turn_marks(&replay.recording, &roots, progress));
        player
    }

    pub fn poll(&mut self, env: &mut AppEnv) {
        if let Some(Ok(page)) = self.paging.poll() {
            self.page = page;
            self.page_is_new = true;
        }
        if let Some(Ok(turns)) = self.linking.poll() {
            self.turns = turns;
        }
        if let Some(result) = self.saving.poll() {
            env.toast_result(result);
        }
        let step = self.step;
        let base = self.base;
        if !self.paging.is_running() && self.paged != Some((step, base)) {
            self.paged = Some((step, base));
            let replay = Arc::clone(&self.replay);
            self.paging.start(&env.workers, move |_| match base {
                Some(base) => Ok(DocumentPage::diff(&replay.recording, base, step)),
                None => Ok(DocumentPage::document(&replay.recording, step)),
            });
        }
    }

    /// Goes to a step, and pauses.
    pub fn seek(&mut self, step: usize) {
        self.step = step.min(self.replay.timeline.last_step());
        self.playing = None;
    }

    pub fn toggle_playing(&mut self) {
        let timeline = &self.replay.timeline;
        let from = if self.step == timeline.last_step() { 0 } else { self.step };
        self.playing = self.playing.is_none().then(|| timeline.time(from));
    }

    pub fn advance(&mut self, seconds: f32) {
        let Some(time) = &mut self.playing else { return };
        *time += f64::from(seconds) * 1000.0 * f64::from(self.speed);
        self.step = self.replay.timeline.step_at(*time);
        if self.step == self.replay.timeline.last_step() {
            self.playing = None;
        }
    }

    /// The chat turn that the step belongs to.
    pub fn turn(&self) -> Option<&TurnMark> {
        let started = &self.turns[..self.turns.partition_point(|mark| mark.steps.start <= self.step)];
        started.last().filter(|mark| mark.steps.contains(&self.step))
    }

    /// Saves the document as it is after the step.
    pub fn save_document(&mut self, to: &ChosenPath, env: &AppEnv) {
        let replay = Arc::clone(&self.replay);
        let step = self.step;
        let to = to.clone();
        self.saving.start(&env.workers, move |_| {
            let text = replay.recording.state_after(step).unwrap_or_default().text.to_string();
            let existing = files::check_destination(&to.path, std::slice::from_ref(&replay.path), to.replace)?;
            files::write_atomic(&to.path, existing, text.as_bytes())?;
            Ok(format!("Saved the document at step {step} as {}", to.path.display()))
        });
    }

    pub fn save_slice(&mut self, to: &ChosenPath, env: &AppEnv) {
        let replay = Arc::clone(&self.replay);
        let step = self.step;
        let options = self.slice;
        let to = to.clone();
        self.saving.start(&env.workers, move |_| {
            let slice = replay.recording.slice(step, options)?;
            slice.save(&to.path, to.replace)?;
            Ok(format!("Saved steps {} to {step} as {}", slice.steps().start, to.path.display()))
        });
    }
}
