//! Threadtrim inside Copilot CLI: an extension whose `/trim` switches to a clone.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{CopilotEventsBackend, STORE, discover};
use crate::source::plugin_host::{self, Event, HostFacts, PluginHost, Request};
use crate::source::{self, Backend, ReadDepth};
use crate::{Progress, Result, Roots};

static FACTS: HostFacts = HostFacts {
    store: &STORE,
    program: "copilot",
    home_variable: "COPILOT_HOME",
    install_verb: "install",
    remove_verb: "uninstall",
    after_install: "From its next start, /trim in Copilot CLI switches to a trimmed clone of the session. VS Code loads \
        no such extension.",
};

pub struct CopilotHost;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TrimCommand {
    session_id: Uuid,
}

impl PluginHost for CopilotHost {
    fn facts(&self) -> &'static HostFacts {
        &FACTS
    }

    fn home(&self, roots: &Roots) -> PathBuf {
        roots.copilot.clone()
    }

    fn files(&self, command: &[String]) -> Vec<(&'static str, String)> {
        let extension = plugin_host::script(include_str!("../../../assets/plugin/copilot.mjs"), command);
        vec![("extensions/threadtrim/extension.mjs", extension)]
    }

    fn read_event<'a>(&self, json: &'a str, roots: &Roots, progress: &Progress) -> Result<Event<'a>> {
        let TrimCommand { session_id } = plugin_host::parse_event(json)?;
        let storage = self.home(roots).join(discover::STORAGE);
        let log = CopilotEventsBackend.session_paths(&storage, &session_id.to_string(), roots).log;
        Ok(Event { session: source::read(&log, ReadDepth::Full, progress)?, request: Request::Clone })
    }

    fn answer(&self, clone_id: Option<Value>, line: &str) -> Value {
        json!({"sessionId": clone_id, "line": line})
    }
}
