//! The command lines of plans and lanes.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use crate::run::args::AgentTerms;

#[derive(Subcommand)]
pub enum LaneCommand {
    /// Add a lane to a plan
    Add {
        id: String,
        /// The paths that it may change
        #[arg(long, value_name = "GLOB", required = true, num_args = 1..)]
        owns: Vec<String>,
        /// What its agent is to do, or - for standard input
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        brief: String,
        /// A lane whose work it starts from
        #[arg(long, value_name = "ID", num_args = 1..)]
        after: Vec<String>,
        #[arg(long, value_name = "NAME")]
        agent: Option<String>,
        #[arg(long, default_value = "default")]
        plan: String,
    },
    /// Show a lane's state, with the evidence of its checks
    Show { id: String },
    /// Print its work
    Diff { id: String },
    /// Start it again from the beginning, and the lanes that come after it. If only its commit
    /// failed, that is tried again
    Retry { id: String },
    /// Take it out of its plan. A run under way is cancelled, and its worktree stays
    Remove { id: String },
}

#[derive(Subcommand)]
pub enum PlanCommand {
    /// Add a plan from a TOML file, or a new revision of one
    Add { file: PathBuf },
    /// Show its lanes and its candidate
    Show {
        /// The default is the one that is not merged
        plan: Option<String>,
    },
    /// Print its candidate's work, against the commit that it was built on
    Diff {
        /// The default is the one that is not merged
        plan: Option<String>,
    },
    /// Give its failed candidate to an agent, and verify the result
    Repair {
        /// The default is the one that is not merged
        plan: Option<String>,
        #[command(flatten)]
        terms: AgentTerms,
    },
    /// Build and verify its candidate again, on the current commit
    Verify {
        /// The default is the one that is not merged
        plan: Option<String>,
        #[command(flatten)]
        terms: AgentTerms,
    },
    /// Bring its verified candidate into the current branch
    Merge {
        /// The default is the one that is not merged
        plan: Option<String>,
        /// Even if the candidate has failed. The log records this
        #[arg(long)]
        force: bool,
    },
}

#[derive(Args)]
pub struct ConductArgs {
    /// How many lanes run at once
    #[arg(
        short,
        long,
        value_name = "N",
        default_value = "3",
        value_parser = clap::value_parser!(u32).range(1..=64)
    )]
    pub jobs: u32,
    /// Only show the order
    #[arg(long)]
    pub dry_run: bool,
    /// Keep running, for new lanes and answers
    #[arg(long, conflicts_with = "dry_run")]
    pub watch: bool,
    /// Build a candidate from the lanes that did complete
    #[arg(long)]
    pub partial: bool,
    #[command(
        flatten,
        next_help_heading = "Agents; the budgets are for all lanes together"
    )]
    pub terms: AgentTerms,
}
