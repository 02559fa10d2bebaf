//! `undo`.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::time::Instant;

use serde_json::json;

use crate::support::hooks::*;
use crate::support::runs::with_agent;
use crate::support::trees::{Dice, Files};
use crate::support::*;

const NAMES: &[&[u8]] = &[
    b"a.txt",
    b"b",
    b"with space",
    "\u{65e5}\u{672c}\u{8a9e}".as_bytes(),
    b"-dash",
    b":colon*",
    b"line\nbreak",
    b"\xff\xfe",
    b"quote\"'\\",
];

/// Does to a tree what an agent or a person might.
struct Meddler<'a> {
    repo: &'a Repo,
    dice: Dice,
}

impl Meddler<'_> {
    /// A place with nothing in it, whatever had to go for that.
    fn free_place(&mut self) -> PathBuf {
        let mut place = self.repo.root.clone();
        for _ in 0..=self.dice.below(3) / 2 {
            if !place.symlink_metadata().is_ok_and(|found| found.is_dir()) {
                let _ = fs::remove_file(&place);
                fs::create_dir(&place).unwrap();
            }
            place.push(OsStr::from_bytes(self.dice.pick(NAMES)));
        }
        let _ = fs::remove_file(&place).or_else(|_| fs::remove_dir_all(&place));
        place
    }

    fn content(&mut self) -> Vec<u8> {
        let text = noise(self.dice.below(1000) as u32, 9);
        match self.dice.below(5) {
            0 => Vec::new(),
            1 => [b"\0\xff", text.as_bytes()].concat(),
            2 => format!("\u{feff}{text}\r\nend").into(),
            _ => format!("one\n{text}\nthree\n").into(),
        }
    }

    fn act(&mut self, times: usize) {
        for _ in 0..times {
            let files = Vec::from_iter(
                self.repo
                    .files()
                    .into_keys()
                    .map(|path| self.repo.root.join(path)),
            );
            let known = (!files.is_empty()).then(|| self.dice.pick(&files));
            match (self.dice.below(9), known) {
                (0, Some(file)) => fs::remove_file(file).unwrap(),
                (1, Some(file)) => {
                    fs::rename(file, self.repo.outside("moving")).unwrap();
                    fs::rename(self.repo.outside("moving"), self.free_place()).unwrap();
                }
                (2 | 3, Some(file)) if !file.is_symlink() => {
                    fs::write(file, self.content()).unwrap()
                }
                (4, Some(file)) if !file.is_symlink() => {
                    let mode = file.metadata().unwrap().permissions().mode();
                    fs::set_permissions(file, Permissions::from_mode(mode ^ 0o111)).unwrap();
                }
                (5, _) => symlink(
                    self.dice.pick(&["a.txt", "nowhere", "..", "b"]),
                    self.free_place(),
                )
                .unwrap(),
                _ => fs::write(self.free_place(), self.content()).unwrap(),
            }
        }
    }

    /// Returns the files before the turn, and after it.
    fn turn(&mut self, edits: usize) -> (Files, Files) {
        self.act(edits * 2);
        self.repo.commit();
        self.act(edits / 2);
        let before = self.repo.files();
        prompt(self.repo, "Work");
        self.act(edits);
        let ending = [
            "true",
            "true",
            "git add -A",
            "git add -A; git commit -qm work --allow-empty",
        ];
        self.repo.sh(self.dice.pick(&ending));
        self.act(edits / 3);
        self.repo.write("surely", "changed");
        stop(self.repo);
        (before, self.repo.files())
    }
}

#[test]
fn any_turn_is_undone_byte_for_byte_and_so_is_the_undo() {
    let seeds = std::env::var("LANELOG_HISTORIES").map_or(60, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let repo = Repo::new().unaudited();
        let (before, after) = Meddler {
            repo: &repo,
            dice: Dice::new(seed),
        }
        .turn(6);
        let git = repo.git_files();
        let undone = repo.ok("-o json undo").json();
        assert_eq!(repo.files(), before, "seed {seed}: {undone:#}");
        repo.sh(undone["reverse"].as_str().unwrap());
        assert_eq!(repo.files(), after, "seed {seed}");
        assert_eq!(repo.git_files(), git, "seed {seed}");
    }
}

