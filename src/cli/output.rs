//! Everything the commands print: data to stdout, warnings to stderr, and never a terminal escape.

use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::{Error, Result, report, text};

/// Prints for people, or one JSON object under `--json`.
#[derive(Debug, Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints a success: `data` with its `warnings` as JSON, or else what `as_text` returns.
    pub fn success(self, data: &impl Serialize, warnings: &[String], as_text: impl FnOnce() -> String) -> Result<()> {
        if self.json {
            return print_json(&report::Success { data, warnings });
        }
        warn(warnings);
        match text::plain(&as_text()).trim_end() {
            "" => Ok(()),
            message => print_exact(format!("{message}\n").as_bytes()),
        }
    }

    pub fn failure(self, error: &Error) {
        if !self.json || print_json(&report::Failure::from(error)).is_err() {
            note(&format!("error: {error}"));
        }
    }
}

pub fn warn(warnings: &[String]) {
    for warning in warnings {
        note(&format!("warning: {warning}"));
    }
}

/// Writes a line to stderr.
pub fn note(message: &str) {
    // With stderr gone there is nobody left to tell.
    let _ = writeln!(io::stderr(), "{}", text::plain(message));
}

/// Writes bytes to stdout as they are. A closed pipe is not an error.
pub fn print_exact(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::io("write", Path::new("stdout"), error)),
        _ => Ok(()),
    }
}

fn print_json(value: &impl Serialize) -> Result<()> {
    let json = report::to_json(value).map_err(|error| Error::io("write", Path::new("stdout"), error))?;
    print_exact(json.as_bytes())
}

/// Aligns rows under a header. A heading that starts with `>` marks a column of figures, set flush right.
pub fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut lines = vec![headings.map(|heading| heading.trim_start_matches('>').to_owned())];
    lines.extend(rows.into_iter().map(|row| row.map(|cell| text::plain(&cell).replace(['\n', '\t'], " "))));
    let widths: [usize; N] =
        std::array::from_fn(|column| lines.iter().map(|line| line[column].width()).max().unwrap_or(0));
    let mut out = String::new();
    for line in &lines {
        let cells = line.iter().zip(widths).zip(headings).map(|((cell, width), heading)| {
            let padding = " ".repeat(width - cell.width());
            if heading.starts_with('>') { padding + cell } else { format!("{cell}{padding}") }
        });
        out += cells.collect::<Vec<_>>().join("  ").trim_end();
        out.push('\n');
    }
    out
}
