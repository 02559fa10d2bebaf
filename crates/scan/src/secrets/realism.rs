//! Tells a value that somebody was issued from one that somebody typed as an example.

use super::{Evidence, contains};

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
    "open sesame",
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
    const STARTS: &str = "./ ../ ~/ // 0x arn: vault: ENC[ ENC( sha1 sha256 sha384 sha512 md5 pbkdf2 pk_ pk. phc_ \
                          sb_publishable_ ssh- encrypted: $2a$ $2b$ $2y$ $1$ $5$ $6$ $apr1$ $argon2 {SHA {SSHA {bcrypt} 6L";
    let is_enclosed = matches!(
        value,
        [b'<', .., b'>']
            | [b'{', .., b'}']
            | [b'[', .., b']']
            | [b'%', .., b'%']
            | [b'_', b'_', .., b'_']
    );
    let is_expression = ["${", "{{", "#{", "$(", "::", "()", "%s", "%("]
        .iter()
        .any(|part| contains(value, part))
        || matches!(value[0], b'$' | b'%' | b'@' | b'(' | b'<' | b'{' | b'[');
    STARTS.split(' ').any(|start| value.starts_with(start.as_bytes()))
        || contains(value, "://")
        || value.contains(&b'\\')
// What is mostly escapes tests an encoder.
|| value.windows(3).filter(|three| three[0] == b'%' && is_hex(&three[1..])).count() * 10 > value.len()
        // Chance puts any of these signs into a long value.
        || (is_enclosed || is_expression) && (value.len() < 24 || alternations(value) < 4 || contains(value, "${"))
}

/// How often letters and digits take turns.
fn alternations(value: &[u8]) -> usize {
    let mut letters = value
        .iter()
        .filter(|byte| byte.is_ascii_alphanumeric())
        .map(u8::is_ascii_digit);
    let first = letters.next().unwrap_or_default();
    letters
        .fold((first, 0), |(last, count), next| {
            (next, count + usize::from(next != last))
        })
        .1
}

/// A quick look, which most names and paths do not pass, and nearly all tokens do.
pub fn may_be_random(run: &[u8]) -> bool {
    run.split(|byte| !byte.is_ascii_alphanumeric())
        .filter(|part| part.len() >= 8)
        .any(|part| {
            let digits = part.iter().filter(|byte| byte.is_ascii_digit()).count();
            let capitals = part.iter().filter(|byte| byte.is_ascii_uppercase()).count();
            let small = part.len() - digits - capitals;
            (1..part.len()).contains(&digits)
                || capitals * 4 > part.len() && (small > 0 || capitals >= 16)
                || part.len() >= 20 && capitals == 0
        })
}

/// Words joined by punctuation, as in `process.env.API_KEY_2`, or a path.
fn is_compound_name(value: &[u8]) -> bool {
    let is_word = |part: &[u8]| {
        let letters = part
            .iter()
            .take_while(|byte| byte.is_ascii_alphabetic())
            .count();
        let (word, number) = part.split_at(letters);
        number.iter().all(u8::is_ascii_digit)
            && number.len() <= 4
            && (classes(word) < 2 && word.len() < 16 || wordiness(word) >= 60)
    };
    let parts = Vec::from_iter(value.split(|byte| b"._-/:".contains(byte)));
    let capitals = value
        .iter()
        .filter(|byte| byte.is_ascii_uppercase())
        .count();
    let is_member = value.iter().any(|byte| b"./".contains(byte))
        && capitals * 4 <= value.len()
        && value
            .iter()
            .all(|byte| byte.is_ascii_alphabetic() || b"./_-".contains(byte));
    let is_file = parts.len() > 2
        && value.contains(&b'/')
        && parts
            .iter()
            .filter(|part| part.len() > 2 && wordiness(part) == 100)
            .count()
            > 1;
    parts.len() > 1 && parts.iter().all(|part| is_word(part)) || is_file || is_member
}

