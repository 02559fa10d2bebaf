//! Shows a run's events by following the log, so that a reader who stalls holds up nothing but themselves.

use std::time::Duration;

use lanelog_events::store::{Events, Query, Record};
use lanelog_events::*;
use lanelog_host::Result;

use crate::context::Source;
use crate::output::{Format, Output};
use crate::record::Teller;

pub const POLL: Duration = Duration::from_millis(10);

/// How many events are held at once on their way to a reader.
const MOST_AT_ONCE: usize = 1000;

pub struct Feed<'a> {
    pub record: &'a dyn Record,
    events: Events<'a>,
    teller: Teller,
}

impl<'a> Feed<'a> {
    /// Starts after `shown`, or else at the session's beginning.
    pub fn new(source: &'a Source, session: SessionId, shown: Option<Seq>) -> Result<Self> {
        let after = shown.map_or_else(
            || {
                source
                    .session(&session.to_string())
                    .map(|span| Seq(span.first.0 - 1))
            },
            Ok,
        )?;
        let events = source.record().events(Query {
            after: Some(after),
            session: Some(session),
            ..Query::default()
        })?;
        Ok(Self {
            record: source.record(),
            events,
            teller: Teller::default(),
        })
    }

    /// Every session's events after this one.
    pub fn of_all(record: &'a dyn Record, after: Seq) -> Result<Self> {
        Ok(Self {
            record,
            events: record.events(Query {
                after: Some(after),
                ..Query::default()
            })?,
            teller: Teller::default(),
        })
    }

    /// Some of the events that have come since the last call, with their facts loaded.
    pub fn take(&mut self) -> Result<Vec<Event>> {
        self.events.look_again();
        let loaded = |event: std::result::Result<Event, _>| {
            event.and_then(|event| self.record.load(&event.body).map(|()| event))
        };
        Ok(self
            .events
            .by_ref()
            .take(MOST_AT_ONCE)
            .map(loaded)
            .collect::<std::result::Result<_, _>>()?)
    }

    /// Prints all that has come: as events under `jsonl`, and for a person as progress, on standard error.
    pub fn show(&mut self, out: &mut Output) -> Result<()> {
        let mut progress = Output::stderr();
        while let events @ [_, ..] = &self.take()?[..] {
            for event in events {
                match out.format {
                    Format::Jsonl => out.json(event),
                    Format::Text => self.teller.narrate(self.record, event, &mut progress)?,
                    Format::Json => {}
                }
            }
        }
        progress.flush();
        out.flush();
        Ok(())
    }
}

/// Does `work` on a thread of its own, and calls `meanwhile` until that has ended, and once after.
pub fn alongside<T: Send>(
    work: impl FnOnce() -> Result<T> + Send,
    mut meanwhile: impl FnMut() -> Result<()>,
) -> Result<T> {
    std::thread::scope(|scope| {
        let worker = scope.spawn(work);
        loop {
            let has_ended = worker.is_finished();
            meanwhile()?;
            if has_ended {
                return worker
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            }
            std::thread::sleep(POLL);
        }
    })
}

pub fn watched<T: Send>(
    feed: &mut Feed,
    out: &mut Output,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    alongside(work, || feed.show(out))
}
