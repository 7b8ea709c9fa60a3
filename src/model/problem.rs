//! Damage that would break a session, or lose part of it, on resume.

use serde::Serialize;

/// One kind of damage, and where it was first seen.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// What is wrong.
    pub kind: ProblemKind,
    /// How often.
    pub count: usize,
    /// The first line of the file that has it.
    pub line: Option<usize>,
}

/// The kinds of [`Problem`]. A clone has none of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ProblemKind {
    /// A tool call has no result.
    MissingResult,
    /// A tool result has no call.
    OrphanResult,
    /// An entry's parent is absent or unknown to the client, which hides what came before.
    DanglingParent,
    /// Entries are each other's ancestors.
    ParentCycle,
    /// Replies lie on a branch that the client does not follow.
    HiddenReplies,
    /// Two different entries or calls have one id, or replies lack ids of their own.
    ReusedId,
    /// Text holds half of a surrogate pair.
    HalfEmoji,
    /// A picture is larger than the API accepts.
    OversizedImage,
    /// A message is empty.
    EmptyContent,
    /// A value has a shape that the client or the API refuses.
    MalformedContent,
    /// A line is cut short or garbled, or the log lacks its start or its final newline.
    TornLog,
    /// The recorded token count is far above what the session holds.
    StaleUsage,
    /// The chat is not in VS Code's index.
    NotIndexed,
    /// A tool's call or result has a name, an id or a place that the API refuses.
    RefusedToolBlock,
    /// An attachment's bytes are not of the type that it states.
    FalseAttachment,
    /// There are more large pictures than one request may hold.
    TooManyImages,
    /// An attachment can no longer be found where the session says that it is.
    MissingAttachment,
    /// An event lacks something without which the client does not load the session.
    RefusedEvent,
    /// The file that describes the session cannot be parsed.
    BrokenDescription,
    /// The session goes on from a part of another file, which is missing or is not as the session says.
    BrokenBase,
    /// Files of the cuts that the session's marks point to are gone.
    LostCuts,
    /// The cut files are no longer in the folder that the session tells the model of.
    MovedCuts,
    /// Raw line breaks split one record over several lines.
    SplitRecord,
    /// The pictures make each request larger than the client can send.
    OversizedRequest,
}

impl ProblemKind {
    /// The damage with its consequence, and what a clone does about it.
    fn wording(self) -> (&'static str, &'static str) {
        match self {
            Self::MissingResult => ("A tool call has no result", "Closed or removed each tool call that had no result"),
            Self::OrphanResult => {
                ("A tool result has no call, which the API refuses", "Removed tool results that had no call")
            }
            Self::DanglingParent => (
                "An entry's parent is missing, so resuming silently loses the history before it",
                "Rejoined the history that a missing parent had cut off",
            ),
            Self::ParentCycle => {
                ("Entries name each other as parents in a cycle", "Rewrote a cycle of parents as one chain")
            }
            Self::HiddenReplies => (
                "Replies lie on a side branch, so resuming leaves them out",
                "Rejoined the replies that lay on a side branch",
            ),
            Self::ReusedId => (
                "Entries share an id or lack one, so resuming merges or replaces them",
                "Gave every entry, reply and call an id of its own",
            ),
            Self::HalfEmoji => (
                "Text holds half an emoji (a lone surrogate), which the API refuses",
                "Replaced each half emoji with U+FFFD",
            ),
            Self::OversizedImage => {
                ("An image is over 10 MB or 8,000 pixels, so the API refuses every request", "Removed oversized images")
            }
            Self::EmptyContent => ("A message has empty content, which the API refuses", "Removed empty content"),
            Self::MalformedContent => ("A message has a shape that the client refuses", "Rewrote malformed messages"),
            Self::TornLog => ("The log is torn: a line is cut short, garbled or missing", "Left out the torn lines"),
            Self::StaleUsage => (
                "The recorded token count is far above what the session holds, so the client takes it for full",
                "Reset the stale token counts",
            ),
            Self::RefusedToolBlock => (
                "A tool's call or result has a name, an id or a place that the API refuses",
                "Rewrote the tool calls and results that the API refuses",
            ),
            Self::FalseAttachment => (
                "An attachment is not of the type that it states, so the API refuses it",
                "Removed attachments that were not of their stated type",
            ),
            Self::TooManyImages => (
                "There are over 20 images and one is over 2,000 pixels, so the API refuses every request",
                "Removed images until the API takes the rest",
            ),
            Self::MissingAttachment => {
                ("An attachment can no longer be found", "Restored or removed attachments that could not be found")
            }
            Self::RefusedEvent => (
                "An event is missing or incomplete, so the client calls the session corrupted",
                "Wrote every event afresh",
            ),
            Self::BrokenDescription => (
                "The file that describes the session is broken, so the client exits without a word",
                "Described the session afresh",
            ),
            Self::BrokenBase => (
                "The session goes on from another file, which is missing or has changed, so it does not resume whole",
                "Put all that could be read of the session into one file",
            ),
            Self::LostCuts => (
                "Cut files that the marks point to are gone, so the agent cannot read those cuts back",
                "Told the model that only the cuts in the new index were saved",
            ),
            Self::MovedCuts => (
                "The cut folder has moved, so the agent would look for the cuts in the wrong place",
                "Pointed the marks to the clone's own cut folder",
            ),
            Self::SplitRecord => (
                "Raw line breaks split a record over several lines, so resuming loses it",
                "Rejoined each record that line breaks had split",
            ),
            Self::OversizedRequest => (
                "The pictures make each request larger than the client can send, so every prompt fails",
                "Cut the oldest pictures until a request can be sent",
            ),
            Self::NotIndexed => (
                "The chat is missing from VS Code's index, so the history list does not show it",
                "Entered the clone in VS Code's index",
            ),
        }
    }
}

