//! Turns an ordinary tool into a provider.
//! It is one like any other: in the sandbox, with only the wire to get files by.

mod check;
mod copy;
mod edit;
mod inspect;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use copy::Copy;
use lanelog_asp::ProviderInfo;
use lanelog_events::{FILES_PLACEHOLDER, Family, Protocol, REPORT_PLACEHOLDER};
use serde_json::{Value, json};

use super::wire::{self, Code, LONGEST_MESSAGE, Outcome, Refusal};

/// The hidden first argument that makes the lanelog binary an adapter.
pub const ADAPTER_COMMAND: &str = "__adapt";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    Ruff,
    Rustfmt,
    AstGrep,
    /// Any linter that writes SARIF.
    Sarif,
    /// Any program that rewrites the files that it is given.
    Formatter,
}

impl Tool {
    const ALL: [Self; 5] = [
        Self::Ruff,
        Self::Rustfmt,
        Self::AstGrep,
        Self::Sarif,
        Self::Formatter,
    ];

    pub fn name(self) -> &'static str {
        ["ruff", "rustfmt", "ast-grep", "sarif", "formatter"][self as usize]
    }

    pub fn preset(name: &str) -> Option<Self> {
        Self::ALL[..3]
            .iter()
            .copied()
            .find(|tool| tool.name() == name)
    }

    /// The files that it needs. Empty means all.
    pub fn files(self) -> Vec<String> {
        match self {
            Self::Ruff => crate::config::preset("ruff")
                .map(|spec| [spec.paths, vec![check::RUFF_SETTINGS.to_owned()]].concat())
                .unwrap_or_default(),
            Self::Rustfmt => [
                "**/*.rs",
                "**/Cargo.toml",
                "**/rustfmt.toml",
                "**/.rustfmt.toml",
            ]
            .map(str::to_owned)
            .into(),
            Self::AstGrep | Self::Sarif | Self::Formatter => Vec::new(),
        }
    }
}

/// The host, as the adapter reaches it.
struct Link {
    input: io::StdinLock<'static>,
    last_id: u64,
}

impl Link {
    fn receive(&mut self) -> Option<Value> {
        // A listing of a large tree is one message.
        serde_json::from_slice(&wire::next_line(&mut self.input, 8 * LONGEST_MESSAGE)?.ok()?).ok()
    }

    fn send(&self, message: &Value) -> io::Result<()> {
        io::stdout().write_all(&wire::framed(message))
    }

    fn call(&mut self, method: &str, params: Value) -> Outcome {
        self.last_id += 1;
        self.send(&wire::request(Some(self.last_id), method, params))?;
        let mut answer = self
            .receive()
            .ok_or(Code::Internal.because("the host has gone"))?;
        let result = answer.get_mut("result").map(Value::take);
        result.ok_or_else(|| {
            Code::BlobUnavailable.because(
                answer["error"]["data"]["detail"]
                    .as_str()
                    .unwrap_or_default(),
            )
        })
    }
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        Code::Internal.because(error)
    }
}

struct Adapter {
    tool: Tool,
    /// The tool's program and, unless it is a preset, its arguments.
    command: Vec<String>,
    version: String,
    link: Link,
    /// Null until the grant has come.
    baseline: Value,
    copy: Copy,
}

/// Takes the tool's kind, and then its command.
pub fn adapt(arguments: impl Iterator<Item = OsString>) -> io::Result<()> {
    let mut command: Vec<String> = arguments
        .map(|word| word.to_string_lossy().into_owned())
        .collect();
    let name = (command.len() > 1).then(|| command.remove(0));
    let tool = Tool::ALL
        .into_iter()
        .find(|tool| Some(tool.name()) == name.as_deref())
        .ok_or(io::ErrorKind::InvalidInput)?;
    let link = Link {
        input: io::stdin().lock(),
        last_id: 0,
    };
    let mut adapter = Adapter {
        tool,
        command,
        version: String::new(),
        link,
        baseline: Value::Null,
        copy: Copy::new()?,
    };
    while let Some(message) = adapter.link.receive() {
        match (
            message["method"].as_str().unwrap_or_default(),
            message.get("id"),
        ) {
            ("exit", _) => break,
            ("initialized" | "workspace/baselineChanged", None) => {
                adapter.baseline = message["params"]["baseline"].clone()
            }
            (method, Some(id)) => {
                let outcome = adapter.answer(method, &message["params"]);
                adapter.link.send(&wire::response(id, outcome))?;
            }
            _ => {}
        }
    }
    Ok(())
}

impl Adapter {
    fn answer(&mut self, method: &str, params: &Value) -> Outcome {
        self.copy.read.clear();
        let method = &*method.replace("inspect/", "sense/");
        match (method, self.tool) {
            ("initialize", _) => self.initialize(params),
            ("shutdown", _) => Ok(Value::Null),
            _ if self.baseline.is_null() => Err(Code::NotReady.because("the grant has not come")),
            ("check/evaluate", Tool::Ruff | Tool::Sarif) => self.evaluate(params),
            ("edit/propose", Tool::Ruff | Tool::Rustfmt | Tool::Formatter) => self.propose(params),
            ("sense/references" | "sense/symbols" | "sense/query", Tool::AstGrep) => {
                self.inspect(method, params)
            }
            _ => Err(Code::UnknownMethod.because(method)),
        }
    }

