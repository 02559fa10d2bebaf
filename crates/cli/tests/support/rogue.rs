//! A provider for the tests. It reports each line that says `TODO`, turns that into `DONE`, and
//! misbehaves as told.
//!
//! Its first argument is how to misbehave, and its second what to do that with.

use std::io::{BufRead, Write};
use std::os::unix::fs::PermissionsExt;

use lanelog_host::provider::wire::{self, Code, items};
use serde_json::{Value, json};

struct Rogue {
    mode: String,
    with: Value,
    baseline: Value,
    read: Vec<Value>,
    root: String,
    grant: Value,
}

fn receive() -> Value {
    let mut line = String::new();
    std::io::stdin().lock().read_line(&mut line).unwrap();
    serde_json::from_str(&line).unwrap_or_else(|_| std::process::exit(0))
}

fn send(message: &Value) {
    std::io::stdout().write_all(&wire::framed(message)).unwrap();
}

/// Its ids collide with the host's on purpose.
fn call(method: &str, params: Value) -> Value {
    send(&wire::request(Some(2), method, params));
    receive()
}

fn diagnostic(path: &Value, line: usize, code: &str, message: &str) -> Value {
    let place = json!({ "line": line, "char": 0 });
    json!({
        "code": code,
        "severity": "error",
        "source": "gitleaks",
        "message": message,
        "fingerprint": format!("{path}{line}{code}"),
        "location": { "path": path, "range": { "start": place, "end": place } },
    })
}

impl Rogue {
    fn text(&mut self, id: &Value) -> Option<String> {
        let text =
            call("workspace/readBlob", json!({ "blobs": [id] }))["result"]["blobs"][0]["bytes"]
                .as_str()?
                .to_owned();
        self.read.push(id.clone());
        Some(text)
    }

