//! An event in one line.

use lanelog_events::text::{count, sample};
use lanelog_events::{
    ApprovalRequested, ApprovalResolved, Artifact, Assignment, BareCommand, Body, CancelRequested,
    CheckAwaited, Closed, Disposition, GuardAnswered, HookAction, InputSupplied, LaneDefined,
    LayerConcluded, Mark, MergeRequested, ModelCallFinished, Oid, ProviderAnswered, PurgeRequested,
    RepairEnded, Reply, Resolution, RunDismissed, RunTerms, ScanOutcome, SourceName, Stopper,
    Submitted, Task, TaskRequested, TextsPurged, ToolUsed, TouchedJudges, VerifyRequested, text,
};

use crate::output::local_time;
use crate::render::delivery::headline;
use crate::render::in_words;

fn because(reason: &Option<String>) -> String {
    reason
        .as_ref()
        .map(|reason| format!(": {reason}"))
        .unwrap_or_default()
}

fn origin(caller: &str) -> String {
    match caller {
        "command" => "the command line".to_owned(),
        hooked => format!("the {hooked} hook"),
    }
}

fn outcome(outcome: &ScanOutcome) -> String {
    match outcome {
        ScanOutcome::Reported(report) => count(report.rows.len(), "finding"),
        ScanOutcome::Failed(reason) => format!("failed: {reason}"),
    }
}

fn answered(answer: &ProviderAnswered) -> String {
    let reply = match &*answer.reply {
        Reply::Result(result) => result.status.to_string(),
        Reply::Error { message, .. } | Reply::Failure(_, message) => message.clone(),
    };
    format!(
        "{} ({}, {}): {reply}",
        answer.provider, answer.question, answer.duration_ms
    )
}

