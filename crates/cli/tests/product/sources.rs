//! Ingested reports, and scanners that the gate runs.

use serde_json::json;

use crate::support::reports::*;
use crate::support::*;

/// A scanner that notes the files that it is given, then prints `../report` and exits as `../code`
/// says.
fn scanner(more: &str) -> String {
    let script = "echo \"$@\" >> ../given; cat ../report; exit $(cat ../code 2>/dev/null)";
    format!(
        "[[scanners]]\nname = \"style\"\ncommand = [\"sh\", \"-c\", {}, \"sh\", \
         \"{{files}}\"]\npaths = [\"*.py\"]\n{more}\n",
        json!(script)
    )
}

#[test]
fn ingest_counts_each_format_however_it_was_saved() {
    let repo = Repo::new();
    let reports = [
        (
            gitleaks(&[("a.py", 1, &private_word(1)), ("a.py", 1, &private_word(1))]).to_string(),
            "gitleaks",
            "secret",
            2,
        ),
        (
            trivy(
                "a.py",
                "Vulnerabilities",
                json!([vulnerability("CVE-1", "LOW")]),
            )
            .to_string(),
            "trivy",
            "vulnerability",
            1,
        ),
        (
            trivy(
                "a.py",
                "Misconfigurations",
                json!([{ "ID": "DS1", "Status": "FAIL" }]),
            )
            .to_string(),
            "trivy",
            "misconfiguration",
            1,
        ),
        (govulncheck("a.py", 1), "govulncheck", "vulnerability", 2),
        (ast_grep("a.py", 1, "x").to_string(), "ast-grep", "lint", 1),
        (
            sarif(&[("a.py", 1, "note")]).to_string(),
            "style",
            "lint",
            1,
        ),
    ];
    let schema = validator("ingest");
    for (report, source, kind, count) in reports {
        let ingested = repo.ingest("", &report);
        assert_valid(&schema, &ingested);
        assert_eq!(
            json!([
                ingested["source"],
                ingested["findings"],
                ingested["by_kind"][kind],
                ingested["paths"]
            ]),
            json!([source, count, count, ["a.py"]])
        );
        let wide: Vec<u8> = [0xFEFF]
            .into_iter()
            .chain(report.encode_utf16())
            .flat_map(u16::to_le_bytes)
            .collect();
        for saved in [
            format!("\u{feff}\r\n{}\r\n\r\n", report.replace('\n', "\r\n")).into_bytes(),
            wide,
        ] {
            assert_eq!(
                repo.write("../rapport é.json", saved)
                    .json("ingest '../rapport é.json'"),
                ingested
            );
        }
    }
}

#[test]
fn a_bad_report_is_refused_and_the_old_findings_stay() {
    let repo = Repo::new().golden();
    repo.write("a.py", "untidy\n")
        .ingest("", sarif(&[("a.py", 1, "note")]));
    let whole = format!("{:#}", sarif(&[]));
    for (bad, cause) in [
        (&whole[..whole.len() - 9], "line"),
        ("", "empty"),
        ("{\"other\": 1}", "not a gitleaks"),
    ] {
        repo.write("../bad", bad)
            .run("ingest ../bad --source style")
            .exits(4)
            .says(cause);
    }
    std::fs::File::create(repo.outside("bad"))
        .unwrap()
        .set_len(600 << 20)
        .unwrap();
    repo.run("ingest ../bad").exits(4).says("512 MiB");
    repo.write("../bad", &whole)
        .run("ingest ../bad --source builtin")
        .exits(4)
        .says("lanelog's own");
    repo.gate("").is("pass", &["advisory a.py:1 live"]);

    let mut failed = sarif(&[]);
    failed["runs"][0]["invocations"] = json!([{ "executionSuccessful": false }]);
    repo.write("../bad", failed.to_string())
        .run("ingest ../bad")
        .exits(5)
        .says("its scan failed");
    assert_eq!(
        repo.gate("")
            .is("unverified", &["advisory a.py:1 live"])
            .coverage("style")["status"],
        "failed"
    );
    repo.agent()
        .run("ingest --forget --source style")
        .exits(4)
        .says("only a person");
    repo.ok("ingest --forget --source style");
    repo.run("ingest --forget --source style")
        .exits(4)
        .says("no source");
    repo.gate("").passes();
}

