//! One record for a team. `docs/sharing.md` describes it.
//!
//! Each clone's log leaves as a chain of pieces. A place, which is a git remote or a PostgreSQL
//! database, holds one chain for each clone, and a pull makes a copy of each.
//!
//! This crate is internal to lanelog. Any of it may change in any release.

#![doc(hidden)]

mod blame;
mod carrier;
mod copy;
mod folder;
mod git;
mod parcel;
pub mod piece;
mod place;
pub mod postgres;
mod pull;
mod push;
mod records;
pub mod summary;

pub use blame::Writer;
pub use copy::{About, PulledCopy, Teammate};
pub use folder::{PlaceStatus, Status, Team};
pub use parcel::{Manifest, OlderSessions, Parcel};
pub use place::Place;
pub use pull::{Outcome, Pulled};
pub use push::Push;
pub use records::{Records, Source, decide_veiled};
