//! The session for programs: JSON and CSV.

use std::io::{self, Write};

use serde_json::{Value, json};

use crate::model::{Block, Content, Conversation, TurnKind};
use crate::tokens::Ledger;
use crate::{report, text};

pub fn json(conversation: &Conversation, ledger: &Ledger, out: &mut dyn Write) -> io::Result<()> {
    let mut document = serde_json::to_value(report::show(conversation, ledger))?;
    let mut shown = 0..;
    for turn in &conversation.turns {
        let blocks = turn.blocks.clone().map(|index| block(&conversation.blocks[index], Some(ledger.blocks[index])));
        match turn.kind {
            TurnKind::Preamble => document["preambleBlocks"] = blocks.collect(),
            _ => document["turns"][shown.next().unwrap_or_default()]["blocks"] = blocks.collect(),
        }
    }
    document["warnings"] = json!(conversation.warnings);
    out.write_all(report::to_json(&document)?.as_bytes())
}

fn block(block: &Block, tokens: Option<u64>) -> Value {
    let kind = match block.content {
        Content::Prompt(_) => "prompt",
        Content::Interjection(_) => "interjection",
        Content::Reply(_) => "reply",
        Content::Thinking(_) => "thinking",
        Content::Tool(_) => "tool",
        Content::Image(_) => "image",
        Content::Injected { .. } => "injected",
        Content::Summary(_) => "compaction",
        Content::Notice(_) => "error",
        Content::Opaque(_) => "other",
    };
    let in_context = tokens.is_some() && block.in_context();
    let mut value = json!({"kind": kind, "text": block.text().get(), "tokens": tokens, "inContext": in_context});
    if let Some(call) = block.tool() {
        value["name"] = json!(call.name);
        value["input"] = call.arguments();
        value["failed"] = json!(call.failed);
        value["subagent"] = call.subagent.iter().map(|inner| self::block(inner, None)).collect();
    }
    value
}

pub fn csv(conversation: &Conversation, ledger: &Ledger, out: &mut dyn Write) -> io::Result<()> {
    let mut table = csv::Writer::from_writer(out);
    let header = "turn,user,assistant,thinking,tool,total,cumulative,tool_calls,cancelled,in_context,compaction,estimator,prompt";
    table.write_record(header.split(','))?;
    let listed = conversation.turns.iter().zip(&ledger.turns).filter(|(turn, _)| turn.kind != TurnKind::Preamble);
    for (row, (_, figures)) in report::show(conversation, ledger).turns.into_iter().zip(listed) {
        let tokens = row.tokens;
        let counts = (tokens.user, tokens.assistant, tokens.thinking, tokens.tool, tokens.total, row.cumulative.total);
        let marks = (row.cancelled, row.in_context, figures.before_compaction.is_some());
        table.serialize((
            row.turn,
            counts,
            row.tool_calls,
            marks,
            ledger.estimator,
            inert(text::one_line(&row.prompt, 200)),
        ))?;
    }
    table.flush()
}

/// A spreadsheet would run a cell that starts like a formula.
fn inert(cell: String) -> String {
    if cell.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) { format!("'{cell}") } else { cell }
}
