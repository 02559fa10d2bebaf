//! The gate's vocabulary, from the request through what was observed to the delivery.

mod account;
mod change;
mod check;
mod delivery;
mod judges;
mod mark;
mod request;
mod settings;
mod sight;
mod source;
mod trial;

pub use account::*;
pub use change::*;
pub use check::*;
pub use delivery::*;
pub use judges::*;
pub use mark::*;
pub use request::*;
pub use settings::*;
pub use sight::*;
pub use source::*;
pub use trial::*;
