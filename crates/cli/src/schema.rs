//! `schema`: JSON Schemas, generated from the types. `schemas/` holds a copy of each.

use lanelog_events::{Event, Role, store, wire};
use lanelog_host::{Error, ErrorCode, Result};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};

use crate::args::SchemaArgs;
use crate::output::{ErrorDocument, Exit, Output};

struct Command;

impl JsonSchema for Command {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Command".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Event::schema_of(generator, |event_type| event_type.role() == Role::Command)
    }
}

/// The schema of something that lanelog prints.
fn printed<T: JsonSchema>() -> Schema {
    SchemaSettings::draft2020_12()
        .for_serialize()
        .into_generator()
        .into_root_schema_for::<T>()
}

type Named = (&'static str, fn() -> Schema);

const SCHEMAS: &[Named] = &[
    ("event", printed::<Event>),
    ("command", printed::<Command>),
    ("delivery", printed::<wire::DeliveryDocument>),
    ("config", || {
        schemars::schema_for!(lanelog_host::config::ConfigFile)
    }),
    ("envelope", printed::<lanelog_events::Envelope>),
    ("policy", || {
        schemars::schema_for!(lanelog_host::config::PolicyFile)
    }),
    ("request", || schemars::schema_for!(crate::wire::Request)),
    ("reply", printed::<crate::wire::Reply>),
    ("status", printed::<lanelog_host::run::RunStatus>),
    ("error", printed::<ErrorDocument>),
    ("ingest", printed::<lanelog_host::Ingested>),
    ("doctor", printed::<lanelog_host::doctor::Diagnosis>),
    ("explain", printed::<lanelog_replay::explain::Explanation>),
    (
        "provider",
        printed::<lanelog_host::provider::ProviderStatus>,
    ),
    ("inspect", printed::<lanelog_host::provider::Inspection>),
    ("edit", printed::<lanelog_host::provider::EditOutcome>),
    ("plan", || {
        schemars::schema_for!(lanelog_host::config::PlanFile)
    }),
    ("plan-status", printed::<lanelog_projections::PlanRow>),
    ("lane", printed::<lanelog_projections::LaneRow>),
    ("replay", printed::<lanelog_replay::Outcome>),
    ("verify", printed::<store::Verification>),
    ("stats", printed::<lanelog_replay::stats::Stats>),
];

pub fn print(args: SchemaArgs, out: &mut Output) -> Result<Exit> {
    let names: Vec<&str> = SCHEMAS.iter().map(|(name, _)| *name).collect();
    let Some(wanted) = args.name else {
        out.result(&names, |out, names| {
            for name in names {
                out.text(name);
            }
        });
        return Ok(Exit::Passed);
    };
    let singular = wanted
        .replace("ies", "y")
        .replace("configuration", "config");
    let (_, schema) = SCHEMAS
        .iter()
        .find(|(name, _)| *name == wanted || *name == singular.trim_end_matches('s'))
        .ok_or_else(|| {
            Error::new(ErrorCode::Usage, format!("there is no schema `{wanted}`"))
                .hint(format!("the schemas are {}", names.join(", ")))
        })?;
    out.json(&schema());
    Ok(Exit::Passed)
}
