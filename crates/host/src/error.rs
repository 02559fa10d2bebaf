//! The host's errors: a code for programs, a sentence that names the cause, and the way out.

use std::fmt::Display;
use std::io;
use std::path::Path;

use lanelog_agents::Agent;
use lanelog_events::store::StoreError;
use lanelog_events::{CommandRefused, RefusalCode};
use lanelog_system::ErrorKind;
use serde::{Deserialize, Serialize};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErrorCode {
    Usage,
    NotARepository,
    Git,
    UnknownRevision,
    Config,
    BadReport,
    BadBundle,
    NotFound,
    AmbiguousId,
    PersonOnly,
    WrongStage,
    ApprovalClosed,
    WorktreeBusy,
    BudgetUnsupported,
    UnknownAgent,
    UnknownPolicy,
    RunInterrupted,
    Provider,
    ConductorBusy,
    CandidateUnfit,
    Io,
    StoreDamaged,
    StoreLocked,
    StoreNewer,
    Interrupted,
}

#[derive(Debug, thiserror::Error, Serialize, Deserialize, schemars::JsonSchema)]
#[error("{message}")]
pub struct Error {
    pub code: ErrorCode,
    pub message: String,
    pub hint: Option<String>,
}

impl Error {
    pub fn new(code: ErrorCode, message: impl Display) -> Self {
        Self {
            code,
            message: message.to_string(),
            hint: None,
        }
    }

    pub fn hint(self, hint: impl Display) -> Self {
        Self {
            hint: Some(hint.to_string()),
            ..self
        }
    }

    /// For `map_err` on a file operation.
    pub fn io(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |error| lanelog_system::Error::io(path)(error).into()
    }

    pub(crate) fn interrupted() -> Self {
        lanelog_system::Error::interrupted().into()
    }
}

impl From<lanelog_system::Error> for Error {
    fn from(error: lanelog_system::Error) -> Self {
        let code = match error.kind {
            ErrorKind::Usage => ErrorCode::Usage,
            ErrorKind::NotARepository => ErrorCode::NotARepository,
            ErrorKind::Git => ErrorCode::Git,
            ErrorKind::UnknownRevision => ErrorCode::UnknownRevision,
            ErrorKind::Io => ErrorCode::Io,
            ErrorKind::Interrupted => ErrorCode::Interrupted,
        };
        Self {
            code,
            message: error.message,
            hint: error.hint,
        }
    }
}

/// The way out, where a write was refused and the disk is not at fault.
fn advice_on_refused_write(error: &io::Error) -> Option<&'static str> {
    let in_sandbox = || Agent::above().find_map(|agent| agent.sandbox_advice);
    match error.kind() {
        io::ErrorKind::PermissionDenied => in_sandbox(),
        io::ErrorKind::ReadOnlyFilesystem => in_sandbox().or(Some(
            "the store is read-only here, as in an agent's sandbox; run this outside it, or choose \
             another store with --store",
        )),
        _ => None,
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        let (code, hint) = match &error {
            StoreError::Io { source, .. } if let Some(advice) = advice_on_refused_write(source) => {
                (ErrorCode::Io, advice)
            }
            StoreError::Io { .. } | StoreError::Poisoned => (
                ErrorCode::Io,
                "check the disk's free space and the store's permissions, or choose another store \
                 with --store",
            ),
            StoreError::Damaged(_) | StoreError::Undecodable { .. } | StoreError::BadFact(_) => (
                ErrorCode::StoreDamaged,
                "`lanelog verify` shows the damage; `lanelog verify --salvage` keeps the sound \
                 beginning so that work can go on",
            ),
            StoreError::BadKey { .. } => (
                ErrorCode::StoreDamaged,
                "restore it, or delete it to start a new one, which ends marks that are tied to \
                 lines",
            ),
            StoreError::Newer { .. } => (ErrorCode::StoreNewer, "upgrade lanelog"),
            StoreError::Locked { .. } => {
                (ErrorCode::StoreLocked, "let that process go on, or end it")
            }
            StoreError::TooLarge(_) => (ErrorCode::Usage, "do it in smaller parts"),
        };
        Self::new(code, error).hint(hint)
    }
}

impl From<lanelog_projections::ViewError> for Error {
    fn from(error: lanelog_projections::ViewError) -> Self {
        match error {
            lanelog_projections::ViewError::Store(error) => error.into(),
            error => Self::new(ErrorCode::Io, error)
                .hint("check the disk's free space and the store's permissions"),
        }
    }
}

impl From<CommandRefused> for Error {
    fn from(refused: CommandRefused) -> Self {
        let code = match refused.code {
            RefusalCode::UnknownFinding
            | RefusalCode::UnknownSource
            | RefusalCode::UnknownApproval
            | RefusalCode::UnknownLane => ErrorCode::NotFound,
            RefusalCode::AmbiguousId => ErrorCode::AmbiguousId,
            RefusalCode::PersonOnly => ErrorCode::PersonOnly,
            RefusalCode::ReservedSource | RefusalCode::MissingFeedback | RefusalCode::BadPlan => {
                ErrorCode::Usage
            }
            RefusalCode::CandidateUnfit => ErrorCode::CandidateUnfit,
            RefusalCode::WrongStage => ErrorCode::WrongStage,
            RefusalCode::ApprovalClosed => ErrorCode::ApprovalClosed,
            RefusalCode::BudgetUnsupported => ErrorCode::BudgetUnsupported,
        };
        Self::new(code, refused.message).hint(refused.hint)
    }
}
