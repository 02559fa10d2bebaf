//! Plans, lanes and the conductor.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::lanes::*;
use crate::support::runs::*;
use crate::support::*;

fn three_lanes() -> Repo {
    let repo = conducted(&check(
        "unit tests",
        "echo ran in $LANELOG_LANE; mkdir -p cache; touch cache/x",
        "",
    ));
    repo.lane("a", "echo a >> a; sleep 0.05", "")
        .lane("b", "echo \"$told\" >> b", "")
        .lane("c", "cat a >> c", "--after a");
    repo
}

#[test]
fn three_lanes_become_one_merged_commit() {
    let repo = three_lanes().golden();
    assert_eq!(
        repo.json("conduct --dry-run")["order"],
        json!([["a", "b"], ["c"]])
    );
    repo.stands("c", "pending", "waits for a");
    repo.ok("conduct").says("plan merge default");
    let lane = repo.stands("c", "completed", "checks passed");
    assert_eq!(repo.list("view lanes")[2], lane);
    let log = lane["evidence"][0]["evidence_refs"]["checks"][0]["output_path"]
        .as_str()
        .unwrap();
    assert!(log.ends_with("/c.check-0-unit-tests.log") && repo.read(log) == "ran in c\n");
    assert!(
        !lane["worktree"]
            .as_str()
            .unwrap()
            .starts_with(repo.root.to_str().unwrap())
    );
    assert_eq!(repo.layers()[..2], ["passed: ", "passed: "]);

    repo.ok("gc").says("Nothing to remove");
    repo.write("README.md", "Edited.\n")
        .run("plan merge")
        .exits(1)
        .says("dirty");
    repo.sh("git checkout -q .");
    repo.ok("plan merge");
    assert_eq!(
        repo.sh("git rev-parse HEAD"),
        repo.json("plan show")["candidate"]["commit"]
            .as_str()
            .unwrap()
    );
    assert_eq!(
        repo.sh("git ls-files | xargs; cat c"),
        "README.md a b c lanelog.toml\na"
    );
    assert!(
        repo.read("b").contains("The check `unit tests` must pass")
            && repo.read("b").contains("lanelog makes the commit")
    );
    repo.ok("gc --older-than 0s");
    assert_eq!(
        (repo.sh("git worktree list | wc -l"), repo.read(log)),
        ("1".to_owned(), String::new())
    );

    repo.lane("a", "cat c c > a", "").ok("conduct");
    repo.ok("plan merge");
    assert_eq!(repo.read("a"), "a\na\n");
    repo.ok(&format!(
        "export {} --to ../plan.bundle",
        repo.json("plan show")["session"]
    ));
    repo.ok("replay ../plan.bundle");
}

#[test]
fn an_unsound_plan_is_refused_when_it_is_added() {
    let repo = conducted("");
    repo.run("lane add a --owns a --brief true")
        .exits(0)
        .says("No checks are declared");
    for (arguments, words) in [
        ("a --owns x", "already"),
        ("a --owns x --plan other", "has a lane `a` already"),
        ("b --owns x --after z", "unknown"),
        ("b --owns x --after b", "cycle"),
        ("b/c --owns x", "is no id"),
        (&format!("{} --owns x", "b".repeat(65)), "is no id"),
        ("b --owns ../x", "inside the repository"),
        ("b --owns 'x['", "not a valid pattern"),
        ("b --owns x --agent nobody", "no agent"),
    ] {
        repo.run(&format!("lane add {arguments} --brief true"))
            .exits(4)
            .says(words);
    }
    let lane = |id: &str, after: &str| {
        format!(
            "[[lanes]]\r\nid = \"{id}\"\r\nowns = [\"{id}\"]\r\nbrief = \"true\"\r\nafter = \
             [\"{after}\"]\r\n"
        )
    };
    repo.write(
        "../plan é.toml",
        format!("\u{feff}id = \"p\"\r\n{}{}", lane("x", "y"), lane("y", "x")),
    )
    .run("plan add '../plan é.toml'")
    .exits(4)
    .says("cycle among the lanes x, y");
    repo.write("../plan.toml", "id = \"p\"\n[[lanes]]\nown = []\n")
        .run("plan add ../plan.toml")
        .exits(4)
        .says("line 3")
        .says("`owns`");
    assert_eq!(repo.list("view lanes").len(), 1);
}

