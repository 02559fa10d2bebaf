//! A run's result, status and diff, for a person.

use lanelog_events::text::{count, sample};
use lanelog_events::{
    Approval, Closure, Envelope, RunUsage, SessionId, Stage, Tier, Verdict, text,
};
use lanelog_host::run::RunStatus;

use super::{delivery, in_words};
use crate::output::{Exit, Output, bold, dim, local_time, plain, toned};

const BLOCKERS_SHOWN: usize = 10;

pub fn usage(usage: &RunUsage) -> String {
    let mut parts = vec![usage.wall_ms.to_string()];
    if usage.input_tokens > 0 || usage.output_tokens > 0 {
        parts.push(format!(
            "{} tokens in, {} out",
            usage.input_tokens, usage.output_tokens
        ));
    }
    if let Some(cost) = usage.cost_usd {
        parts.push(cost.to_string());
    }
    text::list(parts)
}

/// Under `jsonl` it has been printed already, in its event.
pub fn envelope(out: &mut Output, envelope: &Envelope) -> Exit {
    out.outcome(envelope, envelope_in_words);
    Exit::Run(envelope.exit_code)
}

fn after_colon(reason: Option<&String>) -> String {
    reason.map_or(String::new(), |reason| format!(": {reason}"))
}

fn envelope_in_words(out: &mut Output, envelope: &Envelope) {
    let Envelope {
        closure,
        deliverable,
        witness,
        session,
        ..
    } = envelope;
    let tone = match closure {
        Closure::Success => Verdict::Pass,
        Closure::WaitingForInput => Verdict::Unverified,
        Closure::Refused | Closure::Cancelled | Closure::Error => Verdict::Blocked,
    };
    let outcome = in_words(closure);
    let reason = envelope.reason.as_ref();
    // "cancelled by" needs no "cancelled:" before it.
    let rest = reason.and_then(|reason| reason.strip_prefix(&format!("{outcome} ")));
    out.line([
        toned(tone, format!("\n{outcome}")),
        plain(rest.map_or(after_colon(reason), |rest| format!(" {rest}"))),
    ]);

    let mut rows = Vec::new();
    let mut add = |name: &str, value: String| rows.push(vec![dim(name), plain(value)]);
    let rounds = count(envelope.rounds as usize, "round");
    let used = usage(&envelope.usage);
    add("session", format!("{session}, {rounds}, {used}"));
    if !deliverable.files.is_empty() {
        add("files", sample(&deliverable.files, 8));
    }
    if let Some(commit) = &deliverable.commit
        && let Some(branch) = &deliverable.branch
    {
        let commit = commit.short();
        add("commit", format!("{commit}, on the branch {branch}"));
    }
    if let Some(summary) = &witness.summary {
        add("gate", summary.clone());
    }
    let doubt = after_colon(witness.reason.as_ref());
    add("evidence", format!("{}{doubt}", in_words(witness.status)));
    out.table("  ", rows);

    let findings = envelope.findings.iter();
    let blockers = findings.filter(|finding| finding.tier == Tier::Blocker || finding.needs_person);
    let rows = blockers.take(BLOCKERS_SHOWN).map(delivery::row).collect();
    out.table("  ", rows);
    let has_question = envelope.question.is_some();
    if !deliverable.summary.is_empty() {
        out.line([dim(if has_question {
            "\nThe agent asks:"
        } else {
            "\nThe agent's claim, which lanelog does not rely on:"
        })]);
        for line in deliverable.summary.lines() {
            out.line([dim("  | "), plain(line)]);
        }
    }
    next_steps(out, *session, envelope.approval.as_ref(), has_question);
}

/// The commands that carry a waiting run on.
fn next_steps(out: &mut Output, session: SessionId, open: Option<&Approval>, has_question: bool) {
    if let Some(Approval {
        id,
        verdict: Some(verdict),
        ..
    }) = open
    {
        let accept = if *verdict == Verdict::Pass {
            "accept it".to_owned()
        } else {
            format!("accept it anyway; the verdict is {verdict}")
        };
        let row = |command: String, effect| vec![bold(format!("lanelog {command}")), dim(effect)];
        let rows = vec![
            row(format!("show {session} --diff"), "see the work"),
            row(format!("approve {id}"), &accept),
            row(format!("revise {id} \"…\""), "send the agent back"),
            row(format!("reject {id}"), "refuse it"),
        ];
        out.blank();
        out.table("  ", rows);
        out.text(match verdict {
            Verdict::Pass => {
                "`--approval on-green` approves a pass for you, unless a finding needs a person \
                 or your uncommitted work is gone."
            }
            Verdict::Unverified => {
                "What could not be checked is in `lanelog show`. Fix that, then revise or \
                 approve. A file that a check rewrites each time must be ignored by git."
            }
            Verdict::Blocked => {
                "Blocked work is never approved automatically. `--max-rounds N` gives the agent \
                 more attempts."
            }
        });
    }
    if has_question {
        out.line([bold(format!("\n  lanelog supply-input {session} \"…\""))]);
    }
}

/// `pass: 4 files; test passed`.
pub fn verdict_with(verdict: Verdict, summary: Option<&String>) -> String {
    format!("{verdict}{}", after_colon(summary))
}

pub fn status(out: &mut Output, status: &RunStatus) {
    let RunStatus {
        session,
        stage,
        agent,
        round,
        worktree,
        ..
    } = status;
    let is_pending_lane = status.interrupted && status.lane.is_some();
    let last_result = status.result.as_ref().filter(|_| *stage == Stage::Done);
    let state = if is_pending_lane {
        "pending".to_owned()
    } else if status.interrupted {
        format!("interrupted while {}", in_words(stage))
    } else if let Some(result) = last_result {
        format!("done: {}", result.closure)
    } else {
        in_words(stage)
    };
    let used = usage(&status.usage);
    out.line([
        bold(session),
        plain(format!("  {state}  ")),
        dim(format!("{agent}, round {round}, {used}, in {worktree}")),
    ]);
    if let Some(reason) = last_result.and_then(|result| result.reason.as_ref()) {
        out.text(reason);
    }
    if let Some(question) = &status.question {
        out.text(question);
    }
    if let Some(reset) = status.waiting_until.map(local_time) {
        out.text(format!(
            "It waits for a usage limit to reset, until {reset}."
        ));
    }
    if is_pending_lane {
        out.text("It belongs to a lane, and `lanelog conduct` continues it.");
    } else if status.interrupted {
        out.text(format!("Continue it with `lanelog resume {session}`."));
    }
    if let Some(approval) = &status.approval
        && let Some(verdict) = approval.verdict
    {
        out.line([toned(
            verdict,
            verdict_with(verdict, approval.summary.as_ref()),
        )]);
    }
    let has_question = status.question.is_some();
    next_steps(out, *session, status.approval.as_ref(), has_question);
}

pub fn diff(out: &mut Output, diff: &str, most_lines: usize) {
    let diff = super::for_review(diff);
    let mut lines = diff.lines();
    for line in lines.by_ref().take(most_lines) {
        out.line([match line.as_bytes() {
            [b'+', ..] => toned(Verdict::Pass, line),
            [b'-', ..] => toned(Verdict::Blocked, line),
            [b' ', ..] => plain(line),
            _ if line.starts_with("Warning:") => toned(Verdict::Unverified, line),
            _ => dim(line),
        }]);
    }
    let rest = lines.count();
    if rest > 0 {
        out.text(format!("… and {}", count(rest, "more line")));
    }
}
