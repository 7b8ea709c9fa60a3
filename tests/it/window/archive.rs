//! The archive and Codex in the window.

use std::fs;
use std::time::{Duration, SystemTime};

use super::App;
use crate::support::claude::Log;
use crate::support::codex::{self, Rollout};
use crate::support::{Home, NOW, items};

fn archived(home: &Home) -> usize {
    items(&home.json(&["archive", "list"])["sessions"]).len()
}

#[test]
fn a_session_near_its_clean_up_is_kept_marked_and_restored() {
    let home = Home::new();
    let path = Log::working(2).store(&home);
    home.write("claude/settings.json", r#"{"cleanupPeriodDays": 14}"#);
    let now = SystemTime::UNIX_EPOCH
        + Duration::from_secs(NOW.parse::<jiff::Timestamp>().unwrap().as_second().unsigned_abs());
    fs::File::options().write(true).open(&path).unwrap().set_modified(now - Duration::from_secs(10 * 86_400)).unwrap();
    App::on(&home, &path).shows("Last active 10 days ago, and Claude Code deletes a session after 14");
    let mut app = App::new(&home);
    app.shows("Expiring\n").click("Expiring (1)").click("More for Prompt 1").click("Keep in the archive");
    app.shows("Kept in the archive").shows("No session matches");
    fs::remove_file(&path).unwrap();
    App::new(&home).shows("Archived");
    let entry = home.json(&["archive", "list"])["sessions"][0]["path"].take();
    App::on(&home, entry.as_str().unwrap().as_ref()).shows("Only the archive has").click("Restore").shows("Restored");
    assert_eq!(fs::read_to_string(path).unwrap(), Log::working(2).text());
}

#[test]
fn every_session_is_kept_once_the_setting_is_on() {
    let home = Home::new();
    Log::working(1).store(&home);
    let mut app = App::new(&home);
    app.click("Settings");
    assert_eq!(archived(&home), 0);
    app.click("Keep every session whenever Threadtrim runs");
    crate::support::wait_until(|| archived(&home) == 1);
}

#[test]
fn an_open_codex_thread_follows_its_growth_and_a_rewind() {
    let home = Home::new();
    let first = Rollout::default().prompt("Open on Saturdays").reply("Very well");
    let mut app = App::on(&home, &first.store(&home));
    app.shows("Very well");
    first.clone().prompt("And Mondays").reply("Mondays too").store(&home);
    app.shows("Mondays too");
    let rewound =
        Rollout::default().based_on(codex::ID, first.text().len()).prompt("Sundays instead").reply("Sundays then");
    codex::store(&home, &format!("{}_c0dec000-0000-4000-8000-000000000002", codex::ID), rewound.text());
    app.shows("Sundays then");
}
