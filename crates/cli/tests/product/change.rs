//! Which change a gate judges, and which secrets in it are the change's doing.

use crate::support::*;

#[test]
fn a_token_blocks_until_it_is_removed() {
    let repo = Repo::new().golden();
    repo.write("src/settings.py", leak(1));
    repo.run("gate")
        .exits(1)
        .says("blocked: 1 blocker")
        .says("src/settings.py:2")
        .omits(&token(1))
        .omits("\x1b");
    let delivery = repo
        .gate("")
        .is("blocked", &["blocker src/settings.py:2 live"]);
    assert_eq!(
        (&delivery["findings"][0]["rule"], &delivery["call_site"]),
        (&"github-pat".into(), &"turn_end".into())
    );
    assert_eq!(
        (&delivery["checks"]["overall"], &delivery["repeated"]),
        (&"not_configured".into(), &true.into())
    );
    assert_eq!(delivery["head"], repo.sh("git rev-parse HEAD"));
    repo.write("src/settings.py", "import os\n");
    assert_eq!(repo.gate("").passes()["repeated"], false);
    repo.assert_store_lacks(&token(1));
}

#[test]
fn staged_judges_the_index_and_alters_nothing() {
    let repo = Repo::new().golden();
    repo.write("a.py", leak(1)).sh("git add a.py");
    repo.write("a.py", "clean\n").write("b.py", leak(2));
    let index = std::fs::read(repo.root.join(".git/index")).unwrap();
    assert_eq!(
        repo.gate("--staged")
            .is("blocked", &["blocker a.py:2 live"])["call_site"],
        "pre_commit"
    );
    repo.gate("").is("blocked", &["blocker b.py:2 live"]);
    assert_eq!(std::fs::read(repo.root.join(".git/index")).unwrap(), index);
}

#[test]
fn a_secret_in_a_branchs_history_blocks() {
    let repo = Repo::new().golden();
    repo.sh("git switch -qc work");
    repo.write("a.py", leak(1))
        .write("kept.py", leak(2))
        .commit();
    let added = repo.sh("git rev-parse HEAD");
    repo.write("a.py", "clean\n").commit();
    repo.gate("").passes();
    let delivery = repo
        .gate("--base main")
        .is(
            "blocked",
            &["blocker a.py:2 live", "blocker kept.py:2 live"],
        )
        .says("still in history");
    assert_eq!(
        [
            &delivery["findings"][0]["commit"],
            &delivery["findings"][1]["commit"]
        ],
        [&added, &added]
    );
    repo.run("gate --base nowhere")
        .exits(4)
        .says("names no commit");
}

#[test]
fn a_secret_that_the_base_had_is_counted_not_listed() {
    let repo = Repo::new().golden();
    repo.write("old.py", leak(1)).commit();
    repo.sh("rm old.py");
    repo.write(
        "moved/new.py",
        format!(
            "# reformatted\r\n\r\nGITHUB = (\r\n    '{}'\r\n)\r\n",
            token(1)
        ),
    );
    assert_eq!(
        repo.gate("")
            .passes()
            .says("Already there before this change, and not listed: 1 secret.")["inherited"],
        1
    );
    repo.gate("--all")
        .is("blocked", &["blocker moved/new.py:4 live"]);
    repo.write("old.py", leak(1));
    repo.gate("")
        .is("blocked", &["blocker moved/new.py:4 live"]);
}

#[test]
fn the_same_secret_twice_is_two_findings_that_keep_their_ids() {
    let repo = Repo::new().golden();
    let line = format!("key = \"{}\"", token(1));
    repo.write(
        "a.py",
        format!("one\n{line}\ntwo\n\n\n\nthree\n{line}\nfour\n"),
    );
    let both = repo
        .gate("")
        .is("blocked", &["blocker a.py:2 live", "blocker a.py:8 live"]);
    assert_ne!(both.id(0), both.id(1));
    repo.write("a.py", format!("three\n{line}\nfour\n"));
    assert_eq!(repo.gate("").id(0), both.id(1));
}

