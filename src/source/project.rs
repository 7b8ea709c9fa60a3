//! Projects, which gather the sessions of one working folder from all stores of a source.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::SessionFile;
use crate::model::{SourceKind, Store};
use crate::text;

const NO_FOLDER: &str = "(No folder)";

/// The sessions that one source has for a working folder.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Project {
    /// The client.
    pub source: SourceKind,
    /// Its name in the client's storage: Claude's encoded path, or VS Code's hash. A store that has no such name
    /// gives a hash of the path.
    pub folder: String,
    /// The folder that the user works in.
    pub path: String,
    /// Where its sessions lie. Only its store knows what a place holds.
    #[serde(skip)]
    pub(crate) places: Vec<(&'static Store, PathBuf)>,
    /// The archive's copies of its sessions, each with the session's id.
    #[serde(skip)]
    pub(crate) archived: Vec<(&'static Store, String, PathBuf)>,
}

impl Project {
    pub(crate) fn new(store: &'static Store, folder: String, path: String, places: Vec<PathBuf>) -> Self {
        let places = places.into_iter().map(|place| (store, place)).collect();
        Self { source: store.source, folder, path, places, archived: Vec::new() }
    }

    /// The projects of a store that has no names for them, from the working folder and the place of each session.
    pub(super) fn by_folder(
        store: &'static Store,
        sessions: impl IntoIterator<Item = (Option<String>, PathBuf)>,
    ) -> Vec<Self> {
        let mut by_path = BTreeMap::<String, Vec<PathBuf>>::new();
        for (cwd, place) in sessions {
            by_path.entry(cwd.unwrap_or_else(|| NO_FOLDER.to_owned())).or_default().push(place);
        }
        let name = |path: &str| text::hex(&Sha256::digest(path)[..16]);
        by_path.into_iter().map(|(path, places)| Self::new(store, name(&path), path, places)).collect()
    }

    /// The archive's copies of the sessions that the client no longer has. `live` holds the ids of those that it has.
    pub(crate) fn archived_files(&self, live: &HashSet<String>) -> Vec<(&'static Store, SessionFile)> {
        let lost = self.archived.iter().filter(|(_, id, _)| !live.contains(id));
        let file = |(store, id, path): &(&'static Store, String, PathBuf)| {
            Some((*store, super::session_file(id.clone(), path.clone(), &mut Vec::new())?))
        };
        lost.filter_map(file).collect()
    }

    /// The client's files that may be sessions, each with its store.
    pub(crate) fn files(&self, warnings: &mut Vec<String>) -> Vec<(&'static Store, SessionFile)> {
        let mut found = Vec::new();
        for (store, place) in &self.places {
            found.extend(store.backend().files(place, warnings).into_iter().map(|file| (*store, file)));
        }
        found
    }

    /// The project's first place in a store.
    pub(crate) fn place_in(&self, store: &Store) -> Option<&Path> {
        self.places.iter().find(|(own, _)| *own == store).map(|(_, place)| place.as_path())
    }

    /// When a session was last added to the project.
    pub(crate) fn modified(&self) -> Option<std::time::SystemTime> {
        self.places.iter().filter_map(|(_, place)| place.metadata().ok()?.modified().ok()).max()
    }

    /// The path with its drive letter in lower case. VS Code writes it so, and other programs do not.
    fn comparable_path(&self) -> String {
        match self.path.split_once(':') {
            Some((drive, rest)) if drive.len() == 1 => format!("{}:{rest}", drive.to_ascii_lowercase()),
            _ => self.path.clone(),
        }
    }
}

/// Joins the projects of one store to those of another with the same path, whose folder names stay.
pub(crate) fn merge_projects(joining: Vec<Project>, into: &mut Vec<Project>) {
    let mut by_path = foldhash::HashMap::<String, Vec<usize>>::default();
    for (index, project) in into.iter().enumerate() {
        by_path.entry(project.comparable_path()).or_default().push(index);
    }
    for mut project in joining {
        // One path can own several workspaces, and then the latest is the one in use.
        let same = by_path.get(&project.comparable_path()).into_iter().flatten();
        match same.copied().max_by_key(|&index| into[index].modified()) {
            Some(index) => into[index].places.append(&mut project.places),
            None => into.push(project),
        }
    }
}
