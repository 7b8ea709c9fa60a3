//! How a clone gets from us to its client.

use std::path::PathBuf;

/// What to tell the user once a clone is written.
#[derive(Debug, Default)]
pub(crate) struct ResumeInstructions {
    /// A sentence that says what to do, and leads up to the command if there is one.
    pub next_step: String,
    pub resume: Option<ResumeCommand>,
    /// A link that opens the clone in an editor.
    pub url: Option<String>,
    /// Whether typing `/resume ID` in a running client continues the session with its settings, as the command does.
    pub resumes_in_place: bool,
    pub warnings: Vec<String>,
}

impl ResumeInstructions {
    /// The editor that [`url`](Self::url) opens.
    pub const EDITOR: &str = "VS Code";
}

/// The command that continues a session.
#[derive(Debug, Clone)]
pub(crate) struct ResumeCommand {
    pub program: &'static str,
    /// Each as the program gets it, without the shell's quotes.
    pub arguments: Vec<String>,
    /// The folder in which the command must run.
    pub folder: Option<String>,
    /// An environment variable that names the client's folder, if that is not the client's default.
    pub variable: Option<(&'static str, PathBuf)>,
}

impl ResumeCommand {
    /// The command as one line for this platform's shell.
    pub fn command_line(&self) -> String {
        let arguments: Vec<String> = self.arguments.iter().map(|argument| quoted_if_needed(argument)).collect();
        let resume = format!("{} {}", self.program, arguments.join(" "));
        let resume = match self.variable.as_ref().map(|(name, folder)| (name, quoted(&folder.to_string_lossy()))) {
            Some((name, folder)) if cfg!(windows) => format!("$env:{name} = {folder}; {resume}"),
            Some((name, folder)) => format!("{name}={folder} {resume}"),
            None => resume,
        };
        // `cd` would take a leading dash for a flag, and a control character cannot be pasted safely.
        match self.folder.as_deref().filter(|path| !path.contains(char::is_control) && !path.starts_with('-')) {
            // PowerShell 5 has no `&&`.
            Some(folder) if cfg!(windows) => format!("cd -LiteralPath {}; if ($?) {{ {resume} }}", quoted(folder)),
            Some(folder) => format!("cd {} && {resume}", quoted(folder)),
            None => resume,
        }
    }
}

fn quoted_if_needed(argument: &str) -> String {
    // PowerShell splits a word that starts with a dash at a dot.
    let punctuation = if argument.starts_with('-') { "-_=" } else { "-_=./:" };
    let is_plain = argument.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c));
    if is_plain && !argument.is_empty() && !argument.starts_with('=') { argument.to_owned() } else { quoted(argument) }
}

fn quoted(text: &str) -> String {
    if cfg!(windows) {
        // PowerShell takes the typographic single quotes for quotes too.
        let doubled = text.chars().flat_map(|c| std::iter::repeat_n(c, 1 + usize::from("'‘’‚‛".contains(c))));
        format!("'{}'", doubled.collect::<String>())
    } else {
        shlex::try_quote(text).unwrap_or_default().into_owned()
    }
}

/// The names that a client's program may have as a file. On Windows, npm installs a script in its place.
pub(crate) fn program_file_names(program: &str) -> impl Iterator<Item = String> + Clone {
    let suffixes: &[&str] = if cfg!(windows) { &[".exe", ".cmd"] } else { &[""] };
    suffixes.iter().map(move |suffix| format!("{program}{suffix}"))
}

/// A program's path and its arguments, as one line for this platform's shell.
pub(super) fn shell_line(command: &[String]) -> String {
    let words: Vec<String> = command.iter().map(|word| quoted(word)).collect();
    // PowerShell would take a line that starts with a quote for a string.
    format!("{}{}", if cfg!(windows) { "& " } else { "" }, words.join(" "))
}
