//! Enforcement point 3, the fail-class override: the host says what kind of failure it was, and
//! what follows.

use lanelog_events::{CoverageStatus, FailClass, ProviderFault};

/// `health` is the one class that ASP lets fail open, so the host gives it only for what it saw
/// itself.
pub fn assign(reason: ProviderFault, claimed: Option<FailClass>) -> FailClass {
    match reason {
        ProviderFault::Crashed | ProviderFault::TimedOut => FailClass::Health,
        ProviderFault::Skewed | ProviderFault::Unconfinable | ProviderFault::Quarantined => {
            FailClass::Policy
        }
        _ => claimed
            .filter(|class| *class != FailClass::Health)
            .unwrap_or(FailClass::Contract),
    }
}

/// At a gate no class fails open: none of these is whole.
pub fn coverage(reason: ProviderFault) -> CoverageStatus {
    match reason {
        ProviderFault::Quarantined => CoverageStatus::Quarantined,
        ProviderFault::Skewed | ProviderFault::Unconfinable | ProviderFault::Incompatible => {
            CoverageStatus::Refused
        }
        ProviderFault::Incomplete | ProviderFault::Unsupported => CoverageStatus::Partial,
        _ => CoverageStatus::Failed,
    }
}
