//! Shortening messages: offline by choosing sentences, or through a language model.
//!
//! A [`Summarizer`] turns [`Task`]s into [`Outcome`]s. It knows nothing of sessions or bands.

mod anchors;
mod choice;
mod config;
mod offline;
mod remote;
mod stats;
mod summarizer;
mod task;

#[doc(hidden)]
pub use anchors::{AnchorKind, anchors};
pub use choice::{Choice, Provider};
pub use config::Config;
pub(crate) use offline::extract;
#[doc(hidden)]
pub use offline::is_error_line;
pub use stats::{Stats, debug_log};
pub use summarizer::Summarizer;
pub use task::{Level, Outcome, Role, Status, Task};

/// Looks up an environment variable. It is passed in, so that tests never see the real environment.
type EnvLookup<'a> = &'a dyn Fn(&str) -> Option<String>;

/// A setting without the space around it. A blank one counts as unset.
fn non_blank(value: Option<String>) -> Option<String> {
    value.map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
