//! Searches sessions by scanning their decoded prose, which is cached. Tool content is read from the files.

use std::borrow::Cow;
use std::ops::Range;
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use jiff::Timestamp;
use rayon::prelude::*;
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::{Found, Needle, SessionInfo, listing};
use crate::files::cache::{self, Stamp};
use crate::model::{Block, Content, Conversation, SourceKind, Text};
use crate::source::ReadDepth;
use crate::{Error, Progress, Result, Roots, archive, text};

/// Sessions differ widely in size, so small jobs keep every core busy.
const SESSIONS_IN_A_JOB: usize = 16;

/// The bytes that a snippet shows before and after its match.
const BEFORE: usize = 60;
const AFTER: usize = 140;

/// The first match in one turn, or in a title.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Hit {
    /// The session.
    pub session_id: String,
    /// Its client.
    pub source: SourceKind,
    /// Its title.
    pub title: String,
    /// The turn's number. A cancelled request goes by the turn before it, and a title by the first.
    pub turn: usize,
    /// One line of text around the match.
    pub snippet: String,
    /// The session's file.
    #[serde(skip)]
    pub path: PathBuf,
    /// Where the match lies in the snippet, in bytes.
    #[serde(skip)]
    pub highlight: Range<usize>,
    #[serde(skip)]
    pub(crate) project_path: String,
    #[serde(skip)]
    pub(crate) modified: Timestamp,
}

impl Hit {
    pub(crate) fn new(session: &SessionInfo, turn: usize, snippet: String, highlight: Range<usize>) -> Self {
        let SessionInfo { session_id, source, title, path, project_path, last_modified_at, .. } = session.clone();
        Self { session_id, source, title, turn, snippet, path, highlight, project_path, modified: last_modified_at }
    }
}

/// The decoded text of a block that a search covers.
pub(crate) fn searchable(block: &Block, tools: bool) -> Option<Cow<'_, str>> {
    match &block.content {
        Content::Prompt(text) | Content::Interjection(text) | Content::Reply(text) => Some(text.get()),
        Content::Tool(call) if tools => {
            let mut text = call.argument_text();
            text += &call.output.get();
            text.extend(
                call.subagent.iter().filter_map(|block| searchable(block, true)).flat_map(|more| ["\n".into(), more]),
            );
            Some(text.into())
        }
        Content::Tool(call) => call.user_words.as_ref().map(Text::get),
        Content::Injected { text, .. } | Content::Summary(text) if tools => Some(text.get()),
        _ => None,
    }
}

/// Finds `text` in titles, prompts and replies, and with `tools` in calls, results, injected text and compaction
/// summaries too. Case does not matter, nor how accents are composed or lines are broken.
///
/// Hits come by session, newest first, and then by turn. `progress` counts files, and can cancel.
pub fn search(
    roots: &Roots,
    text: &str,
    source: Option<SourceKind>,
    project: Option<&str>,
    tools: bool,
    progress: &Progress,
) -> Result<Found<Hit>> {
    search_for(roots, &Needle::new(text)?, source, project, tools, progress)
}

/// As [`search`]. A turn is a hit if it holds all of the needle's terms.
pub(crate) fn search_for(
    roots: &Roots,
    needle: &Needle,
    source: Option<SourceKind>,
    project: Option<&str>,
    tools: bool,
    progress: &Progress,
) -> Result<Found<Hit>> {
    let Found { items: sessions, mut warnings } = listing::sessions(roots, source, project, progress)?;
    progress.start(sessions.len());
    let scan = |(buffer, needle): &mut (Vec<u8>, Needle), session: &SessionInfo| {
        progress.check()?;
        let found = with_text(roots, session, tools, buffer, progress, |text| hits(needle, session, text));
        progress.advance();
        found
    };
    let scanned: Vec<Result<Vec<Hit>>> =
        sessions.par_iter().with_max_len(SESSIONS_IN_A_JOB).map_init(|| (Vec::new(), needle.clone()), scan).collect();
    progress.check()?;
    if source.is_none() && project.is_none() {
        prune_text_cache(roots, sessions.iter().map(|session| session.path.as_path()));
    }
    let mut items = Vec::new();
    for hits in scanned {
        match hits {
            Ok(hits) => items.extend(hits),
            Err(error) => warnings.extend(listing::skipped(&error)),
        }
    }
    Ok(Found { items, warnings })
}

fn cache_folder(roots: &Roots) -> PathBuf {
    roots.cache.join("text")
}

fn cache_name(session: &Path) -> String {
    text::hex(&Sha256::digest(session.as_os_str().as_encoded_bytes())[..16])
}

/// The text of a session that was deleted must not linger here.
pub(super) fn prune_text_cache<'a>(roots: &Roots, sessions: impl Iterator<Item = &'a Path>) {
    let Ok(cached) = std::fs::read_dir(cache_folder(roots)) else { return };
    let wanted: HashSet<String> = sessions.map(cache_name).collect();
    for entry in cached.flatten() {
        // A name that starts with a dot is a file that another search is still writing.
        if entry.file_name().to_str().is_some_and(|name| !name.starts_with('.') && !wanted.contains(name)) {
            _ = std::fs::remove_file(entry.path());
        }
    }
}

/// A session's text: the count of turns, each turn's end and number, then the turns' blocks with a NUL after each.
#[derive(Clone, Copy)]
struct SearchText<'a> {
    table: &'a [[u8; 8]],
    text: &'a [u8],
}

