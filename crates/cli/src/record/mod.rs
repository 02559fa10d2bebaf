//! The commands that read the record.

mod bundle;
mod commit;
mod diff;
mod explain;
mod log;
mod replay;
mod show;
mod story;
mod turn_diff;
mod verify;
mod view;

pub use bundle::{export, witness};
pub use diff::diff;
pub use explain::explain;
pub use log::log;
pub use replay::replay;
pub use show::show;
pub use verify::verify;
pub use view::{rebuild, view};
