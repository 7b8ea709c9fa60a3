//! Finds logs, stack traces and data that were pasted into a prompt. A budget may cut those, and nothing else of it.
//!
//! A line counts only if its form shows that a program wrote it. Anything in doubt is taken for typed, and stays.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// A prompt with fewer pasted bytes than this is not worth a mark.
const LEAST_TOTAL_BYTES: usize = 2000;

/// A shorter run of lines is more likely an example that the user chose with care.
const LEAST_RUN_BYTES: usize = 600;

/// No word or path is this long, so such a line is minified or encoded.
const LONGEST_WORD_BYTES: usize = 300;

static MACHINE_LINE: LazyLock<Regex> = LazyLock::new(|| {
    let source = r#"(?x)
        # A time with its seconds, or the time since the start.
          ^.{0,40}?(?:^|[\s\[(T])\d\d:\d\d:\d\d(?:[.,:]\d+|Z|\]|\s[+-]\d{4}|\s+[A-Z]{4,5}\b)
        | ^\s*\[?(?:\d{4}[-/]\d\d[-/]\d\d[T\ ]|[A-Z][a-z]{2}\ +\d+\ )\d\d:\d\d:\d\d
        | ^\s*\[\s*\d+\.\d+s?\]
        # The level of a log line.
        | ^\s*\[?(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL)\b[\]:\s]
        | ^\s*(?:[VDIWEF]/\S+.*:|npm\ (?:ERR!|WARN|error|warn)\ )
        # A stack frame, or a message that opens with its place in a file.
        | ^\s+at\ \S+.*(?::\d+|\))
        | ^\s*File\ ".*",\ line\ \d+
        | ^\s*(?:\#\d+|\d+:)\s+(?:0x[[:xdigit:]]+|\S+::)
        | ^\s*\S+\.\w+(?:\?\S*)?[:(]\d+\b[:,)\s]\s*(?:\d|\[|[Ee]rror|[Ww]arning|Uncaught|GET|POST)
        | \ @\ \S+:\d+\s*$
        # A line of a test run.
        | ^test\ \S+\ \.\.\.\  | ^\S+::\S+\ (?:PASSED|FAILED|SKIPPED)
        # JSON.
        | ^\s*"[^"]*":\s*(?:["\[{\d-]|true|false|null) | ^\s*[\[{]+\s*"[^"]*"\s*: | ^\s*[\[\]{},]+\s*$
    "#;
    Regex::new(source).expect("the pattern is a valid constant")
});

/// Rows of figures, and lines with no room for words.
fn is_data(line: &str) -> bool {
    let line = line.trim();
    let visible = line.chars().filter(|c| !c.is_whitespace()).count();
    let digits = line.bytes().filter(u8::is_ascii_digit).count();
    let fields = line.split([',', ';', '\t']).filter(|field| !field.starts_with(' ')).count();
    let is_row = fields >= 4 && digits > 0 && line.split(' ').count() <= 2 * fields;
    let is_encoded = line.split(' ').any(|word| word.len() > LONGEST_WORD_BYTES && word.is_ascii());
    is_row || digits * 3 >= visible.max(12) || (is_encoded && line.split(' ').count() * 50 < line.len())
}

fn is_machine_line(line: &str) -> bool {
    let is_list_item = line.trim_start().starts_with(['-', '*', '|']) && line.trim_start().get(1..2) == Some(" ");
    !is_list_item && (MACHINE_LINE.is_match(line) || is_data(line))
}

/// The pasted stretches of a prompt, in order. Each is a run of whole lines.
pub fn find(prompt: &str) -> Vec<Range<usize>> {
    if prompt.len() < LEAST_TOTAL_BYTES {
        return Vec::new();
    }
    let mut runs: Vec<Range<usize>> = Vec::new();
    let mut run: Option<Range<usize>> = None;
    let mut follows_frame = false;
    let mut start = 0;
    for line in prompt.split_inclusive('\n') {
        let end = start + line.len();
        // A Python traceback shows the code under each frame.
        let is_code_of_frame = follows_frame && line.starts_with("    ");
        follows_frame = line.trim_start().starts_with("File \"");
        if is_code_of_frame || is_machine_line(line.trim_end()) {
            run = Some(run.map_or(start, |run| run.start)..end);
        } else if !line.trim().is_empty() {
            runs.extend(run.take());
        }
        start = end;
    }
    runs.extend(run);
    runs.retain(|run| run.len() >= LEAST_RUN_BYTES);
    if runs.iter().map(Range::len).sum::<usize>() < LEAST_TOTAL_BYTES {
        runs.clear();
    }
    runs
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(line: impl Fn(usize) -> String) -> String {
        (0..120).map(|number| line(number) + "\n").collect()
    }

    fn pasted(prompt: &str) -> Vec<&str> {
        find(prompt).into_iter().map(|run| prompt.get(run).unwrap()).collect()
    }

    #[test]
    fn logs_frames_and_data_are_found_between_typed_lines() {
        for bulk in [
            lines(|n| format!("2026-03-01 02:00:{:02} ERROR Failed to connect to the database server", n % 60)),
            lines(|n| format!("    at shop.Basket.add(Basket.java:{n})")),
            lines(|n| format!("  File \"shop/basket.py\", line {n}, in add\n    return self.items[name]")),
            lines(|n| format!("{n},flour,north mill,2026-03-01,12.50")),
            lines(|n| format!("  \"supplier{n}\": \"North mill\",")),
        ] {
            assert_eq!(pasted(&format!("It fails:\n{bulk}why?\n{bulk}Never touch the orders table.")), [&bulk, &bulk]);
        }
    }

    #[test]
    fn prose_plans_and_code_stay() {
        for typed in [
            lines(|n| format!("{n}. Move the basket's totals into shop/totals.rs, and add a test for line {n}.")),
            lines(|n| format!("- 2026-03-01 10:00:00 meeting {n}: flour, sugar, butter, eggs, milk")),
            lines(|n| format!("    let total{n} = basket.items.iter().map(price).sum();")),
            lines(|_| "请检查购物篮的总价，并且不要修改订单表。".repeat(20)),
            lines(|n| format!("At 10:{:02} we agreed to keep flour, sugar, butter, eggs and milk in stock.", n % 60)),
        ] {
            assert_eq!(pasted(&typed), [""; 0], "{}", typed.lines().next().unwrap());
        }
    }
}
