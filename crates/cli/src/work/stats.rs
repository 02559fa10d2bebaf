//! `stats`.

use lanelog_events::{Millis, text};
use lanelog_host::Result;
use lanelog_host::config::internal_read_prices;
use lanelog_replay::stats::{Entry, Figures, Grouping, Question, Stats, entries};
use lanelog_team::Records;
use lanelog_team::postgres::{self, Server};

use super::args::{StatsArgs, grouping_word};
use crate::context::Context;
use crate::output::{Exit, Output, bold, dim, local_day, local_time, plain, warn};
use crate::reader::Reader;

const REASONS_SHOWN: usize = 8;
const TEAMMATES_SHOWN: usize = 4;

type Column = (&'static str, fn(&Figures) -> String);

const SENT_BACK: Column = ("sent back", |figures| figures.sent_back.to_string());
const OVERRIDES: Column = ("overrides", |figures| figures.overrides.to_string());
const OF_TURNS: &[Column] = &[
    ("turns", |figures| figures.turns.to_string()),
    ("tokens in", |figures| {
        figures.usage.input_tokens.to_string()
    }),
    ("cached", |figures| {
        figures
            .usage
            .cached_input_tokens
            .saturating_add(figures.usage.cache_write_tokens)
            .to_string()
    }),
    ("tokens out", |figures| {
        figures.usage.output_tokens.to_string()
    }),
    ("cost", cost),
    SENT_BACK,
    ("passed at once", |figures| {
        format!("{}/{}", figures.first_try_passes, figures.gated_turns)
    }),
    ("false claims", |figures| figures.false_claims.to_string()),
    OVERRIDES,
    ("gate time", time),
];
const OF_CHECKS: &[Column] = &[
    ("runs", |figures| figures.check_runs.to_string()),
    ("failures", |figures| figures.check_failures.to_string()),
    SENT_BACK,
    OVERRIDES,
    ("time", time),
];
const OF_RULES: &[Column] = &[SENT_BACK, OVERRIDES];

fn cost(figures: &Figures) -> String {
    match figures.usage.cost_usd {
        Some(cost) if figures.tokens_without_cost > 0 => format!("{cost}+"),
        Some(cost) => cost.to_string(),
        None => "-".to_owned(),
    }
}

fn time(figures: &Figures) -> String {
    Millis::to_string(&figures.gate_ms)
}

pub fn stats(args: StatsArgs, context: &Context, out: &mut Output) -> Result<Exit> {
    let prices = internal_read_prices(context.policy.clone())?;
    let question = Question {
        since: args.since,
        by: args.by,
        price: &|model, usage| prices.cost(model, usage),
        day: &local_day,
    };
    let stats = lanelog_replay::stats::stats(entries_to_count(&args, context)?, &question);
    out.result(&stats, print);
    Ok(Exit::Passed)
}

fn entries_to_count(args: &StatsArgs, context: &Context) -> Result<Vec<Entry>> {
    if let Some(url) = &args.from {
        let server = Server::at(url)?;
        let here = (!args.all_repositories).then(|| context.team()?.repository_name());
        return postgres::entries(&server, here.transpose()?.as_deref(), args.since, args.by);
    }
    let reader = context.reader()?;
    let Reader::Store(store) = &reader else {
        return Ok(entries(reader.record(), args.since, None, &|_| true)?);
    };
    let (entries, unread) = Records::of(store)?.entries(args.since)?;
    warn(&Vec::from_iter(
        unread.iter().map(|cause| format!("Not counted: {cause}")),
    ));
    Ok(entries)
}

fn print(out: &mut Output, stats: &Stats) {
    let since = local_time(stats.since);
    let by = grouping_word(stats.by);
    if stats.groups.is_empty() {
        let what = match stats.by {
            Grouping::Check => "No check has run for an agent",
            Grouping::Rule => "No rule has sent an agent back or been overridden",
            Grouping::Agent | Grouping::Model | Grouping::Day | Grouping::Clone => {
                "No agent has worked here"
            }
        };
        return out.text(format!("{what} since {since}."));
    }
    let (columns, total) = match stats.by {
        Grouping::Check => (OF_CHECKS, None),
        Grouping::Rule => (OF_RULES, None),
        Grouping::Agent | Grouping::Model | Grouping::Day | Grouping::Clone => {
            (OF_TURNS, Some(&stats.total))
        }
    };
    let row = |name, figures: &Figures| {
        Vec::from_iter(
            [name]
                .into_iter()
                .chain(columns.iter().map(|(_, cell)| plain(cell(figures)))),
        )
    };
    let mut rows = vec![Vec::from_iter(
        [by].iter()
            .chain(columns.iter().map(|(name, _)| name))
            .map(dim),
    )];
    for group in &stats.groups {
        rows.push(row(
            plain(
                group
                    .key
                    .as_deref()
                    .unwrap_or(if stats.by == Grouping::Clone {
                        "this clone"
                    } else {
                        "(none)"
                    }),
            ),
            &group.figures,
        ));
    }
    rows.extend(
        total
            .filter(|_| stats.groups.len() > 1)
            .map(|total| row(bold("total"), total)),
    );
    out.line([bold(format!("Since {since}"))]);
    out.table("", rows);
    if !stats.teammates.is_empty() && stats.by != Grouping::Clone {
        let teammates = text::sample(&Vec::from_iter(&stats.teammates), TEAMMATES_SHOWN);
        out.line([dim(format!("\nThis counts the records of {teammates}."))]);
    }
    if let Some(total) = total {
        print_notes(out, total);
    }
}

fn print_notes(out: &mut Output, total: &Figures) {
    let mut reasons = Vec::from_iter(&total.sent_back_for);
    reasons.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
    let reasons = Vec::from_iter(
        reasons
            .iter()
            .map(|(reason, count)| format!("{reason} ({count})")),
    );
    if !reasons.is_empty() {
        out.text(format!(
            "\nSent back for: {}.",
            text::sample(&reasons, REASONS_SHOWN)
        ));
    }
    if total.tokens_without_cost > 0 {
        out.line([dim(format!(
            "\n{} tokens have no cost: their agent has reported none, and your policy has no [prices] for their model.",
            total.tokens_without_cost
        ))]);
    }
}
