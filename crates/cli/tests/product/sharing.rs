//! One record for a team, through a git remote.

use serde_json::{Value, json};

use crate::support::clients::Web;
use crate::support::hooks::turn;
use crate::support::runs::with_agent;
use crate::support::team::{assert_twenty_lose_and_repeat_nothing, write_lines};
use crate::support::*;

fn team(configuration: &str) -> (Repo, Repo) {
    let repo = Repo::configured(configuration).published();
    let other = repo.teammate("other");
    (repo, other)
}

fn remote_refs(repo: &Repo) -> String {
    repo.sh("git -C ../remote for-each-ref refs/lanelog")
}

fn push(repo: &Repo) -> Value {
    repo.ok("-o json share push --yes").json()
}

#[test]
fn a_third_clone_reads_two_others_work_after_a_squash() {
    let repo = Repo::configured(&check("test", "! grep -q broken app.py", ""));
    repo.write(
        "app.py",
        String::from_iter((1..=20).map(|line| format!("old_{line} = {line}\n"))),
    );
    repo.commit();
    let repo = repo.published();
    let [one, two] = ["one", "two"].map(|name| repo.teammate(name));

    one.sh("git switch -qc first");
    write_lines(
        &one,
        "a",
        "sed -i '2a first_of_one = 1' app.py; echo 'only_one = 1' > one.py",
    );
    one.commit();
    write_lines(&one, "a", "sed -i '3a second_of_one = 2' app.py");
    one.sh("echo 'by_hand = 3' >> one.py");
    one.commit().gate("--base origin/main").passes();
    two.sh("git switch -qc second");
    write_lines(&two, "b", "sed -i '18a first_of_two = 1' app.py");
    two.commit().gate("--base origin/main").passes();
    for clone in [&one, &two] {
        clone.sh("git push -q origin HEAD");
        push(clone);
    }
    repo.teammate("forge").sh(
        "for branch in first second; do
            git merge -q --squash origin/$branch; git commit -qm $branch; git push -q origin main :$branch
        done
        echo 'unseen = 1' > unseen.py; git add .; git commit -qm 'Slip one in'; git push -q",
    );
    repo.sh("git clone -q --no-local ../remote ../third");
    let third = repo.at("third");
    third
        .run("show --commit HEAD~1")
        .exits(1)
        .says("never gated");
    third
        .ok("share pull")
        .says("one <one@example.com>")
        .says("two <two@example.com>");

    third
        .ok("show --commit HEAD~2")
        .says("From the record of one")
        .omits("record of two");
    third
        .ok("show --commit HEAD~1")
        .says("From the record of two")
        .omits("record of one");
    third.run("show --commit HEAD").exits(1).says("never gated");

    let told = |file: &str| {
        let rows = third
            .list(&format!("blame {file}"))
            .into_iter()
            .filter(|row| row["origin"] != "unknown");
        let row = |row: Value| {
            json!([
                row["line"],
                row["agent"],
                row["turn"],
                row["teammate"]["clone"]
            ])
        };
        Value::from_iter(rows.map(row))
    };
    let (first, second) = (one.clone_id(), two.clone_id());
    assert_eq!(
        told("app.py"),
        json!([
            [3, "claude", 1, first],
            [4, "claude", 2, first],
            [21, "claude", 1, second]
        ])
    );
    assert_eq!(
        told("one.py"),
        json!([[1, "claude", 1, first], [2, null, null, first]])
    );
    third.ok("blame app.py:21").says("the record of two");

    third
        .ok("summary --base HEAD~3")
        .says("## lanelog: unverified")
        .says("`test` passed on **other content**")
        .says(&format!("(clone {first})`: 3 added lines in 2 turns"))
        .says(&format!("(clone {second})`: 1 added line in 1 turn"))
        .says("Author not recorded: 1 added line")
        .says("`Slip one in`: `unseen.py`")
        .omits("`second`");
    third.sh("git checkout -q HEAD~2");
    third
        .ok("summary --base HEAD~1")
        .says("## lanelog: pass")
        .says("`test` passed on exactly this content")
        .says("in the record of `one");

    assert_eq!(third.json("stats")["total"]["turns"], 3);
    third.ok("stats --by clone").says(&first).says(&second);
    let session = &one.list("view turns")[0]["session"];
    third
        .ok(&format!("show {}", session.as_str().unwrap()))
        .says("From the record of one")
        .says("one.py (added)");
    third
        .ok(&format!("replay --clone {first}"))
        .says("no difference");
    third.ok(&format!("verify --clone {first}"));
    assert_eq!(
        third.sh("git for-each-ref refs/lanelog; git status --short"),
        ""
    );
}

