//! The transcript as one page that needs nothing else.

use std::io::{self, Write};

use pulldown_cmark::{CodeBlockKind, Event, Tag, TagEnd};

use crate::model::{Block, Content, Conversation};
use crate::text;
use crate::tokens::{Category, Ledger};

const STYLE: &str = include_str!("../../assets/export.css");

pub fn write(conversation: &Conversation, ledger: &Ledger, out: &mut dyn Write) -> io::Result<()> {
    let title = escaped(&conversation.display_title());
    write!(
        out,
        "<!doctype html>\n<html>\n<head>\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{title}</title>\n<style>\n{STYLE}</style>\n</head>\n<body>\n<h1>{title}</h1>\n<dl>"
    )?;
    for (name, value) in super::facts(conversation, ledger) {
        write!(out, "<div><dt>{name}</dt><dd>{}</dd></div>", escaped(&value))?;
    }
    writeln!(out, "</dl>")?;
    super::chart::write(conversation, ledger, out)?;
    for (index, (turn, tokens)) in conversation.turns.iter().zip(&ledger.turns).enumerate() {
        let (heading, tokens) = (super::heading(conversation, turn), text::tokens(tokens.own.total()));
        writeln!(out, "<section id=\"t{index}\"><h2>{heading}<small>{tokens} tokens</small></h2>")?;
        conversation.blocks_of(turn).iter().try_for_each(|block| write_block(block, out))?;
        writeln!(out, "</section>")?;
    }
    writeln!(out, "</body>\n</html>")
}

fn write_block(block: &Block, out: &mut dyn Write) -> io::Result<()> {
    let (caption, text) = (escaped(&super::caption(block)), block.text().get());
    let class = Category::of(block).name();
    match &block.content {
        Content::Prompt(_) | Content::Interjection(_) => {
            writeln!(out, "<div class=\"prompt\">{}</div>", escaped(&text))
        }
        Content::Reply(_) => writeln!(out, "<div class=\"reply\">{}</div>", rendered(&text::plain(&text))),
        Content::Tool(call) => {
            write!(
                out,
                "<details class=\"{class}\"><summary>{caption}</summary><pre>{}</pre>",
                escaped(&call.input.get())
            )?;
            call.subagent.iter().try_for_each(|block| write_block(block, out))?;
            writeln!(out, "<pre>{}</pre></details>", escaped(&text))
        }
        content => {
            let class = if matches!(content, Content::Summary(_)) { "compaction" } else { class };
            writeln!(
                out,
                "<details class=\"{class}\"><summary>{caption}</summary><pre>{}</pre></details>",
                escaped(&text)
            )
        }
    }
}

/// Markdown with its HTML shown as text, its pictures as their captions, and only its web links kept.
fn rendered(markdown: &str) -> String {
    let mut links = Vec::new();
    let events = super::parse_markdown(markdown).filter_map(|event| match event {
        Event::Html(html) | Event::InlineHtml(html) => Some(Event::Text(html)),
        Event::Start(Tag::HtmlBlock | Tag::CodeBlock(_)) => Some(Event::Start(Tag::CodeBlock(CodeBlockKind::Indented))),
        Event::End(TagEnd::HtmlBlock) => Some(Event::End(TagEnd::CodeBlock)),
        Event::Start(Tag::Image { .. }) | Event::End(TagEnd::Image) => None,
        Event::Start(Tag::Link { ref dest_url, .. }) => {
            let kept = super::is_web_link(dest_url);
            links.push(kept);
            kept.then_some(event)
        }
        Event::End(TagEnd::Link) => links.pop().unwrap_or(false).then_some(event),
        event => Some(event),
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    html
}

fn escaped(text: &str) -> String {
    text::plain(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