#[test]
fn an_old_report_is_labelled_and_never_expires() {
    let repo = Repo::new().golden();
    repo.write("a.txt", private_word(1)).write(
        "../report",
        gitleaks(&[("a.txt", 1, &private_word(1))]).to_string(),
    );
    repo.sh("touch -d '3 hours ago' ../report; lanelog ingest ../report");
    let delivery = repo
        .gate("")
        .is("blocked", &["blocker a.txt:1 live"])
        .says("(aged: the gitleaks report is 3 h old)");
    assert_eq!(delivery.coverage("gitleaks")["status"], "aged");
}

#[test]
fn an_agents_report_clears_no_live_blocker() {
    let repo = Repo::new().golden();
    let report = gitleaks(&[("a.txt", 1, &private_word(1))]);
    repo.write("a.txt", private_word(1)).ingest("", &report);
    assert_eq!(
        [
            repo.agent().ingest("", &report)["held"].clone(),
            repo.agent().ingest("", "[]")["held"].clone()
        ],
        [0, 1]
    );
    repo.gate("").is("blocked", &["blocker a.txt:1 live"]);
    repo.write("a.txt", "fixed").gate("").passes();
    repo.write("a.txt", private_word(1)).ingest("", "[]");
    repo.gate("").passes();
}

#[test]
fn a_scanner_sees_each_content_once() {
    let repo = Repo::configured(&scanner("blocks = \"error\"")).golden();
    repo.gate("").passes();
    repo.write("a.py", "one\n")
        .write("b.py", "two\n")
        .write("c.txt", "")
        .write(
            "../report",
            sarif(&[("a.py", 1, "error"), ("b.py", 1, "warning")]).to_string(),
        );
    repo.gate("")
        .is("blocked", &["blocker a.py:1 live", "advisory b.py:1 live"]);
    repo.gate("")
        .is("blocked", &["blocker a.py:1 live", "advisory b.py:1 live"]);
    repo.write("a.py", "fixed\n")
        .write("../report", sarif(&[]).to_string())
        .gate("")
        .is("pass", &["advisory b.py:1 live"]);
    repo.sh("mv b.py ../b.py");
    repo.gate("").passes();
    repo.gate("--fresh").passes();
    assert_eq!(repo.read("../given"), "a.py b.py\na.py\na.py\n");
}

#[test]
fn what_the_base_had_is_counted_under_scope_change() {
    let repo = Repo::configured(&scanner("blocks = \"warning\"")).golden();
    repo.write("a.py", "one\nuntidy\ntwo\n")
        .write("other.py", "untidy\n")
        .commit();
    let report = sarif(&[
        ("a.py", 2, "error"),
        ("a.py", 5, "error"),
        ("a.py", 7, "error"),
    ]);
    repo.write("a.py", "one\nuntidy\ntwo\nthree\nuntidy\nfour\nworse\n")
        .write("../report", report.to_string());
    assert_eq!(
        repo.gate("")
            .is("blocked", &["blocker a.py:5 live", "blocker a.py:7 live"])["inherited"],
        1
    );
    repo.ingest(
        "--source elsewhere --scope change",
        sarif(&[("other.py", 1, "note")]),
    );
    assert_eq!(repo.gate("")["inherited"], 2);
}

