//! What sharing costs, on a git remote and on PostgreSQL.

use std::cell::Cell;

use crate::history::History;
use crate::support::team::{Postgres, write_lines};
use crate::support::*;
use crate::timing::{clock, compare, time};

const TURNS: usize = 1000;
const CLONES: usize = 100;

fn set_up(repo: &Repo) -> Postgres {
    let server = Postgres::start();
    repo.ok(&format!("share setup '{}'", server.url("admin")));
    server
}

pub fn push(history: &History) {
    let repos = [1000, 1_000_000].map(|events| history.repeated(events).published());
    let server = set_up(&repos[0]);
    let turns = Cell::new(0);
    for (engine, place) in [
        ("a git remote", "origin".to_owned()),
        ("PostgreSQL", server.url("one")),
    ] {
        let push = |repo: &Repo| time(&mut repo.command(&format!("share push --yes '{place}'")));
        let one_turn = |repo: &Repo| {
            let turn = turns.replace(turns.get() + 1);
            write_lines(
                repo,
                &format!("talk {turn}"),
                &format!("echo '// {turn}' >> added.rs"),
            );
            push(repo)
        };
        let [small, large] = repos.each_ref().map(push);
        println!(
            "The first push to {engine}: {small:.2?} for a thousand events, {large:.2?} for a million"
        );
        compare(
            &format!("A push of one new turn to {engine}"),
            15,
            &[
                ("after a thousand events", &|| one_turn(&repos[0])),
                ("after a million", &|| one_turn(&repos[1])),
            ],
        );
    }
}

/// Conversations of five turns, each of which edits two files and runs a check.
pub fn remote() {
    let repo = Repo::configured(&check("lint", "! grep -n TODO *.rs", "")).unaudited();
    repo.sh(&format!(
        "cp {}/*.rs .",
        project("crates/events/src").display()
    ));
    repo.commit();
    repo.sh("git init -q --bare ../often; git init -q --bare ../once");
    let files = repo.sh("ls *.rs");
    let files = Vec::from_iter(files.lines());
    for turn in 0..TURNS {
        let edited = [0, 1]
            .map(|step| files[(turn / 5 + step) % files.len()])
            .join(" ");
        let edit = format!("seq -f '// line %g of turn {turn}' 5 | tee -a {edited}");
        write_lines(&repo, &format!("talk {}", turn / 5), &edit);
        if turn % 5 == 4 {
            repo.commit().ok("share push --yes ../often");
        }
    }
    repo.ok("share push --yes ../once");
    let events = &repo.json("share status")["events"];
    println!("{TURNS} turns, which are {events} events, on a git remote");
    for (remote, how) in [
        ("often", "pushed after every fifth"),
        ("once", "pushed at once"),
    ] {
        let bytes = repo
            .at(remote)
            .sh("git repack -adq; cat objects/pack/* | wc -c");
        println!(
            "  {how:<44} {:.2} MiB",
            bytes.parse::<f64>().unwrap() / f64::from(1 << 20)
        );
    }
}

pub fn postgres(history: &History) {
    let repo = history.repeated(50_000);
    let server = set_up(&repo);
    let url = server.url("one");
    let sql = |statement: &str| server.sql(&repo, "admin", statement).exits(0).out;

    // What each push says to the server is kept, so that the server's part can be timed alone.
    let real = repo.sh("command -v psql");
    repo.write(
        "../bin/psql",
        format!("#!/bin/sh\ntee -a ../said | {real} \"$@\"\n"),
    );
    repo.sh("chmod +x ../bin/psql");
    let pushes = (0..CLONES).map(|clone| {
        repo.sh(&format!(
            "rm -rf .git/lanelog/team; git config lanelog.repository app{clone}"
        ));
        time(&mut repo.command(&format!("share push --yes '{url}'")))
    });
    let pushes: std::time::Duration = pushes.sum();
    repo.sh("rm ../bin/psql");

    let views = lanelog_projections::VIEWS.iter().map(|view| view.name);
    let tables = Vec::from_iter(views.chain(["figures", "pieces", "clones"]));
    let for_each = |statement: &str| {
        String::from_iter(
            tables
                .iter()
                .map(|table| statement.replace("NAME", table) + "\n"),
        )
    };
    sql(&for_each("\\copy lanelog.NAME TO '../NAME.rows'"));
    sql(&for_each(
        "CREATE TABLE public.NAME (LIKE lanelog.NAME INCLUDING ALL);",
    ));
    let bare = || {
        sql(&for_each("TRUNCATE public.NAME;"));
        clock(|| drop(sql(&for_each("\\copy public.NAME FROM '../NAME.rows'"))))
    };
    let intake = || {
        sql(&for_each("TRUNCATE lanelog.NAME;"));
        clock(|| drop(server.sql(&repo, "one", "\\i ../said").exits(0)))
    };
    compare(
        &format!("{CLONES} clones of 50,000 events"),
        1,
        &[
            ("a bare COPY of the same rows", &bare),
            ("the server's part of the pushes", &intake),
            ("the pushes whole, one after another", &|| pushes),
        ],
    );
    let size = "SELECT sum(pg_total_relation_size(oid)) / 1048576 FROM pg_class
        WHERE relnamespace = 'lanelog'::regnamespace AND relkind = 'r'";
    println!(
        "  They take {:.5} MiB, and hold {} turns",
        sql(size).trim(),
        sql("SELECT count(*) FROM lanelog.turns").trim()
    );

    sql("VACUUM ANALYZE");
    let equal = "SELECT agent, sent_back_for, sum(turns), sum(input_tokens), sum(cached_input_tokens),
        sum(cache_write_tokens), sum(output_tokens), sum(cost_microusd), sum(sent_back),
        sum(gated_turns), sum(first_try_passes), sum(false_claims), sum(overrides), sum(check_runs),
        sum(check_failures), sum(gate_ms) FROM lanelog.figures
        WHERE at >= now() - interval '30 days' AND \"check\" IS NULL AND rule IS NULL GROUP BY 1, 2";
    let stats = format!("stats --all-repositories --from '{url}'");
    compare(
        "Counting them",
        5,
        &[
            ("the equal SQL", &|| clock(|| drop(sql(equal)))),
            ("stats --from", &|| time(&mut repo.command(&stats))),
        ],
    );
}
