//! Drives the real binary and real git in a scratch repository, with a cleared environment and a
//! temporary home.

#![allow(dead_code, reason = "each test program uses a part")]

pub mod clients;
pub mod hooks;
pub mod lanes;
pub mod limits;
pub mod providers;
pub mod reports;
pub mod runs;
pub mod team;
pub mod trees;
mod veil;
mod views;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::rc::Rc;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use lanelog_events::Digest;
use serde_json::{Value, json};
use tempfile::TempDir;

pub const LANELOG: &str = env!("CARGO_BIN_EXE_lanelog");

/// How `session_started` goes on after its environment, in every release but the first.
const RECORDS_RULES: &str = r#"},"rules":"#;

pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(path)
}

/// Letters and digits that look random, and are the same for the same seed.
pub fn noise(seed: u32, length: usize) -> String {
    const ALPHABET: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
    let bytes = (0..).flat_map(|block: u32| Digest::of_value(&(seed, block)).0);
    bytes
        .take(length)
        .map(|byte| ALPHABET[usize::from(byte) % ALPHABET.len()] as char)
        .collect()
}

/// A made-up GitHub token.
pub fn token(seed: u32) -> String {
    ["gh", "p_", &noise(seed, 36)].concat()
}

/// A file with a token on its second line.
pub fn leak(seed: u32) -> String {
    format!("import os\nGITHUB = \"{}\"\nprint(1)\n", token(seed))
}

pub fn validator(name: &str) -> jsonschema::Validator {
    let schema = std::fs::read_to_string(project(&format!("schemas/{name}.json"))).unwrap();
    jsonschema::validator_for(&serde_json::from_str(&schema).unwrap()).unwrap()
}

#[track_caller]
pub fn assert_valid(validator: &jsonschema::Validator, value: &Value) {
    if let Err(error) = validator.validate(value) {
        panic!("{error} at {} in {value}", error.instance_path());
    }
}

static DELIVERY: LazyLock<jsonschema::Validator> = LazyLock::new(|| validator("delivery"));
pub static EVENT: LazyLock<jsonschema::Validator> = LazyLock::new(|| validator("event"));

#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Run {
    pub fn of(command: &mut Command, input: &str) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .spawn()
            .unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        Self::wait(child)
    }

    pub fn wait(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code().unwrap_or(-1),
            out: text(&output.stdout),
            err: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(
            self.out.contains(words) || self.err.contains(words),
            "no `{words}` in:\n{}{}",
            self.out,
            self.err
        );
        self
    }

    #[track_caller]
    pub fn omits(self, words: &str) -> Self {
        assert!(
            !self.out.contains(words) && !self.err.contains(words),
            "`{words}` in:\n{}{}",
            self.out,
            self.err
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out)
            .unwrap_or_else(|error| panic!("{error} in:\n{}{}", self.out, self.err))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    /// Its record must verify, replay and fit the schemas, and its views must agree with it.
    Audited,
    /// As above, and with `RECORD_GOLDENS` set, it is recorded under the test's name.
    Golden,
    Unaudited,
}

pub struct Repo {
    sandbox: Rc<TempDir>,
    pub root: PathBuf,
    environment: Vec<(String, String)>,
    ending: Ending,
}

impl Repo {
    /// With no commit yet.
    pub fn unborn() -> Self {
        Self::within(tempfile::tempdir().unwrap())
    }

    pub fn within(sandbox: TempDir) -> Self {
        let sandbox = Rc::new(sandbox);
        let root = sandbox.path().canonicalize().unwrap().join("repo");
        let repo = Self {
            sandbox,
            root,
            environment: Vec::new(),
            ending: Ending::Audited,
        };
        for folder in ["repo", "home", "bin", "tmp"] {
            std::fs::create_dir(repo.outside(folder)).unwrap();
        }
        let settings = "[user]\nname = Tester\nemail = tester@example.com\n[init]\ndefaultBranch \
                        = main\n[protocol \"file\"]\nallow = always\n";
        std::fs::write(repo.outside("home/.gitconfig"), settings).unwrap();
        std::os::unix::fs::symlink(LANELOG, repo.outside("bin/lanelog")).unwrap();
        repo.hide_real_agents();
        repo.sh("git init -q");
        repo
    }

    /// `doctor` starts every agent on the PATH, and a real one may run only without a network.
    fn hide_real_agents(&self) {
        let path = std::env::var_os("PATH").unwrap();
        for agent in lanelog_agents::AGENTS {
            let name = agent.program;
            if std::env::split_paths(&path).any(|folder| folder.join(name).exists()) {
                self.write(&format!("../stand-ins/{name}"), "#!/bin/sh\n");
                self.sh(&format!("chmod +x ../stand-ins/{name}"));
            }
        }
    }

    pub fn new() -> Self {
        let repo = Self::unborn();
        repo.write("README.md", "A project.\n").commit();
        repo
    }

    pub fn configured(configuration: &str) -> Self {
        let repo = Self::unborn();
        repo.write("README.md", "A project.\n")
            .write("lanelog.toml", configuration)
            .commit();
        repo
    }

