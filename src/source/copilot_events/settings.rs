//! The settings that the client restores when it resumes a session, which a clone states again.

use std::collections::BTreeMap;

use bytes::Bytes;
use foldhash::HashSet;
use serde_json::{Map, Value};

use crate::json::lenient::Raw;

/// The members of `session.start` that later events can change. An event that omits one leaves it as it is.
const START_MEMBERS: [&str; 13] = [
    "selectedModel",
    "providerId",
    "reasoningEffort",
    "reasoningEffortModel",
    "reasoningEffortManaged",
    "reasoningSummary",
    "verbosity",
    "contextTier",
    "contextTierManaged",
    "autoTier",
    "autoTierManaged",
    "sessionLimits",
    "githubMcpToolConfig",
];

pub const PERMISSIONS: &str = "session.permissions_changed";
pub const TOOLS: &str = "tool_search.activated";
const MODE: &str = "session.mode_changed";
const AGENT: &str = "subagent.selected";

#[derive(Debug, Default)]
pub struct SessionSettings {
    /// What a clone's `session.start` says. The model is the one that was selected, which unlike the one in a reply
    /// has its provider's prefix.
    pub start: Map<String, Value>,
    /// The `data` of the last event of each type that sets something else.
    pub events: BTreeMap<&'static str, Bytes>,
    /// The `data` of each event that loaded deferred tools.
    pub tool_activations: Vec<Bytes>,
    /// The ids of the scheduled prompts that have not been cancelled.
    pub schedules: HashSet<String>,
}

impl SessionSettings {
    /// Takes any event of the main agent.
    pub fn add(&mut self, kind: &str, data: Raw) {
        let schedule = || data.parse::<Value>()["id"].to_string();
        match kind {
            "session.start" | "session.resume" | "session.model_change" | "session.session_limits_changed" => {
                self.update_start(data.parse());
            }
            TOOLS if data.json().starts_with('{') => {
                self.tool_activations.push(Bytes::copy_from_slice(data.json().as_bytes()));
            }
            "subagent.deselected" => _ = self.events.remove(AGENT),
            "session.schedule_created" => _ = self.schedules.insert(schedule()),
            "session.schedule_cancelled" => _ = self.schedules.remove(&schedule()),
            _ => {
                if let Some(kind) = [MODE, AGENT, PERMISSIONS].into_iter().find(|&known| known == kind)
                    && data.json().starts_with('{')
                {
                    self.events.insert(kind, Bytes::copy_from_slice(data.json().as_bytes()));
                }
            }
        }
    }

    fn update_start(&mut self, mut data: Map<String, Value>) {
        if let Some(model) = data.remove("newModel") {
            data.insert("selectedModel".to_owned(), model);
            // A provider belongs to the model that it was selected with.
            self.start.remove("providerId");
        }
        for key in START_MEMBERS {
            match data.remove(key) {
                Some(Value::Null) => _ = self.start.remove(key),
                Some(value) => _ = self.start.insert(key.to_owned(), value),
                None => {}
            }
        }
    }
}
