//! Threadtrim inside Codex: a hook that adds a digest after each summary.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{STORE, discover};
use crate::source::plugin_host::{self, Event, HostFacts, PluginHost, Request};
use crate::source::{self, ReadDepth, resume_instructions};
use crate::{Progress, Result, Roots, files, limits};

static FACTS: HostFacts = HostFacts {
    store: &STORE,
    program: "codex",
    home_variable: "CODEX_HOME",
    install_verb: "add",
    remove_verb: "remove",
    after_install: "After each of its summaries, Codex now gets a digest of the turns that the summary replaced.",
};

pub struct CodexHost;

#[derive(Deserialize)]
struct SessionStart {
    transcript_path: PathBuf,
}

impl CodexHost {
    fn config(&self, roots: &Roots) -> String {
        files::read_text(&self.home(roots).join("config.toml"), limits::SMALL_FILE_BYTES).unwrap_or_default()
    }
}

impl PluginHost for CodexHost {
    fn facts(&self) -> &'static HostFacts {
        &FACTS
    }

    fn home(&self, roots: &Roots) -> PathBuf {
        discover::home(roots)
    }

    fn files(&self, command: &[String]) -> Vec<(&'static str, String)> {
        // Codex runs a hook through the shell, and cuts its answer short unless the limit is 0.
        let command = resume_instructions::shell_line(command);
        let hook = json!({"type": "command", "command": command, "additionalContextLimit": 0});
        let hooks = json!({"hooks": {"SessionStart": [{"matcher": "compact", "hooks": [hook]}]}});
        vec![("hooks/hooks.json", format!("{hooks:#}\n"))]
    }

    fn is_installed(&self, roots: &Roots) -> bool {
        let config = self.config(roots);
        let Some((_, after)) = config.split_once(&format!("[plugins.\"{}\"]", plugin_host::ID)) else { return false };
        let mut table = after.lines().map(str::trim).take_while(|line| !line.starts_with('['));
        !table.any(|line| line.replace(' ', "") == "enabled=false")
    }

    fn pending_step(&self, roots: &Roots) -> Option<&'static str> {
        let is_trusted = self.config(roots).contains(&format!("[hooks.state.\"{}", plugin_host::ID));
        (!is_trusted).then_some("Codex runs the hook only once you have trusted it. It asks at its next start")
    }

    fn read_event<'a>(&self, json: &'a str, _: &Roots, progress: &Progress) -> Result<Event<'a>> {
        let SessionStart { transcript_path } = plugin_host::parse_event(json)?;
        Ok(Event { session: source::read(&transcript_path, ReadDepth::Full, progress)?, request: Request::Digest })
    }

    fn answer(&self, digest: Option<Value>, line: &str) -> Value {
        let mut answer = json!({"systemMessage": format!("Threadtrim: {line}")});
        if let Some(digest) = digest {
            answer["hookSpecificOutput"] = json!({"hookEventName": "SessionStart", "additionalContext": digest});
        }
        answer
    }
}
