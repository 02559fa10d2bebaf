//! Long output at a terminal goes through the pager that git would use.

use std::io::IsTerminal;
use std::process::{Child, Command, Stdio};

use lanelog_host::Result;

use crate::output::{Format, Output};

fn start() -> Option<Child> {
    let asked = Command::new("git")
        .args(["var", "GIT_PAGER"])
        .output()
        .ok()?;
    let pager = String::from_utf8(asked.stdout).ok()?;
    let pager = pager.trim();
    if ["", "cat"].contains(&pager) {
        return None;
    }
    let mut command = Command::new("sh");
    // Nothing is lost where there is no such program.
    command
        .arg("-c")
        .arg(format!("{pager}\n[ $? != 127 ] || cat"));
    for (name, value) in [("LESS", "FRX"), ("LV", "-c")] {
        if std::env::var_os(name).is_none() {
            command.env(name, value);
        }
    }
    command.stdin(Stdio::piped()).spawn().ok()
}

pub fn paged(out: &mut Output, print: impl FnOnce(&mut Output) -> Result<()>) -> Result<()> {
    let is_watched = out.format == Format::Text && std::io::stdout().is_terminal();
    let Some(mut pager) = is_watched.then(start).flatten() else {
        return print(out);
    };
    out.flush();
    let mut piped = out.redirected(pager.stdin.take().expect("it was asked for"));
    let outcome = print(&mut piped);
    piped.flush();
    drop(piped);
    let _ = pager.wait();
    outcome
}
