//! Turns, cost and the reasons for being sent back, by day.

use std::collections::BTreeMap;

use lanelog_events::{Timestamp, Usd, text};
use lanelog_host::Result;
use lanelog_host::config::internal_read_prices;
use lanelog_replay::stats::{self, Entry, Figures, Grouping, Question, Stats};
use lanelog_team::Records;
use maud::{Markup, html};

use super::chart::{Chart, Series};
use super::parts::{amount, empty, prose};
use super::{Content, Visit};
use crate::output::local_day;
use crate::reader::Reader;
use crate::web::visit::wrong_parameter;

const SPANS: [u32; 4] = [7, 30, 90, 365];
const USUAL_SPAN: u32 = 30;
/// Each has a colour of its own. The rest share one.
const REASONS_NAMED: usize = 5;

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Clone,
    Team,
}

/// Also returns why any teammate's record could not be read.
fn entries(visit: &Visit, scope: Scope, since: Timestamp) -> Result<(Vec<Entry>, Vec<String>)> {
    match (visit.reader(), scope) {
        (Reader::Store(store), Scope::Team) => Records::of(store)?.entries(since),
        (reader, _) => Ok((
            stats::entries(reader.record(), since, None, &|_| true)?,
            Vec::new(),
        )),
    }
}

/// When each of the last days began here, up to today.
fn day_starts(count: u32) -> Vec<Timestamp> {
    let zone = jiff::tz::TimeZone::system();
    let today = lanelog_host::now()
        .instant()
        .to_zoned_datetime(zone.clone())
        .date();
    let start = |back: u32| {
        let day = today.checked_sub(jiff::Span::new().days(back)).ok()?;
        let midnight = day.to_zoned_datetime(zone.clone()).ok()?;
        Some(Timestamp(midnight.timestamp().as_millisecond()))
    };
    (0..count).rev().filter_map(start).collect()
}

struct ByDay<'a> {
    days: &'a [String],
    stats: &'a Stats,
}

impl ByDay<'_> {
    fn series(&self, name: &str, value: impl Fn(&Figures) -> u64) -> Series {
        let of_day = |day: &String| {
            let mut groups = self.stats.groups.iter();
            let group = groups.find(|group| group.key.as_ref() == Some(day));
            group.map_or(0, |group| value(&group.figures))
        };
        Series {
            name: name.to_owned(),
            values: self.days.iter().map(of_day).collect(),
        }
    }

    fn section(
        &self,
        title: &str,
        series: Vec<Series>,
        shown_as: fn(u64) -> String,
        if_none: &str,
    ) -> Markup {
        let days = self.days;
        let chart = Chart {
            title,
            days,
            series,
            shown_as,
        };
        html! { section { h2 { (title) } (chart.drawn().unwrap_or_else(|| empty(if_none, ""))) } }
    }

    fn turns(&self) -> Markup {
        // A turn may meet its gate on the day after it began.
        let at_once = |figures: &Figures| figures.first_try_passes.min(figures.turns);
        let series = vec![
            self.series("passed at the first try", at_once),
            self.series("other turns", |figures| figures.turns - at_once(figures)),
        ];
        self.section("Turns", series, amount, "No agent has worked in this time.")
    }

    fn cost(&self) -> Markup {
        let cost = |figures: &Figures| figures.usage.cost_usd.unwrap_or_default().0;
        let series = vec![self.series("cost", cost)];
        self.section(
            "Cost",
            series,
            |cost| Usd(cost).to_string(),
            "No cost is known for this time.",
        )
    }

    fn tokens(&self) -> Markup {
        let cached = |figures: &Figures| {
            let usage = &figures.usage;
            usage
                .cached_input_tokens
                .saturating_add(usage.cache_write_tokens)
        };
        let series = vec![
            self.series("input", |figures| figures.usage.input_tokens),
            self.series("cached", cached),
            self.series("output", |figures| figures.usage.output_tokens),
        ];
        self.section(
            "Tokens",
            series,
            amount,
            "No agent has reported tokens in this time.",
        )
    }

    fn reasons(&self) -> Markup {
        let mut ranked = Vec::from_iter(&self.stats.total.sent_back_for);
        ranked.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
        let rest = BTreeMap::from_iter(ranked.split_off(ranked.len().min(REASONS_NAMED)));
        let named = ranked.into_iter().map(|(reason, _)| {
            self.series(reason, |figures| {
                figures.sent_back_for.get(reason).copied().unwrap_or(0)
            })
        });
        let mut series = Vec::from_iter(named);
        if !rest.is_empty() {
            series.push(self.series("other reasons", |figures| {
                let counts = rest
                    .keys()
                    .filter_map(|reason| figures.sent_back_for.get(*reason));
                counts.sum()
            }));
        }
        self.section(
            "Reasons for being sent back",
            series,
            amount,
            "No agent was sent back in this time.",
        )
    }
}

