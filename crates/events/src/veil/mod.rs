//! What an event looks like once it leaves the machine. `docs/sharing.md` lists what remains.
//!
//! Every text is withheld unless the table here says otherwise, so a new field is private until
//! somebody decides. To veil a value twice changes nothing, which lets a shared record replay.

mod paths;
pub mod phrases;
mod serializer;

use std::borrow::Cow;

use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};

use self::paths::{ELISION, without_absolute_paths};
use self::phrases::only_phrases;
use self::serializer::Veiled;
use crate::fact::Unfolded;
use crate::layout::write_onto;
use crate::{
    Body, Delivery, Digest, Finding, FindingId, InLayout, LAYOUT, LayerName, LayerSeen, Lineage,
    Remark, Surface,
};

/// What stands in place of a text that did not leave.
pub const WITHHELD: &str = "(not shared)";

const VALUE_DIGITS: usize = 16;
const STEM_DIGITS: usize = 8;

/// The type that holds a text, and its field or variant there.
#[derive(Clone, Copy)]
struct Spot {
    owner: &'static str,
    field: &'static str,
}

impl Spot {
    const NOWHERE: Self = Self {
        owner: "",
        field: "",
    };
    /// The name of a variable or a model.
    const MAP_KEY: Self = Self {
        owner: "map",
        field: "key",
    };
}

enum Treatment {
    Kept,
    WithoutPaths,
    /// The engine tells by it whether two runs had the same environment.
    Digested,
    /// Only its length is kept, since that decides how many findings fit into a message.
    Masked,
    /// Masked, behind the stem that it gives to a finding's id.
    Stemmed,
    OnlyPhrases,
    /// A report may cite a file outside the repository.
    Path,
    Withheld,
}

fn treatment(Spot { owner, field }: Spot) -> Treatment {
    match (owner, field) {
        ("RepoPath", _) => Treatment::Path,

        // Names, and patterns for paths in the repository.
        (
            "map" | "AgentName" | "CheckName" | "LaneId" | "Oid" | "PlanId" | "SourceName"
            | "WorktreeId" | "Ignore",
            _,
        ) if field != "reason" => Treatment::Kept,
        (
            "ApprovalRule" | "CheckSpec" | "ScannerSpec",
            "paths" | "except" | "judges" | "config_paths",
        )
        | ("LaneSpec" | "LaneTerms", "owns" | "shared")
        | ("GateRequest", "owned")
        | ("SharedFiles", "globs")
        | ("Enrolment", "read")
        | ("WorktreeSettings", "copy")
        | ("Outlook", "busy") => Treatment::Kept,

        // What a person has configured, or given as a reason.
        (
            "AgentSpec" | "CheckSpec" | "ScannerSpec" | "Enrolment" | "Grant" | "Expectation"
            | "SharedFiles" | "SandboxSettings" | "WorktreeSettings" | "ApprovalPolicy"
            | "SharedMark" | "Scope" | "Workplace" | "Berth" | "LaneTerms" | "LaneSpec",
            _,
        ) => {
            if field == "env" {
                Treatment::Digested
            } else {
                Treatment::WithoutPaths
            }
        }
        ("Mark" | "MarkRequested" | "AppliedMark" | "Ignore", "reason")
        | ("Withholding", "ignored")
        | ("GateRequest", "skip_reason")
        | ("GuardAnswered", "overridden")
        | ("ProviderPolicy", "repository" | "required")
        | ("CheckResult" | "WitnessedCheck", "command") => Treatment::WithoutPaths,

        // Who, with which program, and about which rule, test or package.
        (
            "Actor" | "Environment" | "AgentReport" | "AgentIdentified" | "Greeting" | "Package"
            | "Authority" | "Subject" | "Sighting" | "Stopper" | "TestResults" | "TestFate"
            | "OldTest" | "ModelCallStarted" | "ModelCallFinished" | "TranscriptRead",
            _,
        )
        | ("Finding" | "Row", "rule")
        | ("FailedTest", "name")
        | ("TouchedJudges", "new_tests")
        | ("TrialNeed", "related")
        | ("AppliedMark", "by")
        | ("Evidence", "identity")
        | ("ProviderResult", "config_digest" | "reserved_keys")
        | ("InspectAnswered", "verb")
        | ("Outlook", "logged_out")
        | ("ToolCallStarted", "tool")
        | ("ToolCallStarted" | "ToolCallFinished" | "MarkRequested", "id")
        | ("ApprovalAnswered", "approval_id")
        | ("ApprovalResolved", "policy")
        | ("Assignment", "conversation")
        | ("Deliverable" | "LayerObserved" | "LayerConcluded", "branch")
        | ("PromptSubmitted" | "TurnStarted" | "TurnEnded", "turn") => Treatment::WithoutPaths,

        // The engine's own words, which quote nothing.
        ("Account" | "Approval" | "Witness", "summary")
        | ("CheckResult", "detail")
        | ("CrossCheck", "proof")
        | ("Heading", "title")
        | ("Delivery", "notice") => Treatment::WithoutPaths,

        ("HookAnswered", "to_person")
        | ("Passage", "gate")
        | ("LaneChanged", "reason")
        | ("Outlook", "halt") => Treatment::OnlyPhrases,
        ("CheckRun", "excerpt") | ("FailedTest", "message") | ("Remarks", "unfamiliar") => {
            Treatment::Masked
        }
        ("Row", "message") => Treatment::Stemmed,
        _ => Treatment::Withheld,
    }
}

