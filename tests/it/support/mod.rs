//! A scratch home for each test, and the executable started inside it.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use threadtrim::Roots;

/// A file or folder under `fixtures/`.
pub fn fixture(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(relative)
}

/// A folder of other people's samples, for the tests that are ignored unless `THREADTRIM_SAMPLES` names their home.
pub fn samples(relative: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("THREADTRIM_SAMPLES").expect("THREADTRIM_SAMPLES is not set")).join(relative)
}

/// A scratch folder laid out as [`Roots::under`] expects.
pub struct Home(tempfile::TempDir);

impl Home {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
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
        let roots = self.roots();
        let mut command = Command::new(env!("CARGO_BIN_EXE_threadtrim"));
        command.args(args).current_dir(self.path()).env_clear().env("HOME", self.path());
        command.env("CLAUDE_CONFIG_DIR", roots.claude).env("VSCODE_STORAGE_PATH", &roots.vscode[0]);
        command.env("THREADTRIM_HOME", roots.data);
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

    /// Runs a command that must fail with `code`, and returns its message.
    pub fn fails(&self, args: &[&str], code: &str) -> String {
        let (status, json) = self.run(args);
        assert_eq!(json["error"]["code"], code, "{args:?}: {json}");
        assert_eq!(status, if code == "INVALID_REQUEST" { 2 } else { 1 });
        json["error"]["message"].as_str().unwrap().to_owned()
    }
}
