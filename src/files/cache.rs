//! Disposable files. Each is replaced whole and carries a checksum, so a damaged, old or shared one reads as absent.

use std::fs::Metadata;
use std::io::Read;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use foldhash::HashMap;
use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::files::{self, Existing, Staged};
use crate::{Error, Result, limits};

/// Longer than the step in which the usual file systems advance their times.
const TICK: Duration = Duration::from_millis(20);

/// Raise the number when a reader's results or a cache's layout change.
const FORMAT: &[u8] = concat!("threadtrim cache 3 ", env!("CARGO_PKG_VERSION"), "\n").as_bytes();

/// Four numbers that change when a file does: its size, its modification time and, on Unix, its inode's number and the
/// time at which that last changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp(pub [u64; 4]);

impl Stamp {
    pub fn from_metadata(file: &Metadata) -> Self {
        let modified = file.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
        #[cfg(unix)]
        let (inode, changed) = {
            use std::os::unix::fs::MetadataExt;
            (file.ino(), (file.ctime() as u64).wrapping_mul(1_000_000_000).wrapping_add(file.ctime_nsec() as u64))
        };
        #[cfg(not(unix))]
        let (inode, changed) = (0, 0);
        Self([file.len(), modified.as_nanos() as u64, inode, changed])
    }

    /// File times are coarse, so a file that was just written could change again and keep its stamp.
    pub fn is_settled(file: &Metadata) -> bool {
        !file.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age < TICK))
    }
}

/// Reads a cache file into `buffer` and returns its content.
pub fn read<'a>(path: &Path, buffer: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    let mut file = files::open_text(path, limits::CONVERSATION_BYTES).ok()?;
    buffer.clear();
    buffer.try_reserve(usize::try_from(file.metadata.len()).ok()? + 1).ok()?;
    file.reader.read_to_end(buffer).ok()?;
    let (checksum, content) = buffer.strip_prefix(FORMAT)?.split_first_chunk()?;
    (u32::from_le_bytes(*checksum) == crc32fast::hash(content)).then_some(content)
}

/// A cache that cannot be written only costs time.
pub fn write(path: &Path, content: &[u8]) {
    let checksum = crc32fast::hash(content).to_le_bytes();
    let written = path.parent().map_or(Ok(()), files::create_private_dir).and_then(|()| {
        let staged = Staged::write(path, |out| {
            [FORMAT, &checksum, content].into_iter().try_for_each(|part| out.write_all(part))
        });
        staged?.publish_unsynced(Existing::Replace)
    });
    if let Err(error) = written {
        log::debug!("{error}");
    }
}

/// What `derive` gives for each of some files. It runs only for those that the cache at `path` does not know as they are.
pub fn derived<T>(path: &Path, files: &[&Path], derive: impl Fn(&Path) -> Result<T> + Sync) -> Vec<Result<T>>
where
    T: Serialize + DeserializeOwned + Send,
{
    let mut known: HashMap<String, (Stamp, T)> =
        read(path, &mut Vec::new()).and_then(|json| serde_json::from_slice(json).ok()).unwrap_or_default();
    let slots: Vec<_> = files.iter().map(|file| (*file, known.remove(&*file.to_string_lossy()))).collect();
    // Each value comes with its stamp if that will last, and with whether it is new.
    let look_up = |(file, slot): (&Path, Option<(Stamp, T)>)| {
        let metadata = file.metadata().map_err(|error| Error::reading(file, &error))?;
        let stamp = Stamp::from_metadata(&metadata);
        match slot {
            Some((known, value)) if known == stamp => Ok((Some(stamp), value, false)),
            _ => Ok((Stamp::is_settled(&metadata).then_some(stamp), derive(file)?, true)),
        }
    };
    let found: Vec<Result<(Option<Stamp>, T, bool)>> = slots.into_par_iter().map(look_up).collect();
    if !known.is_empty() || found.iter().flatten().any(|(.., is_new)| *is_new) {
        let lasting = files.iter().zip(&found).filter_map(|(file, found)| {
            let (stamp, value, _) = found.as_ref().ok()?;
            Some((file.to_string_lossy(), ((*stamp)?, value)))
        });
        write(path, &serde_json::to_vec(&lasting.collect::<HashMap<_, _>>()).unwrap_or_default());
    }
    found.into_iter().map(|found| found.map(|(_, value, _)| value)).collect()
}
