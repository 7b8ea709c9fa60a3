//! The forms by which secrets are known.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

/// Keys that say whose they are. They count only at the start of a word.
const TOKENS: &[&str] = &[
    // Anthropic, OpenAI, OpenRouter, and those who copy OpenAI's older form.
    r"sk-(?:ant|proj|svcacct|admin|or-v1)-[\w-]{20,}",
    r"sk-[[:alnum:]]{32,}",
    // Groq, xAI, Perplexity, Hugging Face, Replicate.
    r"(?:gsk_|xai-|pplx-|hf_|r8_)[[:alnum:]]{30,}",
    // GitHub, GitLab.
    r"ghs_\d+_eyJ[\w.-]{40,}",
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
    r"(?:lin_api_|ntn_|secret_)[[:alnum:]]{40,}",
    r"(?:ATATT3|sntry[su]_)[\w=+/-]{40,}",
    // npm, PyPI, RubyGems, Docker, age.
    r"npm_[[:alnum:]]{36,}",
    r"pypi-AgE[\w-]{40,}",
    r"rubygems_[[:xdigit:]]{48,}",
    r"dckr_pat_[\w-]{24,}",
    r"AGE-SECRET-KEY-1[A-Z0-9]{58,}",
    // Gemini, Bedrock, Entra, Azure's AI services.
    r"AQ\.Ab8[\w-]{40,}",
    r"ABSK[[:alnum:]+/]{100,}=*",
    r"bedrock-api-key-[[:alnum:]+/=]{40,}",
    r"[\w~.]{3}\dQ~[\w~.-]{31,}",
    r"[[:alnum:]]{52}JQQJ99[[:alnum:]]{26,}",
    // Terraform, 1Password, Fly, Grafana, Doppler, Heroku.
    r"[[:alnum:]]{14}\.atlasv1\.[\w=-]{60,}",
    r"ops_eyJ[\w+/=-]{100,}",
    r"(?:fm[12][ar]?_[\w+/=-]{100,}|fo1_[\w-]{43,})",
    r"(?:glsa_[[:alnum:]]{32}_[[:xdigit:]]{8}|glc_[[:alnum:]+/]{32,}=*)",
    r"dp\.(?:pt|st|ct|sa|scim|audit)\.(?:[\w-]+\.)?[[:alnum:]]{40,}",
    r"HRKU-[\w-]{30,}",
    // A signed JSON Web Token.
    r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{16,}",
];

/// A word also starts after an escape in quoted text, a terminal's colour or an encoded `=`. It does not start after a
/// `-` or `_` inside another word, since encrypted data is full of those.
const WORD_START: &str = r"(?:^|[^\w-]|\\[nrt]|\[[\d;]*m|%3[AD]|%20)[-_]*";

/// Secrets that are known by what stands before them. The one group of each is the secret, and [`is_secret`] has a
/// further test for those with a name.
const LABELLED: &[&str] = &[
    // A password that opens like `$NAME`, `{name}` or `<name>` is a placeholder, and so is our own mark.
    r#"://[^\s/:@"'\\]*:([^\s/?#@"'`\\$<{\[*][^\s/?#"'`\\]*)@[\w\[]"#,
    r#"(?i:secret_?access_?key)[\\"' \t]*[:=][\\"' \t]*([[:alnum:]/+]{40,})"#,
    r#"(?i:authorization)[\\"' \t]*[:=][\\"' \t]*(?i:bearer|basic|token|apikey|bot) ([\w.~+/-]{20,}=*)"#,
    r#"(?i:session_?token|security-token)[\\"' \t]*[:=][\\"' \t]*([[:alnum:]/+]{100,}=*)"#,
    r#"(?i:api[_-]?key|(?:access|auth|api|private|refresh)[_-]?token|client[_-]?secret|secret[_-]?key)[\\"' \t]*[:=][\\"' \t]*(?<random>[\w+/~-]{24,}(?:\.[\w-]{4,})*=*)"#,
    r#"\s(?:-u[ =]?|--user[ =])[\\"']*[^\s:"'\\]+:(?<curl>[^\s"'`\\$<{\[*][^\s"'`\\]*)"#,
    r#"; ?(?i:password|pwd)=([^\s;"'`\\$<{\[*][^\s;"'`\\]{3,})"#,
    r#"PASSWORD=[\\"']*([^\s;"'`\\$<{\[*][^\s;"'`\\]{7,})"#,
    r#"(?i:password)=[\\"']*(?<password>[^\s;&,()"'`\\$<{\[*]{7,})"#,
    r"(?:AccountKey|SharedAccessKey)=([[:alnum:]/+]{40,}=*)",
    r"hooks\.slack\.com/(?:services|triggers|workflows)/([TE]\w+/(?:\w+/)+\w{20,})",
    r"discord(?:app)?\.com/api/webhooks/\d+/([\w-]{40,})",
];

