//! Events, and the one table of their types.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::ser::SerializeStruct;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::*;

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
    ($($code:literal $role:ident $name:literal $variant:ident($data:ty) v $version:literal,)+) => {
        /// What an event says.
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[allow(clippy::large_enum_variant, reason = "events are handled a batch at a time, never in bulk")]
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

            /// The number that stands for it on disk, and the version that this build writes.
            pub fn code(self) -> (u16, u8) {
                match self {
                    $(Self::$variant => ($code, $version),)+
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

            /// Reads a payload of the version that this build writes.
            pub(crate) fn decode(event_type: EventType, bytes: &[u8]) -> Option<Self> {
                match event_type {
                    $(EventType::$variant => decode(bytes).map(Self::$variant),)+
                }
            }

            pub fn from_json(event_type: EventType, data: serde_json::Value) -> serde_json::Result<Self> {
                match event_type {
                    $(EventType::$variant => serde_json::from_value(data).map(Self::$variant),)+
                }
            }
        }

        /// Only the data. The type is kept beside it.
        impl Serialize for Body {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                match self {
                    $(Self::$variant(data) => data.serialize(serializer),)+
                }
            }
        }
    };
}

// A code is never reused. The ranges are: sessions, the gate, sources and marks, conversations, runs, providers, plans.
event_types! {
    1 Command "session_started" SessionStarted(SessionStarted) v 1,
    2 Decision "session_ended" SessionEnded(SessionEnded) v 1,
    3 Observation "interrupted" Interrupted(Interrupted) v 1,
    4 Decision "command_refused" CommandRefused(CommandRefused) v 1,
    5 Observation "message_written" MessageWritten(MessageWritten) v 1,
    6 Command "purge_requested" PurgeRequested(PurgeRequested) v 1,
    7 Decision "texts_purged" TextsPurged(TextsPurged) v 1,
    8 Observation "log_salvaged" LogSalvaged(LogSalvaged) v 1,

    20 Command "gate_requested" GateRequested(GateRequest) v 1,
    21 Decision "gate_opened" GateOpened(GateRequest) v 1,
    22 Decision "effect_requested" EffectRequested(EffectRequested) v 1,
    23 Observation "change_observed" ChangeObserved(Change) v 1,
    24 Observation "secrets_scanned" SecretsScanned(SecretsScanned) v 1,
    25 Observation "source_scanned" SourceScanned(SourceScanned) v 1,
    26 Observation "paths_observed" PathsObserved(PathsObserved) v 1,
    27 Observation "check_finished" CheckFinished(CheckRun) v 1,
    28 Observation "check_awaited" CheckAwaited(CheckAwaited) v 1,
    29 Decision "check_standing_changed" CheckStandingChanged(CheckStandingChanged) v 1,
    30 Decision "finding_dead_path_drop" FindingDeadPathDrop(FreshnessTally) v 1,
    31 Decision "finding_stale_line_demote" FindingStaleLineDemote(FreshnessTally) v 1,
    32 Decision "finding_path_stat_budget_exhausted" FindingPathStatBudgetExhausted(FreshnessTally) v 1,
    33 Decision "delivered" Delivered(Box<Delivery>) v 1,
    34 Decision "sightings_updated" SightingsUpdated(SightingsUpdated) v 1,
    35 Decision "memory_updated" MemoryUpdated(MemoryUpdated) v 1,
    36 Decision "guard_answered" GuardAnswered(GuardAnswered) v 1,

    40 Command "ingest_requested" IngestRequested(IngestRequested) v 1,
    41 Decision "source_updated" SourceUpdated(SourceUpdated) v 1,
    42 Command "mark_requested" MarkRequested(MarkRequested) v 1,
    43 Decision "mark_set" MarkSet(Mark) v 1,
    44 Decision "mark_cleared" MarkCleared(MarkCleared) v 1,
    45 Command "pause_requested" PauseRequested(PauseRequested) v 1,
    46 Decision "pause_changed" PauseChanged(PauseChanged) v 1,

    50 Observation "conversation_pinned" ConversationPinned(ConversationPinned) v 1,
    51 Observation "prompt_submitted" PromptSubmitted(PromptSubmitted) v 1,
    52 Decision "turn_started" TurnStarted(TurnStarted) v 1,
    53 Observation "tool_used" ToolUsed(ToolUsed) v 1,
    54 Command "turn_ended" TurnEnded(TurnEnded) v 1,
    55 Decision "hook_answered" HookAnswered(HookAnswered) v 1,
    56 Observation "conversation_ended" ConversationEnded(ConversationEnded) v 1,
    57 Decision "open_session_changed" OpenSessionChanged(OpenSessionChanged) v 1,
    58 Command "reload_requested" ReloadRequested(ReloadRequested) v 1,
    59 Decision "settings_reloaded" SettingsReloaded(SettingsReloaded) v 1,

    70 Command "run_requested" RunRequested(RunTerms) v 1,
    71 Command "submitted" Submitted(Submitted) v 1,
    72 Command "approval_answered" ApprovalAnswered(ApprovalAnswered) v 1,
    73 Command "input_supplied" InputSupplied(InputSupplied) v 1,
    74 Command "cancel_requested" CancelRequested(CancelRequested) v 1,
    75 Command "close_requested" CloseRequested(BareCommand) v 1,
    76 Command "resume_requested" ResumeRequested(BareCommand) v 1,
    77 Decision "request_accepted" RequestAccepted(Submitted) v 1,
    78 Decision "stage_changed" StageChanged(StageChanged) v 1,
    79 Decision "task_requested" TaskRequested(TaskRequested) v 1,
    80 Observation "agent_identified" AgentIdentified(AgentIdentified) v 1,
    81 Observation "model_call_started" ModelCallStarted(ModelCallStarted) v 1,
    82 Observation "model_call_finished" ModelCallFinished(ModelCallFinished) v 1,
    83 Observation "tool_call_started" ToolCallStarted(ToolCallStarted) v 1,
    84 Observation "tool_call_finished" ToolCallFinished(ToolCallFinished) v 1,
    85 Observation "agent_finished" AgentFinished(AgentFinished) v 1,
    86 Decision "input_requested" InputRequested(InputRequested) v 1,
    87 Decision "sandbox_run_started" SandboxRunStarted(SandboxRunStarted) v 1,
    88 Decision "sandbox_run_finished" SandboxRunFinished(SandboxRunFinished) v 1,
    89 Decision "verification_verdict" VerificationVerdict(VerificationVerdict) v 1,
    90 Observation "artifact_observed" ArtifactObserved(Artifact) v 1,
    91 Decision "approval_requested" ApprovalRequested(ApprovalRequested) v 1,
    92 Decision "approval_resolved" ApprovalResolved(ApprovalResolved) v 1,
    93 Observation "timer_fired" TimerFired(TimerFired) v 1,
    94 Decision "budget_warning" BudgetWarning(BudgetWarning) v 1,
    95 Observation "host_failed" HostFailed(HostFailed) v 1,
    96 Observation "settled" Settled(Settled) v 1,
    97 Decision "closed" Closed(Closed) v 1,
    98 Observation "worktree_prepared" WorktreePrepared(WorktreePrepared) v 1,

    110 Command "policy_change_requested" PolicyChangeRequested(PolicyChangeRequested) v 1,
    111 Decision "policy_change_allowed" PolicyChangeAllowed(PolicyChangeAllowed) v 1,
    112 Observation "policy_observed" PolicyObserved(Fact<ProviderPolicy>) v 1,
    113 Observation "provider_answered" ProviderAnswered(ProviderAnswered) v 1,
    114 Decision "provider_health_changed" ProviderHealthChanged(ProviderHealth) v 1,
    115 Observation "inspect_answered" InspectAnswered(InspectAnswered) v 1,
    116 Decision "inspected" Inspected(Inspected) v 1,
    117 Command "edit_proposed" EditProposed(Box<EditProposed>) v 1,
    118 Decision "edit_admitted" EditAdmitted(EditAdmitted) v 1,
    119 Decision "edit_refused" EditRefused(EditRefused) v 1,
    120 Decision "edit_allowed" EditAllowed(EditAllowed) v 1,
    121 Observation "edit_written" EditWritten(EditWritten) v 1,
    122 Decision "files_rewritten" FilesRewritten(FilesRewritten) v 1,

    130 Command "plan_proposed" PlanProposed(PlanProposed) v 1,
    131 Decision "plan_drafted" PlanDrafted(PlanDrafted) v 1,
    132 Decision "plan_revised" PlanRevised(PlanRevised) v 1,
    133 Decision "plan_pinned" PlanPinned(PlanPinned) v 1,
    134 Decision "lane_defined" LaneDefined(LaneDefined) v 1,
    135 Decision "lane_removed" LaneRemoved(LaneRemoved) v 1,
    136 Decision "run_dismissed" RunDismissed(RunDismissed) v 1,
    137 Observation "outlook_observed" OutlookObserved(Outlook) v 1,
    138 Decision "lane_scheduled" LaneScheduled(LaneScheduled) v 1,
    139 Decision "lane_changed" LaneChanged(LaneChanged) v 1,
    140 Decision "lane_checked" LaneChecked(LaneChecked) v 1,
    141 Observation "lane_broke" LaneBroke(LaneBroke) v 1,
    142 Observation "notification_sent" NotificationSent(NotificationSent) v 1,
    143 Decision "candidate_requested" CandidateRequested(CandidateRequested) v 1,
    144 Observation "layer_observed" LayerObserved(LayerObserved) v 1,
    145 Decision "layer_concluded" LayerConcluded(LayerConcluded) v 1,
    146 Command "repair_requested" RepairRequested(BareCommand) v 1,
    147 Decision "repair_opened" RepairOpened(RepairOpened) v 1,
    148 Observation "repair_ended" RepairEnded(RepairEnded) v 1,
    149 Command "merge_requested" MergeRequested(MergeRequested) v 1,
    150 Decision "merge_allowed" MergeAllowed(MergeAllowed) v 1,
    151 Decision "plan_merged" PlanMerged(PlanMerged) v 1,
    152 Command "verify_requested" VerifyRequested(VerifyRequested) v 1,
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
    data: serde_json::Value,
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
