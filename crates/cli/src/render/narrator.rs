//! Turns events into the lines of a story, for `show` and for a run that is being watched.

use lanelog_events::store::Record;
use lanelog_events::{
    AgentEnding, AgentFinished, Assignment, Body, ChangedFile, Content, Delivery, Edge, EditedFile,
    Event, Fact, FileStatus, InputSupplied, Refers, RepoPath, Seq, Stopper, Submitted, Task,
    TaskRequested, TextRef, ToolUsed, Usage, Verdict, text,
};
use lanelog_host::Result;
use serde::Serialize;

use crate::output::{Output, bold, dim, local_time, plain, toned};
use crate::render::{delivery, label_in_words, summary, work};

const WORDS_SHOWN: usize = 400;
/// It may end in a command, which must be whole.
const LONGEST_NOTICE: usize = 4000;
const FILES_SHOWN: usize = 12;
const FINDINGS_SHOWN: usize = 5;

#[derive(Serialize)]
pub struct Line {
    pub seq: Seq,
    pub label: &'static str,
    pub text: String,
    /// The stored text that it quotes, which `gc --purge` takes.
    stored: Option<TextRef>,
}

#[derive(Default)]
pub struct Narrator {
    /// Those of the newest delivery.
    files: Fact<Vec<ChangedFile>>,
    round: u32,
    /// The stretch that was observed last.
    edited: Fact<Vec<EditedFile>>,
    /// Snapshots tell which files changed, so the deliveries need not.
    has_snapshots: bool,
}

fn words(record: &dyn Record, text: Option<TextRef>) -> Result<Option<String>> {
    text.map(|text| {
        Ok(record
            .text(text)?
            .unwrap_or("(purged, or left out)".to_owned()))
    })
    .transpose()
}

/// The files that differ between two deliveries of one session.
fn changes(before: &[ChangedFile], after: &[ChangedFile]) -> Vec<String> {
    let find = |files: &[ChangedFile], path: &RepoPath| {
        files.binary_search_by(|file| file.path.cmp(path)).ok()
    };
    let changed = after.iter().filter_map(|file| {
        match find(before, &file.path).map(|index| &before[index]) {
            Some(earlier) if earlier.content == file.content => None,
            Some(_) if file.content != Content::Absent => Some(format!("{} (modified)", file.path)),
            _ => Some(format!("{} ({})", file.path, file.status)),
        }
    });
    let undone = before
        .iter()
        .filter(|file| find(after, &file.path).is_none());
    changed
        .chain(undone.map(|file| {
            format!(
                "{} ({})",
                file.path,
                if file.status == FileStatus::Added {
                    "removed"
                } else {
                    "restored"
                }
            )
        }))
        .collect()
}

impl Narrator {
    /// The number of the turn or round that this event begins.
    pub fn turn(&mut self, event: &Event) -> Option<u32> {
        let number = event
            .body
            .turn_number()
            .filter(|number| *number != self.round)?;
        self.round = number;
        Some(number)
    }

    /// Takes note of an event whose lines nobody wants.
    pub fn skip(&mut self, event: &Event) {
        self.turn(event);
        if let Body::WorkObserved(observed) = &event.body {
            self.has_snapshots |= observed.edge == Edge::Start;
        }
    }

