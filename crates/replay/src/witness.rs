//! Witness goldens: a session as readable text, beside the decisions, views and messages that it
//! must give.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use lanelog_engine::{State, decide, evolve};
use lanelog_events::store::{Query, Record, StoreError, if_present};
use lanelog_events::{Body, Event, EventType, Role, Rules, Seq, SessionId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Difference, differences};

const INPUTS: &str = "inputs.jsonl";
const DECISIONS: &str = "decisions.jsonl";
const VIEWS: &str = "views.json";
const MESSAGES: &str = "messages.txt";

#[derive(Debug, thiserror::Error)]
pub enum WitnessError {
    #[error("{}: {problem}", path.display())]
    File { path: PathBuf, problem: String },
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    View(#[from] lanelog_projections::ViewError),
}

type Result<T> = std::result::Result<T, WitnessError>;

fn at<E: ToString>(path: &Path) -> impl FnOnce(E) -> WitnessError {
    move |error| WitnessError::File {
        path: path.to_owned(),
        problem: error.to_string(),
    }
}

/// What one golden's check found.
#[derive(Serialize, JsonSchema)]
pub struct Checked {
    pub path: PathBuf,
    /// The field of each starts with the file that it is in.
    pub differences: Vec<Difference>,
}

fn jsonl(values: impl IntoIterator<Item = impl Serialize>) -> String {
    values
        .into_iter()
        .map(|value| format!("{}\n", json!(value)))
        .collect()
}

/// Tells the decisions that a golden must give from those of other sessions, which are only folded.
fn is_expected(events: &[Event]) -> impl Fn(&&Event) -> bool + Clone + use<> {
    let started = events
        .iter()
        .filter(|event| matches!(event.body, Body::SessionStarted(_)));
    let sessions: BTreeSet<SessionId> = started.map(|event| event.session).collect();
    move |event| event.cause.is_some() && sessions.contains(&event.session)
}

fn decision_line(event: &Event) -> Value {
    json!({ "cause": event.cause, "type": event.body.event_type(), "data": event.body })
}

/// The files that these events give.
fn expectations(events: &[Event]) -> Result<[(&'static str, String); 3]> {
    let decisions = events.iter().filter(is_expected(events));
    let mut messages = String::new();
    for event in decisions.clone() {
        let said = match &event.body {
            Body::Delivered(delivery) => vec![("delivery", Some(&delivery.message))],
            Body::GuardAnswered(answer) => vec![("to git", Some(&answer.message))],
            Body::Closed(closed) => vec![("closure", closed.result.reason.as_ref())],
            Body::CommandRefused(refused) => vec![("refusal", Some(&refused.message))],
            Body::HookAnswered(answer) => {
                vec![
                    (
                        "to the agent",
                        answer.to_agent.as_ref().map(|speech| &speech.message),
                    ),
                    ("to the person", answer.to_person.as_ref()),
                ]
            }
            _ => Vec::new(),
        };
        let step = event.cause.unwrap_or_default();
        for (whom, message) in said {
            if let Some(message) = message.filter(|message| !message.is_empty()) {
                messages += &format!("== step {step}, {whom}\n{message}\n");
            }
        }
    }
    let views = Value::from(lanelog_projections::views_of(events)?);
    Ok([
        (DECISIONS, jsonl(decisions.map(decision_line))),
        (VIEWS, format!("{views:#}\n")),
        (MESSAGES, messages),
    ])
}

fn write(folder: &Path, files: impl IntoIterator<Item = (&'static str, String)>) -> Result<()> {
    fs::create_dir_all(folder).map_err(at(folder))?;
    for (name, text) in files {
        let path = folder.join(name);
        fs::write(&path, text).map_err(at(&path))?;
    }
    Ok(())
}

/// Writes a bundle's session, or every session of a store, as a golden with the decisions that were
/// recorded.
pub fn record(record: &dyn Record, folder: &Path) -> Result<()> {
    let events = record
        .events(Query::default())?
        .collect::<std::result::Result<Vec<_>, _>>()?;
    for event in &events {
        record.load(&event.body)?;
    }
    let is_expected = is_expected(&events);
    let inputs = events.iter().filter(|event| !is_expected(event));
    write(
        folder,
        [(INPUTS, jsonl(inputs))]
            .into_iter()
            .chain(expectations(&events)?),
    )
}

fn read(path: &Path) -> Result<String> {
    let bytes = if_present(fs::read(path))
        .map_err(at(path))?
        .unwrap_or_default();
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn parse<T: serde::de::DeserializeOwned>(path: &Path, text: &str) -> Result<Vec<T>> {
    serde_json::Deserializer::from_str(text)
        .into_iter()
        .map(|value| value.map_err(at(path)))
        .collect()
}

/// Runs the inputs through today's engine.
/// Decisions from other sessions are folded, not made again.
fn run(path: &Path) -> Result<Vec<Event>> {
    let inputs: Vec<Event> = parse(path, &read(path)?)?;
    let started = inputs
        .iter()
        .find(|event| matches!(event.body, Body::SessionStarted(_)));
    started
        .ok_or("it has no `session_started` event")
        .map_err(at(path))?;
    let mut state = State::default();
    let mut events = Vec::new();
    for input in inputs {
        let decisions = if input.body.event_type().role() == Role::Decision {
            Vec::new()
        } else {
            decide(&state, &input)
        };
        let decision = |(body, later): (Body, u64)| Event {
            seq: Seq(input.seq.0.saturating_add(later)),
            session_seq: input.session_seq.saturating_add(later),
            cause: Some(input.seq),
            body,
            ..input
        };
        let decisions: Vec<Event> = decisions.into_iter().zip(1..).map(decision).collect();
        for event in [input].into_iter().chain(decisions) {
            evolve(&mut state, &event);
            events.push(event);
        }
    }
    Ok(events)
}

/// A file as the differ should see it, whatever its line ends and spacing.
fn comparable(path: &Path, text: &str) -> Result<Value> {
    Ok(match path.file_name().and_then(|name| name.to_str()) {
        Some(MESSAGES) => text
            .lines()
            .map(str::trim_end)
            .filter(|line| !line.is_empty())
            .collect(),
        Some(VIEWS) => parse(path, text)?.pop().unwrap_or_default(),
        _ => parse::<Value>(path, text)?.into(),
    })
}

/// The goldens in a folder and below it, in order of path.
pub fn find(folder: &Path) -> Result<Vec<PathBuf>> {
    if [INPUTS, DECISIONS]
        .iter()
        .any(|name| folder.join(name).exists())
    {
        return Ok(vec![folder.to_owned()]);
    }
    let entries = fs::read_dir(folder)
        .and_then(Iterator::collect::<std::io::Result<Vec<_>>>)
        .map_err(at(folder))?;
    let mut folders: Vec<PathBuf> = entries
        .iter()
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .map(fs::DirEntry::path)
        .collect();
    folders.sort();
    Ok(folders
        .iter()
        .map(|folder| find(folder))
        .collect::<Result<Vec<_>>>()?
        .concat())
}

/// Gives a golden's decisions the fields that their types have gained, as reading them would.
fn fill_in_decisions(decisions: &mut Value) {
    for decision in decisions.as_array_mut().into_iter().flatten() {
        let Ok(event_type) = EventType::deserialize(&decision["type"]) else {
            continue;
        };
        if let Ok(body) = Body::from_json(event_type, decision["data"].clone()) {
            add_missing_fields(&mut decision["data"], &json!(body));
        }
    }
}

/// Copies the fields that `value` lacks, at any depth. It changes no value and adds to no list.
fn add_missing_fields(value: &mut Value, fuller: &Value) {
    match (value, fuller) {
        (Value::Object(fields), Value::Object(fuller_fields)) => {
            for (name, fuller) in fuller_fields {
                match fields.get_mut(name) {
                    Some(field) => add_missing_fields(field, fuller),
                    None => {
                        fields.insert(name.clone(), fuller.clone());
                    }
                }
            }
        }
        (Value::Array(items), Value::Array(fuller_items)) => {
            for (item, fuller) in items.iter_mut().zip(fuller_items) {
                add_missing_fields(item, fuller);
            }
        }
        _ => {}
    }
}

/// Every value in the golden must match. One that an older release wrote may lack newer views and
/// columns, and newer fields of decisions, which must then be at their defaults.
pub fn check(folder: &Path) -> Result<Checked> {
    let events = run(&folder.join(INPUTS))?;
    let newest_rules = events.iter().filter_map(|event| event.body.rules()).max();
    let is_older = newest_rules < Some(Rules::CURRENT);
    let mut found = Vec::new();
    for (name, given) in expectations(&events)? {
        let path = folder.join(name);
        let expected = read(&path)?;
        if expected == given {
            continue;
        }
        let mut expected = comparable(&path, &expected)?;
        let given = comparable(&path, &given)?;
        match name {
            DECISIONS if is_older => fill_in_decisions(&mut expected),
            VIEWS if is_older => add_missing_fields(&mut expected, &given),
            _ => {}
        }
        found.extend(differences(
            &json!({ name: expected }),
            &json!({ name: given }),
        ));
    }
    Ok(Checked {
        path: folder.to_owned(),
        differences: found,
    })
}

/// Accepts what today's engine gives.
pub fn bless(folder: &Path) -> Result<()> {
    let events = run(&folder.join(INPUTS))?;
    write(folder, expectations(&events)?)
}