    fn name(&self) -> String {
        let script = self
            .command
            .iter()
            .take(2)
            .rfind(|word| Path::new(word).is_absolute());
        let file = script.and_then(|word| Path::new(word).file_stem()?.to_str());
        Tool::preset(self.tool.name())
            .map_or(file.unwrap_or("tool"), |tool| tool.name())
            .to_owned()
    }

    fn initialize(&mut self, params: &Value) -> Outcome {
        if params["protocolVersion"] != Protocol::Current.word() {
            return Err(Code::UnsupportedVersion.because("the adapter speaks asp/1.0"));
        }
        // Any other tool may not know the option, and its digest pins it all the same.
        self.version = "unversioned".to_owned();
        if Tool::preset(self.tool.name()).is_some() {
            let printed = self.run(&self.with("--version"), &[], Path::new(""))?;
            let unsaid = format!(
                "the tool does not say its version in the sandbox, and may need a --mount; {}",
                complaint(&printed)
            );
            let printed = String::from_utf8_lossy(&printed.stdout);
            let version = printed
                .split_whitespace()
                .find(|word| word.starts_with(|first: char| first.is_ascii_digit()));
            self.version = version.ok_or(Code::Internal.because(&unsaid))?.to_owned();
        }
        let check = json!({
            "capabilityVersion": "check/1.0",
            "diagnosticSources": [self.name()],
            "scopes": ["changeset", "paths"],
            "comparisons": ["introduced", "all"],
            "partialResults": false,
            "incremental": false,
            "unsupportedReporting": "assessment-status",
        });
        let edit = json!({
            "capabilityVersion": "edit/1.0",
            "operations": ["multi-edit"],
            "operationSupport": {
                "create": false,
                "modify": true,
                "delete": false,
                "rename": false,
                "move": false,
            },
            "textEditSupport": false,
            "wholeResourceSupport": true,
            "renameMoveSupport": false,
            "preconditionSupport": "required",
            "blobUploadSupport": "workspace/putBlob",
            "partialProposalSemantics": "status",
        });
        let capabilities = match self.tool {
            Tool::Ruff => json!({ "check": check, "edit": edit }),
            Tool::Sarif => json!({ "check": check }),
            Tool::Rustfmt | Tool::Formatter => json!({ "edit": edit }),
            Tool::AstGrep => {
                json!({ "inspect": { "verbs": ["references", "symbols"], "query": ["pattern"] } })
            }
        };
        let families = capabilities
            .as_object()
            .into_iter()
            .flat_map(|families| families.keys());
        Ok(json!({
            "serverInfo": {
                "name": self.name(),
                "version": self.version,
                "fingerprint": wire::digest(&json!([self.command, self.version])),
            },
            "capabilityFamilies": Vec::from_iter(families),
            "requestedPermissions": { "read": ["**/*"], "write": false, "network": false },
            "capabilities": capabilities,
        }))
    }

    fn provider(&self, family: Family) -> ProviderInfo {
        ProviderInfo {
            id: self.name(),
            version: self.version.clone(),
            capability_family: family,
            capability_version: format!("{family}/1.0"),
            config_digest: wire::digest(&json!(self.command)),
        }
    }

    /// The tool's command, with more arguments.
    fn with(&self, arguments: &str) -> Vec<String> {
        self.command
            .iter()
            .cloned()
            .chain(arguments.split(' ').map(str::to_owned))
            .collect()
    }

    /// A command that does not say where its files go gets them last.
    fn own_command(&self) -> Vec<String> {
        if self.command.iter().any(|word| word == FILES_PLACEHOLDER) {
            self.command.clone()
        } else {
            self.with(FILES_PLACEHOLDER)
        }
    }

    /// Runs it among the copies. The sandbox and the keeper are the adapter's own.
    fn run(&self, command: &[String], files: &[PathBuf], report: &Path) -> io::Result<Output> {
        let words = command[1..].iter().flat_map(|word| match word.as_str() {
            FILES_PLACEHOLDER => files.iter().map(OsString::from).collect(),
            word => vec![
                word.replace(REPORT_PLACEHOLDER, &report.to_string_lossy())
                    .into(),
            ],
        });
        Command::new(&command[0])
            .args(words)
            .current_dir(&self.copy.root)
            .stdin(Stdio::null())
            .output()
    }
}

fn complaint(output: &Output) -> String {
    let words = String::from_utf8_lossy(&output.stderr);
    format!(
        "the tool ended with {}: {}",
        output.status,
        lanelog_events::text::line(&words, 300)
    )
}
