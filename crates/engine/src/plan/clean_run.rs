//! The clean run's rules: which interpreter it gets, and how what it printed is scored.

use std::collections::BTreeMap;

use lanelog_events::{Ending, Expectation, LayerStatus, Sighted, text};

pub const SHELL_VARIABLE: &str = "LANEWARD_CLEAN_RUN_SHELL";

/// The interpreter with its arguments, or why there is none. `platform` is Node's name for it.
pub fn interpreter(
    platform: &str,
    shells: &BTreeMap<String, Vec<String>>,
    overridden: Option<&str>,
) -> Result<Vec<String>, String> {
    let mut shell = shells
        .get(platform)
        .filter(|shell| !shell.is_empty())
        .cloned()
        .ok_or(format!(
            "`clean_run.shell` has no entry for this platform, `{platform}`"
        ))?;
    let is_windows = platform == "win32";
    if let Some(path) = overridden {
        let is_absolute = match path.as_bytes() {
            [drive, b':', b'\\' | b'/', ..] => is_windows && drive.is_ascii_alphabetic(),
            [b'\\' | b'/', b'\\' | b'/', ..] if is_windows => true,
            bytes => !is_windows && bytes.starts_with(b"/"),
        };
        shell[0] = is_absolute
            .then(|| path.to_owned())
            .ok_or(format!("{SHELL_VARIABLE} must be an absolute path"))?;
    }
    if is_windows
        && shell[0]
            .split(['\\', '/'])
            .any(|part| part.eq_ignore_ascii_case("system32"))
    {
        Err(format!(
            "an interpreter under System32 is refused, since bash there starts WSL; name another \
             in {SHELL_VARIABLE}"
        ))
    } else {
        Ok(shell)
    }
}

/// `start` has timed out when it lasted for the whole window.
pub(super) fn score(
    seed: Option<&Ending>,
    start: Option<&Ending>,
    expectations: &[(Expectation, Sighted)],
) -> (LayerStatus, Option<String>) {
    let named = |wanted: &dyn Fn(&Expectation, Sighted) -> bool| {
        let names = expectations
            .iter()
            .filter(|(expectation, sighted)| wanted(expectation, *sighted));
        Some(text::list(
            names.map(|(expectation, _)| format!("`{}`", expectation.name)),
        ))
        .filter(|names| !names.is_empty())
    };
    let unmet = named(&|expectation, sighted| {
        sighted
            == if expectation.must_appear {
                Sighted::Absent
            } else {
                Sighted::Present
            }
    });
    let (status, reason) = match (
        seed,
        start,
        unmet,
        named(&|_, sighted| sighted == Sighted::CutOff),
    ) {
        (Some(ending @ (Ending::TimedOut(_) | Ending::Unrunnable(_))), ..) => {
            (LayerStatus::Unrunnable, format!("the seed {ending}"))
        }
        (Some(ending), None, ..) => (LayerStatus::Failed, format!("the seed {ending}")),
        (_, Some(Ending::Unrunnable(reason)), ..) => (LayerStatus::Unrunnable, reason.clone()),
        (_, Some(ending @ (Ending::Exited(_) | Ending::Signalled(_))), ..) => (
            LayerStatus::Failed,
            format!("the program {ending} before the observation window ended"),
        ),
        (.., Some(names), _) => (LayerStatus::Failed, format!("not met: {names}")),
        (.., Some(names)) => (
            LayerStatus::Unrunnable,
            format!("the pattern of {names} ran away, and was cut off"),
        ),
        _ => return (LayerStatus::Passed, None),
    };
    (status, Some(reason))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interpreter_follows_from_platform_and_path() {
        let shells = BTreeMap::from(["linux", "win32"].map(|platform| {
            (
                platform.to_owned(),
                vec!["bash".to_owned(), "-lc".to_owned()],
            )
        }));
        for (platform, path, expected) in [
            ("linux", None, "bash -lc"),
            ("linux", Some("/opt/System32/sh"), "/opt/System32/sh -lc"),
            ("linux", Some("sh"), "absolute"),
            ("linux", Some("C:\\sh.exe"), "absolute"),
            ("darwin", Some("/bin/sh"), "no entry for this platform"),
            ("win32", Some("C:\\Git\\bin\\bash.exe"), "bash.exe -lc"),
            ("win32", Some("/bin/bash"), "absolute"),
            ("win32", Some("C:\\Windows\\System32\\bash.exe"), "WSL"),
            ("win32", Some("c:/windows/SYSTEM32/bash.exe"), "WSL"),
        ] {
            let outcome = interpreter(platform, &shells, path)
                .map_or_else(|refusal| refusal, |shell| shell.join(" "));
            assert!(outcome.contains(expected), "{platform} {path:?}: {outcome}");
        }
    }
}
