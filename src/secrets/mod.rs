//! Recognises secrets by their well-known forms: vendors' prefixes, private keys, and the labels that stand before them.
//!
//! Nothing is guessed from entropy alone, so a secret of no known form passes. The time is linear in the text.

mod json;
mod patterns;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use foldhash::HashSet;

use self::json::JsonScanner;
pub use self::json::RedactingReader;

/// Stands where a secret was. It needs no escape in JSON, and is no secret itself.
pub const MARK: &str = "[REDACTED]";

/// So many bytes of a known secret are taken for a part of it.
const FRAGMENT_BYTES: usize = 16;

/// A shorter secret may be a word that the session also uses in its ordinary sense.
const SHORTEST_KNOWN_SECRET: usize = 24;

const ESCAPE: u8 = 0x1B;

/// Files that exist to hold secrets, by name and by extension.
const SECRET_FILES: [&str; 8] =
    [".envrc", ".netrc", "_netrc", ".pgpass", ".pypirc", ".git-credentials", "credentials", "credentials.json"];
const SECRET_EXTENSIONS: [&str; 8] = ["env", "pem", "key", "p12", "pfx", "ppk", "jks", "keystore"];
const SSH_KEYS: [&str; 4] = ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
/// A `.env` with one of these endings shows the form, and is meant to be shared.
const TEMPLATE_ENDINGS: [&str; 4] = [".example", ".sample", ".template", ".dist"];

type Fragment = [u8; FRAGMENT_BYTES];

/// Replaces secrets, and remembers them.
///
/// A shortened copy of a secret, as in a title, a label or a stub, no longer has its form. So a session is gone through
/// twice: first to find the whole secrets, and then with a redactor that [knows their parts](Self::knowing_what_was_found).
#[derive(Default)]
pub struct Redactor {
    known: HashSet<Fragment>,
    found: Mutex<HashSet<Fragment>>,
    count: AtomicUsize,
}

/// It shows nothing of the secrets.
impl std::fmt::Debug for Redactor {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Redactor").field("count", &self.count).finish_non_exhaustive()
    }
}

impl Redactor {
    /// A new redactor, which also replaces any longer part of the secrets that this one has met.
    pub fn knowing_what_was_found(&self) -> Self {
        Self { known: self.found.lock().unwrap_or_else(PoisonError::into_inner).clone(), ..Self::default() }
    }

    /// How many secrets have been replaced, repeats included.
    pub fn count(&self) -> usize {
        self.count.load(Ordering::Relaxed)
    }

