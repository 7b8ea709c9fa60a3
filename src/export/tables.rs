//! The session for programs: JSON and CSV.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::document::Document;
use crate::model::{Block, TurnKind};
use crate::{report, secrets, text};

/// How much of a prompt stands in its row of the CSV.
const PROMPT_CHARS: usize = 200;

pub fn json(document: Document, out: &mut dyn Write) -> io::Result<()> {
    let Document { conversation, ledger, options } = document;
    let mut shown = report::show(conversation, ledger);
    if options.redact {
        for line in [&mut shown.session.title, &mut shown.session.first_message] {
            *line = document.shown_start(line);
        }
    }
    let mut rows = std::mem::take(&mut shown.turns).into_iter();
    let mut whole = serde_json::to_value(shown)?;
    let mut turns = Vec::new();
    for (turn, chosen) in conversation.turns.iter().zip(document.chosen()) {
        let row = if turn.kind == TurnKind::Preamble { None } else { rows.next() };
        if !chosen {
            continue;
        }
        let blocks = document.blocks(turn).map(|(index, own)| block(own, Some(ledger.blocks[index]))).collect();
        if let Some(row) = row {
            let mut row = serde_json::to_value(row)?;
            row["blocks"] = blocks;
            turns.push(row);
        } else {
            whole["preambleBlocks"] = blocks;
        }
    }
    whole["turns"] = turns.into();
    whole["warnings"] = json!(conversation.warnings);
    let json = report::to_json(&whole)?;
    out.write_all(&if options.redact { secrets::redact_json(json.as_bytes()) } else { json.as_bytes().into() })
}

fn block(block: &Block, tokens: Option<u64>) -> Value {
    let in_context = tokens.is_some() && block.in_context();
    let mut value = json!({"id": block.id(), "kind": block.kind(), "text": block.text().get(), "tokens": tokens, "inContext": in_context});
    if let Some(call) = block.tool() {
        value["name"] = json!(call.name);
        value["input"] = call.arguments();
        value["failed"] = json!(call.failed);
        value["subagent"] = call.subagent.iter().map(|inner| self::block(inner, None)).collect();
    }
    value
}

pub fn csv(document: Document, out: &mut dyn Write) -> io::Result<()> {
    let Document { conversation, ledger, .. } = document;
    let mut table = csv::Writer::from_writer(out);
    let header = "turn,user,assistant,thinking,tool,total,cumulative,tool_calls,cancelled,in_context,compaction,estimator,prompt";
    table.write_record(header.split(','))?;
    let listed = conversation
        .turns
        .iter()
        .zip(ledger.turns.iter().zip(document.chosen()))
        .filter(|(turn, _)| turn.kind != TurnKind::Preamble);
    for (row, (_, (figures, chosen))) in report::show(conversation, ledger).turns.into_iter().zip(listed) {
        if !chosen {
            continue;
        }
        let tokens = row.tokens;
        let counts = (tokens.user, tokens.assistant, tokens.thinking, tokens.tool, tokens.total, row.cumulative.total);
        let marks = (row.cancelled, row.in_context, figures.before_compaction.is_some());
        table.serialize((
            row.turn,
            counts,
            row.tool_calls,
            marks,
            ledger.estimator,
            inert(text::one_line(&document.shown(&row.prompt), PROMPT_CHARS)),
        ))?;
    }
    table.flush()
}

pub fn count_csv_secrets(document: Document) -> usize {
    let prompts = document.turns().map(|(_, turn)| text::one_line(&document.conversation.prompt(turn), PROMPT_CHARS));
    prompts.map(|prompt| secrets::count(&prompt)).sum()
}

/// A spreadsheet would run a cell that starts like a formula.
fn inert(cell: String) -> String {
    if cell.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) { format!("'{cell}") } else { cell }
}
