//! Whether two sets of patterns could name one path. When in doubt, they could.

use lanelog_events::RepoPath;

use crate::PathMatcher;

const WILD: [char; 7] = ['*', '?', '[', ']', '{', '}', '\\'];

/// Its parts, as the matcher reads them.
/// All that follows an alternative with a slash in it is taken as anything.
fn parts(pattern: &str) -> Vec<&str> {
    let floats = pattern.contains(['*', '?']) && !pattern.contains('/');
    let own = pattern.split('/').filter(|part| !matches!(*part, "" | "."));
    floats
        .then_some("**")
        .into_iter()
        .chain(own.take_while(|part| {
            part.matches(['{', '[']).count() == part.matches(['}', ']']).count()
        }))
        .collect()
}

fn could_be_equal(one: &str, other: &str) -> bool {
    let matches = |pattern: &str, name: &str| {
        PathMatcher::of(&[format!("./{pattern}")]).matches(&RepoPath::new(name))
    };
    match (one.contains(WILD), other.contains(WILD)) {
        (false, false) => one == other,
        (true, false) => matches(one, other),
        (false, true) => matches(other, one),
        (true, true) => {
            let [(our_start, our_end), (their_start, their_end)] = [one, other].map(|part| {
                (
                    part.split(WILD).next().unwrap_or_default(),
                    part.rsplit(WILD).next().unwrap_or_default(),
                )
            });
            (our_start.starts_with(their_start) || their_start.starts_with(our_start))
                && (our_end.ends_with(their_end) || their_end.ends_with(our_end))
        }
    }
}

/// A pattern matches all below what it matches.
/// So once either ends, or reaches `**`, some path fits both.
pub(super) fn could_overlap(ours: &[String], theirs: &[String]) -> bool {
    let overlap = |one: &str, other: &str| {
        let pairs = parts(one).into_iter().zip(parts(other));
        pairs
            .take_while(|(one, other)| *one != "**" && *other != "**")
            .all(|(one, other)| could_be_equal(one, other))
    };
    ours.iter()
        .any(|one| theirs.iter().any(|other| overlap(one, other)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_patterns_that_cannot_meet_are_apart() {
        for (one, other, expected) in [
            ("src/**", "src/a/b.rs", true),
            ("src", "./src/a", true),
            ("*.md", "docs/**", true),
            ("src/*/a.rs", "src/b/*.rs", true),
            ("{a/b,c}/x", "c/x", true),
            (".", "a", true),
            ("src/**", "src2/**", false),
            ("src/*.rs", "src/*.ts", false),
            ("src/a*", "src/b*", false),
            ("{a,b}/**", "c/**", false),
            ("a.txt", "b.txt", false),
        ] {
            let [one, other] = [one, other].map(|pattern| [pattern.to_owned()]);
            assert_eq!(
                [could_overlap(&one, &other), could_overlap(&other, &one)],
                [expected; 2],
                "{one:?} and {other:?}"
            );
        }
    }
}
