//! Tells a person that a lane waits for them, or has failed.

use lanelog_events::{Body, Ending, LaneChanged, Millis, Notification, NotificationSent, text};
use lanelog_system::desktop::notification_command;
use lanelog_system::files::scratch;
use lanelog_system::process::Limit;

use super::PlanHandle;
use crate::Result;
use crate::launcher::{Cutoff, Launcher};

const PATIENCE: Millis = Millis(10_000);

impl PlanHandle<'_> {
    /// The reason is outside text, so it travels as an argument or a variable, never in a script.
    pub(super) fn notify(&mut self, kind: Notification, changed: &LaneChanged) -> Result<()> {
        let title = format!("lanelog: {kind}: {}", changed.lane);
        let reason = text::line(changed.reason.as_deref().unwrap_or_default(), 300);
        let configured = self.workspace.run_settings()?.notify;
        let command: Option<Vec<String>> =
            configured.or_else(|| notification_command(self.workspace.root(), &title, &reason));
        let Some(command) = command.filter(|command| !command.is_empty()) else {
            return Ok(());
        };

        let scratch = scratch()?;
        let cutoff = Cutoff::default();
        let launcher = Launcher::new(self.workspace, &cutoff);
        let mut job = launcher.job(&command, scratch.path(), Limit::new(PATIENCE, None))?;
        let variables = [
            ("LANELOG_EVENT", kind.word()),
            ("LANELOG_LANE", changed.lane.as_str()),
            ("LANELOG_PLAN", changed.plan.as_str()),
            ("LANELOG_REASON", &reason),
        ];
        job.environment
            .extend(variables.map(|(name, value)| (name.into(), Some(value.into()))));
        let failure = match launcher.run(&job, &mut |_, _| {})? {
            Ending::Exited(0) => None,
            ending => Some(ending.to_string()),
        };
        let lane = changed.lane.clone();
        self.tell(Body::NotificationSent(NotificationSent {
            kind,
            lane,
            failure,
        }))?;
        Ok(())
    }
}