    pub fn golden(mut self) -> Self {
        self.ending = Ending::Golden;
        self
    }

    pub fn unaudited(mut self) -> Self {
        self.ending = Ending::Unaudited;
        self
    }

    /// Another folder of the same sandbox, such as a clone or a worktree.
    pub fn at(&self, folder: &str) -> Self {
        Self {
            sandbox: self.sandbox.clone(),
            root: self.outside(folder),
            environment: self.environment.clone(),
            ending: Ending::Unaudited,
        }
    }

    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut repo = self.at(self.root.to_str().unwrap());
        repo.environment.push((name.to_owned(), value.to_owned()));
        repo
    }

    /// With what package managers need to find their toolchains and reach their registries.
    pub fn online(&self) -> Self {
        let is_needed = |name: &str| {
            let name = name.to_uppercase();
            ["CERT", "CA_BUNDLE", "PROXY", "INDEX", "REGISTRY"]
                .iter()
                .any(|part| name.contains(part))
        };
        let home = std::env::home_dir().unwrap();
        let mut repo = self.at(self.root.to_str().unwrap());
        repo.environment
            .extend(std::env::vars().filter(|(name, _)| is_needed(name)));
        for (name, default) in [("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")] {
            let default = home.join(default).to_str().unwrap().to_owned();
            repo.environment
                .push((name.to_owned(), std::env::var(name).unwrap_or(default)));
        }
        repo
    }

    pub fn agent(&self) -> Self {
        self.with("LANELOG_ACTOR", "agent")
    }

    pub fn outside(&self, path: &str) -> PathBuf {
        self.sandbox.path().canonicalize().unwrap().join(path)
    }

    pub fn store(&self) -> PathBuf {
        self.root.join(".git/lanelog")
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.root.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.root.join(path)).unwrap_or_default()
    }

    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let path = format!(
            "{}:{}:{}",
            self.outside("bin").display(),
            self.outside("stand-ins").display(),
            std::env::var("PATH").unwrap()
        );
        command
            .env_clear()
            .env("PATH", path)
            .env("HOME", self.outside("home"))
            .env("TMPDIR", self.outside("tmp"));
        command
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("TZ", "UTC")
            .envs(self.environment.iter().cloned());
        command
            .current_dir(&self.root)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn try_sh(&self, script: &str) -> Run {
        Run::of(self.program("/bin/sh").args(["-ec", script]), "")
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.try_sh(script).exits(0).out.trim().to_owned()
    }

    /// Commits everything, past any hook.
    pub fn commit(&self) -> &Self {
        self.sh(
            "git add -A; git commit -q --no-verify --allow-empty -m \"change $(git write-tree)\"",
        );
        self
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(LANELOG);
        command.args(shell_words::split(arguments).unwrap());
        command
    }

    pub fn run(&self, arguments: &str) -> Run {
        Run::of(&mut self.command(arguments), "")
    }

    #[track_caller]
    pub fn ok(&self, arguments: &str) -> Run {
        self.run(arguments).exits(0)
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        self.run(&format!("-o json {arguments}")).json()
    }

    #[track_caller]
    pub fn list(&self, arguments: &str) -> Vec<Value> {
        self.json(arguments).as_array().unwrap().clone()
    }

    /// A delivery, which must fit its schema and its exit code.
    #[track_caller]
    pub fn gate(&self, arguments: &str) -> Delivery {
        let run = self.run(&format!("gate -o json {arguments}"));
        let delivery = Delivery(run.json());
        assert_valid(&DELIVERY, &delivery.0);
        run.exits(
            [("pass", 0), ("blocked", 1), ("unverified", 5)]
                .iter()
                .find(|(verdict, _)| delivery["verdict"] == *verdict)
                .unwrap()
                .1,
        );
        delivery
    }

    #[track_caller]
    pub fn ingest(&self, arguments: &str, report: impl ToString) -> Value {
        Run::of(
            &mut self.command(&format!("ingest - -o json {arguments}")),
            &report.to_string(),
        )
        .exits(0)
        .json()
    }

    /// The data of every event of one type.
    pub fn events(&self, event_type: &str) -> Vec<Value> {
        self.list(&format!("log --type {event_type}"))
            .into_iter()
            .map(|event| event["data"].clone())
            .collect()
    }

    /// Calls an agent's hook, which always exits 0, and returns its reply.
    #[track_caller]
    pub fn hook(&self, agent: &str, event: &str, fields: Value) -> Value {
        let run = Run::of(
            &mut self.command(&format!("hook {agent}")),
            &self.payload(event, fields),
        )
        .exits(0);
        if run.out.is_empty() {
            json!({})
        } else {
            run.json()
        }
    }

    pub fn payload(&self, event: &str, fields: Value) -> String {
        let mut payload = json!({
            "session_id": "one",
            "cwd": self.root,
            "hook_event_name": event,
            "unknown": [1],
        });
        payload
            .as_object_mut()
            .unwrap()
            .extend(fields.as_object().unwrap().clone());
        payload.to_string()
    }

    #[track_caller]
    pub fn assert_store_lacks(&self, secret: &str) {
        self.ok("rebuild");
        self.try_sh(&format!(
            "grep -rlF -e {} .git/lanelog",
            shell_words::quote(secret)
        ))
        .exits(1);
    }
}