#[test]
fn nothing_leaves_until_a_person_agrees() {
    let (repo, _) = team("");
    turn(&repo, "echo work > a.txt");
    repo.ok("share status").says("Nothing has been shared");
    repo.ok("share push --dry-run")
        .says("a.txt")
        .says("Tester <tester@example.com>")
        .says("Nothing has left");
    repo.run("share push")
        .exits(4)
        .says("a public remote makes it public")
        .says("--yes");
    repo.agent()
        .run("share push --yes")
        .exits(4)
        .says("only a person");
    assert_eq!(remote_refs(&repo), "");

    repo.ok("share push --yes").says("Pushed");
    let pushed = remote_refs(&repo);
    assert!(pushed.ends_with(&format!("refs/lanelog/{}", repo.clone_id())));
    repo.ok("share push").says("has all of this clone's record");
    assert_eq!(remote_refs(&repo), pushed);
    repo.gate("");
    repo.ok("share status").says("events to push");
    assert_eq!(
        repo.json("share push")["events"],
        repo.list("log --session last").len()
    );

    repo.sh("git init -q --bare ../public; git remote set-url --push origin ../public");
    repo.run("share push").exits(4).says("needs a person's yes");
    repo.run("share push nowhere")
        .exits(4)
        .says("no remote `nowhere`");
}

#[test]
fn no_words_output_values_or_paths_leave() {
    let failing = "echo output-$(echo marker); test -e mended";
    let checks = check("test", failing, "env = { MODE = 'value-marker' }");
    let agent = "echo \"All tests pass, words-$(echo marker).\"; echo work >> a.txt";
    let repo = with_agent(agent, &checks).published();
    repo.run("run 'prompt-marker' --worktree --max-rounds 2");
    repo.hook(
        "claude",
        "UserPromptSubmit",
        json!({ "prompt": "prompt-marker" }),
    );
    repo.write("b.py", leak(1));
    repo.hook(
        "claude",
        "Stop",
        json!({ "last_assistant_message": "All tests pass, words-marker." }),
    );
    repo.ok("-o json log")
        .says("output-marker")
        .says("words-marker")
        .says("value-marker");

    push(&repo);
    let chain = repo.sh(&format!(
        "git -C ../remote rev-parse refs/lanelog/{}:piece",
        repo.clone_id()
    ));
    repo.sh(&format!(
        "git -C ../remote cat-file blob {chain} > ../piece"
    ));
    let piece = std::fs::read(repo.outside("piece")).unwrap();
    let left = zstd::decode_all(&piece[b"lanelog piece\n".len() + 1..]).unwrap();
    let left = String::from_utf8_lossy(&left);
    assert!(left.contains("b.py") && left.contains("MODE"));
    for private in ["-marker", &token(1), repo.outside("").to_str().unwrap()] {
        assert!(!left.contains(private), "{private}");
    }
    let other = repo.teammate("other");
    other.ok("share pull");
    let copy = format!("--clone {}", repo.clone_id());
    other.ok(&format!("replay {copy}")).says("no difference");
    other
        .ok(&format!("-o json log {copy} --type work_observed"))
        .says("b.py")
        .omits("written");
}

