//! Asking the user's own `claude` program, with no tools and no transcript.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use ureq::http::HeaderMap;

use super::endpoint::SERVER_KEY_VARIABLE;
use super::failure::{FailureKind, RequestFailure};
use super::prompt::ModelPrompt;
use super::queue::POLL_INTERVAL;
use super::reply;
use crate::summarize::{EnvLookup, Provider};
use crate::{Progress, json, limits};

pub const PROGRAM: &str = "claude";

/// The aliases that `claude --model` knows. The first is the default.
pub const MODELS: [&str; 3] = ["haiku", "sonnet", "opus"];

const FILE_NAMES: &[&str] = if cfg!(windows) { &["claude.exe", "claude.cmd"] } else { &[PROGRAM] };

/// What `claude` says when the model declined one message.
const REFUSALS: [&str; 5] =
    ["usage policy", "unable to respond to this request", "content filter", "safeguards", "safety measures"];
/// How `claude` words a transient error that has no HTTP status. A plan's usage limit lasts for hours, so it is not
/// here.
const TRANSIENT_ERRORS: [&str; 12] = [
    "rate limit",
    "limiting requests",
    "throttl",
    "overloaded",
    "high load",
    "server error",
    "mid-response",
    "mid-stream",
    "timed out",
    "timeout",
    "connect",
    "socket",
];

#[derive(Debug)]
pub struct ClaudeProgram {
    /// The `PATH` to look in.
    search_path: String,
}

impl ClaudeProgram {
    pub fn new(env: EnvLookup) -> Self {
        Self { search_path: env("PATH").unwrap_or_default() }
    }

    /// Relative folders are passed over: they would run whatever the current project calls `claude`.
    pub fn locate(&self) -> Result<PathBuf, RequestFailure> {
        std::env::split_paths(&self.search_path)
            .filter(|folder| folder.is_absolute())
            .flat_map(|folder| FILE_NAMES.iter().map(move |name| folder.join(name)))
            .find(|path| is_program(path))
            .ok_or_else(|| RequestFailure::fatal("not found on PATH; install Claude Code, or choose another provider"))
    }

    pub fn ask(
        &self,
        model: &str,
        prompt: &ModelPrompt,
        timeout: Duration,
        stop: &Progress,
    ) -> Result<String, RequestFailure> {
        let mut command = Command::new(self.locate()?);
        command.args(["-p", "--tools", "", "--no-session-persistence", "--safe-mode", "--strict-mcp-config"]);
        command.args(["--disable-slash-commands", "--system-prompt", prompt.system]);
        command.args(["--model", model, "--output-format", "json"]).env("PATH", &self.search_path);
        // The program gets no API key. Anthropic's would win over the login that the user chose, and be billed by the
        // token.
        for variable in Provider::ALL.into_iter().filter_map(Provider::key_variable).chain([SERVER_KEY_VARIABLE]) {
            command.env_remove(variable);
        }
        #[cfg(windows)]
        {
            // Otherwise each request from the window opens a console.
            const CREATE_NO_WINDOW: u32 = 0x0800_0000;
            std::os::windows::process::CommandExt::creation_flags(&mut command, CREATE_NO_WINDOW);
        }
        match run(command, &prompt.user, timeout, stop) {
            Ok(Some(finished)) => finished.answer(),
            Ok(None) => Err(RequestFailure::timed_out(timeout)),
            Err(error) => Err(RequestFailure::fatal(format!("cannot run it: {error}"))),
        }
    }
}

fn is_program(path: &Path) -> bool {
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
    }
    #[cfg(not(unix))]
    path.is_file()
}

