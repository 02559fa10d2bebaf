//! Times commands and closures, in turn, so that a slow moment costs each the same.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::support::*;

pub fn clock(work: impl FnOnce()) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}

pub fn time(command: &mut Command) -> Duration {
    clock(|| {
        let status = command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .status()
            .unwrap();
        assert!(
            matches!(status.code(), Some(0 | 1)),
            "{command:?}: {status}"
        );
    })
}

pub type Contender<'a> = (&'a str, &'a dyn Fn() -> Duration);

/// Prints each one's median, and its ratio to the first's.
pub fn compare(title: &str, rounds: usize, contenders: &[Contender]) {
    let mut times = vec![Vec::new(); contenders.len()];
    for _ in 0..rounds {
        for (own, (_, once)) in times.iter_mut().zip(contenders) {
            own.push(once());
        }
    }
    for own in &mut times {
        own.sort();
    }
    println!("{title} (median of {rounds})");
    for ((name, _), own) in contenders.iter().zip(&times) {
        let median = own[rounds / 2];
        println!(
            "  {name:<44} {median:>9.2?} {:>7.2}x",
            median.div_duration_f64(times[0][rounds / 2])
        );
    }
}

/// Runs lanelog under GNU time. Returns how long it took, and its peak memory in MiB.
pub fn measure(repo: &Repo, arguments: &str) -> (Duration, u64) {
    let elapsed = time(
        repo.program("time")
            .args(["-q", "-f%M", "-o../peak", LANELOG])
            .args(arguments.split(' ')),
    );
    (
        elapsed,
        repo.read("../peak").trim().parse::<u64>().unwrap() / 1024,
    )
}
