//! The one error type, and the codes that the commands and the routes report.

use std::path::Path;
use std::{fmt, io};

/// The result of a library call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kind of a failure. Scripts depend on the names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorCode {
    /// A bad option or band, or an ambiguous id.
    InvalidRequest,
    /// No such project, session or file.
    NotFound,
    /// The source's folder is missing.
    SourceUnavailable,
    /// Not a session or a recording.
    Unreadable,
    /// Past a stated limit.
    TooLarge,
    /// VS Code is running, so its index cannot be changed.
    VscodeLocked,
    /// The budget is below the smallest size possible.
    CannotFit,
    /// No key, a fatal provider error, or every summary failed.
    ProviderFailed,
    /// A file could not be read or written.
    Io,
    /// The user stopped the work.
    Cancelled,
}

impl ErrorCode {
    /// The name used in JSON, such as `NOT_FOUND`.
    pub fn name(self) -> &'static str {
        match self {
            Self::InvalidRequest => "INVALID_REQUEST",
            Self::NotFound => "NOT_FOUND",
            Self::SourceUnavailable => "SOURCE_UNAVAILABLE",
            Self::Unreadable => "UNREADABLE",
            Self::TooLarge => "TOO_LARGE",
            Self::VscodeLocked => "VSCODE_LOCKED",
            Self::CannotFit => "CANNOT_FIT",
            Self::ProviderFailed => "PROVIDER_FAILED",
            Self::Io => "IO_ERROR",
            Self::Cancelled => "CANCELLED",
        }
    }

    pub(crate) fn exit_status(self) -> u8 {
        match self {
            Self::InvalidRequest => 2,
            Self::Cancelled => 130,
            _ => 1,
        }
    }

    pub(crate) fn http_status(self) -> u16 {
        match self {
            Self::InvalidRequest => 400,
            Self::NotFound => 404,
            Self::VscodeLocked => 409,
            Self::TooLarge => 413,
            Self::Unreadable | Self::CannotFit => 422,
            Self::Io | Self::Cancelled => 500,
            Self::ProviderFailed => 502,
            Self::SourceUnavailable => 503,
        }
    }
}

/// A failure, with a message that names the file, the cause and the next step.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    code: ErrorCode,
    cause: String,
    hint: Option<Hint>,
}

/// What the user can do about a failure, where the command line and the window offer different ways to do it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Hint {
    /// Choose another name for the output, or allow replacing the file.
    RenameOrReplace,
    /// Name the client's folder. The flag is the one that does so.
    NameFolder {
        flag: &'static str,
    },
    /// Write the clone to a file.
    ChooseFile,
    /// Write the clone into a project, or to a file.
    ChooseProjectOrFile,
    NameModel,
    ListItems,
    ListProjects,
    ListArchive,
    RemoveFromArchive,
}

/// The hint as the command line words it.
impl fmt::Display for Hint {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::RenameOrReplace => formatter.write_str("choose another name or pass --force"),
            Self::NameFolder { flag } => write!(formatter, "name another with {flag}"),
            Self::ChooseFile => formatter.write_str("choose where the clone goes with --out"),
            Self::ChooseProjectOrFile => formatter.write_str("pass --target-project, or --out"),
            Self::NameModel => formatter.write_str("name one with --model"),
            Self::ListItems => formatter.write_str("`show --items` lists them"),
            Self::ListProjects => formatter.write_str("`threadtrim projects` lists them"),
            Self::ListArchive => formatter.write_str("`threadtrim archive list` shows what it has"),
            Self::RemoveFromArchive => formatter.write_str("`threadtrim archive remove` deletes it there"),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.hint {
            Some(hint) => write!(formatter, "{}; {hint}", self.cause),
            None => formatter.write_str(&self.cause),
        }
    }
}

impl std::error::Error for Error {}

impl Error {
    /// The kind of failure.
    pub fn code(&self) -> ErrorCode {
        self.code
    }

    /// What went wrong, without the hint.
    pub(crate) fn cause(&self) -> &str {
        &self.cause
    }

    pub(crate) fn hint(&self) -> Option<Hint> {
        self.hint
    }

    pub(crate) fn new(code: ErrorCode, cause: impl Into<String>) -> Self {
        Self { code, cause: cause.into(), hint: None }
    }

    pub(crate) fn with_hint(self, hint: Hint) -> Self {
        Self { hint: Some(hint), ..self }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::InvalidRequest, message)
    }

    pub(crate) fn not_found(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::NotFound, message)
    }

    pub(crate) fn unreadable(path: &Path, cause: impl fmt::Display) -> Self {
        Self::new(ErrorCode::Unreadable, format!("{}: {cause}", path.display()))
    }

    pub(crate) fn too_large(path: &Path, cause: impl fmt::Display) -> Self {
        Self::new(ErrorCode::TooLarge, format!("{}: {cause}", path.display()))
    }

    /// `action` completes "cannot …": `read`, `write`, `create`.
    pub(crate) fn io(action: &str, path: &Path, cause: impl fmt::Display) -> Self {
        Self::new(ErrorCode::Io, format!("cannot {action} {}: {cause}", path.display()))
    }

    /// A failed read, which is `NOT_FOUND` when the file is not there.
    pub(crate) fn reading(path: &Path, cause: &io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::NotFound => Self::not_found(format!("{}: no such file or folder", path.display())),
            io::ErrorKind::FileTooLarge => Self::too_large(path, cause),
            _ => Self::io("read", path, cause),
        }
    }
}
