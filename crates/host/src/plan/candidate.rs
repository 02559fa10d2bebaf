//! Carries out a candidate's layers, each in a fresh worktree.

use std::collections::BTreeSet;

use lanelog_engine::PathMatcher;
use lanelog_engine::plan::{Candidate, Plan};
use lanelog_events::*;

use crate::config::ConfigTexts;
use crate::files::read_cited;
use crate::gate::GateOptions;
use crate::process::{Limit, is_interrupted};
use crate::run::RunOptions;
use crate::runtime::Claim;
use crate::{Error, ErrorCode, Host, Result};

/// What a layer saw, and the output behind that.
pub(super) type Seen = (LayerSeen, Option<TextRef>);

/// One layer's work.
pub(super) struct Site<'a> {
    pub plan: &'a Plan,
    pub candidate: &'a Candidate,
    /// As they are in the base, so that no lane has a say in them.
    pub texts: ConfigTexts,
    pub settings: Fact<Settings>,
}

impl Host {
    /// Goes on from the first layer that is not on record.
    pub(super) fn build_candidate(&mut self, id: &PlanId, options: &RunOptions) -> Result<()> {
        let _building = Claim::wait(
            &self.store,
            &format!("candidate-{}", id.session()),
            Limit::new(Millis::DAY, None),
            &self.stop,
        )?;
        loop {
            let plan = self.plan(id)?;
            let Some((candidate, name)) = plan
                .candidate
                .as_ref()
                .and_then(|candidate| Some((candidate, candidate.next_layer()?)))
            else {
                return Ok(());
            };
            if self.is_halted() {
                return Err(Error::interrupted());
            }
            let (seen, output) = match self.carry_layer(&plan, candidate, name, options) {
                Err(error) if error.code == ErrorCode::Interrupted || is_interrupted() => {
                    return Err(Error::interrupted());
                }
                seen => seen.unwrap_or_else(|error| {
                    (
                        LayerSeen::Unrunnable(self.redactor.line(&error.message, 1000)),
                        None,
                    )
                }),
            };
            self.tell_plan(
                id,
                Body::LayerObserved(LayerObserved {
                    name,
                    candidate: candidate.asked,
                    seen,
                    output,
                }),
            )?;
        }
    }

    fn carry_layer(
        &mut self,
        plan: &Plan,
        candidate: &Candidate,
        name: LayerName,
        options: &RunOptions,
    ) -> Result<Seen> {
        let texts = ConfigTexts::in_commit(&self.repo, &candidate.request.base)?;
        let site = Site {
            plan,
            candidate,
            settings: Fact::new(texts.redacted_settings(&self.key, &self.redactor)?),
            texts,
        };
        match name {
            LayerName::Construction => self.on_site(&site, |host| host.construct(&site)),
            LayerName::Checks => self.on_site(&site, |host| {
                host.ready(false).and_then(|()| host.gate_candidate(&site))
            }),
            LayerName::CleanRun => self.clean_run(&site),
            LayerName::Reader => self.read_tests(&site, options),
        }
    }

    /// Does some work in a worktree of the candidate, which goes afterwards. Its branch keeps the commit.
    pub(super) fn on_site(
        &mut self,
        site: &Site,
        work: impl FnOnce(&mut Self) -> Result<Seen>,
    ) -> Result<Seen> {
        let mut host = self.fork()?;
        let name = format!("{}-candidate", site.plan.id);
        let start = site
            .candidate
            .commit
            .as_ref()
            .unwrap_or(&site.candidate.request.base);
        let berth = host.moor(
            &name,
            &format!("{name}-{}", site.candidate.asked),
            start,
            &site.settings,
        )?;
        std::mem::swap(&mut self.observer, &mut host.observer);
        let seen = work(&mut host);
        std::mem::swap(&mut self.observer, &mut host.observer);
        if host.is_prepared {
            host.tear_down();
        }
        let _ = std::fs::remove_dir_all(berth.folder);
        let _removing = Claim::wait(
            &self.store,
            "worktrees",
            Limit::new(Millis::DAY, None),
            &self.stop,
        )?;
        self.repo.remove_worktree(&host.repo.root).and(seen)
    }

    pub(super) fn ready(&mut self, is_clean: bool) -> Result<()> {
        self.is_prepared = true;
        self.prepare(is_clean)?.failure.map_or(Ok(()), |failure| {
            Err(Error::new(ErrorCode::Config, failure))
        })
    }

