//! Where each clone came from: one small file for each, in our own folder.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use uuid::Uuid;

use crate::files::{self, Existing};
use crate::model::Conversation;
use crate::model::lineage::Lineage;
use crate::plan::{Forecast, Planner, Recipe};
use crate::{Error, ErrorCode, Result, limits};

const VERSION: u64 = 1;

fn path(data: &Path, clone: Uuid) -> PathBuf {
    data.join("lineage").join(format!("{clone}.json"))
}

impl Lineage {
    pub(crate) fn new(planner: &Planner, recipe: &Recipe, forecast: &Forecast, now: Timestamp) -> Self {
        let parent = planner.conversation();
        Self {
            version: VERSION,
            parent_id: parent.id.clone(),
            parent_title: parent.display_title(),
            parent_path: std::path::absolute(&parent.path)
                .as_ref()
                .unwrap_or(&parent.path)
                .to_string_lossy()
                .into_owned(),
            created_at: now,
            recipe: recipe.clone(),
            estimator: forecast.estimator,
            original_tokens: forecast.before.total(),
            cloned_tokens: forecast.after.total(),
            calibration: planner.calibration(),
        }
    }

    /// Returns the file's path.
    pub(crate) fn save(&self, data: &Path, clone: Uuid) -> Result<PathBuf> {
        let path = path(data, clone);
        files::sweep_staged(path.parent().unwrap_or(data));
        files::write_json(&path, self, Existing::Refuse).map(|()| path)
    }

    /// Gives a session its lineage, if it is one of our clones under its own name or another.
    pub(crate) fn attach(data: &Path, conversation: &mut Conversation) {
        let id = conversation.id.parse().ok().or_else(|| conversation.stated_id.as_ref()?.parse().ok());
        let Some(path) = id.map(|id| path(data, id)) else { return };
        let read = |text: String| serde_json::from_str(&text).map_err(|cause| Error::unreadable(&path, cause));
        match files::read_text(&path, limits::SMALL_FILE_BYTES).and_then(read) {
            Ok(lineage) => conversation.lineage = Some(lineage),
            Err(error) if error.code() == ErrorCode::NotFound || !path.exists() => {}
            Err(error) => conversation.warnings.push(format!("the clone's lineage is lost: {error}")),
        }
    }
}
