//! A pass is earned: every changed file and every check is covered, or is named with the cause.

use std::collections::BTreeSet;

use lanelog_events::text::{self, count, sample};
use lanelog_events::{
    Account, CallSite, ChangedFile, CheckResult, CheckSpec, CheckStatus, Checks, ChecksOverall,
    Content, Coverage, Ending, Extent, Fact, Finding, Omission, OmissionCause, RepoPath, Scope,
    SourceName, Surface,
};

use super::{Resolved, Turn};
use crate::gate::checks::Resolution;
use crate::gate::claim;
use crate::gate::cross_check::{self, Examination};

/// How many files, and how many checks with one outcome, a summary names.
const FILES_NAMED: usize = 2;
const CHECKS_NAMED: usize = 4;

pub(super) fn draw_up(
    turn: &Turn,
    resolved: &Resolved,
    examinations: &[Examination],
    checks: &Checks,
    coverage: &[Coverage],
    standing: &[Finding],
) -> Account {
    let mut read = 0;
    let mut deleted = 0;
    let mut omitted = Vec::new();
    for file in &turn.files {
        match omission(turn, file) {
            Some(omission) => omitted.push(omission),
            None if file.content == Content::Absent => deleted += 1,
            None => read += 1,
        }
    }
    for (path, reason) in &turn.secrets.unread {
        omitted.push(unreadable(turn, path, reason));
    }

    let mut parts = vec![files_in_words(turn, &omitted)];
    parts.extend(checks_in_words(turn, resolved, checks, standing));
    parts.extend(cross_check::in_words(turn, examinations));
    parts.extend(
        examinations
            .iter()
            .filter_map(|examination| examination.result.proof.clone()),
    );
    parts.extend(sources_in_words(coverage));
    Account {
        read,
        deleted,
        omitted: Fact::new(omitted),
        summary: text::line(&parts.join("; "), 600),
        untested: claim::is_untested(turn, checks),
        claim: claim::judge(turn, resolved, checks),
    }
}

/// Whether all was covered, but for what is left out on purpose.
pub(super) fn is_whole(account: &Account, checks: &Checks, coverage: &[Coverage]) -> bool {
    let is_accounted_for = |check: &CheckResult| match check.status {
        CheckStatus::Passed | CheckStatus::Failed => true,
        CheckStatus::Skipped => check.detail.is_some(),
        CheckStatus::Unrunnable => false,
    };
    account
        .omitted
        .iter()
        .all(|omission| omission.cause.is_deliberate())
        && checks.error.is_none()
        && checks.checks.iter().all(is_accounted_for)
        && coverage
            .iter()
            .all(|source| source.is_whole() || !source.required)
}

fn is_ignored(turn: &Turn, path: &RepoPath) -> bool {
    turn.ignore_for(Some(path), None).is_some()
}

fn unreadable(turn: &Turn, path: &RepoPath, reason: &str) -> Omission {
    Omission {
        path: path.clone(),
        cause: if is_ignored(turn, path) {
            OmissionCause::Ignored
        } else {
            OmissionCause::Unreadable
        },
        detail: Some(reason.to_owned()),
    }
}

fn omission(turn: &Turn, file: &ChangedFile) -> Option<Omission> {
    let cause = match &file.content {
        Content::Absent => return None,
        Content::Unreadable(reason) => return Some(unreadable(turn, &file.path, reason)),
        Content::Repository => OmissionCause::Submodule,
        Content::Symlink(_) => OmissionCause::Link,
        Content::File(_) if file.path.is_lock_file() => OmissionCause::LockFile,
        Content::File(_) if is_ignored(turn, &file.path) => OmissionCause::Ignored,
        Content::File(_) => return None,
    };
    Some(Omission {
        path: file.path.clone(),
        cause,
        detail: None,
    })
}

fn files_in_words(turn: &Turn, omitted: &[Omission]) -> String {
    let files = match turn.files.len() {
        0 => "no changed file".to_owned(),
        files => count(files, "file"),
    };
    if omitted.is_empty() {
        return files;
    }
    let name = |omission: &Omission| {
        let cause = omission.cause.word().replace('_', " ");
        format!("{} ({cause})", text::clip(&omission.path.to_string(), 80))
    };
    let (deliberate, others): (Vec<_>, Vec<_>) = omitted
        .iter()
        .partition(|omission| omission.cause.is_deliberate());
    let names: Vec<String> = others.into_iter().chain(deliberate).map(name).collect();
    format!("{files}, not read: {}", sample(&names, FILES_NAMED))
}