impl Drop for Repo {
    fn drop(&mut self) {
        if self.ending == Ending::Unaudited || std::thread::panicking() {
            return;
        }
        self.ok("verify");
        self.ok("replay").says("no difference").omits("wording");
        views::assert_views_agree_with_the_engine(&self.store());
        veil::assert_shared_form_replays(&self.store(), &self.outside(""));
        for event in self.list("log") {
            assert_valid(&EVENT, &event);
        }
        if self.ending == Ending::Golden && std::env::var_os("RECORD_GOLDENS").is_some() {
            let folder = project("tests/golden")
                .join(std::thread::current().name().unwrap().replace("::", "/"));
            // What the first release wrote names no rules, and stays as it is.
            let inputs = std::fs::read_to_string(folder.join("inputs.jsonl"));
            if inputs.is_ok_and(|inputs| !inputs.contains(RECORDS_RULES)) {
                return;
            }
            Run::of(self.command("witness record all").arg(folder), "").exits(0);
        }
    }
}

pub struct Delivery(pub Value);

impl std::ops::Deref for Delivery {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl Delivery {
    /// Each finding as `tier place freshness`, where a check's place is its name.
    /// Many a test edits the configuration on its way, and `notices.rs` covers that advice.
    pub fn findings(&self) -> Vec<String> {
        let shown = |finding: &Value| {
            let line = finding["line"]
                .as_u64()
                .map(|line| format!(":{line}"))
                .unwrap_or_default();
            let place = finding["path"]
                .as_str()
                .or(finding["rule"].as_str())
                .unwrap();
            format!(
                "{} {place}{line} {}",
                finding["tier"].as_str().unwrap(),
                finding["freshness"].as_str().unwrap()
            )
        };
        self["findings"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|finding| finding["rule"] != "edited-configuration")
            .map(shown)
            .collect()
    }

    #[track_caller]
    pub fn is(self, verdict: &str, findings: &[&str]) -> Self {
        assert_eq!(
            (self["verdict"].as_str().unwrap(), self.findings()),
            (
                verdict,
                findings.iter().map(|text| text.to_string()).collect()
            ),
            "{}",
            self.message()
        );
        self
    }

    #[track_caller]
    pub fn passes(self) -> Self {
        self.is("pass", &[])
    }

    pub fn id(&self, index: usize) -> String {
        self["findings"][index]["id"].as_str().unwrap().to_owned()
    }

    pub fn message(&self) -> &str {
        self["message"].as_str().unwrap()
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(
            self.message().contains(words),
            "no `{words}` in:\n{}",
            self.message()
        );
        self
    }

    pub fn check(&self, index: usize) -> &Value {
        &self["checks"]["checks"][index]
    }

    pub fn coverage(&self, source: &str) -> &Value {
        self["coverage"]
            .as_array()
            .unwrap()
            .iter()
            .find(|entry| entry["source"] == source)
            .unwrap()
    }
}

/// A `[[checks]]` table that runs a shell script.
pub fn check(name: &str, script: &str, more: &str) -> String {
    format!(
        "[[checks]]\nname = \"{name}\"\ncommand = [\"sh\", \"-c\", {}]\n{more}\n",
        json!(script)
    )
}

/// Waits for what must happen. The limit only keeps a failure from hanging.
#[track_caller]
pub fn eventually(mut has_happened: impl FnMut() -> bool) {
    let started = Instant::now();
    while !has_happened() {
        assert!(
            started.elapsed() < Duration::from_secs(60),
            "it never happened"
        );
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Whether the process whose id is in this file is still at work.
pub fn is_running(repo: &Repo, pid_file: &str) -> bool {
    let state = repo
        .try_sh(&format!("cat /proc/{}/stat", repo.read(pid_file).trim()))
        .out;
    !state.is_empty() && !state.contains(") Z ")
}

pub fn signal(child: &Child, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_child(child), signal).unwrap();
}

/// From here on, this thread and all that it starts are on a system with no Landlock, as on macOS.
pub fn without_landlock() {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
    let rules = [(libc::SYS_landlock_create_ruleset, Vec::new())].into();
    let architecture = std::env::consts::ARCH.try_into().unwrap();
    let filter = SeccompFilter::new(
        rules,
        SeccompAction::Allow,
        SeccompAction::Errno(libc::ENOSYS as u32),
        architecture,
    )
    .unwrap();
    seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).unwrap();
}

/// From here on, all that this thread starts is bound by the modes of files, even as root.
pub fn bound_by_modes() {
    use rustix::thread::{CapabilitySet, remove_capability_from_bounding_set};
    if rustix::process::geteuid().is_root() {
        for capability in [CapabilitySet::DAC_OVERRIDE, CapabilitySet::DAC_READ_SEARCH] {
            remove_capability_from_bounding_set(capability).unwrap();
        }
    }
}
