//! Dispositions on findings.

use serde_json::json;

use crate::support::lanes::conducted;
use crate::support::reports::*;
use crate::support::*;

#[test]
fn a_false_positive_is_tied_to_its_line() {
    let repo = Repo::new().golden();
    let id = repo.write("a.py", leak(1)).gate("").id(0);
    repo.ok(&format!(
        "mark {} false-positive --reason 'a test key'",
        &id[..5]
    ));
    assert_eq!(repo.gate("").passes()["suppressed"]["total"], 1);
    repo.sh("rm a.py");
    repo.write("b.py", format!("\n\n{}", leak(1)))
        .commit()
        .ingest("", gitleaks(&[("b.py", 4, &token(1))]));
    assert_eq!(
        repo.gate("--all").passes()["suppressed"],
        json!({ "total": 1, "by_source": { "builtin": 1, "gitleaks": 1 } })
    );
    repo.write("copy.py", leak(1))
        .gate("")
        .is("blocked", &["blocker copy.py:2 live"]);
    repo.sh("rm copy.py");
    repo.ingest("", "[]");
    repo.write("b.py", leak(2))
        .gate("")
        .is("blocked", &["blocker b.py:2 live"]);
    repo.write("a.py", leak(3))
        .gate("")
        .is("blocked", &["blocker a.py:2 live", "blocker b.py:2 live"]);
    repo.ok(&format!("explain {id}"))
        .says("hidden by the mark `false-positive` by Tester <tester@example.com>: \"a test key\"");
}

#[test]
fn a_mark_survives_a_rescan_and_covers_a_stale_finding() {
    let repo = Repo::new().golden();
    repo.write("a.txt", private_word(1))
        .ingest("", gitleaks(&[("a.txt", 1, &private_word(1))]));
    repo.ok(&format!("mark {} false-positive", repo.gate("").id(0)));
    repo.write("a.txt", format!("above\n{}", private_word(1)))
        .ingest("", gitleaks(&[("a.txt", 2, &private_word(1))]));
    repo.gate("").passes();
    assert_eq!(
        repo.write("a.txt", "gone").gate("").passes()["suppressed"]["total"],
        1
    );
}

#[test]
fn only_a_false_positive_hides_a_blocker() {
    let repo = Repo::new().golden();
    repo.write("a.py", leak(1))
        .ingest("", sarif(&[("a.py", 1, "note")]));
    let both = ["blocker a.py:2 live", "advisory a.py:1 live"];
    let delivery = repo.gate("").is("blocked", &both);
    for (disposition, standing) in [
        ("suppress", &both[..1]),
        ("flag", &both),
        ("defer", &both[..1]),
        ("clear", &both),
    ] {
        repo.ok(&format!("mark {} {disposition}", delivery.id(0)));
        repo.ok(&format!("mark {} {disposition}", delivery.id(1)));
        repo.gate("").is("blocked", standing);
    }
    repo.run(&format!("mark {} fixed", delivery.id(0)))
        .exits(4)
        .says("false-positive, suppress");
    repo.run("mark zzzz flag").exits(4).says("no finding");
}

#[test]
fn an_agents_mark_on_a_blocker_is_a_proposal() {
    let repo = Repo::new().golden();
    repo.write("a.py", leak(1))
        .ingest("", sarif(&[("a.py", 1, "note")]));
    let delivery = repo.gate("");
    let agent = repo.with("CLAUDECODE", "1");
    agent
        .ok(&format!("mark {} flag", delivery.id(0)))
        .omits("proposal");
    agent
        .ok(&format!("mark {} false-positive --share", delivery.id(0)))
        .says("proposal")
        .says("not shared");
    agent
        .ok(&format!("mark {} false-positive --share", delivery.id(1)))
        .says("not shared");
    agent
        .run(&format!("mark {} clear --share", delivery.id(1)))
        .exits(4)
        .says("only a person");
    agent
        .ok(&format!("mark {} suppress --share", delivery.id(1)))
        .says("It is in lanelog.toml");
    repo.gate("")
        .is("blocked", &["blocker a.py:2 live"])
        .says("false-positive proposed");
    repo.ok(&format!("mark {} false-positive", delivery.id(0)));
    agent
        .run(&format!("mark {} clear", delivery.id(0)))
        .exits(4)
        .says("only a person");
    repo.gate("").passes();
    assert_eq!(
        repo.list("view marks")
            .iter()
            .map(|mark| mark["actor"].clone())
            .collect::<Vec<_>>(),
        ["agent", "human"]
    );
}

