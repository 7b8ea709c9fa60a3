//! Reads a session without its secrets. Everything that a clone writes comes from that reading, or passes through the
//! same redactor: the log, labels, indexes, titles, side files and the cuts of earlier clones.

use std::io;
use std::path::Path;
use std::sync::Arc;

use crate::model::Conversation;
use crate::secrets::{RedactingReader, Redactor};
use crate::source::{self, ReadDepth};
use crate::{Error, Progress, Result, Roots, archive, cut_folder, files, limits};

/// As [`open`](super::open), as if the recognised secrets had been replaced in the files.
pub fn open_redacted(roots: &Roots, path: &Path, progress: &Progress) -> Result<Conversation> {
    let mut plain = archive::read(roots, path, ReadDepth::Prose, progress)?;
    // The index knows a clone's blocks by their text, so it must meet them as they were written.
    if plain.noted_cut_folder().is_some() {
        plain = super::open(roots, path, progress)?;
    }
    let redactor = Arc::new(find_secrets(&plain, progress)?.knowing_what_was_found());
    let mut session = source::read_redacted(plain.readable_path(), &redactor, progress)?;
    session.archived = plain.archived.take();
    let mut session = super::complete(session, roots, progress)?;
    if plain.cut_folder.is_some() {
        take_cuts(plain, &mut session)?;
    }
    let redact = |text: &mut String| *text = redactor.redact(text).into_owned();
    session.title.iter_mut().for_each(redact);
    for cut in &mut session.cuts {
        redact(&mut cut.label);
        cut.outcome.iter_mut().for_each(redact);
    }
    session.redactor = Some(redactor);
    Ok(session)
}

/// Goes through the logs and the cut files, so that a part of a secret is known wherever its whole stands.
fn find_secrets(session: &Conversation, progress: &Progress) -> Result<Arc<Redactor>> {
    let finder = Arc::new(Redactor::default());
    for log in session.earlier_files.iter().map(AsRef::as_ref).chain([session.readable_path()]) {
        progress.check()?;
        let file = files::open_log(log, limits::STREAMED_FILE_BYTES)?;
        let mut reader = RedactingReader::new(file.reader, Arc::clone(&finder));
        io::copy(&mut reader, &mut io::sink()).map_err(|error| Error::reading(log, &error))?;
    }
    if let Some(folder) = &session.cut_folder {
        for cut in &session.cuts {
            progress.check()?;
            let path = cut_folder::text_file(folder, cut.number);
            finder.redact_bytes(&std::fs::read(&path).map_err(|error| Error::reading(&path, &error))?);
        }
    }
    Ok(finder)
}

/// Gives the redacted session the cuts and the numbers that the index gave the plain one.
fn take_cuts(plain: Conversation, session: &mut Conversation) -> Result<()> {
    if plain.blocks.iter().zip(&session.blocks).any(|(plain, block)| plain.id != block.id) {
        return Err(Error::io("read", &plain.path, "it was rewritten meanwhile; try again"));
    }
    for (plain, block) in plain.blocks.into_iter().zip(&mut session.blocks) {
        block.cut_number = plain.cut_number;
        block.inserted = plain.inserted;
    }
    session.cuts = plain.cuts;
    Ok(())
}
