//! What `stats` counts, as rows, so that the server can sum them.

use std::collections::{BTreeMap, BTreeSet};

use lanelog_events::{CloneId, Millis, Seq, SessionId, Timestamp, Usage, Usd};
use lanelog_host::Result;
use lanelog_projections::SESSIONS;
use lanelog_projections::internal::{Removed, TableChange};
use lanelog_replay::stats::{self, Entry, Figures, Grouping, Topic};
use serde::Deserialize;

use super::Server;
use super::script::literal;
use crate::copy::{PulledCopy, Teammate};

const LABELS: [&str; 10] = [
    "key",
    "seq",
    "place",
    "at",
    "agent",
    "model",
    "check",
    "rule",
    "uncosted",
    "sent_back_for",
];

/// In the order of [`amounts`] and [`figures`].
const AMOUNTS: [&str; 14] = [
    "turns",
    "input_tokens",
    "cached_input_tokens",
    "cache_write_tokens",
    "output_tokens",
    "sent_back",
    "gated_turns",
    "first_try_passes",
    "false_claims",
    "overrides",
    "check_runs",
    "check_failures",
    "gate_ms",
    "cost_microusd",
];

type Amounts = [Option<u64>; AMOUNTS.len()];

fn amounts(figures: &Figures) -> Amounts {
    let usage = figures.usage;
    let counts = [
        figures.turns,
        usage.input_tokens,
        usage.cached_input_tokens,
        usage.cache_write_tokens,
        usage.output_tokens,
        figures.sent_back,
        figures.gated_turns,
        figures.first_try_passes,
        figures.false_claims,
        figures.overrides,
        figures.check_runs,
        figures.check_failures,
        figures.gate_ms.0,
    ];
    std::array::from_fn(|place| {
        counts
            .get(place)
            .copied()
            .or(usage.cost_usd.map(|cost| cost.0))
    })
}

fn figures(amounts: Amounts, sent_back_for: Option<BTreeMap<String, u64>>) -> Figures {
    let [.., cost] = amounts;
    let [
        turns,
        input_tokens,
        cached_input_tokens,
        cache_write_tokens,
        output_tokens,
        sent_back,
        gated_turns,
        first_try_passes,
        false_claims,
        overrides,
        check_runs,
        check_failures,
        gate_ms,
        _,
    ] = amounts.map(Option::unwrap_or_default);
    // The rows that were summed each have these reasons, and were each one sending back.
    let reasons = sent_back_for.into_iter().flatten();
    Figures {
        turns,
        usage: Usage {
            input_tokens,
            cached_input_tokens,
            cache_write_tokens,
            output_tokens,
            cost_usd: cost.map(Usd),
        },
        tokens_without_cost: 0,
        sent_back,
        sent_back_for: reasons.map(|(reason, _)| (reason, sent_back)).collect(),
        gated_turns,
        first_try_passes,
        false_claims,
        overrides,
        check_runs,
        check_failures,
        gate_ms: Millis(gate_ms),
    }
}

/// A later event can change what an earlier one counts for, so a session's rows are made whole.
pub(super) fn change(copy: &PulledCopy, views: &[TableChange]) -> Result<TableChange> {
    let changed = views.iter().find(|change| change.name == SESSIONS.name);
    let changed = changed.expect("the sessions are among the views");
    let column = |name: &str| {
        let place = changed.columns.iter().position(|column| column == name);
        changed
            .rows
            .iter()
            .filter_map(move |row| row[place?].as_deref())
    };
    let sessions = BTreeSet::<SessionId>::from_iter(column("id").filter_map(|id| id.parse().ok()));
    let first = column("first_seq")
        .filter_map(|seq| seq.parse::<u64>().ok())
        .min();
    let after = first.map_or(copy.last(), |first| Seq(first.saturating_sub(1)));
    let entries = stats::entries(copy, Timestamp(i64::MIN), Some(after), &|session| {
        sessions.contains(&session)
    })?;

    let of_one_event = entries.chunk_by(|one, next| one.event == next.event);
    let rows = of_one_event.flat_map(|entries| entries.iter().enumerate().filter_map(row));
    Ok(TableChange {
        name: "figures",
        columns: LABELS
            .iter()
            .chain(&AMOUNTS)
            .map(ToString::to_string)
            .collect(),
        removed: match changed.removed {
            Removed::All => Removed::All,
            Removed::Keys(_) => Removed::Keys(sessions.iter().map(SessionId::to_string).collect()),
        },
        rows: rows.collect(),
    })
}

