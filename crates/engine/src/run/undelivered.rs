//! An agent's files that the checks see and no commit can take: ignored files, nested
//! repositories, and changes to the files that were copied in.

use lanelog_events::veil::phrases::UNDELIVERED;
use lanelog_events::{Artifact, Passage, RepoPath, Rules, text};

use super::Run;

const MOST_NAMED: usize = 5;

/// Folders that only tools fill, and fill again. Names such as `build` and `lib` may hold sources.
const TOOL_FOLDERS: &[&str] = &[
    "node_modules",
    "__pycache__",
    ".venv",
    ".tox",
    ".nox",
    ".hypothesis",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".gradle",
    ".next",
    ".nuxt",
    ".svelte-kit",
    ".turbo",
    ".parcel-cache",
    ".nyc_output",
    ".terraform",
    ".dart_tool",
    ".eslintcache",
    ".coverage",
    ".DS_Store",
];
const TOOL_ENDINGS: &[&str] = &[".pyc", ".egg-info", ".tsbuildinfo", ".class", ".o"];

/// A folder with one of these files in it is a tool's, whatever its name.
pub const TOOL_MARKS: &[&str] = &[
    "CACHEDIR.TAG",
    ".rustc_info.json",
    "pyvenv.cfg",
    "CMakeCache.txt",
    "maven-status",
];

/// Whether an ignored file or folder of this name is a tool's output, and nobody's work.
pub fn is_tool_output(name: &str) -> bool {
    TOOL_FOLDERS.contains(&name) || TOOL_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

pub(super) fn is_undelivered_notice(passage: &Passage) -> bool {
    matches!(passage, Passage::Gate(words) if words.starts_with(UNDELIVERED))
}

impl Run {
    fn has_undelivered_to_name(&self) -> bool {
        self.rules >= Rules::EARNED_PASS && !self.undelivered.is_empty()
    }

    /// Whether a commit would hold any of this. A nested repository is listed, and never committed.
    pub(super) fn would_commit_some(&self, artifact: &Artifact) -> bool {
        let is_left_out = |file: &RepoPath| {
            self.has_undelivered_to_name()
                && self.undelivered.iter().any(|path| path.is_within(file))
        };
        !artifact.files.iter().all(is_left_out)
    }

    /// For the person.
    pub(super) fn lack(&self) -> Option<String> {
        self.has_undelivered_to_name().then(|| {
            format!(
                "the agent left work that git ignores or cannot commit: {}",
                text::sample(&self.undelivered, MOST_NAMED)
            )
        })
    }

    /// For the agent, which is told once. It may have its reasons to leave them.
    pub(super) fn undelivered_notice(&self) -> Option<Passage> {
        let is_due = self.has_undelivered_to_name() && !self.was_told_of_undelivered;
        is_due.then(|| {
            Passage::Gate(format!(
                "{UNDELIVERED}: {}.\nGit ignores them, or they are in a repository or submodule of \
                 their own, or they are changed copies of private files, which are never \
                 committed. If the work needs them, put them where git takes them: move them, \
                 mend .gitignore, or remove the nested .git. If it does not, remove what you \
                 added.",
                text::list(&self.undelivered)
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use lanelog_events::{AgentFinished, Body, RepoPath, RunTerms, Stage};

    use super::*;
    use crate::scenario::{Scenario, sample};

    fn round(scenario: Scenario, left: &[&str]) -> Scenario {
        let Body::AgentFinished(finished) = sample::agent_done() else {
            unreachable!()
        };
        let ignored = left.iter().map(|path| RepoPath::new(path)).collect();
        scenario
            .given(Body::AgentFinished(AgentFinished {
                ignored,
                ..finished
            }))
            .given_change(&["a.py"])
    }

    fn begun(max_rounds: u32) -> Scenario {
        let terms = RunTerms {
            max_rounds,
            ..sample::worktree_terms()
        };
        Scenario::run(terms).given(sample::submit("go"))
    }

    #[test]
    fn the_agent_is_told_once_and_the_doubt_lasts_while_the_files_do() {
        let told = || round(begun(3), &["lib/a.py"]);
        assert_eq!(told().the_run().round(), 2);

        let unmoved = round(told(), &["lib/a.py"]);
        assert_eq!(unmoved.the_run().round(), 2);
        assert!(unmoved.the_run().doubt(None).unwrap().ends_with("lib/a.py"));
        assert_eq!(round(told(), &[]).the_run().lack(), None);
    }

    #[test]
    fn no_round_is_added_for_it_and_none_is_used_under_the_first_rules() {
        for scenario in [begun(1), begun(3).under(Rules::FIRST)] {
            assert_eq!(
                round(scenario, &["lib/a.py"]).the_run().stage,
                Stage::Verifying
            );
        }
    }
}
