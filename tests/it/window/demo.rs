//! The sample sessions.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::support::Home;

fn files_below(folder: &Path, root: &Path, found: &mut BTreeMap<PathBuf, Vec<u8>>) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            files_below(&path, root, found);
        } else {
            found.insert(path.strip_prefix(root).unwrap().to_owned(), std::fs::read(&path).unwrap());
        }
    }
}

#[test]
fn the_same_clock_gives_the_same_files() {
    let [first, second] = [Home::new(), Home::new()].map(|home| {
        threadtrim::write_demo(&home.roots(), "2026-03-12T15:00:00Z".parse().unwrap()).unwrap();
        let mut found = BTreeMap::new();
        files_below(home.path(), home.path(), &mut found);
        found
    });
    // Ten Claude sessions, a subagent's log, four chats, and two files for each of two workspaces.
    assert_eq!(first.len(), 19);
    assert!(first == second);
}
