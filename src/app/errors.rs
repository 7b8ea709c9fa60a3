//! Errors as the window words them. An error's `Display` is for the command line, and may name a flag or a command.

use crate::error::Hint;
use crate::{Error, text};

/// The cause, and what the user can do about it in the window.
pub fn error_text(error: &Error) -> String {
    match error.hint().and_then(advice) {
        Some(advice) => format!("{}; {advice}", error.cause()),
        None => error.cause().to_owned(),
    }
}

/// [`error_text`], with a capital letter and a full stop.
pub fn error_sentence(error: &Error) -> String {
    text::sentence(&error_text(error))
}

/// `None` where the window has no way to follow the hint, or already shows the list that the hint points to.
fn advice(hint: Hint) -> Option<&'static str> {
    match hint {
        Hint::RenameOrReplace => Some("choose another name, or agree to replace the file"),
        Hint::NameFolder { .. } => Some("choose another folder in the settings"),
        Hint::ChooseFile => Some("save the clone as a file instead"),
        Hint::ChooseProjectOrFile => Some("choose a workspace under \"More options\", or save the clone as a file"),
        Hint::NameModel => Some("choose one in the settings"),
        Hint::ListItems | Hint::ListProjects | Hint::ListArchive | Hint::RemoveFromArchive => None,
    }
}
