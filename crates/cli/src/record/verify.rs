//! `verify`.

use lanelog_events::store::Verification;
use lanelog_events::{LogSalvaged, TextRef, Verdict, text};
use lanelog_host::Result;
use lanelog_host::client::internal::{Salvage, WriteOffLostTexts};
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
    let reader = context.reader()?;
    let mut salvaged = None;
    let mut lost_texts = Vec::new();
    if args.salvage {
        salvaged = context.client()?.execute(Salvage {})?;
        lost_texts = context.client()?.execute(WriteOffLostTexts {})?;
    }
    let verified = Verified {
        verification: reader.record().verify(args.head)?,
        salvaged,
        lost_texts,
    };
    out.result(&verified, print);
    Ok(Exit::unless(!verified.verification.ok))
}

fn print(out: &mut Output, verified: &Verified) {
    if let Some(LogSalvaged {
        kept,
        moved_to,
        cause,
        ..
    }) = &verified.salvaged
    {
        out.text(format!(
            "Salvaged: {cause}.\nEvents up to #{kept} were kept. The rest is whole in the store's \
             {moved_to}, and the log says so."
        ));
    }
    if !verified.lost_texts.is_empty() {
        let texts = text::count(verified.lost_texts.len(), "text");
        out.text(format!(
            "Missing or altered, and now recorded as purged: {texts}."
        ));
    }
    let Verification {
        ok,
        events,
        head,
        problems,
        torn_bytes,
    } = &verified.verification;
    let events = text::count(*events as usize, "event");
    if *ok {
        out.line([
            toned(Verdict::Pass, "ok"),
            plain(format!(": {events}, head {head}")),
        ]);
    } else {
        out.line([
            toned(Verdict::Blocked, "damaged"),
            plain(format!(": the chain holds for {events}")),
        ]);
    }
    for problem in problems {
        out.text(format!("  {}", problem.message));
    }
    if *torn_bytes > 0 {
        out.text(format!(
            "The last {torn_bytes} bytes are an unfinished batch. The next write sets them aside."
        ));
    }
    if problems.iter().any(|problem| problem.seq.is_some()) {
        out.text(
            "Restore the store from a copy, or go on from its sound beginning: lanelog verify \
             --salvage",
        );
    }
}