    /// The lanes whose own commits touch any of these files.
    fn authors(&self, lanes: &[(LaneId, Option<Oid>)], files: &[RepoPath]) -> Result<Vec<LaneId>> {
        let mut authors = Vec::new();
        for (lane, commit) in lanes
            .iter()
            .filter_map(|(lane, commit)| Some((lane, commit.as_ref()?)))
        {
            let deltas = self.repo.deltas(&Oid::new(&format!("{commit}^")), commit)?;
            let mut paths = deltas
                .iter()
                .flat_map(|delta| delta.renamed_from.iter().chain([&delta.path]));
            authors.extend(paths.any(|path| files.contains(path)).then(|| lane.clone()));
        }
        Ok(authors)
    }

    fn construct(&mut self, site: &Site) -> Result<Seen> {
        let CandidateRequested {
            lanes,
            merged,
            conflicted,
            ..
        } = &site.candidate.request;
        let SharedFiles { globs, regenerate } = &site.plan.shared;
        let branch = self
            .moored
            .as_ref()
            .map(|moored| moored.berth.branch.clone())
            .unwrap_or_default();
        let shared = PathMatcher::of(globs);
        let is_settled = |path: &RepoPath| !regenerate.is_empty() && shared.matches(path);
        let mut conflicts = Vec::new();
        if let Some(commit) = merged {
            let mut files = self.repo.merge(
                &branch,
                commit,
                &format!("Merge plan {}", site.plan.id),
                &is_settled,
            )?;
            let has_markers = |path: &&RepoPath| {
                read_cited(&self.repo.root, path)
                    .bytes()
                    .is_some_and(|bytes| {
                        bytes.split(|byte| *byte == b'\n').any(|line| {
                            line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> ")
                        })
                    })
            };
            files.extend(conflicted.iter().filter(has_markers).cloned());
            conflicts.extend((!files.is_empty()).then_some(Conflict {
                lanes: Vec::new(),
                files,
            }));
        }
        for (index, (lane, commit)) in lanes.iter().enumerate().filter(|_| merged.is_none()) {
            let Some(commit) = commit else { continue };
            let files =
                self.repo
                    .merge(&branch, commit, &format!("Merge lane {lane}"), &is_settled)?;
            if !files.is_empty() {
                conflicts.push(Conflict {
                    lanes: [self.authors(&lanes[..index], &files)?, vec![lane.clone()]].concat(),
                    files,
                });
            }
        }
        let mut failure = None;
        let mut output = None;
        if conflicts.is_empty() && !regenerate.is_empty() {
            self.ready(false)?;
            for command in regenerate {
                let (ending, text) = self.chore(command, true)?;
                failure = ending.map(|(ending, _)| (text::line(&command.join(" "), 100), ending));
                output = Some(text);
                if failure.is_some() {
                    break;
                }
            }
            let status = self.repo.status()?;
            self.repo.commit_files(
                &branch,
                &Vec::from_iter(status.entries.keys().filter(|path| shared.matches(path))),
                "Regenerate shared files",
            )?;
        }
        Ok((
            LayerSeen::Built {
                commit: self.repo.commit("HEAD")?,
                conflicts,
                regenerate: failure,
            },
            output,
        ))
    }

    fn gate_candidate(&mut self, site: &Site) -> Result<Seen> {
        let options = GateOptions::new(Scope::Candidate(site.candidate.request.base.clone()));
        let settings = (site.settings.clone(), SettingsOrigin::Run);
        let events = self.gate_for(options, settings, (Audience::Person, Via::Command), None)?;
        let (event, delivery) = events
            .iter()
            .find_map(Event::delivery)
            .expect("a gate that ends without an error has delivered");
        let ground = |finding: &Finding| {
            let what = if finding.kind == Kind::Check {
                format!("check {}", finding.rule)
            } else {
                format!(
                    "{} at {}",
                    finding.rule,
                    finding.place().unwrap_or_default()
                )
            };
            text::line(&format!("{what}: {}", finding.message), 300)
        };
        let grounds = BTreeSet::from_iter(delivery.blockers().take(10).map(ground))
            .into_iter()
            .chain(delivery.gaps())
            .collect();
        Ok((
            LayerSeen::Gated {
                delivery: event.seq,
                verdict: delivery.verdict,
                checks: delivery.checks.overall,
                grounds,
            },
            None,
        ))
    }
}
