//! `share push`, and the push that follows one of git's.

use std::io::IsTerminal;
use std::path::Path;

use lanelog_events::text::{count, list, sample};
use lanelog_events::{CloneId, Seq, Verdict};
use lanelog_host::client::Client;
use lanelog_host::client::internal::ReadSharePolicy;
use lanelog_host::install::internal_follow_git_push;
use lanelog_host::{Error, ErrorCode, Repo, Result};
use lanelog_team::postgres::Server;
use lanelog_team::{Manifest, OlderSessions, Place};
use serde::Serialize;

use super::args::PushArgs;
use crate::context::Context;
use crate::output::{Exit, Format, Output, bold, dim, plain, toned, warn};
use crate::prompt::{has_keyboard, is_confirmed};

const FILES_SHOWN: usize = 12;

#[derive(Serialize)]
struct Document<'a> {
    to: &'a str,
    clone: CloneId,
    former_clone: Option<CloneId>,
    /// Whether it has left.
    sent: bool,
    last_seq: Seq,
    #[serde(flatten)]
    manifest: &'a Manifest,
}

pub fn push(args: PushArgs, context: &Context, out: &mut Output) -> Result<Exit> {
    let mut client = context.quiet_client(None)?;
    let team = context.team()?;
    let place = team.place(args.to.as_deref())?;
    let older = if args.all {
        OlderSessions::LikeTheRest
    } else {
        OlderSessions::AsDigests
    };
    let mut push = team.prepare_push(&mut client, &place, older)?;
    if args.dry_run && out.format == Format::Jsonl {
        push.parcel.each_event(&mut |event| out.json(event))?;
        return Ok(Exit::Passed);
    }
    let is_first = !team.has_agreed_to(&place);
    if out.format == Format::Text && (is_first || args.dry_run) {
        print_manifest(out, &place, &push.parcel.manifest);
    }
    let sent = !args.dry_run && (!is_first || args.yes || ask(&place, out)?);
    if sent {
        push.send_as_asked(&mut client)?;
        install_hook(&mut client)?;
    }
    let document = Document {
        to: &place.name,
        clone: push.clone,
        former_clone: push.former_clone,
        sent,
        last_seq: push.parcel.last,
        manifest: &push.parcel.manifest,
    };
    out.result(&document, print_outcome);
    Ok(Exit::unless(!sent && !args.dry_run))
}

fn ask(place: &Place, out: &mut Output) -> Result<bool> {
    if out.format == Format::Text && has_keyboard() && std::io::stdout().is_terminal() {
        return Ok(is_confirmed("\nShare this?", out));
    }
    let problem = format!("the first push to {} needs a person's yes", place.name);
    Err(Error::new(ErrorCode::Usage, problem)
        .hint("see what would be sent with --dry-run, then add --yes"))
}

fn print_manifest(out: &mut Output, place: &Place, manifest: &Manifest) {
    out.line([bold(format!("What would be sent to {}", place.name))]);
    let row = |label: &str, words: String| vec![dim(label), plain(words)];
    let mut rows = vec![row("events", events_in_words(manifest))];
    if !manifest.older_sessions.is_empty() {
        let sessions = count(manifest.older_sessions.len(), "older session");
        rows.push(row(
            "as digests",
            format!(
                "{sessions}, except what still applies from them, \
                                             such as marks; --all sends them too"
            ),
        ));
    }
    if !manifest.identities.is_empty() {
        rows.push(row("identities", list(&manifest.identities)));
    }
    if !manifest.files.is_empty() {
        rows.push(row(
            "file names",
            sample(&Vec::from_iter(&manifest.files), FILES_SHOWN),
        ));
    }
    let versions = count(manifest.traced_versions, "file version");
    rows.push(row(
        "for blame",
        format!("blob ids and line ranges of {versions}"),
    ));
    out.table("  ", rows);
    out.text(
        "They hold verdicts, findings' rules and places, the names of checks and tests, configured \
         commands, the reasons given for marks and overrides, agents, models, token counts and times.",
    );
    out.text("No prompt, agent's words, output, env value, snapshot or key leaves. `--dry-run -o jsonl` prints every event.");
    let readers = if place.is_git() {
        "Whoever can read that remote can read this, so a public remote makes it public."
    } else {
        "Whoever can connect to that database can read this."
    };
    out.line([toned(Verdict::Unverified, "warning: "), plain(readers)]);
}

fn events_in_words(manifest: &Manifest) -> String {
    format!(
        "{} of {}, {} KiB",
        count(manifest.events as usize, "event"),
        count(manifest.sessions.len(), "session"),
        manifest.bytes.div_ceil(1024)
    )
}

fn print_outcome(out: &mut Output, document: &Document) {
    let Document {
        to,
        clone,
        manifest,
        ..
    } = document;
    if let Some(former) = document.former_clone {
        out.text(format!("The chain of clone {former} there is not of this log, as after a copy or a salvage. This clone is now {clone}."));
    }
    out.text(match document.sent {
        false => "Nothing has left.".to_owned(),
        true if manifest.bytes == 0 => format!("{to} has all of this clone's record."),
        true => format!(
            "Pushed {}, to {to} as clone {clone}.",
            events_in_words(manifest)
        ),
    });
}

fn install_hook(client: &mut Client) -> Result<()> {
    if !client.execute(ReadSharePolicy {})?.after_git_push {
        return Ok(());
    }
    let program = std::env::current_exe().map_err(Error::io(Path::new("the lanelog binary")))?;
    if let Some(step) = internal_follow_git_push(&Repo::discover(Path::new("."))?, &program)? {
        warn(&[format!("For a push to follow each of git's, {step}.")]);
    }
    Ok(())
}

pub fn follow(remote: &str, context: &Context) -> Result<Exit> {
    // It outlives the `git push`, and must never ask for a password at that terminal.
    let _ = rustix::process::setsid();
    let mut client = context.quiet_client(None)?;
    let policy = client.execute(ReadSharePolicy {})?;
    if !policy.after_git_push {
        return Ok(Exit::Passed);
    }
    let team = context.team()?;
    let to = policy.to.as_deref().unwrap_or(remote);
    let place = team.place(Some(to))?;
    if !team.has_agreed_to(&place) {
        return Ok(Exit::Passed);
    }
    let pushed = if Server::at(to).is_ok_and(|server| server.has_password()) {
        let problem = "`share.to` in your policy holds a password; move that to ~/.pgpass";
        Err(Error::new(ErrorCode::Config, problem))
    } else {
        let push = team.prepare_push(&mut client, &place, OlderSessions::AsDigests);
        push.and_then(|mut push| push.send())
    };
    if let Err(error) = &pushed {
        team.note_failure(&place, error)?;
    }
    pushed.map(|()| Exit::Passed)
}
