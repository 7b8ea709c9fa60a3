//! Tests of summarize.
