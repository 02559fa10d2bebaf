//! The command line.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum};
use lanelog_agents::hooks::HookCaller;
use lanelog_events::{
    CallSite, Digest, Disposition, EventType, Millis, Seq, SourceScope, Timestamp,
};
use lanelog_projections::{VIEWS, View};

use crate::output::Format;
use crate::plan::args::{ConductArgs, LaneCommand, PlanCommand};
use crate::provider::args::{FixArgs, InspectArgs, ProviderCommand};
use crate::run::args::{RunsCommand, ServeCommand};
use crate::team::args::{ShareCommand, SummaryArgs};
use crate::work::args::{BlameArgs, StatsArgs, UndoArgs};

const EXAMPLES: &str = "\
Examples:
  lanelog init               Install hooks for your agents and git
  lanelog gate               Gate what has changed since HEAD
  lanelog gate --base main   Gate a whole branch, tests included
  lanelog run \"fix the bug\"  Run an agent until its work passes; `lanelog` alone prompts you
  lanelog show last          Show what happened in the newest session
  lanelog undo               Undo what the last turn did to the files
  lanelog explain k3f9       Say why a finding blocked, or was hidden

Exit codes: 0 passed, 1 blocked or different, 2 waiting for approval, 3 waiting for an answer,
            4 error, 5 unverified, 130 interrupted";

/// Gates coding agents' work on evidence, and keeps a record that can be audited and replayed
#[derive(Parser)]
#[command(name = "lanelog", version, after_help = EXAMPLES, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// Run as if started in DIR
    #[arg(
        short = 'C',
        value_name = "DIR",
        global = true,
        help_heading = "Everywhere"
    )]
    pub directory: Option<PathBuf>,
    /// Use this store, or read this bundle [env: LANELOG_STORE]
    #[arg(
        long,
        value_name = "DIR|FILE",
        global = true,
        help_heading = "Everywhere"
    )]
    pub store: Option<PathBuf>,
    /// Read this teammate's pulled record, in place of your own
    #[arg(long, value_name = "ID", global = true, help_heading = "Everywhere")]
    pub clone: Option<String>,
    /// Use this policy file [env: LANELOG_POLICY]
    #[arg(long, value_name = "FILE", global = true, help_heading = "Everywhere")]
    pub policy: Option<PathBuf>,
    /// `json` prints one document; `jsonl` prints events or rows, one a line
    #[arg(
        short,
        long,
        value_name = "FORMAT",
        default_value = "text",
        global = true,
        help_heading = "Everywhere"
    )]
    pub output: Format,
    /// Trace what lanelog does, on standard error
    #[arg(short, long, global = true, help_heading = "Everywhere")]
    pub verbose: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Write a first lanelog.toml, and install hooks for agents and git
    Init(InitArgs),
    /// Judge a change: secrets, scanners and checks
    Gate(GateArgs),
    /// Mark a finding, for example as a false positive or a known failure
    Mark(MarkArgs),
    /// Run every check, and mark what fails now as known
    Baseline,
    /// Replace a source's findings with those of a scanner's report
    Ingest(IngestArgs),
    /// Let failed checks only warn for a while. The log records this
    Pause(PauseArgs),
    /// Apply an edited configuration to the conversations under way
    Reload,
    /// Report on hooks, checks, scanners and the store
    Doctor,
    #[command(flatten)]
    Runs(RunsCommand),
    /// Serve the dashboard, or let a program drive lanelog
    #[command(subcommand)]
    Serve(ServeCommand),
    /// Add a lane, which is a task for an agent in its own worktree, or see its state
    #[command(subcommand)]
    Lane(LaneCommand),
    /// Add a plan of lanes, and show, repair or merge their combined work, the candidate
    #[command(subcommand)]
    Plan(PlanCommand),
    /// Run every lane that can run, then merge the lanes' work and verify the result
    Conduct(ConductArgs),
    /// Watch and answer sessions and lanes, in the terminal
    Tui,
    /// Add third-party checkers and fixers, and say which of them may block
    #[command(subcommand)]
    Provider(ProviderCommand),
    /// Ask providers about the code, such as who calls a function
    Inspect(InspectArgs),
    /// Have the providers that can edit, such as formatters, repair the change
    Fix(FixArgs),
    /// Undo what an agent's turn did to the files, and keep later edits
    Undo(UndoArgs),
    /// Say who wrote each line of a file, in which turn, and what had passed on it
    Blame(BlameArgs),
    /// Count turns, tokens and cost, and how often agents were sent back
    Stats(StatsArgs),
    /// Print the evidence for a branch, a session or a plan, as Markdown for its reviewer
    Summary(SummaryArgs),
    /// Share the record with your team, through a git remote or PostgreSQL
    #[command(subcommand)]
    Share(ShareCommand),
    /// Show what happened in a session, its diff, or the gates that judged a commit
    Show(ShowArgs),
    /// Say why a finding blocked or was hidden, or what became of a file
    Explain(ExplainArgs),
    /// List events
    Log(LogArgs),
    /// Print a table of sessions, findings, marks or the like, now or as it was
    View(ViewArgs),
    /// Compare two gate results, sessions or bundles, or a view at two points
    Diff(DiffArgs),
    /// Check that the recorded inputs give the same decisions, or try other settings on them
    Replay(ReplayArgs),
    /// Write a session to one file, a bundle, that can be read and replayed anywhere
    Export(ExportArgs),
    /// Keep sessions as regression tests
    #[command(subcommand)]
    Witness(WitnessCommand),
    /// Check that the log is whole and has not been altered
    Verify(VerifyArgs),
    /// Make the cache again from the log
    Rebuild(RebuildArgs),
    /// Remove old prompts and output, and the worktrees of runs whose work is merged
    Gc(GcArgs),
    /// Print a JSON Schema
    Schema(SchemaArgs),
    /// Print the script that completes commands in a shell
    Completions {
        /// The shell that you use
        shell: clap_complete::Shell,
    },
    /// Print the man page
    Man,
    /// What installed hooks call; an agent's payload comes on standard input
    Hook(HookArgs),
}

