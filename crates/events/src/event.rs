//! Events, and the one table of their types.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::ser::{SerializeStruct, SerializeTuple};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::layout::{InLayout, write_onto};
use crate::{
    AgentFinished, AgentIdentified, ApprovalAnswered, ApprovalRequested, ApprovalResolved,
    Artifact, BareCommand, BudgetWarning, CancelRequested, CandidateRequested, Change,
    CheckAwaited, CheckRun, CheckStandingChanged, CheckTimed, CheckTrial, Closed, CommandRefused,
    ConversationEnded, ConversationPinned, Delivery, EdgePassed, EditAdmitted, EditAllowed,
    EditProposed, EditRefused, EditWritten, EffectRequested, Fact, FilesRewritten, FreshnessTally,
    GateRequest, GuardAnswered, HookAnswered, HostFailed, IngestRequested, InputRequested,
    InputSupplied, InspectAnswered, Inspected, Interrupted, JudgesObserved, LAYOUT, LaneBroke,
    LaneChanged, LaneChecked, LaneDefined, LaneRemoved, LaneScheduled, LayerConcluded,
    LayerObserved, LogSalvaged, Mark, MarkCleared, MarkRequested, MemoryUpdated, MergeAllowed,
    MergeRequested, MessageWritten, ModelCallFinished, ModelCallStarted, NotificationSent,
    OpenSessionChanged, Outlook, PathsObserved, PauseChanged, PauseRequested, PlanDrafted,
    PlanMerged, PlanPinned, PlanProposed, PlanRevised, PolicyChangeAllowed, PolicyChangeRequested,
    PromptSubmitted, ProviderAnswered, ProviderHealth, ProviderPolicy, PurgeRequested,
    ReloadRequested, RepairEnded, RepairOpened, Rules, RulesAdopted, RunDismissed, RunTerms,
    SandboxRunFinished, SandboxRunStarted, SecretsScanned, Seq, SessionEnded, SessionId,
    SessionStarted, SettingsReloaded, Settled, SightingsUpdated, SourceScanned, SourceUpdated,
    StageChanged, Submitted, Task, TaskRequested, TestsListed, TextsPurged, TimerFired, Timestamp,
    ToolCallFinished, ToolCallStarted, ToolUsed, TranscriptRead, TrialKept, TurnEnded, TurnStarted,
    UndoRequested, UnsettledChanged, VerificationVerdict, VerifyRequested, WorkAttributed,
    WorkObserved, WorktreePrepared, words,
};

/// A recorded command, observation or decision.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub seq: Seq,
    pub session: SessionId,
    /// Its place in its session, from 1 and without gaps.
    pub session_seq: u64,
    pub at: Timestamp,
    /// For a decision, its input.
    pub cause: Option<Seq>,
    pub body: Body,
}

words!(Role {
    Command = "command",
    Observation = "observation",
    Decision = "decision",
});

macro_rules! event_types {
    ($($code:literal $role:ident $name:literal $variant:ident($data:ty),)+) => {
        /// What an event says.
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[allow(clippy::large_enum_variant, reason = "events are handled a batch at a time")]
        pub enum Body {
            $($variant($data),)+
        }

        words!(EventType { $($variant = $name,)+ });

        impl EventType {
            pub fn role(self) -> Role {
                match self {
                    $(Self::$variant => Role::$role,)+
                }
            }

            /// The number that stands for it on disk, and the layout that this build writes.
            pub fn code(self) -> (u16, u8) {
                match self {
                    $(Self::$variant => ($code, LAYOUT),)+
                }
            }

            pub fn from_code(code: u16) -> Option<Self> {
                match code {
                    $($code => Some(Self::$variant),)+
                    _ => None,
                }
            }

            fn data_schema(self, generator: &mut SchemaGenerator) -> Schema {
                match self {
                    $(Self::$variant => generator.subschema_for::<$data>(),)+
                }
            }
        }

        impl Body {
            pub fn event_type(&self) -> EventType {
                match self {
                    $(Self::$variant(_) => EventType::$variant,)+
                }
            }

            /// Internal: it is public for the registry of layouts.
            #[doc(hidden)]
            pub fn read_from<'de, D: Deserializer<'de>>(
                event_type: EventType,
                source: D,
            ) -> Result<Self, D::Error> {
                match event_type {
                    $(EventType::$variant => <$data>::deserialize(source).map(Self::$variant),)+
                }
            }

            /// Appends its data, in the layout in use.
            pub(crate) fn write_onto(&self, bytes: Vec<u8>) -> Vec<u8> {
                match self {
                    $(Self::$variant(data) => write_onto(bytes, data),)+
                }
            }

            pub(crate) fn serialize_data<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                match self {
                    $(Self::$variant(data) => data.serialize(serializer),)+
                }
            }
        }
    };
}

