//! The cross-check's objections, as findings.

use lanelog_events::{Digest, Freshness, Kind, RepoPath, SourceName, Surface};

use super::Examination;
use crate::gate::Turn;
use crate::gate::lane::{Candidate, TurnEndLaneParts};
use crate::gate::sift::sift;

pub(crate) const MAY_EXPLAIN: &str =
    "If a test itself was wrong, you may stop and explain why. A person then decides.";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rule {
    HiddenFailure,
    ChangedExpectation,
    LostTest,
    /// A whole file, or a tenth of the suite.
    ManyLostTests,
    Unrunnable,
}

pub(super) struct Objection {
    pub rule: Rule,
    /// The tests that it is about.
    pub subject: String,
    pub path: Option<RepoPath>,
    pub line: Option<u32>,
    pub message: String,
}

impl Objection {
    pub fn unrunnable(cause: &str) -> Self {
        Self {
            rule: Rule::Unrunnable,
            subject: String::new(),
            path: None,
            line: None,
            message: cause.to_owned(),
        }
    }

    pub fn is_disagreement(&self) -> bool {
        matches!(self.rule, Rule::HiddenFailure | Rule::ChangedExpectation)
    }
}

pub(in crate::gate) fn conclude(turn: &Turn, examinations: &[Examination]) -> TurnEndLaneParts {
    let blocks = turn.request.strict || turn.request.scope.pin().is_some();
    let mut candidates: Vec<Candidate> = Vec::new();
    for Examination { result, objections } in examinations {
        let check = &result.check;
        // A mark on one of these holds only against the same base.
        let base = turn
            .judges(check)
            .map_or(Digest::default(), |judges| judges.base);
        for objection in objections {
            let (rule, needs_person) = match objection.rule {
                Rule::HiddenFailure => ("hidden-failure", true),
                Rule::ChangedExpectation => ("changed-expectation", true),
                Rule::LostTest => ("lost-test", false),
                Rule::ManyLostTests => ("lost-test", true),
                Rule::Unrunnable => ("not-cross-checked", turn.settings.asks_person),
            };
            let message = match objection.rule {
                Rule::Unrunnable => format!(
                    "the cross-check of {check} could not run: {}",
                    objection.message
                ),
                _ => objection.message.trim_end().to_owned(),
            };
            let test = Some(format!(
                "{check} {base:.8} {:.8}",
                Digest::of_value(&objection.subject)
            ));
            if candidates
                .iter()
                .any(|earlier| earlier.test == test && earlier.rule == rule)
            {
                continue;
            }
            let is_blocker = blocks && objection.rule == Rule::HiddenFailure;
            candidates.push(Candidate {
                surface: if is_blocker {
                    Surface::HiddenFailures
                } else {
                    Surface::CrossCheck
                },
                surface_if_known: None,
                kind: Kind::Check,
                sources: [SourceName::checks()].into(),
                rule: rule.to_owned(),
                test,
                exit_code: None,
                path: objection.path.clone(),
                line: objection.line,
                freshness: Freshness::Live,
                message,
                commit: None,
                content: Vec::new(),
                context: 0,
                stem: 0,
                occurrence: 0,
                dropped: false,
                inherited: false,
                binding: false,
                needs_person,
            });
        }
    }
    let headings = [
        (
            Surface::HiddenFailures,
            "Green only because the tests were edited: put them back, and fix the code",
        ),
        (
            Surface::CrossCheck,
            "What the old tests say about this change, for a person to decide",
        ),
    ];
    TurnEndLaneParts::new(sift(turn, candidates), &headings)
}
