//! `blame`.

use std::collections::BTreeMap;

use lanelog_events::store::Record;
use lanelog_events::{Origin, RepoPath, SessionId, Verdict, text};
use lanelog_host::client::Client;
use lanelog_host::client::internal::{Blame, RedactTraced, TraceLines};
use lanelog_host::{Error, ErrorCode, Result};
use lanelog_projections::internal::TurnRow;
use lanelog_team::{Teammate, Writer};
use serde::Serialize;

use super::args::BlameArgs;
use crate::context::Context;
use crate::output::{Exit, Format, Output, bold, dim, local_time, plain, toned};
use crate::pager::paged;
use crate::reader::{repo_path, split_line};

const WORDS_SHOWN: usize = 200;

#[derive(Serialize)]
pub struct Row {
    line: usize,
    origin: Origin,
    session: Option<SessionId>,
    turn: Option<u32>,
    agent: Option<String>,
    model: Option<String>,
    verdict: Option<Verdict>,
    /// Whose record tells of it, unless that is this clone's.
    #[serde(skip_serializing_if = "Option::is_none")]
    teammate: Option<Teammate>,
    #[serde(skip)]
    details: Option<TurnRow>,
}

/// Some lines of a file, each with who wrote it.
pub struct Traced {
    client: Client,
    path: RepoPath,
    blame: Blame,
    pub rows: Vec<Row>,
}

pub fn blame(args: BlameArgs, context: &Context, out: &mut Output) -> Result<Exit> {
    let (file, line) = split_line(&args.place);
    let mut traced = Traced::of(repo_path(file)?, line, context)?;
    if out.format == Format::Text {
        paged(out, |out| traced.print(out))?;
    } else {
        out.rows(&traced.rows, |_| {});
    }
    Ok(Exit::Passed)
}

pub fn explain_line(path: RepoPath, line: usize, context: &Context) -> Result<Traced> {
    Traced::of(path, Some(line), context)
}

impl Traced {
    fn of(path: RepoPath, only: Option<usize>, context: &Context) -> Result<Self> {
        let mut client = context.quiet_client(None)?;
        let blame = client.execute(TraceLines { path: &path })?;
        let length = blame.lines.len();
        if let Some(line) = only.filter(|line| !(1..=length).contains(line)) {
            let problem = format!(
                "{path} has no line {line}: it has {}",
                text::count(length, "line")
            );
            return Err(Error::new(ErrorCode::NotFound, problem).hint("lines count from 1"));
        }
        let writers = context
            .team()?
            .writers(&context.records()?, &path, None, &blame)?;
        let row = |line: usize| {
            let Writer {
                origin,
                turn,
                details,
                teammate,
            } = writers[line - 1].clone();
            Row {
                line,
                origin,
                session: turn.map(|turn| turn.session),
                turn: turn.map(|turn| turn.number),
                agent: details.as_ref().and_then(|turn| turn.agent.clone()),
                model: details.as_ref().and_then(|turn| turn.model.clone()),
                verdict: details.as_ref().and_then(|turn| turn.verdict),
                teammate,
                details,
            }
        };
        let rows = only
            .map_or(1..=length, |line| line..=line)
            .map(row)
            .collect();
        Ok(Self {
            client,
            path,
            blame,
            rows,
        })
    }

    pub fn print(&mut self, out: &mut Output) -> Result<()> {
        let content = self.client.execute(RedactTraced {
            path: &self.path,
            blame: &self.blame,
        })?;
        let content = Vec::from_iter(content.lines());
        let cells = |row: &Row| {
            let turn = row
                .session
                .zip(row.turn)
                .map(|(session, turn)| format!("{session} #{turn}"));
            let writer = row.agent.as_deref().unwrap_or(row.origin.word());
            vec![
                dim(row.line),
                if row.origin == Origin::Unknown {
                    dim(writer)
                } else {
                    plain(writer)
                },
                dim(turn
                    .or(row
                        .teammate
                        .as_ref()
                        .map(|teammate| format!("clone {}", teammate.clone)))
                    .unwrap_or_default()),
                row.verdict
                    .map_or(plain(""), |verdict| toned(verdict, verdict)),
                plain(text::visible(content.get(row.line - 1).unwrap_or(&""))),
            ]
        };
        out.table("", self.rows.iter().map(cells).collect());
        let told = self
            .rows
            .iter()
            .filter_map(|row| Some((row.details.as_ref()?, row.teammate.as_ref())));
        let turns = BTreeMap::from_iter(
            told.map(|(turn, teammate)| ((turn.at, turn.session, turn.turn), (turn, teammate))),
        );
        for (turn, teammate) in turns.into_values() {
            print_turn(out, self.client.internal_host().record(), turn, teammate)?;
        }
        if self.rows.iter().any(|row| row.origin == Origin::Unknown) {
            out.line([dim("\nunknown: written before lanelog's record began, in another clone, or in a turn that was interrupted or overlapped another.")]);
        }
        Ok(())
    }
}

fn print_turn(
    out: &mut Output,
    record: &dyn Record,
    turn: &TurnRow,
    teammate: Option<&Teammate>,
) -> Result<()> {
    let who = text::list(turn.agent.iter().chain(&turn.model));
    out.line([
        bold(format!("\n{} #{}", turn.session, turn.turn)),
        plain(format!("  {who}")),
        dim(format!("  {}", local_time(turn.at))),
    ]);
    let asked = turn
        .request
        .map(|request| record.text(request))
        .transpose()?
        .flatten();
    let asked = asked.map_or("(not recorded, or purged)".to_owned(), |asked| {
        text::line(&asked, WORDS_SHOWN)
    });
    match teammate {
        Some(teammate) => out.line([dim("  from   "), plain(format!("the record of {teammate}"))]),
        None => out.line([dim("  asked  "), plain(asked)]),
    }
    let passed = if turn.passed.is_empty() {
        "no check had passed".to_owned()
    } else {
        format!("{} passed", text::list(&turn.passed))
    };
    match turn.verdict {
        Some(verdict) => out.line([
            dim("  gate   "),
            toned(verdict, verdict),
            plain(format!(": {passed}")),
        ]),
        None => out.line([dim("  gate   "), plain("it never met one")]),
    }
    Ok(())
}
