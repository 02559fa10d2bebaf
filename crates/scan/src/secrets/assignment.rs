//! The generic rule: a random-looking value given to a name that says it is secret.

use std::ops::Range;

use super::{Match, Material, Rule, realism, run_end, run_start};

pub const KEYWORDS: &[&str] = &["secret", "token", "key", "pass", "pwd"];

const GENERIC: Rule = Rule {
    id: "generic-secret",
    title: "Random value assigned to a secret's name",
};
const PASSWORD: Rule = Rule {
    id: "generic-password",
    title: "Password in an assignment",
};
const BEARER: Rule = Rule {
    id: "bearer-token",
    title: "Bearer token",
};

/// Vendors whose secrets have no prefix, by what their names contain.
const BY_NAME: &[(&str, Rule)] = &[
    (
        "secretaccesskey",
        Rule {
            id: "aws-secret-access-key",
            title: "AWS secret access key",
        },
    ),
    (
        "awssecret",
        Rule {
            id: "aws-secret-access-key",
            title: "AWS secret access key",
        },
    ),
    (
        "cloudflare",
        Rule {
            id: "cloudflare-token",
            title: "Cloudflare API token or key",
        },
    ),
    (
        "datadog",
        Rule {
            id: "datadog-key",
            title: "Datadog API or application key",
        },
    ),
    (
        "twilio",
        Rule {
            id: "twilio-token",
            title: "Twilio auth token",
        },
    ),
    (
        "mailgun",
        Rule {
            id: "mailgun-key",
            title: "Mailgun API key",
        },
    ),
    (
        "mistral",
        Rule {
            id: "mistral-key",
            title: "Mistral API key",
        },
    ),
    (
        "vercel",
        Rule {
            id: "vercel-token",
            title: "Vercel token",
        },
    ),
];

const PASSWORD_NAMES: &[&str] = &["password", "passwd", "passphrase", "pwd", "dbpass"];
const SECRET_NAMES: &[&str] = &[
    "secret",
    "token",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "authkey",
    "appkey",
    "accountkey",
    "servicekey",
    "signingkey",
    "encryptionkey",
    "masterkey",
    "licensekey",
    "subscriptionkey",
    "secretkeybase",
];
/// Names of what is public, short-lived or no credential at all.
const HARMLESS_NAMES: &[&str] = &[
    "public",
    "publishable",
    "csrf",
    "xsrf",
    "page",
    "next",
    "continuation",
    "cursor",
    "sync",
    "idempotency",
    "clienttoken",
    "requesttoken",
    "hash",
    "example",
    "sample",
    "dummy",
    "fake",
    "mock",
    "expected",
];

pub fn rules() -> impl Iterator<Item = Rule> {
    BY_NAME
        .iter()
        .skip(1)
        .map(|(_, rule)| *rule)
        .chain([BEARER, PASSWORD, GENERIC])
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-'
}

fn is_quote(byte: u8) -> bool {
    b"\"'`".contains(&byte)
}

pub fn find(bytes: &[u8], keyword: Range<usize>, material: Material) -> Option<Match> {
    let name_end = run_end(bytes, keyword.end, 8, is_name_byte);
    let value = value_after(bytes, name_end, material)?;
    let name = &bytes[run_start(bytes, keyword.start, 64, |byte| {
        is_name_byte(byte) || byte == b'.'
    })..name_end];
    let name: String = name
        .iter()
        .filter(|byte| byte.is_ascii_alphabetic())
        .map(|byte| char::from(byte.to_ascii_lowercase()))
        .collect();
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    let (rule, shortest) = if HARMLESS_NAMES
        .iter()
        .any(|harmless| name.contains(harmless))
    {
        return None;
    } else if ends_in(PASSWORD_NAMES) {
        (PASSWORD, 10)
    } else if ends_in(SECRET_NAMES) {
        (
            BY_NAME
                .iter()
                .find(|(part, _)| name.contains(part))
                .map_or(GENERIC, |(_, rule)| *rule),
            16,
        )
    } else {
        return None;
    };
    realism::looks_random(&bytes[value.clone()], shortest).then(|| Match::single(rule, value))
}

/// The value in `name = "value"`, `"name": "value"`, `name: Type = "value"`, `NAME=value` and their
/// kin.
fn value_after(bytes: &[u8], name_end: usize, material: Material) -> Option<Range<usize>> {
    let blanks = |from| run_end(bytes, from, 40, |byte| byte == b' ' || byte == b'\t');
    let operator = blanks(run_end(bytes, name_end, 3, |byte| {
        is_quote(byte) || byte == b']' || byte == b'\\'
    }));
    let mut start = match bytes.get(operator..)? {
        [b'=', b'=', ..] | [b':', b':', ..] => return None,
        [b':', b'=', ..] | [b'=', b'>', ..] => operator + 2,
        [b'=' | b':', ..] => operator + 1,
        // As in `<password>value</password>`.
        [b'>', ..] if operator == name_end && material == Material::Text => operator + 1,
        // As in `setenv("NAME", "value")`.
        [b',', ..] if is_quote(bytes[name_end]) && material == Material::Code => operator + 1,
        _ => return None,
    };
    if material == Material::Code {
        let after_type = run_end(bytes, start, 20, |byte| {
            byte.is_ascii_alphabetic() || b" &'?".contains(&byte)
        });
        if bytes[operator] == b':'
            && bytes.get(after_type) == Some(&b'=')
            && bytes.get(blanks(start)) != Some(&b'\'')
        {
            start = after_type + 1;
        }
        // A formatter may have wrapped the value onto the next line.
        start = run_end(bytes, start, 80, |byte| {
            byte.is_ascii_whitespace() || byte == b'('
        });
    }
    start = blanks(start);
    let opening = match bytes.get(start..)? {
        [quote, ..] if is_quote(*quote) => 1,
        [b'b' | b'r' | b'@' | b'\\', quote, ..] if is_quote(*quote) => 2,
        _ if material == Material::Code => return None,
        _ => 0,
    };
    let start = start + opening;
    let ends_bare_value = |byte: u8| opening == 0 && b",;&<>()".contains(&byte);
    let end = run_end(bytes, start, 512, |byte| {
        byte.is_ascii_graphic() && !is_quote(byte) && byte != b'\\' && !ends_bare_value(byte)
    });
    let is_closed = match bytes[end..] {
        [next, ..] if bytes[operator] == b'>' => next == b'<' && bytes.get(end + 1) == Some(&b'/'),
        [next, ..] if opening == 0 => next != b'(' && end - start < 512,
        [b'\\', quote, ..] | [quote, ..] => is_quote(quote),
        [] => opening == 0,
    };
    (is_closed && end - start >= 10).then_some(start..end)
}

pub fn find_bearer(bytes: &[u8], start: usize) -> Option<Match> {
    let value = start..run_end(bytes, start, 2048, |byte| {
        byte.is_ascii_alphanumeric() || b"_-.~+/=".contains(&byte)
    });
    realism::looks_random(&bytes[value.clone()], 24).then(|| Match::single(BEARER, value))
}
