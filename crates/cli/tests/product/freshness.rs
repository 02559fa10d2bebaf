//! A report's rows, judged by what their files hold now.

use serde_json::json;

use crate::support::reports::*;
use crate::support::*;

/// A committed file whose second line holds a secret that gitleaks has reported. Returns the
/// finding's id too.
fn reported() -> (Repo, String) {
    let repo = Repo::new().golden();
    repo.write(
        "conf/a.txt",
        format!("first\ndoor {}\nlast\n", private_word(1)),
    )
    .commit();
    repo.ingest("", gitleaks(&[("conf/a.txt", 2, &private_word(1))]));
    let id = repo
        .gate("")
        .is("blocked", &["blocker conf/a.txt:2 live"])
        .id(0);
    (repo, id)
}

#[test]
fn the_same_bytes_are_live_whatever_their_time() {
    let (repo, _) = reported();
    repo.sh("touch -d tomorrow conf/a.txt");
    repo.gate("").is("blocked", &["blocker conf/a.txt:2 live"]);
    repo.assert_store_lacks(&private_word(1));
}

#[test]
fn a_line_that_moved_keeps_its_tier_and_id() {
    let (repo, id) = reported();
    repo.write(
        "conf/a.txt",
        format!("new\r\n\r\nfirst\r\n  door {}\r\nlast\r\n", private_word(1)),
    );
    assert_eq!(
        repo.gate("")
            .is("blocked", &["blocker conf/a.txt:4 moved"])
            .id(0),
        id
    );
    repo.sh("mv conf/a.txt renamed.txt");
    assert_eq!(
        repo.commit()
            .gate("")
            .is("blocked", &["blocker renamed.txt:4 moved"])
            .id(0),
        id
    );
    repo.ok(&format!("explain {id}"))
        .says("moved from conf/a.txt:2 to conf/a.txt:4")
        .says("gitleaks (ingested by Tester");
}

#[test]
fn a_moved_line_is_found_however_many_files_are_new() {
    let (repo, _) = reported();
    repo.sh("mkdir many; seq 10001 | sed s,^,many/, | xargs touch; mv conf/a.txt z.txt");
    repo.gate("").is("blocked", &["blocker z.txt:2 moved"]);
}

#[test]
fn a_line_that_is_gone_is_stale_even_with_its_old_time_and_size() {
    let (repo, id) = reported();
    repo.sh("cp -p conf/a.txt ../before");
    repo.write(
        "conf/a.txt",
        format!("first\ndoor {}\nlast\n", "-".repeat(private_word(1).len())),
    )
    .sh("touch -r ../before conf/a.txt");
    assert_eq!(
        repo.gate("")
            .is("pass", &["stale_secret conf/a.txt stale"])
            .id(0),
        id
    );
    assert_eq!(
        repo.events("finding_stale_line_demote"),
        [json!({ "count": 1, "paths": 1, "sample_paths": ["conf/a.txt"] })]
    );
    assert_eq!(repo.list("view freshness")[0]["freshness"], "stale");
    repo.ok(&format!("explain {id}"))
        .says("demoted to stale_secret");
}

#[test]
fn a_deleted_folder_drops_secrets_and_lint_and_demotes_govulncheck() {
    let (repo, id) = reported();
    repo.write("go.mod", "module example.com/app\n")
        .write("conf/main.go", "package main\nparse.Parse()\n")
        .write("conf/b.py", "untidy\n");
    repo.ingest("", sarif(&[("conf/b.py", 1, "warning")]));
    repo.ingest("", govulncheck("conf/main.go", 2));
    let expected = [
        "blocker conf/a.txt:2 live",
        "advisory conf/main.go:2 live",
        "advisory GO-2 unchecked",
        "advisory conf/b.py:1 live",
    ];
    repo.gate("")
        .is("blocked", &expected)
        .says("example.com/dep v1.0.0, fixed in v1.2.0");
    repo.sh("rm -r conf");
    let delivery = repo
        .gate("")
        .is(
            "pass",
            &["advisory conf/main.go stale", "advisory GO-2 unchecked"],
        )
        .says("Dropped because the file is gone: 1 secret, 1 other finding.");
    assert_eq!(delivery["dropped"], 2);
    assert_eq!(
        repo.events("finding_dead_path_drop"),
        [json!({ "count": 2, "paths": 2, "sample_paths": ["conf/a.txt", "conf/b.py"] })]
    );
    repo.ok(&format!("explain {id}"))
        .says("dropped: its file is gone");
}