    /// The text with [`MARK`] in place of each secret. Borrows when there is none.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.redact_bytes(text.as_bytes()) {
            Cow::Borrowed(_) => Cow::Borrowed(text),
            Cow::Owned(redacted) => Cow::Owned(crate::text::decode(&redacted).into_owned()),
        }
    }

    /// As [`redact`](Self::redact), for a file that need not be UTF-8.
    pub fn redact_bytes<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        let secrets = self.find(text);
        if secrets.is_empty() {
            return Cow::Borrowed(text);
        }
        let mut out = Vec::with_capacity(text.len());
        let mut copied = 0;
        for secret in secrets {
            self.record(&text[secret.clone()]);
            out.extend_from_slice(&text[copied..secret.start]);
            out.extend_from_slice(MARK.as_bytes());
            copied = secret.end;
        }
        out.extend_from_slice(&text[copied..]);
        Cow::Owned(out)
    }

    /// JSON, or lines of it, with [`MARK`] in place of each secret in a string. Every other byte stays, escapes
    /// included. Borrows when there is none.
    pub fn redact_json<'a>(&self, json: &'a [u8]) -> Cow<'a, [u8]> {
        JsonScanner::default().redact(json, self)
    }

    /// Where the secrets of a text are: in order, and never overlapping.
    fn find(&self, text: &[u8]) -> Vec<Range<usize>> {
        let mut secrets = self.find_as_written(text);
        // `grep --color` puts a colour code in the middle of a key that it has found by its prefix.
        if memchr::memchr(ESCAPE, text).is_some() {
            let offsets = offsets_outside_colours(text);
            let plain: Vec<u8> = offsets.iter().map(|&offset| text[offset]).collect();
            let found = self.find_as_written(&plain);
            secrets.extend(found.into_iter().map(|secret| offsets[secret.start]..offsets[secret.end - 1] + 1));
        }
        merged(secrets)
    }

    fn find_as_written(&self, text: &[u8]) -> Vec<Range<usize>> {
        let mut secrets = patterns::find(text);
        if !self.known.is_empty() {
            let mut word_start = 0;
            for word in text.split(|byte| !is_key_byte(byte)) {
                let starts = (word_start..).zip(word.array_windows()).filter(|(_, part)| self.known.contains(*part));
                secrets.extend(starts.map(|(start, _)| start..start + FRAGMENT_BYTES));
                word_start += word.len() + 1;
            }
        }
        secrets
    }

    /// Notes a secret that is being replaced.
    fn record(&self, secret: &[u8]) {
        self.count.fetch_add(1, Ordering::Relaxed);
        let words = secret.split(|byte| !is_key_byte(byte)).filter(|word| word.len() >= SHORTEST_KNOWN_SECRET);
        let fragments = words.flat_map(<[u8]>::array_windows).filter(|part: &&Fragment| patterns::looks_random(*part));
        self.found.lock().unwrap_or_else(PoisonError::into_inner).extend(fragments);
    }
}

fn is_key_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/_-".contains(byte)
}

/// The same stretches in order, with those that overlap joined.
fn merged(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, earlier| {
        let overlaps = next.start < earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(next.end);
        }
        overlaps
    });
    ranges
}

/// The offsets of the bytes that are not part of a terminal code: an escape, and all up to the next letter.
fn offsets_outside_colours(text: &[u8]) -> Vec<usize> {
    let mut offsets = Vec::with_capacity(text.len());
    let mut in_code = false;
    for (offset, &byte) in text.iter().enumerate() {
        if in_code || byte == ESCAPE {
            in_code = !byte.is_ascii_alphabetic();
        } else {
            offsets.push(offset);
        }
    }
    offsets
}

/// Where the secrets of a text are, in bytes: in order, and never overlapping.
pub fn find(text: &str) -> Vec<Range<usize>> {
    Redactor::default().find(text.as_bytes())
}

/// How many secrets a text holds, repeats included.
pub fn count(text: &str) -> usize {
    find(text).len()
}

/// [`Redactor::redact`], for a text by itself.
pub fn redact(text: &str) -> Cow<'_, str> {
    Redactor::default().redact(text)
}

/// [`Redactor::redact_json`], for a document by itself.
pub fn redact_json(json: &[u8]) -> Cow<'_, [u8]> {
    Redactor::default().redact_json(json)
}

/// Whether a text holds a private key, as the file of a certificate or a service account does.
pub fn holds_private_key(text: &str) -> bool {
    // Most files are spared the full search.
    text.contains("PRIVATE KEY")
        && find(text).into_iter().any(|secret| patterns::is_key_header(&text.as_bytes()[secret]))
}

