//! Recognises secrets by their well-known forms: vendors' prefixes, private keys and passwords in URLs.
//!
//! Nothing is guessed from entropy, so a secret of no known form passes. The time is linear in the text.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

/// Stands where a secret was. It needs no escape in JSON, and is no secret itself.
pub const MARK: &str = "[REDACTED]";

/// Keys that say whose they are. They count only at the start of a word.
const TOKENS: &[&str] = &[
    // Anthropic, OpenAI, OpenRouter, and those who copy OpenAI's older form.
    r"sk-(?:ant|proj|svcacct|admin|or-v1)-[\w-]{20,}",
    r"sk-[[:alnum:]]{32,}",
    // Groq, xAI, Perplexity, Hugging Face, Replicate.
    r"(?:gsk_|xai-|pplx-|hf_|r8_)[[:alnum:]]{30,}",
    // GitHub, GitLab.
    r"gh[pousr]_[[:alnum:]]{30,}",
    r"github_pat_\w{30,}",
    r"gl(?:pat|rt|dt|ptt|cbt)-[\w-]{20,}(?:\.\w+)*",
    // AWS, Google, DigitalOcean, Databricks, Vault, Tailscale, Supabase.
    r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"AIza[\w-]{35,}",
    r"(?:GOCSPX-|ya29\.)[\w-]{24,}(?:\.[\w-]+)*",
    r"do[opr]_v1_[[:xdigit:]]{64,}",
    r"dapi[[:xdigit:]]{32,}",
    r"hv[sb]\.[\w-]{24,}",
    r"tskey-[a-z]+-[\w-]{20,}",
    r"(?:sbp_|sb_secret_)[\w-]{30,}",
    // Stripe, Shopify, Slack, SendGrid, Linear, Notion, Atlassian, Sentry.
    r"(?:[sr]k_(?:live|test)|whsec)_[[:alnum:]]{20,}",
    r"shp(?:at|ca|pa|ss)_[[:xdigit:]]{32,}",
    r"(?:xox[abeprs]|xapp)-\d[\w-]{14,}",
    r"SG\.[\w-]{22}\.[\w-]{43,}",
    r"(?:lin_api_|ntn_)[[:alnum:]]{40,}",
    r"(?:ATATT3|sntry[su]_)[\w=+/-]{40,}",
    // npm, PyPI, RubyGems, Docker, age.
    r"npm_[[:alnum:]]{36,}",
    r"pypi-AgE[\w-]{40,}",
    r"rubygems_[[:xdigit:]]{48,}",
    r"dckr_pat_[\w-]{24,}",
    r"AGE-SECRET-KEY-1[A-Z0-9]{58,}",
    // A signed JSON Web Token.
    r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{16,}",
];

/// A word also starts after an escape in quoted text, a terminal's colour or an encoded `=`. It does not start after a
/// `-` or `_` inside another word, since encrypted data is full of those.
const WORD_START: &str = r"(?:^|[^\w-]|\\[nrt]|\[[\d;]*m|%3[AD]|%20)[-_]*";

/// Secrets that are known by what stands before them. The one group of each is the secret.
const LABELLED: &[&str] = &[
    // A password that opens like `$NAME`, `{name}` or `<name>` is a placeholder, and so is our own mark.
    r#"://[^\s/:@"'\\]*:([^\s/?#@"'`\\$<{\[*][^\s/?#"'`\\]*)@[\w\[]"#,
    r#"(?i:secret_?access_?key)[\\"' \t]*[:=][\\"' \t]*([[:alnum:]/+]{40,})"#,
    r#"(?i:authorization)[\\"' \t]*[:=][\\"' \t]*(?i:bearer|basic|token) ([\w.~+/-]{20,}=*)"#,
    r"(?:AccountKey|SharedAccessKey)=([[:alnum:]/+]{40,}=*)",
    r"hooks\.slack\.com/services/(T\w+/B\w+/\w{20,})",
    r"discord(?:app)?\.com/api/webhooks/\d+/([\w-]{40,})",
];

/// What manuals write in a URL where the password goes.
const PLACEHOLDERS: [&[u8]; 3] = [b"password", b"pass", b"%s"];

/// The first line of a private key, which is only the start of the secret.
const KEY_HEADER: &str = r"(-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----)";
/// The lines of a key have 64 characters or more, and no word of code or prose has this many.
const SHORTEST_KEY_LINE: usize = 40;
/// Room between two lines of a key for PEM's headers, line numbers, quotes and indentation.
const LONGEST_KEY_GAP: usize = 200;