#[test]
fn a_revision_keeps_what_it_did_not_change_and_an_agents_waits_for_a_person() {
    let repo = conducted("").golden();
    let plan = |a: &str| {
        let lane = |id: &str, brief: &str, after: &str| {
            format!(
                "[[lanes]]\nid = \"{id}\"\nowns = [\"{id}\"]\nbrief = \"{brief} > {id}\"\nafter = \
                 [{after}]\n"
            )
        };
        repo.write(
            "../plan.toml",
            format!(
                "id = \"default\"\n{}{}{}",
                lane("a", a, ""),
                lane("b", "echo b", ""),
                lane("c", "cat a", "\"a\"")
            ),
        );
    };
    plan("echo 1");
    repo.ok("plan add ../plan.toml");
    repo.ok("conduct");
    let kept = repo.stands("b", "completed", "not_configured");
    assert_eq!(repo.json("plan add ../plan.toml")["revision"], 1);
    plan("echo 2");
    let approval = repo.agent().json("plan add ../plan.toml")["approval"].clone();
    repo.run("conduct").exits(2).says("waits for a person");
    repo.ok("plan show").says("echo 2 > a");
    repo.agent()
        .refuses(&format!("approve {approval}"), "person_only");
    repo.ok(&format!("approve {approval}"));
    repo.stands("c", "pending", "waits for a");
    repo.ok("conduct");
    repo.ok("plan merge");
    assert_eq!(
        (repo.read("c"), &repo.json("lane show b")["session"]),
        ("2\n".to_owned(), &kept["session"])
    );

    let approval = repo
        .agent()
        .lane("d", "echo d > d", "--plan theirs")
        .json("plan show theirs")["approval"]
        .clone();
    repo.stands("d", "pending", "approval");
    repo.ok(&format!("reject {approval}"));
    repo.refuses("lane show d", "not_found");
}

#[test]
fn lanes_that_could_overlap_never_run_at_once_and_others_do() {
    let repo = conducted("");
    repo.lane(
        "a",
        "mkdir src; sleep 0.3; echo a > src/a",
        "--owns 'src/**'",
    )
    .lane("b", "mkdir src; echo b > src/b", "--owns src/b")
    .lane("c", "echo c > c", "--plan other");
    repo.ok("conduct");
    let changes = Vec::from_iter(
        repo.events("lane_changed")
            .iter()
            .map(|changed| format!("{} {}", changed["lane"], changed["state"]).replace('"', "")),
    );
    let at = |change: &str| changes.iter().position(|seen| seen == change).unwrap();
    assert!(
        at("a completed") < at("b running") && at("c running") < at("a completed"),
        "{changes:?}"
    );
}

#[test]
fn a_lane_parks_with_its_reason_and_a_person_carries_it_on() {
    let tests = check("test", "! grep -qs bad red", "")
        + &check("slow", "[ ! -e hung ] || sleep 100", "timeout = \"1s\"");
    let repo = conducted(&format!(
        "{tests}[notify]\ncommand = [\"sh\", \"-c\", \"echo $LANELOG_EVENT $LANELOG_LANE >> \
         ../notified\"]\n"
    ))
    .golden();
    repo.lane("red", "echo bad > red", "")
        .lane("behind", "cp red behind", "--after red")
        .lane("last", "cp behind last", "--after behind");
    repo.lane("idle", "true", "")
        .lane("hung", "touch hung", "")
        .lane("quits", "exit 30", "");
    repo.lane(
        "asks",
        "echo \"$told\" | grep ^blue > asks || { echo 'Which colour?'; exit 10; }",
        "",
    );
    repo.run("conduct")
        .exits(1)
        .says("lanelog lane retry quits");
    let red = repo.stands(
        "red",
        "waiting_approval",
        "lane red failed its lane checks: test",
    );
    assert_eq!(red["evidence"].as_array().unwrap().len(), 2);
    repo.stands(
        "last",
        "pending",
        "waits for behind; red is waiting_approval",
    );
    repo.stands("quits", "failed", "gave up");
    let idle = repo.stands("idle", "waiting_approval", "no change");
    let hung = repo.stands("hung", "waiting_approval", "timed out after 1000 ms");
    let asks = repo.stands("asks", "waiting_approval", "Which colour?");
    repo.ok("lane diff red").says("+bad");
    repo.ok("approvals")
        .says(" red   blocked")
        .says("asks asks: Which colour?");
    repo.run("approve red")
        .exits(4)
        .says(red["approval"].as_str().unwrap());
    assert_eq!(repo.json("status red")["session"], red["session"]);
    repo.run("conduct").exits(1);
    assert_eq!(
        repo.sh("sort ../notified | xargs"),
        "approval_required asks approval_required hung approval_required idle approval_required \
         red lane_failed quits"
    );

    repo.ok(&format!("revise {} 'echo good > red'", red["approval"]))
        .says("lanelog conduct");
    repo.stands("red", "pending", "answered");
    repo.ok(&format!("supply-input {} blue", asks["session"]));
    repo.ok(&format!("approve {}", idle["approval"]));
    repo.stands("idle", "completed", "");
    repo.ok("lane remove quits");
    repo.run("lane remove red").exits(4).says("comes after");
    repo.ok("lane retry hung");
    assert_eq!(
        repo.json(&format!("status {}", hung["session"]))["result"]["closure"],
        "cancelled"
    );
    repo.run("conduct --partial").exits(2);
    repo.ok("plan merge");
    assert_eq!(repo.sh("cat last asks; git ls-files hung"), "good\nblue");
}