fn checks_in_words(
    turn: &Turn,
    resolved: &Resolved,
    checks: &Checks,
    standing: &[Finding],
) -> Vec<String> {
    if checks.overall == ChecksOverall::NotConfigured {
        return vec![match &turn.request.scope {
            Scope::Base(base) => format!("no checks are configured at {}", text::escape(base)),
            Scope::Proposed => "no check runs on a proposed change".to_owned(),
            _ => "no checks are configured".to_owned(),
        }];
    }
    if turn.settings.checks_problem.is_some() {
        return vec!["the checks could not be read".to_owned()];
    }
    let mut by_outcome: Vec<(String, Vec<&str>)> = Vec::new();
    for ((spec, resolution), check) in resolved.iter().zip(&checks.checks) {
        let mut outcome = outcome_in_words(turn, spec, check);
        let is_partial =
            matches!(resolution, Resolution::Ran { run, .. } if run.extent == Extent::Related);
        if is_partial && check.status != CheckStatus::Skipped {
            outcome += " on the related tests only";
        }
        let is_its_blocker = |finding: &Finding| {
            finding.surface == Surface::FailedChecks && finding.rule == check.name.as_str()
        };
        if check.status == CheckStatus::Failed && !standing.iter().any(is_its_blocker) {
            outcome += turn
                .rules
                .internal_wording(", but is excused", ", but does not block");
        }
        match by_outcome
            .iter_mut()
            .find(|(earlier, _)| *earlier == outcome)
        {
            Some((_, names)) => names.push(check.name.as_str()),
            None => by_outcome.push((outcome, vec![check.name.as_str()])),
        }
    }
    let phrase = |(outcome, names): (String, Vec<&str>)| {
        format!("{} {outcome}", sample(&names, CHECKS_NAMED))
    };
    by_outcome.into_iter().map(phrase).collect()
}

fn outcome_in_words(turn: &Turn, spec: &CheckSpec, check: &CheckResult) -> String {
    let own_run = turn.facts.runs.iter().rfind(|run| run.name == check.name);
    let outcome = match check.status {
        CheckStatus::Unrunnable => return "could not run".to_owned(),
        CheckStatus::Skipped
            if !spec.at.contains(&turn.request.call_site) && !claim::calls_for(turn, spec) =>
        {
            return not_run_here(turn, spec);
        }
        CheckStatus::Skipped => {
            return format!(
                "not run ({})",
                check.detail.as_deref().unwrap_or("cause unknown")
            );
        }
        CheckStatus::Passed if own_run.is_some_and(|run| run.ending == Ending::NothingToRun) => {
            return "not run (no file left to give it)".to_owned();
        }
        CheckStatus::Passed | CheckStatus::Failed => check.status.word(),
    };
    let mut remarks = Vec::new();
    if check.reused_from.is_some() {
        remarks.push("reused");
    }
    if check.flaky {
        remarks.push("at a later attempt");
    }
    if !turn.change.unstaged.is_empty() {
        remarks.push("on the working tree, not the staged bytes");
    }
    if remarks.is_empty() {
        outcome.to_owned()
    } else {
        format!("{outcome} ({})", remarks.join(", "))
    }
}

fn not_run_here(turn: &Turn, spec: &CheckSpec) -> String {
    let sites = |name: fn(CallSite) -> &'static str| {
        let names = BTreeSet::from_iter(spec.at.iter().copied().map(name));
        Vec::from_iter(names).join(" and ")
    };
    turn.rules.internal_wording(
        format!("not run ({} only)", sites(CallSite::word)),
        format!("not run (only at {})", sites(CallSite::internal_occasion)),
    )
}

fn sources_in_words(coverage: &[Coverage]) -> Option<String> {
    let is_lacking =
        |source: &&Coverage| !source.is_whole() && source.source != SourceName::builtin();
    let lacking: Vec<_> = coverage
        .iter()
        .filter(is_lacking)
        .map(|it| &it.source)
        .collect();
    (!lacking.is_empty()).then(|| format!("no full answer from {}", sample(&lacking, CHECKS_NAMED)))
}

#[cfg(test)]
mod tests {
    use lanelog_events::{Body, Rules, Settings, Verdict};

    use super::*;
    use crate::scenario::{Scenario, sample};

    fn gate_with(content: Content) -> Scenario {
        let Body::ChangeObserved(mut change) = sample::change(&[]) else {
            unreachable!()
        };
        let odd = ChangedFile {
            content,
            ..sample::changed_file("odd")
        };
        change.files = Fact::new(vec![
            sample::changed_file("Cargo.lock"),
            sample::changed_file("a.py"),
            odd,
        ]);
        Scenario::gate(Settings::default())
            .given(Body::ChangeObserved(change))
            .when(sample::built_in_scan(Vec::new()))
    }

    #[test]
    fn a_deliberate_omission_is_named_and_passes() {
        let gate = gate_with(Content::Repository);
        assert_eq!(gate.delivery().verdict, Verdict::Pass);
        assert_eq!(
            gate.delivery().summary(),
            "3 files, not read: Cargo.lock (lock file), odd (submodule); no checks are configured"
        );
        assert_eq!(gate.delivery().account.as_ref().unwrap().read, 1);
    }

    #[test]
    fn any_other_omission_is_unverified() {
        let gate = gate_with(Content::Unreadable("denied".to_owned()));
        assert_eq!(gate.delivery().verdict, Verdict::Unverified);
        assert!(
            gate.delivery()
                .summary()
                .contains("not read: odd (unreadable)")
        );
    }

    #[test]
    fn a_check_that_is_not_due_is_named_with_the_cause() {
        let test = CheckSpec {
            at: vec![CallSite::Final],
            ..sample::check("test")
        };
        let settings = Settings {
            checks: vec![test],
            ..Settings::default()
        };
        let gate = Scenario::gate(settings.clone()).given_change(&["a.py"]);
        assert_eq!(
            gate.delivery().message,
            "lanelog: pass: 1 file; test not run (only at a final gate)."
        );
        let released = Scenario::gate(settings)
            .under(Rules::FIRST)
            .given_change(&["a.py"]);
        assert_eq!(released.delivery().message, "lanelog: pass.");
    }
}
