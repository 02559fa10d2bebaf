//! Asks for an edit plan, has the engine judge it and its result, and writes it if that is allowed.

use std::collections::BTreeMap;
use std::time::Duration;

use lanelog_engine::provider::apply::is_in_tree;
use lanelog_engine::provider::authority::enrolled;
use lanelog_engine::provider::cap::Cap;
use lanelog_engine::provider::text_edits;
use lanelog_events::{
    Body, CallSite, Digest, EditIntent, EditKind, EditPlan, EditProposed, EditRefusal, EditRefused,
    Event, Fact, Family, Guarantee, Millis, PlannedChange, ProviderAnswered, ProviderFault,
    Question, Reply, RepoPath, ResultPayload, SessionId, SessionKind, SourceName, Target,
    TextRange, Verdict, text,
};
use lanelog_system::files::{OnDisk, native, read_entry};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::reply::Malformed;
use super::shown_tree::{FileChange, ShownTree, Stored};
use super::window::Window;
use super::wire::{self, blob_id, items, strings};
use super::{ProviderHandle, Providers};
use crate::{Error, ErrorCode, Result};

const MOST_CHANGES: usize = 20_000;

#[derive(Default)]
pub struct EditRequest {
    /// Files or folders. With none, the files that differ from `HEAD`.
    pub paths: Vec<RepoPath>,
    /// The default is the provider's most general one.
    pub operation: Option<String>,
    pub arguments: Value,
    pub id: Option<String>,
}

/// A plan, with all that is needed to apply it later.
pub struct Proposal {
    /// As the provider sent it.
    pub wire: Value,
    pub(super) answer: ProviderAnswered,
    pub(super) baseline: Value,
    plan: EditPlan,
    contents: Vec<NewContent>,
}

pub(super) enum NewContent {
    Same,
    Whole(Vec<u8>),
    Texts(Vec<String>),
    Missing,
}

#[derive(Serialize, JsonSchema)]
pub struct EditOutcome {
    pub provider: SourceName,
    pub session: SessionId,
    pub applied: bool,
    pub files: Vec<RepoPath>,
    /// With secrets redacted.
    pub diff: String,
    pub transaction_guarantee: Guarantee,
    /// What the check providers and the secret scanner made of the result.
    pub verdict: Option<Verdict>,
    pub refusal: Option<EditRefused>,
    #[serde(skip)]
    pub events: Vec<Event>,
}

fn id_digest(id: &str) -> Digest {
    Digest::of(id.as_bytes())
}

impl Providers<'_> {
    pub(super) fn read_change(
        &self,
        change: &Value,
        window: &mut Window,
    ) -> Result<std::result::Result<(PlannedChange, NewContent), Malformed>> {
        let after = match change["after"].as_str() {
            Some(id) if window.may_read(id)? => Some(
                window
                    .bytes(id)?
                    .map_or(NewContent::Missing, NewContent::Whole),
            ),
            id => id.map(|_| NewContent::Missing),
        };
        let read = || {
            let kind = change["kind"]
                .as_str()
                .map(|kind| kind.replace("move", "rename"))
                .and_then(|kind| kind.parse().ok())
                .ok_or("a change has no known `kind`")?;
            let path = |key: &str| change[key].as_str().map(|path| self.outside_path(path));
            let expected = change["precondition"]["expectedDigest"].as_str();
            let edit = |edit: &Value| {
                let is_based = edit
                    .get("rangeBasis")
                    .is_none_or(|basis| basis.as_str() == expected)
                    && edit
                        .get("coordinateSystem")
                        .is_none_or(|system| system == "utf16");
                Some((
                    TextRange::deserialize(&edit["range"])
                        .ok()
                        .filter(|_| is_based)?,
                    edit["newText"].as_str()?.to_owned(),
                ))
            };
            let edits: Option<(Vec<_>, Vec<_>)> = items(&change["edits"]).map(edit).collect();
            let (ranges, texts) = edits.ok_or(
                "a text edit needs `newText`, and a UTF-16 `range` in the content that is expected",
            )?;
            let content = match (kind, after, change.get("edits").is_some(), expected) {
                (EditKind::Create, Some(whole), false, None)
                | (EditKind::Modify | EditKind::Rename, Some(whole), false, Some(_)) => whole,
                (EditKind::Modify | EditKind::Rename, None, true, Some(_)) => {
                    NewContent::Texts(texts)
                }
                (EditKind::Delete | EditKind::Rename, None, false, Some(_)) => NewContent::Same,
                _ => {
                    return Err("a change lacks its precondition, or does not have exactly \
                                    one of `after` and `edits`");
                }
            };
            let to = (kind == EditKind::Rename)
                .then(|| path("to").ok_or("a rename has no `to`"))
                .transpose()?;
            Ok((
                PlannedChange {
                    kind,
                    path: path("path").ok_or("a change has no `path`")?,
                    to,
                    expected: expected.map(id_digest),
                    ranges,
                },
                content,
            ))
        };
        Ok(read().map_err(str::to_owned))
    }
}

