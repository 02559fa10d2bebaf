//! Passwords in connection addresses: `scheme://user:password@host`.

use super::{Evidence, Match, Rule, contains, realism, run_end};

pub const RULE: Rule = Rule {
    id: "url-password",
    title: "Password in a connection URL",
};

pub fn find(bytes: &[u8], start: usize) -> Option<Match> {
    let end = run_end(bytes, start, 512, |byte| {
        byte.is_ascii_graphic() && !b"/\"'`<>\\".contains(&byte)
    });
    let authority = &bytes[start..end];
    let at = memchr::memrchr(b'@', authority)?;
    let colon = memchr::memchr(b':', &authority[..at])?;
    let user = &authority[..colon];
    let password = &authority[colon + 1..at];
    let host = authority[at + 1..]
        .split(|byte| b":?,)".contains(byte))
        .next()
        .filter(|host| !host.is_empty())?;

    // People give throwaway passwords to databases on their own machine and in their documents.
    let is_throwaway_host = !host.contains(&b'.')
        || host.starts_with(b"127.")
        || contains(host, "example")
        || contains(host, "localhost");

    let is_real = if is_throwaway_host {
        realism::looks_random(password, 12)
    } else {
        realism::is_real_password(password)
    };
    let evidence = if realism::looks_random(password, 10) {
        Evidence::Strong
    } else {
        Evidence::Likely
    };
    (is_real && user != password)
        .then(|| Match::single(RULE, start + colon + 1..start + at).with(evidence))
}
