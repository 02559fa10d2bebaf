//! A run's result, status and approvals, for a person.

use lanelog_events::text::{count, sample};
use lanelog_events::*;
use lanelog_host::run::RunStatus;
use lanelog_projections::SessionRow;
use serde_json::Value;

use crate::gate::delivery;
use crate::output::{Exit, Output, bold, dim, local_time, plain, toned};

pub fn usage(usage: &RunUsage) -> String {
    let tokens = (usage.input_tokens + usage.output_tokens > 0).then(|| {
        format!(
            "{} tokens in, {} out",
            usage.input_tokens, usage.output_tokens
        )
    });
    text::list(
        [
            Some(usage.wall_ms.to_string()),
            tokens,
            usage.cost_usd.map(|cost| cost.to_string()),
        ]
        .into_iter()
        .flatten(),
    )
}

/// Under `jsonl` it has been printed already, in its event.
pub fn envelope(out: &mut Output, envelope: &Envelope) -> Exit {
    out.outcome(
        envelope,
        |out,
         Envelope {
             closure,
             reason,
             deliverable,
             witness,
             session,
             ..
         }| {
            let tone = match closure {
                Closure::Success => Verdict::Pass,
                Closure::WaitingForInput => Verdict::Unverified,
                Closure::Refused | Closure::Cancelled | Closure::Error => Verdict::Blocked,
            };
            out.line([
                toned(tone, format!("\n{closure}")),
                plain(
                    reason
                        .as_ref()
                        .map(|reason| format!(": {reason}"))
                        .unwrap_or_default(),
                ),
            ]);
            let doubt = witness
                .reason
                .as_ref()
                .map(|reason| format!(": {reason}"))
                .unwrap_or_default();
            let rows = [
                (
                    "session",
                    Some(format!(
                        "{session}, {}, {}",
                        count(envelope.rounds as usize, "round"),
                        usage(&envelope.usage)
                    )),
                ),
                (
                    "files",
                    Some(sample(&deliverable.files, 8)).filter(|files| !files.is_empty()),
                ),
                (
                    "commit",
                    deliverable
                        .commit
                        .as_ref()
                        .zip(deliverable.branch.as_ref())
                        .map(|(commit, branch)| {
                            format!("{}, on the branch {branch}", commit.short())
                        }),
                ),
                ("witness", Some(format!("{}{doubt}", witness.status))),
            ];
            out.table(
                "  ",
                rows.into_iter()
                    .filter_map(|(name, value)| Some(vec![dim(name), plain(value?)]))
                    .collect(),
            );
            out.table(
                "  ",
                envelope
                    .findings
                    .iter()
                    .filter(|finding| finding.tier == Tier::Blocker)
                    .take(10)
                    .map(delivery::row)
                    .collect(),
            );
            if !deliverable.summary.is_empty() {
                out.text(format!("\n{}", deliverable.summary));
            }
            way_on(
                out,
                *session,
                envelope.approval.as_ref(),
                envelope.question.is_some(),
            );
        },
    );
    Exit::Run(envelope.exit_code)
}

/// The commands that carry a waiting run on.
fn way_on(out: &mut Output, session: SessionId, approval: Option<&Approval>, has_question: bool) {
    if let Some(Approval {
        id,
        verdict: Some(verdict),
        ..
    }) = approval
    {
        let anyway = if *verdict == Verdict::Pass {
            "accept it".to_owned()
        } else {
            format!("accept it anyway; the verdict is {verdict}")
        };
        let commands = [
            (format!("show {session} --diff"), "see the work".to_owned()),
            (format!("approve {id}"), anyway),
            (
                format!("revise {id} \"…\""),
                "send the agent back".to_owned(),
            ),
            (format!("reject {id}"), "refuse it".to_owned()),
        ];
        out.blank();
        out.table(
            "  ",
            commands
                .into_iter()
                .map(|(command, effect)| vec![bold(format!("lanelog {command}")), dim(effect)])
                .collect(),
        );
        out.text(match verdict {
            Verdict::Pass => "With `--approval on-green`, a run whose gate passes does not ask.",
            Verdict::Unverified => {
                "What could not be checked is in `lanelog show`. Mend that, then revise or \
                 approve. A file that a check rewrites each time must be ignored by git."
            }
            Verdict::Blocked => {
                "`--approval on-green` approves only a passing gate; `--max-rounds` gives the \
                 agent more tries at one."
            }
        });
    }
    if has_question {
        out.line([bold(format!("\n  lanelog supply-input {session} \"…\""))]);
    }
}

