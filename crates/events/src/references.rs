//! Which facts and texts each part of the vocabulary names.

use crate::{
    Account, AnyFact, Approval, Artifact, Body, Change, CheckNeed, CheckResult, CheckRun,
    CheckStanding, CheckTrial, Checks, ConversationPinned, Deliverable, Delivery, EditProposed,
    Envelope, Fact, GateRequest, IngestRequested, InspectAnswered, JudgesObserved, KnownOutput,
    Mark, Need, Passage, PathsNeed, PathsObserved, PlanProposed, ProviderAnswered, ProviderNeed,
    Remarks, Report, RunTerms, Scan, ScanNeed, ScanOutcome, Scope, SecretsScanned,
    SettingsReloaded, SourceScanned, SourceState, Stretch, Submitted, Task, TaskRequested, TextRef,
    TrialKept, TrialNeed, Unsettled,
};

/// The facts and texts that a value names.
#[derive(Default)]
pub struct References<'a> {
    pub facts: Vec<&'a dyn AnyFact>,
    pub texts: Vec<TextRef>,
}

/// Something that holds facts or names texts.
pub trait Refers {
    fn refer<'a>(&'a self, to: &mut References<'a>);

    fn references(&self) -> References<'_> {
        let mut references = References::default();
        self.refer(&mut references);
        references
    }
}

/// Implements [`Refers`] for structs, through the fields listed.
#[macro_export]
macro_rules! refers {
    ($($name:ty { $($field:ident),+ })+) => {$(
        impl $crate::Refers for $name {
            fn refer<'a>(&'a self, to: &mut $crate::References<'a>) {
                $($crate::Refers::refer(&self.$field, to);)+
            }
        }
    )+};
}

impl<T: serde::Serialize + serde::de::DeserializeOwned> Refers for Fact<T> {
    fn refer<'a>(&'a self, to: &mut References<'a>) {
        if self.beside().is_some() {
            to.facts.push(self);
        }
    }
}

impl Refers for TextRef {
    fn refer<'a>(&'a self, to: &mut References<'a>) {
        to.texts.push(*self);
    }
}

impl<T: Refers> Refers for Option<T> {
    fn refer<'a>(&'a self, to: &mut References<'a>) {
        if let Some(item) = self {
            item.refer(to);
        }
    }
}

impl<T: Refers> Refers for Box<T> {
    fn refer<'a>(&'a self, to: &mut References<'a>) {
        T::refer(self, to);
    }
}

impl<T: Refers> Refers for Vec<T> {
    fn refer<'a>(&'a self, to: &mut References<'a>) {
        for item in self {
            item.refer(to);
        }
    }
}

impl<K, T: Refers> Refers for std::collections::BTreeMap<K, T> {
    fn refer<'a>(&'a self, to: &mut References<'a>) {
        for item in self.values() {
            item.refer(to);
        }
    }
}

impl<K, T: Refers> Refers for (K, T) {
    fn refer<'a>(&'a self, to: &mut References<'a>) {
        self.1.refer(to);
    }
}

refers! {
    GateRequest { scope, settings }
    ScanNeed { files }
    PathsNeed { queries }
    CheckNeed { files, known_remarks }
    TrialNeed { files }
    CheckTrial { need, run }
    TrialKept { trial }
    JudgesObserved { checks }
    Change { files, unstaged }
    SecretsScanned { hits }
    Report { rows }
    Scan { report, covered }
    SourceState { ingested, held, scanned }
    SourceScanned { outcome }
    IngestRequested { outcome, settings }
    PathsObserved { sights }
    CheckRun { output, tests, changed, remarks }
    Remarks { digests }
    KnownOutput { remarks, files }
    Mark { output }
    CheckStanding { run, files }
    CheckResult { output }
    Checks { checks }
    Delivery { files, findings, withheld, checks, account }
    Account { omitted }
    Unsettled { pin, settings, secrets, files }
    ConversationPinned { pin, settings }
    SettingsReloaded { settings }
    RunTerms { settings }
    Submitted { request, pin }
    Artifact { hash, files }
    Approval { artifact }
    Deliverable { files }
    PlanProposed { change, briefs, summary }
    ProviderNeed { files, impacted }
    ProviderAnswered { reply }
    InspectAnswered { policy, answers, results }
    EditProposed { policy, answer, targets, gate }
    Envelope { deliverable, findings, approval }
    Stretch { files, lineages }
}

impl Refers for Scope {
    fn refer<'a>(&'a self, to: &mut References<'a>) {
        if let Some(pin) = self.pin() {
            pin.refer(to);
        }
    }
}

impl Refers for ScanOutcome {
    fn refer<'a>(&'a self, to: &mut References<'a>) {
        if let Self::Reported(report) = self {
            report.refer(to);
        }
    }
}

impl Refers for Need {
    fn refer<'a>(&'a self, to: &mut References<'a>) {
        match self {
            Self::Change | Self::Secrets | Self::Judges => {}
            Self::Scan(need) => need.refer(to),
            Self::Paths(need) => need.refer(to),
            Self::Check(need) => need.refer(to),
            Self::Provider(need) => need.refer(to),
            Self::Trial(need) => need.refer(to),
        }
    }
}

