//! The record on a real PostgreSQL server, over TLS.

use serde_json::Value;

use crate::support::hooks::turn;
use crate::support::lanes::conducted;
use crate::support::team::{Postgres, assert_twenty_lose_and_repeat_nothing, write_lines};
use crate::support::*;

fn set_up(repo: &Repo) -> Postgres {
    let server = Postgres::start();
    repo.run(&format!("share pull '{}'", server.url("one")))
        .exits(4)
        .says("lanelog share setup");
    let setup = format!("share setup '{}'", server.url("admin"));
    repo.ok(&setup).says("after 1 migration");
    repo.ok(&setup).says("after 0 migrations");
    server
}

fn every_row(server: &Postgres, repo: &Repo) -> String {
    let tables = lanelog_projections::VIEWS
        .iter()
        .map(|view| view.name)
        .chain(["figures"]);
    let queries =
        tables.map(|table| format!("SELECT '{table}', t::text FROM lanelog.{table} t ORDER BY 2;"));
    server
        .sql(repo, "one", &String::from_iter(queries))
        .exits(0)
        .out
}

#[test]
fn the_tables_follow_each_push_and_can_be_rebuilt() {
    let repo = conducted(&check("test", "! grep -qs broken b.txt", "")).published();
    let server = set_up(&repo);
    let url = server.url("one");
    let push = || {
        repo.ok(&format!("share push --yes '{url}'"))
            .omits(&Postgres::password())
    };
    repo.lane("first", "echo one > first", "").ok("conduct");
    push();
    turn(&repo, "echo broken > b.txt");
    push();
    repo.write("it's a\\tab\t.py", leak(1));
    let id = repo.gate("").id(0);
    repo.ok(&format!(
        "mark {id} false-positive --reason \"it's \\\\. \\\\N'); DROP\""
    ));
    turn(&repo, "echo mended > b.txt");
    push();

    let pushed = every_row(&server, &repo);
    for view in lanelog_projections::VIEWS {
        let rows = pushed
            .lines()
            .filter(|row| row.starts_with(&format!("{}|", view.name)));
        assert_eq!(
            rows.count(),
            repo.list(&format!("view {}", view.name)).len(),
            "{}",
            view.name
        );
    }
    server
        .sql(&repo, "two", "SELECT reason FROM lanelog.marks")
        .says("it's \\. \\N'); DROP");
    server
        .sql(
            &repo,
            "admin",
            "DELETE FROM lanelog.turns; UPDATE lanelog.sessions SET turns = 9",
        )
        .exits(0);
    repo.ok(&format!("share rebuild '{}'", server.url("admin")));
    assert_eq!(every_row(&server, &repo), pushed);

    let other = repo.teammate("other");
    for by in ["agent", "model", "day", "check", "rule"] {
        let figures = |stats: Value| [stats["groups"].clone(), stats["total"].clone()];
        let there = other.json(&format!("stats --by {by} --from '{}'", server.url("two")));
        assert_eq!(
            figures(there),
            figures(repo.json(&format!("stats --by {by}"))),
            "{by}"
        );
    }
    other
        .ok(&format!("stats --by clone --from '{}'", server.url("two")))
        .says(&format!(
            "Tester <tester@example.com> (clone {})",
            repo.clone_id()
        ));
    other
        .ok(&format!("share pull '{}'", server.url("two")))
        .says("pushed by the role one");
    other
        .ok(&format!("replay --clone {}", repo.clone_id()))
        .says("no difference");
    repo.assert_store_lacks(&Postgres::password());
    repo.ok("share status").omits(&Postgres::password());
}

#[test]
fn a_role_alters_only_its_own_clones_rows() {
    let repo = Repo::configured("").published();
    let server = set_up(&repo);
    write_lines(&repo, "a", "echo 1 > a.txt");
    repo.ok(&format!("share push --yes '{}'", server.url("one")));
    let before = every_row(&server, &repo);
    let whose = format!("'remote', '{}'", repo.clone_id());
    for statement in [
        "DELETE FROM lanelog.turns".to_owned(),
        "UPDATE lanelog.turns SET verdict = 'blocked'".to_owned(),
        "TRUNCATE lanelog.turns".to_owned(),
        "DELETE FROM lanelog.pieces".to_owned(),
        "DELETE FROM lanelog.counted".to_owned(),
        "UPDATE lanelog.clones SET owner = 'two'".to_owned(),
        format!("INSERT INTO lanelog.turns VALUES ({whose}, 'key')"),
        format!("INSERT INTO lanelog.pieces VALUES ({whose}, 2, '', '')"),
    ] {
        server.sql(&repo, "two", &statement).exits(3);
    }
    write_lines(&repo, "a", "echo 2 > a.txt");
    repo.run(&format!("share push --yes '{}'", server.url("two")))
        .exits(4)
        .says("another role");
    assert_eq!(every_row(&server, &repo), before);

    // A copy of the clone has its own chain, and what the two have in common counts once.
    repo.ok(&format!("share push '{}'", server.url("one")));
    repo.sh("cp -a . ../copy");
    let copy = repo.at("copy");
    write_lines(&copy, "b", "echo 3 > a.txt");
    copy.ok(&format!("share push '{}'", server.url("two")));
    let stats = format!("stats --from '{}'", server.url("two"));
    assert_eq!(repo.json(&stats)["total"]["turns"], 3);
    repo.sh("git config lanelog.repository another");
    assert_eq!(repo.json(&stats)["total"]["turns"], 0);
    assert_eq!(
        repo.json(&format!("{stats} --all-repositories"))["total"]["turns"],
        3
    );

    let wrong = server
        .url("one")
        .replace(&Postgres::password(), &noise(1, 20));
    repo.run(&format!("share pull '{wrong}'"))
        .exits(4)
        .says("authentication failed")
        .omits(&noise(1, 20));
    let untrusted = server.url("one").replace("@localhost", "@another.invalid");
    repo.run(&format!("share pull '{untrusted}'"))
        .exits(4)
        .says("does not match host name");
}

#[test]
fn twenty_clones_at_once_lose_and_repeat_nothing() {
    let repo = Repo::configured("").published();
    let server = set_up(&repo);
    let url = server.url("one");
    let turns = assert_twenty_lose_and_repeat_nothing(&repo, &url, &server.lossy_url("one", 4000));
    assert_eq!(
        repo.json(&format!("stats --from '{url}'"))["total"]["turns"],
        turns
    );
    let pushed = every_row(&server, &repo);
    repo.ok(&format!("share rebuild '{}'", server.url("admin")));
    assert_eq!(every_row(&server, &repo), pushed);
}
