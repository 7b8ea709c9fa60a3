//! A scratch home for each test, and the executable started inside it.
//!
//! The benchmarks include this module too, so nothing in it may refer to `crate::`.

pub mod claude;
pub mod codex;
pub mod copilot;
pub mod events;
pub mod provider;
pub mod script;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use serde_json::Value;
use threadtrim::Roots;

/// The clock of the demo and the window.
pub const NOW: &str = "2026-03-12T15:00:00Z";

/// A file or folder under `fixtures/`.
pub fn fixture(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(relative)
}

/// A folder of other people's samples, for the tests that are ignored unless `THREADTRIM_SAMPLES` names their home.
pub fn samples(relative: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("THREADTRIM_SAMPLES").expect("THREADTRIM_SAMPLES is not set")).join(relative)
}

pub fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// Every file below a folder, by its relative path.
pub fn files_below(root: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let files = ignore::WalkBuilder::new(root).standard_filters(false).build().flatten().filter(|e| e.path().is_file());
    files.map(|file| (file.path().strip_prefix(root).unwrap().into(), std::fs::read(file.path()).unwrap())).collect()
}

/// One member of each object in a list.
pub fn column(list: &Value, key: &str) -> Value {
    items(list).iter().map(|item| item[key].clone()).collect()
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("not a list: {list}"))
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("not a string: {value}"))
}

pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("not a count: {value}"))
}

pub fn arg(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// A secret of a known form, put together here so that no scanner takes this file for a leak.
pub fn invented_key() -> String {
    format!("{}_{}", "ghp", "FAKE".repeat(9))
}

/// The same cases in every run. `PROPTEST_CASES` asks for more of them.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |asked| asked.parse().unwrap());
    let rng_seed = proptest::test_runner::RngSeed::Fixed(2026);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}

/// A command whose environment names nothing but this home and these folders.
pub fn isolated_command(program: &str, home: &Path, roots: &Roots) -> Command {
    let mut command = Command::new(program);
    command
        .env_clear()
        .env("HOME", home)
        .env("CLAUDE_CONFIG_DIR", &roots.claude)
        .env("VSCODE_STORAGE_PATH", &roots.vscode[0])
        .env("COPILOT_HOME", &roots.copilot)
        .env("CODEX_HOME", &roots.codex)
        .env("THREADTRIM_HOME", &roots.data);
    // Windows cannot open a socket without this variable. Other systems do not have it.
    if let Some(system_root) = std::env::var_os("SystemRoot") {
        command.env("SystemRoot", system_root);
    }
    command
}

/// The resume command in an answer of `clone`, less the brace that closes it in PowerShell.
pub fn resume_command(answer: &Value) -> &str {
    let command = text(&answer["resumeCommand"]);
    if cfg!(windows) { command.trim_end_matches(" }") } else { command }
}

/// Twenty lines of a shell command's output, which name their turn.
fn build_output(turn: usize) -> String {
    (0..20).map(|line| format!("output {turn} line {line} of the build, all well\n")).collect()
}

/// The JSON that a command prints.
pub fn answer_of(command: &mut Command) -> Value {
    let output = command.output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap_or_else(|error| panic!("no JSON ({error}): {output:?}"))
}

/// Waits for another thread or process. The deadline only turns a hang into a failure.
#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "the condition never held");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[cfg(unix)]
pub fn signal(child: &Child, name: &str) {
    assert!(Command::new("/bin/sh").args(["-c", &format!("kill -{name} {}", child.id())]).status().unwrap().success());
}

/// A process that ends with the test.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A scratch folder laid out as [`Roots::under`] expects.
pub struct Home(tempfile::TempDir);

impl Home {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With the recorded sessions of every store.
    pub fn recorded() -> Self {
        let home = Self::new();
        for (from, to) in [
            ("claude/projects", "claude/projects"),
            ("copilot/User", "vscode/User"),
            ("copilot-events/session-state", "copilot/session-state"),
        ] {
            for (path, content) in files_below(&fixture(from)) {
                home.write(&format!("{to}/{}", path.display()), content);
            }
        }
        home
    }

    /// With the sessions of `--demo`.
    pub fn demo() -> Self {
        let home = Self::new();
        threadtrim::write_demo(&home.roots(), NOW.parse().unwrap()).unwrap();
        home
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn roots(&self) -> Roots {
        Roots::under(self.path())
    }

    /// Writes a file below the home, creating its folders.
    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(relative);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    /// The executable, with an environment that names nothing outside this home.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = isolated_command(env!("CARGO_BIN_EXE_threadtrim"), self.path(), &self.roots());
        command.args(args).current_dir(self.path());
        command
    }

    /// Runs with `--json`, and returns the exit status and the object.
    pub fn run(&self, args: &[&str]) -> (i32, Value) {
        let output = self.command(args).arg("--json").output().unwrap();
        let json = serde_json::from_slice(&output.stdout)
            .unwrap_or_else(|error| panic!("{args:?} printed no JSON ({error}): {output:?}"));
        (output.status.code().unwrap(), json)
    }

    /// Runs a command that must succeed.
    pub fn json(&self, args: &[&str]) -> Value {
        let (status, json) = self.run(args);
        assert_eq!(status, 0, "{args:?}: {json}");
        json
    }

    pub fn show(&self, session: &Path) -> Value {
        self.json(&["show", arg(session)])
    }

    /// Clones into the client's storage, and returns the answer and the clone's file.
    pub fn clone_of(&self, session: &Path, options: &[&str]) -> (Value, PathBuf) {
        let answer = self.json(&[&["clone", arg(session)], options].concat());
        assert!(!answer["warnings"].to_string().contains("the clone measures"), "{answer}");
        let path = text(&answer["sessionPath"]).into();
        (answer, path)
    }

    /// Runs a command that must fail with `code`, and returns its message.
    pub fn fails(&self, args: &[&str], code: &str) -> String {
        let (status, json) = self.run(args);
        assert_eq!(json["error"]["code"], code, "{args:?}: {json}");
        assert_eq!(status, if code == "INVALID_REQUEST" { 2 } else { 1 });
        json["error"]["message"].as_str().unwrap().to_owned()
    }
}
