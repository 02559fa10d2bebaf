//! `provider test`: puts a provider through the protocol, in the sandbox, on a made-up workspace.

use std::time::Duration;

use lanelog_engine::provider::cap::{Cap, EVERYTHING};
use lanelog_engine::provider::judge;
use lanelog_events::{
    EditPlan, Enrolment, Family, Millis, ProviderFault, Question, RepoPath, ResultPayload,
    SourceName,
};
use lanelog_system::process::Limit;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::connection::{Connection, RequestFailure, no_callbacks};
use super::shown_tree::{FileChange, ShownTree, Stored};
use super::wire::Code;
use super::{Candidate, Exchange, ProviderHandle, Providers};
use crate::{Error, ErrorCode, Result};

/// For a request that needs no work, and that a careless provider leaves unanswered.
const PATIENCE: Millis = Millis(3000);

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TrialOutcome {
    Passed,
    /// It strays from ASP in a way that lanelog can live with.
    Warning,
    /// A gate would not use its answers.
    Failed,
}

#[derive(Serialize, JsonSchema)]
pub struct Trial {
    pub name: &'static str,
    pub outcome: TrialOutcome,
    pub detail: Option<String>,
}

/// Each file before and after. They are valid in their languages, so that any provider can finish.
fn sample(round: u8) -> ShownTree {
    let files = [
        ("a.py", "A = 1\n", "A = 2\n"),
        ("a.ts", "export const a = 1;\n", "export const a = 2;\n"),
        ("a.rs", "pub fn a() {}\n", "pub fn b() {}\n"),
        ("a.js", "export const a = 1;\n", "export const a = 2;\n"),
        ("a.go", "package a\n", "package a\n\nconst A = 2\n"),
        ("A.java", "class A {}\n", "final class A {}\n"),
        ("a.c", "int a = 1;\n", "int a = 2;\n"),
        ("a.rb", "A = 1\n", "A = 2\n"),
        ("a.md", "# A\n", "# B\n"),
        ("é b.txt", "ü\r\n", "ö\r\n"),
    ];
    let stored = |text: &str| Some(Stored::Bytes(text.as_bytes().into()));
    let mut shown = ShownTree::of_files(
        files
            .iter()
            .map(|(path, before, _)| (RepoPath::new(path), stored(before)))
            .collect(),
    );
    shown.baseline = json!({ "rev": format!("sample:{round}") });
    shown.changes.extend(files.map(|(path, before, after)| {
        (
            RepoPath::new(path),
            FileChange {
                from: None,
                before: stored(before),
                after: stored(after),
            },
        )
    }));
    shown.changes.insert(
        RepoPath::new("new.txt"),
        FileChange {
            from: None,
            before: None,
            after: stored("new\n"),
        },
    );
    shown
}

fn refusal(answer: std::result::Result<Value, RequestFailure>, code: Code) -> Option<String> {
    match answer {
        Err(RequestFailure::Refused(error)) if error["code"] == code as i32 => None,
        Err(failure) => Some(format!(
            "expected error {}, but {}",
            code as i32,
            failure.detail()
        )),
        Ok(_) => Some(format!(
            "expected error {}, but it gave a result",
            code as i32
        )),
    }
}

/// Gives what the provider did wrong, if anything.
type Probe<'a> =
    &'a dyn Fn(&mut Connection, &Limit) -> std::result::Result<Option<String>, RequestFailure>;

