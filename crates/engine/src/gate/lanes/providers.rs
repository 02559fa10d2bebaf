//! What check providers say.
//! A granted provider's error blocks, whatever the others say; all else advises.

use lanelog_events::{Subject, Surface};

use crate::gate::lane::{
    Candidate, Declared, Gated, OnMissing, Reported, Sifted, TurnEndLane, TurnEndLaneContext,
    TurnEndLaneParts, blocks,
};

pub struct Contract;

impl TurnEndLane for Contract {
    type Kept = Sifted;

    fn collect(&self, context: &TurnEndLaneContext) -> Declared {
        context.declare(OnMissing::Demote, |reported| {
            reported.row.subject == Subject::Assessed
        })
    }

    /// Nothing is merged across providers, so none can speak for another.
    fn gate(&self, rows: Vec<Gated>, context: &TurnEndLaneContext) -> Sifted {
        let candidate = |gated: &Gated| {
            let Reported { row, feed, .. } = gated.reported;
            let is_blocker = blocks(row, feed.blocks);
            let surface = if is_blocker {
                Surface::ProviderBlockers
            } else {
                Surface::ProviderAdvice
            };
            let candidate = Candidate::merged(gated, std::slice::from_ref(gated), surface);
            Candidate {
                binding: is_blocker && feed.binding,
                inherited: false,
                ..candidate
            }
        };
        context.sift(rows.iter().map(candidate).collect())
    }

    fn render(&self, kept: Sifted, _: &TurnEndLaneContext) -> TurnEndLaneParts {
        let headings = [
            (Surface::ProviderBlockers, "Required providers: fix these"),
            (Surface::ProviderAdvice, "Providers, advisory"),
        ];
        TurnEndLaneParts::new(kept, &headings)
    }
}
