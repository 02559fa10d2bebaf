//! The `lanelog` binary. It renders and sends commands; every rule is the engine's.

mod admin;
mod args;
mod context;
mod doctor;
mod follow;
mod gate;
mod gc;
mod help;
mod hook;
mod init;
mod jsonl;
mod lines;
mod marking;
mod mcp;
mod output;
mod pager;
mod plan;
mod prompt;
mod provider;
mod reader;
mod record;
mod render;
mod repl;
mod rpc;
mod run;
mod schema;
mod service;
mod sessions;
mod team;
mod tui;
mod web;
mod wire;
mod work;

use std::io::IsTerminal;
use std::process::ExitCode;

use args::{Cli, Command};
use clap::{CommandFactory, Parser};
use context::Context;
use lanelog_host::plan::{MATCH_COMMAND, find_match};
use lanelog_host::{ADAPTER_COMMAND, Error, ErrorCode, KEEPER_COMMAND, Result};
use output::{Exit, Format, Output};
use run::args::ServeCommand;

fn main() -> ExitCode {
    let mut arguments = std::env::args_os().skip(1);
    let helped = match arguments.next() {
        Some(first) if first == KEEPER_COMMAND => Some(lanelog_host::keep(arguments)),
        Some(first) if first == ADAPTER_COMMAND => Some(lanelog_host::adapt(arguments)),
        Some(first) if first == MATCH_COMMAND => Some(find_match(arguments)),
        _ => None,
    };
    if let Some(outcome) = helped {
        return if outcome.is_ok() {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        };
    }
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        // The grouped list is made only when it is shown.
        Err(error) if !error.use_stderr() => {
            return refuse_usage(&help::command().try_get_matches().err().unwrap_or(error));
        }
        Err(error) => return refuse_usage(&error),
    };
    if cli.command.is_none() && !(std::io::stdin().is_terminal() && cli.output == Format::Text) {
        return refuse_usage(&Cli::command().error(
            clap::error::ErrorKind::MissingSubcommand,
            "give a command; `lanelog` alone is the REPL, which needs a terminal",
        ));
    }
    if cli.verbose {
        tracing_subscriber::fmt()
            .with_max_level(tracing::Level::DEBUG)
            .with_writer(std::io::stderr)
            .with_timer(tracing_subscriber::fmt::time::uptime())
            .init();
    }
    let mut out = Output::new(cli.output);
    let context = Context::enter(cli.directory.as_deref(), cli.store, cli.policy, cli.output);
    let context = context.and_then(|context| context.of_clone(cli.clone.as_deref()));
    let outcome = context.and_then(|context| match cli.command {
        Some(command) => dispatch(command, &context, &mut out),
        None => repl::repl(&context, &mut out),
    });
    out.finish(outcome)
}

fn dispatch(command: Command, context: &Context, out: &mut Output) -> Result<Exit> {
    // No policy is fine, and `provider add` makes the file. But a slip in its name would drop every
    // grant.
    let may_lack_policy = matches!(command, Command::Provider(_) | Command::Hook(_));
    if let Some(file) = &context.policy
        && !may_lack_policy
        && !file.exists()
    {
        output::warn(&[format!(
            "There is no policy file {}, so no provider is asked.",
            file.display()
        )]);
    }
    match command {
        Command::Gate(args) => gate::gate(args, context, out),
        Command::Baseline => gate::baseline(context, out),
        Command::Ingest(args) => admin::ingest(args, context, out),
        Command::Mark(args) => admin::mark(args, context, out),
        Command::Pause(args) => admin::pause(args, context, out),
        Command::Reload => admin::reload(context, out),
        Command::Gc(args) => gc::gc(args, context, out),
        Command::Init(args) => init::init(args, context, out),
        Command::Hook(args) => Ok(hook::hook(args.caller, args.message.as_deref(), context)),
        Command::Doctor => doctor::doctor(context, out),
        Command::Runs(command) => run::command(command, context, out),
        Command::Serve(command) => serve(command, context, out),
        Command::Provider(command) => provider::command(command, context, out),
        Command::Inspect(args) => provider::inspect(args, context, out),
        Command::Fix(args) => provider::fix(args, context, out),
        Command::Lane(command) => plan::lane(command, context, out),
        Command::Plan(command) => plan::plan(command, context, out),
        Command::Conduct(args) => plan::conduct(args, context, out),
        Command::Tui => tui::tui(context),
        Command::Undo(args) => work::undo(args, context, out),
        Command::Blame(args) => work::blame(args, context, out),
        Command::Stats(args) => work::stats(args, context, out),
        Command::Summary(args) => team::summary(args, context, out),
        Command::Share(command) => team::share(command, context, out),
        Command::Log(args) => record::log(args, context, out),
        Command::Show(args) => record::show(args, context, out),
        Command::Explain(args) => record::explain(args, context, out),
        Command::View(args) => record::view(args, context, out),
        Command::Rebuild(args) => record::rebuild(args, context, out),
        Command::Verify(args) => record::verify(args, context, out),
        Command::Replay(args) => record::replay(args, context, out),
        Command::Diff(args) => record::diff(args, context, out),
        Command::Export(args) => record::export(args, context, out),
        Command::Witness(command) => record::witness(command, context, out),
        Command::Schema(args) => schema::print(args, out),
        Command::Completions { shell } => Ok(help::completions(shell, out)),
        Command::Man => Ok(help::man(out)),
    }
}

fn serve(command: ServeCommand, context: &Context, out: &mut Output) -> Result<Exit> {
    match command {
        ServeCommand::Web { port } => web::serve(port, context, out),
        ServeCommand::Mcp { terms } => mcp::serve(terms.options(), context),
        ServeCommand::Rpc => rpc::serve(context, out),
        ServeCommand::Jsonl { terms, session } => {
            jsonl::serve(&terms.options(), session.as_deref(), context, out)
        }
    }
}

/// A program that asked for JSON gets its usage errors as JSON too.
fn refuse_usage(error: &clap::Error) -> ExitCode {
    let format = args::format_asked_for();
    if !error.use_stderr() || format == Format::Text {
        let _ = error.print();
        let exit = if error.use_stderr() {
            Exit::Error
        } else {
            Exit::Passed
        };
        return exit.into();
    }
    let rendered = error.to_string();
    let cause = rendered
        .split("\n\n")
        .next()
        .unwrap_or_default()
        .trim_start_matches("error: ");
    let error = Error::new(ErrorCode::Usage, lanelog_events::text::line(cause, 500));
    Output::new(format).finish(Err(error.hint("see `lanelog --help`")))
}
