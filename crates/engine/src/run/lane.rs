//! What makes a run a lane: what its agent is told, the evidence of its checks, and how it stands.

use lanelog_events::{
    AgentEnding, AgentFinished, Body, CallSite, CheckName, Checks, Closure, Finding, LaneChanged,
    LaneChecked, LaneId, LaneState, LaneTerms, Passage, RunTerms, Seq, Stage, Surface, Timestamp,
    Verdict, text,
};

use super::closure::witnessed;
use super::{Next, Run};

/// The file that holds a check's output. `asked` is the event that opened its gate.
pub fn log_path(lane: &LaneTerms, asked: Seq, index: usize, check: &CheckName) -> String {
    let name = check.as_str().replace(
        |letter: char| !letter.is_ascii_alphanumeric() && !"._-".contains(letter),
        "-",
    );
    format!("{}/{asked}/{}.check-{index}-{name}.log", lane.logs, lane.id)
}

/// The terms of work in a worktree of lanelog's.
/// A brief promises what its checks measure, so they go with it.
pub(super) fn ground_rules(terms: &RunTerms) -> Option<Passage> {
    let mut lines = vec![
        "You work in a git worktree of your own. lanelog makes the commit: do not run git add, \
         commit, stash, restore or mv."
            .to_owned(),
    ];
    if let Some(LaneTerms { owns, shared, .. }) = &terms.lane {
        lines.push(format!(
            "Change only these paths: {}.",
            text::list(owns.iter().chain(shared))
        ));
        let checks = terms
            .settings
            .checks
            .iter()
            .filter(|check| check.at.contains(&CallSite::Final));
        lines.extend(checks.map(|check| {
            format!(
                "The check `{}` must pass: {}",
                check.name,
                text::line(&check.command.join(" "), 400)
            )
        }));
    }
    terms
        .workplace
        .berth
        .as_ref()
        .map(|_| Passage::Terms(lines.join("\n")))
}

impl Run {
    fn why_parked(&self, id: &LaneId) -> String {
        let Some((_, delivery)) = self.delivery.as_ref().filter(|_| self.question.is_none()) else {
            return format!(
                "lane {id} has a question: {}",
                text::line(self.question.as_deref().unwrap_or_default(), 500)
            );
        };
        let places = |wanted: &dyn Fn(Surface) -> bool, show: fn(&Finding) -> String| {
            let mut shown = Vec::from_iter(
                delivery
                    .blockers()
                    .filter(|finding| wanted(finding.surface))
                    .map(show),
            );
            shown.dedup();
            Some(text::sample(&shown, 10)).filter(|shown| !shown.is_empty())
        };
        let place = |finding: &Finding| finding.place().unwrap_or(finding.rule.clone());
        let mut for_person =
            Vec::from_iter(delivery.for_a_person().map(|finding| match &finding.path {
                Some(path) => format!("{} in {path}", finding.rule),
                None => finding.rule.clone(),
            }));
        for_person.dedup();
        let reasons = [
            (!for_person.is_empty())
                .then(|| format!("needs a person: {}", text::sample(&for_person, 5))),
            places(&|surface| surface == Surface::FailedChecks, |finding| {
                finding.rule.clone()
            })
            .map(|names| format!("failed its lane checks: {names}")),
            places(&|surface| surface == Surface::OwnedPaths, place)
                .map(|paths| format!("wrote outside its owned paths: {paths}")),
            places(
                &|surface| {
                    !matches!(
                        surface,
                        Surface::FailedChecks | Surface::OwnedPaths | Surface::HiddenFailures
                    )
                },
                place,
            )
            .map(|places| format!("has blockers at {places}")),
            Some(delivery.gaps().join("; "))
                .filter(|gaps| !gaps.is_empty() && delivery.verdict != Verdict::Pass)
                .map(|gaps| format!("is unrunnable: {gaps}")),
            match self.lack() {
                Some(lack) => Some(format!("cannot deliver it all: {lack}")),
                None => delivery
                    .files
                    .is_empty()
                    .then(|| "made no change at all".to_owned()),
            },
        ];
        let reasons = Vec::from_iter(reasons.into_iter().flatten());
        format!(
            "lane {id} {}",
            if reasons.is_empty() {
                "undid files that its worktree was prepared with".to_owned()
            } else {
                reasons.join("; and ")
            }
        )
    }
}

impl Next<'_> {
    pub(super) fn record_evidence(&mut self, checks: &Checks, asked: (Seq, Timestamp)) {
        let Some(lane) = self.run.terms.lane.clone() else {
            return;
        };
        let checks = witnessed(Some(checks), |index, name, _| {
            log_path(&lane, asked.0, index, name)
        });
        self.decide(Body::LaneChecked(LaneChecked {
            lane: lane.id,
            manifest_path: lane.manifest_path,
            started_at: asked.1,
            checks,
        }));
    }

    /// Says how the lane stands, if that has changed. A pending lane's task waits for a conductor.
    pub(super) fn report_lane(&mut self) {
        let (Some(lane), run, input) = (&self.run.terms.lane, &self.run, &self.scene.input.body)
        else {
            return;
        };
        let checks = run
            .delivery
            .as_ref()
            .map(|(_, delivery)| delivery.checks.overall);
        let result = run.result.as_ref().filter(|_| run.stage == Stage::Done);
        let login = if let Body::AgentFinished(AgentFinished {
            ending: AgentEnding::LoginExpired(words),
            ..
        }) = input
        {
            Some(words)
        } else {
            None
        };
        let is_answered = matches!(input, Body::ApprovalAnswered(_) | Body::InputSupplied(_))
            && !run.is_settling();
        let goes_on = self
            .scene
            .session
            .rules
            .internal_wording("carries it on", "continues it");
        let (state, reason) = match (result, login) {
            (Some(result), _) if result.closure == Closure::Success => (
                LaneState::Completed,
                result
                    .reason
                    .clone()
                    .or(checks.map(|checks| match run.lack() {
                        Some(lack) => format!("checks {checks}, but {lack}"),
                        None => format!("checks {checks}"),
                    })),
            ),
            (Some(result), _) => (LaneState::Failed, result.reason.clone()),
            (_, Some(words)) if !run.is_settling() => (
                LaneState::Pending,
                Some(format!("its agent is not logged in: {words}")),
            ),
            _ if is_answered => (
                LaneState::Pending,
                Some(format!("answered; `lanelog conduct` {goes_on}")),
            ),
            _ if run.approval.is_some() || run.question.is_some() && !run.is_settling() => {
                (LaneState::WaitingApproval, Some(run.why_parked(&lane.id)))
            }
            _ if run.is_settling() => return,
            _ if run.is_interrupted => (
                LaneState::Pending,
                Some(format!("interrupted; `lanelog conduct` {goes_on}")),
            ),
            _ if run.stage == Stage::Idle => return,
            _ => (LaneState::Running, None),
        };
        if run.lane_state != Some(state) {
            self.decide(Body::LaneChanged(LaneChanged {
                plan: lane.plan.clone(),
                lane: lane.id.clone(),
                state,
                reason,
                session: Some(self.scene.input.session),
                commit: result.and_then(|result| result.deliverable.commit.clone()),
                checks,
                logged_out: login.is_some(),
                awaits_commit: result.is_some() && run.offers_retry(),
            }));
        }
    }
}