/// A parser for one of a few words, which `--help` and errors then list.
pub fn one_of<T: Clone + Send + Sync + 'static>(
    values: &[T],
    word: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> + use<T> {
    let values = values.to_vec();
    let words = PossibleValuesParser::new(values.iter().cloned().map(word));
    words.try_map(move |given| {
        values
            .iter()
            .find(|value| word((*value).clone()) == given)
            .cloned()
            .ok_or("unknown value")
    })
}

#[derive(Args)]
pub struct InitArgs {
    /// The agents to install hooks for, or `git`. The default is git and each agent that is found
    #[arg(value_name = "AGENT", value_parser = one_of(&HookCaller::all(), HookCaller::name))]
    pub callers: Vec<HookCaller>,
    /// Write hooks that you can commit. They do nothing for a teammate without lanelog
    #[arg(long)]
    pub shared: bool,
    /// Also register lanelog as an MCP server with the agents
    #[arg(long)]
    pub mcp: bool,
    /// Run each check once, which is the default at a terminal
    #[arg(long = "try", conflicts_with_all = ["no_try", "remove"])]
    pub try_checks: bool,
    /// Run no check, even at a terminal
    #[arg(long)]
    pub no_try: bool,
    /// Remove the hooks and the MCP server, and lanelog.toml unless you have edited or committed it
    #[arg(long)]
    pub remove: bool,
}

#[derive(Args)]
pub struct HookArgs {
    /// The program that calls the hook
    #[arg(value_parser = one_of(&HookCaller::all(), HookCaller::name))]
    pub caller: HookCaller,
    /// For git's `commit-msg` hook: the file that holds the message
    #[arg(long, value_name = "FILE")]
    pub message: Option<PathBuf>,
    /// Hook managers add file names. The index says what is being committed.
    #[arg(hide = true)]
    _files: Vec<PathBuf>,
}

#[derive(Args)]
pub struct GateArgs {
    /// Judge everything since the merge base with REF, using REF's configuration
    #[arg(long, value_name = "REF", group = "scope")]
    pub base: Option<String>,
    /// Judge what is staged
    #[arg(long, group = "scope")]
    pub staged: bool,
    /// Judge every file, and not only the changed ones
    #[arg(long, group = "scope")]
    pub all: bool,
    /// Run the checks that are configured for this occasion. The default depends on what is judged
    #[arg(long, value_name = "SITE", value_parser = one_of(CallSite::ALL, CallSite::word))]
    pub call_site: Option<CallSite>,
    /// Run no check. An earlier failure that has not been fixed still blocks
    #[arg(long)]
    pub no_checks: bool,
    /// Reuse no earlier pass or scan
    #[arg(long)]
    pub fresh: bool,
    /// Apply the marks and ignores that the change itself adds. The log records this
    #[arg(long, requires = "base")]
    pub accept_marks: bool,
    /// Also write the findings as SARIF
    #[arg(long, value_name = "FILE")]
    pub sarif: Option<PathBuf>,
    /// Block when a test passes only because the tests were edited
    #[arg(long)]
    pub strict: bool,
}

