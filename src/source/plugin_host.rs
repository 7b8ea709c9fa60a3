//! What Threadtrim's plugin needs to know of each client: how it is installed there, and what the two say to each other.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{claude, codex, copilot_events};
use crate::model::{Conversation, ItemId, SourceKind, Store};
use crate::plan::Plan;
use crate::{Error, Progress, Result, Roots, files, limits};

/// The plugin's name, and its folder in the marketplace.
pub const NAME: &str = "threadtrim";

/// The name of the marketplace, which is a folder of ours that offers this one plugin.
pub const MARKETPLACE: &str = "threadtrim-local";

/// The name by which the clients install the plugin.
pub const ID: &str = "threadtrim@threadtrim-local";

/// Runs the client's program with some arguments, and returns all that it printed.
pub type RunClient<'a> = &'a dyn Fn(&[&str]) -> Result<String>;

/// The facts about one client's plugins.
pub struct HostFacts {
    pub store: &'static Store,
    pub program: &'static str,
    /// The environment variable that names the client's folder.
    pub home_variable: &'static str,
    /// The words after `plugin` that install one and remove one.
    pub install_verb: &'static str,
    pub remove_verb: &'static str,
    /// What the plugin does, and what is left for the user to do, in sentences.
    pub after_install: &'static str,
}

pub trait PluginHost: Sync {
    fn facts(&self) -> &'static HostFacts;

    /// The client's own folder.
    fn home(&self, roots: &Roots) -> PathBuf;

    /// The files in the plugin's folder, beside its manifest. They run `command` for each event.
    fn files(&self, command: &[String]) -> Vec<(&'static str, String)>;

    /// Whether the client's settings have the plugin switched on.
    fn is_installed(&self, roots: &Roots) -> bool {
        let settings = files::read_text(&self.home(roots).join("settings.json"), limits::SMALL_FILE_BYTES);
        let settings: Option<Value> = settings.ok().and_then(|text| serde_json::from_str(&text).ok());
        settings.is_some_and(|settings| settings["enabledPlugins"][ID] == true)
    }

    /// Why the client could not load the plugin, if that is known.
    fn obstacle(&self, _run_client: RunClient) -> Result<Option<String>> {
        Ok(None)
    }

    /// What the user has yet to do before the installed plugin runs.
    fn pending_step(&self, _roots: &Roots) -> Option<&'static str> {
        None
    }

    /// Reads what the plugin has passed on, and the session that it is about.
    fn read_event<'a>(&self, json: &'a str, roots: &Roots, progress: &Progress) -> Result<Event<'a>>;

    /// What the plugin is to be told. `line` is for the user. Without an outcome, the client carries on as it would alone.
    fn answer(&self, outcome: Option<Value>, line: &str) -> Value;
}

pub struct Event<'a> {
    pub session: Conversation,
    pub request: Request<'a>,
}

/// What a client can take from its plugin.
pub enum Request<'a> {
    /// A history in place of the session's.
    History(Box<dyn HistoryWriter + 'a>),
    /// A text to follow its own summary.
    Digest,
    /// The id of a clone to switch to.
    Clone,
}

pub trait HistoryWriter {
    /// Whether the client compacts because the context is full, and not because the user asked it to.
    fn is_automatic(&self) -> bool;

    /// The blocks that can be handed back only if nothing is cut from them.
    fn pinned(&self, session: &Conversation) -> Vec<ItemId>;

    fn write(&self, session: &Conversation, plan: &Plan) -> Result<Value>;
}

impl SourceKind {
    pub(crate) fn plugin_host(self) -> &'static dyn PluginHost {
        match self {
            Self::Claude => &claude::plugin::ClaudeHost,
            Self::Copilot => &copilot_events::plugin::CopilotHost,
            Self::Codex => &codex::plugin::CodexHost,
        }
    }
}

/// Every file of the marketplace, by its path in the marketplace's folder. All three clients accept this one layout.
pub fn marketplace_files(host: &dyn PluginHost, command: &[String]) -> Vec<(PathBuf, String)> {
    let description = "Trims old tool output into files, so that a long session needs no summary";
    let marketplace = json!({
        "name": MARKETPLACE,
        "owner": {"name": "Threadtrim"},
        "plugins": [{"name": NAME, "source": format!("./{NAME}")}],
    });
    let manifest = json!({"name": NAME, "version": env!("CARGO_PKG_VERSION"), "description": description});
    let plugin = Path::new(NAME);
    let mut files = vec![
        (PathBuf::from(".claude-plugin/marketplace.json"), format!("{marketplace:#}\n")),
        (plugin.join(".claude-plugin/plugin.json"), format!("{manifest:#}\n")),
    ];
    files.extend(host.files(command).into_iter().map(|(path, content)| (plugin.join(path), content)));
    files
}

/// A script from `assets/plugin`, with its command filled in as a list of strings.
pub(super) fn script(template: &str, command: &[String]) -> String {
    template.replacen("THREADTRIM_COMMAND", &json!(command).to_string(), 1)
}

pub(super) fn parse_event<'a, T: serde::Deserialize<'a>>(json: &'a str) -> Result<T> {
    serde_json::from_str(json).map_err(|cause| Error::invalid(format!("the event has an unknown shape ({cause})")))
}
