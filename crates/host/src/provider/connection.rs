//! JSON-RPC with one provider's process, from its handshake to its end.

use std::path::PathBuf;
use std::time::Duration;

use lanelog_asp::HOST;
use lanelog_asp::inner::{
    HostCapabilities, Initialize, Initialized, Permissions, ResourceLimits, Workspace,
};
use lanelog_engine::provider::cap::{Cap, EVERYTHING};
use lanelog_events::{Assurance, Ending, Enrolment, Family, Greeting, ProviderFault, text};
use lanelog_system::files::Scratch;
use lanelog_system::json::has_room_for;
use lanelog_system::process::{Limit, Peer, Silence};
use lanelog_system::sandbox::PROVIDER_DESCRIPTORS;
use serde_json::{Value, json};

use super::wire::{self, Code, Outcome, strings};

/// How much a provider may say in answer to one request.
/// Each callback counts, so a large tree fits.
const MOST_MESSAGES: usize = 200_000;
const MOST_NOTIFICATIONS: usize = 10_000;
const MOST_BYTES: usize = 512 << 20;
/// How long it gets to leave by itself.
const FAREWELL: Duration = Duration::from_millis(100);

/// Why a request has no result.
pub enum RequestFailure {
    /// The `error` that it answered with.
    Refused(Value),
    Fault(ProviderFault, String),
    Interrupted,
}

pub type Callbacks<'a> = dyn FnMut(&str, &Value) -> Outcome + 'a;

pub fn no_callbacks(_: &str, _: &Value) -> Outcome {
    Err(Code::NotReady.because("nothing has been asked of it"))
}

pub struct Connection {
    peer: Peer,
    last_id: u64,
    /// What it answered `initialize` with.
    pub hello: Value,
    /// The baseline that it was last told.
    pub baseline: Value,
    /// A request was cut short, so it gets no farewell.
    pub is_broken: bool,
    /// What it is told that the workspace's root is.
    pub root: PathBuf,
    _scratch: Scratch,
}

fn malformed(detail: &str) -> RequestFailure {
    RequestFailure::Fault(ProviderFault::Malformed, detail.to_owned())
}

impl Connection {
    pub fn new(peer: Peer, root: PathBuf, scratch: Scratch) -> Self {
        Self {
            peer,
            last_id: 0,
            hello: Value::Null,
            baseline: Value::Null,
            is_broken: false,
            root,
            _scratch: scratch,
        }
    }

    fn failure(&mut self, silence: Silence, limit: &Limit) -> RequestFailure {
        match silence {
            Silence::Stopped => RequestFailure::Interrupted,
            Silence::TimedOut => RequestFailure::Fault(
                ProviderFault::TimedOut,
                format!("it {}", Ending::TimedOut(limit.length)),
            ),
            Silence::LineTooLong => malformed("it flooded the host with a message of over 32 MiB"),
            Silence::Ended => {
                let ended = self
                    .peer
                    .close(Duration::from_secs(1))
                    .map(|(ending, complaints)| {
                        let last_words = cause_in(&complaints);
                        format!(
                            "{ending}{}",
                            last_words
                                .map(|words| format!(": {words}"))
                                .unwrap_or_default()
                        )
                    });
                RequestFailure::Fault(
                    ProviderFault::Crashed,
                    format!(
                        "it ended without an answer ({})",
                        ended.as_deref().unwrap_or("it closed its output")
                    ),
                )
            }
        }
    }

    fn send(&mut self, message: &Value, limit: &Limit) -> Result<(), RequestFailure> {
        self.peer
            .send(&wire::framed(message), limit)
            .map_err(|silence| self.failure(silence, limit))
    }

    pub fn is_alive(&mut self) -> bool {
        self.peer.is_alive()
    }

    pub fn notify(
        &mut self,
        method: &str,
        params: Value,
        limit: &Limit,
    ) -> Result<(), RequestFailure> {
        self.send(&wire::request(None, method, params), limit)
    }

    /// Both sides number their own requests, so a message is sorted by its `method` before its `id`
    /// is looked at.
    pub fn request(
        &mut self,
        method: &str,
        params: Value,
        limit: &Limit,
        callbacks: &mut Callbacks,
    ) -> Result<Value, RequestFailure> {
        self.last_id += 1;
        self.is_broken = true;
        self.send(&wire::request(Some(self.last_id), method, params), limit)?;
        let mut notifications = 0;
        let mut size = 0;
        for _ in 0..MOST_MESSAGES {
            let line = self
                .peer
                .receive(limit)
                .map_err(|silence| self.failure(silence, limit))?;
            size += line.len();
            if notifications > MOST_NOTIFICATIONS || size > MOST_BYTES || !has_room_for(&line) {
                break;
            }
            if line.trim_ascii().is_empty() {
                continue;
            }
            let mut message: Value = serde_json::from_slice(&line)
                .map_err(|_| malformed("it printed a line that is not JSON"))?;
            match (message["method"].as_str(), message.get("id")) {
                (Some(method), Some(id)) => self.send(
                    &wire::response(id, callbacks(method, &message["params"])),
                    limit,
                )?,
                (Some(_), None) => notifications += 1,
                (None, id) if id != Some(&self.last_id.into()) => {
                    return Err(malformed("it answered a request that was not made"));
                }
                (None, _) => {
                    self.is_broken = false;
                    return match (
                        message.get_mut("error").map(Value::take),
                        message.get_mut("result").map(Value::take),
                    ) {
                        (Some(error), _) if !error.is_null() => Err(RequestFailure::Refused(error)),
                        (_, result) => result.ok_or(malformed("its answer has no result")),
                    };
                }
            }
        }
        Err(malformed("it flooded the host with messages"))
    }