#[test]
fn what_cannot_be_looked_at_is_unchecked_and_stays() {
    let repo = Repo::new().golden();
    repo.write("../secret.txt", "nothing\n")
        .sh("mkdir folder; ln -s ../secret.txt link");
    repo.ingest(
        "",
        gitleaks(&[
            ("folder", 1, &private_word(1)),
            ("link", 1, &private_word(2)),
            ("../secret.txt", 1, &private_word(3)),
        ]),
    );
    repo.gate("").is(
        "blocked",
        &[
            "blocker ../secret.txt:1 unchecked",
            "blocker folder:1 unchecked",
            "blocker link:1 unchecked",
        ],
    );
}

#[test]
fn the_budget_is_shared_fairly_among_sources() {
    let repo = Repo::configured("[gate]\npath_budget = 2\n").golden();
    repo.sh("for name in a b c z; do echo $name > $name.py; done");
    repo.ingest(
        "--source flood",
        sarif(&[
            ("a.py", 1, "note"),
            ("b.py", 1, "note"),
            ("c.py", 1, "note"),
        ]),
    );
    repo.ingest("--source quiet", sarif(&[("z.py", 1, "note")]));
    repo.gate("").is(
        "pass",
        &[
            "advisory a.py:1 live",
            "advisory b.py:1 unchecked",
            "advisory c.py:1 unchecked",
            "advisory z.py:1 live",
        ],
    );
    assert_eq!(
        repo.events("finding_path_stat_budget_exhausted"),
        [json!({ "count": 2, "paths": 2, "sample_paths": ["b.py", "c.py"] })]
    );
}

#[test]
fn a_report_from_another_machine_is_checked_by_what_it_quotes() {
    let repo = Repo::new().golden();
    repo.write("src/a.txt", format!("one\ntwo\ndoor {}\n", private_word(1)))
        .write("src/b.txt", "cleaned up\n")
        .commit();
    repo.ingest(
        "",
        gitleaks(&[
            ("/builds/app/src/a.txt", 1, &private_word(1)),
            ("/builds/app/src/b.txt", 1, &private_word(2)),
        ]),
    );
    repo.gate("").is(
        "blocked",
        &["blocker src/a.txt:3 moved", "stale_secret src/b.txt stale"],
    );
}

#[test]
fn equal_lines_are_followed_by_their_neighbours() {
    let repo = Repo::new().golden();
    repo.write("a.py", "one\npass\ntwo\n\n\n\nthree\npass\nfour\n")
        .commit()
        .ingest("", sarif(&[("a.py", 8, "note")]));
    repo.write("a.py", "three\npass\nfour\n\n\n\none\npass\ntwo\n")
        .gate("")
        .is("pass", &["advisory a.py:2 moved"]);
    repo.write(
        "a.py",
        "pass\nx\nx\nx\nx\nx\npass\nx\nx\nx\nx\nx\nx\npass\n",
    )
    .gate("")
    .is("pass", &["advisory a.py:7 moved"]);
    repo.sh("rm a.py");
    repo.write("unrelated.py", "pass\n").gate("").passes();
    repo.write("lib/a.py", "other\npass\n")
        .gate("")
        .is("pass", &["advisory lib/a.py:2 moved"]);
}

#[test]
fn sources_merge_by_place() {
    let repo = Repo::new().golden();
    repo.write("a.py", leak(1));
    let line = leak(1).lines().nth(1).unwrap().to_owned();
    repo.ingest("", gitleaks(&[("a.py", 2, &token(1))]));
    repo.ingest("", trivy_secret("a.py", 2, &line, &token(1)));
    repo.ingest(
        "",
        json!([
            ast_grep("a.py", 2, &line)[0],
            ast_grep("a.py", 3, "print(1)")[0]
        ]),
    );
    repo.ingest("", sarif(&[("a.py", 2, "note")]));
    let merged = repo
        .gate("")
        .is("blocked", &["blocker a.py:2 live", "advisory a.py:3 live"]);
    assert_eq!(
        merged["findings"][0]["sources"],
        json!(["ast-grep", "builtin", "gitleaks", "trivy"])
    );
    repo.write("a.py", "import os\nprint(1)\n");
    let stale = repo.gate("");
    assert_eq!(
        (stale.id(0), &stale["findings"][0]["sources"]),
        (merged.id(0), &json!(["ast-grep", "gitleaks", "trivy"]))
    );
    assert_eq!(
        stale.findings()[..2],
        ["stale_secret a.py stale", "advisory a.py:2 moved"]
    );
    repo.assert_store_lacks(&token(1));
}

