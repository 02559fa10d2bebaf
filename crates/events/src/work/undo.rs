//! Taking back what a turn did to the files.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Actor, Digest, Fact, RepoPath, SessionId};

/// It is recorded once the files are saved, and before any is written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct UndoRequested {
    pub actor: Actor,
    /// The session whose work is taken back, which may be that of another undo.
    pub session: SessionId,
    /// Absent for all of its turns.
    pub turn: Option<u32>,
    pub files: Fact<Vec<RepoPath>>,
    /// Name the lists of those files as they are, and as they are to be. Both lie beside the store.
    pub before: Digest,
    pub after: Digest,
}
