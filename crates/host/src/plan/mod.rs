//! Plans and their lanes: the commands that change them, the conductor, and the candidate.

mod candidate;
mod clean_run;
mod conduct;
mod merge;
mod notify;
mod reader;

pub(crate) use clean_run::compile;
pub use clean_run::{MATCH_COMMAND, find_match};
pub use conduct::{ConductOptions, Conducted};
use lanelog_engine::plan::Plan;
use lanelog_engine::{Part, PathMatcher};
use lanelog_events::*;
use lanelog_projections::{LANES, PLANS, Views};
pub use merge::Repaired;

use crate::admin::unless_refused;
use crate::config::{ConfigTexts, LaneEntry, PlanFile};
use crate::run::{RunCommand, check_words, unless_too_late};
use crate::{Error, ErrorCode, Host, Result};

/// What came of a command that changes a plan.
pub struct Proposed {
    pub plan: Plan,
    pub warnings: Vec<String>,
}

impl Host {
    fn find_plan(&mut self, id: &PlanId) -> Result<Option<Plan>> {
        let session = self
            .runtime
            .read(&[Part::Session(id.session())])?
            .sessions
            .get(&id.session());
        let plan = session
            .and_then(|session| session.plan.as_deref())
            .filter(|plan| plan.revision > 0 || plan.approval.is_some())
            .cloned();
        self.record().load(&plan)?;
        Ok(plan)
    }

    pub fn plan(&mut self, id: &PlanId) -> Result<Plan> {
        self.find_plan(id)?.ok_or_else(|| {
            Error::new(ErrorCode::NotFound, format!("there is no plan `{id}`"))
                .hint("`lanelog view plans` lists them")
        })
    }

    /// Those that have anything left to do or to merge.
    pub fn open_plans(&mut self) -> Result<Vec<PlanId>> {
        let rows = Views::of_store(&self.store).select(&PLANS, "NOT merged", &[])?;
        Ok(rows
            .iter()
            .filter_map(|row| row["id"].as_str())
            .map(PlanId::new)
            .collect())
    }

    pub fn plan_of(&self, lane: &str) -> Result<Option<PlanId>> {
        let rows = Views::of_store(&self.store).select(&LANES, "id = ?", &[lane])?;
        Ok(rows
            .first()
            .and_then(|row| row["plan"].as_str())
            .map(PlanId::new))
    }

    /// Commits an input to a plan, and cancels the runs that it has no more use for.
    fn tell_plan(&mut self, plan: &PlanId, input: Body) -> Result<Vec<Event>> {
        let started = self.session_started(SessionKind::Plan, Via::Command);
        let events = unless_refused(self.commit_with(plan.session(), |known| {
            known
                .is_none()
                .then_some(started)
                .into_iter()
                .chain([input])
                .collect()
        })?)?;
        for event in &events {
            let Body::RunDismissed(RunDismissed { session }) = event.body else {
                continue;
            };
            let mut host = self.fork()?;
            // A run that was never started has nothing to cancel.
            if host.run_status(session).is_ok() {
                host.take_over(session)?;
                host.send(session, RunCommand::Cancel)
                    .or_else(unless_too_late)?;
                host.carry_run(session)?;
            }
        }
        Ok(events)
    }

    fn lane_spec(&self, entry: &LaneEntry) -> Result<LaneSpec> {
        check_words(
            &format!("brief of lane `{}`", text::line(&entry.id, 64)),
            &entry.brief,
        )?;
        if entry.agent.is_some() {
            self.choose_agent(
                &ConfigTexts::in_tree(&self.repo.root)?.run_settings()?,
                entry.agent.as_deref(),
            )?;
        }
        let name = |text: &String| LaneId::new(&self.redactor.redact(&text::clip(text, 200)));
        Ok(LaneSpec {
            id: name(&entry.id),
            owns: entry
                .owns
                .iter()
                .map(|pattern| self.redactor.redact(pattern))
                .collect(),
            brief: self.store.put_text(&self.redactor.redact(&entry.brief))?,
            after: Vec::from_iter(std::collections::BTreeSet::from_iter(
                entry.after.iter().map(name),
            )),
            agent: entry.agent.clone(),
        })
    }

