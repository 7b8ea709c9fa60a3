//! The words that we put into a clone. Readers know them again, so that a clone of a clone carries them on.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use super::Text;

/// Ends a clone that would end on a prompt or a result.
pub const CLOSING_REPLY: &str = "[No reply yet.]";

/// Stands where something was removed for good, and its place cannot stay empty.
pub const REMOVED: &str = "[Removed.]";

/// The member by which a writer tells its reader what a record is, where its neighbours no longer do.
pub const ROLE_KEY: &str = "threadtrim";
/// A value of [`ROLE_KEY`]: words that the user typed within a turn.
pub const TYPED: &str = "typed";

pub const MARK: &str = "[Cut #";
const NOTE: &str = "[Note from Threadtrim,";
pub const LIST: &str = "[Calls that were cut, each named once:";
pub const LIST_END: &str = "]";

/// Stands where cut number `number` stood.
pub fn mark(number: u32) -> String {
    format!("{MARK}{number}]")
}

/// Stands where several whole blocks stood.
pub fn run(numbers: RangeInclusive<u32>) -> String {
    let (first, last) = numbers.into_inner();
    if first == last { mark(first) } else { format!("{} to {}", mark(first), mark(last)) }
}

/// The number of the mark that opens a text, and what follows the mark.
pub fn opening(text: &str) -> Option<(u32, &str)> {
    let (digits, rest) = text.strip_prefix(MARK)?.split_once(']')?;
    Some((digits.parse().ok()?, rest))
}

/// The numbers that a line stands for, if it is a mark or a run and nothing else.
pub fn numbers(line: &str) -> Option<RangeInclusive<u32>> {
    match opening(line.trim_end())? {
        (only, "") => Some(only..=only),
        (first, rest) => {
            opening(rest.strip_prefix(" to ")?).filter(|(_, end)| end.is_empty()).map(|(last, _)| first..=last)
        }
    }
}

/// The numbers that a line names, if it opens with a mark.
pub fn named_by(line: &str) -> Option<RangeInclusive<u32>> {
    numbers(line).or_else(|| opening(line).map(|(number, _)| number..=number))
}

/// The marks that open a text, each on a line of its own, and the rest.
pub fn leading(mut text: &str) -> (Vec<&str>, &str) {
    let mut marks = Vec::new();
    while let Some((line, rest)) = text.split_once('\n').filter(|(line, _)| numbers(line).is_some()) {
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

/// Where the marks of a clone point.
#[derive(Debug, Clone, Copy)]
pub enum CutLocation<'a> {
    /// To files in this folder.
    Folder(&'a str),
    /// Into the folder, though some that an earlier clone made have no file.
    Partly(&'a str),
    Nowhere,
}

/// The one note that explains the marks to the model.
pub fn note(pointing: CutLocation) -> String {
    let saved = |folder| {
        format!(
            "The whole of cut N is in N.txt in {folder}, where index.md lists every cut. Read or search those files \
             when you need what was cut."
        )
    };
    let middle = match pointing {
        CutLocation::Folder(folder) => saved(folder),
        CutLocation::Partly(folder) => format!("{} A cut that is not listed was not saved.", saved(folder)),
        CutLocation::Nowhere => "What was cut was not saved, so the marks point nowhere.".to_owned(),
    };
    format!(
        "{NOTE} a tool that shortened this session to save room. It wrote each \"Cut #N\" mark in place of text, \
         calls or arguments. You did not, so never write one. {middle} Read a project file afresh before you edit it.]"
    )
}

/// The folder that a note names.
pub fn folder_in(note: &str) -> Option<&str> {
    Some(note.split_once(" is in N.txt in ")?.1.rsplit_once(", where index.md")?.0)
}

/// What every note is counted as, so that a preview, a dry run and a clone agree wherever the clone goes.
pub fn standard_note() -> &'static Text {
    const TYPICAL: &str =
        "/home/someone/.client/projects/-home-someone-work-project/0a1b2c3d-4e5f-6a7b-8c9d-0e1f2a3b4c5d/cut";
    static STANDARD: LazyLock<Text> = LazyLock::new(|| note(CutLocation::Folder(TYPICAL)).into());
    &STANDARD
}

pub fn is_note(text: &Text) -> bool {
    text.opens_with(NOTE)
}
