//! What one gate concluded and said.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Account, Audience, CallSite, ChangedFile, CheckName, CrossCheck, Digest, Disposition, Evidence,
    Fact, FindingId, Kind, Millis, Oid, RepoPath, Seq, Since, SourceName, TextRef, text, words,
};

words!(Verdict {
    Pass = "pass",
    Unverified = "unverified",
    Blocked = "blocked",
});

words!(Tier {
    Blocker = "blocker",
    StaleSecret = "stale_secret",
    Advisory = "advisory",
});

words!(Freshness {
    Live = "live",
    Moved = "moved",
    Unchecked = "unchecked",
    Stale = "stale",
});

words!(
    /// The registry of sections that an agent can be shown. Every section is one of these.
    Surface {
        Secrets = "secrets",
        OwnedPaths = "owned_paths",
        FailedChecks = "failed_checks",
        CriticalVulnerabilities = "critical_vulnerabilities",
        BlockingLint = "blocking_lint",
        ProviderBlockers = "provider_blockers",
        Unverified = "unverified",
        StaleSecrets = "stale_secrets",
        UntrackedSecrets = "untracked_secrets",
        AdvisoryChecks = "advisory_checks",
        Govulncheck = "govulncheck",
        Vulnerabilities = "vulnerabilities",
        Licenses = "licenses",
        Lint = "lint",
        ProviderAdvice = "provider_advice",
        Notice = "notice",
        Nudge = "nudge", HiddenFailures = "hidden_failures", CrossCheck = "cross_check", Review = "review", PossibleSecrets = "possible_secrets",
    }
);

words!(
    /// How a surface stays honest about age.
    SurfaceMode {
        /// Its rows went through the freshness pass.
        Gated = "gated",
        /// It says in words how old its evidence is.
        Labelled = "labelled",
    }
);

impl Surface {
    /// The tier of its findings. Some surfaces list none.
    pub fn tier(self) -> Option<Tier> {
        use Surface::*;
        match self {
            Secrets
            | OwnedPaths
            | FailedChecks
            | CriticalVulnerabilities
            | BlockingLint
            | ProviderBlockers
            | HiddenFailures => Some(Tier::Blocker),
            StaleSecrets => Some(Tier::StaleSecret),
            UntrackedSecrets | AdvisoryChecks | Govulncheck | Vulnerabilities | Licenses | Lint
            | ProviderAdvice | CrossCheck | Review | PossibleSecrets => Some(Tier::Advisory),
            Unverified | Notice | Nudge => None,
        }
    }

