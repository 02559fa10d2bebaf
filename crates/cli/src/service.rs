//! What the dashboard, the TUI and the MCP server share: a record to read, a client to send
//! commands through, and threads that carry runs on in the background.

use std::path::Path;
use std::sync::Mutex;
use std::thread::JoinHandle;
use std::time::Duration;

use lanelog_events::{ActorKind, Answer, SessionId, WorktreeId};
use lanelog_host::client::internal::WhoAsks;
use lanelog_host::client::{Accepted, AnswerApproval, Client, Command, Finish, Next};
use lanelog_host::{Error, ErrorCode, Result};

use crate::context::Context;
use crate::output::Exit;
use crate::reader::Reader;

const NO_PANIC: &str = "no holder of the lock panics";

pub struct Service {
    pub reader: Reader,
    /// Absent for a bundle, and for a store that is read from outside its repository.
    client: Option<Mutex<Client>>,
    workers: Mutex<Vec<JoinHandle<()>>>,
}

impl Service {
    /// With no actor, it is whoever started this process.
    pub fn open(context: &Context, actor: Option<ActorKind>) -> Result<Self> {
        let reader = context.reader()?;
        let client = match reader.store().and_then(|_| context.quiet_client(actor)) {
            Err(error)
                if matches!(error.code, ErrorCode::Usage | ErrorCode::NotARepository)
                    && context.store.is_some() =>
            {
                None
            }
            client => Some(Mutex::new(client?)),
        };
        // From here on a signal is only noted, so that work under way can be left in order.
        lanelog_host::is_interrupted();
        Ok(Self {
            reader,
            client,
            workers: Mutex::default(),
        })
    }

    pub fn is_read_only(&self) -> bool {
        self.client.is_none()
    }

    /// A client for one request. When this process is told to end, its run is left to be resumed.
    pub fn client(&self) -> Result<Client> {
        let Some(client) = &self.client else {
            return Err(Error::new(ErrorCode::Usage, "this record can only be read")
                .hint("commands need the repository and its store"));
        };
        client.lock().expect(NO_PANIC).internal_unattended()
    }

    /// The worktree whose findings can be marked from here.
    pub fn worktree(&self) -> Option<WorktreeId> {
        let client = self.client.as_ref()?.lock().expect(NO_PANIC);
        Some(client.internal_host().worktree().clone())
    }

    /// Whom commands are sent as. `None` if none can be sent.
    pub fn actor(&self) -> Option<ActorKind> {
        let mut client = self.client.as_ref()?.lock().expect(NO_PANIC);
        Some(client.execute(WhoAsks {}).ok()?.kind)
    }

    pub fn in_background(&self, work: Box<dyn FnOnce() + Send>) {
        let mut workers = self.workers.lock().expect(NO_PANIC);
        workers.retain(|worker| !worker.is_finished());
        workers.push(std::thread::spawn(work));
    }

    /// Executes a command to a run, and has the run carried on in the background.
    pub fn send(&self, command: impl Command<Reply = Accepted>) -> Result<SessionId> {
        let mut client = self.client()?;
        let accepted = client.execute(command)?;
        self.carry_on(client, &accepted);
        Ok(accepted.session())
    }

    fn carry_on(&self, mut client: Client, accepted: &Accepted) {
        let session = accepted.session();
        if accepted.next() == Next::Finish {
            self.in_background(Box::new(move || {
                if let Err(error) = client.execute(Finish::new(session)) {
                    tracing::debug!(%session, %error, "a run is left unfinished");
                }
            }));
        }
    }

    /// Answers an approval, of a run or of a plan, by a beginning of its id. Returns its session.
    pub fn answer(
        &self,
        approval: &str,
        decision: Answer,
        feedback: Option<String>,
    ) -> Result<SessionId> {
        let approval = self.reader.approval(approval)?;
        let answer = AnswerApproval::new(approval.session, approval.id, decision);
        self.send(answer.feedback(feedback.unwrap_or_default()))
    }

    /// Runs a server until it ends, or this process is told to.
    pub fn serve(&self, server: impl Future<Output = Result<()>>) -> Result<Exit> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .max_blocking_threads(16)
            .build()
            .map_err(Error::io(Path::new("the runtime")))?;
        let signalled = async {
            while !lanelog_host::is_interrupted() {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        let outcome = runtime.block_on(async {
            tokio::select! {
                served = server => served.map(|()| Exit::Passed),
                () = signalled => Ok(Exit::Interrupted),
            }
        });
        runtime.shutdown_background();
        self.close();
        outcome
    }

    /// Ends the work under way, in order: a run that is cut off can be resumed.
    pub fn close(&self) {
        lanelog_host::wind_down();
        let workers = std::mem::take(&mut *self.workers.lock().expect(NO_PANIC));
        for worker in workers {
            let _ = worker.join();
        }
    }
}
