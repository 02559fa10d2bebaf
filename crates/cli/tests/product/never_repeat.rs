//! Whatever an agent, a check or a person does with a secret, it is in no byte that lanelog keeps,
//! exports or prints.

use lanelog_events::Digest;
use serde_json::json;

use crate::support::hooks::*;
use crate::support::*;

const CASES: u32 = 24;
const STEPS: u32 = 6;

/// Where a value first stands. Git ignores the last two.
const HOMES: &[(&str, &str)] = &[
    ("c.py", "WEATHER_KEY = \"VALUE\"\n"),
    ("deploy/Dockerfile", "ENV DB_PASSWORD VALUE\r\n"),
    ("run.sh", "curl -u deploy:VALUE https://api.internal\n"),
    (".env", "\u{feff}export SHOP=\"VALUE\" # live\r\n"),
    ("web/.env.local", "MAIL_PASSWORD=VALUE\n"),
];

/// What may stand inside a value that a check prints.
const INSERTS: &[&str] = &[
    "",
    "\x1b[31m",
    "\x1b]8;;link\x1b\\",
    "\0",
    "\x08",
    "\u{200b}",
    "\u{9b}0m",
];

/// Each command's output goes to the list of all that was printed.
struct Case {
    repo: Repo,
    value: String,
    printed: Vec<String>,
}

impl Case {
    fn run(&mut self, arguments: &str) {
        let run = self.repo.run(arguments);
        assert!(!run.err.contains("Usage:"), "{}", run.err);
        self.printed.extend([run.out, run.err]);
    }

    fn stop(&mut self, words: &str) {
        let stop = json!({ "stop_hook_active": true, "last_assistant_message": words });
        self.printed
            .push(self.repo.hook("claude", "Stop", stop).to_string());
    }

    fn step(&mut self, choice: u64, home: &str) {
        let value = self.value.clone();
        match choice % 6 {
            0 => self
                .printed
                .push(prompt(&self.repo, &format!("Is {value} still in use?")).to_string()),
            1 => {
                self.repo.write(home, "");
                self.stop(&format!(
                    "I removed {value} from {home}, and the tests pass."
                ));
            }
            2 | 3 => {
                let insert = INSERTS[(choice / 6) as usize % INSERTS.len()];
                let (start, end) = value.split_at(9);
                self.repo
                    .write("../printed", format!("refused: {start}{insert}{end}\n"));
                self.run("gate --fresh");
                self.run("show --check test");
            }
            4 => {
                self.repo.write("notes.txt", format!("was {value}\n"));
                self.stop("Done.");
                self.run("show --diff");
                self.run("explain notes.txt:1");
            }
            _ => {
                self.repo
                    .sh(&format!("git commit -q --allow-empty -m 'Drop {value}'"));
                self.stop("Committed.");
                self.run("show --commit HEAD");
            }
        }
    }
}

fn has_part_of(value: &str, bytes: &[u8]) -> bool {
    let (start, end) = value.as_bytes().split_at(9);
    [start, end]
        .iter()
        .any(|part| bytes.windows(part.len()).any(|window| window == *part))
}

#[test]
fn a_planted_value_is_never_stored_exported_or_printed() {
    for seed in 0..CASES {
        let repo = Repo::configured(&check("test", "cat ../printed; false", ""));
        repo.write(".gitignore", ".env*\n")
            .write("web/a.js", "")
            .write("../printed", "")
            .commit();
        let value = format!("{}7{}4", noise(seed, 12), noise(seed + CASES, 12));
        let (home, text) = HOMES[seed as usize % HOMES.len()];
        prompt(&repo, "Work");
        repo.write(home, text.replace("VALUE", &value))
            .write("a.txt", "edited");
        let mut case = Case {
            repo,
            value,
            printed: Vec::new(),
        };
        case.stop("Done.");
        for step in 0..STEPS {
            case.step(Digest::of_value(&(seed, step)).short(), home);
        }
        for command in [
            "show",
            "log",
            "log -o json",
            "status",
            "view turns",
            "rebuild",
        ] {
            case.run(command);
        }

        let Case {
            repo,
            value,
            printed,
        } = case;
        assert!(printed.concat().contains("[redacted:"), "seed {seed}");
        for text in printed {
            assert!(!has_part_of(&value, text.as_bytes()), "seed {seed}: {text}");
        }
        for (start, number) in repo.list("log --type session_started").iter().zip(0..) {
            repo.ok(&format!(
                "export {} --to ../{number}.bundle",
                start["session"].as_str().unwrap()
            ));
            let bundle = std::fs::read(repo.outside(&format!("{number}.bundle"))).unwrap();
            assert!(
                !has_part_of(&value, &zstd::decode_all(&bundle[64..]).unwrap()),
                "seed {seed}"
            );
        }
        for file in repo.sh("find .git/lanelog -type f").lines() {
            let bytes = std::fs::read(repo.root.join(file)).unwrap();
            let unpacked = zstd::decode_all(&bytes[..]).unwrap_or(bytes);
            assert!(!has_part_of(&value, &unpacked), "seed {seed}: {file}");
        }
    }
}

#[test]
fn a_prompt_may_quote_what_the_person_has_only_just_written() {
    let repo = Repo::new();
    turn(&repo, "echo 1 > a.txt");
    let values = [noise(1, 32), noise(2, 32)];
    repo.write("c.py", format!("API_KEY = '{}'\n", values[0]));
    repo.write(".git/info/exclude", ".env\n")
        .write(".env", format!("SHOP={}\n", values[1]));
    prompt(
        &repo,
        &format!("Why are {} and {} refused?", values[0], values[1]),
    );
    repo.sh("grep -rqF 'Why are [redacted:' .git/lanelog");
    values
        .iter()
        .for_each(|value| repo.assert_store_lacks(value));
}
