//! See where the tokens of a Claude Code, Copilot or Codex chat went, and continue it from a slimmer clone.
//!
//! ```no_run
//! use threadtrim::clone::{CloneOptions, create};
//! use threadtrim::plan::Planner;
//! use threadtrim::summarize::{Config, Summarizer};
//! use threadtrim::{Progress, Roots, catalog};
//!
//! # fn main() -> threadtrim::Result<()> {
//! let (roots, progress) = (Roots::from_env()?, Progress::default());
//! let session = catalog::open(&roots, &catalog::locate(&roots, "3307b33f", None)?, &progress)?;
//! let mut options = CloneOptions::default();
//! options.recipe.fit = Some(80_000);
//! let summarizer = Summarizer::offline(Config::default());
//! let clone = create(&Planner::new(session), &options, &summarizer, &roots, &progress)?;
//! println!("{} tokens in {:?}", clone.forecast.after.total(), clone.path);
//! # Ok(())
//! # }
//! ```
//!
//! [`catalog`] finds a session and reads it into a [`model::Conversation`], which [`tokens`] measures. [`plan`] gives each
//! block a fate, [`summarize`] shortens prose, and [`clone`] writes the result, reads it back and publishes it.
//! `docs/architecture.md` has the layers and a glossary.
//!
//! # Invariants
//!
//! - Only `source` knows a client's field names. Values that a clone does not change are copied byte for byte.
//! - The preview, a dry run and the writers use one [`plan::Plan`]. A call and its result share a fate.
//! - `model`, `tokens` and `plan` do no I/O.
//! - The clients' storage and our own folders come from [`Roots`]. Any other path is one that the user or a session named.
//! - Readers return warnings with their result. One bad line never loses a session.
//! - A frame of the window does no I/O, and `app` runs slow work as jobs. `ui` edits simple state in place, such as a
//!   field's text, and emits an action for everything else.

// The core holds helpers that only a front end calls.
#![cfg_attr(not(all(feature = "window", feature = "serve")), allow(dead_code, unused_imports))]

#[cfg(feature = "window")]
mod app;
mod archive;
pub mod catalog;
mod cli;
pub mod clone;
mod cut_folder;
mod demo;
mod error;
pub mod export;
mod files;
mod json;
mod limits;
mod lineage;
pub mod model;
pub mod plan;
mod plugin;
mod progress;
pub mod recording;
mod report;
mod roots;
mod secrets;
#[cfg(feature = "serve")]
mod serve;
mod settings;
mod source;
pub mod summarize;
mod text;
pub mod tokens;
#[cfg(feature = "window")]
pub mod ui;
mod usage;

pub use cli::run;
#[doc(hidden)]
pub use demo::write as write_demo;
pub use error::{Error, ErrorCode, Result};
pub use model::lineage::Lineage;
pub use progress::Progress;
pub use roots::Roots;
