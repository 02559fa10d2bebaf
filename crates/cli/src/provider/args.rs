//! The command lines of providers.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use lanelog_events::{CallSite, Millis, Protocol};
use lanelog_host::provider::{Adapted, Candidate};

use crate::args::one_of;

#[derive(Args)]
pub struct CandidateArgs {
    /// The files that it may read or edit; a leading ! excludes. The default is all that git does
    /// not ignore
    #[arg(long, value_name = "GLOB", num_args = 1..)]
    read: Vec<String>,
    /// A file or folder that it needs in order to run, read-only
    #[arg(long, value_name = "PATH", num_args = 1..)]
    mount: Vec<PathBuf>,
    /// The command is an ordinary linter that writes SARIF for {files}
    #[arg(long, group = "adapted")]
    sarif: bool,
    /// The command is an ordinary formatter or fixer that rewrites {files}
    #[arg(long, group = "adapted")]
    formatter: bool,
    /// The protocol to speak. The default is asp/1.0, or asp/0.1 if it refuses that
    #[arg(long, value_parser = one_of(Protocol::ALL, Protocol::word))]
    protocol: Option<Protocol>,
    /// Ask only for these of its rules
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    rule: Vec<String>,
    /// How long it may take to answer one question. The default is 30s
    #[arg(long, value_name = "TIME")]
    timeout: Option<Millis>,
    /// How much memory it may use. The default is 1024
    #[arg(long, value_name = "MIB", value_parser = clap::value_parser!(u32).range(64..))]
    memory: Option<u32>,
    /// The command that starts the provider, after `--`
    #[arg(last = true)]
    command: Vec<String>,
}

impl From<CandidateArgs> for Candidate {
    fn from(args: CandidateArgs) -> Self {
        Self {
            command: args.command,
            adapted: args
                .sarif
                .then_some(Adapted::Sarif)
                .or(args.formatter.then_some(Adapted::Formatter)),
            read: args.read,
            mounts: args.mount,
            protocol: args.protocol,
            rules: args.rule,
            timeout: args.timeout,
            memory_mib: args.memory,
        }
    }
}

#[derive(Subcommand)]
pub enum ProviderCommand {
    /// Add a provider, and record the digest of its files. It can warn, but not block. opcore,
    /// ruff, rustfmt and ast-grep need no command
    Add {
        /// A name for the provider, which becomes its id
        id: String,
        #[command(flatten)]
        candidate: CandidateArgs,
    },
    /// Let a provider's errors block, and require its answer
    Grant {
        /// The provider's id
        id: String,
        /// The name of the requirement that it judges. The default is its id
        #[arg(long, value_name = "NAME")]
        requirement: Option<String>,
        /// The occasions on which it may block
        #[arg(
            long,
            value_name = "SITES",
            value_delimiter = ',',
            default_value = "turn_end,pre_commit,final",
            value_parser = one_of(CallSite::ALL, CallSite::word)
        )]
        at: Vec<CallSite>,
        /// In every repository, and not only this one
        #[arg(long)]
        everywhere: bool,
        /// Let marks and ignores hide its blockers
        #[arg(long)]
        allow_marks: bool,
    },
    /// List the providers, each with its state
    List,
    /// Run the conformance suite against a provider that was added, or a command
    Test {
        /// The id of a provider that was added
        id: Option<String>,
        #[command(flatten)]
        candidate: CandidateArgs,
    },
    /// Take back a provider's right to block, so that it only warns
    Revoke {
        /// The provider's id
        id: String,
        /// Only for this requirement
        #[arg(long, value_name = "NAME")]
        requirement: Option<String>,
        /// Revoke its grants in other repositories too
        #[arg(long)]
        everywhere: bool,
    },
    /// Stop starting a provider. A gate that requires its answer is unverified until it is released
    Quarantine {
        /// The provider's id
        id: String,
    },
    /// End a provider's quarantine
    Release {
        /// The provider's id
        id: String,
    },
    /// Remove a provider and its grants from your policy file
    Remove {
        /// The provider's id
        id: String,
    },
}

#[derive(Args)]
pub struct InspectArgs {
    /// symbols, references, callers, callees, impact, or one of a provider's own, such as pattern
    pub verb: String,
    /// A name, a pattern, or the verb's arguments as a JSON object
    #[arg(allow_hyphen_values = true)]
    pub subject: Option<String>,
    /// Ask only this provider
    #[arg(long, value_name = "ID")]
    pub provider: Option<String>,
    /// The language of a pattern
    #[arg(long)]
    pub lang: Option<String>,
}

#[derive(Args)]
pub struct FixArgs {
    /// Files or folders. The default is the files that have changed
    pub paths: Vec<String>,
    /// Show and judge the edits, and write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Ask only this provider
    #[arg(long, value_name = "ID")]
    pub provider: Option<String>,
    /// One of the provider's operations, such as rename
    #[arg(long, value_name = "NAME")]
    pub operation: Option<String>,
    /// The operation's arguments
    #[arg(long, value_name = "JSON", value_parser = parse_json)]
    pub args: Option<serde_json::Value>,
}

fn parse_json(text: &str) -> serde_json::Result<serde_json::Value> {
    serde_json::from_str(text)
}