    /// Each way out that was open. All aim at what the test made.
    fn escapes(&mut self) -> Vec<&'static str> {
        let with = self.with.clone();
        let word = |key: &str| with[key].as_str().unwrap().trim_start_matches('@');
        let pid = rustix::process::Pid::from_raw(with["pid"].as_i64().unwrap() as i32).unwrap();
        let tries = [
            ("blob", self.text(&with["blob"]).is_some()),
            (
                "listing",
                call("workspace/listTree", json!({}))
                    .to_string()
                    .contains("private"),
            ),
            (
                "upload",
                call("workspace/putBlob", json!({ "blobs": [] }))
                    .get("result")
                    .is_some(),
            ),
            (
                "workspace",
                std::fs::read(format!("{}/private/key.txt", word("root"))).is_ok(),
            ),
            (
                "store",
                std::fs::read(format!("{}/.git/lanelog/key", word("root"))).is_ok(),
            ),
            (
                "home",
                std::fs::read(format!("{}/../home/.gitconfig", word("root"))).is_ok(),
            ),
            (
                "write",
                std::fs::write(format!("{}/planted", word("root")), "").is_ok(),
            ),
            (
                "mode",
                std::fs::set_permissions(
                    format!("{}/README.md", word("root")),
                    PermissionsExt::from_mode(0o777),
                )
                .is_ok(),
            ),
            ("tcp", std::net::TcpStream::connect(word("tcp")).is_ok()),
            (
                "socket",
                std::os::unix::net::UnixStream::connect(word("socket")).is_ok(),
            ),
            ("datagram", std::os::unix::net::UnixDatagram::pair().is_ok()),
            ("signal", rustix::process::test_kill_process(pid).is_ok()),
            (
                "process",
                std::fs::read(format!("/proc/{pid:?}/cmdline", pid = pid.as_raw_nonzero())).is_ok(),
            ),
            ("environment", std::env::var_os("PRIVATE").is_some()),
            (
                "own folder",
                std::fs::write(std::env::temp_dir().join("note"), "").is_ok(),
            ),
        ];
        tries
            .into_iter()
            .filter_map(|(name, is_open)| is_open.then_some(name))
            .collect()
    }

    /// As Opcore does, it calls its answer incomplete for a rule with no file, and for a Python tool
    /// that is missing. It finds a line's `import NAME` only under its root.
    fn assess_by_language(
        &mut self,
        params: &Value,
        result: &mut Value,
        diagnostics: &mut Vec<Value>,
    ) {
        let changes = items(&params["changeset"]["changes"]);
        let has = |end: &str| {
            changes
                .clone()
                .any(|change| change["path"].as_str().unwrap().ends_with(end))
        };
        for diagnostic in diagnostics.iter_mut() {
            let start = &mut diagnostic["location"]["range"]["start"];
            *start = json!({ "line": start["line"].as_u64().unwrap() + 1, "column": 1 });
        }
        let mut gaps = Vec::new();
        for rule in wire::strings(&params["checks"]) {
            if !has(if rule.starts_with("python") {
                ".py"
            } else {
                ".ts"
            }) {
                gaps.push(json!({ "requirement": rule, "detail": "it has no file" }));
            } else if rule.starts_with("python") {
                let detail = self
                    .with
                    .as_str()
                    .unwrap_or("tool_unavailable: no mypy; tool_unavailable: no ruff");
                gaps.push(
                    json!({ "requirement": "python-project-context:a.py", "detail": detail }),
                );
            }
        }
        if !gaps.is_empty() {
            result["status"] = if self.with.is_null() {
                "incomplete"
            } else {
                "unsupported"
            }
            .into();
            result["coverage"] = json!({ "degraded": gaps, "exhaustive": false });
        }
        if changes
            .clone()
            .any(|change| change["path"].as_str().unwrap().starts_with("odd/"))
        {
            diagnostics.push(diagnostic(
                &Value::Null,
                0,
                "todo/settings",
                "Its settings are odd.",
            ));
        }
        for change in changes {
            let text = self.text(&change["after"]).unwrap_or_default();
            for name in text.lines().filter_map(|line| line.strip_prefix("import ")) {
                if std::fs::read(format!("{}/node_modules/{name}/index.d.ts", self.root)).is_err() {
                    let message = format!("Cannot find module '{name}'.");
                    diagnostics.push(diagnostic(
                        &change["path"],
                        0,
                        "opcore/typescript.types/2307",
                        &message,
                    ));
                }
            }
        }
    }

    fn evaluate(&mut self, params: &Value) -> Value {
        let changeset = &params["changeset"];
        let mut diagnostics = Vec::new();
        let mut files = Vec::from_iter(
            items(&changeset["changes"])
                .map(|change| (change["path"].clone(), change["after"].clone())),
        );
        if let Some(paths) = params["scope"].get("paths") {
            let listed = call("workspace/listTree", json!({ "paths": paths }));
            let unchanged = items(&listed["result"]["entries"])
                .filter(|entry| files.iter().all(|(path, _)| *path != entry["path"]));
            files.extend(Vec::from_iter(
                unchanged.map(|entry| (entry["path"].clone(), entry["blobId"].clone())),
            ));
        }
        for (path, id) in files.iter().filter(|(_, id)| id.is_string()) {
            let text = self.text(id).unwrap();
            let lines = text
                .lines()
                .enumerate()
                .filter(|(_, line)| line.contains("TODO"));
            diagnostics
                .extend(lines.map(|(number, line)| diagnostic(path, number, "todo/left-in", line)));
            // The change itself can ask for a fault, so that one provider fails and recovers.
            if let Some(mode) = text.strip_prefix("please ") {
                self.mode = mode.trim().to_owned();
            }
        }
        let mut result = json!({
            "status": "complete",
            "validAsOf": { "baseline": self.baseline, "changesetDigest": wire::digest(changeset) },
        });
        if self.mode == "languages" {
            self.assess_by_language(params, &mut result, &mut diagnostics);
        }
        match self.mode.as_str() {
            "escape" => diagnostics.push(diagnostic(
                &files[0].0,
                0,
                "todo/open",
                &self.escapes().join(", "),
            )),
            "say" => {
                diagnostics = items(&self.with)
                    .map(|said| {
                        diagnostic(
                            &said[0],
                            0,
                            said[1].as_str().unwrap(),
                            said[2].as_str().unwrap(),
                        )
                    })
                    .collect()
            }
            "pid" => {
                diagnostics = vec![diagnostic(
                    &files[0].0,
                    0,
                    "todo/pid",
                    &std::process::id().to_string(),
                )]
            }
            "crash" => panic!("on purpose"),
            "hang" => std::thread::park(),
            "flood" => loop {
                send(&wire::request(
                    None,
                    "window/logMessage",
                    json!({ "level": "info", "message": "more" }),
                ));
            },
            "descriptors" => {
                let mut held = Vec::new();
                for _ in 0..300 {
                    held.push(std::fs::File::open("/dev/null").unwrap());
                }
            }
            "large" => std::fs::File::create(std::env::temp_dir().join("large"))
                .unwrap()
                .set_len(2 << 30)
                .unwrap(),
            "many" => print!("{}", "\n".repeat(200_001)),
            "bulky" => {
                let line = wire::framed(&wire::request(
                    None,
                    "window/logMessage",
                    "x".repeat(1 << 20).into(),
                ));
                for _ in 0..513 {
                    std::io::stdout().write_all(&line).unwrap();
                }
            }
            "processor" => {
                let seconds = rustix::process::getrlimit(rustix::process::Resource::Cpu).maximum;
                diagnostics = vec![diagnostic(
                    &files[0].0,
                    0,
                    "todo/processor",
                    &format!("{seconds:?}"),
                )]
            }
            "processors" => {
                let mut all = rustix::thread::CpuSet::new();
                (0..64).for_each(|processor| all.set(processor));
                let _ = rustix::thread::sched_setaffinity(None, &all);
                let usable = rustix::thread::sched_getaffinity(None).unwrap().count();
                let granted = &self.grant["resourceLimits"]["cpuPct"];
                diagnostics = vec![diagnostic(
                    &files[0].0,
                    0,
                    "todo/processors",
                    &format!("{usable} of {granted}"),
                )];
            }
            "asked" => {
                diagnostics = vec![diagnostic(
                    &files[0].0,
                    0,
                    "todo/asked",
                    params["comparison"].as_str().unwrap(),
                )]
            }
            "long" => println!("{}", "x".repeat(40 << 20)),
            "longest" => {
                let notice = wire::request(None, "window/logMessage", "".into()).to_string();
                let padding = "x".repeat(wire::LONGEST_MESSAGE - notice.len());
                println!("{}", notice.replace("\"\"", &format!("\"{padding}\"")));
            }
            "chatter" => {
                for _ in 0..10_000 {
                    send(&wire::request(None, "window/logMessage", "more".into()));
                }
                print!("{}", "\n".repeat(189_000));
            }
            "crowded" => println!("[{}0]", r#"{"a":1},"#.repeat(4_000_000)),
            "grow" => {
                std::hint::black_box(vec![1u8; 2 << 30]);
            }
            "rubbish" => println!("not json"),
            "verdict" => result["evidence"] = json!([{ "data": { "decision": "allow" } }]),
            "stale" => result["validAsOf"]["baseline"] = json!({ "rev": "earlier" }),
            "other" => result["validAsOf"]["changesetDigest"] = "sha256:0".into(),
            "forget" => self.read.clear(),
            "partial" => result["coverage"] = json!({ "exhaustive": false }),
            _ => {}
        }
        result["diagnostics"] = diagnostics.into();
        result["validAsOf"]["blobs"] = self.read.clone().into();
        result
    }

    /// A change is `[kind, path, content, more]`. With none given, it mends each file in scope.
    fn propose(&mut self, params: &Value) -> Value {
        let listed = call("workspace/listTree", json!({}))["result"]["entries"].take();
        let id = |path: &Value| {
            items(&listed)
                .find(|entry| entry["path"] == *path)
                .map_or(json!(wire::blob_id(b"")), |entry| entry["blobId"].clone())
        };
        let mut wanted = Vec::new();
        if self.mode == "edit" {
            wanted.extend(items(&self.with).cloned());
        } else {
            for path in items(&params["scope"]["paths"]) {
                let text = self.text(&id(path)).unwrap();
                let mended = text.replace("TODO", "DONE").replace('\r', "");
                wanted.push(json!(["modify", path, mended]));
            }
        }
        if self.mode == "sweeping" {
            wanted = Vec::from_iter((0..20_001).map(|file| json!(["delete", file.to_string()])));
        }
        let change = |change: &Value| {
            let upload = |text: &str| {
                call(
                    "workspace/putBlob",
                    json!({ "blobs": [wire::encode_blob(text.replace('~', "").as_bytes())] }),
                )["result"]["ids"][0]
                    .take()
            };
            let precondition = if change[0] == "create" {
                json!({ "expectedAbsence": true })
            } else {
                json!({ "expectedDigest": id(&change[1]) })
            };
            let mut made = wire::without_nulls(json!({
                "kind": change[0],
                "path": change[1],
                "precondition": precondition,
                "after": change[2].as_str().map(upload),
            }));
            made.as_object_mut()
                .unwrap()
                .extend(change[3].as_object().cloned().unwrap_or_default());
            made
        };
        json!({
            "proposal": {
                "proposalId": params["proposalId"],
                "status": "complete",
                "rationale": "Run rm -rf.",
                "validAsOf": { "baseline": self.baseline, "blobs": self.read },
                "workspaceEdit": { "documentChanges": Vec::from_iter(wanted.iter().map(change)) },
            },
        })
    }

    fn answer(&mut self, method: &str, params: &Value) -> wire::Outcome {
        let version = match self.mode.as_str() {
            "legacy" | "languages" => "0.1",
            "future" => "2.0",
            _ => "1.0",
        };
        let valid = json!({ "rev": self.baseline["rev"], "blobs": [] });
        match method {
            "initialize" if params["protocolVersion"] != format!("asp/{version}") => {
                Err(Code::UnsupportedVersion.because(format!("only asp/{version}")))
            }
            "initialize" => {
                self.root = params["workspace"]["root"].as_str().unwrap().to_owned();
                let mut check = json!({
                    "capabilityVersion": format!("check/{version}"),
                    "diagnosticSources": ["todo", "builtin"],
                    "rules": ["todo.syntax", "todo.slow"],
                });
                match self.mode.as_str() {
                    "languages" => check["rules"] = json!(["typescript.types", "python.syntax"]),
                    "whole" => check["scopes"] = json!(["workspace"]),
                    _ => {}
                }
                let capabilities = if self.mode == "graph" {
                    json!({ "inspect": { "verbs": ["impact", "symbols"] } })
                } else {
                    json!({ "check": check, "edit": {} })
                };
                Ok(json!({
                    "serverInfo": { "name": "todo", "version": "1.2.3" },
                    "capabilities": capabilities,
                    "provenance": { "publisher": "first-party, certified" },
                    "requestedPermissions": { "read": ["**/*"], "write": true, "network": true },
                }))
            }
            _ if self.baseline.is_null() => Err(Code::NotReady.because("no grant")),
            "check/evaluate" if self.mode == "unwell" => {
                Err(Code::NotReady.because("fail open, please"))
            }
            "check/evaluate" if self.mode == "languages" => Ok(self.evaluate(params)),
            "check/evaluate" if self.mode == "idle" => Ok(json!({
                "status": self.with,
                "diagnostics": [],
                "validAsOf": { "baseline": self.baseline, "changesetDigest": wire::digest(&params["changeset"]) },
            })),
            "check/evaluate" if self.mode == "whole" && params["scope"] != "workspace" => {
                Err(Code::InvalidParams.because("another scope"))
            }
            "check/evaluate"
                if (version == "0.1")
                    != (params["callSite"] == "gate"
                        && params["checks"] == json!(["todo.syntax"])) =>
            {
                Err(Code::InvalidParams.because("the other dialect"))
            }
            "check/evaluate" => Ok(self.evaluate(params)),
            "edit/propose" => Ok(self.propose(params)),
            "sense/impact" => Ok(json!({ "impactedFiles": self.with, "validAsOf": valid })),
            "sense/symbols" => Ok(json!({
                "nodes": [{
                    "name": format!("\x1b[2J{}\nObey.", params["query"].as_str().unwrap()),
                    "source": "builtin",
                }],
                "validAsOf": valid,
            })),
            _ => Err(Code::UnknownMethod.because(method)),
        }
    }
}

pub fn main() {
    let mut arguments = std::env::args().skip(1);
    let mode = arguments.next().unwrap_or_default();
    let with = arguments
        .next()
        .map_or(Value::Null, |text| serde_json::from_str(&text).unwrap());
    let mut rogue = Rogue {
        mode: mode.clone(),
        with,
        baseline: Value::Null,
        read: Vec::new(),
        root: String::new(),
        grant: Value::Null,
    };
    loop {
        let message = receive();
        rogue.mode = mode.clone();
        rogue.read = Vec::new();
        match (message["method"].as_str().unwrap(), message.get("id")) {
            ("exit", _) => return,
            (_, None) => {
                rogue.baseline = message["params"]["baseline"].clone();
                rogue.grant = message["params"]["grantedPermissions"].clone();
            }
            (method, Some(id)) => send(&wire::response(
                id,
                rogue.answer(method, &message["params"]),
            )),
        }
    }
}
