//! Asks the past again: replay, what-if, diff, explain, bundles and witness goldens.
//!
//! All of it works on a [`Record`](lanelog_events::store::Record), and needs no repository, agent
//! or network.

pub mod bundle;
pub mod commit;
pub mod compare;
mod differ;
pub mod explain;
/// For lanelog's own clients. None of this is promised.
#[doc(hidden)]
pub mod gates;
#[cfg(test)]
mod layouts;
mod replay;
/// For lanelog's own clients. None of this is promised.
#[doc(hidden)]
pub mod stats;
pub mod what_if;
pub mod witness;

pub use differ::{Difference, differences};
pub use replay::{Decide, Divergence, Outcome, Range, Unknown, replay};
