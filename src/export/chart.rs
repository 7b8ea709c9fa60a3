//! The cumulative chart as inline SVG.

use std::io::{self, Write};

use super::document::Document;
use crate::text;
use crate::tokens::{Breakdown, Category};

/// More turns than this would have their numbers run together.
const MOST_LABELS: usize = 12;

const WIDTH: f64 = 860.0;
const HEIGHT: f64 = 200.0;

pub fn write(document: Document, out: &mut dyn Write) -> io::Result<()> {
    let Document { conversation, ledger, .. } = document;
    let chosen = document.chosen();
    let most = ledger.turns.iter().map(|turn| turn.cumulative.total()).max().unwrap_or(0).max(1);
    let step = WIDTH / ledger.turns.len().max(1) as f64;
    let y = |tokens: u64| HEIGHT - tokens as f64 / most as f64 * HEIGHT;
    let estimator = ledger.estimator.name();
    writeln!(out, "<figure><svg viewBox=\"-44 -10 912 234\" role=\"img\" aria-label=\"Cumulative tokens by turn\">")?;
    // The tallest layer first, so that each lower one covers its share of it.
    let layers = Category::ALL.into_iter().enumerate().rev().map(|(index, category)| (index + 1, category.name()));
    for (depth, class) in layers.chain([(0, "fixed")]) {
        let top = |all: Breakdown| {
            all.fixed() + Category::ALL[..depth].iter().map(|&category| all.get(category)).sum::<u64>()
        };
        write!(out, "<path class=\"{class}\" d=\"M0 {HEIGHT}")?;
        for (index, turn) in ledger.turns.iter().enumerate() {
            write!(out, "V{:.1}H{:.1}", y(top(turn.cumulative)), (index + 1) as f64 * step)?;
        }
        writeln!(out, "V{HEIGHT}Z\"/>")?;
    }
    for tokens in [0, most / 2, most] {
        writeln!(
            out,
            "<text x=\"-6\" y=\"{:.1}\" text-anchor=\"end\">{}</text>",
            y(tokens) + 4.0,
            text::tokens(tokens)
        )?;
    }
    let every = ledger.turns.len().div_ceil(MOST_LABELS).max(1);
    for (index, (turn, tokens)) in conversation.turns.iter().zip(&ledger.turns).enumerate() {
        if tokens.before_compaction.is_some() {
            writeln!(
                out,
                "<path class=\"compaction\" d=\"M{:.1} 0V{HEIGHT}\"><title>Compaction</title></path>",
                (index + 1) as f64 * step
            )?;
        }
        if let Some(number) = turn.number().filter(|number| number % every == 0) {
            let x = (index as f64 + 0.5) * step;
            let label = format!("<text x=\"{x:.1}\" y=\"218\" text-anchor=\"middle\">{number}</text>");
            if chosen[index] {
                writeln!(out, "<a href=\"#t{index}\">{label}</a>")?;
            } else {
                writeln!(out, "{label}")?;
            }
        }
    }
    write!(out, "</svg><figcaption>Cumulative tokens ({estimator})")?;
    Category::ALL
        .into_iter()
        .try_for_each(|category| write!(out, "<span class=\"{0}\">{0}</span>", category.name()))?;
    writeln!(out, "</figcaption></figure>")
}