pub fn status(out: &mut Output, status: &RunStatus) {
    let RunStatus {
        session,
        stage,
        agent,
        round,
        ..
    } = status;
    let state = match &status.result {
        _ if status.interrupted && status.lane.is_some() => "pending".to_owned(),
        _ if status.interrupted => format!("interrupted while {stage}"),
        Some(result) if *stage == Stage::Done => format!("done: {}", result.closure),
        _ => stage.to_string(),
    };
    out.line([
        bold(session),
        plain(format!("  {state}  ")),
        dim(format!(
            "{agent}, round {round}, {}, in {}",
            usage(&status.usage),
            status.worktree
        )),
    ]);
    status
        .result
        .iter()
        .filter(|_| *stage == Stage::Done)
        .flat_map(|result| &result.reason)
        .chain(&status.question)
        .for_each(|words| out.text(words));
    status.waiting_until.iter().for_each(|reset| {
        out.text(format!(
            "It waits for a usage limit to reset, until {}.",
            local_time(*reset)
        ))
    });
    if status.interrupted {
        out.text(if status.lane.is_some() {
            "It is a lane's, and `lanelog conduct` carries it on.".to_owned()
        } else {
            format!("Carry it on with `lanelog resume {session}`.")
        });
    }
    way_on(
        out,
        *session,
        status.approval.as_ref(),
        status.question.is_some(),
    );
}

/// `waiting` has the sessions of these approvals, and those with a question.
pub fn approvals(out: &mut Output, open: &[Value], waiting: &[SessionRow]) {
    let word = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let row = |approval: &Value| {
        let files: Vec<RepoPath> =
            serde_json::from_value(approval["artifact"]["files"].clone()).unwrap_or_default();
        let asked = word(&approval["at"])
            .parse()
            .map(local_time)
            .unwrap_or_default();
        let session = waiting
            .iter()
            .find(|session| session.id.to_string() == approval["session"]);
        vec![
            bold(word(&approval["id"])),
            dim(asked),
            plain(format!("session {}", word(&approval["session"]))),
            plain(
                session
                    .and_then(|session| session.name.as_deref())
                    .unwrap_or_default(),
            ),
            plain(
                approval["verdict"]
                    .as_str()
                    .unwrap_or("a plan: `lanelog plan show` has it"),
            ),
            plain(sample(&files, 3)),
        ]
    };
    out.table("", open.iter().map(row).collect());
    out.text(if open.is_empty() {
        "No approval is open."
    } else {
        "Answer with `lanelog approve`, `revise` or `reject`. `lanelog show SESSION --diff` shows \
         the work."
    });
    for SessionRow {
        id, name, question, ..
    } in waiting
    {
        let asker = name.clone().unwrap_or(id.to_string());
        question.iter().for_each(|question| {
            out.text(format!(
                "{asker} asks: {}\n  lanelog supply-input {id} \"…\"",
                text::line(question, 200)
            ))
        });
    }
}

pub fn diff(out: &mut Output, diff: &str, most_lines: usize) {
    for line in diff.lines().take(most_lines) {
        out.line([match line.as_bytes() {
            [b'+', ..] => toned(Verdict::Pass, line),
            [b'-', ..] => toned(Verdict::Blocked, line),
            [b' ', ..] => plain(line),
            _ => dim(line),
        }]);
    }
    Some(diff.lines().skip(most_lines).count())
        .filter(|rest| *rest > 0)
        .into_iter()
        .for_each(|rest| out.text(format!("… and {}", count(rest, "more line"))));
}
