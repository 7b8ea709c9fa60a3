//! Searches sessions by scanning their decoded prose, which is cached. Tool content is read from the files.

use std::borrow::Cow;
use std::ops::Range;
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use rayon::prelude::*;
use regex::bytes::{Regex, RegexBuilder};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::{Found, SessionInfo, listing};
use crate::files::cache::{self, Stamp};
use crate::model::{Block, Content, Conversation, SourceKind, Text};
use crate::source::Depth;
use crate::{Error, Progress, Result, Roots, archive, text};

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
    /// An index of the conversation's turns.
    #[serde(skip)]
    pub(crate) turn_index: usize,
}

/// Text to find, in any case.
#[derive(Debug, Clone)]
pub(crate) struct Needle(Regex);

impl Needle {
    pub fn new(text: &str) -> Result<Self> {
        if text.trim().is_empty() || text.contains('\0') {
            return Err(Error::invalid("there is nothing to search for"));
        }
        let regex = RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build();
        regex.map(Self).map_err(|_| Error::invalid("the text to search for is too long"))
    }

    pub fn find(&self, text: &str) -> Option<Range<usize>> {
        self.0.find(text.as_bytes()).map(|found| found.range())
    }

    pub fn find_all<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        self.0.find_iter(text.as_bytes()).map(|found| found.range())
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
        Content::Tool(call) => call.said.as_ref().map(Text::get),
        _ => None,
    }
}

/// Finds `text` in titles, prompts and replies, and with `tools` in calls and results too. Case does not matter.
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
    let needle = Needle::new(text)?;
    let Found { items: sessions, mut warnings } = listing::sessions(roots, source, project, progress)?;
    progress.start(sessions.len());
    let scan = |(buffer, needle): &mut (Vec<u8>, Needle), session: &SessionInfo| {
        progress.check()?;
        let found = with_text(roots, session, tools, buffer, progress, |text| hits(needle, session, text));
        progress.advance();
        found
    };
    let scanned: Vec<Result<Vec<Hit>>> =
        sessions.par_iter().with_max_len(16).map_init(|| (Vec::new(), needle.clone()), scan).collect();
    progress.check()?;
    if source.is_none() && project.is_none() {
        forget_others(&cache_folder(roots), &sessions);
    }
    let items =
        scanned.into_iter().filter_map(|hits| hits.map_err(|error| warnings.extend(listing::skipped(&error))).ok());
    Ok(Found { items: items.flatten().collect(), warnings })
}

fn cache_folder(roots: &Roots) -> PathBuf {
    roots.cache.join("text")
}

fn cache_name(session: &Path) -> String {
    text::hex(&Sha256::digest(session.as_os_str().as_encoded_bytes())[..16])
}

/// The text of a session that was deleted must not linger here.
fn forget_others(folder: &Path, sessions: &[SessionInfo]) {
    let cached: Vec<_> = std::fs::read_dir(folder).into_iter().flatten().flatten().collect();
    if cached.len() > sessions.len() {
        let wanted: HashSet<String> = sessions.iter().map(|session| cache_name(&session.path)).collect();
        let others = cached
            .iter()
            .filter(|entry| entry.file_name().to_str().is_some_and(|n| !n.starts_with('.') && !wanted.contains(n)));
        others.for_each(|entry| _ = std::fs::remove_file(entry.path()));
    }
}

/// A session's text: the count of turns, each turn's end and number, then the turns' blocks with a NUL after each.
#[derive(Clone, Copy)]
struct Turns<'a> {
    table: &'a [[u8; 8]],
    text: &'a [u8],
}

