//! A session's page, for a small change and for a very large one.

use std::cell::Cell;
use std::time::Duration;

use crate::support::clients::{Web, node};
use crate::support::hooks::turn;
use crate::support::lanes::conducted;
use crate::support::*;
use crate::timing::*;

const ROUNDS: usize = 21;
const SIZES: [(&str, usize); 2] = [("1 file, 100 lines", 1), ("500 files, 50,000 lines", 500)];

/// The command that adds this many Rust files, of 100 lines each.
fn adding(repo: &Repo, files: usize) -> String {
    for file in 0..files {
        let line =
            |line| format!("pub fn item_{line}(x: u32) -> u32 {{ x * {file} }} // A note.\n");
        let path = format!("../of-{files}/src/part{}/file{file}.rs", file / 25);
        repo.write(&path, String::from_iter((0..100).map(line)));
    }
    let source = repo.outside(&format!("of-{files}/src"));
    format!("cp -r {} .", source.display())
}

/// Returns the page of a run that waits for approval of this many files.
fn awaiting_approval(repo: &Repo, files: usize) -> String {
    let envelope = repo.json(&format!("run '{}' --worktree", adding(repo, files)));
    assert_eq!(
        envelope["approval"]["artifact"]["files"]
            .as_array()
            .unwrap()
            .len(),
        files
    );
    format!("/ui/sessions/{}", envelope["session"].as_str().unwrap())
}

/// A conversation's diff is made from snapshots, once for each server.
fn first_opening_of_a_turn() {
    let repos = SIZES.map(|(_, files)| {
        let repo = Repo::new().unaudited();
        turn(&repo, &adding(&repo, files));
        repo
    });
    let opened = |repo: &Repo| {
        let web = Web::start(repo, "");
        clock(|| assert!(web.page("/ui/sessions/last").contains("item_99")))
    };
    compare(
        "the server's part, when a conversation is first opened",
        ROUNDS,
        &[
            (SIZES[0].0, &|| opened(&repos[0])),
            (SIZES[1].0, &|| opened(&repos[1])),
        ],
    );
}

pub fn first_screen() {
    let repo = conducted("").unaudited();
    let pages = SIZES.map(|(_, files)| awaiting_approval(&repo, files));
    let web = Web::start(&repo, "");
    let urls = pages.each_ref().map(|page| web.url(page));
    let arguments = [
        &repo.sh("command -v chromium"),
        &ROUNDS.to_string(),
        &urls[0],
        &urls[1],
    ];
    let printed = node(
        &repo,
        "benches/speed/first_screen.cjs",
        &arguments.map(String::as_str),
    )
    .exits(0)
    .out;
    let times = printed
        .lines()
        .flat_map(|line| serde_json::from_str::<Vec<f64>>(line).unwrap());
    let times = Vec::from_iter(times);
    let place = Cell::new(0);
    // The script has taken the pages in turn, as `compare` does.
    let next = || Duration::from_secs_f64(times[place.replace(place.get() + 1)] / 1000.0);
    compare(
        "first screen in Chromium",
        ROUNDS,
        &[(SIZES[0].0, &next), (SIZES[1].0, &next)],
    );
    let served = |page: &str| clock(|| drop(web.page(page)));
    compare(
        "the server's part",
        ROUNDS,
        &[
            (SIZES[0].0, &|| served(&pages[0])),
            (SIZES[1].0, &|| served(&pages[1])),
        ],
    );
    first_opening_of_a_turn();
}
