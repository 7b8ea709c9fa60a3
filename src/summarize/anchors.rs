//! Anchors: the paths, identifiers and numbers that a summary should keep, and must not invent.

/// What an anchor names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum AnchorKind {
    /// A file, a folder or a URL.
    Path,
    /// A name from code: `snake_case`, `camelCase`, `a::b`, `--flag`, `E0308`, or one word in backticks.
    Identifier,
    /// A figure, with any unit attached to it. The numbers of a numbered list are not anchors.
    Number,
}

/// A longer run of characters is data, such as Base64, and names nothing.
const LONGEST_ANCHOR_BYTES: usize = 300;

const EXTENSIONS: &str = "c cc cfg conf cpp cs css csv db env go gz h hpp html ini ipynb java jpeg jpg js json jsonl \
    jsx kt lock lua md mjs pdf php png prisma proto py rb rs scss sh sql svelte svg swift toml ts tsx txt vue xml yaml \
    yml zip";

/// `src/parser` is a path, whereas `read/write` is prose.
const FOLDERS: &[&str] = &["app", "bin", "crates", "dist", "docs", "lib", "packages", "scripts", "src", "tests"];

/// Every anchor of a text, in order, repeats included. The time is linear in the text.
pub fn anchors(text: &str) -> Vec<(AnchorKind, &str)> {
    let mut found = Vec::new();
    for line in text.lines() {
        let mut rest = without_list_number(line);
        while let Some(start) = rest.find(|c| c == '`' || in_token(c)) {
            rest = take_token(rest.split_at(start).1, &mut found);
        }
    }
    found
}

fn without_list_number(line: &str) -> &str {
    let start = line.trim_start_matches([' ', '\t', '#', '*']);
    let after = start.trim_start_matches(|c: char| c.is_ascii_digit());
    let numbered = matches!(start.len() - after.len(), 1 | 2) && (after.starts_with(". ") || after.starts_with(") "));
    if numbered { after } else { line }
}

/// Whether a script sets its words without spaces, or joins particles to them, so that it ends a name that it touches.
pub(super) fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{E00}'..='\u{109F}' | '\u{1780}'..='\u{17FF}' | '\u{2E80}'..)
}

fn in_token(c: char) -> bool {
    matches!(c, '_' | '.' | '/' | '\\' | ':' | '-' | '~' | '@') || (c.is_alphanumeric() && !is_unspaced(c))
}