#[test]
fn a_teammates_record_decides_nothing_and_can_only_be_read() {
    let (repo, other) = team(&check("test", "echo ran >> ../ran", ""));
    for clone in [&repo, &other] {
        clone.write("a.py", leak(1));
    }
    let id = other.gate("").id(0);
    other.ok(&format!("mark {id} false-positive --reason mine"));
    other.gate("").passes();
    push(&other);
    repo.ok("share pull");
    let runs = repo.read("../ran").lines().count();
    repo.gate("").is("blocked", &["blocker a.py:2 live"]);
    assert_eq!(repo.read("../ran").lines().count(), runs + 1);
    let copy = format!("--clone {}", other.clone_id());
    repo.run(&format!("gate {copy}"))
        .exits(4)
        .says("can only be read");
    repo.run("log --clone zz").exits(4).says("no pulled record");
}

#[test]
fn a_rewritten_cut_or_removed_chain_is_reported_and_its_copy_kept() {
    let (repo, other) = team("");
    for round in 0..2 {
        turn(&other, &format!("echo {round} > a.txt"));
        push(&other);
    }
    repo.ok("share pull");
    let chain = format!("refs/lanelog/{}", other.clone_id());
    let events = other.event_names("");
    let remote = repo.at("remote");
    let tip = remote.sh(&format!("git rev-parse {chain}"));
    for (script, words) in [
        (format!("git update-ref {chain} {tip}~1"), "cut or removed"),
        (
            format!("git update-ref {chain} $(git commit-tree {tip}^{{tree}} -p {tip}~1 -m other)"),
            "rewritten",
        ),
        (format!("git update-ref -d {chain}"), "cut or removed"),
    ] {
        remote.sh(&script);
        repo.run("share pull")
            .exits(1)
            .says(words)
            .says("The earlier copy is kept");
        repo.ok("share status").says(words);
        assert_eq!(
            repo.event_names(&format!("--clone {}", other.clone_id())),
            events
        );
    }
    remote.sh(&format!("git update-ref {chain} {tip}"));
    repo.ok("share pull").omits("not taken whole");
}

#[test]
fn a_newer_or_damaged_chain_stops_no_other() {
    let (repo, other) = team("");
    turn(&other, "echo work > a.txt");
    push(&other);
    let plant = |clone: &str, bytes: &str| {
        repo.at("remote").sh(&format!(
            "tree=$(printf '100644 blob %s\\tpiece\\n' $({bytes} | git hash-object -w --stdin) | git mktree)
            git update-ref refs/lanelog/{clone} $(git commit-tree $tree -m piece)"
        ));
    };
    plant("aaaaaaaaaaaa", r"printf 'lanelog piece\n\011later'");
    plant("not-a-clone", "echo");
    repo.ok("share pull")
        .says("needs a newer lanelog")
        .says("other <other@example.com>");
    plant("aaaaaaaaaaab", "echo nonsense");
    plant(
        "aaaaaaaaaaac",
        &format!("git show refs/lanelog/{}:piece", other.clone_id()),
    );
    repo.run("share pull")
        .exits(1)
        .says("no piece of a record")
        .says("does not follow");
    assert_eq!(repo.json("stats")["total"]["turns"], 1);
}

#[test]
fn a_copied_clone_forks_no_chain_and_counts_once() {
    let (repo, other) = team("");
    write_lines(&other, "a", "echo 1 > a.txt");
    push(&other);
    other.sh("cp -a . ../copy; cp -a .git/lanelog/log ../log-then");
    let copy = repo.at("copy");
    write_lines(&copy, "b", "echo 2 > a.txt");
    write_lines(&other, "c", "echo 3 > a.txt");
    assert_ne!(push(&copy)["clone"], push(&other)["clone"]);

    // As on a machine that was made from another's image, where even the inodes are the same.
    let former = other.clone_id();
    other.sh("rm -r .git/lanelog/log .git/lanelog/cache; cp -a ../log-then .git/lanelog/log");
    write_lines(&other, "d", "echo 4 > a.txt");
    assert_eq!(push(&other)["former_clone"], former);
    assert_eq!(
        repo.ok("-o json share pull")
            .json()
            .as_array()
            .unwrap()
            .len(),
        3
    );
    assert_eq!(repo.json("stats")["total"]["turns"], 4);
}

