//! The question of whether a run's work is accepted, and who may answer it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Actor, ActorKind, ApprovalId, Digest, Fact, RepoPath, Seq, Since, TextRef, Verdict, words,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalPolicy {
    Human,
    /// The program that started the run may answer too.
    Caller,
    /// It approves a passing gate within its bounds, and leaves the rest to a person.
    Named {
        name: String,
        rule: ApprovalRule,
    },
}

impl ApprovalPolicy {
    pub fn name(&self) -> &str {
        match self {
            Self::Human => "human",
            Self::Caller => "caller",
            Self::Named { name, .. } => name,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ApprovalRule {
    /// Every changed file must match one of these. Empty means any.
    pub paths: Vec<String>,
    /// No changed file may match one of these.
    pub except: Vec<String>,
    pub max_files: Option<u32>,
    /// The witness must be `sandbox_reproduced`.
    pub reproduced: bool,
}

/// The work under review.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Artifact {
    /// The digest of the diff, which is kept as a text.
    pub hash: TextRef,
    pub files: Fact<Vec<RepoPath>>,
    /// Those of the files whose uncommitted changes from before the run are gone.
    /// No diff can show them.
    pub undone: Vec<RepoPath>,
    /// Names the working tree. The approval lapses when that changes.
    pub tree: Digest,
}

words!(Answer {
    Approve = "approve",
    Reject = "reject",
    Revise = "revise",
});

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Approval {
    pub id: ApprovalId,
    pub artifact: Artifact,
    pub decisions: Vec<Answer>,
    pub answerable_by: Vec<ActorKind>,
    /// What the gate said of the artifact, and in which event. A plan has met no gate.
    pub verdict: Option<Verdict>,
    pub delivery: Option<Seq>,
    /// What stands behind the verdict, in a few words.
    #[serde(default, with = "Since::<2, Option<String>>")]
    pub summary: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ApprovalRequested {
    pub approval: Approval,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ApprovalAnswered {
    pub actor: Actor,
    /// An approval's id, or a beginning of one.
    pub approval_id: String,
    pub decision: Answer,
    pub feedback: Option<TextRef>,
    /// The working tree as it is now.
    pub tree: Digest,
}

words!(Resolution {
    Approve = "approve",
    Reject = "reject",
    Revise = "revise",
    /// The files changed after the question.
    Lapsed = "lapsed",
    /// The run ended without an answer.
    Withdrawn = "withdrawn",
});

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ApprovalResolved {
    pub approval_id: ApprovalId,
    pub decision: Resolution,
    pub actor: Option<Actor>,
    /// The named policy that answered, where nobody did.
    pub policy: Option<String>,
    /// It was approved although the gate had not passed it.
    #[serde(rename = "override")]
    pub is_override: bool,
}
