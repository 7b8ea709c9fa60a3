//! See where the tokens of a Claude Code or Copilot chat went, and continue it from a slimmer clone.

mod app;
mod cli;
mod demo;
mod error;
mod files;
mod json;
mod limits;
mod progress;
pub mod recording;
mod report;
mod roots;
pub mod summarize;
mod text;
pub mod tokens;
pub mod ui;

pub use cli::run;
#[doc(hidden)]
pub use demo::write as write_demo;
pub use error::{Error, ErrorCode, Result};
pub use progress::Progress;
pub use roots::Roots;