impl ProviderHandle<'_> {
    /// The edit providers, in the order in which `fix` asks them.
    pub fn edit_providers(&mut self, only: Option<&str>) -> Result<Vec<SourceName>> {
        let policy = self.workspace.provider_policy()?;
        let wanted = enrolled(&policy).filter(|provider| {
            provider.offers(Family::Edit) && only.is_none_or(|only| only == provider.id.as_str())
        });
        let none = format!(
            "no edit provider{} has been added",
            only.map(|id| format!(" `{}`", text::line(id, 64)))
                .unwrap_or_default()
        );
        Some(Vec::from_iter(wanted.map(|provider| provider.id.clone())))
            .filter(|providers| !providers.is_empty())
            .ok_or(
                Error::new(ErrorCode::NotFound, none)
                    .hint("add one, as with `lanelog provider add ruff` or `rustfmt`"),
            )
    }

    /// `None` when no file in question is in its grant.
    pub fn propose(&mut self, id: &SourceName, request: &EditRequest) -> Result<Option<Proposal>> {
        let policy = self.workspace.provider_policy()?;
        let status = self.workspace.repo.status()?;
        let repository = self.gate.recorder.read_repository()?;
        let Some(provider) = enrolled(&policy).find(|provider| provider.id == id) else {
            return Ok(None);
        };
        let shown = ShownTree::of_tree(&self.workspace.repo, &status);
        let cap = Cap::of(provider.enrolment);
        let is_meant = |path: &RepoPath| match &request.paths[..] {
            [] => status.entries.contains_key(path),
            named => named
                .iter()
                .any(|named| named.as_str() == "." || path.is_within(named)),
        };
        let paths = Vec::from_iter(
            shown
                .listing(&self.workspace.repo)?
                .keys()
                .filter(|path| is_meant(path) && cap.allows(path)),
        );
        if let Some(missing) = request.paths.iter().find(|named| {
            self.workspace
                .repo
                .root
                .join(native(named))
                .symlink_metadata()
                .is_err()
        }) {
            return Err(Error::new(
                ErrorCode::NotFound,
                format!("there is no file or folder {missing}"),
            )
            .hint("check the spelling"));
        }
        let mut wire = Value::Null;
        let mut plan = EditPlan::default();
        let mut contents = Vec::new();
        let put = |exchange: &mut super::Exchange| {
            let operations = exchange.connection.capability(Family::Edit)["operations"].clone();
            let offered = strings(&operations);
            let general = ["multi-edit", "text-edit", "replace-resource"]
                .into_iter()
                .find(|known| offered.clone().any(|word| word == *known));
            let operation = request
                .operation
                .as_deref()
                .or(general)
                .or(offered.clone().next());
            let proposal_id = match &request.id {
                Some(id) => id.clone(),
                None => self.workspace.new_session()?.to_string(),
            };
            let params = wire::without_nulls(json!({
                "operation": operation.unwrap_or("multi-edit"),
                "baseline": shown.baseline,
                "scope": { "paths": paths },
                "proposalId": proposal_id,
                "args": request.arguments,
            }));
            exchange.window.uploads = Some(BTreeMap::new());
            let result = match exchange.request("edit/propose", params.clone()) {
                Ok(result) => result,
                Err(failure) => return self.providers.read_failure(failure),
            };
            let changes = items(&result["proposal"]["workspaceEdit"]["documentChanges"])
                .take(MOST_CHANGES + 1);
            let read: Vec<_> = changes
                .map(|change| self.providers.read_change(change, &mut exchange.window))
                .collect::<Result<_>>()?;
            let payload = match read
                .into_iter()
                .collect::<std::result::Result<(Vec<_>, Vec<_>), _>>()
            {
                Ok((changes, _)) if changes.len() > MOST_CHANGES => {
                    Err("it changes over 20,000 files".to_owned())
                }
                Ok(_) if result["proposal"]["proposalId"] != params["proposalId"] => {
                    Err("it does not carry the host's `proposalId`".to_owned())
                }
                Ok(read) => {
                    (plan.changes, contents) = read;
                    Ok(ResultPayload::Plan(plan.clone()))
                }
                Err(problem) => Err(problem),
            };
            // Words beside the plan are the provider's too.
            wire = result["proposal"].clone();
            let mut beside = result.as_object().cloned();
            if let Some(fields) = &mut beside {
                fields.shift_remove("proposal");
            }
            let mut whole = wire.as_object().cloned().unwrap_or_default();
            whole.entry("beside").or_insert(json!(beside));
            let whole = Value::Object(whole);
            self.providers
                .read_result(&whole, Question::Edit, None, &mut exchange.window, payload)
        };
        let answer = match provider.quarantine(&repository) {
            _ if paths.is_empty() => return Ok(None),
            None => self
                .providers
                .ask((id, provider.enrolment), Question::Edit, &shown, put)?,
            Some(cause) => {
                let reply = Fact::new(Reply::Failure(ProviderFault::Quarantined, cause));
                ProviderAnswered {
                    provider: id.clone(),
                    question: Question::Edit,
                    integrity: None,
                    greeting: None,
                    denied: 0,
                    unasked: 0,
                    hurried: false,
                    reply,
                    duration_ms: Millis(0),
                }
            }
        };
        Ok(Some(Proposal {
            baseline: shown.baseline.clone(),
            wire,
            answer,
            plan,
            contents,
        }))
    }

    /// What is at a path now, without passing through a link.
    fn target(&self, path: &RepoPath) -> (Target, Option<Vec<u8>>) {
        let place = self.workspace.repo.root.join(native(path));
        let mut folders = place
            .ancestors()
            .skip(1)
            .take_while(|folder| *folder != self.workspace.repo.root);
        match read_entry(&place) {
            _ if folders.clone().any(|folder| folder.is_symlink()) => (Target::Linked, None),
            _ if folders.any(|folder| folder.is_file() || folder.join(".git").exists()) => {
                (Target::Foreign, None)
            }
            OnDisk::Missing => (Target::Absent, None),
            OnDisk::Symlink(_) => (Target::Linked, None),
            OnDisk::File { bytes, .. } => (Target::File(id_digest(&blob_id(&bytes))), Some(bytes)),
            OnDisk::Folder | OnDisk::Unreadable(_) => (Target::Foreign, None),
        }
    }

    /// Looks at the files as they are now, and carries the plan as far as `intent` and the engine
    /// allow.
    pub fn carry_edit(&mut self, proposal: &Proposal, intent: EditIntent) -> Result<EditOutcome> {
        let _writing = (intent == EditIntent::Apply)
            .then(|| self.claim_edits())
            .transpose()?;
        let named = proposal
            .plan
            .changes
            .iter()
            .flat_map(|change| change.to.iter().chain([&change.path]));
        let mut found: BTreeMap<_, _> = named
            .filter(|path| is_in_tree(path))
            .map(|path| (path, self.target(path)))
            .collect();
        let own = Vec::from_iter(
            found
                .iter()
                .filter(|(_, (target, _))| matches!(target, Target::Absent | Target::File(_)))
                .map(|(path, _)| *path),
        );
        for ignored in self
            .workspace
            .repo
            .ignored(&own, Duration::from_secs(30))
            .unwrap_or(own.iter().copied().cloned().collect())
        {
            if let Some(target) = found.get_mut(&ignored) {
                *target = (Target::Foreign, None);
            }
        }
        let mut shown = ShownTree::of_tree(&self.workspace.repo, &self.workspace.repo.status()?);
        let mut unmade = None;
        for (change, content) in proposal.plan.changes.iter().zip(&proposal.contents) {
            let before = found
                .get(&change.path)
                .and_then(|(_, bytes)| bytes.as_deref());
            match make(change, content, before) {
                Ok(after) if after.as_deref() == before && change.to.is_none() => {}
                Ok(after) => {
                    let before = before.map(|bytes| Stored::Bytes(bytes.into()));
                    let after = after.map(|bytes| Stored::Bytes(bytes.into()));
                    let from = change.to.as_ref().map(|_| change.path.clone());
                    shown.changes.insert(
                        change.to.clone().unwrap_or(change.path.clone()),
                        FileChange {
                            from,
                            before,
                            after,
                        },
                    );
                }
                Err(problem) => unmade = Some(format!("{}: {problem}", change.path)),
            }
        }
        let session = self.workspace.new_session()?;
        let mut survey = self.survey_proposed(shown.clone())?;
        let proposed = EditProposed {
            intent,
            policy: Fact::new(self.workspace.provider_policy()?),
            answer: proposal.answer.clone(),
            targets: Fact::new(
                found
                    .into_iter()
                    .map(|(path, (target, _))| (path.clone(), target))
                    .collect(),
            ),
            unmade,
            gate: self.proposed_gate(CallSite::TurnEnd)?,
        };
        let mut events = self.gate.recorder.commit(
            session,
            vec![
                Body::SessionStarted(self.workspace.session_started(SessionKind::Edit)),
                Body::EditProposed(Box::new(proposed)),
            ],
        )?;
        let is_admitted = events
            .iter()
            .any(|event| matches!(event.body, Body::EditAdmitted(_)));
        if self.gate.recorder.session(session).is_some() {
            events.extend(self.gate.carry(session, Vec::new(), &mut survey)?);
        }
        let provider = proposal.answer.provider.clone();
        if events
            .iter()
            .any(|event| matches!(event.body, Body::EditAllowed(_)))
        {
            let written = self.write_edit(session, &provider, &shown.changes);
            events.extend(
                self.gate
                    .recorder
                    .commit(session, vec![Body::EditWritten(written)])?,
            );
        }
        shown.changes.retain(|_, _| is_admitted);
        let mut outcome = EditOutcome {
            provider,
            session,
            applied: false,
            files: shown.changes.keys().cloned().collect(),
            diff: self
                .workspace
                .redactor
                .redact(&shown.changes.iter().map(diff).collect::<String>()),
            transaction_guarantee: Guarantee::None,
            verdict: events
                .iter()
                .find_map(Event::delivery)
                .map(|(_, delivery)| delivery.verdict),
            refusal: None,
            events,
        };
        for event in &outcome.events {
            match &event.body {
                Body::EditRefused(refused) => outcome.refusal = Some(refused.clone()),
                Body::EditWritten(written) => {
                    outcome.applied = written.failure.is_none();
                    outcome.transaction_guarantee = written.guarantee;
                    outcome.refusal = written.failure.clone().map(|detail| EditRefused {
                        reason: EditRefusal::Conflict,
                        detail,
                    });
                }
                _ => {}
            }
        }
        Ok(outcome)
    }
}

