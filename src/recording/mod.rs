//! Workspace recordings.
