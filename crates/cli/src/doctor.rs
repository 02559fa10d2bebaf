//! `doctor`.

use lanelog_events::text::{count, list};
use lanelog_events::{SandboxAbility, Verdict};
use lanelog_host::Result;
use lanelog_host::doctor::{Diagnosis, HookStatus, ProgramStatus, diagnose};

use crate::context::Context;
use crate::output::{Exit, Output, Span, bold, local_time, plain, toned};

pub fn doctor(context: &Context, out: &mut Output) -> Result<Exit> {
    let diagnosis = diagnose(context.options(None)?);
    out.result(&diagnosis, render);
    Ok(Exit::unless(!diagnosis.problems.is_empty()))
}

fn hook(hook: &HookStatus) -> Span {
    let fired = hook
        .last_fired
        .map_or("has never fired".to_owned(), |time| {
            format!("last fired {}", local_time(time))
        });
    plain(match (&hook.file, hook.last_fired) {
        (Some(file), _) => format!("installed in {file}; {fired}"),
        (None, None) if hook.caveat.is_some() => "not installed".to_owned(),
        (None, Some(_)) => format!("not installed; {fired}"),
        (None, None) => format!("not installed: lanelog init {}", hook.caller),
    })
}

fn program(status: &ProgramStatus) -> Span {
    if status.found {
        plain(&status.program)
    } else {
        toned(
            Verdict::Unverified,
            format!("{} was not found", status.program),
        )
    }
}

fn limited_by(ability: SandboxAbility) -> &'static str {
    match ability {
        SandboxAbility::Writes => "writes",
        SandboxAbility::Truncation => "truncating files",
        SandboxAbility::DeviceControl => "devices",
        SandboxAbility::Signals => "signals",
        SandboxAbility::AbstractSockets => "abstract sockets",
        SandboxAbility::NamedSockets => "named sockets",
        SandboxAbility::Seccomp => "system calls",
    }
}

fn render(out: &mut Output, diagnosis: &Diagnosis) {
    let environment = &diagnosis.environment;
    let mut rows = vec![
        (
            "lanelog".to_owned(),
            plain(format!(
                "{}, on {}",
                environment.lanelog, environment.platform
            )),
        ),
        (
            "git".to_owned(),
            plain(diagnosis.git.as_deref().unwrap_or("not found")),
        ),
        (
            "repository".to_owned(),
            plain(diagnosis.repository.as_deref().unwrap_or("none here")),
        ),
    ];
    rows.extend(diagnosis.store.iter().map(|store| {
        (
            "store".to_owned(),
            plain(format!(
                "{}, {}",
                store.path,
                count(store.events as usize, "event")
            )),
        )
    }));
    rows.push((
        "secrets".to_owned(),
        plain(format!(
            "{} built in",
            count(diagnosis.secret_rules.len(), "rule")
        )),
    ));
    if let Some(sandbox) = &environment.sandbox {
        rows.push((
            "sandbox".to_owned(),
            plain(if sandbox.available {
                let limits = list(sandbox.abilities.iter().copied().map(limited_by));
                format!("{}, which limits {limits}", sandbox.mode)
            } else {
                "unavailable".to_owned()
            }),
        ));
        rows.extend(
            sandbox
                .notes
                .iter()
                .map(|note| (String::new(), plain(note))),
        );
    }
    rows.extend(environment.agents.iter().map(|agent| {
        (
            format!("agent {}", agent.name),
            plain(agent.version.as_deref().unwrap_or("found")),
        )
    }));
    if !environment.providers.is_empty() {
        rows.push(("providers".to_owned(), plain(list(&environment.providers))));
    }
    rows.extend(
        diagnosis
            .checks
            .iter()
            .map(|check| (format!("check {}", check.name), program(check))),
    );
    rows.extend(
        diagnosis
            .scanners
            .iter()
            .map(|scanner| (format!("scanner {}", scanner.name), program(scanner))),
    );
    rows.extend(diagnosis.reports.iter().map(|report| {
        (
            format!("report {}", report.source),
            plain(format!("made {}", local_time(report.made_at))),
        )
    }));
    for status in &diagnosis.hooks {
        rows.push((format!("hook {}", status.caller), hook(status)));
        if let Some(caveat) = &status.caveat {
            rows.push((String::new(), toned(Verdict::Unverified, caveat)));
        }
    }
    rows.extend(diagnosis.paused_until.map(|until| {
        (
            "paused".to_owned(),
            plain(format!("until {}", local_time(until))),
        )
    }));
    out.table(
        "",
        rows.into_iter()
            .map(|(name, value)| vec![bold(name), value])
            .collect(),
    );
    for problem in &diagnosis.problems {
        out.blank();
        out.error(problem);
    }
}
