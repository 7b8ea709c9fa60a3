//! The transcript as one page that needs nothing else.

use std::io::{self, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use pulldown_cmark::{CodeBlockKind, CowStr, Event, Tag, TagEnd};

use super::document::Document;
use super::{chart, reply};
use crate::model::{Block, Content};
use crate::text;
use crate::tokens::Category;

const STYLE: &str = include_str!("../../assets/export.css");

pub fn write(document: Document, out: &mut dyn Write) -> io::Result<()> {
    let title = escaped(&document.title());
    write!(
        out,
        "<!doctype html>\n<html>\n<head>\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{title}</title>\n<style>\n{STYLE}</style>\n</head>\n<body>\n<h1>{title}</h1>\n<dl>"
    )?;
    for (name, value) in document.facts() {
        write!(out, "<div><dt>{name}</dt><dd>{}</dd></div>", escaped(&value))?;
    }
    writeln!(out, "</dl>")?;
    chart::write(document, out)?;
    for (index, turn) in document.turns() {
        let heading = document.heading(turn);
        let tokens = text::tokens(document.ledger.turns[index].own.total());
        writeln!(out, "<section id=\"t{index}\"><h2>{heading}<small>{tokens} tokens</small></h2>")?;
        document.blocks(turn).try_for_each(|(_, block)| write_block(document, block, out))?;
        writeln!(out, "</section>")?;
    }
    writeln!(out, "</body>\n</html>")
}

fn write_block(document: Document, block: &Block, out: &mut dyn Write) -> io::Result<()> {
    let caption = escaped(&document.caption(block));
    let text = block.text().get();
    let text = document.shown(&text);
    let class = Category::of(block).name();
    match &block.content {
        Content::Prompt(_) | Content::Interjection(_) => {
            writeln!(out, "<div class=\"prompt\">{}</div>", escaped(&text))
        }
        Content::Reply(_) => writeln!(out, "<div class=\"reply\">{}</div>", rendered(&text)),
        Content::Tool(call) => {
            write!(
                out,
                "<details class=\"{class}\"><summary>{caption}</summary><pre>{}</pre>",
                escaped(&document.shown_input(call))
            )?;
            call.subagent.iter().try_for_each(|block| write_block(document, block, out))?;
            writeln!(out, "<pre>{}</pre>{}</details>", escaped(&text), pictures(document, block))
        }
        Content::Image(_) => {
            writeln!(
                out,
                "<details open class=\"{class}\"><summary>{caption}</summary>{}</details>",
                pictures(document, block)
            )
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

/// A block's pictures, inside the page. Secrets in a picture cannot be recognised, so a redacted page has none.
fn pictures(document: Document, block: &Block) -> String {
    /// SVG is not among them, since it can hold scripts.
    const DRAWN: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
    let mut html = String::new();
    if document.options.redact {
        return html;
    }
    for image in block.images() {
        // Encoding it afresh keeps the session's own characters out of the attribute.
        if DRAWN.contains(&image.media_type.as_str())
            && let Some(bytes) = image.bytes()
        {
            html +=
                &format!("<img alt=\"Picture\" src=\"data:{};base64,{}\">", image.media_type, STANDARD.encode(bytes));
        }
    }
    html
}

/// Markdown with its HTML shown as text. Only web links stay links: other links, and pictures, show their target.
fn rendered(markdown: &str) -> String {
    let markdown = reply::with_whole_rows(markdown);
    // What closes each link or picture that is open.
    let mut events = Vec::new();
    let mut closers = Vec::new();
    for event in reply::parse(&markdown) {
        match event {
            Event::Html(html) | Event::InlineHtml(html) => events.push(Event::Text(html)),
            Event::Start(Tag::HtmlBlock | Tag::CodeBlock(_)) => {
                events.push(Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)));
            }
            Event::End(TagEnd::HtmlBlock) => events.push(Event::End(TagEnd::CodeBlock)),
            Event::Start(Tag::Heading { level, id, classes, attrs }) => {
                events.push(Event::Start(Tag::Heading { level: reply::demoted(level), id, classes, attrs }));
            }
            Event::End(TagEnd::Heading(level)) => events.push(Event::End(TagEnd::Heading(reply::demoted(level)))),
            Event::Start(Tag::Link { ref dest_url, .. }) if reply::is_web_link(dest_url) => {
                closers.push(Closer::Link);
                events.push(event);
            }
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                closers.push(Closer::Target(dest_url));
            }
            Event::End(TagEnd::Link | TagEnd::Image) => match (closers.pop(), events.last()) {
                (Some(Closer::Link), _) => events.push(event),
                (Some(Closer::Target(target)), Some(Event::Text(label) | Event::Code(label))) if *label == target => {}
                (Some(Closer::Target(target)), _) => events.push(Event::Text(format!(" ({target})").into())),
                (None, _) => {}
            },
            event => events.push(event),
        }
    }
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events.into_iter());
    html
}

enum Closer<'a> {
    Link,
    Target(CowStr<'a>),
}

fn escaped(text: &str) -> String {
    text::plain(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
