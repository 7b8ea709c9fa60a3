//! The transcript as Markdown.

use std::io::{self, Write};

use pulldown_cmark::{Event, Tag, TagEnd};

use crate::model::{Block, Content, Conversation};
use crate::text;
use crate::tokens::Ledger;

pub fn write(conversation: &Conversation, ledger: &Ledger, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "# {}\n", escaped(&conversation.display_title()))?;
    for (name, value) in super::facts(conversation, ledger) {
        writeln!(out, "- {name}: {}", escaped(&value))?;
    }
    for turn in &conversation.turns {
        writeln!(out, "\n## {}", super::heading(conversation, turn))?;
        conversation.blocks_of(turn).iter().try_for_each(|block| write_block(block, out))?;
    }
    Ok(())
}

fn write_block(block: &Block, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "\n**{}**\n", escaped(&super::caption(block)))?;
    let text = block.text().get();
    let text = text::plain(&text);
    match &block.content {
        Content::Tool(call) => {
            write!(out, "{}\n{}", text::fenced("json", &call.input.get()), text::fenced("text", &text))?;
            if !call.subagent.is_empty() {
                writeln!(out, "\n*The subagent's work:*")?;
                call.subagent.iter().try_for_each(|block| write_block(block, out))?;
                writeln!(out, "\n*End of the subagent's work.*")?;
            }
            Ok(())
        }
        _ if text.is_empty() => Ok(()),
        Content::Reply(_) if is_harmless(&text) => writeln!(out, "{text}"),
        _ => write!(out, "{}", text::fenced("text", &text)),
    }
}

/// Whether a reply can stand as Markdown: it has no HTML, picture or odd link, and leaves no code block open.
fn is_harmless(reply: &str) -> bool {
    let followed = format!("{reply}\n\nEnd");
    let mut ends_in_prose = false;
    // A definition could give a link in another reply its address.
    let parser = super::parse_markdown(&followed);
    let defines = parser.reference_definitions().iter().any(|(_, definition)| !super::is_web_link(&definition.dest));
    for event in parser {
        match &event {
            Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. }) => return false,
            Event::Start(Tag::Link { dest_url, .. }) if dest_url.contains(':') && !super::is_web_link(dest_url) => {
                return false;
            }
            _ => ends_in_prose = event == Event::End(TagEnd::Paragraph),
        }
    }
    ends_in_prose && !defines && !reply.contains("![")
}

fn escaped(line: &str) -> String {
    line.chars().flat_map(|c| r"\`*_[]<>&#!|~".contains(c).then_some('\\').into_iter().chain([c])).collect()
}