// A code is never reused. The ranges are: sessions, the gate, sources and marks, conversations,
// runs, providers, plans, turns' work. A new type goes last whatever its code, as `EventType` is
// public.
event_types! {
    1 Command "session_started" SessionStarted(SessionStarted),
    2 Decision "session_ended" SessionEnded(SessionEnded),
    3 Observation "interrupted" Interrupted(Interrupted),
    4 Decision "command_refused" CommandRefused(CommandRefused),
    5 Observation "message_written" MessageWritten(MessageWritten),
    6 Command "purge_requested" PurgeRequested(PurgeRequested),
    7 Decision "texts_purged" TextsPurged(TextsPurged),
    8 Observation "log_salvaged" LogSalvaged(LogSalvaged),

    20 Command "gate_requested" GateRequested(GateRequest),
    21 Decision "gate_opened" GateOpened(GateRequest),
    22 Decision "effect_requested" EffectRequested(EffectRequested),
    23 Observation "change_observed" ChangeObserved(Change),
    24 Observation "secrets_scanned" SecretsScanned(SecretsScanned),
    25 Observation "source_scanned" SourceScanned(SourceScanned),
    26 Observation "paths_observed" PathsObserved(PathsObserved),
    27 Observation "check_finished" CheckFinished(CheckRun),
    28 Observation "check_awaited" CheckAwaited(CheckAwaited),
    29 Decision "check_standing_changed" CheckStandingChanged(CheckStandingChanged),
    30 Decision "finding_dead_path_drop" FindingDeadPathDrop(FreshnessTally),
    31 Decision "finding_stale_line_demote" FindingStaleLineDemote(FreshnessTally),
    32 Decision "finding_path_stat_budget_exhausted" FindingPathStatBudgetExhausted(FreshnessTally),
    33 Decision "delivered" Delivered(Box<Delivery>),
    34 Decision "sightings_updated" SightingsUpdated(SightingsUpdated),
    35 Decision "memory_updated" MemoryUpdated(MemoryUpdated),
    36 Decision "guard_answered" GuardAnswered(GuardAnswered),

    40 Command "ingest_requested" IngestRequested(IngestRequested),
    41 Decision "source_updated" SourceUpdated(SourceUpdated),
    42 Command "mark_requested" MarkRequested(MarkRequested),
    43 Decision "mark_set" MarkSet(Mark),
    44 Decision "mark_cleared" MarkCleared(MarkCleared),
    45 Command "pause_requested" PauseRequested(PauseRequested),
    46 Decision "pause_changed" PauseChanged(PauseChanged),

    50 Observation "conversation_pinned" ConversationPinned(ConversationPinned),
    51 Observation "prompt_submitted" PromptSubmitted(PromptSubmitted),
    52 Decision "turn_started" TurnStarted(TurnStarted),
    53 Observation "tool_used" ToolUsed(ToolUsed),
    54 Command "turn_ended" TurnEnded(TurnEnded),
    55 Decision "hook_answered" HookAnswered(HookAnswered),
    56 Observation "conversation_ended" ConversationEnded(ConversationEnded),
    57 Decision "open_session_changed" OpenSessionChanged(OpenSessionChanged),
    58 Command "reload_requested" ReloadRequested(ReloadRequested),
    59 Decision "settings_reloaded" SettingsReloaded(SettingsReloaded),

    70 Command "run_requested" RunRequested(RunTerms),
    71 Command "submitted" Submitted(Submitted),
    72 Command "approval_answered" ApprovalAnswered(ApprovalAnswered),
    73 Command "input_supplied" InputSupplied(InputSupplied),
    74 Command "cancel_requested" CancelRequested(CancelRequested),
    75 Command "close_requested" CloseRequested(BareCommand),
    76 Command "resume_requested" ResumeRequested(BareCommand),
    77 Decision "request_accepted" RequestAccepted(Submitted),
    78 Decision "stage_changed" StageChanged(StageChanged),
    79 Decision "task_requested" TaskRequested(TaskRequested),
    80 Observation "agent_identified" AgentIdentified(AgentIdentified),
    81 Observation "model_call_started" ModelCallStarted(ModelCallStarted),
    82 Observation "model_call_finished" ModelCallFinished(ModelCallFinished),
    83 Observation "tool_call_started" ToolCallStarted(ToolCallStarted),
    84 Observation "tool_call_finished" ToolCallFinished(ToolCallFinished),
    85 Observation "agent_finished" AgentFinished(AgentFinished),
    86 Decision "input_requested" InputRequested(InputRequested),
    87 Decision "sandbox_run_started" SandboxRunStarted(SandboxRunStarted),
    88 Decision "sandbox_run_finished" SandboxRunFinished(SandboxRunFinished),
    89 Decision "verification_verdict" VerificationVerdict(VerificationVerdict),
    90 Observation "artifact_observed" ArtifactObserved(Artifact),
    91 Decision "approval_requested" ApprovalRequested(ApprovalRequested),
    92 Decision "approval_resolved" ApprovalResolved(ApprovalResolved),
    93 Observation "timer_fired" TimerFired(TimerFired),
    94 Decision "budget_warning" BudgetWarning(BudgetWarning),
    95 Observation "host_failed" HostFailed(HostFailed),
    96 Observation "settled" Settled(Settled),
    97 Decision "closed" Closed(Closed),
    98 Observation "worktree_prepared" WorktreePrepared(WorktreePrepared),

    110 Command "policy_change_requested" PolicyChangeRequested(PolicyChangeRequested),
    111 Decision "policy_change_allowed" PolicyChangeAllowed(PolicyChangeAllowed),
    112 Observation "policy_observed" PolicyObserved(Fact<ProviderPolicy>),
    113 Observation "provider_answered" ProviderAnswered(ProviderAnswered),
    114 Decision "provider_health_changed" ProviderHealthChanged(ProviderHealth),
    115 Observation "inspect_answered" InspectAnswered(InspectAnswered),
    116 Decision "inspected" Inspected(Inspected),
    117 Command "edit_proposed" EditProposed(Box<EditProposed>),
    118 Decision "edit_admitted" EditAdmitted(EditAdmitted),
    119 Decision "edit_refused" EditRefused(EditRefused),
    120 Decision "edit_allowed" EditAllowed(EditAllowed),
    121 Observation "edit_written" EditWritten(EditWritten),
    122 Decision "files_rewritten" FilesRewritten(FilesRewritten),

    130 Command "plan_proposed" PlanProposed(PlanProposed),
    131 Decision "plan_drafted" PlanDrafted(PlanDrafted),
    132 Decision "plan_revised" PlanRevised(PlanRevised),
    133 Decision "plan_pinned" PlanPinned(PlanPinned),
    134 Decision "lane_defined" LaneDefined(LaneDefined),
    135 Decision "lane_removed" LaneRemoved(LaneRemoved),
    136 Decision "run_dismissed" RunDismissed(RunDismissed),
    137 Observation "outlook_observed" OutlookObserved(Outlook),
    138 Decision "lane_scheduled" LaneScheduled(LaneScheduled),
    139 Decision "lane_changed" LaneChanged(LaneChanged),
    140 Decision "lane_checked" LaneChecked(LaneChecked),
    141 Observation "lane_broke" LaneBroke(LaneBroke),
    142 Observation "notification_sent" NotificationSent(NotificationSent),
    143 Decision "candidate_requested" CandidateRequested(CandidateRequested),
    144 Observation "layer_observed" LayerObserved(LayerObserved),
    145 Decision "layer_concluded" LayerConcluded(LayerConcluded),
    146 Command "repair_requested" RepairRequested(BareCommand),
    147 Decision "repair_opened" RepairOpened(RepairOpened),
    148 Observation "repair_ended" RepairEnded(RepairEnded),
    149 Command "merge_requested" MergeRequested(MergeRequested),
    150 Decision "merge_allowed" MergeAllowed(MergeAllowed),
    151 Decision "plan_merged" PlanMerged(PlanMerged),
    152 Command "verify_requested" VerifyRequested(VerifyRequested),

    9 Observation "rules_adopted" RulesAdopted(RulesAdopted),
    47 Decision "tests_listed" TestsListed(TestsListed),
    60 Decision "unsettled_changed" UnsettledChanged(UnsettledChanged),
    37 Decision "check_timed" CheckTimed(CheckTimed),
    38 Observation "trial_finished" TrialFinished(CheckTrial),
    39 Observation "judges_observed" JudgesObserved(JudgesObserved),
    48 Decision "trial_kept" TrialKept(TrialKept),
    160 Observation "work_observed" WorkObserved(WorkObserved),
    161 Decision "work_attributed" WorkAttributed(WorkAttributed),
    162 Decision "edge_passed" EdgePassed(EdgePassed),
    163 Observation "transcript_read" TranscriptRead(TranscriptRead),
    164 Command "undo_requested" UndoRequested(UndoRequested),
}