fn row((place, entry): (usize, &Entry)) -> Option<Vec<Option<String>>> {
    let (session, seq) = entry.event?;
    let (check, rule) = match entry.topic.clone() {
        Some(Topic::Check(name)) => (Some(name), None),
        Some(Topic::Rule(name)) => (None, Some(name)),
        None => (None, None),
    };
    let reasons = Some(&entry.figures.sent_back_for).filter(|reasons| !reasons.is_empty());
    let labels: [Option<String>; LABELS.len()] = [
        Some(session.to_string()),
        Some(seq.to_string()),
        Some(place.to_string()),
        Some(entry.at.to_string()),
        entry.agent.clone(),
        entry.model.clone(),
        check,
        rule,
        Some(entry.is_uncosted.to_string()),
        reasons.map(|reasons| serde_json::json!(reasons).to_string()),
    ];
    let cell = |amount: Option<u64>| amount.map(|amount| amount.min(i64::MAX as u64).to_string());
    Some(
        labels
            .into_iter()
            .chain(amounts(&entry.figures).map(cell))
            .collect(),
    )
}

#[derive(Deserialize)]
struct Sum {
    clone: Option<CloneId>,
    identity: Option<String>,
    at: Option<i64>,
    agent: Option<String>,
    model: Option<String>,
    check: Option<String>,
    rule: Option<String>,
    uncosted: bool,
    sent_back_for: Option<BTreeMap<String, u64>>,
    amounts: Amounts,
}

/// Summed as far as this grouping allows. With no repository, they are of all.
pub fn entries(
    server: &Server,
    repository: Option<&str>,
    since: Timestamp,
    by: Grouping,
) -> Result<Vec<Entry>> {
    let own = "\"check\" IS NULL AND rule IS NULL";
    let (shown, grouped_by, topics) = match by {
        Grouping::Agent => ("agent,", "agent,", own),
        Grouping::Model => ("", "", own),
        // Every time zone's day begins at a quarter of an hour.
        Grouping::Day => (
            "(extract(epoch FROM date_bin('15 minutes', at, 'epoch')) * 1000)::bigint AS at,",
            "date_bin('15 minutes', at, 'epoch'),",
            own,
        ),
        Grouping::Check | Grouping::Rule => ("\"check\", rule,", "\"check\", rule,", "true"),
        Grouping::Clone => (
            "clone, (SELECT min(identity) FROM lanelog.clones WHERE clone = counted.clone) AS identity,",
            "clone,",
            own,
        ),
    };
    let here = repository.map_or("true".to_owned(), |name| {
        format!("repository = {}", literal(name))
    });
    let sums = AMOUNTS.map(|amount| format!("sum({amount})")).join(", ");
    // The planner expects far more groups than there are, and would sort and compile for those.
    let sums: Vec<Sum> = server.rows(&format!(
        "BEGIN; SET LOCAL enable_sort = off; SET LOCAL jit = off;
        SELECT row_to_json(sums) FROM (
            SELECT {shown} model, uncosted, sent_back_for, ARRAY[{sums}] AS amounts
            FROM lanelog.counted WHERE at >= '{since}' AND {here} AND {topics}
            GROUP BY {grouped_by} model, uncosted, sent_back_for
        ) sums;
        COMMIT"
    ))?;
    let entry = |sum: Sum| Entry {
        event: None,
        at: Timestamp(sum.at.unwrap_or_default()),
        teammate: sum.clone.map(|clone| {
            Teammate {
                clone,
                identity: sum.identity,
            }
            .to_string()
        }),
        is_uncosted: sum.uncosted,
        agent: sum.agent,
        model: sum.model,
        topic: sum.check.map(Topic::Check).or(sum.rule.map(Topic::Rule)),
        figures: figures(sum.amounts, sum.sent_back_for),
    };
    Ok(sums.into_iter().map(entry).collect())
}
