//! Takes apart the files that say what passing means.
//!
//! To **graft** is to make a file from the code of one version and the judges of another.

pub mod fates;
pub mod outline;
pub mod reach;
pub mod rust;
pub mod sections;
