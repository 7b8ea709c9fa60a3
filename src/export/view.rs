//! What one export holds: which turns and blocks, and their text as it is shown.

use std::borrow::Cow;

use super::ExportOptions;
use crate::model::{Block, BlockIndex, Content, Conversation, ToolCall, Turn, TurnIndex, TurnKind, TurnNumber};
use crate::tokens::Ledger;
use crate::{secrets, text};

const LONGEST_METADATA_CHARS: usize = 400;
const LONGEST_CAPTION: usize = 160;

/// The words with which our own headings and the speakers' captions begin.
pub const OWN_LABELS: [&str; 6] =
    ["Turn", "Cancelled request", "Before the first prompt", "User", "Assistant", "Thinking"];

/// A session, as far as the options let it into an export.
#[derive(Clone, Copy)]
pub struct ExportView<'a> {
    pub conversation: &'a Conversation,
    pub ledger: &'a Ledger,
    pub options: &'a ExportOptions,
}

impl<'a> ExportView<'a> {
    /// For each of the conversation's turns, whether it is exported. A turn without a number goes with the numbered
    /// turn before it, or else with the first.
    pub fn exported_turns(self) -> Vec<bool> {
        let mut number = TurnNumber::FIRST;
        let mut is_exported = Vec::new();
        for turn in &self.conversation.turns {
            number = turn.turn_number().unwrap_or(number);
            is_exported.push(self.options.turns.as_ref().is_none_or(|turns| turns.contains(number.0)));
        }
        is_exported
    }

    /// The exported turns, each with its index in the conversation.
    pub fn turns(self) -> impl Iterator<Item = (TurnIndex, &'a Turn)> {
        let is_exported = self.exported_turns();
        self.conversation.indexed_turns().filter(move |(index, _)| is_exported[*index])
    }

    /// The exported blocks of a turn, each with its index in the conversation.
    pub fn blocks(self, turn: &Turn) -> impl Iterator<Item = (BlockIndex, &'a Block)> + use<'a> {
        turn.block_indexes().zip(self.conversation.blocks_of(turn)).filter(move |(_, block)| {
            let is_prose = matches!(block.content, Content::Prompt(_) | Content::Interjection(_) | Content::Reply(_));
            block.is_history() && (is_prose || !self.options.prose_only)
        })
    }

    /// Session text as a page shows it. Terminal escapes are removed before redacting, since one can split a secret.
    pub fn shown<'t>(self, text: &'t str) -> Cow<'t, str> {
        let plain = text::plain(text);
        if self.options.redact { Cow::Owned(secrets::redact(&plain).into_owned()) } else { plain }
    }

    /// A call's arguments as a page shows them. They are JSON, in which an escape is spelt out.
    pub fn shown_input(self, call: &ToolCall) -> String {
        let json = call.input.get();
        let json = if self.options.redact { secrets::redact_json(json.as_bytes()) } else { json.as_bytes().into() };
        self.shown(&text::decode(&json)).into_owned()
    }

    /// As [`shown`](Self::shown), for a line that may have been cut short in the middle of a secret.
    pub fn shown_truncated(self, line: &str) -> String {
        match line.strip_suffix('…').or(line.strip_suffix("...")) {
            Some(start) if self.options.redact => {
                format!("{}…", self.shown(start.trim_end_matches(|c: char| c.is_ascii_graphic())))
            }
            _ => self.shown(line).into_owned(),
        }
    }

    pub fn title(self) -> String {
        let conversation = self.conversation;
        let title = conversation.display_title();
        let mut left_out = conversation.turns.iter().zip(self.exported_turns()).filter(|(_, is_exported)| !is_exported);
        // Many a title is the first prompt, which an export of other turns must not give away.
        if left_out.any(|(turn, _)| crate::clone::title::repeats(&title, &conversation.prompt(turn))) {
            return self.first_message();
        }
        self.shown_truncated(&title)
    }

    /// The start of the first prompt that is exported.
    pub fn first_message(self) -> String {
        let mut prompts = self.turns().map(|(_, turn)| self.conversation.prompt(turn));
        let first = prompts.find(|prompt| !prompt.trim().is_empty()).unwrap_or_default();
        text::one_line(&self.shown(&first), text::PHRASE_CHARS)
    }

    /// The lines under the title.
    pub fn metadata(self) -> Vec<(&'static str, String)> {
        let Self { conversation, ledger, options } = self;
        let context = format!("{} tokens ({})", ledger.context.total(), ledger.estimator.name());
        let limits = [
            options.turns.as_ref().map(|turns| format!("turns {turns}")),
            options.prose_only.then(|| "prompts and replies only".to_owned()),
            options.redact.then(|| "recognised secrets replaced".to_owned()),
        ];
        let facts = [
            ("Source", Some(conversation.source.label().to_owned())),
            ("Session", Some(conversation.id.clone())),
            ("Project", conversation.project_path.clone()),
            ("Model", conversation.model.clone()),
            ("Started", Some(format!("{:.0}", conversation.created))),
            ("Turns", Some(conversation.turn_count().to_string())),
            ("Context", Some(context)),
            ("Exported", limits.into_iter().flatten().reduce(|all, limit| format!("{all}; {limit}"))),
            ("Left out", super::rewound(conversation)),
        ];
        facts
            .into_iter()
            .filter_map(|(name, value)| Some((name, text::one_line(&self.shown(&value?), LONGEST_METADATA_CHARS))))
            .collect()
    }

    pub fn heading(self, turn: &Turn) -> String {
        let compacted = if self.conversation.in_context(turn) { "" } else { " (compacted)" };
        match turn.kind {
            TurnKind::Numbered(number) => format!("Turn {number}{compacted}"),
            TurnKind::Cancelled => format!("Cancelled request{compacted}"),
            TurnKind::Preamble => "Before the first prompt".to_owned(),
        }
    }

    /// What a block is, in a line.
    pub fn caption(self, block: &Block) -> String {
        match &block.content {
            Content::Prompt(_) => "User".to_owned(),
            Content::Interjection(_) => "User, while the model worked".to_owned(),
            Content::Reply(_) => "Assistant".to_owned(),
            Content::Thinking(_) => "Thinking".to_owned(),
            Content::Tool(call) => {
                let failed = if call.failed { " (failed)" } else { "" };
                let target = self.shown_truncated(&call.action().target);
                text::one_line(&format!("{}{failed} {target}", call.name), LONGEST_CAPTION)
            }
            Content::Image(image) => format!("Image ({})", text::one_line(&image.media_type, text::WORD_CHARS)),
            Content::Injected { label, .. } => (*label).to_owned(),
            Content::Summary(_) => "Compaction: this summary replaced what came before".to_owned(),
            Content::Notice(_) => "Error".to_owned(),
            Content::Opaque(_) => "Other content".to_owned(),
        }
    }

    /// The secrets in the exported blocks, or else in the title, which mostly repeats a prompt.
    pub fn count_secrets(self) -> usize {
        let blocks = self.turns().flat_map(|(_, turn)| self.blocks(turn));
        blocks.map(|(_, block)| secrets_in(block)).sum::<usize>().max(secrets::count(&self.title()))
    }
}

fn secrets_in(block: &Block) -> usize {
    let count = |text: &str| secrets::count(&text::plain(text));
    let in_call =
        block.tool().map(|call| count(&call.input.get()) + call.subagent.iter().map(secrets_in).sum::<usize>());
    count(&block.text().get()) + in_call.unwrap_or(0)
}
