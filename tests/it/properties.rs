//! What holds for every session and recipe, and for every damaged file. Seeded, so that a failure repeats.

use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};
use threadtrim::ErrorCode;
use threadtrim::clone::{CloneOptions, Cloned, Destination};
use threadtrim::model::Conversation;
use threadtrim::plan::{Planner, Recipe};
use threadtrim::recording::Recording;
use threadtrim::summarize::Summarizer;
use threadtrim::tokens::{Estimator, Ledger};

use crate::support::script::{self, Step, steps};
use crate::support::{Home, fixture, seeded};

fn planners(home: &Home, steps: &[Step]) -> Vec<Planner> {
    script::in_every_store(home, steps).iter().map(|stored| Planner::new(open(home, &stored.path).unwrap())).collect()
}

pub fn open(home: &Home, path: &Path) -> threadtrim::Result<Conversation> {
    threadtrim::catalog::open(&home.roots(), path, &Default::default())
}

pub fn recipes() -> impl Strategy<Value = Recipe> {
    let percent = || prop_oneof![Just(0.0), 0.0..100.0];
    (percent(), percent(), percent(), any::<[bool; 6]>()).prop_map(|(strip, stub, drop, flags)| {
        let mut recipe = Recipe::default();
        recipe.strip_tools = strip;
        recipe.stub_tools = stub;
        recipe.drop_oldest = drop;
        [
            recipe.strip_thinking,
            recipe.strip_images,
            recipe.drop_cancelled,
            recipe.keep_prompts,
            recipe.restore_compacted,
            _,
        ] = flags;
        if flags[5] {
            recipe.bands = vec!["0-30:heavy-compress".parse().unwrap(), "30-80:compress".parse().unwrap()];
        }
        recipe
    })
}

fn write(home: &Home, planner: &Planner, recipe: &Recipe) -> threadtrim::Result<(Cloned, PathBuf)> {
    let mut options = CloneOptions::default();
    let path = home.path().join("clone.json");
    options.recipe = recipe.clone();
    options.estimator = Estimator::Model;
    options.destination = Destination::File { path: path.clone(), replace: true };
    threadtrim::clone::create(
        planner,
        &options,
        &Summarizer::offline(Default::default()),
        &home.roots(),
        &Default::default(),
    )
    .map(|cloned| (cloned, path))
}

/// The budget that leaves a share of what lies above the fixed overhead.
pub fn budget(planner: &Planner, share: f64) -> u64 {
    let before = planner.plan(&Recipe::default(), Estimator::Model).unwrap().forecast.before;
    before.fixed() + ((before.total() - before.fixed()) as f64 * share) as u64
}

/// A budget may be too small. No other failure is expected.
#[track_caller]
pub fn if_it_fits<T>(result: threadtrim::Result<T>) -> Option<T> {
    result.map_err(|error| assert_eq!(error.code(), ErrorCode::CannotFit, "{error}")).ok()
}

/// Replaces, in a JSON value, the member or item that `path` leads to.
fn replace(value: &mut Value, path: &[Index], with: &Value) {
    let inner = match (&mut *value, path.first()) {
        (Value::Object(members), Some(at)) if !members.is_empty() => {
            let at = at.index(members.len());
            members.values_mut().nth(at)
        }
        (Value::Array(items), Some(at)) if !items.is_empty() => Some(at.get_mut(items)),
        _ => None,
    };
    match inner {
        Some(inner) => replace(inner, &path[1..], with),
        None => *value = with.clone(),
    }
}

type Damage = (Vec<(Index, Vec<Index>, Value)>, Vec<(Index, u8)>);

fn damage() -> impl Strategy<Value = Damage> {
    let values = json!([null, -1, 1.5, 4e9, u64::MAX, "", "user", [], [[]], {}, [{"type": "text"}], true]);
    let values = proptest::sample::select(values.as_array().unwrap().clone());
    let swap = (any::<Index>(), proptest::collection::vec(any::<Index>(), 1..8), values);
    (proptest::collection::vec(swap, 0..12), proptest::collection::vec(any::<(Index, u8)>(), 0..3))
}

fn damaged(sample: &str, (swaps, flips): &Damage) -> Vec<u8> {
    let clean = std::fs::read(fixture(sample)).unwrap();
    let mut records: Vec<Value> = serde_json::Deserializer::from_slice(&clean).into_iter().flatten().collect();
    for (record, path, with) in swaps {
        replace(record.get_mut(&mut records), path, with);
    }
    let mut bytes = records.iter().map(|record| format!("{record}\n")).collect::<String>().into_bytes();
    for (at, byte) in flips {
        *at.get_mut(&mut bytes) = *byte;
    }
    bytes
}