    pub fn mode(self) -> SurfaceMode {
        use Surface::*;
        match self {
            Secrets | OwnedPaths | StaleSecrets | UntrackedSecrets | Govulncheck | BlockingLint
            | Lint | ProviderBlockers | ProviderAdvice | Review | PossibleSecrets => {
                SurfaceMode::Gated
            }
            FailedChecks
            | AdvisoryChecks
            | CriticalVulnerabilities
            | Vulnerabilities
            | Licenses
            | Unverified
            | Notice
            | Nudge
            | HiddenFailures
            | CrossCheck => SurfaceMode::Labelled,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub id: FindingId,
    pub tier: Tier,
    pub kind: Kind,
    pub sources: Vec<SourceName>,
    pub rule: String,
    pub path: Option<RepoPath>,
    pub line: Option<u32>,
    pub freshness: Freshness,
    /// Outside text. Its first line sums it up; a check's output may follow.
    pub message: String,
    pub surface: Surface,
    /// The commit that has it, when it is in history.
    pub commit: Option<Oid>,
    /// A mark on it, whether or not that hides it.
    pub mark: Option<AppliedMark>,
    /// A person should decide on it.
    #[serde(default, with = "Since::<2, bool>")]
    pub needs_person: bool,
}

impl Finding {
    /// `path:line`, or as much of that as it has.
    pub fn place(&self) -> Option<String> {
        let path = self.path.as_ref()?;
        Some(
            self.line
                .map_or_else(|| path.to_string(), |line| format!("{path}:{line}")),
        )
    }

    /// What a reader should know about it besides its message.
    pub fn labels(&self) -> Vec<String> {
        let stale = (self.freshness == Freshness::Stale).then(|| "stale".to_owned());
        let commit = self
            .commit
            .as_ref()
            .map(|commit| format!("in commit {}", commit.short()));
        let mark = self.mark.as_ref().map(|mark| {
            if mark.proposal {
                format!("{} proposed", mark.disposition)
            } else {
                format!("marked {}", mark.disposition)
            }
        });
        let person = self.needs_person.then(|| "for a person".to_owned());
        [stale, commit, mark, person]
            .into_iter()
            .flatten()
            .collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AppliedMark {
    pub disposition: Disposition,
    pub proposal: bool,
    /// Who set it. Absent for a mark from the configuration.
    pub by: Option<String>,
    pub reason: Option<String>,
}

/// A finding that does not stand, and why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Withheld {
    pub finding: Finding,
    pub because: Withholding,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Withholding {
    /// Its mark hides it.
    Marked,
    Ignored {
        reason: Option<String>,
    },
    /// It was there before the change.
    Inherited,
    /// Its file is gone.
    Dropped,
    /// A secret was reported at the same place.
    SaidElsewhere,
}

impl Withholding {
    /// Whether someone chose to hide it, so that it counts in the notice.
    pub fn is_suppression(&self) -> bool {
        matches!(self, Self::Marked | Self::Ignored { .. })
    }

    pub fn word(&self) -> &'static str {
        match self {
            Self::Marked => "marked",
            Self::Ignored { .. } => "ignored",
            Self::Inherited => "inherited",
            Self::Dropped => "dropped",
            Self::SaidElsewhere => "said_elsewhere",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Suppressed {
    pub total: u32,
    pub by_source: BTreeMap<SourceName, u32>,
}

words!(CheckStatus {
    Skipped = "skipped",
    Passed = "passed",
    Failed = "failed",
    Unrunnable = "unrunnable",
});

words!(ChecksOverall {
    NotConfigured = "not_configured",
    Skipped = "skipped",
    Passed = "passed",
    Failed = "failed",
    Unrunnable = "unrunnable",
});

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Checks<Entry = CheckResult> {
    pub overall: ChecksOverall,
    pub checks: Vec<Entry>,
    /// Why the checks could not be read.
    pub error: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CheckResult {
    pub name: CheckName,
    pub command: Vec<String>,
    pub status: CheckStatus,
    pub exit_code: Option<i32>,
    pub duration_ms: Millis,
    pub output: Option<TextRef>,
    pub error: Option<String>,
    /// Why it was skipped.
    pub detail: Option<String>,
    pub attempts: u32,
    /// It failed, and passed when it was tried again.
    pub flaky: bool,
    /// The event of the earlier run that stands in for this one.
    pub reused_from: Option<Seq>,
}

words!(CoverageStatus {
    Ok = "ok",
    Aged = "aged",
    Partial = "partial",
    Failed = "failed",
    Refused = "refused",
    Quarantined = "quarantined",
});

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Coverage {
    pub source: SourceName,
    pub status: CoverageStatus,
    pub detail: Option<String>,
    /// Whether the verdict is `unverified` without it.
    pub required: bool,
    /// Absent when it did not run in this gate.
    pub duration_ms: Option<Millis>,
}

impl Coverage {
    pub fn is_whole(&self) -> bool {
        matches!(self.status, CoverageStatus::Ok | CoverageStatus::Aged)
    }
}

/// The heading over one surface's findings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Heading {
    pub surface: Surface,
    pub title: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Delivery {
    pub verdict: Verdict,
    pub call_site: CallSite,
    pub audience: Audience,
    pub head: Option<Oid>,
    pub base: Option<Oid>,
    /// The digest of the settings that applied.
    pub config: Digest,
    pub tree: Digest,
    pub files: Fact<Vec<ChangedFile>>,
    /// All that stand, in tier order.
    pub findings: Fact<Vec<Finding>>,
    pub withheld: Fact<Vec<Withheld>>,
    pub suppressed: Suppressed,
    pub dropped: u32,
    pub inherited: u32,
    pub checks: Checks,
    pub coverage: Vec<Coverage>,
    pub providers: Vec<Evidence>,
    pub headings: Vec<Heading>,
    pub notes: Vec<String>,
    /// The one line about what marks and ignores hid.
    pub notice: Option<String>,
    pub repeated: bool,
    pub message: String,
    /// The findings that the message names.
    pub said: Vec<FindingId>,
    pub duration_ms: Millis,
    /// Absent in what release 0.1.0 delivered.
    #[serde(default, with = "Since::<2, Option<Account>>")]
    pub account: Option<Account>,
    /// One for each check whose judges the change touches.
    #[serde(default, with = "Since::<2, Vec<CrossCheck>>")]
    pub cross_checks: Vec<CrossCheck>,
}

/// `1 blocker, 2 advisories`, or nothing.
pub fn tier_counts<'a>(findings: impl Iterator<Item = &'a Finding> + Clone) -> Option<String> {
    let nouns = [
        (Tier::Blocker, "blocker"),
        (Tier::StaleSecret, "stale secret"),
        (Tier::Advisory, "advisory"),
    ];
    let counts = nouns.map(|(tier, noun)| {
        (
            findings
                .clone()
                .filter(|finding| finding.tier == tier)
                .count(),
            noun,
        )
    });
    let parts = counts
        .into_iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, noun)| text::count(number, noun));
    Some(text::list(parts)).filter(|list| !list.is_empty())
}

impl Delivery {
    /// What stands behind the verdict, in a few words. Its facts must be loaded.
    pub fn summary(&self) -> String {
        if let Some(account) = &self.account {
            return account.summary.clone();
        }
        let mut parts = vec![text::count(self.files.len(), "file")];
        for check in &self.checks.checks {
            parts.push(match &check.detail {
                Some(cause) => format!("{} not run ({cause})", check.name),
                None => format!("{} {}", check.name, check.status),
            });
        }
        if self.checks.overall == ChecksOverall::NotConfigured {
            parts.push("no checks are configured".to_owned());
        }
        parts.join("; ")
    }

    #[doc(hidden)]
    pub fn for_a_person(&self) -> impl Iterator<Item = &Finding> + Clone {
        self.findings.iter().filter(|finding| finding.needs_person)
    }

    pub fn blockers(&self) -> impl Iterator<Item = &Finding> + Clone {
        self.findings
            .iter()
            .take_while(|finding| finding.tier == Tier::Blocker)
    }

    /// What could not be checked, a sentence each.
    pub fn gaps(&self) -> Vec<String> {
        gaps(&self.checks, &self.coverage)
    }
}

/// What could not be checked, a sentence each.
pub fn gaps(checks: &Checks, coverage: &[Coverage]) -> Vec<String> {
    let unread = checks
        .error
        .iter()
        .map(|error| format!("the checks could not be read: {error}"));
    let unrun = checks
        .checks
        .iter()
        .filter(|check| check.status == CheckStatus::Unrunnable);
    let unrun = unrun.map(|check| {
        format!(
            "check {}: {}",
            check.name,
            check.error.as_deref().unwrap_or("unrunnable")
        )
    });
    let unscanned = coverage
        .iter()
        .filter(|source| !source.is_whole())
        .map(|source| {
            let optional = if source.required {
                ""
            } else {
                " (not required)"
            };
            format!(
                "{}{optional}: {}",
                source.source,
                source.detail.as_deref().unwrap_or(source.status.word())
            )
        });
    unread.chain(unrun).chain(unscanned).collect()
}
