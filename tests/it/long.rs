//! Other people's long sessions, which are not in this repository.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::samples::public_files;
use crate::support::{Home, arg, claude, codex, column, copilot, events, items, number};

/// Each long sample, stored in a home of its own.
pub fn stored(folder: &str) -> impl Iterator<Item = (PathBuf, Home, PathBuf)> {
    public_files(&format!("long/public/{folder}")).into_iter().map(move |sample| {
        let home = Home::new();
        let content = fs::read(&sample).unwrap();
        let path = match folder {
            "claude" => claude::store(&home, content),
            "codex" => codex::store(&home, sample.file_stem().unwrap().to_str().unwrap(), content),
            "copilot-cli" => events::store(&home, content),
            _ => copilot::store_as(&home, &format!("{}.json", copilot::ID), content),
        };
        (sample, home, path)
    })
}

fn all() -> impl Iterator<Item = (PathBuf, Home, PathBuf)> {
    ["claude", "codex", "copilot-cli", "copilot"].into_iter().flat_map(stored)
}

fn measured(home: &Home, session: &Path) -> Value {
    home.json(&["show", arg(session), "--estimator", "model"])
}

fn prompts_in_context(shown: &Value) -> Value {
    column(&items(&shown["turns"]).iter().filter(|turn| turn["inContext"] == true).cloned().collect(), "prompt")
}

#[test]
#[ignore = "needs THREADTRIM_SAMPLES"]
fn public_long_sessions_clone_under_every_preset_as_forecast() {
    for (sample, home, path) in all() {
        for preset in ["light", "balanced", "minimal"] {
            let (answer, clone) = home.clone_of(&path, &["--preset", preset, "--estimator", "model"]);
            assert_eq!(
                measured(&home, &clone)["contextTokens"],
                answer["stats"]["clonedTokens"],
                "{sample:?}, {preset}"
            );
            assert_eq!(home.json(&["check", arg(&clone)])["ok"], true, "{sample:?}, {preset}");
        }
    }
}

#[test]
#[ignore = "needs THREADTRIM_SAMPLES"]
fn public_long_sessions_fit_within_5_percent_below_their_budget() {
    for (sample, home, path) in all() {
        let plain = measured(&home, &home.clone_of(&path, &[]).1);
        let fixed = number(&plain["fixedTokens"]);
        let whole = number(&plain["contextTokens"]);
        // One sample is a greeting, which is shorter than the note that explains a cut.
        for percent in [50, 25].into_iter().filter(|_| whole > fixed + 2000) {
            let budget = fixed + (whole - fixed) * percent / 100;
            let shown = measured(&home, &home.clone_of(&path, &["--fit", &budget.to_string()]).1);
            let size = number(&shown["contextTokens"]);
            assert!(size <= budget && size * 100 >= budget * 95, "{sample:?}: {size} for {budget}");
            if percent == 50 {
                assert_eq!(prompts_in_context(&shown), prompts_in_context(&plain), "{sample:?}");
            }
        }
    }
}
