//! Writes and reads an entry: a tar file in one zstd frame with a checksum.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use tempfile::TempDir;

use super::manifest::{self, Manifest};
use super::members::Member;
use crate::files::{self, Existing, Staged};
use crate::{Error, Progress, Result, limits};

/// Higher levels take several times as long for a few percent.
const LEVEL: i32 = 6;

/// The bits of the largest window. A session reads one file again many megabytes later, and `zstd -d` takes up to 27.
const WINDOW_BITS: std::ops::RangeInclusive<u32> = 17..=25;

/// Writes an entry, checks it, and only then puts it in the place of any earlier one.
pub fn pack(entry: &Path, manifest: &Manifest, members: &[Member], progress: &Progress) -> Result<()> {
    let bytes: u64 = members.iter().map(|member| member.metadata.len()).sum();
    let staged = Staged::write(entry, |out| {
        let mut encoder = zstd::Encoder::new(out, LEVEL)?;
        encoder.include_checksum(true)?;
        encoder.long_distance_matching(true)?;
        encoder.window_log((bytes.max(1).ilog2() + 1).clamp(*WINDOW_BITS.start(), *WINDOW_BITS.end()))?;
        let mut tar = tar::Builder::new(encoder);
        let json = serde_json::to_vec_pretty(manifest)?;
        let now = manifest.archived_at.as_second().unsigned_abs();
        tar.append_data(&mut header(json.len() as u64, now), manifest::NAME, json.as_slice())?;
        for member in members {
            progress.check().map_err(io::Error::other)?;
            append(&mut tar, member)
                .map_err(|cause| io::Error::other(format!("{}: {cause}", member.path.display())))?;
        }
        tar.into_inner()?.finish().map(drop)
    });
    progress.check()?;
    let staged = staged?;
    verify(staged.path())?;
    staged.publish(Existing::Replace)
}

fn header(size: u64, modified: u64) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(tar::EntryType::Regular);
    header.set_size(size);
    header.set_mode(0o600);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(modified);
    header
}

fn append(tar: &mut tar::Builder<impl Write>, member: &Member) -> io::Result<()> {
    let file = File::open(&member.path)?;
    let metadata = file.metadata()?;
    let modified = metadata.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    let mut content = file.take(metadata.len());
    tar.append_data(&mut header(metadata.len(), modified), &member.name, &mut content)?;
    // `merge` approved the file at its earlier size. If it has shrunk since, the archive could lose some of it.
    if content.limit() > 0 || metadata.len() < member.metadata.len() {
        return Err(io::Error::other("it shrank while it was read; try again"));
    }
    Ok(())
}

/// Hands each file of an entry to `take`, and checks the entry to its last byte.
fn walk(entry: &Path, mut take: impl FnMut(&Path, &mut dyn Read) -> Result<()>) -> Result<Manifest> {
    // An error of the disk says nothing about the entry, which must not be set aside for it.
    let damaged = |cause: io::Error| {
        if cause.raw_os_error().is_some() { Error::io("read", entry, cause) } else { damage(entry, &cause) }
    };
    let (file, _) = files::open_regular(entry, limits::STREAMED_FILE_BYTES)?;
    let mut tar = tar::Archive::new(zstd::Decoder::new(file).map_err(damaged)?.take(limits::STREAMED_FILE_BYTES));
    let mut manifest = None::<Manifest>;
    let mut has_log = false;
    for member in tar.entries().map_err(damaged)? {
        let mut member = member.map_err(damaged)?;
        let name = member.path().map_err(damaged)?.into_owned();
        match &manifest {
            None if name == Path::new(manifest::NAME) => {
                let mut json = Vec::new();
                member.take(limits::SMALL_FILE_BYTES).read_to_end(&mut json).map_err(damaged)?;
                manifest = Some(Manifest::parse(&json, entry)?);
            }
            None => break,
            Some(_) if !manifest::is_inside(&name) || !member.header().entry_type().is_file() => {
                return Err(damage(entry, &format_args!("{} is no file inside it", name.display())));
            }
            Some(manifest) => {
                has_log |= name == manifest.log;
                take(&name, &mut member)?;
            }
        }
    }
    let manifest = manifest.ok_or_else(|| damage(entry, &format_args!("it does not open with {}", manifest::NAME)))?;
    // The checksum follows the last file.
    io::copy(&mut tar.into_inner(), &mut io::sink()).map_err(damaged)?;
    if has_log { Ok(manifest) } else { Err(damage(entry, &"it lacks the session's log")) }
}

fn damage(entry: &Path, cause: &dyn std::fmt::Display) -> Error {
    Error::unreadable(entry, format_args!("the archived copy is damaged: {cause}"))
}

pub fn verify(entry: &Path) -> Result<Manifest> {
    walk(entry, |_, _| Ok(()))
}

/// An entry's files, in a folder that goes when this is dropped.
pub struct Unpacked {
    pub manifest: Manifest,
    pub names: Vec<PathBuf>,
    pub scratch: TempDir,
}

pub fn unpack(entry: &Path, scratch: TempDir, progress: &Progress) -> Result<Unpacked> {
    let mut names = Vec::new();
    let walked = walk(entry, |name, content| {
        progress.check()?;
        let path = scratch.path().join(name);
        path.parent().map_or(Ok(()), files::create_private_dir)?;
        names.push(name.to_owned());
        let copied = File::create(&path).and_then(|mut file| io::copy(content, &mut file));
        // A full disk must not pass for a damaged entry, so only a second reading can blame the entry.
        copied.map(drop).map_err(|cause| verify(entry).err().unwrap_or_else(|| Error::io("unpack", entry, cause)))
    });
    Ok(Unpacked { manifest: walked?, names, scratch })
}
