//! Finds things in files and reads what other programs found. It judges nothing.
//!
//! This crate is internal to lanelog. Any of it may change in any release.

#![doc(hidden)]

pub mod judges;
pub mod junit;
pub mod lines;
pub mod patch;
pub mod printed;
pub mod remarks;
pub mod reports;
mod review;
pub mod secrets;
pub mod sources;
pub mod tally;
