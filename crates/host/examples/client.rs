//! Drives a run to its end: `cargo run -p lanelog-host --example client -- REPOSITORY REQUEST`.

use lanelog_events::{ActorKind, Answer, Verdict};
use lanelog_host::KEEPER_COMMAND;
use lanelog_host::client::{AnswerApproval, Client, Finish, Submit};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // This program is the keeper of its own agents and checks. The lanelog binary would do too.
    let mut arguments = std::env::args_os().skip(1);
    let first = arguments.next().ok_or("give a repository")?;
    if first == KEEPER_COMMAND {
        return Ok(lanelog_host::keep(arguments)?);
    }
    let request = arguments.next().ok_or("give a request")?;

    let mut client = Client::builder(std::env::current_exe()?)
        .directory(first)
        .actor(ActorKind::Caller)
        .open()?;
    let submitted = client.execute(Submit::new(request.to_string_lossy()).approval("caller"))?;
    let session = submitted.session();
    let mut envelope = client.execute(Finish::new(session))?;
    if let Some(approval) = &envelope.approval {
        let decision = match approval.verdict {
            Some(Verdict::Pass) => Answer::Approve,
            _ => Answer::Reject,
        };
        client.execute(AnswerApproval::new(session, approval.id, decision))?;
        envelope = client.execute(Finish::new(session))?;
    }

    for event in client.events(submitted.after())?.take()? {
        eprintln!("#{} {}", event.seq, event.body.event_type());
    }
    println!("{}: {}", envelope.closure, envelope.deliverable.summary);
    std::process::exit(envelope.exit_code.into())
}
