//! Which rules a session follows. A new rule is switched on by the record, so the past stands.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which rules a session follows. A later step has all the rules of the earlier ones.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct Rules(u16);

// A step keeps its number for good. A new one comes last, and becomes `CURRENT`.
impl Rules {
    /// The rules of 0.1.0, whose sessions recorded none.
    pub const FIRST: Self = Self(1);
    /// A session records its agent by name.
    pub const NAMED_AGENTS: Self = Self(2);
    /// A request for a scan says whether the base is to be scanned too.
    pub const BASE_SCANS: Self = Self(3);
    /// A pass accounts for every changed file and every check, and no work is dropped unseen.
    pub const EARNED_PASS: Self = Self(4);
    /// Tests run within a turn's budget, claims are checked, and a faulty environment is told
    /// from faulty work. A commit that has failed can be tried again.
    pub const REAL_PROJECTS: Self = Self(5);
    /// A change is also judged by the base's judges, and a reviewer's remarks are listed.
    pub const CROSS_CHECK: Self = Self(6);
    /// A provider whose rules are each for one language is asked only about files in those.
    pub const PROVIDER_LANGUAGES: Self = Self(7);
    /// A digest of settings is that of their shared form, so that a shared record replays.
    pub const SHARING: Self = Self(8);
    /// A proposed mark lapses when its lines change, and any shared mark can be cleared by its id.
    pub const LAPSING_PROPOSALS: Self = Self(9);
    /// What is said of a gate or a lane uses ordinary words for call sites and for what blocks.
    pub const PLAIN_WORDS: Self = Self(10);

    /// What a session that this build starts or continues follows.
    pub const CURRENT: Self = Self::PLAIN_WORDS;

    /// Of two wordings, the one that these rules record. A replay must give the very same words.
    #[doc(hidden)]
    pub fn internal_wording<T>(self, before: T, plain: T) -> T {
        if self >= Self::PLAIN_WORDS {
            plain
        } else {
            before
        }
    }
}

impl Default for Rules {
    fn default() -> Self {
        Self::FIRST
    }
}

impl fmt::Display for Rules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A newer lanelog continues the session, which follows these rules from here on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RulesAdopted {
    pub rules: Rules,
}
