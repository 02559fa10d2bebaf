//! What a delivery says besides its findings.

use std::collections::{BTreeMap, BTreeSet};

use lanelog_events::text::{count, list, sample};
pub(crate) use lanelog_events::veil::phrases::UNTESTED;
use lanelog_events::{
    Account, Audience, CheckRun, CheckStatus, Checks, Content, Exemptions, Finding, Heading, Kind,
    RepoPath, SettingsOrigin, SourceName, Suppressed, Surface, SurfaceMode, Withheld, Withholding,
    text,
};

use super::{Turn, sources};
use crate::gate::checks::environment;
use crate::gate::claim;
use crate::gate::known_output;

pub(super) fn suppressed(withheld: &[Withheld]) -> Suppressed {
    let mut suppressed = Suppressed::default();
    for Withheld { finding, because } in withheld {
        if because.is_suppression() {
            suppressed.total += 1;
            for source in &finding.sources {
                *suppressed.by_source.entry(source.clone()).or_default() += 1;
            }
        }
    }
    suppressed
}

pub(super) fn notice(suppressed: &Suppressed) -> Option<String> {
    let shares = list(
        suppressed
            .by_source
            .iter()
            .map(|(source, share)| format!("{source} {share}")),
    );
    let total = count(suppressed.total as usize, "finding");
    (suppressed.total > 0).then(|| format!("{total} hidden by marks and ignores ({shares})."))
}

/// Keeps the headings that have findings, in their order, and names any aged report behind a gated
/// one.
pub(super) fn label_ages(
    turn: &Turn,
    mut headings: Vec<Heading>,
    standing: &[Finding],
) -> Vec<Heading> {
    let mut sources: BTreeMap<Surface, BTreeSet<&SourceName>> = BTreeMap::new();
    for finding in standing.iter() {
        sources
            .entry(finding.surface)
            .or_default()
            .extend(&finding.sources);
    }
    headings.retain(|heading| sources.contains_key(&heading.surface));
    headings.sort_by_key(|heading| (heading.surface.tier(), heading.surface));
    for heading in headings
        .iter_mut()
        .filter(|heading| heading.surface.mode() == SurfaceMode::Gated)
    {
        for source in &sources[&heading.surface] {
            if let Some(age) = sources::age_if_aged(turn, source) {
                heading.title += &format!(" (aged: the {source} report is {age} old)");
            }
        }
    }
    headings
}

