//! Finds and replaces secrets inside the strings of JSON text, and leaves every other byte as it is.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::patterns::SHORTEST_KEY_LINE;
use super::{MARK, Redactor, merged};

/// A JSON string of this much Base64 is a picture or encrypted reasoning, which a chance match would ruin.
const SHORTEST_DATA: usize = 2048;

/// A shorter name of a member is no key. Most are shorter, and are spared the search.
const SHORTEST_SECRET_NAME: usize = 20;

/// A key that is stored line by line has ended once so many other strings have followed its last line.
const STRINGS_BETWEEN_KEY_LINES: u8 = 4;

/// About how much is redacted at a time, in whole lines.
const CHUNK_BYTES: usize = 1 << 20;

/// Goes through JSON text, or lines of it, which may come in several parts.
#[derive(Default)]
pub struct JsonScanner {
    /// Inside a private key that has each line in a string of its own, how many more strings may pass without a line.
    key_patience: u8,
}

impl JsonScanner {
    /// The text with [`MARK`] in place of each secret in a string. Borrows when there is none.
    pub fn redact<'a>(&mut self, json: &'a [u8], redactor: &Redactor) -> Cow<'a, [u8]> {
        let mut out = Vec::new();
        let mut copied = 0;
        let mut replace = |range: Range<usize>, replacement: &[u8]| {
            out.extend_from_slice(&json[copied..range.start]);
            out.extend_from_slice(replacement);
            copied = range.end;
        };
        let mut name: &[u8] = &[];
        for string in strings(json) {
            let raw = &json[string.clone()];
            let after = json.get(string.end + 1..).unwrap_or_default();
            if after.trim_ascii_start().starts_with(b":") {
                name = raw;
                // A change could tear an escape apart, and no key has one.
                if raw.len() >= SHORTEST_SECRET_NAME
                    && !raw.contains(&b'\\')
                    && let Cow::Owned(redacted) = redactor.redact_bytes(raw)
                {
                    replace(string, &redacted);
                }
                continue;
            }
            let name = std::mem::take(&mut name);
            let value: Cow<[u8]> = match memchr::memchr(b'\\', raw) {
                Some(_) => unescaped(raw).map(|(_, byte)| byte).collect(),
                None => raw.into(),
            };
            if let Some(encoded) = redact_encoded_text(&value, redactor) {
                replace(string, encoded.as_bytes());
                continue;
            }
            let secrets = self.find_in_value(name, &value, redactor);
            if secrets.is_empty() {
                continue;
            }
            let offsets: Vec<usize> = unescaped(raw).map(|(offset, _)| offset).chain([raw.len()]).collect();
            for secret in secrets {
                redactor.record(&value[secret.clone()]);
                replace(string.start + offsets[secret.start]..string.start + offsets[secret.end], MARK.as_bytes());
            }
        }
        if copied == 0 {
            return Cow::Borrowed(json);
        }
        out.extend_from_slice(&json[copied..]);
        Cow::Owned(out)
    }

    fn find_in_value(&mut self, name: &[u8], value: &[u8], redactor: &Redactor) -> Vec<Range<usize>> {
        if is_data(value) {
            return Vec::new();
        }
        // Some secrets are known only by their member's name.
        let named = [name, b": ", value].concat();
        let start = named.len() - value.len();
        let in_value = redactor.find(&named).into_iter().filter(|secret| secret.start >= start);
        let mut secrets: Vec<_> = in_value.map(|secret| secret.start - start..secret.end - start).collect();
        secrets.extend(self.line_of_open_key(value));
        merged(secrets)
    }

    /// Follows a private key over several strings, as in a diff's list of lines. Returns this string's part of it.
    fn line_of_open_key(&mut self, value: &[u8]) -> Option<Range<usize>> {
        if let Some(armour) = memchr::memmem::rfind(value, b"PRIVATE KEY") {
            let position = |word: &[u8]| memchr::memmem::rfind(&value[..armour], word);
            let opens = position(b"-----BEGIN ") > position(b"-----END ");
            self.key_patience = if opens { STRINGS_BETWEEN_KEY_LINES } else { 0 };
            return None;
        }
        let follows_line = self.key_patience == STRINGS_BETWEEN_KEY_LINES;
        self.key_patience = self.key_patience.checked_sub(1)?;
        let line = value.trim_ascii_end();
        let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
        let start = line.iter().rposition(|byte| !is_base64(byte)).map_or(0, |before| before + 1);
        // A diff puts its sign before the line.
        let start = if line.starts_with(b"+") { start.max(1) } else { start };
        let is_last_line = follows_line && line.ends_with(b"=");
        if line.len() - start < SHORTEST_KEY_LINE && !is_last_line {
            return None;
        }
        self.key_patience = STRINGS_BETWEEN_KEY_LINES;
        Some(start..line.len())
    }
}

