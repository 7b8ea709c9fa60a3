//! Summarisers.