#[test]
fn two_hundred_kills_lose_nothing() {
    let repo = Repo::new().unaudited();
    let mut meddler = Meddler {
        repo: &repo,
        dice: Dice::new(1),
    };
    let (before, after) = meddler.turn(30);
    repo.sh("cp -a .git ../git");
    let started = Instant::now();
    let reverse = repo.json("undo")["reverse"].as_str().unwrap().to_owned();
    let whole = started.elapsed();
    repo.sh(&reverse);
    let (mut kills, mut halfway) = (0, 0);
    while kills < 200 {
        repo.sh("rm -r .git; cp -a ../git .git");
        let mut child = repo.command("undo").spawn().unwrap();
        // Every other kill waits for the writing, which is a small part of the time.
        let journal = repo.root.join(".git/lanelog-undo");
        let is_aimed = kills % 2 == 1;
        while is_aimed && !journal.exists() && child.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        let span = if is_aimed { whole / 8 } else { whole };
        std::thread::sleep(span * meddler.dice.below(100) as u32 / 100);
        child.kill().unwrap();
        kills += u32::from(child.wait().unwrap().code().is_none());
        let left = repo.files();
        for (path, file) in left
            .iter()
            .filter(|(path, _)| !path.ends_with(".lanelog-undo"))
        {
            assert!(
                before.get(path) == Some(file) || after.get(path) == Some(file),
                "{path:?} is torn"
            );
        }
        halfway += u32::from(left != before && left != after);
        let reverse = repo.ok("-o json undo").json()["reverse"].clone();
        assert_eq!(repo.files(), before);
        repo.sh(reverse.as_str().unwrap());
        assert_eq!(repo.files(), after);
    }
    assert!(halfway > 0, "no kill came while files were being written");
}

fn with_lines() -> Repo {
    let repo = Repo::new();
    repo.sh("seq 30 > a.txt");
    repo.commit();
    repo
}

#[test]
fn later_edits_are_kept_and_a_conflict_changes_nothing() {
    let repo = with_lines().golden();
    turn(&repo, "sed -i 's/^5$/agent/' a.txt; echo new > new.txt");
    repo.sh("sed -i 's/^agent$/both/' a.txt");
    let files = repo.files();
    repo.run("undo")
        .exits(1)
        .says("a.txt    later edits touch the same lines")
        .says("Nothing was changed");
    assert_eq!(repo.files(), files);

    repo.sh("sed -i 's/^both$/agent/; s/^25$/person/' a.txt");
    let files = repo.files();
    repo.ok("undo --dry-run")
        .says("remove   new.txt")
        .says("with the edits that came later");
    assert_eq!(repo.files(), files);
    repo.ok("undo").says("To reverse this: lanelog undo ");
    assert_eq!(
        repo.sh("git diff -U0 | grep '^[-+][^-+]'; ls"),
        "-25\n+person\nREADME.md\na.txt"
    );
    repo.ok("undo").says("It is undone already");
    has(
        &prompt(&repo, "Next"),
        "/hookSpecificOutput/additionalContext",
        "Read them again before you edit: a.txt, new.txt",
    );
    assert_eq!(stop(&repo), json!({}));
}

#[test]
fn a_turn_and_its_paths_can_be_chosen() {
    let repo = Repo::new();
    repo.run("undo").exits(4).says("no recorded turn");
    turn(
        &repo,
        "mkdir src; echo 1 > src/one; echo 1 > other; rm README.md",
    );
    turn(&repo, "echo 2 > src/two");
    turn(&repo, "true");
    repo.run("undo --path other")
        .exits(4)
        .says("did not change other");
    repo.ok("-C src undo last --turn 1 --path one --path ../README.md");
    assert_eq!(repo.sh("find * -type f"), "README.md\nother\nsrc/two");
    repo.ok("undo").says("Turn 2 of");
    assert_eq!(repo.sh("find *"), "README.md\nother");
}

#[test]
fn what_a_pull_or_a_switch_brought_stays_and_no_branch_moves() {
    let own = "sed -i 's/^5$/agent/' a.txt; echo own > own.txt";
    let commit = "git add -A; git commit -qm own";
    for script in [
        format!("git pull -q ../theirs main; {own}"),
        format!("git switch -q upstream; {own}"),
        format!("{own}; {commit}; git pull -q --rebase ../theirs main"),
        format!("{own}; {commit}; git merge -q -m merge upstream"),
        format!("{own}; {commit}; git merge -q --no-commit upstream"),
        format!("{own}; git stash -q; git reset -q --hard upstream; git stash pop -q"),
    ] {
        let repo = with_lines().unaudited();
        repo.sh("git switch -qc upstream; sed -i 's/^25$/theirs/' a.txt; echo theirs > theirs.txt");
        let theirs = repo.commit().files();
        repo.sh("git clone -q . ../theirs; git -C ../theirs branch -m main; git switch -q main");
        assert_eq!(turn(&repo, &script), json!({}), "{script}");
        repo.ok("show last --diff").says("+agent").omits("theirs");
        assert_eq!(repo.list("blame theirs.txt")[0]["origin"], "unknown");
        let head = repo.sh("git rev-parse HEAD");
        let undone = repo.ok("undo");
        assert_eq!(repo.files(), theirs, "{script}");
        assert_eq!(repo.sh("git rev-parse HEAD"), head);
        if script.contains(commit) {
            undone.says(&format!(
                "It made 1 commit: {}",
                repo.sh("git log -1 --grep '^own' --format=%h")
            ));
        }
    }
}

