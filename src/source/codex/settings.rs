//! The model, effort, approval policy and sandbox of a thread, and how they reach a clone.
//!
//! On resume the client restores the last `thread_settings_applied` event. A thread that has none gets the settings of
//! its last `turn_context`, except that full access then gives way to the configured sandbox. A clone cannot have a
//! `turn_context`, so it states the event, or else its resume command has flags.

use std::path::Path;

use serde_json::{Map, Value, json};

use crate::json::lenient::Raw;

/// Without any of these the client skips the event.
const REQUIRED: [&str; 5] = ["model", "approval_policy", "permission_profile", "cwd", "collaboration_mode"];

/// The members that `turn_context` and the event have in common.
const SHARED: [&str; 10] = [
    "model",
    "cwd",
    "approval_policy",
    "approvals_reviewer",
    "permission_profile",
    "active_permission_profile",
    "collaboration_mode",
    "personality",
    "service_tier",
    "disabled_plugin_ids",
];

#[derive(Debug, Default)]
pub struct ThreadSettings {
    /// The last event that the client can read.
    applied: Option<Map<String, Value>>,
    /// What the newest line of either kind says, under the event's keys.
    latest: Map<String, Value>,
    /// The version of the subagent tools, which older clients state only with each turn.
    pub multi_agent_version: Option<String>,
}

/// How a clone gets its original's settings.
#[derive(Debug, Default)]
pub struct CloneSettings {
    /// The `thread_settings` of the event that the clone states.
    pub event: Option<Value>,
    /// Flags for `codex resume`.
    pub flags: Vec<String>,
    pub warnings: Vec<String>,
}

impl ThreadSettings {
    pub fn add_turn_context(&mut self, payload: Raw) {
        let context: Value = payload.parse();
        for key in SHARED {
            match &context[key] {
                // A profile's name must not outlive the profile.
                Value::Null if key == "active_permission_profile" => _ = self.latest.remove(key),
                Value::Null => {}
                value => _ = self.latest.insert(key.to_owned(), value.clone()),
            }
        }
        if context["model"].is_string() {
            self.latest.insert("reasoning_effort".to_owned(), context["effort"].clone());
        }
        if context["permission_profile"].is_null() && context["sandbox_policy"].is_object() {
            self.latest
                .insert("permission_profile".to_owned(), profile_of(&context["sandbox_policy"], &context["cwd"]));
        }
        if let Some(version) = context["multi_agent_version"].as_str() {
            self.multi_agent_version = Some(version.to_owned());
        }
    }

    /// The client restores the sandbox only from an event that names the thread, which those of older versions do not.
    pub fn add_event(&mut self, thread_settings: Raw, names_thread: bool) {
        let stated: Map<String, Value> = thread_settings.parse();
        if names_thread && REQUIRED.iter().all(|key| stated.contains_key(*key)) {
            self.latest.clear();
            self.applied = Some(stated.clone());
        }
        self.latest.extend(stated);
    }

    /// The provider that the last event names.
    pub fn provider(&self) -> Option<&str> {
        self.latest.get("model_provider_id")?.as_str()
    }

    /// The settings for a clone that works in `folder` and uses `provider`.
    pub fn for_clone(&self, folder: &str, provider: &str) -> CloneSettings {
        let latest = Value::Object(self.latest.clone());
        let mut settings = Value::Object(self.applied.as_ref().unwrap_or(&self.latest).clone());
        let mut clone = CloneSettings::default();
        let has_sandbox = settings["permission_profile"]["type"] == "managed";
        let is_whole = settings["model"].is_string() && !settings["approval_policy"].is_null();
        if self.applied.is_none() && !(has_sandbox && is_whole) {
            let has_flag = matches!(settings["approval_policy"].as_str(), Some("never" | "on-request"));
            if !is_whole || has_flag {
                return as_flags(&settings);
            }
            // No flag gives this policy, and the configured one may ask less often.
            settings["permission_profile"] = read_only_profile();
            settings["active_permission_profile"] = Value::Null;
            clone.warnings.push("the clone starts in Codex's read-only sandbox; /permissions changes that".to_owned());
        }
        // The client takes the model and the effort from the last turn, even where an earlier event says otherwise.
        let mut mode_settings = settings["collaboration_mode"]["settings"].as_object().cloned().unwrap_or_default();
        for key in ["model", "reasoning_effort"] {
            let value = latest.get(key).or(mode_settings.get(key)).cloned().unwrap_or_default();
            mode_settings.insert(key.to_owned(), value.clone());
            settings[key] = value;
        }
        let mode = settings["collaboration_mode"]["mode"].as_str().unwrap_or("default");
        settings["collaboration_mode"] = json!({"mode": mode, "settings": mode_settings});
        if let Some(old_folder) = settings["cwd"].as_str().map(String::from).filter(|old| old != folder) {
            move_paths(&mut settings, Path::new(&old_folder), Path::new(folder));
        }
        settings["cwd"] = folder.into();
        settings["model_provider_id"] = provider.into();
        if settings["approvals_reviewer"].is_null() {
            settings["approvals_reviewer"] = "user".into();
        }
        // A client that is too old to restore the event would otherwise let the clone write.
        if settings["permission_profile"] == read_only_profile() {
            clone.flags = vec!["--sandbox".to_owned(), "read-only".to_owned()];
        }
        clone.event = Some(settings);
        clone
    }
}

