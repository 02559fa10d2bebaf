//! Counts what agents did and what the gate made of it, for hooked and driven work alike.

mod fold;

use std::collections::{BTreeMap, BTreeSet};

use fold::Fold;
pub use fold::{Entry, Topic};
use lanelog_events::store::{Query, Record, StoreError};
use lanelog_events::{Millis, Seq, SessionId, Timestamp, Usage, Usd};
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Grouping {
    Agent,
    Model,
    Day,
    Check,
    Rule,
    Clone,
}

#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct Figures {
    /// Turns of conversations, and rounds of runs.
    pub turns: u64,
    #[serde(flatten)]
    pub usage: Usage,
    /// Those for which no agent has reported a cost, and no price is configured.
    pub tokens_without_cost: u64,
    /// How often an agent was sent back, and how often for each check or rule.
    pub sent_back: u64,
    pub sent_back_for: BTreeMap<String, u64>,
    /// The turns that met a gate, and those of them that passed their first.
    pub gated_turns: u64,
    pub first_try_passes: u64,
    /// The turns in which an agent said that tests pass, and they did not.
    pub false_claims: u64,
    /// How often a person has let through what the gate would not.
    pub overrides: u64,
    pub check_runs: u64,
    pub check_failures: u64,
    /// How long agents have waited for the gate, its checks included.
    pub gate_ms: Millis,
}

impl Figures {
    fn add(&mut self, other: &Self) {
        self.turns += other.turns;
        self.usage = self.usage.plus(other.usage);
        self.tokens_without_cost = self
            .tokens_without_cost
            .saturating_add(other.tokens_without_cost);
        self.sent_back += other.sent_back;
        for (reason, count) in &other.sent_back_for {
            *self.sent_back_for.entry(reason.clone()).or_default() += count;
        }
        self.gated_turns += other.gated_turns;
        self.first_try_passes += other.first_try_passes;
        self.false_claims += other.false_claims;
        self.overrides += other.overrides;
        self.check_runs += other.check_runs;
        self.check_failures += other.check_failures;
        self.gate_ms = Millis(self.gate_ms.0.saturating_add(other.gate_ms.0));
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Group {
    /// Absent for what belongs to no agent or model, such as a person's mark.
    pub key: Option<String>,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Serialize, JsonSchema)]
pub struct Stats {
    pub since: Timestamp,
    pub by: Grouping,
    pub total: Figures,
    pub groups: Vec<Group>,
    /// The teammates whose records are counted too.
    pub teammates: BTreeSet<String>,
}

pub struct Question<'a> {
    pub since: Timestamp,
    pub by: Grouping,
    /// What some tokens of a model cost, if the person has said so.
    pub price: &'a dyn Fn(&str, &Usage) -> Option<Usd>,
    /// The name of the day that a moment lies in.
    pub day: &'a dyn Fn(Timestamp) -> String,
}

/// What the wanted sessions count for, from their events after this one.
pub fn entries(
    record: &dyn Record,
    since: Timestamp,
    after: Option<Seq>,
    is_wanted: &dyn Fn(SessionId) -> bool,
) -> Result<Vec<Entry>, StoreError> {
    let mut fold = Fold::since(since);
    for event in record.events(Query {
        after,
        ..Query::of(Fold::TYPES)
    })? {
        let event = event?;
        if is_wanted(event.session) {
            fold.apply(record, &event)?;
        }
    }
    Ok(fold.finish())
}

fn put_price_on(entry: &mut Entry, question: &Question) {
    let usage = &mut entry.figures.usage;
    usage.cost_usd = entry
        .model
        .as_ref()
        .and_then(|model| (question.price)(model, usage));
    if usage.cost_usd.is_none() {
        let kinds = [
            usage.input_tokens,
            usage.cached_input_tokens,
            usage.cache_write_tokens,
            usage.output_tokens,
        ];
        entry.figures.tokens_without_cost = kinds.into_iter().fold(0, u64::saturating_add);
    }
}

pub fn stats(entries: Vec<Entry>, question: &Question) -> Stats {
    let mut teammates = BTreeSet::new();
    let mut total = Figures::default();
    let mut groups: BTreeMap<Option<String>, Figures> = BTreeMap::new();
    for mut entry in entries {
        if entry.is_uncosted {
            put_price_on(&mut entry, question);
        }
        if entry.topic.is_none() {
            total.add(&entry.figures);
        }
        if let Some(key) = key_of(&entry, question) {
            groups.entry(key).or_default().add(&entry.figures);
        }
        teammates.extend(entry.teammate);
    }
    Stats {
        since: question.since,
        by: question.by,
        total,
        groups: groups
            .into_iter()
            .map(|(key, figures)| Group { key, figures })
            .collect(),
        teammates,
    }
}

/// `None` if the entry has no part in this grouping.
fn key_of(entry: &Entry, question: &Question) -> Option<Option<String>> {
    match (question.by, &entry.topic) {
        (Grouping::Agent, None) => Some(entry.agent.clone()),
        (Grouping::Clone, None) => Some(entry.teammate.clone()),
        (Grouping::Model, None) => Some(entry.model.clone()),
        (Grouping::Day, None) => Some(Some((question.day)(entry.at))),
        (Grouping::Check, Some(Topic::Check(name))) | (Grouping::Rule, Some(Topic::Rule(name))) => {
            Some(Some(name.clone()))
        }
        _ => None,
    }
}
