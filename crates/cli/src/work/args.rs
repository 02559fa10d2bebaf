//! The command lines of `undo`, `blame` and `stats`.

use clap::Args;
use lanelog_events::Timestamp;
use lanelog_replay::stats::Grouping;

use crate::args::{moment, one_of};

#[derive(Args)]
pub struct UndoArgs {
    /// A conversation, a run, or an earlier undo. The default is the newest that changed a file here
    pub session: Option<String>,
    /// This turn or round. The default is the newest that changed a file
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub turn: Option<u32>,
    /// Only this file or folder. May be given several times
    #[arg(long = "path", value_name = "P", allow_hyphen_values = true)]
    pub paths: Vec<String>,
    /// Only show what would change
    #[arg(long)]
    pub dry_run: bool,
    /// Do not ask, even at a terminal
    #[arg(short, long)]
    pub yes: bool,
}

#[derive(Args)]
pub struct BlameArgs {
    /// A file, or one line of it
    #[arg(value_name = "FILE[:LINE]")]
    pub place: String,
}

const GROUPINGS: &[Grouping] = &[
    Grouping::Agent,
    Grouping::Model,
    Grouping::Day,
    Grouping::Check,
    Grouping::Rule,
    Grouping::Clone,
];

pub fn grouping_word(grouping: Grouping) -> &'static str {
    match grouping {
        Grouping::Agent => "agent",
        Grouping::Model => "model",
        Grouping::Day => "day",
        Grouping::Check => "check",
        Grouping::Rule => "rule",
        Grouping::Clone => "clone",
    }
}

#[derive(Args)]
pub struct StatsArgs {
    /// From this long ago, or from this date or time on
    #[arg(long, value_name = "WHEN", default_value = "30d", value_parser = |text: &str| moment(text, 0))]
    pub since: Timestamp,
    /// What each row counts
    #[arg(long, value_name = "WHAT", default_value = "agent", value_parser = one_of(GROUPINGS, grouping_word))]
    pub by: Grouping,
    /// Count what this PostgreSQL database holds, with no pull
    #[arg(long, value_name = "URL")]
    pub from: Option<String>,
    /// Count every repository there, and not only this one
    #[arg(long, requires = "from")]
    pub all_repositories: bool,
}
