//! `blame`, and `explain` of a line.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::hooks::*;
use crate::support::runs::with_agent;
use crate::support::trees::Dice;
use crate::support::*;

/// Each line's turn, or else the first letter of its origin.
fn writers(repo: &Repo, path: &str) -> String {
    let shown = |row: &Value| match row["turn"].as_u64() {
        Some(turn) => turn.to_string(),
        None => row["origin"].as_str().unwrap()[..1].to_owned(),
    };
    repo.list(&format!("blame {path}"))
        .iter()
        .map(shown)
        .collect()
}

#[test]
fn a_line_is_traced_to_its_turn_its_prompt_and_its_checks() {
    let repo = Repo::configured(&check("test", "true", ""));
    repo.write("a.py", "import os\n").commit();
    prompt(&repo, "Print the folder");
    repo.sh("echo 'print(os.getcwd())' >> a.py");
    stop(&repo);
    repo.sh("echo 'print(\"mine\")' >> a.py");
    assert_eq!(writers(&repo, "a.py"), "u1p");
    let session = &repo.list("view turns")[0]["session"];
    let line = json!({
        "line": 2, "origin": "agent", "session": session, "turn": 1, "agent": "claude", "model": null, "verdict": "pass",
    });
    assert_eq!(repo.json("blame a.py:2"), json!([line]));
    assert_eq!(repo.json("explain a.py:2")["line"], line);
    for command in ["blame a.py:2", "explain a.py:2"] {
        repo.ok(command)
            .says("print(os.getcwd())")
            .says("asked  Print the folder")
            .says("pass: test passed")
            .omits("not part of");
    }
    repo.run("blame a.py:4")
        .exits(4)
        .says("has no line 4: it has 3 lines");
    for command in [
        "blame nowhere.py",
        "explain nowhere.py:3",
        "explain nowhere.py",
    ] {
        repo.run(command)
            .exits(4)
            .says("there is no such path: nowhere.py");
    }
    repo.write("image.png", b"\0\x01")
        .run("blame image.png")
        .exits(4)
        .says("binary");
}

#[test]
fn a_line_keeps_its_writer_through_renames_formatters_and_line_ends() {
    let repo = Repo::new();
    repo.write(
        "a.py",
        "def old(argument):\n    return compute(argument, 'old')\n",
    )
    .commit();
    turn(
        &repo,
        "printf \"def new(first, second):\\n    return compute(first, second, 'new')\\n\" >> a.py",
    );
    repo.commit().sh("mv a.py b.py");
    assert_eq!(writers(&repo, "b.py"), "uu11");
    prompt(&repo, "Format");
    let formatted = "def old(argument):\n  return compute(\n    argument,\n    \"old\",\n  )\ndef new(\n  first, second\n):\n  return compute(first, second, \"new\")\n";
    repo.write("b.py", formatted);
    stop(&repo);
    assert_eq!(writers(&repo, "b.py"), "uuuuu1111");
    repo.write(
        "b.py",
        format!("\u{feff}{}", formatted.replace('\n', "\r\n")),
    );
    assert_eq!(writers(&repo, "b.py"), "uuuuu1111");
}

#[test]
fn the_same_words_elsewhere_are_not_the_agents() {
    let repo = Repo::new();
    let old = "def first(value):\n    check_the_value(value)\n    return None\n";
    repo.write("old.py", old).commit();
    turn(
        &repo,
        "cp old.py copy.py; printf 'def second():\\n    return None\\n' >> old.py",
    );
    turn(
        &repo,
        "rm copy.py; printf 'import os\\nimport sys\\nwork()\\n' > new.py",
    );
    repo.write("mine.py", "import os\nimport sys\n");
    repo.sh("printf 'def third():\\n    return None\\n' >> old.py");
    assert_eq!(writers(&repo, "old.py"), "uuu11pp");
    assert_eq!(writers(&repo, "mine.py"), "pp");
}

#[test]
fn work_that_is_done_again_after_an_undo_is_the_later_turns() {
    let repo = Repo::new();
    let script = "echo 'answer = compute_the_answer()' > a.py";
    turn(&repo, script);
    repo.ok("undo");
    turn(&repo, script);
    assert_eq!(writers(&repo, "a.py"), "2");
}

#[test]
fn a_worktree_runs_lines_are_its_own_after_a_squash_merge() {
    let repo = with_agent("echo 'written in a worktree' >> README.md", "");
    turn(&repo, "true");
    let run = repo.closes("run Go --worktree --approval on-green", "success", 0);
    repo.sh(&format!(
        "git merge -q --squash {}; git commit -qm squashed",
        run["deliverable"]["branch"]
    ));
    turn(&repo, "true");
    let line = &repo.list("blame README.md:2")[0];
    assert_eq!(
        [&line["session"], &line["agent"]],
        [&run["session"], &json!("mine")]
    );
}

/// An agent with its turn, or a person.
type Writer = Option<(&'static str, u64)>;

/// A project whose every line knows who wrote it.
struct Project<'a> {
    repo: &'a Repo,
    dice: Dice,
    files: BTreeMap<String, Vec<(String, Writer)>>,
    count: usize,
}