impl<'a> Turns<'a> {
    fn encode(conversation: &Conversation, tools: bool, out: &mut Vec<u8>) {
        let (mut text, mut number) = (Vec::new(), 1);
        out.extend((conversation.turns.len() as u64).to_le_bytes());
        for turn in &conversation.turns {
            for block in conversation.blocks_of(turn).iter().filter_map(|block| searchable(block, tools)) {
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
        let (table, text) =
            rest.split_at_checked(usize::try_from(u64::from_le_bytes(*count)).ok()?.checked_mul(16)?)?;
        Some(Self { table: table.as_chunks().0, text })
    }

    /// The index, the end and the number of the turn that holds a byte.
    fn turn_at(self, byte: usize) -> Option<(usize, usize, usize)> {
        let rows = self.table.as_chunks::<2>().0;
        let index = rows.partition_point(|[end, _]| u64::from_le_bytes(*end) <= byte as u64);
        let [end, number] = rows.get(index)?.map(|figure| u64::from_le_bytes(figure) as usize);
        Some((index, end, number))
    }
}

fn with_text(
    roots: &Roots,
    listed: &SessionInfo,
    tools: bool,
    buffer: &mut Vec<u8>,
    progress: &Progress,
    scan: impl Fn(Turns) -> Vec<Hit>,
) -> Result<Vec<Hit>> {
    let session = &listed.path;
    let metadata = session.metadata().map_err(|error| Error::reading(session, &error))?;
    // The listing has seen to any earlier files of the session, so its count of turns stands for them.
    let figures = Stamp::of(&metadata).0.into_iter().chain([listed.turn_count as u64]);
    let stamp: Vec<u8> = figures.flat_map(u64::to_le_bytes).collect();
    let cached = cache_folder(roots).join(cache_name(session));
    if !tools
        && let Some(turns) =
            cache::read(&cached, buffer).and_then(|all| Turns::decode(all.strip_prefix(stamp.as_slice())?))
    {
        return Ok(scan(turns));
    }
    let settled = Stamp::is_settled(&metadata);
    let mut conversation = archive::read(roots, session, if tools { Depth::Full } else { Depth::Prose }, progress)?;
    if tools {
        conversation.store.backend().read_neighbours(&mut conversation, roots, progress);
    }
    buffer.clone_from(&stamp);
    Turns::encode(&conversation, tools, buffer);
    if settled && !tools {
        cache::write(&cached, buffer);
    }
    Ok(Turns::decode(&buffer[stamp.len()..]).map(scan).unwrap_or_default())
}

fn hits(needle: &Needle, session: &SessionInfo, turns: Turns) -> Vec<Hit> {
    let hit = |turn_index, turn, text: &[u8], found| {
        let (snippet, highlight) = snippet(text, found);
        let SessionInfo { session_id, source, title, path, .. } = session.clone();
        Hit { session_id, source, title, turn, snippet, path, highlight, turn_index }
    };
    let (mut hits, mut from) = (Vec::new(), 0);
    while let Some(found) = (from <= turns.text.len()).then(|| needle.0.find_at(turns.text, from)).flatten()
        && let Some((index, end, number)) = turns.turn_at(found.start())
    {
        hits.push(hit(index, number, turns.text, found.range()));
        from = end.max(found.end());
    }
    if let Some(found) = needle
        .find(&session.title)
        .filter(|_| session.turn_count > 0 && hits.first().is_none_or(|first| first.turn > 1))
    {
        hits.insert(0, hit(0, 1, session.title.as_bytes(), found));
    }
    hits
}

/// One plain line around a match, within its block.
fn snippet(text: &[u8], found: Range<usize>) -> (String, Range<usize>) {
    let (before, after) =
        (&text[found.start.saturating_sub(60)..found.start], &text[found.end..text.len().min(found.end + 140)]);
    let (near, next) = (
        before.rsplit(|byte| *byte == 0).next().unwrap_or(before),
        after.split(|byte| *byte == 0).next().unwrap_or(after),
    );
    let flat = |bytes: &[u8]| {
        let whole: String = bytes.utf8_chunks().map(|chunk| chunk.valid()).collect();
        let mut line: Vec<char> =
            text::plain(&whole).chars().map(|c| if c.is_whitespace() { ' ' } else { c }).collect();
        line.dedup_by(|a, b| *a == ' ' && *b == ' ');
        line.into_iter().collect::<String>()
    };
    let dots = |cut: bool| if cut { "…" } else { "" };
    let lead = format!("{}{}", dots(near.len() == 60), flat(near).trim_start());
    let matched = flat(&text[found]);
    let highlight = lead.len()..lead.len() + matched.len();
    (format!("{lead}{matched}{}{}", flat(next).trim_end(), dots(next.len() == 140)), highlight)
}
