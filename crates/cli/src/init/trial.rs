//! Runs each check once in an ordinary gate, and explains those that fail already.

use lanelog_engine::gate::check_outcome;
use lanelog_events::{
    Body, CheckName, CheckResult, CheckRun, CheckStatus, Ending, Event, Millis, Scope, Verdict,
    text,
};
use lanelog_host::client::Client;
use lanelog_host::client::internal::{Judge, MessageWritten};
use lanelog_host::{ErrorCode, GateOptions, Result};
use serde::Serialize;

use crate::context::Context;
use crate::output::{Format, Output, bold, dim, plain, toned};
use crate::render::Progress;

const CAUSE_LINES: usize = 6;
const TESTS_NAMED: usize = 3;
/// What programs say when a dependency is not installed.
const SIGNS_OF_NO_INSTALL: &[&str] = &[
    ": not found",
    "cannot find module",
    "cannot find package",
    "command not found",
    "could not determine executable",
    "couldn't find the node_modules",
    "failed to spawn",
    "missing packages",
    "no module named",
    "no such command",
    "node_modules missing",
];

#[derive(Default, Serialize)]
pub(super) struct Trial {
    checks: Vec<Tried>,
    /// Why the checks could not be run at all.
    error: Option<String>,
}

#[derive(Serialize)]
struct Tried {
    name: CheckName,
    status: CheckStatus,
    duration_ms: Millis,
    /// Why it did not pass, in a few lines of outside text.
    cause: Vec<String>,
    advice: Option<String>,
}

/// As text, each check is printed when it ends. Only an interruption is an `Err`.
pub(super) fn run(context: &Context, format: Format) -> Result<Trial> {
    let is_shown = format == Format::Text;
    let trial = match Progress::during(|progress| gate(context, progress, format)) {
        Ok(trial) => trial,
        Err(error) if error.code == ErrorCode::Interrupted => return Err(error),
        Err(error) => Trial {
            error: Some(error.message),
            ..Trial::default()
        },
    };
    if is_shown {
        let mut out = Output::new(format);
        for skipped in trial
            .checks
            .iter()
            .filter(|check| check.status == CheckStatus::Skipped)
        {
            skipped.print(&mut out);
        }
        if let Some(error) = &trial.error {
            out.text(format!("\nThe checks could not be tried: {error}"));
        }
        out.flush();
    }
    Ok(trial)
}

fn gate(context: &Context, progress: &Progress, format: Format) -> Result<Trial> {
    let mut host = context.gating_host(progress)?;
    let progress = progress.clone();
    let mut heading = Some("\nThe checks, on the files as they are");
    host.observe(move |record, event| {
        progress.follow(event);
        if let (Format::Text, Body::CheckFinished(run)) = (format, &event.body)
            && record.load(run).is_ok()
        {
            progress.make_room(|| {
                let mut out = Output::new(format);
                if let Some(heading) = heading.take() {
                    out.line([bold(heading)]);
                }
                Tried::of_run(run).print(&mut out);
                out.flush();
            });
        }
    });
    let mut client = Client::internal_from(host);
    let options = GateOptions::new(Scope::All);
    let events = client.execute(Judge { options })?;
    let (event, delivery) = events
        .iter()
        .find_map(Event::delivery)
        .expect("a gate that ends without an error has delivered");
    client.execute(MessageWritten {
        session: event.session,
    })?;

    let tried = |result: &CheckResult| {
        let run = events.iter().rev().find_map(|event| match &event.body {
            Body::CheckFinished(run) if run.name == result.name => Some(run),
            _ => None,
        });
        run.map_or_else(|| Tried::of_skipped(result), Tried::of_run)
    };
    Ok(Trial {
        checks: delivery.checks.checks.iter().map(tried).collect(),
        error: delivery.checks.error.clone(),
    })
}

impl Tried {
    fn of_run(run: &CheckRun) -> Self {
        let status = check_outcome(run);
        let has_passed = status == CheckStatus::Passed;
        Self {
            name: run.name.clone(),
            status,
            duration_ms: run.duration_ms,
            cause: if has_passed { Vec::new() } else { cause(run) },
            advice: (!has_passed).then(|| advice(run)),
        }
    }

    fn of_skipped(result: &CheckResult) -> Self {
        Self {
            name: result.name.clone(),
            status: result.status,
            duration_ms: result.duration_ms,
            cause: Vec::from_iter(result.detail.clone()),
            advice: None,
        }
    }

    fn print(&self, out: &mut Output) {
        let word = format!("  {:<10}  ", self.status.word());
        let (word, time) = match self.status {
            CheckStatus::Passed => (toned(Verdict::Pass, word), self.duration_ms.to_string()),
            CheckStatus::Failed => (toned(Verdict::Blocked, word), self.duration_ms.to_string()),
            CheckStatus::Unrunnable => (
                toned(Verdict::Unverified, word),
                self.duration_ms.to_string(),
            ),
            CheckStatus::Skipped => (dim(word), String::new()),
        };
        out.line([
            word,
            plain(format!("{:<20}  ", self.name.as_str())),
            dim(time),
        ]);
        for line in &self.cause {
            out.line([dim("    | "), plain(line)]);
        }
        if let Some(advice) = &self.advice {
            out.text(format!("    {advice}"));
        }
    }
}

fn cause(run: &CheckRun) -> Vec<String> {
    let failed = &run.tests.failed;
    let mut lines = Vec::new();
    let evidence = match (failed.first(), &run.ending) {
        (_, Ending::TimedOut(_) | Ending::Unrunnable(_)) => return vec![run.ending.to_string()],
        (Some(first), _) => {
            let names: Vec<&String> = failed.iter().map(|test| &test.name).collect();
            let number = text::count(failed.len(), "test");
            lines.push(format!(
                "{number} failed: {}",
                text::sample(&names, TESTS_NAMED)
            ));
            &first.message
        }
        (None, _) if run.excerpt.is_empty() => {
            return vec![format!("it {}, and printed nothing", run.ending)];
        }
        (None, _) => &run.excerpt,
    };
    lines.extend(evidence.lines().map(str::to_owned));
    lines.truncate(CAUSE_LINES);
    lines
}

fn advice(run: &CheckRun) -> String {
    let said = run.excerpt.to_lowercase();
    let lacks_install = matches!(
        run.ending,
        Ending::Unrunnable(_) | Ending::Exited(126 | 127)
    ) || (run.tests.passed.is_empty()
        && SIGNS_OF_NO_INSTALL.iter().any(|sign| said.contains(sign)));
    let output = format!(
        "lanelog show last --check {}",
        shell_words::quote(run.name.as_str())
    );
    if matches!(run.ending, Ending::TimedOut(_)) {
        "Give it a longer `timeout` in lanelog.toml.".to_owned()
    } else if lacks_install {
        "Something that it needs seems to be missing. Install the project's dependencies, and run \
         `lanelog init --try` again."
            .to_owned()
    } else {
        format!(
            "Fix it, or run `lanelog baseline` to mark what fails as known. `{output}` has all \
             its output."
        )
    }
}
