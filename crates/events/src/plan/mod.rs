//! The vocabulary of plans: their lanes, the conductor, and the candidate that proves the lanes fit
//! together.

mod candidate;
mod lane;
mod revision;

pub use candidate::*;
pub use lane::*;
pub use revision::*;