    fn propose_change(
        &mut self,
        plan: PlanId,
        change: PlanChange,
        words: &str,
    ) -> Result<Proposed> {
        let lanes = match &change {
            PlanChange::Replace(spec) => &spec.lanes[..],
            PlanChange::Add(lane) => std::slice::from_ref(lane),
            PlanChange::Remove(_) | PlanChange::Retry(_) => &[],
        };
        let ids = serde_json::json!(Vec::from_iter(lanes.iter().map(|lane| &lane.id))).to_string();
        let others = Views::of_store(&self.store).select(
            &LANES,
            "id IN (SELECT value FROM json_each(?)) AND plan != ? AND NOT merged",
            &[&ids, plan.as_str()],
        )?;
        let taken = others
            .iter()
            .filter_map(|row| {
                Some((
                    LaneId::new(row["id"].as_str()?),
                    PlanId::new(row["plan"].as_str()?),
                ))
            })
            .collect();
        let earlier = self
            .find_plan(&plan)?
            .and_then(|plan| plan.approval)
            .filter(|_| !matches!(change, PlanChange::Replace(_)));
        let earlier = earlier
            .map(|approval| self.record().text(approval.artifact.hash))
            .transpose()?
            .flatten()
            .unwrap_or_default();
        let has_lanes = !lanes.is_empty();
        let briefs = lanes.iter().map(|lane| lane.brief).collect();
        let doubts = Vec::from_iter(
            lanes
                .iter()
                .flat_map(|lane| &lane.owns)
                .filter_map(|pattern| PathMatcher::doubt(pattern)),
        );
        let summary = self
            .store
            .put_text(&self.redactor.redact(&(earlier + words)))?;
        self.tell_plan(
            &plan,
            Body::PlanProposed(PlanProposed {
                actor: self.actor.clone(),
                plan: plan.clone(),
                change: Fact::new(change),
                briefs,
                summary,
                taken,
            }),
        )?;
        Ok(Proposed {
            plan: self.plan(&plan)?,
            warnings: if has_lanes {
                [doubts, self.lane_warnings()?].concat()
            } else {
                Vec::new()
            },
        })
    }

    /// What would make lanes that started now less than a person expects.
    pub fn lane_warnings(&self) -> Result<Vec<String>> {
        let Some(head) = self.repo.resolve("HEAD")? else {
            return Ok(vec![
                "Lanes start from a commit, and there is none yet.".to_owned(),
            ]);
        };
        let committed = ConfigTexts::in_commit(&self.repo, &head)?.settings(None)?;
        let in_tree = ConfigTexts::in_tree(&self.repo.root)?.settings(None)?;
        let is_unchecked = committed.checks_problem.is_none()
            && committed
                .checks
                .iter()
                .all(|check| !check.at.contains(&CallSite::Final));
        let warnings = [
            is_unchecked.then(|| {
                "No checks are declared, so `completed` will mean only that the agent ended and \
                 stayed inside its paths."
                    .to_owned()
            }),
            committed.checks_problem.as_ref().map(|problem| {
                format!(
                    "The checks are unrunnable, so each lane will wait for you: {}",
                    self.redactor.line(problem, 300)
                )
            }),
            ((&committed.checks, &committed.worktree) != (&in_tree.checks, &in_tree.worktree))
                .then(|| {
                    "Lanes take their checks and [worktree] from the base commit, and yours are \
                     not committed."
                        .to_owned()
                }),
        ];
        let mut behind = Vec::new();
        for plan in Views::of_store(&self.store).select(
            &PLANS,
            "NOT merged AND base != ?",
            &[head.as_str()],
        )? {
            let id = plan["id"].as_str().unwrap_or_default();
            let base = Oid::new(plan["base"].as_str().unwrap_or_default());
            let pinned =
                ConfigTexts::in_commit(&self.repo, &base).and_then(|texts| texts.settings(None));
            behind.extend(
                pinned
                    .is_ok_and(|pinned| pinned.checks != committed.checks)
                    .then(|| {
                        format!(
                            "The checks have changed since {}, the base of the plan {id}. Its \
                             lanes keep the old ones until the work that rests on that base is \
                             merged, as with `lanelog conduct --partial` and `lanelog plan merge`.",
                            base.short()
                        )
                    }),
            );
        }
        Ok(warnings
            .into_iter()
            .flatten()
            .chain(behind)
            .chain(
                committed
                    .worktree
                    .copy
                    .iter()
                    .filter(|file| !self.repo.root.join(file).is_file())
                    .map(|file| {
                        format!(
                            "[worktree] copy names {}, which is no file in your checkout.",
                            text::line(file, 200)
                        )
                    }),
            )
            .chain(crate::worktree::sharing_warnings(
                &committed.worktree,
                &self.repo.root,
            ))
            .collect())
    }

