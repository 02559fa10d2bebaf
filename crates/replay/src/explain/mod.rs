//! Follows a finding through its life, or says what became of a file in each gate.

mod finding;
mod path;

pub use finding::{Explained, of_finding};
use lanelog_events::{
    Delivery, Event, EventType, Finding, Freshness, RepoPath, Seq, SessionId, Surface, Tier,
    Timestamp, Withholding,
};
pub use path::of_path;
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Default, Serialize, JsonSchema)]
pub struct Explanation {
    /// The finding as it was last delivered, when one was asked about.
    pub finding: Option<Finding>,
    /// The file, when one was asked about.
    pub path: Option<RepoPath>,
    pub events: Vec<Entry>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Happening {
    Reported,
    Blocked,
    Advised,
    Moved,
    Demoted,
    Dropped,
    Hidden,
    Inherited,
    Merged,
    Cut,
    Gone,
    Marked,
    MarkCleared,
    Overridden,
    Clean,
    Unread,
    Unchanged,
}

/// One thing that happened, and the event that says so.
#[derive(Serialize, JsonSchema)]
pub struct Entry {
    pub seq: Seq,
    pub session: SessionId,
    pub at: Timestamp,
    #[serde(rename = "type")]
    pub event_type: EventType,
    pub what: Happening,
    pub text: String,
    /// How many later deliveries said the same.
    pub repeats: u32,
}

impl Entry {
    fn new(event: &Event, (what, text): (Happening, String)) -> Self {
        Self {
            seq: event.seq,
            session: event.session,
            at: event.at,
            event_type: event.body.event_type(),
            what,
            text,
            repeats: 0,
        }
    }
}

/// Each finding of a delivery, with why it does not stand if it does not.
fn fates(delivery: &Delivery) -> impl Iterator<Item = (&Finding, Option<&Withholding>)> {
    let withheld = delivery
        .withheld
        .iter()
        .map(|withheld| (&withheld.finding, Some(&withheld.because)));
    delivery
        .findings
        .iter()
        .map(|finding| (finding, None))
        .chain(withheld)
}

fn with_reason(reason: &Option<String>) -> String {
    reason
        .as_ref()
        .map(|reason| format!(": \"{reason}\""))
        .unwrap_or_default()
}

/// Why a finding had its fate in one delivery.
pub fn fate(finding: &Finding, because: Option<&Withholding>) -> (Happening, String) {
    let mark = finding.mark.as_ref().map(|mark| {
        format!(
            "the mark `{}` by {}{}",
            mark.disposition,
            mark.by.as_deref().unwrap_or("lanelog.toml"),
            with_reason(&mark.reason)
        )
    });
    let (what, text) = match (because, finding.surface) {
        (Some(Withholding::Marked), _) => {
            return (
                Happening::Hidden,
                format!("hidden by {}", mark.unwrap_or_default()),
            );
        }
        (Some(Withholding::Ignored { reason }), _) => (
            Happening::Hidden,
            format!("hidden by an [[ignore]]{}", with_reason(reason)),
        ),
        (Some(Withholding::Inherited), _) => (
            Happening::Inherited,
            "counted, not listed: it was there before the change".to_owned(),
        ),
        (Some(Withholding::Dropped), _) => {
            (Happening::Dropped, "dropped: its file is gone".to_owned())
        }
        (Some(Withholding::SaidElsewhere), _) => (
            Happening::Merged,
            "not listed: a secret was reported at the same place".to_owned(),
        ),
        (None, _) if finding.freshness == Freshness::Stale => (
            Happening::Demoted,
            format!(
                "demoted to {}: the cited line is gone, so it is stale",
                finding.tier
            ),
        ),
        (None, surface) => {
            let why = match surface {
                Surface::Secrets if finding.commit.is_some() => {
                    "a commit of the change added this secret"
                }
                Surface::Secrets if finding.freshness == Freshness::Unchecked => {
                    "it is a secret, and nothing shows that it has gone"
                }
                Surface::Secrets => "the secret is in the file",
                Surface::FailedChecks => "the check has not passed since it failed",
                Surface::CriticalVulnerabilities | Surface::BlockingLint => {
                    "its level is one that blocks"
                }
                Surface::PossibleSecrets => "the evidence that it is a secret is weak",
                Surface::UntrackedSecrets => {
                    "git ignores its file, or that is in a nested repository"
                }
                Surface::AdvisoryChecks => {
                    "the failure is known, checks are paused, or the check is not due here"
                }
                Surface::OwnedPaths => "the lane changed a file that it does not own",
                Surface::ProviderBlockers => "a person has allowed its provider to block",
                Surface::HiddenFailures => "the check passes only because its tests were edited",
                _ if finding.tier == Tier::Blocker => "its kind is one that blocks",
                _ => "its kind or level does not block",
            };
            if finding.tier == Tier::Blocker {
                (Happening::Blocked, format!("blocked: {why}"))
            } else {
                (Happening::Advised, format!("advised: {why}"))
            }
        }
    };
    let Some(mark) = mark else {
        return (what, text);
    };
    if finding.mark.as_ref().is_some_and(|mark| mark.proposal) {
        (
            what,
            format!("{text}; {mark} is a proposal until a person repeats it"),
        )
    } else {
        (what, format!("{text}; it has {mark}"))
    }
}

/// Gathers entries, and counts a delivery that only says what the one before it said.
#[derive(Default)]
struct Timeline {
    entries: Vec<Entry>,
    last_said: Vec<(Happening, String)>,
}

impl Timeline {
    fn add(&mut self, event: &Event, happening: (Happening, String)) {
        self.entries.push(Entry::new(event, happening));
        self.last_said.clear();
    }

    fn add_unless_repeated(&mut self, event: &Event, said: Vec<(Happening, String)>) {
        if said == self.last_said {
            for entry in self.entries.iter_mut().rev().take(said.len()) {
                entry.repeats += 1;
            }
        } else {
            self.entries.extend(
                said.iter()
                    .cloned()
                    .map(|happening| Entry::new(event, happening)),
            );
            self.last_said = said;
        }
    }
}
