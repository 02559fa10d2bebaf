//! Git, files, processes and the sandbox. It observes and acts, and knows no rule and no store.
//!
//! This crate is internal to lanelog. Any of it may change in any release.

#![doc(hidden)]

pub mod claim;
pub mod desktop;
mod error;
pub mod files;
pub mod git;
pub mod json;
pub mod parallel;
pub mod process;
pub mod removal;
pub mod sandbox;
pub mod scratch;

pub use error::{Error, ErrorKind, Result};