#[test]
fn secrets_that_git_would_not_take_advise() {
    let repo = Repo::new().golden();
    repo.write(".gitignore", ".env\n")
        .write(".env", private_word(1))
        .write("vendor/key", private_word(2))
        .sh("git init -q vendor");
    repo.ingest(
        "",
        gitleaks(&[
            (".env", 1, &private_word(1)),
            ("vendor/key", 1, &private_word(2)),
        ]),
    );
    repo.gate("").is(
        "pass",
        &["advisory .env:1 live", "advisory vendor/key:1 live"],
    );
}

#[test]
fn a_lock_files_findings_are_labelled() {
    let repo = Repo::new().golden();
    repo.write("deps.lock", "left-pad 1.0.0\n").commit();
    let mut report = trivy(
        "deps.lock",
        "Vulnerabilities",
        json!([
            vulnerability("CVE-1", "LOW"),
            vulnerability("CVE-2", "CRITICAL")
        ]),
    );
    report["Results"][0]["Licenses"] = json!([{
        "Name": "GPL-3.0",
        "PkgName": "left-pad",
        "FilePath": "deps.lock",
        "Severity": "CRITICAL",
    }]);
    repo.ingest("", &report);
    let expected = [
        "blocker deps.lock unchecked",
        "advisory deps.lock unchecked",
        "advisory deps.lock unchecked",
    ];
    let delivery = repo
        .gate("")
        .is("blocked", &expected)
        .says("upgrade these packages (report under 2 min old)")
        .says("left-pad 1.0.0, fixed in 1.0.1");
    assert_eq!(
        [
            &delivery["findings"][0]["rule"],
            &delivery["findings"][2]["kind"]
        ],
        ["CVE-2", "license"]
    );
    repo.agent()
        .ingest("", trivy("deps.lock", "Vulnerabilities", json!([])));
    repo.gate("").is("blocked", &expected[..1]);
    repo.write("deps.lock", "left-pad 1.0.1\n")
        .gate("")
        .passes();
    report["CreatedAt"] = "2020-01-01T00:00:00Z".into();
    repo.ingest("", &report);
    repo.gate("")
        .is("blocked", &expected)
        .says("days old; deps.lock changed since, so scan again");
}

#[test]
fn a_secret_outlives_the_rewriting_of_its_line() {
    let (repo, id) = reported();
    repo.write("conf/a.txt", format!("door = '{}'\n", private_word(1)));
    assert_eq!(
        repo.gate("")
            .is("blocked", &["blocker conf/a.txt:1 moved"])
            .id(0),
        id
    );
}

#[test]
fn a_file_is_followed_through_a_committed_rename() {
    let (repo, _) = reported();
    repo.sh("git mv conf/a.txt b.txt");
    repo.commit()
        .write("b.txt", format!("  door {}\n", private_word(1)))
        .gate("")
        .is("blocked", &["blocker b.txt:1 moved"]);
    repo.write("b.txt", "first\nlast\n")
        .gate("")
        .is("pass", &["stale_secret b.txt stale"]);
}

#[test]
fn an_ambiguous_path_is_settled_by_quote_and_by_history() {
    let repo = Repo::new();
    repo.write("a.txt", "other\n")
        .write("sub/a.txt", private_word(1))
        .commit();
    repo.at("repo/sub")
        .ingest("", gitleaks(&[("a.txt", 1, &private_word(1))]));
    repo.gate("").is("blocked", &["blocker sub/a.txt:1 live"]);
    repo.sh("git rm -qr sub");
    repo.commit().ingest(
        "",
        gitleaks(&[("/builds/app/sub/a.txt", 1, &private_word(1))]),
    );
    assert_eq!(repo.gate("").passes()["dropped"], 1);
}

#[test]
fn a_report_that_quotes_nothing_falls_back_on_times() {
    let repo = Repo::new().golden();
    repo.write("a.py", leak(1)).commit().write(
        "../secrets",
        gitleaks(&[("a.py", 2, "REDACTED")]).to_string(),
    );
    repo.write("../lint", sarif(&[("a.py", 1, "note")]).to_string());
    repo.sh(
        "touch -d '1 minute ago' ../secrets ../lint; lanelog ingest ../secrets; lanelog ingest \
         ../lint",
    );
    repo.gate("")
        .is("blocked", &["blocker a.py:2 live", "advisory a.py stale"]);
}
