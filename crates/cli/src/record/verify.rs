//! `verify`.

use lanelog_events::store::Verification;
use lanelog_events::{LogSalvaged, TextRef, Verdict, text};
use lanelog_host::Result;
use serde::Serialize;

use crate::args::VerifyArgs;
use crate::context::Context;
use crate::output::{Exit, Output, plain, toned};

#[derive(Serialize)]
struct Verified {
    #[serde(flatten)]
    verification: Verification,
    #[serde(skip_serializing_if = "Option::is_none")]
    salvaged: Option<LogSalvaged>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    lost_texts: Vec<TextRef>,
}

pub fn verify(args: VerifyArgs, context: &Context, out: &mut Output) -> Result<Exit> {
    let source = context.source()?;
    let salvaged = if args.salvage {
        context.host()?.salvage()?
    } else {
        None
    };
    let lost_texts = if args.salvage {
        context.host()?.write_off_lost_texts()?
    } else {
        Vec::new()
    };
    let verified = Verified {
        verification: source.record().verify(args.head)?,
        salvaged,
        lost_texts,
    };
    out.result(
        &verified,
        |out,
         Verified {
             verification,
             salvaged,
             lost_texts,
         }| {
            if let Some(LogSalvaged {
                kept,
                moved_to,
                cause,
                ..
            }) = salvaged
            {
                out.text(format!(
                    "Salvaged: {cause}.\nEvents up to #{kept} were kept. The rest is whole in the \
                     store's {moved_to}, and that is on record."
                ));
            }
            if !lost_texts.is_empty() {
                out.text(format!(
                    "Missing or altered, and now on record as purged: {}.",
                    text::count(lost_texts.len(), "text")
                ));
            }
            let Verification {
                ok,
                events,
                head,
                problems,
                torn_bytes,
            } = verification;
            let events = text::count(*events as usize, "event");
            match ok {
                true => out.line([
                    toned(Verdict::Pass, "ok"),
                    plain(format!(": {events}, head {head}")),
                ]),
                false => out.line([
                    toned(Verdict::Blocked, "damaged"),
                    plain(format!(": the chain holds for {events}")),
                ]),
            }
            problems
                .iter()
                .for_each(|problem| out.text(format!("  {}", problem.message)));
            if *torn_bytes > 0 {
                out.text(format!(
                    "The last {torn_bytes} bytes are an unfinished batch. The next write sets \
                     them aside."
                ));
            }
            if problems.iter().any(|problem| problem.seq.is_some()) {
                out.text(
                    "Restore the store from a copy, or go on from its sound beginning: lanelog \
                     verify --salvage",
                );
            }
        },
    );
    Ok(Exit::unless(!verified.verification.ok))
}
