//! Hands inputs to the engine, and tells whoever observes what was appended.

use std::sync::{Arc, Mutex};

use lanelog_engine::{Part, Repository, Session, State, Worktree};
use lanelog_events::store::{Head, Record, Store};
use lanelog_events::{Body, Event, SessionId, SessionKind, WorktreeId};

use crate::workspace::Workspace;
use crate::{Result, Runtime};

type Choice<'a> = Box<dyn FnOnce(&State) -> Vec<Body> + 'a>;

type Callback = Box<dyn FnMut(&dyn Record, &Event) + Send>;

/// Its clones share one callback, so that all the handles of a host report to the same client.
#[derive(Clone, Default)]
pub(crate) struct Observer(Arc<Mutex<Option<Callback>>>);

impl Observer {
    pub fn set(&self, callback: Callback) {
        if let Ok(mut current) = self.0.lock() {
            *current = Some(callback);
        }
    }

    fn tell(&self, record: &dyn Record, events: &[Event]) {
        if let Ok(Some(callback)) = self.0.lock().as_deref_mut() {
            for event in events {
                callback(record, event);
            }
        }
    }
}

pub(crate) struct Recorder {
    store: Store,
    runtime: Runtime,
    pub observer: Observer,
}

/// A command that the engine refuses is on record, and is an error here.
pub(crate) fn unless_refused(events: Vec<Event>) -> Result<Vec<Event>> {
    for event in &events {
        if let Body::CommandRefused(refused) = &event.body {
            return Err(refused.clone().into());
        }
    }
    Ok(events)
}

pub(crate) fn load_plans(record: &dyn Record, state: &State) -> Result<()> {
    for plan in lanelog_engine::internal::plans(state) {
        record.load(plan)?;
    }
    Ok(())
}

impl Recorder {
    pub fn open(store: &Store, observer: Observer) -> Result<Self> {
        Ok(Self {
            store: store.clone(),
            runtime: Runtime::open(store)?,
            observer,
        })
    }

    /// The state as of now, with these parts. Facts are not loaded.
    pub fn read(&mut self, parts: &[Part]) -> Result<&State> {
        Ok(self.runtime.read(parts)?)
    }

    /// The state as of now, with every open session and the facts of every plan.
    /// From here on, each commit sees all sessions too.
    pub fn read_every_session(&mut self) -> Result<&State> {
        self.runtime.want_every_session();
        let state = self.runtime.read(&[])?;
        load_plans(&self.store, state)?;
        Ok(state)
    }

    pub fn read_session(&mut self, session: SessionId) -> Result<Option<&Session>> {
        Ok(self.read(&[Part::Session(session)])?.sessions.get(&session))
    }

    pub fn read_repository(&mut self) -> Result<Repository> {
        Ok(self.read(&[Part::Repository])?.repository.clone())
    }

    pub fn read_worktree(&mut self, worktree: &WorktreeId) -> Result<&Worktree> {
        let parts = [Part::Repository, Part::Worktree(worktree.clone())];
        Ok(self.read(&parts)?.worktree(worktree))
    }

    /// The state as of the last hold of the lock.
    pub fn state(&self) -> Option<&State> {
        self.runtime.state()
    }

    /// A session as of the last hold of the lock.
    pub fn session(&self, id: SessionId) -> Option<&Session> {
        self.state()?.sessions.get(&id)
    }

    pub fn head(&self) -> Option<Head> {
        self.runtime.head()
    }

    /// Appends the inputs that `choose` gives, from the state as it is under the lock.
    pub fn commit_with(
        &mut self,
        session: SessionId,
        worktree: Option<&WorktreeId>,
        choose: impl FnOnce(&State) -> Vec<Body>,
    ) -> Result<Vec<Event>> {
        // A session that has begun brings its worktree's state with it.
        let also = worktree.cloned().map(Part::Worktree);
        // One copy of the loop serves every caller.
        let choose: Choice<'_> = Box::new(choose);

        let events = self.runtime.commit(session, choose, also.as_slice())?;
        self.observer.tell(&self.store, &events);
        Ok(events)
    }

    pub fn commit(&mut self, session: SessionId, inputs: Vec<Body>) -> Result<Vec<Event>> {
        let worktree = match inputs.first() {
            Some(Body::SessionStarted(started)) => Some(started.worktree.clone()),
            _ => None,
        };
        self.commit_with(session, worktree.as_ref(), |_| inputs)
    }

    pub fn commit_one(&mut self, session: SessionId, input: Body) -> Result<Vec<Event>> {
        self.commit(session, vec![input])
    }

    /// Appends nothing to a session that never began, or has ended.
    pub fn commit_if_open(&mut self, session: SessionId, input: Body) -> Result<Vec<Event>> {
        self.commit_with(session, None, |state| {
            if state.sessions.contains_key(&session) {
                vec![input]
            } else {
                Vec::new()
            }
        })
    }

    /// A command that is a short session by itself.
    pub fn command(&mut self, workspace: &Workspace, command: Body) -> Result<Vec<Event>> {
        let started = Body::SessionStarted(workspace.session_started(SessionKind::Admin));
        unless_refused(self.commit(workspace.new_session()?, vec![started, command])?)
    }
}
