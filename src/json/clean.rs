//! Makes JSON text fit to parse, whatever saved it.

use std::borrow::Cow;

use serde_json::value::RawValue;

/// JSON text that is valid UTF-8 and holds no lone surrogate.
pub struct Cleaned<'a> {
    /// Borrowed when nothing had to change.
    pub text: Cow<'a, str>,
    pub had_invalid_utf8: bool,
    pub had_half_emoji: bool,
}

pub fn clean(bytes: &[u8]) -> Cleaned<'_> {
    // Files joined with `cat` carry a byte-order mark in the middle.
    let bytes = bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes);
    let valid = simdutf8::basic::from_utf8(bytes).ok();
    let (text, had_half_emoji) = match super::mend_surrogates(bytes) {
        Cow::Owned(mended) => {
            let text =
                String::from_utf8(mended).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into());
            (Cow::Owned(text), true)
        }
        Cow::Borrowed(_) => (valid.map_or_else(|| String::from_utf8_lossy(bytes), Cow::Borrowed), false),
    };
    Cleaned { text, had_invalid_utf8: valid.is_none(), had_half_emoji }
}

/// Whether a file that should hold a record a line was pretty-printed, or wrapped in an array.
pub fn is_indented(start: &[u8]) -> bool {
    let Some((first, rest)) = super::trim(start).split_first() else { return false };
    let (gap, next) = rest.split_at(rest.len() - rest.trim_ascii_start().len());
    match (first, next.first()) {
        (b'[', Some(b'{')) => true,
        (b'{', Some(b'"')) => gap.contains(&b'\n'),
        _ => false,
    }
}

/// The records of a file for which [`is_indented`] holds, each with its line. A broken one is an error, and reading
/// goes on at the next line that opens a record.
pub fn values(text: &str) -> Vec<(usize, serde_json::Result<&str>)> {
    let mut found = Vec::new();
    let (mut rest, mut line) = (text, 1);
    let mut advance = |rest: &mut &str, bytes: usize| {
        let (passed, after) = rest.split_at_checked(bytes).unwrap_or((rest, ""));
        line += memchr::memchr_iter(b'\n', passed.as_bytes()).count();
        *rest = after;
        line
    };
    loop {
        let gap = rest.find(|c: char| !c.is_whitespace() && !matches!(c, '[' | ',' | ']' | '\0')).unwrap_or(rest.len());
        let line = advance(&mut rest, gap);
        let Some(value) = serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>().next() else {
            return found;
        };
        let length = value.as_ref().map_or_else(|_| rest.find("\n{").unwrap_or(rest.len()), |value| value.get().len());
        found.push((line, value.map(RawValue::get)));
        advance(&mut rest, length);
    }
}

/// Removes the white space between the tokens of valid JSON.
pub fn minify(json: &[u8]) -> Vec<u8> {
    let (mut in_string, mut escaped) = (false, false);
    let kept = json.iter().copied().filter(|&byte| {
        in_string ^= byte == b'"' && !escaped;
        escaped = in_string && byte == b'\\' && !escaped;
        in_string || !byte.is_ascii_whitespace()
    });
    kept.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_broken_record_costs_only_itself() {
        let text = "{\n  \"a\": 1\n}\n{\n  \"b\": tru\n{\n  \"c\": \"x \\\" y\"\n}\n";
        assert!(is_indented(text.as_bytes()));
        let found: Vec<_> =
            values(text).into_iter().map(|(line, v)| (line, v.ok().map(|v| minify(v.as_bytes())))).collect();
        assert_eq!(found, [(1, Some(br#"{"a":1}"#.to_vec())), (4, None), (6, Some(br#"{"c":"x \" y"}"#.to_vec()))]);
    }
}