#[test]
fn twenty_clones_at_once_lose_and_repeat_nothing() {
    let repo = Repo::configured("").published();
    // The remote goes away in the middle of each pack that comes by this URL.
    repo.write("../lossy", "#!/bin/sh\n[ $1 = git-upload-pack ] && exec $1 ../remote\ndd bs=1 count=400 2>/dev/null | $1 ../remote\n");
    repo.sh("chmod +x ../lossy; git config --global protocol.ext.allow always");
    assert_twenty_lose_and_repeat_nothing(&repo, "origin", "ext::../lossy %S");
}

#[test]
fn the_locks_of_a_killed_git_stop_no_later_push_or_pull() {
    const BARE: &str = ".git/lanelog/team/git";
    let repo = Repo::configured("").published();
    write_lines(&repo, "a", "echo 1 > a.txt");
    repo.sh(&format!("mkdir -p {BARE}; touch {BARE}/config.lock"));
    repo.ok("share push --yes");
    let other = repo.teammate("other");
    other.ok("share pull");

    repo.sh(&format!(
        "git push -q origin :refs/lanelog/{}",
        repo.clone_id()
    ));
    other.sh(&format!("touch {BARE}/packed-refs.lock"));
    other.run("share pull").omits("packed-refs.lock");
    assert_eq!(other.sh(&format!("git -C {BARE} for-each-ref")), "");
}

#[test]
fn a_push_follows_gits_only_by_the_persons_policy() {
    let (repo, _) = team("");
    repo.write(
        "../home/.config/lanelog/policy.toml",
        "\u{feff}[share]\r\nafter_git_push = true\r\n",
    );
    turn(&repo, "echo 1 > a.txt");
    repo.ok("share follow origin");
    assert_eq!(remote_refs(&repo), "");
    push(&repo);

    let before = remote_refs(&repo);
    turn(&repo, "echo 2 > a.txt");
    repo.commit().sh("git push -q origin main");
    eventually(|| remote_refs(&repo) != before);

    // Git's push has long ended when the remote refuses the record's.
    let refusal =
        "#!/bin/sh\ngrep -q lanelog || exit 0\nuntil [ -e ../go ]; do sleep 0.1; done; exit 1\n";
    repo.write("../remote/hooks/pre-receive", refusal)
        .sh("chmod +x ../remote/hooks/pre-receive");
    turn(&repo, "echo 3 > a.txt");
    repo.commit().sh("git push -q origin main; touch ../go");
    eventually(|| {
        repo.ok("share status")
            .out
            .contains("The last push after git's failed")
    });

    repo.ok("init git --remove").says("pre-push");
    repo.write("lanelog.toml", "[share]\nafter_git_push = true\n");
    repo.run("gate").exits(4).says("share");
}

#[test]
fn the_dashboard_shows_a_teammates_record_as_text() {
    let (repo, other) = team("");
    other.sh("git config user.name 'A&B \"script\"'");
    other.write("<img src=x>.py", leak(1));
    let gate = other.gate("");
    push(&other);
    repo.ok("share pull");
    let web = Web::start(&repo, "");
    let ask = |request: &str| web.send(request, &web.admitted(), "{\"disposition\":\"defer\"}");
    let clone = other.clone_id();
    let session = gate["session"].as_str().unwrap();
    let list = ask("GET /ui/team").body;
    assert!(
        list.contains("A&amp;B &quot;script") && list.contains(&format!("{session}?clone={clone}"))
    );
    let page = ask(&format!("GET /ui/sessions/{session}?clone={clone}")).body;
    assert!(
        page.contains("This is the record of") && page.contains("&lt;img src=x"),
        "{page}"
    );
    assert!(!page.contains("<form") && !page.contains("<img src=x"));
    assert_eq!(
        ask(&format!("POST /findings/{}/mark?clone={clone}", gate.id(0))).status,
        400
    );
}