    /// Loads the facts of an event that it has something to say of.
    pub fn lines(&mut self, record: &dyn Record, event: &Event) -> Result<Vec<Line>> {
        let told = || {
            record
                .load(&event.body)
                .map(|()| Some(summary(&event.body)))
        };
        let lines = match &event.body {
            Body::ConversationPinned(_) | Body::RunRequested(_) => vec![("began", told()?)],
            Body::PromptSubmitted(prompt) if !prompt.echo => {
                vec![(
                    "asked",
                    words(record, prompt.text)?.or(Some("(not recorded)".to_owned())),
                )]
            }
            Body::RequestAccepted(Submitted { request: text, .. })
            | Body::InputSupplied(InputSupplied { input: text, .. }) => {
                vec![("asked", words(record, Some(*text))?)]
            }
            Body::ApprovalAnswered(answer) => vec![("asked", words(record, answer.feedback)?)],
            Body::TurnEnded(stop) => vec![
                ("said", words(record, stop.last_words)?),
                (
                    "stopped",
                    told()?.filter(|_| stop.stopper != Stopper::Agent),
                ),
            ],
            Body::AgentFinished(AgentFinished {
                ending,
                words,
                ignored,
                ..
            }) => {
                let left = format!("no commit can hold {}", text::sample(ignored, FILES_SHOWN));
                vec![
                    (
                        "said",
                        Some(words.clone()).filter(|words| !words.is_empty()),
                    ),
                    ("agent", told()?.filter(|_| *ending != AgentEnding::Done)),
                    ("worktree", Some(left).filter(|_| !ignored.is_empty())),
                ]
            }
            Body::Delivered(delivery) => {
                let verdict = told()?;
                let changed = changes(
                    &std::mem::replace(&mut self.files, delivery.files.clone()),
                    &delivery.files,
                );
                vec![
                    (
                        "changed",
                        (!changed.is_empty() && !self.has_snapshots)
                            .then(|| text::sample(&changed, FILES_SHOWN)),
                    ),
                    ("gate", verdict),
                ]
            }
            Body::WorkObserved(observed) => {
                record.load(&event.body)?;
                self.has_snapshots |= observed.edge == Edge::Start;
                self.edited = observed
                    .stretch
                    .as_ref()
                    .map(|stretch| stretch.files.clone())
                    .unwrap_or_default();
                let not_kept = format!(
                    "too large for a snapshot: {}",
                    text::sample(&observed.not_kept, FILES_SHOWN)
                );
                vec![
                    (
                        "not kept",
                        Some(not_kept).filter(|_| !observed.not_kept.is_empty()),
                    ),
                    ("told you", work::notice(event)),
                ]
            }
            Body::WorkAttributed(attributed) => {
                record.load(&event.body)?;
                let (label, files) = work::edits(&self.edited, attributed, event.session);
                vec![
                    (label, Some(files).filter(|_| !self.edited.is_empty())),
                    ("told you", work::notice(event)),
                ]
            }
            Body::UndoRequested(_) => vec![("undone", told()?)],
            Body::HookAnswered(answer) => vec![
                ("hook", told()?.filter(|_| answer.to_agent.is_some())),
                ("told you", answer.to_person.clone()),
            ],
            Body::ToolUsed(ToolUsed {
                refused_by: Some(_),
                ..
            })
            | Body::GuardAnswered(_) => {
                vec![("guard", told()?)]
            }
            Body::ToolCallStarted(_) => vec![("tool", told()?)],
            Body::ModelCallFinished(call) if call.whole_round && call.usage != Usage::default() => {
                vec![("usage", told()?)]
            }
            Body::TaskRequested(TaskRequested {
                task:
                    Task::Agent(Assignment {
                        not_before: Some(_),
                        ..
                    }),
            }) => vec![("waits", told()?)],
            Body::SandboxRunStarted(_) | Body::TrialFinished(_) => vec![("check", told()?)],
            Body::ApprovalRequested(_) | Body::ApprovalResolved(_) => vec![("approval", told()?)],
            Body::EditProposed(_) | Body::EditRefused(_) | Body::EditWritten(_) => {
                vec![("edit", told()?)]
            }
            Body::PolicyChangeRequested(_)
            | Body::ProviderHealthChanged(_)
            | Body::InspectAnswered(_) => {
                vec![("provider", told()?)]
            }
            Body::WorktreePrepared(_) => {
                vec![("worktree", told()?.filter(|words| !words.is_empty()))]
            }
            Body::LaneChanged(_) | Body::LaneDefined(_) | Body::LaneRemoved(_) => {
                vec![("lane", told()?)]
            }
            Body::PlanRevised(_)
            | Body::PlanDrafted(_)
            | Body::LayerConcluded(_)
            | Body::RepairOpened(_) => {
                vec![("plan", told()?)]
            }
            Body::MergeAllowed(_) => vec![("merged", told()?)],
            Body::BudgetWarning(_) => vec![("budget", told()?)],
            Body::Closed(_) => vec![("closed", told()?)],
            Body::Interrupted(_) | Body::CommandRefused(_) => vec![("lanelog", told()?)],
            Body::ConversationEnded(_) => vec![("ended", Some(local_time(event.at)))],
            Body::IngestRequested(_)
            | Body::MarkSet(_)
            | Body::MarkCleared(_)
            | Body::PauseChanged(_)
            | Body::SettingsReloaded(_)
            | Body::TextsPurged(_)
            | Body::LogSalvaged(_) => vec![(event.body.event_type().word(), told()?)],
            _ => Vec::new(),
        };
        let stored = |label| {
            event
                .body
                .references()
                .texts
                .pop()
                .filter(|_| ["asked", "said"].contains(&label))
        };
        Ok(lines
            .into_iter()
            .filter_map(|(label, text)| {
                Some(Line {
                    seq: event.seq,
                    label,
                    text: text?,
                    stored: stored(label),
                })
            })
            .collect())
    }

    /// Prints an event of a run as it happens. The request is on the screen already, and the
    /// closure follows in full.
    pub fn narrate(&mut self, record: &dyn Record, event: &Event, out: &mut Output) -> Result<()> {
        if let Some(round) = self.turn(event) {
            out.line([bold(format!("Round {round}"))]);
        }
        let delivery = event.delivery().map(|(_, delivery)| delivery);
        for mut line in self.lines(record, event)? {
            if !["asked", "closed"].contains(&line.label) {
                line.stored = None;
                line.print(out, delivery, WORDS_SHOWN);
            }
        }
        Ok(())
    }
}

impl Line {
    pub const USUAL_LENGTH: usize = WORDS_SHOWN;

    pub fn print(&self, out: &mut Output, delivery: Option<&Delivery>, length: usize) {
        const INDENT: &str = "              ";
        let Self {
            seq,
            label,
            text,
            stored,
        } = self;
        let Some(delivery) = delivery.filter(|_| *label == "gate") else {
            let stored = stored
                .map(|text| format!("  text {:.8}", text.0))
                .unwrap_or_default();
            // Nothing has checked what an agent says.
            let label = match *label {
                "said" => "claimed",
                other => label_in_words(other),
            };
            return out.line([
                dim(format!("  {label:<9} ")),
                plain(text::line(
                    text,
                    if label == "told you" {
                        length.max(LONGEST_NOTICE)
                    } else {
                        length
                    },
                )),
                dim(stored),
            ]);
        };
        out.line([
            dim(format!("  {label:<9} ")),
            toned(delivery.verdict, text),
            dim(format!("  #{seq}")),
        ]);
        out.table(
            INDENT,
            delivery
                .findings
                .iter()
                .take(FINDINGS_SHOWN)
                .map(delivery::row)
                .collect(),
        );
        if delivery.verdict == Verdict::Blocked {
            out.line([dim(format!("{INDENT}{}", delivery.summary()))]);
        }
        let gaps = delivery.gaps();
        for note in gaps.iter().chain(&delivery.notes).chain(&delivery.notice) {
            out.line([dim(format!("{INDENT}{note}"))]);
        }
    }
}
