//! Plans and their lanes: the commands that change them, the conductor, and the candidate.

mod candidate;
mod clean_run;
mod conduct;
mod construct;
mod handle;
mod lane;
mod merge;
mod notify;
mod propose;
mod reader;
mod warnings;

pub(crate) use clean_run::compile;
pub use clean_run::{MATCH_COMMAND, find_match};
pub use conduct::{ConductOptions, Conducted};
pub(crate) use conduct::{conduct, has_conductor};
pub(crate) use handle::{PlanHandle, open_plans};
pub use merge::Repaired;
pub use propose::Proposed;
pub(crate) use warnings::lane_warnings;