/// What manuals write in a URL where the password goes.
const PLACEHOLDERS: [&[u8]; 3] = [b"password", b"pass", b"%s"];

/// The first line of a private key, which is only the start of the secret.
const KEY_HEADER: &str = r"(-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----)";
/// Its last line, by which the end of a key is known where the start has been cut off.
const KEY_FOOTER: &str = r"(?<footer>-----END [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----)";
/// The longest keys have about this many bytes.
const LONGEST_KEY: usize = 16 << 10;
/// The lines of a key have 64 characters or more, and no word of code or prose has this many.
pub const SHORTEST_KEY_LINE: usize = 40;
/// Room between two lines of a key for PEM's headers, line numbers, quotes and indentation.
const LONGEST_KEY_GAP: usize = 200;

// Both are ASCII patterns, so a match starts and ends between characters.
static SECRET: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = format!("(?-u){WORD_START}({})|{}|{KEY_HEADER}|{KEY_FOOTER}", TOKENS.join("|"), LABELLED.join("|"));
    Regex::new(&pattern).expect("the patterns are valid constants")
});
static KEY_PART: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)-----END [A-Z0-9 ]*-----|\\[nrt]|[[:alnum:]+/]+=*").expect("the pattern is a valid constant")
});

/// Where the secrets of a text are: in order, and never overlapping.
pub fn find(text: &[u8]) -> Vec<Range<usize>> {
    let mut secrets: Vec<Range<usize>> = Vec::new();
    let mut from = 0;
    while let Some(groups) = SECRET.captures_at(text, from) {
        let found = groups.iter().skip(1).flatten().next().expect("every pattern has a group");
        from = found.end();
        if is_key_header(found.as_bytes()) {
            if let Some(len) = private_key_len(&text[from..]) {
                from += len;
                secrets.push(found.start()..from);
            }
        } else if groups.name("footer").is_some() {
            let earliest = secrets.last().map_or(0, |last| last.end).max(found.start().saturating_sub(LONGEST_KEY));
            secrets.extend(start_of_key_lines(&text[earliest..found.start()]).map(|start| earliest + start..from));
        } else if is_secret(&groups, found.as_bytes(), &text[..found.start()]) {
            secrets.push(found.range());
        }
    }
    secrets
}

/// Tells a secret from what merely stands in a secret's place.
fn is_secret(groups: &Captures, found: &[u8], before: &[u8]) -> bool {
    /// A command with its continuation lines is rarely longer.
    const COMMAND_BYTES: usize = 500;
    if PLACEHOLDERS.iter().any(|placeholder| found.eq_ignore_ascii_case(placeholder)) {
        return false;
    }
    if groups.name("random").is_some() {
        return looks_random(found);
    }
    // Code passes variables by this name all the time.
    if groups.name("password").is_some() {
        return found.iter().any(u8::is_ascii_digit) && looks_random(found);
    }
    // Other programs take a user and a group after `-u`.
    let command = &before[before.len().saturating_sub(COMMAND_BYTES)..];
    groups.name("curl").is_none() || memchr::memmem::find(command, b"curl ").is_some()
}

/// Whether letters and digits, or the two cases, alternate more often than they do in a name.
pub fn looks_random(text: &[u8]) -> bool {
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let alphanumeric_pairs = text.windows(2).filter(|pair| pair.iter().all(u8::is_ascii_alphanumeric));
    let changes = alphanumeric_pairs.filter(|pair| class(&pair[0]) != class(&pair[1])).count();
    let share = if text.iter().any(u8::is_ascii_digit) { 6 } else { 3 };
    changes * share >= text.len()
}

pub fn is_key_header(secret: &[u8]) -> bool {
    secret.starts_with(b"-----BEGIN ")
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

/// Where the lines of a key start that lead up to the end of a text.
fn start_of_key_lines(text: &[u8]) -> Option<usize> {
    let parts: Vec<_> = KEY_PART.find_iter(text).collect();
    let mut start = None;
    for part in parts.iter().rev() {
        if part.end() + LONGEST_KEY_GAP < start.unwrap_or(text.len()) || part.as_bytes().starts_with(b"-----END ") {
            break;
        }
        if part.len() >= SHORTEST_KEY_LINE {
            start = Some(part.start());
        }
    }
    start
}
