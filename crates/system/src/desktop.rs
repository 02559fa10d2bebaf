//! Notifications on the person's desktop.

use std::path::Path;

use crate::files::which;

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

/// `None` where no program for that is installed.
pub fn notification_command(root: &Path, title: &str, body: &str) -> Option<Vec<String>> {
    let command = DESKTOP_COMMANDS
        .iter()
        .find(|command| which(command[0], root).is_some())?;
    let markup_free = body.replace('&', "&amp;").replace('<', "&lt;");
    let words = command.iter().copied().chain([title, &markup_free]);
    Some(words.map(str::to_owned).collect())
}
