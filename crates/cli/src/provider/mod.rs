//! `provider`, `inspect` and `fix`.

pub mod args;
mod fix;
mod inspect;

use args::ProviderCommand;
pub use fix::fix;
pub use inspect::inspect;
use lanelog_events::{CallSite, Family, Grant, Verdict, text};
use lanelog_host::Result;
use lanelog_host::client::internal::{
    AddProvider, GrantProvider, ListProviders, QuarantineProvider, ReleaseProvider, RemoveProvider,
    RevokeProvider, TestProvider,
};
use lanelog_host::provider::{ProviderStatus, Standing, Trial, TrialOutcome};
use serde_json::json;

use crate::context::Context;
use crate::output::{Exit, Output, bold, dim, plain, toned};

pub fn command(command: ProviderCommand, context: &Context, out: &mut Output) -> Result<Exit> {
    let mut client = context.client()?;
    let (id, remark) = match command {
        ProviderCommand::List => {
            let providers = client.execute(ListProviders {})?;
            out.rows(&providers, |out| list(out, &providers));
            return Ok(Exit::Passed);
        }
        ProviderCommand::Test { id, candidate } => {
            let trials = client.execute(TestProvider {
                id: id.as_deref(),
                candidate: candidate.into(),
            })?;
            return Ok(report(out, &trials));
        }
        ProviderCommand::Add { id, candidate } => {
            let candidate = candidate.into();
            let lost_grants = client.execute(AddProvider { id: &id, candidate })?;
            let policy = client.internal_host().policy_file()?;
            let mut remark = format!("Pinned in {}.", policy.display());
            if !lost_grants.is_empty() {
                remark += " Its grants were for its earlier digest, and are gone: grant it again.";
            }
            (id, remark)
        }
        ProviderCommand::Grant {
            id,
            requirement,
            at,
            everywhere,
            allow_marks,
        } => {
            let grant = Grant {
                requirement: requirement.unwrap_or(id.clone()),
                at,
                repository: (!everywhere).then(|| client.internal_host().repository_name()),
                allow_marks,
            };
            let remark = effect_of(&grant);
            client.execute(GrantProvider { id: &id, grant })?;
            (id, remark)
        }
        ProviderCommand::Revoke {
            id,
            requirement,
            everywhere,
        } => {
            client.execute(RevokeProvider {
                id: &id,
                requirement: requirement.as_deref(),
                everywhere,
            })?;
            (id, "Revoked.".to_owned())
        }
        ProviderCommand::Quarantine { id } => {
            client.execute(QuarantineProvider { id: &id })?;
            let remark = "What it is required for stays unmet until it is released or revoked.";
            (id, remark.to_owned())
        }
        ProviderCommand::Release { id } => {
            client.execute(ReleaseProvider { id: &id })?;
            (id, "Released.".to_owned())
        }
        ProviderCommand::Remove { id } => {
            client.execute(RemoveProvider { id: &id })?;
            (id, "Removed, with its grants.".to_owned())
        }
    };
    let providers = client.execute(ListProviders {})?;
    match providers.iter().find(|status| status.id.as_str() == id) {
        Some(status) => out.outcome(status, |out, status| {
            list(out, std::slice::from_ref(status));
            out.text(remark);
            next_steps(out, status);
        }),
        None => {
            let document = json!({ "id": id, "status": "removed" });
            out.outcome(&document, |out, _| out.text(remark));
        }
    }
    Ok(Exit::Passed)
}

fn effect_of(grant: &Grant) -> String {
    let scope = match grant.repository {
        Some(_) => "in this repository",
        None => "in every repository",
    };
    let sites = text::list(&grant.at);
    let mut effect = format!(
        "Its errors block {scope} at {sites}, and a gate without its answer is unverified."
    );
    if !grant.at.contains(&CallSite::Final) {
        effect += " Runs, lanes and `gate --base` use the call site `final`, which this grant \
                   does not cover.";
    }
    effect
}

/// What a person can do with a sound provider that has no grant yet.
fn next_steps(out: &mut Output, status: &ProviderStatus) {
    if !status.blocks_at.is_empty() || status.status != Standing::Ok {
        return;
    }
    for family in &status.enrolment.families {
        out.text(match family {
            Family::Check => format!("To let it block: lanelog provider grant {}", status.id),
            Family::Edit => "To use its edits: lanelog fix".to_owned(),
            Family::Inspect => {
                let verbs = status.enrolment.verbs.join("|");
                format!("To ask it: lanelog inspect {verbs} …")
            }
        });
    }
}

fn list(out: &mut Output, providers: &[ProviderStatus]) {
    if providers.is_empty() {
        return out.text(
            "No provider has been added. Try `lanelog provider add ruff`, `rustfmt` or `ast-grep`.",
        );
    }
    let row = |status: &ProviderStatus| {
        let ProviderStatus {
            id,
            blocks_at,
            enrolment,
            ..
        } = status;
        let problem = match &status.detail {
            Some(detail) if detail.starts_with("quarantined") => detail.clone(),
            Some(detail) => format!("refused: {detail}"),
            None => String::new(),
        };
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
            toned(Verdict::Unverified, problem),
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
