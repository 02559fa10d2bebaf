//! What a person does next with a plan.

use lanelog_projections::{CandidateRow, PlanRow};

pub fn next_step(plan: &PlanRow, candidate: &CandidateRow) -> String {
    if candidate.merged && candidate.partial {
        "These lanes are merged, and the rest of the plan is not.".to_owned()
    } else if candidate.merged {
        "It is merged.".to_owned()
    } else if plan.is_being_built() {
        "It is not finished; `lanelog conduct` goes on with it.".to_owned()
    } else if plan.has_failed() {
        format!(
            "`lanelog plan repair {0}` gives it to an agent. If this machine or the settings were \
             at fault, fix that; `lanelog plan verify {0}` tries again.",
            plan.id
        )
    } else {
        format!(
            "`lanelog plan diff {0}` shows it, and `lanelog plan merge {0}` brings it in.",
            plan.id
        )
    }
}
