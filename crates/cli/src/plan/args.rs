//! The command lines of plans and lanes.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use crate::run::args::AgentTerms;

#[derive(Subcommand)]
pub enum LaneCommand {
    /// Add a lane to a plan
    Add {
        /// A name for the lane, which becomes its id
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
        /// The agent for this lane, in place of the one that `conduct` uses
        #[arg(long, value_name = "NAME")]
        agent: Option<String>,
        /// The plan to add it to
        #[arg(long, default_value = "default")]
        plan: String,
    },
    /// Show a lane's state, with the evidence of its checks
    Show {
        /// The lane's id
        id: String,
    },
    /// Print a lane's work as a diff
    Diff {
        /// The lane's id
        id: String,
    },
    /// Start a lane again from the beginning, and the lanes that come after it. If only its
    /// commit failed, that is tried again
    Retry {
        /// The lane's id
        id: String,
    },
    /// Remove a lane from its plan. A run under way is cancelled, and its worktree stays
    Remove {
        /// The lane's id
        id: String,
    },
}

#[derive(Subcommand)]
pub enum PlanCommand {
    /// Add a plan from a TOML file, or a new revision of one
    Add {
        /// The TOML file that lists the lanes
        file: PathBuf,
    },
    /// Show a plan's lanes, and its candidate, which is their merged work
    Show {
        /// The plan's id. The default is the one that is not merged
        plan: Option<String>,
    },
    /// Print a plan's candidate as a diff against the commit that it was built on
    Diff {
        /// The plan's id. The default is the one that is not merged
        plan: Option<String>,
    },
    /// Give a plan's failed candidate to an agent, and verify the result
    Repair {
        /// The plan's id. The default is the one that is not merged
        plan: Option<String>,
        #[command(flatten)]
        terms: AgentTerms,
    },
    /// Build and verify a plan's candidate again, on the current commit
    Verify {
        /// The plan's id. The default is the one that is not merged
        plan: Option<String>,
        #[command(flatten)]
        terms: AgentTerms,
    },
    /// Merge a plan's verified candidate into the current branch
    Merge {
        /// The plan's id. The default is the one that is not merged
        plan: Option<String>,
        /// Merge even if the candidate has failed. The log records this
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
    /// Only show the order in which the lanes would run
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
