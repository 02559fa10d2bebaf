//! `init`.

use std::path::Path;

use lanelog_host::install::{
    FileAction, FileOutcome, HookAudience, InitOptions, Installation, internal_init,
    internal_remove,
};
use lanelog_host::{Repo, Result};

use crate::args::InitArgs;
use crate::context::Context;
use crate::output::{Exit, Output, bold, dim, plain};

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
    out.result(
        &installation,
        |out,
         Installation {
             files,
             recorded,
             next_steps,
         }| {
            let row = |file: &FileOutcome| {
                vec![
                    bold(format!("{:?}", file.action).to_lowercase()),
                    plain(&file.path),
                    dim(&file.detail),
                ]
            };
            out.table("", files.iter().map(row).collect());
            if files.is_empty() {
                out.text("No lanelog hook is installed here.");
            }
            if let Some(recorded) = recorded {
                out.text(format!("\n{recorded}"));
            }
            if !next_steps.is_empty() {
                out.line([bold("\nLeft to you")]);
                for step in next_steps.iter() {
                    out.text(format!("  {step}"));
                }
            }
        },
    );
    Ok(
        if installation
            .files
            .iter()
            .any(|file| file.action == FileAction::Failed)
        {
            Exit::Error
        } else {
            Exit::Passed
        },
    )
}
