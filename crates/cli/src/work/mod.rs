//! The commands about each turn's work.

pub mod args;
mod blame;
mod stats;
mod undo;

pub use blame::{blame, explain_line};
pub use stats::stats;
pub use undo::{take_back, undo};
