//! The clean run: starts the candidate from its committed files, and watches what it prints.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;

use lanelog_engine::plan::clean_run::{SHELL_VARIABLE, interpreter};
use lanelog_events::{CleanRunSpec, Ending, Expectation, LayerSeen, Millis, Sighted};
use lanelog_system::files::{decode, scratch};
use lanelog_system::process::{Job, Limit};

use super::candidate::{LayerWork, Seen};
use crate::launcher::Launcher;
use crate::output::Output;
use crate::worktree::Contents;
use crate::{Error, ErrorCode, Result};

/// The hidden first argument that makes the lanelog binary try one pattern.
/// Only a process can be cut off.
pub const MATCH_COMMAND: &str = "__match";
const PATTERN_PATIENCE: Millis = Millis(5000);
const MOST_OUTPUT: usize = 64 << 20;

pub fn compile(pattern: &str) -> std::result::Result<regress::Regex, String> {
    regress::Regex::with_flags(pattern, "m").map_err(|error| error.to_string())
}

/// Takes a folder with a `pattern` and an `output`, and prints whether the one is in the other.
pub fn find_match(mut arguments: impl Iterator<Item = OsString>) -> std::io::Result<()> {
    let folder = arguments.next().unwrap_or_default();
    let read =
        |name: &str| std::fs::read(Path::new(&folder).join(name)).map(|bytes| decode(&bytes));
    let found = compile(&read("pattern")?)
        .map_err(std::io::Error::other)?
        .find(&read("output")?);
    write!(
        std::io::stdout(),
        "{}",
        if found.is_some() {
            Sighted::Present
        } else {
            Sighted::Absent
        }
    )
}

/// As Node calls it.
fn platform() -> &'static str {
    match std::env::consts::OS {
        "macos" => "darwin",
        "windows" => "win32",
        other => other,
    }
}

pub(super) fn observe(layer: &LayerWork) -> Result<Seen> {
    let Some(spec) = layer.texts.clean_run()? else {
        return Ok((
            LayerSeen::Nothing("no clean_run is configured".to_owned()),
            None,
        ));
    };
    let refusal = |problem: String| Error::new(ErrorCode::Config, problem);
    let spec = spec.map_err(refusal)?;
    let overridden = std::env::var(SHELL_VARIABLE)
        .ok()
        .filter(|path| !path.is_empty());
    let shell = interpreter(platform(), &spec.shell, overridden.as_deref()).map_err(refusal)?;
    layer.in_worktree(&mut |tree| {
        tree.prepare(Contents::CommittedOnly)?;
        observe_start(tree.launcher(), &shell, &spec)
    })
}

fn observe_start(launcher: Launcher, shell: &[String], spec: &CleanRunSpec) -> Result<Seen> {
    let temporary = scratch()?;
    let job = |script: &str, limit: Millis| -> Result<Job> {
        let mut job = launcher.job(shell, temporary.path(), Limit::new(limit, None))?;
        job.arguments.push(script.into());
        job.merges_output = true;
        launcher.enter_tree(&mut job);
        if let Some(settings) = launcher.own_sandbox() {
            launcher.confine(&mut job, settings)?;
        }
        for (name, value) in &spec.environment {
            job.environment.push((name.into(), Some(value.into())));
        }
        Ok(job)
    };
    let mut output = Output::new(launcher.workspace)?;
    let mut seed = None;
    if let Some(script) = &spec.seed {
        seed = Some(
            launcher.run(&job(script, spec.seed_timeout)?, &mut |_, bytes| {
                output.push(bytes)
            })?,
        );
    }
    let mut start = None;
    let mut expectations = Vec::new();
    if seed
        .as_ref()
        .is_none_or(|ending| *ending == Ending::Exited(0))
    {
        let mut scored = Vec::new();
        start = Some(
            launcher.run(&job(&spec.start, spec.window)?, &mut |_, bytes| {
                output.push(bytes);
                if scored.len() <= MOST_OUTPUT {
                    scored.extend(bytes);
                }
            })?,
        );
        if scored.len() > MOST_OUTPUT {
            let reason = "the program printed more than the 64 MiB that are scored";
            start = Some(Ending::Unrunnable(reason.to_owned()));
        }
        expectations = try_patterns(launcher, &spec.expectations, &scored)?;
    }
    Ok((
        LayerSeen::CleanRan {
            seed,
            start,
            expectations,
        },
        Some(output.finish()?.0),
    ))
}

fn try_patterns(
    launcher: Launcher,
    expectations: &[Expectation],
    printed: &[u8],
) -> Result<Vec<(Expectation, Sighted)>> {
    let workspace = launcher.workspace;
    let scratch = scratch()?;
    let folder = scratch.path();
    std::fs::write(folder.join("output"), printed).map_err(Error::io(folder))?;
    let mut tried = Vec::new();
    for expectation in expectations {
        std::fs::write(folder.join("pattern"), &expectation.pattern).map_err(Error::io(folder))?;
        let mut job = launcher.job(&[], folder, Limit::new(PATTERN_PATIENCE, None))?;
        job.arguments = vec![
            workspace.keeper.clone().into(),
            MATCH_COMMAND.into(),
            folder.into(),
        ];
        let mut said = Vec::new();
        launcher.run(&job, &mut |_, bytes| said.extend(bytes))?;
        let recorded = Expectation {
            name: workspace.redactor.line(&expectation.name, 200),
            pattern: workspace.redactor.line(&expectation.pattern, 200),
            must_appear: expectation.must_appear,
        };
        tried.push((recorded, decode(&said).parse().unwrap_or(Sighted::CutOff)));
    }
    Ok(tried)
}
