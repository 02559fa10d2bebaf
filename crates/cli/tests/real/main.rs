//! lanelog with the real programs that it works with. A test fails if its program is not on the
//! PATH.

#[path = "../support/mod.rs"]
mod support;

mod agents;
mod clients;
mod dashboard;
mod drafts;
mod faults;
mod growth;
mod hook_managers;
mod junit;
mod limits;
mod model;
mod postgres;
mod projects;
mod prompt;
mod providers;
mod runs;
mod signing;
mod terminal;
mod tools;
mod tutorial;
