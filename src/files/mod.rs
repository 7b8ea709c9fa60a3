//! Reading files as people really have them, and writing files that are private and whole or absent.

pub mod cache;
mod compressed;
pub mod durable;
mod live_folder;
mod publication;

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use encoding_rs_io::DecodeReaderBytesBuilder;
use tempfile::{NamedTempFile, TempDir};

pub use self::live_folder::LiveFolder;
pub use self::publication::{FolderWriter, Publication};
use crate::error::Hint;
use crate::{Error, Result, json, text};

const WRITE_BUFFER_BYTES: usize = 256 << 10;

/// No run takes this long, so what has been staged for longer was left by a kill.
const ABANDONED_AFTER: Duration = Duration::from_hours(24);

/// Staged files start with this, and no listing takes them for sessions.
const STAGING_PREFIX: &str = ".threadtrim-";

/// An open file that yields UTF-8 with no byte-order mark, and ends where the file ended when it was opened.
pub struct TextFile {
    pub reader: Box<dyn Read + Send>,
    pub metadata: fs::Metadata,
}

/// Opens a regular file of at most `limit` bytes. UTF-16 with a byte-order mark is transcoded.
pub fn open_text(path: &Path, limit: u64) -> Result<TextFile> {
    let (file, metadata) = open_regular(path, limit)?;
    Ok(TextFile::new(file.take(metadata.len()), metadata))
}

/// As [`open_text`], for a file that may be compressed with zstd. `limit` then holds for its text too.
pub fn open_log(path: &Path, limit: u64) -> Result<TextFile> {
    let failed = |error: io::Error| Error::reading(path, &error);
    let (mut file, metadata) = open_regular(path, limit)?;
    let mut start = [0; compressed::MAGIC.len()];
    let is_compressed = file.read_exact(&mut start).is_ok() && start == compressed::MAGIC;
    file.rewind().map_err(failed)?;
    let file = file.take(metadata.len());
    if !is_compressed {
        return Ok(TextFile::new(file, metadata));
    }
    Ok(TextFile::new(compressed::BoundedDecoder::new(file, metadata.len(), limit).map_err(failed)?, metadata))
}

/// Opens a regular file of at most `limit` bytes.
pub fn open_regular(path: &Path, limit: u64) -> Result<(File, fs::Metadata)> {
    let failed = |error: io::Error| Error::reading(path, &error);
    // Opening a named pipe would wait for a writer, so look before opening.
    if !fs::metadata(path).map_err(failed)?.is_file() {
        return Err(Error::unreadable(path, "not a regular file"));
    }
    let file = File::open(path).map_err(failed)?;
    let metadata = file.metadata().map_err(failed)?;
    let len = metadata.len();
    if len > limit {
        return Err(Error::too_large(path, format_args!("{len} bytes is over the limit of {limit}")));
    }
    Ok((file, metadata))
}

impl TextFile {
    fn new(bytes: impl Read + Send + 'static, metadata: fs::Metadata) -> Self {
        let reader = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        Self { reader: Box::new(reader), metadata }
    }

    /// The rest of the file.
    pub fn into_bytes(mut self, path: &Path) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let length = usize::try_from(self.metadata.len()).unwrap_or(usize::MAX);
        // One more, so that finding the end does not double the buffer.
        bytes.try_reserve_exact(length.saturating_add(1)).map_err(|_| Error::too_large(path, "not enough memory"))?;
        self.reader.read_to_end(&mut bytes).map_err(|error| Error::reading(path, &error))?;
        Ok(bytes)
    }
}

/// Reads a whole file through [`open_text`], less the NULs and white space around it. Invalid UTF-8 is replaced.
pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    let bytes = open_text(path, limit)?.into_bytes(path)?;
    Ok(text::decode(json::trim(&bytes)).into_owned())
}

/// Creates a folder and its parents, open to the user alone. Existing folders keep their permissions.
pub fn create_private_dir(path: &Path) -> Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path).map_err(|error| Error::io("create", path, error))
}

/// Whether two paths name one existing file, through links too.
pub fn same_file(a: &Path, b: &Path) -> bool {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        matches!((fs::metadata(a), fs::metadata(b)), (Ok(a), Ok(b)) if (a.dev(), a.ino()) == (b.dev(), b.ino()))
    }
    #[cfg(not(unix))]
    matches!((fs::canonicalize(a), fs::canonicalize(b)), (Ok(a), Ok(b)) if a == b)
}

/// What to do when the destination exists.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Existing {
    Refuse,
    Replace,
}

/// A private file written beside its destination. Dropping it removes it.
pub struct Staged<'a> {
    file: NamedTempFile,
    destination: &'a Path,
}

