//! `summary`.

use std::path::Path;

use lanelog_events::{Oid, text};
use lanelog_host::{Error, ErrorCode, Repo, Result};
use lanelog_projections::PlanRow;
use lanelog_team::Source;
use lanelog_team::summary::{Prompts, Summariser, Summary};

use super::args::SummaryArgs;
use super::markdown::markdown;
use crate::context::Context;
use crate::output::{Exit, Output};
use crate::reader::Reader;

const USUAL_BASES: [&str; 5] = [
    "origin/HEAD",
    "origin/main",
    "origin/master",
    "main",
    "master",
];

pub fn summary(args: SummaryArgs, context: &Context, out: &mut Output) -> Result<Exit> {
    let repo = Repo::discover(Path::new("."))?;
    let mut summariser = Summariser {
        client: &mut context.quiet_client(None)?,
        team: &context.team()?,
        records: &context.records()?,
        repo: &repo,
        prompts: if args.prompts {
            Prompts::Shown
        } else {
            Prompts::LeftOut
        },
    };
    let summary = match (&args.target, &args.base) {
        (Some(name), _) => of_named(&mut summariser, name, context)?,
        (None, Some(base)) => summariser.of_range(&repo.commit(base)?, &repo.commit("HEAD")?)?,
        (None, None) => summariser.of_range(&usual_base(&repo)?, &repo.commit("HEAD")?)?,
    };
    out.result(&summary, |out, summary| out.text(markdown(summary)));
    Ok(Exit::Passed)
}

fn usual_base(repo: &Repo) -> Result<Oid> {
    for name in USUAL_BASES {
        if let Some(commit) = repo.resolve(name)? {
            return Ok(commit);
        }
    }
    Err(Error::new(
        ErrorCode::UnknownRevision,
        "there is no main branch to compare with",
    )
    .hint("name one with --base"))
}

fn of_named(summariser: &mut Summariser, name: &str, context: &Context) -> Result<Summary> {
    for source in summariser.records.sources() {
        if let Ok(Some(plan)) = source.views().plan(name) {
            return of_plan(summariser, plan);
        }
    }
    let reader = context.reader_of_session(name)?;
    let source = match &reader {
        Reader::Pulled(copy) => Source::Pulled(copy),
        own => Source::Own(own.store()?),
    };
    summariser.of_session(source, reader.session(name)?)
}

fn of_plan(summariser: &mut Summariser, plan: PlanRow) -> Result<Summary> {
    let built = plan
        .candidate
        .and_then(|candidate| Some((candidate.commit.clone()?, candidate)));
    let Some((commit, candidate)) = built else {
        let problem = format!("plan {} has no candidate yet", plan.id);
        return Err(Error::new(ErrorCode::WrongStage, problem)
            .hint("`lanelog conduct` builds it; `lanelog summary LANE` sums up one lane"));
    };
    let commit = summariser.repo.commit(&text::line(commit.as_str(), 64))?;
    summariser.of_candidate(&candidate, &commit)
}