/// Flags that leave the sandbox to the configuration, as the client's own resume of such a thread does.
fn as_flags(settings: &Value) -> CloneSettings {
    // A value comes from the log, and must not pass for a flag or for more TOML.
    let is_word = |value: &&str| {
        value.starts_with(char::is_alphanumeric) && value.chars().all(|c| c.is_alphanumeric() || "-_./:@".contains(c))
    };
    let word = |key: &str| settings[key].as_str().filter(is_word);
    let mut clone = CloneSettings::default();
    let mut add = |flag: &str, value: String| clone.flags.extend([flag.to_owned(), value]);
    if let Some(model) = word("model") {
        add("--model", model.to_owned());
    }
    if let Some(effort) = word("reasoning_effort") {
        add("--config", format!("model_reasoning_effort={effort}"));
    }
    if let Some(summary) = word("reasoning_summary") {
        add("--config", format!("model_reasoning_summary={summary}"));
    }
    let is_sandboxed = settings["permission_profile"]["type"] == "managed";
    if let Some(policy @ ("never" | "on-request")) = word("approval_policy")
        && settings["permission_profile"].is_object()
        && !is_sandboxed
    {
        add("--ask-for-approval", policy.to_owned());
    }
    if settings["permission_profile"] == read_only_profile() {
        add("--sandbox", "read-only".to_owned());
    }
    if settings["collaboration_mode"]["mode"] == "plan" {
        clone.warnings.push("the clone does not start in Codex's plan mode; /plan turns that on".to_owned());
    }
    clone
}

fn special_entry(kind: &str, access: &str) -> Value {
    json!({"path": {"type": "special", "value": {"kind": kind}}, "access": access})
}

fn managed_profile(entries: &[Value], network: &str) -> Value {
    json!({"type": "managed", "file_system": {"type": "restricted", "entries": entries}, "network": network})
}

fn read_only_profile() -> Value {
    managed_profile(&[special_entry("root", "read")], "restricted")
}

/// The permission profile that stands for the `sandbox_policy` of an older client.
fn profile_of(policy: &Value, cwd: &Value) -> Value {
    let mut entries = vec![special_entry("root", "read")];
    match policy["type"].as_str() {
        Some("danger-full-access" | "external-sandbox") => return json!({"type": "disabled"}),
        Some("workspace-write") => {
            let roots = [cwd].into_iter().chain(policy["writable_roots"].as_array().into_iter().flatten());
            for root in roots.filter(|root| root.is_string()) {
                entries.push(json!({"path": {"type": "path", "path": root}, "access": "write"}));
            }
            for (kind, exclusion) in [("slash_tmp", "exclude_slash_tmp"), ("tmpdir", "exclude_tmpdir_env_var")] {
                if policy[exclusion] != true {
                    entries.push(special_entry(kind, "write"));
                }
            }
        }
        _ => {}
    }
    managed_profile(&entries, if policy["network_access"] == true { "enabled" } else { "restricted" })
}

/// Makes the paths in the old project name the same places in the new one, so that the clone cannot write to the old.
fn move_paths(value: &mut Value, old: &Path, new: &Path) {
    match value {
        Value::String(path) => match Path::new(path).strip_prefix(old) {
            Ok(_) if old.as_os_str().is_empty() => {}
            Ok(rest) if rest.as_os_str().is_empty() => *path = new.to_string_lossy().into_owned(),
            Ok(rest) => *path = new.join(rest).to_string_lossy().into_owned(),
            Err(_) => {}
        },
        Value::Array(items) => items.iter_mut().for_each(|item| move_paths(item, old, new)),
        Value::Object(members) => members.values_mut().for_each(|member| move_paths(member, old, new)),
        _ => {}
    }
}
