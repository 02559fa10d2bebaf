//! What the dashboard, the TUI and the MCP server share: a record to read, and a way to send commands.

use std::sync::Mutex;
use std::thread::JoinHandle;

use lanelog_events::store::{Query, Record};
use lanelog_events::*;
use lanelog_host::run::RunCommand;
use lanelog_host::{Error, ErrorCode, Host, Result};
use lanelog_projections::{APPROVALS, DELIVERIES, ENVELOPES, Page, SESSIONS, SessionRow, typed};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::context::{Context, Source};
use crate::record::{Teller, summary};

pub struct Desk {
    pub source: Source,
    /// Absent for a bundle, and for a store that is read from outside its repository.
    host: Option<Mutex<Host>>,
    workers: Mutex<Vec<JoinHandle<()>>>,
}

/// How a session stands, from the views.
#[derive(Serialize)]
pub struct Standing {
    #[serde(flatten)]
    pub row: SessionRow,
    /// Its newest delivery's event.
    pub delivery: Option<Seq>,
    pub approval: Option<OpenApproval>,
    /// The newest work or plan that it asked approval for.
    pub diff: Option<TextRef>,
    pub envelope: Option<Value>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct OpenApproval {
    pub id: ApprovalId,
    pub session: SessionId,
    pub verdict: Option<Verdict>,
    pub decisions: Vec<Answer>,
    pub artifact: Artifact,
}

/// One line of a session's timeline.
pub struct Moment {
    pub seq: Seq,
    pub at: Timestamp,
    /// The round or turn that it begins.
    pub round: Option<u32>,
    pub label: &'static str,
    pub text: String,
    pub verdict: Option<Verdict>,
    /// A check's or a layer's output.
    pub output: Option<TextRef>,
}

pub fn moments(teller: &mut Teller, record: &dyn Record, event: &Event) -> Result<Vec<Moment>> {
    let round = teller.turn(event);
    let mut lines = Vec::from_iter(
        teller
            .lines(record, event)?
            .into_iter()
            .map(|line| (line.label, line.text)),
    );
    match &event.body {
        Body::ModelCallFinished(call) if !call.whole_round => {
            lines.push(("model", summary(&event.body)))
        }
        Body::CheckFinished(_) => lines.push(("check", summary(&event.body))),
        Body::SandboxRunStarted(_) => lines.clear(),
        Body::TaskRequested(_) | Body::TurnStarted(_) if round.is_some() && lines.is_empty() => {
            lines.push(("", String::new()))
        }
        _ => {}
    }
    let output = match &event.body {
        Body::CheckFinished(run) => run.output,
        Body::LayerConcluded(concluded) => concluded.layer.output,
        _ => None,
    };
    let moment = |(label, text): (&'static str, String)| Moment {
        seq: event.seq,
        at: event.at,
        round,
        label,
        text: text::clip(&text::plain(&text), 2000),
        verdict: event
            .delivery()
            .filter(|_| label == "gate")
            .map(|(_, delivery)| delivery.verdict),
        output,
    };
    Ok(lines.into_iter().map(moment).collect())
}

impl Desk {
    /// With no actor, it is whoever started this process.
    pub fn open(context: &Context, actor: Option<ActorKind>) -> Result<Self> {
        let source = context.source()?;
        let host = match source
            .store()
            .and_then(|_| Host::open(context.options(actor)?))
        {
            Err(error)
                if matches!(error.code, ErrorCode::Usage | ErrorCode::NotARepository)
                    && context.store.is_some() =>
            {
                None
            }
            host => Some(Mutex::new(host?)),
        };
        // From here on a signal is only noted, so that work under way can be left in order.
        lanelog_host::is_interrupted();
        Ok(Self {
            source,
            host,
            workers: Mutex::default(),
        })
    }

    pub fn is_read_only(&self) -> bool {
        self.host.is_none()
    }

