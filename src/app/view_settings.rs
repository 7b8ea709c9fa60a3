//! How the window was last arranged. No command reads this, so it is a group of its own in the settings.

use serde::{Deserialize, Serialize};

use crate::settings::Settings;

const GROUP: &str = "view";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ViewSettings {
    pub chart_folded: bool,
    /// Whether the browser lists every source, in place of the one that the settings name.
    pub all_sources: bool,
}

impl ViewSettings {
    /// A group that cannot be read counts as absent.
    pub fn read(settings: &Settings) -> Self {
        settings.unknown.get(GROUP).and_then(|group| Self::deserialize(group).ok()).unwrap_or_default()
    }

    pub fn update(settings: &mut Settings, change: impl FnOnce(&mut Self)) {
        let before = Self::read(settings);
        let mut after = before;
        change(&mut after);
        if after != before {
            settings.unknown.insert(GROUP.to_owned(), serde_json::json!(after));
        }
    }
}
