//! `blame`.

use std::collections::BTreeSet;

use lanelog_events::store::Record;
use lanelog_events::{Origin, RepoPath, SessionId, TurnId, Verdict, text};
use lanelog_host::client::Client;
use lanelog_host::client::internal::{Blame, BlamedLine, RedactTraced, TraceLines};
use lanelog_host::{Error, ErrorCode, Result};
use lanelog_projections::internal::TurnRow;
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
        let row = |line: usize| {
            let BlamedLine { origin, turn } = blame.lines[line - 1];
            let details = turn.and_then(|turn| blame.turns.get(&turn));
            Row {
                line,
                origin,
                session: turn.map(|turn| turn.session),
                turn: turn.map(|turn| turn.number),
                agent: details.and_then(|turn| turn.agent.clone()),
                model: details.and_then(|turn| turn.model.clone()),
                verdict: details.and_then(|turn| turn.verdict),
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
                dim(turn.unwrap_or_default()),
                row.verdict
                    .map_or(plain(""), |verdict| toned(verdict, verdict)),
                plain(text::visible(content.get(row.line - 1).unwrap_or(&""))),
            ]
        };
        out.table("", self.rows.iter().map(cells).collect());
        let turns = self.rows.iter().filter_map(|row| {
            Some(TurnId {
                session: row.session?,
                number: row.turn?,
            })
        });
        let turns = BTreeSet::from_iter(turns);
        let mut turns = Vec::from_iter(turns.iter().filter_map(|turn| self.blame.turns.get(turn)));
        turns.sort_by_key(|turn| turn.at);
        for turn in turns {
            print_turn(out, self.client.internal_host().record(), turn)?;
        }
        if self.rows.iter().any(|row| row.origin == Origin::Unknown) {
            out.line([dim("\nunknown: from before the record, from elsewhere, or from a turn that was cut off or did not work alone.")]);
        }
        Ok(())
    }
}

fn print_turn(out: &mut Output, record: &dyn Record, turn: &TurnRow) -> Result<()> {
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
    out.line([dim("  asked  "), plain(asked)]);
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