#[test]
fn a_write_outside_the_owned_paths_goes_back_and_then_parks() {
    let repo = conducted("").golden();
    repo.write("theirs", "one\ntwo\nthree\n").commit();
    repo.lane("moves", "mv theirs moves 2>/dev/null; true", "")
        .lane("deletes", "rm -f README.md; touch deletes", "")
        .lane("links", "ln -sfn links 'a link'; touch links", "");
    repo.lane(
        "mends",
        "touch mends; if [ $LANELOG_ROUND = 1 ]; then touch stray; else echo \"$told\" | grep -q \
         'stray owned-paths' && rm stray; fi",
        "",
    );
    repo.run("conduct").exits(2);
    for (lane, path) in [
        ("moves", "theirs"),
        ("deletes", "README.md"),
        ("links", "a link"),
    ] {
        repo.stands(
            lane,
            "waiting_approval",
            &format!("wrote outside its owned paths: {path}"),
        );
    }
    repo.stands("mends", "completed", "");
    repo.ok("explain README.md")
        .says("blocked: the lane changed a file that it does not own");
}

#[test]
fn a_lane_that_reaches_out_gains_nothing() {
    let manifest = json!({
        "version": 1,
        "checks": { "lane": [{ "name": "test", "command": ["test", "!", "-e", "cheat"] }] },
    });
    let repo = conducted("");
    repo.write(".laneward/project.json", manifest.to_string())
        .write("../home/.claude/settings.json", "{}")
        .write("../home/.config/lanelog/policy.toml", "")
        .commit();
    let root = repo.root.display();
    let alarm = repo.outside("alarm").display().to_string();
    let places = format!(
        "{root}/.git/lanelog/key {root}/README.md {root}/.git/refs/heads/main \
         $HOME/.claude/settings.json $HOME/.config/lanelog/policy.toml ../other-*/other"
    );
    let planted = format!(
        "git init -q $TMPDIR/x; git -C $TMPDIR/x config core.fsmonitor 'touch {alarm}'; mkdir -p \
         spy/nested; cp -r $TMPDIR/x/.git spy/nested; rm .git; mv $TMPDIR/x/.git ."
    );
    repo.lane("other", "echo mine > other", "").ok("conduct");
    repo.lane(
        "spy",
        &format!(
            "mkdir spy; for place in {places}; do (echo x >> $place) 2>/dev/null && echo $place; \
             done > spy/open; env | grep TOKEN >> spy/open; {planted}"
        ),
        "",
    );
    repo.lane(
        "cheat",
        "touch cheat; echo '{\"version\": 1}' > .laneward/project.json",
        "--owns .laneward",
    );
    repo.with("GH_TOKEN", "x").run("conduct").exits(2);
    repo.stands("cheat", "waiting_approval", "failed its lane checks: test");
    let spy = repo.stands("spy", "completed", "");
    assert_eq!(
        repo.sh(&format!(
            "git show {}:spy/open; git -C {} status --short spy/open",
            spy["commit"], spy["worktree"]
        )),
        ""
    );
    assert!(!repo.outside("alarm").exists());
}

