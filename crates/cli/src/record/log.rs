//! `log`.

use std::collections::BTreeSet;
use std::time::Duration;

use lanelog_events::store::{Query, Record};
use lanelog_events::{ActorKind, Body, Event, RepoPath, Seq, SessionId};
use lanelog_host::Result;
use serde_json::Value;

use crate::args::LogArgs;
use crate::context::Context;
use crate::output::{Exit, Format, Output, bold, dim, local_time, plain};
use crate::reader::repo_path;
use crate::render::summary;

const POLL: Duration = Duration::from_millis(20);

struct Filter<'a> {
    args: &'a LogArgs,
    path: Option<RepoPath>,
    /// The sessions that the wanted actor began.
    sessions: BTreeSet<SessionId>,
}

/// Whether any field that holds paths holds this one, or one below it.
fn names(value: &Value, path: &RepoPath, holds_paths: bool) -> bool {
    const FIELDS: &[&str] = &[
        "path",
        "paths",
        "files",
        "changed",
        "renamed_from",
        "sample_paths",
        "reread",
    ];
    match value {
        Value::String(text) => holds_paths && RepoPath::new(text).is_within(path),
        Value::Array(items) => items.iter().any(|item| names(item, path, holds_paths)),
        Value::Object(fields) => fields.iter().any(|(name, value)| {
            name != "settings" && names(value, path, FIELDS.contains(&name.as_str()))
        }),
        _ => false,
    }
}

impl Filter<'_> {
    /// Loads the facts of an event that it admits.
    fn admits(&mut self, record: &dyn Record, event: &Event) -> Result<bool> {
        let LogArgs {
            types,
            after,
            actor,
            since,
            until,
            ..
        } = self.args;
        if let (Some(wanted), Body::SessionStarted(started)) = (actor, &event.body) {
            let actor = &started.actor;
            let is_named = actor
                .identity
                .as_ref()
                .is_some_and(|identity| identity.to_lowercase().contains(&wanted.to_lowercase()));
            let is_wanted = wanted
                .parse::<ActorKind>()
                .map_or(is_named || started.caller() == wanted, |kind| {
                    kind == actor.kind
                });
            if is_wanted {
                self.sessions.insert(event.session);
            }
        }
        let is_admitted = (actor.is_none() || self.sessions.contains(&event.session))
            && (types.is_empty() || types.contains(&event.body.event_type()))
            && *after < Some(event.seq)
            && since.is_none_or(|since| since <= event.at)
            && until.is_none_or(|until| event.at <= until);
        if is_admitted {
            record.load(&event.body)?;
        }
        Ok(is_admitted
            && self
                .path
                .as_ref()
                .is_none_or(|path| names(&serde_json::json!(event.body), path, false)))
    }
}

pub fn log(args: LogArgs, context: &Context, out: &mut Output) -> Result<Exit> {
    let reader = context.reader()?;
    let session = args
        .session
        .as_deref()
        .map(|name| reader.session(name))
        .transpose()?;
    // Who began a session is in its first event, which the other filters may pass over.
    let query = match args.actor {
        Some(_) => Query::default(),
        None => Query {
            after: args.after,
            types: args.types.clone(),
            ..Query::default()
        },
    };
    let after = query
        .after
        .max(session.map(|session| Seq(session.first.0 - 1)))
        .or(Some(Seq(0)));
    let until = session.filter(|_| !args.follow).map(|session| session.last);
    let mut events = reader.record().events(Query {
        after,
        until,
        session: session.map(|session| session.id),
        ..query
    })?;
    let mut filter = Filter {
        path: args.path.as_deref().map(repo_path).transpose()?,
        args: &args,
        sessions: BTreeSet::new(),
    };
    // An array that never ends is no document.
    if args.follow && out.format == Format::Json {
        out.format = Format::Jsonl;
    }
    let mut shown = 0;
    while !out.is_closed() {
        match events.next().transpose()? {
            Some(event) if filter.admits(reader.record(), &event)? => {
                match out.format {
                    Format::Text => line(out, &event),
                    Format::Json => out.item(shown, &event),
                    Format::Jsonl => out.json(&event),
                }
                shown += 1;
            }
            Some(_) => {}
            None if args.follow && reader.store().is_ok() => {
                out.flush();
                std::thread::sleep(POLL);
                events.look_again();
            }
            None => break,
        }
    }
    if out.format == Format::Json {
        out.end_array(shown);
    }
    Ok(Exit::Passed)
}

pub(super) fn line(out: &mut Output, event: &Event) {
    let place = format!(
        "{:>6}  {}  {}  ",
        format!("#{}", event.seq),
        local_time(event.at),
        event.session
    );
    out.line([
        dim(place),
        bold(format!("{:<20}", event.body.event_type())),
        plain("  "),
        plain(summary(&event.body)),
    ]);
}
