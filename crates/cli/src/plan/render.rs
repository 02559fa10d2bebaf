//! Lanes and plans, for a person.

use lanelog_events::{LaneState, Layer, LayerStatus, Oid, TextRef, Verdict, WitnessedCheck, text};
use lanelog_projections::{LaneRow, PlanRow};

use crate::output::{Output, Span, align, bold, dim, local_time, plain, toned};
use crate::reader::Reader;
use crate::render::plan::next_step;
use crate::render::{delivery, for_review, in_words, reason_in_words};

const OUTPUT_LINES: usize = 10;

fn state(lane: &LaneRow) -> Span {
    match lane.state {
        _ if lane.merged => dim("merged"),
        LaneState::Completed => toned(Verdict::Pass, lane.state),
        LaneState::WaitingApproval => toned(Verdict::Unverified, in_words(lane.state)),
        LaneState::Failed => toned(Verdict::Blocked, lane.state),
        LaneState::Pending | LaneState::Running => plain(lane.state),
    }
}

fn cost(lane: &LaneRow) -> String {
    let mut parts = Vec::new();
    if lane.tokens > 0 {
        parts.push(format!("{} tokens", lane.tokens));
    }
    if let Some(cost) = lane.cost_usd {
        parts.push(cost.to_string());
    }
    text::list(parts)
}

/// What a person does with it next.
fn next_commands(lane: &LaneRow) -> Vec<String> {
    let id = &lane.id;
    match (lane.state, lane.approval, lane.session) {
        (LaneState::WaitingApproval, Some(approval), _) => {
            vec![
                format!("lane diff {id}"),
                format!("revise {approval} \"…\""),
                format!("approve {approval}"),
                format!("reject {approval}"),
                format!("lane retry {id}"),
            ]
        }
        (LaneState::WaitingApproval, None, Some(session)) => {
            vec![format!("supply-input {session} \"…\"")]
        }
        (LaneState::Failed, ..) => vec![format!("lane retry {id}"), format!("lane remove {id}")],
        _ => Vec::new(),
    }
}

pub fn lane(out: &mut Output, lane: &LaneRow) {
    out.line([
        bold(format!("{}  ", lane.id)),
        state(lane),
        plain(format!("  {}", reason_in_words(lane.reason.as_ref()))),
    ]);
    let rows = [
        ("plan", lane.plan.to_string()),
        ("owns", text::list(&lane.owns)),
        ("after", text::list(&lane.after)),
        ("session", text::list(lane.session)),
        ("branch", text::list(&lane.branch)),
        ("worktree", text::list(&lane.worktree)),
        ("cost", cost(lane)),
    ];
    out.table(
        "  ",
        rows.into_iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| vec![dim(name), plain(value)])
            .collect(),
    );
    for evidence in &lane.evidence {
        let refs = &evidence.evidence_refs;
        out.line([
            bold(format!("\nChecks {}", in_words(refs.overall))),
            dim(format!("  {}", local_time(evidence.created_at))),
        ]);
        let row = |check: &WitnessedCheck| {
            vec![
                plain(&check.name),
                plain(in_words(check.status)),
                dim(check.duration_ms),
                plain(text::list(check.error.iter().chain(&check.output_path))),
            ]
        };
        out.table("  ", refs.checks.iter().map(row).collect());
    }
    let commands = next_commands(lane);
    if !commands.is_empty() {
        out.blank();
    }
    for command in commands {
        out.line([bold(format!("  lanelog {command}"))]);
    }
}

pub fn plan(out: &mut Output, plan: &PlanRow, reader: &Reader) {
    let read = |text: Option<TextRef>| reader.record().text(text?).ok()?;
    let base = plan
        .base
        .as_ref()
        .map(|base| format!(", from {}", base.short()))
        .unwrap_or_default();
    out.line([
        bold(format!("Plan {}", plan.id)),
        dim(format!("  revision {}{base}", plan.revision)),
    ]);
    let row = |lane: &LaneRow| {
        vec![
            plain(&lane.id),
            state(lane),
            dim(cost(lane)),
            plain(reason_in_words(lane.reason.as_ref())),
        ]
    };
    let lines = align("  ", plan.lanes.iter().map(row).collect());
    for (lane, line) in plan.lanes.iter().zip(lines) {
        out.line(line);
        for (place, command) in next_commands(lane).iter().enumerate() {
            let lead = if place == 0 { "next:" } else { "  or:" };
            out.line([dim(format!("    {lead} lanelog {command}"))]);
        }
    }
    if let Some(approval) = plan.approval {
        if let Some(words) = read(plan.proposal) {
            out.text(format!("\nProposed:\n{}", for_review(words.trim_end())));
        }
        out.text(format!(
            "It waits for a person. Read it with `lanelog plan show {}`; then `lanelog approve \
             {approval}`, or reject.",
            plan.id
        ));
    }
    let Some(candidate) = &plan.candidate else {
        if plan
            .lanes
            .iter()
            .any(|lane| lane.state == LaneState::Completed && !lane.merged)
        {
            out.text(
                "No candidate yet. `lanelog conduct --partial` builds one from the lanes that are \
                 completed.",
            );
        }
        return;
    };
    let from = if candidate.partial {
        format!("  only {}", text::sample(&candidate.lanes, 8))
    } else {
        String::new()
    };
    let branch = match (&candidate.commit, &candidate.branch) {
        (Some(_), Some(branch)) => format!(", on the branch {branch}"),
        _ => String::new(),
    };
    out.line([
        bold("Candidate "),
        plain(candidate.commit.as_ref().map_or("", Oid::short)),
        plain(branch),
        dim(from),
    ]);
    let layer = |layer: &Layer| {
        let tone = match layer.status {
            LayerStatus::Passed => toned(Verdict::Pass, layer.status),
            LayerStatus::Failed => toned(Verdict::Blocked, layer.status),
            LayerStatus::Unrunnable => toned(Verdict::Unverified, in_words(layer.status)),
            LayerStatus::Skipped => dim(layer.status),
        };
        let more = layer
            .delivery
            .filter(|_| layer.status != LayerStatus::Passed)
            .map(|seq| format!("lanelog show {seq}"));
        vec![
            plain(in_words(layer.name)),
            tone,
            plain(layer.reason.as_deref().unwrap_or_default()),
            dim(more.unwrap_or_default()),
        ]
    };
    out.table("  ", candidate.layers.iter().map(layer).collect());
    out.table(
        "    ",
        candidate
            .layers
            .iter()
            .flat_map(|layer| &layer.findings)
            .map(delivery::row)
            .collect(),
    );
    for output in candidate
        .layers
        .iter()
        .filter(|layer| layer.is_fault())
        .filter_map(|layer| read(layer.output))
    {
        let lines = Vec::from_iter(output.lines().rev().take(OUTPUT_LINES));
        for line in lines.iter().rev() {
            out.line([dim(format!("    | {}", text::line(line, 200)))]);
        }
    }
    out.text(next_step(plan, candidate));
}
