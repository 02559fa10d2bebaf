//! Finds and measures the processes of a tree.
//! A resource limit holds for each by itself, and misses shared mappings.

use std::fs;

const MOST_PROCESSES: usize = 256;

pub fn children(pid: &str) -> Vec<String> {
    let tasks = fs::read_dir(format!("/proc/{pid}/task"))
        .into_iter()
        .flatten()
        .flatten();
    let listed: String = tasks
        .filter_map(|task| fs::read_to_string(task.path().join("children")).ok())
        .collect();
    listed.split_whitespace().map(str::to_owned).collect()
}

/// Whether the keeper's descendants are too many, or hold more memory than this between them.
pub fn exceeds(memory_mib: u32) -> bool {
    let mut tree = children("self");
    let mut resident_kib = 0;
    let mut next = 0;
    while let Some(pid) = tree
        .get(next)
        .filter(|_| tree.len() <= MOST_PROCESSES)
        .cloned()
    {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
        let own = status.lines().filter_map(|line| {
            line.strip_prefix("RssAnon:")
                .or(line.strip_prefix("RssShmem:"))
        });
        resident_kib += own
            .filter_map(|size| size.trim().trim_end_matches(" kB").parse::<u64>().ok())
            .sum::<u64>();
        tree.extend(children(&pid));
        next += 1;
    }
    tree.len() > MOST_PROCESSES || resident_kib > u64::from(memory_mib) << 10
}

/// Ends the processes that have this in their environment.
/// They outlive lanelog only if their keeper was killed too.
pub fn end_marked(mark: &str) {
    let pids = fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse::<i32>().ok());
    let is_marked = |pid: &i32| {
        fs::read(format!("/proc/{pid}/environ")).is_ok_and(|variables| {
            variables
                .split(|byte| *byte == 0)
                .any(|variable| variable == mark.as_bytes())
        })
    };
    for pid in pids
        .filter(is_marked)
        .filter_map(rustix::process::Pid::from_raw)
        .filter(|pid| *pid != rustix::process::getpid())
    {
        let _ = rustix::process::kill_process(pid, rustix::process::Signal::KILL);
    }
}
