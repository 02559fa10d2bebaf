//! Go vulnerabilities, one finding each, at the project's own calling line where there is one.

use lanelog_events::{Subject, Surface};

use crate::gate::lane::{
    Candidate, Declared, Gated, OnMissing, Sifted, TurnEndLane, TurnEndLaneContext,
    TurnEndLaneParts,
};

pub struct Contract;

impl TurnEndLane for Contract {
    type Kept = Sifted;

    /// The module stays vulnerable when the calling file goes, so the finding is demoted, not
    /// dropped.
    fn collect(&self, context: &TurnEndLaneContext) -> Declared {
        context.declare(OnMissing::Demote, |reported| {
            matches!(reported.row.subject, Subject::Reached(_))
        })
    }

    fn gate(&self, mut rows: Vec<Gated>, context: &TurnEndLaneContext) -> Sifted {
        rows.sort_by_key(|row| (&row.reported.row.rule, row.path.is_none(), row.freshness));
        let same_vulnerability =
            rows.chunk_by(|one, other| one.reported.row.rule == other.reported.row.rule);
        context.sift(
            same_vulnerability
                .map(|same| Candidate::merged(&same[0], same, Surface::Govulncheck))
                .collect(),
        )
    }

    fn render(&self, kept: Sifted, _: &TurnEndLaneContext) -> TurnEndLaneParts {
        TurnEndLaneParts::new(
            kept,
            &[(Surface::Govulncheck, "Go vulnerabilities, advisory")],
        )
    }
}
