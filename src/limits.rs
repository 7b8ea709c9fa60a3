//! The limits on input that `docs/limits.md` states.

const MIB: u64 = 1 << 20;

/// A longer line of a Claude session is skipped. Lines of 12 MB occur.
pub const LINE_BYTES: u64 = 128 * MIB;

/// A file that is streamed line by line. Sessions of 5 GB occur.
pub const STREAMED_FILE_BYTES: u64 = 64 * 1024 * MIB;

/// One JSON document held whole: a Copilot `.json`, or one line of its log. VS Code cannot write more than 512 Mi
/// characters at once.
pub const DOCUMENT_BYTES: u64 = 2048 * MIB;

/// What one session may keep in memory, bookkeeping records aside.
pub const CONVERSATION_BYTES: u64 = 4096 * MIB;

/// Small files read whole: settings, lineage, `workspace.json`.
pub const SMALL_FILE_BYTES: u64 = 16 * MIB;

/// Keys in one path of a Copilot change log.
pub const PATH_DEPTH: usize = 64;
