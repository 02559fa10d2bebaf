//! `explain`.

use std::path::Path;

use lanelog_events::{Seq, text};
use lanelog_host::{Error, ErrorCode, Result};
use lanelog_replay::explain::{Entry, Explained, Explanation, Happening, of_finding, of_path};

use crate::args::ExplainArgs;
use crate::context::{Context, Source, repo_path};
use crate::gate::delivery;
use crate::output::{Exit, Output, bold, dim, local_time, plain};

pub fn explain(args: ExplainArgs, context: &Context, out: &mut Output) -> Result<Exit> {
    out.result(
        &explanation(&context.source()?, &args.subject, args.at)?,
        |out,
         Explanation {
             finding,
             path,
             events,
         }| {
            out.table("", finding.iter().map(delivery::row).collect());
            path.iter().for_each(|path| out.line([bold(path)]));
            out.blank();
            let row = |entry: &Entry| {
                let repeats = if entry.repeats == 0 {
                    String::new()
                } else {
                    format!(
                        " (and in {})",
                        text::count(entry.repeats as usize, "later delivery")
                    )
                };
                vec![
                    dim(format!("#{}", entry.seq)),
                    dim(local_time(entry.at)),
                    plain(format!("{}{repeats}", entry.text)),
                ]
            };
            out.table("  ", events.iter().map(row).collect());
            if events.is_empty() {
                out.text("  No gate has run, so nothing was said of it.");
            }
        },
    );
    Ok(Exit::Passed)
}

/// A name that is both a file and the beginning of an id means the file.
pub fn explanation(source: &Source, subject: &str, at: Option<Seq>) -> Result<Explanation> {
    let could_be_id = !subject.is_empty()
        && subject.bytes().all(|byte| byte.is_ascii_alphanumeric())
        && !Path::new(subject).exists();
    match could_be_id
        .then(|| of_finding(source.record(), subject, None, at))
        .transpose()?
    {
        Some(Explained::One(explanation)) => return Ok(*explanation),
        Some(Explained::Candidates(ids)) if !ids.is_empty() => {
            return Err(Error::new(
                ErrorCode::AmbiguousId,
                format!("`{subject}` could be {}", text::list(ids.iter().take(4))),
            )
            .hint("give more of the id"));
        }
        _ => {}
    }
    let explanation = of_path(source.record(), &repo_path(subject)?, at)?;
    if could_be_id
        && explanation
            .events
            .iter()
            .all(|entry| entry.what == Happening::Unchanged)
    {
        let hint =
            format!("`lanelog view freshness` lists findings; for a file, write ./{subject}");
        return Err(Error::new(
            ErrorCode::NotFound,
            format!("no finding has the id `{subject}`"),
        )
        .hint(hint));
    }
    Ok(explanation)
}