impl Refers for Body {
    // No wildcard: a new event type must say what it names.
    fn refer<'a>(&'a self, to: &mut References<'a>) {
        match self {
            Self::GateRequested(data) | Self::GateOpened(data) => data.refer(to),
            Self::EffectRequested(data) => data.need.refer(to),
            Self::ChangeObserved(data) => data.refer(to),
            Self::SecretsScanned(data) => data.refer(to),
            Self::SourceScanned(data) => data.refer(to),
            Self::PathsObserved(data) => data.refer(to),
            Self::CheckFinished(data) => data.refer(to),
            Self::TrialFinished(data) => data.refer(to),
            Self::TrialKept(data) => data.refer(to),
            Self::JudgesObserved(data) => data.refer(to),
            Self::CheckStandingChanged(data) => data.standing.refer(to),
            Self::Delivered(data) => data.refer(to),
            Self::SightingsUpdated(data) => data.sightings.refer(to),
            Self::TestsListed(data) => data.tests.refer(to),
            Self::MarkSet(data) => data.refer(to),
            Self::IngestRequested(data) => data.refer(to),
            Self::SourceUpdated(data) => data.state.refer(to),
            Self::ConversationPinned(data) => data.refer(to),
            Self::PromptSubmitted(data) => data.text.refer(to),
            Self::TurnEnded(data) => data.last_words.refer(to),
            Self::UnsettledChanged(data) => data.unsettled.refer(to),
            Self::ReloadRequested(data) => data.settings.refer(to),
            Self::SettingsReloaded(data) => data.refer(to),
            Self::RunRequested(data) => data.refer(to),
            Self::Submitted(data) | Self::RequestAccepted(data) => data.refer(to),
            Self::ApprovalAnswered(data) => data.feedback.refer(to),
            Self::InputSupplied(data) => data.input.refer(to),
            Self::TaskRequested(TaskRequested {
                task: Task::Agent(assignment),
            }) => to
                .texts
                .extend(assignment.brief.iter().filter_map(Passage::text)),
            Self::AgentFinished(data) => data.transcript.refer(to),
            Self::ArtifactObserved(data) => data.refer(to),
            Self::ApprovalRequested(data) => data.approval.refer(to),
            Self::Settled(data) => data.files.refer(to),
            Self::Closed(data) => data.result.refer(to),
            Self::PolicyObserved(data) => data.refer(to),
            Self::ProviderAnswered(data) => data.refer(to),
            Self::InspectAnswered(data) => data.refer(to),
            Self::EditProposed(data) => data.refer(to),
            Self::WorktreePrepared(data) => data.output.refer(to),
            Self::PlanProposed(data) => data.refer(to),
            Self::PlanDrafted(data) => data.spec.refer(to),
            Self::LaneDefined(data) => data.spec.brief.refer(to),
            Self::LayerObserved(data) => data.output.refer(to),
            Self::LayerConcluded(data) => data.layer.output.refer(to),
            Self::WorkObserved(data) => data.stretch.refer(to),
            Self::WorkAttributed(data) => data.discarded.refer(to),
            Self::UndoRequested(data) => data.files.refer(to),
            Self::SessionStarted(_)
            | Self::RulesAdopted(_)
            | Self::EdgePassed(_)
            | Self::TranscriptRead(_)
            | Self::SessionEnded(_)
            | Self::Interrupted(_)
            | Self::CommandRefused(_)
            | Self::MessageWritten(_)
            | Self::PurgeRequested(_)
            | Self::TextsPurged(_)
            | Self::LogSalvaged(_)
            | Self::CheckAwaited(_)
            | Self::CheckTimed(_)
            | Self::FindingDeadPathDrop(_)
            | Self::FindingStaleLineDemote(_)
            | Self::FindingPathStatBudgetExhausted(_)
            | Self::MemoryUpdated(_)
            | Self::GuardAnswered(_)
            | Self::MarkRequested(_)
            | Self::MarkCleared(_)
            | Self::PauseRequested(_)
            | Self::PauseChanged(_)
            | Self::TurnStarted(_)
            | Self::ToolUsed(_)
            | Self::HookAnswered(_)
            | Self::ConversationEnded(_)
            | Self::OpenSessionChanged(_)
            | Self::CancelRequested(_)
            | Self::CloseRequested(_)
            | Self::ResumeRequested(_)
            | Self::StageChanged(_)
            | Self::TaskRequested(_)
            | Self::AgentIdentified(_)
            | Self::ModelCallStarted(_)
            | Self::ModelCallFinished(_)
            | Self::ToolCallStarted(_)
            | Self::ToolCallFinished(_)
            | Self::InputRequested(_)
            | Self::SandboxRunStarted(_)
            | Self::SandboxRunFinished(_)
            | Self::VerificationVerdict(_)
            | Self::ApprovalResolved(_)
            | Self::TimerFired(_)
            | Self::BudgetWarning(_)
            | Self::HostFailed(_)
            | Self::PlanRevised(_)
            | Self::PlanPinned(_)
            | Self::LaneRemoved(_)
            | Self::RunDismissed(_)
            | Self::OutlookObserved(_)
            | Self::LaneScheduled(_)
            | Self::LaneChanged(_)
            | Self::LaneChecked(_)
            | Self::LaneBroke(_)
            | Self::NotificationSent(_)
            | Self::CandidateRequested(_)
            | Self::RepairRequested(_)
            | Self::RepairOpened(_)
            | Self::RepairEnded(_)
            | Self::MergeRequested(_)
            | Self::VerifyRequested(_)
            | Self::MergeAllowed(_)
            | Self::PlanMerged(_)
            | Self::PolicyChangeRequested(_)
            | Self::PolicyChangeAllowed(_)
            | Self::ProviderHealthChanged(_)
            | Self::Inspected(_)
            | Self::EditAdmitted(_)
            | Self::EditRefused(_)
            | Self::EditAllowed(_)
            | Self::EditWritten(_)
            | Self::FilesRewritten(_) => {}
        }
    }
}
