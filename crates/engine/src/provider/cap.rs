//! Enforcement point 1, the permission cap: a provider gets what it asks for, cut down by policy.
//!
//! The host asks it at every boundary: the changeset, the listing, each blob, and each path of an
//! edit.

use lanelog_events::{Enrolment, RepoPath};

use crate::PathMatcher;

pub const EVERYTHING: &str = "**/*";

struct Globs {
    included: PathMatcher,
    excluded: PathMatcher,
}

impl Globs {
    /// An exclusion wins wherever it stands in the list.
    fn of(globs: &[String]) -> Self {
        let excluded = Vec::from_iter(
            globs
                .iter()
                .filter_map(|glob| glob.strip_prefix('!'))
                .map(str::to_owned),
        );
        let included = Vec::from_iter(globs.iter().filter(|glob| !glob.starts_with('!')).cloned());
        Self {
            included: PathMatcher::of(&included),
            excluded: PathMatcher::of(&excluded),
        }
    }
}

pub struct Cap {
    layers: Vec<Globs>,
    /// As the provider is told it. Writing and the network are never granted.
    pub read: Vec<String>,
}

impl Cap {
    pub fn of(enrolment: &Enrolment) -> Self {
        Self {
            layers: vec![Globs::of(&enrolment.read)],
            read: enrolment.read.clone(),
        }
    }

    /// Asking can only narrow it.
    pub fn narrowed(mut self, requested: &[String]) -> Self {
        if self.read == [EVERYTHING] {
            self.read = requested.to_vec();
        }
        self.layers.push(Globs::of(requested));
        self
    }

    pub fn allows(&self, path: &RepoPath) -> bool {
        self.layers
            .iter()
            .all(|globs| globs.included.matches(path) && !globs.excluded.matches(path))
    }
}
