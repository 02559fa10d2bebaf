//! The commands that only lanelog's own clients send. None of this is promised.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use lanelog_asp::Comparison;
use lanelog_events::{
    Actor, CallSite, EditIntent, Envelope, Event, Grant, LaneId, LogSalvaged, Millis, Oid,
    PlanChange, PlanId, RepoPath, Seq, SessionId, SourceName, TextRef, Timestamp, TurnId,
    WorktreeId,
};
use serde_json::Value;

use super::steer::Order;
use super::{Accepted, Client, Command};
pub use crate::admin::{Discarded, Holdings, KeptWorktree, MarkBook, MarkOrder, SavedWork};
use crate::config::{InternalSharePolicy, LaneEntry, PlanFile};
use crate::plan::{ConductOptions, Conducted, Proposed, Repaired};
use crate::provider::wire::Refusal;
use crate::provider::{
    Candidate, EditOutcome, EditRequest, Evaluation, Inspection, Proposal, ProviderStatus, Trial,
};
use crate::run::{CommitOptions, RunCommand, RunOptions};
pub use crate::snapshot::{SnapshotHoldings, about_snapshots};
pub use crate::work::{
    AuthoredLines, Authorship, Blame, BlamedLine, Obstacle, Turns, UndoAction, UndoOptions,
    UndoPlan, UndoStep, WorkDiff, shared_lines,
};
use crate::{Garbage, GateOptions, IngestOptions, Ingested, Result};

/// Each entry is a command's fields, its reply, and how a client carries it out.
macro_rules! commands {
    ($(
        $(#[$doc:meta])*
        $name:ident $(<$life:lifetime>)? { $($field:ident: $type:ty),* $(,)? } -> $reply:ty
            = |$client:ident| $body:expr;
    )*) => {$(
        $(#[$doc])*
        pub struct $name $(<$life>)? { $(pub $field: $type),* }

        impl $(<$life>)? Command for $name $(<$life>)? {
            type Reply = $reply;

            fn internal_execute(self, $client: &mut Client) -> Result<$reply> {
                let Self { $($field),* } = self;
                $body
            }
        }
    )*};
}

// Runs.
commands! {
    /// Opens a run that has no request yet.
    OpenRun<'a> { options: &'a RunOptions } -> Accepted
        = |client| client.start(options, &CommitOptions::default(), Order::Join);
    JoinRun { session: SessionId } -> Accepted
        = |client| client.steer(session, Order::Join);
    /// Gives an open run its request, and is refused if it has one.
    GiveRequest { session: SessionId, request: String } -> Accepted
        = |client| client.steer(session, Order::Send(RunCommand::Submit(request)));
    /// Cancels as Ctrl-C does.
    Interrupt { session: SessionId } -> Accepted
        = |client| client.steer(session, Order::Send(RunCommand::Interrupt));
    /// Does what a run asks for until it waits or has ended, and keeps hold of it.
    Carry { session: SessionId } -> Carried
        = |client| carry(client, session);
    /// Whether it has ended only for want of its commit, which `Resume` tries again.
    AwaitsCommit { session: SessionId } -> bool
        = |client| client.host.only_run(session)?.awaits_commit();
    /// Waits for the next closure of a run that another process carries.
    Wait { session: SessionId } -> Envelope
        = |client| client.take_carrier(session)?.await_run(session);
}

pub struct Carried {
    pub has_met_ctrl_c: bool,
}

fn carry(client: &mut Client, session: SessionId) -> Result<Carried> {
    let mut carrier = client.take_carrier(session)?;
    carrier.carry_run(session)?;
    let has_met_ctrl_c = carrier.has_met_ctrl_c();
    client.carriers.insert(session, carrier);
    Ok(Carried { has_met_ctrl_c })
}

// The gate, and the store.
commands! {
    /// A gate whose message is not yet written out. `MessageWritten` follows once it is.
    Judge { options: GateOptions } -> Vec<Event>
        = |client| client.host.gate(options);
    JudgeStrictly { options: GateOptions } -> Vec<Event>
        = |client| client.host.gate_strictly(options);
    MessageWritten { session: SessionId } -> Vec<Event>
        = |client| client.host.message_written(session);
    Ingest { options: IngestOptions } -> Ingested
        = |client| client.host.ingest(options);
    Forget<'a> { source: &'a str } -> Vec<Event>
        = |client| client.host.forget(source);
    SetMark<'a> { order: MarkOrder<'a> } -> Vec<Event>
        = |client| client.host.order_mark(order);
    /// With the findings of that worktree, or else of this one.
    ReadMarks<'a> { worktree: Option<&'a WorktreeId> } -> MarkBook
        = |client| client.host.mark_book(worktree);
    Pause { length: Option<Millis> } -> Vec<Event>
        = |client| client.host.pause(length);
    Reload {} -> Vec<Event>
        = |client| client.host.reload();
    RemoveGarbage<'a> { garbage: &'a Garbage } -> Holdings
        = |client| client.host.collect(garbage);
    /// Removes a run's worktree and its saved work, whatever they hold.
    DiscardRun { session: SessionId } -> Discarded
        = |client| client.host.discard(session);
    Salvage {} -> Option<LogSalvaged>
        = |client| client.host.salvage();
    WriteOffLostTexts {} -> Vec<TextRef>
        = |client| client.host.write_off_lost_texts();
    LastSeq {} -> Seq
        = |client| client.host.last_seq();
}

