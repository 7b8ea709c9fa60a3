//! Turns what a user typed or pasted into a session's file.

use std::path::{Path, PathBuf};

use crate::model::SourceKind;
use crate::source::{self, SessionFile};
use crate::{Error, Result, Roots, roots, text};

/// Fewer characters start many ids by chance.
pub(crate) const SHORTEST_PREFIX: usize = 4;

/// How many ids an ambiguous prefix is answered with.
const EXAMPLES: usize = 4;

fn unquoted(typed: &str) -> &str {
    typed.trim_matches(|c: char| c.is_whitespace() || "\"'`“”‘’".contains(c))
}

/// Whether text could be the start of an id that a client made.
pub(crate) fn looks_like_id(typed: &str) -> bool {
    let id = unquoted(typed);
    id.len() >= SHORTEST_PREFIX && id.chars().all(|c| c.is_ascii_hexdigit() || c == '-')
}

/// The file of a session named by its path, its folder, its id or a unique prefix of that.
///
/// Fails with `NOT_FOUND`, or with `INVALID_REQUEST` when a prefix fits several sessions.
pub fn locate(roots: &Roots, session: &str, source: Option<SourceKind>) -> Result<PathBuf> {
    let typed = unquoted(session);
    let file = [session, typed].into_iter().map(Path::new).find(|path| path.exists() && !path.is_dir());
    match file {
        Some(path) => Ok(path.to_owned()),
        None if let Some(log) = source::log_in_folder(Path::new(typed)) => Ok(log),
        None if typed.starts_with('~') => Ok(roots::absolute(typed.into())),
        None if typed.contains(['/', '\\']) => Ok(typed.into()),
        None => session_in(roots, typed, source, None),
    }
}

/// The file of a session named by its id or a prefix. The id is only ever compared, so it cannot lead anywhere else.
pub(crate) fn session_in(
    roots: &Roots,
    id: &str,
    source: Option<SourceKind>,
    project: Option<&str>,
) -> Result<PathBuf> {
    let typed = unquoted(id).to_lowercase();
    let shown = text::one_line(id, text::PHRASE_CHARS);
    let id =
        [".jsonl", ".json"].iter().find_map(|extension| typed.strip_suffix(extension)).unwrap_or(&typed).to_owned();
    if id.is_empty() {
        return Err(Error::invalid("no session was named"));
    }
    let projects = super::named_projects(roots, source, project)?.items;
    let mut files: Vec<_> = projects.iter().flat_map(|project| project.files(&mut Vec::new())).collect();
    let live = files.iter().map(|(_, file)| file.id.clone()).collect();
    files.extend(projects.iter().flat_map(|project| project.archived_files(&live)));
    let (mut matches, mut others): (Vec<(SourceKind, SessionFile)>, Vec<_>) = files
        .into_iter()
        .map(|(store, file)| (store.source, file))
        .partition(|(_, file)| file.id.to_lowercase().starts_with(&id));
    if matches.is_empty() {
        // An editor may show a session under an id of its own.
        let mut aliases: Vec<(String, String)> =
            source::ALL.iter().flat_map(|backend| backend.aliases(roots)).collect();
        aliases.retain(|(alias, _)| alias.to_lowercase().starts_with(&id));
        others.retain(|(_, file)| aliases.iter().any(|(_, own)| *own == file.id));
        matches = others;
    }
    if matches.iter().any(|(_, file)| file.id.to_lowercase() == id) {
        matches.retain(|(_, file)| file.id.to_lowercase() == id);
    }
    // Of copies with one id, the newest is the one in use.
    matches.sort_by_key(|(source, file)| {
        (file.id.to_lowercase(), *source, std::cmp::Reverse(file.metadata.modified().ok()))
    });
    matches.dedup_by_key(|(_, file)| file.id.to_lowercase());
    match matches.as_slice() {
        [] => {
            let place = SourceKind::names(source);
            Err(Error::not_found(format!("no {place} session has the id {shown}, and no file has that name")))
        }
        [(_, file)] => Ok(file.path.clone()),
        several => {
            let ids: Vec<&str> = several.iter().take(EXAMPLES).map(|(_, file)| file.id.as_str()).collect();
            Err(Error::invalid(format!(
                "{shown} starts {} ids, such as {}; type more of it",
                several.len(),
                ids.join(", ")
            )))
        }
    }
}
