//! The command that gates a change.

use lanelog_events::{CheckMode, Delivery, Event, Scope};

use super::{Client, Command};
use crate::{GateOptions, Result};

/// Judges a change, as `lanelog gate` does, and replies with the delivery.
#[must_use]
#[non_exhaustive]
pub struct Gate {
    options: GateOptions,
}

impl Gate {
    pub fn new(scope: Scope) -> Self {
        Self {
            options: GateOptions::new(scope),
        }
    }

    /// Runs the scanners and providers, and no check.
    pub fn without_checks(mut self) -> Self {
        self.options.checks = CheckMode::Off;
        self
    }
}

impl Command for Gate {
    type Reply = Delivery;

    fn internal_execute(self, client: &mut Client) -> Result<Delivery> {
        let events = client.host.gate(self.options)?;
        let (event, delivery) = events
            .iter()
            .find_map(Event::delivery)
            .expect("a gate that ends without an error has delivered");
        client.host.message_written(event.session)?;
        Ok(delivery.clone())
    }
}
