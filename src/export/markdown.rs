//! The transcript as Markdown.

use std::io::{self, Write};

use super::reply;
use super::view::ExportView;
use crate::model::{Block, Content};
use crate::text;

pub fn write(view: ExportView, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "# {}\n", escaped(&view.title()))?;
    for (name, value) in view.metadata() {
        writeln!(out, "- {name}: {}", escaped(&value))?;
    }
    for (_, turn) in view.turns() {
        writeln!(out, "\n## {}", view.heading(turn))?;
        for (_, block) in view.blocks(turn) {
            write_block(view, block, out)?;
        }
    }
    Ok(())
}

fn write_block(view: ExportView, block: &Block, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "\n**{}**\n", escaped(&view.caption(block)))?;
    let text = block.text().get();
    let text = view.shown(&text);
    match &block.content {
        Content::Tool(call) => {
            write!(out, "{}\n{}", text::fenced("json", &view.shown_input(call)), text::fenced("text", &text))?;
            if !call.subagent.is_empty() {
                writeln!(out, "\n*The subagent's work:*")?;
                for inner in &call.subagent {
                    write_block(view, inner, out)?;
                }
                writeln!(out, "\n*End of the subagent's work.*")?;
            }
            Ok(())
        }
        _ if text.is_empty() => Ok(()),
        Content::Reply(_) => match reply::as_markdown(&text) {
            Some(markdown) => writeln!(out, "{markdown}"),
            None => write!(out, "{}", text::fenced("text", &text)),
        },
        _ => write!(out, "{}", text::fenced("text", &text)),
    }
}

fn escaped(line: &str) -> String {
    let mut escaped = String::new();
    for c in line.chars() {
        if r"\`*_[]<>&#!|~".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}
