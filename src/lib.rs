//! See where the tokens of a Claude Code or Copilot chat went, and continue it from a slimmer clone.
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
//! # Code map
//!
//! Data flows one way: `source` reads files into a [`model::Conversation`], [`plan`] gives each block a fate,
//! [`summarize`] shortens prose, and [`clone`] has `source` write the result, reads it back and publishes it.
//!
//! | Module | Job |
//! |---|---|
//! | [`model`], [`tokens`] | A session, and its size |
//! | `source`, `json` | Each client's files, read tolerantly and written faithfully |
//! | `secrets` | The well-known forms of keys, and their redaction |
//! | [`catalog`] | Listing, id lookup, search, and their cache |
//! | [`plan`], [`summarize`], [`clone`] | Cloning |
//! | [`recording`] | Workspace recordings |
//! | `report`, [`export`] | The JSON of commands and routes; sessions as documents |
//! | `cli`, `serve`, `app` and [`ui`] | Three front ends over the same calls |
//!
//! # Invariants
//!
//! - Only `source` knows a client's field names. Values that a clone does not change are copied byte for byte.
//! - The preview, a dry run and the writers use one [`plan::Plan`]. A call and its result share a fate.
//! - `model`, `tokens` and `plan` do no I/O. Every folder comes from [`Roots`].
//! - Readers return warnings with their result. One bad line never loses a session.
//! - A frame of the window does no I/O. `app` runs slow work as jobs, and `ui` only draws and emits actions.

mod app;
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
mod progress;
pub mod recording;
mod report;
mod roots;
mod secrets;
mod serve;
mod settings;
mod source;
pub mod summarize;
mod text;
pub mod tokens;
pub mod ui;

pub use cli::run;
#[doc(hidden)]
pub use demo::write as write_demo;
pub use error::{Error, ErrorCode, Result};
pub use model::lineage::Lineage;
pub use progress::Progress;
pub use roots::Roots;