impl Providers<'_> {
    fn sample_answer(
        &self,
        id: &SourceName,
        enrolment: &Enrolment,
        question: Question,
        round: u8,
    ) -> Result<Option<String>> {
        let shown = sample(round);
        let read = |exchange: &mut Exchange,
                    result: std::result::Result<Value, RequestFailure>,
                    pointer: &str,
                    payload| match result {
            Ok(result) => self.read_result(
                result.pointer(pointer).unwrap_or_default(),
                question,
                None,
                &mut exchange.window,
                Ok(payload),
            ),
            Err(failure) => self.read_failure(failure),
        };
        let answer = self.ask(
            (id, enrolment),
            question,
            &shown,
            |exchange| match question {
                Question::Check => self.evaluate(exchange, enrolment, &[]),
                Question::Impact => self.impact(exchange),
                Question::Inspect => {
                    let params = json!({ "query": "a", "baseline": shown.baseline });
                    let result = exchange.inspect("symbols", params);
                    read(exchange, result, "", ResultPayload::Inspected)
                }
                Question::Edit => {
                    exchange.window.uploads = Some(Default::default());
                    let paths = Vec::from_iter(
                        shown
                            .listing(&self.workspace.repo)?
                            .keys()
                            .filter(|path| exchange.window.cap.allows(path)),
                    );
                    let operation = exchange.connection.capability(Family::Edit)["operations"]
                        .get(0)
                        .cloned()
                        .unwrap_or("multi-edit".into());
                    let params = json!({
                        "operation": operation,
                        "baseline": shown.baseline,
                        "scope": { "paths": paths },
                        "proposalId": "sample",
                    });
                    let result = exchange.request("edit/propose", params);
                    read(
                        exchange,
                        result,
                        "/proposal",
                        ResultPayload::Plan(EditPlan::default()),
                    )
                }
            },
        )?;
        // Not every provider has something to say about these files, and it may say so.
        let degraded = judge(enrolment, &answer)
            .degraded
            .filter(|degraded| degraded.reason != ProviderFault::Unsupported);
        Ok(degraded.map(|degraded| degraded.detail))
    }

    /// Whether it reads and assesses any one of the sample's files.
    fn assesses_something(&self, id: &SourceName, enrolment: &Enrolment) -> Result<bool> {
        let whole = sample(2);
        for path in whole
            .changes
            .keys()
            .filter(|path| Cap::of(enrolment).allows(path))
        {
            let mut shown = whole.clone();
            shown.changes.retain(|changed, _| changed == path);
            let mut has_read = false;
            let answer = self.ask((id, enrolment), Question::Check, &shown, |exchange| {
                let reply = self.evaluate(exchange, enrolment, &[]);
                has_read = !exchange.window.served.is_empty();
                reply
            })?;
            match judge(enrolment, &answer)
                .degraded
                .map(|degraded| degraded.reason)
            {
                None if has_read => return Ok(true),
                None | Some(ProviderFault::Unsupported | ProviderFault::Incomplete) => {}
                Some(_) => break,
            }
        }
        Ok(false)
    }

    fn manners(&self, enrolment: &Enrolment) -> Vec<(&'static str, Option<String>)> {
        let baseline = sample(1).baseline;
        let version = enrolment.protocol.word();
        let fresh = |trial: Probe| {
            let tried = self.launch(enrolment).and_then(|mut connection| {
                trial(&mut connection, &Limit::new(enrolment.timeout_ms, None))
            });
            tried.unwrap_or_else(|failure| Some(failure.detail()))
        };
        let ask = |connection: &mut Connection, method, params| {
            connection.request(
                method,
                params,
                &Limit::new(PATIENCE, None),
                &mut no_callbacks,
            )
        };
        let empty = json!({
            "changeset": { "baseline": baseline, "changes": [] },
            "scope": "changeset",
            "comparison": "all",
        });
        let other_version = fresh(&|connection, limit| match connection
            .initialize("asp/99.0", &baseline, limit)
        {
            Err(RequestFailure::Fault(ProviderFault::Incompatible, detail))
                if detail.contains("-32014") =>
            {
                Ok(None)
            }
            _ => Ok(Some(
                "it does not answer `asp/99.0` with error -32014".to_owned(),
            )),
        });
        let early = fresh(&|connection, limit| {
            connection.initialize(version, &baseline, limit)?;
            Ok(refusal(
                ask(connection, "check/evaluate", empty.clone()),
                Code::NotReady,
            )
            .filter(|_| enrolment.families.contains(&Family::Check)))
        });
        let unknown = fresh(&|connection, limit| {
            connection
                .initialize(version, &baseline, limit)
                .and_then(|()| connection.grant(enrolment, limit))?;
            Ok(refusal(
                ask(connection, "sample/unknown", json!({})),
                Code::UnknownMethod,
            ))
        });
        let leaves = fresh(&|connection, limit| {
            connection.initialize(version, &baseline, limit)?;
            Ok((!connection.dismiss(Duration::from_secs(3)))
                .then(|| "it is still there 3 s after `exit`".to_owned()))
        });
        vec![
            ("refuses another version", other_version),
            ("waits for its grant", early),
            ("refuses an unknown method", unknown),
            ("leaves when told to", leaves),
        ]
    }
}

