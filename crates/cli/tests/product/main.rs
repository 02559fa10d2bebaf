//! The product, through its binary. These tests need only git and a POSIX shell.

#[path = "../support/mod.rs"]
mod support;

mod audit;
mod bundles;
mod change;
mod checks;
mod command_line;
mod conversations;
mod freshness;

mod candidates;
mod guard;
mod histories;
mod init;
mod lanes;
mod marks;
mod message;
mod providers;
mod runs;
mod sandbox;
mod serve;
mod sources;
mod store;
mod streams;
mod threats;