    /// A host of its own. A run that it carries is left to be resumed when this process is told to end.
    pub fn host(&self) -> Result<Host> {
        let read_only = || {
            Error::new(ErrorCode::Usage, "this record can only be read")
                .hint("commands need the repository and its store")
        };
        Ok(self
            .host
            .as_ref()
            .ok_or_else(read_only)?
            .lock()
            .expect("no holder of the lock panics")
            .fork()?
            .unattended())
    }

    /// The worktree whose findings can be marked from here.
    pub fn worktree(&self) -> Option<WorktreeId> {
        Some(self.host.as_ref()?.lock().ok()?.worktree().clone())
    }

    pub fn in_background(&self, work: impl FnOnce() + Send + 'static) {
        let mut workers = self.workers.lock().expect("no holder of the lock panics");
        workers.retain(|worker| !worker.is_finished());
        workers.push(std::thread::spawn(work));
    }

    /// Sends a command, and has the run carried on in the background. A lane's next round is a conductor's to carry.
    pub fn send(
        &self,
        mut host: Host,
        session: SessionId,
        command: Option<RunCommand>,
    ) -> Result<()> {
        let is_carrier = host.take_over(session)?;
        command
            .map(|command| host.send(session, command))
            .transpose()?;
        let status = host.run_status(session)?;
        if !(status.interrupted && status.lane.is_some()) && (is_carrier || status.result.is_none())
        {
            self.in_background(move || drop(host.finish_run(session)));
        }
        Ok(())
    }

    /// Answers an approval, of a run or of a plan. Returns its session.
    pub fn answer(
        &self,
        approval: &str,
        decision: Answer,
        feedback: Option<String>,
    ) -> Result<SessionId> {
        let (approval_id, session) = self.source.approval(approval)?;
        let mut host = self.host()?;
        if host
            .answer_for_plan(session, &approval_id, decision)?
            .is_none()
        {
            self.send(
                host,
                session,
                Some(RunCommand::Answer {
                    approval_id,
                    decision,
                    feedback,
                }),
            )?;
        }
        Ok(session)
    }

    pub fn standing(&self, name: &str) -> Result<Standing> {
        let id = self.source.session(name)?.id.to_string();
        let mut views = self.source.views(None);
        let mut newest = |view, condition| {
            views
                .page(view, condition, &[&id], Page::newest(1))
                .map(|mut rows| rows.pop())
        };
        let lost = || {
            Error::new(ErrorCode::NotFound, "the views lack this session")
                .hint("run `lanelog rebuild`")
        };
        let row = typed(Vec::from_iter(newest(&SESSIONS, "id = ?")?))
            .pop()
            .ok_or_else(lost)?;
        let delivery = newest(&DELIVERIES, "session = ?")?;
        let approval = newest(&APPROVALS, "session = ?")?;
        Ok(Standing {
            row,
            delivery: delivery.and_then(|row| row["seq"].as_u64()).map(Seq),
            diff: approval
                .as_ref()
                .and_then(|row| TextRef::deserialize(&row["artifact"]["hash"]).ok()),
            approval: typed(Vec::from_iter(
                approval.filter(|row| row["resolution"].is_null()),
            ))
            .pop(),
            envelope: newest(&ENVELOPES, "session = ?")?,
        })
    }

    /// Up to `most` of a session's events after this one. Their facts are not loaded.
    pub fn events(&self, session: &SessionRow, after: Seq, most: usize) -> Result<Vec<Event>> {
        let query = Query {
            after: Some(after.max(Seq(session.first_seq.0 - 1))),
            until: Some(session.last_seq),
            session: Some(session.id),
            types: Vec::new(),
        };
        // The session's last event ends the reading, however much of the log lies beyond it.
        let mut events = Vec::new();
        for event in self.source.record().events(query)?.take(most) {
            events.push(event?);
            if events
                .last()
                .is_some_and(|event| event.seq == session.last_seq)
            {
                break;
            }
        }
        Ok(events)
    }

    /// Ends the work under way, in order: a run that is cut off can be resumed.
    pub fn close(&self) {
        lanelog_host::wind_down();
        std::mem::take(&mut *self.workers.lock().expect("no holder of the lock panics"))
            .into_iter()
            .for_each(|worker| drop(worker.join()));
    }
}
