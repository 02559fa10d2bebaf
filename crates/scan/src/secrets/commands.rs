//! Passwords that commands and statements take with no name that says so.

use std::ops::Range;

use super::literals::literal_at;
use super::{Evidence, Match, Rule, contains, realism, run_end};

pub const RULE: Rule = Rule {
    id: "command-password",
    title: "Password in a command",
};

pub const KEYWORDS: &[&str] = &[
    " -u",
    " --user",
    " -p",
    " -P ",
    " -a ",
    " -w ",
    "IDENTIFIED BY ",
    "identified by ",
    "-SecureString ",
];

/// How far before its option a program may be named, on the same line or on one that is continued.
const REACH_OF_PROGRAM: usize = 300;

fn command_before(bytes: &[u8], at: usize) -> &[u8] {
    let window = &bytes[at.saturating_sub(REACH_OF_PROGRAM)..at];
    let ends_command = |place: &usize| {
        window[*place] == b'\n' && !window[..*place].trim_ascii_end().ends_with(b"\\")
    };
    &window[(0..window.len()).rev().find(ends_command).unwrap_or(0)..]
}

pub fn find(bytes: &[u8], keyword: Range<usize>) -> Option<Match> {
    let option = bytes[keyword.clone()].trim_ascii();
    let programs: &[&str] = match option {
        b"-u" | b"--user" => &["curl", "wget", "lftp"],
        b"-p" => &[
            "mysql", "mariadb", "sshpass", "mongo", " login ", "cqlsh", "twine ",
        ],
        b"-P" => &["sqlcmd", "ipmitool", "mosquitto"],
        b"-a" => &["redis-cli", "valkey-cli", "http "],
        b"-w" => &["ldap"],
        _ => &[],
    };
    let command = command_before(bytes, keyword.start);
    if !programs.is_empty() && !programs.iter().any(|program| contains(command, program)) {
        return None;
    }
    let start = run_end(bytes, keyword.end, 4, |byte| matches!(byte, b' ' | b'='));
    if option.eq_ignore_ascii_case(b"identified by") && !super::is_quote(*bytes.get(start)?) {
        return None;
    }
    let mut value = literal_at(bytes, start)?;
    if matches!(option, b"-u" | b"--user") || contains(command, "http ") {
        let colon = value.start + memchr::memchr(b':', &bytes[value.clone()])?;
        // Some services take a key in place of the name.
        let is_key_alone =
            value.end - colon <= 2 && realism::looks_random(&bytes[value.start..colon], 16);
        value = if is_key_alone {
            value.start..colon
        } else {
            colon + 1..value.end
        };
    }
    let evidence = realism::of_password(&bytes[value.clone()])?;
    Some(Match::single(RULE, value).with(evidence.min(Evidence::Likely)))
}
