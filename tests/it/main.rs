//! The one test executable: linking a GUI once for each file would be slow.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::string_slice)]

mod recording;
mod summarize;
mod support;
mod window;
