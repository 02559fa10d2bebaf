//! Lint and misconfigurations. They advise, unless their source's `blocks` says otherwise.

use lanelog_events::{Subject, Surface};

use crate::gate::lane::{
    Candidate, Declared, Gated, OnMissing, Sifted, TurnEndLane, TurnEndLaneContext,
    TurnEndLaneParts, blocks,
};

use crate::gate::review::is_notice;

pub struct Contract;

impl TurnEndLane for Contract {
    type Kept = Sifted;

    fn collect(&self, context: &TurnEndLaneContext) -> Declared {
        context.declare(OnMissing::Drop, |reported| {
            matches!(
                reported.row.subject,
                Subject::Lint | Subject::Misconfiguration
            ) && !is_notice(reported)
        })
    }

    fn gate(&self, mut rows: Vec<Gated>, context: &TurnEndLaneContext) -> Sifted {
        rows.sort_by_key(sameness);
        let candidate = |same: &[Gated]| {
            let blocking = same.iter().find(|row| {
                row.holds() && !row.inherited && blocks(row.reported.row, row.reported.feed.blocks)
            });
            let surface = if blocking.is_some() {
                Surface::BlockingLint
            } else {
                Surface::Lint
            };
            Candidate::merged(blocking.unwrap_or(&same[0]), same, surface)
        };
        context.sift(
            rows.chunk_by(|one, other| sameness(one) == sameness(other))
                .map(candidate)
                .collect(),
        )
    }

    fn render(&self, kept: Sifted, _: &TurnEndLaneContext) -> TurnEndLaneParts {
        TurnEndLaneParts::new(
            kept,
            &[
                (Surface::BlockingLint, "Lint: fix these"),
                (Surface::Lint, "Lint, advisory"),
            ],
        )
    }
}

/// Two sources that say the same thing about the same line make one finding.
fn sameness<'a>(gated: &Gated<'a>) -> impl Ord + use<'a> {
    let row = gated.reported.row;
    (
        !gated.holds(),
        gated.path,
        gated.lines.map(|lines| lines.first),
        &row.rule,
        &row.message,
    )
}
