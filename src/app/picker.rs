//! The system's file dialogs.

use std::path::{Path, PathBuf};

use rfd::{AsyncFileDialog, FileHandle};

use super::job::{Job, Workers};

/// One file dialog at a time. With no dialog backend it answers as if cancelled, so offer a path field beside it.
#[derive(Default)]
pub struct Picker(Job<Option<PathBuf>>);

impl Picker {
    /// Asks for an existing file.
    pub fn open_file(&mut self, workers: &Workers, title: &str) {
        self.ask(workers, || AsyncFileDialog::new().set_title(title).pick_file());
    }

    /// Asks for an existing folder.
    pub fn open_folder(&mut self, workers: &Workers, title: &str) {
        self.ask(workers, || AsyncFileDialog::new().set_title(title).pick_folder());
    }

    /// Asks where to save. The dialog confirms before it names an existing file.
    pub fn save_file(&mut self, workers: &Workers, title: &str, suggestion: &Path) {
        let mut dialog = AsyncFileDialog::new().set_title(title);
        if let Some(folder) = suggestion.parent().filter(|folder| folder.is_absolute()) {
            dialog = dialog.set_directory(folder);
        }
        if let Some(name) = suggestion.file_name() {
            dialog = dialog.set_file_name(name.to_string_lossy());
        }
        self.ask(workers, || dialog.save_file());
    }

    /// The chosen path, once.
    pub fn poll(&mut self) -> Option<PathBuf> {
        self.0.poll()?.ok()?
    }

    /// Whether a dialog is showing.
    pub fn is_open(&self) -> bool {
        self.0.is_running()
    }

    // macOS wants the dialog started on the main thread; only the waiting moves to a worker.
    fn ask<F>(&mut self, workers: &Workers, start: impl FnOnce() -> F)
    where
        F: Future<Output = Option<FileHandle>> + Send + 'static,
    {
        if !self.is_open() {
            let answer = start();
            self.0.start(workers, move |_| Ok(pollster::block_on(answer).map(|file| file.path().to_owned())));
        }
    }
}
