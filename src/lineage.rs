//! Where each clone came from: one small file for each, in our own folder.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::files::{self, Existing};
use crate::model::lineage::Lineage;
use crate::model::size::Estimator;
use crate::model::{BlockTokens, Conversation};
use crate::{Error, ErrorCode, Result, limits};

pub const VERSION: u64 = 2;

/// A lineage file. Version 1 has only the lineage itself.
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
}

/// Changes when anything is said in a session, and not when a client merely opens it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    blocks: usize,
    checksum: u32,
}

impl Fingerprint {
    pub fn new(conversation: &Conversation) -> Self {
        let mut checksum = crc32fast::Hasher::new();
        for block in &conversation.blocks {
            // Unlike its bytes, a text's length is the same however a client saves it again.
            checksum.update(&block.text().size().tokens(Estimator::Chars).to_le_bytes());
        }
        Self { blocks: conversation.blocks.len() + conversation.rewound_prompts, checksum: checksum.finalize() }
    }
}

pub fn path(data: &Path, clone: Uuid) -> PathBuf {
    data.join("lineage").join(format!("{clone}.json"))
}

/// The id that a session was given if it is one of our clones, under its own name or another.
pub fn clone_id(conversation: &Conversation) -> Option<Uuid> {
    conversation.id.parse().ok().or_else(|| conversation.stated_id.as_ref()?.parse().ok())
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
}

/// Gives a session its lineage, if it has one.
pub fn attach(data: &Path, conversation: &mut Conversation) {
    match clone_id(conversation).map_or(Ok(None), |id| LineageFile::load(data, id)) {
        Ok(Some(stored)) => stored.attach_to(conversation),
        Ok(None) => {}
        Err(error) => conversation.warnings.push(format!("the clone's lineage is lost: {error}")),
    }
}