impl ProviderHandle<'_> {
    /// Tests the enrolled provider `id`, or else the candidate.
    /// A person's test of an enrolled one is noted in policy.
    pub fn test_provider(&mut self, id: Option<&str>, candidate: &Candidate) -> Result<Vec<Trial>> {
        let name = SourceName::new(id.unwrap_or("candidate"));
        let pinned = self
            .workspace
            .policy()?
            .providers
            .remove(&name)
            .filter(|_| candidate.command.is_empty());
        let mut enrolment = match (&pinned, id) {
            (Some(pinned), _) => pinned.clone(),
            (None, None) if candidate.command.is_empty() => {
                return Err(Error::new(ErrorCode::Usage, "there is nothing to test")
                    .hint("name a provider, or give a command after `--`"));
            }
            (None, _) => self.providers.draft(name.as_str(), candidate)?,
        };
        let greeting = if pinned.is_some() {
            Ok(())
        } else {
            self.providers
                .introduce(&mut enrolment, candidate.protocol.is_none())
        };
        let trial = |name, outcome, problem: Option<String>| Trial {
            name,
            outcome: if problem.is_some() {
                outcome
            } else {
                TrialOutcome::Passed
            },
            detail: problem.map(|problem| self.workspace.redactor.line(&problem, 400)),
        };
        let greeting = greeting.err().map(|failure| failure.detail());
        let greeting = greeting.or_else(|| {
            lanelog_engine::provider::authority::skew(
                &enrolment,
                Some(super::launch::integrity(&enrolment.command)),
                None,
            )
        });
        let mut trials = vec![trial(
            "starts in the sandbox, and says who it is",
            TrialOutcome::Failed,
            greeting,
        )];
        if trials[0].outcome == TrialOutcome::Failed {
            return Ok(trials);
        }
        if !sample(1)
            .changes
            .keys()
            .any(|path| Cap::of(&enrolment).allows(path))
        {
            enrolment.read = vec![EVERYTHING.to_owned()];
        }
        let offers = |verb: &str| enrolment.verbs.iter().any(|offered| offered == verb);
        let questions = [
            (
                enrolment.families.contains(&Family::Check),
                "assesses a change",
                Question::Check,
                1,
            ),
            (
                enrolment.families.contains(&Family::Check),
                "follows a new baseline",
                Question::Check,
                2,
            ),
            (
                enrolment.families.contains(&Family::Edit),
                "proposes an edit",
                Question::Edit,
                3,
            ),
            (offers("symbols"), "finds symbols", Question::Inspect, 3),
            (
                offers("impact"),
                "names a change's impact",
                Question::Impact,
                3,
            ),
        ];
        for (_, title, question, round) in questions.into_iter().filter(|(applies, ..)| *applies) {
            trials.push(trial(
                title,
                TrialOutcome::Failed,
                self.providers
                    .sample_answer(&name, &enrolment, question, round)?,
            ));
        }
        if enrolment.families.contains(&Family::Check)
            && trials
                .iter()
                .all(|trial| trial.outcome != TrialOutcome::Failed)
        {
            let has_assessed = self.providers.assesses_something(&name, &enrolment)?;
            let problem = "it assessed no file, in any of the sample's languages";
            trials.push(trial(
                "reads a changed file, and assesses it",
                TrialOutcome::Failed,
                (!has_assessed).then(|| problem.to_owned()),
            ));
        }
        trials.extend(
            self.providers
                .manners(&enrolment)
                .into_iter()
                .map(|(title, problem)| trial(title, TrialOutcome::Warning, problem)),
        );
        let conforms = trials
            .iter()
            .all(|trial| trial.outcome != TrialOutcome::Failed);
        match pinned
            .filter(|pinned| pinned.conforms != conforms)
            .map(|_| self.vouch_for_provider(name.as_str(), conforms))
        {
            Some(Err(error)) if error.code != ErrorCode::PersonOnly => Err(error),
            _ => Ok(trials),
        }
    }
}