fn veil_text(spot: Spot, text: &str) -> Cow<'_, str> {
    let is_digest = || {
        let digits = text.strip_prefix(ELISION).unwrap_or_default();
        digits.len() == VALUE_DIGITS && digits.bytes().all(|digit| digit.is_ascii_hexdigit())
    };
    match treatment(spot) {
        _ if text.is_empty() => text.into(),
        Treatment::Kept => text.into(),
        Treatment::WithoutPaths => without_absolute_paths(text),
        Treatment::Digested if is_digest() => text.into(),
        Treatment::Digested => {
            format!("{ELISION}{:.VALUE_DIGITS$}", Digest::of(text.as_bytes())).into()
        }
        Treatment::Masked => masked(text.chars()).into(),
        Treatment::Stemmed => {
            let rest = masked(text.chars().skip(STEM_DIGITS + 1));
            format!("{ELISION}{:0STEM_DIGITS$x}{rest}", stem_of(text)).into()
        }
        Treatment::OnlyPhrases => only_phrases(text),
        Treatment::Path if text.starts_with('/') => without_absolute_paths(text),
        Treatment::Path => text.into(),
        Treatment::Withheld => WITHHELD.into(),
    }
}

fn masked(characters: impl Iterator<Item = char>) -> String {
    let mask = |character| if character == '\n' { '\n' } else { '*' };
    characters.map(mask).collect()
}

/// What a text gives to the id of a finding that cites no line, whether it is veiled or not.
pub fn stem_of(text: &str) -> u32 {
    let digits = text
        .strip_prefix(ELISION)
        .map(|rest| rest.trim_end_matches(['*', '\n']));
    let digits = digits.filter(|digits| digits.len() == STEM_DIGITS);
    let carried = digits.and_then(|digits| u32::from_str_radix(digits, 16).ok());
    carried.unwrap_or(Digest::of(text.as_bytes()).short() as u32)
}

/// The same remark on the same file has the same id in every candidate, so its mark holds. A
/// veiled one has that id in place of its words.
pub fn id_of(remark: &Remark) -> FindingId {
    let carried = remark
        .message
        .strip_prefix(ELISION)
        .and_then(|id| id.parse().ok());
    let seed = (LayerName::Reader.id_tag(), &remark.path, &remark.message);
    carried.unwrap_or(FindingId::from_digest(&Digest::of_value(&seed)))
}

/// The stored form of a veiled value, with each loaded fact inside it.
fn veiled_bytes(value: &impl Serialize) -> Vec<u8> {
    write_onto(
        Vec::new(),
        &Veiled {
            value,
            spot: Spot::NOWHERE,
        },
    )
}

