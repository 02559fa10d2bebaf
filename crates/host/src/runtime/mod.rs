//! The loop's locked part: catch up, decide, append, sync. Effects are carried out after it.

mod snapshot;

use std::time::SystemTime;

use lanelog_engine::{Part, State, decide, evolve};
use lanelog_events::store::{Head, Hold, Record, Store, StoreError, Writer};
use lanelog_events::{Body, Event, Rules, RulesAdopted, SessionId, Timestamp};
pub use snapshot::state_folder;
use snapshot::{CatchUpError, Parts, Wanted};

pub fn now() -> Timestamp {
    SystemTime::now().into()
}

/// The engine on a store. [`crate::Host`] adds the repository, and carries the effects out.
pub struct Runtime {
    clock: fn() -> Timestamp,
    store: Store,
    writer: Writer,
    /// Absent before the first hold, and after any failure that may have left it ahead of the log.
    parts: Option<Parts>,
    wants_every_session: bool,
}

impl Runtime {
    pub fn open(store: &Store) -> Result<Self, StoreError> {
        Ok(Self {
            clock: now,
            store: store.clone(),
            writer: Writer::open(store)?,
            parts: None,
            wants_every_session: false,
        })
    }

    pub fn with_clock(self, clock: fn() -> Timestamp) -> Self {
        Self { clock, ..self }
    }

    /// The state as of now, with these parts and all that their sessions read.
    /// Facts are not loaded.
    pub fn read(&mut self, wanted: &[Part]) -> Result<&State, StoreError> {
        let parts = catch_up(
            &self.store,
            &mut self.writer.hold()?,
            self.parts.take(),
            Wanted {
                parts: wanted,
                every_session: self.wants_every_session,
            },
        )?;
        Ok(&self.parts.insert(parts).state)
    }

    /// For rules that span sessions. Its cost grows with their number, so no gate asks for it.
    pub(crate) fn want_every_session(&mut self) {
        self.wants_every_session = true;
    }

    /// The chain's head as of the last hold.
    pub fn head(&self) -> Option<Head> {
        self.parts.as_ref().map(|parts| parts.head)
    }

    /// The state as of the last hold.
    pub fn state(&self) -> Option<&State> {
        self.parts.as_ref().map(|parts| &parts.state)
    }

    /// Appends inputs with their decisions, as one batch. The inputs are chosen under the lock.
    pub fn commit(
        &mut self,
        session: SessionId,
        inputs: impl FnOnce(&State) -> Vec<Body>,
        also: &[Part],
    ) -> Result<Vec<Event>, StoreError> {
        let mut hold = self.writer.hold()?;
        let wanted = [&[Part::Session(session), Part::Repository], also].concat();
        let mut parts = catch_up(
            &self.store,
            &mut hold,
            self.parts.take(),
            Wanted {
                parts: &wanted,
                every_session: self.wants_every_session,
            },
        )?;
        let (record, at): (&dyn Record, _) = (&self.store, (self.clock)());
        let mut events: Vec<Event> = Vec::new();
        let mut position = (
            parts.head.seq,
            parts
                .state
                .sessions
                .get(&session)
                .map_or(0, |session| session.length),
        );
        let mut number = |cause, body| {
            position = (position.0.next(), position.1 + 1);
            Event {
                seq: position.0,
                session,
                session_seq: position.1,
                at,
                cause,
                body,
            }
        };
        let mut inputs = inputs(&parts.state);
        if !inputs.is_empty() && follows_older_rules(&parts.state, session) {
            let rules = Rules::CURRENT;
            inputs.insert(0, Body::RulesAdopted(RulesAdopted { rules }));
        }
        for body in inputs {
            let input = number(None, body);
            record.load(&parts.state.reads(&input))?;
            let cause = Some(input.seq);
            let decisions = decide(&parts.state, &input);
            for event in [input]
                .into_iter()
                .chain(decisions.into_iter().map(|body| number(cause, body)))
            {
                parts.note(&event);
                evolve(&mut parts.state, &event);
                events.push(event);
            }
        }
        if !events.is_empty() {
            parts.head = hold.append(&events)?;
            tracing::debug!(events = events.len(), head = %parts.head.seq, "appended");
            parts.save_if_due();
        }
        self.parts = Some(parts);
        Ok(events)
    }
}

/// The host works under today's rules alone, so such a session adopts them before it goes on.
fn follows_older_rules(state: &State, session: SessionId) -> bool {
    let session = state.sessions.get(&session);
    session.is_some_and(|session| session.rules < Rules::CURRENT)
}

/// Tries what is in memory, then the snapshot, then the whole log.
fn catch_up(
    store: &Store,
    hold: &mut Hold,
    in_memory: Option<Parts>,
    wanted: Wanted,
) -> Result<Parts, StoreError> {
    let mut starts = in_memory
        .into_iter()
        .chain(std::iter::once_with(|| Parts::from_snapshot(store)).flatten());
    loop {
        let mut parts = starts.next().unwrap_or_else(|| Parts::empty(store));
        match parts.catch_up(hold, wanted) {
            Ok(()) => return Ok(parts),
            Err(CatchUpError::Stale) => tracing::debug!("a snapshot does not fit the log"),
            Err(CatchUpError::Store(error)) => return Err(error),
        }
    }
}
