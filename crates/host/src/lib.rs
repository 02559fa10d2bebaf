//! The runtime, and all that touches the world. The host observes and acts; the engine decides.
//!
//! [`client`] is the way to use lanelog from Rust. [`Host`] is the older, wider front to the same.

mod admin;
pub mod client;
pub mod config;
pub mod conversation;
pub mod doctor;
mod error;
mod front;
mod gate;
pub mod install;
mod launcher;
mod output;
pub mod plan;
mod prepared;
pub mod provider;
mod recorder;
pub mod run;
mod runtime;
mod shell;
mod snapshot;
mod work;
mod workspace;
mod worktree;

pub use admin::{Garbage, IngestOptions, Ingested};
pub use error::{Error, ErrorCode, Result};
pub use front::{
    CommitContent, Host, KEEPER_COMMAND, Repo, decode, inside, is_interrupted, keep, wind_down,
    write_whole,
};
pub use gate::GateOptions;
pub use provider::adapter::{ADAPTER_COMMAND, adapt};
pub use runtime::{Runtime, now};
pub use workspace::{Options, actor_kind};
