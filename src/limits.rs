//! The limits on input that `docs/limits.md` states.

const MIB: u64 = 1 << 20;

/// A longer line of a Claude session is skipped. Lines of 12 MB occur.
pub const LINE_BYTES: u64 = 128 * MIB;

/// A file that is streamed line by line. Sessions of 5 GB occur.
pub const STREAMED_FILE_BYTES: u64 = 64 * 1024 * MIB;

/// What a compressed log may unpack to: this much, and [`UNPACKED_PER_BYTE`] for each of its bytes.
pub const UNPACKED_BYTES: u64 = 64 * MIB;

/// See [`UNPACKED_BYTES`]. Real sessions unpack to about 5 times their size, and a bomb to 30,000.
pub const UNPACKED_PER_BYTE: u64 = 200;

/// One JSON document held whole: a Copilot `.json`, or one line of its log. VS Code cannot write more than 512 Mi
/// characters at once.
pub const DOCUMENT_BYTES: u64 = 2048 * MIB;

/// What one session may keep in memory, bookkeeping records aside.
pub const CONVERSATION_BYTES: u64 = 4096 * MIB;

/// Small files read whole: settings, lineage, `workspace.json`.
pub const SMALL_FILE_BYTES: u64 = 16 * MIB;

/// Keys in one path of a Copilot change log.
pub const PATH_DEPTH: usize = 64;

/// Items in one list of a session: the parts of a message, the requests of a chat.
pub const LIST_ITEMS: usize = 1_000_000;

/// One recording: a file, or a folder's logs together. It bounds a line too. Recorders rotate a log at 20 MiB.
pub const RECORDING_BYTES: u64 = 1024 * MIB;

/// Entries in one recording. A 20 MiB log of keystrokes has about 250,000.
pub const RECORDING_ENTRIES: usize = 16_000_000;

/// UTF-16 units in all of a recording's documents at one time, and in a slice. A restore costs a log one short line,
/// so the size of the file does not bound this.
pub const RECORDING_TEXT_UNITS: u64 = 512 * MIB;

/// What a recording's checkpoints and restored contents may keep in memory: this much, and
/// [`RECORDING_COPIES_PER_BYTE`] for each byte of its logs.
pub const RECORDING_COPIED_BYTES: u64 = 128 * MIB;

/// See [`RECORDING_COPIED_BYTES`].
pub const RECORDING_COPIES_PER_BYTE: u64 = 16;

/// The recorder skips a larger file.
pub const RECORDED_FILE_BYTES: u64 = 2 * MIB;

/// The recorder refuses a folder with more text than this.
pub const RECORDED_FOLDER_BYTES: u64 = 256 * MIB;

/// One reply of a summarising provider. A list of models is the largest.
pub const REPLY_BYTES: u64 = 16 * MIB;

/// The body of a request to `serve`.
pub const REQUEST_BYTES: usize = 1 << 20;
