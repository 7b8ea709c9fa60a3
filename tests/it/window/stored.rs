//! A sample of each stored format opens whole. A new version adds a sample; the old ones stay.

use std::fs;

use threadtrim::recording::{RecordOptions, Recorder, Recording};

use super::App;
use crate::support::claude::{self, Log};
use crate::support::{Home, copilot, files_below, fixture, read_json};

#[test]
fn settings_v1_apply_and_are_saved_again_whole() {
    let home = Home::new();
    let sample = fixture("stored/settings-v1.json");
    let path = home.write("threadtrim/settings.json", fs::read(&sample).unwrap());
    let shown = home.show(&copilot::store(&home, &copilot::working(1)));
    assert!(shown["estimator"] == "model" && shown["windowTokens"] == 500_000, "{shown}");
    App::new(&home).shows("Tokens (model)").shows("CP\n").click("Chars");
    let mut expected = read_json(&sample);
    expected["estimator"] = "chars".into();
    assert_eq!(read_json(&path), expected);
}

#[test]
fn lineage_v1_is_shown_whole() {
    let home = Home::new();
    let sample = fixture("stored/lineage-v1.json");
    home.write(&format!("threadtrim/lineage/{}.json", claude::ID), fs::read(&sample).unwrap());
    let path = Log::working(1).store(&home);
    let mut shown = home.show(&path)["lineage"].take();
    let stored = read_json(&sample);
    // Options that came later are shown too, at their defaults.
    shown["recipe"].as_object_mut().unwrap().retain(|key, _| stored["recipe"].get(key).is_some());
    assert_eq!(shown, stored);
    App::on(&home, &path).shows("Cloned from").shows("What does a scone cost?");
}

#[test]
fn recording_v4_replays_and_is_continued() {
    let home = Home::new();
    let folder = home.write("orchard/count.py", "crates = 42\n").parent().unwrap().to_owned();
    let output = home.path().join("recording");
    let uri = url::Url::from_file_path(&folder).unwrap();
    for (name, content) in files_below(&fixture("stored/recording-v4")) {
        let content = String::from_utf8(content).unwrap().replace("file:///home/dev/orchard", uri.as_str());
        home.write(&format!("recording/{}", name.display()), content);
    }
    let mut options = RecordOptions::default();
    options.output = Some(output.clone());
    options.global_gitignore = false;
    Recorder::start(&folder, &home.roots(), &options, || {}).unwrap().stop().unwrap();
    let recording = Recording::open(&output).unwrap();
    let text = |step| String::from_utf16(&recording.state_after(step).unwrap().text.to_utf16()).unwrap();
    assert_eq!([text(1), text(recording.operations().len() - 1)], ["crates = 41  # 🍎\n", "crates = 42\n"]);
    assert_eq!((recording.bookmarks().len(), recording.documents().len()), (1, 1));
}
