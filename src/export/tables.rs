//! The session for programs: JSON and CSV.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::view::ExportView;
use crate::model::{Block, TurnKind};
use crate::{report, secrets, text};

/// How much of a prompt stands in its row of the CSV.
const PROMPT_CHARS: usize = 200;

pub fn json(view: ExportView, out: &mut dyn Write) -> io::Result<()> {
    let ExportView { conversation, ledger, options } = view;
    let mut shown = report::show(conversation, ledger);
    if options.redact {
        for line in [&mut shown.session.title, &mut shown.session.first_message] {
            *line = view.shown_truncated(line);
        }
    }
    if options.turns.is_some() {
        shown.session.title = view.title();
        shown.session.first_message = view.first_message();
        // It holds the title of the clone's original.
        shown.lineage = None;
    }
    let mut rows = std::mem::take(&mut shown.turns).into_iter();
    let mut whole = serde_json::to_value(shown)?;
    let mut turns = Vec::new();
    for (turn, is_exported) in conversation.turns.iter().zip(view.exported_turns()) {
        // The report has a row for every turn but the preamble.
        let row = if turn.kind == TurnKind::Preamble { None } else { rows.next() };
        if !is_exported {
            continue;
        }
        let blocks = view.blocks(turn).map(|(index, block)| block_json(block, Some(ledger.blocks[index]))).collect();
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
    if options.redact { out.write_all(&secrets::redact_json(json.as_bytes())) } else { out.write_all(json.as_bytes()) }
}

/// A subagent's blocks have no `tokens`, since they were never in this session's context.
fn block_json(block: &Block, tokens: Option<u64>) -> Value {
    let in_context = tokens.is_some() && block.in_context();
    let mut value = json!({"id": block.id(), "kind": block.kind(), "text": block.text().get(), "tokens": tokens, "inContext": in_context});
    if let Some(call) = block.tool() {
        value["name"] = json!(call.name);
        value["input"] = call.arguments();
        value["failed"] = json!(call.failed);
        value["subagent"] = call.subagent.iter().map(|inner| block_json(inner, None)).collect();
    }
    value
}

pub fn csv(view: ExportView, out: &mut dyn Write) -> io::Result<()> {
    let ExportView { conversation, ledger, .. } = view;
    let mut table = csv::Writer::from_writer(out);
    let header = "turn,user,assistant,thinking,tool,total,cumulative,tool_calls,cancelled,in_context,compaction,estimator,prompt";
    table.write_record(header.split(','))?;
    let is_exported = view.exported_turns();
    // The report has a row for every turn but the preamble.
    let rows = report::show(conversation, ledger).turns;
    let listed_turns = conversation.indexed_turns().filter(|(_, turn)| turn.kind != TurnKind::Preamble);
    for (row, (index, _)) in rows.into_iter().zip(listed_turns) {
        if !is_exported[index] {
            continue;
        }
        let tokens = row.tokens;
        let counts = (tokens.user, tokens.assistant, tokens.thinking, tokens.tool, tokens.total, row.cumulative.total);
        let marks = (row.cancelled, row.in_context, ledger.turns[index].before_compaction.is_some());
        let prompt = without_formula(text::one_line(&view.shown(&row.prompt), PROMPT_CHARS));
        table.serialize((row.turn, counts, row.tool_calls, marks, ledger.estimator, prompt))?;
    }
    table.flush()
}

pub fn count_csv_secrets(view: ExportView) -> usize {
    let prompts = view.turns().map(|(_, turn)| text::one_line(&view.conversation.prompt(turn), PROMPT_CHARS));
    prompts.map(|prompt| secrets::count(&prompt)).sum()
}

/// A spreadsheet would run a cell that starts like a formula.
fn without_formula(cell: String) -> String {
    if cell.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) { format!("'{cell}") } else { cell }
}
