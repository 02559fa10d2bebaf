//! Settings, state and facts: all that a delivery is a function of.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use lanelog_events::{
    Audience, CallSite, Change, ChangedFile, CheckMode, CheckName, Content, Digest, Exemptions,
    Fact, FileStatus, Found, GateRequest, Ignore, Memory, Millis, ProviderPolicy, RepoPath, Rules,
    Scope, SecretsScanned, SessionId, Settings, SettingsOrigin, Sighting, SourceName, Timestamp,
    TouchedJudges, WorktreeId,
};

use lanelog_events::veil::veiled;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Facts, OpenGate};
use crate::{PathMatcher, Repository, Scene, Worktree};

pub(super) struct Turn<'a> {
    pub settings: &'a Fact<Settings>,
    pub policy: Option<&'a ProviderPolicy>,
    pub repository: &'a Repository,
    pub worktree: &'a Worktree,
    pub worktree_id: &'a WorktreeId,
    pub memory: Option<&'a Memory>,
    pub gate: &'a OpenGate,
    pub request: &'a GateRequest,
    pub facts: &'a Facts,
    pub change: &'a Change,
    pub secrets: &'a SecretsScanned,
    /// The change, less what was there before a conversation began. In order of path.
    pub files: Vec<&'a ChangedFile>,
    pub now: Timestamp,
    pub rules: Rules,
    pub session: SessionId,
    ignores: OnceCell<Vec<PathMatcher>>,
    vacated: OnceCell<BTreeSet<RepoPath>>,
}

/// A setting in the form that a digest is taken of. A shared record has only the veiled one.
pub(crate) fn digestible<T>(rules: Rules, setting: &T) -> T
where
    T: Clone + Serialize + DeserializeOwned,
{
    if rules >= Rules::SHARING {
        veiled(setting)
    } else {
        setting.clone()
    }
}

impl<'a> Turn<'a> {
    /// `None` until the change has been observed and scanned.
    pub fn new(
        scene: &'a Scene,
        gate: &'a OpenGate,
        settings: &'a Fact<Settings>,
        repository: &'a Repository,
        worktree: &'a Worktree,
    ) -> Option<Self> {
        let request = &gate.request;
        let facts = &gate.facts;
        let change = facts.change.as_ref()?;
        let secrets = facts.secrets.as_ref()?;
        let is_as_pinned =
            |file: &ChangedFile| request.scope.pin().is_some_and(|pin| pin.has(file));
        let memory = match request.audience {
            Audience::Conversation => Some(&scene.session.memory),
            audience => worktree.memories.get(&audience),
        };
        Some(Self {
            settings,
            policy: facts.policy.as_deref(),
            repository,
            worktree,
            worktree_id: &scene.session.worktree,
            memory,
            gate,
            request,
            facts,
            change,
            secrets,
            files: change
                .files
                .iter()
                .filter(|file| !is_as_pinned(file))
                .collect(),
            now: scene.input.at,
            rules: scene.session.rules,
            session: scene.input.session,
            ignores: OnceCell::new(),
            vacated: OnceCell::new(),
        })
    }

    /// Names all the files that a check's result rests on.
    pub fn checked_files(&self) -> Digest {
        let ignored = &self.change.ignored_judges;
        if ignored.is_empty() {
            self.change.tree
        } else {
            Digest::of_value(&(self.change.tree, ignored))
        }
    }