/// A JSON string of this much Base64 is a picture or encrypted reasoning, which a chance match would ruin.
const SHORTEST_DATA: usize = 2048;

/// Files that exist to hold secrets, by name and by extension.
const SECRET_FILES: [&str; 8] =
    [".envrc", ".netrc", "_netrc", ".pgpass", ".pypirc", ".git-credentials", "credentials", "credentials.json"];
const SECRET_EXTENSIONS: [&str; 8] = ["env", "pem", "key", "p12", "pfx", "ppk", "jks", "keystore"];
const SSH_KEYS: [&str; 4] = ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
/// A `.env` with one of these endings shows the form, and is meant to be shared.
const TEMPLATE_ENDINGS: [&str; 4] = [".example", ".sample", ".template", ".dist"];

// Both are ASCII patterns, so a match starts and ends between characters.
static SECRET: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = format!("(?-u){WORD_START}({})|{}|{KEY_HEADER}", TOKENS.join("|"), LABELLED.join("|"));
    Regex::new(&pattern).expect("the patterns are valid constants")
});
static KEY_PART: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)-----END [A-Z0-9 ]*-----|\\[nrt]|[[:alnum:]+/]+=*").expect("the pattern is a valid constant")
});

/// Where the secrets of a text are, in bytes: in order, and never overlapping.
pub fn find(text: &str) -> Vec<Range<usize>> {
    find_in_bytes(text.as_bytes())
}

/// How many secrets a text holds, repeats included.
pub fn count(text: &str) -> usize {
    find(text).len()
}

/// The text with [`MARK`] in place of each secret. Borrows when there is none.
pub fn redact(text: &str) -> Cow<'_, str> {
    let secrets = find(text);
    if secrets.is_empty() {
        return Cow::Borrowed(text);
    }
    let kept: Vec<&str> = around(&secrets, text.len()).filter_map(|range| text.get(range)).collect();
    Cow::Owned(kept.join(MARK))
}

/// JSON, or lines of it, with [`MARK`] in place of each secret in a string value. Every other byte stays, escapes and
/// members' names included. Borrows when there is none.
pub fn redact_json(json: &[u8]) -> Cow<'_, [u8]> {
    let mut secrets: Vec<Range<usize>> = Vec::new();
    let mut name: &[u8] = &[];
    for string in strings(json) {
        let raw = &json[string.clone()];
        let after = json.get(string.end + 1..).unwrap_or_default();
        if after.trim_ascii_start().starts_with(b":") {
            name = raw;
            continue;
        }
        let name = std::mem::take(&mut name);
        let mut found = find_in_string(name, raw, unescaped(raw));
        // `grep --color` puts a colour code in the middle of a key that it has found by its prefix.
        if memchr::memchr(b'\\', raw).is_some() && unescaped(raw).any(|(_, byte)| byte == ESCAPE) {
            found.extend(find_in_string(name, raw, without_colours(unescaped(raw))));
            found.sort_unstable_by_key(|secret| secret.start);
        }
        for secret in found.into_iter().map(|secret| string.start + secret.start..string.start + secret.end) {
            match secrets.last_mut() {
                Some(last) if secret.start < last.end => last.end = last.end.max(secret.end),
                _ => secrets.push(secret),
            }
        }
    }
    if secrets.is_empty() {
        return Cow::Borrowed(json);
    }
    let kept: Vec<&[u8]> = around(&secrets, json.len()).map(|range| &json[range]).collect();
    Cow::Owned(kept.join(MARK.as_bytes()))
}

/// Where the secrets lie in the inside of a JSON string, given the bytes that it stands for with their offsets.
fn find_in_string(name: &[u8], raw: &[u8], bytes: impl Iterator<Item = (usize, u8)> + Clone) -> Vec<Range<usize>> {
    // Some secrets are known only by their member's name.
    let mut text = [name, b": "].concat();
    let start = text.len();
    text.extend(bytes.clone().map(|(_, byte)| byte));
    let found = if is_data(&text[start..]) { Vec::new() } else { find_in_bytes(&text) };
    if found.is_empty() {
        return found;
    }
    let offsets: Vec<usize> = bytes.map(|(at, _)| at).chain([raw.len()]).collect();
    let in_value = found.into_iter().filter(|secret| secret.start >= start);
    in_value.map(|secret| offsets[secret.start - start]..offsets[secret.end - start]).collect()
}

const ESCAPE: u8 = 0x1B;

