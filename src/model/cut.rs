//! What a clone's `cut` folder knows of each cut.

use serde::{Deserialize, Serialize};

use super::{Block, BlockIndex, BlockKind, ClonePolicy, Content, ToolPurpose};

/// One entry of the index in a clone's `cut` folder.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SavedCut {
    /// The number of the block that was cut. A block keeps its number through every generation of clones.
    pub number: u32,
    /// The number of the clone's turn in which the cut lies, or 0 before the first.
    pub turn: usize,
    /// Whether the cut is part of a later turn, which was cut whole and so has no number in the clone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_cut_turn: bool,
    pub kind: BlockKind,
    #[serde(default)]
    pub activity: Activity,
    /// A few words on what was cut: `edited src/parser.rs`, `cargo test`.
    pub label: String,
    /// How a call ended: the cause of a failure, a tally, or a short output.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<String>,
    /// The `model` tokens that the cut saved.
    pub tokens: u64,
    /// The extensions of the pictures and documents beside the cut's text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<String>,
    /// The checksum of each of those files. Version 1 of the index lacks them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachment_checksums: Vec<u32>,
    /// Whether a summary stands in the cut's place, rather than some of its lines.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub summarised: bool,
    #[serde(default)]
    pub mention: Mention,
    /// What was written to the cut's text file. Version 1 of the index lacks it.
    #[serde(default)]
    pub file: Option<CutFile>,
    /// The block of the session that holds the cut's mark, if one does. It is worked out when the index is read.
    #[serde(skip)]
    pub holder: Option<BlockIndex>,
}

/// The size and the checksum of a cut's text file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct CutFile {
    pub lines: usize,
    pub bytes: usize,
    pub checksum: u32,
}

impl CutFile {
    pub fn describe(content: &[u8]) -> Self {
        Self {
            lines: memchr::memchr_iter(b'\n', content).count() + 1,
            bytes: content.len(),
            checksum: crc32fast::hash(content),
        }
    }
}

/// What the mark for a run of blocks that were cut whole says of one of them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Mention {
    /// No such mark stands for the cut: some of its block stays, or it was text of the client's.
    #[default]
    None,
    /// The cut is one of a count, such as `4 searches`.
    Counted,
    /// The cut has a line with its label.
    Labelled,
}

/// What a block did. A mark counts the blocks that it stands for by this.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Activity {
    Prompt,
    Edit,
    Command,
    /// A call of any kind that failed.
    Failure,
    Read,
    Search,
    /// A change to the list of tasks.
    Task,
    Reply,
    #[default]
    #[serde(other)]
    OtherCall,
}

impl Activity {
    /// In the order in which a mark counts them.
    pub const ALL: [Self; 9] = [
        Self::Prompt,
        Self::Edit,
        Self::Command,
        Self::Failure,
        Self::Read,
        Self::Search,
        Self::Task,
        Self::Reply,
        Self::OtherCall,
    ];

    /// `None` for what no mark counts: thinking, attachments, placeholders and text of the client's.
    pub fn of_block(block: &Block) -> Option<Self> {
        Some(match &block.content {
            Content::Prompt(_) | Content::Interjection(_) => Self::Prompt,
            Content::Reply(_) if block.policy != ClonePolicy::Placeholder => Self::Reply,
            Content::Opaque(_) => Self::OtherCall,
            Content::Tool(call) if call.failed => Self::Failure,
            Content::Tool(call) if call.file_edited_by_unknown_tool().is_some() => Self::Edit,
            Content::Tool(call) => match call.purpose() {
                ToolPurpose::Edit | ToolPurpose::Write => Self::Edit,
                ToolPurpose::Shell => Self::Command,
                ToolPurpose::Read => Self::Read,
                ToolPurpose::Search => Self::Search,
                ToolPurpose::Todo | ToolPurpose::Task => Self::Task,
                _ => Self::OtherCall,
            },
            _ => return None,
        })
    }

    /// The noun for so many of them.
    pub fn noun(self, count: u32) -> &'static str {
        let (one, several) = match self {
            Self::Prompt => ("prompt", "prompts"),
            Self::Edit => ("edit", "edits"),
            Self::Command => ("command", "commands"),
            Self::Failure => ("failed call", "failed calls"),
            Self::Read => ("read", "reads"),
            Self::Search => ("search", "searches"),
            Self::Task => ("task update", "task updates"),
            Self::Reply => ("reply", "replies"),
            Self::OtherCall => ("other call", "other calls"),
        };
        if count == 1 { one } else { several }
    }
}
