//! The commands that change a plan.

use std::collections::BTreeSet;

use lanelog_engine::PathMatcher;
use lanelog_engine::internal::{MOST_LANES, taken_lane_ids};
use lanelog_engine::plan::Plan;
use lanelog_events::{
    Body, Fact, LaneId, LaneSpec, PlanChange, PlanProposed, PlanSpec, SharedFiles, text,
};

use super::{PlanHandle, lane_warnings};
use crate::config::{LaneEntry, PlanFile};
use crate::recorder::load_plans;
use crate::run::{check_words, choose_agent};
use crate::{Error, ErrorCode, Result};

/// What came of a command that changes a plan.
pub struct Proposed {
    pub plan: Plan,
    pub warnings: Vec<String>,
}

impl PlanHandle<'_> {
    pub fn add_lane(&mut self, entry: &LaneEntry) -> Result<Proposed> {
        self.propose(PlanChange::Add(self.lane_spec(entry)?), &describe(entry))
    }

    pub fn replace(&mut self, mut file: PlanFile) -> Result<Proposed> {
        // One too many is enough for the engine to refuse it, and each brief costs a sync.
        file.lanes.truncate(MOST_LANES + 1);
        let refuse = |problem: &str| {
            Error::new(ErrorCode::Config, problem).hint("`lanelog schema plan` describes a plan")
        };
        let regenerate = file.regenerate.checked();
        let regenerate =
            regenerate.map_err(|problem| refuse(&format!("`regenerate`: {problem}")))?;
        if file.lanes.is_empty() {
            return Err(refuse("the plan has no lanes"));
        }
        let mut words: String = file.lanes.iter().map(describe).collect();
        for glob in &file.shared {
            words += &format!("shared: {glob}\n");
        }
        for command in &regenerate {
            words += &format!("regenerate: {}\n", shell_words::join(command));
        }
        let shared = SharedFiles {
            globs: self.redacted(&file.shared),
            regenerate: regenerate
                .iter()
                .map(|command| self.redacted(command))
                .collect(),
        };
        let lanes = file
            .lanes
            .iter()
            .map(|entry| self.lane_spec(entry))
            .collect::<Result<_>>()?;
        self.propose(PlanChange::Replace(PlanSpec { lanes, shared }), &words)
    }

    fn redacted(&self, words: &[String]) -> Vec<String> {
        words
            .iter()
            .map(|word| self.workspace.redactor.redact(word))
            .collect()
    }

    fn lane_spec(&self, entry: &LaneEntry) -> Result<LaneSpec> {
        let workspace = self.workspace;
        check_words(
            &format!("brief of lane `{}`", text::line(&entry.id, 64)),
            &entry.brief,
        )?;
        if let Some(agent) = &entry.agent {
            choose_agent(workspace, &workspace.run_settings()?, Some(agent))?;
        }
        let id = |name: &String| LaneId::new(&workspace.redactor.redact(&text::clip(name, 200)));
        let after: BTreeSet<LaneId> = entry.after.iter().map(id).collect();
        Ok(LaneSpec {
            id: id(&entry.id),
            owns: self.redacted(&entry.owns),
            brief: workspace.keep_text(&entry.brief)?,
            after: after.into_iter().collect(),
            agent: entry.agent.clone(),
        })
    }

    /// `words` describe the change to the person who may be asked about it.
    pub fn propose(&mut self, change: PlanChange, words: &str) -> Result<Proposed> {
        let workspace = self.workspace;
        let lanes = match &change {
            PlanChange::Replace(spec) => spec.lanes.clone(),
            PlanChange::Add(lane) => vec![lane.clone()],
            PlanChange::Remove(_) | PlanChange::Retry(_) => Vec::new(),
        };
        // A change that is no whole plan adds to what waits for approval already.
        let waiting = self.find()?.and_then(|plan| plan.approval);
        let earlier_words = match waiting {
            Some(approval) if !matches!(change, PlanChange::Replace(_)) => workspace
                .record()
                .text(approval.artifact.hash)?
                .unwrap_or_default(),
            _ => String::new(),
        };
        let proposed = PlanProposed {
            actor: workspace.actor.clone(),
            plan: self.id.clone(),
            change: Fact::new(change),
            briefs: lanes.iter().map(|lane| lane.brief).collect(),
            summary: workspace.keep_text(&(earlier_words + words))?,
            taken: Vec::new(),
        };
        self.recorder.read_every_session()?;
        self.tell_with(Box::new(|state| {
            // Only for a draft that came in this very moment. The others have been loaded.
            let _ = load_plans(workspace.record(), state);
            let taken = taken_lane_ids(state, &proposed.plan, &lanes);
            Body::PlanProposed(PlanProposed { taken, ..proposed })
        }))?;

        let patterns = lanes.iter().flat_map(|lane| &lane.owns);
        let mut warnings: Vec<String> = patterns
            .filter_map(|pattern| PathMatcher::doubt(pattern))
            .collect();
        if !lanes.is_empty() {
            warnings.extend(lane_warnings(workspace, self.recorder)?);
        }
        Ok(Proposed {
            plan: self.plan()?,
            warnings,
        })
    }
}

/// A brief is indented, so that it cannot pass for another lane's terms.
fn describe(entry: &LaneEntry) -> String {
    let mut terms = format!("lane {} owns {}", entry.id, text::list(&entry.owns));
    if !entry.after.is_empty() {
        terms += &format!(", after {}", text::list(&entry.after));
    }
    if let Some(agent) = &entry.agent {
        terms += &format!(", with {agent}");
    }
    format!(
        "{}\n  {}\n\n",
        text::escape(&terms),
        entry.brief.trim().replace('\n', "\n  ")
    )
}
