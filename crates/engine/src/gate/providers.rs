//! Providers in a gate: whom to ask, what of each answer counts, and which requirements stay unmet.

use std::collections::BTreeSet;

use lanelog_events::{
    Body, Content, Coverage, CoverageStatus, Digest, Enrolment, Evidence, Fact, Family, Grant,
    Level, Need, Place, ProviderAnswered, ProviderNeed, Question, RepoPath, ResultPayload, Row,
    Rules, Seen, SourceName, SourceScope, text,
};

use super::Turn;
use super::sources::Feed;
use crate::provider::authority::{Enrolled, enrolled};
use crate::provider::cap::Cap;
use crate::provider::languages::rules_for;
use crate::provider::stamp::stamp;
use crate::provider::{Judged, fail_class};

fn checkers<'a>(turn: &Turn<'a>) -> impl Iterator<Item = Enrolled<'a>> + use<'a> {
    let site = turn.grant_site();
    let providers = turn.policy.into_iter().flat_map(enrolled);
    providers.filter(move |provider| {
        provider.offers(Family::Check) || provider.grants(site).next().is_some()
    })
}

/// The changed files that policy lets a provider see. ASP has no words for links or submodules.
fn visible(turn: &Turn, provider: &Enrolled) -> Vec<RepoPath> {
    let cap = Cap::of(provider.enrolment);
    let files = turn
        .files
        .iter()
        .filter(|file| matches!(file.content, Content::File(_) | Content::Absent));
    files
        .map(|file| &file.path)
        .filter(|path| cap.allows(path))
        .cloned()
        .collect()
}

/// Whether it has a rule for any of the files that it would be shown.
fn has_rules_for(turn: &Turn, provider: &Enrolled, files: &[RepoPath]) -> bool {
    let is_there = |path: &&RepoPath| {
        turn.file(path)
            .is_none_or(|file| file.content != Content::Absent)
    };
    turn.rules < Rules::PROVIDER_LANGUAGES
        || rules_for(provider.enrolment, files.iter().filter(is_there)).is_some()
}

/// Under another policy, an answer counts only if the same program was shown the same files.
fn answer<'a>(
    turn: &Turn<'a>,
    provider: &Enrolled,
    question: Question,
) -> Option<&'a ProviderAnswered> {
    let terms =
        |pinned: &Enrolment| Digest::of_value(&(pinned.digest, &pinned.read, &pinned.rules));
    let recorded = turn.facts.policy.as_ref()?.providers.get(provider.id)?;
    let mut answers = turn
        .facts
        .answers
        .iter()
        .filter(|_| terms(recorded) == terms(provider.enrolment));
    answers.find(|answer| answer.provider == *provider.id && answer.question == question)
}

/// An inspect provider can widen a check's scope, and never narrow it.
fn impacted<'a>(turn: &Turn<'a>, checker: &Enrolled) -> BTreeSet<&'a RepoPath> {
    let cap = Cap::of(checker.enrolment);
    let files = |provider: Enrolled| match provider
        .hear(turn.repository, answer(turn, &provider, Question::Impact))
        .payload?
    {
        ResultPayload::Impacted(files) => Some(files),
        _ => None,
    };
    let all = turn
        .policy
        .into_iter()
        .flat_map(enrolled)
        .filter_map(files)
        .flatten();
    all.filter(|path| cap.allows(path) && turn.file(path).is_none())
        .collect()
}

pub(super) fn needs(turn: &Turn) -> Vec<Need> {
    let need = |provider: Enrolled, question| {
        if answer(turn, &provider, question).is_some()
            || provider.quarantine(turn.repository).is_some()
        {
            return None;
        }
        let files = visible(turn, &provider);
        let impacted: Vec<RepoPath> = impacted(turn, &provider)
            .into_iter()
            .filter(|_| question == Question::Check)
            .cloned()
            .collect();
        let shown = [&files[..], &impacted].concat();
        let is_concerned = question != Question::Check || has_rules_for(turn, &provider, &shown);
        (!shown.is_empty() && is_concerned).then(|| {
            let files = Fact::new(files);
            let impacted = Fact::new(impacted);
            Need::Provider(ProviderNeed {
                provider: provider.id.clone(),
                question,
                files,
                impacted,
            })
        })
    };
    let is_wanted = checkers(turn).any(|checker| checker.quarantine(turn.repository).is_none());
    let inspectors = turn
        .policy
        .into_iter()
        .flat_map(enrolled)
        .filter(|provider| is_wanted && provider.offers_verb(Question::Impact.word()));
    let impact: Vec<Need> = inspectors
        .filter_map(|provider| need(provider, Question::Impact))
        .collect();
    if impact.is_empty() {
        checkers(turn)
            .filter_map(|provider| need(provider, Question::Check))
            .collect()
    } else {
        impact
    }
}

/// Counts an answer as soon as it is in.
/// Naming a change's impact does not make up for failing to check it.
pub(super) fn absorb(turn: &Turn, answered: &ProviderAnswered) -> Vec<Body> {
    let provider = turn
        .policy
        .into_iter()
        .flat_map(enrolled)
        .find(|provider| *provider.id == answered.provider);
    let provider = provider
        .filter(|provider| answered.question == Question::Check || !provider.offers(Family::Check));
    provider
        .and_then(|provider| provider.count(turn.repository, answered))
        .into_iter()
        .collect()
}

/// What one provider's part in a gate came to.
pub(super) struct Heard<'a> {
    provider: Enrolled<'a>,
    answer: Option<&'a ProviderAnswered>,
    judged: Judged<'a>,
    grants: Vec<&'a Grant>,
    rows: Vec<Row>,
}

