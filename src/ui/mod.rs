//! The window.

pub(crate) mod theme;
pub(crate) mod widgets;
