//! Passes a query to the inspect providers, and their results back, stamped and contained.

use lanelog_engine::provider::authority::enrolled;
use lanelog_engine::provider::containment;
use lanelog_events::*;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::Workspace;
use crate::{Error, ErrorCode, Host, Result, parallel};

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

impl Host {
    /// A provider's JSON with every string bounded, plain and redacted, and without its claims of a source.
    pub fn contained(&self, value: &Value) -> Value {
        let prose =
            |text: &str| containment::prose(&self.redactor.line(&text::clip(text, 64 << 10), 1000));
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
                            &text::escape(&self.redactor.redact(&text::clip(path, 4096))),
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

    /// Asks about the working tree as it is. `impact` asks about its change.
    pub fn inspect(
        &mut self,
        verb: &str,
        arguments: &Value,
        only: Option<&str>,
    ) -> Result<Inspection> {
        let policy = self.provider_policy()?;
        let status = self.repo.status()?;
        let repository = self.repository()?;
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
                "enrol one, as with `lanelog provider add ast-grep`".to_owned()
            } else {
                format!("on offer: {offered}")
            };
            return Err(Error::new(
                ErrorCode::NotFound,
                format!("no inspect provider offers `{}`", text::line(verb, 60)),
            )
            .hint(hint));
        }
        let workspace = match verb {
            "impact" => {
                let survey = self.survey(&Scope::WorkingTree, &status)?;
                Workspace::of_survey(
                    &survey,
                    &Vec::from_iter(survey.change.files.iter().map(|file| file.path.clone())),
                )
            }
            _ => Workspace::of_tree(&self.repo, &status),
        };
        let running = Vec::from_iter(
            asked
                .iter()
                .filter(|provider| provider.quarantine(&repository).is_none()),
        );
        let host = &*self;
        let heard = parallel::map_on(running.len(), &running, |provider| {
            let mut kept = Value::Null;
            let answer =
                host.ask((provider.id, provider.enrolment), Question::Inspect, &workspace, |exchange| {
                    let (method, mut params) = match verb {
                        "impact" => {
                            (verb, json!({ "changeset": exchange.window.changeset()?, "scope": "workspace" }))
                        }
                        _ if METHODS.contains(&verb) && arguments.is_object() => (verb, arguments.clone()),
                        _ => ("query", json!({ "verb": verb, "args": arguments })),
                    };
                    params["baseline"] = workspace.baseline.clone();
                    let result = match exchange.inspect(method, params) {
                        Ok(result) => result,
                        Err(trouble) => return host.read_trouble(trouble),
                    };
                    kept = host.contained(&result);
                    host.read_result(
                        &result,
                        Question::Inspect,
                        None,
                        &mut exchange.window,
                        Ok(ResultPayload::Inspected),
                    )
                });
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
        let events = self.command(Body::InspectAnswered(InspectAnswered {
            actor: self.actor.clone(),
            verb: self.redactor.line(verb, 60),
            asked: asked.iter().map(|provider| provider.id.clone()).collect(),
            policy: Fact::new(policy.clone()),
            answers,
            results: Some(self.store.put_text(&json!(results).to_string())?),
        }))?;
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
