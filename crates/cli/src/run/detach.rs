//! `run --detach`: the same command again, in a process that outlives this one.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use lanelog_host::run::RunStatus;
use lanelog_host::{Error, ErrorCode, Result};
use serde_json::Value;

use crate::context::Context;
use crate::output::{Exit, Output};

/// Holds the id of the process that started the carrier, so that nothing which the carrier starts
/// takes itself for one.
const CARRIER_VARIABLE: &str = "LANELOG_DETACHED_FROM";

pub fn is_carrier() -> bool {
    std::env::var(CARRIER_VARIABLE)
        .is_ok_and(|parent| parent == std::os::unix::process::parent_id().to_string())
}

/// The carrier says one line, once the request is on record, and then leaves the terminal's
/// session.
pub fn report(status: &RunStatus, out: &mut Output) {
    let _ = rustix::process::setsid();

    out.json(status);
    out.flush();
}

pub fn start_carrier(request: &str, context: &Context, out: &mut Output) -> Result<Exit> {
    let start = || {
        let mut command = Command::new(std::env::current_exe()?);
        // `-C` has been obeyed, and would be again.
        command
            .current_dir(&context.started_in)
            .env(CARRIER_VARIABLE, std::process::id().to_string());
        command.args(std::env::args_os().skip(1));
        let mut carrier = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        // It reads this only if the request was `-`.
        let input = carrier.stdin.take();
        let request = request.to_owned();
        std::thread::spawn(move || input.map(|mut input| input.write_all(request.as_bytes())));
        carrier
            .stdout
            .take()
            .and_then(|output| BufReader::new(output).lines().next())
            .transpose()
    };
    let line = start()
        .map_err(Error::io(Path::new("the lanelog binary")))?
        .unwrap_or_default();
    let report: Value = serde_json::from_str(&line).unwrap_or_default();
    let Some(session) = report["session"].as_str() else {
        return Err(serde_json::from_value(report).unwrap_or(
            Error::new(ErrorCode::Io, "the detached process ended without a word")
                .hint("run it without --detach"),
        ));
    };
    out.result(&report, |out, _| out.text(session));
    Ok(Exit::Passed)
}
