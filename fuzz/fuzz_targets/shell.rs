//! The shell commands that an agent is about to run.
#![no_main]

use lanelog_fuzz::seeds;
use lanelog_host::provider::fuzz;

const SCRIPTS: &[&str] = &[
    "cd a && git add -A && git commit -m \"$(cat <<'EOF'\nIt's done\nEOF\n)\" 2>&1 | tail",
    "bash -euo pipefail -c $'for a in `ls`; do git push \"${a:-$((1 << 2))}\"; done'",
    "case é in a) (eval git 'reset');; esac; sh <<-A || [[ -n <(b) ]]\n\tgit \\\n push\n\tA",
];

fn seed(add: &mut dyn FnMut(&[u8])) {
    for script in SCRIPTS {
        add(script.as_bytes());
    }
}

libfuzzer_sys::fuzz_target!(init: seeds::sow(seed), |data: &[u8]| {
    let script = String::from_utf8_lossy(data);
    fuzz::shell(&script);
    // A shell runs the first line before it reads the next, so nothing later may hide it.
    assert!(fuzz::shell(&format!("git push;\n{script}")));
});
