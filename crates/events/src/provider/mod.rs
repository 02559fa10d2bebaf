//! The vocabulary of providers: what policy says of them, what they answer, and edits.

mod answer;
mod edit;
mod policy;

pub use answer::*;
pub use edit::*;
pub use policy::*;
