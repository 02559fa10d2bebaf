//! Each turn's work: observed at its edges, shown as a diff, taken back, and traced line by line.

mod blame;
mod diff;
mod edge;
mod history;
mod lineage;
mod loss;
mod outline;
mod stretch;
mod undo;
mod versions;

pub use blame::{AuthoredLines, Authorship, Blame, BlamedLine};
pub(crate) use blame::{authorship, blame, trace};
pub use diff::WorkDiff;
pub(crate) use diff::diff;
pub(crate) use edge::{EdgeHandle, note_announcement};
pub use history::Turns;
pub use lineage::shared_lines;
pub use undo::{Obstacle, UndoAction, UndoOptions, UndoPlan, UndoStep};
pub(crate) use undo::{UndoHandle, recover_undo};
