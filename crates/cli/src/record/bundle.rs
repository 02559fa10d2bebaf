//! `export` and `witness`: a session taken out of its store.

use std::path::Path;

use lanelog_events::text::count;
use lanelog_host::{Error, ErrorCode, Result};
use lanelog_replay::bundle::{self, Texts};
use lanelog_replay::witness::{self, WitnessError};
use serde_json::json;

use crate::args::{ExportArgs, WitnessCommand};
use crate::context::Context;
use crate::output::{Exit, Output, bold};
use crate::reader::{Reader, bundle_error};

pub fn export(args: ExportArgs, context: &Context, out: &mut Output) -> Result<Exit> {
    let reader = context.reader()?;
    let session = reader.session(&args.session)?;
    let bundle = bundle::export(
        reader.store()?,
        session,
        if args.no_texts {
            Texts::LeftOut
        } else {
            Texts::Included
        },
    )?;
    let bytes = bundle.to_bytes().map_err(bundle_error(&args.to))?;
    if args
        .to
        .metadata()
        .is_ok_and(|file| file.is_file() && file.len() > 0)
        && !bundle::is_bundle(&args.to)
    {
        return Err(Error::new(
            ErrorCode::Usage,
            format!(
                "{} is there already, and is not a bundle",
                args.to.display()
            ),
        )
        .hint("choose another name, or remove it"));
    }
    lanelog_host::write_whole(&args.to, &bytes, 0o644)?;
    out.result(
        &json!({ "session": session.id, "to": args.to.to_string_lossy(), "bytes": bytes.len() }),
        |out, _| {
            let texts = if args.no_texts { "without" } else { "with" };
            out.text(format!(
                "Wrote session {} to {} ({} bytes), {texts} its prompts and output.",
                session.id,
                args.to.display(),
                bytes.len()
            ));
        },
    );
    Ok(Exit::Passed)
}

fn refusal(error: WitnessError) -> Error {
    match error {
        WitnessError::Store(error) => error.into(),
        error => Error::new(ErrorCode::Usage, error)
            .hint("a golden is a folder that `lanelog witness record` writes"),
    }
}

pub fn witness(command: WitnessCommand, context: &Context, out: &mut Output) -> Result<Exit> {
    match command {
        WitnessCommand::Record { session, dir } => {
            let mut reader = context.reader()?;
            if session != "all" {
                let span = reader.session(&session)?;
                if let Reader::Store(store) = &reader {
                    reader = Reader::Bundle(bundle::export(store, span, Texts::LeftOut)?);
                }
            }
            let name = reader
                .record()
                .only_session()
                .map_or(session, |only| only.to_string());
            witness::record(reader.record(), &dir).map_err(refusal)?;
            out.result(
                &json!({ "session": name, "dir": dir.to_string_lossy() }),
                |out, _| {
                    out.text(format!(
                        "Recorded {name}. Check it: lanelog witness check {}",
                        shell_words::quote(&dir.to_string_lossy())
                    ));
                },
            );
            Ok(Exit::Passed)
        }
        WitnessCommand::Check { dir, bless } => check(&dir, bless, out).map_err(refusal),
    }
}

fn check(dir: &Path, bless: bool, out: &mut Output) -> std::result::Result<Exit, WitnessError> {
    let goldens = witness::find(dir)?;
    if goldens.is_empty() {
        return Err(WitnessError::File {
            path: dir.to_owned(),
            problem: "it holds no golden".to_owned(),
        });
    }
    let mut different = Vec::new();
    for golden in &goldens {
        let checked = match witness::check(golden) {
            Ok(checked) => {
                if bless && !checked.differences.is_empty() {
                    witness::bless(golden)?;
                }
                checked
            }
            // An expectation that cannot be read is written anew.
            Err(_) if bless => {
                witness::bless(golden)?;
                witness::check(golden)?
            }
            Err(error) => return Err(error),
        };
        if !checked.differences.is_empty() {
            different.push(checked);
        }
    }
    out.result(
        &json!({ "goldens": goldens.len(), "different": different, "blessed": bless }),
        |out, _| {
            for checked in &different {
                out.line([bold(checked.path.display())]);
                super::diff::list(out, &checked.differences);
            }
            out.text(match (count(goldens.len(), "golden"), different.len()) {
                (all, 0) => format!("No difference in {all}."),
                (all, number) if bless => format!("Accepted {number} of {all}."),
                (all, number) => {
                    format!(
                        "{number} of {all} differ. If that is intended, accept it with --bless."
                    )
                }
            });
        },
    );
    Ok(Exit::unless(!bless && !different.is_empty()))
}