// Turns' work.
commands! {
    /// Changes nothing.
    PlanUndo<'a> { options: &'a UndoOptions } -> UndoPlan
        = |client| client.host.plan_undo(options);
    /// Replies with the undo's own session.
    Undo<'a> { plan: &'a UndoPlan } -> SessionId
        = |client| client.host.undo(plan);
    /// Of one file, or else of all.
    DiffTurns<'a> { turns: Turns, only: Option<&'a RepoPath> } -> WorkDiff
        = |client| client.host.work_diff(turns, only);
    /// The turn or round whose agent was at work there when lanelog last heard.
    FindOpenTurn<'a> { worktree: &'a WorktreeId } -> Option<TurnId>
        = |client| client.host.open_turn(worktree);
    TraceLines<'a> { path: &'a RepoPath } -> Blame
        = |client| client.host.blame(path);
    /// The text of a file that has been traced, without its secrets.
    RedactTraced<'a> { path: &'a RepoPath, blame: &'a Blame } -> String
        = |client| Ok(blame.redacted_text(&client.host.workspace, path));
    RemoveSnapshots {} -> ()
        = |client| client.host.remove_snapshots();
}

// Sharing.
commands! {
    /// Of a text that need not be the working file's.
    TraceText<'a> { path: &'a RepoPath, content: Vec<u8> } -> Blame
        = |client| client.host.blame_text(path, content);
    /// Of the versions that were committed since then, and of these working files.
    ListAuthorship<'a> { edited: &'a BTreeSet<RepoPath>, since: Timestamp } -> Vec<Authorship>
        = |client| client.host.authorship(edited, since);
    WhoAsks {} -> Actor
        = |client| Ok(client.host.workspace.actor.clone());
    ReadSharePolicy {} -> InternalSharePolicy
        = |client| client.host.workspace.share_policy();
}

// Plans.
commands! {
    AddLane<'a> { plan: &'a str, entry: &'a LaneEntry } -> Proposed
        = |client| client.host.add_lane(plan, entry);
    AddPlan { file: PlanFile } -> Proposed
        = |client| client.host.add_plan(file);
    RetryLane<'a> { id: &'a str } -> ()
        = |client| client.host.change_lane(id, PlanChange::Retry);
    RemoveLane<'a> { id: &'a str } -> ()
        = |client| client.host.change_lane(id, PlanChange::Remove);
    OpenPlans {} -> Vec<PlanId>
        = |client| client.host.open_plans();
    LaneOrder { jobs: u32 } -> Vec<Vec<LaneId>>
        = |client| client.host.lane_order(jobs);
    Conduct { options: ConductOptions } -> Conducted
        = |client| client.host.conduct(&options);
    RepairPlan<'a> { plan: &'a PlanId, options: RunOptions } -> Repaired
        = |client| client.host.repair(plan, &options);
    VerifyPlan<'a> { plan: &'a PlanId, options: RunOptions } -> ()
        = |client| client.host.verify_plan(plan, &options);
    MergePlan<'a> { plan: &'a PlanId, force: bool } -> Oid
        = |client| client.host.merge_plan(plan, force);
}

// Providers.
commands! {
    ListProviders {} -> Vec<ProviderStatus>
        = |client| client.host.providers();
    TestProvider<'a> { id: Option<&'a str>, candidate: Candidate } -> Vec<Trial>
        = |client| client.host.test_provider(id, &candidate);
    /// Replies with the grants that the provider has lost.
    AddProvider<'a> { id: &'a str, candidate: Candidate } -> Vec<Grant>
        = |client| client.host.add_provider(id, &candidate);
    GrantProvider<'a> { id: &'a str, grant: Grant } -> ()
        = |client| client.host.grant_provider(id, grant);
    RevokeProvider<'a> { id: &'a str, requirement: Option<&'a str>, everywhere: bool } -> ()
        = |client| client.host.revoke_provider(id, requirement, everywhere);
    QuarantineProvider<'a> { id: &'a str } -> ()
        = |client| client.host.quarantine_provider(id);
    ReleaseProvider<'a> { id: &'a str } -> ()
        = |client| client.host.release_provider(id);
    RemoveProvider<'a> { id: &'a str } -> ()
        = |client| client.host.remove_provider(id);
    Inspect<'a> { verb: &'a str, arguments: &'a Value, only: Option<&'a str> } -> Inspection
        = |client| client.host.inspect(verb, arguments, only);
    EditProviders<'a> { only: Option<&'a str> } -> Vec<SourceName>
        = |client| client.host.edit_providers(only);
    ProposeEdit<'a> { provider: &'a SourceName, request: &'a EditRequest } -> Option<Proposal>
        = |client| client.host.propose(provider, request);
    CarryEdit<'a> { proposal: &'a Proposal, intent: EditIntent } -> EditOutcome
        = |client| client.host.carry_edit(proposal, intent);
    /// Its reply is in the terms of the providers' protocol, refusals too.
    EvaluateChangeset<'a> {
        changeset: &'a Value,
        uploads: &'a BTreeMap<String, Arc<[u8]>>,
        call_site: CallSite,
        comparison: Comparison,
        timeout: Option<Millis>,
    } -> std::result::Result<Evaluation, Refusal>
        = |client| {
            client.host.set_deadline(timeout);
            let mut handle = client.host.provider_handle();
            let evaluation = handle.evaluate_changeset(changeset, uploads, call_site, comparison);
            client.host.set_deadline(None);
            Ok(evaluation)
        };
}
