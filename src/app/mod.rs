//! The window's state and its background work. It knows no widgets.

pub mod job;
pub mod picker;