#[derive(Args)]
pub struct IngestArgs {
    /// The report, or - for standard input
    #[arg(required_unless_present = "forget")]
    pub file: Option<PathBuf>,
    /// The name to keep the findings under. The default is the tool's name in lower case
    #[arg(long, value_name = "NAME")]
    pub source: Option<String>,
    /// The report's format. By default lanelog recognises it
    #[arg(long, value_parser = one_of(lanelog_events::Format::ALL, lanelog_events::Format::word))]
    pub format: Option<lanelog_events::Format>,
    /// With `change`, what the base already had is counted and not listed
    #[arg(long, default_value = "tree", value_parser = one_of(SourceScope::ALL, SourceScope::word))]
    pub scope: SourceScope,
    /// Forget all that the source has reported
    #[arg(long, requires = "source", conflicts_with = "file")]
    pub forget: bool,
}

fn dispositions() -> Vec<Option<Disposition>> {
    Disposition::ALL
        .iter()
        .copied()
        .map(Some)
        .chain([None])
        .collect()
}

#[derive(Args)]
pub struct MarkArgs {
    /// A finding's id, or a unique beginning of it
    pub id: String,
    /// Only `false-positive` hides a blocker; `known` makes a failed check only warn
    #[arg(value_parser = one_of(&dispositions(), |mark| mark.map_or("clear", Disposition::word)))]
    pub disposition: std::option::Option<Disposition>,
    /// Why you mark it. The log records this
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
    /// Write it to lanelog.toml, so that it holds in CI and for teammates
    #[arg(long)]
    pub share: bool,
}

#[derive(Args)]
pub struct PauseArgs {
    /// How long the pause lasts
    #[arg(long = "for", value_name = "TIME", default_value = "1h")]
    pub length: Millis,
    /// End the pause
    #[arg(long, conflicts_with = "length")]
    pub off: bool,
}

#[derive(Args)]
pub struct GcArgs {
    /// Remove the prompts, diffs and output that were last used this long ago
    #[arg(long, value_name = "TIME", default_value = "30d")]
    pub older_than: Millis,
    /// Remove one prompt, diff or output, named by its digest or path
    #[arg(long, value_name = "TEXT", conflicts_with = "older_than")]
    pub purge: Option<String>,
    /// Remove one run's or lane's worktree and its saved work, whatever they hold. A run that has
    /// not ended is cancelled
    #[arg(long, value_name = "SESSION", conflicts_with_all = ["older_than", "purge"])]
    pub discard: Option<String>,
    /// Remove all snapshots of working files now. Earlier turns can then not be shown or undone
    #[arg(long, conflicts_with_all = ["older_than", "purge", "discard"])]
    pub snapshots: bool,
    /// Only show what would be removed
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
pub struct LogArgs {
    /// Only the events of this session
    #[arg(long)]
    pub session: Option<String>,
    /// Only events of this type. May be given several times
    #[arg(
        long = "type",
        value_name = "TYPE",
        value_delimiter = ',',
        hide_possible_values = true,
        value_parser = one_of(EventType::ALL, EventType::word)
    )]
    pub types: Vec<EventType>,
    /// Only events after this one
    #[arg(long, value_name = "SEQ")]
    pub after: Option<Seq>,
    /// Only events that name this file, or one in this folder
    #[arg(long)]
    pub path: Option<String>,
    /// Only sessions begun by `human`, `agent`, or an identity that holds this text
    #[arg(long)]
    pub actor: Option<String>,
    /// Only from this date or time on, or from this long ago, such as 2d
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| moment(text, 0))]
    pub since: Option<Timestamp>,
    /// Only up to this time, or the end of this date
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| moment(text, 1))]
    pub until: Option<Timestamp>,
    /// Keep running, and print new events as they come
    #[arg(short, long)]
    pub follow: bool,
}

/// A time, in the local zone unless it names one. A bare date is its start, `days` later.
pub fn moment(text: &str, days: i64) -> Result<Timestamp, &'static str> {
    let local = || {
        let days = if text.contains(':') { 0 } else { days };
        let time = text
            .parse::<jiff::civil::DateTime>()
            .ok()?
            .checked_add(jiff::Span::new().days(days))
            .ok()?;
        Some(Timestamp(
            time.to_zoned_datetime(jiff::tz::TimeZone::system())
                .ok()?
                .timestamp()
                .as_millisecond(),
        ))
    };
    let ago = || {
        text.parse::<Millis>()
            .ok()
            .map(|span| Timestamp(lanelog_host::now().0.saturating_sub_unsigned(span.0)))
    };
    text.parse().ok().or_else(local).or_else(ago).ok_or(
        "expected a date or time, such as 2026-12-25 or 2026-12-25T14:30, or a length such as 2d",
    )
}