impl<'a> Staged<'a> {
    /// Writes the content under a temporary name.
    pub fn write(destination: &'a Path, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<Self> {
        let folder = destination.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let stage = || {
            let mut file = tempfile::Builder::new().prefix(STAGING_PREFIX).suffix(".tmp").tempfile_in(folder)?;
            let mut writer = BufWriter::with_capacity(WRITE_BUFFER_BYTES, file.as_file_mut());
            content(&mut writer)?;
            writer.into_inner()?;
            io::Result::Ok(file)
        };
        let file = stage().map_err(|error| Error::io("write", destination, error))?;
        Ok(Self { file, destination })
    }

    /// Where the content can be read back before it is published.
    pub fn path(&self) -> &Path {
        self.file.path()
    }

    fn flush(&self) -> Result<()> {
        self.file.as_file().sync_all().map_err(|error| Error::io("write", self.destination, error))
    }

    /// Flushes to disk, then renames. A power cut can still lose the rename, which leaves the file absent.
    pub fn publish(self, existing: Existing) -> Result<()> {
        self.flush()?;
        self.publish_unsynced(existing)
    }

    /// Renames without waiting for the disk, for files that can be rebuilt.
    pub fn publish_unsynced(self, existing: Existing) -> Result<()> {
        let Self { file, destination } = self;
        let persisted = match existing {
            Existing::Refuse => file.persist_noclobber(destination),
            Existing::Replace => file.persist(destination),
        };
        persisted.map(drop).map_err(|failure| match failure.error.kind() {
            io::ErrorKind::AlreadyExists => already_exists(destination),
            _ => Error::io("write", destination, failure.error),
        })
    }
}

/// The refusal to replace a file.
pub fn already_exists(path: &Path) -> Error {
    Error::invalid(format!("{} already exists", path.display())).with_hint(Hint::RenameOrReplace)
}

/// Writes a private file that appears whole or not at all.
pub fn write_atomic(path: &Path, existing: Existing, content: &[u8]) -> Result<()> {
    Staged::write(path, |out| out.write_all(content))?.publish(existing)
}

/// Writes one of our own JSON files, and the folders above it.
pub fn write_json(path: &Path, value: &impl serde::Serialize, existing: Existing) -> Result<()> {
    path.parent().map_or(Ok(()), create_private_dir)?;
    Staged::write(path, |out| {
        serde_json::to_writer_pretty(&mut *out, value).map_err(io::Error::from).and_then(|()| writeln!(out))
    })?
    .publish(existing)
}

/// Deletes a file, and returns whether it was there.
pub fn remove_if_present(path: &Path) -> Result<bool> {
    match fs::remove_file(path) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        Err(error) => Err(Error::io("delete", path, error)),
    }
}

/// Checks a path that the user chose for output, before the work is done. If a file is there already, it must not be one
/// of the `originals`, nor lie in one that is a folder.
pub fn check_destination(path: &Path, originals: &[PathBuf], replace: bool) -> Result<Existing> {
    let real = fs::canonicalize(path).ok();
    let holds_it = |original: &PathBuf| {
        same_file(path, original)
            || real.iter().flat_map(|real| real.ancestors()).any(|folder| same_file(folder, original))
    };
    if originals.iter().any(holds_it) {
        let path = path.display();
        return Err(Error::invalid(format!(
            "{path} is an original or a file that one needs, which is never changed; choose another name"
        )));
    }
    match fs::metadata(path) {
        Ok(found) if !found.is_file() => Err(Error::invalid(format!("{} is not a regular file", path.display()))),
        Ok(_) if !replace => Err(already_exists(path)),
        _ => Ok(if replace { Existing::Replace } else { Existing::Refuse }),
    }
}

/// A new folder in a private `parent`. It goes when it is dropped, or after a kill when a later one is made.
pub fn scratch_folder(parent: &Path) -> Result<TempDir> {
    create_private_dir(parent)?;
    sweep_staged(parent);
    let folder = tempfile::Builder::new().prefix(STAGING_PREFIX).suffix(".tmp").tempdir_in(parent);
    folder.map_err(|error| Error::io("create a folder in", parent, error))
}

/// Whether a file or folder is one that a run of ours is writing, or was.
pub fn is_staged(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str());
    name.is_some_and(|name| name.starts_with(STAGING_PREFIX) && name.ends_with(".tmp"))
}

/// Removes what a killed run left staged in a folder, once no run can still be at work on it.
pub fn sweep_staged(folder: &Path) {
    let is_old = |entry: &fs::DirEntry| {
        let age = entry.metadata().ok().and_then(|metadata| metadata.modified().ok()?.elapsed().ok());
        age.is_some_and(|age| age > ABANDONED_AFTER)
    };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| is_staged(&entry.path()) && is_old(entry)) {
        // It is in nobody's way if it stays.
        let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
        let _ = if is_folder { fs::remove_dir_all(entry.path()) } else { fs::remove_file(entry.path()) };
    }
}

/// A path as a JSON string, even one that is not Unicode.
pub fn lossy_path<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&path.to_string_lossy())
}
