//! `explain`.

use lanelog_events::text;
use lanelog_host::Result;
use lanelog_replay::explain::{Entry, Explanation};
use serde_json::json;

use crate::args::ExplainArgs;
use crate::context::Context;
use crate::output::{Exit, Format, Output, bold, dim, local_time, plain};
use crate::reader::split_line;
use crate::render::delivery;
use crate::work::explain_line;

pub fn explain(args: ExplainArgs, context: &Context, out: &mut Output) -> Result<Exit> {
    let reader = context.reader()?;
    let explanation = reader.explanation(&args.subject, args.at)?;
    // The record alone knows nothing of a file's lines as they are now.
    let is_of_now = args.at.is_none() && reader.store().is_ok();
    let place = explanation
        .path
        .clone()
        .zip(split_line(&args.subject).1)
        .filter(|_| is_of_now);
    let mut traced = place
        .map(|(path, line)| explain_line(path, line, context))
        .transpose()?;
    let line = traced.as_ref().map(|traced| &traced.rows[0]);
    let mut document = json!(explanation);
    if let Some(line) = line {
        document["line"] = json!(line);
    }
    out.result(&document, |out, _| print(out, &explanation));
    if let Some(traced) = traced.as_mut().filter(|_| out.format == Format::Text) {
        out.line([bold(format!(
            "\nWho wrote it: lanelog blame {}",
            shell_words::quote(&args.subject)
        ))]);
        traced.print(out)?;
    }
    Ok(Exit::Passed)
}

fn print(out: &mut Output, explanation: &Explanation) {
    out.table("", explanation.finding.iter().map(delivery::row).collect());
    if let Some(path) = &explanation.path {
        out.line([bold(path)]);
    }
    out.blank();
    let row = |entry: &Entry| {
        let mut told = entry.text.clone();
        if entry.repeats > 0 {
            let later = text::count(entry.repeats as usize, "later gate");
            told += &format!(" (and in {later})");
        }
        vec![
            dim(format!("#{}", entry.seq)),
            dim(local_time(entry.at)),
            plain(told),
        ]
    };
    out.table("  ", explanation.events.iter().map(row).collect());
    if explanation.events.is_empty() {
        out.text("  No gate has run, so nothing was said of it.");
    }
}
