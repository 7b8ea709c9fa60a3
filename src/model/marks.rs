//! The words that we put into a clone: the marks that stand for cuts, and the note that explains them.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::Text;

/// Ends a clone that would end on a prompt or a result.
pub const CLOSING_REPLY: &str = "[No reply yet.]";

/// Stands where something was removed for good, and its place cannot stay empty.
pub const REMOVED: &str = "[Removed.]";

/// The member by which a writer tells its reader what a record is, where its neighbours no longer do.
pub const ROLE_KEY: &str = "threadtrim";
/// A value of [`ROLE_KEY`]: words that the user typed within a turn.
pub const TYPED: &str = "typed";

/// The member that holds an [`Inserted`], on each reply that we add to a clone.
pub const INSERTED_KEY: &str = "threadtrimInserted";

/// How every mark opens.
pub const MARK: &str = "[Cut #";

/// What a reply of ours is. Readers go by this and not by the wording, which a model can quote.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Inserted {
    /// Explains the marks.
    Note {
        /// Where the cuts were saved, if they were.
        cut_folder: Option<String>,
    },
    /// Stands for blocks that were cut whole.
    Mark,
    /// Stands where the client needs a reply.
    Placeholder,
}

/// The mark of one cut, for a place where its neighbours say what it is.
pub fn mark(number: u32) -> String {
    format!("{MARK}{number}]")
}

/// The mark of one cut, with a few words on what it holds.
pub fn labelled(number: u32, label: &str) -> String {
    format!("{MARK}{number}: {label}]")
}

/// The start of a mark that stands for one cut or for several.
pub fn heading(numbers: RangeInclusive<u32>) -> String {
    let (first, last) = numbers.into_inner();
    if first == last { format!("{MARK}{first}:") } else { format!("{MARK}{first} to #{last}:") }
}

/// The numbers of the mark that opens a text, and what follows the mark.
pub fn opening(text: &str) -> Option<(RangeInclusive<u32>, &str)> {
    let (inside, rest) = text.strip_prefix(MARK)?.split_once(']')?;
    let numbers = inside.split_once(':').map_or(inside, |(numbers, _label)| numbers);
    let (first, last) = numbers.split_once(" to #").unwrap_or((numbers, numbers));
    let first = first.parse().ok()?;
    // Release 49ba23b wrote `[Cut #3] to [Cut #9]`.
    if let Some((last, rest)) = rest.strip_prefix(" to [Cut #").and_then(|second| second.split_once(']')) {
        return Some((first..=last.parse().ok()?, rest));
    }
    Some((first..=last.parse().ok()?, rest))
}

/// The numbers that a text stands for, if it is one mark and nothing else.
pub fn numbers(text: &str) -> Option<RangeInclusive<u32>> {
    let (numbers, rest) = opening(text)?;
    rest.trim().is_empty().then_some(numbers)
}

/// The numbers that a line names, if it opens with a mark. The mark may go on in the next line.
pub fn named_by(line: &str) -> Option<RangeInclusive<u32>> {
    let closed = line.starts_with(MARK).then(|| format!("{line}]"))?;
    opening(&closed).map(|(numbers, _)| numbers)
}

/// The marks that stand before the `typed` words of a prompt, each on a line of its own, and the rest.
pub fn leading<'a>(mut text: &'a str, typed: &str) -> (Vec<&'a str>, &'a str) {
    let is_ours =
        |(line, rest): &(&str, &str)| numbers(line).is_some() && (rest.contains(typed) || !typed.starts_with(line));
    let mut marks = Vec::new();
    while let Some((line, rest)) = text.split_once('\n').filter(is_ours) {
        marks.push(line);
        text = rest;
    }
    (marks, text)
}

/// Whether a text may hold a mark. It does not decode the text.
pub fn may_hold_mark(text: &Text) -> bool {
    static FINDER: LazyLock<memchr::memmem::Finder> = LazyLock::new(|| memchr::memmem::Finder::new(MARK));
    FINDER.find(text.stored()).is_some()
}

/// How the note opens, and so each digest too.
pub const NOTE_OPENING: &str = "[Note from Threadtrim";

const NOTE_START: &str = "[Note from Threadtrim, a tool that shortened this session to save room. It wrote each \
    \"Cut #N\" mark in place of text, calls or arguments. You did not, so never write one. ";
