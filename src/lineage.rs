//! Where each clone came from, and what was written for it: one small file for each, in our own folder.

use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::files::{self, Existing};
use crate::model::lineage::Lineage;
use crate::model::size::Estimator;
use crate::model::{Block, BlockTokens, Conversation, ProblemKind};
use crate::{Error, ErrorCode, Result, limits};

pub const VERSION: u64 = 3;

/// A clone's file is written within this time of the start of cloning, summaries aside.
const WRITING_TIME: SignedDuration = SignedDuration::from_secs(60);

/// A lineage file. Version 1 has only the lineage itself, and version 2 lacks the last two members.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LineageFile {
    #[serde(flatten)]
    pub lineage: Lineage,
    /// A clone records no usage, so each block costs what it did in the original.
    #[serde(default, rename = "prices")]
    pub block_tokens: Vec<BlockTokens>,
    /// What the clone held when it was made.
    #[serde(default)]
    pub fingerprint: Option<Fingerprint>,
    /// The side files that were written with the clone, such as its plan. The cut folder has its own index.
    #[serde(default)]
    pub files: Vec<WrittenFile>,
    /// Where the original was an untouched clone itself, the ids of the sessions that it came from.
    #[serde(default)]
    pub earlier_sources: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct WrittenFile {
    #[serde(serialize_with = "files::lossy_path")]
    pub path: PathBuf,
    checksum: u32,
}

impl WrittenFile {
    pub fn new(path: PathBuf, content: &[u8]) -> Self {
        Self { path, checksum: crc32fast::hash(content) }
    }

    pub fn is_unchanged(&self) -> bool {
        std::fs::read(&self.path).is_ok_and(|content| crc32fast::hash(&content) == self.checksum)
    }
}

/// Tells whether a session still starts with the blocks that a clone was made with.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    blocks: usize,
    /// Of the lengths of the blocks' texts, which are the same however a client saves them again.
    checksum: u32,
    /// Of the text of all but the calls. Version 2 lacks it.
    #[serde(default)]
    prose: Option<u32>,
}

impl Fingerprint {
    pub fn new(blocks: &[Block]) -> Self {
        let mut lengths = crc32fast::Hasher::new();
        let mut prose = crc32fast::Hasher::new();
        for block in blocks {
            lengths.update(&block.text().size().tokens(Estimator::Chars).to_le_bytes());
            if block.tool().is_none() {
                prose.update(&block.digest().to_le_bytes());
            }
        }
        Self { blocks: blocks.len(), checksum: lengths.finalize(), prose: Some(prose.finalize()) }
    }

    fn matches(self, conversation: &Conversation) -> bool {
        let Some((own, added)) = conversation.blocks.split_at_checked(self.blocks) else { return false };
        let now = Self::new(own);
        now.checksum == self.checksum
            && self.prose.is_none_or(|prose| Some(prose) == now.prose)
            && conversation.rewound_prompts == 0
            && added.iter().all(Block::is_from_client)
    }
}

pub fn path(data: &Path, clone: Uuid) -> PathBuf {
    data.join("lineage").join(format!("{clone}.json"))
}

/// The id that a session was given if it is one of our clones, under its own name or another.
pub fn clone_id(conversation: &Conversation) -> Option<Uuid> {
    conversation.id.parse().ok().or_else(|| conversation.stated_id.as_ref()?.parse().ok())
}

/// The lineage of a session that is one of our clones and has never been continued. The session must be read whole.
pub fn of_untouched_clone(data: &Path, conversation: &Conversation) -> Option<LineageFile> {
    let file = LineageFile::load(data, clone_id(conversation)?).ok()??;
    file.describes(conversation).then_some(file)
}

impl LineageFile {
    /// Returns the file's path.
    pub fn save(&self, data: &Path, clone: Uuid) -> Result<PathBuf> {
        let path = path(data, clone);
        let folder = path.parent().unwrap_or(data);
        files::create_private_dir(folder)?;
        files::sweep_staged(folder);
        let json = serde_json::to_vec(self).map_err(|error| Error::io("write", &path, error))?;
        files::write_atomic(&path, Existing::Refuse, &json).map(|()| path)
    }

    /// `None` for a session that is no clone of ours.
    pub fn load(data: &Path, clone: Uuid) -> Result<Option<Self>> {
        let path = path(data, clone);
        match files::read_text(&path, limits::SMALL_FILE_BYTES) {
            Ok(text) => serde_json::from_str(&text).map(Some).map_err(|cause| Error::unreadable(&path, cause)),
            Err(error) if error.code() == ErrorCode::NotFound || !path.exists() => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn attach_to(&self, clone: &mut Conversation) {
        clone.lineage = Some(self.lineage.clone());
        clone.inherited_tokens = self.block_tokens.clone();
    }

    /// The ids of the sessions of which each held all that the clone was made from.
    pub fn sources(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.lineage.parent_id).chain(&self.earlier_sources).map(String::as_str)
    }

    /// Whether a session is still the clone as it was made. One that a client has merely opened is.
    pub fn describes(&self, session: &Conversation) -> bool {
        // A line that cannot be read may be one that was added.
        if session.problems.iter().any(|problem| problem.kind == ProblemKind::TornLog) {
            return false;
        }
        if let Some(fingerprint) = self.fingerprint {
            return fingerprint.matches(session);
        }
        // Version 1 has no fingerprint, so only the file's time can tell.
        let written = session.path.metadata().and_then(|file| file.modified()).ok();
        let written = written.and_then(|time| Timestamp::try_from(time).ok());
        written.is_some_and(|written| written.duration_since(self.lineage.created_at) <= WRITING_TIME)
            && session.steps.iter().all(|step| step.usage.input.is_none())
    }
}

/// Gives a session its lineage, if it has one.
pub fn attach(data: &Path, conversation: &mut Conversation) {
    match clone_id(conversation).map_or(Ok(None), |id| LineageFile::load(data, id)) {
        Ok(Some(stored)) => stored.attach_to(conversation),
        Ok(None) => {}
        Err(error) => conversation.warnings.push(format!("the clone's lineage is lost: {error}")),
    }
}
