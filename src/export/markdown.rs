//! The transcript as Markdown.

use std::io::{self, Write};

use super::document::Document;
use super::reply;
use crate::model::{Block, Content};
use crate::text;

pub fn write(document: Document, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "# {}\n", escaped(&document.title()))?;
    for (name, value) in document.facts() {
        writeln!(out, "- {name}: {}", escaped(&value))?;
    }
    for (_, turn) in document.turns() {
        writeln!(out, "\n## {}", document.heading(turn))?;
        document.blocks(turn).try_for_each(|(_, block)| write_block(document, block, out))?;
    }
    Ok(())
}

fn write_block(document: Document, block: &Block, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "\n**{}**\n", escaped(&document.caption(block)))?;
    let text = block.text().get();
    let text = document.shown(&text);
    match &block.content {
        Content::Tool(call) => {
            write!(out, "{}\n{}", text::fenced("json", &document.shown_input(call)), text::fenced("text", &text))?;
            if !call.subagent.is_empty() {
                writeln!(out, "\n*The subagent's work:*")?;
                call.subagent.iter().try_for_each(|block| write_block(document, block, out))?;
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
    line.chars().flat_map(|c| r"\`*_[]<>&#!|~".contains(c).then_some('\\').into_iter().chain([c])).collect()
}