/// A file's content after a change. `None` when it is deleted.
pub(super) fn make(
    change: &PlannedChange,
    content: &NewContent,
    before: Option<&[u8]>,
) -> std::result::Result<Option<Vec<u8>>, &'static str> {
    let text = before.and_then(|bytes| str::from_utf8(bytes).ok());
    let after = match content {
        NewContent::Missing => return Err("its new content was never uploaded"),
        NewContent::Same => {
            return Ok(before
                .filter(|_| change.kind != EditKind::Delete)
                .map(<[u8]>::to_vec));
        }
        NewContent::Whole(bytes) => bytes.clone(),
        NewContent::Texts(texts) => {
            let edits = Vec::from_iter(
                change
                    .ranges
                    .iter()
                    .copied()
                    .zip(texts.iter().map(String::as_str)),
            );
            text_edits::apply(text.ok_or("text edits need a UTF-8 file")?, &edits)
                .ok_or("an edit's range is not in the file")?
                .into()
        }
    };
    Ok(Some(
        text.zip(str::from_utf8(&after).ok())
            .map(|(before, after)| text_edits::in_manner_of(before, after).into())
            .unwrap_or(after),
    ))
}

fn diff((path, change): (&RepoPath, &FileChange)) -> String {
    let [before, after] = [&change.before, &change.after].map(|stored| {
        String::from_utf8_lossy(stored.as_ref().and_then(Stored::held).unwrap_or_default())
    });
    let lines = similar::TextDiff::configure()
        .timeout(Duration::from_secs(2))
        .diff_lines(&*before, &*after);
    let name = |side: &str, path: &RepoPath, stored: &Option<Stored>| {
        stored
            .as_ref()
            .map_or("/dev/null".to_owned(), |_| format!("{side}/{path}"))
    };
    format!(
        "--- {}\n+++ {}\n{}",
        name("a", change.from.as_ref().unwrap_or(path), &change.before),
        name("b", path, &change.after),
        lines.unified_diff()
    )
}
