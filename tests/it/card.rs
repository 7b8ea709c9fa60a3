//! The packages that the design card names. Each must stay a dependency, and keep doing its job.

use std::path::Path;

use crate::support::files_below;

/// Each package, and something that only code which uses it for its job contains.
const PACKAGES: [(&str, &str); 9] = [
    ("eframe", "eframe::run_native"),
    ("egui", "egui::"),
    ("egui_plot", "egui_plot::"),
    ("serde", "serde::"),
    ("serde_json", "serde_json::"),
    ("dirs", "dirs::home_dir"),
    ("poll-promise", "poll_promise::"),
    ("ureq", "ureq::"),
    ("rfd", "FileDialog"),
];

#[test]
fn every_package_of_the_design_card_is_a_dependency_and_is_used() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let manifest = std::fs::read_to_string(root.join("Cargo.toml")).unwrap();
    let dependencies: Vec<&str> = manifest
        .lines()
        .skip_while(|line| *line != "[dependencies]")
        .skip(1)
        .take_while(|line| !line.starts_with('['))
        .filter_map(|line| Some(line.split_once(" = ")?.0))
        .collect();
    let source: String =
        files_below(&root.join("src")).into_values().map(|content| String::from_utf8(content).unwrap()).collect();
    for (package, use_of_it) in PACKAGES {
        assert!(dependencies.contains(&package), "{package} has left Cargo.toml");
        assert!(source.contains(use_of_it), "nothing uses {package}: no {use_of_it} in src");
    }
}
