//! Answers one call of a plugin: reads the session, plans, saves the cuts, and only then hands the result over.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{LastRun, digest};
use crate::clone::{self, CloneOptions};
use crate::cut_folder::{self, CutFolderWriter, TurnNumbering};
use crate::files::LiveFolder;
use crate::model::{Conversation, SourceKind};
use crate::plan::{Forecast, Plan, Planner, Recipe, Target};
use crate::settings::Setup;
use crate::source::plugin_host::{Event, HistoryWriter, Request};
use crate::summarize::{Config, Summarizer};
use crate::tokens::Estimator;
use crate::{Error, Progress, Result, catalog, json, text};

/// The version of what a plugin and this program say to each other. Every later release must go on speaking it.
pub const PROTOCOL: u64 = 1;

/// A trim must remove this much of the conversation, in percent, to be worth a new history.
const LEAST_SAVING: u64 = 20;

/// Where the context is full, a trim must also remove this much of the whole request, or the next would follow at once.
const LEAST_SAVING_WHEN_FULL: u64 = 15;

/// The folder of a digest's cuts, inside the session's own. A clone's `cut` folder there stays as it was written.
const DIGEST_FOLDER: &str = "digest";

/// What the client gets, and the line that the user sees.
struct Outcome {
    content: Value,
    line: String,
}

/// The JSON for the plugin. A failure is an answer too, which has the client carry on as it would without us.
pub fn answer(setup: &Setup, client: SourceKind, protocol: u64, event: &str, progress: &Progress) -> Value {
    let host = client.plugin_host();
    let roots = setup.roots();
    let folder = super::folder(&roots, client);
    // A record that cannot be saved only leaves `plugin status` out of date. The first is what a killed run leaves.
    let _ = LastRun::now(None, false, "No trim: it was stopped, or is still at work".to_owned()).save(&folder);
    let event = json::mend_surrogates(event);
    let read = if protocol > PROTOCOL {
        Err(Error::invalid("the plugin is from a later Threadtrim. Install it again"))
    } else {
        host.read_event(&event, &roots, progress)
    };
    let session_id = read.as_ref().ok().map(|event| event.session.id.clone());
    let (content, line) = match read.and_then(|event| handle(event, setup, progress)) {
        Ok(Outcome { content, line }) => (Some(content), line),
        Err(error) => (None, format!("No trim: {}", text::one_line(&error.to_string(), 400))),
    };
    let _ = LastRun::now(session_id, content.is_some(), line.clone()).save(&folder);
    host.answer(content, &line)
}

fn handle(Event { session, request }: Event, setup: &Setup, progress: &Progress) -> Result<Outcome> {
    let session = setup.with_chosen_window(catalog::complete(session, &setup.roots(), progress)?);
    match request {
        Request::History(writer) => trim_in_place(session, &*writer, setup, progress),
        Request::Digest => add_digest(session, setup, progress),
        Request::Clone => make_clone(session, setup, progress),
    }
}

fn trim_in_place(
    mut session: Conversation,
    writer: &dyn HistoryWriter,
    setup: &Setup,
    progress: &Progress,
) -> Result<Outcome> {
    let roots = setup.roots();
    cut_folder::adopt_own(&mut session, &roots);
    let folder = cut_folder::own(&session, &roots).ok_or_else(no_folder)?;
    let mut recipe = Recipe { pin_items: writer.pinned(&session).into_iter().collect(), ..Recipe::default() };
    let planner = Planner::for_target(Arc::new(session), Config::default(), Target::History);
    let mut plan = planner.plan_trim(&mut recipe, setup.settings.trim_share.0, progress)?;
    check_saving(&plan.forecast, writer.is_automatic())?;
    plan.point_note_to(Some(&folder));
    let content = writer.write(planner.conversation(), &plan)?;
    save_cuts(&planner, &plan, &folder, progress)?;
    Ok(Outcome { content, line: sizes(&plan.forecast, plan.cuts.len()) })
}

fn add_digest(session: Conversation, setup: &Setup, progress: &Progress) -> Result<Outcome> {
    if session.blocks.iter().all(|block| block.compacted_by.is_none()) {
        return Err(Error::invalid("the session's log has no turns that a summary replaced"));
    }
    let folder = cut_folder::own(&session, &setup.roots()).ok_or_else(no_folder)?.with_file_name(DIGEST_FOLDER);
    let mut recipe = Recipe { restore_compacted: true, ..Recipe::default() };
    let planner = Planner::for_target(Arc::new(session), Config::default(), Target::Digest);
    recipe.fit = Some(planner.digest_budget(&recipe, progress)?);
    let plan = planner.plan_with(&recipe, Estimator::Model, None, progress)?;
    save_cuts(&planner, &plan, &folder, progress)?;
    let digest = digest::write(planner.conversation(), &plan, &folder);
    let cuts = text::count(plan.cuts.len(), "cut");
    let line =
        format!("Added a digest of {} to the summary; {cuts} can be read back", text::bytes(digest.len() as u64));
    Ok(Outcome { content: json!(digest), line })
}

fn make_clone(session: Conversation, setup: &Setup, progress: &Progress) -> Result<Outcome> {
    let planner = Planner::new(session);
    let mut options = CloneOptions::default();
    let plan = planner.plan_trim(&mut options.recipe, setup.settings.trim_share.0, progress)?;
    check_saving(&plan.forecast, false)?;
    let cloned = clone::create(&planner, &options, &Summarizer::offline(Config::default()), &setup.roots(), progress)?;
    Ok(Outcome { content: json!(cloned.id), line: sizes(&cloned.forecast, cloned.cuts.len()) })
}

/// The size of the history that was planned from. The API's last count can be smaller than its blocks add up to, as after a
/// change of model, and then says nothing of what the plan saves.
fn size_before(forecast: &Forecast) -> u64 {
    let saved: u64 = forecast.savings.iter().map(|(_, tokens)| tokens).sum();
    let blocks_kept: u64 = forecast.blocks.iter().sum();
    forecast.before.total().max(forecast.after.fixed() + blocks_kept + saved)
}

fn check_saving(forecast: &Forecast, is_context_full: bool) -> Result<()> {
    let before = size_before(forecast);
    let removed = before.saturating_sub(forecast.after.total());
    let conversation = before - forecast.before.fixed();
    let mut least = conversation * LEAST_SAVING / 100;
    if is_context_full {
        least = least.max(before * LEAST_SAVING_WHEN_FULL / 100);
    }
    if removed > least {
        return Ok(());
    }
    Err(Error::invalid(format!("it would save only {} of {} tokens", text::tokens(removed), text::tokens(before))))
}

fn save_cuts(planner: &Planner, plan: &Plan, folder: &Path, progress: &Progress) -> Result<()> {
    let out = LiveFolder::open(folder)?;
    let original = planner.conversation();
    // Its warnings are of earlier cuts that are gone, which `check` reports too.
    CutFolderWriter { original, plan, folder, out: &out, numbering: TurnNumbering::Kept }.write(progress).map(drop)
}

fn sizes(forecast: &Forecast, cuts: usize) -> String {
    let before = text::tokens(size_before(forecast));
    let after = text::tokens(forecast.after.total());
    format!("Trimmed from {before} to {after} tokens; {} can be read back", text::count(cuts, "cut"))
}

fn no_folder() -> Error {
    Error::invalid("the session has no folder for its cuts")
}