    /// The host names one version. There is no counter-offer.
    pub fn initialize(
        &mut self,
        version: &str,
        baseline: &Value,
        limit: &Limit,
    ) -> Result<(), RequestFailure> {
        let params = json!(Initialize {
            protocol_version: version,
            host: HOST,
            host_capabilities: HostCapabilities {
                read_blob: true,
                put_blob: true
            },
            workspace: Workspace {
                root: &self.root.to_string_lossy(),
                baseline
            },
            assurance_mode: Assurance::Isolated,
        });
        let unfit = |said: &str| {
            RequestFailure::Fault(
                ProviderFault::Incompatible,
                format!("it does not speak {version}: {said}"),
            )
        };
        self.hello = match self.request("initialize", params, limit, &mut no_callbacks) {
            Err(RequestFailure::Refused(error))
                if error["code"] == Code::UnsupportedVersion as i32 =>
            {
                return Err(unfit(&describe(&error)));
            }
            hello => hello?,
        };
        self.baseline = baseline.clone();
        let capabilities = Family::ALL
            .iter()
            .map(|family| &self.capability(*family)["capabilityVersion"]);
        let mut versions = capabilities
            .chain([&self.hello["protocolVersion"]])
            .filter_map(Value::as_str);
        match versions.find(|said| said.rsplit('/').next() != version.rsplit('/').next()) {
            Some(other) => Err(unfit(&format!("it offers {other}"))),
            None => self.greeting().map(drop).ok_or(malformed(
                "its `initialize` result has no serverInfo with a name and a version",
            )),
        }
    }

    /// The families were once called sense, judge and act.
    pub fn capability(&self, family: Family) -> &Value {
        let old_name = ["sense", "judge", "act"][family as usize];
        self.hello["capabilities"]
            .get(family.word())
            .unwrap_or(&self.hello["capabilities"][old_name])
    }

    pub fn greeting(&self) -> Option<Greeting> {
        let word = |text: &str| text::line(text, 100);
        Some(Greeting {
            name: word(self.hello["serverInfo"]["name"].as_str()?),
            version: word(self.hello["serverInfo"]["version"].as_str()?),
            sources: strings(&self.capability(Family::Check)["diagnosticSources"])
                .take(20)
                .map(word)
                .collect(),
        })
    }

    pub fn cap(&self, enrolment: &Enrolment) -> Cap {
        let requested = self.hello["requestedPermissions"].get("read");
        let requested = requested.map_or(vec![EVERYTHING.to_owned()], |globs| {
            strings(globs).take(1000).map(str::to_owned).collect()
        });
        Cap::of(enrolment).narrowed(&requested)
    }

    pub fn grant(&mut self, enrolment: &Enrolment, limit: &Limit) -> Result<(), RequestFailure> {
        let available = std::thread::available_parallelism().map_or(1, |count| count.get() as u32);
        let processors = enrolment
            .processors
            .map_or(available, |count| available.min(count.max(1).into()));
        let resource_limits = ResourceLimits {
            cpu_pct: 100 * processors,
            memory_mb: enrolment.memory_mib,
            wallclock_ms: enrolment.timeout_ms,
            fd: PROVIDER_DESCRIPTORS,
        };
        let granted = Initialized {
            baseline: &self.baseline,
            granted_permissions: Permissions {
                read: self.cap(enrolment).read,
                write: false,
                network: false,
                resource_limits,
            },
        };
        self.notify("initialized", json!(granted), limit)
    }

    /// Whether it left by itself within `patience`.
    /// Closing its input is all that an `asp/0.1` provider heeds.
    pub fn dismiss(&mut self, patience: Duration) -> bool {
        let limit = Limit::new(patience.into(), None);
        let farewell = [
            wire::request(Some(self.last_id + 1), "shutdown", Value::Null),
            wire::request(None, "exit", Value::Null),
        ];
        !std::mem::replace(&mut self.is_broken, true)
            && self
                .peer
                .send(
                    &farewell.map(|message| wire::framed(&message)).concat(),
                    &limit,
                )
                .is_ok()
            && self.peer.close(patience).is_some()
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.dismiss(FAREWELL);
    }
}

/// The line of a crashed program's standard error that says why. Runtimes print a trace, a note or
/// their version after it.
fn cause_in(complaints: &str) -> Option<&str> {
    let names_error = |line: &&str| {
        let first = line
            .split([':', ' '])
            .next()
            .unwrap_or_default()
            .to_lowercase();
        line.contains(':') && (first.ends_with("error") || first.ends_with("exception"))
    };
    let mut lines = complaints
        .lines()
        .filter(|line| !line.trim().is_empty() && !line.starts_with("note: "));
    lines
        .clone()
        .rfind(names_error)
        .or_else(|| lines.next_back())
}

/// A JSON-RPC error, in words.
pub fn describe(error: &Value) -> String {
    let words = [&error["message"], &error["data"]["detail"]]
        .map(Value::as_str)
        .into_iter()
        .flatten();
    format!(
        "{} ({})",
        words.collect::<Vec<_>>().join(": "),
        error["code"].as_i64().unwrap_or_default()
    )
}

impl RequestFailure {
    pub fn detail(&self) -> String {
        match self {
            Self::Refused(error) => format!("it answered with an error: {}", describe(error)),
            Self::Fault(_, detail) => detail.clone(),
            Self::Interrupted => "interrupted".to_owned(),
        }
    }
}
