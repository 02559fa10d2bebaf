//! `init`.

mod trial;

use std::io::IsTerminal;
use std::path::Path;

use lanelog_host::config::CONFIG_FILE;
use lanelog_host::install::{
    FileAction, FileOutcome, HookAudience, InitOptions, Installation, internal_init,
    internal_remove,
};
use lanelog_host::{Repo, Result};
use serde::Serialize;
use trial::Trial;

use crate::args::InitArgs;
use crate::context::Context;
use crate::output::{Exit, Format, Output, bold, dim, plain};

#[derive(Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    installation: &'a Installation,
    /// Absent unless the checks were tried.
    trial: Option<Trial>,
}

pub fn init(args: InitArgs, context: &Context, out: &mut Output) -> Result<Exit> {
    let repo = Repo::discover(Path::new("."))?;
    let audience = if args.shared {
        HookAudience::Shared
    } else {
        HookAudience::Personal
    };
    let options = InitOptions {
        callers: Vec::new(),
        audience,
        mcp: args.mcp,
        program: context.options(None)?.keeper,
    };
    let installation = if args.remove {
        internal_remove(&repo, &options, &args.callers)
    } else {
        internal_init(&repo, &options, &args.callers)
    };
    let has_failed = |file: &&FileOutcome| file.action == FileAction::Failed;
    let failed: Vec<&FileOutcome> = installation.files.iter().filter(has_failed).collect();
    let has_configuration = failed.iter().all(|file| file.path != CONFIG_FILE);

    if out.format == Format::Text {
        print_files(out, &installation);
        out.flush();
    }
    let will_try = has_configuration && wants_trial(&args, out.format);
    let trial = will_try
        .then(|| trial::run(context, out.format))
        .transpose()?;
    let document = Document {
        installation: &installation,
        trial,
    };
    out.result(&document, print_next_steps);
    Ok(if failed.is_empty() {
        Exit::Passed
    } else {
        Exit::Error
    })
}

fn wants_trial(args: &InitArgs, format: Format) -> bool {
    let is_watched = format == Format::Text && std::io::stdout().is_terminal();
    args.try_checks || (is_watched && !args.no_try && !args.remove)
}

fn print_files(out: &mut Output, installation: &Installation) {
    let row = |file: &FileOutcome| {
        vec![
            bold(format!("{:?}", file.action).to_lowercase()),
            plain(&file.path),
            dim(&file.detail),
        ]
    };
    out.table("", installation.files.iter().map(row).collect());
    if installation.files.is_empty() {
        out.text("No lanelog hook is installed here.");
    }
    print_list(out, "Left out", &installation.left_out);
}

fn print_next_steps(
    out: &mut Output,
    Document {
        installation,
        trial,
    }: &Document,
) {
    if let Some(recorded) = &installation.recorded {
        out.text(format!("\n{recorded}"));
    }
    let mut steps = installation.next_steps.clone();
    let is_drafted =
        |file: &FileOutcome| file.path == CONFIG_FILE && file.action == FileAction::Created;
    if trial.is_none() && installation.files.iter().any(is_drafted) {
        steps.push(
            "`lanelog init --try` runs each check once. If one fails already, `lanelog baseline` \
             marks that as known."
                .to_owned(),
        );
    }
    print_list(out, "What you still need to do", &steps);
}

fn print_list(out: &mut Output, heading: &str, sentences: &[String]) {
    if !sentences.is_empty() {
        out.line([bold(format!("\n{heading}"))]);
    }
    for sentence in sentences {
        out.text(format!("  {sentence}"));
    }
}
