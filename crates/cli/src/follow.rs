//! Shows a run's events by following the log, while another thread does the work.

use std::time::Duration;

use lanelog_events::store::Record;
use lanelog_events::{Seq, SessionId};
use lanelog_host::Result;
use lanelog_host::client::EventStream;

use crate::output::{Format, Output};
use crate::reader::Reader;
use crate::render::Narrator;

pub const POLL: Duration = Duration::from_millis(10);

/// Prints one session's events as they come.
pub struct Follower<'a> {
    record: &'a dyn Record,
    events: EventStream<'a>,
    narrator: Narrator,
}

impl<'a> Follower<'a> {
    /// Starts after `shown`, or else at the session's beginning.
    pub fn new(reader: &'a Reader, session: SessionId, shown: Option<Seq>) -> Result<Self> {
        Ok(Self {
            record: reader.record(),
            events: reader.follow_session(session, shown)?,
            narrator: Narrator::default(),
        })
    }

    /// The newest event that it has shown.
    pub fn position(&self) -> Seq {
        self.events.position()
    }

    /// Prints all that has come: as events under `jsonl`, or as progress on standard error.
    pub fn show(&mut self, out: &mut Output) -> Result<()> {
        let mut progress = Output::stderr();
        loop {
            let events = self.events.take()?;
            if events.is_empty() {
                break;
            }
            for event in &events {
                match out.format {
                    Format::Jsonl => out.json(event),
                    Format::Text => self.narrator.narrate(self.record, event, &mut progress)?,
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
    meanwhile: &mut dyn FnMut() -> Result<()>,
) -> Result<T> {
    let mut outcome = None;
    on_two_threads(Box::new(|| outcome = Some(work())), meanwhile)?;
    outcome.expect("the work has ended")
}

/// Not generic, so that the binary holds the code for threads once.
fn on_two_threads(
    work: Box<dyn FnOnce() + Send + '_>,
    meanwhile: &mut dyn FnMut() -> Result<()>,
) -> Result<()> {
    std::thread::scope(|scope| {
        let worker = scope.spawn(work);
        while !worker.is_finished() {
            meanwhile()?;
            std::thread::sleep(POLL);
        }
        if let Err(panic) = worker.join() {
            std::panic::resume_unwind(panic);
        }
        meanwhile()
    })
}
