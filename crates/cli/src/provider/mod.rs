//! `provider`, `inspect`, `fix` and `serve rpc`.

pub mod args;
mod envelope;
mod fix;
mod inspect;
mod rpc;

use args::ProviderCommand;
pub use fix::fix;
pub use inspect::inspect;
use lanelog_events::*;
use lanelog_host::Result;
use lanelog_host::provider::{ProviderStatus, Standing, Trial, TrialOutcome};
pub use rpc::serve_rpc;
use serde_json::json;

use crate::context::Context;
use crate::output::{Exit, Output, bold, dim, plain, toned};

pub fn command(command: ProviderCommand, context: &Context, out: &mut Output) -> Result<Exit> {
    let mut host = context.host()?;
    let (id, remark) = match command {
        ProviderCommand::List => {
            let providers = host.providers()?;
            out.rows(&providers, |out| list(out, &providers));
            return Ok(Exit::Passed);
        }
        ProviderCommand::Test { id, candidate } => {
            return Ok(report(
                out,
                &host.test_provider(id.as_deref(), &candidate.into())?,
            ));
        }
        ProviderCommand::Add { id, candidate } => {
            let lost = host.add_provider(&id, &candidate.into())?;
            let lost = if lost.is_empty() {
                ""
            } else {
                " Its grants were for its earlier digest, and are gone: grant it again."
            };
            (
                id,
                format!("Pinned in {}.{lost}", host.policy_file()?.display()),
            )
        }
        ProviderCommand::Grant {
            id,
            requirement,
            at,
            everywhere,
            allow_marks,
        } => {
            let requirement = requirement.unwrap_or(id.clone());
            let repository = (!everywhere).then(|| host.repository_name());
            let sites = text::list(&at);
            let spared = if at.contains(&CallSite::Final) {
                ""
            } else {
                " Runs, lanes and `gate --base` are gated at final, where this grant does not hold."
            };
            host.grant_provider(
                &id,
                Grant {
                    requirement,
                    at,
                    repository,
                    allow_marks,
                },
            )?;
            (
                id,
                format!(
                    "Its errors block {} at {sites}, and a gate without its answer is \
                     unverified.{spared}",
                    if everywhere {
                        "in every repository"
                    } else {
                        "in this repository"
                    }
                ),
            )
        }
        ProviderCommand::Revoke {
            id,
            requirement,
            everywhere,
        } => host
            .revoke_provider(&id, requirement.as_deref(), everywhere)
            .map(|()| (id, "Revoked.".to_owned()))?,
        ProviderCommand::Quarantine { id } => host.quarantine_provider(&id).map(|()| {
            (
                id,
                "What it is required for stays unmet until it is released or revoked.".to_owned(),
            )
        })?,
        ProviderCommand::Release { id } => host
            .release_provider(&id)
            .map(|()| (id, "Released.".to_owned()))?,
        ProviderCommand::Remove { id } => host
            .remove_provider(&id)
            .map(|()| (id, "Removed, with its grants.".to_owned()))?,
    };
    let status = host
        .providers()?
        .into_iter()
        .find(|provider| provider.id.as_str() == id);
    out.outcome(
        &status
            .as_ref()
            .map_or(json!({ "id": id, "status": "removed" }), |status| {
                json!(status)
            }),
        |out, _| {
            status
                .iter()
                .for_each(|status| list(out, std::slice::from_ref(status)));
            out.text(remark);
            for ProviderStatus { enrolment, .. } in status
                .iter()
                .filter(|status| status.blocks_at.is_empty() && status.status == Standing::Ok)
            {
                let next = |family: &Family| match family {
                    Family::Check => format!("To let it block: lanelog provider grant {id}"),
                    Family::Edit => "To use its edits: lanelog fix".to_owned(),
                    Family::Inspect => {
                        format!("To ask it: lanelog inspect {} …", enrolment.verbs.join("|"))
                    }
                };
                enrolment
                    .families
                    .iter()
                    .for_each(|family| out.text(next(family)));
            }
        },
    );
    Ok(Exit::Passed)
}

fn list(out: &mut Output, providers: &[ProviderStatus]) {
    if providers.is_empty() {
        return out.text(
            "No provider is enrolled. Try `lanelog provider add ruff`, `rustfmt` or `ast-grep`.",
        );
    }
    let row = |ProviderStatus {
                   id,
                   detail,
                   blocks_at,
                   enrolment,
                   ..
               }: &ProviderStatus| {
        let authority = match &blocks_at[..] {
            [] if enrolment.families.contains(&Family::Check) => "advises".to_owned(),
            [] => String::new(),
            _ => format!("blocks at {}", text::list(blocks_at)),
        };
        vec![
            bold(id),
            plain(format!("{} {}", enrolment.identity, enrolment.version)),
            dim(format!("{}, {:.12}", enrolment.protocol, enrolment.digest)),
            plain(text::list(&enrolment.families)),
            plain(authority),
            dim(text::sample(&enrolment.rules, 6)),
            toned(
                Verdict::Unverified,
                detail
                    .as_ref()
                    .map(|detail| {
                        if detail.starts_with("quarantined") {
                            detail.clone()
                        } else {
                            format!("refused: {detail}")
                        }
                    })
                    .unwrap_or_default(),
            ),
        ]
    };
    out.table("", providers.iter().map(row).collect());
}

fn report(out: &mut Output, trials: &[Trial]) -> Exit {
    let has_failed = trials
        .iter()
        .any(|trial| trial.outcome == TrialOutcome::Failed);
    out.result(&json!({ "ok": !has_failed, "trials": trials }), |out, _| {
        let row = |trial: &Trial| {
            let outcome = match trial.outcome {
                TrialOutcome::Passed => toned(Verdict::Pass, "ok"),
                TrialOutcome::Warning => toned(Verdict::Unverified, "warning"),
                TrialOutcome::Failed => toned(Verdict::Blocked, "failed"),
            };
            vec![
                outcome,
                plain(trial.name),
                dim(trial.detail.as_deref().unwrap_or_default()),
            ]
        };
        out.table("", trials.iter().map(row).collect());
        out.text(if has_failed {
            "A gate would not use its answers."
        } else {
            "It conforms."
        });
    });
    Exit::unless(has_failed)
}