#[test]
fn a_shared_mark_holds_in_a_second_clone() {
    let repo = Repo::configured("# ours\r\n[gate]\r\nmessage_max_chars = 900\r\n");
    let id = repo.write("a.py", leak(1)).gate("").id(0);
    repo.ok(&format!(
        "mark {id} false-positive --share --reason 'a test key'"
    ));
    let configuration = repo.read("lanelog.toml");
    assert!(
        configuration.starts_with("# ours\r\n")
            && configuration.contains("reason = \"a test key\"\r\n")
            && !configuration.contains(&token(1))
    );
    repo.commit().sh("git clone -q . ../clone");
    let clone = repo.at("clone").golden();
    assert_eq!(clone.gate("--all").passes()["suppressed"]["total"], 1);
    clone.agent().ok(&format!("mark {id} flag"));
    clone.gate("--all").passes();
    repo.sh("git mv a.py renamed.py; git commit -qm rename; git clone -q . ../later");
    repo.at("later").gate("--all").passes();
    clone
        .write("a.py", leak(2))
        .gate("")
        .is("blocked", &["blocker a.py:2 live"]);
    repo.ok(&format!("mark {id} clear --share"));
    assert!(!repo.read("lanelog.toml").contains("marks"));
}

#[test]
fn a_change_cannot_switch_off_its_own_gate() {
    let repo = Repo::configured(&check("test", "true", "")).golden();
    repo.sh("git switch -qc work");
    repo.write("a.py", leak(1))
        .write("lanelog.toml", "[[ignore]]\npaths = [\"a.py\"]\n")
        .commit();
    let refused = repo
        .gate("--base main")
        .is("blocked", &["blocker a.py:2 live"])
        .says("not applied without --accept-marks: ignore a.py");
    assert_eq!(refused.check(0)["status"], "passed");
    repo.gate("--base main --accept-marks")
        .passes()
        .says("accepted with --accept-marks");
    repo.ok("show --commit HEAD")
        .says("with --accept-marks")
        .says("hidden by an [[ignore]]");
}

#[test]
fn a_mark_follows_a_file_that_git_never_knew() {
    let repo = Repo::new().golden();
    repo.ok(&format!(
        "mark {} false-positive",
        repo.write("a.py", leak(1)).gate("").id(0)
    ));
    repo.sh("mv a.py b.py");
    repo.gate("").passes();
    repo.commit()
        .write("copy.py", leak(1))
        .gate("")
        .is("blocked", &["blocker copy.py:2 live"]);
}

#[test]
fn a_proposal_lapses_when_its_token_is_replaced() {
    let repo = Repo::new().golden();
    let id = repo.write("a.py", leak(1)).gate("").id(0);
    repo.agent().ok(&format!("mark {id} false-positive"));
    repo.gate("").says("false-positive proposed");
    assert_eq!(repo.write("a.py", leak(2)).gate("").id(0), id);
    assert!(repo.list("view marks").is_empty());
    repo.ok(&format!("explain {id}"))
        .says("the line that it was proposed for has changed");
}

#[test]
fn clear_says_what_it_has_really_done() {
    let repo = Repo::new();
    let id = repo.write("a.py", leak(1)).gate("").id(0);
    let clear = format!("mark {id} clear");
    repo.ok(&clear).says("nothing to clear");
    repo.ok(&format!("mark {id} false-positive --share"));
    repo.ok(&clear).says("still in force").omits("cleared");
    assert_eq!(repo.json(&clear)["takes_effect"], false);
    repo.gate("").passes();

    repo.commit().sh("git clone -q . ../clone");
    let clone = repo.at("clone");
    clone
        .ok(&format!("{clear} --share"))
        .says("removed from lanelog.toml");
    assert_eq!(clone.gate("--all")["verdict"], "blocked");
}

#[test]
fn a_lane_s_blocker_is_marked_from_the_main_checkout() {
    let repo = conducted("");
    repo.write("../leak", leak(1));
    let script = format!("cp {} a", repo.outside("leak").display());
    repo.lane("a", &script, "").run("conduct");
    let id = &repo.list("view freshness")[0]["id"];
    repo.ok(&format!("mark {id} false-positive"))
        .says("hidden until its line changes");
    repo.ok("lane retry a");
    repo.ok("conduct");
    repo.stands("a", "completed", "");
}
