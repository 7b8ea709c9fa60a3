//! Whether the model provider of a thread is still configured. The client refuses to resume a thread whose is not.

use std::path::Path;

use regex::Regex;

use crate::{files, limits, source, text};

const BUILT_IN: [&str; 6] = ["openai", "ollama", "ollama-chat", "lmstudio", "oss", "amazon-bedrock"];

const CONFIG: &str = "config.toml";

/// Where an administrator's settings lie.
const SYSTEM_FOLDER: &str = "/etc/codex";

/// A warning, if the home has a configuration and none of its files defines the provider.
pub fn warning(provider: &str, home: &Path) -> Option<String> {
    let config = home.join(CONFIG);
    if BUILT_IN.contains(&provider) || !config.is_file() {
        return None;
    }
    // TOML can spell a table's key in many ways, so any key of this name counts, in a file that defines providers.
    let key =
        Regex::new(&format!(r#"(?m)^[^#\n]*?(?:^|[\s.{{,])["']?{}["']?\s*[\].=]"#, regex::escape(provider))).ok()?;
    let entries = [home, Path::new(SYSTEM_FOLDER)].map(|folder| source::folder_entries(folder, &mut Vec::new()));
    for (path, _) in entries.iter().flatten().filter(|(path, _)| path.extension().is_some_and(|it| it == "toml")) {
        // A file that cannot be read may define it.
        let content = files::read_text(path, limits::SMALL_FILE_BYTES).ok()?;
        if content.contains("model_providers") && key.is_match(&content) {
            return None;
        }
    }
    let provider = text::one_line(provider, text::PHRASE_CHARS);
    Some(format!(
        "the model provider \"{provider}\" is not in {}, so Codex resumes neither the thread nor a clone of it until \
         [model_providers.{provider}] is there again",
        config.display()
    ))
}
