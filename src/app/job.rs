//! Slow work, off the thread that draws.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use poll_promise::Promise;

use crate::{Error, ErrorCode, Progress, Result};

/// What every job of one window shares: a way to wake it, and a count of running threads.
#[derive(Clone)]
pub struct Workers {
    ctx: egui::Context,
    running: Arc<AtomicUsize>,
}

impl Workers {
    pub fn new(ctx: &egui::Context) -> Self {
        Self { ctx: ctx.clone(), running: Arc::default() }
    }

    /// Asks for a frame, from any thread.
    pub fn wake(&self) {
        self.ctx.request_repaint();
    }

    pub fn wake_after(&self, wait: std::time::Duration) {
        self.ctx.request_repaint_after(wait);
    }

    /// Hands a picture to the renderer, from any thread.
    pub fn texture(&self, picture: egui::ColorImage) -> egui::TextureHandle {
        self.ctx.load_texture("picture", picture, egui::TextureOptions::LINEAR)
    }

    /// Whether any job's thread is still at work, abandoned ones included.
    pub fn is_busy(&self) -> bool {
        self.running.load(Ordering::SeqCst) > 0
    }

    /// The work is boxed so that the code of starting a thread is compiled once, and not for each kind of job.
    fn spawn(&self, work: Box<dyn FnOnce() + Send>) -> Result<()> {
        let workers = self.clone();
        self.running.fetch_add(1, Ordering::SeqCst);
        let spawned = std::thread::Builder::new().name("job".into()).spawn(move || {
            work();
            workers.wake();
            workers.running.fetch_sub(1, Ordering::SeqCst);
        });
        if let Err(error) = spawned {
            self.running.fetch_sub(1, Ordering::SeqCst);
            return Err(Error::new(ErrorCode::Io, format!("cannot start a thread: {error}")));
        }
        Ok(())
    }
}

/// A slot for one piece of slow work. Only the latest answer comes out: starting again, or dropping the slot,
/// cancels the earlier work and discards its answer.
pub struct Job<T: Send + 'static>(Option<RunningJob<T>>);

struct RunningJob<T: Send + 'static> {
    promise: Promise<Result<T>>,
    progress: Progress,
}

impl<T: Send + 'static> Default for Job<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Send + 'static> Job<T> {
    /// A slot whose work has started.
    pub fn spawn(workers: &Workers, work: impl FnOnce(&Progress) -> Result<T> + Send + 'static) -> Self {
        let mut job = Self::default();
        job.start(workers, work);
        job
    }

    /// Runs `work` on a thread of its own, and wakes the window when it ends. A panic comes back as an error.
    pub fn start(&mut self, workers: &Workers, work: impl FnOnce(&Progress) -> Result<T> + Send + 'static) {
        self.abandon();
        let progress = Progress::default();
        let worker_progress = progress.clone();
        let (sender, promise) = Promise::new();
        // A promise whose sender was dropped panics when it is polled, so every path must give an answer.
        let spawned = workers.spawn(Box::new(move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| work(&worker_progress)));
            sender.send(outcome.unwrap_or_else(|panic| Err(panic_error(&*panic))));
        }));
        let promise = match spawned {
            Ok(()) => promise,
            Err(error) => Promise::from_ready(Err(error)),
        };
        self.0 = Some(RunningJob { promise, progress });
    }

    /// Takes the answer, if the work has ended. Each answer is returned once.
    pub fn poll(&mut self) -> Option<Result<T>> {
        let RunningJob { promise, progress } = self.0.take()?;
        match promise.try_take() {
            Ok(answer) => Some(answer),
            Err(promise) => {
                self.0 = Some(RunningJob { promise, progress });
                None
            }
        }
    }

    /// Whether an answer is still to be taken.
    pub fn is_running(&self) -> bool {
        self.0.is_some()
    }

    /// The running work's counter and cancel flag. Cancelling through it still delivers the answer.
    pub fn progress(&self) -> Option<&Progress> {
        self.0.as_ref().map(|running| &running.progress)
    }

    /// Cancels the work and forgets its answer.
    pub fn abandon(&mut self) {
        if let Some(running) = self.0.take() {
            running.progress.cancel();
        }
    }
}

impl<T: Send + 'static> Drop for Job<T> {
    fn drop(&mut self) {
        self.abandon();
    }
}

fn panic_error(panic: &(dyn std::any::Any + Send)) -> Error {
    let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
    Error::new(ErrorCode::Io, format!("a bug in Threadtrim stopped this work: {}", text.unwrap_or("no message")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finish<T: Send>(job: &mut Job<T>, workers: &Workers) -> Result<T> {
        while workers.is_busy() {
            std::thread::yield_now();
        }
        job.poll().unwrap()
    }

    #[test]
    fn a_panic_comes_back_as_an_error() {
        let mut job = Job::<()>::default();
        let workers = Workers::new(&egui::Context::default());
        job.start(&workers, |_| panic!("out of cheese"));
        assert!(finish(&mut job, &workers).unwrap_err().to_string().contains("out of cheese"));
        assert!(job.poll().is_none());
    }

    #[test]
    fn a_restart_cancels_the_earlier_work_and_drops_its_answer() {
        let mut job = Job::default();
        let workers = Workers::new(&egui::Context::default());
        job.start(&workers, |progress| {
            while !progress.is_cancelled() {
                std::thread::yield_now();
            }
            Ok("stale")
        });
        job.start(&workers, |_| Ok("fresh"));
        assert_eq!(finish(&mut job, &workers), Ok("fresh"));
    }
}
