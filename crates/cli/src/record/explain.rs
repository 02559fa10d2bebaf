//! `explain`.

use lanelog_events::text;
use lanelog_host::Result;
use lanelog_replay::explain::{Entry, Explanation};

use crate::args::ExplainArgs;
use crate::context::Context;
use crate::output::{Exit, Output, bold, dim, local_time, plain};
use crate::render::delivery;

pub fn explain(args: ExplainArgs, context: &Context, out: &mut Output) -> Result<Exit> {
    let explanation = context.reader()?.explanation(&args.subject, args.at)?;
    out.result(&explanation, print);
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
            let later = text::count(entry.repeats as usize, "later delivery");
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
