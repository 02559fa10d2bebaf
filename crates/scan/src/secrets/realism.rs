//! Tells a value that somebody was issued from one that somebody typed as an example.

use super::contains;

/// Parts of keys that vendors and standards print in their own documents.
const DOCUMENTED: &[&str] = &[
    "16C7e42F292c6912E7710c",
    "1B4a2e77838347a7E420ce",
    "4eC39HqLyjWDarjtT1zdp7",
    "BQokikJOvBiI2HlWgH4olf",
    "Eby8vdM02xNOcqFlqUwJPL",
    "C2y6yDjf5/R+ob0N8A7Cgv",
    "DaGmWKa4JsXZ-HjGw7ISLn",
    "HdqTcvCH1vGWJxfSeofSAs",
    "2YotnFZFEjr1zCsicMWpAA",
    "tGzv3JOkF0XG5Qx2TlKWIA",
    "7Fjfp0ZBr1KtDRbnfVdmIw",
    "zdWIiOiIxMjM0NTY3ODkw",
    "pc3MiOiJzdXBhYmFzZS1kZW1v",
    "pc3MiOiJqb2Ui",
];

/// Words that chance puts into a random value too seldom to matter.
const MARKERS: &[&str] = &[
    "example",
    "EXAMPLE",
    "Example",
    "your",
    "YOUR",
    "Your",
    "xxxxx",
    "XXXXX",
    "placeholder",
    "PLACEHOLDER",
    "redacted",
    "REDACTED",
    "changeme",
    "CHANGEME",
    "00000000",
    "*****",
    ".....",
];

/// Words that give a guessed secret away as well. A vendor's token needs more to be let through.
const STAND_INS: &[&str] = &[
    "dummy", "sample", "fake", "test", "mock", "demo", "change", "replace", "insert", "todo",
];

fn is_placeholder(value: &[u8]) -> bool {
    let steps = value.windows(2).filter(|pair| {
        matches!(
            pair[1]
                .to_ascii_lowercase()
                .wrapping_sub(pair[0].to_ascii_lowercase()),
            0 | 1
        )
    });
    MARKERS
        .iter()
        .chain(DOCUMENTED)
        .any(|marker| contains(value, marker))
        || steps.count() * 10 >= value.len() * 7
        || distinct(value) < (value.len() / 3).min(7)
}

fn distinct(value: &[u8]) -> usize {
    let mut seen = [false; 256];
    value
        .iter()
        .filter(|byte| !std::mem::replace(&mut seen[usize::from(**byte)], true))
        .count()
}

/// How many of the value's letters and digits lie in words that could be spoken, in percent.
fn wordiness(value: &[u8]) -> usize {
    let is_vowel = |letter: &u8| b"aeiouyAEIOUY".contains(letter);
    let same_word = |one: &u8, next: &u8| {
        one.is_ascii_alphabetic()
            && next.is_ascii_alphabetic()
            && !(one.is_ascii_lowercase() && next.is_ascii_uppercase())
    };
    let can_be_spoken = |word: &&[u8]| {
        let has_one_case =
            word[1..].iter().all(u8::is_ascii_lowercase) || word.iter().all(u8::is_ascii_uppercase);
        word.len() >= 3
            && has_one_case
            && word.iter().filter(|letter| is_vowel(letter)).count() * 5 >= word.len()
            && word.split(is_vowel).all(|consonants| consonants.len() <= 3)
    };
    let in_words: usize = value
        .chunk_by(same_word)
        .filter(can_be_spoken)
        .map(<[u8]>::len)
        .sum();
    in_words * 100
        / value
            .iter()
            .filter(|byte| byte.is_ascii_alphanumeric())
            .count()
            .max(1)
}

/// For what follows a vendor's prefix, where the shape is already strong evidence.
pub fn is_real_token(body: &[u8]) -> bool {
    let is_phrase = body.len() > 16 && wordiness(body) >= 85;
    !is_placeholder(body) && !is_phrase
}

/// A reference to a secret, or a hash of one, or something else that is safe to publish.
fn is_reference(value: &[u8]) -> bool {
    const STARTS: &[&str] = &[
        "$",
        "%",
        "<",
        "{",
        "[",
        "(",
        "@",
        "#{",
        "./",
        "../",
        "~/",
        "0x",
        "arn:",
        "vault:",
        "ENC[",
        "ENC(",
        "sha1",
        "sha256",
        "sha384",
        "sha512",
        "md5",
        "pbkdf2",
        "pk_",
        "pk.",
        "phc_",
        "sb_publishable_",
        "ssh-",
        "encrypted:",
    ];
    const PARTS: &[&str] = &["${", "{{", "$(", "://", "::", "()", "%s", "\\"];
    STARTS
        .iter()
        .any(|start| value.starts_with(start.as_bytes()))
        || PARTS.iter().any(|part| contains(value, part))
}

/// For a password where only a password can stand, such as in a real host's address.
pub fn is_real_password(value: &[u8]) -> bool {
    let lower = value.to_ascii_lowercase();
    let is_stand_in = STAND_INS
        .iter()
        .chain(&["passw", "secret"])
        .any(|word| contains(&lower, word));
    value.len() >= 7
        && value.is_ascii()
        && classes(value) >= 2
        && !is_stand_in
        && !is_reference(value)
        && !is_placeholder(value)
        && wordiness(value) < 90
}

/// For a value that only its name, such as `api_key`, marks out.
pub fn looks_random(value: &[u8], shortest: usize) -> bool {
    let is_hex = value
        .iter()
        .all(|byte| byte.is_ascii_hexdigit() || *byte == b'-');
    let has_digit = value.iter().any(u8::is_ascii_digit);
    let is_long_enough = value.len() >= if is_hex { shortest.max(20) } else { shortest };
    let is_name = value.iter().filter(|byte| b"_-./".contains(byte)).count() * 7 > value.len()
        && classes(value) < 3;
    is_long_enough
        && is_real_password(value)
        && (is_hex || (wordiness(value) < 55 && !is_name && (has_digit || value.len() >= 20)))
}

/// How many of lower case, upper case and digits the value mixes.
fn classes(value: &[u8]) -> usize {
    [
        u8::is_ascii_lowercase,
        u8::is_ascii_uppercase,
        u8::is_ascii_digit,
    ]
    .iter()
    .filter(|class| value.iter().any(class))
    .count()
}

/// For a long body, which by chance or by its padding may hold any marker.
pub fn is_varied(body: &[u8]) -> bool {
    distinct(body) >= 24 && wordiness(body) < 70
}
