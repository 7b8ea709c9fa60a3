//! Threadtrim inside Claude Code: a mod that answers each compaction with a trimmed history.

mod catch_up;
mod event;
mod history;

use std::path::PathBuf;

use serde_json::{Value, json};

use self::event::CompactEvent;
use self::history::ClaudeHistory;
use super::STORE;
use crate::source::plugin_host::{self, Event, HostFacts, PluginHost, Request, RunClient};
use crate::{Progress, Result, Roots};

/// The first release that loads mods.
const OLDEST_VERSION: [u32; 3] = [2, 1, 287];

static FACTS: HostFacts = HostFacts {
    store: &STORE,
    program: "claude",
    home_variable: "CLAUDE_CONFIG_DIR",
    install_verb: "install",
    remove_verb: "uninstall",
    after_install: "From its next start, Claude Code trims each session in place of summarising it. /trim does it at once.",
};

pub struct ClaudeHost;

impl PluginHost for ClaudeHost {
    fn facts(&self) -> &'static HostFacts {
        &FACTS
    }

    fn home(&self, roots: &Roots) -> PathBuf {
        roots.claude.clone()
    }

    fn files(&self, command: &[String]) -> Vec<(&'static str, String)> {
        vec![
            ("hooks/hooks.json", format!("{:#}\n", json!({"modules": ["./register.js"]}))),
            ("skills/trim/SKILL.md", include_str!("../../../../assets/plugin/trim-skill.md").to_owned()),
            ("hooks/register.js", plugin_host::script(include_str!("../../../../assets/plugin/claude.js"), command)),
        ]
    }

    fn obstacle(&self, run_client: RunClient) -> Result<Option<String>> {
        let printed = run_client(&["--version"])?;
        let version = printed.split_whitespace().next().unwrap_or_default();
        let numbers: Vec<u32> = version.split(['.', '-']).map_while(|number| number.parse().ok()).collect();
        if !numbers.is_empty() && numbers.as_slice() < OLDEST_VERSION.as_slice() {
            let [major, minor, patch] = OLDEST_VERSION;
            return Ok(Some(format!(
                "Claude Code {version} loads no mods. Update it to {major}.{minor}.{patch} or later"
            )));
        }
        // In an empty folder this always fails, and says whether it is for want of a mod or because mods are off.
        let printed = run_client(&["plugin", "test"]).unwrap_or_else(|error| error.to_string());
        let cause =
            "Claude Code has mods switched off, by the setting disableAllHooks or by your organisation's policy";
        Ok(printed.contains("turned off").then(|| cause.to_owned()))
    }

    fn read_event<'a>(&self, json: &'a str, roots: &Roots, progress: &Progress) -> Result<Event<'a>> {
        let event: CompactEvent = plugin_host::parse_event(json)?;
        let (session, lagging) = catch_up::read_session(&event, roots, progress)?;
        Ok(Event { session, request: Request::History(Box::new(ClaudeHistory { event, lagging })) })
    }

    fn answer(&self, messages: Option<Value>, line: &str) -> Value {
        json!({"messages": messages, "line": line})
    }
}