    pub fn add_lane(&mut self, plan: &str, entry: &LaneEntry) -> Result<Proposed> {
        self.propose_change(
            PlanId::new(&self.redactor.line(plan, 200)),
            PlanChange::Add(self.lane_spec(entry)?),
            &describe(entry),
        )
    }

    pub fn add_plan(&mut self, file: PlanFile) -> Result<Proposed> {
        let refuse = |problem: &str| {
            Error::new(ErrorCode::Config, problem).hint("`lanelog schema plan` describes a plan")
        };
        let regenerate = file
            .regenerate
            .checked()
            .map_err(|problem| refuse(&format!("`regenerate`: {problem}")))?;
        if file.lanes.is_empty() {
            return Err(refuse("the plan has no lanes"));
        }
        let commands = regenerate
            .iter()
            .map(|command| format!("regenerate: {}\n", shell_words::join(command)));
        let words: String = file
            .lanes
            .iter()
            .map(describe)
            .chain(file.shared.iter().map(|glob| format!("shared: {glob}\n")))
            .chain(commands)
            .collect();
        let redacted = |words: &Vec<String>| {
            words
                .iter()
                .map(|word| self.redactor.redact(word))
                .collect()
        };
        let shared = SharedFiles {
            globs: redacted(&file.shared),
            regenerate: regenerate.iter().map(redacted).collect(),
        };
        let lanes = file
            .lanes
            .iter()
            .map(|entry| self.lane_spec(entry))
            .collect::<Result<_>>()?;
        self.propose_change(
            PlanId::new(&self.redactor.line(&file.id, 200)),
            PlanChange::Replace(PlanSpec { lanes, shared }),
            &words,
        )
    }

    /// `change` is [`PlanChange::Retry`] or [`PlanChange::Remove`].
    pub fn change_lane(&mut self, lane: &str, change: fn(LaneId) -> PlanChange) -> Result<()> {
        let unknown = || {
            Error::new(
                ErrorCode::NotFound,
                format!("there is no lane `{}`", text::line(lane, 64)),
            )
            .hint("`lanelog view lanes` lists them")
        };
        self.propose_change(
            self.plan_of(lane)?.ok_or_else(unknown)?,
            change(LaneId::new(lane)),
            &format!("without lane {lane}\n\n"),
        )
        .map(drop)
    }

    /// Answers the approval of a plan. `None` if that session is no plan's.
    pub fn answer_for_plan(
        &mut self,
        session: SessionId,
        approval_id: &str,
        decision: Answer,
    ) -> Result<Option<PlanId>> {
        let known = self
            .runtime
            .read(&[Part::Session(session)])?
            .sessions
            .get(&session);
        let Some(plan) = known.and_then(|known| Some(known.plan.as_ref()?.id.clone())) else {
            return Ok(None);
        };
        let approval_id = self.redactor.line(approval_id, 40);
        self.tell_plan(
            &plan,
            Body::ApprovalAnswered(ApprovalAnswered {
                actor: self.actor.clone(),
                approval_id,
                decision,
                feedback: None,
                tree: Digest::default(),
            }),
        )?;
        Ok(Some(plan))
    }
}

/// A brief is indented, so that it cannot pass for another lane's terms.
fn describe(
    LaneEntry {
        id,
        owns,
        brief,
        after,
        agent,
    }: &LaneEntry,
) -> String {
    let after = if after.is_empty() {
        String::new()
    } else {
        format!(", after {}", text::list(after))
    };
    let terms = format!(
        "lane {id} owns {}{after}{}",
        text::list(owns),
        agent
            .as_ref()
            .map(|agent| format!(", with {agent}"))
            .unwrap_or_default()
    );
    format!(
        "{}\n  {}\n\n",
        text::escape(&terms),
        brief.trim().replace('\n', "\n  ")
    )
}
