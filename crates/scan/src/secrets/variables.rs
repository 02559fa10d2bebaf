//! Files of variables, such as `.env`, in which a needless redaction costs little.

use lanelog_events::RepoPath;

use super::names::Name;
use super::realism;

pub fn is_file_of_variables(path: &RepoPath) -> bool {
    let has = |wanted: &[&str]| {
        path.file_name()
            .split('.')
            .any(|part| wanted.contains(&part))
    };
    let is_named_so = path.file_name().starts_with(".env")
        || path.file_name().ends_with(".env")
        || has(&["vars"]);
    is_named_so && !has(&["example", "sample", "template", "dist"])
}

/// The values that are to be kept from any output.
pub fn private_values(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| {
        let (name, rest) = line.split_once('=')?;
        let rest = rest.trim();
        let value = match rest.chars().next()? {
            quote @ ('"' | '\'' | '`') => rest[1..].split(quote).next()?,
            _ => rest.split(" #").next()?.trim_end(),
        };
        let is_named_so = Name::of(name.as_bytes()).meaning().is_secret();
        realism::may_be_private(value.as_bytes(), is_named_so).then_some(value)
    })
}
