//! The command lines of `share` and `summary`.

use clap::{Args, Subcommand};

#[derive(Subcommand)]
pub enum ShareCommand {
    /// Send what is new in this clone's record, without prompts, agents' words or output
    Push(PushArgs),
    /// Fetch and verify your teammates' records
    Pull {
        /// A git remote or a postgres:// URL. The default is origin
        from: Option<String>,
    },
    /// Show what has been pushed, and whose records have been pulled
    Status,
    /// Make a PostgreSQL database's tables, or migrate them. Its owner runs this
    Setup {
        /// The database's postgres:// URL
        url: String,
    },
    /// Rebuild this repository's tables in PostgreSQL from the records that were pushed
    Rebuild {
        /// The database's postgres:// URL
        url: String,
    },
    /// What git's pre-push hook calls. It pushes only if your policy says so
    Follow {
        /// The remote that git pushes to
        remote: String,
    },
}

#[derive(Args)]
pub struct PushArgs {
    /// A git remote or a postgres:// URL. The default is origin
    pub to: Option<String>,
    /// Only show what would be sent. With `-o jsonl`, print each event as it would be sent
    #[arg(long)]
    pub dry_run: bool,
    /// Agree to the first push to this remote or database without being asked
    #[arg(short, long)]
    pub yes: bool,
    /// Also send sessions from before lanelog could share, unless they were already sent as digests
    #[arg(long)]
    pub all: bool,
}

#[derive(Args)]
pub struct SummaryArgs {
    /// A session, a lane or a plan, in place of the commits of this branch
    #[arg(value_name = "SESSION|PLAN", conflicts_with = "base")]
    pub target: Option<String>,
    /// Sum up the commits since the merge base with REF. The default is origin's main branch
    #[arg(long, value_name = "REF")]
    pub base: Option<String>,
    /// Also list the prompts that this clone's record has
    #[arg(long)]
    pub prompts: bool,
}
