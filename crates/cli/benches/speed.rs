//! Measures lanelog beside its peers, as ratios within one run. `docs/performance.md` has the figures.
//!
//! It needs gitleaks and GNU time on the PATH.

#[path = "../tests/support/mod.rs"]
mod support;

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use lanelog_events::Timestamp;
use serde_json::{Value, json};
use support::*;

const ROUNDS: usize = 200;

fn time(command: &mut Command) -> Duration {
    let started = Instant::now();
    let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
    assert!(matches!(status.code(), Some(0 | 1)), "{command:?}: {status}");
    started.elapsed()
}

/// Runs them in turn, so that a slow moment costs each the same, and prints medians against the first.
fn compare(contenders: &[(&str, &dyn Fn() -> Command)]) {
    let mut times = vec![Vec::new(); contenders.len()];
    for _ in 0..ROUNDS {
        times.iter_mut().zip(contenders).for_each(|(times, (_, command))| times.push(time(&mut command())));
    }
    times.iter_mut().for_each(|times| times.sort());
    for ((name, _), own) in contenders.iter().zip(&times) {
        let median = own[ROUNDS / 2];
        println!("{name:<44} {median:>9.1?}  {:.2}x", median.div_duration_f64(times[0][ROUNDS / 2]));
    }
}

/// The sources of this project's dependencies, as a repository with no commit.
fn dependencies() -> Repo {
    let repo = Repo::unborn().unaudited();
    let metadata = Run::of(
        Command::new(env!("CARGO"))
            .args(["metadata", "--format-version=1", "--locked"])
            .stdout(Stdio::piped()),
        "",
    )
    .json();
    for package in
        metadata["packages"].as_array().unwrap().iter().filter(|package| !package["source"].is_null())
    {
        let folder = package["manifest_path"].as_str().unwrap().trim_end_matches("/Cargo.toml");
        repo.sh(&format!("cp -r {} .", shell_words::quote(folder)));
    }
    repo
}

fn turn(sources: &Repo) {
    let repo = Repo::unborn().unaudited();
    repo.sh(&format!(
        "here=$PWD; cd {}; find . -name '*.rs' | sort | head -5000 | xargs cp --parents -t $here",
        sources.root.display()
    ));
    assert_eq!(repo.sh("git add -A; git commit -qm sources; git ls-files | wc -l"), "5000");
    // Until the index is newer than the files, git reads them all again.
    repo.sh("sleep 2; git status; git ls-files | awk 'NR % 1000 == 0' | while read -r file; do echo '// edited' >> $file; done");
    repo.hook("claude", "UserPromptSubmit", json!({ "prompt": "A question" }));
    let hook = || {
        repo.write(
            "../stop.json",
            repo.payload(
                "Stop",
                json!({ "last_assistant_message": format!("An answer at {:?}", Instant::now()) }),
            ),
        );
        let mut command = repo.command("hook claude");
        command.stdin(std::fs::File::open(repo.outside("stop.json")).unwrap());
        command
    };
    let status = || {
        let mut command = repo.program("git");
        command.arg("status");
        command
    };
    println!("5,000 files, five changed");
    compare(&[
        ("git status", &status),
        ("lanelog gate --no-checks", &|| repo.command("gate --no-checks")),
        ("lanelog hook, on a turn that changed nothing", &hook),
    ]);
}

/// Runs lanelog under GNU time. Returns how long it took, and its peak memory in MiB.
fn measure(repo: &Repo, arguments: &str) -> (Duration, u64) {
    let elapsed =
        time(repo.program("time").args(["-q", "-f%M", "-o../peak", LANELOG]).args(arguments.split(' ')));
    (elapsed, repo.read("../peak").trim().parse::<u64>().unwrap() / 1024)
}