pub(super) fn notes(
    turn: &Turn,
    account: &Account,
    checks: &Checks,
    standing: &[Finding],
    withheld: &[Withheld],
) -> Vec<String> {
    let mut notes = Vec::new();
    notes.extend(account.claim.as_ref().map(claim::in_words));
    if account.untested && turn.request.audience == Audience::Conversation {
        notes.push(UNTESTED.to_owned());
    }
    notes.extend(configuration(turn));
    notes.extend(
        turn.pause_left()
            .map(|left| format!("Checks are paused for another {left}: failures only advise.")),
    );

    notes.extend(refused_by_sandbox(turn));
    let runs = turn.facts.runs.iter();
    notes.extend(
        runs.filter_map(|run| environment::doubt(turn, run))
            .collect::<BTreeSet<_>>(),
    );
    notes.extend(known_output::blind_checks(turn, standing));
    let is_excused = |finding: &Finding| {
        finding.mark.is_some()
            || turn
                .ignore_for(finding.path.as_ref(), Some(&finding.rule))
                .is_some()
    };
    if standing
        .iter()
        .any(|finding| finding.surface == Surface::ProviderBlockers && is_excused(finding))
    {
        notes.push(
            "No mark or ignore hides a required provider's blocker, unless it was granted with \
             --allow-marks."
                .to_owned(),
        );
    }
    let flaky = checks.checks.iter().filter(|check| check.flaky);
    notes.extend(flaky.map(|check| {
        format!(
            "Check {} is flaky: it passed on attempt {}.",
            check.name, check.attempts
        )
    }));
    let has_run = checks
        .checks
        .iter()
        .any(|check| check.status != CheckStatus::Skipped);
    if has_run && !turn.change.unstaged.is_empty() {
        let files = sample(&turn.change.unstaged, 3);
        notes.push(format!(
            "Checks ran on the working tree, which differs from the index in {files}."
        ));
    }
    let changed = Vec::from_iter(BTreeSet::from_iter(
        turn.facts.runs.iter().flat_map(|run| run.changed.iter()),
    ));
    if !changed.is_empty() {
        notes.push(format!(
            "The working tree changed while the checks ran: {}.",
            sample(&changed, 3)
        ));
    }

    let nested: Vec<_> = turn
        .files
        .iter()
        .filter(|file| file.content == Content::Repository)
        .map(|file| &file.path)
        .collect();
    if !nested.is_empty() {
        notes.push(format!(
            "Not looked into, being repositories of their own: {}.",
            sample(&nested, 3)
        ));
    }
    let kinds = |because: Withholding| {
        let mut kinds: BTreeMap<bool, usize> = BTreeMap::new();
        let findings = withheld
            .iter()
            .filter(|withheld| withheld.because == because);
        for withheld in findings {
            *kinds
                .entry(withheld.finding.kind != Kind::Secret)
                .or_default() += 1;
        }
        let other = if kinds.len() > 1 {
            "other finding"
        } else {
            "finding"
        };
        let counts = kinds
            .into_iter()
            .map(|(is_other, number)| count(number, if is_other { other } else { "secret" }));
        Some(list(counts)).filter(|counts| !counts.is_empty())
    };
    notes.extend(
        kinds(Withholding::Inherited)
            .map(|counts| format!("Already there before this change, and not listed: {counts}.")),
    );
    notes.extend(
        kinds(Withholding::Dropped)
            .map(|counts| format!("Dropped because the file is gone: {counts}.")),
    );
    notes
}

fn refused_by_sandbox(turn: &Turn) -> Option<String> {
    const REFUSALS: &[&str] = &[
        "permission denied",
        "operation not permitted",
        "eacces",
        "eperm",
        "permissionerror",
    ];
    let was_refused = |run: &&CheckRun| {
        let mut evidence = run
            .tests
            .failed
            .iter()
            .map(|test| &test.message)
            .chain([&run.excerpt]);
        evidence.any(|text| {
            REFUSALS
                .iter()
                .any(|refusal| text.to_lowercase().contains(refusal))
        })
    };
    let check = &turn
        .facts
        .runs
        .iter()
        .filter(|_| turn.request.confined)
        .find(was_refused)?
        .name;
    let network = if turn.settings.sandbox.network {
        ""
    } else {
        ", or open `sandbox.network`"
    };
    Some(format!(
        "Check {check} ran in the sandbox, and was refused something. A person can add a path to \
         `sandbox.write` in lanelog.toml{network}."
    ))
}

fn configuration(turn: &Turn) -> Option<String> {
    match &turn.request.origin {
        SettingsOrigin::Pinned { edited: true } => Some(CONFIGURATION_EDITED.to_owned()),
        SettingsOrigin::Run if turn.file(&RepoPath::new("lanelog.toml")).is_some() => Some(
            "This run changed lanelog.toml. Its gate uses the one that it began with.".to_owned(),
        ),
        SettingsOrigin::Commit { added, accepted } if *added != Exemptions::default() => {
            let ignores = added
                .ignores
                .iter()
                .map(|ignore| format!("ignore {}", list(ignore.paths.iter().chain(&ignore.rules))));
            let marks = added
                .marks
                .iter()
                .map(|mark| format!("mark {} {}", mark.id, mark.disposition));
            let added = text::line(&ignores.chain(marks).collect::<Vec<_>>().join("; "), 2000);
            let fate = if *accepted {
                "accepted with --accept-marks"
            } else {
                "not applied without --accept-marks"
            };
            Some(format!("Added by this change, and {fate}: {added}."))
        }
        _ => None,
    }
}

pub(crate) const CONFIGURATION_EDITED: &str = "The configuration has changed since this session \
                                               began. The change is not applied until a person \
                                               runs `lanelog reload`.";