fn choices(visit: &Visit, scope: Scope, span: u32) -> Markup {
    let choice = |name, value: &dyn std::fmt::Display, label: &str, is_chosen: bool| {
        let address = visit.link_with("/ui/stats", &[(name, value)]);
        html! { a href=(address) aria-current=[is_chosen.then_some("true")] { (label) } }
    };
    html! {
        div.line {
            @if let Reader::Store(_) = visit.reader() {
                nav.choices aria-label="Whose work" {
                    (choice("scope", &"clone", "This clone", scope == Scope::Clone))
                    (choice("scope", &"team", "The team", scope == Scope::Team))
                }
            }
            nav.choices aria-label="Time" {
                @for days in SPANS { (choice("days", &days, &format!("{days} days"), days == span)) }
            }
        }
    }
}

fn totals(total: &Figures) -> Markup {
    let figures = [
        (
            format!("{} of {}", total.first_try_passes, total.gated_turns),
            "gated turns passed at the first try",
        ),
        (total.sent_back.to_string(), "times an agent was sent back"),
        (
            total.false_claims.to_string(),
            "false claims that tests pass",
        ),
        (total.overrides.to_string(), "overrides by a person"),
    ];
    html! {
        div.totals {
            @for (figure, meaning) in figures { div.card { p.figure { (figure) } p.muted { (meaning) } } }
        }
    }
}

pub fn stats(visit: &Visit) -> Result<Content> {
    let scope = match visit.parameter("scope") {
        None | Some("clone") => Scope::Clone,
        Some("team") => Scope::Team,
        Some(_) => return Err(wrong_parameter("scope", "`clone` or `team`")),
    };
    let span: u32 = visit.number("days")?.unwrap_or(USUAL_SPAN);
    let day_starts = day_starts(span.clamp(1, SPANS[SPANS.len() - 1]));
    let since = day_starts.first().copied().unwrap_or_default();
    let days = Vec::from_iter(day_starts.into_iter().map(local_day));
    let prices = internal_read_prices(visit.site.policy.clone())?;
    let question = Question {
        since,
        by: Grouping::Day,
        price: &|model, usage| prices.cost(model, usage),
        day: &local_day,
    };
    let (entries, unread) = entries(visit, scope, since)?;
    let stats = stats::stats(entries, &question);
    let by_day = ByDay {
        days: &days,
        stats: &stats,
    };
    let uncosted = stats.total.tokens_without_cost;
    let content = html! {
        h1 { "Stats" }
        (choices(visit, scope, span))
        @if !stats.teammates.is_empty() {
            p.muted { "This counts your record and those of " (text::list(&stats.teammates)) "." }
        } @else if scope == Scope::Team {
            p.muted { (prose("No teammate's work from this time is here. `lanelog share pull` \
                              fetches their records.")) }
        }
        @for cause in &unread { p.warning { "Not counted: " (cause) } }
        (totals(&stats.total))
        div.halves { (by_day.turns()) (by_day.reasons()) (by_day.cost()) (by_day.tokens()) }
        @if uncosted > 0 {
            p.muted {
                "The cost leaves out " (amount(uncosted)) " tokens. Their agent reported none, and \
                 your policy file has no " code { "[prices]" } " for their model."
            }
        }
    };
    Ok(("Stats".to_owned(), content))
}
