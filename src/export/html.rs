//! The transcript as one page that needs nothing else.

use std::io::{self, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use pulldown_cmark::{CodeBlockKind, CowStr, Event, Tag, TagEnd};

use super::view::ExportView;
use super::{chart, reply};
use crate::model::{Block, Content};
use crate::text;
use crate::tokens::Category;

const STYLE: &str = include_str!("../../assets/export.css");

pub fn write(view: ExportView, out: &mut dyn Write) -> io::Result<()> {
    let title = escaped(&view.title());
    write!(
        out,
        "<!doctype html>\n<html>\n<head>\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{title}</title>\n<style>\n{STYLE}</style>\n</head>\n<body>\n<h1>{title}</h1>\n<dl>"
    )?;
    for (name, value) in view.metadata() {
        write!(out, "<div><dt>{name}</dt><dd>{}</dd></div>", escaped(&value))?;
    }
    writeln!(out, "</dl>")?;
    chart::write(view, out)?;
    for (index, turn) in view.turns() {
        let heading = view.heading(turn);
        let tokens = text::tokens(view.ledger.turns[index].own.total());
        writeln!(out, "<section id=\"t{}\"><h2>{heading}<small>{tokens} tokens</small></h2>", index.0)?;
        for (_, block) in view.blocks(turn) {
            write_block(view, block, out)?;
        }
        writeln!(out, "</section>")?;
    }
    writeln!(out, "</body>\n</html>")
}

fn write_block(view: ExportView, block: &Block, out: &mut dyn Write) -> io::Result<()> {
    let caption = escaped(&view.caption(block));
    let text = block.text().get();
    let text = view.shown(&text);
    let class = Category::of(block).name();
    match &block.content {
        Content::Prompt(_) | Content::Interjection(_) => {
            writeln!(out, "<div class=\"prompt\">{}</div>", escaped(&text))
        }
        Content::Reply(_) => writeln!(out, "<div class=\"reply\">{}</div>", render_markdown(&text)),
        Content::Tool(call) => {
            write!(
                out,
                "<details class=\"{class}\"><summary>{caption}</summary><pre>{}</pre>",
                escaped(&view.shown_input(call))
            )?;
            for inner in &call.subagent {
                write_block(view, inner, out)?;
            }
            writeln!(out, "<pre>{}</pre>{}</details>", escaped(&text), pictures(view, block))
        }
        Content::Image(_) => {
            writeln!(
                out,
                "<details open class=\"{class}\"><summary>{caption}</summary>{}</details>",
                pictures(view, block)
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
fn pictures(view: ExportView, block: &Block) -> String {
    /// SVG is not among them, since it can hold scripts.
    const DRAWN: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
    let mut html = String::new();
    if view.options.redact {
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
fn render_markdown(markdown: &str) -> String {
    let markdown = reply::escape_surplus_pipes(markdown);
    let mut events = Vec::new();
    // Links and pictures can nest, so this is a stack.
    let mut open_links = Vec::new();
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
                open_links.push(OpenLink::Kept);
                events.push(event);
            }
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                open_links.push(OpenLink::Target(dest_url));
            }
            Event::End(TagEnd::Link | TagEnd::Image) => match (open_links.pop(), events.last()) {
                (Some(OpenLink::Kept), _) => events.push(event),
                (Some(OpenLink::Target(target)), Some(Event::Text(label) | Event::Code(label))) if *label == target => {
                }
                (Some(OpenLink::Target(target)), _) => events.push(Event::Text(format!(" ({target})").into())),
                (None, _) => {}
            },
            event => events.push(event),
        }
    }
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events.into_iter());
    html
}

/// A link or a picture whose end has not come yet.
enum OpenLink<'a> {
    /// It stays a link.
    Kept,
    /// It becomes plain text, followed by this target unless the text says the same.
    Target(CowStr<'a>),
}

fn escaped(text: &str) -> String {
    text::plain(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
