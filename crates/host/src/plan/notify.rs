//! Tells a person that a lane waits for them, or has failed.

use std::path::Path;

use lanelog_events::{Body, Ending, LaneChanged, Millis, Notification, NotificationSent, text};
use lanelog_system::files::{scratch, which};
use lanelog_system::process::Limit;

use super::PlanHandle;
use crate::Result;
use crate::launcher::{Cutoff, Launcher};

const PATIENCE: Millis = Millis(10_000);
/// Each is followed by a title and a body.
const DESKTOP_COMMANDS: &[&[&str]] = &[
    &["notify-send", "--"],
    &[
        "osascript",
        "-e",
        "on run words",
        "-e",
        "display notification (item 2 of words) with title (item 1 of words)",
        "-e",
        "end run",
    ],
];

fn desktop_command(root: &Path, title: &str, body: &str) -> Option<Vec<String>> {
    let command = DESKTOP_COMMANDS
        .iter()
        .find(|command| which(command[0], root).is_some())?;
    let markup_free = body.replace('&', "&amp;").replace('<', "&lt;");
    let words = command.iter().copied().chain([title, &markup_free]);
    Some(words.map(str::to_owned).collect())
}

impl PlanHandle<'_> {
    /// The reason is outside text, so it travels as an argument or a variable, never in a script.
    pub(super) fn notify(&mut self, kind: Notification, changed: &LaneChanged) -> Result<()> {
        let title = format!("lanelog: {kind}: {}", changed.lane);
        let reason = text::line(changed.reason.as_deref().unwrap_or_default(), 300);
        let configured = self.workspace.run_settings()?.notify;
        let command: Option<Vec<String>> =
            configured.or_else(|| desktop_command(self.workspace.root(), &title, &reason));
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
