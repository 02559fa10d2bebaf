//! Drives lanelog from Rust. A [`Client`] executes commands, and each [`Command`] has its own type
//! of reply.
//!
//! A command to a run replies as soon as it is on record. [`Finish`] then does the work that
//! follows from it, until the run ends or waits for an answer.
//!
//! ```no_run
//! use lanelog_events::{ActorKind, Answer};
//! use lanelog_host::client::{AnswerApproval, Client, Finish, Submit};
//!
//! # fn main() -> lanelog_host::Result<()> {
//! let mut client = Client::builder("/usr/local/bin/lanelog")
//!     .directory("my-project")
//!     .actor(ActorKind::Caller)
//!     .open()?;
//! let submitted = client.execute(Submit::new("Fix the failing test").approval("caller"))?;
//! let session = submitted.session();
//! let mut envelope = client.execute(Finish::new(session))?;
//! if let Some(approval) = &envelope.approval {
//!     client.execute(AnswerApproval::new(session, approval.id, Answer::Approve))?;
//!     envelope = client.execute(Finish::new(session))?;
//! }
//! for event in client.events(submitted.after())?.take()? {
//!     println!("#{} {}", event.seq, event.body.event_type());
//! }
//! println!("{}", envelope.closure);
//! # Ok(())
//! # }
//! ```

mod events;
mod gate;
#[doc(hidden)]
pub mod internal;
mod run;
pub(crate) mod steer;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use events::EventStream;
pub use gate::Gate;
use lanelog_events::{ActorKind, Event, Seq, SessionId};
pub use run::{AnswerApproval, Cancel, Finish, Resume, Status, Submit, SupplyInput};
pub use steer::{Accepted, Next};

use crate::{Host, Options, Result};

/// Something that a [`Client`] can execute. Only lanelog implements it.
pub trait Command {
    /// What it gives when it succeeds.
    type Reply;

    #[doc(hidden)]
    fn internal_execute(self, client: &mut Client) -> Result<Self::Reply>;
}

/// Says where a [`Client`] works, and as whom.
#[must_use]
#[non_exhaustive]
pub struct ClientBuilder {
    options: Options,
}

impl ClientBuilder {
    /// Any folder in the worktree. The default is the current one.
    pub fn directory(mut self, directory: impl Into<PathBuf>) -> Self {
        self.options.directory = directory.into();
        self
    }

    /// The default is the repository's own store.
    pub fn store(mut self, store: impl Into<PathBuf>) -> Self {
        self.options.store = Some(store.into());
        self
    }

    /// The default is the person's own policy file.
    pub fn policy(mut self, file: impl Into<PathBuf>) -> Self {
        self.options.policy = Some(file.into());
        self
    }

    /// The default is told from the environment, as on the command line.
    pub fn actor(mut self, actor: ActorKind) -> Self {
        self.options.actor = Some(actor);
        self
    }

    /// Finds the repository, and opens its store.
    pub fn open(self) -> Result<Client> {
        Host::open(self.options).map(Client::internal_from)
    }
}

/// What a client does about the runs that it sends commands to.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Duty {
    /// It carries them, and Ctrl-C cancels them.
    Attended,
    /// It carries them, and Ctrl-C leaves them to be resumed.
    Unattended,
    /// Another client of this process carries them.
    Beside,
}

/// One worktree, with its store.
#[non_exhaustive]
pub struct Client {
    host: Host,
    duty: Duty,
    /// A host for each run that has had a command and is not yet finished. It holds the claim.
    carriers: BTreeMap<SessionId, Host>,
}

impl Client {
    /// Every agent and check is started through `keeper`, which ends its processes when yours
    /// ends. Name the lanelog binary, or a program that hands over to [`keep`](crate::keep) as
    /// `examples/client.rs` does.
    pub fn builder(keeper: impl Into<PathBuf>) -> ClientBuilder {
        let options = Options {
            directory: ".".into(),
            store: None,
            policy: None,
            keeper: keeper.into(),
            actor: None,
            will_gate: false,
        };
        ClientBuilder { options }
    }

    /// A command that is refused gives an error whose `code` says why, and changes nothing.
    pub fn execute<C: Command>(&mut self, command: C) -> Result<C::Reply> {
        command.internal_execute(self)
    }

    /// The events after this one, from any process. `Seq(0)` gives them all.
    pub fn events(&self, after: Seq) -> Result<EventStream<'_>> {
        EventStream::internal_new(self.host.record(), None, after)
    }

    /// Another client in the same worktree, such as for a thread that follows events or cancels.
    pub fn try_clone(&self) -> Result<Self> {
        self.with_duty(self.duty)
    }

    fn with_duty(&self, duty: Duty) -> Result<Self> {
        Ok(Self {
            duty,
            ..Self::internal_from(self.host.fork()?)
        })
    }

    /// The host that carries this run, or a new one. To drop it lets go of the run.
    fn take_carrier(&mut self, session: SessionId) -> Result<Host> {
        match self.carriers.remove(&session) {
            Some(carrier) => Ok(carrier),
            None => self.new_carrier(),
        }
    }

    fn new_carrier(&self) -> Result<Host> {
        let carrier = self.host.fork()?;
        if self.duty == Duty::Unattended {
            Ok(carrier.unattended())
        } else {
            Ok(carrier)
        }
    }

    /// Gives an order to a run, and keeps hold of the run if there is work to finish.
    fn steer(&mut self, session: SessionId, order: steer::Order) -> Result<Accepted> {
        let after = self.host.last_seq()?;
        if self.duty == Duty::Beside {
            let next = steer::record(&mut self.host, session, order)?;
            return Ok(Accepted::new(session, after, next));
        }
        let was_carried = self.carriers.contains_key(&session);
        let mut carrier = self.take_carrier(session)?;
        let next = steer::steer(&mut carrier, session, order);
        let keeps_hold = next
            .as_ref()
            .map_or(was_carried, |next| *next == Next::Finish);
        if keeps_hold {
            self.carriers.insert(session, carrier);
        }
        Ok(Accepted::new(session, after, next?))
    }
}

/// For lanelog's own clients. None of this is promised.
#[doc(hidden)]
impl Client {
    pub fn internal_from(host: Host) -> Self {
        Self {
            host,
            duty: Duty::Attended,
            carriers: BTreeMap::new(),
        }
    }

    /// For looking only: all that records anything needs `&mut`, and so is a command.
    pub fn internal_host(&self) -> &Host {
        &self.host
    }

    /// A client for work in the background: Ctrl-C leaves its runs to be resumed.
    pub fn internal_unattended(&self) -> Result<Self> {
        self.with_duty(Duty::Unattended)
    }

    /// A client that sends commands to a run which this one carries.
    pub fn internal_beside(&self) -> Result<Self> {
        self.with_duty(Duty::Beside)
    }

    /// Calls `observer` with each event of a command that is not to a run.
    pub fn internal_observe(&mut self, mut observer: Box<dyn FnMut(&Event) + Send>) {
        self.host.observe(move |_, event| observer(event));
    }
}
