//! The product, through its binary. These tests need only git and a POSIX shell.

#[path = "../support/mod.rs"]
mod support;

mod account;
mod agent_work;
mod audit;
mod bundles;
mod candidates;
mod change;
mod checks;
mod claims;
mod clients;
mod command_line;
mod conversations;
mod differential;
mod formats;
mod freshness;
mod gc;
mod growth;
mod guard;
mod histories;
mod init;
mod known_tests;
mod lanes;
mod limits;
mod marks;
mod mcp;
mod merges;
mod message;
mod prepared;
mod providers;
mod released;
mod reports;
mod review;
mod runs;
mod sandbox;
mod serve;
mod sources;
mod store;
mod streams;
mod threats;
mod web;
mod worktrees;