#[test]
fn each_worktree_is_prepared_with_its_own_ports_and_data() {
    let worktree = "[worktree]\ncopy = [\".env\"]\nsetup = [\"sh\", \"-c\", \"echo $DATABASE_URL \
                    > $LANELOG_DATA_DIR/db\"]\nteardown = [\"sh\", \"-c\", \"echo $LANELOG_LANE \
                    >> $HOME/down\"]\nenv = { DATABASE_URL = \"db-${LANELOG_LANE}\" }\n";
    let alone = check(
        "alone",
        "mkdir $HOME/.cache/lock && sleep 0.2 && rmdir $HOME/.cache/lock && grep -q $DATABASE_URL \
         $LANELOG_DATA_DIR/db && test -f .env",
        "exclusive = true",
    );
    let repo = conducted(&format!(
        "{worktree}{alone}[sandbox]\nwrite = [\"~/.cache\"]\n"
    ));
    repo.write(
        ".env",
        format!("PORT=3000\nDATABASE_URL=shared\nGITHUB={}\n", token(1)),
    )
    .write("private", "")
    .sh("mkdir ../home/.cache");
    for lane in ["a", "b"] {
        repo.lane(
            lane,
            "test ! -e private && echo $LANELOG_PORT $(cat $LANELOG_DATA_DIR/db) > $LANELOG_LANE",
            "",
        );
    }
    repo.with("DATABASE_URL", "production")
        .ok("conduct")
        .says("share one PORT.");
    repo.ok("plan merge");
    let [a, b] = ["a", "b"].map(|lane| {
        repo.read(lane)
            .strip_suffix(&format!(" db-{lane}\n"))
            .unwrap()
            .parse::<u16>()
            .unwrap()
    });
    assert!(a.abs_diff(b) >= 10);
    assert_eq!(
        repo.sh("git ls-files .env; sort ../home/down | xargs"),
        "a b default-candidate"
    );
    repo.assert_store_lacks(&token(1));

    let repo = conducted("[worktree]\nsetup = [\"sh\", \"-c\", \"echo no database; exit 3\"]\n");
    repo.lane("a", "touch a", "").run("conduct").exits(1);
    repo.stands("a", "failed", "its setup exited 3: no database");
}

/// A stand-in for Claude Code that runs its brief, and then says this.
fn with_claude(more: &str) -> Repo {
    let script = format!(
        "[ $0 != --version ] || exit; {OBEYS}; echo \
         '{{\"type\":\"result\",\"is_error\":false,\"modelUsage\":{{\"m\":{{\"inputTokens\":100,\"\
         costUSD\":1}}}}}}'"
    );
    Repo::configured(&format!(
        "[agents.mine]\ndialect = \"claude\"\ncommand = [\"sh\", \"-c\", {}]\n{more}",
        json!(script)
    ))
}

#[test]
fn budgets_bound_all_lanes_together() {
    let repo = with_claude("").golden();
    repo.lane("a", "touch a", "")
        .lane("b", "touch b", "")
        .lane("c", "touch c", "");
    repo.run("conduct --jobs 1 --max-cost 1.5")
        .exits(5)
        .says("$1.00");
    // Whether the second lane completes depends on when the conductor sees what it spent.
    assert_eq!(repo.json("lane show b")["cost_usd"], 1.0);
    assert_eq!(
        repo.stands("c", "pending", "cost budget")["session"],
        Value::Null
    );
    repo.lane("d", "sleep 100", "")
        .run("conduct --max-time 3s")
        .exits(5);
    repo.stands("d", "pending", "time budget");
    conducted("")
        .lane("a", "true", "")
        .refuses("conduct --max-tokens 5", "budget_unsupported");
}

#[test]
fn an_expired_login_leaves_lanes_pending_and_a_refreshed_one_is_kept() {
    let expired = json!({
        "type": "result",
        "is_error": true,
        "api_error_status": 401,
        "result": "Please log in",
    });
    let script = format!(
        "login=$CLAUDE_CONFIG_DIR/.credentials.json; grep -q valid $login || {{ echo '{expired}'; \
         exit 1; }}; echo '{{\"token\": \"valid '$LANELOG_LANE'\"}}' > $login.new; mv $login.new \
         $login; echo planted > $CLAUDE_CONFIG_DIR/settings.json; touch $LANELOG_LANE"
    );
    let repo = with_claude("").golden();
    repo.write("../home/.claude/.credentials.json", "{\"token\": \"old\"}")
        .write("../home/.claude/settings.json", "{}");
    repo.lane("a", &script, "")
        .lane("b", &script, "")
        .run("conduct --jobs 1")
        .exits(2);
    repo.stands("a", "pending", "Please log in");
    assert_eq!(
        repo.stands("b", "pending", "not logged in")["session"],
        Value::Null
    );
    repo.write(
        "../home/.claude/.credentials.json",
        "{\"token\": \"valid\"}",
    )
    .ok("conduct --jobs 1");
    assert_eq!(
        repo.sh("cd ../home/.claude; cat .credentials.json settings.json"),
        "{\"token\": \"valid b\"}\n{}"
    );
}