#[test]
fn to_amend_or_reset_a_persons_commit_does_not_make_it_the_turns() {
    for script in [
        "echo x > x; git add -A; git commit -q --amend --no-edit",
        "git reset -q HEAD~1; echo x > x",
        "git reset -q --hard HEAD~1",
    ] {
        let repo = with_lines().unaudited();
        let before = repo.files();
        turn(&repo, script);
        repo.ok("undo");
        assert_eq!(repo.files(), before, "{script}");
    }
}

#[test]
fn a_file_that_was_ignored_is_never_removed() {
    for script in ["git add -f .env; echo x > x", ": > .gitignore"] {
        let repo = Repo::new();
        repo.write(".gitignore", ".env\n")
            .commit()
            .write(".env", "MINE=1\n");
        let before = repo.files();
        turn(&repo, script);
        repo.ok("undo").says("git ignored it before");
        assert_eq!(repo.files(), before, "{script}");
    }
}

#[test]
fn permissions_and_line_ends_come_back() {
    let repo = Repo::new();
    repo.write(".gitattributes", "*.bat eol=crlf\n")
        .write("run.bat", "one\r\ntwo\r\n")
        .commit();
    repo.sh("echo mine > private; chmod 600 private; echo mine > shared; chmod 640 shared");
    let before = repo.files();
    turn(
        &repo,
        "rm private; chmod 666 shared; printf 'three\\r\\n' >> run.bat",
    );
    repo.ok("undo");
    assert_eq!(repo.files(), before);
}

#[test]
fn it_refuses_what_it_cannot_save_or_make_room_for() {
    let repo = Repo::new();
    turn(&repo, "rm README.md; mkdir README.md; echo x > README.md/x");
    repo.write("README.md/mine", "mine")
        .run("undo")
        .exits(1)
        .says("other files have taken its place");
    repo.sh("rm README.md/mine; chmod 500 .git/lanelog-snapshots/*");
    let files = repo.files();
    bound_by_modes();
    repo.run("undo").exits(4).says("could not be saved");
    assert_eq!(repo.files(), files);
    repo.sh("chmod 700 .git/lanelog-snapshots/*");
}

#[test]
fn a_turn_that_was_cut_off_can_be_undone_once() {
    let repo = Repo::new();
    turn(&repo, "echo kept > kept.txt");
    let before = repo.files();
    prompt(&repo, "Go wild");
    repo.sh("rm README.md; echo wild > wild.txt");
    repo.ok("undo").says("Turn 2").says("was interrupted");
    assert_eq!(repo.files(), before);
    prompt(&repo, "Calmly");
    repo.ok("undo")
        .says("Turn 2")
        .says("undone already")
        .says("--turn 1");
    assert_eq!(repo.files(), before);
}

#[test]
fn a_reject_whose_undo_conflicts_says_that_the_edits_stay() {
    let repo = with_agent("echo theirs > a.txt", "");
    let id = repo.closes("run Go", "waiting_for_input", 2)["approval"]["id"].clone();
    repo.write("a.txt", "mine\n")
        .run(&format!("reject {id} --undo"))
        .exits(1)
        .says("1 conflict")
        .says("rejected, but its edits are still in your files");
    assert_eq!(repo.read("a.txt"), "mine\n");
}

#[test]
fn reject_can_undo_a_run_in_place() {
    let script = "echo $LANELOG_ROUND >> a.txt; echo $LANELOG_ROUND > $LANELOG_ROUND.txt";
    let repo = with_agent(
        script,
        &check("format", "sed -i 's/$/ ;/' a.txt; [ -e 2.txt ]", ""),
    );
    repo.write("a.txt", "mine\n");
    let before = repo.files();
    let id = repo.closes("run Go", "waiting_for_input", 2)["approval"]["id"].clone();
    repo.closes(&format!("reject {id} --undo"), "refused", 1);
    assert_eq!(repo.files(), before);

    let run = repo.closes("run Go --worktree --max-rounds 1", "waiting_for_input", 2);
    repo.run(&format!("reject {} --undo", run["approval"]["id"]))
        .exits(4)
        .says("without --undo");
    repo.run("undo last")
        .exits(4)
        .says("undo it there: lanelog -C");
    repo.ok("show last --diff --turn 1").says("1.txt");
}
