//! Tokens that their vendors mark with a prefix or an infix.

use std::ops::Range;
use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};

use super::{Match, Rule, realism, run_end, run_start};

/// No token is shorter or longer than these.
const SHORTEST: usize = 18;
const LONGEST: usize = 4096;
/// The most that stands before an infix.
const LONGEST_LEAD: usize = 100;
/// Prefixes that also end ordinary names.
const COMMON_WORDS: &[&[u8]] = &[
    b"key-", b"secret_", b"API-", b"ptr_", b"aio_", b"rnd_", b"ico-", b"napi_",
];

pub struct Token {
    pub rule: Rule,
    pub keywords: &'static [&'static str],
    pub(super) place: Place,
    /// Matched from the token's start. A group, if there is one, holds the secret.
    pub pattern: &'static str,
    pub(super) compiled: OnceLock<Regex>,
}

#[derive(PartialEq)]
pub(super) enum Place {
    Prefix,
    Infix,
}

fn is_token_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.~".contains(&byte)
}

/// Whether a word starts here, counting the end of `\n`, `%3D` or a colour code as a break.
fn starts_word(bytes: &[u8], at: usize) -> bool {
    match bytes[..at] {
        [] | [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _] => true,
        [.., b'[' | b';', b'0'..=b'9', b'm'] | [.., b'[' | b';', _, b'0'..=b'9', b'm'] => true,
        [.., last] => !last.is_ascii_alphanumeric() && last != b'_' && last != b'-',
    }
}

impl Token {
    /// `at` is where one of its keywords stands.
    pub fn find(&self, bytes: &[u8], at: Range<usize>) -> Option<Match> {
        if self.place == Place::Prefix {
            return self.find_from(bytes, at.start, at);
        }
        // What stands before it may or may not be joined to it by punctuation.
        let alphabets: [fn(u8) -> bool; 3] = [
            is_token_byte,
            |byte| byte.is_ascii_alphanumeric(),
            |byte| byte.is_ascii_alphanumeric() || b"+/".contains(&byte),
        ];
        let starts = alphabets.map(|belongs| run_start(bytes, at.start, LONGEST_LEAD, belongs));
        let is_new = |place: &usize| !starts[..*place].contains(&starts[*place]);
        (0..starts.len())
            .filter(is_new)
            .find_map(|place| self.find_from(bytes, starts[place], at.clone()))
    }

    fn find_from(&self, bytes: &[u8], start: usize, at: Range<usize>) -> Option<Match> {
        let keyword = &bytes[at.clone()];
        // Short and unpunctuated prefixes turn up inside ordinary words.
        let is_distinctive = keyword.len() > 3
            && matches!(keyword.last(), Some(b'_' | b'-'))
            && !COMMON_WORDS.contains(&keyword);
        if self.place == Place::Prefix && !is_distinctive && !starts_word(bytes, start) {
            return None;
        }
        // Compiling a pattern costs more than the rest of a small gate, so rule out mere names
        // first.
        let end = run_end(bytes, at.end, 200, |byte| {
            is_token_byte(byte) || b"+/=:".contains(&byte)
        });
        let rest = &bytes[if self.place == Place::Prefix {
            at.end
        } else {
            start
        }..end];
        if end - start < SHORTEST || !realism::may_be_random(rest) {
            return None;
        }

        let compile = || {
            RegexBuilder::new(&format!("^(?:{})", self.pattern))
                .unicode(false)
                .build()
        };
        let regex = self
            .compiled
            .get_or_init(|| compile().expect("a test compiles every pattern"));
        let found = regex.captures(&bytes[start..bytes.len().min(start + LONGEST)])?;
        let value = found.get(1).or(found.get(0))?.range();
        let value = start + value.start..start + value.end;
        let runs_on = bytes.get(value.end).is_some_and(u8::is_ascii_alphanumeric)
            && bytes[value.end - 1] != b'=';
        let body = &bytes[if self.place == Place::Prefix && value.contains(&at.end) {
            at.end..value.end
        } else {
            value.clone()
        }];
        (!runs_on && realism::is_real_token(body)).then(|| Match::single(self.rule, value))
    }
}