/// A log, with its secrets replaced as it is read.
pub struct RedactingReader<R> {
    lines: BufReader<R>,
    redactor: Arc<Redactor>,
    scanner: JsonScanner,
    redacted: io::Cursor<Vec<u8>>,
}

impl<R: Read> RedactingReader<R> {
    pub fn new(json: R, redactor: Arc<Redactor>) -> Self {
        Self { lines: BufReader::new(json), redactor, scanner: JsonScanner::default(), redacted: io::Cursor::default() }
    }
}

impl<R: Read> Read for RedactingReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.redacted.fill_buf()?.is_empty() {
            let mut chunk = Vec::new();
            while chunk.len() < CHUNK_BYTES && self.lines.read_until(b'\n', &mut chunk)? > 0 {}
            if let Cow::Owned(redacted) = self.scanner.redact(&chunk, &self.redactor) {
                chunk = redacted;
            }
            self.redacted = io::Cursor::new(chunk);
        }
        self.redacted.read(buffer)
    }
}

/// A text attachment in Base64, bare or in a `data:` URL, encoded anew without its secrets. `None` if it has none.
fn redact_encoded_text(value: &[u8], redactor: &Redactor) -> Option<String> {
    /// A picture shows within so many characters that it is no text.
    const SAMPLE: usize = 24;
    let encoded = payload(value);
    let sample = STANDARD.decode(encoded.get(..SAMPLE)?).ok()?;
    if sample.iter().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()) {
        return None;
    }
    let decoded = String::from_utf8(STANDARD.decode(encoded).ok()?).ok()?;
    let Cow::Owned(redacted) = redactor.redact(&decoded) else { return None };
    let url_start = str::from_utf8(&value[..value.len() - encoded.len()]).ok()?;
    // The start of the URL is written back without its escapes.
    (!url_start.contains(['"', '\\', '\n', '\t'])).then(|| format!("{url_start}{}", STANDARD.encode(redacted)))
}

/// The insides of the strings in JSON text. One that is cut short ends with its line.
fn strings(json: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = at + memchr::memchr(b'"', json.get(at..)?)? + 1;
        let mut end = start;
        loop {
            end = memchr::memchr3(b'"', b'\\', b'\n', &json[end..]).map_or(json.len(), |found| end + found);
            match &json[end..] {
                [b'\\', b'"' | b'\\', ..] => end += 2,
                [b'\\', ..] => end += 1,
                _ => break,
            }
        }
        at = end + 1;
        Some(start..end)
    })
}

/// The bytes that a JSON string stands for, each with its offset. An escape past ASCII gives one byte that stands in
/// for it, since no form of secret tells such characters apart.
fn unescaped(raw: &[u8]) -> impl Iterator<Item = (usize, u8)> + Clone {
    const NOT_ASCII: u8 = 0x80;
    let mut next = 0;
    std::iter::from_fn(move || {
        let (byte, len) = match *raw.get(next..)? {
            [] => return None,
            [b'\\', b'u', a, b, c, d, ..] => {
                let code = str::from_utf8(&[a, b, c, d]).ok().and_then(|hex| u8::from_str_radix(hex, 16).ok());
                (code.filter(u8::is_ascii).unwrap_or(NOT_ASCII), r"\u0000".len())
            }
            [b'\\', b'n' | b'r' | b'f' | b'b', ..] => (b'\n', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', escaped, ..] => (escaped, 2),
            [byte, ..] => (byte, 1),
        };
        next += len;
        Some((next - len, byte))
    })
}

/// The data of a `data:` URL, or else the whole value.
fn payload(value: &[u8]) -> &[u8] {
    value.strip_prefix(b"data:").and_then(|url| url.splitn(2, |byte| *byte == b',').nth(1)).unwrap_or(value)
}

/// Whether a value is long Base64, bare or in a `data:` URL.
fn is_data(value: &[u8]) -> bool {
    let data = payload(value);
    data.len() >= SHORTEST_DATA && data.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/=_-".contains(byte))
}
