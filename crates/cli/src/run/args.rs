//! The command lines of runs.

use clap::{Args, Subcommand};
use lanelog_events::{Millis, Usd};
use lanelog_host::run::RunOptions;

#[derive(Args)]
pub struct AgentTerms {
    /// The agent to start, such as `claude`, `opencode`, or one from [agents] in lanelog.toml
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The model that the agent is to use, in place of its default
    #[arg(long)]
    model: Option<String>,
    /// How many attempts the agent gets at passing the gate, before lanelog asks you
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    max_rounds: Option<u32>,
    /// Stop after this long, such as 10m. Time spent waiting for you does not count
    #[arg(long, value_name = "TIME")]
    max_time: Option<Millis>,
    /// Stop after this many input and output tokens. Those read from a cache do not count
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_tokens: Option<u64>,
    /// Stop when the agent has cost this many US dollars
    #[arg(long, value_name = "USD")]
    max_cost: Option<Usd>,
}

impl AgentTerms {
    pub fn options(self) -> RunOptions {
        let Self {
            agent,
            model,
            max_rounds,
            max_time,
            max_tokens,
            max_cost,
        } = self;
        RunOptions {
            agent,
            model,
            max_rounds,
            max_time,
            max_tokens,
            max_cost,
            ..RunOptions::default()
        }
    }
}

#[derive(Args)]
pub struct Terms {
    #[command(flatten)]
    agent: AgentTerms,
    /// Who approves: `human` (the default), `caller`, `on-green`, or a policy of yours
    #[arg(long, value_name = "POLICY")]
    approval: Option<String>,
    /// Run the agent in a sandbox, in a worktree and on a branch of its own, and commit its work
    #[arg(long)]
    worktree: bool,
    /// A name for the run. Starting it again with the same key joins that run
    #[arg(long, value_name = "K")]
    key: Option<String>,
}

impl Terms {
    pub fn options(self) -> RunOptions {
        RunOptions {
            approval: self.approval,
            worktree: self.worktree,
            key: self.key,
            ..self.agent.options()
        }
    }
}

#[derive(Args)]
pub struct RunArgs {
    /// What the agent is to do, or - for standard input
    pub request: String,
    #[command(flatten)]
    pub terms: Terms,
    /// The new branch for its commit, with --worktree
    #[arg(long, value_name = "NAME")]
    pub branch: Option<String>,
    /// The message for its commit, with --worktree
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub message: Option<String>,
    /// Print the session's id and leave it running; `lanelog wait` gives the result
    #[arg(long)]
    pub detach: bool,
}

#[derive(Subcommand)]
pub enum RunsCommand {
    /// Run an agent until its work passes the gate
    Run(RunArgs),
    /// List the approvals that are open
    Approvals,
    /// Accept a run's work
    Approve {
        /// The approval's id, which `lanelog approvals` lists
        approval: String,
    },
    /// Refuse a run's work
    Reject {
        /// The approval's id, which `lanelog approvals` lists
        approval: String,
        /// Also undo what a run in your own checkout did to the files
        #[arg(long)]
        undo: bool,
    },
    /// Send a run's agent back with feedback
    Revise {
        /// The approval's id, which `lanelog approvals` lists
        approval: String,
        /// Your feedback, or - for standard input
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// Answer the question of a run's agent
    SupplyInput {
        /// The run's id, or `last` for the newest run
        session: String,
        /// Your answer, or - for standard input
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// Continue a run that was interrupted, or whose commit failed
    Resume {
        /// The run's id, or `last` for the newest run
        session: String,
    },
    /// Show a run's state; by default the newest run's
    Status {
        /// The run's id, or `last` for the newest run
        session: Option<String>,
    },
    /// Wait until a run ends or needs an answer, and give its result
    Wait {
        /// The run's id, or `last` for the newest run
        session: String,
    },
    /// End a run, and its agent
    Cancel {
        /// The run's id, or `last` for the newest run
        session: String,
    },
}

/// The arguments that [`Terms`] has.
const TERMS: [&str; 9] = [
    "agent",
    "model",
    "approval",
    "worktree",
    "max_rounds",
    "max_time",
    "max_tokens",
    "max_cost",
    "key",
];

#[derive(Subcommand)]
pub enum ServeCommand {
    /// The dashboard and its JSON API, on loopback. It prints its address
    Web {
        /// The port to listen on. The default is any free one
        #[arg(long, default_value = "0", hide_default_value = true)]
        port: u16,
    },
    /// An MCP server on standard input and output. Its options apply to every run that is submitted
    Mcp {
        #[command(flatten)]
        terms: Terms,
    },
    /// The Agent Server Protocol for editors and harnesses, as JSON-RPC on standard input and
    /// output
    Rpc,
    /// One run: commands on standard input, events and replies on standard output, one a line
    Jsonl {
        #[command(flatten)]
        terms: Terms,
        /// Join this run in place of starting one
        #[arg(long, conflicts_with_all = TERMS)]
        session: Option<String>,
    },
}
