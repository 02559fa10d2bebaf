//! A plan file.

use std::path::Path;

use lanelog_system::files::read_settings;
use schemars::JsonSchema;
use serde::Deserialize;

use super::file::command;
use super::toml_parts::split;
use crate::{Error, ErrorCode, Result};

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PlanFile {
    pub id: String,
    /// Files that any lane may write, such as lock files.
    #[serde(default)]
    pub shared: Vec<String>,
    /// The commands that settle them in the candidate.
    #[serde(default)]
    pub regenerate: Commands,
    pub lanes: Vec<LaneEntry>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LaneEntry {
    pub id: String,
    /// The paths and patterns that it may change.
    pub owns: Vec<String>,
    /// What its agent is to do.
    pub brief: String,
    /// The lanes whose work it starts from.
    #[serde(default)]
    pub after: Vec<String>,
    pub agent: Option<String>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "a command as an array of strings, or an array of such commands"
)]
pub enum Commands {
    Several(Vec<Vec<String>>),
    One(Vec<String>),
}

impl Default for Commands {
    fn default() -> Self {
        Self::Several(Vec::new())
    }
}

impl Commands {
    pub(crate) fn checked(self) -> std::result::Result<Vec<Vec<String>>, String> {
        match self {
            Self::Several(commands) => commands.into_iter().map(command).collect(),
            Self::One(words) => command(words).map(|words| vec![words]),
        }
    }
}

impl PlanFile {
    pub fn read(path: &Path) -> Result<Self> {
        let refuse = |problem: String| {
            Error::new(ErrorCode::Config, format!("{}: {problem}", path.display()))
                .hint("`lanelog schema plan` describes the file")
        };
        let text = read_settings(path)?.ok_or_else(|| refuse("it does not exist".to_owned()))?;
        let text = text.replace("\r\n", "\n");
        let (first, later) = split(&text, &["lanes"]);
        let mut plan: Self = first.read().map_err(refuse)?;
        for part in later {
            let more: MoreLanes = part.read().map_err(refuse)?;
            plan.lanes.extend(more.lanes);
        }
        Ok(plan)
    }
}

#[derive(Deserialize)]
struct MoreLanes {
    lanes: Vec<LaneEntry>,
}