const CHATS: [&str; 8] = [
    "codex/sessions/2026/12/25/rollout-2026-12-25T16-53-21-01a2ae1f-1250-7eb1-8192-dd25734f58c2.jsonl",
    "codex/sessions/2026/12/25/rollout-2026-12-25T17-05-07-01a2ae29-d7a5-7672-a649-a6fa350551bd.jsonl",
    "copilot-events/session-state/565e5309-0ebc-4a37-b3cd-5dd46bdccd33/events.jsonl",
    "copilot-events/session-state/bcf1becd-05d5-4ca0-ac4b-c02f5d6ea1ed/events.jsonl",
    "claude/projects/-home-dev-shop/c69eaaf2-9c33-4b64-bbde-4f63542d1f31.jsonl",
    "claude/projects/-home-dev-shop/3307b33f-75a8-4edb-bb76-b7ff9dd4de3a.jsonl",
    "copilot/User/workspaceStorage/1c9bf8005b2b819c58fb795373834ce9/chatSessions/0b7b413d-579b-4815-9bbd-eb7e21726816.jsonl",
    "copilot/User/workspaceStorage/57afd63072a74bc9a9550477e3500d4d/chatSessions/96c1ab8f-5518-449a-8740-8c8797b74e08.json",
];

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn a_clone_is_sound_and_measures_what_was_forecast(
        steps in steps(), mut recipe in recipes(), share in proptest::option::of(0.0..1.0),
    ) {
        let home = Home::new();
        for stored in script::in_every_store(&home, &steps) {
            let planner = &Planner::new(open(&home, &stored.path).unwrap());
            recipe.fit = share.map(|share| budget(planner, share));
            match write(&home, planner, &recipe) {
                Ok((cloned, path)) => {
                    let clone = open(&home, &path).unwrap();
                    prop_assert_eq!(Ledger::new(&clone, Estimator::Model).context.total(), cloned.forecast.after.total());
                    prop_assert_eq!(&clone.problems, &[]);
                    prop_assert!(recipe.fit.is_none_or(|budget| cloned.forecast.after.total() <= budget));
                    (stored.assert_sound)(&path);
                }
                Err(error) => prop_assert_eq!(error.code(), ErrorCode::CannotFit, "{}", error),
            }
        }
    }

    #[test]
    fn a_smaller_budget_never_gives_a_larger_clone(steps in steps()) {
        for planner in planners(&Home::new(), &steps) {
            let sizes = (0..=40).map(|step| {
                let mut recipe = Recipe::default();
                recipe.fit = Some(budget(&planner, f64::from(step) / 40.0));
                if_it_fits(planner.plan(&recipe, Estimator::Model)).map(|plan| plan.forecast.after.total())
            });
            let sizes: Vec<_> = sizes.collect();
            prop_assert!(sizes.is_sorted(), "{:?}", sizes);
        }
    }

    #[test]
    fn a_pinned_turn_keeps_its_text(steps in steps(), mut recipe in recipes(), pick: Index, share in 0.3..1.0) {
        let home = Home::new();
        for planner in planners(&home, &steps) {
            let original = planner.conversation();
            let turns: Vec<_> = original.turns.iter().filter(|t| t.number().is_some() && original.in_context(t)).collect();
            // A compaction may have left no prompt in context.
            let Some(&pinned) = turns.get(pick.index(turns.len().max(1))) else { continue };
            recipe.pin = pinned.number().unwrap().to_string().parse().unwrap();
            recipe.fit = Some(budget(&planner, share));
            let Some((_, path)) = if_it_fits(write(&home, &planner, &recipe)) else { continue };
            let clone = open(&home, &path).unwrap();
            let is_sent = |block: &&threadtrim::model::Block| {
                use threadtrim::model::Content::{Prompt, Reply, Tool};
                block.in_context() && matches!(block.content, Prompt(_) | Reply(_) | Tool(_))
            };
            for block in original.blocks_of(pinned).iter().filter(is_sent) {
                prop_assert!(clone.blocks.iter().any(|kept| kept.text().get() == block.text().get()), "{:?}", block);
            }
        }
    }

    #[test]
    fn a_damaged_session_is_refused_or_clones_without_problems(damage in damage(), recipe in recipes()) {
        let home = Home::new();
        for sample in CHATS {
            match open(&home, &home.write("damaged", damaged(sample, &damage))) {
                Ok(session) => if let Err(error) = write(&home, &Planner::new(session), &recipe) {
                    // Nothing may be left to clone. Any other failure is a clone that did not read back sound.
                    prop_assert_eq!(error.code(), ErrorCode::InvalidRequest, "{}: {}", sample, error);
                },
                Err(error) => prop_assert_eq!(error.code(), ErrorCode::Unreadable, "{}: {}", sample, error),
            }
        }
    }

    #[test]
    fn a_damaged_recording_is_refused_or_replays_to_its_end(damage in damage()) {
        let home = Home::new();
        for sample in ["all-kinds.w.json", "unicode.w.json", "restart.workspaceRecording.jsonl"] {
            let path = home.write("damaged", damaged(&format!("recordings/made/{sample}"), &damage));
            match Recording::open(&path) {
                Ok(recording) => for step in 0..recording.operations().len() {
                    prop_assert!(recording.state_after(step).is_some());
                },
                Err(error) => prop_assert_eq!(error.code(), ErrorCode::Unreadable, "{}: {}", sample, error),
            }
        }
    }
}