const NOTE_END: &str = " Read a project file afresh before you edit it.]";
const BEFORE_FOLDER: &str = "The whole of cut N is in N.txt in ";
const AFTER_FOLDER: &str = ", where index.md lists every cut that was saved, with its size. Read or search those files \
    when you need what was cut, and give a range of lines for one over 8 KB.";
const NOT_SAVED: &str = "What was cut was not saved, so the marks point nowhere.";

const TYPICAL_FOLDER: &str =
    "/home/someone/.client/projects/-home-someone-work-project/0a1b2c3d-4e5f-6a7b-8c9d-0e1f2a3b4c5d/cut";

/// What followed the folder in the notes of release 49ba23b.
const RELEASED_AFTER_FOLDER: [&str; 2] = [
    ", where index.md lists every cut. Read or search those files when you need what was cut.",
    ", where index.md lists every cut. Read or search those files when you need what was cut. A cut that is not listed \
     was not saved.",
];

/// The one note that explains the marks to the model.
pub fn note(cut_folder: Option<&str>) -> String {
    match cut_folder {
        Some(folder) => format!("{NOTE_START}{BEFORE_FOLDER}{folder}{AFTER_FOLDER}{NOTE_END}"),
        None => format!("{NOTE_START}{NOT_SAVED}{NOTE_END}"),
    }
}

/// Reads a text that is a whole note and nothing else. This is for records without our member: those of release
/// 49ba23b, and those that a client has written for our plugin.
pub fn parse_note(text: &Text) -> Option<Inserted> {
    if !text.opens_with(NOTE_OPENING) {
        return None;
    }
    let text = text.get();
    let middle = text.trim_end().strip_prefix(NOTE_START)?.strip_suffix(NOTE_END)?;
    if middle == NOT_SAVED {
        return Some(Inserted::Note { cut_folder: None });
    }
    let rest = middle.strip_prefix(BEFORE_FOLDER)?;
    let folder = RELEASED_AFTER_FOLDER.into_iter().chain([AFTER_FOLDER]).find_map(|end| rest.strip_suffix(end))?;
    Some(Inserted::Note { cut_folder: Some(folder.to_owned()) })
}

/// The folder that the note at the start of a digest names.
pub fn folder_of_digest(digest: &str) -> Option<&str> {
    let rest = digest.strip_prefix(NOTE_START)?.strip_prefix(BEFORE_FOLDER)?;
    rest.split_once(AFTER_FOLDER).map(|(folder, _)| folder)
}

/// Whether a text is the list of calls that release 49ba23b put after its note.
pub fn is_released_list(text: &Text) -> bool {
    text.opens_with("[Calls that were cut, each named once:") && text.get().trim_end().ends_with("\n]")
}

/// What every note is counted as, so that a preview, a dry run and a clone agree wherever the clone goes.
pub fn standard_note() -> &'static Text {
    static STANDARD: LazyLock<Text> = LazyLock::new(|| note(Some(TYPICAL_FOLDER)).into());
    &STANDARD
}

/// What a note that was read is counted as. One of release 49ba23b is shorter than today's.
pub fn counted_as(note: &Text) -> Text {
    let [released, _] = RELEASED_AFTER_FOLDER;
    if note.get().contains(released) {
        return format!("{NOTE_START}{BEFORE_FOLDER}{TYPICAL_FOLDER}{released}{NOTE_END}").into();
    }
    standard_note().clone()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_mark_gives_its_numbers() {
        let marks = ["[Cut #7]", "[Cut #7: 3 passed]\n", "[Cut #7 to #9: 1 read;\n#8 ls\n]", "[Cut #7] to [Cut #9]"];
        assert_eq!(marks.map(numbers), [Some(7..=7), Some(7..=7), Some(7..=9), Some(7..=9)]);
        assert_eq!(["[Cut #7] is a mark", "[Cut #seven]", "See [Cut #7]"].map(numbers), [None, None, None]);
        assert_eq!(named_by("[Cut #7 to #9: 1 read;"), Some(7..=9));
    }

    #[test]
    fn only_a_whole_note_is_taken_for_one() {
        let whole = note(Some("/a, b/cut"));
        assert_eq!(parse_note(&whole.as_str().into()), Some(Inserted::Note { cut_folder: Some("/a, b/cut".into()) }));
        assert_eq!(parse_note(&format!("{whole} That is what it says.").into()), None);
    }
}
