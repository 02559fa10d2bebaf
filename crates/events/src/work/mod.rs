//! Each turn's work: which files it changed, whose doing that was, and what it cost.

mod edge;
mod lines;
mod transcript;
mod undo;

pub use edge::*;
pub use lines::*;
pub use transcript::*;
pub use undo::*;
