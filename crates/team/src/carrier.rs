//! What a push and a pull need of a place.

use lanelog_events::CloneId;
use lanelog_host::Result;

use crate::piece::Sealed;

/// One clone's chain at a place.
pub(crate) struct Chain {
    pub clone: CloneId,
    /// What the place calls its newest piece.
    pub newest: String,
}

pub(crate) struct Received {
    pub bytes: Vec<u8>,
    /// What the place calls it.
    pub name: String,
    pub voucher: Voucher,
}

/// Who answers for a piece.
pub(crate) enum Voucher {
    Nobody,
    Signer(String),
    UnknownKey(String),
    BrokenSignature,
    DatabaseRole(String),
}

pub(crate) trait Carrier {
    fn chains(&mut self) -> Result<Vec<Chain>>;

    /// Hands over a chain's pieces from this number on, for as long as `take` wants more.
    fn read(
        &mut self,
        chain: &Chain,
        from: u64,
        take: &mut dyn FnMut(Received) -> Result<bool>,
    ) -> Result<()>;

    fn newest(&mut self, clone: CloneId) -> Result<Option<Vec<u8>>>;

    /// All of them arrive or none, and none unless they follow what `newest` has just given.
    fn append(&mut self, pieces: &[Sealed]) -> Result<()>;
}