impl<'a> SearchText<'a> {
    fn encode(conversation: &Conversation, tools: bool, out: &mut Vec<u8>) {
        let mut text = Vec::new();
        let mut number = 1;
        out.extend((conversation.turns.len() as u64).to_le_bytes());
        for turn in &conversation.turns {
            let history = conversation.blocks_of(turn).iter().filter(|block| block.is_history());
            // What lies off the live branch belongs to no turn, and is found with the last.
            let stranded = conversation.stranded.iter().filter(|_| turn.end() == conversation.end()).map(Text::get);
            for block in history.filter_map(|block| searchable(block, tools)).chain(stranded) {
                text.extend(block.as_bytes());
                text.push(0);
            }
            number = turn.number().unwrap_or(number);
            out.extend([text.len(), number].into_iter().flat_map(|figure| (figure as u64).to_le_bytes()));
        }
        out.append(&mut text);
    }

    fn decode(bytes: &'a [u8]) -> Option<Self> {
        let (count, rest) = bytes.split_first_chunk()?;
        let (table, text) = rest
            .split_at_checked(usize::try_from(u64::from_le_bytes(*count)).ok()?.checked_mul(size_of::<[u64; 2]>())?)?;
        Some(Self { table: table.as_chunks().0, text })
    }

    /// The bytes and the number of the turn that holds a byte.
    fn turn_at(self, byte: usize) -> Option<(Range<usize>, usize)> {
        let rows = self.table.as_chunks::<2>().0;
        let index = rows.partition_point(|[end, _]| u64::from_le_bytes(*end) <= byte as u64);
        let [end, number] = rows.get(index)?.map(|figure| u64::from_le_bytes(figure) as usize);
        let start = rows[..index].last().map_or(0, |[end, _]| u64::from_le_bytes(*end) as usize);
        Some((start..end, number))
    }
}

fn with_text(
    roots: &Roots,
    listed: &SessionInfo,
    tools: bool,
    buffer: &mut Vec<u8>,
    progress: &Progress,
    scan: impl Fn(SearchText) -> Vec<Hit>,
) -> Result<Vec<Hit>> {
    let session = &listed.path;
    let metadata = session.metadata().map_err(|error| Error::reading(session, &error))?;
    // The listing has seen to any earlier files of the session, so its count of turns stands for them.
    let figures = Stamp::from_metadata(&metadata).0.into_iter().chain([listed.turn_count as u64]);
    let stamp: Vec<u8> = figures.flat_map(u64::to_le_bytes).collect();
    let cached = cache_folder(roots).join(cache_name(session));
    if !tools
        && let Some(turns) =
            cache::read(&cached, buffer).and_then(|all| SearchText::decode(all.strip_prefix(stamp.as_slice())?))
    {
        return Ok(scan(turns));
    }
    let settled = Stamp::is_settled(&metadata);
    let mut conversation =
        archive::read(roots, session, if tools { ReadDepth::Full } else { ReadDepth::Prose }, progress)?;
    if tools {
        conversation.store.backend().read_neighbours(&mut conversation, roots, progress);
    }
    buffer.clone_from(&stamp);
    SearchText::encode(&conversation, tools, buffer);
    if settled && !tools {
        cache::write(&cached, buffer);
    }
    Ok(SearchText::decode(&buffer[stamp.len()..]).map(scan).unwrap_or_default())
}

fn hits(needle: &Needle, session: &SessionInfo, turns: SearchText) -> Vec<Hit> {
    let hit = |turn, text: &[u8], found| {
        let (snippet, highlight) = snippet(text, found);
        Hit::new(session, turn, snippet, highlight)
    };
    let holds_all = |text: &[u8]| needle.terms_present(text).all(|is_present| is_present);
    let mut hits = Vec::new();
    let mut from = 0;
    while let Some(found) = needle.find_longest_term(turns.text, from)
        && let Some((bytes, number)) = turns.turn_at(found.start)
    {
        from = bytes.end.max(found.end);
        if turns.text.get(bytes).is_some_and(holds_all) {
            hits.push(hit(number, turns.text, found));
        }
    }
    let title = session.title.as_bytes();
    if session.turn_count > 0
        && hits.first().is_none_or(|first| first.turn > 1)
        && holds_all(title)
        && let Some(found) = needle.find_longest_term(title, 0)
    {
        hits.insert(0, hit(1, title, found));
    }
    hits
}

/// One plain line around a match, within its block.
fn snippet(text: &[u8], found: Range<usize>) -> (String, Range<usize>) {
    let before = &text[found.start.saturating_sub(BEFORE)..found.start];
    let after = &text[found.end..text.len().min(found.end + AFTER)];
    let near = before.rsplit(|byte| *byte == 0).next().unwrap_or(before);
    let next = after.split(|byte| *byte == 0).next().unwrap_or(after);
    let flat = |bytes: &[u8]| {
        let whole: String = bytes.utf8_chunks().map(|chunk| chunk.valid()).collect();
        let mut line: Vec<char> =
            text::plain(&whole).chars().map(|c| if c.is_whitespace() { ' ' } else { c }).collect();
        line.dedup_by(|a, b| *a == ' ' && *b == ' ');
        line.into_iter().collect::<String>()
    };
    let dots = |cut: bool| if cut { "…" } else { "" };
    let longest = format!("{}{}", dots(near.len() == BEFORE), flat(near).trim_start());
    let matched = flat(&text[found]);
    let highlight = longest.len()..longest.len() + matched.len();
    (format!("{longest}{matched}{}{}", flat(next).trim_end(), dots(next.len() == AFTER)), highlight)
}
