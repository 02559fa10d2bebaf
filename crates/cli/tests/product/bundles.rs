//! A session taken out of its store.

use serde_json::json;

use crate::support::reports::*;
use crate::support::*;

/// A conversation in the middle of which other sessions ingested and marked. Returns the marked
/// finding's id too.
fn exported() -> (Repo, String) {
    let repo = Repo::configured(&check("test", "echo some output", ""));
    repo.write("old.py", "untidy\n".repeat(400))
        .commit()
        .ingest(
            "",
            sarif(&Vec::from_iter(
                (1..=400).map(|line| ("old.py", line, "note")),
            )),
        );
    repo.hook(
        "claude",
        "UserPromptSubmit",
        json!({ "prompt": "A private wish" }),
    );
    repo.write("a.py", leak(1))
        .hook("claude", "Stop", json!({}));
    let id = repo.list("view freshness")[0]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    repo.ingest("", gitleaks(&[("a.py", 2, &token(1))]));
    repo.ok(&format!("mark {id} false-positive --reason 'a test key'"));
    repo.run("mark zzzz flag").exits(4);
    assert_eq!(
        repo.hook("claude", "Stop", json!({ "stop_hook_active": true })),
        json!({})
    );
    repo.ok("export last --to ../home/turn.bundle");
    (repo, id)
}

#[test]
fn a_bundle_is_explained_and_replayed_with_no_repository_and_no_git() {
    let (repo, id) = exported();
    let away = repo.at("home").with("PATH", "/nowhere");
    away.ok("replay turn.bundle").says("no difference");
    away.ok(&format!("--store turn.bundle explain {id}"))
        .says("hidden by the mark")
        .says("a test key");
    away.ok("--store turn.bundle explain a.py").says("blocked");
    away.ok("--store turn.bundle show").says("A private wish");
    away.ok("--store turn.bundle show --check test")
        .says("some output");
    away.ok("--store turn.bundle log")
        .says("mark_set")
        .omits("zzzz");
    assert_eq!(
        away.list("--store turn.bundle view marks"),
        repo.list("view marks")
    );
    repo.ok(&format!(
        "verify --head {}",
        away.json("--store turn.bundle verify")["head"]
            .as_str()
            .unwrap()
    ));
    repo.ok("diff last ../home/turn.bundle");
    assert_eq!(
        repo.sh("ls -A ../home ../tmp"),
        "../home:\n.gitconfig\nturn.bundle\n\n../tmp:"
    );
    repo.run("--store ../home/turn.bundle gate")
        .exits(4)
        .says("can only be read");
}

#[test]
fn a_bundle_holds_no_secret_no_key_and_on_request_no_text() {
    let (repo, _) = exported();
    repo.ok("export last --no-texts --to ../home/bare.bundle");
    let holds = |name: &str, bytes: &[u8]| {
        let unpacked = zstd::decode_all(&std::fs::read(repo.outside(name)).unwrap()[64..]).unwrap();
        unpacked.windows(bytes.len()).any(|window| window == bytes)
    };
    assert!(
        holds("home/turn.bundle", b"A private wish")
            && !holds("home/bare.bundle", b"A private wish")
    );
    assert!(
        !holds("home/turn.bundle", token(1).as_bytes())
            && !holds(
                "home/turn.bundle",
                &std::fs::read(repo.store().join("key")).unwrap()
            )
    );
    repo.ok("replay ../home/bare.bundle");
    repo.run("export last --to a.py")
        .exits(4)
        .says("not a bundle");
    let story = repo.ok("show last").out;
    repo.ok(&format!(
        "gc --purge {}",
        &story.split_once("A private wish  text ").unwrap().1[..8]
    ));
    repo.ok("show last").says("purged");
    repo.ok("--store ../home/bare.bundle show").says("left out");
}

#[test]
fn a_cut_altered_or_oversized_bundle_is_refused_with_the_cause() {
    let (repo, _) = exported();
    let whole = std::fs::read(repo.outside("home/turn.bundle")).unwrap();
    let with = |at: usize, byte: u8| [&whole[..at], &[byte], &whole[at + 1..]].concat();
    // A forger who packs it again with a fitting checksum still breaks a frame or the chain.
    let mut unpacked = zstd::decode_all(&whole[64..]).unwrap();
    let name = unpacked
        .windows(4)
        .position(|window| window == b"a.py")
        .unwrap();
    unpacked[name] = b'b';
    let packed = zstd::encode_all(&unpacked[..], 0).unwrap();
    let forged = [
        &whole[..24],
        &(packed.len() as u64).to_le_bytes(),
        &lanelog_events::Digest::of(&packed).0,
        &packed,
    ]
    .concat();
    for (bytes, cause) in [
        (whole[..whole.len() - 1].to_vec(), "cut short"),
        (whole[..20].to_vec(), "cut short"),
        (with(200, !whole[200]), "altered"),
        (forged, "altered"),
        (with(21, 1), "too large"),
        (with(15, 9), "newer lanelog"),
        (b"{}".to_vec(), "not a lanelog bundle"),
    ] {
        repo.write("../bad", bytes)
            .run("replay ../bad")
            .exits(4)
            .says(cause);
    }
}

#[test]
fn a_folder_of_bundles_covers_every_commit_of_a_branch() {
    let repo = Repo::new();
    repo.sh("git switch -qc work");
    repo.write("a.py", "one")
        .commit()
        .write("a.py", "two")
        .commit();
    repo.sh(
        "mkdir ../kept; lanelog gate --base main; lanelog export last --to ../kept/job-1.bundle; \
         echo notes > ../kept/notes; rm -r .git/lanelog",
    );
    repo.sh("head -c 100 ../kept/job-1.bundle > ../kept/job-2.bundle");
    repo.ok("show --commit HEAD~1 --store ../kept")
        .says("job-1.bundle")
        .says("job-2.bundle: it is cut short");
    repo.run("show --commit main --store ../kept")
        .exits(1)
        .says("never gated");
}

#[test]
fn a_golden_is_stable_checked_and_blessed() {
    let (repo, _) = exported();
    repo.sh(
        "lanelog witness record last ../goldens/one; lanelog --store ../home/turn.bundle witness \
         record last ../goldens/deep/two",
    );
    repo.sh("diff -r ../goldens/one ../goldens/deep/two; sed -i 's/$/\\r/' ../goldens/deep/two/*");
    repo.ok("witness check ../goldens").says("2 goldens");
    repo.sh("cp -r ../goldens/one ../before; sed -i \
             's/\"verdict\":\"blocked\"/\"verdict\":\"pass\"/' ../goldens/one/decisions.jsonl");
    repo.run("witness check ../goldens")
        .exits(1)
        .says("verdict: \"pass\" -> \"blocked\"")
        .omits("deep");
    repo.ok("witness check ../goldens --bless")
        .says("Accepted 1");
    repo.sh("diff -r ../before ../goldens/one");
    repo.run("witness check ../tmp").exits(4).says("no golden");
}

#[test]
fn the_projects_own_goldens_pass_this_command() {
    Run::of(
        Repo::new()
            .command("witness check")
            .arg(project("tests/golden")),
        "",
    )
    .exits(0);
}
