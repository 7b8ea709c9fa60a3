//! The order of the modules, read from their source.

use std::path::Path;

use regex::Regex;

use crate::support::files_below;

/// A module may use only those before it.
const ORDER: &[&str] = &[
    "error",
    "text",
    "limits",
    "progress",
    "secrets",
    "json",
    "files",
    "roots",
    "model",
    "tokens",
    "summarize",
    "plan",
    "recording",
    "source",
    "lineage",
    "cut_folder",
    "archive",
    "catalog",
    "clone",
    "usage",
    "settings",
    "plugin",
    "demo",
    "report",
    "export",
    "serve",
    "app",
    "ui",
    "cli",
];

/// What `lib.rs` passes on from a module.
const REEXPORTS: [(&str, &str); 6] = [
    ("Error", "error"),
    ("ErrorCode", "error"),
    ("Result", "error"),
    ("Progress", "progress"),
    ("Roots", "roots"),
    ("Lineage", "model"),
];

/// Each file's module and path, and its code without comments or tests.
fn sources() -> Vec<(String, String, String)> {
    let mut found = Vec::new();
    for (path, content) in files_below(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src")) {
        let module = path.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs").to_owned();
        let content = String::from_utf8(content).unwrap();
        let code = content.split("#[cfg(test)]").next().unwrap().lines();
        let code: Vec<_> = code.filter(|line| !line.trim_start().starts_with("//")).collect();
        if module != "lib" && module != "main" {
            found.push((module, path.display().to_string(), code.join("\n")));
        }
    }
    found
}

#[test]
fn each_module_uses_only_those_before_it() {
    let rank = |name: &str| {
        let module = REEXPORTS.iter().find(|(item, _)| *item == name).map_or(name, |(_, module)| module);
        ORDER.iter().position(|known| *known == module).unwrap_or_else(|| panic!("{name} has no place in the order"))
    };
    let paths = Regex::new(r"\bcrate::(?:\{([^;]*)\};|(\w+))").unwrap();
    let mut seen = 0;
    for (module, path, code) in sources() {
        for found in paths.captures_iter(&code) {
            for used in found.get(1).or(found.get(2)).unwrap().as_str().split(',').map(str::trim) {
                let used = used.split("::").next().unwrap();
                assert!(used.is_empty() || rank(used) <= rank(&module), "{path} uses {used}");
                seen += 1;
            }
        }
    }
    assert!(seen > 200, "only {seen} paths were recognised");
}

#[test]
fn the_core_and_the_window_name_no_client() {
    let client = Regex::new(r"(?i)claude|copilot|codex|vs ?code").unwrap();
    for (module, path, code) in sources() {
        if ["plan", "tokens", "archive", "catalog", "clone", "usage", "plugin", "app", "ui"].contains(&module.as_str())
        {
            // A summariser may be Claude's command, which says nothing of where a session came from.
            let code = code.replace("Provider::ClaudeCli", "");
            assert_eq!(client.find(&code).map(|found| found.as_str()), None, "{path}");
        }
    }
}
