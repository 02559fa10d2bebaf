//! `replay`, under today's rules or other settings.

use lanelog_engine::State;
use lanelog_events::store::Store;
use lanelog_events::text::count;
use lanelog_events::{EventType, Finding, Seq, SessionId, Settings, Timestamp, Verdict, text};
use lanelog_host::Result;
use lanelog_host::config::{ConfigTexts, read_policy};
use lanelog_replay::what_if::{what_if, with_policy};
use lanelog_replay::{Divergence, Outcome, Range};
use serde::Serialize;
use serde_json::json;

use super::diff::list;
use crate::args::ReplayArgs;
use crate::context::Context;
use crate::output::{Exit, Output, bold, dim, local_time, plain, toned};
use crate::reader::Reader;
use crate::render::delivery;

#[derive(Serialize)]
struct Replayed<'a> {
    #[serde(flatten)]
    outcome: &'a Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<&'a State>,
}

pub fn replay(args: ReplayArgs, context: &Context, out: &mut Output) -> Result<Exit> {
    let reader = args
        .bundle
        .as_deref()
        .map_or_else(|| context.reader(), Reader::at)?;
    let session = args
        .session
        .as_deref()
        .map(|name| reader.session(name))
        .transpose()?;
    let range = Range {
        session: session.map(|session| session.id),
        until: args.until.or(session.map(|session| session.last)),
    };
    let outcome = match (&args.with_config, &args.with_policy) {
        (Some(file), _) => what_if(reader.record(), range, &settings(file, &reader)?)?,
        (_, Some(file)) => {
            let policy = read_policy(file)?;
            with_policy(reader.record(), range, &policy.approvals, &policy.providers)?
        }
        _ if reader.teammate().is_some() => {
            lanelog_replay::replay(reader.record(), range, lanelog_team::decide_veiled)?
        }
        _ => lanelog_replay::replay(reader.record(), range, lanelog_engine::decide)?,
    };
    let state = args.until.map(|_| &outcome.state);
    if let Some(state) = state {
        reader.record().load(state)?;
    }
    out.result(
        &Replayed {
            outcome: &outcome,
            state,
        },
        |out, _| {
            match (&args.with_config, &args.with_policy) {
                (Some(_), _) => flips(out, "configuration", &outcome),
                (_, Some(_)) => flips(out, "policy", &outcome),
                _ => divergences(out, &outcome),
            }
            if let Some(state) = state {
                out.line([bold("\nThe state there")]);
                out.text(format!("{:#}", json!(state)));
            }
        },
    );
    Ok(Exit::unless(!outcome.diverged.is_empty()))
}

fn settings(file: &std::path::Path, reader: &Reader) -> Result<Settings> {
    let texts = ConfigTexts::in_file(file)?;
    let key = reader
        .store()
        .ok()
        .filter(|store| store.root().join("key").exists())
        .map(Store::key)
        .transpose()?;
    key.map_or_else(|| texts.settings(None), |key| texts.recorded_settings(&key))
}

fn place(seq: Seq, session: SessionId, at: Timestamp) -> crate::output::Span {
    dim(format!("\n#{seq}  {}  {session}  ", local_time(at)))
}

fn divergences(
    out: &mut Output,
    Outcome {
        steps,
        diverged,
        reworded,
        ..
    }: &Outcome,
) {
    let steps = count(*steps as usize, "step");
    match diverged.len() {
        0 => out.line([
            toned(Verdict::Pass, "no difference"),
            plain(format!(" in {steps}")),
        ]),
        number => out.line([
            toned(Verdict::Blocked, "diverged"),
            plain(format!(": {number} of {steps}")),
        ]),
    }
    let show = |out: &mut Output, step: &Divergence| {
        let releases = format!(
            "  recorded by lanelog {}, replayed by {}",
            step.recorded_by, step.replayed_by
        );
        out.line([
            place(step.seq, step.session, step.at),
            bold(step.event_type),
            dim(releases),
        ]);
        list(out, &step.differences);
    };
    for step in diverged {
        show(out, step);
    }
    if !reworded.is_empty() {
        out.line([bold(format!(
            "\nIn wording alone, which is no failure: {}",
            count(reworded.len(), "step")
        ))]);
        for step in reworded.iter().take(5) {
            show(out, step);
        }
    }
}

fn flips(
    out: &mut Output,
    other: &str,
    Outcome {
        diverged, unknown, ..
    }: &Outcome,
) {
    let (deliveries, approvals): (Vec<_>, Vec<_>) = diverged
        .iter()
        .partition(|flip| flip.event_type == EventType::Delivered);
    let answers = match other {
        "policy" => format!(
            " {} would have gone otherwise,",
            count(approvals.len(), "approval")
        ),
        _ => String::new(),
    };
    out.line([bold(format!(
        "Under that {other}, {} would flip,{answers} and {} cannot be told.",
        count(deliveries.len(), "verdict"),
        unknown.len()
    ))]);
    for approval in approvals {
        out.line([place(approval.seq, approval.session, approval.at)]);
        list(out, &approval.differences);
    }
    for Divergence {
        seq,
        session,
        at,
        recorded,
        replayed,
        ..
    } in deliveries
    {
        let verdict = |side: &serde_json::Value| {
            side["verdict"]
                .as_str()
                .and_then(|word| word.parse().ok())
                .map_or(plain("?"), |verdict| toned(verdict, verdict))
        };
        out.line([
            place(*seq, *session, *at),
            verdict(recorded),
            plain(" -> "),
            verdict(replayed),
        ]);
        let blockers = |side: &serde_json::Value| {
            serde_json::from_value::<Vec<Finding>>(side["findings"].clone()).unwrap_or_default()
        };
        for (change, findings) in [
            ("  no longer blocks  ", blockers(recorded)),
            ("  would block  ", blockers(replayed)),
        ] {
            out.table(
                change,
                findings.iter().take(10).map(delivery::row).collect(),
            );
        }
        for (change, side) in [
            ("no longer unverified", recorded),
            ("would be unverified", replayed),
        ] {
            let gaps = side["gaps"].as_array().into_iter().flatten();
            for gap in gaps.filter_map(|gap| gap.as_str()) {
                out.text(format!("  {change}  {gap}"));
            }
        }
    }
    unknowns(out, unknown);
}

fn unknowns(out: &mut Output, unknown: &[lanelog_replay::Unknown]) {
    for turn in unknown {
        out.line([
            place(turn.seq, turn.session, turn.at),
            toned(turn.recorded, turn.recorded),
            plain(" -> "),
            toned(Verdict::Unverified, "unknown"),
        ]);
        out.text(format!("  it needs {}", text::list(&turn.needs)));
    }
}