/// Leaves out each terminal code: an escape, and all up to the next letter.
fn without_colours(mut bytes: impl Iterator<Item = (usize, u8)> + Clone) -> impl Iterator<Item = (usize, u8)> + Clone {
    std::iter::from_fn(move || {
        loop {
            match bytes.next()? {
                (_, ESCAPE) => _ = bytes.find(|(_, byte)| byte.is_ascii_alphabetic())?,
                plain => return Some(plain),
            }
        }
    })
}

/// Whether a text holds a private key, as the file of a certificate or a service account does.
pub fn holds_private_key(text: &str) -> bool {
    // Most files are spared the full search.
    text.contains("PRIVATE KEY") && find(text).into_iter().any(|secret| is_key_header(&text.as_bytes()[secret]))
}

/// Whether a file's name is that of a `.env`, a key or a store of logins, or of an editor's copy of one.
pub fn is_secret_file(name: &str) -> bool {
    let name = name.trim_matches(['~', '#']).to_ascii_lowercase();
    SECRET_FILES.contains(&name.as_str())
        || name.rsplit_once('.').is_some_and(|(_, extension)| SECRET_EXTENSIONS.contains(&extension))
        || (name.starts_with(".env.") && !TEMPLATE_ENDINGS.iter().any(|ending| name.ends_with(ending)))
        || SSH_KEYS.contains(&name.trim_end_matches("_sk"))
}

fn is_key_header(secret: &[u8]) -> bool {
    secret.starts_with(b"-----BEGIN ")
}

/// What is left of `len` bytes before, between and after the secrets.
fn around(secrets: &[Range<usize>], len: usize) -> impl Iterator<Item = Range<usize>> {
    let starts = std::iter::once(0).chain(secrets.iter().map(|secret| secret.end));
    starts.zip(secrets.iter().map(|secret| secret.start).chain([len])).map(|(start, end)| start..end)
}

fn find_in_bytes(text: &[u8]) -> Vec<Range<usize>> {
    let mut secrets = Vec::new();
    let mut from = 0;
    while let Some(found) = SECRET.captures_at(text, from).and_then(|groups| groups.iter().skip(1).flatten().next()) {
        from = found.end();
        if is_key_header(found.as_bytes()) {
            if let Some(len) = private_key_len(&text[from..]) {
                from += len;
                secrets.push(found.start()..from);
            }
        } else if !PLACEHOLDERS.iter().any(|placeholder| found.as_bytes().eq_ignore_ascii_case(placeholder)) {
            secrets.push(found.range());
        }
    }
    secrets
}