impl Body {
    /// Reads a payload that was written in this layout.
    pub(crate) fn decode(event_type: EventType, layout: u8, bytes: &[u8]) -> Option<Self> {
        let _in_layout = InLayout::enter(layout);
        let mut source = postcard::Deserializer::from_bytes(bytes);
        let mut body = Self::read_from(event_type, &mut source).ok()?;
        body.fill_in();
        source.finalize().ok()?.is_empty().then_some(body)
    }

    pub fn from_json(event_type: EventType, data: Value) -> serde_json::Result<Self> {
        let mut body = Self::read_from(event_type, data)?;
        body.fill_in();
        Ok(body)
    }

    /// Gives an older event those newer fields that follow from what it did record.
    fn fill_in(&mut self) {
        if let Self::SessionStarted(started) = self
            && started.rules < Rules::NAMED_AGENTS
        {
            started.agent = started.via.agent();
        }
    }

    /// The number of the turn or round in which it sets an agent to work, if it does so.
    #[doc(hidden)]
    pub fn turn_number(&self) -> Option<u32> {
        match self {
            Self::TurnStarted(started) => Some(started.number),
            Self::TaskRequested(TaskRequested {
                task: Task::Agent(assignment),
            }) => Some(assignment.round),
            _ => None,
        }
    }

