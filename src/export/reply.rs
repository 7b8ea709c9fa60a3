//! A reply's Markdown, made fit to stand in a document of ours.

use std::ops::Range;

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use super::view::OWN_LABELS;

/// The title and the turns take this many levels of heading.
const OWN_LEVELS: usize = 2;

pub fn parse(markdown: &str) -> Parser<'_> {
    Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH)
}

/// Whether a link goes to the web, where following it runs nothing on this machine.
pub fn is_web_link(url: &str) -> bool {
    ["https://", "http://"]
        .into_iter()
        .any(|scheme| url.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme)))
}

/// The level of a reply's heading below our own.
pub fn demoted(level: HeadingLevel) -> HeadingLevel {
    HeadingLevel::try_from(level as usize + OWN_LEVELS).unwrap_or(HeadingLevel::H6)
}

/// The reply with its headings below ours, if it can stand as Markdown at all.
pub fn as_markdown(reply: &str) -> Option<String> {
    let reply = escape_surplus_pipes(reply);
    let mut hashes = Vec::new();
    for (event, range) in parse(&reply).into_offset_iter() {
        if let Event::Start(Tag::Heading { level, .. }) = event {
            let source = reply.get(range.clone())?;
            // An underlined heading has no lower level.
            if source.trim_end().lines().count() != 1 {
                return None;
            }
            let start = source.find('#')?;
            hashes.extend(std::iter::repeat_n(range.start + start, demoted(level) as usize - level as usize));
        }
    }

    // A paragraph is added to see whether the reply leaves a code block open, which would swallow it.
    let followed = format!("{reply}\n\nEnd");
    // It is parsed with tables and without, since the reader's renderer may do either.
    let is_harmless = is_inert(parse(&followed)) && is_inert(Parser::new(&followed)) && !reply.contains("![");
    (is_harmless && !imitates_own_labels(&reply)).then(|| with_inserted(&reply, &hashes, "#"))
}

/// Whether Markdown has no HTML, picture or odd link, and ends in a paragraph, so that it leaves no code block open.
fn is_inert(parser: Parser) -> bool {
    // A definition could give a link in another reply its address.
    if parser.reference_definitions().iter().any(|(_, definition)| !is_web_link(&definition.dest)) {
        return false;
    }
    let mut ends_in_prose = false;
    for event in parser {
        match &event {
            Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. }) => return false,
            Event::Start(Tag::Link { dest_url, .. }) if dest_url.contains(':') && !is_web_link(dest_url) => {
                return false;
            }
            _ => ends_in_prose = event == Event::End(TagEnd::Paragraph),
        }
    }
    ends_in_prose
}

/// Whether a heading or a line in bold reads like one of ours, and so could put words in the user's mouth.
fn imitates_own_labels(reply: &str) -> bool {
    let is_ours = |words: &str| {
        let rest = OWN_LABELS.into_iter().find_map(|label| words.trim().strip_prefix(label));
        rest.is_some_and(|rest| {
            let rest = rest.trim_start_matches(|c: char| c == ' ' || c.is_ascii_digit());
            rest.is_empty() || rest.starts_with(", while") || rest.starts_with("(compacted")
        })
    };
    let mut words = String::new();
    let mut stands_out = false;
    for event in parse(reply) {
        match event {
            Event::Start(Tag::Heading { .. } | Tag::Strong) => stands_out = true,
            Event::Text(text) | Event::Code(text) => words += &text,
            Event::End(TagEnd::Heading(_) | TagEnd::Paragraph) | Event::SoftBreak | Event::HardBreak
                if stands_out && is_ours(&words) =>
            {
                return true;
            }
            Event::End(TagEnd::Strong | TagEnd::Emphasis | TagEnd::Link) => {}
            Event::End(_) | Event::SoftBreak | Event::HardBreak => {
                words.clear();
                stands_out = false;
            }
            _ => {}
        }
    }
    false
}

/// Escapes the pipes that would give a row more cells than its table has columns, since renderers drop those cells.
pub fn escape_surplus_pipes(markdown: &str) -> String {
    let mut columns = 0;
    let mut surplus = Vec::new();
    for (event, range) in parse(markdown).into_offset_iter() {
        match event {
            Event::Start(Tag::Table(alignments)) => columns = alignments.len(),
            Event::Start(Tag::TableRow) => {
                let row = markdown.get(range.clone()).unwrap_or_default();
                surplus.extend(surplus_pipes(row, columns).into_iter().map(|at| range.start + at));
            }
            _ => {}
        }
    }
    with_inserted(markdown, &surplus, "\\")
}

/// In a row with too many cells: the pipes inside code, which were never meant to part cells, and then the last ones.
fn surplus_pipes(row: &str, columns: usize) -> Vec<usize> {
    // The row's first and last characters are its outer pipes, which separate no cells.
    let indent = row.len() - row.trim_start().len();
    let inside = indent + 1..row.trim_end().len().saturating_sub(1);
    let separates_cells = |at: &usize| inside.contains(at) && !row.as_bytes()[..*at].ends_with(b"\\");
    let pipes: Vec<usize> = row.match_indices('|').map(|(at, _)| at).filter(separates_cells).collect();
    if pipes.len() < columns {
        return Vec::new();
    }
    let spans = Parser::new(row).into_offset_iter().filter(|(event, _)| matches!(event, Event::Code(_)));
    let code: Vec<Range<usize>> = spans.map(|(_, range)| range).collect();
    let in_code =
        |at: &usize| code.get(code.partition_point(|span| span.end <= *at)).is_some_and(|span| span.contains(at));
    let (mut surplus, between_cells): (Vec<usize>, Vec<usize>) = pipes.into_iter().partition(in_code);
    surplus.extend(between_cells.into_iter().skip(columns.saturating_sub(1)));
    surplus.sort_unstable();
    surplus
}

/// The text with `mark` inserted at each of the byte offsets, which are in ascending order.
fn with_inserted(text: &str, offsets: &[usize], mark: &str) -> String {
    let mut marked = String::new();
    let mut rest = text;
    for offset in offsets {
        let copied = text.len() - rest.len();
        let (before, after) = rest.split_at(offset - copied);
        marked.push_str(before);
        marked.push_str(mark);
        rest = after;
    }
    marked + rest
}