pub(super) fn hear<'a>(turn: &Turn<'a>) -> Vec<Heard<'a>> {
    let own = [SourceName::builtin(), SourceName::checks()];
    let scanners = turn.settings.scanners.iter().map(|scanner| &scanner.name);
    let providers = turn
        .policy
        .into_iter()
        .flat_map(|policy| policy.providers.keys());
    let others: Vec<&SourceName> = own
        .iter()
        .chain(scanners)
        .chain(turn.worktree.sources.keys())
        .chain(providers)
        .collect();
    let heard = |provider: Enrolled<'a>, question| {
        let answer = answer(turn, &provider, question);
        let judged = provider.hear(turn.repository, answer);
        let rows = match (judged.payload, answer) {
            (Some(ResultPayload::Diagnostics(diagnostics)), Some(answer)) => {
                let cap = Cap::of(provider.enrolment);
                let is_file = |place: &Place| {
                    turn.file(&place.path).is_some() || matches!(place.seen, Seen::File { .. })
                };
                stamp(
                    provider.id,
                    answer.greeting.as_ref(),
                    diagnostics,
                    &others,
                    &|place| cap.allows(&place.path) && is_file(place),
                )
            }
            _ => Vec::new(),
        };
        Heard {
            provider,
            answer,
            judged,
            grants: provider.grants(turn.grant_site()).collect(),
            rows,
        }
    };
    let inspectors = turn
        .policy
        .into_iter()
        .flat_map(enrolled)
        .filter(|provider| {
            answer(turn, provider, Question::Impact).is_some()
                && checkers(turn).all(|checker| checker.id != provider.id)
        });
    checkers(turn)
        .map(|provider| heard(provider, Question::Check))
        .chain(inspectors.map(|provider| heard(provider, Question::Impact)))
        .collect()
}

impl Heard<'_> {
    pub fn feed(&self) -> Feed<'_> {
        let is_granted = !self.grants.is_empty();
        Feed {
            source: self.provider.id.clone(),
            scope: SourceScope::Tree,
            blocks: is_granted.then_some(Level::Error),
            binding: self.grants.iter().any(|grant| !grant.allow_marks),
            report: None,
            held: false,
            rows: self.rows.iter().map(|row| (row, None)).collect(),
        }
    }

    pub fn evidence(&self) -> Evidence {
        self.provider
            .evidence(&self.grants, self.answer, &self.judged)
    }

    fn coverage(&self, turn: &Turn) -> Coverage {
        let degraded = self.judged.degraded.as_ref();
        let status = degraded.map_or(CoverageStatus::Ok, |degraded| {
            fail_class::coverage(degraded.reason)
        });
        let quarantine = self
            .provider
            .quarantine(turn.repository)
            .filter(|_| status == CoverageStatus::Failed);
        let denied = self
            .answer
            .map(|answer| answer.denied as usize)
            .filter(|denied| *denied > 0);
        let remarks = [
            quarantine.map(|cause| format!("now {cause}")),
            degraded.map(|degraded| degraded.detail.clone()),
            denied.map(|denied| {
                format!(
                    "it was refused {} outside its grant",
                    text::count(denied, "blob")
                )
            }),
            self.answer
                .filter(|answer| answer.unasked > 0)
                .map(|answer| {
                    format!(
                        "it did not ask to see {}",
                        text::count(answer.unasked as usize, "changed file")
                    )
                }),
            (self.answer.is_none() && degraded.is_none()).then(|| {
                let files = visible(turn, &self.provider);
                if files.is_empty() || has_rules_for(turn, &self.provider, &files) {
                    "no changed file is in its grant".to_owned()
                } else {
                    "it has no rule for any changed file".to_owned()
                }
            }),
        ];
        Coverage {
            source: self.provider.id.clone(),
            status,
            detail: Some(remarks.into_iter().flatten().collect::<Vec<_>>().join("; "))
                .filter(|detail| !detail.is_empty()),
            required: !self.grants.is_empty(),
            duration_ms: self.answer.map(|answer| answer.duration_ms),
        }
    }
}

/// Each provider's, and one entry for whatever is required and has no provider to meet it.
pub(super) fn coverage(turn: &Turn, heard: &[Heard]) -> Vec<Coverage> {
    let Some(policy) = turn.policy else {
        return Vec::new();
    };
    let is_granted = |name: &String| {
        heard
            .iter()
            .flat_map(|heard| &heard.grants)
            .any(|grant| grant.requirement == *name)
    };
    let ungranted = policy
        .required
        .iter()
        .filter(|name| !is_granted(name))
        .map(|name| {
            let name = crate::provider::containment::name(name);
            let at = turn.request.call_site;
            format!(
                ".asp/asp.json requires `{name}`, and no provider is granted it at {at}; a person \
                 does that with `lanelog provider grant`"
            )
        });
    let clashes = turn
        .settings
        .scanners
        .iter()
        .filter(|scanner| turn.is_provider(&scanner.name));
    let clashes = clashes.map(|scanner| {
        format!(
            "the scanner `{}` has a provider's id, and was not run",
            scanner.name
        )
    });
    let unmet = policy
        .problem
        .clone()
        .into_iter()
        .chain(ungranted)
        .chain(clashes)
        .map(|detail| Coverage {
            source: SourceName::policy(),
            status: CoverageStatus::Refused,
            detail: Some(detail),
            required: true,
            duration_ms: None,
        });
    heard
        .iter()
        .map(|heard| heard.coverage(turn))
        .chain(unmet)
        .collect()
}