#[derive(Args)]
pub struct ShowArgs {
    /// A session, or an event's number
    #[arg(value_name = "SESSION|SEQ", default_value = "last")]
    pub target: String,
    /// List the gates that judged a commit, or each commit of a range; --store may name a folder of
    /// bundles
    #[arg(long, value_name = "REV|A..B", conflicts_with_all = ["target", "check"])]
    pub commit: Option<String>,
    /// Print this check's output
    #[arg(long, value_name = "NAME")]
    pub check: Option<String>,
    /// Print what its agent changed
    #[arg(long, conflicts_with_all = ["commit", "check"])]
    pub diff: bool,
    /// Only in this turn or round
    #[arg(long, value_name = "N", requires = "diff", value_parser = clap::value_parser!(u32).range(1..))]
    pub turn: Option<u32>,
    /// List every finding, the hidden ones too
    #[arg(long)]
    pub all: bool,
}

#[derive(Args)]
pub struct ExplainArgs {
    /// A finding's id, a unique beginning of one, or a path, which may end in a line's number
    #[arg(value_name = "FINDING|PATH[:LINE]")]
    pub subject: String,
    /// As it was at this event
    #[arg(long, value_name = "SEQ")]
    pub at: Option<Seq>,
}

#[derive(Args)]
pub struct ViewArgs {
    /// The table to print
    #[arg(value_parser = one_of(VIEWS, |view| view.name))]
    pub view: &'static View,
    /// As it was at this event
    #[arg(long, value_name = "SEQ")]
    pub at: Option<Seq>,
}

#[derive(Args)]
pub struct RebuildArgs {
    /// Only compare the kept views with fresh ones
    #[arg(long)]
    pub check: bool,
}

#[derive(Args)]
pub struct VerifyArgs {
    /// Also prove that the log still contains this hash, which an earlier `verify` printed
    #[arg(long, value_name = "HASH")]
    pub head: Option<Digest>,
    /// Keep the undamaged beginning and move the rest aside. The log records this
    #[arg(long)]
    pub salvage: bool,
}

#[derive(Args)]
pub struct ReplayArgs {
    /// An exported session to replay, in place of this clone's log
    pub bundle: Option<PathBuf>,
    /// Only this session
    #[arg(long)]
    pub session: Option<String>,
    /// Stop at this step, and print the state there
    #[arg(long, value_name = "SEQ")]
    pub until: Option<Seq>,
    /// List the verdicts that this configuration would have flipped
    #[arg(long, value_name = "FILE")]
    pub with_config: Option<PathBuf>,
    /// List the verdicts and approvals that this policy file would have changed
    #[arg(long, value_name = "FILE", conflicts_with = "with_config")]
    pub with_policy: Option<PathBuf>,
}

#[derive(Args)]
pub struct DiffArgs {
    /// A gate's number, such as 42 for #42, a session or a bundle
    pub a: String,
    /// The one to compare it with
    pub b: String,
    /// Compare this view at the two points
    #[arg(long, value_name = "NAME", value_parser = one_of(VIEWS, |view| view.name))]
    pub view: Option<&'static View>,
}

#[derive(Args)]
pub struct ExportArgs {
    /// A session's id, or `last`
    pub session: String,
    /// The bundle to write
    #[arg(long, value_name = "FILE")]
    pub to: PathBuf,
    /// Leave prompts and check output out
    #[arg(long)]
    pub no_texts: bool,
}

#[derive(Subcommand)]
pub enum WitnessCommand {
    /// Turn a session into a folder of readable text
    Record {
        /// A session, or `all` for every one in the store
        session: String,
        /// The folder to write
        dir: PathBuf,
    },
    /// Replay a folder that `record` wrote, or a tree of them, and print what differs
    Check {
        /// The folder to replay
        dir: PathBuf,
        /// Accept the new results as the expected ones
        #[arg(long)]
        bless: bool,
    },
}

#[derive(Args)]
pub struct SchemaArgs {
    /// The schema's name. Without one, the names are listed
    pub name: Option<String>,
}

/// The output format, from a command line that could not be parsed.
pub fn format_asked_for() -> Format {
    let words: Vec<String> = std::env::args_os()
        .map(|word| word.to_string_lossy().into_owned())
        .collect();
    let value = |(index, word): (usize, &String)| {
        let joined = word
            .strip_prefix("--output")
            .or(word.strip_prefix("-o"))?
            .trim_start_matches('=');
        Format::from_str(
            if joined.is_empty() {
                words.get(index + 1)?
            } else {
                joined
            },
            false,
        )
        .ok()
    };
    words
        .iter()
        .enumerate()
        .filter_map(value)
        .next_back()
        .unwrap_or(Format::Text)
}