impl Problem {
    /// What a clone did about it.
    pub fn mended(&self) -> String {
        format!("{}{}", self.kind.wording().1, self.place())
    }

    fn place(&self) -> String {
        match (self.count, self.line) {
            (1, None) => String::new(),
            (1, Some(line)) => format!(" (line {line})"),
            (count, None) => format!(" ({count} times)"),
            (count, Some(line)) => format!(" ({count} times, first on line {line})"),
        }
    }
}

impl std::fmt::Display for Problem {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}{}", self.kind.wording().0, self.place())
    }
}

/// What a reader notes on its way. It stays small however damaged the file is.
#[derive(Debug, Default)]
pub(crate) struct Diagnostics {
    problems: Vec<Problem>,
    warnings: Vec<String>,
    unlisted_warnings: usize,
    unknown_types: foldhash::HashSet<String>,
}

impl Diagnostics {
    const LISTED_WARNINGS: usize = 10;

    pub fn problem(&mut self, kind: ProblemKind, line: Option<usize>) {
        match self.problems.iter_mut().find(|problem| problem.kind == kind) {
            Some(problem) => {
                problem.count += 1;
                problem.line = problem.line.into_iter().chain(line).min();
            }
            None => self.problems.push(Problem { kind, count: 1, line }),
        }
    }

    pub fn warn(&mut self, message: impl std::fmt::Display) {
        if self.warnings.len() < Self::LISTED_WARNINGS {
            self.warnings.push(message.to_string());
        } else {
            self.unlisted_warnings += 1;
        }
    }

    /// Notes a line that could not be read.
    pub fn torn(&mut self, line: usize, cause: impl std::fmt::Display) {
        self.problem(ProblemKind::TornLog, Some(line));
        self.warn(format_args!("line {line} was skipped: {cause}"));
    }

    /// Says once for each type that its records are skipped.
    pub fn unknown_type(&mut self, kind: &str) {
        let kind = crate::text::one_line(kind, crate::text::WORD_CHARS);
        if self.unknown_types.insert(kind.clone()) {
            self.warn(format_args!("lines of the unknown type \"{kind}\" were skipped"));
        }
    }

    /// Notes the first line that is not UTF-8.
    pub fn not_utf8(&mut self, line: usize) {
        self.warn(format_args!("line {line} is not valid UTF-8; the bad bytes read as U+FFFD"));
    }

    pub fn first_warning(&self) -> Option<&str> {
        self.warnings.first().map(String::as_str)
    }

    /// Adds the problems that any store's pictures can have, and hands everything over.
    pub fn attach_to(mut self, conversation: &mut super::Conversation) {
        let sent = || conversation.indexed_blocks().filter(|(_, block)| block.in_context());
        for flaw in sent().flat_map(|(_, block)| block.images()).filter_map(|image| image.flaw) {
            self.problem(flaw, None);
        }
        if !super::image::over_request_limit(conversation.store, sent()).is_empty() {
            self.problem(ProblemKind::OversizedRequest, None);
        }
        if !super::image::over_count_limit(sent()).is_empty() {
            self.problem(ProblemKind::TooManyImages, None);
        }
        if self.unlisted_warnings > 0 {
            self.warnings.push(format!("and {}", crate::text::count(self.unlisted_warnings, "more warning")));
        }
        conversation.problems = self.problems;
        let path = conversation.path.display();
        conversation.warnings = self.warnings.iter().map(|warning| format!("{path}: {warning}")).collect();
    }
}
