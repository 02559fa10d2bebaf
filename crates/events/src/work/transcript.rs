//! How far a hooked agent's transcript has been read.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Digest, Usd};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TranscriptPlace {
    /// How many of its bytes have been read.
    pub offset: u64,
    /// Short digests of the newest calls' ids, since an agent writes some records again.
    pub recent_calls: Vec<u32>,
    /// What the agent last said that the conversation had cost, by model.
    pub costs_so_far: BTreeMap<String, Usd>,
}

/// Each model call that it held is an event of its own, before this one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TranscriptRead {
    /// The digest of its path.
    pub file: Digest,
    pub place: TranscriptPlace,
    pub agent: String,
    /// What the agent says that its calls have cost since it last said so, by model.
    pub costs: BTreeMap<String, Usd>,
}
