//! The clean run: starts the candidate from its committed files, and watches what it prints.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;

use lanelog_engine::plan::clean_run::{SHELL_VARIABLE, interpreter};
use lanelog_events::*;

use super::candidate::{Seen, Site};
use crate::files::decode;
use crate::gate::{Output, SECRET_GONE, scratch};
use crate::process::Limit;
use crate::{Error, ErrorCode, Host, Result};

/// The hidden first argument that makes the lanelog binary try one pattern. Only a process can be cut off.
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

impl Host {
    pub(super) fn clean_run(&mut self, site: &Site) -> Result<Seen> {
        let overridden = std::env::var(SHELL_VARIABLE)
            .ok()
            .filter(|path| !path.is_empty());
        let terms = site.texts.clean_run()?.map(|spec| {
            spec.and_then(|spec| {
                Ok((
                    interpreter(platform(), &spec.shell, overridden.as_deref())?,
                    spec,
                ))
            })
        });
        match terms {
            None => Ok((
                LayerSeen::Nothing("no clean_run is declared".to_owned()),
                None,
            )),
            Some(Err(problem)) => Err(Error::new(ErrorCode::Config, problem)),
            Some(Ok((shell, spec))) => self.on_site(site, |host| {
                host.ready(true)
                    .and_then(|()| host.observe_start(&shell, &spec))
            }),
        }
    }

    fn observe_start(&self, shell: &[String], spec: &CleanRunSpec) -> Result<Seen> {
        let own = scratch()?;
        let temporary = scratch()?;
        let mut output = Output::new(&self.store, &self.redactor)?;
        let mut scored = Vec::new();
        let mut run = |script: &str, limit: Millis, mut scored: Option<&mut Vec<u8>>| {
            let mut job = self
                .job(shell, &[], &[], temporary.path(), Limit::new(limit, None))
                .ok_or(Error::new(ErrorCode::Config, SECRET_GONE))?;
            job.arguments.push(script.into());
            job.merges_output = true;
            self.own_sandbox()
                .into_iter()
                .for_each(|settings| self.confine(&mut job, settings));
            job.environment.extend(
                spec.environment
                    .iter()
                    .map(|(name, value)| (name.into(), Some(value.into()))),
            );
            job.run(&self.keeper, &mut |_, bytes| {
                output.push(bytes);
                scored
                    .iter_mut()
                    .filter(|scored| scored.len() <= MOST_OUTPUT)
                    .for_each(|scored| scored.extend(bytes));
            })
        };
        let seed = spec
            .seed
            .as_ref()
            .map(|seed| run(seed, spec.seed_timeout, None))
            .transpose()?;
        let mut start = seed
            .as_ref()
            .is_none_or(|ending| *ending == Ending::Exited(0))
            .then(|| run(&spec.start, spec.window, Some(&mut scored)))
            .transpose()?;
        if scored.len() > MOST_OUTPUT {
            start = Some(Ending::Unrunnable(
                "the program printed more than the 64 MiB that are scored".to_owned(),
            ));
        }
        let put = |name: &str, bytes: &[u8]| {
            std::fs::write(own.path().join(name), bytes).map_err(Error::io(own.path()))
        };
        put("output", &scored)?;
        let mut expectations = Vec::new();
        for expectation in spec.expectations.iter().filter(|_| start.is_some()) {
            put("pattern", expectation.pattern.as_bytes())?;
            let mut job = self
                .job(
                    &[],
                    &[],
                    &[],
                    own.path(),
                    Limit::new(PATTERN_PATIENCE, None),
                )
                .ok_or(Error::new(ErrorCode::Config, SECRET_GONE))?;
            job.arguments = vec![
                self.keeper.clone().into(),
                MATCH_COMMAND.into(),
                own.path().into(),
            ];
            let mut said = Vec::new();
            job.run(&self.keeper, &mut |_, bytes| said.extend(bytes))?;
            let [name, pattern] = [&expectation.name, &expectation.pattern]
                .map(|words| self.redactor.line(words, 200));
            expectations.push((
                Expectation {
                    name,
                    pattern,
                    ..*expectation
                },
                decode(&said).parse().unwrap_or(Sighted::CutOff),
            ));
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
}
