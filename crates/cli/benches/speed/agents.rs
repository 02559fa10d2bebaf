//! Runs and lanes, with scripts for agents.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::SystemTime;

use lanelog_events::Timestamp;
use serde_json::{Value, json};

use crate::support::*;
use crate::timing::*;

/// How long after an event's own time a reader of `serve jsonl` has it.
pub fn latency() {
    let repo = runs::with_agent("echo Again?; exit 10", "").unaudited();
    let mut server = repo
        .command("serve jsonl")
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = server.stdin.take().unwrap();
    let mut delays = Vec::new();
    writeln!(input, "{}", json!({ "command": "submit", "request": "Go" })).unwrap();
    for line in BufReader::new(server.stdout.take().unwrap())
        .lines()
        .take(2000)
    {
        let seen = Timestamp::from(SystemTime::now());
        let event: Value = serde_json::from_str(&line.unwrap()).unwrap();
        if let Some(at) = event["at"].as_str() {
            delays.push(seen.since(at.parse().unwrap()));
        }
        if event["type"] == "input_requested" {
            writeln!(
                input,
                "{}",
                json!({ "command": "supply_input", "input": "Yes" })
            )
            .unwrap();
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

pub fn flood() {
    for (dialect, line) in [
        ("command", "yes 'a line of output'"),
        (
            "claude",
            "yes '{\"type\":\"novelty\",\"of\":\"a later release, which is ignored\"}'",
        ),
        ("claude", "cat /dev/zero"),
    ] {
        let script = format!(
            "[ $0 != --version ] || exit; {line} | head -c 1G; echo; echo \
             '{{\"type\":\"result\",\"is_error\":false}}'"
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

pub fn lanes() {
    let conduct = |count: usize| {
        let repo = lanes::conducted(&check("test", "true", "")).unaudited();
        for lane in 0..count {
            repo.lane(
                &format!("lane{lane}"),
                &format!("echo done > lane{lane}"),
                "",
            );
        }
        clock(|| drop(repo.ok("conduct")))
    };
    compare(
        "conduct",
        1,
        &[
            ("20 lanes", &|| conduct(20)),
            ("200 lanes", &|| conduct(200)),
        ],
    );
}
