//! Reads the JavaScript of a call in code mode, as far as its string literals tell what it did.

use std::str::Chars;

/// A string in a script.
pub struct Literal {
    /// The property whose value it is, as `cmd` in `{cmd: "ls"}`, or the variable that it is assigned to.
    pub key: Option<String>,
    pub text: String,
}

#[derive(Default)]
pub struct Script {
    /// The tools that it calls, in order.
    pub tools: Vec<String>,
    pub literals: Vec<Literal>,
}

impl Script {
    pub fn parse(source: &str) -> Self {
        let mut script = Self::default();
        // The code since the last literal.
        let mut code = String::new();
        let mut chars = source.chars();
        while let Some(c) = chars.next() {
            match c {
                '/' if chars.as_str().starts_with('/') => _ = chars.find(|&c| c == '\n'),
                '"' | '\'' | '`' => {
                    let text = read_literal(&mut chars, c, code.ends_with("String.raw"));
                    script.add_tools(&code);
                    let key = script.key_before(&code);
                    script.literals.push(Literal { key, text });
                    code.clear();
                }
                _ => code.push(c),
            }
        }
        script.add_tools(&code);
        script
    }

    fn add_tools(&mut self, code: &str) {
        let names = code.split("tools.").skip(1).filter_map(|rest| rest.split(|c| !is_in_name(c)).next());
        self.tools.extend(names.map(String::from));
    }

    /// The key of the literal that follows `code`.
    fn key_before(&self, code: &str) -> Option<String> {
        let before = code.trim_end_matches("String.raw").trim_end().strip_suffix([':', '='])?.trim_end();
        if before.is_empty() {
            // The key is in quotes, as in JSON.
            return Some(self.literals.last()?.text.clone());
        }
        before.rsplit(|c| !is_in_name(c)).next().map(String::from)
    }

    pub fn calls(&self, tool: &str) -> bool {
        self.tools.iter().any(|called| called == tool)
    }

    /// The literals with one of these keys.
    pub fn values<'a>(&'a self, keys: &'a [&str]) -> impl Iterator<Item = &'a str> {
        let is_wanted = |literal: &&Literal| literal.key.as_deref().is_some_and(|key| keys.contains(&key));
        self.literals.iter().filter(is_wanted).map(|literal| literal.text.as_str())
    }

    /// The patches that the script holds, as one text. A patch may also be a list of lines that the script joins.
    pub fn patch(&self) -> String {
        let mut parts = Vec::new();
        let mut is_in_patch = false;
        for Literal { text, .. } in &self.literals {
            is_in_patch |= text.contains("*** Begin Patch");
            if is_in_patch {
                parts.push(text.as_str());
            }
            is_in_patch &= !text.trim_end().ends_with("*** End Patch");
        }
        parts.join("\n")
    }
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Reads up to the closing quote. A quote in a regular expression has none, so only a template goes past its line.
fn read_literal(chars: &mut Chars, quote: char, is_raw: bool) -> String {
    let mut text = String::new();
    while let Some(c) = chars.next().filter(|&c| c != quote && (c != '\n' || quote == '`')) {
        if c != '\\' {
            text.push(c);
            continue;
        }
        match chars.next() {
            Some(escaped) if is_raw => text.extend([c, escaped]),
            Some('n') => text.push('\n'),
            Some('t') => text.push('\t'),
            Some('r') => text.push('\r'),
            Some('u') => {
                let digits: String = chars.clone().take(4).take_while(char::is_ascii_hexdigit).collect();
                if digits.len() == 4 {
                    chars.nth(3);
                    text.push(u32::from_str_radix(&digits, 16).ok().and_then(char::from_u32).unwrap_or('\u{FFFD}'));
                }
            }
            escaped => text.extend(escaped),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_found_in_every_kind_of_literal() {
        let script = Script::parse(
            "// don't\nawait tools.exec_command({\"cmd\":\"echo \\\"tools.apply_patch\\\"\"});\n\
             await tools.exec_command({workdir: '/a', cmd: 'caf\\u00e9'}); const cmd = String.raw`grep \\n`;",
        );
        assert_eq!(script.tools, ["exec_command", "exec_command"]);
        assert_eq!(script.values(&["cmd"]).collect::<Vec<_>>(), ["echo \"tools.apply_patch\"", "café", "grep \\n"]);
    }
}