/// Adds the anchors of the token at the start of `text` to `found`, and returns the text after the token.
fn take_token<'a>(text: &'a str, found: &mut Vec<(AnchorKind, &'a str)>) -> &'a str {
    if let Some(after_backtick) = text.strip_prefix('`') {
        return take_inline_code(after_backtick, found);
    }
    if text.starts_with("http://") || text.starts_with("https://") {
        return take_url(text, found);
    }
    let (token, rest) = text.split_at(token_len(text));
    let count_before = found.len();
    classify(token, found);
    let is_plain_word = found.len() == count_before && token.chars().all(char::is_alphabetic);
    if is_plain_word && rest.starts_with("()") {
        found.push((AnchorKind::Identifier, token));
    }
    rest
}

/// A single word between backticks is an anchor whatever it looks like. Longer code is left to be read token by token.
fn take_inline_code<'a>(after_backtick: &'a str, found: &mut Vec<(AnchorKind, &'a str)>) -> &'a str {
    let end = after_backtick.find(|c: char| !in_token(c) && !c.is_alphanumeric()).unwrap_or(after_backtick.len());
    let (code, rest) = after_backtick.split_at(end);
    if code.is_empty() {
        return after_backtick;
    }
    let Some(rest) = rest.strip_prefix('`') else { return after_backtick };
    let count_before = found.len();
    classify(code, found);
    if found.len() == count_before && code.len() <= LONGEST_ANCHOR_BYTES && code.contains(char::is_alphabetic) {
        let kind = if code.contains('/') { AnchorKind::Path } else { AnchorKind::Identifier };
        found.push((kind, code));
    }
    rest
}

fn take_url<'a>(text: &'a str, found: &mut Vec<(AnchorKind, &'a str)>) -> &'a str {
    let end = text.find(|c: char| !c.is_ascii_graphic() || "<>\"'`)]".contains(c)).unwrap_or(text.len());
    let (url, rest) = text.split_at(end);
    if url.len() <= LONGEST_ANCHOR_BYTES {
        found.push((AnchorKind::Path, url.trim_end_matches(['.', ',', ';', ':', '!', '?', '*'])));
    }
    rest
}

/// A comma belongs to a token only as in `12,000`.
fn token_len(text: &str) -> usize {
    let bytes = text.as_bytes();
    let digits = |range| bytes.get(range).is_some_and(|run: &[u8]| run.iter().all(u8::is_ascii_digit));
    let groups_digits = |at: usize| digits(0..1) && digits(at + 1..at + 4);
    text.char_indices()
        .find(|&(at, c)| !(in_token(c) || (c == ',' && groups_digits(at))))
        .map_or(text.len(), |end| end.0)
}

fn classify<'a>(token: &'a str, found: &mut Vec<(AnchorKind, &'a str)>) {
    if token.len() > LONGEST_ANCHOR_BYTES || token.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return;
    }
    let token = token.trim_end_matches(['.', ':', '-', '~', '\\']).trim_start_matches(':');
    let token = token.strip_prefix("...").unwrap_or(token);
    let has_drive = matches!(token.as_bytes(), [b'A'..=b'Z' | b'a'..=b'z', b':', b'\\' | b'/', ..]);
    let is_time = token.bytes().all(|byte| byte.is_ascii_digit() || byte == b':');
    if token.contains(':') && !token.contains("::") && !token.contains("://") && !has_drive && !is_time {
        // `main.rs:42` is a file and a line.
        for part in token.split(':') {
            classify(part, found);
        }
    } else if has_drive || is_path(token) {
        found.push((AnchorKind::Path, token));
    } else if token.contains(['/', '\\']) {
        for part in token.split(['/', '\\']) {
            classify(part, found);
        }
    } else if let Some(number) = as_number(token) {
        found.push((AnchorKind::Number, number));
    } else if is_identifier(token) {
        found.push((AnchorKind::Identifier, token));
    }
}

fn is_path(token: &str) -> bool {
    if !token.contains(['.', '/']) || !token.contains(char::is_alphabetic) {
        return false;
    }
    let name = token.rsplit(['/', '\\']).next().unwrap_or(token);
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let is_dotfile = stem.is_empty() && extension.len() > 2 && extension.starts_with(char::is_lowercase);
    let Some((first, rest)) = token.split_once('/') else {
        return is_dotfile || (!stem.is_empty() && EXTENSIONS.split(' ').any(|known| known == extension));
    };
    extension.starts_with(char::is_alphabetic)
        || (first.is_empty() && rest.contains('/'))
        || first.starts_with(['.', '~', '@'])
        || FOLDERS.contains(&first)
        || name.is_empty()
        || (rest.contains('/') && token.contains(['_', '-', ':']))
}

fn as_number(token: &str) -> Option<&str> {
    let number = token.trim_start_matches(['~', '.', '@']);
    let unsigned = number.strip_prefix('-').unwrap_or(number);
    // A unit may follow, but letters among the digits make it a hash or an id.
    let figure = unsigned.trim_end_matches(|c: char| c.is_alphabetic() || c == '-');
    (unsigned.starts_with(char::is_numeric) && !figure.contains(char::is_alphabetic)).then_some(number)
}

fn is_identifier(token: &str) -> bool {
    let is_camel_case =
        || token.as_bytes().windows(2).any(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
    // Parts of one letter are abbreviations, such as "e.g".
    let is_dotted = || token.contains('.') && token.split('.').all(|part| part.chars().nth(1).is_some());
    token.contains(char::is_alphabetic)
        && (token.trim_matches('_').contains('_')
            || token.starts_with("__")
            || token.starts_with("--")
            || token.contains("::")
            || token.contains(|c: char| c.is_ascii_digit())
            || is_camel_case()
            || is_dotted())
}

/// The first path or identifier of `summary` that `source` lacks.
pub(super) fn invented<'a>(summary: &'a str, source: &str) -> Option<&'a str> {
    let lowered = source.to_ascii_lowercase();
    anchors(summary).into_iter().find_map(|(kind, anchor)| {
        // Writing "TypeScript" for "typescript" invents nothing.
        let is_proper_name = anchor.starts_with(char::is_uppercase) && !anchor.contains(['_', '/']);
        let known = kind == AnchorKind::Number
            || contains_name(source, anchor.trim_end_matches('/'))
            || (is_proper_name && contains_name(&lowered, &anchor.to_ascii_lowercase()));
        (!known).then_some(anchor)
    })
}

/// Whether `name` occurs whole: `main.ts` is not named by `main.tsx`.
fn contains_name(text: &str, name: &str) -> bool {
    let is_name_char = |c: char| c.is_ascii_alphanumeric() || c == '_';
    text.match_indices(name).any(|(start, _)| {
        let (before, _) = text.split_at(start);
        let (_, after) = text.split_at(start + name.len());
        let continues_left = name.starts_with(is_name_char) && before.ends_with(is_name_char);
        !continues_left && !after.starts_with(is_name_char)
    })
}

#[cfg(test)]
mod tests {
    use super::AnchorKind::{Identifier, Number, Path};
    use super::*;

    fn anchors_of_kind(kind: AnchorKind, text: &str) -> Vec<&str> {
        anchors(text).into_iter().filter(|anchor| anchor.0 == kind).map(|anchor| anchor.1).collect()
    }

    #[test]
    fn paths_are_found_in_any_script() {
        let text = r"See src/a.rs:42, (https://x.test/a?b=1). C:\w\b.cs, .env, Cargo.toml; 请改lib/c.py文件 `docs/設計.md` ~/données";
        let paths = [
            "src/a.rs",
            "https://x.test/a?b=1",
            r"C:\w\b.cs",
            ".env",
            "Cargo.toml",
            "lib/c.py",
            "docs/設計.md",
            "~/données",
        ];
        assert_eq!(anchors_of_kind(Path, text), paths);
    }

    #[test]
    fn identifiers_and_numbers_are_told_apart() {
        let text =
            "1. Call parse() on `cart`, max_len or getUser; io::Error E0308 --force 3f2a91c took 1,200ms (v2), -4.5%.";
        let names = ["parse", "cart", "max_len", "getUser", "io::Error", "E0308", "--force", "3f2a91c", "v2"];
        assert_eq!(anchors_of_kind(Identifier, text), names);
        assert_eq!(anchors_of_kind(Number, text), ["1,200ms", "-4.5"]);
    }

    #[test]
    fn prose_has_no_anchors() {
        assert_eq!(anchors("Read and/or write, e.g. a well-known _thing_... Note: create/update/delete. OK"), []);
    }

    #[test]
    fn only_whole_names_count_as_known() {
        let source = "Edit src/ui/main.tsx in typescript, then call user_ids.";
        assert_eq!(invented("Edit main.tsx in src/ui/ (TypeScript), 2 calls of `user_ids`", source), None);
        assert_eq!(invented("Edit src/ui/main.ts", source), Some("src/ui/main.ts"));
        assert_eq!(invented("Call user_id", source), Some("user_id"));
    }
}
