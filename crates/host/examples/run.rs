//! Drives a run to its end from Rust:
//! `cargo run -p lanelog-host --example run -- REPOSITORY REQUEST`.

use lanelog_events::{ActorKind, Answer, Verdict};
use lanelog_host::run::{RunCommand, RunOptions};
use lanelog_host::{Host, KEEPER_COMMAND, Options};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Every agent and check is started through a keeper.
    // This program is its own; the lanelog binary would do too.
    if std::env::args_os()
        .nth(1)
        .is_some_and(|first| first == KEEPER_COMMAND)
    {
        return Ok(lanelog_host::keep(std::env::args_os().skip(2))?);
    }
    let (directory, request) = std::env::args()
        .nth(1)
        .zip(std::env::args().nth(2))
        .ok_or("give a repository and a request")?;
    let directory = directory.into();
    let keeper = std::env::current_exe()?;
    let mut host = Host::open(Options {
        policy: None,
        directory,
        store: None,
        keeper,
        actor: Some(ActorKind::Caller),
        will_gate: false,
    })?;
    host.observe(|_, event| eprintln!("#{} {}", event.seq, event.body.event_type()));

    let session = host
        .start_run(&RunOptions {
            approval: Some("caller".to_owned()),
            ..RunOptions::default()
        })?
        .session;
    host.send(session, RunCommand::Submit(request))?;
    host.carry_run(session)?;
    if let Some(approval) = host.run_status(session)?.approval {
        let decision = if approval.verdict == Some(Verdict::Pass) {
            Answer::Approve
        } else {
            Answer::Reject
        };
        host.send(
            session,
            RunCommand::Answer {
                approval_id: approval.id.to_string(),
                decision,
                feedback: None,
            },
        )?;
    }
    let envelope = host.finish_run(session)?;
    println!("{}: {}", envelope.closure, envelope.deliverable.summary);
    std::process::exit(envelope.exit_code.into())
}
