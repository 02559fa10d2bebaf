//! Where secrets are found, and how sure the gate is. The scanner's own tests have each kind.

use serde_json::{Value, json};

use crate::support::hooks::*;
use crate::support::*;

const MESSAGE: &str = ".git/COMMIT_EDITMSG";

fn shell(repo: &Repo, command: &str) -> Value {
    let call = json!({ "tool_name": "Bash", "tool_input": { "command": command } });
    repo.hook("claude", "PreToolUse", call)
}

fn wide(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn weak_evidence_advises_and_is_not_held_against_history() {
    let repo = Repo::new().golden();
    repo.sh("git branch start");
    let guess = format!("key = \"{}\"\n", noise(1, 32));
    repo.write("a.py", &guess)
        .gate("")
        .is("pass", &["advisory a.py:1 live"])
        .says("Possible secrets");
    repo.commit()
        .write("a.py", "")
        .commit()
        .gate("--base start")
        .is("pass", &[]);
    repo.write("a.py", format!("{}; t = '{}'", guess.trim(), token(1)))
        .gate("")
        .is("blocked", &["blocker a.py:1 live"]);
}

#[test]
fn a_comment_that_allows_a_secret_does_not_count_and_a_mark_does() {
    let repo = Repo::new();
    for comment in ["gitleaks:allow", "pragma: allowlist secret"] {
        repo.write("a.py", format!("t = '{}'  # {comment}\r\n", token(1)));
        let delivery = repo.gate("").is("blocked", &["blocker a.py:1 live"]);
        delivery
            .says("does not count, since an agent can write one")
            .says("lanelog mark ID false-positive");
    }
    repo.ok(&format!("mark {} false-positive", repo.gate("").id(0)));
    repo.gate("").passes();
    assert!(
        !repo
            .write("b.py", leak(2))
            .gate("")
            .message()
            .contains("does not count")
    );
}

#[test]
fn text_of_two_encodings_in_one_file_is_read_as_both() {
    let line = |seed| format!("GITHUB={}\r\n", token(seed));
    let plain = b"NAME=shop\r\n".to_vec();
    let files = [
        wide(&line(1)),
        [plain.clone(), wide(&line(1))].concat(),
        [plain, wide(&format!("\u{feff}{}", line(1)))].concat(),
        [wide("\u{feff}NAME=shop\r\n"), line(1).into_bytes()].concat(),
        line(1).encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for bytes in files {
        let repo = Repo::new();
        let delivery = repo.write("settings.txt", &bytes).gate("");
        assert_eq!(delivery["verdict"], "blocked", "{bytes:?}");
        assert_eq!(delivery.findings().len(), 1, "{bytes:?}");
        repo.commit()
            .write("settings.txt", [bytes, b"\r\n".to_vec()].concat())
            .gate("")
            .passes();
    }
}

#[test]
fn a_secret_in_a_message_blocks_under_base_and_at_a_stop() {
    let repo = Repo::new().golden();
    repo.sh("git branch start");
    let commit = format!(
        "git commit -q --allow-empty -m Deploy -m 'It takes {}.'",
        token(1)
    );
    is_sent_back(turn(&repo, &commit), "reword the commit");
    repo.gate("--base start")
        .is("blocked", &[&format!("blocker {MESSAGE}:3 live")]);
    has(
        &shell(&repo, "git push"),
        "/hookSpecificOutput/permissionDecisionReason",
        "reword",
    );
    repo.sh("git commit -q --amend --allow-empty -m Deploy");
    repo.gate("--base start").passes();
    assert_eq!(stop(&repo)["decision"], Value::Null);
    repo.assert_store_lacks(&token(1));
}

#[test]
fn the_guard_reads_the_message_of_an_agents_commit() {
    let repo = Repo::new();
    prompt(&repo, "Work");
    repo.write("a.py", "print(1)\n").write("../note", token(1));
    for command in [
        "git add -A && git commit -m 'Use TOKEN'",
        "git commit -am'Use TOKEN'",
        "git commit --allow-empty --message='Use TOKEN'",
        "git commit -m \"$(cat <<'EOF'\nDeploy\n\nUse TOKEN\nEOF\n)\"",
        "git commit -F - <<EOF\nUse TOKEN\nEOF",
        "git commit -F ../note",
    ] {
        let reply = shell(&repo, &command.replace("TOKEN", &token(1)));
        has(
            &reply,
            "/hookSpecificOutput/permissionDecisionReason",
            "commit's message",
        );
    }
    for message in ["Deploy", "\"$(cat <<'EOF'\nDeploy\nEOF\n)\""] {
        let command = format!("KEY={} ./deploy; git commit -am {message}", token(1));
        assert_eq!(
            shell(&repo, &command)["hookSpecificOutput"],
            Value::Null,
            "{command}"
        );
    }
    repo.assert_store_lacks(&token(1));
}

#[test]
fn gits_own_hook_reads_the_message_and_not_the_diff_below_it() {
    let repo = Repo::new();
    repo.write("a.py", leak(1)).commit().ok("init git");
    repo.write("a.py", "print(1)\n");
    let refused = repo.try_sh(&format!("git commit -am 'Take out {}'", token(1)));
    refused.exits(1).says("commit's message").omits(&token(1));
    repo.sh("GIT_EDITOR=true git commit -qa --verbose --edit -m 'Take it out'");
    repo.ok("init git --remove");
    assert!(!repo.root.join(".git/hooks/commit-msg").exists());
}

#[test]
fn a_file_behind_a_filter_is_judged_as_the_person_sees_it() {
    let repo = Repo::new();
    repo.sh(
        "for way in clean smudge; do git config filter.turn.$way 'tr a-zA-Z n-za-mN-ZA-M'; done",
    );
    repo.write("kept/.gitattributes", "*.py filter=turn\n")
        .write("kept/a b.py", leak(1))
        .commit()
        .sh("git branch start");
    repo.write("kept/a b.py", leak(1) + "print(2)\n")
        .gate("")
        .passes();
    repo.write("kept/a b.py", leak(1) + &leak(2))
        .sh("git add -A");
    repo.gate("--staged")
        .is("blocked", &["blocker kept/a b.py:5 live"]);
    repo.commit().write("kept/a b.py", leak(1)).commit();
    repo.gate("--base start").says("still in history");
}
