//! Workspace recordings: logs of how a folder's files changed, in the format of Copilot Chat's recorder.
//!
//! ```text
//! files ─ open ─ parse ─▶ LogEntry ─ build ─▶ Recording ─ slice ─▶ LogEntry ─▶ file
//! folder ─ recorder ─▶ LogEntry ─▶ files
//! ```
//!
//! Only `open`, `discover`, `recorder` and [`Slice::save`] touch the disk. Offsets count UTF-16 units, as the format's
//! do. A recorded path is a label: nothing here opens or writes one.

mod build;
mod diff;
mod discover;
mod edit;
mod entry;
mod label;
mod open;
mod parse;
mod raw_entry;
mod recorder;
mod replay;
mod slice;
mod text;

pub use discover::{Listing, Origin, Summary, list};
pub(crate) use discover::{locate, own_folder};
pub use edit::{Edit, Replacement};
pub(crate) use label::root_path;
pub(crate) use open::sniff;
pub(crate) use recorder::{LISTED_WARNINGS, deleted_documents};
pub use recorder::{RecordOptions, Recorder, RecorderStatus};
pub use replay::{Action, Bookmark, Document, Operation, Recording, State};
pub use slice::{Slice, SliceOptions};
pub use text::Text;
