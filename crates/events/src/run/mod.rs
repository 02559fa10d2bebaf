//! A run's vocabulary: its terms, what its agent does, approvals, and the result.

mod agent;
mod approval;
mod envelope;
mod progress;
mod terms;

pub use agent::*;
pub use approval::*;
pub use envelope::*;
pub use progress::*;
pub use terms::*;