/// A child that is killed when it is dropped.
struct KillOnDrop(Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        // These calls fail only if the process has already ended.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

struct ProgramOutput {
    status: ExitStatus,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

/// Gives `None` if the program was killed, because it took too long or because the run stopped.
fn run(mut command: Command, input: &str, timeout: Duration, stop: &Progress) -> io::Result<Option<ProgramOutput>> {
    // An empty folder has no project instructions to pick up. Nameless files, unlike pipes, never fill up and block.
    let folder = tempfile::tempdir()?;
    let mut stdin = tempfile::tempfile()?;
    let stdout = tempfile::tempfile()?;
    let stderr = tempfile::tempfile()?;
    stdin.write_all(input.as_bytes())?;
    stdin.rewind()?;
    command.current_dir(folder.path()).stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let mut child = KillOnDrop(command.spawn()?);
    let started = Instant::now();
    while !stop.is_cancelled() && started.elapsed() < timeout {
        if let Some(status) = child.0.try_wait()? {
            return Ok(Some(ProgramOutput { status, stdout: read_back(stdout)?, stderr: read_back(stderr)? }));
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    Ok(None)
}

fn read_back(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(limits::REPLY_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl ProgramOutput {
    fn answer(&self) -> Result<String, RequestFailure> {
        let stdout = crate::text::decode(&self.stdout);
        let output = match serde_json::from_str(&json::mend_surrogates(&stdout)).unwrap_or_default() {
            // With `verbose` in the user's settings, the result follows every message of the exchange.
            Value::Array(messages) => messages
                .into_iter()
                .rfind(|message| message["type"] == "result" || message["result"].is_string())
                .unwrap_or_default(),
            output => output,
        };
        if output["stop_reason"] == "refusal" {
            return Err(RequestFailure::unusable("the model refused"));
        }
        let Some(result) = output["result"].as_str() else {
            let printed = String::from_utf8_lossy(if self.stderr.is_empty() { &self.stdout } else { &self.stderr });
            let kind = match self.status.code() {
                None => FailureKind::Transient(None),
                Some(_) if output.is_object() => FailureKind::BadRequest,
                // An unknown flag, say, which an older version reports in plain text.
                Some(_) => FailureKind::Fatal,
            };
            return Err(RequestFailure::new(kind, format!("it gave no result ({}): {printed}", self.status)));
        };
        // `subtype` reads "success" even for a failure.
        if output["is_error"] == true || !self.status.success() {
            return Err(classify_error(result, &output["api_error_status"]));
        }
        if output["stop_reason"].is_string() {
            reply::check_ending(&output["stop_reason"])?;
        }
        Ok(result.to_owned())
    }
}

/// Sorts an error by its words and its HTTP status. Those with no status are mostly about the login or its limits.
fn classify_error(message: &str, stated_status: &Value) -> RequestFailure {
    let lowered = message.to_lowercase();
    let mentions = |words: &[&str]| words.iter().any(|word| lowered.contains(word));
    let status =
        stated_status.as_u64().and_then(|status| u16::try_from(status).ok()).or_else(|| quoted_status(message));
    let kind = match status {
        _ if mentions(&REFUSALS) => FailureKind::Unusable,
        _ if mentions(&["hit your", "limit reached"]) && !mentions(&["rate limit"]) => FailureKind::Fatal,
        Some(status) => RequestFailure::from_status(status, &HeaderMap::new(), &json!(message)).kind,
        None if mentions(&TRANSIENT_ERRORS) => FailureKind::Transient(None),
        None if mentions(&["too long"]) => FailureKind::BadRequest,
        None => FailureKind::Fatal,
    };
    let advice =
        if mentions(&["login", "logged in"]) { " (to use an API key, choose the provider anthropic)" } else { "" };
    RequestFailure::new(kind, format!("{message}{advice}"))
}

/// The status in "API Error: 500 …" or "API Error: Request rejected (429)".
fn quoted_status(message: &str) -> Option<u16> {
    let (_, printed) = message.split_once("API Error")?;
    let mut numbers = printed.split([' ', '(', ')']).filter_map(|word| word.parse().ok());
    numbers.find(|status| (400..600).contains(status))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_are_sorted_by_what_follows_from_them() {
        for (message, kind) in [
            ("API Error: 529 Overloaded", FailureKind::Transient(None)),
            ("API Error: Request rejected (429)", FailureKind::Transient(None)),
            ("API Error: Rate limit reached", FailureKind::Transient(None)),
            ("API Error: Server is temporarily limiting requests (not your usage limit)", FailureKind::Transient(None)),
            ("API Error: Server error mid-response.", FailureKind::Transient(None)),
            ("API Error: This request appears to violate our Usage Policy.", FailureKind::Unusable),
            ("API Error: 400 Output blocked by content filtering policy", FailureKind::Unusable),
            ("Prompt is too long", FailureKind::BadRequest),
            ("You've hit your session limit · resets 3:45pm", FailureKind::Fatal),
            ("Not logged in · Please run /login", FailureKind::Fatal),
        ] {
            assert_eq!(classify_error(message, &Value::Null).kind, kind, "{message}");
        }
        assert_eq!(classify_error("Something new", &json!(503)).kind, FailureKind::Transient(None));
    }
}