#[test]
fn a_whole_tree_scanner_runs_again_when_its_files_change() {
    let repo = Repo::configured(
        "[[scanners]]\nname = \"style\"\ncommand = [\"sh\", \"-c\", \"echo >> ../runs; cat \
         ../report\"]\npaths = [\"*.py\"]\nscope = \"tree\"\n",
    )
    .golden();
    repo.write("old.py", "untidy\n")
        .commit()
        .write("../report", sarif(&[("old.py", 1, "error")]).to_string())
        .gate("")
        .passes();
    for (file, runs) in [("a.py", 1), ("a.txt", 1), ("b.py", 2)] {
        repo.write(file, "")
            .gate("")
            .is("pass", &["advisory old.py:1 live"]);
        assert_eq!(repo.read("../runs").len(), runs);
    }
}

#[test]
fn a_failed_scanner_is_never_clean() {
    let repo = Repo::configured(&scanner("")).golden();
    repo.write("a.py", "one\n")
        .write("../report", sarif(&[("a.py", 1, "note")]).to_string())
        .gate("");
    for (report, code, reason) in [
        ("rubbish".to_owned(), "0", "not usable"),
        (String::new(), "0", "no report"),
        (sarif(&[]).to_string(), "2", "exited 2"),
    ] {
        repo.write("../report", report).write("../code", code);
        assert_eq!(
            repo.gate("--fresh")
                .is("unverified", &["advisory a.py:1 live"])
                .says(reason)
                .coverage("style")["status"],
            "failed"
        );
    }
    repo.write("lanelog.toml", scanner("required = false"))
        .gate("--fresh")
        .is("pass", &["advisory a.py:1 live"])
        .says("style (not required)");
    repo.write(
        "lanelog.toml",
        "[[scanners]]\nname = \"slow\"\ncommand = [\"sleep\", \"60\"]\ntimeout = \
         \"100ms\"\n[[scanners]]\nname = \"gone\"\ncommand = [\"no-such-program\"]\n",
    );
    repo.gate("")
        .is("unverified", &[])
        .says("timed out after 100 ms")
        .says("was not found");
}

#[test]
fn many_files_do_not_overflow_a_command_line() {
    let repo = Repo::configured(&scanner("")).unaudited();
    repo.write("../report", sarif(&[]).to_string());
    for number in 0..10_000 {
        repo.write(&format!("{}/{number}.py", "long".repeat(60)), "");
    }
    repo.ok("gate");
    assert_eq!(repo.read("../given").split_whitespace().count(), 10_000);
}

#[test]
fn an_unchanged_gate_does_not_write_its_findings_again() {
    let repo = Repo::new().unaudited();
    repo.write(
        "a.py",
        (0..2000)
            .map(|number| format!("line {number}\n"))
            .collect::<String>(),
    );
    repo.ingest(
        "",
        sarif(&Vec::from_iter(
            (1..=2000).map(|line| ("a.py", line, "note")),
        )),
    );
    let size = || {
        repo.sh("cat .git/lanelog/facts/* .git/lanelog/log/* | tr -d '\\0' | wc -c")
            .parse::<usize>()
            .unwrap()
    };
    repo.ok("gate")
        .says("2000 advisories")
        .says("and 1980 more");
    let before = size();
    repo.ok("gate");
    assert!(size() - before < before / 20, "{before} grew to {}", size());
}

#[test]
fn what_a_change_causes_on_an_old_line_is_the_changes() {
    let finds = "for file; do if grep -q define $file; then cat ../clean; else sed \
                 \"s|FILE|$file|\" ../report; fi; done";
    let repo = Repo::configured(&format!(
        "[[scanners]]\nname = \"style\"\ncommand = [\"sh\", \"-c\", {}, \"sh\", \
         \"{{files}}\"]\nblocks = \"error\"\n",
        json!(finds)
    ))
    .golden();
    repo.write("../clean", sarif(&[]).to_string())
        .write("../report", sarif(&[("FILE", 1, "error")]).to_string());
    repo.write("a.py", "use it\ndefine it\n")
        .commit()
        .write("a.py", "use it\n")
        .gate("")
        .is("blocked", &["blocker a.py:1 live"]);
    repo.commit()
        .write("a.py", "use it\nmore\n")
        .gate("")
        .passes();
}
