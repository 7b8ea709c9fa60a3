//! The sample sessions.

use crate::support::{Home, files_below};

#[test]
fn the_same_clock_gives_the_same_files() {
    let [first, second] = [Home::demo(), Home::demo()].map(|home| files_below(home.path()));
    // Ten Claude sessions, a subagent's log, four chats, two files for each of two workspaces and for a log of events,
    // and a recording.
    assert_eq!(first.len(), 22);
    assert!(first == second);
}