/// Its facts must be loaded.
pub fn summary(body: &Body) -> String {
    let summary = match body {
        Body::SessionStarted(started) => format!(
            "{} from {}, by {}, in the worktree named {}",
            started.kind,
            origin(started.caller()),
            started.actor,
            started.worktree
        ),
        Body::RulesAdopted(adopted) => format!("continued under rules {}", adopted.rules),
        Body::Interrupted(interrupted) => format!("interrupted: {}", interrupted.by),
        Body::CommandRefused(refused) => format!("refused: {}", refused.message),
        Body::PurgeRequested(PurgeRequested { texts, .. })
        | Body::TextsPurged(TextsPurged { texts }) => count(texts.len(), "text"),
        Body::LogSalvaged(salvaged) => {
            format!(
                "kept up to #{}; the rest is in {}: {}",
                salvaged.kept, salvaged.moved_to, salvaged.cause
            )
        }
        Body::GateRequested(request) | Body::GateOpened(request) => {
            format!(
                "{}, for {}",
                request.scope,
                request.call_site.internal_occasion()
            )
        }
        Body::EffectRequested(effect) => effect.need.to_string(),
        Body::ChangeObserved(change) if change.files.is_empty() => "no file".to_owned(),
        Body::ChangeObserved(change) => sample(
            &Vec::from_iter(change.files.iter().map(|file| &file.path)),
            3,
        ),
        Body::SecretsScanned(scanned) => count(scanned.hits.len(), "match"),
        Body::SourceScanned(scanned) => {
            format!(
                "{}: {} ({})",
                scanned.source,
                outcome(&scanned.outcome),
                scanned.duration_ms
            )
        }
        Body::PathsObserved(paths) => count(paths.sights.len(), "file"),
        Body::CheckFinished(run) => format!("{} {} ({})", run.name, run.ending, run.duration_ms),
        Body::CheckAwaited(CheckAwaited { name }) => {
            format!("{name}, which another gate was running")
        }
        Body::CheckStandingChanged(changed) => match &changed.standing {
            Some(standing) => {
                format!(
                    "{} {}",
                    changed.name,
                    lanelog_engine::gate::check_outcome(&standing.run)
                )
            }
            None => format!("{} left the configuration", changed.name),
        },
        Body::FindingDeadPathDrop(tally)
        | Body::FindingStaleLineDemote(tally)
        | Body::FindingPathStatBudgetExhausted(tally) => {
            format!(
                "{} in {}: {}",
                count(tally.count as usize, "finding"),
                count(tally.paths as usize, "file"),
                text::list(&tally.sample_paths)
            )
        }
        Body::Delivered(delivery) => headline(delivery),
        Body::SightingsUpdated(update) => count(update.sightings.len(), "finding"),
        Body::MemoryUpdated(update) => format!("for {}", update.audience),
        Body::GuardAnswered(GuardAnswered {
            overridden: reason @ Some(_),
            ..
        }) => {
            format!("let through by LANELOG_SKIP{}", because(reason))
        }
        Body::GuardAnswered(answer) => {
            if answer.allowed { "allowed" } else { "refused" }.to_owned()
        }
        Body::IngestRequested(request) => format!(
            "{}: {}",
            request.source,
            request
                .outcome
                .as_ref()
                .map_or("forget it".to_owned(), outcome)
        ),
        Body::SourceUpdated(update) => update.source.to_string(),
        Body::MarkRequested(request) => {
            format!(
                "{} {}",
                request.id,
                request.disposition.map_or("clear", Disposition::word)
            )
        }
        Body::MarkSet(Mark {
            finding,
            disposition,
            proposal,
            by,
            reason,
            ..
        }) => {
            format!(
                "{} {disposition}, {} by {by}{}",
                finding.id,
                if *proposal { "proposed" } else { "marked" },
                because(reason)
            )
        }
        Body::JudgesObserved(observed) => {
            let touched = |(check, judges): &(_, TouchedJudges)| {
                let paths = Vec::from_iter(judges.edits.iter().map(|edit| &edit.path));
                format!("{check}: {}", text::sample(&paths, 3))
            };
            Vec::from_iter(observed.checks.iter().map(touched)).join("; ")
        }
        Body::TrialKept(kept) => kept.trial.need.to_string(),
        Body::CheckTimed(timed) => {
            let over = if timed.was_cut_off { "over " } else { "" };
            format!("{} takes {over}{}", timed.check, timed.duration_ms)
        }
        Body::TrialFinished(trial) => {
            let ending = trial.run.iter().map(|run| run.ending.to_string());
            format!(
                "{}: {}",
                trial.need,
                text::list(ending.chain(trial.problem.clone()))
            )
        }
        Body::TestsListed(listed) => format!("the tests of {}", listed.check),
        Body::MarkCleared(cleared) => format!("{} ({})", cleared.id, cleared.cause),
        Body::PauseRequested(request) => request
            .length
            .map_or("off".to_owned(), |length| format!("for {length}")),
        Body::PauseChanged(changed) => changed.until.map_or("off".to_owned(), |until| {
            format!("until {}", local_time(until))
        }),
        Body::ConversationPinned(pinned) => {
            format!(
                "at {}, with {} changed already",
                pinned.pin.head.as_ref().map_or("no commit", Oid::short),
                count(pinned.pin.dirty.len(), "file")
            )
        }
        Body::PromptSubmitted(prompt) if prompt.echo => "lanelog's own reply".to_owned(),
        Body::TurnStarted(turn) => format!("turn {}", turn.number),
        Body::ToolUsed(ToolUsed {
            refused_by: Some(seq),
            ..
        }) => {
            format!("the git guard refused its command: lanelog show {seq}")
        }
        Body::ToolUsed(used) => sample(&used.paths, 3),
        Body::TurnEnded(stop) => match &stop.stopper {
            Stopper::Agent => "the agent stopped".to_owned(),
            Stopper::Waiting => "the agent stopped, with background work still running".to_owned(),
            Stopper::Subagent(id) => format!("subagent {id} stopped"),
        },
        Body::HookAnswered(answer) => match answer.action {
            HookAction::SendBack => "sent the agent back",
            HookAction::LetStop => "let the agent stop",
            HookAction::AddContext => "passed on what was kept from the last turn",
        }
        .to_owned(),
        Body::OpenSessionChanged(changed) => changed
            .session
            .map_or("none".to_owned(), |session| session.to_string()),
        Body::RunRequested(RunTerms {
            agent,
            approval,
            workplace,
            confined,
            agent_confined,
            budgets,
            ..
        }) => {
            let cost = if budgets.cost.is_some() {
                "; the cost budget applies between rounds"
            } else {
                ""
            };
            let place = workplace
                .berth
                .as_ref()
                .map_or("in your checkout".to_owned(), |berth| {
                    format!(
                        "on {}, {}",
                        berth.branch,
                        if *agent_confined {
                            "in the sandbox"
                        } else {
                            "not in the sandbox"
                        }
                    )
                });
            format!(
                "agent {}, {place}; approval policy {}; checks {}{cost}",
                agent.name,
                approval.name(),
                if *confined {
                    "in the sandbox"
                } else {
                    "not in the sandbox"
                }
            )
        }
        Body::Submitted(Submitted { actor, .. })
        | Body::InputSupplied(InputSupplied { actor, .. })
        | Body::CancelRequested(CancelRequested { actor, .. })
        | Body::CloseRequested(BareCommand { actor })
        | Body::ResumeRequested(BareCommand { actor })
        | Body::RepairRequested(BareCommand { actor })
        | Body::VerifyRequested(VerifyRequested { actor, .. })
        | Body::MergeRequested(MergeRequested { actor, .. }) => format!("by {actor}"),
        Body::ApprovalAnswered(answer) => {
            format!(
                "{} {}, by {}",
                answer.decision, answer.approval_id, answer.actor
            )
        }
        Body::StageChanged(changed) => in_words(changed.stage),
        Body::TaskRequested(TaskRequested { task }) => match task {
            Task::Agent(Assignment {
                not_before: Some(reset),
                ..
            }) => {
                format!("for the usage limit to reset, until {}", local_time(*reset))
            }
            Task::Agent(assignment) => format!("the agent, for round {}", assignment.round),
            Task::Gate { .. } => "the gate".to_owned(),
            Task::Diff => "the diff".to_owned(),
            Task::Settle { closure, .. } => format!("the result: {}", in_words(closure)),
        },
        Body::AgentIdentified(identified) => identified.conversation.clone(),
        Body::ModelCallStarted(call) => call.model.clone().unwrap_or_default(),
        Body::ModelCallFinished(ModelCallFinished {
            usage,
            latency_ms,
            whole_round,
            ..
        }) => {
            let scope = if *whole_round {
                ", for the whole round: budgets apply between rounds"
            } else {
                ""
            };
            format!(
                "{} tokens in, {} out, {latency_ms}{scope}",
                usage.input_tokens, usage.output_tokens
            )
        }
        Body::ToolCallStarted(call) => format!("{} {}", call.tool, call.subject),
        Body::ToolCallFinished(call) => {
            format!(
                "{} ({})",
                if call.failed { "failed" } else { "done" },
                call.latency_ms
            )
        }
        Body::AgentFinished(finished) => finished.ending.to_string(),
        Body::InputRequested(requested) => requested.question.clone(),
        Body::SandboxRunStarted(started) => started.check.to_string(),
        Body::SandboxRunFinished(finished) => format!("{} {}", finished.check, finished.status),
        Body::VerificationVerdict(verdict) => {
            format!("{} in round {}", verdict.verdict, verdict.round)
        }
        Body::ArtifactObserved(artifact) => count(artifact.files.len(), "file"),
        Body::ApprovalRequested(ApprovalRequested { approval }) => {
            let Artifact { files, undone, .. } = &approval.artifact;
            let lost = (!undone.is_empty())
                .then(|| format!("your uncommitted changes to {} are gone", sample(undone, 5)));
            format!(
                "{} is open, for {}{}",
                approval.id,
                count(files.len(), "file"),
                because(&lost)
            )
        }
        Body::ApprovalResolved(ApprovalResolved {
            approval_id,
            decision,
            actor,
            policy,
            is_override,
        }) => {
            let by = policy
                .as_ref()
                .map(|name| format!(", by the policy {name}"))
                .or(actor.as_ref().map(|actor| format!(", by {actor}")));
            match decision {
                Resolution::Lapsed => format!(
                    "{approval_id} expired: the files changed after you were asked, so nothing is \
                     approved and the gate runs again"
                ),
                _ => format!(
                    "{approval_id}: {decision}{}{}",
                    by.unwrap_or_default(),
                    if *is_override {
                        ", overriding the gate"
                    } else {
                        ""
                    }
                ),
            }
        }
        Body::BudgetWarning(warning) => format!(
            "{}% of the budget for {} is spent",
            u128::from(warning.spent) * 100 / u128::from(warning.limit.max(1)),
            warning.budget
        ),
        Body::HostFailed(failure) => failure.reason.clone(),
        Body::Settled(settled) => settled
            .failure
            .clone()
            .unwrap_or_else(|| count(settled.files.len(), "file")),
        Body::Closed(Closed { result }) => {
            format!("{}{}", in_words(result.closure), because(&result.reason))
        }
        Body::PolicyChangeRequested(request) => {
            format!(
                "{} {}, by {}",
                request.change, request.provider, request.actor
            )
        }
        Body::PolicyChangeAllowed(allowed) => format!("{} {}", allowed.change, allowed.provider),
        Body::PolicyObserved(policy) => format!(
            "{:.12}: {}",
            policy.digest,
            text::list(
                policy
                    .providers
                    .keys()
                    .map(SourceName::as_str)
                    .chain(policy.problem.as_deref())
            )
        ),
        Body::ProviderAnswered(answer) => answered(answer),
        Body::ProviderHealthChanged(health) => format!(
            "{}: {} in a row{}",
            health.provider,
            count(health.failures as usize, "failure"),
            if health.quarantined {
                ", so it is quarantined"
            } else {
                ""
            }
        ),
        Body::InspectAnswered(inspection) => {
            format!("{}, of {}", inspection.verb, text::list(&inspection.asked))
        }
        Body::EditProposed(proposed) => {
            format!("{}, to {}", answered(&proposed.answer), proposed.intent)
        }
        Body::EditRefused(refused) => format!("{}: {}", refused.reason, refused.detail),
        Body::EditWritten(written) => {
            format!(
                "{} ({}){}",
                sample(&written.files, 3),
                written.guarantee,
                because(&written.failure)
            )
        }
        Body::WorktreePrepared(prepared) => {
            let problems = prepared
                .failure
                .iter()
                .chain(prepared.uninstalled.as_ref().or(prepared.doubt.as_ref()))
                .chain(&prepared.warnings);
            Vec::from_iter(prepared.dependencies.iter().chain(problems).cloned()).join("; ")
        }
        Body::PlanProposed(proposed) => format!("{}, by {}", proposed.plan, proposed.actor),
        Body::PlanDrafted(drafted) => {
            format!(
                "{}, with {}",
                drafted.plan,
                count(drafted.spec.lanes.len(), "lane")
            )
        }
        Body::PlanRevised(revised) => format!("{}, revision {}", revised.plan, revised.revision),
        Body::PlanPinned(pinned) => format!("{} starts from {}", pinned.plan, pinned.base.short()),
        Body::LaneDefined(LaneDefined { spec, .. }) => {
            format!("{} owns {}", spec.id, sample(&spec.owns, 3))
        }
        Body::LaneRemoved(removed) => format!("{} is removed", removed.lane),
        Body::RunDismissed(RunDismissed { session })
        | Body::RepairEnded(RepairEnded { session, .. }) => session.to_string(),
        Body::RepairOpened(opened) => format!("an agent repairs it, in session {}", opened.session),
        Body::OutlookObserved(outlook) => {
            format!(
                "{} of {} busy{}",
                outlook.busy.len(),
                outlook.jobs,
                because(&outlook.halt)
            )
        }
        Body::LaneScheduled(scheduled) => {
            format!("{}, in session {}", scheduled.lane, scheduled.session)
        }
        Body::LaneChanged(changed) => {
            format!(
                "{} {}{}",
                changed.lane,
                in_words(changed.state),
                because(&changed.reason)
            )
        }
        Body::LaneChecked(checked) => format!("{}: {}", checked.lane, checked.checks.overall),
        Body::LaneBroke(broke) => format!("{}: {}", broke.lane, broke.reason),
        Body::NotificationSent(sent) => format!(
            "notification {}: {} {}{}",
            if sent.failure.is_some() {
                "failed"
            } else {
                "sent"
            },
            sent.kind,
            sent.lane,
            because(&sent.failure)
        ),
        Body::CandidateRequested(request) => {
            format!(
                "{} on {}",
                count(request.lanes.len(), "lane"),
                request.base.short()
            )
        }
        Body::LayerObserved(observed) => observed.name.to_string(),
        Body::LayerConcluded(LayerConcluded { plan, layer, .. }) => {
            format!(
                "candidate of {plan}: {} {}{}",
                in_words(layer.name),
                in_words(layer.status),
                because(&layer.reason)
            )
        }
        Body::MergeAllowed(allowed) => format!(
            "{}{}",
            allowed.commit.short(),
            if allowed.is_override {
                ", although it has failed"
            } else {
                ""
            }
        ),
        Body::UnsettledChanged(changed) => match &changed.unsettled {
            Some(_) => "the next agent here inherits the open blockers".to_owned(),
            None => "no blocker is left".to_owned(),
        },
        Body::WorkObserved(observed) => match &observed.stretch {
            Some(stretch) => format!(
                "{}; {} changed",
                observed.edge,
                count(stretch.files.len(), "file")
            ),
            None => observed.edge.to_string(),
        },
        Body::WorkAttributed(attributed) => match attributed.turn {
            Some(turn) => format!(
                "{}, in turn {} of {}",
                attributed.origin, turn.number, turn.session
            ),
            None => format!("{}, between turns", attributed.origin),
        },
        Body::TranscriptRead(read) => text::list(
            read.costs
                .iter()
                .map(|(model, cost)| format!("{model} cost {cost}")),
        ),
        Body::UndoRequested(undo) => format!(
            "{} of {}{}",
            sample(&undo.files, 5),
            undo.turn
                .map(|turn| format!("turn {turn} of "))
                .unwrap_or_default(),
            undo.session
        ),
        Body::PlanMerged(merged) => format!("{}, at {}", merged.plan, merged.commit.short()),
        Body::Inspected(_)
        | Body::EditAdmitted(_)
        | Body::EditAllowed(_)
        | Body::FilesRewritten(_)
        | Body::EdgePassed(_)
        | Body::RequestAccepted(_)
        | Body::TimerFired(_)
        | Body::SessionEnded(_)
        | Body::MessageWritten(_)
        | Body::PromptSubmitted(_)
        | Body::ConversationEnded(_)
        | Body::ReloadRequested(_)
        | Body::SettingsReloaded(_) => String::new(),
    };
    text::line(&summary, 300)
}
