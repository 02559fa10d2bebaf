//! The commands for a team: `share` and `summary`.

pub mod args;
mod markdown;
mod push;
mod share;
mod summary;

pub use share::share;
pub use summary::summary;
