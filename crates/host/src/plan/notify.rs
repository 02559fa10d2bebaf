//! Tells a person that a lane waits for them, or has failed.

use lanelog_events::*;

use crate::config::ConfigTexts;
use crate::files::which;
use crate::gate::scratch;
use crate::process::Limit;
use crate::{Host, Result};

const PATIENCE: Millis = Millis(10_000);

impl Host {
    /// The reason is outside text, so it travels as an argument or a variable, and never in a script.
    pub(super) fn notify(&mut self, kind: Notification, changed: &LaneChanged) -> Result<()> {
        let title = format!("lanelog: {kind}: {}", changed.lane);
        let reason = text::line(changed.reason.as_deref().unwrap_or_default(), 300);
        let desktop = || {
            let script = [
                "-e",
                "on run words",
                "-e",
                "display notification (item 2 of words) with title (item 1 of words)",
                "-e",
                "end run",
            ];
            let (program, words) = [("notify-send", &["--"][..]), ("osascript", &script)]
                .into_iter()
                .find(|(program, _)| which(program, &self.repo.root).is_some())?;
            let markup_free = reason.replace('&', "&amp;").replace('<', "&lt;");
            Some(
                [program]
                    .iter()
                    .chain(words)
                    .map(|word| (*word).to_owned())
                    .chain([title.clone(), markup_free])
                    .collect(),
            )
        };
        let configured = ConfigTexts::in_tree(&self.repo.root)?
            .run_settings()?
            .notify;
        let (Some(command), scratch) = (
            configured
                .or_else(desktop)
                .filter(|command: &Vec<String>| !command.is_empty()),
            scratch()?,
        ) else {
            return Ok(());
        };
        let Some(mut job) = self.job(
            &command,
            &[],
            &[],
            scratch.path(),
            Limit::new(PATIENCE, None),
        ) else {
            return Ok(());
        };
        let variables = [
            ("LANELOG_EVENT", kind.word()),
            ("LANELOG_LANE", changed.lane.as_str()),
            ("LANELOG_PLAN", changed.plan.as_str()),
            ("LANELOG_REASON", &reason),
        ];
        job.environment
            .extend(variables.map(|(name, value)| (name.into(), Some(value.into()))));
        let failure = Some(job.run(&self.keeper, &mut |_, _| {})?)
            .filter(|ending| *ending != Ending::Exited(0))
            .map(|ending| ending.to_string());
        self.tell_plan(
            &changed.plan,
            Body::NotificationSent(NotificationSent {
                kind,
                lane: changed.lane.clone(),
                failure,
            }),
        )
        .map(drop)
    }
}
