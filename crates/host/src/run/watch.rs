//! While a task is under way, follows the log for commands and tells the engine the time.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use lanelog_engine::Part;
use lanelog_events::store::{Store, StoreError};
use lanelog_events::{Body, Seq, SessionId, TimerFired};
use lanelog_system::process::Stop;

use crate::runtime::{Runtime, now};

pub const POLL: Duration = Duration::from_millis(20);

/// It has a thread of its own, so that nothing which the task waits for can hold up a budget or a
/// cancel.
pub struct Watch {
    until_dropped: Option<Sender<()>>,
    thread: Option<JoinHandle<()>>,
    stop: Stop,
}

impl Watch {
    /// Raises `stop` once the run no longer wants the task that input `task` asked for, or `halt`
    /// is raised.
    pub fn start(
        store: &Store,
        session: SessionId,
        task: Seq,
        stop: Stop,
        halt: Option<Stop>,
    ) -> Result<Self, StoreError> {
        let mut runtime = Runtime::open(store)?;
        let (until_dropped, dropped) = mpsc::channel();
        let raised = stop.clone();
        let thread = std::thread::spawn(move || {
            while dropped.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                // Without the log there are no budgets, so the task ends then too.
                if halt.as_ref().is_some_and(Stop::is_set)
                    || !is_wanted(&mut runtime, session, task).unwrap_or(false)
                {
                    return raised.set(true);
                }
            }
        });
        Ok(Self {
            until_dropped: Some(until_dropped),
            thread: Some(thread),
            stop,
        })
    }
}

fn is_wanted(runtime: &mut Runtime, session: SessionId, task: Seq) -> Result<bool, StoreError> {
    let run = runtime
        .read(&[Part::Session(session)])?
        .sessions
        .get(&session)
        .and_then(|session| session.run.as_ref());
    let Some(run) = run.filter(|run| run.task_seq == task) else {
        return Ok(false);
    };
    if run.wake_at(now()).is_some_and(|due| due <= now()) {
        runtime.commit(session, |_| vec![Body::TimerFired(TimerFired {})], &[])?;
    }
    Ok(true)
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.until_dropped.take();
        self.thread.take().map(JoinHandle::join);
        self.stop.set(false);
    }
}