/// A value without the words that a vendor puts in front, as in `live_` or `django-insecure-`.
fn core(mut value: &[u8]) -> &[u8] {
    while let Some(length) = value.iter().position(|byte| b"_-.:".contains(byte)) {
        let (word, rest) = (&value[..length], &value[length + 1..]);
        let is_label = word.iter().all(u8::is_ascii_lowercase)
            && (word == b"test" || word == b"secret" || !is_stand_in(word));
        if !is_label || rest.len() < 20 {
            break;
        }
        value = rest;
    }
    value
}

pub fn is_stand_in(value: &[u8]) -> bool {
    let lower = value.to_ascii_lowercase();
    let mut words = STAND_INS
        .iter()
        .chain(&["passw", "p@ssw", "p4ssw", "secret", "example", "your"]);
    words.any(|word| contains(&lower, word))
}

/// For a password where only a password can stand, such as in a real host's address.
pub fn is_real_password(value: &[u8]) -> bool {
    value.len() >= 7
        && value.is_ascii()
        && classes(value) >= 2
        && wordiness(value) < 90
        && !is_stand_in(value)
        && !is_reference(value)
        && !is_placeholder(value)
}

/// For what stands where a password does. One that a person has thought up is weak evidence.
pub fn of_password(value: &[u8]) -> Option<Evidence> {
    if looks_random(value, 10) {
        return Some(Evidence::Strong);
    }
    let has_sign = value.iter().any(|byte| b"!@#$%^&*?+".contains(byte));
    let has_digit = value.iter().any(u8::is_ascii_digit);
    let is_chosen = (has_digit || has_sign && classes(value) > 1)
        && value.iter().all(u8::is_ascii_graphic)
        && !value.iter().any(|byte| b"()[]{}<>".contains(byte));
    let is_trivial = contains(value, "123") && value.len() < 10;
    (is_chosen && !is_trivial && is_real_password(value) && !is_compound_name(value))
        .then_some(Evidence::Weak)
}

pub fn is_hex(value: &[u8]) -> bool {
    value
        .iter()
        .all(|byte| byte.is_ascii_hexdigit() || *byte == b'-')
}

/// For a value that only its name, such as `api_key`, marks out.
pub fn looks_random(value: &[u8], shortest: usize) -> bool {
    if value.len() < shortest || is_reference(value) {
        return false;
    }
    let value = core(value);
    if is_hex(value) {
        return value.len() >= shortest.max(20) && is_real_password(value);
    }
    let has_digit = value.iter().any(u8::is_ascii_digit);
    let most_words = if alternations(value) >= 4 { 80 } else { 55 };
    let is_name = value.iter().filter(|byte| b"_-./".contains(byte)).count() * 7 > value.len()
        && classes(value) < 3
        && alternations(value) < 6;
    let is_mixed = has_digit || value.len() >= 20 || wordiness(value) < 35;
    is_mixed
        && wordiness(value) < most_words
        && !is_name
        && !is_compound_name(value)
        && is_real_password(value)
}

/// Plainly no name, path or version, even where little ties it to a secret's name.
pub fn stands_out(value: &[u8]) -> bool {
    let is_version = matches!(value, [b'v', b'0'..=b'9', b'.', ..]);
    !is_version && (alternations(value) >= 3 || value.len() >= 16 && wordiness(value) < 35)
}

/// Too short to be sure of, but plainly no word.
pub fn is_short_key(value: &[u8]) -> bool {
    value.len() >= 12
        && value.iter().all(u8::is_ascii_alphanumeric)
        && alternations(value) >= 3
        && is_real_password(value)
}

/// For a value from a file that is kept out of git, where a needless redaction costs little.
pub fn may_be_private(value: &[u8], is_named_so: bool) -> bool {
    let is_plain_word = value.iter().all(u8::is_ascii_lowercase) && value.len() < 12;
    let is_address = contains(value, "://")
        || value.starts_with(b"/")
        || value.iter().all(|byte| b"0123456789.:".contains(byte));
    if is_named_so {
        value.len() >= 6 && !is_plain_word && !is_address
    } else {
        value.len() >= 8
            && !is_address
            && may_be_random(value)
            && !is_compound_name(value)
            && wordiness(value) < 60
            || looks_random(value, 10)
    }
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
