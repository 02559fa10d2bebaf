//! Lets the views fold one plan as the engine does, without the rest of the state.

use lanelog_events::{Body, Event, PlanId};

use super::Plan;

#[doc(hidden)]
impl Plan {
    pub fn internal_new(id: &PlanId) -> Self {
        Self::new(id)
    }

    /// Takes an event of the plan's own session, or a lane's report from that lane's.
    pub fn internal_fold(&mut self, event: &Event) {
        if event.session == self.id.session() {
            self.apply(&event.body, event.cause.unwrap_or(event.seq));
        } else if let Body::LaneChanged(changed) = &event.body {
            self.hear(changed, event.session);
        }
    }
}