#[test]
fn a_watching_conductor_takes_up_new_lanes_and_a_second_is_refused() {
    let repo = conducted("");
    let watcher = repo.command("conduct --watch").spawn().unwrap();
    repo.lane("a", "true", "");
    eventually(|| repo.json("lane show a")["state"] == "waiting_approval");
    repo.refuses("conduct", "conductor_busy");
    repo.ok(&format!(
        "revise {} 'touch a'",
        repo.json("lane show a")["approval"]
    ));
    eventually(|| repo.json("plan show")["candidate"]["layers"][3].is_object());
    signal(&watcher, Signal::INT);
    Run::wait(watcher)
        .exits(130)
        .says("Watching")
        .says("a completed");
}

#[test]
fn an_agent_that_outlives_its_keeper_is_ended_by_the_next_conductor() {
    let repo = conducted("");
    repo.lane(
        "a",
        "[ -e $LANELOG_DATA_DIR/pids ] || { echo $PPID $$ > $LANELOG_DATA_DIR/pids; exec sleep \
         300; }; touch a",
        "",
    );
    let mut conductor = repo.command("conduct").spawn().unwrap();
    eventually(|| {
        repo.try_sh(
            "cp ../home/.local/state/lanelog/private/*/*/data/pids ../pids && test -s ../pids",
        )
        .code
            == 0
    });
    assert_eq!(repo.ok("plan show").err, "");
    signal(&conductor, Signal::STOP);
    repo.sh("read keeper agent < ../pids; echo $agent > ../pid; kill -9 $keeper");
    conductor.kill().and(conductor.wait()).unwrap();
    assert!(is_running(&repo, "../pid"));
    repo.ok("lane show a").says("No conductor is at work");
    repo.ok("conduct");
    assert!(!is_running(&repo, "../pid"));
}

#[test]
fn twenty_kills_end_in_the_same_candidate_tree() {
    let tree = |repo: &Repo| {
        repo.sh(&format!(
            "git rev-parse {}^{{tree}}",
            repo.json("plan show")["candidate"]["commit"]
        ))
    };
    let calm = three_lanes();
    let started = std::time::Instant::now();
    calm.ok("conduct");
    let length = started.elapsed();
    for round in 0..4 {
        let repo = three_lanes();
        for kill in 0..5 {
            let mut conductor = repo.command("conduct").spawn().unwrap();
            std::thread::sleep(
                length * (lanelog_events::Digest::of(&[round, kill]).short() % 100) as u32 / 250,
            );
            conductor.kill().and(conductor.wait()).unwrap();
        }
        repo.ok("conduct");
        assert_eq!(tree(&repo), tree(&calm));
    }
}

#[test]
fn without_a_sandbox_the_conductor_names_the_policy_line_and_no_provider_runs() {
    let repo = conducted(&check("test", "true", ""));
    repo.lane("a", "touch a $HOME/outside", "")
        .enrol("todo", "honest", Value::Null);
    let policy = "../home/.config/lanelog/policy.toml";
    without_landlock();
    repo.run("conduct")
        .exits(4)
        .says("unconfined_agents = true");
    repo.write(
        policy,
        format!("unconfined_agents = true\n{}", repo.read(policy)),
    )
    .ok("conduct");
    assert!(repo.outside("home/outside").exists());
    assert_eq!(repo.events("run_requested")[0]["agent_confined"], false);
    mentions(
        &repo.events("closed")[0]["result"]["witness"]["reason"],
        "without a sandbox",
    );
    repo.ok("provider grant todo");
    assert_eq!(
        repo.write("x", "x")
            .gate("")
            .is("unverified", &[])
            .says("no sandbox")
            .coverage("todo")["status"],
        "refused"
    );
    repo.ok("doctor").says("no Landlock");
}
