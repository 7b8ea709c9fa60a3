//! Invented sessions for `--demo`.
