//! Passes a query to the inspect providers, and their results back, stamped and contained.

use lanelog_engine::provider::authority::enrolled;
use lanelog_engine::provider::containment;
use lanelog_events::{
    Body, Event, Evidence, Fact, Family, InspectAnswered, ProviderFault, Question, ResultPayload,
    Scope, SessionId, SourceName, text,
};
use lanelog_system::parallel;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::{ProviderHandle, Providers, ShownTree};
use crate::gate::{StatusLook, survey};
use crate::{Error, ErrorCode, Result};

/// The verbs that have methods of their own. Any other goes through `sense/query`.
const METHODS: &[&str] = &["references", "callers", "callees", "symbols", "impact"];

#[derive(Serialize, JsonSchema)]
pub struct Inspection {
    pub session: SessionId,
    pub results: Vec<Inspected>,
    /// Every provider that was to be asked, those that gave nothing too.
    pub providers: Vec<Evidence>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "InspectResult")]
pub struct Inspected {
    pub provider: SourceName,
    pub result: Value,
}

impl Providers<'_> {
    /// A provider's JSON with every string bounded, plain and redacted, and without its claims of a
    /// source.
    pub fn contained(&self, value: &Value) -> Value {
        let prose = |text: &str| {
            containment::prose(
                &self
                    .workspace
                    .redactor
                    .line(&text::clip(text, 64 << 10), 1000),
            )
        };
        match value {
            Value::String(text) => prose(text).into(),
            Value::Array(items) => items.iter().map(|item| self.contained(item)).collect(),
            Value::Object(fields) => {
                let own = fields
                    .iter()
                    .filter(|(key, _)| !matches!(key.as_str(), "source" | "provider"));
                // A path is of no use with its spaces run together.
                let field = |(key, value): (&String, &Value)| match value
                    .as_str()
                    .filter(|_| matches!(key.as_str(), "path" | "to"))
                {
                    Some(path) => (
                        key.clone(),
                        text::clip(
                            &text::escape(&self.workspace.redactor.redact(&text::clip(path, 4096))),
                            400,
                        )
                        .into(),
                    ),
                    None => (containment::name(&prose(key)), self.contained(value)),
                };
                own.map(field).collect()
            }
            other => other.clone(),
        }
    }
}

impl ProviderHandle<'_> {
    /// Asks about the working tree as it is. `impact` asks about its change.
    pub fn inspect(
        &mut self,
        verb: &str,
        arguments: &Value,
        only: Option<&str>,
    ) -> Result<Inspection> {
        let policy = self.workspace.provider_policy()?;
        let look = StatusLook::take(self.workspace)?;
        let repository = self.gate.recorder.read_repository()?;
        let asked = enrolled(&policy).filter(|provider| {
            provider.offers(Family::Inspect) && only.is_none_or(|only| only == provider.id.as_str())
        });
        let offered = text::list(std::collections::BTreeSet::from_iter(
            asked.clone().flat_map(|provider| &provider.enrolment.verbs),
        ));
        let asked =
            Vec::from_iter(asked.filter(|provider| {
                provider.offers_verb(verb) || provider.enrolment.verbs.is_empty()
            }));
        if asked.is_empty() {
            let hint = if offered.is_empty() {
                "add one, as with `lanelog provider add ast-grep`".to_owned()
            } else {
                format!("on offer: {offered}")
            };
            return Err(Error::new(
                ErrorCode::NotFound,
                format!("no inspect provider offers `{}`", text::line(verb, 60)),
            )
            .hint(hint));
        }
        let shown = match verb {
            "impact" => {
                let survey = survey(self.workspace, &Scope::WorkingTree, &look)?;
                ShownTree::of_survey(
                    &survey,
                    &Vec::from_iter(survey.change.files.iter().map(|file| file.path.clone())),
                )
            }
            _ => ShownTree::of_tree(&self.workspace.repo, &look.status),
        };
        let running = Vec::from_iter(
            asked
                .iter()
                .filter(|provider| provider.quarantine(&repository).is_none()),
        );
        let providers = self.providers;
        let heard = parallel::map_on(running.len(), &running, |provider| {
            let mut kept = Value::Null;
            let answer = providers.ask(
                (provider.id, provider.enrolment),
                Question::Inspect,
                &shown,
                |exchange| {
                    let (method, mut params) = match verb {
                        "impact" => (
                            verb,
                            json!({
                                "changeset": exchange.window.changeset()?,
                                "scope": "workspace",
                            }),
                        ),
                        _ if METHODS.contains(&verb) && arguments.is_object() => {
                            (verb, arguments.clone())
                        }
                        _ => ("query", json!({ "verb": verb, "args": arguments })),
                    };
                    params["baseline"] = shown.baseline.clone();
                    let result = match exchange.inspect(method, params) {
                        Ok(result) => result,
                        Err(failure) => return providers.read_failure(failure),
                    };
                    kept = providers.contained(&result);
                    providers.read_result(
                        &result,
                        Question::Inspect,
                        None,
                        &mut exchange.window,
                        Ok(ResultPayload::Inspected),
                    )
                },
            );
            answer.map(|answer| {
                (
                    Inspected {
                        provider: provider.id.clone(),
                        result: kept,
                    },
                    answer,
                )
            })
        });
        let (mut results, answers): (Vec<_>, Vec<_>) = heard.into_iter().collect::<Result<_>>()?;
        let events = self.gate.recorder.command(
            self.workspace,
            Body::InspectAnswered(InspectAnswered {
                actor: self.workspace.actor.clone(),
                verb: self.workspace.redactor.line(verb, 60),
                asked: asked.iter().map(|provider| provider.id.clone()).collect(),
                policy: Fact::new(policy.clone()),
                answers,
                results: Some(self.workspace.store.put_text(&json!(results).to_string())?),
            }),
        )?;
        let evidence = |event: &Event| {
            if let Body::Inspected(inspected) = &event.body {
                inspected.providers.clone()
            } else {
                Vec::new()
            }
        };
        let providers: Vec<Evidence> = events.iter().flat_map(evidence).collect();
        let is_usable = |evidence: &Evidence| {
            evidence
                .degraded
                .as_ref()
                .is_none_or(|degraded| degraded.reason == ProviderFault::Incomplete)
        };
        results.retain(|result| {
            providers
                .iter()
                .any(|evidence| evidence.provider == result.provider && is_usable(evidence))
        });
        Ok(Inspection {
            session: events[0].session,
            results,
            providers,
        })
    }
}