/// A value as it would leave. A fact that is not loaded stays as it is.
pub fn veiled<T: Serialize + DeserializeOwned>(value: &T) -> T {
    let _in_layout = InLayout::enter(LAYOUT);
    let _unfolded = Unfolded::enter();
    postcard::from_bytes(&veiled_bytes(value)).expect("a text may hold any words")
}

/// An event's data alone.
struct Data<'a>(&'a Body);

impl Serialize for Data<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize_data(serializer)
    }
}

/// An event's data as it would leave. Its findings and lineages must be loaded.
pub fn veiled_body(body: &Body) -> Body {
    let veiled = {
        let _in_layout = InLayout::enter(LAYOUT);
        let _unfolded = Unfolded::enter();
        Body::decode(body.event_type(), LAYOUT, &veiled_bytes(&Data(body)))
    };
    let mut veiled = veiled.expect("a text may hold any words");
    match (&mut veiled, body) {
        (Body::Delivered(veiled), Body::Delivered(delivery)) => {
            // Even how many there are depends on what checks have printed.
            veiled.notes.clear();
            name_failures(veiled, delivery);
        }
        (Body::LayerObserved(veiled), Body::LayerObserved(observed)) => {
            if let (LayerSeen::Read(Some(veiled)), LayerSeen::Read(Some(remarks))) =
                (&mut veiled.seen, &observed.seen)
            {
                for (veiled, remark) in veiled.iter_mut().zip(remarks) {
                    veiled.message = format!("{ELISION}{}", id_of(remark));
                }
            }
        }
        (Body::WorkObserved(observed), _) => {
            if let Some(stretch) = &mut observed.stretch {
                // The engine asks only whether there is any.
                stretch.lineages = stretch
                    .lineages
                    .iter()
                    .take(1)
                    .map(Lineage::blank)
                    .collect();
            }
        }
        _ => {}
    }
    veiled
}

/// The first line of a check's finding is the engine's own, and names the test.
fn name_failures(veiled: &mut Delivery, delivery: &Delivery) {
    let named = |(veiled, finding): (&Finding, &Finding)| {
        let mut veiled = veiled.clone();
        if let Surface::FailedChecks
        | Surface::AdvisoryChecks
        | Surface::HiddenFailures
        | Surface::CrossCheck = finding.surface
        {
            let first_line = finding.message.lines().next().unwrap_or_default();
            veiled.message = without_absolute_paths(first_line).into_owned();
        }
        veiled
    };
    if !delivery.findings.is_empty() {
        let pairs = veiled.findings.iter().zip(delivery.findings.iter());
        veiled.findings = pairs.map(named).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{AnyFact, Fact, FailedTest, InputRequested, WorktreeSettings};

    #[test]
    fn a_text_that_the_table_does_not_name_is_withheld() {
        let asked = |question: &str| {
            Body::InputRequested(InputRequested {
                question: question.to_owned(),
            })
        };
        assert_eq!(veiled_body(&asked("Which database?")), asked(WITHHELD));
    }

    #[test]
    fn a_variable_keeps_its_name_and_tells_values_apart() {
        let with = |value: &str| {
            veiled(&WorktreeSettings {
                env: [("MODE".to_owned(), value.to_owned())].into(),
                ..WorktreeSettings::default()
            })
        };
        assert!(!with("staging").env["MODE"].contains("staging"));
        assert_ne!(with("staging"), with("live"));
        assert_eq!(veiled(&with("staging")), with("staging"));
    }

    #[test]
    fn a_large_fact_is_veiled_too() {
        let failed = |message: &str| {
            let test = FailedTest {
                name: "adds".to_owned(),
                path: None,
                line: None,
                message: message.to_owned(),
            };
            Fact::new(vec![test; 2000])
        };
        assert!(failed("no\n4").beside().is_some());
        assert_eq!(veiled(&failed("no\n4")), failed("**\n*"));
    }
}
