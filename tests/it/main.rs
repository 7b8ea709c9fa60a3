//! The one test executable: linking a GUI once for each file would be slow.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::string_slice)]

mod archive;
mod bands;
mod browse;
mod by_hand;
mod card;
mod cases;
mod claude_state;
mod client;
mod clone;
mod codex;
mod events;
mod export;
mod faults;
mod fit;
mod judges;
mod layers;
mod lifecycle;
mod local_store;
mod long;
mod marks;
mod plugin;
mod promise;
mod properties;
mod providers;
mod recorder;
mod recordings;
mod reports;
mod resume;
mod safety;
mod samples;
mod search;
mod serve;
mod support;
mod variants;
mod window;
