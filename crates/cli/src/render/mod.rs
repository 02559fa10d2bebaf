//! What the record holds, in words for a person. Every client draws on these.

pub mod delivery;
pub mod hook_reply;
pub mod known;
mod narrator;
pub mod plan;
mod progress;
mod review;
pub mod run;
mod summary;
pub mod timeline;
mod words;
pub mod work;

pub use narrator::{Line, Narrator};
pub use progress::Progress;
pub use review::for_review;
pub use summary::summary;
pub use words::{in_words, label_in_words, reason_in_words};
