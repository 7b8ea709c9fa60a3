//! The cumulative chart as inline SVG.

use std::io::{self, Write};

use super::view::ExportView;
use crate::model::TurnIndex;
use crate::text;
use crate::tokens::Category;

/// More turns than this would have their numbers run together.
const MOST_LABELS: usize = 12;

const WIDTH: f64 = 860.0;
const HEIGHT: f64 = 200.0;

/// Converts turns and tokens to the picture's coordinates.
struct Scale {
    most_tokens: u64,
    turn_width: f64,
}

impl Scale {
    fn y(&self, tokens: u64) -> f64 {
        HEIGHT - tokens as f64 / self.most_tokens as f64 * HEIGHT
    }

    fn middle_x(&self, turn: TurnIndex) -> f64 {
        (turn.0 as f64 + 0.5) * self.turn_width
    }

    fn right_x(&self, turn: TurnIndex) -> f64 {
        (turn.0 + 1) as f64 * self.turn_width
    }
}

pub fn write(view: ExportView, out: &mut dyn Write) -> io::Result<()> {
    let ledger = view.ledger;
    let scale = Scale {
        most_tokens: ledger.turns.iter().map(|turn| turn.cumulative.total()).max().unwrap_or(0).max(1),
        turn_width: WIDTH / ledger.turns.len().max(1) as f64,
    };
    writeln!(out, "<figure><svg viewBox=\"-44 -10 912 234\" role=\"img\" aria-label=\"Cumulative tokens by turn\">")?;
    // The tallest layer is drawn first, so that each lower one covers its share of it.
    for (index, category) in Category::ALL.into_iter().enumerate().rev() {
        write_layer(view, &scale, category.name(), &Category::ALL[..=index], out)?;
    }
    write_layer(view, &scale, "fixed", &[], out)?;
    for tokens in [0, scale.most_tokens / 2, scale.most_tokens] {
        let y = scale.y(tokens) + 4.0;
        writeln!(out, "<text x=\"-6\" y=\"{y:.1}\" text-anchor=\"end\">{}</text>", text::tokens(tokens))?;
    }
    write_turn_marks(view, &scale, out)?;
    write!(out, "</svg><figcaption>Cumulative tokens ({})", ledger.estimator.name())?;
    for category in Category::ALL {
        write!(out, "<span class=\"{0}\">{0}</span>", category.name())?;
    }
    writeln!(out, "</figcaption></figure>")
}

/// Writes the area that is as tall as the fixed tokens and those of `categories` together.
fn write_layer(
    view: ExportView,
    scale: &Scale,
    class: &str,
    categories: &[Category],
    out: &mut dyn Write,
) -> io::Result<()> {
    write!(out, "<path class=\"{class}\" d=\"M0 {HEIGHT}")?;
    for (index, _) in view.conversation.indexed_turns() {
        let cumulative = view.ledger.turns[index].cumulative;
        let tokens = cumulative.fixed() + categories.iter().map(|&category| cumulative.get(category)).sum::<u64>();
        write!(out, "V{:.1}H{:.1}", scale.y(tokens), scale.right_x(index))?;
    }
    writeln!(out, "V{HEIGHT}Z\"/>")
}

/// Writes the lines at compactions and the turns' numbers. The number of an exported turn links to its section.
fn write_turn_marks(view: ExportView, scale: &Scale, out: &mut dyn Write) -> io::Result<()> {
    let is_exported = view.exported_turns();
    let label_every = view.ledger.turns.len().div_ceil(MOST_LABELS).max(1);
    for (index, turn) in view.conversation.indexed_turns() {
        if view.ledger.turns[index].before_compaction.is_some() {
            let x = scale.right_x(index);
            writeln!(out, "<path class=\"compaction\" d=\"M{x:.1} 0V{HEIGHT}\"><title>Compaction</title></path>")?;
        }
        let Some(number) = turn.turn_number().filter(|number| number.0 % label_every == 0) else { continue };
        let x = scale.middle_x(index);
        let label = format!("<text x=\"{x:.1}\" y=\"218\" text-anchor=\"middle\">{number}</text>");
        if is_exported[index] {
            writeln!(out, "<a href=\"#t{}\">{label}</a>", index.0)?;
        } else {
            writeln!(out, "{label}")?;
        }
    }
    Ok(())
}