    /// The rules that it puts its session under, if it does so.
    #[doc(hidden)]
    pub fn rules(&self) -> Option<Rules> {
        match self {
            Self::SessionStarted(started) => Some(started.rules),
            Self::RulesAdopted(adopted) => Some(adopted.rules),
            _ => None,
        }
    }
}

/// Only the data. The type is kept beside it.
impl Serialize for Body {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            return self.serialize_data(serializer);
        }
        let bytes = self.write_onto(Vec::new());
        let mut tuple = serializer.serialize_tuple(bytes.len())?;
        for byte in &bytes {
            tuple.serialize_element(byte)?;
        }
        tuple.end()
    }
}

impl Serialize for Event {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut event = serializer.serialize_struct("Event", 7)?;
        event.serialize_field("seq", &self.seq)?;
        event.serialize_field("session", &self.session)?;
        event.serialize_field("session_seq", &self.session_seq)?;
        event.serialize_field("at", &self.at)?;
        event.serialize_field("cause", &self.cause)?;
        event.serialize_field("type", &self.body.event_type())?;
        event.serialize_field("data", &self.body)?;
        event.end()
    }
}

/// An event's JSON form, before its data is read.
#[derive(Deserialize, JsonSchema)]
#[schemars(description = "A recorded command, observation or decision")]
struct Outline {
    seq: Seq,
    session: SessionId,
    session_seq: u64,
    at: Timestamp,
    cause: Option<Seq>,
    #[serde(rename = "type")]
    event_type: EventType,
    data: Value,
}

impl<'de> Deserialize<'de> for Event {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Outline {
            seq,
            session,
            session_seq,
            at,
            cause,
            event_type,
            data,
        } = Outline::deserialize(deserializer)?;
        let body = Body::from_json(event_type, data).map_err(serde::de::Error::custom)?;
        Ok(Self {
            seq,
            session,
            session_seq,
            at,
            cause,
            body,
        })
    }
}

impl Event {
    /// The event with its delivery, if it is one.
    pub fn delivery(&self) -> Option<(&Self, &Delivery)> {
        if let Body::Delivered(delivery) = &self.body {
            Some((self, delivery))
        } else {
            None
        }
    }

    /// The schema of the events whose type passes the filter.
    pub fn schema_of(
        generator: &mut SchemaGenerator,
        wanted: impl Fn(EventType) -> bool,
    ) -> Schema {
        let case = |event_type: &EventType| {
            let data = event_type.data_schema(generator);
            json_schema!({ "properties": { "type": { "const": event_type.word() }, "data": data } })
        };
        let cases: Vec<Schema> = EventType::ALL
            .iter()
            .filter(|event_type| wanted(**event_type))
            .map(case)
            .collect();
        let mut schema = Outline::json_schema(generator);
        schema.insert("oneOf".to_owned(), serde_json::json!(cases));
        schema
    }
}

impl JsonSchema for Event {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Event".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Self::schema_of(generator, |_| true)
    }
}
