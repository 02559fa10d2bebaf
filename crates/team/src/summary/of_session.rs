//! The summary of one session, whose content is what its last gate saw.

use std::collections::BTreeSet;

use lanelog_events::store::Query;
use lanelog_events::{Audience, Body, EventType, Oid, Origin, Seq, TurnId, Verdict};
use lanelog_host::Result;
use lanelog_projections::SessionSpan;
use lanelog_replay::gates::{Gate, gates};

use super::of_range::{paths_of, shares};
use super::weigh::{Witness, weigh};
use super::{Share, Subject, Summariser, Summary};
use crate::{Source, Writer};

impl Summariser<'_> {
    pub fn of_session(&mut self, source: Source, session: SessionSpan) -> Result<Summary> {
        let record = source.record();
        let teammate = source.teammate().cloned();
        let reach = Query {
            after: Some(Seq(session.first.0 - 1)),
            until: Some(session.last),
            session: Some(session.id),
            types: vec![EventType::WorkObserved],
        };
        let own_gates = gates(record, reach.clone(), &|_| true)?;
        let is_of_the_whole = |gate: &&Gate| gate.delivery.audience != Audience::Commit;
        let last = own_gates.iter().rfind(is_of_the_whole).or(own_gates.last());
        let tree = last.map(|gate| gate.delivery.tree);
        let files = last
            .into_iter()
            .flat_map(|gate| gate.delivery.files.iter().cloned());
        let files = Vec::from_iter(files);
        let mut witnesses = Vec::new();
        for gate in own_gates {
            record.load(&*gate.delivery)?;
            let judged = gate.delivery.files.iter().filter(|file| {
                let place = files.binary_search_by(|other| other.path.cmp(&file.path));
                place.is_ok_and(|place| files[place].content == file.content)
            });
            let judged = judged.map(|file| file.path.clone()).collect();
            let is_exact = Some(gate.delivery.tree) == tree;
            witnesses.push(Witness {
                gate,
                teammate: teammate.clone(),
                judged,
                is_exact,
            });
        }

        let turns = source.views().internal_queries().turns_of(session.id)?;
        let subject = Subject::Session {
            session: session.id,
            turns: turns.len(),
            teammate: teammate.clone(),
        };
        let mut summary = weigh(
            subject,
            &files.into_iter().map(|file| file.path).collect(),
            &witnesses,
        );
        if turns.last().is_some_and(|turn| turn.verdict.is_none()) {
            let gap = "its last turn has met no gate".to_owned();
            summary.doubt(Verdict::Unverified, gap);
        }
        summary.prompts = self.prompts_of_turns(turns.iter().filter(|_| teammate.is_none()))?;
        let writers = turns.into_iter().map(|turn| Writer {
            origin: Origin::Agent,
            turn: Some(TurnId {
                session: turn.session,
                number: turn.turn,
            }),
            details: Some(turn),
            teammate: teammate.clone(),
        });
        let without_lines = |share| Share {
            lines: None,
            ..share
        };
        summary.shares = shares(writers.collect())
            .into_iter()
            .map(without_lines)
            .collect();

        let mut made = Vec::new();
        for event in record.events(reach)? {
            if let Body::WorkObserved(observed) = event?.body {
                made.extend(
                    observed
                        .stretch
                        .into_iter()
                        .flat_map(|stretch| stretch.commits),
                );
            }
        }
        self.add_ungated(&mut summary, &made)?;
        Ok(summary)
    }

    /// Of those commits that this clone has.
    fn add_ungated(&self, summary: &mut Summary, commits: &[Oid]) -> Result<()> {
        let mut here = Vec::new();
        for commit in commits {
            here.extend(self.repo.resolve(commit.as_str())?);
        }
        let commits = self.commits_with_own_changes(&here)?;
        if commits.is_empty() {
            return Ok(());
        }
        let mut ungated = Vec::from_iter(commits.iter().map(paths_of));
        let paths = BTreeSet::from_iter(
            commits
                .iter()
                .flat_map(|content| content.files.iter().map(|(path, _)| path)),
        );
        summary.unread = self.records.read_each(|source| {
            for gate in gates(source.record(), Query::default(), &|gate| {
                gate.may_cover(&paths)
            })? {
                self.strike_judged(&gate, &commits, &mut ungated);
            }
            Ok(())
        })?;
        summary.ungated = self.name_ungated(&commits, ungated)?;
        Ok(())
    }
}