fn findings(count: usize) -> Duration {
    let repo = Repo::new().unaudited();
    let files: Vec<String> = (0..count / 100).map(|file| format!("src/{file}.py")).collect();
    for file in &files {
        repo.write(
            file,
            (1..=100).map(|line| format!("value_{line} = load(\"{file}\")\n")).collect::<String>(),
        );
    }
    let results: Vec<_> =
        files.iter().flat_map(|file| (1..=100).map(move |line| (file.as_str(), line, "warning"))).collect();
    repo.commit().write("../report.sarif", reports::sarif(&results).to_string());
    let run = |_| {
        repo.sh("rm -rf .git/lanelog");
        let (ingest, gate) = (measure(&repo, "ingest ../report.sarif"), measure(&repo, "gate -o json"));
        (ingest.0 + gate.0, ingest.1.max(gate.1))
    };
    let mut runs: Vec<_> = (0..5).map(run).collect();
    runs.sort();
    let size = || repo.sh("du -sk .git/lanelog | cut -f1").parse::<u64>().unwrap();
    let ((elapsed, peak), before, (_, again)) = (runs[2], size(), measure(&repo, "gate -o json"));
    println!(
        "{count:>7} findings: {elapsed:.1?}, {} MiB; a second gate adds {} KiB to {before} KiB",
        peak.max(again),
        size() - before
    );
    elapsed
}

fn alarms(repo: &Repo) {
    let lines = repo.sh("git ls-files -oz --exclude-standard | xargs -0 cat | wc -lc");
    let (ours, peak) = measure(repo, "gate --all");
    let delivery = repo.gate("--all");
    repo.sh("rm -r .git");
    let theirs =
        time(repo.program("gitleaks").args(["detect", "--no-git", "--report-path", "../gitleaks.json"]));
    let leaks: Vec<Value> = serde_json::from_str(&repo.read("../gitleaks.json")).unwrap();
    println!("Dependencies' sources (lines, bytes: {lines})");
    println!(
        "gate --all: {} blockers, {ours:.1?}, {peak} MiB; gitleaks: {} findings, {theirs:.1?}",
        delivery.findings().len(),
        leaks.len()
    );
    delivery.findings().iter().for_each(|finding| println!("  {finding}"));
}

/// How long after an event's own time a reader of `serve jsonl` has it.
fn latency() {
    let repo = runs::with_agent("echo Again?; exit 10", "").unaudited();
    let mut server = repo.command("serve jsonl").stdin(Stdio::piped()).spawn().unwrap();
    let (mut input, mut delays) = (server.stdin.take().unwrap(), Vec::new());
    writeln!(input, "{}", json!({ "command": "submit", "request": "Go" })).unwrap();
    for line in BufReader::new(server.stdout.take().unwrap()).lines().take(2000) {
        let (seen, event): (Timestamp, Value) =
            (SystemTime::now().into(), serde_json::from_str(&line.unwrap()).unwrap());
        delays.extend(event["at"].as_str().map(|at| seen.since(at.parse().unwrap())));
        if event["type"] == "input_requested" {
            writeln!(input, "{}", json!({ "command": "supply_input", "input": "Yes" })).unwrap();
        }
    }
    drop(input);
    server.wait().unwrap();
    delays.sort();
    println!(
        "serve jsonl, {} events: median {}, slowest {}",
        delays.len(),
        delays[delays.len() / 2],
        delays[delays.len() - 1]
    );
}

fn flood() {
    for (dialect, line) in [
        ("command", "yes 'a line of output'"),
        ("claude", "yes '{\"type\":\"novelty\",\"of\":\"a later release, which is ignored\"}'"),
        ("claude", "cat /dev/zero"),
    ] {
        let script = format!(
            "[ $0 != --version ] || exit; {line} | head -c 1G; echo; echo '{{\"type\":\"result\",\"is_error\":false}}'"
        );
        let repo = Repo::configured(&format!(
            "[agents.mine]\ndialect = \"{dialect}\"\ncommand = [\"sh\", \"-c\", {}]\n",
            json!(script)
        ))
        .unaudited();
        let (elapsed, peak) = measure(&repo, "run Go --approval on-green");
        println!("an agent that prints 1 GiB ({dialect}, {line:.12}): {elapsed:.1?}, {peak} MiB");
    }
}

fn main() {
    latency();
    flood();
    let sources = dependencies();
    turn(&sources);
    let (small, large) = (findings(10_000), findings(100_000));
    println!("ten times the findings take {:.1}x the time", large.div_duration_f64(small));
    alarms(&sources);
}
