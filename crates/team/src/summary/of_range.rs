//! The summary of some commits, from every record that has a gate of their content.

use std::collections::{BTreeMap, BTreeSet};

use lanelog_events::store::{Query, Record};
use lanelog_events::{Digest, Oid, Origin, RepoPath, Verdict, text};
use lanelog_host::client::internal::{TraceText, shared_lines};
use lanelog_host::{CommitContent, ErrorCode, Result};
use lanelog_projections::CandidateRow;
use lanelog_projections::internal::TurnRow;
use lanelog_replay::commit::Commit;
use lanelog_replay::gates::{Gate, gates};
use lanelog_system::git::{Blob, Objects};

use super::owed::weigh_owed_checks;
use super::weigh::{Witness, weigh, weigh_layers};
use super::{Prompts, Share, Subject, Summariser, Summary, Ungated};
use crate::Writer;

impl Summariser<'_> {
    /// Of what `head` adds since its merge base with `base`.
    pub fn of_range(&mut self, base: &Oid, head: &Oid) -> Result<Summary> {
        let settings = self.client.internal_host().internal_settings_at(base);
        let fork = self
            .repo
            .ask(&["merge-base", base.as_str(), head.as_str()])?;
        let base = fork.as_deref().map_or(base.clone(), Oid::new);
        let oids = self
            .repo
            .internal_range(&format!("{base}..{head}"))?
            .unwrap_or_default();
        let whole = self
            .repo
            .internal_content_since(Some(base.clone()), head.clone())?;
        let commits = self.commits_with_own_changes(&oids)?;
        let contents = commits.iter().chain([&whole]);
        let paths = BTreeSet::from_iter(
            contents.flat_map(|content| content.files.iter().map(|(path, _)| path)),
        );

        let mut witnesses = Vec::new();
        let mut seen = BTreeSet::new();
        let mut ungated = Vec::from_iter(commits.iter().map(paths_of));
        let mut trees = BTreeMap::new();
        let unread = self.records.read_each(|source| {
            let may_bear =
                |gate: &Gate| gate.may_cover(&paths) || gate.delivery.head.as_ref() == Some(head);
            for gate in gates(source.record(), Query::default(), &may_bear)? {
                if !seen.insert((gate.session, gate.seq, gate.at)) {
                    continue;
                }
                let saw_commit = self.strike_judged(&gate, &commits, &mut ungated);
                let judged = self
                    .judged(&gate, &whole, &|_, _| false)
                    .unwrap_or_default();
                let is_at_head = gate.delivery.head.as_ref() == Some(head);
                let has_bearing = saw_commit || !judged.is_empty();
                let is_exact =
                    (has_bearing || is_at_head) && self.is_exact(&gate, head, &mut trees);
                if has_bearing || is_exact {
                    source.record().load(&*gate.delivery)?;
                    let teammate = source.teammate().cloned();
                    witnesses.push(Witness {
                        gate,
                        teammate,
                        judged,
                        is_exact,
                    });
                }
            }
            Ok(())
        })?;

        let subject = Subject::Range {
            base: base.clone(),
            head: head.clone(),
            commits: oids.len(),
            files: whole.files.len(),
        };
        let files = paths_of(&whole);
        let mut summary = weigh(subject, &files, &witnesses);
        match settings {
            Ok(settings) => weigh_owed_checks(&mut summary, &settings, &files, &witnesses),
            Err(error) => summary.doubt(Verdict::Unverified, error.message),
        }
        summary.unread = unread;
        summary.ungated = self.name_ungated(&commits, ungated)?;
        let writers = self.writers_of_added_lines(&base, head)?;
        summary.prompts = self.prompts_of(&writers)?;
        summary.shares = shares(writers);
        Ok(summary)
    }

    /// A plan's candidate also stands or falls with its layers.
    pub fn of_candidate(&mut self, candidate: &CandidateRow, commit: &Oid) -> Result<Summary> {
        let base = self.repo.commit(candidate.base.as_str())?;
        let mut summary = self.of_range(&base, commit)?;
        weigh_layers(&mut summary, candidate);
        Ok(summary)
    }

    /// A merge of the base into a branch counts only for what it changed itself.
    pub(super) fn commits_with_own_changes(&self, oids: &[Oid]) -> Result<Vec<CommitContent>> {
        let mut contents = Vec::new();
        for commit in self.repo.commits(oids)? {
            let mut content = self.repo.commit_content(commit.oid.as_str())?;
            let own = BTreeSet::from_iter(commit.deltas.iter().map(|delta| &delta.path));
            content.files.retain(|(path, _)| own.contains(path));
            contents.push(content);
        }
        Ok(contents)
    }

    fn judged(
        &self,
        gate: &Gate,
        content: &CommitContent,
        is_between: &dyn Fn(&Oid, &Oid) -> bool,
    ) -> Option<BTreeSet<RepoPath>> {
        gate.judged(&Commit {
            files: &content.files,
            is_between,
            rebased: &|path, base| self.repo.rebased(content, path, base).unwrap_or_default(),
        })
    }

    /// Takes what a gate has judged off each commit's ungated files. Returns whether there was any.
    pub(super) fn strike_judged(
        &self,
        gate: &Gate,
        commits: &[CommitContent],
        ungated: &mut [BTreeSet<RepoPath>],
    ) -> bool {
        let mut has_judged = false;
        for (content, ungated) in commits.iter().zip(ungated) {
            // Git is asked no more than is needed. An override is told whatever else saw the commit.
            if !ungated.is_empty() || gate.overridden.is_some() {
                let is_between =
                    |base: &Oid, head: &Oid| self.repo.is_between(&content.oid, base, head);
                let judged = self.judged(gate, content, &is_between).unwrap_or_default();
                has_judged |= !judged.is_empty();
                ungated.retain(|path| !judged.contains(path));
            }
        }
        has_judged
    }

    pub(super) fn name_ungated(
        &self,
        commits: &[CommitContent],
        ungated: Vec<BTreeSet<RepoPath>>,
    ) -> Result<Vec<Ungated>> {
        let mut named = Vec::new();
        for (content, files) in commits
            .iter()
            .zip(ungated)
            .filter(|(_, files)| !files.is_empty())
        {
            let message = self
                .team
                .repo
                .messages(std::slice::from_ref(&content.oid))?
                .pop();
            let message = message.map(|(_, message)| message).unwrap_or_default();
            let subject = String::from_utf8_lossy(&message);
            named.push(Ungated {
                commit: content.oid.clone(),
                subject: text::line(subject.lines().next().unwrap_or_default(), 100),
                files: Vec::from_iter(files),
            });
        }
        Ok(named)
    }

    /// `trees` keeps what the content is called from each `HEAD`, since many gates share one.
    fn is_exact(
        &self,
        gate: &Gate,
        commit: &Oid,
        trees: &mut BTreeMap<Oid, Option<Digest>>,
    ) -> bool {
        let delivery = &gate.delivery;
        let Some(head) = &delivery.head else {
            return false;
        };
        let known = |oid: &Oid| self.repo.resolve(oid.as_str()).ok().flatten();
        let tree = trees
            .entry(head.clone())
            .or_insert_with(|| self.repo.internal_tree_digest(&known(head)?, commit).ok());
        if let Some(tree) = tree {
            return *tree == delivery.tree;
        }
        // Its `HEAD` is gone, as after a squash. A gate of a range names all that differs from its base.
        let base = delivery
            .base
            .as_ref()
            .filter(|_| gate.is_of_range)
            .and_then(known);
        let content = base.and_then(|base| {
            self.repo
                .internal_content_since(Some(base), commit.clone())
                .ok()
        });
        content.is_some_and(|content| {
            let commit = Commit {
                files: &content.files,
                is_between: &|_, _| false,
                rebased: &|_, _| Vec::new(),
            };
            let judged = gate.judged(&commit).unwrap_or_default();
            judged.len() == content.files.len() && judged.len() == delivery.files.len()
        })
    }

    fn writers_of_added_lines(&mut self, base: &Oid, head: &Oid) -> Result<Vec<Writer>> {
        let mut objects = Objects::new(&self.team.repo);
        let mut added = Vec::new();
        for delta in self.repo.deltas(base, head)? {
            let path = &delta.path;
            let mut text_of = |blob: Option<&Blob>| -> Result<Vec<u8>> {
                let found = blob.map(|blob| objects.as_seen(path, blob)).transpose()?;
                Ok(found
                    .and_then(|found| found.bytes().map(<[u8]>::to_vec))
                    .unwrap_or_default())
            };
            let before = text_of(delta.before.first())?;
            let after = text_of(delta.after.as_ref())?;
            let own = match self.client.execute(TraceText {
                path,
                content: after.clone(),
            }) {
                // It is binary, or too large.
                Err(error) if error.code == ErrorCode::Usage => continue,
                own => own?,
            };
            let lines = |text| Vec::from_iter(<[u8]>::split_inclusive(text, |byte| *byte == b'\n'));
            let shared = shared_lines(&lines(&before), &lines(&after));
            let kept = BTreeSet::from_iter(shared.into_iter().flat_map(|(_, lines)| lines));
            let writers = self
                .team
                .writers(self.records, path, Some(head), &own)?
                .into_iter();
            added.extend(
                writers
                    .enumerate()
                    .filter(|(line, _)| !kept.contains(line))
                    .map(|(_, writer)| writer),
            );
        }
        Ok(added)
    }

    fn prompts_of(&self, writers: &[Writer]) -> Result<Vec<String>> {
        let own = writers.iter().filter(|writer| writer.teammate.is_none());
        self.prompts_of_turns(own.filter_map(|writer| writer.details.as_ref()))
    }

    pub(super) fn prompts_of_turns<'t>(
        &self,
        turns: impl Iterator<Item = &'t TurnRow>,
    ) -> Result<Vec<String>> {
        let turns = turns.filter(|_| self.prompts == Prompts::Shown);
        let mut requests = Vec::from_iter(BTreeSet::from_iter(
            turns.filter_map(|turn| Some((turn.at, turn.request?))),
        ));
        requests.dedup_by_key(|(_, request)| *request);
        let record: &dyn Record = &self.team.store;
        let mut prompts = Vec::new();
        for (_, request) in requests {
            prompts.extend(record.text(request)?);
        }
        Ok(prompts)
    }
}

pub(super) fn paths_of(content: &CommitContent) -> BTreeSet<RepoPath> {
    content.files.iter().map(|(path, _)| path.clone()).collect()
}

/// The largest first. Each writer stands for one line.
pub(super) fn shares(writers: Vec<Writer>) -> Vec<Share> {
    let mut by_writer = BTreeMap::new();
    for writer in writers {
        let (agent, model) = writer
            .details
            .map(|turn| (turn.agent, turn.model))
            .unwrap_or_default();
        let clone = writer.teammate.as_ref().map(|teammate| teammate.clone);
        let share = Share {
            origin: writer.origin,
            agent: agent.clone(),
            model: model.clone(),
            teammate: writer.teammate,
            lines: None,
            turns: 0,
        };
        let (share, turns) = by_writer
            .entry((writer.origin, agent, model, clone))
            .or_insert((share, BTreeSet::new()));
        *share.lines.get_or_insert(0) += 1;
        turns.extend(writer.turn);
        share.turns = turns.len();
    }
    let mut shares = Vec::from_iter(by_writer.into_values().map(|(share, _)| share));
    shares.sort_by_key(|share| {
        (
            share.origin == Origin::Unknown,
            std::cmp::Reverse(share.lines),
        )
    });
    shares
}