impl Project<'_> {
    /// One in four is a line that the project has many of.
    fn statement(&mut self) -> String {
        self.count += 1;
        let count = self.count;
        match self.dice.below(8) {
            0 => "  counter += 1;".to_owned(),
            1 => "  log('done');".to_owned(),
            2 => format!("  x = {count};"),
            _ => format!("  const value{count} = compute('step', {count}, options);"),
        }
    }

    fn function(&mut self) -> Vec<String> {
        self.count += 1;
        let mut lines = vec![format!("function work{}(options) {{", self.count)];
        lines.extend((0..=self.dice.below(5)).map(|_| self.statement()));
        lines.extend(["  return null;", "}", ""].map(String::from));
        lines
    }

    fn edit(&mut self, writer: Writer) {
        let names = Vec::from_iter(self.files.keys().cloned());
        let name = match self.dice.below(12) {
            _ if names.is_empty() => "first.js".to_owned(),
            0 => format!("file{}.js", self.count),
            _ => self.dice.pick(&names),
        };
        let mut lines = self.files.remove(&name).unwrap_or_default();
        let places = |is_wanted: fn(&str) -> bool| {
            Vec::from_iter((0..lines.len()).filter(|place| is_wanted(&lines[*place].0)))
        };
        let statements =
            places(|line| line.starts_with(' ') && line.ends_with(';') && !line.contains("return"));
        let starts = [
            places(|line| line.starts_with("function")),
            vec![lines.len()],
        ]
        .concat();
        let (range, new) = match self.dice.below(6) {
            kind @ 0..3 if !statements.is_empty() => {
                let place = self.dice.pick(&statements);
                match kind {
                    0 => (place..place + 1, Vec::new()),
                    1 => (place..place + 1, vec![self.statement()]),
                    _ => (
                        place + 1..place + 1,
                        vec![self.statement(), self.statement()],
                    ),
                }
            }
            _ => {
                let place = self.dice.pick(&starts);
                (place..place, self.function())
            }
        };
        lines.splice(range, new.into_iter().map(|line| (line, writer)));
        self.files.insert(name, lines);
    }

    /// Changes indents and quotes, and wraps some lines.
    fn format(&mut self) {
        for lines in self.files.values_mut() {
            for (line, writer) in std::mem::take(lines) {
                let line = line.replace("  ", "    ").replace('\'', "\"");
                let line = if line.contains("0, ") {
                    line.replace("(", "(\n\t")
                        .replace(", ", ",\n\t")
                        .replace(");", ",\n)")
                } else {
                    line
                };
                lines.extend(line.split('\n').map(|part| (part.to_owned(), writer)));
            }
        }
    }

    fn work(&mut self, writer: Writer) {
        for _ in 0..=self.dice.below(4) {
            self.edit(writer);
        }
        self.save();
    }

    fn save(&self) {
        for (name, lines) in &self.files {
            self.repo.write(
                name,
                lines
                    .iter()
                    .map(|(line, _)| format!("{line}\n"))
                    .collect::<String>(),
            );
        }
    }

    fn rename(&mut self) {
        let (name, lines) = self.files.pop_first().unwrap();
        self.repo.sh(&format!("mv {name} z{name}"));
        self.files.insert(format!("z{name}"), lines);
    }
}

/// How many lines there are, how many are right, and how many are wrong as against unknown.
fn trace_a_history(seed: u32) -> [u32; 3] {
    let repo = Repo::new().unaudited();
    repo.sh("git switch -qc feature");
    let mut project = Project {
        repo: &repo,
        dice: Dice::new(seed),
        files: BTreeMap::new(),
        count: 0,
    };
    let mut turns = BTreeMap::new();
    for number in 1..=50 {
        let agent = project.dice.pick(&["claude", "codex"]);
        let turn = turns.entry(agent).or_insert(0);
        *turn += 1;
        repo.hook(agent, "UserPromptSubmit", json!({ "prompt": "Work" }));
        project.work(Some((agent, *turn)));
        match number {
            12 => project.rename(),
            20 => drop(repo.commit().sh("git switch -q main; echo news > NEWS; git add -A; git commit -qm news; git switch -q feature; git rebase -q main")),
            38 if seed.is_multiple_of(2) => {
                project.format();
                project.save();
            }
            _ if project.dice.below(2) == 0 => drop(repo.commit()),
            _ => {}
        }
        repo.hook(agent, "Stop", json!({}));
        match number {
            30 => {
                drop(repo.commit().sh(
                    "git switch -q main; git merge -q --squash feature; git commit -qm squashed",
                ))
            }
            38 if !seed.is_multiple_of(2) => {
                project.format();
                project.save();
            }
            44 => project.rename(),
            _ if project.dice.below(3) == 0 => project.work(None),
            _ => {}
        }
    }
    repo.ok("gc --snapshots");
    let (mut all, mut right, mut wrong) = (0, 0, 0);
    for (name, lines) in &project.files {
        for (row, (line, writer)) in repo.list(&format!("blame {name}")).iter().zip(lines) {
            let is_right = match writer {
                Some((agent, turn)) => row["agent"] == *agent && row["turn"] == *turn,
                None => row["origin"] == "person",
            };
            all += 1;
            right += u32::from(is_right);
            wrong += u32::from(!is_right && row["origin"] != "unknown");
            if !is_right {
                let found = ["origin", "agent", "turn"].map(|field| row[field].to_string());
                println!(
                    "{name}:{} `{line}` is by {writer:?}, not {found:?}",
                    row["line"]
                );
            }
        }
    }
    println!("Seed {seed}: of {all} lines, {right} are right and {wrong} wrong.");
    [all, right, wrong]
}

#[test]
fn fifty_turns_with_a_rebase_a_squash_and_a_formatter_are_traced() {
    let number_in =
        |name, usual| std::env::var(name).map_or(usual, |number| number.parse().unwrap());
    let first = number_in("LANELOG_FIRST_HISTORY", 0);
    let mut sums = [0; 3];
    for seed in first..first + number_in("LANELOG_HISTORIES", 4) {
        for (sum, count) in sums.iter_mut().zip(trace_a_history(seed)) {
            *sum += count;
        }
    }
    let [all, right, wrong] = sums;
    println!("In all: of {all} lines, {right} are right and {wrong} wrong.");
    assert!(right * 100 >= all * 98 && wrong * 200 < all);
}