#[test]
fn odd_names_and_contents_are_read() {
    let repo = Repo::unborn();
    let utf16: Vec<u8> = [0xFEFF]
        .into_iter()
        .chain(leak(4).encode_utf16())
        .flat_map(u16::to_le_bytes)
        .collect();
    repo.write("a b/données é.py", leak(1))
        .write("line\nbreak", leak(2))
        .write("blob", [b"\0\xff ", token(3).as_bytes()].concat());
    repo.write("wide.txt", utf16)
        .write(".gitignore", "ignored\n")
        .write("ignored", leak(5))
        .write("../elsewhere", leak(6));
    repo.sh("ln -s ../elsewhere link");
    let expected = [
        "blocker a b/données é.py:2 live",
        "blocker blob:1 live",
        "blocker line\nbreak:2 live",
        "blocker wide.txt:2 live",
    ];
    repo.at("repo/a b")
        .gate("")
        .is("blocked", &expected)
        .says("line\\nbreak:2");
}

#[test]
fn it_works_in_a_merge_a_shallow_clone_and_beside_a_submodule() {
    let repo = Repo::new().golden();
    repo.sh(
        "git switch -qc other; echo theirs > a.py; git add .; git commit -qm other; git switch -q \
         main",
    );
    repo.write("a.py", "ours\n").commit();
    repo.sh(
        "git clone -q --depth 1 file://$PWD ../shallow; git submodule -q add ../shallow module",
    );
    repo.gate("")
        .passes()
        .says("Not looked into, being repositories of their own: module.");
    repo.commit().try_sh("git merge other").exits(1);
    repo.write("a.py", leak(1));
    repo.gate("").is("blocked", &["blocker a.py:2 live"]);
    repo.at("shallow")
        .write("b.py", leak(2))
        .gate("")
        .is("blocked", &["blocker b.py:2 live"]);
}

#[test]
fn findings_stay_in_their_worktree_and_marks_do_not() {
    let repo = Repo::new().golden();
    repo.write("conf.txt", format!("door {}\n", reports::private_word(1)))
        .commit()
        .sh("git worktree add -q ../linked");
    let linked = repo.at("linked");
    repo.ingest(
        "",
        reports::gitleaks(&[("conf.txt", 1, &reports::private_word(1))]),
    );
    linked.write("b.py", leak(2));
    repo.gate("").is("blocked", &["blocker conf.txt:1 live"]);
    let id = linked
        .gate("")
        .is("blocked", &["blocker b.py:2 live"])
        .id(0);
    linked.ok(&format!("mark {id} false-positive"));
    repo.write("b.py", leak(2))
        .gate("")
        .is("blocked", &["blocker conf.txt:1 live"]);
}

#[test]
fn ignores_apply_and_are_counted() {
    let repo = Repo::configured(
        "[[ignore]]\npaths = [\"fixtures/**\"]\nreason = \"made up\"\n[[ignore]]\npaths = \
         [\"*.py\"]\nrules = [\"other\"]\n",
    )
    .golden();
    repo.write("fixtures/a.py", leak(1)).write("b.py", leak(2));
    let delivery = repo
        .gate("")
        .is("blocked", &["blocker b.py:2 live"])
        .says("1 finding hidden by marks and ignores (builtin 1).");
    assert_eq!(
        delivery["suppressed"],
        serde_json::json!({ "total": 1, "by_source": { "builtin": 1 } })
    );
    assert_eq!(repo.list("view notices")[0]["total"], 1);
}

#[test]
fn a_file_too_large_to_read_is_never_clean() {
    let repo = Repo::new().golden();
    std::fs::File::create(repo.root.join("huge.bin"))
        .unwrap()
        .set_len(300 << 20)
        .unwrap();
    assert_eq!(
        repo.gate("")
            .is("unverified", &[])
            .says("huge.bin")
            .coverage("builtin")["status"],
        "partial"
    );
    repo.write("lanelog.toml", "[[ignore]]\npaths = [\"huge.bin\"]\n")
        .gate("")
        .passes();
}
