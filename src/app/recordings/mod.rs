//! The list of recordings, the recorder, and the one that is open.

pub mod page;
pub mod player;
pub mod timeline;

use std::path::PathBuf;

use self::player::Player;
use super::Visibility;
use super::env::AppEnv;
use super::job::Job;
use crate::app::errors::error_text;
use crate::recording::{self, Listing, RecordOptions, Recorder};
use crate::{Progress, text};

#[derive(Default)]
pub struct Recordings {
    /// `None` until the first listing ends.
    pub listing: Option<Listing>,
    pub player: Option<Player>,
    pub recorder: Option<Recorder>,
    /// How many changes the recorder had made when the list was read. `None` when it is out of date.
    listed_at: Option<usize>,
    job: Job<Listing>,
    starting: Job<Recorder>,
    stopping: Job<String>,
}

impl Recordings {
    /// The folders have changed. A running recorder goes on.
    pub fn forget(&mut self) {
        self.job.abandon();
        self.listing = None;
        self.player = None;
        self.listed_at = None;
    }

    pub fn start(&mut self, folder: PathBuf, env: &AppEnv) {
        let roots = env.roots.clone();
        let workers = env.workers.clone();
        let options =
            RecordOptions { global_gitignore: env.has_system_dialogs && !env.is_demo(), ..RecordOptions::default() };
        self.starting.start(&env.workers, move |_| Recorder::start(&folder, &roots, &options, move || workers.wake()));
    }

    pub fn stop(&mut self, env: &AppEnv) {
        if let Some(recorder) = self.recorder.take() {
            self.stopping
                .start(&env.workers, |_| Ok(format!("Recorded {}", text::count(recorder.stop()?.changes, "change"))));
        }
    }

    /// The progress of a recorder that is starting or stopping.
    pub fn progress(&self) -> Option<&Progress> {
        self.starting.progress().or(self.stopping.progress())
    }

    pub fn poll(&mut self, env: &mut AppEnv, visibility: Visibility) {
        if let Some(started) = self.starting.poll() {
            match started {
                Ok(recorder) => self.recorder = Some(recorder),
                Err(error) => env.toasts.push(error_text(&error)),
            }
            self.listed_at = None;
        }
        if let Some(stopped) = self.stopping.poll() {
            env.toast_result(stopped);
            self.listed_at = None;
        }
        let status = self.recorder.as_ref().map(Recorder::status).unwrap_or_default();
        if status.ended {
            self.stop(env);
        }
        if let Some(Ok(listing)) = self.job.poll() {
            self.listing = Some(listing);
        }
        if visibility == Visibility::Hidden || self.player.is_some() {
            self.listed_at = None;
        } else if !self.job.is_running() && self.listed_at != Some(status.changes) {
            self.listed_at = Some(status.changes);
            let roots = env.roots.clone();
            self.job.start(&env.workers, move |_| Ok(recording::list(&roots)));
        }
        if let Some(player) = &mut self.player {
            player.poll(env);
        }
    }
}
