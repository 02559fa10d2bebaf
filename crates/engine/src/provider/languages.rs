//! An `asp/0.1` provider names each rule after its language, and calls its answer incomplete when
//! a rule has no file to look at. So it is asked only for the rules that have one.

use lanelog_events::{Enrolment, Protocol, RepoPath};

const LANGUAGES: &[(&str, &[&str])] = &[
    ("typescript", &["ts", "tsx", "mts", "cts", "js", "jsx"]),
    ("python", &["py", "pyi"]),
    ("rust", &["rs"]),
];

/// The rules to ask for about these files. `None` when it has none for any of them.
pub fn rules_for<'a>(
    enrolment: &Enrolment,
    files: impl Iterator<Item = &'a RepoPath> + Clone,
) -> Option<Vec<String>> {
    let applies = |rule: &&String| {
        let language = rule.split('.').next().unwrap_or_default();
        let Some((_, extensions)) = LANGUAGES.iter().find(|(name, _)| *name == language) else {
            return true;
        };
        let mut theirs = files
            .clone()
            .filter_map(|path| path.as_str().rsplit_once('.'));
        theirs.any(|(_, extension)| extensions.contains(&extension))
    };
    if enrolment.protocol != Protocol::Legacy || enrolment.rules.is_empty() {
        return Some(enrolment.rules.clone());
    }
    let rules = Vec::from_iter(enrolment.rules.iter().filter(applies).cloned());
    (!rules.is_empty()).then_some(rules)
}