    pub fn file(&self, path: &RepoPath) -> Option<&'a ChangedFile> {
        self.files
            .binary_search_by(|file| file.path.cmp(path))
            .ok()
            .map(|index| self.files[index])
    }

    /// The changed regular files that these patterns admit, with their digests.
    pub fn files_matching(&self, patterns: &[String]) -> Vec<(&'a RepoPath, Digest)> {
        let matcher = PathMatcher::of(patterns);
        let regular = self.files.iter().filter_map(|file| match file.content {
            Content::File(digest) => Some((&file.path, digest)),
            _ => None,
        });
        regular.filter(|(path, _)| matcher.admits(path)).collect()
    }

    /// Whether the change adds, edits, moves or deletes anything that these patterns admit.
    pub fn touches(&self, patterns: &[String]) -> bool {
        let matcher = PathMatcher::of(patterns);
        self.files
            .iter()
            .flat_map(|file| file.renamed_from.iter().chain([&file.path]))
            .any(|path| matcher.admits(path))
    }

    /// Whether this gate knows that there is no file at the path any more.
    pub fn is_vacated(&self, path: &RepoPath) -> bool {
        let vacated = self.vacated.get_or_init(|| {
            let files = self.change.files.iter();
            let deleted = files
                .clone()
                .filter(|file| file.status == FileStatus::Deleted)
                .map(|file| &file.path);
            let sights = self
                .facts
                .paths
                .iter()
                .flat_map(|paths| paths.sights.iter());
            let missing = sights
                .filter(|sight| sight.found == Found::Missing)
                .map(|sight| &sight.path);
            // A new file may have taken the name that another left.
            let is_free = |path: &&RepoPath| {
                self.rules < Rules::EARNED_PASS
                    || self
                        .change
                        .files
                        .binary_search_by(|file| file.path.cmp(path))
                        .is_err()
            };
            deleted
                .chain(
                    files
                        .filter_map(|file| file.renamed_from.as_ref())
                        .filter(is_free),
                )
                .chain(missing)
                .cloned()
                .collect()
        });
        vacated.contains(path) || (self.request.scope == Scope::All && self.file(path).is_none())
    }

    /// Names the base, if the change adds this file to it.
    pub fn new_since(&self, path: &RepoPath) -> Option<Digest> {
        let is_added =
            self.request.scope != Scope::All && self.file(path)?.status == FileStatus::Added;
        is_added.then(|| Digest::of_value(&self.change.base))
    }

    /// Whether a finding's file has gone.
    /// Git forgets one that was added and removed over the same base.
    pub fn has_left(&self, sighting: &Sighting) -> bool {
        let Some(path) = &sighting.path else {
            return false;
        };
        let is_forgotten = sighting
            .new_since
            .is_some_and(|base| base == Digest::of_value(&self.change.base))
            && self
                .change
                .files
                .binary_search_by(|file| file.path.cmp(path))
                .is_err();
        is_forgotten || self.is_vacated(path)
    }

    /// The settings' exemptions, and those that the change adds if they were accepted.
    pub fn exemptions(&self) -> impl Iterator<Item = &'a Exemptions> + use<'a> {
        let accepted = match &self.request.origin {
            SettingsOrigin::Commit {
                added,
                accepted: true,
            } => Some(added),
            _ => None,
        };
        [&self.settings.exemptions].into_iter().chain(accepted)
    }

    /// The ignore that covers this rule at this path. With no rule, one that covers every rule.
    pub fn ignore_for(&self, path: Option<&RepoPath>, rule: Option<&str>) -> Option<&'a Ignore> {
        let ignores = || self.exemptions().flat_map(|exemptions| &exemptions.ignores);
        let matchers = self.ignores.get_or_init(|| {
            ignores()
                .map(|ignore| PathMatcher::of(&ignore.paths))
                .collect()
        });
        let covers = |(ignore, matcher): &(&Ignore, &PathMatcher)| {
            path.map_or(ignore.paths.is_empty(), |path| matcher.admits(path))
                && (ignore.rules.is_empty()
                    || ignore
                        .rules
                        .iter()
                        .any(|covered| Some(covered.as_str()) == rule))
        };
        ignores()
            .zip(matchers)
            .find(covers)
            .map(|(ignore, _)| ignore)
    }

    /// A provider's id is its own, so no scanner runs under it.
    pub fn is_provider(&self, source: &SourceName) -> bool {
        self.policy
            .is_some_and(|policy| policy.providers.contains_key(source))
    }

    /// Where a grant must hold.
    /// Content that is not in the tree yet has every call-site ahead of it, so any will do.
    pub fn grant_site(&self) -> Option<CallSite> {
        (self.request.scope != Scope::Proposed).then_some(self.request.call_site)
    }

    /// `None` unless the change is known to touch this check's judges.
    pub fn judges(&self, check: &CheckName) -> Option<&'a TouchedJudges> {
        let mut observed = self
            .facts
            .judges
            .iter()
            .flat_map(|observed| observed.checks.iter());
        observed
            .find(|(name, _)| name == check)
            .map(|(_, judges)| judges)
    }

    /// Whether this is the stop of a hooked agent.
    pub fn is_stop(&self) -> bool {
        self.request.audience == Audience::Conversation
            && self.request.call_site == CallSite::TurnEnd
    }

    pub fn is_baseline(&self) -> bool {
        self.request.checks == CheckMode::Baseline
    }

    /// A pause eases the turns and commits of work in progress, never a final gate.
    pub fn pause_left(&self) -> Option<Millis> {
        let until = self.worktree.paused_until.filter(|until| *until > self.now);
        until
            .filter(|_| self.request.call_site != CallSite::Final)
            .map(|until| until.since(self.now))
    }
}
