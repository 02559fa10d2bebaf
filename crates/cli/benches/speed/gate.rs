//! A cold gate or hook, and a gate over very many findings.

use std::fs::File;
use std::io::Write;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::*;
use crate::timing::*;

/// The sources of this project's dependencies, as a repository with no commit.
pub fn dependencies() -> Repo {
    let repo = Repo::unborn().unaudited();
    let metadata = Run::of(
        Command::new(env!("CARGO"))
            .args(["metadata", "--format-version=1", "--locked"])
            .stdout(Stdio::piped()),
        "",
    )
    .json();
    for package in metadata["packages"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|package| !package["source"].is_null())
    {
        let folder = package["manifest_path"]
            .as_str()
            .unwrap()
            .trim_end_matches("/Cargo.toml");
        repo.sh(&format!("cp -r {} .", shell_words::quote(folder)));
    }
    repo
}

/// This many copies of 5,000 real source files, five of them changed.
pub fn workspace(sources: &Repo, copies: usize) -> Repo {
    let repo = Repo::unborn().unaudited();
    for copy in 0..copies {
        repo.with("FROM", sources.root.to_str().unwrap())
            .sh(&format!(
                "mkdir {copy}; to=$PWD/{copy}; cd $FROM; find . -name '*.rs' | sort | head -5000 \
                 | xargs cp --parents -t $to"
            ));
    }
    assert_eq!(
        repo.sh(
            "git add -A; git -c gc.auto=0 -c maintenance.auto=false commit -qm sources; git \
             ls-files | wc -l"
        ),
        (5000 * copies).to_string()
    );
    // Until the index is newer than the files, git reads them all again.
    repo.sh("sleep 2; git status; git ls-files | awk 'NR % 1000 == 0' | head -5 > ../edited; sync");
    repo.hook(
        "claude",
        "UserPromptSubmit",
        json!({ "prompt": "A question" }),
    );
    edit(&repo);
    repo
}

pub fn edit(repo: &Repo) {
    for path in repo.read("../edited").lines() {
        writeln!(
            File::options()
                .append(true)
                .open(repo.root.join(path))
                .unwrap(),
            "// edited"
        )
        .unwrap();
    }
}

pub fn gate(repo: &Repo) -> Duration {
    edit(repo);
    time(&mut repo.command("gate --no-checks"))
}

pub fn hook(repo: &Repo) -> Duration {
    edit(repo);
    repo.write(
        "../stop.json",
        repo.payload(
            "Stop",
            json!({ "last_assistant_message": format!("An answer at {:?}", Instant::now()) }),
        ),
    );
    time(
        repo.command("hook claude")
            .stdin(File::open(repo.outside("stop.json")).unwrap()),
    )
}

pub fn turn(repo: &Repo, title: &str, rounds: usize) {
    let status = || time(repo.program("git").arg("status"));
    compare(
        title,
        rounds,
        &[
            ("git status", &status),
            ("lanelog gate", &|| gate(repo)),
            ("lanelog hook", &|| hook(repo)),
        ],
    );
    println!(
        "  the gate's peak: {} MiB",
        measure(repo, "gate --no-checks").1
    );
}

pub fn staged(repo: &Repo) {
    let hook = "{id: empty, name: empty, entry: 'true', language: system}";
    repo.write(
        ".pre-commit-config.yaml",
        format!("repos: [{{repo: local, hooks: [{hook}]}}]\n"),
    )
    .sh("git add -A; sleep 2; git status; prek run");
    compare(
        "5,000 files, five staged",
        100,
        &[
            ("lanelog gate --staged", &|| {
                time(&mut repo.command("gate --staged --no-checks"))
            }),
            ("gitleaks, on what is staged", &|| {
                time(repo.program("gitleaks").args(["protect", "--staged"]))
            }),
            ("prek, with one empty hook", &|| {
                time(repo.program("prek").arg("run"))
            }),
        ],
    );
}

pub fn provider() {
    let mut build = Command::new(env!("CARGO"));
    assert!(
        build
            .args(["build", "--quiet", "--profile=bench", "--example=rogue"])
            .status()
            .unwrap()
            .success()
    );
    let repos = [
        Repo::new().unaudited(),
        Repo::requiring("honest", Value::Null).unaudited(),
    ];
    let gate = |repo: &Repo| {
        time(
            &mut repo
                .write("a.txt", format!("{:?}", Instant::now()))
                .command("gate"),
        )
    };
    compare(
        "One changed file",
        100,
        &[
            ("no provider", &|| gate(&repos[0])),
            ("a sandboxed provider that finds nothing", &|| {
                gate(&repos[1])
            }),
        ],
    );
}

fn findings(count: usize) -> Duration {
    let repo = Repo::new().unaudited();
    let files: Vec<String> = (0..count / 100)
        .map(|file| format!("src/{file}.py"))
        .collect();
    for file in &files {
        repo.write(
            file,
            (1..=100)
                .map(|line| format!("value_{line} = load(\"{file}\")\n"))
                .collect::<String>(),
        );
    }
    let results: Vec<_> = files
        .iter()
        .flat_map(|file| (1..=100).map(move |line| (file.as_str(), line, "warning")))
        .collect();
    repo.commit()
        .write("../report.sarif", reports::sarif(&results).to_string());
    let run = |_| {
        repo.sh("rm -rf .git/lanelog");
        let ingest = measure(&repo, "ingest ../report.sarif");
        let gate = measure(&repo, "gate -o json");
        (ingest.0 + gate.0, ingest.1.max(gate.1))
    };
    let mut runs: Vec<_> = (0..5).map(run).collect();
    runs.sort();
    let size = || {
        repo.sh("du -sk .git/lanelog | cut -f1")
            .parse::<u64>()
            .unwrap()
    };
    let (elapsed, peak) = runs[2];
    let before = size();
    let (_, again) = measure(&repo, "gate -o json");
    println!(
        "{count:>7} findings: {elapsed:.1?}, {} MiB; a second gate adds {} KiB to {before} KiB",
        peak.max(again),
        size() - before
    );
    elapsed
}

pub fn many_findings() {
    let small = findings(10_000);
    let large = findings(100_000);
    println!(
        "ten times the findings take {:.1}x the time",
        large.div_duration_f64(small)
    );
}