/// How far a key reaches past its first line: to its last, or as far as it was shown. `None` where code or prose only
/// mentions the first line.
fn private_key_len(body: &[u8]) -> Option<usize> {
    let mut len = None;
    for part in KEY_PART.find_iter(body) {
        if part.start() > len.unwrap_or(0) + LONGEST_KEY_GAP {
            break;
        }
        if part.as_bytes().starts_with(b"-----END ") {
            return len.and(Some(part.end()));
        }
        if part.len() >= SHORTEST_KEY_LINE {
            len = Some(part.end());
        }
    }
    len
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

/// Whether a value is long Base64, bare or in a `data:` URL.
fn is_data(value: &[u8]) -> bool {
    let url_payload = value.strip_prefix(b"data:").and_then(|url| url.splitn(2, |byte| *byte == b',').nth(1));
    let data = url_payload.unwrap_or(value);
    data.len() >= SHORTEST_DATA && data.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/=_-".contains(byte))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    /// Put together here, so that no scanner takes this file for a leak.
    fn invented(prefix: &str, len: usize) -> String {
        prefix.chars().chain("FAKE0".chars().cycle().take(len)).collect()
    }

    fn private_key(joint: &str) -> String {
        let armour = |end| format!("-----{end} RSA {} KEY-----", "PRIVATE");
        [armour("BEGIN"), invented("", 64), invented("+/", 62), "FAKE==".into(), armour("END")].join(joint)
    }

    #[test]
    fn vendors_keys_are_found_wherever_a_word_starts() {
        let web_token = [invented("eyJ", 12), invented("eyJ", 12), invented("", 20)].join(".");
        let keys = [("sk-ant-api03-", 90), ("sk-", 48), ("ghp_", 36), ("AKIA", 16), ("AIza", 35), ("xoxb-1", 30)];
        for key in keys.map(|(prefix, len)| invented(prefix, len)).into_iter().chain([web_token]) {
            for before in ["", "KEY=", "茶", r"one\n", "\x1b[32m", "\n-", "?key%3D", "**_"] {
                assert_eq!(redact(&format!("{before}{key}, 茶")), format!("{before}{MARK}, 茶"), "{key}");
            }
            assert_eq!(count(&format!("{key} {key}\n{key}")), 3);
        }
    }

    #[test]
    fn only_the_secret_part_of_a_url_or_a_setting_goes() {
        for (before, secret, after) in [
            ("postgres://shop:", "in@vénted".to_owned(), "@db.test/shop"),
            ("redis://:", "invented".to_owned(), "@[::1]"),
            ("aws_secret_access_key = ", invented("/", 39), "\n"),
            ("-H 'Authorization: Bearer ", invented("", 24), "'"),
        ] {
            let redacted = format!("{before}{MARK}{after}");
            assert_eq!(redact(&format!("{before}{secret}{after}")), redacted);
            assert_eq!(count(&redacted), 0);
        }
    }

    #[test]
    fn a_private_key_goes_however_it_is_shown() {
        for joint in ["\n", "\r\n", r"\n", "\n    12→", "\\n\" +\n  \"", "\nProc-Type: 4,ENCRYPTED\n\n"] {
            assert_eq!(redact(&format!("a {} z", private_key(joint))), format!("a {MARK} z"), "{joint:?}");
        }
        let start: Vec<String> = private_key("\n").lines().take(3).map(str::to_owned).collect();
        assert_eq!(redact(&format!("{}\nThat is its start.", start.join("\n"))), format!("{MARK}\nThat is its start."));
    }

    #[test]
    fn names_hashes_and_placeholders_stay() {
        let header = private_key("\n").lines().next().unwrap().to_owned();
        for text in [
            invented("task-", 40),
            invented("my-sk-", 40),
            "sk-learn-is-a-library-for-machine-learning 0123456789abcdef0123456789abcdef01234567".into(),
            "https://user:${TOKEN}@git.test mysql://root:password@db http://localhost:3000?to=a@b.test".into(),
            "ssh://git@git.test:22/a http://localhost:3000/@vite Authorization: Bearer $TOKEN".into(),
            format!("if pem.starts_with(\"{header}\") {{ return true; }}"),
        ] {
            assert!(matches!(redact(&text), Cow::Borrowed(_)), "{text}");
        }
    }

    #[test]
    fn files_of_secrets_are_known_by_name_or_by_their_key() {
        assert!([".env", ".env.local", ".env~", "prod.env", "Site.PEM", "id_ed25519"].into_iter().all(is_secret_file));
        assert!(![".env.example", "env.rs", "id_ed25519.pub", "key", "keys.rs"].into_iter().any(is_secret_file));
        assert!(holds_private_key(&json!({"private_key": private_key("\n")}).to_string()));
        assert!(!holds_private_key(&format!("PRIVATE KEY {}", invented("ghp_", 36))));
    }

    #[test]
    fn json_changes_only_inside_its_values() {
        let key = invented("ghp_", 36);
        let line = |secret: &str, aws: &str| {
            format!(r#"{{"{key}" : 1.50, "a": ["\ud83d\u00e9\\", "x\n{secret}\"y"], "SecretAccessKey":"{aws}"}}"#)
        };
        let torn = "{\"cut\": \"short\\\n";
        let json = format!("{torn}{}", line(&key.replace('_', r"\u005f"), &invented(r"\/", 39)));
        assert_eq!(str::from_utf8(&redact_json(json.as_bytes())).unwrap(), format!("{torn}{}", line(MARK, MARK)));
    }

    #[test]
    fn json_inside_a_string_stays_json_and_pictures_stay_whole() {
        let picture = format!("data:image/png;base64,{}/{}+", invented("", 3000), invented("AIza", 35));
        let document = |key: &str| json!({"arguments": json!({"key": key, "n": 1}).to_string(), "url": picture});
        let json = document(&private_key("\n")).to_string();
        assert_eq!(serde_json::from_slice::<Value>(&redact_json(json.as_bytes())).unwrap(), document(MARK));
    }

    proptest! {
        #[test]
        fn redacting_json_is_redacting_its_text(
            text in "(ghp_|AKIA|[A-Z]{16}|[a-z]{31}|://a:|@b|[\"\\\\\n\t /]|\\PC){0,40}",
        ) {
            let json = json!([text]).to_string();
            prop_assert_eq!(serde_json::from_slice::<Value>(&redact_json(json.as_bytes())).unwrap(), json!([redact(&text)]));
            // Text that is not JSON is no fault, and without a quote it has no string.
            prop_assert!(matches!(redact_json(text.as_bytes()), Cow::Borrowed(_)) || text.contains('"'));
        }
    }
}