/// Whether a file's name is that of a `.env`, a key or a store of logins, or of an editor's copy of one.
pub fn is_secret_file(name: &str) -> bool {
    let name = name.trim_matches(['~', '#']).to_ascii_lowercase();
    SECRET_FILES.contains(&name.as_str())
        || name.rsplit_once('.').is_some_and(|(_, extension)| SECRET_EXTENSIONS.contains(&extension))
        || (name.starts_with(".env.") && !TEMPLATE_ENDINGS.iter().any(|ending| name.ends_with(ending)))
        || SSH_KEYS.contains(&name.trim_end_matches("_sk"))
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::engine::general_purpose::STANDARD;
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
        let azure = invented("", 52) + &invented("JQQJ99", 26);
        let notion = invented("secret_", 43);
        let keys = [("sk-ant-api03-", 90), ("sk-", 48), ("ghp_", 36), ("AKIA", 16), ("AIza", 35), ("xoxb-1", 30)];
        for key in keys.map(|(prefix, len)| invented(prefix, len)).into_iter().chain([web_token, azure, notion]) {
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
            ("x-api-key: ", invented("", 40), "\n"),
            ("curl -s -u admin:", "invented".to_owned(), " https://shop.test"),
            ("Server=db;User Id=sa;Password=", "invented".to_owned(), ";"),
            ("curl -uadmin:", "invented".to_owned(), " https://shop.test"),
            ("host=db password=", invented("", 10), " dbname=shop"),
            ("jdbc:postgresql://db.test/shop?user=a&password=", invented("", 10), "&ssl=true"),
            ("https://hooks.slack.com/triggers/", invented("T1/2/", 32), "\n"),
            ("Authorization: Bot ", invented("", 24), "\n"),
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
            "api_key = read_the_key_from_the_settings_v2(); docker run -u 1000:1000; PASSWORD=$DB_PASSWORD".into(),
            invented("my-sk-", 40),
            "connect(password=userPassword, new_password=form.password1, old_password=password2)".into(),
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
    fn json_changes_only_inside_its_strings() {
        let key = invented("ghp_", 36);
        let line = |name: &str, secret: &str, aws: &str| {
            format!(r#"{{"{name}" : 1.50, "a": ["\ud83d\u00e9\\", "x\n{secret}\"y"], "SecretAccessKey":"{aws}"}}"#)
        };
        let torn = "{\"cut\": \"short\\\n";
        let json = format!("{torn}{}", line(&key, &key.replace('_', r"\u005f"), &invented(r"\/", 39)));
        assert_eq!(str::from_utf8(&redact_json(json.as_bytes())).unwrap(), format!("{torn}{}", line(MARK, MARK, MARK)));
    }

    #[test]
    fn json_inside_a_string_stays_json_and_pictures_stay_whole() {
        let picture = format!("data:image/png;base64,{}/{}+", invented("", 3000), invented("AIza", 35));
        let document = |key: &str| json!({"arguments": json!({"key": key, "n": 1}).to_string(), "url": picture});
        let json = document(&private_key("\n")).to_string();
        assert_eq!(serde_json::from_slice::<Value>(&redact_json(json.as_bytes())).unwrap(), document(MARK));
    }

    #[test]
    fn a_key_with_each_line_in_its_own_string_goes_and_so_does_an_encoded_text() {
        let lines: Vec<String> = private_key("\n").lines().map(|line| format!("+{line}")).collect();
        let encoded = |key: &str| STANDARD.encode(format!("The token is {key}\n"));
        let json = json!({"lines": lines, "data": encoded(&invented("ghp_", 36))}).to_string();
        let redacted: Value = serde_json::from_slice(&redact_json(json.as_bytes())).unwrap();
        assert!(!redacted.to_string().contains("FAKE"), "{redacted}");
        assert_eq!(redacted["data"], encoded(MARK));
    }

    #[test]
    fn a_part_of_a_secret_goes_once_the_whole_has_been_seen() {
        let key = "ghp_".to_owned() + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8";
        let label = format!("login {}…", key.get(..25).unwrap());
        let redactor = Redactor::default();
        assert_eq!(redactor.redact(&label), label);
        redactor.redact(&key);
        assert_eq!(redactor.knowing_what_was_found().redact(&label), format!("login {MARK}…"));
    }

    #[test]
    fn the_end_of_a_private_key_goes_without_its_start() {
        let end: Vec<String> = private_key("\n").lines().skip(2).map(str::to_owned).collect();
        assert_eq!(redact(&format!("[Cut #3]\n{}\nDone.", end.join("\n"))), format!("[Cut #3]\n{MARK}\nDone."));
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
